"""From messages, live or recorded, to what the localizer takes: a scan with its odometry.

Times are integer nanoseconds.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading, DataError, quote
from bayes_filter.localization.poses import Pose, wrapped
from bayes_filter.localization.sensor_model import Scan
from bayes_filter.messages.frames import Mounting, Mountings
from bayes_filter.messages.ranges import scan_angles, scan_ranges
from bayes_filter.model.channels import SECOND
from bayes_filter.model.stamps import MAX_DELAY, is_late

TOO_LITTLE = "the scan shows too little to judge by; is the laser covered, or far from any wall?"
_MOST_WAITING = 200  # scans
_MOST_FRAMES = 8  # of lasers on one topic
_NOTICEABLE = 0.2  # metres plus radians, a move that must change a scan
_RESTART = round(MAX_DELAY * SECOND)  # stamps that go back by more are a bag that starts again
_KEPT = 5000  # poses of the odometry, at least
_LONGEST_GAP = SECOND  # between two poses, for a straight line to join them
_NEAR = SECOND // 10  # with no such line, a pose this near in time will do


class Odometry(NamedTuple):
    """Where the frame `child` was in `frame`."""

    stamp: int
    pose: Pose
    frame: str
    child: str

    @classmethod
    def from_message(cls, message: Any) -> Odometry:
        """From a nav_msgs/Odometry. Raises `BadReading`."""
        return cls._of(message, Pose.from_message(message.pose.pose))

    @classmethod
    def from_transform(cls, link: Any) -> Odometry:
        """From a geometry_msgs/TransformStamped. Raises `BadReading`."""
        return cls._of(link, Pose.from_parts(link.transform.translation, link.transform.rotation))

    @classmethod
    def _of(cls, message: Any, pose: Pose) -> Odometry:
        return cls(stamp_of(message), pose, _frame_of(message), message.child_frame_id.lstrip("/"))


class SynchronizedScan(NamedTuple):
    """A scan that is ready to use."""

    stamp: int
    time: int  # as given to `add_scan`
    odometry: Pose
    scan: Scan
    restarts: bool  # whether time has gone back, as when a bag loops


class UnusableScan(NamedTuple):
    stamp: int
    time: int
    problem: BadReading


class Synchronizer:
    """Holds each scan back until its mounting, and the odometry at its stamp, are known.

    Args:
        base_frame: the robot's frame. By default it is the odometry's `child_frame_id`.
        odom_frame: the odometry's frame. By default it is the messages' own, or on /tf `odom`.
        laser: the laser's mounting, to use in place of what `mountings` has heard.
    """

    def __init__(
        self, base_frame: str = "", odom_frame: str = "", laser: Mounting | None = None
    ) -> None:
        self.mountings, self.odometry = Mountings(), OdometryLog()
        self._base_frame, self._odom_frame = base_frame.lstrip("/"), odom_frame.lstrip("/")
        self._laser = laser
        self._newest = Odometry(0, Pose(), "", "")
        self._waiting: deque[tuple[Any, int]] = deque()
        self._scan_frame: str | None = None  # of the last scan to come
        self._stamp = 0  # of the last scan to be synchronized
        self._views: dict[str, tuple[bytes, Pose]] = {}  # each laser's ranges, and since where

    @property
    def odom_frame(self) -> str:
        return self._odom_frame or self._newest.frame or "odom"

    def add_odometry(self, odometry: Odometry) -> None:
        self.odometry.add(odometry.stamp, odometry.pose)
        self._newest = odometry

    def odometry_on_tf(self, message: Any) -> Odometry | None:
        """The robot's odometry, if a TFMessage from /tf holds it. Raises `BadReading`."""
        for link in message.transforms:
            if _frame_of(link) == self.odom_frame and self._is_on_robot(link.child_frame_id):
                return Odometry.from_transform(link)
        return None

    def add_mountings_on_tf(self, message: Any) -> None:
        """A parked robot's odometry does not change either, but it is no mounting."""
        others = [link for link in message.transforms if _frame_of(link) != self.odom_frame]
        self.mountings.add_tf(SimpleNamespace(transforms=others))

    def add_scan(self, message: Any, time: int = 0) -> None:
        """Take a sensor_msgs/LaserScan. Raises `DataError` if `laser` cannot be its mounting."""
        frame = _frame_of(message)
        if self._laser and self._scan_frame not in (None, frame):
            raise DataError(
                f"the scans come from two lasers, {quote(self._scan_frame)} and {quote(frame)}, "
                "so one mounting cannot serve; each needs its own, on /tf_static or /tf"
            )
        self._waiting.append((message, time))
        self._scan_frame = frame

    def take(self, *, can_wait: bool = True) -> Iterator[SynchronizedScan | UnusableScan]:
        """The scans that need wait no longer, in order. Call this after each message."""
        while self._waiting and not (can_wait and self._is_worth_waiting()):
            message, time = self._waiting.popleft()
            try:
                yield self._synchronized(message, time)
            except BadReading as error:
                yield UnusableScan(stamp_of(message), time, error)

    def holdup(self) -> BadReading | None:
        """Why the oldest scan is still waiting, if one is."""
        try:
            if self._waiting:
                self._context(self._waiting[0][0], can_wait=True)
        except BadReading as error:
            return error
        return None

    def _is_on_robot(self, frame: str) -> bool:
        """Other things, such as a dock, may have a transform from the odometry's frame too."""
        if frame.lstrip("/") in (self._base_frame, "base_link", "base_footprint"):
            return True
        robot = self._base_frame or self._scan_frame
        return bool(robot and self.mountings.find(frame, robot))

    def _is_worth_waiting(self) -> bool:
        """For the oldest scan. It is not, once that or one of the next is ready."""
        # After a bag loops, the next may all be from before. Then the newest is the one to tell.
        for message, _ in *islice(self._waiting, 2), self._waiting[-1]:
            with suppress(BadReading):
                self._context(message, can_wait=True)
                return False
        return len(self._waiting) <= _MOST_WAITING

    def _context(self, message: Any, *, can_wait: bool) -> tuple[Pose, Mounting]:
        """The robot's odometry at a scan's stamp, and the laser's mounting."""
        if self.odometry.newest is None:
            raise BadReading(
                f"no odometry has come, as messages or on /tf from {quote(self.odom_frame)}"
            )
        base = self._base_frame or self._newest.child or "base_link"
        laser = self._laser or self.mountings.transform(base, _frame_of(message) or base).planar
        child = self.mountings.transform(self._newest.child or base, base).planar
        if (pose := self.odometry.at(stamp_of(message), can_wait=can_wait)) is None:
            raise BadReading("no odometry at the scan's stamp: it is missing, or on another clock")
        return pose.then(Pose(*child[:3])), laser

    def _synchronized(self, message: Any, time: int) -> SynchronizedScan:
        odometry, laser = self._context(message, can_wait=False)
        stamp, ranges = stamp_of(message), scan_ranges(message)
        if restarts := is_late(stamp, self._stamp, _RESTART):
            self._views.clear()
        if message.range_max:  # as for AMCL, since many drivers write it for a beam that misses
            ranges[ranges >= message.range_max] = np.inf
        self._refuse_if_frozen(_frame_of(message), ranges, odometry)
        # The angles are the laser's own, so that `Scan.laser` says which way it faces.
        angles = laser._replace(yaw=0.0).directions(scan_angles(message))
        self._stamp = stamp
        scan = Scan.from_ranges(ranges, angles, laser[:3])
        return SynchronizedScan(stamp, time, odometry, scan, restarts)

    def _refuse_if_frozen(self, frame: str, ranges: Floats, odometry: Pose) -> None:
        """A driver may go on stamping its last scan anew. That would fit its old place well."""
        content, since = self._views.get(frame, (None, odometry))
        if content != ranges.tobytes():
            if len(self._views) > _MOST_FRAMES:
                self._views.clear()
            self._views[frame] = ranges.tobytes(), odometry
            return
        step = since.step_to(odometry)
        if step.distance + abs(step.yaw) > _NOTICEABLE and np.isfinite(ranges).any():
            raise BadReading("the scan stays the same while the robot moves; is its driver frozen?")


class OdometryLog:
    """Where the odometry had the robot at a given moment."""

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


def stamp_of(message: Any) -> int:
    return int(message.header.stamp.sec) * SECOND + int(message.header.stamp.nanosec)


def _frame_of(message: Any) -> str:
    return str(message.header.frame_id).lstrip("/")
