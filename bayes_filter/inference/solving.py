"""Find the true start of every lane, for a model that does not forget how it began.

Each lane is run from every state. That gives its transfer matrix, and those are chained.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np

from bayes_filter.arrays import Floats, slices
from bayes_filter.inference import numerics
from bayes_filter.inference.arithmetic import BestPath, Logs, Underflow, Watched
from bayes_filter.inference.lanes import Which
from bayes_filter.inference.moves import Links
from bayes_filter.inference.numerics import SAFE, TINY
from bayes_filter.inference.stepping import Course, Stepper

_PAIRED = 10  # up to this many states, joining lanes in pairs beats taking them one by one
_TERMS = 1 << 17  # written out at once when lanes are joined
_WILD = -1e5  # a log-likelihood below this would cost all the rest of its lane their digits


class Solver:
    """One serves every pass over a course, in either direction."""

    def __init__(self, course: Course, arithmetic: Logs, passes: int) -> None:
        self._course, self._arithmetic, self._passes = course, arithmetic, passes

    def starts(self, first: Floats, links: Links) -> Floats | None:
        """Log-weights, state × lane. None if it is faster to take the steps in order."""
        if (transfers := self._transfers) is None:
            return None
        if not links.backward:
            return _chain(first, transfers, self._arithmetic.total)
        starts = _chain(first, transfers.swapaxes(0, 1)[..., ::-1], self._arithmetic.total)[:, ::-1]
        # Turned round, a transfer ends on its lane's first readings, one move short of the next.
        [link] = links.during(slice(0, 1), slice(1, None))
        starts[:, :-1] = link.forward_log(starts[:, :-1])
        return starts

    @cached_property
    def _transfers(self) -> Floats | None:
        """The log-weight from state i at a lane's start to j at the next one's: i × j × lane."""
        lanes, moves = self._course.lanes, self._course.moves
        for arithmetic in self._arithmetics() if lanes.count > 1 else []:
            costs = arithmetic.costs(moves.default)._replace(passes=self._passes)
            if costs.solving(lanes) < costs.in_order(lanes):
                with suppress(Underflow):
                    stepper = Stepper(self._course, arithmetic)
                    links = Links(moves, lanes, backward=False)
                    groups = lanes.groups(lanes.states**2)
                    parts = [self._from_every_state(stepper, links, group) for group in groups]
                    return np.concatenate(parts, axis=2)
        return None

    def _arithmetics(self) -> list[Logs]:
        """Those that may do, fastest first."""
        _, moves, logs, _ = self._course
        lowest = 0.0 if moves.mixes else numerics.lowest_finite(logs)
        if lowest < _WILD:
            return []
        if moves.mixes or isinstance(self._arithmetic, BestPath):
            return [self._arithmetic]
        # Plain probabilities often last through one lane, even if the whole needs logs.
        floor = moves.floor * np.exp(lowest)
        return [Watched(least=TINY / floor), Logs()] if floor >= SAFE else [Logs()]

    def _from_every_state(self, stepper: Stepper, links: Links, group: slice) -> Floats:
        lanes = self._course.lanes
        states, width = lanes.states, group.stop - group.start
        weights = np.zeros((states, width))

        def advance(times: slice, which: Which, beliefs: Floats) -> Floats:
            stretch = stepper.advance(links, times, which, beliefs)
            weights[:] += numerics.rebase(stretch.scales.sum(axis=0).reshape(states, width))[0]
            return stretch.end

        which = np.arange(states * width) % width + group.start
        certain = stepper.batch(numerics.log(np.eye(states))).repeat(width, axis=1)
        ends = stepper.arithmetic.to_logs(lanes.through(advance, which, certain, backward=False))
        return ends.reshape(states, states, width).swapaxes(0, 1) + weights[:, None]


def _chain(first: Floats, transfers: Floats, total: Callable[[Floats], Floats]) -> Floats:
    """The log-weights that enter each lane, up to a constant."""
    states, _, count = transfers.shape
    starts = np.empty((states, count))
    if count <= 4 or states > _PAIRED:
        starts[:, 0] = first
        for lane in range(count - 1):
            ends = total(starts[:, lane, None] + transfers[..., lane])
            starts[:, lane + 1] = numerics.rebase(ends)[0]
        return starts
    evens, odds = transfers[..., ::2], transfers[..., 1::2]
    pairs, paired = evens.copy(), odds.shape[-1]
    for own in slices(paired, _TERMS // states**3):
        pairs[..., own] = total(evens[..., own].swapaxes(0, 1)[:, :, None] + odds[:, None, :, own])
    pairs = numerics.rebase(pairs.reshape(states * states, -1))[0].reshape(pairs.shape)
    starts[:, ::2] = _chain(first, pairs, total)
    starts[:, 1::2] = numerics.rebase(total((starts[:, None, ::2] + evens)[..., :paired]))[0]
    return starts
