"""Dates and times of day, as text -> nanoseconds."""

import re

import numpy as np
import pandas as pd

from bayes_filter.arrays import Ints
from bayes_filter.errors import DataError, quote

# What a time that cannot be read comes out as. It is in 2115, which leaves room for a timeout.
UNREADABLE = 4_600_000_000_000_000_000
HOUR = 3600 * 10**9
DAY = 24 * HOUR

# The forms of a date, with "/" for whatever separates its parts.
ORDERS = {"dmy": ["%d/%m/%Y", "%d/%m/%y"], "mdy": ["%m/%d/%Y", "%m/%d/%y"]}
_CLEAR = ["%Y/%m/%d", "%Y%m%d", "%d/%b/%Y", "%d/%b/%y", "%d/%B/%Y", "%b/%d/%Y", "%B/%d/%Y"]

_SECONDS = re.compile(r":(?<=\d:\d\d:)([0-5]\d)(?:[.,:](\d+))?(?!\d)")  # and their fraction
_COMPACT = re.compile(r"^(\d{8})[ _T-]?(\d\d)(\d\d)(\d\d)(?!\d)")
_PARTS = (
    r"^(?P<date>.*?)[ T,_]*(?:(?<![\d:])(?P<minute>\d\d?:\d\d)"
    r"(?P<half> ?[AaPp]\.?[Mm]\.?)? ?(?:Z|UTC|GMT)?(?P<zone>[-+]\d\d(?::?\d\d)?)?)?$"
)


def are_clock_times(cells: pd.Series) -> bool:
    """Whether these are times of day or durations, with no date."""
    return bool(cells.head(100).str.match(r"(\d+ days?,? )?\d+:").mean() > 0.5)


def from_clock(cells: pd.Series) -> Ints:
    """Times of day, or hours, minutes and seconds since some start. `59:58.5` has no hours."""
    cells = pd.Series([_with_hours(cell) for cell in cells.tolist()], dtype=object)
    stamps = _from_iso("1970-01-01 " + cells)  # far quicker than pandas' durations
    if (other := stamps == UNREADABLE).any():
        stamps[other] = _from_other_forms("1970-01-01 " + cells[other], None)
    if (other := stamps == UNREADABLE).any():  # a day or more
        stamps[other] = _nanoseconds(pd.to_timedelta(cells[other], errors="coerce"))
    return stamps


def _with_hours(cell: str) -> str:
    colons = cell.count(":")
    if colons == 1 and cell[-1].isdigit():
        return f"00:{cell}" if "." in cell or "," in cell else f"{cell}:00"
    return cell if colons else "?"  # or pandas would make midnight of "", and noon of "12"


def from_dates(cells: pd.Series, order: str | None) -> Ints:
    """Dates, perhaps with a time of day. One with no zone is taken as UTC."""
    stamps = _from_iso(cells)
    if (other := stamps == UNREADABLE).any():
        stamps[other] = _from_other_forms(cells[other], order)
    return stamps


def _from_other_forms(cells: pd.Series, order: str | None) -> Ints:
    """These are slow to read, so each date and each minute is read once, and seconds are added."""
    texts, seconds = np.frompyfunc(_split_seconds, 1, 2)(cells.to_numpy(object))
    codes, distinct = pd.factorize(texts)
    parts = pd.Series(distinct, dtype=object).str.extract(_PARTS)
    parts = parts.fillna({"minute": "0:00"}).fillna("")
    date_codes, dates = pd.factorize(parts["date"])
    clock_codes, clocks = pd.factorize(parts["minute"] + parts["half"] + " " + parts["zone"])
    on_first_day = "1970-01-01 " + pd.Series(clocks, dtype=object).str.replace(".", "")
    clock = _nanoseconds(pd.to_datetime(on_first_day, format="mixed", utc=True, errors="coerce"))
    minutes = add(_days(pd.Series(dates, dtype=object), order)[date_codes], clock[clock_codes])
    return add(minutes[codes], np.round(seconds.astype(float) * 1e9).astype(np.int64))


def _split_seconds(cell: str) -> tuple[str, float]:
    """`2:30:07.5 PM` gives `2:30 PM` and 7.5."""
    if ":" not in cell:
        cell = _COMPACT.sub(r"\1 \2:\3:\4", cell)
    if not (found := _SECONDS.search(cell)):
        return cell, 0.0
    return cell[: found.start()] + cell[found.end() :], float(f"{found[1]}.{found[2] or 0}")


def from_calendar(year: pd.Series, month: pd.Series, day: pd.Series) -> Ints:
    """Dates whose parts are three columns of numbers."""
    parts = {"year": year.where(year >= 100, year + 2000), "month": month, "day": day}
    return _nanoseconds(pd.to_datetime(parts, errors="coerce"))


def add(*parts: Ints) -> Ints:
    """The sum of a time's parts, where all of them are readable."""
    return np.where(np.max(parts, axis=0) == UNREADABLE, UNREADABLE, np.sum(parts, axis=0))


def _days(dates: pd.Series, order: str | None) -> Ints:
    """Each date's midnight. Without an `order`, the dates themselves must settle it."""
    slashed = dates.str.replace(r"[-/., ]+", "/", regex=True)
    days = {name: _in_any_form(slashed, [*_CLEAR, *forms]) for name, forms in ORDERS.items()}
    return days[order or _settle_order(dates, days["dmy"], days["mdy"])]


def _settle_order(dates: pd.Series, dmy: Ints, mdy: Ints) -> str:
    day_first = dates[(dmy != UNREADABLE) & (mdy == UNREADABLE)].tolist()
    month_first = dates[(mdy != UNREADABLE) & (dmy == UNREADABLE)].tolist()
    if day_first and month_first:
        raise DataError(
            f"{quote(day_first[0])} has the day first, but {quote(month_first[0])} the month; "
            "write all the dates in one way"
        )
    short = dates[dates.str.fullmatch(r"\d\d([-/.]\d\d?){2}")]
    if short.str[:2].nunique() == 1 and short.str[-2:].nunique() > 1:
        raise DataError(
            f"{quote(short.iloc[0])} may begin with the year; if so, write all four of its digits, "
            "and if not, give --date-order dmy or --date-order mdy"
        )
    if (dmy != mdy).any() and not (day_first or month_first):
        raise DataError(
            f"{quote(dates[dmy != mdy].iloc[0])} could have the day or the month first; "
            "say which with --date-order dmy or --date-order mdy"
        )
    return "mdy" if month_first else "dmy"


def _in_any_form(dates: pd.Series, forms: list[str]) -> Ints:
    read = [_nanoseconds(pd.to_datetime(dates, format=form, errors="coerce")) for form in forms]
    return np.asarray(np.min(read, axis=0))


def _from_iso(cells: pd.Series) -> Ints:
    return _nanoseconds(pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce"))


def _nanoseconds(times: pd.Series) -> Ints:
    ticks = times.array.asi8
    scale = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}[times.dt.unit]
    return np.where(times.isna() | (abs(ticks) >= UNREADABLE // scale), UNREADABLE, ticks * scale)
