"""A table's time column -> nanoseconds."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from bayes_filter.arrays import Ints
from bayes_filter.errors import quote
from bayes_filter.labels import meaning
from bayes_filter.recordings.tables import Table

_FORMS = "write seconds, or a year-first date such as 2024-03-01 14:30:00"
_LATEST = 4_600_000_000_000_000_000  # the year 2115, which leaves room to add a timeout


def read_times(table: Table, places: Sequence[int]) -> Ints:
    """From one column, or from a date's and a time's."""
    place, columns = places[0], [table.text(each) for each in places]
    for each, column in zip(places, columns, strict=True):
        if (missing := column.isna()).any():
            raise table.error(each, missing.idxmax(), "the time is missing")
    parts = (map(str.strip, map(str, column.tolist())) for column in columns)
    cells = pd.Series(list(map(" ".join, zip(*parts, strict=True))), columns[0].index, object)

    first = cells.iloc[0]
    if not isinstance(meaning(re.sub("[,. '\u00a0\u202f]", "", first)), str):
        plain = not re.search("[, '\u00a0\u202f]", "".join(cells.tolist()))
        stamps = _from_numbers(cells if plain else table.values(place).astype(str))
        if _look_like_days(stamps):
            raise table.error(
                place, cells.index[0], f"{first} looks like a spreadsheet's date; {_FORMS}"
            )
    elif re.match(r"\d{1,2}:", first):
        stamps = _from_pandas(pd.to_timedelta(_with_seconds(cells), errors="coerce"))
    else:
        cells = cells.str.replace(r"(?<=:\d\d),(?=\d)", ".", regex=True)
        stamps = _from_pandas(pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce"))

    if (wrong := np.flatnonzero((stamps <= -_LATEST) | (stamps >= _LATEST))).size:
        problem = f"cannot be sure of the time {quote(cells.iloc[wrong[0]])}; {_FORMS}"
        raise table.error(place, cells.index[wrong[0]], problem)
    if (wrong := np.flatnonzero(np.diff(stamps) < 0)).size:
        before, after = cells.iloc[wrong[0] : wrong[0] + 2]
        problem = f"time goes backwards, from {before} to {after}"
        raise table.error(place, cells.index[wrong[0] + 1], problem)
    return stamps


def with_date(table: Table, place: int) -> list[int]:
    """A time of day goes with the `date` column, if that is year first, or it wraps at midnight."""
    if (date := table.find("date")) is None:
        return [place]
    first = f"{table.text(date).iloc[0]} {table.text(place).iloc[0]}"
    return [date, place] if re.match(r"\d{4}[-/]\d\d?[-/]\d\d? +\d\d?:", first) else [place]


def _look_like_days(stamps: Ints) -> bool:
    """Days since 1900 that fall on whole seconds, where as seconds they would be odd fractions."""
    days = stamps / 1e9
    if not (days.min() > 25_569 and days.max() < 73_050) or not (stamps % 1000).any():
        return False
    return bool((abs(days * 86_400 - np.round(days * 86_400)) < 1e-3).all())


def _with_seconds(cells: Any) -> Any:
    return cells.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True).str.replace(",", ".")


def _from_pandas(times: Any) -> Ints:
    """Those that pandas could not read, or that are out of range, come out as `_LATEST`."""
    ticks = times.array.asi8
    scale = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}[times.dt.unit]
    return np.where(times.isna() | (abs(ticks) > _LATEST // scale), _LATEST, ticks * scale)


def _from_numbers(cells: Any) -> Ints:
    """Seconds; or, where they are too many to be that, milli-, micro- or nanoseconds since 1970."""
    rough = pd.to_numeric(cells, errors="coerce").astype(float).abs().to_numpy()
    digits = 9 if not rough[-1] >= 1e11 else 6 if rough[-1] < 1e14 else 3 if rough[-1] < 1e17 else 0
    readable = rough < _LATEST / 10**digits
    # A float would blur an epoch time by 200 ns, and could move it to the wrong step.
    exact = map(Decimal.scaleb, map(Decimal, cells[readable].tolist()), repeat(digits))
    stamps = np.full(len(cells), _LATEST)
    stamps[readable] = list(map(round, exact))
    return stamps
