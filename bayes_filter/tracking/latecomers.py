"""Messages that were refused as late. They are kept in case the filter's time was wrong."""

from collections import deque

from bayes_filter.tracking.health import Health
from bayes_filter.tracking.step import Event

_MOST_KEPT = 20_000


class Latecomers:
    """They may begin a new pass of a bag, or have seemed late only beside a wild stamp."""

    def __init__(self, health: Health) -> None:
        self._health = health
        self.events: deque[Event] = deque(maxlen=_MOST_KEPT)  # as they came

    def refuse(self, event: Event, time: int) -> None:
        self._health.refuse(event.topic, event.stamp - time)
        self.events.append(event)

    def forget(self, arrived_before: int) -> None:
        while self.events and self.events[0].arrival < arrived_before:
            self.events.popleft()

    def take_back(self) -> list[Event]:
        """All of them, since they turn out not to have been late."""
        events = list(self.events)
        self.events.clear()
        for event in events:
            self._health.withdraw_refusal(event.topic)
        return events
