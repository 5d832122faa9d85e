"""What every window does, and how a recording's rows are laid out for it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints

Results = tuple[Floats, Bools]  # a result for each row, and which rows have too few values for one

CELLS = 1 << 15  # worked on at a time, so that they stay in the processor's cache
_SPARSE = 4  # with more steps than this for each value, the empty steps are not laid out


class Window(ABC):
    """One number from the last `length` steps. A step counts only if it has all the inputs."""

    def __init__(self, length: int) -> None:
        self.length = length

    @abstractmethod
    def step(self, past: Any, now: int, value: Any) -> tuple[float | None, Any]:
        """The result in step `now`, or None while there are too few values, and the new past.

        `past` is None at first. It is never changed, and each new one takes little more memory.
        `value` is a number, or a tuple if there are several inputs.
        """

    def over(self, steps: Ints, values: Floats) -> Results:
        """The results in some rising `steps`, with NaN where there is none.

        `values` has a row for each step, and a column for each input if there are several.
        """
        missing = np.isnan(values)
        rows = np.flatnonzero(~(missing if values.ndim == 1 else missing.any(axis=1)))
        results, waiting = np.full(len(steps), np.nan), np.zeros(len(steps), bool)
        if len(rows):
            results[rows], waiting[rows] = self._over_values(steps[rows], values[rows])
            results[waiting] = np.nan
        return results, waiting

    @abstractmethod
    def _over_values(self, steps: Ints, values: Floats) -> Results:
        """For one row or more, none of which is NaN."""

    def _oldest(self, steps: Ints) -> Ints:
        """The row at which each row's window begins."""
        return steps.searchsorted(steps - self.length, "right")


class DenseWindow(Window):
    """A window that is faster with a cell for every step, as long as most cells are filled."""

    @abstractmethod
    def _over_cells(self, cells: Floats) -> Results:
        """For consecutive steps, with NaN in the empty ones. Their results are NaN too."""

    def over(self, steps: Ints, values: Floats) -> Results:
        most = _SPARSE * np.count_nonzero(values == values) - self.length
        if most <= 0:
            return super().over(steps, values)
        if steps[-1] - steps[0] >= most:
            # Whole windows can be taken out of a long gap, and nothing will change.
            gaps = np.diff(steps, prepend=steps[0])
            steps = np.minimum(gaps, self.length + gaps % self.length).cumsum()
        if (count := steps[-1] - steps[0] + 1) > most:
            return super().over(steps, values)
        if count == len(steps):
            return self._over_cells(values)
        cells, at = np.full(count, np.nan), steps - steps[0]
        cells[at] = values
        results, waiting = self._over_cells(cells)
        return results[at], waiting[at]
