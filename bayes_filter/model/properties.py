"""What follows from a model's numbers, for judging it."""

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference.numerics import TINY, softmax
from bayes_filter.inference.transitions import Dense
from bayes_filter.model.model import Model
from bayes_filter.probabilities import dense
from bayes_filter.sensors import Gaussian, Kind, Tabular

_MOST_STATES = 512  # for what takes a dense states × states table


def long_run(model: Model) -> Floats | None:
    """The share of time in each state, from the prior, with no readings or actions."""
    if len(model.states) > _MOST_STATES:
        return None
    # Staying put half the time leaves the answer alone, and stops a cycle from swinging.
    lazy = Dense((dense(model.transition) + np.eye(len(model.states))) / 2)
    return lazy.power(1 << 40).forward(model.prior).round(12)


def never_entered(model: Model) -> Ints:
    """The states that no other state leads to, under any action."""
    entered = np.full(len(model.states), len(model.states) == 1)
    for move in model.dynamics.default, *model.dynamics.by_action:
        ways = np.asarray((move.matrix > 0).sum(axis=0)).ravel()
        entered |= ways > (move.matrix.diagonal() > 0)
    return np.flatnonzero(~entered)


def information(kind: Kind, belief: Floats) -> float | None:
    """The bits that one reading tells of the state, on average, starting from this belief."""
    if isinstance(kind, Tabular):
        expected = np.maximum(belief @ kind.likelihood, TINY)
        gain = np.log2(np.maximum(kind.likelihood, TINY) / expected)
        return abs(float(belief @ (kind.likelihood * gain).sum(axis=1)))
    if not isinstance(kind, Gaussian) or len(belief) > _MOST_STATES:
        return None
    deviations = np.linspace(-6, 6, 121)
    weights = softmax(-(deviations**2) / 2)
    bits = 0.0
    for state in np.flatnonzero(belief):
        readings = kind.mean[state] + kind.std[state] * deviations
        posterior = softmax(kind.score(readings) + np.log(np.maximum(belief, TINY))[:, None])[state]
        bits += belief[state] * weights @ np.log2(np.maximum(posterior, TINY) / belief[state])
    return abs(float(bits))
