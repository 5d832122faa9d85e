"""Which way a scan's beams point, and which of them lie in a sector."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.errors import BadReading
from bayes_filter.signals.frames import Mounting, Mountings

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
