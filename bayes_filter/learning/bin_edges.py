"""Where to cut a number into bins, so that the bin says most about the state."""

import math
from itertools import pairwise

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.learning.counts import tally
from bayes_filter.offline.column_types import few_values
from bayes_filter.sensors import Binned

_CELLS = 1 << 13  # places to cut × states that are tried
_SHARP_EDGES, _EVEN_BINS = 6, 16  # that a joint fit starts from
_OUTER_SHARE, _OUTER_READINGS = 0.15, 10  # that an outermost bin holds; the share is of one state's
_MOST_BINS = 12  # that are written
_UNLIKELY = 0.01  # below this, beside the states' mean, one likelihood is much like another
_NEGLIGIBLE = 1e-4  # a mean squared change in a sensor's log-likelihoods


def fine_edges(values: Floats, states: Ints, size: int) -> list[float]:
    """For sorted values, more edges than are needed: at sharp changes of state, and evenly.

    Every reading beyond the data will count as an outermost bin, so those are wide. Narrow ones
    would go to the state with the longest tail, or to a few strays.
    """
    low, high = limits(values, states, _OUTER_SHARE)
    # A value that many readings share may leave room for one more bin beyond it.
    fewest = max(1, min(_OUTER_READINGS, len(values) // 10))
    below, above = values[values < low], values[values > high]
    if len(below) >= fewest or (low == high and len(below)):
        low = below[-1]
    if len(above) >= fewest or (low == high and len(above)):
        high = above[0]
    values = values.clip(low, high)

    if (few := few_values(values)) is not None:
        return [between(*pair) for pair in pairwise(few.tolist())]
    # By chance, the best of n cuts gains about log n nats, and a half for each state.
    sharp = best_edges(values, states, size, _SHARP_EDGES, math.log(len(values)) + size)
    bins = min(_EVEN_BINS, math.isqrt(len(values) - 1) + 1)
    even = np.array(_even_edges(values, bins))
    apart = abs(values.searchsorted(even)[:, None] - values.searchsorted(sharp))
    return sorted([*sharp, *even[(apart > len(values) / bins / 4).all(axis=1)].tolist()])


def limits(values: Floats, states: Ints, share: float) -> tuple[float, float]:
    """The readings beyond which no state has more than this share of its own. Values are sorted."""
    by_state, counts = values[states.argsort(kind="stable")], np.bincount(states)
    counts = counts[counts > 0]
    stops, outer = counts.cumsum(), (share * counts).astype(np.int64)
    return float(by_state[stops - counts + outer].min()), float(by_state[stops - 1 - outer].max())


def between(low: float, high: float) -> float:
    """An edge for two neighbouring readings: the shortest number in the middle half of the gap."""
    if math.isinf(low) or math.isinf(high):
        finite = high if math.isinf(low) else low
        if math.isinf(finite):
            return 0.0
        reach = min(max(finite + math.copysign(2 * abs(finite) or 2, low + high), -1e308), 1e308)
        low, high = (reach, high) if math.isinf(low) else (low, reach)
    middle, slack = low / 2 + high / 2, high / 4 - low / 4
    edge = 0.0
    for digits in range(1, 18):
        if abs(edge - middle) <= slack:
            break
        edge = float(f"{middle:.{digits}g}")
    return edge if low < edge <= high else high


def best_edges(
    values: Floats, states: Ints, size: int, most: int, least_gain: float = 1e-6
) -> list[float]:
    """Up to `most` edges for sorted values: each the cut that lowers the entropy most, in nats."""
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
    while len(edges) < most and (best := max(bins))[0] > least_gain:
        _, first, cut, stop = best
        bins.remove(best)
        bins += [best_cut(first, cut), best_cut(cut, stop)]
        edges.append(between(float(values[cuts[cut - 1] - 1]), float(values[cuts[cut - 1]])))
    return sorted(edges)


def _even_edges(values: Floats, bins: int) -> list[float]:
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


def merged(fine: Binned) -> Binned:
    """Join the neighbouring bins that say most nearly the same, until the table is short."""
    bins, table = fine.bins, fine.likelihood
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
