"""Transitions: operators that move a belief on by a step, and the matrices behind them."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints, slices
from bayes_filter.errors import within
from bayes_filter.frozen import lazy
from bayes_filter.inference import acceleration, numerics
from bayes_filter.inference.numerics import (
    CLEAR,
    FEW,
    LOWEST,
    SAFE,
    TINY,
    least_positive,
    log,
    log_sum,
    rebase,
)


class Edges(NamedTuple):
    """Sorted by target."""

    sources: Ints
    targets: Ints
    logs: Floats  # the log of each one's probability
    starts: Ints  # the edges into state j are starts[j] : starts[j + 1]
    cells: Ints  # each one's place among its matrix's `probabilities`

    @classmethod
    def of(cls, logs: Floats) -> Edges:
        targets, sources = map(np.ascontiguousarray, (-np.inf < logs.T).nonzero())
        starts = targets.searchsorted(np.arange(len(logs) + 1))
        cells = sources * len(logs) + targets
        return cls(sources, targets, logs.take(cells), starts, cells)

    @classmethod
    def none(cls, size: int) -> Edges:
        empty = np.empty(0, np.int64)
        return cls(empty, empty, np.empty(0), np.zeros(size + 1, np.int64), empty)

    def log_sums(self, logs: Floats) -> Floats:
        """For each state, the sum over its edges of probability × source's weight, all in logs."""
        terms = (logs.take(self.sources, axis=0).T + self.logs).T
        if terms.size < FEW or len(terms) <= 2 * len(logs):  # so there are few sums to do
            return self._per_target(np.logaddexp, terms, -np.inf)
        peaks = np.maximum(self._per_target(np.maximum, terms, -np.inf), LOWEST)
        terms -= peaks.take(self.targets, axis=0)
        return log(self._per_target(np.add, np.exp(terms, out=terms), 0.0)) + peaks

    def maxima(self, logs: Floats) -> tuple[Floats, Ints]:
        """The same with the greatest term for the sum, and the first source that gives it."""
        terms = logs[self.sources] + self.logs
        best = self._per_target(np.maximum, terms, -np.inf)
        winners = np.where(terms == best[self.targets], self.sources, len(logs))
        return best, self._per_target(np.minimum, winners, 0)

    def _per_target(self, how: np.ufunc, terms: Array, if_none: float) -> Array:
        entered = self.starts[:-1] < self.starts[1:]
        if np.count_nonzero(entered) == len(entered):
            return how.reduceat(terms, self.starts[:-1])
        results = np.full((len(entered), *terms.shape[1:]), if_none)
        results[entered] = how.reduceat(terms, self.starts[:-1][entered])
        return results


MAX_REPEATED_ENTRIES = 2_000_000_000  # which bounds steps × entries


class Transition(ABC):
    """Only `forward` is required. Smoothing needs `backward_log`, and Viterbi `forward_max`."""

    size: int  # the number of states
    floor = 0.0  # no probability that is truly above zero is below this
    mixes = False  # every state leads to every other, so an underflow is washed out at once

    @abstractmethod
    def forward(self, beliefs: Array) -> Array:
        """Tᵀ · beliefs, as a new array."""

    def forward_log(self, logs: Floats) -> Floats:
        """`forward` in logs. Values of very different sizes move separately, so none is lost."""
        moved = np.full_like(logs, -np.inf)
        while logs.max() > -np.inf:
            shifted, peak = rebase(logs)
            near = shifted >= math.log(SAFE)
            moved = np.logaddexp(moved, log(self.forward(np.exp(shifted) * near)) + peak)
            logs = np.where(near, -np.inf, logs)
        return moved

    def backward_log(self, logs: Floats) -> Floats:
        """T · message, in logs, which carries it backward in time."""
        raise NotImplementedError(f"{type(self).__name__} cannot go backward")

    def forward_max(self, logs: Floats) -> tuple[Floats, Ints]:
        """Max-product in logs: the weight of the best way into each state, and its source."""
        raise NotImplementedError(f"{type(self).__name__} has no max-product")

    def power(self, steps: int) -> Transition:
        """This transition, `steps` times over. The work is done when it is first used."""
        return self._repeated(steps, self.size)

    def _repeated(self, steps: int, entries: int) -> Chain:
        most = max(1, MAX_REPEATED_ENTRIES // max(entries, 1000))
        within(steps, most, f"steps in one leap, for a model of {self.size:,} states,")
        return Chain([(self, steps)], self.size)

    @property
    def runs(self) -> list[tuple[Transition, int]]:
        """The single transitions that this is made of, each with how often it is repeated."""
        return [(self, 1)]


class Chain(Transition):
    """Transitions in order, each repeated some times: the steps of a gap, or a step's actions."""

    def __init__(self, runs: Sequence[tuple[Transition, int]], size: int) -> None:
        self._runs, self.size = [(factor, times) for factor, times in runs if times], size

    @classmethod
    def of(cls, parts: Sequence[Transition]) -> Transition:
        runs = [run for part in parts for run in part.runs]
        return parts[0] if len(parts) == 1 else cls(runs, parts[0].size)

    @property
    def runs(self) -> list[tuple[Transition, int]]:
        return self._runs

    @lazy
    def floor(self) -> float:  # type: ignore[override]
        return math.prod(factor.floor**times for factor, times in self._runs)

    def forward(self, beliefs: Array) -> Array:
        return _through("forward", self._runs, beliefs)

    def forward_log(self, logs: Floats) -> Floats:
        return _through("forward_log", self._runs, logs)

    def backward_log(self, logs: Floats) -> Floats:
        return _through("backward_log", self._runs[::-1], logs)

    def forward_max(self, logs: Floats) -> tuple[Floats, Ints]:
        origins = np.arange(self.size)
        for factor, times in self._runs:
            for _ in range(times):
                logs, sources = factor.forward_max(logs)
                origins = origins[sources]
        return logs, origins


def _through(method: str, runs: Sequence[tuple[Transition, int]], values: Array) -> Array:
    for factor, times in runs:
        for _ in range(times):
            values = getattr(factor, method)(values)
    return values if runs else values.copy()


MAX_SQUARED_STATES = 1024  # above this a power of T is taken one step at a time
_MOST_TERMS = 1 << 18  # in memory at once, for a batch of beliefs


class Matrix(Transition):
    """A transition whose entries are stored. `matrix[i, j]` is P(j next | i now)."""

    matrix: Any
    edges: Edges
    transposed: Matrix
    probabilities: Floats  # the stored entries, in a flat array
    rows: Ints  # the row of each
    is_memoryless = False  # whether the next state owes nothing to this one

    @lazy
    def entries(self) -> int:
        """How many are not zero."""
        return int(np.count_nonzero(self.probabilities))

    @property
    def best_edges(self) -> Edges:
        """What Viterbi moves by: the weight of the best single path from state to state."""
        return self.edges

    @abstractmethod
    def with_probabilities(self, probabilities: Floats) -> Matrix:
        """The same, with these in place of its `probabilities`."""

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
        """Give `logs` too if some probabilities are too small for `matrix` to hold."""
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
    def probabilities(self) -> Floats:  # type: ignore[override]
        return self.matrix.ravel()  # type: ignore[no-any-return]

    @lazy
    def rows(self) -> Ints:  # type: ignore[override]
        return np.arange(self.size).repeat(self.size)

    @property
    def thin(self) -> bool:
        """Whether it has so many zeros that a step is faster edge by edge."""
        return not self.mixes and self.entries <= max(2 * self.size, self.size**2 / 16)

    @lazy
    def floor(self) -> float:  # type: ignore[override]
        return numerics.least_possible(self.logs)

    @lazy
    def mixes(self) -> bool:  # type: ignore[override]
        return self.probabilities.item(self.probabilities.argmin()) >= SAFE

    @lazy
    def is_memoryless(self) -> bool:  # type: ignore[override]
        return self.size > 1 and bool((self.matrix == self.matrix[0]).all())

    @lazy
    def transposed(self) -> Dense:  # type: ignore[override]
        return Dense(self.matrix.T, self.logs.T)

    def with_probabilities(self, probabilities: Floats) -> Dense:
        return Dense(probabilities.reshape(self.size, -1))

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
        if acceleration.use_compiled(self.size, self.entries):
            from bayes_filter.inference.compiled.max_product import max_square

            return max_square(np.ascontiguousarray(half))
        return np.array([(row[:, None] + half).max(axis=0) for row in half])

    @lazy
    def best_edges(self) -> Edges:
        return Edges.of(self.best_logs)


class Sparse(Matrix):
    def __init__(self, matrix: Any) -> None:
        """`matrix` is a scipy sparse matrix with no stored zeros."""
        self._by_target = matrix.T.tocsr()
        self.matrix, self.size, self.entries = self._by_target.T, matrix.shape[0], matrix.nnz
        self.probabilities, self.rows = self._by_target.data, self._by_target.indices
        self.floor = float(self.probabilities.min())

    @lazy
    def edges(self) -> Edges:  # type: ignore[override]
        starts, sources = self._by_target.indptr.astype(np.int64), self.rows.astype(np.int64)
        targets = np.arange(self.size).repeat(np.diff(starts))
        return Edges(sources, targets, np.log(self.probabilities), starts, np.arange(self.entries))

    @lazy
    def transposed(self) -> Sparse:  # type: ignore[override]
        return Sparse(self._by_target)

    def with_probabilities(self, probabilities: Floats) -> Sparse:
        by_target = self._by_target.copy()
        by_target.data[:] = probabilities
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


class Forgetting:
    """Makes moves forget in their last step alone, so never across a gap."""

    def __init__(self, share: float, prior: Array) -> None:
        self._share, self._prior = share, prior
        self._made: dict[Transition, Transition] = {}  # so that moves that end alike share one

    def __call__(self, move: Transition) -> Transition:
        if not self._share:
            return move
        *earlier, (last, times) = move.runs
        own = self._made.get(last) or self._made.setdefault(last, self._after(last))
        return own if move is last else Chain([*earlier, (last, times - 1), (own, 1)], move.size)

    def _after(self, move: Transition) -> Transition:
        """A full matrix takes the blend into its entries if floats can hold it. That is faster."""
        forgetful = Forgetful(move, self._share, self._prior)
        if isinstance(move, Dense) and forgetful.floor >= TINY:
            return Dense((1 - self._share) * move.matrix + self._share * self._prior)
        return forgetful


class Forgetful(Transition):
    """(1 - share) · T + share · prior, with no matrix of its own, so a sparse T stays sparse.

    `prior` may have several axes, for beliefs on a grid, and may broadcast along some.
    """

    def __init__(self, move: Transition, share: float, prior: Array) -> None:
        self.move, self.size, self._share, self._prior = move, move.size, share, prior

    @lazy
    def floor(self) -> float:  # type: ignore[override]
        kept = (1 - self._share) * self.move.floor if self._share < 1 else 1.0
        return min(kept, self._share * least_positive(self._prior))

    def forward(self, beliefs: Array) -> Array:
        totals = beliefs.sum(axis=tuple(range(self._prior.ndim)))
        moved = self.move.forward(beliefs)
        moved *= 1 - self._share
        moved += np.multiply.outer(self._prior, self._share * totals)
        return moved

    def forward_log(self, logs: Floats) -> Floats:
        kept = self.move.forward_log(logs) + log(1 - self._share)
        return np.logaddexp(kept, np.add.outer(self._jumps, log_sum(logs)))  # type: ignore[no-any-return]

    def forward_max(self, logs: Floats) -> tuple[Floats, Ints]:
        (best, sources), jumped = self._either_way.maxima(logs), logs.max() + self._jumps
        return np.maximum(best, jumped), np.where(best >= jumped, sources, logs.argmax())

    def backward_log(self, logs: Floats) -> Floats:
        kept = self.move.backward_log(logs) + log(1 - self._share)
        return np.logaddexp(kept, log_sum(logs + self._jumps))  # type: ignore[no-any-return]

    @lazy
    def _either_way(self) -> Edges:
        """To Viterbi a move and a jump between the same two states are one way, so they add."""
        if not isinstance(self.move, Matrix):
            raise NotImplementedError("Viterbi can forget only after a matrix")
        edges = self.move.edges
        both = np.logaddexp(edges.logs + log(1 - self._share), self._jumps[edges.targets])
        return edges._replace(logs=both)

    @lazy
    def _jumps(self) -> Floats:
        """The log of the probability to land in each state by forgetting."""
        return log(self._share) + log(self._prior)
