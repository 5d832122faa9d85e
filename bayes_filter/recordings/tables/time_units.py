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


def evident_unit(times: Floats, pace: int | None, name: str) -> str:
    """Seconds, unless the numbers can only be a recent date in a finer unit.

    `pace` is the model's period, or else its shortest timeout, in nanoseconds.
    """
    size, usual = abs(np.median(times)), time_order.usual_step(times)
    if name in _ROS1_EXPORT and _are_whole(times) and (usual or size) >= 1000:
        return "ns"
    recent = [u for u in ("s", "ms", "us", "ns") if _RECENT[0] < size * NANOSECONDS[u] < _RECENT[1]]
    unit = recent[0] if recent else "s"
    # Milliseconds since 1970 are as large as the nanoseconds of a simulation's first hour.
    simulated = unit == "ms" and usual >= 1e6 and usual * NANOSECONDS[unit] > 100 * (pace or 0)
    if simulated or (size >= 1e11 and not recent):
        raise Unclear(f"{times[0]:.15g} could be in more than one unit; {SAY_UNIT}")
    if _look_like_days(times):
        raise Unclear(
            f"{times[0]:.15g} looks like a spreadsheet's date; "
            "if so give --time-unit days, and if not, --time-unit s"
        )
    if unit == "s" and len(times) >= 3:
        _doubt_seconds(name, times, pace, are_dates=bool(recent))
    return unit


def _are_whole(times: Floats) -> bool:
    return bool((times == times.round()).all())


def _doubt_seconds(name: str, times: Floats, pace: int | None, *, are_dates: bool) -> None:
    """A microcontroller's ticks look like seconds, but put the rows too far apart for the model."""
    step, are_counts = time_order.usual_step(times), _are_whole(times) and len(times) >= 5
    doubt = f"as seconds, the rows are {step:,.6g} s apart"
    if pace:
        doubt += f", where the model's period or timeout is {pace / SECOND:g} s"
    paces = step * SECOND / pace if pace else 0  # from one row to the next
    if are_dates:  # Microseconds from 11 to 68 minutes after a boot are as large.
        refused, doubted = (10_000, 1000) if are_counts else (np.inf, np.inf)
    elif are_counts and step > 1 and pace and np.ptp(times) * NANOSECONDS["ms"] >= pace:
        # As milliseconds they would fill a step too, so neither reading can be ruled out.
        # A row a second is far commoner than a row a millisecond.
        refused = doubted = 2
    else:
        refused, doubted = (100, 10) if are_counts else (np.inf, 100)
    if paces >= refused:
        raise Unclear(f"no unit is named, and {doubt}; {SAY_UNIT}")
    # Slow loggers write about every so many half minutes, and quick ones every 20, 50 or 250 ms.
    odd_step = step >= 20 and 1 < step % 30 < 29 and (not pace or paces >= 2)
    if paces >= doubted or (odd_step and are_counts and not are_dates):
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
