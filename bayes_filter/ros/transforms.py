"""Hear from /tf_static how the scanners are mounted."""

from collections.abc import Callable
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile

from bayes_filter.errors import ModelError
from bayes_filter.ros.messages import message_class

_STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # as tf2 listens


def transform_type() -> Any:
    """The class of /tf_static's messages, or None if tf2_msgs is not installed."""
    try:
        return message_class("tf2_msgs/msg/TFMessage")
    except ModelError:
        return None


def hear_transforms(node: Any, hear: Callable[[Any], None]) -> Any:
    """A subscription to /tf_static, or None if tf2_msgs is not installed."""
    message_type = transform_type()
    return message_type and node.create_subscription(message_type, "/tf_static", hear, _STATIC)
