"""Max-product with a dense matrix, in logs. BLAS has no routine for it."""

from functools import cached_property

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference.incoming import Incoming

FUSED = 16  # from this many states on, one compiled loop beats a numpy call per state
_AT_ONCE = 1 << 15  # up to this many terms are all written out
_DEPTH = 250.0  # nats


class MaxProduct:
    def __init__(self, weights: Floats, thin: bool) -> None:
        """`weights[i, j]` is the log-weight of the best way from i to j; if `thin`, mostly -inf."""
        self.weights, self._thin = weights, thin
        self._fused = len(weights) >= FUSED and not thin

    def forward(self, logs: Floats) -> Floats:
        """The best way into each state, for a batch whose logs are at most 0."""
        if logs.size * len(logs) <= _AT_ONCE:
            return np.maximum.reduce(logs[:, None] + self.weights[:, :, None])  # type: ignore[no-any-return]
        if self._thin:
            return self._incoming.reduce(logs, np.maximum.reduce)
        if self._fused:
            return self._as_distance(logs)
        best: Floats = logs[0] + self.weights[0, :, None]
        term = np.empty_like(best)
        for source, weights in zip(logs[1:], self.weights[1:, :, None], strict=True):
            np.maximum(best, np.add(source, weights, out=term), out=best)
        return best

    def into(self, targets: Ints) -> Floats:
        """The weights into these targets: states × targets."""
        if self._fused:
            return self._by_target.take(targets, axis=0).T
        return self.weights.take(targets, axis=1, mode="clip")

    def _as_distance(self, logs: Floats) -> Floats:
        """If no x + w is negative, the greatest is the Chebyshev distance from x to -w.

        So logs and weights are raised to -_DEPTH at the least, and 2 × _DEPTH is added. A result
        that comes out above -_DEPTH owes nothing to what was raised.
        """
        from scipy.spatial.distance import cdist

        raised = np.maximum(logs, -_DEPTH) if logs.min() < -_DEPTH else logs
        best: Floats = cdist(raised.T, self._opposites, "chebyshev").T
        best -= 2 * _DEPTH
        if best.min() < 1 - _DEPTH:
            self._incoming.redo(logs, np.maximum.reduce, best, best < 1 - _DEPTH)
        return best

    @cached_property
    def _by_target(self) -> Floats:
        return np.ascontiguousarray(self.weights.T)

    @cached_property
    def _opposites(self) -> Floats:
        return -2 * _DEPTH - np.maximum(self._by_target, -_DEPTH)

    @cached_property
    def _incoming(self) -> Incoming:
        return Incoming.of(self.weights)
