"""Known answers, through the Python API."""

import numpy as np
import pytest
from pytest import approx
from support import CONFIG
from support.oracles import random_rows
from support.textbook import CLASSIFIER_CASES, FILTERED, SMOOTHED, UMBRELLAS

import bayes_filter
from bayes_filter import (
    Binned,
    Categorical,
    DataError,
    Filter,
    FilterBank,
    Gaussian,
    Model,
    ModelError,
    Scores,
    Sensor,
    SetAsideWarning,
)


@pytest.mark.parametrize("as_frame", [False, True])
def test_the_umbrella(umbrella, as_frame):
    wrap = pytest.importorskip("pandas").DataFrame if as_frame else dict
    data = wrap({"umbrella": UMBRELLAS})
    assert umbrella.filter(data)[:, 0] == approx(FILTERED, abs=1e-6)
    assert umbrella.smooth(data)[:, 0] == approx(SMOOTHED, abs=1e-6)
    assert umbrella.log_likelihood(data) == approx(-3.372502, abs=1e-6)
    assert [umbrella.states[i] for i in umbrella.viterbi(data)] == "rain rain dry rain rain".split()
    assert umbrella.viterbi(wrap({"umbrella": [1, 0, 1, 0, 1]})).tolist() == [0, 1, 1, 1, 0]
    assert umbrella.filter({"umbrella": np.ones(100_000, bool)})[-1, 0] == approx(
        0.896746, abs=1e-6
    )


def test_stepping_and_predicting(umbrella):
    live = Filter(umbrella)
    assert live.belief.tolist() == [0.5, 0.5]
    live.step({"umbrella": True})[:] = 0  # the caller's copy
    assert live.step({"umbrella": "TRUE"})[0] == approx(FILTERED[1], abs=1e-6)
    assert [live.predict(steps)[0] for steps in (1, 10**12)] == approx([0.653343, 0.5], abs=1e-6)
    live.reset([1, 0])
    assert live.step({"umbrella": 1.0})[0] == approx(0.913043, abs=1e-6)
    live.reset()
    assert live.step({"umbrella": False})[0] == approx(0.111111, abs=1e-6)
    assert live.most_likely == "dry"


def test_thruns_door():
    door = bayes_filter.load(CONFIG / "door.yaml")
    data = {"camera": ["open", "open"], "action": [None, "push"]}
    assert door.filter(data)[:, 0] == approx([0.75, 0.982759], abs=1e-6)
    twice = Filter(door).step({"action": ["push", "wait", "push"]})
    assert twice[0] == approx(1 - 0.5 * 0.2 * 0.2)


@pytest.mark.parametrize(("text", "row", "state", "probability", "best"), CLASSIFIER_CASES)
def test_classifiers(model_of, text, row, state, probability, best):
    model = model_of(text)
    (belief,) = model.classify({name: [value] for name, value in row.items()})
    assert belief[model.states.index(state)] == approx(probability, abs=1e-6)
    assert model.states[belief.argmax()] == best
    with pytest.raises(ModelError, match="only classify"):
        Filter(model)


def test_an_unknown_symbol_is_named_and_the_rest_count():
    fruit = bayes_filter.load(CONFIG / "fruit.yaml")
    with pytest.warns(SetAsideWarning, match="colour: 2 readings set aside: 'blue'"):
        beliefs = fruit.classify({"mass": [100, 100, 100], "colour": ["blue", None, "blue"]})
    assert beliefs == approx(fruit.classify({"mass": [100] * 3}))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"umbrela": [True]}, "unknown column 'umbrella'"),
        ({"umbrella": True}, "expected a column"),
        ({"umbrella": [[True], [False]]}, "one value in each row"),
        ([True], "a column for each sensor"),
        ({}, "no columns"),
    ],
)
def test_bad_data_is_explained(umbrella, data, cause):
    with pytest.raises(DataError, match=cause):
        umbrella.filter(data)


def test_no_steps_give_no_rows(umbrella):
    none = {"umbrella": []}
    assert umbrella.smooth(none).shape == umbrella.classify(none).shape == (0, 2)
    assert (len(umbrella.viterbi(none)), umbrella.log_likelihood(none)) == (0, 0)


def test_an_edge_belongs_to_the_bin_above():
    model = Model(3, {"x": Binned([1, 2], np.eye(3))})
    readings = [-np.inf, 0.999, 1, 1.999, 2, np.inf]
    assert model.classify({"x": readings}).argmax(axis=1).tolist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("weight", [0, 0.5, 3])
def test_a_weight_is_an_exponent(weight):
    model = Model(
        3, {"s": Sensor(Categorical("ab", [[0.9, 0.1], [0.2, 0.8], [0, 1]]), weight=weight)}
    )
    expected = np.array([0.9, 0.2, 0.0]) ** weight
    assert model.classify({"s": ["a"]})[0] == approx(expected / expected.sum())


def test_states_without_a_score_share_what_is_left():
    states = ["cat", "dog", "bird", "none"]
    model = Model(states, {"s": Scores(states, ["dog", "cat"], error_rate=0)})
    expected = [[0.1, 0.5, 0.2, 0.2], [0.2, 0.4, 0.2, 0.2], [0.25] * 4]
    scores = np.array([[0.5, 0.1], [0.4, np.nan], [np.nan, np.nan]])
    assert model.classify({"s": scores}) == approx(np.array(expected))
    assert model.classify({"s.dog": scores[:, 0], "s.cat": scores[:, 1]}) == approx(
        np.array(expected)
    )
    named = Filter(Model(states, {"s": Scores(states, error_rate=0)}, transition="identity"))
    assert named.step({"s": {"dog": 0.7, "car": 0.9}}) == approx([0.1, 0.7, 0.1, 0.1])


def test_a_gaussian_sets_aside_what_it_cannot_square():
    model = Model(2, {"x": Gaussian([0, 1], [1, 1])})
    with pytest.warns(SetAsideWarning, match="x: 3 readings"):
        beliefs = model.classify({"x": [np.inf, 1e200, 0.5, -np.inf]})
    assert beliefs == approx(np.full((4, 2), 0.5))


@pytest.mark.filterwarnings("ignore::bayes_filter.SetAsideWarning")
@pytest.mark.parametrize("zeros", [0, 0.6])
def test_a_bank_is_its_filters_side_by_side(zeros):
    random = np.random.default_rng(3)
    sensors = {
        "s": Categorical(3, random_rows(random, 3, 3, zeros)),
        "t": Categorical(3, random_rows(random, 3, 3, zeros)),
        "x": Gaussian([0, 1, 60], [1, 1, 1]),
    }
    model = Model(3, sensors, transition=random_rows(random, 3, 3, zeros))
    bank, filters = FilterBank(model, 50), [Filter(model) for _ in range(50)]
    for step in range(30):
        values = {name: random.choice([0, 1, 2, np.nan], 50) for name in sensors}
        expected = [
            each.step({n: v[i] for n, v in values.items()}) for i, each in enumerate(filters)
        ]
        assert bank.step(values) == approx(np.array(expected), abs=1e-12)
        bank.reset(only=[step])
        filters[step].reset()
    assert bank.set_aside == sum((each.set_aside for each in filters[1:]), filters[0].set_aside)
