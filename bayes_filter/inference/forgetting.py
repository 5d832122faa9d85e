"""A transition after which a share of the belief goes back to the prior."""

from __future__ import annotations

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.inference.edges import Edges
from bayes_filter.inference.matrices import Dense, Matrix
from bayes_filter.inference.numerics import TINY, least_positive, log, log_sum
from bayes_filter.inference.operators import Chain, Transition
from bayes_filter.lazy import lazy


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
        """The log of the chance to land in each state by forgetting."""
        return log(self._share) + log(self._prior)
