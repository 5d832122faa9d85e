"""One pass over a sequence, forward or backward, in one arithmetic."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference import numerics
from bayes_filter.inference.arithmetic import Impossible, Logs
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.lanes import Lanes, Which
from bayes_filter.inference.transitions import Transition

# time, lanes, the belief before the readings, the belief after them, the scale taken out
Keep = Callable[[int, Which, Floats, Floats, Floats], None]


@dataclass(frozen=True)
class Moves:
    """Step t is entered by `transitions[index[t]]`; with no index, by the first."""

    transitions: Sequence[Transition]
    index: Ints | None = None

    def into(self, step: int) -> Transition:
        return self.transitions[0 if self.index is None else self.index[step]]


class Links:
    """The transition that takes each step to the next one in a pass."""

    def __init__(self, moves: Moves, lanes: Lanes, *, backward: bool) -> None:
        self._transitions = [move.reversed if backward else move for move in moves.transitions]
        self._index = None
        if moves.index is not None:
            index = moves.index if backward else np.roll(moves.index, -1)
            self._index = lanes.split(index, len(moves.transitions), padding=0)

    def apply(
        self, how: Callable[..., Floats], time: int, which: Which, values: Floats | Ints
    ) -> Floats:
        """`how(transition, values)`, each lane by its own transition."""
        if self._index is None:
            return how(self._transitions[0], values)
        index = self._index[time, which]
        common = np.bincount(index).argmax()
        moved = how(self._transitions[common], values)
        for other in np.unique(index[index != common]):
            lanes = np.flatnonzero(index == other)
            moved[:, lanes] = how(self._transitions[other], values[..., lanes])
        return moved


class Sweep:
    def __init__(self, arithmetic: Logs, lanes: Lanes, moves: Moves, evidence: Evidence) -> None:
        self.arithmetic, self.lanes, self._moves = arithmetic, lanes, moves
        logs, self.peaks = numerics.rebase(evidence.logs)
        self._likelihoods = lanes.picker(arithmetic.from_logs(logs))
        silence = logs.shape[1] - 1
        self._columns = lanes.split(evidence.columns, silence, padding=silence)

    def run(self, first: Floats, keep: Keep, *, backward: bool = False) -> None:
        """`first` holds the logs of the belief that meets the pass's first readings."""
        arithmetic, lanes = self.arithmetic, self.lanes
        links = Links(self._moves, lanes, backward=backward)

        def step(time: int, which: Which, before: Floats) -> Floats:
            after, scales = arithmetic.weigh(before, self._likelihoods(self._columns[time, which]))
            arithmetic.check(scales)
            keep(time, which, before, after, scales)
            return links.apply(arithmetic.move, time, which, after)

        starts = lanes.spread(arithmetic.from_logs(np.zeros(lanes.states)))
        starts[:, -1 if backward else 0] = arithmetic.from_logs(first)
        lanes.scan(
            step,
            starts,
            arithmetic.agree,
            lambda: self._solve(first, links, backward),
            backward=backward,
        )

    def _solve(self, first: Floats, links: Links, backward: bool) -> Floats:
        """Run every lane from every state, then chain the lanes to find their true starts."""
        arithmetic, states, count = self.arithmetic, self.lanes.states, self.lanes.count
        which = np.tile(np.arange(count), states)
        beliefs = arithmetic.from_logs(numerics.log(np.eye(states))).repeat(count, axis=1)
        weights = np.zeros((states, count))
        for time in self.lanes.times(backward):
            beliefs, scales = arithmetic.weigh(
                beliefs, self._likelihoods(self._columns[time, which])
            )
            weights += numerics.rebase(arithmetic.to_logs(scales).reshape(states, count))[0]
            beliefs = links.apply(arithmetic.move, time, which, beliefs)
        # From state i at a lane's start to state j at its end: i × j × lane.
        ends = arithmetic.to_logs(beliefs).reshape(states, states, count).swapaxes(0, 1)
        way = slice(None, None, -1 if backward else 1)
        starts = _chain(first, (ends + weights[:, None])[..., way], arithmetic.total)[:, way]
        starts, peaks = numerics.rebase(starts)
        if peaks.min() == -np.inf:
            raise Impossible
        return arithmetic.from_logs(starts - arithmetic.total(starts))


def _chain(first: Floats, lanes: Floats, total: Callable[[Floats], Floats]) -> Floats:
    """The log-weights that enter each lane, by joining lanes in pairs until one is left."""
    states, _, count = lanes.shape
    starts = np.empty((states, count))
    if count == 1:
        starts[:, 0] = first
        return starts
    evens, odds = lanes[..., ::2], lanes[..., 1::2]
    pairs, paired = evens.copy(), odds.shape[-1]
    for state in range(states):
        pairs[state, :, :paired] = total(evens[state, :, None, :paired] + odds)
    pairs = numerics.rebase(pairs.reshape(states * states, -1))[0].reshape(pairs.shape)
    starts[:, ::2] = _chain(first, pairs, total)
    starts[:, 1::2] = total((starts[:, None, ::2] + evens)[..., :paired])
    return starts
