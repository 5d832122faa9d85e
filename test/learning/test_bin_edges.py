"""Where the default fit cuts numbers, and what it makes of a reading beyond all that it saw."""

import numpy as np
import pytest
from scipy.signal import lfilter

from bayes_filter import Binned, Categorical, fit
from bayes_filter.learning.bin_edges import between


@pytest.mark.parametrize(
    ("low", "high", "edge"),
    [
        (0.0076, 0.0077, 0.00765),
        (3, 4, 3.5),
        (18.71, 21.4, 20),
        (-0.3, 0.2, 0),
        (1e-12, 3e-12, 2e-12),
        (4.93, np.inf, 10),
        (-np.inf, -4.93, -10),
        (-np.inf, np.inf, 0),
        (1, np.nextafter(1, 2), np.nextafter(1, 2)),
    ],
)
def test_an_edge_is_written_as_a_person_would(low, high, edge):
    assert between(low, high) == edge


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("rows", "dwell"), [(20, 1), (200, 1), (2000, 1), (2000, 50)])
def test_a_reading_beyond_the_data_counts_for_the_state_on_that_side(seed, rows, dwell):
    random = np.random.default_rng(seed)
    bad = random.permutation(np.arange(rows // dwell) % 2).repeat(dwell)
    heat = random.normal(np.where(bad, 70, 58), np.where(bad, 3, 8))
    model = fit({"heat": heat, "y": np.array(["ok", "bad"])[bad]}, "y", period=1)
    assert model.states[0] == "bad"
    for beyond in 95, 1e9, np.inf:
        assert model.classify({"heat": [beyond]})[0, 0] > 0.5
        assert model.filter({"heat": [70] * 30 + [beyond] * 100})[30:, 0].min() > 0.5
    assert model.filter({"heat": [-50] * 100})[:, 0].max() < 0.5


def test_a_reading_that_is_stuck_beyond_the_data_does_not_pass_for_a_calm_one():
    random = np.random.default_rng(0)
    rough = (np.arange(3000) // 100) % 2
    shake = lfilter([1], [1, -0.8], random.normal(0, 1 + 2 * rough))
    model = fit({"shake": shake, "y": rough}, "y")
    assert "shake_history" in model.sensors
    assert model.filter({"shake": [50.0] * 300})[:, 1].min() > 0.5


def test_a_count_beyond_those_seen_is_the_nearest_whatever_a_few_strays_say():
    people = np.random.default_rng(0).integers(6, size=600)
    crowded = people >= 3
    people[:3], crowded[:3] = 9, False
    model = fit({"people": people, "y": crowded}, "y")
    assert isinstance(model.sensors["people"].kind, Binned)
    assert (model.classify({"people": [6, 8, 40, -1]})[:, 1] > 0.9).tolist() == [1, 1, 1, 0]


def test_a_rare_flag_keeps_its_bin_and_true_and_false_stay_symbols():
    random = np.random.default_rng(0)
    hit = random.random(3000) < 0.3
    pressed = hit & (random.random(3000) < 0.05)
    for values, kind in (pressed.astype(int), Binned), (pressed, Categorical):
        model = fit({"bumper": values, "y": hit}, "y")
        assert isinstance(model.sensors["bumper"].kind, kind)
        assert model.classify({"bumper": [1]})[0, 1] > 0.9
