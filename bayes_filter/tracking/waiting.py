"""Messages that wait for their step to end."""

from bisect import bisect_left, bisect_right, insort
from collections import Counter

from bayes_filter.tracking.health import Health
from bayes_filter.tracking.step import Event, by_stamp

MAX_WAITING = 200_000  # of one topic


class Waiting:
    def __init__(self, health: Health) -> None:
        self.events: list[Event] = []  # by their stamps
        self._health = health
        self._counts: Counter[str] = Counter()

    def add(self, event: Event) -> None:
        events, topic = self.events, event.topic
        if events and event.stamp < events[-1].stamp:
            insort(events, event, key=by_stamp)
        else:
            events.append(event)
        self._counts[topic] += 1
        if self._counts[topic] > MAX_WAITING:
            own = [other for other in events if other.topic == topic]
            self.remove(own[: len(own) // 2])
            self._health.lose(topic, len(own) // 2, "too many waited for a step to end")

    def remove(self, events: list[Event]) -> bool:
        """Whether any of them was waiting."""
        if gone := set(events).intersection(self.events):
            self.events = [event for event in self.events if event not in gone]
            self._counts.subtract(event.topic for event in gone)
        return bool(gone)

    def between(self, first: int, last: int) -> list[Event]:
        """Those with these stamps, or any in between."""
        start = bisect_left(self.events, first, key=by_stamp)
        return self.events[start : bisect_right(self.events, last, key=by_stamp)]

    def take(self, before: int | None = None) -> list[Event]:
        """Those stamped before that time, or all."""
        count = None if before is None else bisect_left(self.events, before, key=by_stamp)
        taken = self.events[:count]
        del self.events[:count]
        for event in taken:
            self._counts[event.topic] -= 1
        return taken
