"""A table's text -> a DataFrame, by pandas."""

import csv
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_filter import desk
from bayes_filter.arrays import Bools, Ints
from bayes_filter.errors import DataError
from bayes_filter.recordings.tables.layout import Layout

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
            raise DataError(desk.needs("pandas 2", "reading a table"))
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
