"""Listen to /tf_static, and to /tf only while that is not enough."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.subscription import Subscription

from bayes_filter.errors import ModelError
from bayes_filter.ros.common.entities import subscribe
from bayes_filter.ros.common.messages import message_class

# As tf2 listens.
_STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_DYNAMIC = QoSProfile(depth=100)


def transform_type() -> type | None:
    """The class of both topics' messages, or None if tf2_msgs is not installed."""
    try:
        return message_class("tf2_msgs/msg/TFMessage")
    except ModelError:
        return None


class TransformListener:
    """Each function takes a TFMessage. Without tf2_msgs, neither is ever called."""

    def __init__(
        self, node: Node, on_static: Callable[[Any], None], on_tf: Callable[[Any], None]
    ) -> None:
        self._node, self._type, self._on_tf = node, transform_type(), on_tf
        self._static = self._subscribe("/tf_static", on_static, _STATIC)
        self._tf: Subscription | None = None

    def listen_to_tf(self, is_needed: bool) -> None:
        """/tf is busy, and costs more than most sensors."""
        if is_needed and not self._tf:
            self._tf = self._subscribe("/tf", self._on_tf, _DYNAMIC)
        elif self._tf and not is_needed:
            self._node.destroy_subscription(self._tf)
            self._tf = None

    def close(self) -> None:
        self.listen_to_tf(False)
        if self._static:
            self._node.destroy_subscription(self._static)

    def _subscribe(
        self, topic: str, callback: Callable[[Any], None], qos: QoSProfile
    ) -> Subscription | None:
        return subscribe(self._node, self._type, topic, callback, qos) if self._type else None
