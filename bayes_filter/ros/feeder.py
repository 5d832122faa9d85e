"""From one topic's messages to the tracker's readings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bayes_filter.errors import BadReading
from bayes_filter.ros.messages import describe
from bayes_filter.ros.timers import NodeClock
from bayes_filter.signals import stamp_reader
from bayes_filter.tracking.faults import ERROR
from bayes_filter.tracking.tracker import Tracker


@dataclass
class Topic:
    """How to read one topic. The fields are the model file's keys of the same names."""

    name: str
    type: str
    stamp: str
    qos: dict[str, Any]
    readers: list[tuple[str, Callable[[Any], Any]]]  # each channel, and what gives its value


class Feeder:
    """A `Subscriber`'s listener."""

    def __init__(self, topic: Topic, tracker: Tracker, clock: NodeClock) -> None:
        self._name, self._readers = topic.name, topic.readers
        self._tracker, self._clock = tracker, clock
        self._stamp = stamp_reader(topic.type, describe, topic.stamp)
        self.patience = tracker.model.inputs.patience.get(topic.name)

    def hear(self, message: Any, waited: int) -> None:
        values = []
        for name, read in self._readers:
            try:
                values.append((name, read(message)))
            except BadReading as error:
                self._tracker.health.set_aside(name, str(error))
        self._tracker.receive(self._name, self._stamp(message), self._clock.now(), values, waited)

    def lose(self, count: int, why: str, level: int) -> None:
        self._tracker.health.lose(self._name, count, why, level)

    def complain(self, kind: str, problem: str) -> None:
        self._tracker.health.flag_topic(self._name, kind, ERROR, problem, lasting=1.0)
