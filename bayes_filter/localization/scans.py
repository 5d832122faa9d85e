"""A laser scan as the localizer uses it: a few points in the robot's frame."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Floats
from bayes_filter.errors import DataError
from bayes_filter.localization.poses import Pose


class Scan(NamedTuple):
    """Where the beams ended (n, 2) and where they began (2,), in the robot's frame."""

    points: Floats
    laser: Floats

    @classmethod
    def from_ranges(
        cls, ranges: ArrayLike, angles: ArrayLike, laser: tuple[float, float, float] = (0, 0, 0)
    ) -> Scan:
        """A scan from its beams.

        Args:
            ranges: metres, shape (beams,). Infinite, NaN and 0 mean that nothing came back.
            angles: radians anticlockwise as seen from above, shape (beams,). Negate them for a
                laser that is upside down.
            laser: the laser's x, y and yaw on the robot.
        """
        ranges, angles, mounting = np.asarray(ranges, float), np.asarray(angles), Pose(*laser)
        if ranges.ndim != 1 or ranges.shape != angles.shape:
            raise DataError(f"ranges of shape {ranges.shape} do not match angles of {angles.shape}")
        returned = np.isfinite(ranges) & (ranges > 0) & np.isfinite(angles)
        bearings = angles[returned] + mounting.yaw
        beams = ranges[returned, None] * np.column_stack([np.cos(bearings), np.sin(bearings)])
        start = np.array(mounting[:2], float)
        return cls(start + beams, start)

    def thinned(self, spacing: float, most: int, reach: float) -> Scan:
        """At most `most` points within `reach`, spread evenly over the surfaces that were seen.

        Taking every nth beam would spend most of them on whatever is nearest, often a person.
        """
        points = self.points[np.hypot(*self.points.T) < reach]
        squares = np.rint(points / spacing) @ (1, 1j)
        distinct = np.sort(np.unique(squares, return_index=True)[1])
        chosen = np.linspace(0, len(distinct) - 1, min(most, len(distinct))).round().astype(int)
        return Scan(points[distinct[chosen]], self.laser)
