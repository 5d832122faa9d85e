"""A table's time columns -> nanoseconds.

`read_moments` reads each cell by itself. `read_times` is for a log, whose rows follow one another:
that shows where a clock rolls over, and casts doubt on a unit that is not named.
"""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal

import numpy as np
import pandas as pd

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.errors import DataError, quote, unknown
from bayes_filter.model.channels import SECOND
from bayes_filter.offline.tables import dates
from bayes_filter.offline.tables.cells import are_few, split_unit
from bayes_filter.offline.tables.dates import DAY, HOUR, UNREADABLE
from bayes_filter.offline.tables.table import Table
from bayes_filter.offline.tables.time_columns import split_name, unit_called

NANOSECONDS = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
NANOSECONDS |= {"min": 60 * SECOND, "h": HOUR, "days": DAY}

_SPREADSHEET_1970, _SPREADSHEET_2100 = 25_569, 73_050  # It counts days from the end of 1899.
_RECENT = 6.3e17, 4.1e18  # 1990 to 2100, in nanoseconds since 1970
_ROS1_EXPORT = ("%time", "field.header.stamp")  # `rostopic echo -p` writes these in nanoseconds
_SAMPLE = 20_000  # rows, by which the unit is judged
_SAY_UNIT = "give --time-unit s, ms, us or ns"
_FORMS = "write seconds, or a year-first date such as 2024-03-01 14:30:00"

_NUMBER = re.compile(r"(?!\d+\.\d\d?\.\d+(\s|$))[-+−]?[\d.,'’ \u00a0\u202f]+([eE][-+]?\d+)?")
_COMPACT_DAY = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"
_COMPACT_CLOCK = r"[0-2]\d[0-5]\d[0-5]\d(\.\d+)?"
_ROUNDED = re.compile(r"\d([.,]\d{1,5})?E\+(09|1\d)")


def too_fine_for_floats(table: Table, places: Sequence[int]) -> list[int]:
    """The columns to load verbatim. A float would blur a time since 1970 by 200 ns."""
    return [
        place
        for place in places
        if any(len(cell.strip("0")) > 17 or len(cell) > 18 for cell in table.layout.sample(place))
    ]


def read_moments(table: Table, place: int) -> Ints:
    """A column of times in any order. One that cannot be read is `UNREADABLE`."""
    if _holds_numbers(table, place):
        return from_numbers(_numbers(table, place), stated_unit(table, place))
    with _blaming(table, place):
        return from_text(_joined(table, [place]), table.options.date_order)


def read_times(table: Table, places: Sequence[int], interval: int | None = None) -> Ints:
    """Each row's time, in the file's order. The odd one that cannot be read is `UNREADABLE`.

    `places` are one column, or the parts of a time from the largest to the smallest. `interval` is
    the model's period or timeout, in nanoseconds, by which a unit that is not named is judged.
    """
    options = table.options
    for given, known in (options.time_unit, NANOSECONDS), (options.date_order, dates.ORDERS):
        if given not in (None, *known):
            raise DataError(unknown("choice", given, known))
    stamps = _read(table, places, interval)
    wrong = abs(stamps) >= UNREADABLE
    if wrong.any() and not are_few(wrong.sum(), len(wrong)):
        cell = _joined(table, places).iloc[wrong.argmax()]
        problem = f"cannot read the time {quote(cell)}; {_FORMS}" if cell else "the time is missing"
        if interval and not options.time:
            problem += "; if another column holds the time, name it with --time"
        raise table.error(places[0], table.frame.index[wrong.argmax()], problem)
    return np.where(wrong, UNREADABLE, stamps)


def utc_offset(table: Table, places: Sequence[int]) -> int | None:
    """The zone of a log's times of day, in nanoseconds; None if they are a count from a start."""
    if _holds_numbers(table, places[0]):
        is_gps = _are_gps_times(table, places[0], _rough(_numbers(table, places[0])))
        return 0 if is_gps or len(places) > 2 else None
    cells = (cell for place in places for cell in table.layout.sample(place)[:1])
    if not (zone := re.search(r":\d\d.*([-+])(\d\d):?(\d\d)?$", " ".join(cells))):
        return 0
    return int(f"{zone[1]}1") * (int(zone[2]) * HOUR + int(zone[3] or 0) * HOUR // 60)


def from_text(cells: pd.Series, date_order: str | None) -> Ints:
    """Dates, or else times with colons."""
    if dates.are_clock_times(cells):
        return dates.from_clock(cells)
    return dates.from_dates(cells, date_order)


def from_numbers(numbers: pd.Series, unit: str | None) -> Ints:
    """With no `unit` they are seconds, unless they can only be a recent date in a finer one."""
    rough = _rough(numbers)
    unit = unit or _unit_since_1970(rough) or "s"
    if unit == "days" and len(rough) and np.median(rough) > _SPREADSHEET_1970:
        milliseconds = ((numbers.astype(float) - _SPREADSHEET_1970) * 86_400_000).round()
        return _scaled(milliseconds, NANOSECONDS["ms"])  # A spreadsheet keeps nothing finer.
    return _scaled(numbers, NANOSECONDS[unit])


def usual_step(times: Array) -> float:
    """The median of the steps forward, or 0 if there are none."""
    steps = np.diff(times[:100_000])
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def _read(table: Table, places: Sequence[int], interval: int | None) -> Ints:
    *larger, last = places
    if not _holds_numbers(table, last):
        with _blaming(table, places[0]):
            stamps = from_text(cells := _joined(table, places), table.options.date_order)
        # Excel shows a time that has a fraction as 59:59.9, and saves it so, without its hour.
        if cells.head(100).str.fullmatch(r"\d\d:\d\d[.,]\d+").mean() > 0.5:
            return _unwrapped(stamps, HOUR)
        return _past_midnight(stamps)
    numbers = _numbers(table, last)
    if not larger:
        with _blaming(table, last):
            return _from_count(table, last, numbers, interval)
    unit = split_name(table.names[last])[1] or "ns"
    if len(larger) > 1 and unit == "s":  # the hour and the minute, perhaps after a date's parts
        *date, hour, minute = (_numbers(table, place) for place in larger)
        clock = dates.add(*map(from_numbers, (hour, minute, numbers), ("h", "min", "s")))
        if len(date) == 3:
            return dates.add(dates.from_calendar(*(part.astype(float) for part in date)), clock)
        return _past_midnight(clock)
    if len(larger) == 1 and _holds_numbers(table, larger[0]):
        return dates.add(from_numbers(_numbers(table, larger[0]), "s"), from_numbers(numbers, unit))
    return dates.add(_read(table, larger, interval), from_numbers(numbers, unit))


@contextmanager
def _blaming(table: Table, place: int) -> Iterator[None]:
    """Say which column an error is about."""
    try:
        yield
    except DataError as error:
        raise table.error(place, table.frame.index[0], str(error)) from None


def _from_count(table: Table, place: int, numbers: pd.Series, interval: int | None) -> Ints:
    """A log's time that is one number."""
    if not len(rough := _rough(numbers)):
        return np.full(len(numbers), UNREADABLE)
    cells = table.layout.sample(place)
    if len(set(cells)) < len(cells) / 2 and all(map(_ROUNDED.fullmatch, cells)):
        raise DataError(
            f"a spreadsheet has rounded the times to {cells[0]}; use the logger's own file, "
            "or save this one with that column formatted as a number"
        )
    if _are_gps_times(table, place, rough):
        rest, fraction = np.divmod(stamps := _scaled(numbers, SECOND), 100 * SECOND)
        clock = rest // 100 * HOUR + rest % 100 * 60 * SECOND + fraction
        return _past_midnight(np.where(stamps == UNREADABLE, UNREADABLE, clock))
    unit = stated_unit(table, place) or _evident_unit(rough, interval, table.names[place])
    if unit != "days" and abs(middle := np.median(rough)) * NANOSECONDS[unit] >= UNREADABLE:
        raise DataError(f"{middle:.15g} {unit} is after the year 2115; {_SAY_UNIT}")
    stamps = from_numbers(numbers, unit)
    # A microcontroller's 32 bits of microseconds run out every 72 minutes.
    return _unwrapped(stamps, 2**32 * NANOSECONDS[unit]) if unit == "us" else stamps


def stated_unit(table: Table, place: int) -> str | None:
    """By --time-unit, the cells, a row of units, or the header."""
    in_cell = split_unit("".join(map(str, table.text(place).dropna().head(1))))[1]
    in_row = str(table.units.get(place, ""))
    in_header = split_name(table.names[place])[1]
    return table.options.time_unit or unit_called(in_cell) or unit_called(in_row) or in_header


def _unit_since_1970(times: Floats) -> str | None:
    size = abs(np.median(times)) if len(times) else 0
    units = ("s", "ms", "us", "ns")
    return next((u for u in units if _RECENT[0] < size * NANOSECONDS[u] < _RECENT[1]), None)


def _evident_unit(times: Floats, interval: int | None, name: str) -> str:
    """The unit of a log's times, where nothing states it. Raises if that is in doubt."""
    size, step, unit = abs(np.median(times)), usual_step(times), _unit_since_1970(times)
    if name in _ROS1_EXPORT and _are_whole(times) and (step or size) >= 1000:
        return "ns"
    # Milliseconds since 1970 are as large as the nanoseconds of a simulation's first hour.
    simulated = unit == "ms" and step >= 1e6 and step * NANOSECONDS["ms"] > 100 * (interval or 0)
    if simulated or (size >= 1e11 and not unit):
        raise DataError(f"{times[0]:.15g} could be in more than one unit; {_SAY_UNIT}")
    if _are_spreadsheet_dates(times):
        raise DataError(
            f"{times[0]:.15g} looks like a spreadsheet's date; "
            "if so give --time-unit days, and if not, --time-unit s"
        )
    if unit in (None, "s") and len(times) >= 3:
        _doubt_seconds(name, times, interval, are_dates=bool(unit))
    return unit or "s"


def _doubt_seconds(name: str, times: Floats, interval: int | None, *, are_dates: bool) -> None:
    """A microcontroller's ticks look like seconds, but put the rows too far apart for the model."""
    step, are_counts = usual_step(times), _are_whole(times) and len(times) >= 5
    # From how many periods between rows there is a warning, and from how many an error.
    if are_dates:  # Microseconds from 11 to 68 minutes after a boot are as large.
        doubted, refused = (1000, 10_000) if are_counts else (np.inf, np.inf)
    elif are_counts and step > 1 and interval and np.ptp(times) * NANOSECONDS["ms"] >= interval:
        doubted = refused = 2  # As milliseconds they would fill a step too.
    else:
        doubted, refused = (10, 100) if are_counts else (100, np.inf)
    periods = step * SECOND / interval if interval else 0
    doubt = f"as seconds, the rows are {step:,.6g} s apart"
    if interval:
        doubt += f", where the model's period or timeout is {interval / SECOND:g} s"
    if periods >= refused:
        raise DataError(f"no unit is named, and {doubt}; {_SAY_UNIT}")
    # Slow loggers write about every so many half minutes, and quick ones every 20, 50 or 250 ms.
    odd_step = step >= 20 and 1 < step % 30 < 29 and (not interval or periods >= 2)
    if periods >= doubted or (odd_step and are_counts and not are_dates):
        problem = f"column {quote(name)} names no unit; taken {doubt}; if not, {_SAY_UNIT}"
        warnings.warn(problem, stacklevel=2)


def _past_midnight(clock: Ints) -> Ints:
    """Add a day to times of day wherever they go from late at night to early in the morning."""
    known = clock != UNREADABLE
    if len(times := clock[known]) < 2 or times.max() >= DAY:
        return clock
    steps = np.diff(times)
    longest = steps[steps < DAY // 2].max(initial=0)
    around_midnight = DAY - abs(steps) <= max(HOUR, 3 * longest)
    # A stopwatch that goes back to 0:00:00 after thirteen hours has only restarted.
    next_day = (steps < -DAY // 2) & (around_midnight | (times[1:] > NANOSECONDS["min"]))
    swapped_back = (steps > DAY // 2) & around_midnight
    days = np.append(0, next_day.astype(np.int64) - swapped_back).cumsum()
    days = np.maximum(days, 0) if days[-1] < 0 else days
    clock = clock.copy()
    clock[known] += days * DAY
    return clock


def _unwrapped(stamps: Ints, cycle: int) -> Ints:
    """Go on counting where a counter overflows: it falls by a whole cycle, less a few steps."""
    known = stamps != UNREADABLE
    steps = np.diff(times := stamps[known])
    if not (steps < -cycle // 2).any() or times.max() >= cycle:
        return stamps
    wraps = steps + cycle <= 5 * usual_step(times)
    stamps = stamps.copy()
    stamps[known] += np.append(0, wraps.cumsum()) * cycle
    return stamps


def _are_whole(times: Floats) -> bool:
    return bool((times == times.round()).all())


def _are_gps_times(table: Table, place: int, times: Floats) -> bool:
    """Whether these are times of day with no colons, which leap from 143059 to 143100."""
    if not len(times) or stated_unit(table, place):
        return False
    seconds = times // 10_000 * 3600 + times // 100 % 100 * 60 + times % 100
    leaps = np.diff(seconds)[np.diff(times // 100) > 0]
    valid = (times[0] >= 10_000) & (times < 240_000) & (times % 10_000 < 6000) & (times % 100 < 60)
    step = usual_step(times)
    return bool(valid.all() and len(leaps) and np.median(leaps) <= 2 * step <= 20)


def _are_spreadsheet_dates(times: Floats) -> bool:
    """Whether these are days since 1900, which as seconds would be odd or tiny fractions."""
    if not (times.min() > _SPREADSHEET_1970 and times.max() < _SPREADSHEET_2100):
        return False
    if 0 < usual_step(times) < 0.0009:
        return True
    on_seconds = (abs(times * 86_400 - np.round(times * 86_400)) < 1e-3).all()
    return bool(on_seconds and not (times == times.round(6)).all())


def _holds_numbers(table: Table, place: int) -> bool:
    """Whether a column's times are numbers, and not dates or times of day."""
    cells = [str(cell).strip() for cell in table.text(place).dropna().head(100)]
    words, unit = split_name(table.names[place])
    # A day with no time, such as 20240321, could be ticks, so its name must say date.
    compact = re.compile(f"{_COMPACT_DAY}({_COMPACT_CLOCK}){'?' * ('date' in words)}")
    if cells and not (unit or table.options.time_unit) and all(map(compact.fullmatch, cells)):
        return False
    return 2 * sum(bool(_NUMBER.fullmatch(split_unit(cell)[0])) for cell in cells) >= len(cells)


def _joined(table: Table, places: Sequence[int]) -> pd.Series:
    """Each row's cells as one text, which is empty if any of them is."""
    columns = (table.text(place).to_numpy(object, na_value="").tolist() for place in places)
    rows, *others = ([*map(str.strip, map(str, column))] for column in columns)
    for other in others:
        rows = [a and b and f"{a} {b}" for a, b in zip(rows, other, strict=True)]
    return pd.Series(rows, table.frame.index, object)


def _numbers(table: Table, place: int) -> pd.Series:
    """A column of numbers, or of their text where a float cannot hold them."""
    column = table.text(place)
    if column.dtype.kind in "iuf":
        return column
    written = "".join(map(str, column.dropna().head(1000)))
    if re.search(r"[^-+.\deE]", written) or table.mark == ",":  # then 1.000 may be a thousand
        column = table.values(place)
    column = column.astype(object)
    parsed = pd.to_numeric(column, errors="coerce")
    return parsed if parsed.dtype.kind == "i" else column.where(parsed.notna())


def _rough(numbers: pd.Series) -> Floats:
    first: Floats = numbers.dropna().head(_SAMPLE).to_numpy(float)
    return first[np.isfinite(first)]


def _scaled(numbers: pd.Series, scale: int) -> Ints:
    """Nanoseconds. They are exact, or a time on a step's edge could fall on the wrong side."""
    readable = abs(numbers.to_numpy(float)) < UNREADABLE / scale
    stamps, values = np.full(len(numbers), UNREADABLE), numbers.to_numpy()[readable]
    if values.dtype.kind in "iu":
        stamps[readable] = values.astype(np.int64) * scale
    elif values.dtype.kind == "f":
        # What is finer than the floats' own spacing was not in the file.
        blur = np.spacing(abs(values).max(initial=0)) * scale
        grain = 10 ** int(np.ceil(np.log10(max(blur, 1))))
        fractions = np.round(values % 1 * (scale / grain)).astype(np.int64) * grain
        stamps[readable] = np.floor(values).astype(np.int64) * scale + fractions
    else:
        stamps[readable] = [round(Decimal(cell) * scale) for cell in values.tolist()]
    return stamps
