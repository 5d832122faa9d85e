"""What each sensor did to the belief in a step, and whether the model expected its readings."""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.inference.belief import Belief, Likelihood
from bayes_filter.inference.numerics import TINY, log_sum
from bayes_filter.model.decisions import MOST_BITS
from bayes_filter.online.health import PASSING, WARN, Faults
from bayes_filter.online.history import StepHistory
from bayes_filter.online.step import Step


class Contribution(NamedTuple):
    name: str
    readings: int
    support: float  # bits added to the odds of the most likely state
    shift: float  # the share of the probability that it moved
    surprise: float  # -log2 of the chance of a reading as unusual as its last


def explain(history: StepHistory, index: int = -1) -> list[Contribution]:
    """Each sensor's part in a step that is worked out, beside what the others alone would give."""
    before, step = history.steps[max(0, index % len(history.steps) - 1)], history.steps[index]
    if not step.counted:
        return []
    model, names = history.model, step.counted[0]
    predicted = model.start
    if model.transition is not None:  # as a `Belief`, which keeps what a float cannot hold
        predicted = before.belief.predict(
            model.dynamics.into(step.actions, step.span, observed=True)
        )
    logs, last = history.stepper.log_likelihoods(step), dict(zip(*step.counted, strict=True))
    best = int(step.belief.probabilities.argmax())
    odds, contributions = _odds(step.belief, best), []
    for name, others in zip(logs, _all_but_each(list(logs.values())), strict=True):
        without = predicted.update([Likelihood(others)])[0]
        p_value = model.sensors[name].kind.p_value(last[name], without.probabilities)
        contributions.append(
            Contribution(
                name,
                names.count(name),
                support=odds - _odds(without, best),
                shift=float(abs(step.belief.probabilities - without.probabilities).sum() / 2),
                surprise=abs(math.log2(min(1.0, max(p_value, TINY)))),
            )
        )
    return contributions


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
    return float(min(MOST_BITS, max(-MOST_BITS, (own - log_sum(others)) / math.log(2))))


_SURPRISED = 3.0  # mean bits; readings that fit the model average 1.44 at most


class Surprises:
    """Warns of a sensor whose readings the model keeps finding unlikely."""

    def __init__(self, history: StepHistory, faults: Faults) -> None:
        self._history, self._faults = history, faults
        self._recent = {name: deque[float](maxlen=30) for name in history.model.sensors}
        self._judged: Step | None = None  # the newest step at the last check

    def check(self) -> None:
        """Call this about once a second, when the steps are worked out."""
        for each in self._sample():
            recent = self._recent[each.name]
            recent.append(min(each.surprise, 10.0))  # one outlier is not a pattern
            if len(recent) >= 12 and (mean := sum(recent) / len(recent)) > self._limit(each.name):
                problem = f"the model keeps being surprised by its readings ({mean:.1f} bits each)"
                self._faults.flag(each.name, "surprise", WARN, problem, PASSING)
        self._judged = self._history.steps[-1]

    def _sample(self) -> Iterator[Contribution]:
        """Some since the last check: enough to see a pattern, and few enough to be cheap."""
        history = self._history
        budget = 16 if len(history.model.states) < 1000 else 1
        for index in range(len(history.steps) - 1, history.final, -1)[:200]:
            if history.steps[index] is self._judged or budget <= 0:
                return
            contributions = explain(history, index)
            budget -= len(contributions)
            yield from contributions

    def _limit(self, name: str) -> float:
        """A healthy sensor can rest in one bin, and the more bins, the rarer each is."""
        logs = self._history.model.sensors[name].kind.logs
        return _SURPRISED if logs is None else min(2 + 2 * math.log2(logs.shape[1]), 9.0)
