"""A recording's stamped readings -> steps, and the steps' seconds from its start."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayes_filter.arrays import Ints, ranges
from bayes_filter.errors import DataError, listing, within
from bayes_filter.model.channels import Channel
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.readings import Column, Readings, set_aside
from bayes_filter.model.steps import LONG_AGO, MAX_FOLLOWED, NO_STD, combine, expiry, period_end
from bayes_filter.names import text_of

MAX_HELD_STEPS = 50_000_000


@dataclass(frozen=True, eq=False)
class Feed:
    """A topic's messages, or a table's rows, in the order they came."""

    stamps: Ints
    columns: Mapping[str, Column]  # whose "steps" are still message numbers
    is_table: bool = False


def place(inputs: Inputs, feeds: Sequence[Feed], trigger: Feed | None = None) -> Readings:
    """Put stamped readings into steps, by the period or else by the `trigger` feed."""
    period = inputs.period
    if period is None:
        assert trigger
        ends = np.sort(trigger.stamps)
    else:
        ends = _distinct([period_end(feed.stamps, period) for feed in feeds])

    columns, final = {}, set[str]()
    for feed in feeds:
        if feed is trigger:  # its readings stay with their own message, even among equal stamps
            steps = feed.stamps.argsort(kind="stable").argsort()
        else:
            steps = ends.searchsorted(feed.stamps, "left" if period is None else "right")
        # A table with one time in each step holds final values, like a table with no times.
        if feed.is_table and len(_distinct([feed.stamps])) == len(ends):
            final.update(feed.columns)
        for name, column in feed.columns.items():
            placed = Column(column.values, steps[column.at()], feed.stamps[column.at()])
            columns[name] = _in_order(name, inputs.channels[name], placed, len(ends))
    for name, channel in inputs.channels.items():
        if name not in columns and channel.resting_reading is not None:
            columns[name] = Column(channel.value_type.gather([]), ends[:0], ends[:0])

    start = min(int(feed.stamps.min()) for feed in feeds if len(feed.stamps))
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


def _lasts(column: Column) -> Column:
    """The last reading of each step."""
    return column.only(np.diff(column.at(), append=-1) != 0)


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
    lasts = _lasts(column) if combined.usable is None else _lasts(column).only(combined.usable)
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
    lasts = _lasts(column)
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
