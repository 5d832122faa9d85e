"""`evidence_weight` and `forget`."""

import re

import numpy as np
import pytest
from pytest import approx

from bayes_filter import (
    Categorical,
    Decision,
    Filter,
    FilterBank,
    Model,
    ModelError,
    Sensor,
    SetAsideWarning,
    load,
    save,
)

PRIOR = np.array([0.3, 0.7])
T = np.array([[0.99, 0.01], [0.02, 0.98]])
SEEN = np.array([[0.8, 0.2], [0.3, 0.7]])
READINGS = [0, 0, None, None, 1, 0, None, 1]


def model(**options):
    return Model(2, {"s": Categorical(2, SEEN)}, prior=PRIOR, transition=T, **options)


def test_filters_weigh_and_forget_only_where_there_is_a_reading():
    belief, expected = PRIOR, []
    for reading in READINGS:
        belief = belief @ T
        if reading is not None:
            belief = (0.75 * belief + 0.25 * PRIOR) * SEEN[:, reading] ** 0.5
        expected.append(belief := belief / belief.sum())
    tuned = model(evidence_weight=0.5, forget=0.25)
    live, bank = Filter(tuned), FilterBank(tuned, 2)
    assert tuned.filter({"s": READINGS}) == approx(np.array(expected))
    for reading, belief in zip(READINGS, expected, strict=True):
        assert live.step({"s": reading}) == approx(belief)
        assert bank.step({"s": [reading, 1]})[0] == approx(belief)
    assert live.predict(3) == approx(belief @ T @ T @ T)


def test_smooth_and_viterbi_take_the_blend_and_the_weight():
    data = {"s": np.random.default_rng(0).integers(2, size=30).repeat(4)}
    sensors = {"s": Sensor(Categorical(2, SEEN), weight=0.7)}
    blended = Model(2, sensors, prior=PRIOR, transition=0.8 * T + 0.2 * PRIOR)
    tuned = model(evidence_weight=0.7, forget=0.2)
    assert tuned.smooth(data) == approx(blended.smooth(data))
    assert tuned.viterbi(data).tolist() == blended.viterbi(data).tolist()
    assert tuned.viterbi(data).tolist() != model().viterbi(data).tolist()


def test_classify_and_the_likelihood_use_neither():
    tuned, data = model(evidence_weight=0.5, forget=0.25), {"s": READINGS}
    assert tuned.classify(data) == approx(model().classify(data))
    assert tuned.classify({"s": [0]}) == approx(model().classify({"s": [0]}))
    assert tuned.log_likelihood(data) == approx(model().log_likelihood(data))


def test_both_are_saved(tmp_path):
    save(model(evidence_weight=0.5, forget=0.25), tmp_path / "tuned.yaml")
    save(model(), tmp_path / "plain.yaml", like=tmp_path / "tuned.yaml")
    for name, expected in ("tuned", (0.5, 0.25)), ("plain", (1, 0)):
        loaded = load(tmp_path / f"{name}.yaml")
        assert (loaded.evidence_weight, loaded.forget) == expected


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("forget: 2\ntransition: identity", ":2: 'forget' must be from 0 to 1"),
        ("evidence_weight: 0\ntransition: identity", ":2: 'evidence_weight' must be above 0"),
        ("forget: 0.1", ":2: 'forget' is for filtering"),
    ],
)
def test_bad_values(model_of, keys, message):
    with pytest.raises(ModelError, match=message):
        model_of(f"states: 2\n{keys}")


def test_check_names_the_thresholds_that_cannot_be_reached(tmp_path, cli):
    tuned = model(evidence_weight=0.5, forget=0.25)
    highest, lowest = (tuned.filter({"s": [each] * 500})[-1, 0] for each in (0, 1))
    decisions = {
        "near": Decision([0], highest - 0.001, lowest + 0.001),
        "far": Decision([0], highest + 0.001, lowest - 0.001),
    }
    save(tuned.replace(decisions=decisions), tmp_path / "model.yaml")
    summary = cli("check", tmp_path / "model.yaml").out
    found = re.findall(r"(\w+) cannot reach '(\w+)'.* ([\d.]+)\.", summary)
    assert [each[:2] for each in found] == [("far", "enter"), ("far", "exit")]
    assert [float(each[2]) for each in found] == approx([highest, lowest], abs=1e-4)


def test_a_reading_that_is_set_aside_does_not_forget():
    sensors = {"s": Categorical(3, [[0.8, 0.2, 0], [0.3, 0.7, 0]])}
    tuned = model(forget=0.25).replace(sensors=sensors)
    expected, live = tuned.filter({"s": [0, None, 1]}), Filter(tuned)
    with pytest.warns(SetAsideWarning, match="impossible"):
        assert tuned.filter({"s": [0, 2, 1]}) == approx(expected)
        assert np.array([live.step({"s": each}) for each in (0, 2, 1)]) == approx(expected)


def test_a_bank_does_not_forget_where_every_reading_is_impossible():
    never_two = Categorical(3, [[0.8, 0.2, 0], [0.3, 0.7, 0]])
    tuned = model(forget=0.25).replace(sensors={"s": never_two, "t": never_two})
    readings = {"s": [2, 2, 2, None, 1], "t": [2, None, 0, None, 1]}
    bank = FilterBank(tuned, 5)
    bank.reset([0.9, 0.1])
    with pytest.warns(SetAsideWarning):
        beliefs = bank.step(readings)
    moved = np.array([0.9, 0.1]) @ T
    heard = (0.75 * moved + 0.25 * PRIOR) * [SEEN[:, 0], SEEN[:, 1] ** 2]
    heard /= heard.sum(axis=1, keepdims=True)
    assert beliefs == approx(np.array([moved, moved, heard[0], moved, heard[1]]))


def test_check_says_how_a_filter_is_calmed(cli, tmp_path):
    save(model(evidence_weight=0.3, forget=0.4), tmp_path / "calm.yaml")
    assert "evidence_weight 0.3 and forget 0.4" in cli("check", tmp_path / "calm.yaml").out
