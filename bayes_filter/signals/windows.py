"""What `last` keeps, and the uses of it that need the values themselves and not their totals."""

from __future__ import annotations

import math
from bisect import bisect_left, insort
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.signals.functions import Evaluate
from bayes_filter.signals.statistics import NothingThere, TooFew, middle


class Window(Protocol):
    """One number from the recent values of its inputs. It sees only steps that have them all."""

    def step(self, past: Any, now: int, value: Any) -> tuple[float | None, Any]:
        """The result in step `now`, or None while there are too few values, and the new past.

        `past` is None at first. It is never changed, and each new one takes little more memory.
        `value` is a number, or a tuple if there are several inputs.
        """

    def over(self, steps: Ints, values: Floats) -> tuple[Floats, Bools]:
        """The result in each of some rising `steps`, and which of them have too few values.

        `values` has a row for each step, with a column for each input if there are several.
        """


class _Remembering:
    """A window whose past is a chain of (step, value, links so far, the link before)."""

    def __init__(self, length: int) -> None:
        self._length = length

    def _result(self, ages: Sequence[int], values: Sequence[Any]) -> float | None:
        raise NotImplementedError

    def step(self, past: Any, now: int, value: Any) -> tuple[float | None, Any]:
        link = past = now, value, 1 if past is None else past[2] + 1, past
        ages, values = [], []
        while link is not None and (age := now - link[0]) < self._length:
            ages.append(age)
            values.append(link[1])
            link = link[3]
        if past[2] >= 2 * self._length:  # begin a new chain, so that the old one can be freed
            past = None
            for count, (age, kept) in enumerate(zip(ages[::-1], values[::-1], strict=True), 1):
                past = now - age, kept, count, past
        return self._result(ages, values), past

    def _oldest(self, steps: Ints) -> list[int]:
        """The row at which each row's window begins."""
        return steps.searchsorted(steps - self._length, "right").tolist()  # type: ignore[no-any-return]


class Median(_Remembering):
    def _result(self, ages: Sequence[int], values: Sequence[Any]) -> float:
        return middle(sorted(values))

    def over(self, steps: Ints, values: Floats) -> tuple[Floats, Bools]:
        listed, results, left = values.tolist(), [], 0
        ordered: list[float] = []
        for value, oldest in zip(listed, self._oldest(steps), strict=True):
            while left < oldest:
                del ordered[bisect_left(ordered, listed[left])]
                left += 1
            insort(ordered, value)
            results.append(middle(ordered))
        return np.array(results), np.zeros(len(steps), bool)


class Earlier(_Remembering):
    """The value at the far end of the window, as in `last(x, 5)[0]`."""

    def _result(self, ages: Sequence[int], values: Sequence[Any]) -> float | None:
        return values[-1] if ages[-1] == self._length - 1 else None

    def over(self, steps: Ints, values: Floats) -> tuple[Floats, Bools]:
        wanted = steps - (self._length - 1)
        rows = steps.searchsorted(wanted)
        return values[rows], steps[rows] != wanted


class Recomputed(_Remembering):
    """Any other expression, worked out afresh in each step.

    `evaluate` gets a row for each input and a column for each place, with NaN for empty places.
    """

    def __init__(self, length: int, evaluate: Evaluate) -> None:
        super().__init__(length)
        self._evaluate = evaluate

    def _result(self, ages: Any, values: Any) -> float | None:
        inputs = np.reshape(values, (len(ages), -1)).T
        places = np.full((len(inputs), self._length), np.nan)
        places[:, np.subtract(self._length - 1, ages)] = inputs
        try:
            return float(self._evaluate(places))
        except (NothingThere, TooFew):
            return None

    def over(self, steps: Ints, values: Floats) -> tuple[Floats, Bools]:
        results = [
            self._result(steps[row] - steps[oldest : row + 1], values[oldest : row + 1])
            for row, oldest in enumerate(self._oldest(steps))
        ]
        waiting = np.array([result is None for result in results])
        return np.array([math.nan if result is None else result for result in results]), waiting
