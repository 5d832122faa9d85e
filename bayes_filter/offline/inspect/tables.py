"""A table's columns, and its time."""

from pathlib import Path

import numpy as np

from bayes_filter.arrays import Ints
from bayes_filter.errors import DataError
from bayes_filter.model.channels import SECOND
from bayes_filter.offline.inspect.survey import FieldSummary, Survey, TopicSummary, summarise_field
from bayes_filter.offline.options import Options
from bayes_filter.offline.tables.runs import find_runs, row_ranks
from bayes_filter.offline.tables.table import Table, open_table, seems_long
from bayes_filter.offline.tables.times import read_times, too_fine_for_floats


def survey_table(path: Path, options: Options) -> Survey:
    table = open_table(path, options.time, options)
    table.require_header()
    times = table.time_places()
    table.load(verbatim=too_fine_for_floats(table, times))
    notes = []
    if not options.long and (pair := seems_long(table)):
        notes.append(f"it seems to have a row per reading; if so, give --long {pair}")
    if not times and (doubt := table.doubt_about_time()):
        notes.append(doubt)
    try:
        runs = find_runs(table, read_times(table, times) if times else None)
    except DataError as error:
        notes.append(str(error))
        runs = find_runs(table, None)
    stamps = [run.stamps for run in runs if run.stamps is not None and len(run.stamps)]
    ranks, count = row_ranks(runs, len(table.frame)), sum(len(run.rows) for run in runs)
    places = range(table.first_reading, len(table.names))
    fields = [_column(table, place, ranks) for place in places if place not in times]
    if not stamps:
        return Survey(path, [TopicSummary("", "", count, fields=fields, notes=notes)])
    duration = sum(int(each[-1] - each[0]) for each in stamps) / SECOND
    rate = sum(len(np.unique(each)) - 1 for each in stamps) / duration if duration else None
    clock = ", ".join(table.names[place] for place in times)
    rows = TopicSummary("", "", count, rate, clock, fields, notes)
    return Survey(path, [rows], int(stamps[0][0]) / SECOND, duration)


def _column(table: Table, place: int, ranks: Ints) -> FieldSummary:
    name, rows = table.names[place], table.rows_of(place)
    ranks = ranks if rows is None else ranks[rows]
    order = ranks.argsort(kind="stable")[np.count_nonzero(ranks < 0) :]
    try:
        column = table.numbers(place).iloc[order].dropna()
    except DataError as error:
        return summarise_field(name, table.text(place).dropna().to_numpy(object), unfit=str(error))
    values = column.to_numpy(float if column.dtype.kind in "iuf" else object)
    if table.names.count(name) > 1 or not name.strip():
        return summarise_field(name, values, unfit="it has no name of its own")
    return summarise_field(name, values)
