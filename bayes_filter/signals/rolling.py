"""A statistic over the last N steps, at a cost that does not depend on N.

The steps are cut into blocks of N, from the first value on. A window is then the newer part,
from the start of the present block, and the older part, to the end of the block before. Totals
are run forwards through the one and backwards through the other. Nothing is ever subtracted,
so a spike or an infinity leaves no trace once it is out of the window. The anchor is the
present block's first value, which is always inside.

A live step and a recording add the same terms in the same order, so they agree to the last bit.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints, slices
from bayes_filter.signals.statistics import ADD, Join, Statistic, anchor_at

_CELLS = 1 << 15  # worked on at a time, so that they stay in the processor's cache
_SPARSE = 4  # with more steps than this for each value, the empty steps are not laid out


class Rolling:
    def __init__(self, statistic: Statistic, length: int) -> None:
        self._statistic, self._length = statistic, length

    def step(self, past: Any, now: int, value: float) -> tuple[float | None, Any]:
        """The result with one more value, and the new past. See `windows.Window`.

        A past is a link in a chain that goes back to the start of its block, so it shares all
        but one link with the past before. Links are plain tuples, for speed.
        """
        terms, finish, (join, _, _), needs = self._statistic
        if past is not None and now - past[0] < self._length:
            start, anchor, older, count, totals, _, _, _ = past
            count += 1
            totals = tuple(map(join, totals, terms(value, anchor, float(now - start))))
        else:
            start = now if past is None else now - (now - past[0]) % self._length
            anchor, count = anchor_at(value), 1
            totals = terms(value, anchor, float(now - start))
            older, past = self._run_backwards(past, now, start, anchor), None
        while older is not None and older[0] <= now - self._length:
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
            if step <= now - self._length:
                break
            count += 1
            totals = terms(value, anchor, float(step - start))
            if older is not None:
                totals = tuple(map(join, older[2], totals))
            older = step, count, totals, older
        return older

    def over(self, steps: Ints, values: Floats) -> tuple[Floats, Bools]:
        """The result at each value of a recording, and where it has too few. See `Window`."""
        cells = -(-int(steps[-1] - steps[0] + 1) // self._length) * self._length
        if cells > _SPARSE * len(values):
            return self._over_sparse(steps - steps[0], values)
        unbroken = steps[-1] - steps[0] + 1 == len(values)
        at = slice(len(values)) if unbroken else steps - steps[0]
        grid = np.full((1 + cells // self._length, self._length), np.nan)
        grid[1:].reshape(-1)[at] = values  # an empty block comes before the first
        results, waiting = np.empty_like(grid[1:]), np.empty(grid[1:].shape, bool)
        for rows in slices(len(results), max(_CELLS // self._length, 1)):
            results[rows], count = self._over_blocks(grid[rows.start : rows.stop + 1])
            waiting[rows] = count < self._statistic.needs
        return results.ravel()[at], waiting.ravel()[at]

    def _over_blocks(self, grid: Floats) -> tuple[Floats, Floats]:
        """Results and counts for each block but the first. A block is a row, with NaN for holes."""
        terms, finish, join, _ = self._statistic
        newer, older = np.s_[1:], np.s_[:-1, :0:-1]
        present = grid == grid
        whole = present.all()
        anchor = anchor_at(np.take_along_axis(grid[newer], present[newer].argmax(1)[:, None], 1))

        def total(join: Join, forwards: Array, backwards: Array) -> Array:
            if not whole:
                forwards = np.where(present[newer], forwards, join.neutral)
                backwards = np.where(present[older], backwards, join.neutral)
            totals: Array = join.arrays.accumulate(forwards, -1)
            reaching = totals[..., :-1]  # the window at a block's end has no older part
            join.arrays(join.arrays.accumulate(backwards, -1)[..., ::-1], reaching, out=reaching)
            return totals

        places, ones = np.arange(float(self._length)), np.ones(self._length)
        forwards = terms(grid[newer], anchor, places)
        backwards = terms(grid[older], anchor, places[:0:-1] - self._length)
        count = total(ADD, ones, ones[1:])
        totals = (total(join, *pair) for pair in zip(forwards, backwards, strict=True))
        return finish(count, anchor, *totals), count

    def _over_sparse(self, steps: Ints, values: Floats) -> tuple[Floats, Bools]:
        """The same sums for values that are far apart, with no cell for an empty step."""
        terms, finish, join, needs = self._statistic
        blocks, places = np.divmod(steps, self._length)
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
        backwards = terms(values, next_anchor, places - float(self._length))
        oldest = steps.searchsorted(steps - self._length, "right")
        reaches = oldest < starts.repeat(sizes)
        totals = [
            join.arrays(np.where(reaches, running(old, -1)[oldest], join.neutral), running(new, 1))
            for new, old in zip(forwards, backwards, strict=True)
        ]
        count = np.arange(1.0, len(steps) + 1) - oldest
        return finish(count, anchor, *totals), count < needs
