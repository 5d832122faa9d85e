"""A statistic over the last N steps, at a cost that does not depend on N.

The steps are cut into blocks of N, from the first value on. A window is then the newer part,
from the start of the present block, and the older part, to the end of the block before. Totals
are run forwards through the one and backwards through the other. Nothing is ever subtracted,
so a spike or an infinity leaves no trace once it is out of the window. The anchor is the
present block's first value, which is always inside.

A live step and a recording add the same terms in the same order, so they agree to the last bit.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints, slices
from bayes_filter.signals.statistics import ADD, Join, Statistic, anchor_at
from bayes_filter.signals.windows import CELLS, DenseWindow, Results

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
