"""A table's rows -> a run for each time that its logger started, in order of time."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayes_filter.arrays import Bools, Ints
from bayes_filter.model.stamps import FAR
from bayes_filter.offline.tables.dates import UNREADABLE
from bayes_filter.offline.tables.table import Table
from bayes_filter.offline.tables.times import usual_step


@dataclass(frozen=True)
class Run:
    """What a logger wrote between one start and the next."""

    rows: Ints  # places in the table, in order of time
    stamps: Ints | None  # of those rows, in nanoseconds


def find_runs(table: Table, stamps: Ints | None, ids: Ints | None = None) -> list[Run]:
    """Split the rows at restarts and sort them, saying what that changed.

    With `ids`, time may go back from one object's rows to the next, and that is no restart.
    """
    rows = np.arange(len(table.frame))
    if stamps is None:
        return [Run(rows, None)]
    table.report_skipped(stamps == UNREADABLE, "with no readable time")
    rows = rows[stamps != UNREADABLE]
    if (np.diff(stamps[rows]) >= 0).all():
        return [Run(rows, stamps[rows])]
    if ids is not None:
        by_id = rows[ids[rows].argsort(kind="stable")]
        if ((np.diff(stamps[by_id]) >= 0) | (np.diff(ids[by_id]) != 0)).all():
            rows = rows[stamps[rows].argsort(kind="stable")]
            return [Run(rows, stamps[rows])]

    runs = np.zeros(len(stamps), np.int64)  # how often the logger has restarted before each row
    outliers, swapped, restarts = np.zeros((3, len(stamps)), bool)
    blocks = _blocks(table, rows)
    if all(_is_newest_first(stamps[own]) for own in blocks):
        warnings.warn(f"{table.path} has its newest row first, so is read upwards", stacklevel=2)
        blocks, rows = [own[::-1] for own in blocks], rows[::-1]
    headers_above = np.searchsorted(table.header_lines, table.frame.index)
    for own in blocks:
        below_header, usual = np.diff(headers_above[own], prepend=0) > 0, usual_step(stamps[own])
        outliers[own] = _outliers(stamps[own], max(FAR, 100 * usual)) & ~below_header
        kept, below_header = own[~outliers[own]], below_header[~outliers[own]]
        restarts[kept] = _restarts(stamps[kept], below_header, usual, table.options.max_delay_ns)
        runs[kept] = restarts[kept].cumsum()
        swapped[kept[1:]] = (np.diff(stamps[kept]) < 0) & ~restarts[kept[1:]]
    table.report_skipped(outliers, "with a time far from all the others")
    _report(table, swapped, "row(s) out of order were sorted by time")
    _report(table, restarts, "restart(s) of the time each begin a new sequence")

    rows = rows[~outliers[rows]]
    rows = rows[np.lexsort((stamps[rows], runs[rows]))]
    return [Run(own, stamps[own]) for own in _split(rows, runs[rows])]


def row_ranks(runs: Sequence[Run], count: int) -> Ints:
    """Each of a table's `count` rows' place in the runs laid end to end; -1 if it is in none."""
    ranks, rows = np.full(count, -1), np.concatenate([run.rows for run in runs])
    ranks[rows] = np.arange(len(rows))
    return ranks


def _is_newest_first(stamps: Ints) -> bool:
    steps = np.diff(stamps)
    return bool((steps < 0).sum() >= max(2, 10 * (steps > 0).sum()))


def _outliers(stamps: Ints, far: float) -> Bools:
    """The rows on either side go on from one another, and this one is far outside the rest."""
    before, own, after = stamps[:-2], stamps[1:-1], stamps[2:]
    lone = np.zeros(len(stamps), bool)
    lone[1:-1] = (before <= after) & (after - before < far)
    lone[1:-1] &= (own < before - far) | (own > after + far)
    others = stamps[~lone]
    lone &= (stamps < others.min()) | (stamps > others.max())
    return lone


def _restarts(stamps: Ints, below_header: Bools, usual: float, max_delay: int) -> Bools:
    """`below_header` marks the rows above which the header was written again."""
    padded = np.pad(stamps, (2, 1), "edge")
    two_above, above, below = padded[:-3], padded[1:-2], padded[3:]
    back = stamps < above
    restarts = back & below_header
    # After a swap, the next row goes on from where time had got to.
    stays_back = back & (stamps <= two_above) & (below <= above)
    first = 0
    for row in np.flatnonzero(stays_back | restarts).tolist():
        to_the_start = row - first >= 2 and stamps[row] < stamps[first] + usual / 2
        if restarts[row] or to_the_start or above[row] - stamps[row] > max(max_delay, 3 * usual):
            restarts[row], first = True, row
    return restarts


def _blocks(table: Table, rows: Ints) -> Sequence[Ints]:
    """A long table may give all of one name's rows, and then go back in time for the next."""
    if table.owners is not None:
        owners = table.owners[rows]
        if len(blocks := _split(rows, owners)) == len(np.unique(owners)):
            return blocks
    return [rows]


def _split(rows: Ints, keys: Ints) -> list[Ints]:
    return np.split(rows, np.flatnonzero(np.diff(keys)) + 1)


def _report(table: Table, rows: Bools, what: str) -> None:
    if rows.any():
        where = f"the first is line {table.frame.index[rows.argmax()]}"
        warnings.warn(f"{table.path}: {rows.sum():,} {what}; {where}", stacklevel=2)
