"""Moves and evidence as the bare arrays that the loops take."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Floats
from bayes_filter.inference.compiled import wide
from bayes_filter.inference.compiled.jit import loop, unrolled
from bayes_filter.inference.forgetting import Forgetful
from bayes_filter.inference.matrices import Dense, Edges
from bayes_filter.inference.moves import Moves
from bayes_filter.lazy import lazy

_ALWAYS_THE_FIRST = np.empty(0, np.int64)


class Packed:
    """Moves in which a single transition, with stored entries, leads into each step."""

    def __init__(self, moves: Moves) -> None:
        self.links: list[Any] = [
            link.blended if isinstance(link, Forgetful) else link for link in moves.links
        ]
        self.opening = moves.links.index(moves.into(0))  # the link that leaves the prior
        self.index = _ALWAYS_THE_FIRST if moves.index is None else moves.index
        if len(moves.links) < len(moves.transitions):  # as when actions share the default T
            places = {link: place for place, link in enumerate(moves.links)}
            self.index = np.array([places[move] for move in moves.transitions])[self.index]
        self.few, self.floor = unrolled(self.links[0].size), min(link.floor for link in self.links)
        dense = all(isinstance(link, Dense) for link in self.links)
        self.full = dense and not all(link.thin for link in self.links)  # or go edge by edge

    @staticmethod
    def of(moves: Moves) -> "Packed":
        moves.packed = moves.packed or Packed(moves)
        return moves.packed  # type: ignore[no-any-return]

    @lazy
    def tables(self) -> Floats:
        return np.array([link.matrix for link in self.links])

    @lazy
    def transposed(self) -> Floats:
        return self.tables.transpose(0, 2, 1).copy()

    @lazy
    def best_tables(self) -> Floats:
        return np.array([link.best_logs for link in self.links])

    @lazy
    def graph(self) -> tuple[Array, Array]:
        starts, sources, logs = _joined([link.edges for link in self.links])
        edges = np.empty(len(logs), wide.EDGE)
        edges["source"], (edges["fraction"], edges["depth"]) = sources, wide.widen(logs)
        return starts, edges

    @lazy
    def best_graph(self) -> tuple[Array, Array, Floats]:
        return _joined([link.best_edges for link in self.links])


def _joined(tables: Sequence[Edges]) -> tuple[Array, Array, Floats]:
    """Unsigned, since numba would check each signed index for being negative."""
    starts = np.array([edges.starts for edges in tables])
    starts[1:] += starts[:-1, -1:].cumsum(axis=0)
    sources = np.concatenate([edges.sources for edges in tables]).astype(np.uint32)
    return starts.astype(np.uint32), sources, np.concatenate([edges.logs for edges in tables])


def rebased(logs: Floats) -> tuple[Floats, Floats, float]:
    """From states × columns to columns × states, each shifted to peak at 0.

    Also gives the peaks, and the least likelihood that is truly above zero after the shift.
    """
    shifted, peaks = np.empty(logs.shape[::-1]), np.empty(logs.shape[1])
    return shifted, peaks, _rebase(logs, shifted, peaks)


@loop
def _rebase(logs: Floats, shifted: Floats, peaks: Floats) -> float:
    lowest = 0.0
    for column in range(len(peaks)):
        peak = -1e308
        for state in range(len(logs)):
            peak = max(peak, logs[state, column])
        for state in range(len(logs)):
            log = shifted[column, state] = logs[state, column] - peak
            if -math.inf < log < lowest:
                lowest = log
        peaks[column] = peak
    return math.exp(lowest)
