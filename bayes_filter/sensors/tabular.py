"""What the kinds that have a table of likelihoods share."""

from __future__ import annotations  # or numpy.random would load with the node

from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.entries import Tree, setting
from bayes_filter.frozen import changed
from bayes_filter.inference.numerics import TINY, log
from bayes_filter.names import Names
from bayes_filter.probabilities import NEGLIGIBLE, stochastic
from bayes_filter.sensors.kind import Kind
from bayes_filter.sensors.weights import Weights, divided, raised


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


LIKELIHOOD = setting("array object string", "O: a row per state, a column per value or bin.")


class Tabular(Kind):
    """`likelihood[state][column]` is the chance that a reading falls in that column."""

    logs: Floats

    def __init__(self, values: Names, likelihood: Any) -> None:
        self.values = values  # the columns' names
        self.likelihood: Floats = stochastic(likelihood, (None, len(values)))
        self.logs = log(self.likelihood)
        self.size = len(self.likelihood)

    def with_likelihood(self, likelihood: ArrayLike) -> Tabular:
        """The same columns, with another table of states × columns."""
        return self._with_rows(stochastic(likelihood, (None, len(self.values))))

    def _with_rows(self, table: Floats) -> Tabular:
        return changed(self, likelihood=table, logs=log(table), size=len(table))

    @abstractmethod
    def typical(self, columns: Ints) -> Array:
        """A value that falls in each of these columns."""

    @abstractmethod
    def _column_phrase(self, column: int) -> str:
        """Words that follow "a reading"."""

    def score(self, readings: Any) -> Floats:
        logs: Floats = self.logs.take(self.column(readings), axis=1)
        return logs

    def score_one(self, reading: Any) -> Floats:
        return self.score(reading)

    def sample(self, states: Ints, random: np.random.Generator) -> Array:
        return self.typical(RowSampler(self.likelihood).draw_all(states, random))

    def fit(self, readings: Array, weights: Weights, *, smoothing: float = 0.0) -> Tabular:
        """`smoothing` is added to every count."""
        counts = weights.counts(self.column(readings), self.logs.shape[1])
        if smoothing:
            counts += smoothing
        totals = np.add.reduce(counts, axis=1, keepdims=True)
        return self._with_rows(divided(counts, totals, otherwise=self.likelihood))

    def floored(self, before: Tabular, readings: Array) -> Tabular:
        rows = np.arange(self.size).repeat(len(self.values))
        entries = raised(self.likelihood.ravel(), rows, before.likelihood.ravel(), len(readings))
        return self._with_rows(entries.reshape(self.size, -1))

    def rounded(self, tidy: Callable[[Floats], Floats]) -> Tabular:
        return self.with_likelihood(tidy(self.likelihood))

    def to_entry(self, states: Names) -> Tree:
        return {"likelihood": dict(zip(states, self.likelihood.tolist(), strict=True))}

    def p_value(self, reading: Any, belief: Floats) -> float:
        expected = belief @ self.likelihood
        return float(expected[expected <= expected[self.column(reading)]].sum())

    def information(self, belief: Floats) -> float:
        expected = np.maximum(belief @ self.likelihood, TINY)
        gain = np.log2(np.maximum(self.likelihood, TINY) / expected)
        return abs(float(belief @ (self.likelihood * gain).sum(axis=1)))

    def risks(self, states: Names) -> Iterator[str]:
        rows, columns = np.nonzero(self.likelihood < NEGLIGIBLE)
        if len(rows):
            nearly = f" or entries under {NEGLIGIBLE:g}" * bool(
                self.likelihood[rows, columns].any()
            )
            yield (
                f"has {len(rows):,} zero(s){nearly}: one wrong reading "
                f"{self._column_phrase(columns[0])} rules out {states[rows[0]]} "
                "whatever the other sensors say."
            )
