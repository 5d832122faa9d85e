"""Seconds from a recording's start, as labels, plots and `--between` count them.

A *moment* is nanoseconds on the recording's clock. Data with neither times nor a period has only
its steps' numbers, from 1, which then stand for both moments and seconds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.model.channels import SECOND
from bayes_filter.model.readings import Readings
from bayes_filter.offline.steps import step_bounds


@dataclass(frozen=True)
class StepTimes:
    """The moments at which one sequence's steps begin and end."""

    begins: Ints
    ends: Ints
    origin: int | None  # the moment of 0 seconds; None if the moments are steps' numbers

    @classmethod
    def of(cls, readings: Readings, period: int | None) -> "StepTimes":
        if bounds := step_bounds(readings, period):
            return cls(*bounds, int(bounds[0][0]) if readings.origin is None else readings.origin)
        numbers = np.arange(1, readings.count + 1)
        return cls(numbers, numbers, None)

    def seconds(self, moments: Array) -> Floats:
        return moments.astype(float) if self.origin is None else (moments - self.origin) / SECOND


class Between(NamedTuple):
    """The part of a recording to show, in seconds. It includes both ends."""

    start: float = -np.inf
    end: float = np.inf

    def overlaps(self, starts: Floats, ends: Floats) -> Bools:
        return (ends >= self.start) & (starts <= self.end)

    def holds(self, seconds: Floats) -> Bools:
        return self.overlaps(seconds, seconds)


WHOLE = Between()


class Stretches(NamedTuple):
    """Spans of time in order of their starts, each with something to say of it."""

    starts: Array
    ends: Array
    texts: Array

    @classmethod
    def joined(cls, parts: "Sequence[Stretches]") -> "Stretches":
        if not parts:
            return cls(np.empty(0), np.empty(0), np.empty(0, object))
        whole = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return whole.only(whole.starts.argsort(kind="stable"))

    def only(self, which: Bools | Ints) -> "Stretches":
        return Stretches(*(each[which] for each in self))
