"""The states of the filter: every cell of the floor, at every heading."""

from __future__ import annotations

import math

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.errors import DataError, LimitError
from bayes_filter.localization.maps import OccupancyMap
from bayes_filter.localization.poses import Pose

MAX_CELLS = 400_000  # in the rectangle around the known part of a map: 126 m square at 0.2 m
HEADINGS = 72
_PIXELS_PER_CELL = 4  # along a side; a finer map is thinned to about this


class Grid:
    """A map, cut into cells. Coordinates here run along the map's own rows and columns.

    The cells are numbered row by row, with a margin of `reach` cells around the map. So a move or
    a beam adds the same number to every cell, wherever it starts. A state's number is
    `heading * plane + cell`.
    """

    def __init__(self, floor: OccupancyMap, resolution: float, reach: float) -> None:
        from scipy import ndimage

        floor = floor.cropped()
        _check_size(floor, resolution)
        floor = floor.thinned(int(resolution / _PIXELS_PER_CELL / floor.resolution + 0.5))
        if not floor.occupied.any():
            raise DataError("the map has no walls; check its `negate` and its thresholds")
        self.origin: Pose = floor.origin
        self.resolution, self.pixel = resolution, floor.resolution
        self.occupied = floor.occupied
        # A laser sees only the face of a wall, however thick it is drawn.
        faces = floor.occupied & ~ndimage.binary_erosion(floor.occupied)
        self.clearance = (ndimage.distance_transform_edt(~faces) * self.pixel).astype(np.float32)

        self.rows, self.columns = (math.ceil(side / resolution) for side in floor.size[::-1])
        self.reach = math.ceil(reach / resolution) + 1
        self.stride = self.columns + self.reach  # neighbouring rows share their margin
        self.plane = (self.rows + 2 * self.reach + 2) * self.stride
        self.yaws = np.arange(HEADINGS) * math.tau / HEADINGS

        width = max(1, round(resolution / self.pixel))
        free_share = ndimage.uniform_filter(floor.free.astype(np.float32), width)
        self.free_cells: Ints = np.flatnonzero(self.laid_out(self.at_cells(free_share) > 0.5))
        self.inside: Bools = self.laid_out(np.ones((self.rows, self.columns), bool))
        if not len(self.free_cells):
            raise DataError("the map has no free space; check its `negate` and its thresholds")
        self.size = HEADINGS * len(self.free_cells)  # the states in free space

    def at_cells(self, image: Array) -> Array:
        """An image of the map's pixels, sampled at the centre of each cell: (rows, columns)."""
        from scipy import ndimage

        centres = (np.indices((self.rows, self.columns)) + 0.5) * self.resolution / self.pixel
        return np.asarray(ndimage.map_coordinates(image, centres - 0.5, order=1, mode="nearest"))

    def laid_out(self, cells: Array) -> Array:
        """Values (rows, columns) in the order of the cells' numbers, with zeros in the margin."""
        return np.pad(cells, ((self.reach + 1, self.reach + 1), (0, self.reach))).ravel()

    def without_margin(self, plane: Array) -> Array:
        """The reverse of `laid_out`."""
        return plane.reshape(-1, self.stride)[self.reach + 1 :][: self.rows, : self.columns]

    def states(self, ranks: Ints) -> Ints:
        """The states at these positions in a list of all the free ones."""
        headings, cells = np.divmod(ranks, len(self.free_cells))
        return np.asarray(headings * self.plane + self.free_cells[cells])

    def poses(self, states: Ints) -> Floats:
        """The x, y and yaw of each state: (n, 3)."""
        headings, cells = np.divmod(states, self.plane)
        rows, columns = np.divmod(cells, self.stride)
        x, y = (columns + 0.5) * self.resolution, (rows - self.reach - 0.5) * self.resolution
        return np.column_stack([x, y, self.yaws[headings]])


def _check_size(floor: OccupancyMap, resolution: float) -> None:
    width, height = floor.size
    if width * height / resolution**2 > MAX_CELLS:
        fitting = math.ceil(100 * math.sqrt(width * height / MAX_CELLS)) / 100
        raise LimitError(
            f"a map of {width:.0f} m by {height:.0f} m is over the limit of {MAX_CELLS:,} cells "
            f"at a resolution of {resolution:g} m; a resolution of {fitting:g} would fit"
        )
