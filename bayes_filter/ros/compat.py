"""All that the nodes need of rclpy that is private, or differs by distribution."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from rclpy.impl.implementation_singleton import rclpy_implementation as _rclpy
from rclpy.node import Node
from rclpy.service import Service
from rclpy.subscription import Subscription

try:
    from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import PublisherEventCallbacks, SubscriptionEventCallbacks

try:
    from rclpy.experimental import EventsExecutor as FastestExecutor
except ImportError:  # before rclpy 7.1.4
    from rclpy.executors import SingleThreadedExecutor as FastestExecutor

__all__ = ["FastestExecutor", "PublisherEventCallbacks", "SubscriptionEventCallbacks"]


def slot(message_type: type, field: str) -> str | None:
    """Where a field is stored. Its property is a call into Python, which takes thrice as long."""
    return f"_{field}" if f"_{field}" in getattr(message_type, "__slots__", ()) else None


def take(subscription: Subscription, most: int) -> Iterator[tuple[bytes, int]]:
    """The messages that wait in the middleware, and when each came on the system clock, or 0.

    An executor hands over one message at a time, and says neither when it came nor how many wait.
    """
    handle, message_type = subscription.handle, subscription.msg_type
    with handle:
        for _ in range(most):
            if not (taken := handle.take_message(message_type, True)):
                return
            yield taken[0], taken[1]["received_timestamp"]


def publishers(node: Node, topic: str) -> list[tuple[str, dict[str, Any]]]:
    """The type and the QoS of each publisher on a topic, whose name is already resolved.

    `node.get_publishers_info_by_topic` would remap the name a second time.
    """
    with node.handle:
        infos = _rclpy.rclpy_get_publishers_info_by_topic(node.handle, topic, False)
    return [(info["topic_type"], info["qos_profile"]) for info in infos]


class LostMessages:
    """The messages that the middleware knows a subscription to have missed.

    Fast DDS knows of those that a best-effort link drops. Cyclone DDS does not.
    They are polled, since EventsExecutor can crash when an event callback's subscription goes.
    """

    def __init__(self, subscription: Subscription) -> None:
        self._event = None
        handle = getattr(_rclpy, "EventHandle", None) or _rclpy.QoSEvent  # Humble's name
        lost = _rclpy.rcl_subscription_event_type_t.RCL_SUBSCRIPTION_MESSAGE_LOST
        with suppress(_rclpy.UnsupportedEventTypeError), subscription.handle:
            self._event = handle(subscription.handle, lost)

    def take(self) -> int:
        """How many since the last call."""
        if not self._event:
            return 0
        with self._event:
            status = self._event.take_event()
        return status.total_count_change if status else 0

    def close(self) -> None:
        if self._event:
            self._event.destroy_when_not_in_use()


def wrap_services(node: Node, name: str, wrapper: Callable[..., Any]) -> list[Service]:
    """Have `wrapper(callback, request, response)` serve the services whose names begin so."""
    services = [each for each in node.services if each.srv_name.split("/")[-1].startswith(name)]
    for service in services:
        service.callback = partial(wrapper, service.callback)
    return services


def intercept_responses(
    service: Service, intercept: Callable[[Any, Callable[[Any], None]], None]
) -> None:
    """Give what the service's callback returns to `intercept(result, send)`, to send now or later.

    A coroutine is the usual way to answer later, but EventsExecutor cannot await one.
    """
    send = service.send_response
    service.send_response = lambda result, header: intercept(result, partial(send, header=header))


def refuse_invalid_transitions(node: Node) -> None:
    """rclpy lets a request for one kill the process, and does not export the error."""

    def serve(change_state: Callable[[Any, Any], Any], request: Any, response: Any) -> Any:
        try:
            return change_state(request, response)
        except _rclpy.RCLError:
            response.success = False
            return response

    wrap_services(node, "change_state", serve)
