"""Why the belief moved: each sensor's part in a step, judged against all else that was known."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.inference.belief import Belief, Likelihood
from bayes_filter.inference.numerics import TINY, log_sum
from bayes_filter.tracking.step import Step
from bayes_filter.tracking.window import Window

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
