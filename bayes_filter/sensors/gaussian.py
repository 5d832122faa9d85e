"""The kind that reads normally distributed numbers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.entries import Entry, Schema, Tree, setting
from bayes_filter.errors import BadReading, ModelError, unknown
from bayes_filter.inference.numerics import TINY, softmax
from bayes_filter.names import Names, number_of
from bayes_filter.probabilities import numbers
from bayes_filter.sensors.kind import ByState, Numeric
from bayes_filter.sensors.value_types import Encoded, ValueType
from bayes_filter.sensors.weights import NO_WEIGHT, Weights

_MOST_STATES = 512  # for `information`, whose cost is their square
NARROWEST = 0.01  # a std that EM may leave, as a share of that of all the readings
_SPIKE = 1e-3  # a std this much below another state's is as good as 0


class Gaussian(Numeric):
    """Reads numbers that are normally distributed in each state."""

    schema: ClassVar[Schema] = {"gaussian": setting("array object", "For each state, {mean, std}.")}
    finite = True

    def __init__(self, mean: ArrayLike, std: ArrayLike) -> None:
        """`mean` and `std` each hold one number per state."""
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
        are_floats = isinstance(values, np.ndarray) and values.dtype == float and values.ndim == 1
        if are_floats and self._reaches(values):  # so there is no NaN either
            return Encoded(values)
        encoded = super().encode_all(values)
        return encoded if self._reaches(encoded.readings) else ValueType.encode_all(self, values)

    def _reaches(self, values: Floats) -> bool:
        return not len(values) or bool(-self._reach < values.min() and values.max() < self._reach)

    def score(self, readings: Any) -> Floats:
        return _log_density(np.subtract.outer(self.mean, readings).T, self._scale, self._peak).T

    def score_one(self, reading: Any) -> Floats:
        return self.score(reading)

    def sample(self, states: Ints, random: np.random.Generator) -> Array:
        return random.normal(self.mean[states], self.std[states])

    def fit(
        self, readings: Array, weights: Weights, *, borrowed: float = 0.0, floor: float = 1e-6
    ) -> Gaussian:
        """Variances are over n, and at least `floor` times that of all the readings.

        Each state first borrows this many readings of the states' mean variance, which steadies
        one that has few of its own. With infinitely many, all states share that variance.
        """
        if not len(readings):
            return self
        low, high = readings.min(), readings.max()
        unit = _unit(low, high)
        values, totals = readings / unit, weights.totals
        seen = totals > NO_WEIGHT
        mean = weights.means(values, np.zeros(self.size))
        squares = weights.squares(values, mean)
        pooled = squares.sum() / totals.sum()
        overall = pooled + totals @ (mean - totals @ mean / totals.sum()) ** 2 / totals.sum()
        variance = np.full(self.size, pooled)
        if borrowed < np.inf:
            np.divide(squares + borrowed * pooled, totals + borrowed, out=variance, where=seen)
        # A floor above the old std could lower the likelihood. A constant keeps the old std.
        least = self.std if low == high else np.minimum(math.sqrt(floor * overall) * unit, self.std)
        std = np.maximum(np.sqrt(variance) * unit, least)
        return Gaussian(np.where(seen, mean * unit, self.mean), np.where(seen, std, self.std))

    def floored(self, before: Gaussian, readings: Array) -> Gaussian:
        least = np.minimum(before.std, NARROWEST * Gaussian.blank(1, readings).std)
        if (self.std >= least).all():
            return self
        return Gaussian(self.mean, np.maximum(self.std, least))

    @classmethod
    def blank(cls, size: int, around: Floats | None = None) -> Gaussian:
        """Every state has the mean and std of the numbers `around`, or else 0 and 1."""
        mean, std = 0.0, 1.0
        if around is not None and len(around):
            low, high = around.min(), around.max()
            mean, std = low, abs(low) or 1.0
            if low < high:
                values = around / (unit := _unit(low, high))
                mean, std = values.mean() * unit, values.std() * unit
        return cls(np.full(size, mean), np.full(size, std))

    @classmethod
    def from_entry(cls, entry: Entry, by_state: ByState) -> Gaussian:
        return cls(*by_state.each(entry["gaussian"], _mean_and_std).T)

    def to_entry(self, states: Names) -> Tree:
        rows = zip(states, self.mean.tolist(), self.std.tolist(), strict=True)
        return {"gaussian": {state: {"mean": mean, "std": std} for state, mean, std in rows}}

    def p_value(self, reading: Any, belief: Floats) -> float:
        distances, which = np.unique(abs(reading - self.mean) / self.std, return_inverse=True)
        return float(belief @ np.array([math.erfc(z / math.sqrt(2)) for z in distances])[which])

    def information(self, belief: Floats) -> float | None:
        if self.size > _MOST_STATES:
            return None
        deviations = np.linspace(-6, 6, 121)
        density = softmax(-(deviations**2) / 2)
        before = np.log(np.maximum(belief, TINY))[:, None]
        bits = 0.0
        for state in np.flatnonzero(belief):
            readings = self.mean[state] + self.std[state] * deviations
            after = softmax(self.score(readings) + before)[state]
            bits += belief[state] * density @ np.log2(np.maximum(after, TINY) / belief[state])
        return abs(float(bits))

    def risks(self, states: Names) -> Iterator[str]:
        narrow, wide = int(self.std.argmin()), int(self.std.argmax())
        if self.std[narrow] < _SPIKE * self.std[wide]:
            yield (
                f"has a std of {self.std[narrow]:.3g} in {states[narrow]}, "
                f"but {self.std[wide]:.3g} in {states[wide]}: "
                f"a reading that is a little off rules out {states[narrow]}."
            )
        # Far enough out, the widest state wins on both sides, whichever mean lies furthest out.
        for way, side in (1, "above"), (-1, "below"):
            outer = int((way * self.mean).argmax())
            apart = way * (self.mean[outer] - self.mean[wide])
            if apart > 0 and self.std[outer] < self.std[wide]:
                reading = self.mean[outer] + way * _crossing(apart, *self.std[[outer, wide]])
                yield (
                    f"turns round at {reading:.4g}: {side} that, a reading counts for "
                    f"{states[wide]} and against {states[outer]}, whose std is smaller. "
                    "Give them one std, or use 'bins'."
                )


class DiagonalGaussian:
    """Several weighted Gaussians, scored as one. Its arrays are sensors × states."""

    def __init__(self, sensors: Mapping[str, tuple[Gaussian, float]]) -> None:
        self.rows = {name: row for row, name in enumerate(sensors)}
        self._every_row = list(self.rows.values())
        self._mean = np.array([kind.mean for kind, _ in sensors.values()])
        self._scale = np.array([kind._scale * weight**0.5 for kind, weight in sensors.values()])
        self._peak = np.array([kind._peak * weight for kind, weight in sensors.values()])

    def score(self, rows: list[int], readings: list[float]) -> Floats:
        """The summed log-likelihood in each state, of a reading for each of these rows."""
        mean, scale, peak = self._mean, self._scale, self._peak
        if rows != self._every_row:
            mean, scale, peak = mean[rows], scale[rows], peak[rows]
        logs = _log_density(mean - np.array(readings)[:, None], scale, peak)
        return np.add.reduce(logs)  # type: ignore[no-any-return]


def _crossing(apart: float, narrow: float, wide: float) -> float:
    """How far past a narrow Gaussian's mean a wide one, `apart` behind it, becomes the denser."""
    ratio, distance = narrow / wide, apart / wide
    root = math.hypot(
        distance, math.sqrt(-2 * (1 - ratio**2) * (math.log(narrow) - math.log(wide)))
    )
    return narrow * (ratio * distance + root) / (1 - ratio**2)


def _log_density(offsets: Floats, scale: Floats, peak: Floats) -> Floats:
    """A normal distribution's, at these offsets from its mean. Works in place."""
    offsets *= scale
    offsets *= offsets
    return np.subtract(peak, offsets, out=offsets)


def _unit(low: float, high: float) -> float:
    """A power of two to divide by, which keeps squares in range and rounds nothing."""
    return math.ldexp(0.5, math.frexp(max(-low, high))[1])


def _mean_and_std(entry: Entry) -> tuple[float, float]:
    for key, value in entry.mapping.items():
        if key not in ("mean", "std"):
            raise value.error(unknown("key", key, ["mean", "std"]))
    mean, std = entry["mean"].number, entry["std"].number
    with entry.blame():
        Gaussian([mean], [std])
    return mean, std
