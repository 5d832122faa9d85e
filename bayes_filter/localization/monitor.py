"""Whether a live localizer's answer still holds, and what is wrong if it does not.

It is handed the node's time. Times are integer nanoseconds.
"""

from __future__ import annotations

import math

from bayes_filter.errors import BadReading
from bayes_filter.localization.localizer import Estimate
from bayes_filter.localization.settings import Settings
from bayes_filter.messages.frames import NoTransform
from bayes_filter.model.channels import SECOND
from bayes_filter.online.clocks import Monitor
from bayes_filter.online.health import ERROR, PASSING, WARN, Health, Log, Status, Watched

SCAN, ODOM, MAP, TRANSFORM, POSE = "scan", "odom", "map", "transform", "pose"  # in diagnostics


def mounting_problem(error: float) -> str:
    """What to tell the user of an `Estimate.mounting_error`."""
    return (
        f"the scans move against the odometry, as if the laser were turned by about "
        f"{math.degrees(error):.0f}° from its stated mounting; check that, and the odometry's signs"
    )


class LocalizerMonitor(Monitor):
    """Holds the scans and the odometry to the rules of any sensor with a `timeout`."""

    def __init__(
        self, topics: dict[str, str], timeout: float, settings: Settings, log: Log
    ) -> None:
        """`topics` has the full name of `SCAN` and of `ODOM`."""
        parts = {name: Watched(topic, round(timeout * SECOND)) for name, topic in topics.items()}
        super().__init__(Health(parts, log))
        self._topics, self._settings = topics, settings
        self._captured: dict[str, int] = {}  # each topic's newest message
        self._estimate: Estimate | None = None
        self._estimate_captured = 0

    def max_queue_age(self, part: str) -> int | None:
        """How long one of this part's messages may wait before it makes way for a newer one."""
        return self.health.max_queue_age(self._topics[part]) if part in self._topics else None

    def receive(self, part: str, stamp: int, now: int, content: object, waited: int) -> int | None:
        """When a message was captured; or None if it is a frozen driver's repeat."""
        if (captured := self.admit(self._topics[part], stamp, now, content, waited)) is not None:
            self.health.accept(self._topics[part], [part], now)
            self._captured[part] = captured
        return captured

    def scan_captured(self, captured: int, stamp: int, odometry_stamp: int) -> int:
        """A scan's capture time. If the odometry is already 1 s past it, it is at least 1 s old."""
        lag = odometry_stamp - stamp if stamp else 0
        self.health.note_age(self._topics[SCAN], lag)
        return min(captured, self.elapsed - lag)

    def set_estimate(self, estimate: Estimate | None, captured: int = 0) -> None:
        """Keep the estimate from a scan that was captured then. None means that there is none."""
        self._estimate, self._estimate_captured = estimate, captured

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

    def poll(self, uptime: float, map_problem: str, holdup: BadReading | None) -> None:
        """`uptime` is in seconds, on a clock that never stops. `holdup` is the synchronizer's."""
        flag = self.health.faults.flag
        stale = [name for name in self._topics if not self.is_fresh(name, self._captured.get(name))]
        self.health.poll(self.now, uptime, stale)
        if map_problem:
            flag(MAP, map_problem, ERROR, map_problem)
        if self._estimate and (error := self._estimate.mounting_error):
            flag(TRANSFORM, "turned", ERROR, mounting_problem(error))
        if isinstance(holdup, NoTransform):
            flag(TRANSFORM, "missing", ERROR, str(holdup))
        elif holdup and not self._is_current():  # a short wait for odometry is usual
            flag(ODOM, "missing", ERROR, str(holdup))
        if not self.is_localized():
            flag(POSE, "not localized", WARN, f"not localized: {self._reason()}")

    def report(self, skipped_scans: int) -> list[Status]:
        figures = {"localized": str(self.is_localized()).lower(), "skipped": str(skipped_scans)}
        if estimate := self._estimate:
            figures |= {"confidence": f"{estimate.confidence:.3f}", "fit": f"{estimate.fit:.2f}"}
        parts = {MAP: {}, TRANSFORM: {}, POSE: figures}
        own = [self.health.faults.status(name, values) for name, values in parts.items()]
        return self.health.report(self.now) + own

    def _is_current(self) -> bool:
        is_fresh = self.is_fresh(SCAN, self._estimate_captured)
        return bool(self._estimate) and is_fresh and self.is_fresh(ODOM, self._captured.get(ODOM))

    def _reason(self) -> str:
        if not (self._estimate and self._is_current()):
            return "no fresh scan has been matched to the map"
        if self._estimate.mounting_error:
            return "the laser's mounting seems wrong"
        if len(self._estimate.hypotheses) > 1 and self._estimate.fit > self._settings.good_fit:
            return "more than one place fits; give an initial pose, or drive it by hand"
        return "the scans do not fit the map well enough; check the map, or give an initial pose"
