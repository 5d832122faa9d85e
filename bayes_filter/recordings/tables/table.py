"""A CSV file, as people really save it."""

import io
import warnings
from collections.abc import Container, Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from bayes_filter.arrays import Bools, Ints
from bayes_filter.errors import DataError, SetAsideWarning, listing, quote, unknown
from bayes_filter.recordings.options import Options
from bayes_filter.recordings.tables import cells, decimals, time_columns
from bayes_filter.recordings.tables.layout import (
    Layout,
    find_layout,
    layout_without_header,
    simplify,
    split_line,
    without_brackets,
)
from bayes_filter.recordings.tables.parsing import Parser, measure_rows
from bayes_filter.recordings.tables.stray_rows import find_strays
from bayes_filter.recordings.tables.text import read_text, without_cut_row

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
            return cells.respelled(self.text(place), self.mark, literal, certain=certain)
        except cells.BadCell as error:
            raise self.error(place, error.line, str(error)) from None

    def numbers(self, place: int) -> Any:
        """The same as floats, if every cell is a number or absent. Words stay as they are."""
        plain = cells.plain_numbers(self.text(place), self.mark)
        return cells.as_floats(self.values(place)) if plain is None else plain

    def error(self, place: int, line: int, problem: str) -> DataError:
        return DataError(f"{self.path}:{line}: in column {quote(self.names[place])}, {problem}")
