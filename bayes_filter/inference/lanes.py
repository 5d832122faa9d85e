"""Run a recursion over a long sequence as many short pieces, or lanes, at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints, slices

Which = slice | Ints
Advance = Callable[[slice, Which, Array], Array]  # times, lanes, the state before -> after them

CACHED = 1 << 14  # so many values to a step leave room in the cache for a stretch of steps


@contextmanager
def _unbuffered() -> Iterator[None]:
    """numpy copies rows shorter than its buffer before it broadcasts, which halves its speed."""
    before = np.setbufsize(256)
    try:
        yield
    finally:
        np.setbufsize(before)


class Lanes:
    """Step `lane * length + time` of the sequence is at `[time, lane]`.

    The ways to run them take `advance`, which is called for a stretch of times at once.
    """

    def __init__(self, steps: int, states: int, count: int) -> None:
        self.steps, self.states = steps, states
        # Lanes a power of two apart would compete for the same cache lines.
        self.length = steps if count < 2 else -(-steps // count) | 1
        self.count = -(-steps // self.length)
        self.last = (steps - 1) % self.length  # the time of the final step, in the last lane

    def split(self, values: Ints, most: int, padding: int) -> Ints:
        """One number up to `most` per step -> time × lane."""
        padded = np.empty(self.count * self.length, np.min_scalar_type(most))
        padded[: self.steps], padded[self.steps :] = values, padding
        return padded.reshape(self.count, self.length).T

    def result(self) -> tuple[Floats, Floats]:
        """Room for a belief per step, seen as state × time × lane and as state × step."""
        if self.states < 4:
            memory = np.empty((self.states, self.count, self.length))
            return memory.swapaxes(1, 2), memory.reshape(self.states, -1)[:, : self.steps]
        memory = np.empty((self.count, self.length, self.states))
        return memory.T, memory.reshape(-1, self.states)[: self.steps].T

    def groups(self, values_per_lane: int) -> list[slice]:
        """All lanes, as many at a time as stay in cache."""
        width = -(-self.count // max(1, round(self.count * values_per_lane / CACHED)))
        return slices(self.count, width)

    def _stretches(self, values: int, backward: bool, most: int = 128) -> list[slice]:
        """All times, as many at once as stay in cache with so many values to each."""
        size = min(most, max(4, 8 * CACHED // values))
        return slices(self.length, size)[:: -1 if backward else 1]

    @_unbuffered()
    def through(self, advance: Advance, which: Which, state: Array, backward: bool) -> Array:
        """Run these lanes from end to end."""
        for times in self._stretches(state.size, backward):
            state = advance(times, which, state)
        return state

    def in_order(self, advance: Advance, first: Array, backward: bool) -> None:
        """Run one lane after another."""
        for lane in range(self.count)[:: -1 if backward else 1]:
            first = self.through(advance, slice(lane, lane + 1), first, backward)

    @_unbuffered()
    def from_guesses(
        self,
        advance: Advance,
        starts: Array,
        agree: Callable[[Array, Array], Bools],
        patient: Callable[[int], bool],
        backward: bool,
    ) -> bool:
        """Run all lanes at once, and say whether each came to be run from its true start.

        `starts` is true for the lane that comes first and a guess for the others. Each lane's
        head is run again from the end of the one before, until that makes no difference. A
        filter forgets how it began, so that is usually soon. `patient` is asked before each
        round, with the number of lanes in it.
        """
        stretches = self._stretches(self.states * self.count, backward, most=16)
        marks, state = [], starts
        for times in stretches:
            marks.append(state := advance(times, slice(None), state))
        followers, leaders = slice(1, None), slice(-1)
        if backward:
            followers, leaders = leaders, followers
        ends = marks[-1][..., leaders]
        while (stale := np.flatnonzero(~agree(starts[..., followers], ends))).size:
            if not patient(stale.size):
                return False
            starts[..., followers][..., stale] = ends[..., stale]
            which = _as_slice(stale + (not backward))
            state = starts[..., which]
            for times, mark in zip(stretches, marks, strict=True):
                state = advance(times, which, state)
                changed = np.flatnonzero(~agree(state, mark[..., which]))
                if not changed.size:
                    break
                mark[..., which] = state
                if 2 * changed.size < state.shape[-1]:
                    which, state = np.arange(self.count)[which][changed], state[..., changed]
        return True


def _as_slice(lanes: Ints) -> Any:
    """A slice is much faster than an index array, and a needless lane does no harm."""
    return slice(lanes[0], lanes[-1] + 1) if lanes[-1] - lanes[0] < 2 * lanes.size else lanes
