"""Yes-or-no topics that a robot acts on, and that end on their safe answer."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rclpy.duration import Duration
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import serialize_message
from std_msgs.msg import Bool

from bayes_filter.ros import compat

try:
    from rclpy.event_handler import PublisherEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import PublisherEventCallbacks

# Depth 1, or a late subscriber would act on old answers before it got the newest.
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

_MESSAGES = [serialize_message(Bool(data=answer)) for answer in (False, True)]
_DELIVERY = 0.5  # seconds that subscribers get to confirm the last word


def advertise(node: Any, message_type: Any, name: str, qos: Any) -> Any:
    """A publisher of `~/name`."""
    quiet = PublisherEventCallbacks(use_default_callbacks=False)
    return node.create_publisher(message_type, f"~/{name}", qos, event_callbacks=quiet)


class Answers:
    def __init__(self, node: Any) -> None:
        self._node = node
        self._publishers: dict[str, Any] = {}
        self._senders: list[Callable[[bytes], None]] = []
        self._safe: Mapping[str, bool | None] = {}
        self._said: Sequence[bool] = ()

    def serve(self, safe: Mapping[str, bool | None]) -> None:
        """Have a topic `~/NAME` for each of these names. `safe` gives its safe answer, or None.

        A topic that is no longer wanted gives its safe answer before it goes.
        """
        for name in self._publishers.keys() - safe.keys():
            self._say_last(name)
            self._node.destroy_publisher(self._publishers[name])
        self._publishers = {
            name: self._publishers.get(name) or advertise(self._node, Bool, name, LATCHED)
            for name in safe
        }
        self._safe, self._said = safe, ()
        self._senders = [compat.sender(each) for each in self._publishers.values()]

    def publish(self, answers: Sequence[bool], *, only_news: bool = False) -> None:
        """Give each topic's answer. With `only_news`, do so only if one has changed."""
        if not (only_news and answers == self._said):
            for place, send in enumerate(self._senders):
                send(_MESSAGES[answers[place]])
        self._said = answers

    def fail_safe(self, *, wait: bool = False) -> None:
        """Give the safe answers. If the process is about to end, `wait` for them to arrive."""
        said = [publisher for name, publisher in self._publishers.items() if self._say_last(name)]
        self._said, deadline = (), time.monotonic() + _DELIVERY
        for publisher in said if wait else ():
            publisher.wait_for_all_acked(Duration(seconds=max(0, deadline - time.monotonic())))

    def close(self) -> None:
        self.fail_safe(wait=True)
        self._senders = []
        while self._publishers:
            self._node.destroy_publisher(self._publishers.popitem()[1])

    def _say_last(self, name: str) -> bool:
        if (answer := self._safe[name]) is None or not self._node.context.ok():
            return False
        self._publishers[name].publish(_MESSAGES[answer])
        return True
