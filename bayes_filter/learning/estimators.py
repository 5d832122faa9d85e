"""Each kind of sensor's numbers, from readings whose states are known."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.sensors import Gaussian, Text

_DIGITS = 4
_FLOOR = 1e-9  # of the sensor's variance over all states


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


def gaussian(values: Floats, states: Ints, size: int, *, borrowed: float = 0.0) -> Gaussian:
    """Variances are over n, after each state has `borrowed` this many readings of the mean
    variance. With infinitely many, all states share it.

    A state with no reading gets the mean and variance of all the readings.
    """
    if not len(values) or values.min() == values.max():
        centre = values[0] if len(values) else 0.0
        return Gaussian(np.full(size, centre), np.full(size, abs(centre) or 1.0))
    scale = 2.0 ** (np.frexp(np.abs(values).max())[1] - 1)  # keeps squares in range, exactly
    values = values / scale
    counts = np.bincount(states, minlength=size)
    seen, overall = counts > 0, values.var()
    sums = np.bincount(states, values, size)
    mean = np.divide(sums, counts, out=np.full(size, values.mean()), where=seen)
    squares = np.bincount(states, (values - mean[states]) ** 2, size)
    pooled = squares.sum() / len(values)
    variance = np.full(size, pooled)
    if borrowed < np.inf:
        variance[:] = overall
        np.divide(squares + borrowed * pooled, counts + borrowed, out=variance, where=seen)
    return Gaussian(mean * scale, np.sqrt(np.maximum(variance, _FLOOR * overall)) * scale)


def text(
    texts: Sequence[Sequence[str]], states: Ints, size: int, *, bernoulli: bool, smoothing: float
) -> Text | None:
    """From each text's words. None if there are none."""
    counters: list[Counter[str]] = [Counter() for _ in range(size)]
    for words, state in zip(texts, states.tolist(), strict=True):
        counters[state].update(set(words) if bernoulli else words)
    if not (vocabulary := sorted(set().union(*counters))):
        return None
    counts = [[counter.get(word, 0) for word in vocabulary] for counter in counters]
    documents = np.bincount(states, minlength=size).astype(float) if bernoulli else None
    return Text(vocabulary, counts, documents=documents, smoothing=smoothing)
