"""Poses in the plane."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_filter.arrays import Floats, Ints
from bayes_filter.errors import BadReading

Complexes = NDArray[np.complex128]  # x + iy, so that a product turns them


class Gaussians(NamedTuple):
    """Uncertain poses."""

    means: Floats  # (m, 3): x, y and yaw
    covariances: Floats  # (m, 3, 3)

    def take(self, rows: slice | Ints) -> Gaussians:
        return Gaussians(self.means[rows], self.covariances[rows])

    def joined(self, other: Gaussians) -> Gaussians:
        return Gaussians(*map(np.concatenate, zip(self, other, strict=True)))


class Pose(NamedTuple):
    """A position in metres, and a heading in radians anticlockwise from the x axis."""

    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    @classmethod
    def from_message(cls, pose: Any) -> Pose:
        """A geometry_msgs/Pose as seen from above. Raises `BadReading` if it is no pose."""
        return cls.from_parts(pose.position, pose.orientation)

    @classmethod
    def from_parts(cls, place: Any, turn: Any) -> Pose:
        """The same from a Point or a Vector3, and a Quaternion."""
        return cls.from_quaternion(place.x, place.y, (turn.x, turn.y, turn.z, turn.w))

    @classmethod
    def from_quaternion(cls, x: float, y: float, quaternion: Sequence[float]) -> Pose:
        """The same from plain numbers, with the quaternion's w last."""
        i, j, k, w = quaternion
        sin, cos = 2 * (w * k + i * j), w * w + i * i - j * j - k * k
        if not (math.isfinite(x + y + sin + cos) and (sin or cos)):
            raise BadReading("a pose is not finite, or its quaternion is all zeros")
        return cls(x, y, math.atan2(sin, cos))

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


def placed(points: Complexes, poses: Floats) -> Complexes:
    """Where points (n,) in the robot's frame lie, from each of the poses (m, 3): (m, n)."""
    return np.asarray(points * np.exp(1j * poses[:, 2:]) + (poses[:, :1] + 1j * poses[:, 1:2]))


def as_pairs(points: Complexes) -> Floats:
    """With a last axis for x and y."""
    return np.stack([points.real, points.imag], axis=-1)


def offsets(poses: Floats, centre: ArrayLike) -> Floats:
    """Poses (..., 3) less a pose, with the turn taken the short way round."""
    differences: Floats = poses - np.asarray(centre, float)
    differences[..., 2] = wrapped(differences[..., 2])
    return differences
