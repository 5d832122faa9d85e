"""The sensor model: a likelihood field, in which a beam scores by how near a wall it ends."""

from __future__ import annotations

import math

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints, slices
from bayes_filter.localization.grid import HEADINGS, Grid
from bayes_filter.localization.poses import turned

STRAY = 0.1  # the likelihood of a beam that ends far from any wall, beside 1 on a wall
EVIDENCE_WEIGHT = 0.5  # beams are far from independent, so each counts for this much
MAX_POINTS = 60  # of a scan
LEVELS = 255 // MAX_POINTS  # a beam scores a whole number up to this, so a scan's sum fits a byte
NATS_PER_LEVEL = -EVIDENCE_WEIGHT * math.log(STRAY) / LEVELS


def closeness(distance: Array, width: float) -> Array:
    """A beam's log-likelihood, scaled to run from 0 far from any wall to 1 on a wall."""
    hit = np.exp(-0.5 * np.minimum(distance / width, 6) ** 2)
    return np.asarray(1 - np.log(STRAY + (1 - STRAY) * hit) / math.log(STRAY))


class LikelihoodField:
    """Scores scans. A pose's log-likelihood is its score times `NATS_PER_LEVEL`."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        levels = LEVELS * closeness(grid.at_cells(grid.clearance), grid.resolution)
        self._levels = grid.laid_out(np.rint(levels).astype(np.uint8))

    def score(self, points: Floats, states: Ints) -> Array:
        """The score of the points (n, 2) from each of these states."""
        offsets = self._offsets(points)
        headings, cells = np.divmod(states, self._grid.plane)
        scores = np.empty(len(states), np.uint8)
        for some in slices(len(states), 1000):  # so that the indices stay in the cache
            ends = offsets[headings[some]] + cells[some, None]
            self._levels.take(ends).sum(axis=1, dtype=np.uint8, out=scores[some])
        return scores

    def score_everywhere(self, points: Floats) -> Array:
        """The same for all the free states: (headings, free cells).

        One beam at one heading ends at the same offset from every cell. Its scores for the whole
        map are therefore one slice of the field.
        """
        first, last = self._grid.free_cells[[0, -1]].tolist()
        free, length = self._grid.free_cells - first, last - first + 1
        scores, sums = np.empty((HEADINGS, len(free)), np.uint8), np.empty(length, np.uint8)
        for plane, starts in zip(scores, (first + self._offsets(points)).tolist(), strict=True):
            sums.fill(0)
            for start in starts:
                sums += self._levels[start : start + length]
            sums.take(free, out=plane, mode="clip")  # this mode skips a copy
        return scores

    @staticmethod
    def likelihoods(points: Floats) -> Floats:
        """The likelihood of each score that these points can have, beside 1 for the highest."""
        return np.asarray(np.exp(NATS_PER_LEVEL * np.arange(-LEVELS * len(points), 1)))

    def _offsets(self, points: Floats) -> Ints:
        """From a cell to the cell where each beam ends: (headings, beams)."""
        x, y = np.rint(turned(points / self._grid.resolution, self._grid.yaws)).astype(np.int64)
        return np.asarray(y * self._grid.stride + x)
