"""What the numbers in a LaserScan or a Range mean: REP 117, and what drivers do instead."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading
from bayes_filter.signals.paths import Path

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
