"""Seconds from a recording's start, as labels, plots and `--between` count them.

A *moment* is nanoseconds on the recording's clock. Data with neither times nor a period has only
its steps' numbers, from 1, which then stand for both moments and seconds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.errors import DataError
from bayes_filter.model.channels import SECOND
from bayes_filter.model.readings import Readings
from bayes_filter.offline.options import Options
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

    @classmethod
    def read(
        cls,
        given: Sequence[object] | None,
        sequences: Sequence[Readings],
        period: int | None,
        options: Options,
    ) -> "Between":
        """From two times, in any form that a labels file takes."""
        if given is None:
            return cls()
        from bayes_filter.offline.labels import in_seconds  # which loads pandas

        first, last = StepTimes.of(sequences[0], period), StepTimes.of(sequences[-1], period)
        asked = f"between {' and '.join(map(str, given))}"
        try:
            if first.origin is None:
                start, end = map(float, map(str, given))
            else:
                ((start, end, _),) = in_seconds([(*given, "shown")], sequences, period, options)
        except DataError as error:
            raise DataError(f"{asked}: {str(error).removeprefix('labels:1: ')}") from None
        except ValueError:
            raise DataError(f"{asked}: the data has no times, so give two steps' numbers") from None
        (begin,), (finish,) = first.seconds(first.begins[:1]), last.seconds(last.ends[-1:])
        if not (begin <= end and start <= min(end, finish)):
            raise DataError(f"nothing is {asked}; the recording runs from {begin:g} to {finish:g}")
        return cls(start, end)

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
