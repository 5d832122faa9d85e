"""How old each message is, and which sensors are fresh, whatever the clocks do."""

from collections.abc import Mapping
from typing import Any

from bayes_filter.model.channels import SECOND
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.stamps import LOOP, MAX_DELAY, Message, is_late, is_repeat, is_wild
from bayes_filter.online.health import Health

_DRIFT = 1000  # the sender's clock may lose one part in this many without its messages ageing


class Stream:
    """A sender's stamps may be on any clock, as an old bag's are, so they do not give an age.

    But the *lag*, arrival minus stamp, is steady while all is well. A message with the least lag
    so far counts as new on arrival. Any other is older by its extra lag.
    """

    def __init__(self) -> None:
        self._original: Message | None = None  # what a frozen driver would repeat
        self.start_over()

    def start_over(self) -> None:
        """Either clock has jumped, so the stamps and lags so far say nothing."""
        self._before: Message | None = None
        self._last: Message | None = None
        self._least_lag: int | None = None
        self._newest_stamp = 0
        self._behind = 0  # stamps in a row that were older than the newest
        self._set_back = 0  # how much the lag grew at the first of them
        self._has_rebooted = False  # whether the first was far older, and came after a silence

    def repeats(self, message: Message) -> bool:
        return self._original is not None and is_repeat(self._original, message)

    def shows_last_wild(self, message: Message, max_delay: int) -> bool:
        """Whether this message shows the stamp of the one before it to have been a fault."""
        before, last = self._before, self._last
        if not (before and last) or abs(message.stamp - last.stamp) <= max_delay:
            return False
        stamps, arrivals, _ = zip(before, last, message, strict=True)
        if wild := bool(is_wild(stamps, arrivals, max_delay)):
            self._before, self._last, self._newest_stamp = None, before, before.stamp
        return wild

    def add(self, message: Message, max_delay: int, simulated: bool = False) -> int:
        """Take a stamped message that is no repeat, and give its age on arrival."""
        stamp, arrival, _ = message
        if stamp < self._newest_stamp:
            self._fall_behind(message, max_delay)
        elif stamp > self._newest_stamp:
            self._newest_stamp = stamp
            if self._behind:
                self._catch_up()
        last, least = self._last, self._least_lag
        self._before, self._last, self._original = last, message, message
        if last is None:
            return 0
        lag = last.arrival - last.stamp
        if simulated and lag < 0:  # no message is from the future, so /clock was slow to come
            lag = 0
        # The last stamp may have been wild, so its lag counts only now that this one follows it.
        if stamp >= last.stamp:
            drift = max(0, arrival - last.arrival) // _DRIFT
            least = self._least_lag = lag if least is None else min(lag, least + drift)
        elif least is None:
            least = arrival - stamp if is_late(stamp, last.stamp, max_delay) else lag
        return max(0, arrival - stamp - least)

    def is_newest(self, stamp: int) -> bool:
        """Whether the sender has said nothing since its message with this stamp."""
        if self._behind and self._has_rebooted and self._last:
            return stamp == self._last.stamp
        return stamp >= self._newest_stamp

    def _fall_behind(self, message: Message, max_delay: int) -> None:
        """The message was overtaken, or the sender's clock has been set back."""
        assert self._last
        is_far_behind = is_late(message.stamp, self._newest_stamp, max_delay)
        if not self._behind:
            silence = message.arrival - self._last.arrival
            self._set_back = silence + self._last.stamp - message.stamp
            self._has_rebooted = is_far_behind and silence > max_delay
        self._behind += 1
        if is_far_behind and self._behind >= LOOP:
            self.start_over()
            self._newest_stamp = message.stamp

    def _catch_up(self) -> None:
        """The stamps went back, and have now passed where they were.

        If they used to be ahead of our clock, the sender's has been put right, so the extra lag
        is forgiven. Any other lag may be a real delay.
        """
        if self._behind > 1 and (least := self._least_lag or 0) < 0:
            self._least_lag = min(least + self._set_back, 0)
        self._behind = 0


_LEAP = 1 << 62  # nanoseconds; longer than any timeout


class Freshness:
    """Keeps a clock of its own, `now`, which runs with the node's clock.

    When the node's clock jumps, nobody can say how old the readings are. This clock then leaps
    past every timeout, so they are all stale.

    `expiries` holds the last moment, on this clock, at which each sensor's newest reading is fresh.
    """

    def __init__(self, timeouts: Mapping[str, int]) -> None:
        self._timeouts = timeouts
        self.now = self._node_time = 0

    def follow(self, node_time: int) -> None:
        """The node's time is 0 until simulation time begins. Nothing is fresh until then."""
        passed = node_time - self._node_time
        self.now += passed if passed >= 0 and self._node_time else _LEAP
        self._node_time = node_time

    def distrust(self) -> None:
        self.now += _LEAP

    def go_on_from(self, other: "Freshness") -> None:
        self.now, self._node_time = other.now, other._node_time

    def stale(self, expiries: Mapping[str, int]) -> list[str]:
        stale = []
        for name in self._timeouts:
            if not (self._node_time and name in expiries and expiries[name] >= self.now):
                stale.append(name)
        return stale

    def time_left(self, expiries: Mapping[str, int]) -> int:
        """Nanoseconds until a sensor may next turn stale.

        One that is stale now could recover at once, and be stale again a timeout later.
        """
        stale = set(self.stale(expiries))
        return min(
            timeout if name in stale else expiries[name] + 1 - self.now
            for name, timeout in self._timeouts.items()
        )


class Receiver:
    """Counts each topic's messages, spots a frozen driver, and works out how old a message is.

    It is handed the node's time, in nanoseconds. That is 0 until simulation time begins.
    """

    def __init__(self, inputs: Inputs, health: Health, max_delay: float = MAX_DELAY) -> None:
        self.health, self.freshness = health, Freshness(inputs.timeouts)
        self.streams = {topic: Stream() for topic in inputs.topics}
        self.max_delay = round(max_delay * SECOND)
        self.simulated = False  # whether the clock is simulation time
        self.now = 0

    def follow(self, now: int) -> None:
        """Take note of the time."""
        self.freshness.follow(now)
        was = self.now
        if now >= was > 0:
            self.now = now
        elif now > was:
            self.now = now
            self._clock_began()
        # After a small adjustment of the wall clock, `self.now` waits for it to catch up.
        elif now < was and (self.simulated or was - now > self.max_delay):
            self.now = now
            self._clock_went_back(was)

    def clock_jumped(self) -> None:
        """Ages cannot be told across a jump."""
        self.freshness.distrust()
        for stream in self.streams.values():
            stream.start_over()

    def _admit(self, topic: str, stamp: int, now: int, content: Any, age: int) -> int | None:
        """When a message was made, on the clock of `freshness`. None if it is a repeat.

        `stamp` is 0 if it has none. `age` is how old it is already known to be.
        """
        self.follow(now)
        self.health.topics[topic].received += 1
        if stamp:
            stream, message = self.streams[topic], Message(stamp, now, content)
            if stream.repeats(message):
                self.health.note_repeat(topic)
                return None
            if stream.shows_last_wild(message, self.max_delay):
                self._last_was_wild(topic, stamp)
            age = max(age, stream.add(message, self.max_delay, self.simulated))
        if age:
            self.health.note_age(topic, age)
        return self.freshness.now - age

    def _clock_began(self) -> None:
        self.health.begin(self.now)
        self.clock_jumped()

    def _clock_went_back(self, was: int) -> None:
        self.health.begin(self.now)
        self.clock_jumped()

    def _last_was_wild(self, topic: str, next_stamp: int) -> None:
        """Called when a topic's next stamp shows that its last one was a fault."""
