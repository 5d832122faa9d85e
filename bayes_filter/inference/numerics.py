"""Sums and products of probabilities that may be too small for a float."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats

TINY = 1e-300  # a product above this has lost no digits
SAFE = 1e-100  # any three factors above this have a product above TINY
CLEAR = 1e-270  # a sum above this owes nothing to terms that underflowed
FEW = 400  # below this many terms, the number of calls matters more than their speed
LOWEST = -1e308


def log(probabilities: Any) -> Floats:
    """The log of 0 is -inf, with no warning. Silencing one takes longer than a small log."""
    size = getattr(probabilities, "size", FEW)
    if size < FEW and np.count_nonzero(probabilities) == size:
        return np.log(probabilities)  # type: ignore[no-any-return]
    with np.errstate(divide="ignore"):
        return np.log(probabilities)  # type: ignore[no-any-return]


def rebase(logs: Floats) -> tuple[Floats, Any]:
    """Shift logs so that each column peaks at 0, and give the peaks. All -inf stays so."""
    if logs.ndim == 1:  # a reduction takes microseconds to set up, and this does not
        peak = logs[logs.argmax()]
        return logs - max(peak, LOWEST), peak
    peak = np.maximum.reduce(logs, axis=0)
    return logs - np.maximum(peak, LOWEST), peak


def log_sum(logs: Floats) -> Any:
    """log(sum(exp(logs))) over the first axis."""
    if logs.size < FEW:
        return np.logaddexp.reduce(logs)
    shifted, peak = rebase(logs)
    # Terms this far below the peak add nothing, and exp is slow on the lowest.
    np.maximum(shifted, -60.0, out=shifted)
    return np.log(np.exp(shifted, out=shifted).sum(axis=0)) + peak


def log_product(left: Floats, right: Floats) -> Floats:
    """log(exp(left) @ exp(right)) for two matrices, exact however small the terms.

    Both are scaled so that an ordinary product will do. Rows that still underflow are done
    again in halves, which can be scaled more closely. A single row never underflows.
    """
    left, row_peaks = rebase(left.T)
    left, inner_peaks = rebase(left.T)
    right, column_peaks = rebase(right + inner_peaks[:, None])
    product = np.exp(left) @ np.exp(right)
    logs, doubtful = log(product), product < CLEAR
    if len(left) > 1 and doubtful.any():
        doubtful &= np.isfinite(left).astype("f") @ np.isfinite(right).astype("f") > 0
        for rows in np.array_split(np.flatnonzero(doubtful.any(axis=1)), 2):
            if len(columns := np.flatnonzero(doubtful[rows].any(axis=0))):
                inner = np.flatnonzero(np.isfinite(left[rows]).any(axis=0))
                again = log_product(left[np.ix_(rows, inner)], right[np.ix_(inner, columns)])
                logs[np.ix_(rows, columns)] = again
    return logs + row_peaks[:, None] + column_peaks  # type: ignore[no-any-return]


@lru_cache(maxsize=4)
def _ones(size: int) -> Floats:
    return np.ones(size)


def normalise(weights: Floats) -> Any:
    """Scale each column in place to sum to 1, and give the sums. Zeros stay zeros."""
    total = _ones(len(weights)).dot(weights)  # twice as fast as a sum
    weights /= (total or 1.0) if weights.ndim == 1 else np.maximum(total, TINY)
    return total


def softmax(logs: Floats) -> Floats:
    weights = rebase(logs)[0]
    np.exp(weights, out=weights)
    weights /= np.add.reduce(weights, axis=0)
    return weights


def least_positive(values: Floats) -> float:
    return float(values.min()) or float(values.min(where=values > 0, initial=1.0))


def least_possible(logs: Floats) -> float:
    """The smallest probability that is truly above zero; 0.0 if a float cannot hold it."""
    lowest = logs.item(logs.argmin()) if logs.ndim == 1 else logs.min()
    return math.exp(lowest if lowest > -np.inf else logs.min(where=logs > -np.inf, initial=0.0))


def entropy(probabilities: Floats) -> float:
    """In bits."""
    if len(probabilities) <= 32:  # for so few, a loop is quicker than three calls into numpy
        return abs(sum([each * math.log2(each) for each in probabilities.tolist() if each], 0.0))
    return abs(float(probabilities.dot(np.log2(np.maximum(probabilities, TINY)))))
