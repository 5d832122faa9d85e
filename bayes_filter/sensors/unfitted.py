"""What stands for a sensor's kind until its numbers are learned."""

from __future__ import annotations

from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Floats
from bayes_filter.errors import ModelError
from bayes_filter.names import is_missing
from bayes_filter.sensors.kind import NUMBERS, STATISTICS, Encoded, Kind


class Unfitted(Kind):
    """Its readings are the values themselves."""

    dtype = object
    statistics = STATISTICS

    def __init__(self, becomes: type[Kind] | None = None, **settings: Any) -> None:
        """It `becomes` this kind, with these settings. What is not given is left to the data."""
        self.becomes, self._settings = becomes, settings
        self.finite = bool(becomes and becomes.finite)

    @classmethod
    def like(cls, kind: Kind) -> Unfitted:
        """All that is settled about a kind, without its numbers."""
        return kind if isinstance(kind, Unfitted) else cls(type(kind), **kind.settings)

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self._settings)

    def encode(self, value: Any) -> Any:
        return None if is_missing(value) else value

    def encode_all(self, values: Any) -> Encoded:
        if getattr(getattr(values, "dtype", None), "kind", "O") in "iuf":
            return NUMBERS.encode_all(values)
        return super().encode_all(values)

    def as_numbers(self, readings: Array) -> Floats:
        encoded = NUMBERS.encode_all(readings)
        numbers = np.full(len(readings), np.nan)
        numbers[slice(None) if encoded.usable is None else encoded.usable] = encoded.readings
        return numbers

    def score(self, readings: Array) -> Floats:
        raise ModelError("this sensor has no numbers yet")
