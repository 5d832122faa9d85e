"""The sensor model: a likelihood field, in which a beam scores by how near a wall it ends."""

from __future__ import annotations

import math

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints, slices
from bayes_filter.localization.grid import HEADINGS, Grid
from bayes_filter.localization.poses import turned

STRAY = 0.1  # the likelihood of a beam that ends far from any wall, beside 1 on a wall
EVIDENCE_WEIGHT = 0.5  # beams are far from independent, so each counts for this much
LEVELS = 15  # a beam scores a whole number up to this, so that bytes can add up 17 beams
NATS_PER_LEVEL = -EVIDENCE_WEIGHT * math.log(STRAY) / LEVELS
_BEAMS_PER_BYTE = 255 // LEVELS


def closeness(distance: Array, width: float) -> Array:
    """A beam's log-likelihood, scaled to run from 0 far from any wall to 1 on a wall."""
    hit = np.exp(-0.5 * np.minimum(distance / width, 6) ** 2)
    return np.asarray(1 - np.log(STRAY + (1 - STRAY) * hit) / math.log(STRAY))


class LikelihoodField:
    """Scores scans. A pose's log-likelihood is its score times `NATS_PER_LEVEL`."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        levels = LEVELS * closeness(grid.at_cells(grid.clearance), grid.resolution)
        self.levels = grid.laid_out(np.rint(levels).astype(np.uint8))

    def score(self, points: Floats, states: Ints) -> Array:
        """The score of the points (n, 2) from each of these states."""
        offsets = self._offsets(points)
        headings, cells = np.divmod(states, self._grid.plane)
        scores = np.empty(len(states), np.uint16)
        for some in slices(len(states), 1000):  # so that the indices stay in the cache
            ends = offsets[headings[some]] + cells[some, None]
            self.levels.take(ends).sum(axis=1, dtype=np.uint16, out=scores[some])
        return scores

    def score_everywhere(self, points: Floats) -> Array:
        """The same for all the free states: (headings, free cells).

        One beam at one heading ends at the same offset from every cell. Its scores for the whole
        map are therefore one slice of the field.
        """
        first, last = self._grid.free_cells[[0, -1]].tolist()
        free, length = self._grid.free_cells - first, last - first + 1
        scores = np.zeros((HEADINGS, len(free)), np.uint16)
        subtotal = np.empty(length, np.uint8)
        for plane, starts in zip(scores, (first + self._offsets(points)).tolist(), strict=True):
            for some in slices(len(starts), _BEAMS_PER_BYTE):
                subtotal.fill(0)
                for start in starts[some]:
                    subtotal += self.levels[start : start + length]
                plane += subtotal.take(free)
        return scores

    @staticmethod
    def likelihoods(points: Floats) -> Floats:
        """The likelihood of each score that these points can have, beside 1 for the highest."""
        return np.asarray(np.exp(NATS_PER_LEVEL * np.arange(-LEVELS * len(points), 1)))

    def _offsets(self, points: Floats) -> Ints:
        """From a cell to the cell where each beam ends: (headings, beams)."""
        x, y = np.rint(turned(points / self._grid.resolution, self._grid.yaws)).astype(np.int64)
        return np.asarray(y * self._grid.stride + x)
