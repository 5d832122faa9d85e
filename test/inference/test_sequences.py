"""Whole sequences and single steps, against enumeration, plain recursions and hmmlearn."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import norm
from support.oracles import best_weight, enumerated, in_logs, path_weight, path_weights, random_rows

from bayes_filter import Actions, Categorical, Filter, Gaussian, Model, SetAsideWarning
from bayes_filter.model.readings import Column, Readings


def exact(ours, theirs, tolerance=1e-12):
    assert_allclose(ours, theirs, rtol=0, atol=tolerance)


def sampled(random, prior, transitions, table):
    state, symbols = random.choice(len(prior), p=prior), []
    for T in transitions:
        state = T[state].cumsum().searchsorted(random.random() * (1 - 1e-12), "right")
        symbols.append(table[state].cumsum().searchsorted(random.random() * (1 - 1e-12), "right"))
    return np.array(symbols)


def stepped(model, data):
    live = Filter(model)
    return [
        live.step(dict(zip(data, row, strict=True))) for row in zip(*data.values(), strict=True)
    ]


@pytest.mark.parametrize("zeros", [0, 0.4])
@pytest.mark.parametrize("seed", range(15))
def test_lopsided_models_with_actions_agree_with_enumeration(seed, zeros):
    random = np.random.default_rng(seed)
    size, steps = random.integers(1, 5), random.integers(1, 6)
    prior, table = random_rows(random, 1, size, zeros)[0], random_rows(random, size, 3, zeros)
    T, pushed = (random_rows(random, size, size, zeros) for _ in range(2))
    mean, std = random.normal(size=size), random.random(size) + 0.5
    model = Model(
        int(size),
        {"symbol": Categorical(3, table), "number": Gaussian(mean, std)},
        prior=prior,
        transition=T,
        actions=Actions({"push": pushed}),
    )
    actions = [random.choice(["push", None]) for _ in range(steps)]
    transitions = [pushed if action else T for action in actions]
    symbols = sampled(random, prior, transitions, table)
    numbers = np.where(random.random(steps) < 0.3, np.nan, random.normal(size=steps))
    likelihoods = table[:, symbols].T * np.nan_to_num(norm.pdf(numbers[:, None], mean, std), nan=1)
    data = {"symbol": symbols, "number": numbers, "action": actions}

    filtered, smoothed, total = enumerated(prior, transitions, likelihoods)
    exact(model.filter(data), filtered)
    exact(stepped(model, data), filtered)
    exact(model.smooth(data), smoothed)
    exact(model.log_likelihood(data), total)
    exact(model.predict(data, 3), filtered @ T @ T @ T)
    weights = path_weights(prior, transitions, likelihoods)
    assert weights[tuple(model.viterbi(data))] == pytest.approx(max(weights.values()), rel=1e-12)


def shaped(shape, size, random):
    ring = np.roll(np.eye(size), 1, axis=1)
    if shape == "left to right":
        ring[-1] = np.eye(size)[-1]
    return {
        "mixing": random_rows(random, size, size),
        "zeros": random_rows(random, size, size, 0.5),
        "sticky": 0.99999 * np.eye(size) + 0.00001 / size,
        "identity": np.eye(size),
        "cycle": ring,
        "left to right": 0.995 * np.eye(size) + 0.005 * ring,
    }[shape]


SHAPES = ["mixing", "zeros", "sticky", "identity", "cycle", "left to right"]


def long_case(shape, size, strength):
    random = np.random.default_rng(size)
    prior, T = random_rows(random, 1, size)[0], shaped(shape, size, random)
    table = strength * random_rows(random, size, 4) + (1 - strength) / 4
    symbols = sampled(random, prior, [T] * 3001, table)
    return Model(size, {"s": Categorical(4, table)}, prior=prior, transition=T), table, symbols


@pytest.mark.parametrize("strength", [1, 0.05])
@pytest.mark.parametrize("size", [2, 5, 30])
@pytest.mark.parametrize("shape", SHAPES)
def test_long_sequences_are_exact_whether_or_not_the_model_forgets(shape, size, strength):
    model, table, symbols = long_case(shape, size, strength)
    symbols = symbols.astype(float)
    symbols[1000:1400] = np.nan
    logs = [np.zeros(size) if np.isnan(s) else np.log(table[:, int(s)]) for s in symbols]
    filtered, smoothed, total = in_logs(model.prior, [model.transition] * len(symbols), logs)
    data = {"s": symbols}
    assert_allclose(model.filter(data), filtered, rtol=1e-9, atol=1e-290)
    assert_allclose(stepped(model, data), filtered, rtol=1e-9, atol=1e-290)
    exact(model.filter(data), filtered)
    exact(model.smooth(data), smoothed)
    assert model.log_likelihood(data) == pytest.approx(total, rel=1e-13)


@pytest.mark.parametrize("strength", [1, 0.05])
@pytest.mark.parametrize("size", [2, 5, 40, 60])
@pytest.mark.parametrize("shape", SHAPES)
def test_agrees_with_hmmlearn(shape, size, strength):
    hmm = pytest.importorskip("hmmlearn.hmm")
    model, table, symbols = long_case(shape, size, strength)
    peer = hmm.CategoricalHMM(size)
    peer.startprob_ = model.prior @ model.transition
    peer.transmat_, peer.emissionprob_ = model.transition, table
    data = {"s": symbols}
    exact(model.smooth(data), peer.predict_proba(symbols[:, None]), 1e-9)
    assert model.log_likelihood(data) == pytest.approx(peer.score(symbols[:, None]), rel=1e-12)
    transitions, logs = [model.transition] * len(symbols), np.log(table[:, symbols].T)
    weight = path_weight(model.viterbi(data), model.prior, transitions, logs)
    assert weight == pytest.approx(peer.decode(symbols[:, None])[0], rel=1e-12)


@pytest.mark.parametrize("size", [3, 300])
@pytest.mark.parametrize("shape", ["mixing", "left to right", "cycle"])
def test_a_gap_is_its_steps_written_out(shape, size):
    random = np.random.default_rng(1)
    T, table = shaped(shape, size, random), random_rows(random, size, 4)
    pushed = shaped("cycle", size, random)
    model = Model(size, {"s": Categorical(4, table)}, transition=T, actions=Actions({"a": pushed}))
    spans = random.choice([1, 1, 1, 2, 7, 40], 150)
    places, symbols = spans.cumsum() - 1, random.integers(4, size=150)
    pushes = np.flatnonzero(random.random(150) < 0.3)

    def readings(count, steps, **more):
        actions = Column(np.zeros(len(pushes), int), steps[pushes])
        return Readings(count, {"s": Column(symbols, steps), "action": actions}, **more)

    gapped = readings(150, np.arange(150), spans=spans)
    whole = readings(places[-1] + 1, places, shown=places)
    exact(model.filter(gapped), model.filter(whole))
    exact(model.smooth(gapped), model.smooth(whole))
    exact(model.log_likelihood(gapped), model.log_likelihood(whole), 1e-10)
    if shape != "cycle":  # whose paths tie
        assert (model.viterbi(gapped) == model.viterbi(whole)).mean() > 0.98


def test_sparse_transitions_with_a_hub_and_actions():
    random, size = np.random.default_rng(2), 400
    T = 0.7 * np.eye(size) + 0.29 * np.roll(np.eye(size), 3, axis=1)
    T[:, 0] += 0.01
    back, table = np.roll(np.eye(size), -1, axis=1), random_rows(random, size, 5, 0.2)
    prior = np.eye(size)[7]
    model = Model(
        size,
        {"s": Categorical(5, table)},
        prior=prior,
        transition=sparse.coo_matrix(T),
        actions=Actions({"back": back}),
    )
    assert sparse.issparse(model.transition)
    actions = [random.choice(["back", None]) for _ in range(120)]
    transitions = [back if action else T for action in actions]
    data = {"s": sampled(random, prior, transitions, table), "action": actions}
    with np.errstate(divide="ignore"):
        logs = np.log(table[:, data["s"]].T)
    filtered, smoothed, total = in_logs(prior, transitions, logs)
    exact(model.filter(data), filtered)
    exact(stepped(model, data), filtered)
    exact(model.smooth(data), smoothed)
    exact(model.log_likelihood(data), total, 1e-10)
    weight = path_weight(model.viterbi(data), prior, transitions, logs)
    exact(weight, best_weight(prior, transitions, logs), 1e-10)


@pytest.mark.parametrize("shape", ["sticky", "left to right"])
def test_rounding_does_not_add_up_over_a_long_smoothing(shape):
    pytest.importorskip("numba")
    model, _, symbols = long_case(shape, 5, 0.05)
    exact(model.smooth({"s": np.tile(symbols, 100)}).sum(axis=1), 1, 2e-15)


FIXED = Model(2, {"s": Categorical(2, [[0.9, 0.1], [0.1, 0.9]])}, transition="identity")


def test_a_state_driven_below_the_smallest_float_comes_back():
    data = {"s": [0] * 400 + [1] * 400}
    exact(FIXED.filter(data)[-1], 0.5)
    exact(stepped(FIXED, data)[-1], 0.5)
    exact(FIXED.smooth(data), 0.5)


def test_viterbi_revises_everything_when_the_evidence_turns():
    assert FIXED.viterbi({"s": [0] * 2000 + [1] * 2001}).all()


def test_one_reading_forty_sigma_out_is_undone_by_its_opposite():
    model = Model(2, {"x": Gaussian([0, 50], [1, 1])}, transition="identity")
    data = {"x": [-40.0, 90.0]}
    exact(model.filter(data), [[1, 0], [0.5, 0.5]])
    exact(stepped(model, data), [[1, 0], [0.5, 0.5]])


def test_a_state_survives_a_long_gap():
    model = Model(2, {"s": Categorical(2, np.eye(2))}, transition=[[0.5, 0.5], [0, 1]])
    seen = {"s": Column(np.array([0]), np.array([1]))}
    readings = Readings(2, seen, spans=np.array([1, 10**6]))
    exact(model.filter(readings)[-1], [1, 0])
    assert model.log_likelihood(readings) == pytest.approx((10**6 + 2) * np.log(0.5))


@pytest.mark.parametrize("seed", range(12))
def test_impossible_readings_are_set_aside_by_the_stated_rule(seed):
    random = np.random.default_rng(seed)
    T = random_rows(random, 4, 4, 0.7 * (seed % 3 > 0))
    tables = {name: random_rows(random, 4, 3, 0.75) for name in "abc"}
    model = Model(4, {n: Categorical(3, table) for n, table in tables.items()}, transition=T)
    data = {name: random.integers(3, size=400) for name in tables}

    possible, logs, aside = np.ones(4, bool), [], dict.fromkeys(tables, 0)
    for step in range(400):
        possible = possible @ T > 0
        seen = {name: table[:, data[name][step]] for name, table in tables.items()}
        kept = {name: each for name, each in seen.items() if each[possible].any()}
        if not np.prod([possible, *kept.values()], axis=0).any():
            kept = {name: each for name, each in kept.items() if each.all()}
        for name in seen.keys() - kept.keys():
            aside[name] += 1
        likelihood = np.prod([np.ones(4), *kept.values()], axis=0)
        possible &= likelihood > 0
        logs.append(np.log(likelihood, where=likelihood > 0, out=np.full(4, -np.inf)))
    filtered, smoothed, _ = in_logs(model.prior, [T] * 400, logs)

    with pytest.warns(SetAsideWarning) as caught:
        exact(model.filter(data), filtered)
    reported = {str(each.message).split(" reading")[0] for each in caught}
    assert reported == {f"{name}: {count}" for name, count in aside.items() if count}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SetAsideWarning)
        exact(model.smooth(data), smoothed)
        exact(stepped(model, dict(reversed(data.items()))), filtered)
        assert np.isfinite(model.classify(data)).all()
        assert (smoothed[range(400), model.viterbi(data)] > 0).all()
