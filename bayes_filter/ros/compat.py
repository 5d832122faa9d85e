"""All that the nodes need of rclpy beyond its public API, each with the reason."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from rclpy.impl.implementation_singleton import rclpy_implementation as _rclpy


def taker(subscription: Any) -> Callable[[], tuple[bytes, dict[str, Any]] | None]:
    """A function that takes the next queued message, with its `received_timestamp`, or None.

    An executor hands over one message at a time, and says neither when it came nor how many wait.
    """
    return partial(subscription.handle.take_message, subscription.msg_type, True)


def sender(publisher: Any) -> Callable[[bytes], None]:
    """`publisher.publish` for a serialized message.

    rclpy guards each call against another thread destroying the publisher, which takes several
    microseconds. Ours are used and destroyed by one callback at a time.
    """
    return publisher.handle.publish_raw  # type: ignore[no-any-return]


def subscriber_counter(publisher: Any) -> Callable[[], int]:
    """`publisher.get_subscription_count`, without that same guard."""
    return publisher.handle.get_subscription_count  # type: ignore[no-any-return]


def publishers(node: Any, topic: str) -> list[tuple[str, dict[str, Any]]]:
    """The type and the QoS of each publisher on a topic, whose name is already resolved.

    `node.get_publishers_info_by_topic` would remap the name a second time, and is slow.
    """
    infos = _rclpy.rclpy_get_publishers_info_by_topic(node.handle, topic, False)
    return [(info["topic_type"], info["qos_profile"]) for info in infos]


def clock_reader(clock: Any) -> Callable[[], int]:
    """`clock.now().nanoseconds` without the `Time`, which costs as much as a filter step."""
    get_now = clock.handle.get_now
    return lambda: get_now().nanoseconds


class Losses:
    """The messages that the middleware knows a subscription to have missed.

    They are polled, since EventsExecutor can crash when an event callback's subscription goes.
    """

    def __init__(self, subscription: Any) -> None:
        self._event = None
        handle = getattr(_rclpy, "EventHandle", None) or _rclpy.QoSEvent  # Humble's name
        lost = _rclpy.rcl_subscription_event_type_t.RCL_SUBSCRIPTION_MESSAGE_LOST
        with suppress(_rclpy.UnsupportedEventTypeError), subscription.handle:
            self._event = handle(subscription.handle, lost)

    def take(self) -> int:
        """How many since the last call."""
        status = self._event and self._event.take_event()
        return status.total_count_change if status else 0

    def close(self) -> None:
        if self._event:
            self._event.destroy_when_not_in_use()


def refusing_invalid(change_state: Any, request: Any, response: Any) -> Any:
    """Serve `~/change_state`. rclpy lets a request for an invalid transition kill the process,
    and does not export the error.
    """
    try:
        return change_state(request, response)
    except _rclpy.RCLError:
        response.success = False
        return response
