"""An expression over the last steps, for one live step or for a whole recording.

Both lay the values out with a cell for each step, and NaN in the empty ones. Live, the expression
is worked out on the window's cells as it would be on a message's array. On a recording it is
worked out on many windows at once. The two agree to within rounding.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayes_filter.arrays import Array, Bools, Floats, Ints, slices
from bayes_filter.expressions.functions import Evaluate
from bayes_filter.expressions.statistics import FROM_TOTALS, TooFew, anchor_at, element, summarise

Results = tuple[Floats, Bools | None]  # each cell's result, and which have too few values, if any
Shortcut = Callable[[Floats, int], Results]  # see `Window`

CELLS = 1 << 15  # worked on at a time, so that they stay in the processor's cache
_SPARE = 256  # live steps for which a tape has room
_SHORT = 64  # blocks shorter than this are added up side by side, one place at a time


@dataclass(eq=False, slots=True)
class _Tape:
    """Cells (inputs, steps) that are written once each, so that many steps can share them."""

    cells: Floats
    used: int


class Buffer(NamedTuple):
    """What a window holds after a live step. It never changes, so any step can be redone."""

    step: int
    tape: _Tape
    end: int  # of the window on the tape


class Window:
    """One number from the last `length` steps. A step counts only if it has all the inputs.

    `evaluate` takes `OneWindow` or `ManyWindows`. On a recording, a `shortcut` does the same in a
    time that does not grow with the length. It takes one input's cells and the length, and gives
    the results for all but the first `length` cells.
    """

    def __init__(self, length: int, evaluate: Evaluate, shortcut: Shortcut | None = None) -> None:
        self.length, self._evaluate, self._shortcut = length, evaluate, shortcut

    def step(
        self, buffer: Buffer | None, now: int, values: Sequence[float]
    ) -> tuple[float | None, Buffer]:
        """The result in step `now`, or None while there are too few values, and the new buffer."""
        length = self.length
        tape, end = self._room(buffer, now, len(values))
        for row, value in enumerate(values):
            tape.cells[row, end - 1] = value
        tape.used = end
        try:
            result = self._evaluate(OneWindow(tape.cells[:, end - length : end]))
        except TooFew:
            result = None
        return result, Buffer(now, tape, end)

    def _room(self, buffer: Buffer | None, now: int, inputs: int) -> tuple[_Tape, int]:
        """A tape with the window that ends `now`, all but its last cell, and where it ends."""
        kept = 0
        if buffer:
            step, old, end = buffer
            if old.used == end and end + now - step <= old.cells.shape[1]:
                return old, end + now - step
            kept = self.length - (now - step)
        cells = np.full((inputs, self.length + _SPARE), np.nan)
        if kept > 0:
            cells[:, :kept] = old.cells[:, end - kept : end]
        return _Tape(cells, kept), self.length

    def over(self, steps: Ints, values: Floats) -> tuple[Floats, Bools]:
        """The results in some rising `steps`, or NaN, and which steps have too few values for one.

        `values` is (inputs, steps).
        """
        results, waiting = np.empty(len(steps)), np.zeros(len(steps), bool)
        if len(values) > 1:
            values = np.where(np.isnan(values).any(axis=0), np.nan, values)
        for rows, cells, at in self._laid_out(steps, values):
            if self._shortcut:
                found, too_few = self._shortcut(cells[0], self.length)
            else:
                found, too_few = self._afresh(cells)
            results[rows], empty = found[at], np.isnan(values[0, rows])
            if too_few is not None:
                waiting[rows] = too_few[at] & ~empty
            results[rows][(empty | waiting[rows]).nonzero()] = np.nan
        return results, waiting

    def _laid_out(
        self, steps: Ints, values: Floats
    ) -> Iterator[tuple[slice, Floats, Ints | slice]]:
        """Some rows at a time: the rows, cells (inputs, a multiple of the length) that begin with
        the `length` steps before them, and where they are among the other cells.
        """
        if not len(steps):
            return
        length = self.length
        if steps[-1] - steps[0] >= len(steps):  # a gap need be no longer than the window
            steps = np.minimum(np.diff(steps, prepend=steps[0]), length).cumsum()
        start, most = 0, max(CELLS // length, 4) * length
        while start < len(steps):
            origin = steps[start] - length
            first, stop = steps.searchsorted([origin, steps[start] + most])
            blocks = (steps[stop - 1] - origin) // length + 1
            cells = np.full((len(values), blocks * length), np.nan)
            cells[:, _places(steps[first:stop], origin)] = values[:, first:stop]
            yield slice(start, stop), cells, _places(steps[start:stop], steps[start])
            start = stop

    def _afresh(self, cells: Floats) -> Results:
        """Work the expression out on all of each window."""
        windows = sliding_window_view(cells[:, 1:], self.length, axis=1)
        results, too_few = np.empty(windows.shape[1]), np.zeros(windows.shape[1], bool)
        filled = np.flatnonzero(~np.isnan(cells[0, self.length :]))
        for some in slices(len(filled), max(CELLS // self.length, 1)):
            many = ManyWindows(windows[:, (at := filled[some])])
            results[at], too_few[at] = self._evaluate(many)[:, 0], many.waiting[:, 0]
        return results, too_few


def _places(steps: Ints, origin: int) -> Ints | slice:
    """Each step's cell. A slice is several times as fast, where they follow on."""
    if steps[-1] - steps[0] < len(steps):
        return slice(steps[0] - origin, steps[-1] - origin + 1)
    return steps - origin


class OneWindow:
    """A live step's cells (inputs, length), oldest first. Its methods raise `TooFew`."""

    summary, element = staticmethod(summarise), staticmethod(element)

    def __init__(self, cells: Floats) -> None:
        self.cells = cells

    def newest(self, row: int) -> float:
        return self.cells.item(row, -1)


class ManyWindows:
    """The same for several steps, as (inputs, steps, length). A single number is (steps, 1)."""

    def __init__(self, cells: Floats) -> None:
        self.cells = cells
        self.waiting = np.zeros((cells.shape[1], 1), bool)  # the steps that had too few values

    def newest(self, row: int) -> Floats:
        return self.cells[row, :, -1:]

    def element(self, index: int, values: Floats) -> Floats:
        value = values[:, [index]]
        self.waiting |= np.isnan(value)
        return value

    def summary(self, name: str, values: Floats) -> Floats:
        present, steps = values == values, np.arange(len(values))[:, None]
        count = np.add.reduce(present, axis=1, keepdims=True)
        if name == "median":
            self.waiting |= count == 0
            ordered = np.sort(values)  # with the NaNs last
            low, high = ordered[steps, (count - 1) // 2], ordered[steps, count // 2]
            return np.where(count % 2, low, (low + high) / 2)  # type: ignore[no-any-return]
        statistic = FROM_TOTALS[name]
        self.waiting |= count < statistic.needs
        anchor = anchor_at(values[steps, present.argmax(axis=1)[:, None]])
        offsets = np.where(present, statistic.offsets(values, anchor), statistic.neutral)
        terms = statistic.terms(offsets, lambda: present * np.arange(float(values.shape[1])))
        totals = (statistic.join.reduce(term, axis=1, keepdims=True) for term in terms)
        return statistic.finish(count, anchor, *totals)  # type: ignore[no-any-return]


def lagged(lag: int, cells: Floats, length: int) -> Results:
    """The shortcut for an index."""
    results = cells[length - lag : len(cells) - lag]
    return results, np.isnan(results)


def rolling_totals(name: str, cells: Floats, length: int) -> Results:
    """The shortcut for a statistic that is made of totals, after van Herk, Gil and Werman.

    The cells are cut into blocks of the window's length. A window is then a newer part, from the
    start of its block, and an older part, to the end of the block before. Totals run forwards
    through the one and backwards through the other. Nothing is ever subtracted, so a spike or an
    infinity leaves no trace once it is out of the window.
    """
    statistic, blocks = FROM_TOTALS[name], cells.reshape(-1, length)
    if length < _SHORT:
        blocks = np.asfortranarray(blocks)  # as `_accumulate` goes through them
    holes = np.isnan(blocks)
    has_holes = holes.any()
    # A block's first value is in the window of each of its values.
    firsts, late = blocks[1:, 0].copy(), np.flatnonzero(holes[1:, 0])
    firsts[late] = blocks[late + 1, holes[late + 1].argmin(axis=1)]
    anchor = anchor_at(firsts)[:, None]

    def running(part: slice, first_place: int, way: int) -> list[Floats]:
        offsets = statistic.offsets(blocks[part], anchor)
        places = np.arange(float(first_place), first_place + length)[None]
        if has_holes:
            offsets = offsets if statistic.is_anchored else offsets.copy("K")
            offsets.ravel("K")[holes[part].ravel("K").nonzero()] = statistic.neutral
        terms = statistic.terms(offsets, lambda: ~holes[part] * places if has_holes else places)
        return [_accumulate(statistic.join, term, way) for term in terms]

    totals = running(np.s_[1:], 0, 1)
    for total, older in zip(totals, running(np.s_[:-1], -length, -1), strict=True):
        statistic.join(total[:, :-1], older[:, 1:], out=total[:, :-1])
    if not has_holes:
        return statistic.finish(float(length), anchor, *totals).ravel(), None
    seen = _accumulate(np.add, (~holes).astype(np.int32), 1)  # whole numbers subtract exactly
    count = (seen[1:] + (seen[:-1, -1:] - seen[:-1])).astype(float)
    return statistic.finish(count, anchor, *totals).ravel(), (count < statistic.needs).ravel()


def _accumulate(join: np.ufunc, terms: Array, way: int) -> Array:
    """Totals along each row, forwards for a `way` of 1 and backwards for -1."""
    result = np.empty_like(terms)
    terms, totals = terms.T[::way], result.T[::way]
    if len(terms) >= _SHORT:
        join.accumulate(terms, out=totals)
    else:  # `accumulate` is slow to start on each short row
        totals[0] = terms[0]
        for place in range(1, len(terms)):
            join(totals[place - 1], terms[place], out=totals[place])
    return result


def rolling_median(cells: Floats, length: int) -> Results:
    """Its shortcut fills empty cells with -inf and +inf by turns, so the middle hardly moves."""
    from scipy.ndimage import rank_filter  # which is slow to load

    filled, empty = cells.copy(), np.isnan(cells)
    holes = np.flatnonzero(empty)
    filled[holes[::2]], filled[holes[1::2]] = -np.inf, np.inf
    seen = empty.cumsum(dtype=np.int32)
    lows = (seen + 1) >> 1
    below, count = lows[length:] - lows[:-length], length - seen[length:] + seen[:-length]

    lower, upper = below + ((count - 1) >> 1), below + (count >> 1)
    low, high = np.full((2, len(count)), np.nan)
    for rank in range(max(length // 2 - 1, 0), min(length // 2 + 2, length)):
        is_low, is_high = (~empty[length:] & (ranks == rank) for ranks in (lower, upper))
        if is_low.any() or is_high.any():
            ranked = rank_filter(filled, rank, length)[1 + length // 2 :][: len(count)]
            np.copyto(low, ranked, where=is_low)
            np.copyto(high, ranked, where=is_high)
    return np.where(lower == upper, low, (low + high) / 2), None
