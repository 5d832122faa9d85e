"""The kind that judges a number by its last few hundred readings.

Its features are the reading itself, and six more for each of four spans. `mean` is a running
average of the reading. `trend` is the next shorter span's mean, or the reading, less that one. A
difference of two means is a band-pass filter, so the rest make a coarse spectrum. They are running
averages of a magnitude: of the step from the reading before (`change`), and of the three shorter
trends (`fast`, `medium` and `slow`).

The averages are exponential, so they take no memory of the readings, and they count readings, not
steps. A reading beyond its limits enters them as that limit, and an infinity not at all.

Each feature adds a term to each state's log-likelihood. The term is 0 at the middle one of three
knots, runs straight to `low` at the first and `high` at the last, and stays there beyond them.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Array, Bools, Floats, Ints, slices
from bayes_filter.entries import Entry, Schema, Tree, setting
from bayes_filter.errors import BadReading, ModelError, unknown
from bayes_filter.names import Names, is_absent, names, number_of
from bayes_filter.probabilities import numbers
from bayes_filter.sensors.kind import ByState, Kind
from bayes_filter.sensors.value_types import Encoded
from bayes_filter.sensors.weights import Weights

SPANS = (4, 16, 64, 256)  # readings
MEASURES = "mean", "trend", "change", "fast", "medium", "slow"
FEATURES = ("now", *(f"{measure}{span}" for measure in MEASURES for span in SPANS))
LARGEST = 1e100  # of any of its numbers

_RATES = 2 / (np.array(SPANS) + 1)  # the share of the newest reading in each average
_MEANS, _TRENDS, _BANDS = slice(1, 5), slice(5, 9), slice(9, len(FEATURES))
_ENDS = "low", "high"
_BLOCK = 2048  # readings that are scored at once


class History(Kind):
    """Its sensor's `value` gives the number. A reading is what that and the numbers before it
    come to: a log-likelihood for each state.
    """

    schema: ClassVar[Schema] = {
        "history": setting("object", "What the recent readings of a 'value' add; `fit` writes it.")
    }
    has_numbers = False  # that could be learned from its readings
    needs_labels = True

    def __init__(
        self,
        states: Iterable[object] | int,
        limits: ArrayLike,
        bias: ArrayLike,
        knots: ArrayLike,
        terms: ArrayLike,
    ) -> None:
        """`limits` are the least and the greatest number that it knows. `knots` are 3 × features.

        `terms` are 2 × features × states, at the first knot and at the last. `bias` is by state.
        """
        self.elements = tuple(names(states))
        self.size, count = len(self.elements), len(FEATURES)
        parts = [numbers(each) for each in (limits, bias, knots, terms)]
        self.limits, self.bias, self.knots, self.terms = parts
        if [each.shape for each in parts] != [
            (2,),
            (self.size,),
            (3, count),
            (2, count, self.size),
        ]:
            raise ModelError("expected two limits, three knots, and a number for each state")
        if not all((abs(each) <= LARGEST).all() for each in parts):
            raise ModelError(f"its numbers must be from {-LARGEST:g} to {LARGEST:g}", "history")
        if self.limits[0] > self.limits[1] or (np.diff(self.knots, axis=0) < 0).any():
            raise ModelError("'range' and each 'at' must be rising", "history")

    def over(self, values: Floats) -> Floats:
        """A whole sequence of its numbers -> readings × states."""
        finite, logs = np.flatnonzero(np.isfinite(values)), np.zeros((len(values), self.size))
        features, terms = (
            features_of(values[finite].clip(*self.limits)),
            self.terms.reshape(-1, self.size),
        )
        for block in slices(len(finite), _BLOCK):
            logs[finite[block]] = ramps(features[block], self.knots) @ terms + self.bias
        return logs * is_within(values, self.limits)[:, None]

    def greatest_log_ratio(self, inside: Bools) -> float:
        """A bound on what one reading adds to the log-odds of the states marked `inside`."""

        def most(logs: Floats) -> Floats:
            return logs[..., inside].max(axis=-1) - logs[..., ~inside].min(axis=-1)  # type: ignore[no-any-return]

        return max(float(most(self.bias) + most(self.terms).max(axis=0, initial=0).sum()), 0.0)

    def encode(self, value: Any) -> Floats | None:
        """A table that `extract` wrote holds the readings themselves."""
        if not isinstance(value, list | tuple | np.ndarray):
            if is_absent(value):
                return None
            value = [value]
        logs = np.array([number_of(each) for each in value], float)
        if np.isnan(logs).all():
            return None
        if len(logs) != self.size or not np.isfinite(logs).all():
            raise BadReading(f"expected a finite log-likelihood for each of {self.size} states")
        return logs

    def encode_all(self, values: Any) -> Encoded:
        return self._encode_each(values)

    def gather(self, readings: Sequence[Any]) -> Array:
        return np.array(readings, float).reshape(-1, self.size)

    def score(self, readings: Array) -> Floats:
        return readings.T

    def score_one(self, reading: Floats) -> Floats:
        return reading

    def fit(self, readings: Array, weights: Weights) -> History:
        return self

    def p_value(self, reading: Any, belief: Floats) -> float:
        """It holds only the ratios between states, so no reading is unusual to it."""
        return 1.0

    @classmethod
    def from_entry(cls, entry: Entry, by_state: ByState) -> History:
        states, rows = by_state.variable()
        if rows is not None:
            raise ModelError("'history' needs plain 'states', not 'variables'", "history")
        entry, allowed = entry["history"], ("range", "bias", *FEATURES)
        for key, own in entry.mapping.items():
            if key not in allowed:
                raise own.error(unknown("key", key, allowed))
        knots, terms = np.zeros((3, len(FEATURES))), np.zeros((2, len(FEATURES), len(states)))
        for place, feature in enumerate(FEATURES):
            if feature in entry:
                knots[:, place] = _numbers(entry[feature]["at"], 3)
                terms[:, place] = [_numbers(entry[feature][end], len(states)) for end in _ENDS]
        limits, bias = _numbers(entry["range"], 2), _numbers(entry["bias"], len(states))
        return cls(states, limits, bias, knots, terms)

    def to_entry(self, states: Names) -> Tree:
        entry: Tree = {"range": self.limits.tolist(), "bias": self.bias.tolist()}
        for place, feature in enumerate(FEATURES):
            if self.terms[:, place].any():
                rows = self.knots[:, place], *self.terms[:, place]
                # As tuples, they are written on one line.
                entry[feature] = {
                    key: tuple(row.tolist()) for key, row in zip(("at", *_ENDS), rows, strict=True)
                }
        return {"history": entry}


def _numbers(entry: Entry, count: int) -> list[float]:
    if len(found := entry.numbers) != count:
        raise entry.error(f"expected {count} numbers, but got {len(found)}")
    return found


def is_within(values: Floats, limits: Floats) -> Bools:
    """Beyond its limits a history is silent, and leaves a reading to its sensor's outermost bin.

    Otherwise a reading that is stuck far too high could pass for a calm one.
    """
    return (limits[0] <= values) & (values <= limits[1])  # type: ignore[no-any-return]


def features_of(values: Floats, starts: Ints | Sequence[int] = (0,)) -> Floats:
    """Finite numbers -> readings × features. They are sequences, which begin at `starts`."""
    from scipy.signal import lfilter

    starts = np.unique(starts)
    starts = starts[starts < len(values)]
    lengths = np.diff(starts, append=len(values))
    counts = np.arange(1, len(values) + 1) - starts.repeat(lengths)
    # Near a start there are fewer readings to average, so each has a greater share.
    totals = -np.expm1(np.outer(np.log1p(-_RATES), counts))

    def average(series: Floats, out: Floats) -> None:
        for rate, total, row in zip(_RATES, totals, out, strict=True):
            sums = lfilter([rate], [1, rate - 1], series)
            if len(starts) > 1:  # one pass serves them all, less what each leaves to the next
                sums -= np.append(0.0, sums[starts[1:] - 1]).repeat(lengths) * (1 - total)
            np.divide(sums, total, out=row)

    features = np.empty((len(FEATURES), len(values)))
    features[0] = values
    average(values, features[_MEANS])
    features[_TRENDS] = features[: len(SPANS)] - features[_MEANS]
    bands = np.diff(values, prepend=values[:1]) * (counts > 1), *features[_TRENDS][:-1]
    for band, rows in zip(bands, np.split(features[_BANDS], len(bands)), strict=True):
        average(abs(band), rows)
    return features.T


def ramps(features: Floats, knots: Floats) -> Floats:
    """How far each feature is towards its first knot, and then towards its last, from 0 to 1.

    Rows × features -> rows × (2 × features). `knots` are 3 × features, or that for each row.
    """
    middle = knots[..., 1:2, :]
    widths = knots[..., ::2, :] - middle
    shares = (features[:, None, :] - middle) / np.where(widths == 0, np.inf, widths)
    return np.minimum(np.maximum(shares, 0.0), 1.0).reshape(len(features), 2 * len(FEATURES))


class Histories:
    """All of a model's, worked out as one array in each live step. It agrees with `over`."""

    def __init__(self, kinds: Mapping[str, History]) -> None:
        self.kinds = kinds
        self._limits = np.array([each.limits for each in kinds.values()]).T  # 2 × sensors
        self._bias = np.array([each.bias for each in kinds.values()])
        self._knots = np.array([each.knots for each in kinds.values()])
        self._terms = np.array([each.terms.reshape(-1, each.size) for each in kinds.values()])

    def step(
        self, before: Floats | None, given: Mapping[str, float]
    ) -> tuple[dict[str, Floats], Floats]:
        """The readings of those that are `given` a number, and what the next step needs.

        That is sensors × (the features, and then the count of readings); or None at the start.
        """
        values = np.array([given.get(name, np.nan) for name in self.kinds])
        now = np.minimum(np.maximum(values, self._limits[0]), self._limits[1])[:, None]
        if before is None:
            before = np.zeros((len(now), len(FEATURES) + 1))
        count = before[:, -1:] + 1
        rates = _RATES / (1 - (1 - _RATES) ** count)
        means = before[:, _MEANS] + rates * (now - before[:, _MEANS])
        trends = np.concatenate([now, means[:, :-1]], axis=1) - means
        bands = np.concatenate([(now - before[:, :1]) * (count > 1), trends[:, :-1]], axis=1)
        sizes = before[:, _BANDS].reshape(*bands.shape, -1)  # sensors × bands × spans
        sizes = sizes + rates[:, None] * (abs(bands)[:, :, None] - sizes)
        after = np.concatenate([now, means, trends, sizes.reshape(len(now), -1), count], axis=1)
        after = np.where(np.isfinite(values)[:, None], after, before)

        logs = (ramps(after[:, :-1], self._knots)[:, None] @ self._terms)[:, 0] + self._bias
        logs *= is_within(values, self._limits)[:, None]
        return {
            name: own for name, own in zip(self.kinds, logs, strict=True) if name in given
        }, after
