"""Moves and evidence as the bare arrays that the loops take.

Link `index[t]` leads into step t; with an empty index, link 0 does. `tables[link]` is its matrix,
unless the links have so many zeros that there are no tables. Its edges into state j are those
from `starts[link, j]` up to the next start. Step t has the likelihoods in row `columns[t]`.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.inference.compiled.forward_backward import Links, widen
from bayes_filter.inference.compiled.jit import loop, unrolled
from bayes_filter.inference.matrices import Dense, Edges
from bayes_filter.inference.moves import Moves
from bayes_filter.lazy import lazy

# Unsigned, since numba would check each signed index for being negative.
_EDGE = np.dtype(
    [("source", "u4"), ("cell", "u4"), ("log", "f8"), ("fraction", "f8"), ("depth", "f8")]
)
_NO_GRAPH = np.empty((0, 0), np.uint32), np.empty(0, _EDGE)
_NO_TABLES, _ALWAYS_THE_FIRST = np.empty((0, 0, 0)), np.empty(0, np.int64)


class Packed:
    """Moves in which a single matrix leads into each step."""

    def __init__(self, moves: Moves) -> None:
        self.links: list[Any] = moves.links
        self._index: Ints = _ALWAYS_THE_FIRST if moves.index is None else moves.index
        if len(self.links) < len(moves.transitions):  # as when actions share the default T
            places = {link: place for place, link in enumerate(self.links)}
            self._index = np.array([places[move] for move in moves.transitions])[self._index]
        self.few, self.mixes = unrolled(self.links[0].size), all(link.mixes for link in self.links)
        dense = [link for link in moves.links if isinstance(link, Dense)]
        self._dense = len(dense) == len(self.links)
        self._full = self._dense and not all(link.thin for link in dense)

    @lazy
    def forward(self) -> Links:
        tables = np.array([link.matrix for link in self.links]) if self._full else _NO_TABLES
        starts, edges = (
            _NO_GRAPH if self.mixes else self._graph([link.edges for link in self.links])
        )
        return self._index, tables, starts, edges

    @lazy
    def backward(self) -> Links:
        index, tables, starts, edges = self.forward
        return index, tables.transpose(0, 2, 1).copy(), starts, edges

    @lazy
    def best(self) -> Links:
        if self._full or (self._dense and self.few):
            tables, (starts, edges) = np.array([link.best_logs for link in self.links]), _NO_GRAPH
        else:
            tables, (starts, edges) = (
                _NO_TABLES,
                self._graph([link.best_edges for link in self.links]),
            )
        return self._index, tables, starts, edges

    @lazy
    def cells(self) -> list[int]:
        """Where each link's counts start, and where the last link's end."""
        return [0, *accumulate(len(link.chances) for link in self.links)]

    def _graph(self, each: Sequence[Edges]) -> tuple[Array, Array]:
        starts = np.array([edges.starts for edges in each], np.uint32)
        starts[1:] += starts[:-1, -1:].cumsum(axis=0, dtype=np.uint32)
        joined = np.empty(starts[-1, -1], _EDGE)
        joined["source"] = np.concatenate([edges.sources for edges in each])
        joined["cell"] = np.concatenate(
            [e.cells + at for e, at in zip(each, self.cells, strict=False)]
        )
        joined["log"] = logs = np.concatenate([edges.logs for edges in each])
        widen(wide := np.array([logs, logs]))
        joined["fraction"], joined["depth"] = wide
        return starts, joined


@loop
def by_column(logs: Floats, start: Floats, shifted: Floats, peaks: Floats) -> None:
    """From states × columns to columns × states, each shifted to peak at 0.

    The logs of the belief at the start become one more column.
    """
    for column in range(logs.shape[1]):
        peak = -1e308
        for state in range(len(logs)):
            peak = max(peak, logs[state, column])
        for state in range(len(logs)):
            shifted[column, state] = logs[state, column] - peak
        peaks[column] = peak
    for state in range(len(logs)):
        shifted[-1, state], peaks[-1] = start[state], 0.0
