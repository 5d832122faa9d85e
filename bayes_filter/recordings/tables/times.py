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
from bayes_filter.model.inputs import SECOND
from bayes_filter.recordings.tables import dates, decimals, time_columns, time_order
from bayes_filter.recordings.tables.dates import HOUR, UNREADABLE
from bayes_filter.recordings.tables.stray_rows import are_few
from bayes_filter.recordings.tables.table import Table

NANOSECONDS = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
NANOSECONDS |= {"min": 60 * SECOND, "h": HOUR, "days": 24 * HOUR}
_SAMPLE = 20_000  # rows, by which the unit is judged
_ORDERS = ("dmy", "mdy")
_FORMS = "write seconds, or a year-first date such as 2024-03-01 14:30:00"
_SAY_UNIT = "give --time-unit s, ms, us or ns"
_RECENT = 6.3e17, 4.1e18  # 1990 to 2100, in nanoseconds since 1970
_ROS1_EXPORT = ("%time", "field.header.stamp")  # `rostopic echo -p` writes these in nanoseconds


def too_fine_for_floats(table: Table, places: Sequence[int]) -> list[int]:
    """The columns to load verbatim. A float would blur a time since 1970 by 200 ns."""
    return [
        place
        for place in places
        if any(len(cell.strip("0")) > 17 or len(cell) > 18 for cell in table.layout.sample(place))
    ]


def read_times(table: Table, places: Sequence[int], period: int | None = None) -> Ints:
    """Each row's time, in the file's order. The odd one that cannot be read is `UNREADABLE`.

    `places` are one column, a date's and a time's, or seconds and their nanoseconds.
    """
    place, lines = places[0], table.text(places[0]).index
    for given, known in (table.options.time_unit, NANOSECONDS), (table.options.date_order, _ORDERS):
        if given not in (None, *known):
            raise DataError(unknown("choice", given, known))
    try:
        stamps = _read(table, places, period)
    except _Unclear as error:
        raise table.error(place, lines[0], str(error)) from None
    wrong = abs(stamps) >= UNREADABLE
    if wrong.any() and not are_few(wrong.sum(), len(wrong)):
        cell = _joined(table, places).iloc[wrong.argmax()]
        problem = f"cannot read the time {quote(cell)}; {_FORMS}" if cell else "the time is missing"
        if period and not table.options.time:
            problem += "; if another column holds the time, name it with --time"
        raise table.error(place, lines[wrong.argmax()], problem)
    return np.where(wrong, UNREADABLE, stamps)


class _Unclear(DataError):
    """About the whole column, and not one cell."""


def _read(table: Table, places: Sequence[int], period: int | None) -> Ints:
    if all(holds_numbers(table, place) for place in places):
        if len(places) == 1:
            return _from_numbers(table, places[0], period)
        whole, fraction = (exact_numbers(table, place) for place in places[:2])
        unit = time_columns.split_name(table.names[places[1]])[1] or "ns"
        parts = scaled(whole, SECOND), scaled(fraction, NANOSECONDS[unit])
        return np.where(np.maximum(*parts) == UNREADABLE, UNREADABLE, parts[0] + parts[1])
    cells = _joined(table, places)
    if cells.head(100).str.match(r"\d+:").mean() > 0.5:
        return time_order.past_midnight(dates.from_clock(cells))
    try:
        return dates.from_dates(cells, table.options.date_order)
    except DataError as error:
        raise _Unclear(str(error)) from None


def holds_numbers(table: Table, place: int) -> bool:
    """Whether a column's times are numbers, and not dates or times of day."""
    if (column := table.text(place)).dtype.kind in "iuf":
        return True
    cells = [decimals.split_unit(str(cell))[0] for cell in column.dropna().head(100)]
    number = re.compile(r"\s*[-+−]?[\d.,'’ \u00a0\u202f]+([eE][-+]?\d+)?\s*")
    dotted_date = re.compile(r"\s*\d+\.\d\d?\.\d+\s*")
    count = sum(bool(number.fullmatch(cell) and not dotted_date.fullmatch(cell)) for cell in cells)
    return 2 * count >= len(cells)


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
    if re.search(r"[^-+.\deE]", "".join(map(str, column.dropna().head(1000)))):
        column = table.values(place)
    column = column.astype(object)
    parsed = pd.to_numeric(column, errors="coerce")
    return parsed if parsed.dtype.kind == "i" else column.where(parsed.notna())


def _from_numbers(table: Table, place: int, period: int | None) -> Ints:
    numbers = exact_numbers(table, place)
    rough = numbers.dropna().head(_SAMPLE).to_numpy(float)
    if not len(rough := rough[np.isfinite(rough)]):
        return np.full(len(numbers), UNREADABLE)
    unit = (
        table.options.time_unit
        or stated_unit(table, place)
        or _evident_unit(rough, period, table.names[place])
    )
    if abs(middle := np.median(rough)) * NANOSECONDS[unit] >= UNREADABLE:
        raise _Unclear(f"{middle:.15g} {unit} is after the year 2115; {_SAY_UNIT}")
    return scaled(numbers, NANOSECONDS[unit])


def stated_unit(table: Table, place: int) -> str | None:
    """The unit of time that is named in the cells, a row of units, or the header."""
    in_cell = decimals.split_unit(str(table.text(place).dropna().iloc[0]))[1]
    words = in_cell, str(table.units.get(place, ""))
    stated = [*map(time_columns.unit_called, words), time_columns.split_name(table.names[place])[1]]
    return next(filter(None, stated), None)


def _evident_unit(times: Floats, period: int | None, name: str) -> str:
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
        raise _Unclear(f"{times[0]:.15g} could be in more than one unit; {_SAY_UNIT}")
    if _look_like_days(times):
        raise _Unclear(
            f"{times[0]:.15g} looks like a spreadsheet's date; {_FORMS}; or give --time-unit s"
        )
    if unit == "s" and whole and len(times) >= 5 and periods_apart:
        # A microcontroller's ticks look like whole seconds, but would leave most steps empty.
        doubt = f"as seconds, the rows are {periods_apart:,.0f} periods apart"
        if periods_apart >= (10_000 if recent else 100):
            raise _Unclear(f"no unit is named, and {doubt}; {_SAY_UNIT}")
        if periods_apart >= 10 and not recent:
            problem = f"column {quote(name)} names no unit; taken {doubt}; if not, {_SAY_UNIT}"
            warnings.warn(problem, stacklevel=2)
    return unit


def _look_like_days(times: Floats) -> bool:
    """Days since 1900 that fall on whole seconds, where as seconds they would be odd fractions."""
    if not (times.min() > 25_569 and times.max() < 73_050) or (times == times.round(6)).all():
        return False
    return bool((abs(times * 86_400 - np.round(times * 86_400)) < 1e-3).all())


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
