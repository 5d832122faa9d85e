"""From messages, live or recorded, to what the localizer takes: a scan with its odometry."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading, quote
from bayes_filter.localization.odometry import OdometryLog
from bayes_filter.localization.poses import Pose
from bayes_filter.localization.scans import Scan
from bayes_filter.messages.frames import Mounting, Mountings
from bayes_filter.messages.ranges import scan_angles, scan_ranges
from bayes_filter.model.channels import SECOND
from bayes_filter.model.stamps import MAX_DELAY, is_late

TOO_LITTLE = "the scan shows too little to judge by; is the laser covered, or far from any wall?"
_MOST_WAITING = 200  # scans
_NOTICEABLE = 0.2  # metres plus radians, a move that must change a scan
RESTART = round(MAX_DELAY * SECOND)  # stamps that go back by more are a bag that starts again


class NoTransform(BadReading):
    """Nothing in /tf_static joins two frames."""


class Sighting(NamedTuple):
    """A scan that is ready to use."""

    stamp: int
    note: Any  # whatever came with it to `add_scan`
    odometry: Pose
    scan: Scan
    restarts: bool  # whether time has gone back, as when a bag loops


class Unusable(NamedTuple):
    """A scan that is not, and why."""

    stamp: int
    note: Any
    problem: BadReading


class Feed:
    """Holds each scan back until its mounting, and the odometry at its stamp, are known.

    Args:
        base_frame: the robot's frame. By default it is the odometry's `child_frame_id`.
        laser: the laser's mounting, to use in place of what `mountings` has heard.
    """

    def __init__(self, base_frame: str = "", laser: Mounting | None = None) -> None:
        self.mountings, self.odometry = Mountings(), OdometryLog()
        self.odom_frame = ""  # as the odometry names it
        self._base_frame, self._child_frame, self._laser = base_frame, "", laser
        self._waiting: deque[tuple[Any, Any]] = deque()
        self._stamp = 0  # of the last sighting
        self._view: tuple[bytes, Pose] | None = None  # the last ranges, and where they first came

    def add_odometry(self, message: Any) -> None:
        """Take a nav_msgs/Odometry. Raises `BadReading`."""
        self.odometry.add(stamp_of(message), Pose.from_message(message.pose.pose))
        self.odom_frame = message.header.frame_id.lstrip("/")
        self._child_frame = message.child_frame_id

    def add_scan(self, message: Any, note: Any = None) -> None:
        """Take a sensor_msgs/LaserScan."""
        self._waiting.append((message, note))

    def take(self, *, can_wait: bool = True) -> Iterator[Sighting | Unusable]:
        """The scans that need wait no longer, in order. Call this after each message."""
        while self._waiting and not (can_wait and self._is_worth_waiting()):
            message, note = self._waiting.popleft()
            try:
                yield self._sighting(message, note)
            except BadReading as error:
                yield Unusable(stamp_of(message), note, error)

    def holdup(self) -> BadReading | None:
        """Why the oldest scan is still waiting, if one is."""
        try:
            if self._waiting:
                self._context(self._waiting[0][0], can_wait=True)
        except BadReading as error:
            return error
        return None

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
            raise BadReading("no odometry has come")
        base = self._base_frame or self._child_frame or "base_link"
        laser = self._laser or self._mounting(base, message.header.frame_id or base)
        child = self._mounting(self._child_frame or base, base)
        if (pose := self.odometry.at(stamp_of(message), can_wait=can_wait)) is None:
            raise BadReading("no odometry at the scan's stamp: it is missing, or on another clock")
        return pose.then(Pose(*child[:3])), laser

    def _mounting(self, parent: str, child: str) -> Mounting:
        if (mounting := self.mountings.find(parent, child)) is None:
            raise NoTransform(f"no transform from {quote(parent)} to {quote(child)} in /tf_static")
        return mounting

    def _sighting(self, message: Any, note: Any) -> Sighting:
        odometry, laser = self._context(message, can_wait=False)
        stamp, ranges = stamp_of(message), scan_ranges(message)
        if restarts := is_late(stamp, self._stamp, RESTART):
            self._view = None
        self._refuse_if_frozen(ranges, odometry)
        scan = Scan.from_ranges(ranges, laser.directions(scan_angles(message)), (*laser[:2], 0))
        self._stamp = stamp
        return Sighting(stamp, note, odometry, scan, restarts)

    def _refuse_if_frozen(self, ranges: Floats, odometry: Pose) -> None:
        """A driver may go on stamping its last scan anew. That would fit its old place well."""
        if self._view is None or self._view[0] != ranges.tobytes():
            self._view = ranges.tobytes(), odometry
        step = self._view[1].step_to(odometry)
        if step.distance + abs(step.yaw) > _NOTICEABLE and np.isfinite(ranges).any():
            raise BadReading("the scan stays the same while the robot moves; is its driver frozen?")


def stamp_of(message: Any) -> int:
    """A message's header stamp, in nanoseconds."""
    return int(message.header.stamp.sec) * SECOND + int(message.header.stamp.nanosec)
