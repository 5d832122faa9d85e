"""Transitions move beliefs: forward, backward and by max-product."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.errors import within
from bayes_filter.inference.incoming import Incoming
from bayes_filter.inference.max_product import MaxProduct
from bayes_filter.inference.numerics import FEW, SAFE, least_possible, log, log_sum, rebase

MAX_SQUARED_STATES = 1024  # above this a power of T is taken one step at a time
MAX_REPEATED_ENTRIES = 2_000_000_000  # which bounds steps × entries


class Transition(ABC):
    size: int  # the number of states
    floor: float  # no entry that is truly above zero is below this
    mixes: bool  # every state leads to every other, so an underflow is washed out at once
    thin = False  # most moves are impossible, so logs go entry by entry
    stay = 0.0  # the highest chance of not moving, where that is known
    cost: float  # rough nanoseconds to move one belief of a batch

    @abstractmethod
    def forward(self, beliefs: Floats) -> Floats:
        """Tᵀ · beliefs, as a new array."""

    @abstractmethod
    def forward_log(self, logs: Floats) -> Floats:
        """The same in logs, exact however small the terms."""

    @abstractmethod
    def forward_max(self, logs: Floats) -> Floats:
        """The log-weight of the best way into each state."""

    @property
    @abstractmethod
    def reversed(self) -> Transition:
        """The transpose, which carries messages backward in time."""

    def best_into(self, targets: Ints) -> Floats:
        """The log-weight of the best way from each state to each target: states × targets."""
        ends = np.full((self.size, len(targets)), -np.inf)
        ends[targets, np.arange(len(targets))] = 0.0
        return self.reversed.forward_max(ends)


class Matrix(Transition):
    """A transition whose entries are stored. `matrix[i, j]` is P(j next | i now)."""

    matrix: Any
    entries: int

    @property
    @abstractmethod
    def _incoming(self) -> Incoming: ...

    @property
    @abstractmethod
    def _square(self) -> Dense: ...

    @cached_property
    def nonzero(self) -> tuple[Ints, Ints, Floats]:
        """The source, target and probability of each move that is possible."""
        sources, targets = self.matrix.nonzero()
        return sources, targets, np.asarray(self.matrix[sources, targets]).ravel()

    def forward_log(self, logs: Floats) -> Floats:
        if self.entries <= 2 * self.size or self.entries * logs[0].size < FEW:
            return self._incoming.reduce(logs, log_sum)
        shifted, peak = rebase(logs)
        moved = log(self.forward(np.exp(shifted, out=shifted)))
        # The fast product is exact wherever it came out well clear of underflow.
        doubtful = moved < -650.0
        moved += peak
        if doubtful.any():
            self._incoming.redo(logs, log_sum, moved, doubtful)
        return moved

    def forward_max(self, logs: Floats) -> Floats:
        return self._incoming.reduce(logs, np.maximum.reduce)

    def power(self, steps: int) -> Transition:
        """This transition, `steps` times over."""
        if steps == 1 or (self.entries == self.size and (self.matrix.diagonal() == 1).all()):
            return self
        if steps * self.entries > self.size**3 and self.size <= MAX_SQUARED_STATES:
            half = self._square.power(steps // 2)
            return Chain([half, self]) if steps % 2 else half
        most = max(1, MAX_REPEATED_ENTRIES // self.entries)
        within(steps, most, f"steps in one leap, for a model of {self.size:,} states,")
        return Chain([self] * steps, self.size)


class Dense(Matrix):
    def __init__(
        self, matrix: Floats, logs: Floats | None = None, best: Callable[[], Floats] | None = None
    ) -> None:
        """A power of T has `logs` that `matrix` cannot hold, and a `best` path between states."""
        self.matrix = matrix
        self.logs = log(matrix) if logs is None else logs
        self._find_best = best
        self._transposed = np.ascontiguousarray(matrix.T)
        self.size = len(matrix)
        self.entries = int(np.count_nonzero(self.logs > -np.inf))
        self.floor = least_possible(self.logs)
        self.mixes = self.entries == matrix.size and self.floor >= SAFE
        self.stay = float(matrix.diagonal().max())
        self.thin = 4 * self.entries < matrix.size
        self.cost = 0.04 * matrix.size

    def forward(self, beliefs: Floats) -> Floats:
        if beliefs.flags.c_contiguous:
            return self._transposed.dot(beliefs)  # type: ignore[no-any-return]
        if beliefs.flags.f_contiguous:
            return beliefs.T.dot(self.matrix).T  # type: ignore[no-any-return]  # keeps memory order
        return self._transposed @ beliefs

    def forward_max(self, logs: Floats) -> Floats:
        return self._best.forward(logs)

    def best_into(self, targets: Ints) -> Floats:
        return self._best.into(targets)

    @cached_property
    def reversed(self) -> Dense:
        return Dense(self._transposed, self.logs.T, lambda: self._best.weights.T)

    @cached_property
    def _best(self) -> MaxProduct:
        return MaxProduct(self._find_best() if self._find_best else self.logs, self.thin)

    @cached_property
    def _incoming(self) -> Incoming:
        return Incoming.of(self.logs)

    @cached_property
    def _square(self) -> Dense:
        logs = self.forward_log(self.logs.T)
        logs = (logs - log_sum(logs)).T  # or rounding in the row sums would double each time
        return Dense(np.exp(logs), logs, lambda: self.forward_max(self._best.weights.T).T)


class Sparse(Matrix):
    def __init__(self, matrix: Any) -> None:
        """`matrix` is a scipy sparse matrix with no stored zeros."""
        self._transposed = matrix.T.tocsr()
        self.matrix = self._transposed.T
        self.size = matrix.shape[0]
        self.entries = matrix.nnz
        self.floor = float(self._transposed.data.min())
        self.mixes, self.thin = False, True
        self.stay = float(self._transposed.diagonal().max())
        self.cost = float(self.entries)

    def forward(self, beliefs: Floats) -> Floats:
        return self._transposed @ beliefs  # type: ignore[no-any-return]

    @cached_property
    def reversed(self) -> Sparse:
        return Sparse(self._transposed)

    @cached_property
    def _incoming(self) -> Incoming:
        rows = self._transposed
        return Incoming(np.diff(rows.indptr), rows.indices, np.log(rows.data))

    @cached_property
    def _square(self) -> Dense:
        return Dense(self.matrix.toarray())._square


class Composite(Transition):
    """A transition made of others."""

    @abstractmethod
    def _by_parts(self, move: str, values: Floats) -> Floats:
        """Apply the parts' methods of that name."""

    def forward(self, beliefs: Floats) -> Floats:
        return self._by_parts("forward", beliefs)

    def forward_log(self, logs: Floats) -> Floats:
        return self._by_parts("forward_log", logs)

    def forward_max(self, logs: Floats) -> Floats:
        return self._by_parts("forward_max", logs)


class Chain(Composite):
    """Several transitions in order: a step's actions, or the steps of a gap."""

    def __init__(self, links: Sequence[Transition], size: int | None = None) -> None:
        self._links = links
        self.size = size or links[0].size
        self.floor = math.prod(link.floor for link in links)
        self.mixes = bool(links) and all(link.mixes for link in links)
        self.cost = sum(link.cost for link in links)

    def _by_parts(self, move: str, values: Floats) -> Floats:
        for link in self._links:
            values = getattr(link, move)(values)
        return values if self._links else values.copy()

    @cached_property
    def reversed(self) -> Chain:
        return Chain([link.reversed for link in self._links[::-1]], self.size)


def in_order(links: Sequence[Transition]) -> Transition:
    return links[0] if len(links) == 1 else Chain(links)


def from_matrix(matrix: Any) -> Matrix:
    """Store a numpy or scipy matrix in whichever form moves beliefs faster."""
    size = matrix.shape[0]
    dense = isinstance(matrix, np.ndarray)
    entries = np.count_nonzero(matrix) if dense else matrix.nnz
    if size <= 256 or entries > size * size / 20:
        return Dense(matrix if dense else matrix.toarray())
    from scipy.sparse import csr_matrix

    return Sparse(csr_matrix(matrix))
