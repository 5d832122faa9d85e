"""Windows that need the values themselves, and not just their totals."""

from __future__ import annotations

from abc import abstractmethod
from bisect import bisect_left, insort
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayes_filter.arrays import Floats, Ints, slices
from bayes_filter.signals.functions import Evaluate
from bayes_filter.signals.statistics import FROM_TOTALS, anchor_at, middle
from bayes_filter.signals.windows import CELLS, DenseWindow, Results, Window


class _Buffered(Window):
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


class Median(_Buffered, DenseWindow):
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


class Lag(_Buffered):
    """The value at the far end of the window, as in `last(x, 5)[0]`."""

    def _result(self, ages: Any, values: Any) -> float | None:
        return values[-1] if ages[-1] == self.length - 1 else None

    def _over_values(self, steps: Ints, values: Floats) -> Results:
        oldest = self._oldest(steps)
        return values[oldest], steps - steps[oldest] != self.length - 1


class Places:
    """The windows of several steps, side by side, for an expression to be worked out on.

    `inputs` is inputs × steps × places, oldest first, with NaN in the empty places. What an
    expression makes of it is steps × places too, or steps × 1 for a single number.
    """

    def __init__(self, inputs: Floats) -> None:
        self.inputs = inputs
        self.waiting = np.zeros((inputs.shape[1], 1), bool)  # the steps that had too few values

    def picked(self, pick: int | slice, values: Floats) -> Floats:
        if isinstance(pick, slice):
            return values[:, pick]
        value: Floats = values[:, [pick]]
        self.waiting |= np.isnan(value)
        return value

    def summary(self, name: str, values: Floats) -> Floats:
        """One of the `SUMMARIES` of each step's values."""
        present, steps = values == values, np.arange(len(values))[:, None]
        count = np.add.reduce(present, axis=1, keepdims=True)
        if name == "median":
            self.waiting |= count == 0
            ordered = np.sort(values)  # with the NaNs last
            low, high = ordered[steps, (count - 1) // 2], ordered[steps, count // 2]
            return np.where(count % 2, low, (low + high) / 2)  # type: ignore[no-any-return]
        terms, finish, join, needs = FROM_TOTALS[name]
        self.waiting |= count < needs
        anchor = anchor_at(values[steps, present.argmax(axis=1)[:, None]])
        # Unlike `reduce`, `accumulate` adds in the same order however many steps there are.
        totals = [
            join.arrays.accumulate(np.where(present, term, join.neutral), axis=1)[:, -1:]
            for term in terms(values, anchor, np.arange(float(values.shape[1])))
        ]
        return finish(count, anchor, *totals)  # type: ignore[no-any-return]


class Recomputed(_Buffered):
    """Any other expression, worked out afresh for each step. `evaluate` takes `Places`."""

    def __init__(self, length: int, evaluate: Evaluate) -> None:
        super().__init__(length)
        self._evaluate = evaluate

    def _result(self, ages: Any, values: Any) -> float | None:
        inputs = np.array(values).reshape(len(ages), -1).T
        cells = np.full((len(inputs), 1, self.length), np.nan)
        cells[:, 0, np.subtract(self.length - 1, ages)] = inputs
        result = self._evaluate(places := Places(cells)).item()
        return None if places.waiting.item() else result

    def _over_values(self, steps: Ints, values: Floats) -> Results:
        length, inputs, oldest = self.length, values.reshape(len(steps), -1).T, self._oldest(steps)
        results, waiting = np.empty(len(steps)), np.empty(len(steps), bool)
        for rows in slices(len(steps), max(CELLS // length, 1)):
            # A cell for each step that these rows reach, with no gap longer than the window.
            first = oldest[rows.start]
            gaps = np.diff(steps[first : rows.stop], prepend=steps[first])
            at = np.minimum(gaps, length).cumsum()
            cells = np.full((len(inputs), at[-1] + length), np.nan)
            cells[:, at + length - 1] = inputs[:, first : rows.stop]
            places = Places(sliding_window_view(cells, length, 1)[:, at[rows.start - first :]])
            results[rows], waiting[rows] = self._evaluate(places)[:, 0], places.waiting[:, 0]
        return results, waiting
