"""A transition's non-zero entries, arranged for arithmetic in logs."""

from collections.abc import Callable

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints, slices

_BLOCK = 1 << 16  # elements worked on at once

Combine = Callable[[Floats], Floats]  # over the first axis
Group = tuple[Ints, Ints, Floats]  # targets; their sources and log-weights, as rank × target


class Incoming:
    """For each state, the states that lead to it and the log-weights of those moves.

    States with a like number of predecessors share one padded rectangle, so a hub
    that everything leads to does not widen the others.
    """

    def __init__(self, counts: Ints, sources: Ints, weights: Floats) -> None:
        """`sources` and `weights` list the entries target by target, `counts` to each."""
        self._groups: list[Group] = []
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
        self._one_rectangle = len(self._groups[0][0]) == len(counts) and counts.max() <= 16

    @classmethod
    def of(cls, logs: Floats) -> "Incoming":
        targets, sources = np.nonzero(-np.inf < logs.T)
        return cls(np.bincount(targets, minlength=len(logs)), sources, logs[sources, targets])

    def reduce(self, logs: Floats, how: Combine) -> Floats:
        """For each target, `how` of logs[source] + weight over its sources."""
        if self._one_rectangle and logs.size <= _BLOCK:
            return _combined(logs, how, *self._groups[0][1:])
        return self._fill(logs, how, np.full_like(logs, -np.inf), self._groups)

    def redo(self, logs: Floats, how: Combine, out: Floats, doubtful: Bools) -> None:
        """The same into `out`, for those targets that are doubtful in any belief."""
        wanted = doubtful if doubtful.ndim == 1 else np.logical_or.reduce(doubtful, axis=1)
        if wanted.sum() * 2 > len(wanted):
            out[:] = self.reduce(logs, how)
        else:
            self._fill(logs, how, out, [_only(group, wanted[group[0]]) for group in self._groups])

    @staticmethod
    def _fill(logs: Floats, how: Combine, out: Floats, groups: list[Group]) -> Floats:
        for targets, sources, weights in groups:
            width = max(1, _BLOCK // logs[0].size // len(sources))
            for block in slices(len(targets), width):
                out[targets[block]] = _combined(logs, how, sources[:, block], weights[:, block])
        return out


def _only(group: Group, wanted: Bools) -> Group:
    targets, sources, weights = group
    return targets[wanted], sources[:, wanted], weights[:, wanted]


def _combined(logs: Floats, how: Combine, sources: Ints, weights: Floats) -> Floats:
    terms = logs.take(sources, axis=0)
    terms += weights if logs.ndim == 1 else weights[:, :, None]
    return how(terms) if len(terms) > 1 else terms[0]
