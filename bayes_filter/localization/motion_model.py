"""The motion model, and a check that the scans move as it says."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.localization.poses import Complexes, Gaussians, Pose, as_pairs, wrapped
from bayes_filter.localization.sensor_model import Scan
from bayes_filter.localization.settings import Settings

_NUDGE = np.array([0.02, 0.02, 0.01]) ** 2  # even a parked robot may shift, in metres and radians
# How much a metre driven and a radian turned each count towards the error in x, y and yaw.
_COUPLING = np.array([[1, 0.5], [1, 0.5], [0.7, 1]])
_IDENTITY = np.eye(3)
_TURNS = np.arange(12) * math.tau / 12  # by which a laser may be mounted wrongly


def predict(poses: Gaussians, step: Pose, noise: float) -> Gaussians:
    """The poses after a step of odometry, which is given in the robot's own frame.

    The error is the same in every direction, so it also suits robots that drive sideways. Its
    standard deviation is `noise` after a metre or a radian, however many steps that takes.
    """
    shifts = complex(step.x, step.y) * np.exp(1j * poses.means[:, 2])
    means = poses.means + np.array([0, 0, step.yaw])
    means[:, 0] += shifts.real
    means[:, 1] += shifts.imag
    travel = _COUPLING @ (step.distance, abs(step.yaw))
    error = _IDENTITY * (noise**2 * travel * np.maximum(travel, 1) + _NUDGE)
    jacobians = _IDENTITY[None].repeat(len(shifts), axis=0)
    jacobians[:, 0, 2], jacobians[:, 1, 2] = -shifts.imag, shifts.real
    return Gaussians(means, jacobians @ poses.covariances @ jacobians.transpose(0, 2, 1) + error)


class MountingCheck:
    """Tells whether the laser faces another way than its transform says. It needs no map.

    Such a laser's scans fit the map perfectly, at a wrong heading. What gives it away is that they
    move in another direction than the odometry. So each scan is laid over the last, with the step
    between them turned by each of `_TURNS`. A CUSUM test sums how much better each turn does than
    none.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sums = np.zeros(len(_TURNS))
        self._overlaps = np.zeros(len(_TURNS))  # of the last few steps, to tell the best turn
        self._last: _Keyframe | None = None

    def update(self, odometry: Pose, scan: Scan, thinned: Scan) -> float:
        """The angle to add to the laser's yaw, or 0 while it seems right."""
        if self._last is None:
            self._last = _Keyframe.of(odometry, scan, thinned)
        elif (step := self._last.odometry.step_to(odometry)).distance > self._settings.resolution:
            last, self._last = self._last, _Keyframe.of(odometry, scan, thinned)
            self._compare(last, self._last, step)
        if self._sums.max() <= self._settings.mounting_limit:
            return 0.0
        return float(wrapped(_TURNS[1 + self._overlaps[1:].argmax()]))

    def _compare(self, before: _Keyframe, after: _Keyframe, step: Pose) -> None:
        shifts, turn = (
            complex(step.x, step.y) * np.exp(-1j * _TURNS)[:, None],
            np.exp(1j * step.yaw),
        )
        # Both ways, or what has only just come into view would count against the true step.
        overlaps = self._overlap(after.points * turn + shifts, before) / 2
        overlaps += self._overlap((before.points - shifts) / turn, after) / 2
        self._overlaps += (overlaps - self._overlaps) / 4

        limit = self._settings.mounting_limit
        gains = overlaps - overlaps[0] - self._settings.mounting_slack
        # It takes three steps to reach the limit, so one skid or one lift is not enough.
        self._sums = (self._sums + gains.clip(max=0.4 * limit)).clip(0, 2 * limit)

    def _overlap(self, points: Complexes, keyframe: _Keyframe) -> Floats:
        """For each row of the points (turns, n), the share that lies on the keyframe's scan."""
        width = self._settings.resolution / 2
        distances = keyframe.tree.query(as_pairs(points), distance_upper_bound=3 * width)[0]
        return np.asarray(np.exp(-0.5 * (distances / width) ** 2).mean(axis=1))


class _Keyframe(NamedTuple):
    odometry: Pose
    points: Complexes  # thinned
    tree: Any  # a k-d tree of all the points

    @classmethod
    def of(cls, odometry: Pose, scan: Scan, thinned: Scan) -> _Keyframe:
        from scipy.spatial import cKDTree

        return cls(odometry, thinned.points, cKDTree(as_pairs(scan.points), balanced_tree=False))
