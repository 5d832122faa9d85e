"""One topic's messages as they come: which are repeats or wild, and how old each one is."""

from bayes_filter.stamps import LOOP, Message, is_late, is_repeat, is_wild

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
