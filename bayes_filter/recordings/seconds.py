"""Seconds from a recording's start: the one axis that plots show and labels are given on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayes_filter.arrays import Ints
from bayes_filter.model.readings import Readings


def step_bounds(readings: Readings, period: int | None) -> tuple[Ints, Ints] | None:
    """When each step begins and ends, in nanoseconds; None if there is no telling.

    With no period a step is one moment. With no times, the steps follow each other from 0.
    """
    if period is None:
        return None if readings.ends is None else (readings.ends, readings.ends)
    ends = (np.arange(readings.count) + 1) * period if readings.ends is None else readings.ends
    # The first step may have been under way when the recording began.
    first = (readings.start or 0) if readings.origin is None else readings.origin
    return np.clip(first, ends - period, ends - 1), ends


def end_to_end(
    sequences: Sequence[Readings], period: int | None, earlier: Sequence[Readings] = ()
) -> list[Readings]:
    """Give each sequence of one recording its `origin`, so that its seconds go on from the last's.

    `earlier` is the recording up to the first row of these, if they are only a part of it.
    """
    first, *later = sequences
    origin = (first.start or 0) if first.origin is None else first.origin
    if earlier and first.ends is None:
        origin = -(earlier[0].count - 1) * (period or 0)
    elif earlier:
        origin = end_to_end(earlier, period)[-1].origin or 0
    placed = [replace(first, origin=origin)]
    for readings in later:
        if readings.ends is not None and (ends := placed[-1].ends) is not None:
            elapsed = int(ends[-1]) - origin
            origin = int(readings.ends[0]) - (period or _pause(ends)) - elapsed
        placed.append(replace(readings, origin=origin))
    return placed


def _pause(moments: Ints) -> int:
    """With no period, the next sequence follows after as long as the last step took."""
    return int(moments[-1] - moments[-2:][0])
