"""Where to cut a number into bins, so that the bin says most about the state."""

import math

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.learning.counts import tally
from bayes_filter.sensors import Binned

_CELLS = 1 << 13  # places to cut × states that are tried
_SHARP_EDGES, _EVEN_BINS = 6, 16  # that a joint fit starts from
_MOST_BINS = 12  # that it writes
_UNLIKELY = 0.01  # below this, beside the states' mean, one likelihood is much like another
_NEGLIGIBLE = 1e-4  # a mean squared change in a sensor's log-likelihoods


def between(low: float, high: float) -> float:
    """An edge for two neighbouring readings.

    It is just short of halfway. Sensors that read in even steps often give the very midpoint,
    whose side would then hang on rounding, and so on the units.
    """
    if math.isinf(low):
        return 0.0 if math.isinf(high) else high - (abs(high) or 1.0)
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


def even_edges(values: Floats, bins: int) -> list[float]:
    """Edges that cut sorted values into at most this many bins, of about equal counts."""
    with np.errstate(invalid="ignore", over="ignore"):
        # A mean or a std of equal readings can differ in its last digits.
        rounding = 1e-12 * np.minimum(abs(values[1:]), abs(values[:-1]))
        cuts = np.flatnonzero(np.diff(values) > rounding) + 1
    if not len(cuts):
        return []
    wanted = np.arange(1, bins) * len(values) // bins
    cuts = np.unique(cuts[np.minimum(cuts.searchsorted(wanted), len(cuts) - 1)])
    return [
        between(*pair)
        for pair in zip(values[cuts - 1].tolist(), values[cuts].tolist(), strict=True)
    ]


def fine_edges(values: Floats, states: Ints, size: int) -> list[float]:
    """More edges than a table needs: where the state changes sharply, and evenly in between."""
    order = values.argsort(kind="stable")
    values = values[order]
    sharp = best_edges(values, states[order], size, _SHARP_EDGES)
    even = np.array(even_edges(values, _EVEN_BINS))
    apart = abs(values.searchsorted(even)[:, None] - values.searchsorted(sharp))
    return sorted([*sharp, *even[(apart > len(values) / _EVEN_BINS / 4).all(axis=1)].tolist()])


def merged(edges: list[float], table: Floats) -> Binned:
    """Join the neighbouring bins that say most nearly the same, until the table is short."""
    bins = np.array(edges, float)
    while len(bins):
        shares = table.mean(axis=0)
        moved = shares[1:] * shares[:-1] / (shares[1:] + shares[:-1])
        costs = (moved * np.diff(np.log(table / shares + _UNLIKELY)).var(axis=0)).round(12)
        edge = int(costs.argmin())
        if costs[edge] > _NEGLIGIBLE and len(bins) < _MOST_BINS:
            break
        bins = np.delete(bins, edge)
        table = np.add.reduceat(table, np.delete(np.arange(len(shares)), edge + 1), axis=1)
    return Binned(bins, table)
