"""A recording's stamped readings -> steps, and the steps' seconds from its start.

A *moment* is nanoseconds on the recording's clock. Data with neither times nor a period has only
its steps' numbers, from 1, which then stand for both moments and seconds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints, ranges
from bayes_filter.errors import DataError, listing, within
from bayes_filter.model.channels import SECOND, Channel
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.readings import Column, Readings, set_aside
from bayes_filter.model.steps import LONG_AGO, MAX_FOLLOWED, NO_STD, combine, expiry, period_end
from bayes_filter.names import text_of

MAX_HELD_STEPS = 50_000_000


@dataclass(frozen=True, eq=False)
class TimeSeries:
    """A topic's messages, or a table's rows, in the order they came."""

    stamps: Ints
    columns: Mapping[str, Column]  # whose "steps" are still message numbers
    is_table: bool = False


def place(
    inputs: Inputs, all_series: Sequence[TimeSeries], trigger: TimeSeries | None = None
) -> Readings:
    """Put stamped readings into steps, by the period or else by the `trigger` series."""
    period = inputs.period
    if period is None:
        assert trigger
        ends = np.sort(trigger.stamps)
    else:
        ends = _distinct([period_end(series.stamps, period) for series in all_series])

    columns, final = {}, set[str]()
    for series in all_series:
        if series is trigger:  # its readings stay with their own message, even among equal stamps
            steps = series.stamps.argsort(kind="stable").argsort()
        else:
            steps = ends.searchsorted(series.stamps, "left" if period is None else "right")
        # A table with one time in each step holds final values, like a table with no times.
        if series.is_table and len(_distinct([series.stamps])) == len(ends):
            final.update(series.columns)
        for name, column in series.columns.items():
            placed = Column(column.values, steps[column.at()], series.stamps[column.at()])
            columns[name] = _in_order(name, inputs.channels[name], placed, len(ends))
    for name, channel in inputs.channels.items():
        if name not in columns and channel.resting_reading is not None:
            columns[name] = Column(channel.value_type.gather([]), ends[:0], ends[:0])

    start = min(int(series.stamps.min()) for series in all_series if len(series.stamps))
    heard = {name: own.stamps for name, own in columns.items() if own.stamps is not None}
    readings = Readings(len(ends), columns, ends, start, _spans(ends, period), heard=heard)
    holding = [name for name in columns if inputs.channels[name].per_step == "hold"]
    if period is not None and holding:
        held = [_held_ends(inputs.channels[n], columns[n], ends, period) for n in holding]
        readings = _with_steps(readings, held, period)

    columns = {}
    for name, column in readings.columns.items():
        channel = inputs.channels[name]
        if name in holding:
            columns[name] = hold(channel, column, readings)
        else:
            columns[name] = combine_column(name, channel, column, is_final=name in final)
    return replace(readings, columns=columns)


def with_silent_steps(readings: Readings, period: int) -> Readings:
    """Write out the steps of each gap: the first `MAX_FOLLOWED` of them, and the last."""
    if readings.spans is None or readings.ends is None:
        return readings
    gaps = readings.spans > 1
    spans, after = readings.spans[gaps], readings.ends[gaps] // period
    counts = np.minimum(spans - 1, MAX_FOLLOWED)
    within(int(counts.sum()), MAX_HELD_STEPS, "steps that hold no message")
    silent = [ranges(after - spans + 1, counts) * period, (after - 1) * period]
    return _with_steps(readings, silent, period)


def _with_steps(readings: Readings, more_ends: Sequence[Ints], period: int) -> Readings:
    """Add steps that hold no message, and so are not shown."""
    assert readings.ends is not None
    ends = _distinct([readings.ends, *more_ends])
    places = ends.searchsorted(readings.ends)
    return replace(
        readings,
        count=len(ends),
        columns={name: replace(c, steps=places[c.at()]) for name, c in readings.columns.items()},
        ends=ends,
        spans=_spans(ends, period),
        shown=readings.where_shown(places),
        labels=readings.labels and replace(readings.labels, steps=places[readings.labels.at()]),
    )


def _spans(ends: Ints, period: int | None) -> Ints | None:
    if period is None:
        return None
    spans = np.diff(ends, prepend=ends[:1] - period) // period
    return spans if spans.max() > 1 else None


def _distinct(times: Sequence[Ints]) -> Ints:
    merged = np.sort(np.concatenate(times), kind="stable")  # fast on runs that are in order
    return merged[np.diff(merged, prepend=merged[:1] - 1) > 0]


def _in_order(name: str, channel: Channel, column: Column, steps: int) -> Column:
    """A channel's readings by their stamps, without those that fall in no step."""
    assert column.stamps is not None
    column = column.only(column.stamps.argsort(kind="stable"))
    if after := int((column.at() == steps).sum()):
        set_aside(name, after, "stamped after the trigger's last message, so in no step")
        column = column.only(column.at() < steps)
    return column if len(column.values) else replace(column, values=channel.value_type.gather([]))


def combine_column(
    name: str, channel: Channel, column: Column, *, is_final: bool = False
) -> Column:
    """Apply `per_step` to the readings that share a step, unless they are its final values."""
    if is_final and channel.per_step == "std":
        channel = replace(channel, per_step="mean")  # of one number, which is that number
    if channel.per_step == "all" or not len(column.values):
        return column
    starts = np.flatnonzero(np.diff(column.at(), prepend=-1))
    if channel.per_step == "std":
        alone = np.count_nonzero(np.diff(starts, append=len(column.values)) == 1)
        if 2 * alone > len(starts):
            raise DataError(f"{name}: in {alone:,} of {len(starts):,} steps, {NO_STD}")
    combined = combine(channel, column.values, starts)
    if combined.bad:
        set_aside(name, combined.bad, combined.problem)
    lasts = column.lasts() if combined.usable is None else column.lasts().only(combined.usable)
    return replace(lasts, values=combined.readings)


def _held_ends(channel: Channel, column: Column, ends: Ints, period: int) -> Ints:
    """The ends of the steps that a held reading reaches, though no message falls in them."""
    if channel.resting_reading is None:
        own = ends[column.at()]
        until = np.minimum(np.append(own[1:], ends[-1])[: len(own)], expiry(channel, column.stamps))
    else:
        own, until = ends[:1], ends[-1:]
    counts = np.maximum((until - own) // period, 0)
    within(int(counts.sum()), MAX_HELD_STEPS, "steps in which a held reading counts")
    return ranges(own // period + 1, counts) * period


def hold(channel: Channel, column: Column, readings: Readings) -> Column:
    """Repeat each step's last reading in the steps that follow, until replaced or timed out."""
    assert readings.ends is not None
    lasts = column.lasts()
    own = lasts.at()
    expired = readings.ends.searchsorted(expiry(channel, lasts.stamps), "right")
    replaced = np.append(own[1:], readings.count)[: len(own)]
    counts = np.maximum(np.minimum(replaced, expired) - own, 1)
    held, steps = lasts.only(np.arange(len(own)).repeat(counts)), ranges(own, counts)
    carried = steps > held.at()
    held.values[~carried] = combine_column("", channel, column).values
    if (resting := channel.resting_reading) is None:
        return Column(held.values, steps, held.stamps, carried)
    values = channel.value_type.gather([resting]).repeat(readings.count, axis=0)
    all_carried = np.ones(readings.count, bool)
    values[steps], all_carried[steps] = held.values, carried
    stamps = np.full(readings.count, LONG_AGO)  # no message is behind an `empty`
    stamps[steps] = held.stamps
    return Column(values, np.arange(readings.count), stamps, all_carried)


def join_labels(parts: Mapping[str, Column], separator: str) -> Column | None:
    """One label from those of several columns or topics, if there are any."""
    columns = list(parts.values())
    if len(columns) < 2:
        return columns[0] if columns else None
    if not all(np.array_equal(columns[0].at(), other.at()) for other in columns):
        raise DataError(f"a row must have all of {listing(parts)}, or none of them")
    rows = zip(*(column.values for column in columns), strict=True)
    labels = [separator.join(text_of(part).strip() for part in row) for row in rows]
    return Column(np.array(labels, object), columns[0].steps)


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


@dataclass(frozen=True)
class StepTimes:
    """The moments at which one sequence's steps begin and end."""

    begins: Ints
    ends: Ints
    origin: int | None  # the moment of 0 seconds; None if the moments are steps' numbers

    @classmethod
    def of(cls, readings: Readings, period: int | None) -> "StepTimes":
        """With no period a step is one moment. With no times, the steps follow on from 0."""
        if (ends := readings.ends) is None:
            ends = np.arange(1, readings.count + 1) * (period or 1)
            if period is None:
                return cls(ends, ends, None)
        # The first step may have been under way when the recording began.
        first = (readings.start or 0) if readings.origin is None else readings.origin
        begins = ends if period is None else np.clip(first, ends - period, ends - 1)
        return cls(begins, ends, int(begins[0]) if readings.origin is None else readings.origin)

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
