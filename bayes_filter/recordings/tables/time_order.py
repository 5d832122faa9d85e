"""Where a table's time goes back: at midnight, in a small swap, or as its logger restarts."""

from dataclasses import dataclass

import numpy as np

from bayes_filter.arrays import Array, Bools, Ints
from bayes_filter.recordings.tables.dates import HOUR, UNREADABLE
from bayes_filter.stamps import FAR

_MINUTE, _DAY = HOUR // 60, 24 * HOUR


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
    if len(times := clock[known]) < 2 or times.max() >= _DAY:
        return clock
    steps = np.diff(times)
    longest = steps[steps < _DAY // 2].max(initial=0)
    around_midnight = _DAY - abs(steps) <= max(HOUR, 3 * longest)
    # A stopwatch that goes back to 0:00:00 after thirteen hours has only restarted.
    next_day = (steps < -_DAY // 2) & (around_midnight | (times[1:] > _MINUTE))
    swapped_back = (steps > _DAY // 2) & around_midnight
    days = np.append(0, next_day.astype(np.int64) - swapped_back).cumsum()
    days = np.maximum(days, 0) if days[-1] < 0 else days
    clock = clock.copy()
    clock[known] += days * _DAY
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
