"""Where to cut a number into bins, so that the bin says most about the state."""

import math

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.learning.estimators import tally

_CELLS = 1 << 13  # places to cut × states that are tried


def between(low: float, high: float) -> float:
    """An edge for two neighbouring readings, at least one of them finite.

    It is just short of halfway. Sensors that read in even steps often give the very midpoint,
    whose side would then hang on rounding, and so on the units.
    """
    if math.isinf(low):
        return high - (abs(high) or 1.0)
    if math.isinf(high):
        return low + (abs(low) or 1.0)
    gap = min(high - low, 1e308)
    edge = round(low + 0.499 * gap, 6 - math.floor(math.log10(gap)))
    return edge if low < edge <= high else high


def best_edges(values: Floats, states: Ints, size: int, most: int) -> list[float]:
    """Up to `most` edges for sorted values: each the cut that lowers the entropy most.

    They come in the order found, so the first n are the choice for n + 1 bins.
    """
    cuts = np.flatnonzero(values[1:] > values[:-1]) + 1
    if len(cuts) and np.isinf(values[[cuts[0] - 1, cuts[0]]]).all():
        return [0.0]
    if len(cuts) > (tried := max(256, _CELLS // size)):
        even = np.arange(tried) * len(values) // tried
        cuts = np.unique(cuts[np.minimum(cuts.searchsorted(even), len(cuts) - 1)])
    cells = np.arange(len(cuts) + 1).repeat(np.diff(cuts, prepend=0, append=len(values)))
    # Column c counts the readings in the cells below c.
    below = tally(states, cells + 1, (size, len(cuts) + 2)).cumsum(axis=1)
    below = np.vstack([below.sum(axis=0), below])  # the totals, and then each state's
    counts = np.arange(len(values) + 1.0)
    n_log_n = counts * np.log(np.maximum(counts, 1))

    def entropy(tallies: Ints) -> Floats:
        """The nats that it takes to name every reading's state, for each column."""
        terms = n_log_n.take(tallies)
        return terms[0] - np.add.reduce(terms[1:])  # type: ignore[no-any-return]

    def best_cut(first: int, stop: int) -> tuple[float, int, int, int]:
        inner = below[:, first + 1 : stop + 1]
        costs = entropy(inner - below[:, first, None]) + entropy(below[:, stop, None] - inner)
        return costs[-1] - costs.min(), first, first + 1 + int(costs.argmin()), stop

    bins = [best_cut(0, len(cuts) + 1)]
    edges: list[float] = []
    while len(edges) < most and (best := max(bins))[0] > 1e-6:
        _, first, cut, stop = best
        bins.remove(best)
        bins += [best_cut(first, cut), best_cut(cut, stop)]
        edges.append(between(float(values[cuts[cut - 1] - 1]), float(values[cuts[cut - 1]])))
    return edges
