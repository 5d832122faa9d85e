"""What the numbers in a LaserScan or a Range mean, and which way a scan's beams point."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.errors import BadReading
from bayes_filter.expressions.paths import Path
from bayes_filter.messages.frames import Mounting, Mountings

LASER_SCAN = "sensor_msgs/msg/LaserScan"
_LIMITS = {
    (LASER_SCAN, "ranges"): attrgetter("range_min", "range_max"),
    ("sensor_msgs/msg/Range", "range"): attrgetter("min_range", "max_range"),
}
_MAX_WORDINGS = 8  # some drivers change their limits with every message


class NoReturn(BadReading):
    """No beam came back, and the model does not say what that means."""


class Ranger:
    """Reads the distances in one kind of message. `holder` is the LaserScan or Range."""

    def __init__(self, message_type: str, field: str, *, has_empty: bool = False) -> None:
        self.stated_limits = _LIMITS[message_type, field]
        # A Range that claims to measure down to 0 may be touching something. That is the safe
        # reading, unless `empty` says that this driver has a way to report no return.
        self._may_touch = message_type != LASER_SCAN and not has_empty
        self._wordings: set[str] = set()

    def limits(self, holder: Any) -> tuple[float, float]:
        low, high = self.stated_limits(holder)
        high = high or math.inf  # 0 is what a driver leaves there if it sets nothing
        if not low <= high:
            raise BadReading(f"the ranger's limits make no sense: {self._word(holder)}")
        return low, high

    def distances(self, holder: Any, raw: Any) -> Floats:
        """+inf above the maximum, and NaN for no return or below the minimum."""
        low, high = self.limits(holder)
        ranges = np.array(raw, float)
        ranges[ranges > high] = np.inf
        dropped = ranges < low if low > 0 or self._may_touch else ranges <= 0
        ranges[dropped & (ranges > -np.inf)] = np.nan
        return ranges

    def nearest(self, holder: Any, raw: Any) -> Floats:
        """Distances with the same minimum as all of them, usually at a third of the cost."""
        low, high = self.stated_limits(holder)
        ranges = np.asarray(raw)
        if len(ranges) and 0 < (least := ranges.item(ranges.argmin())) <= high and least >= low:
            return np.array([least])
        return self.distances(holder, ranges)

    def clipped(self, holder: Any, raw: Any) -> Floats:
        """Distances, with the limits in place of the infinities. With no maximum, +inf stays."""
        low, high = self.limits(holder)
        if low == high:
            raise BadReading("a fixed-distance ranger gives only ±inf, so it needs 'bins'")
        return self.distances(holder, raw).clip(low, high)

    def require_no_return(self, holder: Any, raw: Sequence[float]) -> None:
        """Given values that hold no distance, raise unless they say that nothing is there."""
        if not len(raw):
            raise BadReading("the scan has no beams there")
        if np.nan_to_num(raw).any():  # something may be too close, so `empty` is not safe
            raise BadReading(f"the range is below the ranger's limits, {self._word(holder)}")

    def no_return(self, holder: Any) -> NoReturn:
        return NoReturn(
            f"no return (NaN or 0) within the ranger's limits, {self._word(holder)}; if that is "
            "how its driver says that nothing is there, add 'empty' with the reading to use, "
            "as in 'empty: .inf'"
        )

    def _word(self, holder: Any) -> str:
        """The limits for a message. Problems are counted by their text, so there are few texts."""
        low, high = self.stated_limits(holder)
        wording = f"{low:.4g} to {high:.4g} m" if low or high else "which are unset"
        if len(self._wordings) < _MAX_WORDINGS:
            self._wordings.add(wording)
        return wording if wording in self._wordings else "which keep changing"


def is_ranger(path: Path) -> bool:
    """Whether a path leads to a ranger's distances."""
    return (path.types[-2], path.name) in _LIMITS


def scan_ranges(scan: Any) -> Floats:
    """A LaserScan's distance for each beam, in metres. Raises `BadReading`.

    +inf is nothing in range and -inf too close. NaN is no return, or a value below the minimum.
    """
    return Ranger(LASER_SCAN, "ranges").distances(scan, scan.ranges)


_STRAIGHT = Mounting(0.0, 0.0, 0.0, False)
_SLACK = 1e-6  # a scan's angles come as float32


def scan_angles(scan: Any) -> Floats:
    """A LaserScan's angle for each beam, in its own frame. Raises `BadReading`."""
    return _angles(scan.angle_min, scan.angle_increment, len(scan.ranges))


class Sector:
    """The directions from one angle anticlockwise to another, in `frame` or else the scan's own.

    `warn` hears once of a scanner that is turned, if there is no `frame`.
    """

    def __init__(
        self,
        angles: Sequence[float],
        frame: str | None,
        mountings: Mountings | None,
        warn: Callable[[str], None] | None,
    ) -> None:
        self._start, self._stop = angles
        self._frame, self._mountings = frame, mountings or Mountings()
        self._warn = None if frame or _is_whole(*angles) else warn

    def beams(self, scan: Any) -> Ints:
        """The numbers of the beams in the sector, from its start to its end."""
        mounting = _STRAIGHT
        if self._frame and scan.header.frame_id:  # a scan that names no frame is in that one
            if not (found := self._mountings.find(self._frame, scan.header.frame_id)):
                raise BadReading(
                    f"/tf_static has not said how the scan's frame is mounted on {self._frame!r}; "
                    "if it never will, remove 'frame' to measure from the scanner's own x axis"
                )
            mounting = found
        elif self._warn and (turn := self._mountings.turn_of(scan.header.frame_id)):
            self._warn(
                f"{turn}, but 'sector' is measured from the scanner's own x axis; "
                f"add 'frame: {turn.base}' to measure it from the robot's front"
            )
            self._warn = None
        count = len(scan.ranges)
        return _beams(
            scan.angle_min, scan.angle_increment, count, mounting, self._start, self._stop
        )


def _is_whole(start: float, stop: float) -> bool:
    return stop - start >= math.tau - _SLACK


def _angles(first: float, increment: float, count: int) -> Floats:
    if not (math.isfinite(first) and math.isfinite(increment)):
        raise BadReading("the scan's angles are not finite")
    return first + increment * np.arange(count, dtype=float)


@lru_cache(maxsize=64)
def _beams(
    first: float, increment: float, count: int, mounting: Mounting, start: float, stop: float
) -> Ints:
    width = math.tau if _is_whole(start, stop) else (stop - start) % math.tau
    turned = (mounting.directions(_angles(first, increment, count)) - start + _SLACK) % math.tau
    inside = np.flatnonzero(turned <= width + 2 * _SLACK)
    return inside[turned[inside].argsort(kind="stable")]  # type: ignore[no-any-return]
