"""A transition as a list of the moves that are possible, for sums and maxima in logs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.inference.numerics import FEW, LOWEST, log


class Edges(NamedTuple):
    """Sorted by target."""

    sources: Ints
    targets: Ints
    logs: Floats  # the log of each one's chance
    starts: Ints  # the edges into state j are starts[j] : starts[j + 1]
    cells: Ints  # each one's place among its matrix's `chances`

    @classmethod
    def of(cls, logs: Floats) -> Edges:
        targets, sources = map(np.ascontiguousarray, (-np.inf < logs.T).nonzero())
        starts = targets.searchsorted(np.arange(len(logs) + 1))
        cells = sources * len(logs) + targets
        return cls(sources, targets, logs.take(cells), starts, cells)

    @classmethod
    def none(cls, size: int) -> Edges:
        empty = np.empty(0, np.int64)
        return cls(empty, empty, np.empty(0), np.zeros(size + 1, np.int64), empty)

    def log_sums(self, logs: Floats) -> Floats:
        """For each state, the sum over its edges of chance × source's weight, all in logs."""
        terms = (logs.take(self.sources, axis=0).T + self.logs).T
        if terms.size < FEW or len(terms) <= 2 * len(logs):  # so there are few sums to do
            return self._per_target(np.logaddexp, terms, -np.inf)
        peaks = np.maximum(self._per_target(np.maximum, terms, -np.inf), LOWEST)
        terms -= peaks.take(self.targets, axis=0)
        return log(self._per_target(np.add, np.exp(terms, out=terms), 0.0)) + peaks

    def maxima(self, logs: Floats) -> tuple[Floats, Ints]:
        """The same with the greatest term for the sum, and the first source that gives it."""
        terms = logs[self.sources] + self.logs
        best = self._per_target(np.maximum, terms, -np.inf)
        winners = np.where(terms == best[self.targets], self.sources, len(logs))
        return best, self._per_target(np.minimum, winners, 0)

    def _per_target(self, how: np.ufunc, terms: Array, if_none: float) -> Array:
        entered = self.starts[:-1] < self.starts[1:]
        if np.count_nonzero(entered) == len(entered):
            return how.reduceat(terms, self.starts[:-1])
        results = np.full((len(entered), *terms.shape[1:]), if_none)
        results[entered] = how.reduceat(terms, self.starts[:-1][entered])
        return results
