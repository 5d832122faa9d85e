"""Predict and smooth from the live filter.

Each function copies what it needs from the tracker, and gives work that any thread can do.
"""

from collections.abc import Callable
from copy import copy

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import DataError, within
from bayes_filter.inference.belief import Belief
from bayes_filter.online.history import HISTORY
from bayes_filter.online.tracker import Tracker

MAX_PREDICTED = 10_000  # steps, with over 256 states

Work = Callable[[], tuple[int, Floats]]  # gives the time that the belief stands for, and the belief


def prediction(tracker: Tracker, ahead: int) -> Work:
    """With no readings or actions."""
    model, belief = tracker.model, tracker.history.catch_up().belief.probabilities
    if len(model.states) > 256:
        within(ahead, MAX_PREDICTED, "steps ahead, with over 256 states,")
    time, dynamics = tracker.stamp + ahead * (model.inputs.period or 0), model.dynamics
    return lambda: (time, dynamics.into(span=ahead).forward(belief))


def smoothing(tracker: Tracker, back: int) -> Work:
    """Given all the readings since."""
    dynamics, period = tracker.model.dynamics, tracker.model.inputs.period or 0
    tracker.history.catch_up()
    steps = tracker.history.steps[-HISTORY - 1 :]
    if back > (known := min(HISTORY, sum(step.span for step in steps[1:]))):
        raise DataError(f"cannot look {back:,} steps back: {known:,} are kept, of {HISTORY:,}")
    steps = list(map(copy, steps[-back - 1 :]))

    def smooth() -> tuple[int, Floats]:
        logs, end, left = steps[-1].belief.logs, steps[-1].end, back
        while left:
            step, before = steps.pop(), steps[-1]
            earlier, end = before.belief, before.end
            if left < step.span:  # the step asked for lies inside a gap
                earlier = earlier.predict(dynamics.into(span=step.span - left))
                end = step.end - left * period
            move = dynamics.into(step.actions, min(left, step.span), step.forgets)
            predicted = earlier.predict(move).logs
            ratios = logs - np.where(predicted > -np.inf, predicted, 0.0)
            logs = earlier.logs + move.backward_log(ratios)
            left = max(0, left - step.span)
        return max(end, 0), Belief.from_logs(logs).probabilities

    return smooth
