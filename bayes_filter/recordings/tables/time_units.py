"""The unit of times that are plain numbers, where nothing in the table names it."""

import warnings

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import DataError, quote
from bayes_filter.model.inputs import SECOND
from bayes_filter.recordings.tables import time_order
from bayes_filter.recordings.tables.dates import HOUR

NANOSECONDS = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
NANOSECONDS |= {"min": 60 * SECOND, "h": HOUR, "days": 24 * HOUR}
SPREADSHEET_1970 = 25_569  # A spreadsheet counts days from the end of 1899.
SAY_UNIT = "give --time-unit s, ms, us or ns"
_RECENT = 6.3e17, 4.1e18  # 1990 to 2100, in nanoseconds since 1970
_ROS1_EXPORT = ("%time", "field.header.stamp")  # `rostopic echo -p` writes these in nanoseconds


class Unclear(DataError):
    """About a whole column of times, and not one cell."""


def evident_unit(times: Floats, period: int | None, name: str) -> str:
    """Seconds, unless the numbers can only be a recent date in a finer unit."""
    size, usual = abs(np.median(times)), time_order.usual_step(times)
    whole = bool((times == times.round()).all())
    if name in _ROS1_EXPORT and whole and (usual or size) >= 1000:
        return "ns"
    recent = [u for u in ("s", "ms", "us", "ns") if _RECENT[0] < size * NANOSECONDS[u] < _RECENT[1]]
    unit = recent[0] if recent else "s"
    periods_apart = usual * NANOSECONDS[unit] / period if period else None
    # Milliseconds since 1970 are as large as the nanoseconds of a simulation's first hour.
    simulated = unit == "ms" and usual >= 1e6 and (periods_apart is None or periods_apart > 100)
    if simulated or (size >= 1e11 and not recent):
        raise Unclear(f"{times[0]:.15g} could be in more than one unit; {SAY_UNIT}")
    if _look_like_days(times):
        raise Unclear(
            f"{times[0]:.15g} looks like a spreadsheet's date; "
            "if so give --time-unit days, and if not, --time-unit s"
        )
    if unit == "s" and len(times) >= 3:
        _doubt_seconds(name, usual, periods_apart, whole and len(times) >= 5, bool(recent))
    return unit


def _doubt_seconds(
    name: str, step: float, periods: float | None, are_counts: bool, are_dates: bool
) -> None:
    """A microcontroller's ticks look like seconds, but put the rows far apart.

    `step` is the usual time between rows, and `periods` is how many of the model's that makes.
    """
    apart = f"{periods:,.0f} periods" if periods else f"{step:,.0f} s"
    doubt = f"as seconds, the rows are {apart} apart"
    if are_dates:  # Microseconds from 11 to 68 minutes after a boot are as large.
        refused, doubted = (10_000, 1000) if are_counts else (np.inf, np.inf)
    else:
        refused, doubted = (100, 10) if are_counts else (np.inf, 100)
    if periods and periods >= refused:
        raise Unclear(f"no unit is named, and {doubt}; {SAY_UNIT}")
    # Slow loggers write about every so many half minutes, and quick ones every 20, 50 or 250 ms.
    odd_step = step >= 20 and 1 < step % 30 < 29 and (periods or np.inf) >= 2
    if (periods and periods >= doubted) or (odd_step and are_counts and not are_dates):
        problem = f"column {quote(name)} names no unit; taken {doubt}; if not, {SAY_UNIT}"
        warnings.warn(problem, stacklevel=2)


def look_like_gps_times(times: Floats) -> bool:
    """Whether these are times of day with no colons, which leap from 143059 to 143100."""
    seconds = times // 10_000 * 3600 + times // 100 % 100 * 60 + times % 100
    leaps = np.diff(seconds)[np.diff(times // 100) > 0]
    valid = (times[0] >= 10_000) & (times < 240_000) & (times % 10_000 < 6000) & (times % 100 < 60)
    usual = time_order.usual_step(times)
    return bool(valid.all() and len(leaps) and np.median(leaps) <= 2 * usual <= 20)


def _look_like_days(times: Floats) -> bool:
    """Whether these are days since 1900, which as seconds would be odd or tiny fractions."""
    if not (times.min() > SPREADSHEET_1970 and times.max() < 73_050):
        return False
    if 0 < time_order.usual_step(times) < 0.0009:
        return True
    on_seconds = (abs(times * 86_400 - np.round(times * 86_400)) < 1e-3).all()
    return bool(on_seconds and not (times == times.round(6)).all())
