"""The topics that `grid_localizer` reads."""

import struct
from collections.abc import Callable
from concurrent.futures import Future
from types import SimpleNamespace
from typing import Any

import numpy as np
from rclpy.node import Node

from bayes_filter.arrays import Floats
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


# rclpy would build each whole message, which costs more than tracking does. So these two read the
# few fields in use. In CDR, a string or a sequence follows its length, and each number is aligned
# to its own size.


def read_odometry(data: bytes) -> Odometry:
    """From a serialized nav_msgs/Odometry. Raises `BadReading`."""
    order, body = _byte_order(data), data[4:]
    try:
        seconds, nanoseconds = struct.unpack_from(f"{order}iI", body)
        frame, at = _read_frame(order, body, 8)
        child, at = _read_frame(order, body, at)
        x, y, _, *quaternion = struct.unpack_from(f"{order}7d", body, at + -at % 8)
    except (struct.error, UnicodeError):
        raise BadReading("its bytes are not a nav_msgs/msg/Odometry") from None
    pose = Pose.from_quaternion(x, y, quaternion)
    return Odometry(seconds * SECOND + nanoseconds, pose, frame, child)


def read_scan(data: bytes) -> SimpleNamespace:
    """From a serialized sensor_msgs/LaserScan, with that type's names. Raises `ValueError`."""
    order, body = _byte_order(data), data[4:]
    try:
        seconds, nanoseconds = struct.unpack_from(f"{order}iI", body)
        frame, at = _read_frame(order, body, 8)
        first, _, increment, _, _, least, most, count = struct.unpack_from(f"{order}7fI", body, at)
    except struct.error:
        raise ValueError("the scan ends too soon") from None
    return SimpleNamespace(
        header=SimpleNamespace(
            stamp=SimpleNamespace(sec=seconds, nanosec=nanoseconds), frame_id=frame
        ),
        angle_min=first,
        angle_increment=increment,
        range_min=least,
        range_max=most,
        ranges=np.frombuffer(body, f"{order}f4", count, offset=at + 32),
    )


def _byte_order(data: bytes) -> str:
    return "<" if data[1:2] == b"\1" else ">"


def _read_frame(order: str, body: bytes, at: int) -> tuple[str, int]:
    """A frame's name, and the next multiple of 4 after it."""
    end = at + 4 + struct.unpack_from(f"{order}I", body, at)[0]
    return body[at + 4 : end].rstrip(b"\0").decode().lstrip("/"), end + -end % 4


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
