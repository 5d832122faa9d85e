"""The umbrella's `replay`, as a pandas and hmmlearn script: plain_replay.py DATA OUTPUT"""

import sys

import numpy as np
import pandas as pd
from hmmlearn import _hmmc

states = np.array(["rain", "dry"])
T, likelihoods = np.array([[0.7, 0.3], [0.3, 0.7]]), np.array([[0.1, 0.8], [0.9, 0.2]])

data = pd.read_csv(sys.argv[1])
seen = data["umbrella"].to_numpy().astype(int)
_, beliefs, _ = _hmmc.forward_scaling(np.array([0.5, 0.5]) @ T, T, likelihoods[seen])
table = pd.DataFrame(beliefs, columns=["p_rain", "p_dry"])
table.insert(0, "state", states[beliefs.argmax(axis=1)])
table.insert(0, "time", data.get("time", np.arange(1, len(seen) + 1)))
table.to_csv(sys.argv[2], index=False)
