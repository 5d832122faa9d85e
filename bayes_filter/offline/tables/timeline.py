"""A table's rows -> sequences in order of time."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayes_filter.arrays import Array, Bools, Ints
from bayes_filter.model.stamps import FAR
from bayes_filter.offline.tables.dates import DAY, HOUR, UNREADABLE
from bayes_filter.offline.tables.table import LongTable, Table

_MINUTE = HOUR // 60


@dataclass(frozen=True)
class Order:
    """Each mask has an element for each row."""

    runs: Ints  # how often the logger has restarted before each row
    wild: Bools  # a lone time, far from all the others
    swapped: Bools  # earlier than the row above, though the logger went on


def usual_step(times: Array) -> float:
    """The median of the steps forward, or 0 if there are none."""
    steps = np.diff(times[:100_000])
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def past_midnight(clock: Ints) -> Ints:
    """Add a day to times of day wherever they go from late at night to early in the morning."""
    known = clock != UNREADABLE
    if len(times := clock[known]) < 2 or times.max() >= DAY:
        return clock
    steps = np.diff(times)
    longest = steps[steps < DAY // 2].max(initial=0)
    around_midnight = DAY - abs(steps) <= max(HOUR, 3 * longest)
    # A stopwatch that goes back to 0:00:00 after thirteen hours has only restarted.
    next_day = (steps < -DAY // 2) & (around_midnight | (times[1:] > _MINUTE))
    swapped_back = (steps > DAY // 2) & around_midnight
    days = np.append(0, next_day.astype(np.int64) - swapped_back).cumsum()
    days = np.maximum(days, 0) if days[-1] < 0 else days
    clock = clock.copy()
    clock[known] += days * DAY
    return clock


def unwrapped(stamps: Ints, cycle: int) -> Ints:
    """Go on counting where a counter overflows: it falls by a whole cycle, less a few steps."""
    known = stamps != UNREADABLE
    steps = np.diff(times := stamps[known])
    if not (steps < -cycle // 2).any() or times.max() >= cycle:
        return stamps
    wraps = steps + cycle <= 5 * usual_step(times)
    stamps = stamps.copy()
    stamps[known] += np.append(0, wraps.cumsum()) * cycle
    return stamps


def is_newest_first(stamps: Ints) -> bool:
    steps = np.diff(stamps)
    return bool((steps < 0).sum() >= max(2, 10 * (steps > 0).sum()))


def find_order(stamps: Ints, below_header: Bools, max_delay: int) -> Order:
    """`below_header` marks the rows above which the header was written again."""
    runs = np.zeros(len(stamps), np.int64)
    wild, swapped = np.zeros((2, len(stamps)), bool)
    if (np.diff(stamps) < 0).any():
        usual = usual_step(stamps)
        wild = _wild(stamps, max(FAR, 100 * usual)) & ~below_header
        restarts = _restarts(stamps[~wild], below_header[~wild], usual, max_delay)
        runs[~wild] = restarts.cumsum()
        swapped[~wild] = np.append(False, np.diff(stamps[~wild]) < 0) & ~restarts
    return Order(runs, wild, swapped)


def _wild(stamps: Ints, far: float) -> Bools:
    """The rows on either side go on from one another, and this one is far outside the rest."""
    before, own, after = stamps[:-2], stamps[1:-1], stamps[2:]
    lone = np.zeros(len(stamps), bool)
    lone[1:-1] = (before <= after) & (after - before < far)
    lone[1:-1] &= (own < before - far) | (own > after + far)
    others = stamps[~lone]
    lone &= (stamps < others.min()) | (stamps > others.max())
    return lone


def _restarts(stamps: Ints, below_header: Bools, usual: float, max_delay: int) -> Bools:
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

    lines, max_delay = table.frame.index.to_numpy(), table.options.max_delay_ns
    runs = np.zeros(len(stamps), np.int64)
    wild, swapped, restarts = np.zeros((3, len(stamps)), bool)
    streams = _streams(table, rows)
    if all(is_newest_first(stamps[own]) for own in streams):
        warnings.warn(f"{table.path} has its newest row first, so is read upwards", stacklevel=2)
        streams, rows = [own[::-1] for own in streams], rows[::-1]
    for own in streams:
        headers = np.searchsorted(table.header_lines, lines[own])
        order = find_order(stamps[own], np.diff(headers, prepend=0) > 0, max_delay)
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
