"""The topics that `grid_localizer` reads."""

import struct
from collections.abc import Callable
from concurrent.futures import Future
from types import SimpleNamespace
from typing import Any

import numpy as np
from rclpy.node import Node

from bayes_filter.arrays import Array, Floats
from bayes_filter.errors import BadReading, BayesFilterError, DataError, quote
from bayes_filter.localization import GridLocalizer, OccupancyMap, Pose, Settings, load_map
from bayes_filter.localization.monitor import LocalizerMonitor
from bayes_filter.localization.synchronizer import Odometry
from bayes_filter.model.channels import SECOND
from bayes_filter.online.health import ERROR
from bayes_filter.ros.common.worker import Worker
from bayes_filter.ros.localizer.outputs import PLANAR

Receive = Callable[[Any, int], None]  # takes a message, and the nanoseconds that it has waited


class Input:
    """A `Subscriber`'s listener, which reports its troubles as those of one part of the node."""

    def __init__(self, monitor: LocalizerMonitor, part: str, receive: Receive) -> None:
        self._monitor, self._part, self._receive = monitor, part, receive
        self.max_queue_age = monitor.max_queue_age(part)

    def receive(self, message: Any, waited: int) -> None:
        try:
            self._receive(message, waited)
        except BayesFilterError as error:
            self._monitor.set_aside(self._part, str(error))

    def lose(self, count: int, why: str, level: int) -> None:
        self._monitor.lose(self._part, count, why, level)

    def flag(self, kind: str, problem: str) -> None:
        self._monitor.health.faults.flag(self._part, kind, ERROR, problem, lasting=1.0)


class _Cdr:
    """Reads a serialized message's fields in order. Each number is aligned to its own size.

    rclpy would build the whole message, which costs more than tracking does.
    """

    def __init__(self, data: bytes) -> None:
        self._order, self._body, self._at = "<" if data[1:2] == b"\1" else ">", data[4:], 0

    def numbers(self, count: int, kind: str) -> tuple[Any, ...]:
        """`kind` is one of `struct`'s letters."""
        size = struct.calcsize(kind)
        return struct.unpack(f"{self._order}{count}{kind}", self._take(count * size, size))

    def floats(self) -> Array:
        """A sequence of float32."""
        return np.frombuffer(self._take(4 * self.numbers(1, "I")[0]), f"{self._order}f4")

    def text(self) -> str:
        return self._take(*self.numbers(1, "I")).rstrip(b"\0").decode()

    def _take(self, length: int, alignment: int = 1) -> bytes:
        start = self._at + -self._at % alignment
        self._at = start + length
        if self._at > len(self._body):
            raise ValueError("the message ends too soon")
        return self._body[start : self._at]


def read_odometry(data: bytes) -> Odometry:
    """From a serialized nav_msgs/Odometry. Raises `BadReading`."""
    fields = _Cdr(data)
    try:
        seconds, nanoseconds = fields.numbers(2, "i")
        frames = fields.text().lstrip("/"), fields.text().lstrip("/")
        x, y, _, *quaternion = fields.numbers(7, "d")
    except ValueError:
        raise BadReading("its bytes are not a nav_msgs/msg/Odometry") from None
    return Odometry(seconds * SECOND + nanoseconds, Pose.from_quaternion(x, y, quaternion), *frames)


def read_scan(data: bytes) -> SimpleNamespace:
    """The fields in use of a serialized sensor_msgs/LaserScan. Raises `ValueError`."""
    fields = _Cdr(data)
    seconds, nanoseconds = fields.numbers(2, "i")
    stamp = SimpleNamespace(sec=seconds, nanosec=nanoseconds)
    header = SimpleNamespace(stamp=stamp, frame_id=fields.text())
    angle_min, _, angle_increment, _, _, range_min, range_max = fields.numbers(7, "f")
    return SimpleNamespace(
        header=header,
        angle_min=angle_min,
        angle_increment=angle_increment,
        range_min=range_min,
        range_max=range_max,
        ranges=fields.floats(),
    )


def read_map(message: Any, frame: str) -> OccupancyMap:
    """From a nav_msgs/OccupancyGrid."""
    _check_frame(message, frame, "map")
    info, values = message.info, np.frombuffer(message.data, np.int8)
    if len(values) != info.height * info.width:
        raise DataError(f"a map of {info.width} by {info.height} has {len(values):,} values")
    origin = Pose.from_message(info.origin)
    return OccupancyMap.from_occupancy(
        values.reshape(info.height, info.width), info.resolution, origin
    )


def read_pose(message: Any, frame: str) -> tuple[Pose, Floats]:
    """The pose and its covariance (3, 3), from a geometry_msgs/PoseWithCovarianceStamped."""
    _check_frame(message, frame, "initial pose")
    return Pose.from_message(message.pose.pose), message.pose.covariance.reshape(6, 6)[PLANAR]


def _check_frame(message: Any, frame: str, what: str) -> None:
    if (given := message.header.frame_id.lstrip("/")) not in ("", frame):
        raise DataError(f"the {what} is in {quote(given)}, but global_frame_id is {quote(frame)}")


class MapHolder:
    """The map in use and its localizer, which the worker builds.

    `on_change` is called with None as one map goes, and with the next once that is ready.
    """

    def __init__(
        self,
        node: Node,
        worker: Worker,
        settings: Settings,
        on_change: Callable[[OccupancyMap | None], None],
    ) -> None:
        self._worker, self._settings, self._on_change = worker, settings, on_change
        self._warn, topic = node.get_logger().warning, node.resolve_topic_name("map")
        self.localizer: GridLocalizer | None = None  # the worker's, while that has any job
        self.problem = f"no map: nothing has come on {topic}, and the parameter 'map' is not set"
        self._content: object = None

    def load(self, path: str) -> None:
        """At the start, where a map that cannot be used is an error."""
        floor = load_map(path).without_yaw(self._warn)
        self._install(floor, GridLocalizer(floor, self._settings))

    def receive(self, message: Any, frame: str) -> None:
        """Take a nav_msgs/OccupancyGrid. The same map again changes nothing."""
        info, cells = message.info, hash(message.data.tobytes())
        content = message.header.frame_id, info.width, info.resolution, info.origin, cells
        if content == self._content:
            return
        self._content, self.localizer, self.problem = content, None, ""
        self._on_change(None)

        def build() -> tuple[OccupancyMap, GridLocalizer]:
            floor = read_map(message, frame).without_yaw(self._warn)
            return floor, GridLocalizer(floor, self._settings)

        self._worker.cancel("map")
        self._worker.add("map", build, self._built)

    def _built(self, outcome: Future[tuple[OccupancyMap, GridLocalizer]]) -> None:
        try:
            self._install(*outcome.result())
        except BayesFilterError as error:
            self.problem = f"the map cannot be used: {error}"

    def _install(self, floor: OccupancyMap, localizer: GridLocalizer) -> None:
        self.localizer, self.problem = localizer, ""
        self._on_change(floor)
