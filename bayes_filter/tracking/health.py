"""What each sensor has been doing, and what is wrong with it."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from bayes_filter.model.inputs import SECOND, Inputs
from bayes_filter.steps import LOOP, WILD, expiry

OK, WARN, ERROR = 0, 1, 2
CLOCK = "\0clock"  # no sensor can have this name

_SHOWN = 5.0  # seconds for which a passing fault stays in the report
_EPISODE = 30.0  # a fault that comes back within this many seconds is not logged again
_QUIET = 3 * SECOND  # with no timeout, silence shows after this or ten usual intervals
_SURPRISED = 3.0  # mean bits; readings that fit the model average 1.44 at most


class Status(NamedTuple):
    name: str
    level: int
    message: str
    values: dict[str, str]


class _Fault(NamedTuple):
    level: int
    message: str
    seen: float
    until: float


@dataclass
class TopicCounts:
    received: int = 0
    late: int = 0
    early: int = 0
    lost: int = 0
    refused_in_a_row: int = 0


def _shown(name: str) -> str:
    return name.lstrip("\0")


class Health:
    """`log(level, text)` hears of each fault once. `now` is the node's clock, in nanoseconds."""

    def __init__(self, inputs: Inputs, log: Callable[[int, str], None] = lambda *_: None) -> None:
        self._inputs, self._log = inputs, log
        self.topics = {topic: TopicCounts() for topic in inputs.topics}
        self.aside: Counter[str] = Counter()
        self.restarts = 0
        self._watched = {
            name: sensor
            for name, sensor in inputs.sensors.items()
            if sensor.timeout and sensor.weight and sensor.source
        }
        self._faults: dict[str, dict[str, _Fault]] = {n: {} for n in (*inputs.channels, CLOCK)}
        self._surprises = {name: deque[float](maxlen=30) for name in inputs.sensors}
        self._history: deque[tuple[float, dict[str, int]]] = deque(maxlen=20)
        self._uptime = 0.0
        self._clockless_since: float | None = None
        self.begin(0)

    def begin(self, now: int) -> None:
        """Silence is counted from here."""
        self._began = now
        self._before = {topic: counts.received for topic, counts in self.topics.items()}
        self.heard = dict.fromkeys(self._inputs.channels, now)  # each one's last usable reading

    def _silence(self, name: str, now: int) -> int:
        if not now and self._clockless_since is not None:  # with no clock, nothing is trusted
            return round((self._uptime - self._clockless_since) * SECOND)
        return now - self.heard[name]

    def _is_stale(self, name: str, now: int) -> bool:
        return name in self._watched and self._silence(name, now) > expiry(self._watched[name], 0)

    def any_stale(self, now: int) -> bool:
        return any(self._is_stale(name, now) for name in self._watched)

    def next_stale(self, now: int) -> int | None:
        """The first moment at which a sensor could turn stale, even one that recovers first."""
        return min(
            (
                1 + expiry(sensor, now if self._is_stale(name, now) else self.heard[name])
                for name, sensor in self._watched.items()
            ),
            default=None,
        )

    def set_aside(self, name: str, problem: str, count: int = 1) -> None:
        self.aside[name] += count
        self.flag(name, "set aside", WARN, f"reading set aside: {problem}", _SHOWN)

    def lose(self, topic: str, count: int, why: str) -> None:
        self.topics[topic].lost += count
        self.flag_topic(topic, "lost", WARN, f"messages lost: {why}", _SHOWN)

    def refuse(self, topic: str, offset: int) -> None:
        """A message was dropped because its stamp was this far ahead of the filter's time."""
        counts = self.topics[topic]
        counts.late += offset <= 0
        counts.early += offset > 0
        counts.refused_in_a_row += 1
        word, way = ("early", "ahead") if offset > 0 else ("late", "behind")
        gap = f"{abs(offset) / SECOND:.4g} s {way}"
        never = counts.late + counts.early == counts.received and abs(offset) > WILD
        if counts.refused_in_a_row > LOOP or never:
            advice = "check use_sim_time here and at the publisher, or raise max_delay"
            self.flag_topic(topic, "clock", ERROR, f"on another clock, {gap}: {advice}", _SHOWN)
        else:
            problem = f"{word}: a message stamped {gap} is beyond max_delay"
            self.flag_topic(topic, word, WARN, problem, _SHOWN)

    def pardon(self, topic: str) -> None:
        """Undo the refusal of a late message."""
        self.topics[topic].late -= 1
        for name in self._inputs.topics[topic]:
            for kind in self._faults[name].keys() & {"late", "clock"}:
                self._faults[name][kind] = self._faults[name][kind]._replace(until=-1.0)

    def note_restart(self, why: str = "time went back, as when a bag loops") -> None:
        self.restarts += 1
        self.flag(CLOCK, "restart", WARN, f"restarted from the prior: {why}", _SHOWN)

    def note_surprise(self, name: str, bits: float) -> None:
        recent = self._surprises[name]
        recent.append(min(bits, 10.0))  # one outlier is not a pattern
        if len(recent) >= 12 and (mean := sum(recent) / len(recent)) > _SURPRISED:
            problem = f"the model keeps being surprised by its readings ({mean:.1f} bits each)"
            self.flag(name, "surprise", WARN, problem, _SHOWN)

    def flag_topic(self, topic: str, kind: str, level: int, message: str, lasting: float) -> None:
        for name in self._inputs.topics[topic]:
            self.flag(name, kind, level, message, lasting)

    def flag(self, name: str, kind: str, level: int, message: str, lasting: float = 0.0) -> None:
        earlier = self._faults[name].get(kind)
        if earlier is None or self._uptime - earlier.seen > _EPISODE:
            self._log(level, f"{_shown(name)}: {message}")
        self._faults[name][kind] = _Fault(level, message, self._uptime, self._uptime + lasting)

    def look(self, now: int, uptime: float) -> None:
        """Look for silence. `uptime` is in seconds, on a clock that never stops."""
        self._uptime = uptime
        self._history.append((uptime, {topic: c.received for topic, c in self.topics.items()}))
        if now:
            self._clockless_since = None
        elif self._clockless_since is None:
            self._clockless_since = uptime
        elif uptime - self._clockless_since >= 1:
            level = ERROR if self._inputs.period else WARN
            self.flag(CLOCK, "none", level, "use_sim_time is set, but nothing has come on /clock")
        for name, sensor in self._inputs.sensors.items():
            if sensor.source and sensor.weight:
                self._look_for_silence(name, sensor.source.topic, now)

    def _look_for_silence(self, name: str, topic: str, now: int) -> None:
        sensor, silence = self._inputs.sensors[name], self._silence(name, now)
        if sensor.timeout:
            silent = self._is_stale(name, now)
        else:
            heard = self.topics[topic].received - self._before[topic]
            usual = (self.heard[name] - self._began) / heard if heard > 1 else 0
            silent = sensor.per_step != "hold" and silence > max(_QUIET, 10 * usual)
        if silent:
            level, word = (ERROR, "silent, so stale") if sensor.timeout else (WARN, "silent")
            problem = f"{word}: no usable reading on {topic} for {silence / SECOND:.1f} s"
            self.flag(name, "silent", level, problem)

    def report(self, now: int) -> list[Status]:
        """Each channel and the clock, as of the last look."""
        statuses = [
            self._channel_status(name, topic, now)
            for topic, names in self._inputs.topics.items()
            for name in names
        ]
        clock = {"time": f"{now / SECOND:.3f}", "restarts": str(self.restarts)}
        return [*statuses, self._status(CLOCK, clock)]

    def _channel_status(self, name: str, topic: str, now: int) -> Status:
        counts, silence = self.topics[topic], self._silence(name, now)
        since, received = self._history[0]
        rate = (counts.received - received[topic]) / (self._uptime - since or 1.0)
        values = {
            "topic": topic,
            "rate": f"{rate:.1f}",
            "age": f"{silence / SECOND:.3f}",
            "received": str(counts.received),
            "late": str(counts.late),
            "early": str(counts.early),
            "set aside": str(self.aside[name]),
            "lost": str(counts.lost),
        }
        return self._status(name, values)

    def _status(self, name: str, values: dict[str, str]) -> Status:
        faults = [fault for fault in self._faults[name].values() if fault.until >= self._uptime]
        faults.sort(key=lambda fault: -fault.level)
        message = "; ".join(fault.message for fault in faults) or "OK"
        return Status(_shown(name), faults[0].level if faults else OK, message, values)
