"""What follows from a model's numbers, for judging it."""

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference.matrices import Dense
from bayes_filter.model.model import Model
from bayes_filter.probabilities import dense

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
