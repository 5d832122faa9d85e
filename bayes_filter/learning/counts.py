"""Counts, as probabilities that people can read."""

import numpy as np

from bayes_filter.arrays import Floats, Ints

_DIGITS = 4


def tally(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Ints:
    """How often each pair comes up."""
    return np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape)


def shares(counts: Floats | Ints, smoothing: float) -> Floats:
    """Each row of counts as probabilities. A row with none is even."""
    smoothed = counts + float(smoothing)
    smoothed[smoothed.sum(axis=1) == 0] = 1.0
    return smoothed / smoothed.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


def rounded(table: Floats) -> Floats:
    """Probabilities that people can read. Each row's largest takes up the difference."""
    rows = np.array([float(f"{p:.{_DIGITS}g}") for p in table.flat]).reshape(-1, table.shape[-1])
    for row in rows:
        largest = row.argmax()
        row[largest] = round(1 - (row.sum() - row[largest]), 14)
    return rows.reshape(table.shape)
