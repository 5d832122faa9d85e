"""What each sensor has been doing, and what is wrong with it."""

from __future__ import annotations

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bayes_filter.model.channels import SECOND
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.stamps import FAR, LOOP, ONE_CLOCK
from bayes_filter.model.steps import NO_STD
from bayes_filter.online.step import Event
from bayes_filter.sensors import Kind

OK, WARN, ERROR = 0, 1, 2
CLOCK = "\0clock"  # no sensor can have this name
PASSING = 5.0  # seconds for which a passing fault stays in the report

_EPISODE = 30.0  # a fault that comes back within this many seconds is not logged again

Log = Callable[[int, str], None]  # takes a level and a line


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


class Faults:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._faults: dict[str, dict[str, _Fault]] = defaultdict(dict)
        self.uptime = 0.0  # seconds, on a clock that never stops

    def flag(self, name: str, kind: str, level: int, message: str, lasting: float = 0.0) -> None:
        """Note a fault of the part `name`. It takes the place of that part's last of its kind."""
        earlier = self._faults[name].get(kind)
        if earlier is None or self.uptime - earlier.seen > _EPISODE:
            self._log(level, f"{name.lstrip(CLOCK[0])}: {message}")
        self._faults[name][kind] = _Fault(level, message, self.uptime, self.uptime + lasting)

    def flag_all(
        self, names: Sequence[str], kind: str, level: int, message: str, lasting: float
    ) -> None:
        """Note a fault that several parts share. It is logged under the first."""
        self.flag(names[0], kind, level, message, lasting)
        for name in names[1:]:
            self._faults[name][kind] = self._faults[names[0]][kind]

    def withdraw(self, name: str, *kinds: str) -> None:
        own = self._faults[name]
        for kind in own.keys() & kinds:
            own[kind] = own[kind]._replace(until=-1.0)

    def status(self, name: str, values: dict[str, str]) -> Status:
        faults = [fault for fault in self._faults[name].values() if fault.until >= self.uptime]
        faults.sort(key=lambda fault: -fault.level)
        message = "; ".join(fault.message for fault in faults) or "OK"
        return Status(name.lstrip(CLOCK[0]), faults[0].level if faults else OK, message, values)


_QUIET = 3 * SECOND  # with no timeout, silence shows after this or ten usual intervals
_FEW = 6  # messages; so few show no pattern
_SURPRISED = 3.0  # mean bits; readings that fit the model average 1.44 at most


def _too_surprising(kind: Kind) -> float:
    """In mean bits. A healthy sensor can rest in one bin, and the more bins, the rarer each is."""
    return _SURPRISED if kind.logs is None else min(2 + 2 * math.log2(kind.logs.shape[1]), 9.0)


@dataclass
class TopicCounts:
    received: int = 0
    late: int = 0
    early: int = 0
    repeats: int = 0
    lost: int = 0
    refused_in_a_row: int = 0


class Health:
    """`log(level, text)` hears of each fault once. `now` is the node's clock, in nanoseconds."""

    def __init__(self, inputs: Inputs, log: Log = lambda *_: None) -> None:
        self._inputs, self.faults = inputs, Faults(log)
        self.topics = {topic: TopicCounts() for topic in inputs.topics}
        self.aside: Counter[str] = Counter()
        self.restarts = 0
        self._surprises = {name: deque[float](maxlen=30) for name in inputs.sensors}
        self._surprised = {n: _too_surprising(each.kind) for n, each in inputs.sensors.items()}
        self._history: deque[tuple[float, dict[str, int]]] = deque(maxlen=25)
        self._clockless_since: float | None = None
        self._stale: dict[str, int] = {}  # since when
        self.begin(0)

    def begin(self, now: int) -> None:
        """Silence is counted from here."""
        self._began = now
        self._before = {topic: counts.received for topic, counts in self.topics.items()}
        self._heard = dict.fromkeys(self._inputs.channels, now)  # each one's last usable reading

    def accept(self, event: Event) -> None:
        """A message's stamp is good, so its readings break their channels' silence."""
        self.topics[event.topic].refused_in_a_row = 0
        for name, _ in event.readings:
            if event.arrival > self._heard[name]:
                self._heard[name] = event.arrival

    def set_aside(self, name: str, problem: str, count: int = 1) -> None:
        self.aside[name] += count
        source = self._inputs.channels[name].source
        if problem != NO_STD:
            self.faults.flag(name, "set aside", WARN, f"reading set aside: {problem}", PASSING)
        elif source and 2 * self.aside[name] > self.topics[source.topic].received > _FEW:
            self.faults.flag(name, "no std", ERROR, problem, PASSING)

    def lose(self, topic: str, count: int, why: str, level: int = WARN) -> None:
        self.topics[topic].lost += count
        self.flag_topic(topic, f"lost {level}", level, f"messages lost: {why}")

    def note_repeat(self, topic: str) -> None:
        self.topics[topic].repeats += 1
        problem = "a message repeats the one before, stamp and all; is the driver frozen?"
        self.flag_topic(topic, "repeat", WARN, problem)

    def note_age(self, topic: str, age: int) -> None:
        """A message was already this old when the node read it."""
        if age > self._inputs.patience.get(topic, age):
            problem = (
                f"behind: its messages are {age / SECOND:.3g} s old when they are read. A queue is "
                "backing up, or the sender's clock is slow. For a bag that is paused or slowed, "
                "set use_sim_time"
            )
            self.flag_topic(topic, "behind", ERROR, problem, lasting=1.0)

    def refuse(self, topic: str, offset: int) -> None:
        """A message was dropped because its stamp was this far ahead of the filter's time."""
        counts = self.topics[topic]
        counts.late += offset <= 0
        counts.early += offset > 0
        counts.refused_in_a_row += 1
        word, way = ("early", "ahead") if offset > 0 else ("late", "behind")
        gap = f"{abs(offset) / SECOND:.4g} s {way}"
        never_used = counts.late + counts.early == counts.received and abs(offset) > FAR
        if counts.refused_in_a_row > LOOP or never_used:
            problem = f"on another clock, {gap}: {ONE_CLOCK}, or raise max_delay"
            self.flag_topic(topic, "clock", ERROR, problem)
        else:
            self.flag_topic(
                topic, word, WARN, f"{word}: a message stamped {gap} is beyond max_delay"
            )

    def withdraw_refusal(self, topic: str) -> None:
        """A message that was refused as late turns out not to have been."""
        self.topics[topic].late -= 1
        for name in self._inputs.topics[topic]:
            self.faults.withdraw(name, "late", "clock")

    def note_restart(self, why: str = "time went back, as when a bag loops") -> None:
        self.restarts += 1
        self.faults.flag(CLOCK, "restart", WARN, f"restarted from the prior: {why}", PASSING)

    def note_surprise(self, name: str, bits: float) -> None:
        recent = self._surprises[name]
        recent.append(min(bits, 10.0))  # one outlier is not a pattern
        if len(recent) >= 12 and (mean := sum(recent) / len(recent)) > self._surprised[name]:
            problem = f"the model keeps being surprised by its readings ({mean:.1f} bits each)"
            self.faults.flag(name, "surprise", WARN, problem, PASSING)

    def flag_topic(
        self, topic: str, kind: str, level: int, message: str, lasting: float = PASSING
    ) -> None:
        self.faults.flag_all(self._inputs.topics[topic], kind, level, message, lasting)

    def look(self, now: int, uptime: float, stale: Collection[str]) -> None:
        """Look for silence. `uptime` is in seconds, on a clock that never stops."""
        self.faults.uptime = uptime
        self._stale = {name: min(now, self._stale.get(name, now)) for name in stale}
        self._history.append((uptime, {topic: c.received for topic, c in self.topics.items()}))
        if now:
            self._clockless_since = None
        elif self._clockless_since is None:
            self._clockless_since = uptime
        elif uptime - self._clockless_since >= 1:
            level = ERROR if self._inputs.period or stale else WARN
            problem = "use_sim_time is set, but nothing has come on /clock"
            self.faults.flag(CLOCK, "none", level, problem)
        for name in self._inputs.observed:
            self._look_for_silence(name, now)

    def _look_for_silence(self, name: str, now: int) -> None:
        sensor, silence = self._inputs.observed[name], now - self._heard[name]
        topic = sensor.source.topic if sensor.source else None
        problem = f"no usable reading on {topic} for {silence / SECOND:.1f} s"
        if name in self._stale and name in self._inputs.value_timeouts:
            self._look_at_value(name, now)
        elif name in self._stale:
            timeout = sensor.timeout_ns or 0
            if topic and silence > timeout:
                self.faults.flag(name, "silent", ERROR, f"silent, so stale: {problem}")
            elif now - self._stale[name] > timeout:  # all are stale at first, which is no fault
                why = "no fresh reading has counted" if topic else "it has no 'topic'"
                self.faults.flag(name, "stale", ERROR, f"stale: {why}")
        elif topic and sensor.is_read and sensor.per_step != "hold" and not sensor.timeout:
            heard = self.topics[topic].received - self._before[topic]
            usual = (self._heard[name] - self._began) / heard if heard > 1 else 0
            if silence > max(_QUIET, 10 * usual):
                self.faults.flag(name, "silent", WARN, f"silent: {problem}")

    def _look_at_value(self, name: str, now: int) -> None:
        """A value is at fault only if what it rests on is not."""
        is_explained = not self._inputs.values.uses[name].isdisjoint(self._stale)
        if not is_explained and now - self._stale[name] > self._inputs.value_timeouts[name]:
            problem = "stale: its 'value' is never usable, or its inputs never share a step"
            self.faults.flag(name, "stale", ERROR, problem)

    def report(self, now: int) -> list[Status]:
        """Each channel that has a topic or a timeout, and the clock, as of the last look."""
        statuses = [
            self.faults.status(name, self._figures(name, now))
            for name, channel in self._inputs.channels.items()
            if channel.source or channel.timeout or name in self._inputs.value_timeouts
        ]
        clock = {"time": f"{now / SECOND:.3f}", "restarts": str(self.restarts)}
        return [*statuses, self.faults.status(CLOCK, clock)]

    def _figures(self, name: str, now: int) -> dict[str, str]:
        figures = {"stale": str(name in self._stale).lower(), "set aside": str(self.aside[name])}
        if not (source := self._inputs.channels[name].source):
            return figures
        counts, (since, received) = self.topics[source.topic], self._history[0]
        rate = (counts.received - received[source.topic]) / (self.faults.uptime - since or 1.0)
        return {
            "topic": source.topic,
            "rate": f"{rate:.1f}",
            "age": f"{(now - self._heard[name]) / SECOND:.3f}",
            **{
                key: str(getattr(counts, key))
                for key in ("received", "late", "early", "repeats", "lost")
            },
            **figures,
        }
