"""The rows of a table that are not data: status lines, units, totals and broken rows."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_filter.arrays import Bools, Ints
from bayes_filter.labels import is_absent, meaning
from bayes_filter.recordings.tables.layout import NUMBER_START, Layout, simplify

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum)\W*", re.IGNORECASE)
_FAULT = re.compile(r"ovf|overflow|err.*|fail.*|timeout|invalid|#.*", re.IGNORECASE)
_SENTENCE = re.compile(r"\S\s+\S|[:.!]$")
_FOOTER = 5  # rows at the end that may hold totals


def are_few(count: int, rows: int) -> bool:
    """Whether so many odd rows are accidents. More of them are how the file is written."""
    return count <= max(2, rows / 5) and 2 * count < rows


@dataclass(frozen=True)
class Strays:
    """Each mask has an element for each row of the frame."""

    blank: Bools
    headers: Bools  # written again by a logger that restarts, or in files joined end to end
    skipped: dict[str, Bools]  # by what the user is told that they are
    units: dict[int, str]  # for each column, what a row of units says
    overlong: Bools  # rows with too many cells, if there are too many of them to skip

    def dropped(self) -> Bools:
        return np.logical_or.reduce([self.blank, self.headers, *self.skipped.values()])  # type: ignore[no-any-return]


def find_strays(frame: Any, layout: Layout, widths: Ints | None, overlong: Bools) -> Strays:
    """`frame` has a column for each name. `widths` counts each row's cells, unless none is
    short, and `overlong` marks the rows that hold something beyond the last name.
    """
    places, nowhere = range(len(layout.names)), np.zeros(len(frame), bool)
    numeric = [
        place
        for place in places
        if (frame[place].dtype.kind in "if" or layout.holds_numbers(place))
        and not NUMBER_START.match(layout.names[place])
    ]
    # Few rows have no number where the others do, and only those need a closer look.
    wordy = ~nowhere
    for place in sorted(numeric, key=lambda place: frame[place].dtype.kind == "O"):
        if wordy.any():
            wordy[wordy] = ~_starts_as_number(frame[place][wordy])
    blank = _all_cells(frame, wordy & ~overlong, lambda _, cell: not cell)
    headers = _all_cells(
        frame, wordy & ~blank, lambda at, cell: simplify(cell) == simplify(layout.names[at])
    )
    rows = ~blank & ~headers

    # From here on, a row that has a reading or a label which other rows have is data.
    wordy &= rows & bool(numeric)
    for place in places:
        if place not in numeric and wordy.any():
            wordy &= (frame[place].isna() | ~frame[place].duplicated(keep=False)).to_numpy()
    units = _units_rows(frame, wordy & _below_a_header(headers, blank), numeric)
    status = wordy & ~units
    status &= ~_all_cells(frame[numeric], status, lambda _, cell: not _SENTENCE.search(cell))

    short = nowhere
    if widths is not None:
        short = rows & (widths < len(places))
        status |= short & wordy & (widths == 1) & frame[0].notna().to_numpy()
    totals = _totals(frame, rows, numeric) & ~(status | short) if numeric else nowhere
    rows &= ~(units | status | totals)
    short, overlong = short & rows, overlong & rows
    are_accidents = are_few(overlong.sum(), rows.sum())
    skipped = {
        "of units": units,
        "of totals": totals & ~units,
        "of text among the numbers": status,
        "with too few cells": short & are_few(short.sum(), rows.sum()),
        "with too many cells": overlong & are_accidents,
    }
    written = frame[units].iloc[0].dropna().to_dict() if units.any() else {}
    return Strays(blank, headers, skipped, written, overlong & (not are_accidents))


def _below_a_header(headers: Bools, blank: Bools) -> Bools:
    """The first row, and each that follows a repeated header. Blank rows are passed over."""
    below, written = np.zeros(len(blank), bool), np.flatnonzero(~blank)
    below[written[:1]] = True
    below[written[1:]] = headers[written[:-1]]
    return below


def _starts_as_number(column: Any) -> Bools:
    if column.dtype.kind in "iuf":
        return column.notna().to_numpy()  # type: ignore[no-any-return]
    starts: Bools = np.char.isdigit(np.asarray(column, object).astype("U1"))
    starts[~starts] = _cells_where(column[~starts], _is_number)
    return starts


def _is_number(cell: str) -> bool:
    return bool(NUMBER_START.match(cell)) or not isinstance(meaning(cell), str)


def _cells_where(column: Any, test: Callable[[str], Any]) -> Bools:
    """Test each distinct cell once. An empty one is "" here."""
    codes, distinct = pd.factorize(column)
    cells = [*(str(cell).strip() for cell in distinct), ""]
    return np.array([bool(test(cell)) for cell in cells]).take(codes)  # type: ignore[no-any-return]


def _all_cells(frame: Any, among: Bools, test: Callable[[int, str], Any]) -> Bools:
    """Which of these rows pass `test(place, cell)` in every column."""
    among = among.copy()
    for place in frame:
        if among.any():
            among[among] = _cells_where(frame[place][among], lambda cell, at=place: test(at, cell))  # type: ignore[misc]
    return among


def _units_rows(frame: Any, among: Bools, numeric: list[int]) -> Bools:
    """Words right below a header are units, unless they are a sensor's fault or its value."""
    if not among.any():
        return among
    in_other_rows = {place: set(frame[place][~among].dropna().unique()) for place in numeric}

    def is_no_reading(_: int, cell: str) -> bool:
        return is_absent(cell) and cell != "-"  # In a row of units, a dash says "no unit".

    def may_be_unit(place: int, cell: str) -> bool:
        return not (_FAULT.fullmatch(cell) or cell in in_other_rows[place])

    silent = _all_cells(frame[numeric], among, is_no_reading)  # data, in which no sensor spoke
    return _all_cells(frame[numeric], among & ~silent, may_be_unit)


def _is_caption(cell: str) -> bool:
    return not (_is_number(cell) or is_absent(cell) or _FAULT.fullmatch(cell))


def _totals(frame: Any, rows: Bools, numeric: list[int]) -> Bools:
    """The last rows, if each has a caption such as `Total` that no other row has."""
    totals = np.zeros(len(frame), bool)
    footer = np.flatnonzero(rows)[1:][-_FOOTER:]
    # A caption comes before the numbers that it is about. After one, the word is a remark.
    before_numbers = np.ones(len(footer), bool)
    for place in frame:
        column = frame[place].iloc[footer]
        if column.dtype.kind == "O":
            # Where a row's first number should be, any word will do, in any language.
            test = _is_caption if place == 0 == numeric[0] and numeric[1:] else _TOTAL.fullmatch
            for row in footer[before_numbers & _cells_where(column, test)]:
                totals[row] |= (frame[place] == frame[place].iloc[row]).sum() == 1
        before_numbers &= ~_starts_as_number(column)
        if not before_numbers.any():
            break
    # Totals come last. With data below it, such a word is a value like any other.
    totals[footer] = np.logical_and.accumulate(totals[footer][::-1])[::-1]
    return totals
