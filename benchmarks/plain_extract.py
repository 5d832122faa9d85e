"""One skeleton's `extract`, as a pandas script: plain_extract.py DATA OUTPUT"""

import sys

import pandas as pd

data = pd.read_csv(sys.argv[1])
steps = data.groupby(data["time"] // 0.125 * 0.125)
table = pd.DataFrame({"speed": steps["speed"].mean(), "shake": steps["shake"].std(ddof=0)})
table["trend"] = table["speed"].rolling(20, min_periods=1).mean()
table.to_csv(sys.argv[2])
