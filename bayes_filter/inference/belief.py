"""One step at a time: predict, and update on readings."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.inference import numerics
from bayes_filter.inference.numerics import CLEAR, TINY
from bayes_filter.inference.transitions import Transition

_MANY_STATES = 2000  # from here on an exp costs more than a product per reading


class Likelihood:
    """A reading's log-likelihood in each state, and the same scaled to a peak of 1."""

    __slots__ = ("_scaled", "logs")

    def __init__(self, logs: Floats) -> None:
        self.logs = logs
        self._scaled: tuple[Floats, float] | None = None

    def scaled(self) -> tuple[Floats, float]:
        """The scaled values, and the least of them that is truly above zero."""
        if self._scaled is None:
            shifted = numerics.rebase(self.logs)[0]
            self._scaled = np.exp(shifted), numerics.least_possible(shifted)
        return self._scaled

    def at(self, columns: Ints | int) -> Likelihood:
        """One column of a table or a batch of them, scaled at the cost of the table alone."""
        batch = Likelihood(self.logs.take(columns, axis=1))
        scaled, least = self.scaled()
        batch._scaled = scaled.take(columns, axis=1), least
        return batch


class Belief:
    """A distribution over states, or a batch of them. Its values never change.

    It is kept in plain probabilities while `floor`, a bound on the least of them that
    is truly above zero, shows that nothing can underflow, and in logs otherwise.
    """

    __slots__ = ("_in_logs", "_logs", "floor", "probabilities")

    def __init__(self, probabilities: Floats, floor: float = 0.0, logs: Floats | None = None):
        self.probabilities = probabilities
        self.floor = floor
        self._logs, self._in_logs = logs, logs is not None

    @classmethod
    def from_logs(cls, logs: Floats) -> Belief:
        """Normalise log-weights."""
        logs = numerics.rebase(logs)[0]
        probabilities = np.exp(logs)
        logs -= np.log(numerics.normalise(probabilities))
        return cls(probabilities, numerics.least_possible(logs), logs)

    @classmethod
    def assembled(cls, how: Callable[..., Floats], *batches: Belief) -> Belief:
        """A batch that `how` puts together from the columns of others, with no digit lost."""
        in_logs = any(each._in_logs for each in batches)
        return cls(
            how(*(each.probabilities for each in batches)),
            min(each.floor for each in batches),
            how(*(each.logs for each in batches)) if in_logs else None,
        )

    @property
    def logs(self) -> Floats:
        if self._logs is None:
            self._logs = numerics.log(self.probabilities)
        return self._logs

    def survives(self, factor: float) -> bool:
        """Whether every probability can be multiplied by `factor` with no loss."""
        if self.floor * factor < TINY and not self._in_logs:
            self.floor = numerics.least_positive(self.probabilities)
        return self.floor * factor >= TINY

    def predict(self, transition: Transition) -> Belief:
        moved = transition.forward(self.probabilities)
        if transition.mixes:
            return Belief(moved, transition.floor)
        if self.survives(transition.floor):
            return Belief(moved, self.floor * transition.floor)
        if (least := float(moved.min())) >= CLEAR:
            return Belief(moved, least)
        return Belief.from_logs(transition.forward_log(self.logs))

    def update(self, readings: Sequence[Likelihood]) -> tuple[Belief, Bools | None]:
        """The posterior, and which readings had to be set aside, if any."""
        if not readings:
            return self, None
        if posterior := self.given(readings):
            return posterior, None
        logs = np.array([reading.logs for reading in readings])
        aside = impossible(self.logs > -np.inf, logs)
        kept = np.where(aside[:, None], 0.0, logs).sum(axis=0)
        return Belief.from_logs(self.logs + kept), aside

    def given(self, readings: Sequence[Likelihood]) -> Belief | None:
        """The posterior, or None if the readings leave no state possible."""
        if len(readings) > 1 and len(self.probabilities) < _MANY_STATES:
            readings = [Likelihood(_sum_logs(readings))]
        weights, floor = self.probabilities, 1.0
        for reading in readings:
            scaled, least = reading.scaled()
            weights, floor = weights * scaled, floor * least
        if self.survives(floor):
            total = numerics.normalise(weights)
            possible = total if weights.ndim == 1 else total.all()
            return Belief(weights, self.floor * floor) if possible else None
        logs = self.logs + _sum_logs(readings)
        return Belief.from_logs(logs) if logs.max(axis=0).min() > -np.inf else None


def _sum_logs(readings: Sequence[Likelihood]) -> Floats:
    return np.add.reduce([reading.logs for reading in readings])  # type: ignore[no-any-return]


def impossible(support: Bools, logs: Floats) -> Bools:
    """Which of one step's readings (readings × states) to set aside, whatever their order.

    First those that no state in `support` allows. If the rest still rule out every
    state between them, all that rule out any.
    """
    allows = (logs > -np.inf) & support
    alone = ~np.logical_or.reduce(allows, axis=1)
    together = ~(allows | alone[:, None]).all(axis=0).any(axis=0)
    holds_zero = (logs == -np.inf).any(axis=1)
    return alone | (together & holds_zero)  # type: ignore[no-any-return]
