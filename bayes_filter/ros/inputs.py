"""Subscriptions that turn messages into values, and follow their publishers' QoS."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from rclpy.exceptions import InvalidTopicNameException
from rclpy.impl.implementation_singleton import rclpy_implementation as _rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from bayes_filter.errors import BadReading, ModelError, quote
from bayes_filter.model.inputs import Inputs
from bayes_filter.modelfile.document import Entry
from bayes_filter.modelfile.loading import channel_entry
from bayes_filter.ros.messages import describe, message_class
from bayes_filter.signals.fields import stamp_reader
from bayes_filter.tracking.health import ERROR
from bayes_filter.tracking.tracker import Tracker

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

DEPTH = 16_384  # messages that may queue on one topic


@dataclass
class Topic:
    """How to read one topic, checked against its message type."""

    name: str
    type: str
    readers: list[tuple[str, Callable[[Any], Any]]]
    qos: dict[str, Any]


def plan_topics(node: Any, inputs: Inputs, root: Entry) -> list[Topic]:
    """Find all that could be wrong with the model's topics, before anything is changed."""
    topics: dict[str, Topic] = {}
    for name, channel in inputs.channels.items():
        if not (source := channel.source):
            continue
        entry, subject = channel_entry(root, name), f"sensor {quote(name)}: "
        with entry.follow(["type"]).blame(subject):
            if not source.type:
                raise ModelError("the node needs its 'type', such as std_msgs/msg/Bool")
            message_class(source.type)
            topic = topics.setdefault(source.topic, Topic(source.topic, source.type, [], {}))
            if topic.type != source.type:
                raise ModelError(f"another sensor reads {topic.name} as a {topic.type}")
        with entry.follow(["field"]).blame(subject):
            topic.readers.append((name, channel.reader(source.type, describe)))
        try:
            node.resolve_topic_name(source.topic)
        except (RuntimeError, ValueError, InvalidTopicNameException):
            raise entry["topic"].error(f"{quote(source.topic)} is not a valid topic name") from None
        if any(topic.qos.setdefault(key, value) != value for key, value in source.qos.items()):
            raise entry["qos"].error(f"another sensor asks for other QoS on {topic.name}")
    return list(topics.values())


class Quality(NamedTuple):
    reliable: bool
    latched: bool


class Subscriber:
    def __init__(self, node: Any, topic: Topic, tracker: Tracker, now: Callable[[], int]) -> None:
        self._node, self._topic, self._tracker, self._now = node, topic, tracker, now
        self._stamp = stamp_reader(topic.type, describe)
        self._counts = tracker.health.topics[topic.name]
        self._unheard_at = self._counts.received  # the count when its publishers last were none
        self._resolved = node.resolve_topic_name(topic.name)
        self._subscribe(self._choose(self._publishers(), may_latch=True))

    def look(self) -> None:
        """Follow the publishers, and collect what the middleware knows to be lost."""
        if self._losses and (status := self._losses.take_event()) and status.total_count_change:
            why = "the link or a queue dropped them"
            self._tracker.health.lose(self._topic.name, status.total_count_change, why)
        if not (publishers := self._publishers()):
            self._unheard_at = self._counts.received
        # Latching now would bring again what has already been counted.
        may_latch = self._quality.latched or self._counts.received == self._unheard_at
        if (quality := self._choose(publishers, may_latch)) != self._quality:
            self.close()
            self._subscribe(quality)

    def close(self) -> None:
        if self._losses:
            self._losses.destroy_when_not_in_use()
        self._node.destroy_subscription(self._subscription)

    def _receive(self, message: Any) -> None:
        values = []
        for name, read in self._topic.readers:
            try:
                values.append((name, read(message)))
            except BadReading as error:
                self._tracker.health.set_aside(name, str(error))
        self._tracker.receive(self._topic.name, self._stamp(message), self._now(), values)

    def _publishers(self) -> list[Quality]:
        offers = []
        for info in self._node.get_publishers_info_by_topic(self._resolved):
            if info.topic_type != self._topic.type:
                self._flag("type", f"is published as {info.topic_type}, not {self._topic.type}")
                continue
            reliable = info.qos_profile.reliability != ReliabilityPolicy.BEST_EFFORT
            latched = info.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
            offers.append(Quality(reliable, latched))
        return offers

    def _choose(self, publishers: list[Quality], may_latch: bool) -> Quality:
        reliable = all(each.reliable for each in publishers)
        latched = all(each.latched for each in publishers)
        wishes = self._topic.qos
        quality = Quality(
            wishes.get("reliability", reliable) in ("reliable", True),
            wishes.get("durability", latched and may_latch and bool(publishers))
            in ("transient_local", True),
        )
        if quality.reliable > reliable or quality.latched > latched:
            self._flag("qos", "has a publisher that offers less than the model's 'qos' asks for")
        return quality

    def _flag(self, kind: str, problem: str) -> None:
        self._tracker.health.flag_topic(
            self._topic.name, kind, ERROR, f"{self._resolved} {problem}", 1
        )

    def _subscribe(self, quality: Quality) -> None:
        self._quality = quality
        profile = QoSProfile(
            depth=self._topic.qos.get("depth", DEPTH),
            reliability=ReliabilityPolicy["RELIABLE" if quality.reliable else "BEST_EFFORT"],
            durability=DurabilityPolicy["TRANSIENT_LOCAL" if quality.latched else "VOLATILE"],
        )
        self._subscription = self._node.create_subscription(
            message_class(self._topic.type),
            self._topic.name,
            self._receive,
            profile,
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
        )
        # Polled, because EventsExecutor can crash when an event callback's subscription goes.
        self._losses = None
        handle = getattr(_rclpy, "EventHandle", None) or _rclpy.QoSEvent
        lost = _rclpy.rcl_subscription_event_type_t.RCL_SUBSCRIPTION_MESSAGE_LOST
        with suppress(_rclpy.UnsupportedEventTypeError), self._subscription.handle:
            self._losses = handle(self._subscription.handle, lost)
