"""Files that a release wrote keep giving the numbers that it gave.

`format_1/results.json` holds a few made-up steps for each file, and what that release made of them.
`clustered`, `fitted_history` and `stuck` are 0.2.0's, and the others 0.1.0's.
"""

import json
import re
from pathlib import Path

import pytest
from pytest import approx

from bayes_filter import load, save

FOLDER = Path(__file__).with_name("format_1")
RESULTS = json.loads((FOLDER / "results.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", RESULTS)
def test_the_same_readings_give_the_same_numbers(name, tmp_path):
    expected, data = RESULTS[name], RESULTS[name]["data"]
    # The changelog's step for the old numbers of `scores`.
    text = re.sub(
        r"^( +)(scores|key):",
        r"\1error_rate: 0\n\g<0>",
        (FOLDER / name).read_text("utf-8"),
        flags=re.M,
    )
    (tmp_path / name).write_text(text, "utf-8")
    assert load(FOLDER / name).sensors.keys() == load(tmp_path / name).sensors.keys()
    save(load(tmp_path / name), tmp_path / "saved.yaml")
    for model in load(tmp_path / name), load(tmp_path / "saved.yaml"):
        assert model.classify(data)[-1] == approx(expected["classify"], rel=1e-9, abs=0)
        if "filter" in expected:
            assert model.filter(data)[-1] == approx(expected["filter"], rel=1e-9, abs=0)
            assert model.smooth(data)[0] == approx(expected["smooth"], rel=1e-9, abs=0)
            assert model.viterbi(data).tolist() == expected["viterbi"]
            assert model.log_likelihood(data) == approx(expected["log_likelihood"], rel=1e-9)
