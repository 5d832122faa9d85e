"""A sequence of steps and their readings, ready for inference."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.errors import BadReading, DataError, SetAsideWarning, listing, unknown
from bayes_filter.expressions.functions import NOT_A_NUMBER
from bayes_filter.expressions.values import Buffers
from bayes_filter.frozen import lazy
from bayes_filter.model.channels import Channel
from bayes_filter.model.inputs import Inputs
from bayes_filter.sensors import NUMBERS, History, ValueType


@dataclass(slots=True)
class Column:
    """One channel's readings."""

    values: Array
    steps: Ints | None = None  # each reading's step, rising; None is one reading per step
    stamps: Ints | None = None  # when each was made
    carried: Bools | None = None  # which are held over from an earlier step

    def at(self) -> Ints:
        return np.arange(len(self.values)) if self.steps is None else self.steps

    def only(self, which: Bools | Ints | slice) -> Column:
        stamps = None if self.stamps is None else self.stamps[which]
        carried = None if self.carried is None else self.carried[which]
        return Column(self.values[which], self.at()[which], stamps, carried)

    def lasts(self) -> Column:
        """The last reading of each step."""
        return self.only(np.diff(self.at(), append=-1) != 0)

    def moved(self, steps: Ints) -> Column:
        """With each reading in its new step, in order. One whose step is -1 is left out."""
        order = steps.argsort(kind="stable")[np.count_nonzero(steps < 0) :]
        return replace(self.only(order), steps=steps[order])


@dataclass(slots=True)
class Readings:
    count: int  # of steps
    columns: Mapping[str, Column]
    ends: Ints | None = None  # when each step ends, in nanoseconds
    start: int | None = None  # when the data begins
    spans: Ints | None = None  # periods from the step before to each; None is 1 for all
    shown: Ints | None = None  # the steps that hold a row or a message; None is all
    labels: Column | None = None  # true states as the data spells them, for learning
    origin: int | None = None  # the time that labels and plots count their seconds from
    utc_offset: int | None = None  # nanoseconds, if the data's times are written as times of day
    starts: Ints | None = None  # with objects end to end, the first step of each
    tracks: Tracks | None = None  # with `objects`, their readings; `columns` are the scene's
    heard: Mapping[str, Ints] | None = None  # each channel's stamps, before `per_step` combined any
    continues: bool = False  # whether only a sensor's clock restarted since the sequence before

    @property
    def rows(self) -> Readings:
        """What is filtered: the objects' readings if there are any, or else these."""
        return self.tracks.readings if self.tracks else self

    @property
    def firsts(self) -> Ints:
        """The first step of each of the sequences that are end to end in this one."""
        return np.zeros(1, np.int64) if self.starts is None else self.starts

    def where_shown(self, per_step: Array) -> Array:
        return per_step if self.shown is None else per_step[self.shown]

    def showing_all(self) -> Readings:
        return replace(self, shown=None)

    def without(self, dropped: Mapping[str, Bools]) -> Readings:
        kept = {name: self.columns[name].only(~marks) for name, marks in dropped.items()}
        return replace(self, columns={**self.columns, **kept})

    def with_rows(self, rows: Readings) -> Readings:
        """The same scene, with these readings for its tracks."""
        assert self.tracks
        return replace(self, tracks=replace(self.tracks, readings=rows))

    def split(self) -> list[Readings]:
        """The sequences that are end to end in this one."""
        assert self.starts is not None
        bounds = np.append(self.starts, self.count)

        def parts(column: Column) -> list[Column]:
            column = replace(column, steps=column.at())
            cuts = pairwise(column.at().searchsorted(bounds).tolist())
            own = [column.only(slice(*cut)) for cut in cuts]
            return [replace(c, steps=c.at() - at) for c, at in zip(own, bounds, strict=False)]

        columns = {name: parts(column) for name, column in self.columns.items()}
        labels = self.labels and parts(self.labels)
        shown = None if self.shown is None else parts(Column(self.shown, self.shown))
        return [
            Readings(
                stop - first,
                {name: own[number] for name, own in columns.items()},
                None if self.ends is None else self.ends[first:stop],
                spans=None if self.spans is None else self.spans[first:stop],
                shown=shown[number].steps if shown else None,
                labels=labels[number] if labels else None,
            )
            for number, (first, stop) in enumerate(pairwise(bounds.tolist()))
        ]


@dataclass(frozen=True)
class Tracks:
    """A recording's objects, end to end. Each has a *row* for every step in which it is alive.

    An id that comes back after it has expired is another object.
    """

    names: Array  # the recording's ids, as text
    owners: Ints  # each object's place among `names`, rising
    steps: Ints  # each row's step in the scene
    readings: Readings  # with a row where others have a step
    seen: Bools  # whether a row has a reading of the object itself
    overflow: Bools  # whether, in each of the scene's steps, some object had no room

    @lazy
    def in_time_order(self) -> Ints:
        """The rows, step by step."""
        return self.steps.argsort(kind="stable")

    @lazy
    def ids(self) -> Ints:
        """Each row's place among `names`."""
        assert self.readings.starts is not None
        return self.owners.repeat(np.diff(self.readings.starts, append=len(self.steps)))

    def rows_of(self, ids: Ints, steps: Ints) -> Ints:
        """The row of each of these ids in its step, or -1 if it is not alive there."""
        rows = self.rows_from(ids, steps)
        return np.where(rows < self.rows_from(ids, steps + 1), rows, -1)

    def rows_from(self, ids: Ints, steps: Ints) -> Ints:
        """Where the rows of each of these ids begin, counting only those from its step on."""
        return self._keys.searchsorted(ids * (len(self.overflow) + 1) + steps)

    @lazy
    def _keys(self) -> Ints:
        return self.ids * (len(self.overflow) + 1) + self.steps


def joined_columns(sequences: Sequence[Readings]) -> dict[str, Column]:
    """The columns of sequences that are put end to end. It undoes `Readings.split`."""
    starts = list(accumulate((each.count for each in sequences), initial=0))
    joined = {}
    for name in sequences[0].columns:
        own = [each.columns[name] for each in sequences]
        carried = [np.zeros(len(c.values), bool) if c.carried is None else c.carried for c in own]
        joined[name] = Column(
            np.concatenate([c.values for c in own if len(c.values)] or [own[0].values]),
            np.concatenate([c.at() + start for c, start in zip(own, starts, strict=False)]),
            carried=np.concatenate(carried),
        )
    return joined


class Columns(Protocol):
    """A column per sensor and a row per step, such as a dict of lists or a DataFrame.

    None or NaN is no reading.
    """

    def keys(self) -> Iterable[Any]: ...

    def __getitem__(self, name: Any, /) -> Any: ...


Data = Columns | Readings  # `Readings` come from a recording


OnSetAside = Callable[[str, int, str], None]  # a channel, how many readings were set aside, and why


def set_aside(name: str, count: int, problem: str) -> None:
    message = f"{name}: {count:,} reading{'s' * (count > 1)} set aside: {problem}"
    warnings.warn(message, SetAsideWarning, stacklevel=3)


def encode_column(
    name: str,
    value_type: ValueType,
    values: Any,
    report: OnSetAside = set_aside,
) -> Column:
    """Encode a value per step, and report how many were wrong and why."""
    try:
        encoded = value_type.encode_all(values)
    except DataError as error:
        raise DataError(f"{name}: {error}") from None
    if encoded.bad:
        report(name, encoded.bad, encoded.problem)
    steps = None if encoded.usable is None else np.flatnonzero(encoded.usable)
    return Column(encoded.readings, steps)


def decoded(inputs: Inputs, readings: Readings) -> Readings:
    """With values in place of readings: symbols by their names, and not by their places."""
    columns = {
        name: replace(column, values=inputs.channels[name].value_type.decode(column.values))
        for name, column in readings.columns.items()
    }
    return replace(readings, columns=columns)


def column_names(name: str, channel: Channel) -> list[str]:
    """A channel's columns in a table. A vector takes one for each element."""
    column = channel.column or name
    if len(elements := channel.value_type.elements) > 1:
        suffixes = elements if len(set(elements)) == len(elements) else range(len(elements))
        return [f"{column}.{suffix}" for suffix in suffixes]
    return [column]


def pick_columns(inputs: Inputs, data: Any) -> dict[str, Any]:
    """Each channel's values, from a mapping of columns or a DataFrame."""
    if not hasattr(data, "keys"):
        raise DataError(f"expected a column for each sensor: {listing(inputs.channels)}")
    if inputs.columns_are_names and type(data) is dict and data.keys() <= inputs.channels.keys():
        return data
    picked, used = {}, set()
    for name, channel in inputs.channels.items():
        for choice in column_names(name, channel), [name]:
            if all(column in data for column in choice):
                parts = [data[column] for column in choice]
                picked[name] = parts[0] if len(parts) == 1 else list(zip(*parts, strict=False))
                used.update(choice)
                break
    # A sensor may be left out, but beside a column that nothing reads it looks like a slip.
    missing = inputs.missing(picked)
    if missing and (spare := [str(column) for column in data if column not in used]):
        raise DataError(f"no data for a sensor: {unknown('column', missing[0], spare)}")
    return picked


def single_row(inputs: Inputs, data: Any) -> dict[str, Any] | None:
    """Each sensor's value, if the data is plainly one row. Columns would cost ten times more."""
    if not (
        inputs.columns_are_names and type(data) is dict and data.keys() <= inputs.observed.keys()
    ):
        return None
    row = {}
    for name, values in data.items():
        if type(values) is np.ndarray and values.shape == (1,):
            row[name] = values.item()
        elif type(values) is list and len(values) == 1:
            row[name] = values[0]
        else:
            return None
    return row


def from_columns(inputs: Inputs, data: Any) -> Readings:
    """A row is a step, and holds each channel's final value. No `value` is worked out yet."""
    picked = pick_columns(inputs, data)
    lengths = set()
    for name, values in picked.items():
        if isinstance(values, str) or not hasattr(values, "__len__"):
            raise DataError(f"{name}: expected a column of values, such as [{values!r}]")
        lengths.add(len(values))
    if len(lengths) != 1:
        sizes = listing(f"{name} has {len(values)}" for name, values in picked.items())
        raise DataError(
            f"columns differ in length: {sizes}" if sizes else "the data has no columns"
        )
    columns = {}
    for name, channel in inputs.channels.items():
        if name in picked and channel.is_read:
            columns[name] = encode_column(name, channel.value_type, picked[name])
    return Readings(lengths.pop(), columns)


def with_values(inputs: Inputs, readings: Readings, report: OnSetAside = set_aside) -> Readings:
    """With a column for each `value`. One that has a column already keeps it."""
    wanted = [name for name in inputs.values.names if name not in readings.columns]
    if not wanted or readings.tracks:  # the objects have theirs already
        return readings
    numbers = {
        name: _latest_in_each_step(inputs.channels[name].value_type, column, readings.count)
        for name, column in readings.columns.items()
        if name in inputs.numeric_operands
    }
    steps = np.arange(readings.count) if readings.spans is None else readings.spans.cumsum()
    worked = inputs.values.over(numbers, steps)
    for name, count in worked.set_aside.items():
        report(name, count, NOT_A_NUMBER)
    columns = dict(readings.columns)
    for name in wanted:
        if isinstance(value_type := inputs.channels[name].value_type, History):
            column = encode_column(name, NUMBERS, worked.values[name], report)
            column = replace(column, values=value_type.over(column.values))
        else:
            column = encode_column(name, value_type, worked.values[name], report)
        held = _all_held_over(readings, inputs.values.uses[name])
        columns[name] = column if held is None else replace(column, carried=held[column.at()])
    return replace(readings, columns=columns)


class Past(NamedTuple):
    """What a step leaves for the values of the next. It is never changed."""

    windows: Buffers | None  # of `last`
    averages: Floats | None  # of the histories


def step_values(
    inputs: Inputs,
    past: Past | None,
    readings: Mapping[str, Any],
    problems: dict[str, str],
    span: int = 1,
) -> tuple[dict[str, Any], Past | None]:
    """One step's reading of each `value` that has one, and the past to give the next step.

    `readings` holds each channel's latest in the step. `past` is what the call `span` steps
    earlier gave, or None at the start. Why any result was set aside is added to `problems`.
    """
    results, past = _step_numbers(inputs, past, readings, problems, span)
    for name in results.keys() & inputs.numeric_operands.keys():
        results[name] = _encoded(inputs, name, results[name], problems)
    return {name: reading for name, reading in results.items() if reading is not None}, past


def sensor_values(
    inputs: Inputs, past: Past | None, values: Mapping[str, Any], problems: dict[str, str]
) -> tuple[dict[str, Any], Past | None]:
    """Like `step_values`, but from values to values, and for all the sensors and no signal."""
    readings = {
        name: _encoded(inputs, name, value, problems)
        for name, value in values.items()
        if inputs.observed_as(name) and name in inputs.operands
    }
    results, past = _step_numbers(inputs, past, readings, problems, 1)
    merged = {**results, **values}
    return {name: merged[name] for name in inputs.sensors if name in merged}, past


def _step_numbers(
    inputs: Inputs,
    past: Past | None,
    readings: Mapping[str, Any],
    problems: dict[str, str],
    span: int,
) -> tuple[dict[str, Any], Past | None]:
    """Each value's number, or a history's reading."""
    numbers: dict[str, Any] = {
        name: math.nan if readings[name] is None else value_type.as_numbers(readings[name])
        for name, value_type in inputs.numeric_operands.items()
        if name in readings
    }
    windows, averages = past or (None, None)
    results, wrong, windows = inputs.values.step(windows, numbers, span)
    problems |= dict.fromkeys(wrong, NOT_A_NUMBER)
    logs: dict[str, Floats] = {}
    if inputs.histories:
        logs, averages = inputs.histories.step(averages, results)
    return {**results, **logs}, Past(windows, averages)


def _encoded(inputs: Inputs, name: str, value: Any, problems: dict[str, str]) -> Any:
    try:
        return inputs.channels[name].value_type.encode(value)
    except BadReading as error:
        problems[name] = str(error)
        return None


def _latest_in_each_step(value_type: ValueType, column: Column, count: int) -> Floats:
    """NaN where a step has no reading."""
    numbers = value_type.as_numbers(column.values)
    if column.steps is None:
        return numbers
    last = np.diff(column.steps, append=-1) != 0
    per_step = np.full(count, np.nan)
    per_step[column.steps[last]] = numbers[last]
    return per_step


def _all_held_over(readings: Readings, names: frozenset[str]) -> Bools | None:
    """The steps in which none of these channels has anything new; None if there is no such step."""
    held = np.ones(readings.count, bool)
    for name in names:
        if (column := readings.columns.get(name)) is None or column.carried is None:
            return None
        held[column.at()] &= column.carried
    return held
