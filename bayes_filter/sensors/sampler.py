"""Random draws from a table of probabilities."""

from __future__ import annotations  # or numpy.random would load with the node

from bisect import bisect_right
from typing import Any

import numpy as np

from bayes_filter.arrays import Ints


class RowSampler:
    """Draws a column from any row of a table of probabilities."""

    def __init__(self, table: Any) -> None:
        from scipy.sparse import csr_matrix

        table = csr_matrix(table)
        totals = np.append(0.0, table.data.cumsum())
        # Python indexes a memoryview faster than an array.
        self._totals, self._starts = totals.data, table.indptr.data
        self._columns = table.indices.data

    def draw(self, row: int, chance: float) -> int:
        first, stop = self._starts[row], self._starts[row + 1]
        entry = bisect_right(self._totals, self._totals[first] + chance, first + 1, stop) - 1
        return int(self._columns[entry])

    def draw_all(self, rows: Ints, random: np.random.Generator) -> Ints:
        return np.array(list(map(self.draw, rows.tolist(), random.random(len(rows)).tolist())))
