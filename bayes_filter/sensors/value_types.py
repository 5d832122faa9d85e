"""How a channel's values are read: as numbers, symbols, text or vectors.

A *value* is what a message or a table holds. A *reading* is a value that `encode` has checked.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.errors import BadReading, DataError, ModelError
from bayes_filter.frozen import Frozen
from bayes_filter.names import is_missing, meaning, number_of, text_of

STATISTICS = ("mean", "std", "min", "max")
SHORT = 32  # rows, up to which Python's loops cost less than numpy's calls


class Encoded(NamedTuple):
    """A column of values, as readings."""

    readings: Array  # the usable ones
    usable: Bools | None = None  # which those were; None is all
    bad: int = 0  # how many of the others were wrong, not just absent
    problem: str = ""  # what was wrong with one of them


class Plotted(NamedTuple):
    """Readings as a plot shows them."""

    heights: Array  # one for each reading, or a row of `width`
    ticks: Sequence[str] = ()  # the names of the heights 0, 1, 2, …
    edges: Sequence[float] = ()  # heights that deserve a line


class ValueType(Frozen, ABC):
    """Only `encode` is required."""

    dtype: type = float  # of a reading
    cells: Literal["numbers", "labels", "text"] = "numbers"  # how a table's cells are taken
    literals: Sequence[str] = ()  # cells that are values, even if they look absent, like "NA"
    elements: Sequence[str] = ()  # if a value is a vector, the names of its elements
    finite: bool = False  # whether a ranger's infinities have to be read as its limits
    statistics: Sequence[str] = ()  # which of mean, std, min and max a step's values may come to

    @property
    def width(self) -> int:
        """The columns of a table, or the features of a request, that one value takes."""
        return len(self.elements) or 1

    @property
    def is_symbolic(self) -> bool:
        """Whether its readings are symbols, among which there is no distance."""
        return self.cells == "labels"

    @abstractmethod
    def encode(self, value: Any) -> Any:
        """A value as a reading, or None if it is absent. Raises `BadReading`."""

    def decode(self, readings: Array) -> Array:
        """Values that `encode` would turn into these readings."""
        return readings

    def as_symbols(self, readings: Array) -> Ints | None:
        """A whole number from 0 for each distinct symbol, or None if these are no symbols."""
        return None

    def as_numbers(self, readings: Array) -> Floats:
        """Readings as a `value` expression sees them."""
        raise ModelError("its readings are not single numbers")

    def require_numbers(self) -> None:
        """Raise `ModelError`, saying why, unless `as_numbers` works."""
        self.as_numbers(self.gather([]))

    def encode_all(self, values: Any) -> Encoded:
        """A column of values as readings. Each distinct value is encoded once."""
        distinct, index = factorise(values)
        encoded = self._encode_each(distinct, index)
        if encoded.usable is None:
            if self.dtype is np.int64 and encoded.readings.tolist() == [*range(len(distinct))]:
                return Encoded(index.astype(np.int64, copy=False))
            return Encoded(encoded.readings.take(index, axis=0, mode="wrap"))
        usable = encoded.usable.take(index)
        readings = encoded.readings[(np.cumsum(encoded.usable) - 1).take(index.compress(usable))]
        return Encoded(readings, None if usable.all() else usable, encoded.bad, encoded.problem)

    def _encode_each(self, values: Iterable[Any], uses: Ints | None = None) -> Encoded:
        readings, usable, problems = [], [], {}
        for place, value in enumerate(values):
            try:
                reading = self.encode(value)
            except BadReading as error:
                reading, problems[place] = None, str(error)
            usable.append(reading is not None)
            if reading is not None:
                readings.append(reading)
        bad = list(problems)
        if problems and uses is not None:
            bad = uses[np.isin(uses, bad)].tolist()
        mask = None if all(usable) else np.array(usable)
        return Encoded(self.gather(readings), mask, len(bad), problems[bad[0]] if bad else "")

    def gather(self, readings: Sequence[Any]) -> Array:
        """Readings as an array."""
        if self.dtype is not object:
            return np.array(readings, self.dtype)
        array = np.empty(len(readings), object)
        for place, reading in enumerate(readings):
            array[place] = reading
        return array

    def plotted(self, readings: Array) -> Plotted:
        return Plotted(readings)


class Numbers(ValueType):
    """Single numbers, which may be infinite."""

    statistics = STATISTICS

    def encode(self, value: Any) -> float | None:
        return value if type(value) is float and value == value else number_of(value)

    def encode_all(self, values: Any) -> Encoded:
        try:
            array = np.asarray(values)
        except ValueError:
            raise DataError("expected one value in each row") from None
        if array.dtype.kind not in "biuf" or array.ndim != 1:
            return super().encode_all(values)
        array = array.astype(float, copy=False)
        if (finite := np.isfinite(array)).all():
            return Encoded(array)
        odd = super().encode_all(array[~finite])
        finite[~finite] = True if odd.usable is None else odd.usable
        return Encoded(array[finite], None if finite.all() else finite, odd.bad, odd.problem)

    def as_numbers(self, readings: Array) -> Floats:
        return readings


class Undeclared(ValueType):
    """Values of a type that only the data can tell, as a label's or a bare skeleton's are."""

    dtype = object
    statistics = STATISTICS

    def encode(self, value: Any) -> Any:
        return None if is_missing(value) else value

    def encode_all(self, values: Any) -> Encoded:
        if getattr(getattr(values, "dtype", None), "kind", "O") in "iuf":
            return NUMBERS.encode_all(values)
        return super().encode_all(values)

    def as_symbols(self, readings: Array) -> Ints | None:
        """Words and flags are symbols, as `fit` will take them to be. Other numbers are not."""
        distinct, index = factorise(readings)
        meanings = list(map(meaning, distinct))
        numbers = {each for each in meanings if not isinstance(each, str)}
        has_words = any(isinstance(each, str) for each in meanings)
        return factorise(meanings)[1][index] if has_words or numbers <= {0, 1} else None

    def as_numbers(self, readings: Array) -> Floats:
        """NaN for whatever is no number."""
        encoded = NUMBERS.encode_all(readings)
        numbers = np.full(len(readings), np.nan)
        numbers[slice(None) if encoded.usable is None else encoded.usable] = encoded.readings
        return numbers

    def plotted(self, readings: Array) -> Plotted:
        """As numbers if most are, and otherwise with a height for each name."""
        numbers = self.as_numbers(readings)
        are_flags = isinstance(readings[0], bool | np.bool_)
        if 2 * np.count_nonzero(numbers == numbers) > len(readings) and not are_flags:
            return Plotted(numbers)
        distinct, index = factorise(readings)
        return Plotted(index, [text_of(value) for value in distinct])


class UndeclaredSymbols(Undeclared):
    """Those of a categorical sensor that has no values yet. A table's 007 is then not 7."""

    cells = "labels"


NUMBERS, UNDECLARED = Numbers(), Undeclared()


def factorise(values: Any) -> tuple[list[Any], Ints]:
    """Values that cover a column, perhaps with some to spare, and each row's place among them."""
    if hasattr(values, "cat"):  # pandas has done it; it marks the missing as -1
        distinct = [*values.cat.categories, None]
        return distinct, values.cat.codes.to_numpy().astype(np.int64) % len(distinct)
    if hasattr(values, "dtype") and len(values) > SHORT:
        array = np.asarray(values)
        if array.dtype == bool:
            return [False, True], array.view(np.uint8)
        if array.dtype.kind in "iuf":
            return _factorise_numbers(array)
    items = values.tolist() if hasattr(values, "tolist") else values
    try:
        places = {value: place for place, value in enumerate(dict.fromkeys(items))}
    except TypeError:
        raise DataError("expected one value in each row") from None
    return list(places), np.fromiter(map(places.__getitem__, items), np.int64, len(items))


def _factorise_numbers(array: Array) -> tuple[list[Any], Ints]:
    """A few whole numbers need no sorting, even as floats with NaN for the missing."""
    low, high = np.fmin.reduce(array).item(), np.fmax.reduce(array).item()
    if -1024 < low <= high < 1024 and high - low < 256:
        if array.dtype.kind != "f":
            whole = array.astype(np.int64, copy=False)
            return list(range(low, high + 1)), whole - low if low else whole
        filled = np.fmin(array, high + 1)
        if ((whole := filled.astype(np.int64)) == filled).all():
            return [*np.arange(low, high + 1).tolist(), np.nan], whole - int(low)
    unique = np.unique(array)
    return unique.tolist(), unique.searchsorted(array)
