"""Poses in the plane."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading


class Pose(NamedTuple):
    """A position in metres, and a heading in radians anticlockwise from the x axis."""

    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    @classmethod
    def from_message(cls, pose: Any) -> Pose:
        """A geometry_msgs/Pose as seen from above. Raises `BadReading` if it is no pose."""
        place, q = pose.position, pose.orientation
        sin, cos = 2 * (q.w * q.z + q.x * q.y), q.w * q.w + q.x * q.x - q.y * q.y - q.z * q.z
        if not (math.isfinite(place.x + place.y + sin + cos) and (sin or cos)):
            raise BadReading("a pose is not finite, or its quaternion is all zeros")
        return cls(place.x, place.y, math.atan2(sin, cos))

    def then(self, step: Pose) -> Pose:
        """Where a step leads that is given in this pose's own frame."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        x, y = cos * step.x - sin * step.y, sin * step.x + cos * step.y
        return Pose(self.x + x, self.y + y, wrapped(self.yaw + step.yaw))

    def inverse(self) -> Pose:
        return Pose(yaw=-self.yaw).then(Pose(-self.x, -self.y))

    def step_to(self, other: Pose) -> Pose:
        """The other pose, as seen from this one."""
        return self.inverse().then(other)

    @property
    def distance(self) -> float:
        return math.hypot(self.x, self.y)


def wrapped(angle: Any) -> Any:
    """The same angle, or array of them, from -π to π."""
    return (angle + math.pi) % math.tau - math.pi


def turned(points: Floats, yaws: Floats) -> tuple[Floats, Floats]:
    """The x and y of points (n, 2), turned by each of the yaws (m,). Both are (m, n)."""
    cos, sin = np.cos(yaws)[:, None], np.sin(yaws)[:, None]
    x, y = points.T
    return cos * x - sin * y, sin * x + cos * y


def offsets(poses: Floats, centre: ArrayLike) -> Floats:
    """Poses (n, 3) less one pose, with the turn taken the short way round."""
    differences: Floats = poses - np.asarray(centre, float)
    differences[:, 2] = wrapped(differences[:, 2])
    return differences
