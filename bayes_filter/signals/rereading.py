"""Windows that need the values themselves, and not just their totals."""

from __future__ import annotations

import math
from abc import abstractmethod
from bisect import bisect_left, insort
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.signals.functions import Evaluate
from bayes_filter.signals.statistics import NothingThere, TooFew, middle
from bayes_filter.signals.windows import DenseWindow, Results, Window


class _Rereading(Window):
    """Its past is a chain of (step, value, links so far, the link before)."""

    @abstractmethod
    def _result(self, ages: Any, values: Any) -> float | None:
        """From the window's values, and how many steps ago each was. Live, the newest is first."""

    def step(self, past: Any, now: int, value: Any) -> tuple[float | None, Any]:
        link = past = now, value, 1 if past is None else past[2] + 1, past
        ages, values = [], []
        while link is not None and (age := now - link[0]) < self.length:
            ages.append(age)
            values.append(link[1])
            link = link[3]
        if past[2] >= 2 * self.length:  # begin a new chain, so that the old one can be freed
            past = None
            for count, (age, kept) in enumerate(zip(ages[::-1], values[::-1], strict=True), 1):
                past = now - age, kept, count, past
        return self._result(ages, values), past


class Median(_Rereading, DenseWindow):
    def _result(self, ages: Any, values: Any) -> float:
        return middle(sorted(values))

    def _over_values(self, steps: Ints, values: Floats) -> Results:
        listed, results, left = values.tolist(), [], 0
        ordered: list[float] = []
        for value, oldest in zip(listed, self._oldest(steps).tolist(), strict=True):
            while left < oldest:
                del ordered[bisect_left(ordered, listed[left])]
                left += 1
            insort(ordered, value)
            results.append(middle(ordered))
        return np.array(results), np.zeros(len(steps), bool)

    def _over_cells(self, cells: Floats) -> Results:
        """Empty cells are filled with -inf and +inf by turns, so the middle hardly moves."""
        from scipy.ndimage import rank_filter

        length = self.length
        filled = np.concatenate([np.full(length, np.nan), cells])
        empty = np.isnan(filled)
        holes = np.flatnonzero(empty)
        filled[holes[::2]], filled[holes[1::2]] = -np.inf, np.inf
        seen = empty.cumsum(dtype=np.int32)
        lows = (seen + 1) >> 1
        below, count = lows[length:] - lows[:-length], length - seen[length:] + seen[:-length]

        lower, upper = below + ((count - 1) >> 1), below + (count >> 1)
        low, high = np.full((2, len(cells)), np.nan)
        for rank in range(max(length // 2 - 1, 0), min(length // 2 + 2, length)):
            is_low, is_high = (~empty[length:] & (ranks == rank) for ranks in (lower, upper))
            if is_low.any() or is_high.any():
                ranked = rank_filter(filled, rank, length)[1 + length // 2 :][: len(cells)]
                np.copyto(low, ranked, where=is_low)
                np.copyto(high, ranked, where=is_high)
        return np.where(lower == upper, low, (low + high) / 2), np.zeros(len(cells), bool)


class Earlier(_Rereading):
    """The value at the far end of the window, as in `last(x, 5)[0]`."""

    def _result(self, ages: Any, values: Any) -> float | None:
        return values[-1] if ages[-1] == self.length - 1 else None

    def _over_values(self, steps: Ints, values: Floats) -> Results:
        oldest = self._oldest(steps)
        return values[oldest], steps - steps[oldest] != self.length - 1


class Recomputed(_Rereading):
    """Any other expression, worked out afresh in each step.

    `evaluate` gets a row for each input and a column for each place, with NaN for empty places.
    """

    def __init__(self, length: int, evaluate: Evaluate) -> None:
        super().__init__(length)
        self._evaluate = evaluate

    def _result(self, ages: Any, values: Any) -> float | None:
        inputs = np.reshape(values, (len(ages), -1)).T
        places = np.full((len(inputs), self.length), np.nan)
        places[:, np.subtract(self.length - 1, ages)] = inputs
        try:
            return float(self._evaluate(places))
        except (NothingThere, TooFew):
            return None

    def _over_values(self, steps: Ints, values: Floats) -> Results:
        results = [
            self._result(steps[row] - steps[oldest : row + 1], values[oldest : row + 1])
            for row, oldest in enumerate(self._oldest(steps).tolist())
        ]
        waiting = np.array([result is None for result in results])
        return np.array([math.nan if result is None else result for result in results]), waiting
