"""Transitions as operators: those with no matrix, forgetting on a grid, and great powers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import binom
from support.hard_models import SHAPES, transition
from support.oracles import best_weight, in_logs, path_weight

from bayes_filter import LimitError
from bayes_filter.inference import numerics, sequence
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.schedule import TransitionSchedule
from bayes_filter.inference.transitions import Forgetful, Forgetting, Transition, from_matrix


class Conveyor(Transition):
    """Moves everything one place along its first axis, round a loop."""

    size = 6

    def forward(self, beliefs):
        return np.roll(beliefs, 1, axis=0)

    def backward_log(self, logs):
        return np.roll(logs, -1, axis=0)

    def forward_max(self, logs):
        return self.forward(logs), self.forward(np.arange(self.size))


def test_a_transition_needs_no_matrix():
    logs = 400 * np.random.default_rng(0).normal(size=(30, 6))
    prior, matrices = np.full(6, 1 / 6), [np.roll(np.eye(6), 2, axis=1)] * 30
    run = Belief(prior), TransitionSchedule([Conveyor().power(2)]), Evidence(logs.T, np.arange(30))
    filtered, smoothed, total = in_logs(prior, matrices, logs)
    assert_allclose(sequence.forward(*run).beliefs, filtered, rtol=0, atol=1e-10)
    assert_allclose(sequence.forward_backward(*run).beliefs, smoothed, rtol=0, atol=1e-10)
    assert sequence.forward(*run).log_likelihood == pytest.approx(total, rel=1e-12)
    weight = path_weight(sequence.viterbi(*run), prior, matrices, logs)
    assert weight == pytest.approx(best_weight(prior, matrices, logs), rel=1e-12)


def test_forgetting_on_a_grid_keeps_its_shape_and_type():
    grid, prior = np.zeros((6, 2, 2), np.float32), np.array([[[0, 1], [1, 1]]], np.float32) / 18
    grid[0, 1, 1] = 2
    moved = Forgetful(Conveyor(), 0.25, prior).forward(grid)
    assert moved.dtype == np.float32
    assert_allclose(moved, 0.75 * np.roll(grid, 1, axis=0) + 0.5 * prior, rtol=1e-6)


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_a_full_matrix_that_forgets_is_still_a_matrix_and_so_can_be_compiled(share):
    T, prior = np.array([[0.9, 0.1], [0, 1]]), np.array([0.25, 0.75])
    move = Forgetting(share, prior)(from_matrix(T))
    assert_allclose(move.matrix, (1 - share) * T + share * prior)


@pytest.mark.parametrize("shape", SHAPES)
def test_backward_is_the_transpose_of_forward(shape):
    random = np.random.default_rng(0)
    T, (prior, message) = transition(shape, 7, random), random.dirichlet(np.ones(7), 2)
    blend = 0.9 * T + 0.1 * prior
    for move, matrix in [
        (Forgetful(from_matrix(T), 0.1, prior), blend),
        (from_matrix(T).power(5), T @ T @ T @ T @ T),
    ]:
        assert_allclose(np.exp(move.backward_log(np.log(message))), matrix @ message)


@pytest.mark.parametrize("depth", [1, 300, 1e5])
def test_a_product_in_logs_is_exact_at_any_depth(depth):
    random = np.random.default_rng(0)
    left, right = -depth * random.exponential(size=(2, 30, 30))
    left[random.random(left.shape) < 0.7] = right[random.random(left.shape) < 0.7] = -np.inf
    left[3] = right[:, 4] = -np.inf
    expected = np.logaddexp.reduce(left[:, :, None] + right, axis=1)
    assert_allclose(numerics.log_product(left, right), expected, rtol=1e-12, atol=1e-12 * depth)


def test_a_day_of_steps_keeps_the_states_long_left_behind():
    size, steps = 300, 864_000
    move = from_matrix(transition("left to right", size, np.random.default_rng(0))).power(steps)
    logs = Belief(np.eye(size)[0]).predict(move).logs
    assert_allclose(logs[:-1], binom.logpmf(np.arange(size - 1), steps, 0.1), rtol=1e-11)
    assert logsumexp(logs) == pytest.approx(0, abs=1e-12)


def test_the_greatest_power_is_exact_or_refused_at_once():
    steps, random = 2**64 - 1, np.random.default_rng(0)
    cycle = from_matrix(transition("cycle", 7, random)).power(steps)
    assert cycle.forward(np.eye(7)[0]).argmax() == steps % 7
    mixing = from_matrix(np.array([[0.9, 0.1], [0.3, 0.7]])).power(steps)
    assert_allclose(mixing.forward(np.array([0.0, 1])), [0.75, 0.25], rtol=1e-13)
    slow = from_matrix(np.array([[1, 1e-19], [0, 1]])).power(10**19)
    assert_allclose(slow.forward(np.array([1.0, 0])), [np.exp(-1), 1 - np.exp(-1)], rtol=1e-6)
    for large in from_matrix(transition("cycle", 1100, random)), Conveyor():
        with pytest.raises(LimitError, match="steps in one leap"):
            large.power(steps)
