"""Dates and times of day, as text -> nanoseconds."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bayes_filter.arrays import Ints
from bayes_filter.errors import DataError, quote

# What a time that cannot be read comes out as. It is in 2115, which leaves room for a timeout.
UNREADABLE = 4_600_000_000_000_000_000
HOUR = 3600 * 10**9

_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
_DATE_AND_CLOCK = (
    rf"^(?P<date>.*?)[ T,_/]*(?P<clock>(?<![\d:]){_CLOCK}(?: ?Z| ?[-+][\d:]+)?)(?P<rest>.*)$"
)
_SECONDS = re.compile(r":(?<=\d:\d\d:)([0-5]\d)(?:[.,:](\d+))?(?!\d)")  # and their fraction
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")


def from_clock(cells: Any) -> Ints:
    """Times of day, or hours, minutes and seconds since some start."""
    stamps = _from_iso("1970-01-01 " + cells, 0)  # far quicker than pandas' durations
    # As ISO, "" would be midnight, "12" noon, and "12:30.5" not the minutes that it is.
    if (other := (stamps == UNREADABLE) | [cell.count(":") != 2 for cell in cells.tolist()]).any():
        cells, shift = _tidied(cells[other])
        cells = _replaced(cells, r"^(\d+:\d\d)$", r"\1:00")
        cells = _replaced(cells, r"^(\d+:\d\d\.\d+)$", r"0:\1")
        cells = cells.where(cells.str.contains(":"))  # or pandas would take it for nanoseconds
        stamps[other] = _nanoseconds(pd.to_timedelta(cells, errors="coerce"), shift)
    return stamps


def from_dates(cells: Any, order: str | None) -> Ints:
    """Dates, perhaps with a time of day. One with no zone is taken as UTC."""
    stamps = _from_iso(cells, 0)
    if (other := stamps == UNREADABLE).any():
        # Other forms are slow to read, so each minute is read once, and its seconds are added.
        minutes, seconds = np.frompyfunc(_minute_and_seconds, 1, 2)(cells[other].to_numpy(object))
        codes, distinct = pd.factorize(minutes)
        whole = _from_other_forms(pd.Series(distinct, dtype=object), order)[codes]
        rest = np.round(seconds.astype(float) * 1e9).astype(np.int64)
        stamps[other] = np.minimum(whole + rest, UNREADABLE)
    return stamps


def _minute_and_seconds(cell: str) -> tuple[str, float]:
    """`2:30:07.5 PM` gives `2:30:00 PM` and 7.5."""
    if not (found := _SECONDS.search(cell)):
        return cell, 0.0
    return f"{cell[: found.start()]}:00{cell[found.end() :]}", float(f"{found[1]}.{found[2] or 0}")


def _from_other_forms(cells: Any, order: str | None) -> Ints:
    cells, shift = _tidied(cells)
    parts = cells.str.extract(_DATE_AND_CLOCK)
    # The year may follow the clock, as in "Fri Mar 21 09:15:00 2025".
    codes, dates = pd.factorize((parts["date"] + parts["rest"]).fillna(cells).str.strip())
    days = _year_first(list(dates), order)[codes]
    return _from_iso(days + " " + parts["clock"].fillna("00:00"), shift)


def from_calendar(year: Any, month: Any, day: Any) -> Ints:
    """Dates whose parts are three columns of numbers."""
    parts = {"year": year, "month": month, "day": day}
    return _nanoseconds(pd.to_datetime(parts, errors="coerce"), 0)


def _tidied(cells: Any) -> tuple[Any, Any]:
    """The cells with colons, a point before the fraction and no AM or PM; and what those add."""
    cells = _replaced(cells, r"^(\d{8})[ _T-]?(\d\d)(\d\d)(\d\d)(?!\d)", r"\1 \2:\3:\4")
    cells = _replaced(cells, r"(?<=\d)[ _T](\d\d?)[-.](\d\d)[-.](\d\d)(?!\d)", r" \1:\2:\3")
    cells = _replaced(cells, r"(:\d\d:\d\d)[,:](?=\d)", r"\1.")
    cells = _replaced(cells, r"(UTC|GMT)\b", "")
    half = r"(?i) ?\b(?<!\d)([ap])\.?m\b\.?|(?<=\d)([ap])m\b"
    if not re.search(half, " ".join(cells.head(100))):
        return cells, 0
    twelve = cells.str.contains(r"(?i)(?<![\d:])12:.*[ap]\.?m").to_numpy(int)
    afternoon = cells.str.contains(r"(?i)\d ?p\.?m").to_numpy(int)
    return cells.str.replace(half, "", regex=True), 12 * HOUR * (afternoon - twelve)


def _replaced(cells: Any, pattern: str, new: str) -> Any:
    """One search of the whole column is much quicker than one of each cell."""
    needed = re.search(pattern, "\n".join(cells.tolist()), re.MULTILINE)
    return cells.str.replace(pattern, new, regex=True).str.strip() if needed else cells


def _year_first(dates: list[str], order: str | None) -> Any:
    """Each date in ISO's form, or as "?" if it is no date."""
    numeric = {date: found for date in dates if (found := _YEAR_LAST.fullmatch(date))}
    order = order or _settle_order(list(numeric.values()))

    def rewritten(date: str) -> str:
        if found := numeric.get(date):
            day, month = (found[1], found[3]) if order == "dmy" else (found[3], found[1])
            return f"{found[4]:0>4}-{month}-{day}".replace("00", "20", len(found[4]) == 2)
        if re.match(r"\d{4}", date) and not re.search("[a-zA-Z]", date):
            return date
        # A month's name leaves no doubt.
        named = re.search("[a-zA-Z]{3}", date) and re.search(r"\d.*\b\d{2,4}\b", date)
        day = pd.to_datetime(date, errors="coerce", format="mixed") if named else pd.NaT
        return "?" if day is pd.NaT else day.date().isoformat()

    return np.array(list(map(rewritten, dates)), object)


def _settle_order(dates: list[re.Match[str]]) -> str:
    day_first = [date[0] for date in dates if int(date[1]) > 12]
    month_first = [date[0] for date in dates if int(date[3]) > 12]
    unclear = [date[0] for date in dates if int(date[1]) != int(date[3])]
    short_years = {date[4] for date in dates if len(date[4]) == 2}
    if day_first and month_first:
        raise DataError(
            f"{quote(day_first[0])} has the day first, but {quote(month_first[0])} the month; "
            "write all the dates in one way"
        )
    if len(short_years) > 1 and len({date[1] for date in dates}) == 1:
        raise DataError(
            f"{quote(dates[0][0])} may begin with the year; if so, write all four of its digits, "
            "and if not, give --date-order dmy or --date-order mdy"
        )
    if unclear and not (day_first or month_first):
        raise DataError(
            f"{quote(unclear[0])} could have the day or the month first; "
            "say which with --date-order dmy or --date-order mdy"
        )
    return "mdy" if month_first else "dmy"


def _from_iso(cells: Any, shift: Any) -> Ints:
    return _nanoseconds(pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce"), shift)


def _nanoseconds(times: Any, shift: Any) -> Ints:
    ticks = times.array.asi8
    scale = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}[times.dt.unit]
    wrong = times.isna() | (abs(ticks) >= UNREADABLE // scale)
    return np.where(wrong, UNREADABLE, ticks * scale + shift)
