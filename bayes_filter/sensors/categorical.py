"""The kind that reads symbols."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.entries import Entry, Schema, Tree, setting
from bayes_filter.errors import BadReading, ModelError, listing, quote
from bayes_filter.frozen import lazy
from bayes_filter.names import Names, Numbered, is_absent, meaning, names, text_of
from bayes_filter.sensors.kind import ByState
from bayes_filter.sensors.tabular import LIKELIHOOD, Tabular
from bayes_filter.sensors.value_types import SHORT, Encoded, Plotted, UndeclaredSymbols, ValueType

_MOST_REMEMBERED = 1000  # spellings


class Categorical(Tabular):
    """Reads symbols. A reading is the symbol's place among `values`."""

    keys = ("values",)
    schema: ClassVar[Schema] = {
        "values": setting(
            "array integer", "The symbols, or how many there are.", minItems=1, minimum=1
        ),
        "likelihood": LIKELIHOOD,
    }
    dtype = np.int64
    cells = "labels"
    statistics = ("min", "max")

    def __init__(self, values: Iterable[object] | int, likelihood: ArrayLike) -> None:
        """`values` are the symbols, or how many there are. `likelihood` is states × values."""
        super().__init__(names(values), likelihood)
        self.literals = self.values
        self._places: dict[Any, int] = {}  # of the spellings met so far

    def encode(self, value: Any) -> int | None:
        try:
            return self._places[value]
        except (KeyError, TypeError):
            place = None if value is None else self.values.find(value)
        if place is None and not is_absent(value):
            shown = quote(value if isinstance(value, int | float) else text_of(value))
            raise BadReading(f"{shown} is not one of its values ({listing(self.values, 10)})")
        if place is not None and np.isscalar(value) and len(self._places) < _MOST_REMEMBERED:
            self._places[value] = place
        return place

    def encode_all(self, values: Any) -> Encoded:
        is_array = isinstance(values, np.ndarray)
        if len(values) <= SHORT:
            try:
                places = [self._places[each] for each in (values.tolist() if is_array else values)]
                return Encoded(np.array(places, np.int64))
            except (KeyError, TypeError):
                pass
        elif is_array and self._are_places(values):
            return Encoded(values)
        return super().encode_all(values)

    def _are_places(self, values: Array) -> bool:
        """Whether the symbols are 0, 1, 2, … and these whole numbers are all among them."""
        if not (values.dtype == np.int64 and values.ndim == 1 and self._counts_from_zero):
            return False
        # Seen as unsigned, a negative number is huge, so one pass checks both ends.
        unsigned = values.view(np.uint64)
        return bool(unsigned.item(unsigned.argmax()) < len(self.values))

    @lazy
    def _counts_from_zero(self) -> bool:
        return isinstance(self.values, Numbered) or self.values == Numbered(len(self.values))

    def decode(self, readings: Array) -> Array:
        return np.array(list(self.values), object)[readings.astype(np.int64)]

    def as_symbols(self, readings: Array) -> Ints:
        return readings

    def as_numbers(self, readings: Array) -> Floats:
        return self._numbers[readings]

    @lazy
    def _numbers(self) -> Floats:
        for value in self.values:
            if isinstance(meaning(value), str):
                raise ModelError(f"its value {quote(value)} is not a number, true or false")
        return np.array([meaning(value) for value in self.values], float)

    def typical(self, columns: Ints) -> Array:
        return np.array([self.values[column] for column in columns.tolist()], object)

    @classmethod
    def blank(cls, size: int, values: Iterable[object] | int = 1) -> Categorical:
        width = len(values := names(values))
        return cls(values, np.full((size, width), 1 / width))

    @classmethod
    def value_type(cls, **settings: Any) -> ValueType:
        return super().value_type(**settings) if settings else UndeclaredSymbols()

    @property
    def settings(self) -> dict[str, Any]:
        return {"values": self.values}

    @classmethod
    def from_entry(cls, entry: Entry, by_state: ByState) -> Categorical:
        values = entry["values"].names if "values" in entry else by_state.variable()[0]
        return cls(values, by_state.table(entry["likelihood"], values, "value"))

    @classmethod
    def settings_in(cls, entry: Entry) -> dict[str, Any]:
        return {"values": entry["values"].names} if "values" in entry else {}

    def to_entry(self, states: Names) -> Tree:
        return {"values": self.values.written()} | super().to_entry(states)

    @property
    def summary(self) -> str:
        return f"{self.name} ({listing(self.values, 8)})"

    def plotted(self, readings: Array) -> Plotted:
        return Plotted(readings, ticks=self.values)

    def _column_phrase(self, column: int) -> str:
        return f"of {self.values[column]}"
