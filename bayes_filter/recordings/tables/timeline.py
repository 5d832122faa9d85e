"""A table's rows -> sequences in order of time."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayes_filter.arrays import Bools, Ints
from bayes_filter.model.inputs import SECOND
from bayes_filter.recordings.tables import time_order
from bayes_filter.recordings.tables.dates import UNREADABLE
from bayes_filter.recordings.tables.long_table import LongTable
from bayes_filter.recordings.tables.table import Table


@dataclass(frozen=True)
class Run:
    """What a logger wrote between one start and the next."""

    rows: Ints  # places in the table, in order of time
    stamps: Ints | None  # of those rows, in nanoseconds


def find_runs(table: Table, stamps: Ints | None) -> list[Run]:
    """Split the rows at restarts and sort them, saying what that changed."""
    rows = np.arange(len(table.frame))
    if stamps is None:
        return [Run(rows, None)]
    table.report_skipped(stamps == UNREADABLE, "with no readable time")
    rows = rows[stamps != UNREADABLE]
    if (np.diff(stamps[rows]) >= 0).all():
        return [Run(rows, stamps[rows])]

    lines, max_delay = table.frame.index.to_numpy(), round(table.options.max_delay * SECOND)
    runs = np.zeros(len(stamps), np.int64)
    wild, swapped, restarts = np.zeros((3, len(stamps)), bool)
    streams = _streams(table, rows)
    if all(time_order.is_newest_first(stamps[own]) for own in streams):
        warnings.warn(f"{table.path} has its newest row first, so is read upwards", stacklevel=2)
        streams, rows = [own[::-1] for own in streams], rows[::-1]
    for own in streams:
        headers = np.searchsorted(table.header_lines, lines[own])
        order = time_order.find_order(stamps[own], np.diff(headers, prepend=0) > 0, max_delay)
        runs[own], wild[own], swapped[own] = order.runs, order.wild, order.swapped
        restarts[own] = np.diff(np.maximum.accumulate(order.runs), prepend=0) > 0
    table.report_skipped(wild, "with a time far from all the others")
    _report(table, swapped, "row(s) out of order were sorted by time")
    _report(table, restarts, "restart(s) of the time each begin a new sequence")

    rows = rows[~wild[rows]]
    rows = rows[np.lexsort((stamps[rows], runs[rows]))]
    return [Run(own, stamps[own]) for own in _split(rows, runs[rows])]


def row_ranks(runs: Sequence[Run], count: int) -> Ints:
    """Each of a table's `count` rows' place in the runs laid end to end; -1 if it is in none."""
    ranks, rows = np.full(count, -1), np.concatenate([run.rows for run in runs])
    ranks[rows] = np.arange(len(rows))
    return ranks


def _streams(table: Table, rows: Ints) -> Sequence[Ints]:
    """A long table may give all of one name's rows, and then go back in time for the next."""
    if isinstance(table, LongTable):
        owners = table.owners()[rows]
        if len(blocks := _split(rows, owners)) == len(np.unique(owners)):
            return blocks
    return [rows]


def _split(rows: Ints, keys: Ints) -> list[Ints]:
    return np.split(rows, np.flatnonzero(np.diff(keys)) + 1)


def _report(table: Table, rows: Bools, what: str) -> None:
    if rows.any():
        where = f"the first is line {table.frame.index[rows.argmax()]}"
        warnings.warn(f"{table.path}: {rows.sum():,} {what}; {where}", stacklevel=2)
