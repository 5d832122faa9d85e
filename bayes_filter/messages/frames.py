"""How sensors are mounted on the robot: by /tf_static, or by what never changes on /tf."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Array, Floats
from bayes_filter.errors import BadReading, quote

MAX_FRAMES = 10_000  # any more are ignored, so a publisher cannot fill the memory

_BASES = ("base_link", "base_footprint")  # the robot's own frame, by REP 105 and REP 120
_TURNED = math.radians(5)  # less than this is a calibration
_STILL = 1e-4  # metres, and entries of a rotation matrix; a smaller change is rounding


class NoTransform(BadReading):
    """No fixed transform joins two frames."""


class Mounting(NamedTuple):
    """Where a sensor is in the plane of another frame, in metres and radians."""

    x: float
    y: float
    yaw: float
    upside_down: bool

    def directions(self, angles: Floats) -> Floats:
        """The sensor's own angles, as angles in the other frame."""
        return self.yaw - angles if self.upside_down else self.yaw + angles


class Transform(NamedTuple):
    """Where a sensor is in another frame."""

    matrix: Floats  # (4, 4), from the sensor's coordinates to that frame's
    planar: Mounting

    @classmethod
    def from_matrix(cls, matrix: Array) -> Transform:
        (cosine, _, _, x), (sine, _, _, y), (_, _, up, _), _ = matrix.tolist()
        return cls(matrix, Mounting(x, y, math.atan2(sine, cosine), up < 0))

    def apply(self, points: Floats) -> Floats:
        """Move points of shape (3, n)."""
        moved = self.matrix[:3, :3] @ points
        moved += self.matrix[:3, 3:]
        return moved


IDENTITY = Transform.from_matrix(np.eye(4))


class Turn(NamedTuple):
    """A scanner that does not face the way its robot does."""

    base: str  # the robot's frame
    text: str

    def __str__(self) -> str:
        return self.text


class _Link(NamedTuple):
    parent: str
    pose: Floats  # (4, 4), of the child in the parent


class _Found(NamedTuple):
    transform: Transform | None
    is_static: bool


class Mountings:
    """The fixed transforms heard so far. A leading slash on a frame's name is ignored.

    /tf is busy, so feed it to `add_tf` only while `needs_tf` is true. For a recording, `read_tf`
    gives all its messages, and is called when that first happens.
    """

    def __init__(self, read_tf: Callable[[], Iterable[Any]] | None = None) -> None:
        self._read_tf = read_tf
        self._static: dict[str, _Link] = {}  # these three are by the child's frame
        self._repeated: dict[str, _Link] = {}
        self._moving: dict[str, _Link] = {}
        self._found: dict[tuple[str, str], _Found] = {}
        self._not_static: set[tuple[str, str]] = set()  # asked for, and not in /tf_static

    @property
    def needs_tf(self) -> bool:
        """Whether a transform has been asked for that /tf_static alone does not give."""
        return bool(self._not_static)

    def add(self, message: Any) -> None:
        """Take in a TFMessage from /tf_static. As in tf2, what is no pose is ignored."""
        for each in message.transforms:
            child, link = each.child_frame_id.lstrip("/"), _link(each)
            if link and (child in self._static or len(self._static) < MAX_FRAMES):
                self._static[child] = link
        self._static_changed()

    def add_tf(self, message: Any) -> None:
        """Take in a TFMessage from /tf. A transform counts until it changes, and never after."""
        for each in message.transforms:
            child = each.child_frame_id.lstrip("/")
            if child in self._moving or child in self._static or not (link := _link(each)):
                continue
            if first := self._repeated.get(child):
                if first.parent != link.parent or abs(first.pose - link.pose).max() > _STILL:
                    self._moving[child] = self._repeated.pop(child)
                    self._found.clear()
            elif len(self._repeated) + len(self._moving) < MAX_FRAMES:
                self._repeated[child] = link
                self._found.clear()

    def update(self, other: Mountings) -> None:
        """Take over all that another has heard."""
        self._static |= other._static
        self._moving |= other._moving
        self._repeated |= other._repeated
        self._not_static |= other._not_static
        self._static_changed()

    def transform(self, base: str, sensor: str) -> Transform:
        """Where the frame `sensor` is in the frame `base`. Raises `NoTransform`."""
        found, is_static = self._found.get((base, sensor), (None, False))
        if found := found if is_static else self._needed(base, sensor):
            return found
        frames = f"from {quote(base)} to {quote(sensor)}"
        if _join(self._moving | self._repeated | self._static, base, sensor):
            raise NoTransform(f"the transform {frames} changes on /tf, and only a fixed one serves")
        raise NoTransform(
            f"no transform {frames} in /tf_static or /tf; check the frames' names, and for a bag "
            "that starts part-way, first play it with --topics /tf_static"
        )

    def find(self, base: str, sensor: str) -> Mounting | None:
        """The same in the plane, or None if nothing fixed joins them."""
        found = self._needed(base, sensor)
        return found.planar if found else None

    def base_of(self, sensor: str) -> str | None:
        """The robot's own frame, if the sensor's is known to be fixed to it."""
        return next((base for base in _BASES if self._lookup(base, sensor).transform), None)

    def turn_of(self, scanner: str) -> Turn | None:
        """How a scanner's frame is turned on the robot. None if it is straight, or not known."""
        if not (base := self.base_of(scanner)):
            return None
        mounting = self.transform(base, scanner).planar
        ways = ["upside down"] * mounting.upside_down
        if abs(mounting.yaw) > _TURNED:
            ways.append(f"turned by {math.degrees(mounting.yaw):.0f}°")
        if not ways:
            return None
        return Turn(base, f"the scanner {scanner!r} is mounted {' and '.join(ways)} on {base}")

    def _lookup(self, base: str, sensor: str) -> _Found:
        if (base, sensor) not in self._found:
            if len(self._found) >= MAX_FRAMES:
                self._found.clear()
            static = _join(self._static, base, sensor)
            fixed = static or _join(self._repeated | self._static, base, sensor)
            self._found[base, sensor] = _Found(fixed, is_static=bool(static))
        return self._found[base, sensor]

    def _needed(self, base: str, sensor: str) -> Transform | None:
        if not self._lookup(base, sensor).is_static:
            if len(self._not_static) < MAX_FRAMES:
                self._not_static.add((base, sensor))
            read_tf, self._read_tf = self._read_tf, None
            for message in read_tf() if read_tf else ():
                self.add_tf(message)
        return self._lookup(base, sensor).transform

    def _static_changed(self) -> None:
        self._found.clear()
        self._not_static = {pair for pair in self._not_static if not _join(self._static, *pair)}


def _join(links: Mapping[str, _Link], base: str, sensor: str) -> Transform | None:
    above_base, above_sensor = _ancestors(links, base), _ancestors(links, sensor)
    shared = next((frame for frame in above_sensor if frame in above_base), None)
    if shared is None:
        return None
    return Transform.from_matrix(np.linalg.solve(above_base[shared], above_sensor[shared]))


def _ancestors(links: Mapping[str, _Link], frame: str) -> dict[str, Floats]:
    """A frame's pose in itself and in each frame above it, nearest first."""
    frame, pose = frame.lstrip("/"), np.eye(4)
    poses = {}
    while frame not in poses:  # which ends at the root, and also in a circle
        poses[frame] = pose
        if frame in links:
            frame, pose = links[frame].parent, links[frame].pose @ pose
    return poses


def _link(stamped: Any) -> _Link | None:
    """A geometry_msgs/TransformStamped, unless it is no pose."""
    shift, turn = stamped.transform.translation, stamped.transform.rotation
    length = math.hypot(turn.x, turn.y, turn.z, turn.w)
    if not (length and math.isfinite(length + shift.x + shift.y + shift.z)):
        return None
    x, y, z, w = (part / length for part in (turn.x, turn.y, turn.z, turn.w))
    pose = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), shift.x],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), shift.y],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), shift.z],
        [0, 0, 0, 1],
    ]
    return _Link(stamped.header.frame_id.lstrip("/"), np.array(pose))
