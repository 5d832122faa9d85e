"""Which of a table's rows are no data: headers, units, status lines, totals and broken rows."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import partial
from itertools import takewhile

import numpy as np
import pandas as pd

from bayes_filter.arrays import Bools, Ints
from bayes_filter.names import is_absent, meaning
from bayes_filter.offline.tables.cells import NUMBER_START, are_few, split_unit
from bayes_filter.offline.tables.layout import Layout, simplify, split_line


class RowKind(IntEnum):
    DATA = 0
    BLANK = 1
    HEADER = 2  # written again by a logger that restarts, or in files joined end to end
    UNITS = 3
    TOTALS = 4
    STATUS = 5
    SHORT = 6
    LONG = 7


# Those that the user is told of, and how.
SKIPPED = {
    RowKind.UNITS: "of units",
    RowKind.TOTALS: "of totals",
    RowKind.STATUS: "of text among the numbers",
    RowKind.SHORT: "with too few cells",
    RowKind.LONG: "with too many cells",
}

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum)\W*", re.IGNORECASE)
_FAULT = re.compile(r"ovf|overflow|err.*|fail.*|timeout|invalid|#.*", re.IGNORECASE)
_SENTENCE = re.compile(r"\S\s+\S|[:.!]$")
_FOOTER = 5  # rows at the end that may hold totals
_TAIL = 20_000  # characters, in which to see what a whole row looks like
_TIME_LENGTH = 8  # cells that are all this long, or longer, have a fixed form, as times do
_ENOUGH_DIGITS = 10  # after the decimal marks of the rows above, to be sure of a fixed form


def classify_rows(body: str, frame: pd.DataFrame, layout: Layout, ids: Sequence[int] = ()) -> Ints:
    """Each row's `RowKind`. `frame` is `body` as pandas read it, with a column for each name."""
    widths, rows = _widths(body, layout, len(frame)), np.zeros(len(frame), np.int64)
    numeric = [
        place
        for place, name in enumerate(layout.names)
        if (frame[place].dtype.kind in "if" or layout.holds_numbers(place))
        and not NUMBER_START.match(name)
        and place not in ids
    ]
    # Few rows have no number where the others do, and only those need a closer look.
    wordy = np.ones(len(frame), bool)
    for place in sorted(numeric, key=lambda place: frame[place].dtype.kind == "O"):
        if wordy.any():
            wordy[wordy] = ~_are_numbers(frame[place][wordy])
    names = list(map(simplify, layout.names))
    rows[_all_cells(frame, wordy, lambda place, cell: simplify(cell) == names[place])] = (
        RowKind.HEADER
    )
    rows[_all_cells(frame, wordy & (widths <= len(names)), lambda _, cell: not cell)] = (
        RowKind.BLANK
    )

    if numeric:
        wordy &= rows == RowKind.DATA
        # A row that shares a symbol or a label with another is data.
        for place in frame.columns.difference(numeric):
            if wordy.any():
                wordy &= (frame[place].isna() | ~frame[place].duplicated(keep=False)).to_numpy()
        terse = _all_cells(frame[numeric], wordy, lambda _, cell: not _SENTENCE.search(cell))
        one_word = (widths == 1) & (len(names) > 1)
        rows[wordy & (~terse | one_word)] = RowKind.STATUS
        rows[_units(frame[numeric], wordy & ~one_word & _below_a_header(rows))] = RowKind.UNITS
        rows[_totals(frame, (rows == RowKind.DATA) & (widths >= len(names)), numeric)] = (
            RowKind.TOTALS
        )

    is_data = rows == RowKind.DATA
    if are_few((short := is_data & (widths < len(names))).sum(), is_data.sum()):
        rows[short] = RowKind.SHORT
    rows[is_data & (widths > len(names))] = RowKind.LONG
    return rows


def last_row_is_cut(body: str, separator: str) -> bool:
    """Whether the last row has no line end, and is plainly not whole."""
    start = body.rfind("\n") + 1
    if not start or not (last := body[start:]).strip():
        return False
    if '"' in last and body.count('"') % 2:
        return True
    lines = body[body.rfind("\n", 0, max(0, start - _TAIL)) + 1 :].split("\n")
    *above, row = [split_line(line, separator) for line in lines]
    column = [each[len(row) - 1].strip() for each in above if len(each) >= len(row)]
    is_short = all(len(each) > len(row) for each in above[-10:] if any(each))
    return bool(column) and (is_short or _lacks_form(row[-1].strip(), column))


def _lacks_form(cell: str, above: list[str]) -> bool:
    """Whether a cell is only the beginning of what its column holds."""
    if not cell or cell in above:
        return False
    if cell[0].isalpha():
        return sum(each.startswith(cell) for each in above) >= 3
    if len(lengths := set(map(len, above))) == 1 and min(lengths) >= _TIME_LENGTH:
        return len(above) > 2 and len(cell) < min(lengths)
    if len(units := {split_unit(each)[1] for each in above}) == 1 and any(units):
        return split_unit(cell)[1] not in units
    decimals = [len(found[1]) for each in above if (found := re.search(r"[.,](\d+)$", each))]
    if not decimals or not (own := re.fullmatch(r"-?\d+(?:[.,](\d*))?", cell)):
        return False
    fixed = len(decimals) == len(above) and len(set(decimals)) == 1
    shorter = len(own[1] or "") < decimals[0]
    return own[1] == "" or (fixed and shorter and sum(decimals) >= _ENOUGH_DIGITS)


def _widths(body: str, layout: Layout, count: int) -> Ints:
    """Each row's cells, without empty ones beyond the last name. pandas pads and crops silently."""
    separator, width = layout.separator, len(layout.names) + layout.row_names
    # With all else deleted, a regular table is one line of separators over and over.
    marks = body.encode().translate(None, bytes({*range(256)} - {ord(separator), ord("\n")}))
    if marks.rstrip(b"\n") == (f"{separator * (width - 1)}\n".encode() * count).rstrip(b"\n"):
        return np.full(count, len(layout.names))
    csv.field_size_limit(2**31 - 1)
    rows = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True)
    sizes = (
        len(row) if len(row) <= width or "".join(row[width:]).strip() else width for row in rows
    )
    return np.fromiter(sizes, np.int64) - layout.row_names


def _below_a_header(rows: Ints) -> Bools:
    """The first row, and each that follows a repeated header. Blank rows are passed over."""
    below, written = np.zeros(len(rows), bool), np.flatnonzero(rows != RowKind.BLANK)
    below[written] = np.append(True, rows[written] == RowKind.HEADER)[:-1]
    return below


def _units(numeric: pd.DataFrame, among: Bools) -> Bools:
    """Words right below a header are units, unless they are a sensor's fault or its value."""
    if not among.any():
        return among
    elsewhere = {place: set(numeric[place][~among].dropna().unique()) for place in numeric}
    # A row in which no sensor spoke is data. In a row of units, a dash says "no unit".
    among = among & ~_all_cells(numeric, among, lambda _, cell: is_absent(cell) and cell != "-")
    return _all_cells(
        numeric, among, lambda place, cell: not (_FAULT.fullmatch(cell) or cell in elsewhere[place])
    )


def _totals(frame: pd.DataFrame, among: Bools, numeric: list[int]) -> list[int]:
    """The last rows, if each has a caption such as `Total` that no other row has."""

    def is_caption(place: int, cell: str) -> bool:
        if place == 0 == numeric[0] and numeric[1:]:  # Where a number should be, any word will do.
            return not (is_absent(cell) or _FAULT.fullmatch(cell))
        return bool(_TOTAL.fullmatch(cell))

    def has_caption(row: int) -> bool:
        for place, column in frame.items():
            if _is_number(cell := str(column.iloc[row]).strip()):
                break  # After a number, the word is a remark.
            if is_caption(place, cell) and (column == column.iloc[row]).sum() == 1:
                return True
        return False

    return list(takewhile(has_caption, np.flatnonzero(among)[:0:-1][:_FOOTER]))


def _is_number(cell: str) -> bool:
    return bool(NUMBER_START.match(cell)) or not isinstance(meaning(cell), str)


def _are_numbers(column: pd.Series) -> Bools:
    if column.dtype.kind in "iuf":
        return np.asarray(column.notna())
    found: Bools = np.char.isdigit(np.asarray(column, object).astype("U1"))
    found[~found] = _cells_where(column[~found], _is_number)
    return found


def _cells_where(column: pd.Series, test: Callable[[str], object]) -> Bools:
    """Test each distinct cell once. An empty one is "" here."""
    codes, distinct = pd.factorize(column)
    cells = [*(str(cell).strip() for cell in distinct), ""]
    return np.asarray(np.array([bool(test(cell)) for cell in cells])[codes])


def _all_cells(frame: pd.DataFrame, among: Bools, test: Callable[[int, str], object]) -> Bools:
    """Which of these rows pass `test(place, cell)` in every column."""
    among = among.copy()
    for place in frame:
        if among.any():
            among[among] = _cells_where(frame[place][among], partial(test, place))
    return among
