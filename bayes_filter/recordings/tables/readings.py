"""A table -> readings in steps."""

import warnings
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from bayes_filter.arrays import Ints
from bayes_filter.errors import DataError
from bayes_filter.model.inputs import ACTION, Inputs, Sensor
from bayes_filter.model.readings import Readings, column_names, encode_column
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

    sequences = (in_steps(table, inputs, run, columns, labels) for run in find_runs(table, stamps))
    return [readings for readings in sequences if readings]


def _places(table: Table, inputs: Inputs, wanted: Mapping[str, list[str]]) -> dict[str, list[int]]:
    """Each channel's columns. One that the table lacks is an error only if a sensor needs it."""
    wanted = {name: list(map(table.headed, own)) for name, own in wanted.items()}
    present = [name for name, own in wanted.items() if table.find(own[0]) is not None]
    if inputs.has_actions and ACTION not in present and table.options.by_time:
        problem = f"has no column {wanted[ACTION][0]!r}, so no actions"
        warnings.warn(f"{table.path} {problem}", stacklevel=2)
    needed = {*present, *inputs.missing(present)}
    return {name: list(map(table.require, own)) for name, own in wanted.items() if name in needed}


def _time_places(
    table: Table, channels: Mapping[str, Sensor], places: Mapping[str, list[int]], labels: list[int]
) -> list[int]:
    if not (table.options.time or table.options.by_time or table.options.long):
        return []
    # `fit` begins by taking every column for a sensor, the time's too, and leaves that out later.
    taken = [own for name, own in places.items() if not isinstance(channels[name].kind, Unfitted)]
    return table.time_places([*chain(*taken), *labels])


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
