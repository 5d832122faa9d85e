"""Why the belief moved: each sensor's part in a step, judged against all else that was known."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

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
    for name, reading, _ in step.counted:
        readings.setdefault(name, []).append(reading)
    sensors = model.filtering_sensors
    evidence = {
        name: Likelihood(np.add.reduce([sensors[name].likelihood(each).logs for each in own]))
        for name, own in readings.items()
    }
    best = int(step.belief.probabilities.argmax())
    contributions = []
    for name, own in readings.items():
        without = predicted.update([each for other, each in evidence.items() if other != name])[0]
        chance = model.sensors[name].kind.chance(own[-1], without.probabilities)
        contributions.append(
            Contribution(
                name,
                len(own),
                support=_odds(step.belief, best) - _odds(without, best),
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


def _odds(belief: Belief, state: int) -> float:
    others = belief.logs.copy()
    own, others[state] = others[state], -np.inf
    return float(min(_MOST_BITS, max(-_MOST_BITS, (own - log_sum(others)) / math.log(2))))
