"""Statistics over the last steps, live and for a whole recording."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left, insort
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayes_filter.arrays import Array, Bools, Floats, Ints, slices
from bayes_filter.expressions.functions import Evaluate
from bayes_filter.expressions.statistics import ADD, FROM_TOTALS, Join, Statistic, anchor_at, middle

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


# The steps are cut into blocks of N, from the first value on. A window is then the newer part,
# from the start of the present block, and the older part, to the end of the block before. Totals
# are run forwards through the one and backwards through the other. Nothing is ever subtracted,
# so a spike or an infinity leaves no trace once it is out of the window. The anchor is the
# present block's first value, which is always inside.
#
# A live step and a recording add the same terms in the same order, so they agree to the last bit.


_SHORT = 64  # blocks shorter than this are worked on side by side, one place at a time


class Rolling(DenseWindow):
    def __init__(self, statistic: Statistic, length: int) -> None:
        super().__init__(length)
        self._statistic = statistic

    def step(self, past: Any, now: int, value: float) -> tuple[float | None, Any]:
        """A past is a link in a chain that goes back to the start of its block, so it shares all
        but one link with the past before. Links are plain tuples, for speed.
        """
        terms, finish, (join, _, _), needs = self._statistic
        if past is not None and now - past[0] < self.length:
            start, anchor, older, count, totals, _, _, _ = past
            count += 1
            totals = tuple(map(join, totals, terms(value, anchor, float(now - start))))
        else:
            start = now if past is None else now - (now - past[0]) % self.length
            anchor, count = anchor_at(value), 1
            totals = terms(value, anchor, float(now - start))
            older, past = self._run_backwards(past, now, start, anchor), None
        while older is not None and older[0] <= now - self.length:
            older = older[3]
        past = start, anchor, older, count, totals, now, value, past
        if older is not None:
            count, totals = count + older[1], map(join, older[2], totals)
        return (finish(count, anchor, *totals) if count >= needs else None), past

    def _run_backwards(self, past: Any, now: int, start: int, anchor: float) -> Any:
        """A finished block as a chain, oldest first, of (step, count, totals from there, next)."""
        terms, _, (join, _, _), _ = self._statistic
        older: Any = None
        count = 0
        while past is not None:
            step, value, past = past[5:]
            if step <= now - self.length:
                break
            count += 1
            totals = terms(value, anchor, float(step - start))
            if older is not None:
                totals = tuple(map(join, older[2], totals))
            older = step, count, totals, older
        return older

    def _over_cells(self, cells: Floats) -> Results:
        # Before the first value's block come empty ones: at least one, and enough to hold the
        # cells before that value.
        length, first = self.length, int((cells == cells).argmax())
        at = slice(lead := length + -first % length, lead + len(cells))
        grid = np.full((-(-at.stop // length), length), np.nan)
        grid.reshape(-1)[at] = cells
        waiting = np.zeros(grid.shape, bool)
        # From the end, each block's results take its place once the next has no more use for it.
        for rows in reversed(slices(len(grid), max(CELLS // length, 1), start=1)):
            blocks = grid[rows.start - 1 : rows.stop].T
            results, too_few = self._over_blocks(blocks.copy() if length < _SHORT else blocks)
            grid[rows] = results.T
            if too_few is not None:
                waiting[rows] = too_few.T
        return grid.reshape(-1)[at], waiting.reshape(-1)[at]

    def _over_blocks(self, blocks: Floats) -> tuple[Floats, Array | None]:
        """Results for each block but the first, and which are waiting. A block is a column."""
        terms, finish, join, needs = self._statistic
        newer, older = np.s_[:, 1:], np.s_[:0:-1, :-1]
        empty = np.isnan(blocks)
        has_holes = empty.any()
        firsts = blocks[0, 1:].copy()
        late = np.flatnonzero(empty[0, 1:])
        firsts[late] = blocks[empty[:, late + 1].argmin(axis=0), late + 1]
        anchor = anchor_at(firsts)

        places = np.arange(float(self.length))[:, None]
        forwards = terms(blocks[newer], anchor, places)
        backwards = terms(blocks[older], anchor, places[:0:-1] - self.length)
        if has_holes:
            forwards = _filled(forwards, empty[newer], join.neutral)
            backwards = _filled(backwards, empty[older], join.neutral)
        totals = [_running(join, term) for term in forwards]
        for total, term in zip(totals, backwards, strict=True):
            reaching = total[:-1]  # the window at a block's end has no older part
            join.arrays(_running(join, term)[::-1], reaching, out=reaching)
        if not has_holes:
            return finish(float(self.length), anchor, *totals), None

        # Whole numbers lose nothing by subtraction, so the counts take one pass.
        seen = _running(ADD, (~empty).astype(np.int32))
        count = (seen[newer] + (seen[-1, :-1] - seen[:, :-1])).astype(float)
        too_few = count < needs
        (results,) = _filled([finish(count, anchor, *totals)], too_few | empty[newer], np.nan)
        return results, too_few & ~empty[newer]

    def _over_values(self, steps: Ints, values: Floats) -> Results:
        """The same sums for values that are far apart, with no cell for an empty step."""
        terms, finish, join, needs = self._statistic
        blocks, places = np.divmod(steps - steps[0], self.length)
        starts = np.flatnonzero(np.diff(blocks, prepend=-1))
        sizes = np.diff(starts, append=len(steps))
        # Blocks that hold equally many values make the rows of one table.
        tables = [starts[sizes == size, None] + np.arange(size) for size in np.unique(sizes)]

        def running(term: Floats, way: int) -> Floats:
            totals = np.empty(len(term))
            for table in tables:
                totals[table[:, ::way]] = join.arrays.accumulate(term[table[:, ::way]], 1)
            return totals

        anchors = anchor_at(values[starts])
        anchor, next_anchor = anchors.repeat(sizes), np.roll(anchors, -1).repeat(sizes)
        forwards = terms(values, anchor, places.astype(float))
        backwards = terms(values, next_anchor, places - float(self.length))
        oldest = self._oldest(steps)
        reaches = oldest < starts.repeat(sizes)
        totals = [
            join.arrays(np.where(reaches, running(old, -1)[oldest], join.neutral), running(new, 1))
            for new, old in zip(forwards, backwards, strict=True)
        ]
        count = np.arange(1.0, len(steps) + 1) - oldest
        return finish(count, anchor, *totals), count < needs


def _filled(terms: Sequence[Array], holes: Bools, filler: float) -> tuple[Array, ...]:
    """As `np.where(holes, filler, term)` for each term, but several times as fast."""
    order: Any = "F" if len(holes) >= _SHORT else "C"  # the way that `_running` goes through them
    places = np.flatnonzero(holes.ravel(order))
    copies = tuple(np.array(np.broadcast_to(term, holes.shape), order=order) for term in terms)
    for copy in copies:
        copy.ravel(order)[places] = filler
    return copies


def _running(join: Join, terms: Array) -> Array:
    """Totals down each column."""
    totals = np.empty_like(terms)
    if len(terms) >= _SHORT:
        return join.arrays.accumulate(terms, out=totals)
    totals[:1] = terms[:1]
    for place in range(1, len(terms)):  # `accumulate` is slow to start on each short column
        join.arrays(totals[place - 1], terms[place], out=totals[place])
    return totals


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
