"""A CSV file, as people really save it."""

import io
import re
from collections.abc import Container, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_filter.errors import DataError, listing, quote, unknown
from bayes_filter.labels import is_absent, meaning
from bayes_filter.recordings import decimals
from bayes_filter.recordings.layout import find_layout, simplify
from bayes_filter.recordings.options import Options

_SAMPLE = 300  # lines
# Before 3.1, pandas rounds the last digit unless asked, which can move a reading across an edge.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


class Table:
    """The header is read at once, and the cells by `load`. Columns come as pandas Series."""

    def __init__(self, path: Path, wanted: Sequence[str], options: Options) -> None:
        """`wanted` names some of its columns, which is how the header is told from a title."""
        if _PANDAS < (2, 0):
            raise DataError(f"tables need pandas 2, not {pd.__version__}: pip install -U pandas")
        self.path, self._options = path, options
        try:
            self._text = path.read_text(encoding=options.encoding)
        except UnicodeError:
            raise DataError(
                f"{path} is not {options.encoding.removesuffix('-sig')} text; "
                "save it as CSV in UTF-8, or name its --encoding"
            ) from None
        except LookupError:
            raise DataError(f"unknown encoding {quote(options.encoding)}") from None
        if "\0" in self._text:
            raise DataError(f"{path} holds NUL bytes; if it is UTF-16, name its --encoding")
        self._head = list(islice(io.StringIO(self._text[:4_000_000]), _SAMPLE))
        layout = find_layout(self._head, wanted)
        if layout is None:
            raise DataError(f"{path} is empty")
        self._layout = layout
        self.names = layout.names
        self._mark = options.decimal or decimals.find_mark(c for row in layout.rows for c in row)

    def find(self, name: str) -> int | None:
        """A column's place: by its exact name, or else whatever its case and spacing."""
        places = [place for place, own in enumerate(self.names) if own == name] or [
            place for place, own in enumerate(self.names) if simplify(own) == simplify(name)
        ]
        if len(places) > 1:
            raise DataError(f"{self.path} has {len(places)} columns called {quote(name)}")
        return places[0] if places else None

    def require(self, name: str) -> int:
        if (place := self.find(name)) is None:
            raise DataError(f"{self.path}: {unknown('column', name, self.names)}")
        return place

    def load(self, symbols: Sequence[int] = (), times: Sequence[int] = ()) -> int:
        """Read the rows that are not empty, and count them. The columns given stay as written."""
        layout = self._layout
        offset = len("".join(self._head[: layout.line]))
        first = int(layout.row_names)
        named = len(self.names) + first
        width = max([named, *map(len, layout.rows)])
        try:
            frame = pd.read_csv(
                io.StringIO(self._text[offset:]),
                sep=layout.separator,
                names=range(-first, width - first),
                index_col=False,
                dtype=dict.fromkeys(times, object) | dict.fromkeys(symbols, "category"),
                decimal="," if self._mark == "," else ".",
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
                **_EXACT_FLOATS,
            )
        except pd.errors.ParserError as error:
            problem = re.sub(
                r"(?<=line )\d+|(?<=row )\d+", lambda n: str(int(n[0]) + layout.line), str(error)
            )
            raise DataError(f"{self.path}: {problem.split('error: ')[-1].strip()}") from None
        frame.index += layout.line + 1  # line numbers, for messages
        blank = frame.apply(_is_blank) if len(frame) else frame.isna()
        if not (fits := blank.iloc[:, named:].all(axis=1)).all():
            raise DataError(
                f"{self.path}:{fits.idxmin()}: more cells than the header has names "
                f"({listing(self.names)}); quote any cell that holds {layout.separator!r}"
            )
        dropped = blank.all(axis=1) | self._is_header(frame)
        self._frame = (frame[~dropped] if dropped.any() else frame).iloc[self._options.rows]
        if not len(self._frame):
            kept = "" if dropped.all() else f" within --rows, of its {(~dropped).sum():,}"
            raise DataError(f"{self.path} has no rows{kept}")
        return len(self._frame)

    def _is_header(self, frame: Any) -> Any:
        """Files that were joined end to end repeat their header."""
        same = np.ones(len(frame), bool)
        for place, name in enumerate(self.names):
            if name and same.any():
                same &= frame[place].isin([name]).to_numpy()
        return same

    def text(self, place: int) -> Any:
        return self._frame[place]

    def values(self, place: int, literal: Container[str] = ()) -> Any:
        """A column with its numbers spelled as Python does, except for `literal` cells."""
        column = self._frame[place]
        if column.dtype.kind in "biuf":
            return column
        column = column.astype("category").cat.remove_unused_categories()
        cells = [str(cell) for cell in column.cat.categories]
        mark, certain = self._mark or decimals.find_mark(cells), bool(self._options.decimal)
        for code, cell in enumerate(cells):
            try:
                cells[code] = (
                    cell if cell in literal else decimals.respell(cell, mark, certain=certain)
                )
            except DataError as error:
                raise self.error(place, (column.cat.codes == code).idxmax(), str(error)) from None
        codes, distinct = pd.factorize(np.array(cells, object))
        codes = np.append(codes, -1)[column.cat.codes]
        return pd.Series(pd.Categorical.from_codes(codes, distinct), column.index)

    def numbers(self, place: int) -> Any:
        """The same as floats, if every cell is a number or absent; otherwise as it is."""
        column = self.values(place)
        if not hasattr(column, "cat"):
            return column
        meant = [np.nan if is_absent(cell) else meaning(cell) for cell in column.cat.categories]
        if any(isinstance(each, str) for each in meant):
            return column
        return pd.Series(np.array([*meant, np.nan], float)[column.cat.codes], column.index)

    def error(self, place: int, line: int, problem: str) -> DataError:
        return DataError(f"{self.path}:{line}: in column {quote(self.names[place])}, {problem}")


def _is_blank(column: Any) -> Any:
    if column.dtype.kind in "biuf":
        return column.isna()
    cells = column.cat.categories if hasattr(column, "cat") else column
    spaces = set(filter(str.isspace, map(str, np.asarray(cells).tolist())))
    return column.isna() | (bool(spaces) and column.isin(spaces))
