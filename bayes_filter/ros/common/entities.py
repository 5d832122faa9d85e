"""How both nodes make their timers, subscriptions and publishers.

An executor may have picked a timer or a message to deliver before an earlier callback destroys
it, and then delivers it all the same. The callbacks given here are never called after that.
"""

from collections.abc import Callable
from typing import Any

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

    timer = node.create_timer(seconds, call_unless_destroyed, clock=clock)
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

    quiet = compat.SubscriptionEventCallbacks(use_default_callbacks=False)
    subscription = node.create_subscription(
        message_type, topic, call_unless_destroyed, qos, event_callbacks=quiet, raw=raw
    )
    return subscription


def advertise(node: Node, message_type: type, name: str, qos: QoSProfile | int) -> Publisher:
    """A publisher of `~/name`."""
    quiet = compat.PublisherEventCallbacks(use_default_callbacks=False)
    return node.create_publisher(message_type, f"~/{name}", qos, event_callbacks=quiet)
