"""What the recent steps say beside the belief: prediction, smoothing and each sensor's part."""

import math
from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import DataError, within
from bayes_filter.inference.belief import Belief, Likelihood
from bayes_filter.inference.numerics import TINY, log_sum
from bayes_filter.online.history import HISTORY, Window
from bayes_filter.online.step import Step
from bayes_filter.online.tracker import Tracker

# Each function copies what it needs from the window, and gives work that any thread can do.


MAX_PREDICTED = 10_000  # steps, with over 256 states

Work = Callable[[], tuple[int, Floats]]  # gives the time that the belief stands for, and the belief


def prediction(tracker: Tracker, ahead: int) -> Work:
    """With no readings or actions."""
    model, belief = tracker.model, tracker.window.newest().belief.probabilities
    if len(model.states) > 256:
        within(ahead, MAX_PREDICTED, "steps ahead, with over 256 states,")
    time, dynamics = tracker.stamp + ahead * (model.inputs.period or 0), model.dynamics
    return lambda: (time, dynamics.move(span=ahead).forward(belief))


def smoothing(tracker: Tracker, back: int) -> Work:
    """Given all the readings since."""
    dynamics, period = tracker.model.dynamics, tracker.model.inputs.period or 0
    tracker.window.newest()
    steps = tracker.window.steps[-HISTORY - 1 :]
    if back > (known := min(HISTORY, sum(step.span for step in steps[1:]))):
        raise DataError(f"cannot look {back:,} steps back: {known:,} are kept, of {HISTORY:,}")
    steps = list(map(copy, steps[-back - 1 :]))

    def smooth() -> tuple[int, Floats]:
        logs, end, left = steps[-1].belief.logs, steps[-1].end, back
        while left:
            step, before = steps.pop(), steps[-1]
            earlier, end = before.belief, before.end
            if left < step.span:  # the step asked for lies inside a gap
                earlier = earlier.predict(dynamics.move(span=step.span - left))
                end = step.end - left * period
            move = dynamics.move(step.actions, min(left, step.span), step.forgets)
            predicted = earlier.predict(move).logs
            news = logs - np.where(predicted > -np.inf, predicted, 0.0)
            logs = earlier.logs + move.backward_log(news)
            left = max(0, left - step.span)
        return max(end, 0), Belief.from_logs(logs).probabilities

    return smooth


_MOST_BITS = 1000.0  # stands in for certainty


class Contribution(NamedTuple):
    name: str
    readings: int
    support: float  # bits added to the odds of the most likely state
    shift: float  # the share of the probability that it moved
    surprise: float  # -log2 of the chance of a reading as unusual as its last


def explain(window: Window, index: int = -1) -> list[Contribution]:
    before, step = window.steps[max(0, index % len(window.steps) - 1)], window.steps[index]
    if not step.counted:
        return []
    model = window.model
    predicted = model.start
    if model.transition is not None:
        predicted = before.belief.predict(model.move(step.actions, step.span, heard=True))
    readings: dict[str, list[Any]] = {}
    for name, reading in zip(*step.counted, strict=True):
        readings.setdefault(name, []).append(reading)
    sensors = model.filtering_sensors
    evidence = [
        np.add.reduce([sensors[name].likelihood(each).logs for each in own])
        for name, own in readings.items()
    ]
    best = int(step.belief.probabilities.argmax())
    odds, contributions = _odds(step.belief, best), []
    for (name, own), others in zip(readings.items(), _all_but_each(evidence), strict=True):
        without = predicted.update([Likelihood(others)])[0]
        chance = model.sensors[name].kind.chance(own[-1], without.probabilities)
        contributions.append(
            Contribution(
                name,
                len(own),
                support=odds - _odds(without, best),
                shift=float(abs(step.belief.probabilities - without.probabilities).sum() / 2),
                surprise=abs(math.log2(min(1.0, max(chance, TINY)))),
            )
        )
    return contributions


def sample_surprises(window: Window, after: Step | None) -> Iterator[Contribution]:
    """Some contributions since a step: enough to see a pattern, and few enough to be cheap."""
    budget = 16 if len(window.model.states) < 1000 else 1
    window.newest()
    for index in range(len(window.steps) - 1, window.sealed, -1)[:200]:
        if window.steps[index] is after or budget <= 0:
            return
        contributions = explain(window, index)
        budget -= len(contributions)
        yield from contributions


def _all_but_each(logs: list[Floats]) -> Floats:
    """Row i is the sum of all the rows but i. It only adds, since -inf cannot be taken off."""
    sums = np.zeros((len(logs), len(logs[0])))
    if len(logs) > 1:
        sums[1:] += np.cumsum(logs[:-1], axis=0)
        sums[:-1] += np.cumsum(logs[:0:-1], axis=0)[::-1]
    return sums


def _odds(belief: Belief, state: int) -> float:
    others = belief.logs.copy()
    own, others[state] = others[state], -np.inf
    return float(min(_MOST_BITS, max(-_MOST_BITS, (own - log_sum(others)) / math.log(2))))
