"""How both nodes make their timers, subscriptions and publishers.

An executor may have picked a timer or a message to deliver before an earlier callback destroys
it, and then delivers it all the same. The callbacks given here are never called after that.
"""

from collections.abc import Callable, Iterable
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.subscription import Subscription
from rclpy.timer import Timer

from bayes_filter.ros import compat

# Depth 1, or a late subscriber would act on old messages before it got the newest.
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def create_timer(
    node: Node, seconds: float, callback: Callable[[], object], clock: Clock | None = None
) -> Timer:
    """By default it runs on the node's clock."""

    def call_unless_destroyed() -> None:
        if timer in node.timers:
            callback()

    group = _UnlessDestroyed(node.default_callback_group, lambda: node.timers)
    timer = node.create_timer(seconds, call_unless_destroyed, group, clock)
    return timer


def steady_timer(node: Node, seconds: float, callback: Callable[[], object]) -> Timer:
    """A timer that fires even while simulation time stands still."""
    return create_timer(node, seconds, callback, Clock(clock_type=ClockType.STEADY_TIME))


def subscribe(
    node: Node,
    message_type: type,
    topic: str,
    callback: Callable[[Any], object],
    qos: QoSProfile | int,
    *,
    raw: bool = False,
) -> Subscription:
    def call_unless_destroyed(message: Any) -> None:
        if subscription in node.subscriptions:
            callback(message)

    subscription = node.create_subscription(
        message_type,
        topic,
        call_unless_destroyed,
        qos,
        callback_group=_UnlessDestroyed(node.default_callback_group, lambda: node.subscriptions),
        event_callbacks=compat.SubscriptionEventCallbacks(use_default_callbacks=False),
        raw=raw,
    )
    return subscription


def advertise(node: Node, message_type: type, name: str, qos: QoSProfile | int) -> Publisher:
    """A publisher of `~/name`."""
    quiet = compat.PublisherEventCallbacks(use_default_callbacks=False)
    return node.create_publisher(message_type, f"~/{name}", qos, event_callbacks=quiet)


class _UnlessDestroyed(CallbackGroup):  # type: ignore[misc]
    """Acts as `group`, but lets an executor begin only on an entity that is still `living`.

    Humble's MultiThreadedExecutor would otherwise die as it takes from a destroyed one, before any
    callback. EventsExecutor asks no group, so the callbacks check too.
    """

    def __init__(self, group: CallbackGroup, living: Callable[[], Iterable[object]]) -> None:
        super().__init__()
        self._group, self._living = group, living

    def add_entity(self, entity: object) -> None:
        super().add_entity(entity)
        self._group.add_entity(entity)

    def can_execute(self, entity: object) -> bool:
        return bool(self._group.can_execute(entity))

    def beginning_execution(self, entity: object) -> bool:
        if not self._group.beginning_execution(entity):
            return False
        # Only now, when no other callback of the group is running, is the answer sure to hold.
        if entity in self._living():
            return True
        self._group.ending_execution(entity)
        return False

    def ending_execution(self, entity: object) -> None:
        self._group.ending_execution(entity)
