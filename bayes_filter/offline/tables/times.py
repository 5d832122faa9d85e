"""A table's time columns -> nanoseconds."""

import re
import warnings
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from bayes_filter.arrays import Floats, Ints
from bayes_filter.errors import DataError, quote, unknown
from bayes_filter.model.channels import SECOND
from bayes_filter.offline.tables import dates, decimals, time_columns, timeline
from bayes_filter.offline.tables.dates import HOUR, UNREADABLE
from bayes_filter.offline.tables.table import Table, are_few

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
    size, usual = abs(np.median(times)), timeline.usual_step(times)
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
    step, are_counts = timeline.usual_step(times), _are_whole(times) and len(times) >= 5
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
    usual = timeline.usual_step(times)
    return bool(valid.all() and len(leaps) and np.median(leaps) <= 2 * usual <= 20)


def _look_like_days(times: Floats) -> bool:
    """Whether these are days since 1900, which as seconds would be odd or tiny fractions."""
    if not (times.min() > SPREADSHEET_1970 and times.max() < 73_050):
        return False
    if 0 < timeline.usual_step(times) < 0.0009:
        return True
    on_seconds = (abs(times * 86_400 - np.round(times * 86_400)) < 1e-3).all()
    return bool(on_seconds and not (times == times.round(6)).all())


_SAMPLE = 20_000  # rows, by which the unit is judged
_ORDERS = ("dmy", "mdy")
_FORMS = "write seconds, or a year-first date such as 2024-03-01 14:30:00"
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


def read_times(table: Table, places: Sequence[int], pace: int | None = None) -> Ints:
    """Each row's time, in the file's order. The odd one that cannot be read is `UNREADABLE`.

    `places` are one column, or the parts of a time from the largest to the smallest. `pace` is the
    model's period or timeout, in nanoseconds, by which a unit that is not named is judged.
    """
    place, lines = places[0], table.frame.index
    for given, known in (table.options.time_unit, NANOSECONDS), (table.options.date_order, _ORDERS):
        if given not in (None, *known):
            raise DataError(unknown("choice", given, known))
    try:
        stamps = _read(table, places, pace)
    except Unclear as error:
        raise table.error(place, lines[0], str(error)) from None
    wrong = abs(stamps) >= UNREADABLE
    if wrong.any() and not are_few(wrong.sum(), len(wrong)):
        cell = _joined(table, places).iloc[wrong.argmax()]
        problem = f"cannot read the time {quote(cell)}; {_FORMS}" if cell else "the time is missing"
        if pace and not table.options.time:
            problem += "; if another column holds the time, name it with --time"
        raise table.error(place, lines[wrong.argmax()], problem)
    return np.where(wrong, UNREADABLE, stamps)


def _read(table: Table, places: Sequence[int], pace: int | None) -> Ints:
    *larger, last = places
    unit = time_columns.split_name(table.names[last])[1]
    if larger and holds_numbers(table, last):
        if len(larger) > 1 and unit == "s":
            return _from_fields(table, places)
        whole = (
            scaled(exact_numbers(table, larger[0]), SECOND)
            if len(larger) == 1 and holds_numbers(table, larger[0])
            else _read(table, larger, pace)
        )
        return _sum(whole, scaled(exact_numbers(table, last), NANOSECONDS[unit or "ns"]))
    if not larger and holds_numbers(table, last):
        return _from_numbers(table, last, pace)
    cells = _joined(table, places)
    if (first := cells.head(100)).str.match(r"(\d+ days?,? )?\d+:").mean() > 0.5:
        clock = dates.from_clock(cells)
        # Excel shows a time that has a fraction as 59:59.9, and saves it so, without its hour.
        no_hours = first.str.fullmatch(r"\d\d:\d\d[.,]\d+").mean() > 0.5
        return timeline.unwrapped(clock, HOUR) if no_hours else timeline.past_midnight(clock)
    try:
        return dates.from_dates(cells, table.options.date_order)
    except DataError as error:
        raise Unclear(str(error)) from None


def _from_fields(table: Table, places: Sequence[int]) -> Ints:
    """From columns of the hour, minute and second, perhaps after those of the date."""
    columns = [exact_numbers(table, place) for place in places]
    clock = _sum(*map(scaled, columns[-3:], (HOUR, 60 * SECOND, SECOND)))
    if len(columns) < 6:
        return timeline.past_midnight(clock)
    year, month, day = (column.astype(float) for column in columns[:3])
    return _sum(dates.from_calendar(year.where(year >= 100, year + 2000), month, day), clock)


def _sum(*parts: Ints) -> Ints:
    return np.where(np.max(parts, axis=0) == UNREADABLE, UNREADABLE, np.sum(parts, axis=0))


def holds_numbers(table: Table, place: int) -> bool:
    """Whether a column's times are numbers, and not dates or times of day."""
    written = [str(cell).strip() for cell in table.text(place).dropna().head(100)]
    if _are_compact_dates(table, place, written):
        return False
    cells = [decimals.split_unit(cell)[0] for cell in written]
    number = re.compile(r"\s*[-+−]?[\d.,'’ \u00a0\u202f]+([eE][-+]?\d+)?\s*")
    dotted_date = re.compile(r"\s*\d+\.\d\d?\.\d+(\s.*)?")
    count = sum(bool(number.fullmatch(cell) and not dotted_date.fullmatch(cell)) for cell in cells)
    return 2 * count >= len(cells)


def _are_compact_dates(table: Table, place: int, cells: list[str]) -> bool:
    """Such as 20240321143000. With no time of day it could be ticks, so the name must say date."""
    words, unit = time_columns.split_name(table.names[place])
    if unit or table.options.time_unit or not cells:
        return False
    form = f"{_COMPACT_DAY}({_COMPACT_CLOCK}){'?' * ('date' in words)}"
    return all(re.fullmatch(form, cell) for cell in cells)


def _joined(table: Table, places: Sequence[int]) -> Any:
    """Each row's cells as one text, which is empty if any of them is."""
    columns = (table.text(place).to_numpy(object, na_value="").tolist() for place in places)
    rows, *others = ([*map(str.strip, map(str, column))] for column in columns)
    for other in others:
        rows = [a and b and f"{a} {b}" for a, b in zip(rows, other, strict=True)]
    return pd.Series(rows, table.frame.index, object)


def exact_numbers(table: Table, place: int) -> Any:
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


def _from_numbers(table: Table, place: int, pace: int | None) -> Ints:
    numbers = exact_numbers(table, place)
    rough = numbers.dropna().head(_SAMPLE).to_numpy(float)
    if not len(rough := rough[np.isfinite(rough)]):
        return np.full(len(numbers), UNREADABLE)
    cells = table.layout.sample(place)
    if len(set(cells)) < len(cells) / 2 and all(map(_ROUNDED.fullmatch, cells)):
        raise Unclear(
            f"a spreadsheet has rounded the times to {cells[0]}; use the logger's own file, "
            "or save this one with that column formatted as a number"
        )
    unit = table.options.time_unit or stated_unit(table, place)
    if not unit and look_like_gps_times(rough):
        rest, fraction = np.divmod(stamps := scaled(numbers, SECOND), 100 * SECOND)
        clock = rest // 100 * HOUR + rest % 100 * 60 * SECOND + fraction
        return timeline.past_midnight(np.where(stamps == UNREADABLE, UNREADABLE, clock))
    unit = unit or evident_unit(rough, pace, table.names[place])
    if unit == "days" and np.median(rough) > SPREADSHEET_1970:
        milliseconds = ((numbers.astype(float) - SPREADSHEET_1970) * 86_400_000).round()
        return scaled(milliseconds, NANOSECONDS["ms"])  # A spreadsheet keeps nothing finer.
    if abs(middle := np.median(rough)) * NANOSECONDS[unit] >= UNREADABLE:
        raise Unclear(f"{middle:.15g} {unit} is after the year 2115; {SAY_UNIT}")
    stamps = scaled(numbers, NANOSECONDS[unit])
    # A microcontroller's 32 bits of microseconds run out every 72 minutes.
    return timeline.unwrapped(stamps, 2**32 * NANOSECONDS[unit]) if unit == "us" else stamps


def stated_unit(table: Table, place: int) -> str | None:
    """The unit of time that is named in the cells, a row of units, or the header."""
    in_cell = decimals.split_unit(str(table.text(place).dropna().iloc[0]))[1]
    words = in_cell, str(table.units.get(place, ""))
    stated = [*map(time_columns.unit_called, words), time_columns.split_name(table.names[place])[1]]
    return next(filter(None, stated), None)


def scaled(numbers: Any, scale: int) -> Ints:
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
