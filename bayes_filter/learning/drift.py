"""Doubt the spread of a sensor that drifts, as a temperature does.

Thousands of its readings may be worth only a few independent ones. A state that seems narrow
in those is so by luck, and on another day the sensor would rule it out.
"""

import numpy as np

from bayes_filter.arrays import Floats


def standardised(values: Floats) -> Floats:
    """With a mean of 0 and a variance of 1. They must not all be the same."""
    scores: Floats = values / abs(values).max()
    scores -= scores.mean()
    scores /= np.sqrt(scores @ scores / len(scores))
    return scores


def movement(scores: Floats) -> float:
    """The sum of the squared changes from each reading to the next."""
    changes = np.diff(scores)
    return float(changes @ changes)


def widened(variances: Floats, counts: Floats, movements: Floats | float) -> Floats:
    """Variances of standardised readings, with no std below 1 / (1 + its independent readings).

    `variances` and `counts` have a row per state, and may have a column per sensor.
    """
    shares = counts / counts.sum(axis=0)
    # With autocorrelation r, n readings are worth about n (1 - r) / 2 independent ones.
    independent = shares * movements / (4 * (shares * variances).sum(axis=0))
    return np.maximum(variances, (1 + independent) ** -2)  # type: ignore[no-any-return]
