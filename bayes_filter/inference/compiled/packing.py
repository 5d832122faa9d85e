"""Moves and evidence as the bare arrays that the loops take.

Link `index[t]` leads into step t; with an empty index, link 0 does. `tables[link]` is its matrix,
unless the links have so many zeros that there are no tables. Its edges into state j are those
from `starts[link, j]` up to the next start. Step t has the likelihoods in row `columns[t]`.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.frozen import lazy
from bayes_filter.inference.compiled.forward_backward import Links, pack_edges
from bayes_filter.inference.compiled.jit import loop, unrolled
from bayes_filter.inference.schedule import TransitionSchedule
from bayes_filter.inference.transitions import Dense, Edges

# Unsigned, since numba would check each signed index for being negative.
_EDGE = np.dtype({"names": ["source", "cell", "log", "fraction", "depth"], "formats": [*"IIddd"]})
_NO_STARTS, _NO_EDGES = np.empty((0, 0), np.uint32), np.empty(0, _EDGE)
_NO_TABLES, _ALWAYS_THE_FIRST = np.empty((0, 0, 0)), np.empty(0, np.int64)


class Packed:
    """Moves in which a single matrix leads into each step."""

    def __init__(self, moves: TransitionSchedule) -> None:
        links: list[Any] = moves.links
        self.links = links
        self._index: Ints = _ALWAYS_THE_FIRST if moves.index is None else moves.index
        if len(links) < len(moves.transitions):  # as when actions share the default T
            places = {link: place for place, link in enumerate(links)}
            self._index = np.array([places[move] for move in moves.transitions])[self._index]
        self.few, self.mixes = unrolled(links[0].size), all(link.mixes for link in links)
        self._dense = all(isinstance(link, Dense) for link in links)
        # Where each link's counts start, and where the last link's end.
        self.cells = [0, *accumulate([len(link.chances) for link in links])]

    @lazy
    def summed(self) -> Links:
        links = self.links
        if not self._dense or all(link.thin for link in links):
            return self._by_edges(_NO_TABLES, [link.edges for link in links])
        tables = np.array([link.matrix for link in links])
        if self.mixes:
            return self._index, tables, _NO_STARTS, _NO_EDGES
        return self._by_edges(tables, [Edges.none(e.size) if e.mixes else e.edges for e in links])

    @lazy
    def transposed(self) -> Floats:
        return self.summed[1].transpose(0, 2, 1).copy()

    @lazy
    def best(self) -> Links:
        links = self.links
        if not self._dense or (not self.few and all(link.thin for link in links)):
            return self._by_edges(_NO_TABLES, [link.best_edges for link in links])
        # Rows that lie a power of two apart can all stall on the same store (4K aliasing).
        tables = np.pad([link.best_logs for link in links], ((0, 0), (0, 0), (0, 8)))
        return self._index, tables, _NO_STARTS, _NO_EDGES

    def _by_edges(self, tables: Floats, each: Sequence[Edges]) -> Links:
        starts = np.empty((len(each), len(each[0].starts)), np.uint32)
        edges = np.empty(sum([len(own.logs) for own in each]), _EDGE)
        for link, own in enumerate(each):
            pack_edges(tuple(own), link, self.cells[link], starts, edges)
        return self._index, tables, starts, edges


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
