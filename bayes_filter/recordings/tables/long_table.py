"""A table with a row per reading, in which one column names it and another holds its value."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_filter.arrays import Ints
from bayes_filter.errors import DataError, listing, within
from bayes_filter.recordings.options import Options
from bayes_filter.recordings.tables import time_columns
from bayes_filter.recordings.tables.layout import simplify
from bayes_filter.recordings.tables.table import Table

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
