"""What every kind of sensor does: values as people spell them -> readings it can score."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.errors import BadReading, DataError, ModelError
from bayes_filter.labels import number_of


@dataclass(frozen=True)
class Encoded:
    """A column of values, as readings."""

    readings: Array  # the usable ones
    usable: Bools | None = None  # which those were; None is all
    bad: int = 0  # how many of the others were wrong, not just absent
    problem: str = ""  # what was wrong with one of them


class Kind(ABC):
    dtype: type = float  # of a reading
    size: int  # the number of states

    @abstractmethod
    def encode(self, value: Any) -> Any:
        """A value as a reading, or None if it is absent. Raises `BadReading`."""

    @abstractmethod
    def score(self, readings: Any) -> Floats:
        """Log-likelihoods: one per state for a reading, states × readings for an array."""

    def encode_all(self, values: Any) -> Encoded:
        """Encode each distinct value once."""
        distinct, index = factorise(values)
        encoded = self._encode_each(distinct, index)
        if encoded.usable is None:
            if self.dtype is np.int64 and np.array_equal(encoded.readings, range(len(distinct))):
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


def factorise(values: Any) -> tuple[list[Any], Ints]:
    """Values that cover a column, perhaps with some to spare, and each row's place among them."""
    if hasattr(values, "cat"):  # pandas has done it; it marks the missing as -1
        distinct = [*values.cat.categories, None]
        return distinct, values.cat.codes.to_numpy().astype(np.int64) % len(distinct)
    if hasattr(values, "dtype") and len(values) > 32:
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


class Unfitted(Kind):
    """A sensor whose numbers are still to be learned. Its readings are the values themselves."""

    dtype = object

    def encode(self, value: Any) -> Any:
        return None if value is None or str(value).strip() in ("", "nan") else value

    def encode_all(self, values: Any) -> Encoded:
        if getattr(getattr(values, "dtype", None), "kind", "O") in "iuf":
            return NUMBERS.encode_all(values)
        return super().encode_all(values)

    def score(self, readings: Any) -> Floats:
        raise ModelError("this sensor has no numbers yet")


class Numeric(Kind):
    """A kind whose readings are numbers."""

    def encode(self, value: Any) -> float | None:
        return number_of(value)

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

    def score(self, readings: Any) -> Floats:
        raise ModelError("this sensor has no numbers yet")


NUMBERS = Numeric()
