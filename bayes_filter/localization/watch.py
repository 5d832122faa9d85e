"""Whether a live localizer's answer still holds, and what is wrong if it does not.

It is handed the node's time. Times are integer nanoseconds.
"""

from __future__ import annotations

from typing import Any

from bayes_filter.errors import BadReading
from bayes_filter.localization.feed import NoTransform
from bayes_filter.localization.localizer import Estimate
from bayes_filter.localization.trust import FAIR_FIT, ONE_PLACE
from bayes_filter.model.channels import SECOND
from bayes_filter.online.clocks import Monitor
from bayes_filter.online.health import ERROR, PASSING, WARN, Health, Log, Status, Watched

SCAN, ODOM, MAP, TRANSFORM, POSE = "scan", "odom", "map", "transform", "pose"  # in diagnostics


class Watch(Monitor):
    """Holds the scans and the odometry to the rules of any sensor with a `timeout`."""

    def __init__(self, topics: dict[str, str], timeout: float, log: Log) -> None:
        """`topics` has the full name of `SCAN` and of `ODOM`."""
        parts = {name: Watched(topic, round(timeout * SECOND)) for name, topic in topics.items()}
        super().__init__(Health(parts, log))
        self._topics = topics
        self._captured: dict[str, int] = {}  # each topic's newest message
        self._estimate: Estimate | None = None
        self._estimate_captured = 0

    def patience(self, part: str) -> int | None:
        """How long one of this part's messages may wait before it makes way for a newer one."""
        return self.health.max_queue_age(self._topics[part]) if part in self._topics else None

    def hear(self, name: str, stamp: int, now: int, content: Any, waited: int) -> int | None:
        """When a message was captured; or None if it is a frozen driver's repeat."""
        if (captured := self.admit(self._topics[name], stamp, now, content, waited)) is not None:
            self.health.accept(self._topics[name], [name], now)
            self._captured[name] = captured
        return captured

    def aged(self, made: int, stamp: int, odometry_stamp: int) -> int:
        """When a scan was made. If the odometry is already 1 s past it, it is at least 1 s old."""
        lag = odometry_stamp - stamp if stamp else 0
        self.health.note_age(self._topics[SCAN], lag)
        return min(made, self.elapsed - lag)

    def conclude(self, estimate: Estimate | None, made: int = 0) -> None:
        """Keep the estimate from a scan that was made then. None means that there is none."""
        self._estimate, self._estimate_captured = estimate, made

    def is_localized(self) -> bool:
        return bool(self._estimate and self._estimate.localized and self._is_current())

    def set_aside(self, part: str, problem: str) -> None:
        if part in self._topics:
            self.health.set_aside(part, problem)
        else:
            self.health.faults.flag(part, "set aside", WARN, f"set aside: {problem}", PASSING)

    def lose(self, part: str, count: int, why: str, level: int) -> None:
        if part in self._topics:
            self.health.lose(self._topics[part], count, why, level)
        else:
            self.health.faults.flag(part, "lost", level, f"messages lost: {why}", PASSING)

    def look(self, uptime: float, map_problem: str, holdup: BadReading | None) -> None:
        """`uptime` is in seconds, on a clock that never stops. `holdup` is the feed's."""
        flag = self.health.faults.flag
        stale = [name for name in self._topics if not self.is_fresh(name, self._captured.get(name))]
        self.health.poll(self.now, uptime, stale)
        if map_problem:
            flag(MAP, map_problem, ERROR, map_problem)
        if isinstance(holdup, NoTransform):
            flag(TRANSFORM, "missing", ERROR, str(holdup))
        elif holdup and not self._is_current():  # a short wait for odometry is usual
            flag(ODOM, "missing", ERROR, str(holdup))
        if not self.is_localized():
            flag(POSE, "not localized", WARN, f"not localized: {self._doubt()}")

    def report(self, skipped_scans: int) -> list[Status]:
        figures = {"localized": str(self.is_localized()).lower(), "skipped": str(skipped_scans)}
        if estimate := self._estimate:
            figures |= {"confidence": f"{estimate.confidence:.3f}", "fit": f"{estimate.fit:.2f}"}
        parts = {MAP: {}, TRANSFORM: {}, POSE: figures}
        own = [self.health.faults.status(name, values) for name, values in parts.items()]
        return self.health.report(self.now) + own

    def _is_current(self) -> bool:
        captured = {**self._captured, SCAN: self._estimate_captured}
        is_fresh = all(self.is_fresh(name, captured.get(name)) for name in self._topics)
        return self._estimate is not None and is_fresh

    def _doubt(self) -> str:
        if not (self._estimate and self._is_current()):
            return "no fresh scan has been matched to the map"
        if self._estimate.confidence < ONE_PLACE.enter and self._estimate.fit > FAIR_FIT:
            return "more than one place fits; drive on, or give an initial pose"
        return "the scans do not fit the map well enough yet; drive on, or check the map"
