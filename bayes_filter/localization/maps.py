"""An occupancy map: which pixels are walls, which are free, and where they lie."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Bools
from bayes_filter.errors import DataError
from bayes_filter.localization.poses import Pose

_BORDER = 1.0  # metres of unknown space that are kept around a map, for beams that overshoot


@dataclass(frozen=True, eq=False)
class OccupancyMap:
    """A floor plan. Pixels that are neither occupied nor free are unknown.

    Attributes:
        occupied, free: masks of shape (rows, columns). Row 0 is the bottom row, as in an
            OccupancyGrid.
        resolution: the side of a pixel, in metres.
        origin: the pose of the bottom left corner in the map frame.
    """

    occupied: Bools
    free: Bools
    resolution: float
    origin: Pose

    def __post_init__(self) -> None:
        if not 0 < self.resolution < math.inf:
            raise DataError(f"a map's resolution must be above 0, but it is {self.resolution}")
        if not np.isfinite(self.origin).all():
            raise DataError(f"a map's origin must be finite, but it is {tuple(self.origin)}")

    @classmethod
    def from_occupancy(
        cls, values: ArrayLike, resolution: float, origin: tuple[float, float, float] = (0, 0, 0)
    ) -> OccupancyMap:
        """From an OccupancyGrid's values (rows, columns): percentages, or -1 for unknown."""
        values = np.asarray(values)
        if values.ndim != 2:
            raise DataError(f"a map needs rows and columns, but its shape is {values.shape}")
        # Nav2's usual thresholds, since Cartographer, for one, publishes the values in between.
        occupied, free = (values >= 65) & (values <= 100), (values >= 0) & (values <= 25)
        return cls(occupied, free, resolution, Pose(*origin))

    @property
    def size(self) -> tuple[float, float]:
        """The width and the height, in metres."""
        rows, columns = self.free.shape
        return columns * self.resolution, rows * self.resolution

    def cropped(self) -> OccupancyMap:
        """The known part, with a narrow border."""
        known = self.occupied | self.free
        if not known.any():
            raise DataError("the map is empty: all of it is unknown")
        rows, columns = np.flatnonzero(known.any(axis=1)), np.flatnonzero(known.any(axis=0))
        window = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        border = min(math.ceil(_BORDER / self.resolution), 100)
        x, y = (float(first - border) * self.resolution for first in (columns[0], rows[0]))
        occupied, free = (np.pad(mask[window], border) for mask in (self.occupied, self.free))
        return OccupancyMap(occupied, free, self.resolution, self.origin.then(Pose(x, y)))

    def thinned(self, factor: int) -> OccupancyMap:
        """With pixels `factor` times as wide. No wall is lost."""
        if factor <= 1:
            return self

        def anywhere(mask: Bools) -> Bools:
            mask = np.pad(mask, [(0, -side % factor) for side in mask.shape])
            return np.asarray(mask.reshape(len(mask) // factor, factor, -1, factor).any((1, 3)))

        occupied = anywhere(self.occupied)
        free = anywhere(self.free) & ~occupied
        return OccupancyMap(occupied, free, self.resolution * factor, self.origin)
