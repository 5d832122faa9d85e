"""A CSV file, as people really save it."""

import codecs
import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_filter import optional_dependencies
from bayes_filter.arrays import Bools, Ints
from bayes_filter.errors import DataError, SetAsideWarning, listing, quote, unknown, within
from bayes_filter.names import is_absent, meaning
from bayes_filter.offline.bags.storage import FORMATS
from bayes_filter.offline.options import Options
from bayes_filter.offline.tables import decimals, time_columns
from bayes_filter.offline.tables.decimals import split_unit
from bayes_filter.offline.tables.layout import (
    NUMBER_START,
    Layout,
    find_layout,
    layout_without_header,
    simplify,
    split_line,
    without_brackets,
)

_TAIL = 20_000  # characters, in which to see what a whole row looks like
_TIME_LENGTH = 8  # cells that are all this long, or longer, have a fixed format, as times do
_ENOUGH_DIGITS = 10  # after the decimal marks of the rows above, to be sure of a fixed format
_WIDE_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE
_MONITOR_STAMP = re.compile(r"^(\d\d:\d\d:\d\d\.\d{3}) -> (.*)", re.MULTILINE)


def read_text(path: Path, encoding: str) -> str:
    """The file's text, with "\\n" at the end of each line."""
    data = path.read_bytes()
    try:
        # This decoder lets the file end in the middle of a character.
        text = codecs.getincrementaldecoder(encoding)().decode(data)
    except UnicodeError:
        if b"\0\0" in data[:100] and not data.startswith(_WIDE_MARKS):
            raise DataError(
                f"{path} is neither text nor named as a bag is ({listing(FORMATS)}); "
                "unpack an archive, and save a spreadsheet as CSV"
            ) from None
        raise DataError(
            f"{path} is not {encoding.removesuffix('-sig')} text; save it as CSV in UTF-8, "
            "or name its encoding, such as --encoding cp1252, latin-1 or utf-16"
        ) from None
    except (LookupError, TypeError):
        raise DataError(f"unknown encoding {quote(encoding)}") from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = _without_padding(path, text) if "\0" in text else text
    return _with_monitor_column(text) if _MONITOR_STAMP.match(text) else text


def _with_monitor_column(text: str) -> str:
    """Make a column of the time that Arduino's serial monitor puts before each line."""
    printed = _MONITOR_STAMP.sub(r"\2", text[-_TAIL:])  # the last lines, without their stamps
    # The commonest separator is the board's. A space after a comma is not one.
    separator = max(" ,;\t", key=printed.replace(", ", ",").count)

    def row(line: re.Match[str]) -> str:
        stamp, cells = line.groups()
        if not cells:
            return ""
        is_header = not any(map(NUMBER_START.match, cells.split(separator)))
        return ("monitor_time" if is_header else stamp) + separator + cells

    return _MONITOR_STAMP.sub(row, text)


def _without_padding(path: Path, text: str) -> str:
    if re.match(r"\0?(?:[^\0]\0){3}", text):
        order = "be" if text[0] == "\0" else "le"
        raise DataError(f"{path} looks like UTF-16; if so, give --encoding utf-16-{order}")
    count = text.count("\0")
    warnings.warn(f"{path}: skipped {count:,} NUL bytes", SetAsideWarning, stacklevel=2)
    # Padding in the middle of a line is where one run was cut off and the next began.
    return re.sub(r'(?<=[^\n\0])\0{2,}(?=[^\n\0,;\t|"])', "\n", text).replace("\0", "")


def without_cut_row(path: Path, text: str, separator: str, lines_above: int) -> str:
    """Drop the last of these rows if it has no line end, and is plainly not whole."""
    start = text.rfind("\n") + 1
    if not start or not (last := text[start:]).strip():
        return text
    if not ('"' in last and text.count('"') % 2):
        lines = text[text.rfind("\n", 0, max(0, start - _TAIL)) + 1 :].split("\n")
        *above, row = [split_line(line, separator) for line in lines]
        cells = [each[len(row) - 1].strip() for each in above if len(each) >= len(row)]
        short = bool(cells) and all(len(each) > len(row) for each in above[-10:] if any(each))
        if not (short or _is_cut(row[-1].strip(), cells)):
            return text
    line = lines_above + text.count("\n") + 1
    problem = f"skipped 1 row that is cut off, line {line}: {quote(last)}"
    warnings.warn(f"{path}: {problem}", SetAsideWarning, stacklevel=2)
    return text[:start]


def _is_cut(cell: str, above: list[str]) -> bool:
    """Whether a cell is only the beginning of what its column holds."""
    if not (cell and above) or cell in above:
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


# Before 3.1, pandas rounds the last digit unless asked, which can move a reading across an edge.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


@dataclass(frozen=True)
class Parser:
    path: Path  # for messages
    layout: Layout
    types: Mapping[int, Any]  # pandas' dtypes, for the columns whose type it should not infer
    decimal: str | None

    def parse(self, body: str, without: Ints | None = None) -> Any:
        """The text below the header, as a frame with a column for each name, numbered from 0.

        Every row is there, even an empty one, except those at the places in `without`.
        """
        if _PANDAS < (2, 0):
            raise DataError(optional_dependencies.needs("pandas 2", "reading a table"))
        layout = self.layout
        places = range(-layout.row_names, len(layout.names))
        header = layout.separator.join(map(str, places))
        try:
            frame = pd.read_csv(
                io.BytesIO(f"{header}\n{body}".encode()),
                sep=layout.separator,
                usecols=range(layout.row_names, len(places)),  # this also crops overlong rows
                skiprows=None if without is None else without + 1,
                index_col=False,
                dtype={str(place): kind for place, kind in self.types.items()},
                decimal=self.decimal or ".",
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
                **_EXACT_FLOATS,
            )
        except pd.errors.ParserError as error:
            problem = re.sub(r"row (\d+)", lambda n: f"line {int(n[1]) + layout.line}", str(error))
            raise DataError(f"{self.path}: {problem.split('error: ')[-1].strip()}") from None
        return frame.set_axis(range(len(layout.names)), axis=1)


def measure_rows(body: str, layout: Layout, count: int) -> tuple[Ints | None, Bools]:
    """How many cells each row has, or None if all are whole; and which rows hold too many.

    pandas neither tells a missing cell from an empty one, nor says which rows it cropped.
    """
    separator, width = layout.separator, len(layout.names) + layout.row_names
    # With all else deleted, a regular table is one line of separators over and over.
    marks = body.encode().translate(None, bytes({*range(256)} - {ord(separator), ord("\n")}))
    if marks.rstrip(b"\n") == (f"{separator * (width - 1)}\n".encode() * count).rstrip(b"\n"):
        return None, np.zeros(count, bool)
    csv.field_size_limit(2**31 - 1)
    rows = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True)
    sizes = (-1 if len(row) > width and "".join(row[width:]).strip() else len(row) for row in rows)
    widths = np.fromiter(sizes, np.int64)
    return np.where(widths < 0, width, widths) - layout.row_names, widths < 0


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


_MANY = 10  # more distinct cells than this are measurements, and not names such as 1st and 2nd
_SURELY_MEASURED = 100  # distinct cells; fewer may be names such as 01, and are quick to respell
_PLAIN = {mark: re.compile(rf"-?[0-9]+(\{mark}[0-9]+)?([eE][-+]?[0-9]+)?") for mark in ".,"}


class BadCell(DataError):
    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.line = line


def plain_numbers(column: Any, mark: str | None) -> Any:
    """The column with its numbers as floats, if they are many and plainly written; or else None.

    One word, such as `NA` or `ovf`, makes pandas read a whole column as text. This is the quick
    way back. The odd word stays as it is, unless it means "no reading".
    """
    if column.dtype.kind in "biuf":
        return column
    codes, distinct = pd.factorize(column)
    if len(distinct) < _SURELY_MEASURED:
        return None
    cells = [*map(str, distinct.tolist()), ""]  # An empty cell has the code -1, so comes last.
    is_plain = _PLAIN[mark or "."].fullmatch
    numbers = np.array([float(c.replace(",", ".")) if is_plain(c) else np.nan for c in cells])
    is_word = np.isnan(numbers)
    is_word[is_word] = [not is_absent(cell) for cell in compress(cells, is_word)]
    count, words = is_word[codes].sum(), list(compress(cells, is_word))
    if not are_few(count, count + np.isfinite(numbers)[codes].sum()):
        return None
    if any(NUMBER_START.match(word) or not isinstance(meaning(word), str) for word in words):
        return None
    if words:
        numbers = numbers.astype(object)
        numbers[is_word] = words
    return pd.Series(numbers[codes], column.index)


def respelled(column: Any, mark: str | None, literal: Container[str], *, certain: bool) -> Any:
    """The column with its numbers as Python writes them, except for `literal` cells.

    `mark` is the file's decimal mark if that is known, and `certain` if the user gave it.
    """
    if column.dtype.kind in "biuf":
        return column
    places, distinct = pd.factorize(column)
    written, codes = list(map(str, distinct.tolist())), pd.Series(places, column.index)
    if not any(map(NUMBER_START.match, written)):
        return pd.Series(pd.Categorical.from_codes(places, written), column.index)
    cells = _without_unit(written, codes, literal)
    mark = mark or decimals.find_mark(cells)
    for code, cell in enumerate(cells):
        try:
            kept = written[code] in literal
            cells[code] = written[code] if kept else decimals.respell(cell, mark, certain=certain)
        except DataError as error:
            raise BadCell(str(error), (codes == code).idxmax()) from None
    new_codes, distinct = pd.factorize(np.array(cells, object))
    new_codes = np.append(new_codes, -1)[codes]
    return pd.Series(pd.Categorical.from_codes(new_codes, distinct), column.index)


def as_floats(column: Any) -> Any:
    """A respelled column as floats, if every cell is a number or absent; otherwise as it is.

    True and false stay that, as they do in a column that has no gaps.
    """
    if not hasattr(column, "cat"):
        return column
    cells = column.cat.categories.tolist()
    if all(cell.strip().casefold() in ("true", "false") or is_absent(cell) for cell in cells):
        truths = [-1 if is_absent(cell) else meaning(cell) for cell in cells]
        codes = np.array([*truths, -1])[column.cat.codes]
        return pd.Series(pd.Categorical.from_codes(codes, [False, True]), column.index)
    meant = []
    for cell in cells:
        meant.append(np.nan if is_absent(cell) else meaning(cell))
        if isinstance(meant[-1], str):
            return column
    return pd.Series(np.array([*meant, np.nan], float)[column.cat.codes], column.index)


def _without_unit(cells: list[str], codes: Any, literal: Container[str]) -> list[str]:
    """Strip the column's unit. The odd cell in another unit stays, to be set aside."""
    parts = [decimals.split_unit(cell) for cell in cells]
    uses = np.bincount(codes[codes >= 0], minlength=len(cells)).tolist()
    counts: Counter[str] = Counter()
    for cell, (_, unit), count in zip(cells, parts, uses, strict=True):
        if NUMBER_START.match(cell) and cell not in literal:
            counts[unit] += count
    bare = counts.pop("", 0)
    if not counts or counts.total() < bare:
        return list(cells)
    (unit, most), *others = counts.most_common()
    if are_few(counts.total() - most, counts.total()):
        return [n if own == unit else cell for cell, (n, own) in zip(cells, parts, strict=True)]
    if len(others) < 3 and (len(cells) > _MANY or any(re.search("[.,]", n) for n, _ in parts)):
        code = [own for _, own in parts].index(others[0][0])
        problem = f"the numbers are in different units ({listing(map(quote, counts))})"
        raise BadCell(f"{problem}; convert them to one", (codes == code).idxmax())
    return list(cells)


_SAMPLE = 300  # lines
_VALUE_NAMES = ("value", "val", "reading", "data", "measurement")


class Table:
    """The header is read at once, and the cells by `load`.

    A column is known by its place in `names`. It comes as a pandas Series, indexed by line.
    """

    def __init__(self, path: Path, wanted: Sequence[str], options: Options) -> None:
        """`wanted` names some of its columns, which is how the header is told from a title."""
        self.path, self.options = path, options
        self._text = read_text(path, options.encoding)
        self._head = list(islice(io.StringIO(self._text[:4_000_000]), _SAMPLE))
        self.layout = self._find_layout(wanted)
        self.names: list[str] = []
        self._places: dict[str, list[int]] = {}  # by simplified name, with and without any unit
        self._add_names(self.layout.names)
        self.mark = options.decimal or decimals.find_mark(chain(*self.layout.rows))

    def _add_names(self, names: Iterable[str]) -> None:
        for name in names:
            for key in {simplify(name), simplify(without_brackets(name))}:
                self._places.setdefault(key, []).append(len(self.names))
            self.names.append(name)

    def _find_layout(self, wanted: Sequence[str]) -> Layout:
        if (layout := find_layout(self._head, wanted)) is None:
            raise DataError(f"{self.path} is empty")
        if not (names := self.options.columns):
            return layout
        given = layout_without_header(self._head, names)
        if given.suits() < 0.5:
            raise DataError(
                f"{self.path} has {len(layout.names)} columns, but --columns names {len(names)}"
            )
        return given

    def find(self, name: str) -> int | None:
        """A column's place: by its exact name, or else whatever its case and spacing."""
        alike = self._places.get(key := simplify(name), [])
        places = [place for place in alike if self.names[place] == name] or [
            place for place in alike if simplify(self.names[place]) == key
        ]
        if len(places) > 1:
            raise DataError(f"{self.path} has {len(places)} columns called {quote(name)}")
        return places[0] if places else None

    def headed(self, name: str) -> str:
        """The name that a sensor's column goes by here, where a unit may follow: `range (m)`."""
        if self.find(name) is not None:
            return name
        found = [self.names[place] for place in self._places.get(simplify(name), [])]
        if len(found) > 1:
            raise DataError(
                f"{self.path}: {quote(name)} could be any of {listing(map(quote, found))}; "
                "say which with 'column' in the model"
            )
        return found[0] if found else name

    def require(self, name: str) -> int:
        if (place := self.find(name)) is not None:
            return place
        self.require_header()
        problem = f"{self.path}: {unknown('column', name, self.names)}"
        if not self.options.long and (pair := self.long_columns(name)):
            problem += f"; it seems to have a row per reading, so give --long {pair}"
        raise DataError(problem)

    def require_header(self) -> None:
        layout = self.layout
        if len(layout.names) == 1:  # that may be a title, with data right below it
            below = find_layout(self._head[layout.line :], ())
            layout = below if below and len(below.names) > 1 else layout
        if self.layout.line and layout.rows and layout.header_is_data():
            raise DataError(
                f"{self.path} seems to have no header, as it begins {listing(layout.names, 8)}; "
                f"name its {len(layout.names)} columns with --columns A,B,…"
            )

    def long_columns(self, name: str) -> str | None:
        """What to give to --long, if some column has this name among its cells."""
        at = self._text.find(name, len("".join(self._head[: self.layout.line])))
        line = self._text[self._text.rfind("\n", 0, at) + 1 : at + 10_000].partition("\n")[0]
        row = split_line(line, self.layout.separator)
        if at < 0 or name not in row[: len(self.names)] or len(self.names) < 2:
            return None
        others = [own for place, own in enumerate(self.names) if place != row.index(name)]
        value = next((own for own in others if simplify(own) in _VALUE_NAMES), others[-1])
        pair = f"{self.names[row.index(name)]},{value}"
        return f'"{pair}"' if " " in pair else pair

    def time_places(self, taken: Container[int] = ()) -> list[int]:
        """The time's columns: those of --time, or else those that look it and are not taken."""
        named = [self.require(name) for name in self.options.time]
        if len(named) == 1:
            return time_columns.with_other_parts(self.layout, named[0])
        return named or time_columns.find_time(self.layout, taken)

    def doubt_about_time(self, taken: Container[int] = ()) -> str | None:
        """What to ask the user where no column is plainly the time, but one may be."""
        if (place := time_columns.doubtful_time(self.layout, taken)) is None:
            return None
        return (
            f"the column {quote(self.names[place])} only rises, so it may be the time; if it is, "
            "name it with --time, and if it is not, remove it"
        )

    def load(self, symbols: Sequence[int] = (), verbatim: Sequence[int] = ()) -> int:
        """Read the rows that are data, and count them.

        The columns given stay as written: `symbols` have few values, and `verbatim` have many.
        """
        layout = self.layout
        if above := sum(map(layout.is_row, self._head[: max(layout.line - 1, 0)])):
            problem = f"skipped {above} row(s) of numbers above the header, on line {layout.line}"
            warnings.warn(f"{self.path}: {problem}", SetAsideWarning, stacklevel=2)
        body = self._text[len("".join(self._head[: layout.line])) :]
        body = without_cut_row(self.path, body, layout.separator, layout.line)
        symbols = [*symbols, *filter(layout.holds_few_words, range(len(layout.names)))]
        types = dict.fromkeys(verbatim, object) | dict.fromkeys(symbols, "category")
        parser = Parser(self.path, layout, types, self.mark)
        frame = parser.parse(body)
        lines = frame.index = frame.index + layout.line + 1
        strays = find_strays(frame, layout, *measure_rows(body, layout, len(frame)))
        if strays.overlong.any():
            raise DataError(
                f"{self.path}:{lines[strays.overlong][0]}: more cells than the header has names "
                f"({listing(layout.names)}); quote any cell that holds {layout.separator!r}"
            )
        self.frame, self.units, self.header_lines = frame, strays.units, lines[strays.headers]
        for what, rows in strays.skipped.items():
            self.report_skipped(rows, what)

        dropped = strays.dropped()
        if dropped.all():
            raise DataError(f"{self.path} has no rows")
        if (dropped & ~strays.blank).any():  # their words made text of the columns of numbers
            frame = parser.parse(body, without=np.flatnonzero(dropped))
            frame.index = lines[~dropped]
        elif dropped.any():
            frame = frame[~dropped]
        self.frame = frame.iloc[self.options.rows]
        if not len(self.frame):
            raise DataError(f"{self.path} has no rows within --rows, of its {len(frame):,}")
        return len(self.frame)

    def report_skipped(self, rows: Bools, what: str) -> None:
        if count := int(rows.sum()):
            row = self.frame.iloc[rows.argmax() :].head(1)
            text = self.layout.separator.join(str(row[p].iloc[0]) for p in row.dropna(axis=1))
            example = f"{', such as' if count > 1 else ','} line {row.index[0]}: {quote(text)}"
            problem = f"skipped {count:,} row{'s' * (count > 1)} {what}{example}"
            warnings.warn(f"{self.path}: {problem}", SetAsideWarning, stacklevel=2)

    def text(self, place: int) -> Any:
        """A column as pandas has read it."""
        return self.frame[place]

    def rows_of(self, place: int) -> Ints | None:
        """The places of the rows that a column has cells in, unless that is all of them."""
        return None

    def values(self, place: int, literal: Container[str] = ()) -> Any:
        """A column with its numbers spelled as Python does, except for `literal` cells."""
        try:
            certain = bool(self.options.decimal)
            return respelled(self.text(place), self.mark, literal, certain=certain)
        except BadCell as error:
            raise self.error(place, error.line, str(error)) from None

    def numbers(self, place: int) -> Any:
        """The same as floats, if every cell is a number or absent. Words stay as they are."""
        plain = plain_numbers(self.text(place), self.mark)
        return as_floats(self.values(place)) if plain is None else plain

    def error(self, place: int, line: int, problem: str) -> DataError:
        return DataError(f"{self.path}:{line}: in column {quote(self.names[place])}, {problem}")


MAX_NAMES = 10_000
_SYMBOL = 2  # characters, at most


def open_table(path: Path, wanted: Sequence[str], options: Options) -> Table:
    """`wanted` names some of its columns, which is how the header is told from a title."""
    return (LongTable if options.long else Table)(path, wanted, options)


class LongTable(Table):
    """Each name stands for one more column, which has cells only in that name's own rows."""

    def __init__(self, path: Path, wanted: Sequence[str], options: Options) -> None:
        if len(options.long) != 2:
            raise DataError(f"--long takes two columns, NAME,VALUE, not {listing(options.long)}")
        super().__init__(path, [*options.long, *wanted], options)
        self._name, self._value = map(self.require, options.long)
        # The names are among the cells, so these are read at once.
        super().load([self._name], range(len(self.names)))
        codes, names = pd.factorize(
            self.frame[self._name].astype(str).str.strip().replace("", None)
        )
        within(len(names), MAX_NAMES, f"different names in the column {options.long[0]!r}")
        self.first_reading = len(self.names)
        # As in a header, case and spacing do not matter. In a symbol, such as v beside V, they do.
        keys = [simplify(name) if len(name) > _SYMBOL else name for name in names]
        alike = pd.factorize(np.array(keys, object))[0]
        self._add_names(names[np.unique(alike, return_index=True)[1]])
        self._set_owners(np.append(alike + self.first_reading, -1)[codes])

    def _set_owners(self, owners: Ints) -> None:
        self._owners = owners
        self._rows: dict[int, Ints] = pd.Series(owners).groupby(owners).indices

    def load(self, symbols: Sequence[int] = (), verbatim: Sequence[int] = ()) -> int:
        return len(self.frame)

    def keep(self, places: Sequence[int]) -> None:
        """Forget the rows of the other names, as a bag's other topics are."""
        if (kept := np.isin(self._owners, places)).any():
            self.frame = self.frame[kept]
            self._set_owners(self._owners[kept])

    def has_rows_of(self, name: str | None) -> bool:
        """Whether a name is one of those that have rows of their own, and not a real column."""
        return name is not None and self.require(name) >= self.first_reading

    def owners(self) -> Ints:
        """For each row, the place of the column that it has a reading of."""
        return self._owners

    def text(self, place: int) -> Any:
        rows = self.rows_of(place)
        return self.frame[place] if rows is None else self.frame[self._value].iloc[rows]

    def rows_of(self, place: int) -> Ints | None:
        return None if place < self.first_reading else self._rows.get(place, self._owners[:0])


def reading_names(path: Path, wanted: Sequence[str], options: Options) -> list[str]:
    """The columns that could be sensors, in a table that has those `wanted`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they are given when the readings are read
        table = open_table(path, wanted, options)
    if isinstance(table, LongTable):
        return table.names[table.first_reading :]
    if not wanted or None in map(table.find, wanted):
        table.require_header()
    if (pair := seems_long(table)) and not {*wanted} & {*pair.strip('"').split(",")}:
        raise DataError(
            f"{path} seems to have a row per reading; if so give --long {pair}, "
            "and if not, name the columns to learn from with --sensors"
        )
    return table.names


def seems_long(table: Table) -> str | None:
    """What to give to --long, if the header is that of a table with a row per reading."""
    words = {time_columns.split_name(name)[0]: place for place, name in enumerate(table.names)}
    for word in "topic", "name", "sensor", "signal", "field", "key", "variable", "metric", "tag":
        if "value" in words and word in words and not table.layout.holds_numbers(words[word]):
            names = set(table.layout.sample(words[word]))
            return table.long_columns(min(names)) if names else None
    return None
