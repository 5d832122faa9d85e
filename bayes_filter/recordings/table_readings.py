"""A table -> readings in steps."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from bayes_filter import steps
from bayes_filter.arrays import Ints
from bayes_filter.errors import DataError
from bayes_filter.model.inputs import ACTION, Inputs, Sensor
from bayes_filter.model.readings import Column, Readings, column_names, encode_column
from bayes_filter.recordings import time_columns
from bayes_filter.recordings.long_tables import LongTable, open_table
from bayes_filter.recordings.options import Options
from bayes_filter.recordings.tables import Table
from bayes_filter.recordings.timeline import Run, find_runs, row_steps
from bayes_filter.recordings.times import read_times, too_fine_for_floats
from bayes_filter.sensors import Kind, Unfitted


def read_table(path: Path, inputs: Inputs, options: Options) -> list[Readings]:
    """A sequence for each time that the table's logger started."""
    channels = {name: channel for name, channel in inputs.channels.items() if channel.is_read}
    wanted = {name: column_names(name, channel) for name, channel in channels.items()}
    labelled = [options.label] if options.label else []
    table = open_table(path, [*chain(*wanted.values()), *labelled, *options.time], options)
    places = _places(table, inputs, wanted)
    channels = {name: channels[name] for name in places}
    label_places = [table.require(label) for label in labelled]
    time_places = _time_places(table, channels, places, label_places)
    symbolic = [n for n, each in channels.items() if each.kind.cells != "numbers"]
    symbols = [*(places[name][0] for name in symbolic), *label_places]
    table.load(symbols, too_fine_for_floats(table, time_places))
    if isinstance(table, LongTable):
        table.keep([*chain(*places.values()), *label_places])

    period = inputs.period if options.by_time else None
    stamps = _stamps(table, time_places, period)
    timed = period is not None and stamps is not None
    columns = {}
    for name, channel in channels.items():
        parts = [_cells(table, place, channel.kind) for place in places[name]]
        values = parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))
        columns[name] = encode_column(name, channel.intake if timed else channel.kind, values)
    labels = None
    for place in label_places:
        labels = encode_column("label", Unfitted(), table.text(place))

    sequences = []
    for run in find_runs(table, stamps):
        own_labels = labels and _in_run(labels, run, table)
        if own_labels and isinstance(table, LongTable) and label_places[0] >= table.first_reading:
            run, own_labels = _spread_labels(table, run, own_labels)
        own = {name: _in_run(column, run, table) for name, column in columns.items()}
        if len(run.rows):
            sequences.append(
                _by_period(inputs, run, own, own_labels)
                if timed
                else _by_row(table, inputs, run, own, own_labels)
            )
    return sequences


def _places(table: Table, inputs: Inputs, wanted: Mapping[str, list[str]]) -> dict[str, list[int]]:
    """Each channel's columns. One that the table lacks is an error only if a sensor needs it."""
    present = [name for name, own in wanted.items() if table.find(own[0]) is not None]
    if inputs.has_actions and ACTION not in present and table.options.by_time:
        problem = f"has no column {wanted[ACTION][0]!r}, so no actions"
        warnings.warn(f"{table.path} {problem}", stacklevel=2)
    needed = {*present, *inputs.missing(present)}
    return {name: list(map(table.require, own)) for name, own in wanted.items() if name in needed}


def _time_places(
    table: Table, channels: Mapping[str, Sensor], places: Mapping[str, list[int]], labels: list[int]
) -> list[int]:
    named = [table.require(column) for column in table.options.time]
    if len(named) == 1:
        return time_columns.with_other_half(table.layout, named[0])
    if named or not (table.options.by_time or table.options.long):
        return named
    # `fit` begins by taking every column for a sensor, the time's too, and leaves that out later.
    taken = [own for name, own in places.items() if not isinstance(channels[name].kind, Unfitted)]
    return time_columns.find_time(table.layout, [*chain(*taken), *labels])


def _stamps(table: Table, places: list[int], period: int | None) -> Ints | None:
    if not places:
        if period:
            warnings.warn(
                f"{table.path} has no time column, so its rows are taken as steps, one period "
                "apart; if it does have one, name it with --time",
                stacklevel=2,
            )
        return None
    try:
        return read_times(table, places, period)
    except DataError as error:
        if period or table.options.time:
            raise
        warnings.warn(f"{error}; numbering the rows instead", stacklevel=2)
        return None


def _cells(table: Table, place: int, kind: Kind) -> Any:
    if kind.cells == "text":
        return table.text(place)
    if kind.cells == "labels":
        return table.values(place, literal=kind.literals)
    return table.numbers(place)


def _in_run(column: Column, run: Run, table: Table) -> Column:
    """A column's readings in a run's rows, which are numbered afresh."""
    if len(run.rows) == len(table.frame) and (np.diff(run.rows) == 1).all():
        return column
    if column.steps is None:
        return Column(column.values[run.rows])
    found = column.steps.searchsorted(run.rows)
    has_one = found < len(column.steps)
    has_one[has_one] = column.steps[found[has_one]] == run.rows[has_one]
    return Column(column.values[found[has_one]], np.flatnonzero(has_one))


def _spread_labels(table: Table, run: Run, labels: Column) -> tuple[Run, Column]:
    """A label with a row of its own holds until the next, as in a bag, and makes no step."""
    numbers = row_steps(table, run)
    readings = np.setdiff1d(np.arange(len(run.rows)), labels.at())
    latest = numbers[labels.at()].searchsorted(numbers[readings], "right") - 1
    run = Run(run.rows[readings], None if run.stamps is None else run.stamps[readings])
    return run, Column(labels.values[latest[latest >= 0]], np.flatnonzero(latest >= 0))


def _by_period(
    inputs: Inputs, run: Run, columns: Mapping[str, Column], labels: Column | None
) -> Readings:
    assert run.stamps is not None
    readings = steps.place(inputs, [steps.Feed(run.stamps, columns, is_table=True)])
    if labels and readings.ends is not None:
        labels = Column(labels.values, readings.ends.searchsorted(run.stamps[labels.at()], "right"))
    return replace(readings, labels=labels)


def _by_row(
    table: Table, inputs: Inputs, run: Run, columns: Mapping[str, Column], labels: Column | None
) -> Readings:
    """Each row is a step, and holds final values."""
    count, ends = len(run.rows), run.stamps
    numbers = row_steps(table, run) if isinstance(table, LongTable) else None
    if numbers is None and ends is not None:
        numbers = _trigger_steps(inputs, ends, columns)
    if numbers is not None:
        columns = {name: Column(own.values, numbers[own.at()]) for name, own in columns.items()}
        if labels:
            labelled, first = np.unique(numbers[labels.at()], return_index=True)
            labels = Column(labels.values[first], labelled)
        first = np.unique(numbers, return_index=True)[1]
        count, ends = len(first), None if ends is None else ends[first]
    if table.options.by_time:
        columns = {**columns, **_held(inputs, count, ends, columns)}
    return Readings(count, columns, ends, None if ends is None else int(ends[0]), labels=labels)


def _trigger_steps(inputs: Inputs, stamps: Ints, columns: Mapping[str, Column]) -> Ints | None:
    """Each row's step, where one with nothing from the trigger joins the next of the same time.

    That is how `extract` writes what other topics sent while the trigger was awaited.
    """
    if not (joins := np.append(np.diff(stamps) == 0, False)).any():
        return None
    leaders = [inputs.trigger] if inputs.trigger else list(inputs.observed)
    for name in columns.keys() & leaders:
        joins[columns[name].at()] = False
    others = columns.keys() - leaders
    return np.append(0, (~joins[:-1]).cumsum()) if others and joins.any() else None


def _held(
    inputs: Inputs, count: int, ends: Ints | None, columns: Mapping[str, Column]
) -> Mapping[str, Column]:
    """The channels that hold their readings, with those repeated in the steps that follow."""
    holding = {
        name: own for name, own in columns.items() if inputs.channels[name].per_step == "hold"
    }
    if not holding:
        return {}
    # With neither times nor a period, no time passes, so nothing times out.
    feed = steps.Feed(np.arange(count) * (inputs.period or 0) if ends is None else ends, holding)
    return steps.place(inputs, [feed], None if inputs.period else feed).columns
