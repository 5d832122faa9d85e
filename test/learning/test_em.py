from itertools import pairwise

import numpy as np
import pytest
from pytest import approx
from support.oracles import path_weights, random_rows

from bayes_filter import Actions, Categorical, Gaussian, Model, Sensor, SetAsideWarning, em, em_step
from bayes_filter.model.sampling import sample


def random_model(seed, states=3, zeros=0.0, gaussian=False):
    random = np.random.default_rng(seed)
    kind = Categorical(4, random_rows(random, states, 4))
    if gaussian:
        kind = Gaussian(random.normal(0, 2, states), random.uniform(0.5, 2, states))
    prior, transition = (
        random_rows(random, 1, states)[0],
        random_rows(random, states, states, zeros),
    )
    return Model(states, {"x": kind}, prior=prior, transition=transition)


def readings(model, steps, seed=0):
    values = next(sample(model, steps, seed))[1]["x"]
    return values.astype(int) if values.dtype == object else values


@pytest.mark.parametrize("gaussian", [False, True])
@pytest.mark.parametrize(("states", "zeros"), [(3, 0), (5, 0.4), (30, 0)])
def test_it_agrees_with_hmmlearn_step_for_step(states, zeros, gaussian):
    hmm = pytest.importorskip("hmmlearn.hmm")
    truth, model = random_model(1, 3, 0, gaussian), random_model(2, states, zeros, gaussian)
    parts = [readings(truth, steps, seed=steps) for steps in (1500, 1, 400)]
    kind = model.sensors["x"].kind
    if gaussian:
        peer = hmm.GaussianHMM(states, covars_prior=0, n_iter=1, params="tmc", init_params="")
        peer.means_, peer.covars_ = kind.mean[:, None], kind.std[:, None] ** 2
    else:
        peer = hmm.CategoricalHMM(states, n_iter=1, params="te", init_params="")
        peer.emissionprob_ = kind.likelihood
    peer.transmat_ = model.transition
    for _ in range(8):
        peer.startprob_ = model.prior @ peer.transmat_
        peer.fit(np.concatenate(parts)[:, None], list(map(len, parts)))
        model, likelihood = em_step(model, [{"x": part} for part in parts])
        kind = model.sensors["x"].kind
        assert likelihood == approx(peer.monitor_.history[-1], abs=1e-7)
        assert model.transition == approx(peer.transmat_, abs=1e-9)
        if gaussian:
            assert kind.mean == approx(peer.means_.ravel(), abs=1e-9)
            assert kind.std**2 == approx(peer.covars_.ravel(), abs=1e-9)
        else:
            assert kind.likelihood == approx(peer.emissionprob_, abs=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_the_likelihood_never_falls_even_on_a_few_short_sequences(seed):
    start = random_model(seed, zeros=0.3, gaussian=seed % 2)
    data = [{"x": readings(random_model(99, gaussian=seed % 2), 4, n)} for n in range(3)]
    model, history = em(start, data, iterations=25, tolerance=0)
    assert len(history) == 26
    assert np.diff(history).min() > -1e-9
    assert history[-1] == approx(sum(map(model.log_likelihood, data)))
    assert not model.transition[start.transition == 0].any()


@pytest.mark.parametrize("states", [3, 300])
def test_left_to_right_with_evidence_beyond_any_float(states):
    transition = 0.9 * np.eye(states) + 0.1 * np.eye(states, k=1)
    transition[-1, -1] = 1
    kind = Gaussian(100.0 * np.arange(states), np.ones(states))
    start = Model(states, {"x": kind}, prior=np.eye(states)[0], transition=transition)
    values = np.repeat([0.0, 100, 200], [100, 200, 50]) + np.tile([1, -3], 175)
    model, _ = em_step(start, {"x": values})
    learned = model.transition if states == 3 else model.transition.toarray()
    assert learned[:2, :3] == approx(np.array([[0.99, 0.01, 0], [0, 0.995, 0.005]]))
    assert not learned[transition == 0].any()
    kind = model.sensors["x"].kind
    assert (kind.mean[:3], kind.std[:3]) == (approx([-1, 99, 199]), approx([2, 2, 2]))


def test_actions_gaps_weights_and_missing_readings_against_every_path(write):
    random = np.random.default_rng(5)
    idle, push, table = (random_rows(random, 2, 2) for _ in range(3))
    model = Model(
        2,
        {"x": Sensor(Categorical(2, table), weight=0.5)},
        transition=idle,
        actions=Actions({"push": push}, values=["push", "wait"]),
        period=1,
    )
    data = write(
        "d.csv", "time,x,action\n0,0,\n1,1,push\n4,0,\n5,,push\n5.5,1,wait\n6,1,\n7,0,push"
    )
    # Two silent steps fill the gap, and the step with two actions makes two moves.
    moves = [idle, push, idle, idle, idle, push, idle, idle, push]
    heard = [0, 1, None, None, 0, None, 1, 1, 0]
    likelihoods = [np.ones(2) if x is None else table[:, x] ** 0.5 for x in heard]
    weights = path_weights(model.prior, moves, likelihoods)
    counts = np.zeros((3, 2, 2))
    for path, weight in weights.items():
        for step, x in enumerate(heard):
            if step:
                counts[int(moves[step] is push), path[step - 1], path[step]] += weight
            if x is not None:
                counts[2, path[step], x] += weight

    learned, likelihood = em_step(model, data)
    assert likelihood == approx(np.log(sum(weights.values())))
    tables = [
        learned.transition,
        learned.actions.transitions["push"],
        learned.sensors["x"].kind.likelihood,
    ]
    assert np.array(tables) == approx(counts / counts.sum(axis=2, keepdims=True))


def test_it_finds_the_model_that_made_the_data(umbrella):
    truth = Model(2, {"x": Gaussian([0, 3], [1, 0.5])}, transition=[[0.95, 0.05], [0.2, 0.8]])
    start = Model(2, {"x": Gaussian([-1, 1], [2, 2])}, transition=umbrella.transition)
    states, data = next(sample(truth, 20_000, seed=0))
    moves = np.histogram2d(states[:-1], states[1:], bins=2)[0]
    model, history = em(start, data)
    assert len(history) < 100
    assert model.transition == approx(moves / moves.sum(axis=1, keepdims=True), abs=0.005)
    assert model.sensors["x"].kind.mean == approx([0, 3], abs=0.05)


def test_a_constant_reading_does_not_collapse_a_gaussian():
    model, history = em(random_model(0, gaussian=True), {"x": [0.3] * 50}, iterations=30)
    assert np.isfinite(history).all()
    assert model.sensors["x"].kind.std.min() > 0.1


def test_an_impossible_reading_is_set_aside():
    kind = Categorical("abc", [[0.5, 0.5, 0], [0.1, 0.9, 0]])
    model = Model(2, {"x": kind}, transition=[[0.8, 0.2], [0.3, 0.7]])
    with pytest.warns(SetAsideWarning, match="x: 1 reading"):
        learned, _ = em_step(model, {"x": list("abcba")})
    expected, _ = em_step(model, {"x": ["a", "b", None, "b", "a"]})
    assert learned.transition == approx(expected.transition)


def test_em_keeps_every_number_off_the_floor_but_a_step_is_the_textbooks():
    """The robot stands quite still, then drives, and the third symbol never comes up."""
    moving = np.repeat([0, 1], 500)
    data = {"x": moving * np.random.default_rng(0).normal(1, 0.1, 1000), "y": moving}
    table = [[0.6, 0.3, 0.1, 0], [0.3, 0.6, 0.1, 0]]
    kinds = {"x": Gaussian([0.2, 0.8], [0.3, 0.3]), "y": Categorical(4, table)}
    start = stepped = Model(2, kinds, transition=[[0.9, 0.1], [0.1, 0.9]])
    model, history = em(start, data, iterations=30, tolerance=0)
    assert np.diff(history).min() > -1e-9
    assert model.sensors["x"].kind.std[0] == approx(0.01 * data["x"].std())
    assert model.sensors["y"].kind.likelihood[0] == approx([0.9998, 1e-4, 1e-4, 0])
    assert model.transition[1] == approx([1e-4, 0.9999], rel=0.01)
    for _ in range(5):
        stepped, _ = em_step(stepped, data)
    assert stepped.transition[1, 0] < 1e-20
    assert stepped.sensors["y"].kind.likelihood[0, 2] == 0


@pytest.mark.parametrize(("distance", "refitted"), [(27, True), (35, False)])
def test_a_state_that_is_all_but_never_visited_is_fitted_exactly_or_left_alone(distance, refitted):
    """Its weight is about exp(-distance² / 2): 1e-158, and 1e-266."""
    T = np.array([[0.9, 0.1, 0], [0.3, 0.4, 0.3], [0, 0.5, 0.5]])
    mean, x = np.array([0.0, 1, distance]), np.array([0.2, -0.4, 0.9, 0.1, 0.5])
    model = Model(3, {"x": Gaussian(mean, np.ones(3))}, transition=T)
    likelihoods, moves = np.exp(-((x[:, None] - mean) ** 2) / 2), np.zeros(3)
    for path, weight in path_weights(model.prior, [T] * 5, likelihoods).items():
        np.add.at(moves, [after for before, after in pairwise(path) if before == 2], weight)
    row = em_step(model, {"x": x})[0].transition[2]
    assert row == approx(moves / moves.sum() if refitted else T[2], rel=1e-9)
