"""What the kinds that read numbers share."""

from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Floats
from bayes_filter.errors import DataError, ModelError
from bayes_filter.labels import number_of
from bayes_filter.sensors.kind import Encoded, Kind

STATISTICS = ("mean", "std", "min", "max")


class Numeric(Kind):
    """A kind whose readings are numbers."""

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


class _Unscored(Numeric):
    has_numbers = False

    def score(self, readings: Array) -> Floats:
        raise ModelError("a plain number has no likelihood")


NUMBERS = _Unscored()  # reads numbers as they are
