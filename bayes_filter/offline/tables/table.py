"""A CSV file, as people really save it: its text, its columns and their cells."""

import codecs
import io
import re
import warnings
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_filter import optional_dependencies
from bayes_filter.arrays import Bools, Ints
from bayes_filter.errors import DataError, SetAsideWarning, listing, quote, unknown, within
from bayes_filter.names import is_absent, meaning
from bayes_filter.offline.bags.storage import FORMATS
from bayes_filter.offline.options import Options
from bayes_filter.offline.tables import time_columns
from bayes_filter.offline.tables.cells import NUMBER_START, BadCell, are_few, find_mark, respell
from bayes_filter.offline.tables.layout import (
    Layout,
    find_layout,
    layout_without_header,
    simplify,
    split_line,
    without_brackets,
)
from bayes_filter.offline.tables.rows import SKIPPED, RowKind, classify_rows, last_row_is_cut

MAX_NAMES = 10_000  # in a table with a row per reading

_SAMPLE = 300  # lines, in which the header is looked for
_SYMBOL = 2  # characters, at most, in a name whose case matters
_SURELY_MEASURED = 100  # distinct cells; fewer may be names such as 01
_NAME_COLUMNS = ("topic", "name", "sensor", "signal", "field", "key", "variable", "metric", "tag")
_VALUE_COLUMNS = ("value", "val", "reading", "data", "measurement")
_WIDE_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE
_MONITOR_STAMP = re.compile(r"^(\d\d:\d\d:\d\d\.\d{3}) -> (.*)", re.MULTILINE)

# Before 3.1, pandas rounds the last digit unless asked, which can move a reading across an edge.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


def open_table(path: Path, wanted: Sequence[str], options: Options) -> "Table":
    """`wanted` names some of its columns, which is how the header is told from a title."""
    return (LongTable if options.long else Table)(path, wanted, options)


class Table:
    """The header is read at once, and the cells by `load`.

    A column is known by its place in `names`. It comes as a pandas Series, indexed by line.
    """

    # These differ in a `LongTable`.
    first_reading = 0  # the place of the first column that could be a sensor
    owners: Ints | None = None  # for each row, the place of the column that it has a reading of

    def __init__(
        self, path: Path, wanted: Sequence[str], options: Options, comment: str | None = None
    ) -> None:
        """`wanted` is as for `open_table`. Lines that begin with `comment` count as empty."""
        self.path, self.options = path, options
        self._text = _read_text(path, options.encoding)
        if comment:
            self._text = re.sub(f"(?m)^{re.escape(comment)}.*", "", self._text)
        self._head = list(islice(io.StringIO(self._text[:4_000_000]), _SAMPLE))
        self.layout = self._find_layout(wanted)
        self.names: list[str] = []
        self._places: dict[str, list[int]] = {}  # by simplified name, with and without any unit
        self._add_names(self.layout.names)
        self.mark = options.decimal or find_mark(chain(*self.layout.rows))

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
        value = next((own for own in others if simplify(own) in _VALUE_COLUMNS), others[-1])
        pair = f"{self.names[row.index(name)]},{value}"
        return f'"{pair}"' if " " in pair else pair

    def time_places(self, taken: Container[int] = (), ids: Sequence[int] = ()) -> list[int]:
        """The time's columns: those of --time, or else those that look it and are not taken."""
        named = [self.require(name) for name in self.options.time]
        if len(named) == 1:
            return time_columns.with_other_parts(self.layout, named[0])
        found = named or time_columns.find_time(self.layout, taken)
        return found if found or not ids else time_columns.time_within_ids(self.layout, taken, *ids)

    def doubt_about_time(self, taken: Container[int] = ()) -> str | None:
        """What to ask the user where no column is plainly the time, but one may be."""
        if (place := time_columns.doubtful_time(self.layout, taken)) is None:
            return None
        return (
            f"the column {quote(self.names[place])} only rises, so it may be the time; if it is, "
            "name it with --time, and if it is not, remove it"
        )

    def load(
        self, symbols: Sequence[int] = (), verbatim: Sequence[int] = (), ids: Sequence[int] = ()
    ) -> None:
        """Read the rows that are data.

        The columns given stay as written: `symbols` have few values, and `verbatim` have many.
        `ids` do too, and are never taken for a column of numbers.
        """
        layout = self.layout
        if above := sum(map(layout.is_row, self._head[: max(layout.line - 1, 0)])):
            self._warn(f"skipped {above} row(s) of numbers above the header, on line {layout.line}")
        body = self._text[len("".join(self._head[: layout.line])) :]
        if last_row_is_cut(body, layout.separator):
            line, (body, _, last) = self._text.count("\n") + 1, body.rpartition("\n")
            self._warn(f"skipped 1 row that is cut off, line {line}: {quote(last)}")
        symbols = [*symbols, *filter(layout.holds_few_words, range(len(layout.names)))]
        # Categories are quicker, but from 3.1 pandas makes numbers of those that it can.
        types = dict.fromkeys([*verbatim, *symbols, *ids], "object")
        types |= dict.fromkeys(filter(layout.holds_only_words, symbols), "category")
        frame = self.frame = self._parse(body, types)
        lines = frame.index = frame.index + layout.line + 1
        rows = classify_rows(body, frame, layout, ids)
        is_data, is_long = rows == RowKind.DATA, rows == RowKind.LONG
        if is_long.any() and not are_few(is_long.sum(), (is_long | is_data).sum()):
            raise DataError(
                f"{self.path}:{lines[is_long][0]}: more cells than the header has names "
                f"({listing(layout.names)}); quote any cell that holds {layout.separator!r}"
            )
        for row, what in SKIPPED.items():
            self.report_skipped(rows == row, what)
        if not is_data.any():
            raise DataError(f"{self.path} has no rows")

        self.header_lines = lines[rows == RowKind.HEADER]
        units = frame[rows == RowKind.UNITS]
        self.units: dict[int, str] = units.iloc[0].dropna().to_dict() if len(units) else {}
        if (~is_data & (rows != RowKind.BLANK)).any():  # Their words made text of the numbers.
            frame = self._parse(body, types, np.flatnonzero(~is_data)).set_axis(lines[is_data])
        elif not is_data.all():
            frame = frame[is_data]
        self.frame = frame.iloc[self.options.rows].astype(dict.fromkeys(symbols, "category"))
        if not len(self.frame):
            raise DataError(f"{self.path} has no rows within --rows, of its {len(frame):,}")

    def _parse(
        self, body: str, types: Mapping[int, str], without: Ints | None = None
    ) -> pd.DataFrame:
        """The text below the header, with a column for each name, numbered from 0.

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
                dtype={str(place): kind for place, kind in types.items()},
                decimal=self.mark or ".",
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

    def _warn(self, problem: str) -> None:
        warnings.warn(f"{self.path}: {problem}", SetAsideWarning, stacklevel=2)

    def report_skipped(self, rows: Bools, what: str) -> None:
        if count := int(rows.sum()):
            row = self.frame.iloc[rows.argmax() :].head(1)
            text = self.layout.separator.join(str(row[p].iloc[0]) for p in row.dropna(axis=1))
            example = f"{', such as' if count > 1 else ','} line {row.index[0]}: {quote(text)}"
            self._warn(f"skipped {count:,} row{'s' * (count > 1)} {what}{example}")

    def text(self, place: int) -> pd.Series:
        """A column as pandas has read it."""
        return self.frame[place]

    def rows_of(self, place: int) -> Ints | None:
        """The places of the rows that a column has cells in, unless that is all of them."""
        return None

    def values(self, place: int, literal: Container[str] = ()) -> pd.Series:
        """A column with its numbers spelled as Python does, except for `literal` cells."""
        if (column := self.text(place)).dtype.kind in "biuf":
            return column
        return _categorical(*self._respelled(place, literal), column.index)

    def numbers(self, place: int) -> pd.Series:
        """The same as floats, if every cell is a number or absent. Words stay as they are."""
        if (column := self.text(place)).dtype.kind in "biuf":
            return column
        codes, cells = self._respelled(place, ())
        if all(cell.strip().casefold() in ("true", "false") or is_absent(cell) for cell in cells):
            truths = np.array([*(-1 if is_absent(cell) else meaning(cell) for cell in cells), -1])
            return pd.Series(pd.Categorical.from_codes(truths[codes], [False, True]), column.index)
        meant = np.array([*map(_number_or_word, cells), np.nan], object)
        is_word = np.array([isinstance(each, str) for each in meant])
        if not is_word.any():
            return pd.Series(meant.astype(float)[codes], column.index)
        if len(cells) >= _SURELY_MEASURED and are_few(is_word[codes].sum(), (codes >= 0).sum()):
            return pd.Series(meant[codes], column.index)
        return _categorical(codes, cells, column.index)

    def _respelled(self, place: int, literal: Container[str]) -> tuple[Ints, list[str]]:
        """Each row's place among the distinct cells, or -1 if it is empty; and those cells."""
        codes, distinct = pd.factorize(column := self.text(place))
        cells = list(map(str, distinct.tolist()))
        counts = dict(zip(cells, np.bincount(codes[codes >= 0]).tolist(), strict=True))
        try:
            return codes, respell(counts, self.mark, literal, certain=bool(self.options.decimal))
        except BadCell as error:
            line = column.index[(codes == cells.index(error.cell)).argmax()]
            raise self.error(place, line, str(error)) from None

    def error(self, place: int, line: int, problem: str) -> DataError:
        return DataError(f"{self.path}:{line}: in column {quote(self.names[place])}, {problem}")


class LongTable(Table):
    """Each name stands for one more column, which has cells only in that name's own rows."""

    owners: Ints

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
        self.owners = owners
        self._rows: dict[int, Ints] = pd.Series(owners).groupby(owners).indices

    def load(
        self, symbols: Sequence[int] = (), verbatim: Sequence[int] = (), ids: Sequence[int] = ()
    ) -> None:
        """That is done already."""

    def keep(self, places: Sequence[int]) -> None:
        """Forget the rows of the other names, as a bag's other topics are."""
        if (kept := np.isin(self.owners, places)).any():
            self.frame = self.frame[kept]
            self._set_owners(self.owners[kept])

    def text(self, place: int) -> pd.Series:
        rows = self.rows_of(place)
        return self.frame[place] if rows is None else self.frame[self._value].iloc[rows]

    def rows_of(self, place: int) -> Ints | None:
        return None if place < self.first_reading else self._rows.get(place, self.owners[:0])


def reading_names(path: Path, wanted: Sequence[str], options: Options) -> list[str]:
    """The columns that could be sensors, in a table that has those `wanted`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they are given when the readings are read
        table = open_table(path, wanted, options)
    if options.long:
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
    for word in _NAME_COLUMNS:
        if "value" in words and word in words and not table.layout.holds_numbers(words[word]):
            names = set(table.layout.sample(words[word]))
            return table.long_columns(min(names)) if names else None
    return None


def _read_text(path: Path, encoding: str) -> str:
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
    printed = _MONITOR_STAMP.sub(r"\2", text[-20_000:])  # the last lines, without their stamps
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


def _categorical(codes: Ints, cells: list[str], lines: pd.Index) -> pd.Series:
    """Cells that were spelled differently may now be the same."""
    merged, distinct = pd.factorize(np.array(cells, object))
    return pd.Series(pd.Categorical.from_codes(np.append(merged, -1)[codes], distinct), lines)


def _number_or_word(cell: str) -> float | str:
    """NaN is no reading."""
    if "_" not in cell:  # Python would read 1_000.
        with suppress(ValueError):
            return float(cell)
    if is_absent(cell):
        return np.nan
    return cell if isinstance(meant := meaning(cell), str) else float(meant)
