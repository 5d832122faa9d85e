"""The node's map, from a file or a topic, and the localizer that is built on it."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from bayes_filter.errors import BayesFilterError
from bayes_filter.localization import GridLocalizer, OccupancyMap, Settings, load_map
from bayes_filter.ros.localizer_inputs import read_map
from bayes_filter.ros.localizer_worker import Worker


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
