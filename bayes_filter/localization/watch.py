"""Whether a live localizer's answer still holds, and what is wrong if it does not.

It is handed the node's time. Times are integer nanoseconds.
"""

from __future__ import annotations

from typing import Any

from bayes_filter.errors import BadReading
from bayes_filter.localization.feed import RESTART, NoTransform
from bayes_filter.localization.localizer import Estimate
from bayes_filter.localization.trust import FAIR_FIT, ONE_PLACE
from bayes_filter.model.channels import Signal
from bayes_filter.model.inputs import Inputs
from bayes_filter.signals import Source
from bayes_filter.stamps import FAR, Message
from bayes_filter.tracking.faults import ERROR, PASSING, WARN, Log, Status
from bayes_filter.tracking.freshness import Freshness
from bayes_filter.tracking.health import Health
from bayes_filter.tracking.streams import Stream

SCAN, ODOM, MAP, TRANSFORM, POSE = "scan", "odom", "map", "transform", "pose"  # in diagnostics


class Watch:
    """Holds the scans and the odometry to the rules of any sensor with a `timeout`."""

    def __init__(self, topics: dict[str, str], timeout: float, log: Log) -> None:
        """`topics` has the full name of `SCAN` and of `ODOM`."""
        signals = {name: Signal(timeout=timeout, source=Source(topics[name])) for name in topics}
        self._topics, self.health = topics, Health(Inputs(signals), log)
        self._freshness = Freshness(signals)
        self._streams = {name: Stream() for name in topics}
        self._made: dict[str, int] = {}  # each topic's newest message, on the freshness clock
        self._estimate: Estimate | None = None
        self._estimate_made = self._now = 0
        self._simulated = False

    def patience(self, part: str) -> int | None:
        """How long one of this part's messages may wait before it makes way for a newer one."""
        return self.health.timeouts[self._topics[part]] // 2 if part in self._topics else None

    def follow(self, now: int, *, simulated: bool = False) -> None:
        self._simulated = simulated
        if now < self._now or not self._now:
            self.health.begin(now)
            for stream in self._streams.values():
                stream.start_over()
        self._now = now
        self._freshness.follow(now)

    def hear(self, name: str, stamp: int, content: Any, waited: int) -> int | None:
        """When a message was made; or None if it is a frozen driver's repeat."""
        topic, stream = self._topics[name], self._streams[name]
        message, age = Message(stamp, self._now, content), waited
        self.health.topics[topic].received += 1
        if stream.repeats(message):
            self.health.note_repeat(topic)
            return None
        if stamp:
            # A pose is used at its stamp, so a steady delay counts too, unless it is an old bag's.
            delay = self._now - stamp
            age = max(
                age, stream.add(message, RESTART, self._simulated), delay if delay < FAR else 0
            )
        self.health.note_age(topic, age)
        self.health.accept(topic, [(name, content)], self._now)
        self._made[name] = self._freshness.now - age
        return self._made[name]

    def aged(self, made: int, stamp: int, odometry_stamp: int) -> int:
        """When a scan was made, given that it is at least as old as the odometry is ahead of it."""
        lag = odometry_stamp - stamp if stamp else 0
        self.health.note_age(self._topics[SCAN], lag)
        return min(made, self._freshness.now - lag)

    def conclude(self, estimate: Estimate | None, made: int = 0) -> None:
        """This is what came of the scan that was made then."""
        self._estimate, self._estimate_made = estimate, made

    def is_localized(self) -> bool:
        return bool(self._estimate and self._estimate.localized and self._is_current())

    def set_aside(self, part: str, problem: str) -> None:
        if part in self._topics:
            self.health.set_aside(part, problem)
        else:
            self.health.faults.flag(part, "set aside", WARN, f"set aside: {problem}", PASSING)

    def look(self, uptime: float, map_problem: str, holdup: BadReading | None) -> None:
        """`uptime` is in seconds, on a clock that never stops. `holdup` is the feed's."""
        flag = self.health.faults.flag
        stale = self._topics.keys() - self._freshness.time_left(self._made)
        self.health.look(self._now, uptime, stale)
        if map_problem:
            flag(MAP, map_problem, ERROR, map_problem)
        if isinstance(holdup, NoTransform):
            flag(TRANSFORM, "missing", ERROR, str(holdup))
        elif holdup and not self._is_current():  # a short wait for odometry is usual
            flag(ODOM, "missing", ERROR, str(holdup))
        if not self.is_localized():
            flag(POSE, "lost", WARN, f"not localized: {self._doubt()}")

    def report(self, skipped_scans: int) -> list[Status]:
        figures = {"localized": str(self.is_localized()).lower(), "skipped": str(skipped_scans)}
        if estimate := self._estimate:
            figures |= {"confidence": f"{estimate.confidence:.3f}", "fit": f"{estimate.fit:.2f}"}
        parts = {MAP: {}, TRANSFORM: {}, POSE: figures}
        own = [self.health.faults.status(name, values) for name, values in parts.items()]
        return self.health.report(self._now) + own

    def _is_current(self) -> bool:
        fresh = self._freshness.time_left({**self._made, SCAN: self._estimate_made})
        return self._estimate is not None and len(fresh) == len(self._topics)

    def _doubt(self) -> str:
        if not (self._estimate and self._is_current()):
            return "no fresh scan has been matched to the map"
        if self._estimate.confidence < ONE_PLACE.enter and self._estimate.fit > FAIR_FIT:
            return "more than one place fits; drive on, or give an initial pose"
        return "the scans do not fit the map well enough yet; drive on, or check the map"
