"""A schedule and evidence as the bare arrays that the loops take.

Factor `index[t]` leads into step t; with an empty index, factor 0 does. `tables[factor]` is its
matrix, unless the factors have so many zeros that there are no tables. Its edges into state j are
those from `starts[factor, j]` up to the next start. Step t has the likelihoods in row `columns[t]`.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.frozen import lazy
from bayes_filter.inference.compiled.jit import loop, unrolled
from bayes_filter.inference.compiled.sum_product import Factors, pack_edges
from bayes_filter.inference.schedule import TransitionSchedule
from bayes_filter.inference.transitions import Dense, Edges

# Unsigned, since numba would check each signed index for being negative.
_EDGE = np.dtype({"names": ["source", "cell", "log", "fraction", "depth"], "formats": [*"IIddd"]})
_NO_STARTS, _NO_EDGES = np.empty((0, 0), np.uint32), np.empty(0, _EDGE)
_NO_TABLES, _ALWAYS_THE_FIRST = np.empty((0, 0, 0)), np.empty(0, np.int64)


class Packed:
    """A schedule in which a single matrix leads into each step."""

    def __init__(self, schedule: TransitionSchedule) -> None:
        factors: list[Any] = schedule.factors
        self.factors = factors
        self._index: Ints = _ALWAYS_THE_FIRST if schedule.index is None else schedule.index
        if len(factors) < len(schedule.transitions):  # as when actions share the default T
            places = {factor: place for place, factor in enumerate(factors)}
            self._index = np.array([places[move] for move in schedule.transitions])[self._index]
        self.few, self.mixes = unrolled(factors[0].size), all(factor.mixes for factor in factors)
        self._dense = all(isinstance(factor, Dense) for factor in factors)
        # Where each factor's counts start, and where the last factor's end.
        self.cells = [0, *accumulate([len(factor.probabilities) for factor in factors])]

    @lazy
    def summed(self) -> Factors:
        factors = self.factors
        if not self._dense or all(factor.thin for factor in factors):
            return self._by_edges(_NO_TABLES, [factor.edges for factor in factors])
        tables = np.array([factor.matrix for factor in factors])
        if self.mixes:
            return self._index, tables, _NO_STARTS, _NO_EDGES
        return self._by_edges(tables, [Edges.none(e.size) if e.mixes else e.edges for e in factors])

    @lazy
    def transposed(self) -> Floats:
        return self.summed[1].transpose(0, 2, 1).copy()

    @lazy
    def best(self) -> Factors:
        factors = self.factors
        if not self._dense or (not self.few and all(factor.thin for factor in factors)):
            return self._by_edges(_NO_TABLES, [factor.best_edges for factor in factors])
        # Rows that lie a power of two apart can all stall on the same store (4K aliasing).
        tables = np.pad([factor.best_logs for factor in factors], ((0, 0), (0, 0), (0, 8)))
        return self._index, tables, _NO_STARTS, _NO_EDGES

    def _by_edges(self, tables: Floats, each: Sequence[Edges]) -> Factors:
        starts = np.empty((len(each), len(each[0].starts)), np.uint32)
        edges = np.empty(sum([len(own.logs) for own in each]), _EDGE)
        for factor, own in enumerate(each):
            pack_edges(tuple(own), factor, self.cells[factor], starts, edges)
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
