"""A table -> readings in steps."""

import warnings
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from bayes_filter.arrays import Ints
from bayes_filter.errors import DataError
from bayes_filter.model.inputs import ACTION, Inputs, Sensor
from bayes_filter.model.readings import Column, Readings, column_names, encode_column
from bayes_filter.recordings.options import Options
from bayes_filter.recordings.tables.in_steps import in_steps
from bayes_filter.recordings.tables.long_table import LongTable, open_table
from bayes_filter.recordings.tables.table import Table
from bayes_filter.recordings.tables.timeline import find_runs
from bayes_filter.recordings.tables.times import read_times, too_fine_for_floats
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
    period = inputs.period if options.by_time else None
    pace = period or (_shortest_timeout(channels) if options.by_time else None)
    time_places = _time_places(table, channels, places, label_places, needed=bool(pace))
    symbolic = [n for n, each in channels.items() if each.kind.cells != "numbers"]
    symbols = [*(places[name][0] for name in symbolic), *label_places]
    table.load(symbols, too_fine_for_floats(table, time_places))
    if isinstance(table, LongTable):
        table.keep([*chain(*places.values()), *label_places])

    stamps = _stamps(table, time_places, period, pace)
    timed = period is not None and stamps is not None
    columns = {}
    for name, channel in channels.items():
        parts = [_cells(table, place, channel.kind) for place in places[name]]
        kind = channel.intake if timed else channel.kind
        columns[name] = _encoded(table, name, kind, parts, places[name][0])
    labels = None
    for place in label_places:
        labels = _encoded(table, "label", Unfitted(), [table.text(place)], place)

    return list(in_steps(table, inputs, find_runs(table, stamps), columns, labels))


def _places(table: Table, inputs: Inputs, wanted: Mapping[str, list[str]]) -> dict[str, list[int]]:
    """Each channel's columns. One that the table lacks is an error only if a sensor needs it."""
    wanted = {name: list(map(table.headed, own)) for name, own in wanted.items()}
    present = [name for name, own in wanted.items() if table.find(own[0]) is not None]
    if inputs.has_actions and ACTION not in present and table.options.by_time:
        problem = f"has no column {wanted[ACTION][0]!r}, so no actions"
        warnings.warn(f"{table.path} {problem}", stacklevel=2)
    needed = {*present, *inputs.missing(present)}
    return {name: list(map(table.require, own)) for name, own in wanted.items() if name in needed}


def _shortest_timeout(channels: Mapping[str, Sensor]) -> int | None:
    return min((each.timeout_ns for each in channels.values() if each.timeout_ns), default=None)


def _time_places(
    table: Table,
    channels: Mapping[str, Sensor],
    places: Mapping[str, list[int]],
    labels: list[int],
    *,
    needed: bool,
) -> list[int]:
    if not (table.options.time or table.options.by_time or table.options.long):
        return []
    # `fit` begins by taking every column for a sensor, the time's too, and leaves that out later.
    fitted = (own for name, own in places.items() if not isinstance(channels[name].kind, Unfitted))
    found = table.time_places(taken := {*chain(*fitted), *labels})
    if needed and not found and (doubt := table.doubt_about_time(taken)):
        raise DataError(f"{table.path}: {doubt}")
    return found


def _stamps(table: Table, places: list[int], period: int | None, pace: int | None) -> Ints | None:
    """`pace` is the period, or else the shortest timeout. With neither, times change no result."""
    if not places:
        if period:
            warnings.warn(
                f"{table.path} has no time column, so its rows are taken as steps, one period "
                "apart; if it does have one, name it with --time",
                stacklevel=2,
            )
        return None
    try:
        return read_times(table, places, pace)
    except DataError as error:
        if pace or table.options.time:
            raise
        warnings.warn(f"{error}; numbering the rows instead", stacklevel=2)
        return None


def _encoded(table: Table, name: str, kind: Kind, parts: list[Any], place: int) -> Column:
    """A channel's readings and their rows. A vector has several `parts`, the first at `place`."""
    if len(parts) > 1:
        rows = zip(*(part.reindex(table.frame.index) for part in parts), strict=True)
        return encode_column(name, kind, list(rows))
    column, own = encode_column(name, kind, parts[0]), table.rows_of(place)
    return column if own is None else Column(column.values, own[column.at()])


def _cells(table: Table, place: int, kind: Kind) -> Any:
    if kind.cells == "text":
        return table.text(place)
    if kind.cells == "labels":
        return table.values(place, literal=kind.literals)
    return table.numbers(place)
