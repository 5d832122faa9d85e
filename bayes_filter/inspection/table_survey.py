"""A table's columns, and its time."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bayes_filter.errors import DataError
from bayes_filter.inspection.survey import Field, Survey, Topic, summarise
from bayes_filter.model.inputs import SECOND
from bayes_filter.recordings import Options
from bayes_filter.recordings.tables import time_columns
from bayes_filter.recordings.tables.long_table import LongTable, open_table, seems_long
from bayes_filter.recordings.tables.table import Table
from bayes_filter.recordings.tables.timeline import find_runs
from bayes_filter.recordings.tables.times import read_times, too_fine_for_floats


def survey_table(path: Path, options: Options) -> Survey:
    table = open_table(path, options.time, options)
    table.require_header()
    times = [table.require(name) for name in options.time]
    if not times:
        times = time_columns.find_time(table.layout, ())
    elif len(times) == 1:
        times = time_columns.with_other_half(table.layout, times[0])
    rows = Topic("", "", table.load(verbatim=too_fine_for_floats(table, times)))
    if not options.long and (pair := seems_long(table)):
        rows.notes.append(f"it seems to have a row per reading; if so, give --long {pair}")
    first = table.first_reading if isinstance(table, LongTable) else 0
    rows.fields.extend(_column(table, p) for p in range(first, len(table.names)) if p not in times)
    if not times:
        return Survey(path, [rows])
    try:
        runs = [run.stamps for run in find_runs(table, read_times(table, times))]
    except DataError as error:
        rows.notes.append(str(error))
        return Survey(path, [rows])
    stamps = [each for each in runs if each is not None and len(each)]
    duration = sum(int(each[-1] - each[0]) for each in stamps) / SECOND
    intervals = sum(len(np.unique(each)) - 1 for each in stamps)
    clock = ", ".join(table.names[place] for place in times)
    rows = replace(rows, rate=intervals / duration if duration else None, clock=clock)
    return Survey(path, [rows], int(stamps[0][0]) / SECOND if stamps else None, duration)


def _column(table: Table, place: int) -> Field:
    name = table.names[place]
    try:
        column = table.numbers(place).dropna()
    except DataError as error:
        return summarise(name, table.text(place).dropna().to_numpy(object), unfit=str(error))
    values = column.to_numpy(float if column.dtype.kind in "iuf" else object)
    if table.names.count(name) > 1 or not name.strip():
        return summarise(name, values, unfit="it has no name of its own")
    return summarise(name, values)
