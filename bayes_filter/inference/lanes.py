"""Run a recursion over a long sequence as many short pieces at once.

Each piece, or lane, starts from a guess. Then its head is run again from the true end of
the lane before, until that makes no difference. A filter forgets how it began, so this
usually takes few steps. Where it does not, the result is still exact, only slower.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.inference.numerics import WIDE

Which = slice | Ints
Step = Callable[[int, Which, Array], Array]  # time within the lanes, lanes, state -> next state

_CALL = 10_000.0  # rough nanoseconds for a step, however few lanes it has
_MEMORY = 40  # steps that a typical filter takes to forget


@contextmanager
def _unbuffered() -> Iterator[None]:
    """numpy copies rows shorter than its buffer before it broadcasts, which halves its speed."""
    before = np.setbufsize(256)
    try:
        yield
    finally:
        np.setbufsize(before)


class Lanes:
    """Step `lane * length + time` of the sequence is at `[time, ..., lane]`."""

    def __init__(self, steps: int, states: int, cost: float, overhead: float = 0.0) -> None:
        """In rough nanoseconds, a transition takes `cost` per lane, and `overhead` besides."""
        self.steps, self.states = steps, states
        self.wide = states >= WIDE
        self._per_lane = cost + 4.0 * states
        self._per_call = _CALL + overhead + min(4.0 * cost, 0.2 * states**2)
        best = math.sqrt(steps * self._per_call / (_MEMORY * self._per_lane))
        count = (
            int(min(best, steps / 16, max(256, min(4096, 16384 / states))))
            if steps > 2 * _MEMORY
            else 1
        )
        # Lanes a power of two apart would compete for the same cache lines.
        self.length = steps if count < 2 else -(-steps // count) | 1
        self.count = -(-steps // self.length)
        self.last = (steps - 1) % self.length  # the time of the final step, in the last lane

    def split(self, values: Ints, most: int, padding: int) -> Ints:
        """One number up to `most` per step -> time × lane."""
        padded = np.empty(self.count * self.length, np.min_scalar_type(most))
        padded[: self.steps], padded[self.steps :] = values, padding
        return padded.reshape(self.count, self.length).T

    def store(self) -> Floats:
        """Room for a belief per step, time × state × lane, laid out to be read back by lanes."""
        return self.result()[0] if self.wide else np.empty((self.length, self.states, self.count))

    def result(self) -> tuple[Floats, Floats]:
        """The same, laid out for the caller, whose view of it is state × step."""
        if self.states < 4:
            memory = np.empty((self.states, self.count, self.length))
            return memory.transpose(2, 0, 1), memory.reshape(self.states, -1)[:, : self.steps]
        memory = np.empty((self.count, self.length, self.states))
        return memory.transpose(1, 2, 0), memory.reshape(-1, self.states)[: self.steps].T

    def picker(self, table: Floats) -> Callable[[Ints], Floats]:
        """A function from column numbers to those columns, in the lanes' memory order."""
        if not self.wide:
            return lambda columns: table.take(columns, axis=1, mode="clip")
        rows = np.ascontiguousarray(table.T)
        return lambda columns: rows.take(columns, axis=0, mode="clip").T

    def spread(self, belief: Floats) -> Floats:
        """The same belief for every lane."""
        beliefs = np.empty((self.states, self.count), order="F" if self.wide else "C")
        beliefs[:] = belief[:, None]
        return beliefs

    def times(self, backward: bool) -> range:
        return range(self.length)[:: -1 if backward else 1]

    @_unbuffered()
    def scan(
        self,
        step: Step,
        starts: Array,
        agree: Callable[[Array, Array], Bools],
        solve: Callable[[], Array],
        *,
        backward: bool = False,
    ) -> None:
        """Call `step` until every lane has been run from its true start.

        `starts` is true for the lane that comes first and a guess for the others. `solve`
        finds all the true starts with no need to forget, at the cost of one run per state.
        """
        times = self.times(backward)
        marks: dict[int, Array] = {}

        def run(which: Which) -> None:
            state = starts[..., which]
            for done, time in enumerate(times, 1):
                state = step(time, which, state)
                if done == self.length or done % (8 if done < 128 else 64) == 0:
                    if done not in marks:
                        marks[done] = state
                    elif agree(state, marks[done][..., which]).all():
                        return
                    else:
                        marks[done][..., which] = state

        run(slice(None))
        followers, leaders = slice(1, None), slice(-1)
        if backward:
            followers, leaders = leaders, followers
        by_solving = self._cost(self.count * self.states) + self.count * 8.0 * self.states**3
        in_order = self.count * self._cost(1)
        # Repair for as long as forgetting usually takes, or a good part of the alternative's cost.
        usual = 3 * _MEMORY / self.length * self._cost(self.count)
        patience = max(usual, min(by_solving, in_order) / 3)
        while self.count > 1:
            ends = marks[self.length][..., leaders]
            stale = np.flatnonzero(~agree(starts[..., followers], ends))
            if not stale.size:
                return
            if patience < 0 and by_solving < in_order:
                starts = solve()
                marks.clear()
                run(slice(None))
                return
            if patience < 0:
                stale = stale[-1:] if backward else stale[:1]
            which = _as_slice(stale)
            starts[..., followers][..., which] = ends[..., which]
            run(_as_slice(stale + (not backward)))
            patience -= self._cost(stale.size)

    def _cost(self, width: int) -> float:
        return self.length * (self._per_call + width * self._per_lane)


def _as_slice(lanes: Ints) -> Any:
    """A slice is much faster than an index array, and a needless lane does no harm."""
    return slice(lanes[0], lanes[-1] + 1) if lanes[-1] - lanes[0] < 2 * lanes.size else lanes
