"""Where the odometry had the robot at a given moment. Times are integer nanoseconds."""

from __future__ import annotations

from bisect import bisect_left

from bayes_filter.localization.poses import Pose, wrapped

_KEPT = 5000  # poses, at least
_LONGEST_GAP = 1_000_000_000  # between two poses, for a straight line to join them
_NEAR = 100_000_000  # with no such line, a pose this near in time will do


class OdometryLog:
    def __init__(self) -> None:
        self._stamps: list[int] = []
        self._poses: list[Pose] = []

    @property
    def newest(self) -> int | None:
        return self._stamps[-1] if self._stamps else None

    def add(self, stamp: int, pose: Pose) -> None:
        """Any later poses go, since they came before a bag looped, or had a faulty stamp."""
        place = bisect_left(self._stamps, stamp)
        self._stamps[place:], self._poses[place:] = [stamp], [pose]
        if len(self._stamps) > 2 * _KEPT:
            del self._stamps[:_KEPT], self._poses[:_KEPT]

    def at(self, stamp: int, *, can_wait: bool = True) -> Pose | None:
        """The pose then, if it is known. Without stamps on both sides, it is the newest.

        `can_wait` means that more odometry may come, and would give a better answer.
        """
        stamps, poses = self._stamps, self._poses
        if not (stamp and self.newest):
            return poses[-1] if poses else None
        after = bisect_left(stamps, stamp)
        if after == len(stamps) and can_wait:
            return None
        if 0 < after < len(stamps) and (gap := stamps[after] - stamps[after - 1]) <= _LONGEST_GAP:
            share = (stamp - stamps[after - 1]) / gap
            (x0, y0, yaw0), (x1, y1, yaw1) = poses[after - 1 : after + 1]
            yaw = yaw0 + share * wrapped(yaw1 - yaw0)
            return Pose(x0 + share * (x1 - x0), y0 + share * (y1 - y0), yaw)
        neighbours = max(after - 1, 0), min(after, len(stamps) - 1)
        nearest = min(neighbours, key=lambda place: abs(stamps[place] - stamp))
        return poses[nearest] if abs(stamps[nearest] - stamp) <= _NEAR else None
