"""How sensors are mounted on the robot, as /tf_static tells it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Floats

MAX_FRAMES = 10_000  # any more are ignored, so a publisher cannot fill the memory

_BASES = ("base_link", "base_footprint")  # the robot's own frame, by REP 105 and REP 120
_TURNED = math.radians(5)  # less than this is a calibration


class Mounting(NamedTuple):
    """Where a sensor is in the plane of another frame, in metres and radians."""

    x: float
    y: float
    yaw: float
    upside_down: bool

    def directions(self, angles: Any) -> Any:
        """The sensor's own angles, a number or an array, as angles in the other frame."""
        return self.yaw - angles if self.upside_down else self.yaw + angles


class Turn(NamedTuple):
    """A scanner that does not face the way its robot does."""

    base: str  # the robot's frame
    text: str

    def __str__(self) -> str:
        return self.text


class Mountings:
    """The fixed transforms heard so far. A leading slash on a frame's name is ignored."""

    def __init__(self) -> None:
        self._links: dict[str, tuple[str, Floats]] = {}  # child -> its parent, and its pose there
        self._found: dict[tuple[str, str], Mounting | None] = {}

    def add(self, message: Any) -> None:
        """Take in a tf2_msgs/TFMessage. As in tf2, a transform that is no pose is ignored."""
        for each in message.transforms:
            child, pose = each.child_frame_id.lstrip("/"), _pose(each.transform)
            if pose is not None and (child in self._links or len(self._links) < MAX_FRAMES):
                self._links[child] = each.header.frame_id.lstrip("/"), pose
        self._found.clear()

    def update(self, other: Mountings) -> None:
        """Take in all that another has heard."""
        self._links |= other._links
        self._found.clear()

    def find(self, base: str, sensor: str) -> Mounting | None:
        """How the frame `sensor` lies in the frame `base`, or None if nothing joins them yet."""
        if (base, sensor) not in self._found:
            if len(self._found) >= MAX_FRAMES:
                self._found.clear()
            self._found[base, sensor] = self._join(base, sensor)
        return self._found[base, sensor]

    def turn_of(self, scanner: str) -> Turn | None:
        """How a scanner's frame is turned on the robot. None if it is straight, or not known."""
        for base in _BASES:
            if mounting := self.find(base, scanner):
                ways = ["upside down"] * mounting.upside_down
                if abs(mounting.yaw) > _TURNED:
                    ways.append(f"turned by {math.degrees(mounting.yaw):.0f}°")
                if not ways:
                    return None
                how = " and ".join(ways)
                return Turn(base, f"/tf_static shows the scanner {scanner!r} {how} on {base}")
        return None

    def _join(self, base: str, sensor: str) -> Mounting | None:
        above_base, above_sensor = self._ancestors(base), self._ancestors(sensor)
        shared = next((frame for frame in above_sensor if frame in above_base), None)
        if shared is None:
            return None
        pose = np.linalg.solve(above_base[shared], above_sensor[shared]).tolist()
        return Mounting(pose[0][3], pose[1][3], math.atan2(pose[1][0], pose[0][0]), pose[2][2] < 0)

    def _ancestors(self, frame: str) -> dict[str, Floats]:
        """A frame's pose in itself and in each frame above it, nearest first."""
        frame, pose = frame.lstrip("/"), np.eye(4)
        poses = {}
        while frame not in poses:  # which ends at the root, and also in a circle
            poses[frame] = pose
            if frame in self._links:
                frame, link = self._links[frame]
                pose = link @ pose
        return poses


def _pose(transform: Any) -> Floats | None:
    """A geometry_msgs/Transform as a 4 × 4 matrix."""
    shift, turn = transform.translation, transform.rotation
    length = math.hypot(turn.x, turn.y, turn.z, turn.w)
    if not (length and math.isfinite(length + shift.x + shift.y + shift.z)):
        return None
    x, y, z, w = (part / length for part in (turn.x, turn.y, turn.z, turn.w))
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), shift.x],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), shift.y],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), shift.z],
            [0, 0, 0, 1],
        ]
    )
