"""One topic's messages as they come: which are repeats or wild, and how old each one is."""

from bayes_filter.stamps import Message, is_late, is_repeat, is_wild

_DRIFT = 1000  # the sender's clock may lose one part in this many without its messages ageing


class Stream:
    """A sender's stamps may be on any clock, as an old bag's are. So a message counts as new on
    arrival if it came as promptly as any has, and is older by however much longer it took.
    """

    def __init__(self) -> None:
        self._original: Message | None = None  # what a frozen driver would repeat
        self.start_over()

    def start_over(self) -> None:
        """Either clock has jumped, so the stamps and lags so far say nothing."""
        self._before: Message | None = None
        self._last: Message | None = None
        self._least_lag: int | None = None  # of arrival behind stamp
        self.newest_stamp = 0

    def repeats(self, message: Message) -> bool:
        return self._original is not None and is_repeat(self._original, message)

    def shows_last_wild(self, message: Message, max_delay: int) -> bool:
        """Whether this message shows the stamp of the one before it to have been a fault."""
        before, last = self._before, self._last
        if not (before and last) or abs(message.stamp - last.stamp) <= max_delay:
            return False
        stamps, arrivals, _ = zip(before, last, message, strict=True)
        if wild := bool(is_wild(stamps, arrivals, max_delay)):
            self._before, self._last, self.newest_stamp = None, before, before.stamp
        return wild

    def add(self, message: Message, max_delay: int) -> int:
        """Take a stamped message that is no repeat, and give its age on arrival."""
        before, last, least = self._before, self._last, self._least_lag
        if before and last and is_late(max(last.stamp, message.stamp), before.stamp, max_delay):
            least = self._least_lag = None  # the sender's clock has been set back
        # A stamp may be wild, so it sets the standard only once the next has gone on from it.
        if last and not is_late(message.stamp, last.stamp, max_delay if least is None else 0):
            lag = last.arrival - last.stamp
            drift = max(0, message.arrival - last.arrival) // _DRIFT
            least = self._least_lag = lag if least is None else min(lag, least + drift)
        self.newest_stamp = max(self.newest_stamp, message.stamp)
        self._before, self._last, self._original = last, message, message
        return 0 if least is None else max(0, message.arrival - message.stamp - least)
