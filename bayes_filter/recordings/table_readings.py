"""A table -> readings in steps."""

import warnings
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from bayes_filter import steps
from bayes_filter.arrays import Ints
from bayes_filter.errors import DataError
from bayes_filter.model.inputs import ACTION, Inputs
from bayes_filter.model.readings import Column, Readings, column_names, encode_column
from bayes_filter.recordings.options import Options
from bayes_filter.recordings.tables import Table
from bayes_filter.recordings.times import read_times, with_date
from bayes_filter.sensors import Categorical, Kind, Text, Unfitted


def read_table(path: Path, inputs: Inputs, options: Options) -> Readings:
    channels = {name: channel for name, channel in inputs.channels.items() if channel.weight}
    wanted = {name: column_names(name, channel) for name, channel in channels.items()}
    labelled = [options.label] if options.label else []
    table = Table(path, [*chain(*wanted.values()), *labelled, *options.time], options)
    if inputs.has_actions and table.find(wanted[ACTION][0]) is None:
        if options.by_time:
            warnings.warn(
                f"{path} has no column {wanted[ACTION][0]!r}, so no actions", stacklevel=2
            )
        del channels[ACTION], wanted[ACTION]
    places = {name: [table.require(column) for column in own] for name, own in wanted.items()}
    label_places = [table.require(label) for label in labelled]
    time_places = [table.require(column) for column in options.time]
    time = table.find("time") if options.by_time and not time_places else None
    if time is not None and time not in chain(label_places, *places.values()):
        time_places = [time]
    symbolic = [n for n, each in channels.items() if isinstance(each.kind, Categorical | Text)]
    count = table.load([*(places[name][0] for name in symbolic), *label_places], time_places)
    if time_places == [time]:
        time_places = with_date(table, time_places[0])

    stamps = _stamps(table, time_places, needed=bool(inputs.period or options.time))
    timed = options.by_time and inputs.period is not None and stamps is not None
    columns = {}
    for name, channel in channels.items():
        parts = [_cells(table, place, channel.kind) for place in places[name]]
        values = parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))
        columns[name] = encode_column(name, channel.intake if timed else channel.kind, values)
    labels = None
    for place in label_places:
        labels = encode_column("label", Unfitted(), table.text(place))

    if stamps is None:
        return Readings(count, columns, labels=labels)
    if not timed:
        return Readings(count, columns, stamps, int(stamps[0]), labels=labels)
    readings = steps.place(inputs, [steps.Feed(stamps, columns)])
    if labels and readings.ends is not None:
        labels = Column(labels.values, readings.ends.searchsorted(stamps[labels.at()], "right"))
    return replace(readings, labels=labels)


def _stamps(table: Table, places: list[int], *, needed: bool) -> Ints | None:
    try:
        return read_times(table, places) if places else None
    except DataError as error:
        if needed or "backwards" in str(error):
            raise
        warnings.warn(f"{error}; numbering the rows instead", stacklevel=2)
        return None


def _cells(table: Table, place: int, kind: Kind) -> Any:
    if isinstance(kind, Text):
        return table.text(place)
    if isinstance(kind, Categorical):
        return table.values(place, literal=kind.values)
    return table.numbers(place)
