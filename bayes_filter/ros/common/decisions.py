"""Yes-or-no topics that a robot acts on, and that end on their safe answer."""

import time
from collections.abc import Mapping, Sequence

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.serialization import serialize_message
from std_msgs.msg import Bool

from bayes_filter.ros.common.entities import LATCHED, advertise

_MESSAGES = [serialize_message(Bool(data=answer)) for answer in (False, True)]
_DELIVERY = 0.5  # seconds that subscribers get to acknowledge the last message


class DecisionTopics:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publishers: dict[str, Publisher] = {}
        self._safe: Mapping[str, bool | None] = {}
        self._published: Sequence[bool] = ()

    def serve(self, safe: Mapping[str, bool | None]) -> None:
        """Have a topic `~/NAME` for each of these names. `safe` gives its safe answer, or None.

        A topic that is no longer wanted gives its safe answer before it goes.
        """
        for name in self._publishers.keys() - safe.keys():
            self._publish_safe(name)
            self._node.destroy_publisher(self._publishers[name])
        self._publishers = {
            name: self._publishers.get(name) or advertise(self._node, Bool, name, LATCHED)
            for name in safe
        }
        self._safe, self._published = safe, ()

    def publish(self, answers: Sequence[bool], *, if_changed: bool = False) -> None:
        """Give each topic's answer, in the order of their names."""
        if not (if_changed and answers == self._published):
            for publisher, answer in zip(self._publishers.values(), answers, strict=False):
                publisher.publish(_MESSAGES[answer])
        self._published = answers

    def fail_safe(self, *, wait: bool = False) -> None:
        """Give the safe answers. If the process is about to end, `wait` for them to arrive."""
        sent = [each for name, each in self._publishers.items() if self._publish_safe(name)]
        self._published, deadline = (), time.monotonic() + _DELIVERY
        for publisher in sent if wait else ():
            publisher.wait_for_all_acked(Duration(seconds=max(0, deadline - time.monotonic())))

    def close(self) -> None:
        self.fail_safe(wait=True)
        while self._publishers:
            self._node.destroy_publisher(self._publishers.popitem()[1])

    def _publish_safe(self, name: str) -> bool:
        if (answer := self._safe[name]) is None or not self._node.context.ok():
            return False
        self._publishers[name].publish(_MESSAGES[answer])
        return True
