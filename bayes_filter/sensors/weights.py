"""How much each reading counts for each state. Labels and EM both fit a kind through these."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints, slices
from bayes_filter.frozen import lazy
from bayes_filter.inference.numerics import TINY

NO_WEIGHT = 1e-200  # a total below this may have lost digits, so nothing is fitted to it


class Weights(ABC):
    """Arguments hold one item for each reading, and results a row for each state."""

    _count: int  # of readings

    @lazy
    def totals(self) -> Floats:
        """The sum of the weights."""
        return self.sums(np.ones(self._count))

    @abstractmethod
    def sums(self, values: Floats) -> Floats:
        """The weighted sum of the values."""

    @abstractmethod
    def squares(self, values: Floats, centres: Floats) -> Floats:
        """The weighted sum of the values' squared distances from each state's centre."""

    @abstractmethod
    def counts(self, columns: Ints, width: int) -> Floats:
        """The weight that falls in each of `width` columns, as states × width."""

    @abstractmethod
    def at(self, places: Ints) -> Weights:
        """The weights of the readings at these places, which may repeat."""

    def means(self, values: Floats, otherwise: Floats) -> Floats:
        """The weighted mean of the values; or, for a state with no weight, its `otherwise`."""
        return divided(self.sums(values), self.totals, otherwise)


class LabelWeights(Weights):
    """Each reading counts for the state that it is labelled with: once, or by its `weights`."""

    def __init__(self, states: Ints, size: int, weights: Floats | None = None) -> None:
        """`states` holds each reading's state, from 0 to `size` - 1."""
        self._states, self._size, self._count = states, size, len(states)
        self._weights = np.ones(len(states)) if weights is None else weights

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self._states, values * self._weights, self._size).astype(float)

    def squares(self, values: Floats, centres: Floats) -> Floats:
        return self.sums((values - centres[self._states]) ** 2)

    def counts(self, columns: Ints, width: int) -> Floats:
        cells = np.bincount(self._states * width + columns, self._weights, self._size * width)
        return cells.reshape(self._size, width).astype(float)

    def at(self, places: Ints) -> Weights:
        return LabelWeights(self._states[places], self._size, self._weights[places])


class BeliefWeights(Weights):
    """Each reading is shared among the states, by the belief in its step."""

    def __init__(self, beliefs: Floats) -> None:
        """`beliefs` is states × readings."""
        self._beliefs, self._count = beliefs, beliefs.shape[1]

    def _blocks(self) -> list[slice]:
        """Runs of readings whose beliefs stay in cache."""
        return slices(self._count, max(1024, (1 << 16) // len(self._beliefs)))

    def sums(self, values: Floats) -> Floats:
        return self._beliefs @ values

    def squares(self, values: Floats, centres: Floats) -> Floats:
        squares = np.zeros(len(centres))
        for block in self._blocks():
            offsets = np.subtract.outer(centres, values[block])
            offsets *= offsets
            squares += np.einsum("st,st->s", self._beliefs[:, block], offsets)
        return squares

    def counts(self, columns: Ints, width: int) -> Floats:
        counts = np.zeros((len(self._beliefs), width))
        for block in self._blocks():
            for row, belief in zip(counts, self._beliefs[:, block], strict=True):
                row += np.bincount(columns[block], belief, width)
        return counts

    def at(self, places: Ints) -> Weights:
        return BeliefWeights(self._beliefs[:, places])


def divided(sums: Floats, totals: Array, otherwise: Floats) -> Floats:
    """sums / totals, or `otherwise` where the total is as good as 0."""
    if totals.item(totals.argmin()) > NO_WEIGHT:  # a third of the time that `where` takes
        return sums / totals
    return np.divide(sums, totals, out=np.array(otherwise, float), where=totals > NO_WEIGHT)  # type: ignore[no-any-return]


def raised(probabilities: Floats, rows: Ints, before: Floats, steps: float) -> Floats:
    """Chances that were counted over some steps, with none left far below one in that many.

    None is raised above what it was `before`, so zeros stay. `rows` says which distribution
    each belongs to. The others in its row make room, which leaves the likeliest such table.
    """
    least = np.minimum(before, min(1e-3, 0.1 / steps))
    held = np.zeros(len(probabilities), bool)
    while (low := ~held & (probabilities < least)).any():
        held |= low
        room = 1 - np.bincount(rows, least * held)
        free = np.maximum(np.bincount(rows, probabilities * ~held), TINY)
        probabilities = np.where(held, least, probabilities * (room / free)[rows])
    return probabilities
