"""The step of the forward algorithm, for many lanes and a stretch of times."""

from typing import NamedTuple

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference.arithmetic import Logs
from bayes_filter.inference.lanes import Lanes, Which
from bayes_filter.inference.moves import Links, Moves

_STRIDE = 16  # steps from one rescaling to the next, at most
_FALL = 140.0  # nats that a belief's total may fall in that time


class Course(NamedTuple):
    """A sequence, cut into lanes."""

    lanes: Lanes
    moves: Moves
    logs: Floats  # state × column: log-likelihoods that peak at 0
    columns: Ints  # time × lane


class Stretch(NamedTuple):
    """What some steps came to. Its beliefs are normalised only now and then, and at its end."""

    before: list[Floats]  # for each time, the beliefs that met its readings
    after: Floats  # state × time × lane: the same, weighed by the readings
    end: Floats  # the beliefs that go on to the next step
    scales: Floats  # time × lane: the logs of the factors that were divided out
    fall: float  # the furthest that a total fell before it was rescaled, in nats


class Stepper:
    def __init__(self, course: Course, arithmetic: Logs) -> None:
        self._course, self.arithmetic, self._stride = course, arithmetic, _STRIDE
        self._in_rows = arithmetic.in_rows(course.moves.default)
        table = arithmetic.from_logs(course.logs)
        self._table = np.ascontiguousarray(table.T) if self._in_rows else table

    def batch(self, logs: Floats) -> Floats:
        """Beliefs in this arithmetic and its order in memory."""
        return np.array(self.arithmetic.from_logs(logs), order="F" if self._in_rows else "C")

    def store(self) -> Floats:
        """Room for a belief per step in that order: state × time × lane."""
        lanes = self._course.lanes
        if self._in_rows:
            return np.empty((lanes.length, lanes.count, lanes.states)).transpose(2, 0, 1)
        return np.empty((lanes.length, lanes.states, lanes.count)).swapaxes(0, 1)

    def advance(self, links: Links, times: slice, which: Which, beliefs: Floats) -> Stretch:
        """Rescale only now and then, but start again more warily if beliefs fall too far."""
        stretch = self._steps(links, times, which, beliefs)
        while stretch.fall > _FALL and self._stride > 1:
            self._stride //= 4
            stretch = self._steps(links, times, which, beliefs)
        if stretch.fall < _FALL / 5:
            self._stride = min(4 * self._stride, _STRIDE)
        self.arithmetic.watch(stretch.after)
        return stretch

    def _steps(self, links: Links, times: slice, which: Which, beliefs: Floats) -> Stretch:
        after = self._likelihoods(self._course.columns[times, which])
        scales = np.zeros(after.shape[1:])
        steps = list(zip(after.swapaxes(0, 1), links.during(times, which), scales, strict=True))
        way = -1 if links.backward else 1
        weigh, move, before = self.arithmetic.weigh, self.arithmetic.move, []
        for done, (weights, link, scale) in enumerate(steps[::way], 1):
            before.append(beliefs)
            weigh(weights, beliefs, out=weights)
            if done % self._stride == 0 or done == len(steps):
                scale[:] = self.arithmetic.rescale(weights)
            beliefs = move(link, weights)
        return Stretch(before[::way], after, beliefs, scales, -scales.min())

    def _likelihoods(self, columns: Ints) -> Floats:
        if self._in_rows:
            return self._table.take(columns, axis=0, mode="clip").transpose(2, 0, 1)
        return self._table.take(columns, axis=1, mode="clip")
