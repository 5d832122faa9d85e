"""Every way to run the lanes gives the plain recursion's result, whichever the planner prefers."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from support.oracles import best_weight, in_logs, path_weight, random_rows

from bayes_filter import Actions, Gaussian, Model, em_step
from bayes_filter.inference import planning
from bayes_filter.inference.lanes import Lanes

STEPS = 1500


@pytest.fixture(params=["guess", "guess, then solve", "guess, then in order", "solve", "in order"])
def plan(request, monkeypatch):
    way = request.param

    def lanes(steps, move, *_):
        return Lanes(steps, move.size, steps // 40), way.startswith("guess")

    monkeypatch.setattr(planning, "plan", lanes)
    monkeypatch.setattr(planning, "patience", lambda *_: lambda _: way == "guess")
    monkeypatch.setattr(planning.Costs, "in_order", lambda *_: math.inf if "solve" in way else 0)


@pytest.mark.parametrize("size", [3, 17])
@pytest.mark.parametrize("spread", [0.03, 1, 40], ids=["weak", "fair", "overwhelming"])
@pytest.mark.parametrize("zeros", [0, 0.8])
def test_with_actions_and_silence(plan, zeros, spread, size):
    random = np.random.default_rng(size)
    T, pushed = (0.99 * np.eye(size) + 0.01 * random_rows(random, size, size, zeros) for _ in "ab")
    pushed = np.roll(pushed, 1, axis=1)
    prior, mean = random_rows(random, 1, size)[0], spread * random.normal(size=size)
    model = Model(
        size,
        {"x": Gaussian(mean, np.ones(size))},
        prior=prior,
        transition=T,
        actions=Actions({"push": pushed}),
    )
    x = random.normal(random.choice(mean, STEPS // 50).repeat(50))
    x[600:800] = np.nan
    data = {"x": x, "action": random.choice(["push", None], STEPS, p=[0.1, 0.9])}
    transitions = [pushed if action else T for action in data["action"]]
    logs = np.nan_to_num(norm.logpdf(x[:, None], mean))

    filtered, smoothed, total = in_logs(prior, transitions, logs)
    assert_allclose(model.filter(data), filtered, rtol=0, atol=1e-10)
    assert_allclose(model.smooth(data), smoothed, rtol=0, atol=1e-10)
    assert model.log_likelihood(data) == pytest.approx(total, rel=1e-13)
    assert em_step(model, data)[1] == pytest.approx(total, rel=1e-13)
    weight = path_weight(model.viterbi(data), prior, transitions, logs)
    assert weight == pytest.approx(best_weight(prior, transitions, logs), rel=1e-13)


def test_a_wild_reading_costs_the_steps_after_it_no_digits(plan):
    """It favours a state that cannot be reached, so all that are possible fall by 1e12 nats."""
    T = np.array([[0.9, 0.1, 0], [0.1, 0.9, 0], [0, 0, 1]])
    mean, prior = np.array([0.0, 1, 2]), np.array([0.5, 0.5, 0])
    model = Model(3, {"x": Gaussian(mean, np.ones(3))}, prior=prior, transition=T)
    x = np.random.default_rng(0).normal(0.5, 1, 400)
    x[205] = 1e12
    after = in_logs(np.eye(3)[1], [T] * 194, norm.logpdf(x[206:, None], mean))[0]
    assert_allclose(model.filter({"x": x})[206:], after, rtol=0, atol=1e-12)
