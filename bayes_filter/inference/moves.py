"""Which transition leads into each step of a sequence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.inference.lanes import Lanes, Which
from bayes_filter.inference.transitions import Composite, Transition


@dataclass(frozen=True)
class Moves:
    """Step t is entered by `transitions[index[t]]`; with no index, by the first."""

    transitions: Sequence[Transition]
    index: Ints | None = None

    def into(self, step: int) -> Transition:
        return self.transitions[0 if self.index is None else self.index[step]]

    @property
    def default(self) -> Transition:
        return self.transitions[0]

    @property
    def mixes(self) -> bool:
        return all(move.mixes for move in self.transitions)

    @property
    def floor(self) -> float:
        return min(move.floor for move in self.transitions)


class Links:
    """The transition that takes each step to the next one in a pass."""

    def __init__(self, moves: Moves, lanes: Lanes, *, backward: bool) -> None:
        self.backward = backward
        self._transitions = [move.reversed if backward else move for move in moves.transitions]
        self._index = None
        if moves.index is not None:
            index = moves.index if backward else np.roll(moves.index, -1)
            self._index = lanes.split(index, len(moves.transitions), padding=0)

    def during(self, times: slice, which: Which) -> list[Transition]:
        """For each of these times, what moves these lanes."""
        if self._index is None:
            return [self._transitions[0] for _ in range(times.start, times.stop)]
        index = self._index[times, which]
        alike = (index == index[:, :1]).all(axis=1).tolist()
        return [
            self._transitions[first] if same else _ByLane(self._transitions, row)
            for row, first, same in zip(index, index[:, 0].tolist(), alike, strict=True)
        ]


class _ByLane(Composite):
    """Moves belief n of a batch by `transitions[index[n]]`."""

    def __init__(self, transitions: Sequence[Transition], index: Ints) -> None:
        self._transitions, self._index = transitions, index

    def _by_parts(self, move: str, values: Array) -> Floats:
        uses = np.bincount(self._index)
        commonest = int(uses.argmax())
        uses[commonest] = 0
        moved: Floats = getattr(self._transitions[commonest], move)(values)
        for other in uses.nonzero()[0].tolist():
            lanes = (self._index == other).nonzero()[0]
            moved[:, lanes] = getattr(self._transitions[other], move)(values[..., lanes])
        return moved

    def best_into(self, targets: Ints) -> Floats:
        return self._by_parts("best_into", targets)

    @property
    def reversed(self) -> _ByLane:
        return _ByLane([move.reversed for move in self._transitions], self._index)
