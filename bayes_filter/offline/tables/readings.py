"""A table -> readings in steps."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_filter.arrays import Array, Ints
from bayes_filter.errors import DataError
from bayes_filter.model.channels import Channel, UnfittedSensor
from bayes_filter.model.inputs import ACTION, Inputs
from bayes_filter.model.readings import Column, Readings, column_names, encode_column
from bayes_filter.offline.objects import NAME_THE_IDS, coded_ids, from_rows
from bayes_filter.offline.options import Options
from bayes_filter.offline.steps import TimeSeries, join_labels, place
from bayes_filter.offline.tables.runs import Run, find_runs, row_ranks
from bayes_filter.offline.tables.table import LongTable, Table, open_table
from bayes_filter.offline.tables.times import read_times, too_fine_for_floats, utc_offset
from bayes_filter.sensors import UNDECLARED, ValueType


def read_table(path: Path, inputs: Inputs, options: Options) -> list[Readings]:
    """A sequence for each time that the table's logger started."""
    channels = {name: channel for name, channel in inputs.channels.items() if channel.is_read}
    wanted = {name: column_names(name, channel) for name, channel in channels.items()}
    labelled = options.label_names
    id_column = [inputs.objects.column] if inputs.objects and options.by_time else []
    named = [*chain(*wanted.values()), *labelled, *options.time, *id_column]
    table = open_table(path, named, options)
    id_places = [_id_place(table, name) for name in id_column]
    places = _places(table, inputs, wanted)
    channels = {name: channels[name] for name in places}
    label_places = [table.require(label) for label in labelled]
    period = inputs.period if options.by_time else None
    interval = period or (_shortest_timeout(channels) if options.by_time else None)
    interval = interval or (inputs.objects.expire_ns if inputs.objects and id_places else None)
    time_places = _time_places(
        table, channels, places, label_places, id_places, needed=bool(interval)
    )
    symbolic = [n for n, each in channels.items() if each.value_type.cells != "numbers"]
    symbols = [*(places[name][0] for name in symbolic), *label_places]
    table.load(symbols, too_fine_for_floats(table, time_places), id_places)
    if isinstance(table, LongTable):
        table.keep([*chain(*places.values()), *label_places])

    stamps = _stamps(table, time_places, period, interval)
    timed = period is not None and stamps is not None and not id_places
    columns = {}
    for name, channel in channels.items():
        parts = [_cells(table, place, channel.value_type) for place in places[name]]
        value_type = channel.input_type if timed else channel.value_type
        columns[name] = _encoded(table, name, value_type, parts, places[name][0])
    labels = {
        name: _encoded(table, "label", UNDECLARED, [table.text(place)], place)
        for name, place in zip(labelled, label_places, strict=True)
    }
    offset = None if stamps is None else utc_offset(table, time_places)
    ids = coded_ids(table.text(id_places[0])) if id_places else None
    runs = find_runs(table, stamps, ids and ids[0])
    sequences = _in_steps(table, inputs, runs, columns, labels, ids)
    return [replace(each, utc_offset=offset) for each in sequences]


def _id_place(table: Table, name: str) -> int:
    try:
        return table.require(name)
    except DataError as error:
        raise DataError(f"{error}; {NAME_THE_IDS}") from None


def _places(table: Table, inputs: Inputs, wanted: Mapping[str, list[str]]) -> dict[str, list[int]]:
    """Each channel's columns. One that the table lacks is an error only if a sensor needs it."""
    wanted = {name: list(map(table.headed, own)) for name, own in wanted.items()}
    present = [name for name, own in wanted.items() if table.find(own[0]) is not None]
    if inputs.has_actions and ACTION not in present and table.options.by_time:
        problem = f"has no column {wanted[ACTION][0]!r}, so no actions"
        warnings.warn(f"{table.path} {problem}", stacklevel=2)
    needed = {*present, *inputs.missing(present)}
    return {name: list(map(table.require, own)) for name, own in wanted.items() if name in needed}


def _shortest_timeout(channels: Mapping[str, Channel]) -> int | None:
    return min((each.timeout_ns for each in channels.values() if each.timeout_ns), default=None)


def _time_places(
    table: Table,
    channels: Mapping[str, Channel],
    places: Mapping[str, list[int]],
    labels: list[int],
    ids: list[int],
    *,
    needed: bool,
) -> list[int]:
    if not (table.options.time or table.options.by_time or table.options.long):
        return []
    # `fit` begins by taking every column for a sensor, the time's too, and leaves that out later.
    fitted = (own for name, own in places.items() if not isinstance(channels[name], UnfittedSensor))
    found = table.time_places(taken := {*chain(*fitted), *labels, *ids}, ids)
    if needed and not found and (doubt := table.doubt_about_time(taken)):
        raise DataError(f"{table.path}: {doubt}")
    return found


def _stamps(
    table: Table, places: list[int], period: int | None, interval: int | None
) -> Ints | None:
    """`interval` is the period, or else the shortest timeout. With neither, times do not matter."""
    if not places:
        if period:
            warnings.warn(
                f"{table.path} has no time column, so its rows are taken as steps, one period "
                "apart; if it does have one, name it with --time",
                stacklevel=2,
            )
        return None
    try:
        return read_times(table, places, interval)
    except DataError as error:
        if interval or table.options.time:
            raise
        warnings.warn(f"{error}; numbering the rows instead", stacklevel=2)
        return None


def _encoded(
    table: Table, name: str, value_type: ValueType, parts: list[pd.Series], place: int
) -> Column:
    """A channel's readings and their rows. A vector has several `parts`, the first at `place`."""
    if len(parts) > 1:
        frame = pd.concat(parts, axis=1).reindex(table.frame.index)
        are_numbers = all(each.kind in "iuf" for each in frame.dtypes)
        return encode_column(name, value_type, frame.to_numpy(float if are_numbers else object))
    column, own = encode_column(name, value_type, parts[0]), table.rows_of(place)
    return column if own is None else Column(column.values, own[column.at()])


def _cells(table: Table, place: int, value_type: ValueType) -> pd.Series:
    if value_type.cells == "text":
        return table.text(place)
    if value_type.cells == "labels":
        return table.values(place, literal=value_type.literals)
    return table.numbers(place)


def _in_steps(
    table: Table,
    inputs: Inputs,
    runs: Sequence[Run],
    columns: Mapping[str, Column],
    labels: Mapping[str, Column],
    ids: tuple[Ints, Array] | None,
) -> Iterator[Readings]:
    """Each run that has a step. `columns` and `labels` are those of all the table's rows."""
    held = [name for name in labels if table.rows_of(table.require(name)) is not None]
    parts = (_in_runs(each, runs, len(table.frame)) for each in (columns, labels))
    for run, own, own_labels in zip(runs, *parts, strict=True):
        if held:
            run, own, own_labels = _spread_labels(table, run, own, own_labels, held)
        if not len(run.rows):
            continue
        joined = join_labels(own_labels, table.options.label_separator)
        if ids:
            yield from_rows(inputs, run.stamps, ids[0][run.rows], ids[1], own, joined)
        elif table.options.by_time and inputs.period and run.stamps is not None:
            yield _by_period(inputs, run, own, joined)
        else:
            yield _by_row(table, inputs, run, own, joined)


def _in_runs(
    columns: Mapping[str, Column], runs: Sequence[Run], count: int
) -> list[Mapping[str, Column]]:
    """The columns of a table's `count` rows in each run, whose rows are numbered afresh."""
    if len(runs) == 1 and np.array_equal(runs[0].rows, np.arange(count)):
        return [columns]
    ranks, edges = row_ranks(runs, count), np.cumsum([0, *(len(run.rows) for run in runs)])
    ordered = {name: own.moved(ranks[own.at()]) for name, own in columns.items()}
    return [each.columns for each in Readings(edges[-1], ordered, starts=edges[:-1]).split()]


def _spread_labels(
    table: Table,
    run: Run,
    columns: Mapping[str, Column],
    labels: Mapping[str, Column],
    held: list[str],
) -> tuple[Run, dict[str, Column], dict[str, Column]]:
    """The `held` labels have rows of their own. Each holds until the next, and makes no step."""
    numbers = _long_steps(table, run)
    kept = np.setdiff1d(np.arange(len(run.rows)), np.concatenate([labels[n].at() for n in held]))

    def renumbered(column: Column) -> Column:
        own = column.only(np.isin(column.at(), kept))
        return Column(own.values, kept.searchsorted(own.at()))

    def spread(column: Column) -> Column:
        latest = numbers[column.at()].searchsorted(numbers[kept], "right") - 1
        return Column(column.values[latest[latest >= 0]], np.flatnonzero(latest >= 0))

    return (
        Run(run.rows[kept], None if run.stamps is None else run.stamps[kept]),
        {name: renumbered(column) for name, column in columns.items()},
        {name: (spread if name in held else renumbered)(own) for name, own in labels.items()},
    )


def _by_period(
    inputs: Inputs, run: Run, columns: Mapping[str, Column], labels: Column | None
) -> Readings:
    assert run.stamps is not None
    readings = place(inputs, [TimeSeries(run.stamps, columns, is_table=True)])
    if labels and readings.ends is not None:
        labels = Column(labels.values, readings.ends.searchsorted(run.stamps[labels.at()], "right"))
    return replace(readings, labels=labels)


def _by_row(
    table: Table, inputs: Inputs, run: Run, columns: Mapping[str, Column], labels: Column | None
) -> Readings:
    """Each row is a step, and holds final values."""
    count, ends = len(run.rows), run.stamps
    numbers = _long_steps(table, run) if table.options.long else None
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


def _long_steps(table: Table, run: Run) -> Ints:
    """Each row's step. Readings of one moment share a step, until a name comes up again."""
    assert table.owners is not None
    moments = 0 if run.stamps is None else run.stamps
    keys = pd.DataFrame({"moment": moments, "owner": table.owners[run.rows]})
    keys["repeat"] = keys.groupby(["moment", "owner"]).cumcount()
    return keys.groupby(["moment", "repeat"]).ngroup().to_numpy()  # type: ignore[no-any-return]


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
    series = TimeSeries(np.arange(count) * (inputs.period or 0) if ends is None else ends, holding)
    return place(inputs, [series], None if inputs.period else series).columns
