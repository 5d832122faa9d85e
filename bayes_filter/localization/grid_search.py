"""The search of the whole map: a scan is scored from every free cell, at every heading."""

from __future__ import annotations

import math

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.errors import DataError, LimitError
from bayes_filter.localization.map import OccupancyMap
from bayes_filter.localization.poses import Complexes, Gaussians, as_pairs
from bayes_filter.localization.sensor_model import LikelihoodField
from bayes_filter.localization.settings import Settings

MAX_CELLS = 400_000  # in the rectangle around the known part of a map: 126 m square at 0.2 m
YAWS = np.arange(72) * math.tau / 72


def check_size(floor: OccupancyMap, resolution: float) -> None:
    width, height = floor.size
    if width * height / resolution**2 > MAX_CELLS:
        fitting = math.ceil(100 * math.sqrt(width * height / MAX_CELLS)) / 100
        raise LimitError(
            f"a map of {width:.0f} m by {height:.0f} m is over the limit of {MAX_CELLS:,} cells "
            f"at a resolution of {resolution:g} m; a resolution of {fitting:g} would fit"
        )


class Grid:
    """A map, cut into square cells.

    Attributes:
        origin, resolution: the first cell's corner, and the side of a cell in metres.
        centres: of the cells in the map frame, (rows, columns).
        free: which cells the robot may be in, (rows, columns).
    """

    def __init__(self, field: LikelihoodField, settings: Settings) -> None:
        from scipy import ndimage

        floor, resolution = field.map, settings.resolution
        self.origin, self.resolution = floor.origin, resolution
        rows, columns = (
            np.indices([math.ceil(side / resolution) for side in floor.size[::-1]]) + 0.5
        )
        self.centres: Complexes = complex(*floor.origin[:2]) + (columns + 1j * rows) * resolution
        pixels = resolution / floor.resolution  # along a cell's side
        free_share = ndimage.uniform_filter(floor.free.astype(np.float32), max(1, round(pixels)))
        at_centres = [rows * pixels - 0.5, columns * pixels - 0.5]
        self.free: Bools = (
            ndimage.map_coordinates(free_share, at_centres, order=1, mode="nearest") > 0.5
        )
        if not self.free.any():
            raise DataError("the map has no free space; check its `negate` and its thresholds")
        self.free_centres: Complexes = self.centres[self.free]

        # Cells are numbered row by row, with a margin as wide as the longest beam. So a beam adds
        # the same number to every cell, wherever it starts. Neighbouring rows share their margin.
        reach = math.ceil(settings.laser_max_range / resolution) + 1
        margin = (reach + 1, reach + 1), (0, reach)
        self._stride = self.free.shape[1] + reach
        self._free_cells: Ints = np.flatnonzero(np.pad(self.free, margin))
        levels = 255 // settings.max_beams  # so that a scan's score fits in a byte
        scores = np.rint(levels * field.closeness(self.centres, resolution)).astype(np.uint8)
        self._beam_scores = np.pad(scores, margin).ravel()

    def best_poses(self, points: Complexes, count: int) -> Floats:
        """The `count` poses from which the points (n,) score highest, best first: (count, 3)."""
        scores = self.scores(points)
        cells = _highest(scores.max(axis=0), count)
        headings, ranks = np.divmod(_highest(scores[:, cells].ravel(), count), len(cells))
        places = self.free_centres[cells[ranks]]
        return np.column_stack([places.real, places.imag, YAWS[headings]])

    def scores(self, points: Complexes) -> Array:
        """The score of the points (n,) from every pose: (headings, free cells).

        One beam at one heading ends at the same offset from every cell. Its scores for the whole
        map are therefore one slice of an array.
        """
        ends = np.rint(np.outer(np.exp(1j * YAWS), points / self.resolution))
        offsets = (ends.imag * self._stride + ends.real).astype(np.int64)
        first, last = self._free_cells[[0, -1]].tolist()
        free, length = self._free_cells - first, last - first + 1
        scores, sums = np.empty((len(YAWS), len(free)), np.uint8), np.empty(length, np.uint8)
        for plane, starts in zip(scores, (first + offsets).tolist(), strict=True):
            sums.fill(0)
            for start in starts:
                sums += self._beam_scores[start : start + length]
            sums.take(free, out=plane, mode="clip")  # this mode skips a copy
        return scores

    def image(self, places: Gaussians, probabilities: Floats) -> Floats:
        """Each cell's probability, (rows, columns). What the places leave lies over free space."""
        cells: Floats = self.free * (1 - probabilities.sum()) / len(self.free_centres)
        for mean, covariance, probability in zip(*places, probabilities, strict=True):
            spread = covariance[:2, :2] + np.eye(2) * self.resolution**2 / 4
            centre = ((mean[:2] - self.origin[:2]) / self.resolution).astype(int)
            centre = centre.clip(0, np.subtract(cells.shape[::-1], 1))
            reach = np.ceil(5 * np.sqrt(spread.diagonal()) / self.resolution).astype(int)
            (left, bottom), (right, top) = (centre - reach).clip(0), centre + reach + 1
            window = np.s_[bottom:top, left:right]
            apart = as_pairs(self.centres[window]) - mean[:2]
            squares = (apart @ np.linalg.inv(spread) * apart).sum(axis=-1)
            density = np.exp((squares.min() - squares) / 2)
            cells[window] += probability * density / density.sum()
        return cells


def _highest(scores: Array, count: int) -> Ints:
    """Where the highest of these bytes are, best first. On bytes, a stable sort is a radix sort."""
    return np.argsort(~scores, kind="stable")[:count]
