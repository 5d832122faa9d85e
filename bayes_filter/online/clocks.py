"""How old each message is, whatever the clocks do. The filter and the localizer both ask here.

Times are integer nanoseconds.
"""

from __future__ import annotations

from bayes_filter.model.channels import SECOND
from bayes_filter.model.stamps import FAR, LOOP, MAX_DELAY, Message, is_late, is_repeat, is_wild
from bayes_filter.model.steps import NEVER
from bayes_filter.online.health import Health

_DRIFT = 1000  # another clock may lose one part in this many without its messages ageing
_BURST = SECOND // 20  # a latched publisher's old messages all come within this


class Monitor:
    """Follows the node's clock, counts each topic's messages, and says when each was captured.

    The node's time is 0 until simulation time begins. Capture times are on a clock of its own,
    `elapsed`, which runs with the node's. When that jumps, nobody can say how old the readings
    are. `elapsed` then leaps past every timeout, so they are all stale.
    """

    def __init__(self, health: Health, max_delay: float = MAX_DELAY) -> None:
        self.health = health
        self.senders = {topic: SenderClock(health.timeouts.get(topic)) for topic in health.topics}
        self.max_delay = round(max_delay * SECOND)
        self.simulated = False  # whether the clock is simulation time
        self.now = self.elapsed = self._last_told = 0

    def follow(self, now: int) -> None:
        """Take note of the node's time."""
        passed = now - self._last_told
        self.elapsed += passed if passed >= 0 and self._last_told else NEVER
        self._last_told, was = now, self.now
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
        self.elapsed += NEVER
        for sender in self.senders.values():
            sender.start_over()

    def admit(self, topic: str, stamp: int, now: int, content: object, waited: int) -> int | None:
        """A message's capture time, or None if it is a frozen driver's repeat.

        `stamp` is 0 if it has none. `waited` is how long it may have queued in this node.
        """
        self.follow(now)
        self.health.topics[topic].received += 1
        age: int | None = waited
        if stamp:
            sender, message = self.senders[topic], Message(stamp, now, content)
            if sender.repeats(message):
                self.health.note_repeat(topic)
                return None
            if sender.shows_last_wild(message, self.max_delay):
                self._last_was_wild(topic, stamp)
            age = sender.age(message, waited, self.max_delay, self.simulated)
        if age is None:
            return self.elapsed - NEVER
        if age:
            self.health.note_age(topic, age, is_stamped=age != waited)
        return self.elapsed - age

    def is_fresh(self, name: str, captured: int | None) -> bool:
        """Whether a reading that was captured then is within its part's timeout."""
        timeout = self.health.parts[name].timeout or NEVER
        return captured is not None and self.now > 0 and self.elapsed <= captured + timeout

    def go_on_from(self, other: Monitor) -> None:
        """Take over another's clocks, so that its capture times hold here too."""
        self.simulated = other.simulated
        self.follow(other.now)
        self.elapsed, self._last_told = other.elapsed, other._last_told
        for topic in self.senders.keys() & other.senders.keys():
            other.senders[topic].timeout = self.senders[topic].timeout
            self.senders[topic] = other.senders[topic]

    def _clock_began(self) -> None:
        self.health.begin(self.now)
        self.clock_jumped()

    def _clock_went_back(self, was: int) -> None:
        self.health.begin(self.now)
        self.clock_jumped()

    def _last_was_wild(self, topic: str, next_stamp: int) -> None:
        """Called when a topic's next stamp shows that its last one was a fault."""


class SenderClock:
    """What one topic's stamps say. A message's age is its *lag*: arrival minus stamp.

    Stamps that are ahead, or over a minute behind as an old bag's are, are on another clock. The
    least lag so far is then taken for that clock's offset, so the age is the growth in lag.
    """

    def __init__(self, timeout: int | None) -> None:
        self.timeout = timeout
        self._original: Message | None = None  # what a frozen driver would repeat
        self.start_over()

    def start_over(self) -> None:
        """Either clock has jumped, so the stamps and lags so far say nothing."""
        self._first: Message | None = None
        self._before: Message | None = None
        self._last: Message | None = None
        self._least_lag: int | None = None
        self._is_running = False  # whether the stamps have been seen to advance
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

    def age(self, message: Message, waited: int, max_delay: int, simulated: bool) -> int | None:
        """Take a stamped message that is no repeat. None means that its age cannot be told.

        Only a stamp on the node's own clock can show a message to be newer than `waited`.
        """
        stamp, arrival, _ = message
        if stamp < self._newest_stamp:
            self._fall_behind(message, max_delay)
        elif stamp > self._newest_stamp:
            self._newest_stamp = stamp
            if self._behind:
                self._catch_up()
        # The last stamp may have been wild, so its lag counts only now that this one follows it.
        if self._last and stamp >= self._last.stamp:
            self._note_lag(self._last, arrival, simulated)
        self._before, self._last, self._original = self._last, message, message

        lag, least = arrival - stamp, self._least_lag
        if lag > FAR and (least is None or least > FAR):
            return self._age_far_behind(message, waited)
        age = lag - least if least and least < 0 else lag
        return age if lag >= 0 else max(age, waited)

    def is_newest(self, stamp: int) -> bool:
        """Whether the sender has said nothing since its message with this stamp."""
        if self._behind and self._has_rebooted and self._last:
            return stamp == self._last.stamp
        return stamp >= self._newest_stamp

    def _note_lag(self, message: Message, now: int, simulated: bool) -> None:
        lag, least = message.arrival - message.stamp, self._least_lag
        if simulated and lag < 0:  # no message is from the future, so /clock was slow to come
            lag = 0
        if least is None or lag <= least:
            self._least_lag = lag
        elif lag - least <= (self.timeout or NEVER):  # a delay that is too long never wears off
            self._least_lag = min(lag, least + max(0, now - message.arrival) // _DRIFT)

    def _age_far_behind(self, message: Message, waited: int) -> int | None:
        """Until the stamps are seen to advance, they may be as old as they look."""
        first = self._first = self._first or message
        is_later = message.arrival - waited >= first.arrival + _BURST
        self._is_running |= is_later and message.stamp > first.stamp
        if not self._is_running or self._least_lag is None:
            self._first = min(first, message, key=lambda each: each.stamp)
            return None
        return max(message.arrival - message.stamp - self._least_lag, waited)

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


class HoldUps:
    """The gaps in a node's own running, on a steady clock.

    Not every middleware says when a message came, and none can if the whole process was stopped.
    So whatever comes out of one just after a gap may have been sent as that gap began.
    """

    def __init__(self, shortest: int, now: int) -> None:
        self._shortest, self._ran = shortest, now
        self._gaps: list[tuple[int, int]] = []  # when each began, and until when it has effect

    def note_running(self, now: int) -> None:
        """Call this more often than the `shortest` gap."""
        if (gap := now - self._ran) > self._shortest:
            # The middleware needs time to catch up too, and more after a longer gap.
            self._gaps = [*self._gaps[-9:], (self._ran, now + min(gap // 2, SECOND))]
        elif self._gaps and now > self._gaps[-1][1] + FAR:
            self._gaps = []
        self._ran = now

    def waited(self, now: int, known: int) -> int:
        """How long a message may have waited, if it is `known` to have waited that long."""
        self.note_running(now)
        for began, until in self._gaps:
            if began < now - known <= until:
                return now - began
        return known
