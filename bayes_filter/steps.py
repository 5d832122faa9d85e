"""The rules of time: which step a stamp falls in, and how a step's readings combine.

`place` applies them to a whole recording, and the tracker applies them to its window.
Times are integer nanoseconds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Ints
from bayes_filter.errors import within
from bayes_filter.model.inputs import SECOND, STATISTICS, Inputs, Sensor
from bayes_filter.model.readings import Column, Readings, set_aside
from bayes_filter.sensors import Encoded

MAX_DELAY = 2.0  # seconds, by default
WILD = 60 * SECOND  # a lone stamp this far out is a fault, not a leap
LOOP = 3  # this many stamps in a row from the past mean that a bag has started again
MAX_HELD_STEPS = 50_000_000


def period_end(stamp: Any, period: int) -> Any:
    """The end of the step that a stamp falls in. The end itself belongs to the next step."""
    return (stamp // period + 1) * period


def expiry(sensor: Sensor, heard: Any) -> Any:
    """The last moment at which a sensor heard then is not stale, and its reading still holds."""
    return heard + (sensor.timeout_ns or 1 << 62)


def combine(sensor: Sensor, values: Array, starts: Ints) -> Encoded:
    """One reading for each step, whose own readings begin at `starts`."""
    counts = np.diff(starts, append=len(values))
    if sensor.per_step not in STATISTICS:
        return Encoded(values[starts + counts - 1])
    with np.errstate(invalid="ignore", over="ignore"):
        if sensor.per_step in ("min", "max"):
            extreme = np.minimum if sensor.per_step == "min" else np.maximum
            return sensor.kind.encode_all(extreme.reduceat(values, starts))
        # Measured from the step's first reading, a constant has exactly its own mean.
        first = np.nan_to_num(values[starts], posinf=0, neginf=0)
        offsets = values - first.repeat(counts)
        means = np.add.reduceat(offsets, starts) / counts
        if sensor.per_step == "mean":
            return sensor.kind.encode_all(first + means)
        squares = np.add.reduceat((offsets - means.repeat(counts)) ** 2, starts)
        return sensor.kind.encode_all(np.sqrt(squares / counts))


@dataclass(frozen=True)
class Feed:
    """A topic's messages, or a table's rows, in the order they came."""

    stamps: Ints
    columns: Mapping[str, Column]  # whose "steps" are still message numbers


def place(inputs: Inputs, feeds: Sequence[Feed], trigger: Feed | None = None) -> Readings:
    """Put stamped readings into steps, by the period or else by the `trigger` feed."""
    period = inputs.period
    if period is None:
        assert trigger
        ends = np.sort(trigger.stamps)
    else:
        ends = _distinct([period_end(feed.stamps, period) for feed in feeds])

    columns = {}
    for feed in feeds:
        if feed is trigger:  # its readings stay with their own message, even among equal stamps
            steps = feed.stamps.argsort(kind="stable").argsort()
        else:
            steps = ends.searchsorted(feed.stamps, "left" if period is None else "right")
        for name, column in feed.columns.items():
            placed = Column(column.values, steps[column.at()], feed.stamps[column.at()])
            columns[name] = _gather(name, inputs.channels[name], placed, len(ends))

    holding = [name for name in columns if inputs.channels[name].per_step == "hold"]
    shown = None
    if period is not None and holding:
        held = [_held_ends(inputs.channels[n], columns[n], ends, period) for n in holding]
        written, ends = ends, _distinct([ends, *held])
        shown = ends.searchsorted(written)
        columns = {n: Column(c.values, shown[c.at()], c.stamps) for n, c in columns.items()}
    for name in holding:
        columns[name] = _hold(inputs.channels[name], columns[name], ends)

    spans = None if period is None else np.diff(ends, prepend=ends[:1] - period) // period
    start = min(int(feed.stamps.min()) for feed in feeds if len(feed.stamps))
    gaps = spans is not None and spans.max() > 1
    return Readings(len(ends), columns, ends, start, spans if gaps else None, shown)


def _distinct(times: Sequence[Ints]) -> Ints:
    merged = np.sort(np.concatenate(times), kind="stable")  # fast on runs that are in order
    return merged[np.diff(merged, prepend=merged[:1] - 1) > 0]


def _gather(name: str, sensor: Sensor, column: Column, steps: int) -> Column:
    """Put a channel's readings in stamp order, and combine those that share a step."""
    assert column.stamps is not None
    column = column.only(column.stamps.argsort(kind="stable"))
    if after := int((column.at() == steps).sum()):
        set_aside(name, after, "stamped after the trigger's last message, so in no step")
        column = column.only(column.at() < steps)
    if not len(column.values):
        return Column(sensor.kind.gather([]), column.steps, column.stamps)
    if sensor.per_step == "all":
        return column
    starts = np.flatnonzero(np.diff(column.at(), prepend=-1))
    combined = combine(sensor, column.values, starts)
    if combined.bad:
        set_aside(name, combined.bad, combined.problem)
    last = column.only(np.append(starts[1:], len(column.values)) - 1)
    if combined.usable is not None:
        last = last.only(combined.usable)
    return Column(combined.readings, last.steps, last.stamps)


def _ranges(firsts: Ints, counts: Ints) -> Ints:
    """first, first + 1, … for each, one range after another."""
    return (firsts - (counts.cumsum() - counts)).repeat(counts) + np.arange(counts.sum())  # type: ignore[no-any-return]


def _held_ends(sensor: Sensor, column: Column, ends: Ints, period: int) -> Ints:
    """The ends of the steps that a held reading reaches, though no message falls in them."""
    own = ends[column.at()]
    until = np.minimum(np.append(own[1:], ends[-1])[: len(own)], expiry(sensor, column.stamps))
    counts = np.maximum((until - own) // period, 0)
    within(int(counts.sum()), MAX_HELD_STEPS, "steps that hold a reading for want of a 'timeout'")
    return _ranges(own // period + 1, counts) * period


def _hold(sensor: Sensor, column: Column, ends: Ints) -> Column:
    """Repeat each reading in the steps that follow, until it is replaced or times out."""
    own = column.at()
    expired = ends.searchsorted(expiry(sensor, column.stamps), "right")
    counts = np.maximum(np.minimum(np.append(own[1:], len(ends))[: len(own)], expired) - own, 1)
    repeated = column.only(np.arange(len(own)).repeat(counts))
    steps = _ranges(own, counts)
    return Column(repeated.values, steps, repeated.stamps, steps > repeated.at())
