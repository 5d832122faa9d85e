"""A transition's non-zero entries, arranged for arithmetic in logs."""

from collections.abc import Callable

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints

_BLOCK = 1 << 20  # elements worked on at once


class Incoming:
    """For each state, the states that lead to it and the log-weights of those moves.

    States with a like number of predecessors share one padded rectangle, so a hub
    that everything leads to does not widen the others.
    """

    def __init__(self, counts: Ints, sources: Ints, weights: Floats) -> None:
        """`sources` and `weights` list the entries target by target, `counts` to each."""
        self._groups: list[tuple[Ints, Ints, Floats]] = []
        starts = np.cumsum(counts) - counts
        magnitude = np.frexp(counts)[1]
        if counts.max() * len(counts) <= 2 * len(sources):
            magnitude[:] = 1
        for group in np.unique(magnitude[counts > 0]):
            targets = np.flatnonzero((magnitude == group) & (counts > 0))
            rank = np.arange(counts[targets].max())[:, None]
            real = rank < counts[targets]
            entry = np.where(real, starts[targets] + rank, 0)
            self._groups.append((targets, sources[entry], np.where(real, weights[entry], -np.inf)))

    @classmethod
    def of(cls, logs: Floats) -> "Incoming":
        targets, sources = np.nonzero(-np.inf < logs.T)
        return cls(np.bincount(targets, minlength=len(logs)), sources, logs[sources, targets])

    def reduce(
        self, logs: Floats, how: Callable[[Floats], Floats], out: Floats, only: Bools | None = None
    ) -> Floats:
        """Fill `out` with `how` of logs[source] + weight over each target's sources."""
        for targets, sources, weights in self._groups:
            if only is not None and not (wanted := only[targets]).all():
                targets, sources, weights = targets[wanted], sources[:, wanted], weights[:, wanted]
            width = max(1, _BLOCK // (len(sources) * logs[0].size))
            for start in range(0, len(targets), width):
                block = slice(start, start + width)
                terms = logs.take(sources[:, block], axis=0)
                terms += weights[:, block] if logs.ndim == 1 else weights[:, block, None]
                out[targets[block]] = how(terms) if len(terms) > 1 else terms[0]
        return out
