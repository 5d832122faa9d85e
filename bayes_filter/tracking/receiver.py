"""What the filter and the localizer both do with the clock, and with a message as it comes."""

from typing import Any

from bayes_filter.model.inputs import SECOND, Inputs
from bayes_filter.stamps import MAX_DELAY, Message
from bayes_filter.tracking.freshness import Freshness
from bayes_filter.tracking.health import Health
from bayes_filter.tracking.streams import Stream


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
