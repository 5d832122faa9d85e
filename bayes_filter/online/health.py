"""What each topic has been doing, and what is wrong with it. Times are nanoseconds."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bayes_filter.model.channels import SECOND
from bayes_filter.model.stamps import FAR, LOOP, ONE_CLOCK
from bayes_filter.model.steps import NO_STD

OK, WARN, ERROR = 0, 1, 2
CLOCK, MODEL, OBJECTS = "\0clock", "\0model", "\0objects"  # no sensor can have these names
PASSING = 5.0  # seconds for which a passing fault stays in the report

_EPISODE = 30.0  # a fault that comes back within this many seconds is not logged again
_QUIET = 3 * SECOND  # with no timeout, silence shows after this or ten usual intervals
_FEW = 6  # messages; so few show no pattern
_NO_CLOCK = "use_sim_time is set, but nothing has come on /clock"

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
    """The present faults of a node's parts. Each is logged once."""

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


class Watched(NamedTuple):
    """A part that has a status of its own, such as a sensor. Several may share a topic."""

    topic: str | None
    timeout: int | None = None
    is_steady: bool = False  # whether its silence is worth a warning, though it has no timeout
    inputs: frozenset[str] = frozenset()  # the parts that it is worked out from


@dataclass
class TopicCounts:
    received: int = 0
    late: int = 0
    early: int = 0
    repeats: int = 0
    lost: int = 0
    refused_in_a_row: int = 0


class Health:
    """`log(level, text)` hears of each fault once. `now` is the node's clock."""

    def __init__(self, parts: Mapping[str, Watched], log: Log = lambda *_: None) -> None:
        self.parts, self.faults = parts, Faults(log)
        self.needs_clock = False  # whether nothing at all can be done without one
        self.clock_advice = ""  # what else will do where clocks cannot be synchronised
        self.aside: Counter[str] = Counter()
        self.restarts = 0
        self.objects: Mapping[str, int] = {}  # counts, if the model has objects
        self.timeouts: dict[str, int] = {}  # each topic's shortest
        self._readers: dict[str, list[str]] = {}  # each topic's parts
        for name, (topic, timeout, *_) in parts.items():
            if topic:
                self._readers.setdefault(topic, []).append(name)
                if timeout:
                    self.timeouts[topic] = min(timeout, self.timeouts.get(topic, timeout))
        self.topics = {topic: TopicCounts() for topic in self._readers}
        self._received: deque[tuple[float, dict[str, int]]] = deque(maxlen=25)  # at each poll
        self._clockless_since: float | None = None
        self._stale_since: dict[str, int] = {}
        self.begin(0)

    def max_queue_age(self, topic: str) -> int | None:
        """How long a message may wait to be read, so that it is still fresh then."""
        return self.timeouts[topic] // 2 if topic in self.timeouts else None

    # What happened

    def begin(self, now: int) -> None:
        """Silence is counted from here."""
        self._began = now
        self._received_before = {topic: counts.received for topic, counts in self.topics.items()}
        self._heard = dict.fromkeys(self.parts, now)  # each one's last usable reading

    def accept(self, topic: str, names: Iterable[str], arrival: int) -> None:
        """A message's stamp is good, and it holds a usable reading for each of these parts."""
        self.topics[topic].refused_in_a_row = 0
        for name in names:
            if arrival > self._heard[name]:
                self._heard[name] = arrival

    def set_aside(self, name: str, problem: str, count: int = 1) -> None:
        self.aside[name] += count
        topic = self.parts[name].topic
        if problem != NO_STD:
            self.faults.flag(name, "set aside", WARN, f"reading set aside: {problem}", PASSING)
        elif topic and 2 * self.aside[name] > self.topics[topic].received > _FEW:
            self.faults.flag(name, "no std", ERROR, problem, PASSING)

    def lose(self, topic: str, count: int, why: str, level: int = WARN) -> None:
        self.topics[topic].lost += count
        self.flag_topic(topic, f"lost {level}", level, f"messages lost: {why}")

    def note_repeat(self, topic: str) -> None:
        self.topics[topic].repeats += 1
        problem = "a message repeats the one before, stamp and all; is the driver frozen?"
        self.flag_topic(topic, "repeat", WARN, problem)

    def note_age(self, topic: str, age: int, *, is_stamped: bool = True) -> None:
        """A message was already this old when the node read it."""
        if 2 * age <= (timeout := self.timeouts.get(topic, 2 * age)):
            return
        problem = (
            f"behind: its messages are {age / SECOND:.3g} s old when they are read, and its "
            f"timeout is {timeout / SECOND:g} s. "
        )
        if is_stamped:
            problem += (
                "Either they are delayed, or the sender's clock is behind this node's. If so, "
                f"synchronise the clocks{self.clock_advice}. For a bag that is paused, slowed or "
                "under a minute old, set use_sim_time"
            )
        else:
            problem += "This node has been held up, or cannot keep up"
        level = ERROR if age > timeout else WARN
        self.flag_topic(topic, f"behind {level}", level, problem, lasting=1.0)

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
            problem = f"{word}: a message stamped {gap} is beyond max_delay"
            self.flag_topic(topic, word, WARN, problem)

    def withdraw_refusal(self, topic: str) -> None:
        """A message that was refused as late turns out not to have been."""
        self.topics[topic].late -= 1
        for name in self._readers[topic]:
            self.faults.withdraw(name, "late", "clock")

    def note_restart(self, why: str = "time went back, as when a bag loops") -> None:
        self.restarts += 1
        self.faults.flag(CLOCK, "restart", WARN, f"restarted from the prior: {why}", PASSING)

    def flag_topic(
        self, topic: str, kind: str, level: int, message: str, lasting: float = PASSING
    ) -> None:
        self.faults.flag_all(self._readers[topic], kind, level, message, lasting)

    # What did not happen

    def poll(self, now: int, uptime: float, stale: Collection[str]) -> None:
        """Look for silence. `uptime` is in seconds, on a clock that never stops."""
        self.faults.uptime = uptime
        self._stale_since = {name: min(now, self._stale_since.get(name, now)) for name in stale}
        self._received.append((uptime, {topic: c.received for topic, c in self.topics.items()}))
        if now:
            self._clockless_since = None
        elif self._clockless_since is None:
            self._clockless_since = uptime
        elif uptime - self._clockless_since >= 1:
            self.faults.flag(CLOCK, "none", ERROR if self.needs_clock or stale else WARN, _NO_CLOCK)
            for name in stale:
                self.faults.flag(name, "no clock", ERROR, f"stale: {_NO_CLOCK}")
        for name, part in self.parts.items():
            if name in stale:
                self._explain_staleness(name, part, now)
            elif part.topic and part.is_steady:
                heard = self.topics[part.topic].received - self._received_before[part.topic]
                usual = (self._heard[name] - self._began) / heard if heard > 1 else 0
                if now - self._heard[name] > max(_QUIET, 10 * usual):
                    self.faults.flag(name, "silent", WARN, f"silent: {self._silence(name, now)}")

    def _explain_staleness(self, name: str, part: Watched, now: int) -> None:
        timeout = part.timeout or max(self.timeouts.values(), default=0)
        if part.topic and now - self._heard[name] > timeout:
            self.faults.flag(name, "silent", ERROR, f"silent, so stale: {self._silence(name, now)}")
        elif now - self._stale_since[name] <= timeout:
            return  # all are stale at first, which is no fault
        elif not part.inputs:
            why = "no fresh reading has counted" if part.topic else "it has no 'topic'"
            self.faults.flag(name, "stale", ERROR, f"stale: {why}")
        elif part.inputs.isdisjoint(self._stale_since):  # otherwise the fault is its input's
            problem = "stale: its 'value' is never usable, or its inputs never share a step"
            self.faults.flag(name, "stale", ERROR, problem)

    def _silence(self, name: str, now: int) -> str:
        seconds = (now - self._heard[name]) / SECOND
        return f"no usable reading on {self.parts[name].topic} for {seconds:.1f} s"

    # The report

    def report(self, now: int) -> list[Status]:
        """As of the last poll: each part that has a topic or a timeout, and the clock."""
        statuses = [
            self.faults.status(name, self._figures(name, now))
            for name, part in self.parts.items()
            if part.topic or part.timeout
        ]
        if (model := self.faults.status(MODEL, {})).level:
            statuses.append(model)
        if self.objects:
            statuses.append(
                self.faults.status(OBJECTS, {k: str(n) for k, n in self.objects.items()})
            )
        clock = {"time": f"{now / SECOND:.3f}", "restarts": str(self.restarts)}
        return [*statuses, self.faults.status(CLOCK, clock)]

    def _figures(self, name: str, now: int) -> dict[str, str]:
        is_stale = name in self._stale_since
        figures = {"stale": str(is_stale).lower(), "set aside": str(self.aside[name])}
        if not (topic := self.parts[name].topic):
            return figures
        counts, (since, received) = self.topics[topic], self._received[0]
        rate = (counts.received - received[topic]) / (self.faults.uptime - since or 1.0)
        return {
            "topic": topic,
            "rate": f"{rate:.1f}",
            "age": f"{(now - self._heard[name]) / SECOND:.3f}",
            **{
                key: str(getattr(counts, key))
                for key in ("received", "late", "early", "repeats", "lost")
            },
            **figures,
        }
