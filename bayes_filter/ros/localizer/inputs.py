"""The topics that `grid_localizer` reads."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import BayesFilterError, DataError, quote
from bayes_filter.localization import GridLocalizer, OccupancyMap, Pose, Settings, load_map
from bayes_filter.localization.watch import Watch
from bayes_filter.online.health import ERROR
from bayes_filter.ros.common.worker import Worker
from bayes_filter.ros.localizer.outputs import PLANAR

Hear = Callable[[Any, int], None]  # takes a message, and the nanoseconds that it has waited


class Input:
    """A `Subscriber`'s listener, which reports its troubles as those of one part of the node."""

    def __init__(self, watch: Watch, part: str, hear: Hear) -> None:
        self._watch, self._part, self._hear = watch, part, hear
        self.max_queue_age = watch.patience(part)

    def receive(self, message: Any, waited: int) -> None:
        try:
            self._hear(message, waited)
        except BayesFilterError as error:
            self._watch.set_aside(self._part, str(error))

    def lose(self, count: int, why: str, level: int) -> None:
        self._watch.lose(self._part, count, why, level)

    def flag(self, kind: str, problem: str) -> None:
        self._watch.health.faults.flag(self._part, kind, ERROR, problem, lasting=1.0)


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
    """`on_change` is called with None as one map goes, and with the next once that is ready."""

    def __init__(
        self,
        worker: Worker,
        settings: Settings,
        on_change: Callable[[OccupancyMap | None], None],
        topic: str,
    ) -> None:
        self._worker, self._settings, self._on_change = worker, settings, on_change
        self.localizer: GridLocalizer | None = None  # for the worker's jobs alone to use
        self.problem = f"no map: nothing has come on {topic}, and the parameter 'map' is not set"
        self._content: Any = None

    def load(self, path: str) -> None:
        """At the start, where a map that cannot be used is an error."""
        floor = load_map(path)
        self._install(floor, GridLocalizer(floor, self._settings))

    def hear(self, message: Any, frame: str) -> None:
        """Take a nav_msgs/OccupancyGrid. The same map again changes nothing."""
        info, cells = message.info, hash(message.data.tobytes())
        content = message.header.frame_id, info.width, info.resolution, info.origin, cells
        if content == self._content:
            return
        self._content, self.localizer, self.problem = content, None, ""
        self._on_change(None)

        def build() -> tuple[OccupancyMap, GridLocalizer]:
            floor = read_map(message, frame)
            return floor, GridLocalizer(floor, self._settings)

        self._worker.cancel("map")
        self._worker.add("map", build, self._built)

    def _built(self, outcome: "Future[tuple[OccupancyMap, GridLocalizer]]") -> None:
        try:
            self._install(*outcome.result())
        except BayesFilterError as error:
            self.problem = f"the map cannot be used: {error}"

    def _install(self, floor: OccupancyMap, localizer: GridLocalizer) -> None:
        self.localizer, self.problem = localizer, ""
        self._on_change(floor)
