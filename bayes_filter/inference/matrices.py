"""Transitions whose entries are stored, densely or sparsely, and their powers."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints, slices
from bayes_filter.inference import acceleration, numerics
from bayes_filter.inference.edges import Edges
from bayes_filter.inference.numerics import CLEAR, FEW, SAFE, TINY, log, rebase
from bayes_filter.inference.operators import Chain, Transition
from bayes_filter.lazy import lazy

MAX_SQUARED_STATES = 1024  # above this a power of T is taken one step at a time
_MOST_TERMS = 1 << 18  # in memory at once, for a batch of beliefs


class Matrix(Transition):
    """A transition whose entries are stored. `matrix[i, j]` is P(j next | i now)."""

    matrix: Any
    edges: Edges
    transposed: Matrix
    chances: Floats  # the stored entries, in a flat array
    rows: Ints  # the row of each

    @lazy
    def entries(self) -> int:
        """How many are not zero."""
        return int(np.count_nonzero(self.chances))

    @property
    def best_edges(self) -> Edges:
        """What Viterbi moves by: the weight of the best single path from state to state."""
        return self.edges

    @abstractmethod
    def with_chances(self, chances: Floats) -> Matrix:
        """The same, with these in place of its `chances`."""

    def backward_log(self, logs: Floats) -> Floats:
        return self.transposed.forward_log(logs)

    def forward_log(self, logs: Floats) -> Floats:
        if logs.ndim == 1:
            return self.edges.log_sums(logs)
        blocks = slices(logs.shape[1], 1 + _MOST_TERMS // self.entries)
        return np.hstack([self.edges.log_sums(logs[:, block]) for block in blocks])

    def forward_max(self, logs: Floats) -> tuple[Floats, Ints]:
        return self.best_edges.maxima(logs)

    def power(self, steps: int) -> Transition:
        if steps == 1 or self._is_identity:
            return self
        # BLAS squares a matrix at about 16 products a nanosecond. One step takes about a
        # nanosecond an entry, and some microseconds to start.
        worth_squaring = steps * (self.entries + 5000) > self.size**3 // 16
        if steps and worth_squaring and self.size <= MAX_SQUARED_STATES:
            half = self._square.power(steps // 2)
            return Chain.of([half, self]) if steps % 2 else half
        return self._repeated(steps, self.entries)

    @lazy
    def _is_identity(self) -> bool:
        return self.entries == self.size and bool((self.matrix.diagonal() == 1).all())

    @lazy
    def _square(self) -> Matrix:
        return Square(self if isinstance(self, Dense) else Dense(self.matrix.toarray("C")))


class Dense(Matrix):
    def __init__(self, matrix: Floats, logs: Floats | None = None) -> None:
        """Give `logs` too if some chances are too small for `matrix` to hold."""
        self.matrix, self.size = matrix, len(matrix)
        if logs is not None:
            self.logs = logs

    @lazy
    def logs(self) -> Floats:
        return log(self.matrix)

    @property
    def best_logs(self) -> Floats:
        """`best_edges` as a matrix."""
        return self.logs

    @lazy
    def edges(self) -> Edges:  # type: ignore[override]
        return Edges.of(self.logs)

    @lazy
    def chances(self) -> Floats:  # type: ignore[override]
        return self.matrix.ravel()  # type: ignore[no-any-return]

    @lazy
    def rows(self) -> Ints:  # type: ignore[override]
        return np.arange(self.size).repeat(self.size)

    @property
    def thin(self) -> bool:
        """Whether it has so many zeros that a sweep is faster edge by edge."""
        return not self.mixes and self.entries <= max(2 * self.size, self.size**2 / 16)

    @lazy
    def floor(self) -> float:  # type: ignore[override]
        return numerics.least_possible(self.logs)

    @lazy
    def mixes(self) -> bool:  # type: ignore[override]
        return self.chances.item(self.chances.argmin()) >= SAFE

    @lazy
    def transposed(self) -> Dense:  # type: ignore[override]
        return Dense(self.matrix.T, self.logs.T)

    def with_chances(self, chances: Floats) -> Dense:
        return Dense(chances.reshape(self.size, -1))

    def forward(self, beliefs: Array) -> Array:
        return self.matrix.T.dot(beliefs)  # type: ignore[no-any-return]

    def forward_log(self, logs: Floats) -> Floats:
        if logs.ndim == 1 and self.size**2 < FEW:
            return numerics.log_sum(logs[:, None] + self.logs)  # type: ignore[no-any-return]
        if self.entries <= 2 * self.size:
            return super().forward_log(logs)
        shifted, peak = rebase(logs)
        moved = self.forward(np.exp(shifted))
        return np.log(moved) + peak if moved.min() >= CLEAR else super().forward_log(logs)


class Square(Dense):
    """Two steps of a matrix. Each form of it is worked out only when something needs it."""

    def __init__(self, half: Dense) -> None:
        self._half, self.size, self.entries = half, half.size, half.size**2
        self._is_identity = False

    @lazy
    def matrix(self) -> Floats:
        half: Floats = self._half.matrix
        settled = isinstance(self._half, Square) and half is self._half._half.matrix
        if settled:  # so further powers cost neither time nor memory
            return half
        matrix: Floats = half @ half
        matrix /= matrix.sum(axis=1, keepdims=True)  # or rounding would double each time
        return half if (abs(matrix - half) <= 1e-14 * half).all() else matrix

    @lazy
    def floor(self) -> float:  # type: ignore[override]
        exact = self.matrix.min() >= CLEAR or self._half.floor**2 >= TINY
        return numerics.least_positive(self.matrix) if exact else 0.0

    @lazy
    def logs(self) -> Floats:
        if self.floor:
            return log(self.matrix)
        logs = numerics.log_product(self._half.logs, self._half.logs)
        return logs - numerics.log_sum(logs.T)[:, None]  # type: ignore[no-any-return]

    @lazy
    def best_logs(self) -> Floats:
        half = self._half.best_logs
        if compiled := acceleration.compiled_for(self.size, self.entries):
            return compiled.max_square(np.ascontiguousarray(half))  # type: ignore[no-any-return]
        return np.array([(row[:, None] + half).max(axis=0) for row in half])

    @lazy
    def best_edges(self) -> Edges:
        return Edges.of(self.best_logs)


class Sparse(Matrix):
    def __init__(self, matrix: Any) -> None:
        """`matrix` is a scipy sparse matrix with no stored zeros."""
        self._by_target = matrix.T.tocsr()
        self.matrix, self.size, self.entries = self._by_target.T, matrix.shape[0], matrix.nnz
        self.chances, self.rows = self._by_target.data, self._by_target.indices
        self.floor = float(self.chances.min())

    @lazy
    def edges(self) -> Edges:  # type: ignore[override]
        starts, sources = self._by_target.indptr.astype(np.int64), self.rows.astype(np.int64)
        targets = np.arange(self.size).repeat(np.diff(starts))
        return Edges(sources, targets, np.log(self.chances), starts, np.arange(self.entries))

    @lazy
    def transposed(self) -> Sparse:  # type: ignore[override]
        return Sparse(self._by_target)

    def with_chances(self, chances: Floats) -> Sparse:
        by_target = self._by_target.copy()
        by_target.data[:] = chances
        by_target.eliminate_zeros()
        return Sparse(by_target.T)

    def forward(self, beliefs: Array) -> Array:
        return self._by_target @ beliefs  # type: ignore[no-any-return]


def from_matrix(matrix: Any) -> Matrix:
    """Store a numpy or scipy matrix in whichever form moves beliefs faster."""
    size, dense = matrix.shape[0], isinstance(matrix, np.ndarray)
    if size <= 256 or (np.count_nonzero(matrix) if dense else matrix.nnz) > size * size / 20:
        return Dense(matrix if dense else matrix.toarray())
    from scipy.sparse import csr_matrix

    return Sparse(csr_matrix(matrix))
