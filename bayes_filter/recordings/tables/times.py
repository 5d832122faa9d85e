"""A table's time columns -> nanoseconds."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from bayes_filter.arrays import Ints
from bayes_filter.errors import DataError, quote, unknown
from bayes_filter.model.inputs import SECOND
from bayes_filter.recordings.tables import dates, decimals, time_columns, time_order
from bayes_filter.recordings.tables.dates import HOUR, UNREADABLE
from bayes_filter.recordings.tables.stray_rows import are_few
from bayes_filter.recordings.tables.table import Table
from bayes_filter.recordings.tables.time_units import (
    NANOSECONDS,
    SAY_UNIT,
    SPREADSHEET_1970,
    Unclear,
    evident_unit,
    look_like_gps_times,
)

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
        return time_order.unwrapped(clock, HOUR) if no_hours else time_order.past_midnight(clock)
    try:
        return dates.from_dates(cells, table.options.date_order)
    except DataError as error:
        raise Unclear(str(error)) from None


def _from_fields(table: Table, places: Sequence[int]) -> Ints:
    """From columns of the hour, minute and second, perhaps after those of the date."""
    columns = [exact_numbers(table, place) for place in places]
    clock = _sum(*map(scaled, columns[-3:], (HOUR, 60 * SECOND, SECOND)))
    if len(columns) < 6:
        return time_order.past_midnight(clock)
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
        return time_order.past_midnight(np.where(stamps == UNREADABLE, UNREADABLE, clock))
    unit = unit or evident_unit(rough, pace, table.names[place])
    if unit == "days" and np.median(rough) > SPREADSHEET_1970:
        milliseconds = ((numbers.astype(float) - SPREADSHEET_1970) * 86_400_000).round()
        return scaled(milliseconds, NANOSECONDS["ms"])  # A spreadsheet keeps nothing finer.
    if abs(middle := np.median(rough)) * NANOSECONDS[unit] >= UNREADABLE:
        raise Unclear(f"{middle:.15g} {unit} is after the year 2115; {SAY_UNIT}")
    stamps = scaled(numbers, NANOSECONDS[unit])
    # A microcontroller's 32 bits of microseconds run out every 72 minutes.
    return time_order.unwrapped(stamps, 2**32 * NANOSECONDS[unit]) if unit == "us" else stamps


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
