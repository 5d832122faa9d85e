"""The kinds of sensor. Each has one scorer: readings -> log-likelihoods."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.errors import BadReading, ModelError, listing, quote
from bayes_filter.inference.numerics import log
from bayes_filter.labels import Names, is_absent, names, number_of, text_of
from bayes_filter.probabilities import numbers, stochastic
from bayes_filter.sensors.encoding import Encoded, Kind, Numeric


class Tabular(Kind):
    """A kind with a table: one row per state, one column per value."""

    values: Names

    def __init__(self, values: Names, likelihood: Any) -> None:
        self.values = values
        self.likelihood: Floats = stochastic(likelihood, (None, len(values)))
        self.logs = log(self.likelihood)
        self.size = len(self.likelihood)

    def column(self, readings: Any) -> Any:
        return readings

    def with_likelihood(self, likelihood: Floats) -> Tabular:
        return Categorical(self.values, likelihood)

    def score(self, readings: Any) -> Floats:
        logs: Floats = self.logs.take(self.column(readings), axis=1)
        return logs


class Categorical(Tabular):
    """Reads symbols. `likelihood[state][value]` is P(value | state)."""

    dtype = np.int64

    def __init__(self, values: Iterable[object] | int, likelihood: Any) -> None:
        super().__init__(names(values), likelihood)
        self._met: dict[Any, int] = {}

    def encode(self, value: Any) -> int | None:
        try:
            return self._met[value]
        except (KeyError, TypeError):
            index = self._find(value)
        if index is not None and np.isscalar(value) and len(self._met) < 1000:
            self._met[value] = index
        return index

    def _find(self, value: Any) -> int | None:
        index = None if value is None else self.values.find(value)
        if index is None and not is_absent(value):
            shown = quote(value if isinstance(value, int | float) else text_of(value))
            raise BadReading(f"{shown} is not one of its values ({listing(self.values, 10)})")
        return index


class Binned(Tabular, Numeric):
    """Reads numbers into bins. An edge belongs to the bin above it."""

    def __init__(self, bins: Sequence[float] | Floats, likelihood: Any) -> None:
        self.bins = numbers(bins)
        if (
            self.bins.ndim != 1
            or not np.isfinite(self.bins).all()
            or (np.diff(self.bins) <= 0).any()
        ):
            raise ModelError("bin edges must be finite and rising", "bins")
        super().__init__(names(len(self.bins) + 1), likelihood)

    def column(self, readings: Any) -> Any:
        return self.bins.searchsorted(readings, "right")

    def with_likelihood(self, likelihood: Floats) -> Tabular:
        return Binned(self.bins, likelihood)


class Gaussian(Numeric):
    """Reads numbers that are normally distributed in each state."""

    def __init__(self, mean: Sequence[float] | Floats, std: Sequence[float] | Floats) -> None:
        self.mean, self.std = numbers(mean), numbers(std)
        if self.mean.ndim != 1 or self.mean.shape != self.std.shape:
            raise ModelError("expected one mean and one std for each state")
        if not (np.isfinite([self.mean, self.std]).all() and (self.std > 1e-300).all()):
            raise ModelError("each mean must be finite, and each std finite and above 0")
        self.size = len(self.mean)
        self._scale = math.sqrt(0.5) / self.std
        self._peak = -np.log(self.std) - 0.5 * math.log(math.tau)
        # Further out than this, the square would overflow.
        self._reach = 1e140 * float(self.std.min()) - float(abs(self.mean).max())

    def encode(self, value: Any) -> float | None:
        if isinstance(value, float) and abs(value) < self._reach:
            return value
        number = number_of(value)
        if number is not None and not abs(number) < self._reach:
            raise BadReading(f"{number:g} is out of a Gaussian's reach")
        return number

    def encode_all(self, values: Any) -> Encoded:
        encoded = super().encode_all(values)
        readings = encoded.readings
        if len(readings) and max(readings.max(), -readings.min()) >= self._reach:
            return Kind.encode_all(self, values)
        return encoded

    def parameters(self, weight: float) -> tuple[Floats, Floats, Floats]:
        """The mean, and what `log_density` takes, for the density raised to this power."""
        return self.mean, self._scale * math.sqrt(weight), self._peak * weight

    def score(self, readings: Any) -> Floats:
        return log_density(np.subtract.outer(self.mean, readings).T, self._scale, self._peak).T


def log_density(offsets: Floats, scale: Floats, peak: Floats) -> Floats:
    """A normal distribution's, at these offsets from its mean. Works in place."""
    offsets *= scale
    offsets *= offsets
    return np.subtract(peak, offsets, out=offsets)


class Scores(Kind):
    """Reads a vector of likelihoods, as from a neural detector.

    Element i speaks for the state `elements[i]`; by default there is one for each state.
    States with no element, or with NaN in theirs, share what is left of 1.
    """

    def __init__(
        self,
        states: Iterable[object],
        elements: Iterable[object] | None = None,
        *,
        rows: Ints | None = None,
    ) -> None:
        """If `states` are one variable's, `rows` gives its value in each joint state."""
        self.states, self.rows = names(states), rows
        self.size = len(self.states if rows is None else rows)
        self.elements = [text_of(name) for name in (self.states if elements is None else elements)]
        self.places = np.array([self.states.place(name) for name in self.elements])

    def encode(self, value: Any) -> Floats | None:
        if isinstance(value, Mapping):
            value = list(value.items())
        if not isinstance(value, list | tuple | np.ndarray):
            value = [value] if not is_absent(value) else []
        if not len(value):
            return None
        if isinstance(value[0], tuple):
            value = self._by_name(value)
        if len(value) != len(self.elements):
            raise BadReading(f"expected {len(self.elements)} scores, but got {len(value)}")
        scores = np.array([number_of(score) for score in value], float)
        if ((scores < 0) | (scores > 1e300)).any():
            raise BadReading(f"scores must be finite and not negative: {quote(scores.tolist())}")
        return None if np.isnan(scores).all() else scores

    def _by_name(self, pairs: Iterable[tuple[object, Any]]) -> Floats:
        """The best score for each state. Other classes are no concern of this model."""
        best = np.full(len(self.states), np.nan)
        for name, score in pairs:
            if (state := self.states.find(name)) is not None:
                best[state] = np.fmax(best[state], np.float64(number_of(score)))
        return best[self.places]  # type: ignore[no-any-return]

    def encode_all(self, values: Any) -> Encoded:
        return self._encode_each(values)

    def gather(self, readings: Sequence[Any]) -> Array:
        return np.array(readings, float).reshape(-1, len(self.elements))

    def score(self, readings: Any) -> Floats:
        scores = readings.T
        given = scores == scores
        totals = np.zeros((len(self.states), *scores.shape[1:]))
        listed = np.zeros(totals.shape, bool)
        np.add.at(totals, self.places, np.where(given, scores, 0.0))
        np.logical_or.at(listed, self.places, given)
        rest = np.maximum(1 - totals.sum(axis=0), 0) / np.maximum((~listed).sum(axis=0), 1)
        logs = log(np.where(listed, totals, rest))
        return logs if self.rows is None else logs[self.rows]
