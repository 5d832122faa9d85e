"""Many Gaussian sensors as one, so that a step of EM is two matrix products for them all.

A Gaussian's log-likelihood is linear in the count, the sum and the sum of squares of its readings,
and those are all that its fit needs. Sums of squares lose digits where a state is very narrow. So
this is only for finding states: in standard units, and with no std under `NARROWEST`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Floats
from bayes_filter.model.readings import Column
from bayes_filter.sensors import Gaussian, Kind
from bayes_filter.sensors.gaussian import NARROWEST
from bayes_filter.sensors.weights import NO_WEIGHT, Weights


def sufficient_statistics(sensors: Sequence[tuple[Gaussian, Column]], steps: int) -> Floats:
    """Steps × (each sensor's count, then their sums, then their sums of squares).

    Each comes with a blank Gaussian, whose mean and std are its standard units.
    """
    totals = np.empty((3, len(sensors), steps))
    for place, (blank, column) in enumerate(sensors):
        scores = (column.values - blank.mean[0]) / blank.std[0]
        for total, terms in zip(totals, (None, scores, scores**2), strict=True):
            total[place] = np.bincount(column.at(), terms, steps)
    return totals.reshape(-1, steps).T


class StackedGaussians(Kind):
    """Its reading is a row of `sufficient_statistics`."""

    def __init__(self, mean: Floats, variance: Floats, weights: Floats) -> None:
        """`mean` and `variance` are states × sensors, and `weights` has one for each sensor."""
        self.size, self._mean, self._variance, self._weights = len(mean), mean, variance, weights
        by_power = [mean**2 / variance + np.log(variance), -2 * mean / variance, 1 / variance]
        self._coefficients = np.hstack([-weights / 2 * each for each in by_power])

    def encode(self, value: Any) -> Any:
        return value

    def score(self, readings: Array) -> Floats:
        """Up to a constant."""
        return self._coefficients @ readings.T

    def fit(self, readings: Array, weights: Weights) -> StackedGaussians:
        counts, sums, squares = weights.sums(readings).reshape(self.size, 3, -1).swapaxes(0, 1)
        seen, counts = counts > NO_WEIGHT, np.maximum(counts, NO_WEIGHT)
        mean = np.where(seen, sums / counts, self._mean)
        variance = np.where(seen, squares / counts - mean**2, self._variance)
        return StackedGaussians(mean, np.maximum(variance, NARROWEST**2), self._weights)
