"""A channel reads its values in one way, whether or not it has a likelihood yet."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from bayes_filter import extract, fit

pytestmark = pytest.mark.filterwarnings("ignore::bayes_filter.SetAsideWarning")

# What a skeleton declares, the numbers that make it a model, and cells that a log may hold.
SENSORS = [
    ("values: [false, true]", "likelihood: identity", ["true", "false", "1", "0", "TRUE", ""]),
    ("values: [none, NA]", "likelihood: identity", ["none", "NA", "null", "other", ""]),
    ("values: [1, 2, 5]", "likelihood: [[0.8, 0.1, 0.1], [0, 0, 1]]", ["1", "2.0", "5", "7", ""]),
    ("bins: [1.5]", "likelihood: identity", ["0", "1", "2.5", "inf", "nan", ""]),
]


@given(st.data())
@settings(max_examples=60)
def test_a_model_and_its_skeleton_read_any_table_alike(tmp_path_factory, data):
    declared, numbers, cells = data.draw(st.sampled_from(SENSORS))
    per_step = data.draw(st.sampled_from(["all", "latest", "hold", "min", "max"]))
    if "none" in declared and per_step in ("min", "max"):
        per_step = "hold"
    timeout = data.draw(st.sampled_from(["", ", timeout: 1.5"]))
    rows = data.draw(st.lists(st.tuples(st.integers(1, 25), st.sampled_from(cells)), max_size=25))
    rows = [(1, cells[0]), *rows, (1, cells[1])]
    times = np.cumsum([gap for gap, _ in rows]) / 10

    folder = tmp_path_factory.mktemp("alike")
    lines = [f"{time},{cell}" for time, (_, cell) in zip(times, rows, strict=True)]
    (folder / "log.csv").write_text("\n".join(["time (s),x", *lines, ""]))
    entry = f"per_step: {per_step}{timeout}, {declared}"
    (folder / "skeleton.yaml").write_text(f"period: 1\nsensors: {{x: {{{entry}}}}}")
    (folder / "model.yaml").write_text(
        f"states: [a, b]\ntransition: identity\nperiod: 1\nsensors: {{x: {{{entry}, {numbers}}}}}"
    )
    model, skeleton = (
        extract(folder / f"{n}.yaml", folder / "log.csv") for n in ("model", "skeleton")
    )
    assert model.equals(skeleton)


@pytest.mark.parametrize("declared", ["", ", values: [false, true]"])
@pytest.mark.parametrize(("off", "on"), [("false", "true"), ("0", "1")])
def test_fit_counts_a_bump_that_comes_and_goes_within_a_step(write, declared, off, on):
    rows = ["time (s),bump,y"]
    for step in range(80):
        state = "blocked" if step // 10 % 2 else "clear"
        rows += [f"{step}.2,{on if state == 'blocked' else off},{state}", f"{step}.6,{off},{state}"]
    skeleton = write("skeleton.yaml", f"period: 1\nsensors: {{bump: {{per_step: hold{declared}}}}}")
    log = write("log.csv", "\n".join([*rows, ""]))
    model = fit(log, "y", start=skeleton, plain=True, smoothing=0)
    assert model.classify({"bump": [on, off]})[:, model.states.index("blocked")] == approx([1, 0])


def test_fit_counts_a_declared_value_that_looks_absent(write):
    skeleton = write("skeleton.yaml", "sensors: {gear: {values: [none, 1]}}")
    log = write("log.csv", "gear,y\n" + "none,a\n" * 9 + "1,a\n" + "1,b\n" * 10)
    model = fit(log, "y", start=skeleton, plain=True, smoothing=0)
    assert model.sensors["gear"].kind.likelihood[0] == approx([0.9, 0.1])
