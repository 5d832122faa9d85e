"""Hard models, compiled and not, against the textbook recursions in logs."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom, hypergeom, norm
from support.hard_models import SHAPES, hard_case, transition
from support.oracles import best_weight_through, expected_moves, in_logs, random_rows

from bayes_filter import Categorical, Filter, Gaussian, Model, SetAsideWarning
from bayes_filter.inference import sequence

pytestmark = pytest.mark.usefixtures("either_way")

SIZES = [2, 5, 19, 40]


def check_algorithms(case):
    """Gives the true log-likelihood."""
    model, readings, transitions, logs, ends, heard = case
    transitions = [
        (1 - model.forget) * T + model.forget * model.prior if at in heard else T
        for at, T in enumerate(transitions)
    ]
    filtered, smoothed, total = in_logs(model.prior, transitions, logs)
    assert_allclose(model.filter(readings), filtered[ends], rtol=1e-8, atol=1e-150)
    assert_allclose(model.smooth(readings), smoothed[ends], rtol=0, atol=1e-9)
    ours = best_weight_through(model.prior, transitions, logs, ends, model.viterbi(readings))
    assert ours == pytest.approx(
        best_weight_through(model.prior, transitions, logs, ends), rel=1e-12
    )
    return total


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_algorithm(shape, size, seed):
    case = model, readings, transitions, logs, _, _ = hard_case(shape, size, seed)
    total = check_algorithms(case)
    assert model.log_likelihood(readings) == pytest.approx(total, rel=1e-12)

    moves = model.dynamics.schedule(readings, stepwise=True)
    posterior = sequence.e_step(model.start, moves, model.evidence(readings))
    pairs = expected_moves(model.prior, transitions, logs)
    for row, span in enumerate([slice(1, None), slice(1)]):
        counts = np.zeros((size, size))
        for matrix, own in posterior.counts.items():
            counts[matrix.edges.sources, matrix.edges.targets] += own[row, matrix.edges.cells]
        assert_allclose(counts, pairs[span].sum(axis=0), rtol=0, atol=1e-8)


@pytest.mark.parametrize(("seed", "forget"), [(0, 0.999), (1, 0.05), (2, 1e-200), (3, 1e-6)])
@pytest.mark.parametrize("size", [2, 40])
@pytest.mark.parametrize("shape", SHAPES)
def test_forgetting_is_a_blend_with_the_prior_in_steps_that_have_a_reading(
    shape, size, seed, forget
):
    case = hard_case(shape, size, seed, forget=forget)
    check_algorithms(case)


@pytest.mark.parametrize("forget", [0, 0.01])
@pytest.mark.parametrize("shape", ["cycle", "left to right", "hub"])
def test_a_sparse_transition(shape, forget):
    case = hard_case(shape, 260, seed=1, steps=12, forget=forget)
    assert hasattr(case.model.transition, "nnz")
    check_algorithms(case)


@pytest.mark.parametrize("seed", range(8))
def test_a_step_whose_readings_are_all_set_aside_forgets_nothing(seed):
    random = np.random.default_rng(seed)
    table = np.hstack([random_rows(random, 4, 3, 0.6), np.zeros((4, 1))])
    model = Model(
        4,
        {"s": Categorical(4, table)},
        prior=[0.5, 0.5, 0, 0],
        transition=transition("cycle", 4, random),
        forget=0.1,
    )
    symbols, belief, expected = random.integers(4, size=80), model.prior, []
    for symbol in symbols:
        moved = belief @ model.transition
        weights = (0.9 * moved + 0.1 * model.prior) * table[:, symbol]
        expected.append(belief := weights / weights.sum() if weights.any() else moved)
    live = Filter(model)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SetAsideWarning)
        assert_allclose(model.filter({"s": symbols}), expected, rtol=0, atol=1e-12)
        assert_allclose(
            [live.step({"s": s}) for s in symbols.tolist()], expected, rtol=0, atol=1e-12
        )


@pytest.mark.parametrize("wild", [1e12, 1e100])
def test_a_wild_reading_costs_the_steps_after_it_no_digits(wild):
    """It favours a state that cannot be reached, so all that are possible fall very far."""
    T = np.array([[0.9, 0.1, 0], [0.1, 0.9, 0], [0, 0, 1]])
    mean, std = np.array([0.0, 1, 2]), np.array([1, 1.1, 1.2])
    model = Model(3, {"x": Gaussian(mean, std)}, prior=[0.5, 0.5, 0], transition=T)
    x = np.random.default_rng(0).normal(0.5, 1, 400)
    x[205] = wild
    start, moves, logs = np.eye(3)[1], [T] * 194, norm.logpdf(x[206:, None], mean, std)
    filtered, smoothed, _ = in_logs(start, moves, logs)
    assert_allclose(model.filter({"x": x})[206:], filtered, rtol=0, atol=1e-12)
    assert_allclose(model.smooth({"x": x})[206:], smoothed, rtol=0, atol=1e-12)
    ends, path = np.arange(194), model.viterbi({"x": x})[206:]
    best = best_weight_through(start, moves, logs, ends)
    assert best_weight_through(start, moves, logs, ends, path) == pytest.approx(best, rel=1e-12)


def test_very_many_ways_to_a_very_unlikely_state_add_up():
    size, steps, chance = 300, 3000, 9e-77
    model = Model(
        size,
        {"last": Categorical(2, np.eye(2)[[0] * (size - 1) + [1]])},
        prior=np.eye(size)[0],
        transition=np.eye(size) + chance * np.eye(size, k=1),
    )
    data = {"last": [None] * (steps - 1) + [1]}
    assert model.log_likelihood(data) == pytest.approx(binom.logpmf(size - 1, steps, chance))
    halfway = hypergeom.pmf(np.arange(size), steps, size - 1, steps // 2)
    assert_allclose(model.smooth(data)[steps // 2 - 1], halfway, rtol=0, atol=1e-9)
