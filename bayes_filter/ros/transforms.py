"""Hear from /tf_static how the scanners are mounted."""

from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile

from bayes_filter.errors import ModelError
from bayes_filter.ros.messages import message_class
from bayes_filter.signals import Mountings

_TYPE = "tf2_msgs/msg/TFMessage"
_STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # as tf2 listens


def require_transforms() -> None:
    try:
        message_class(_TYPE)
    except ModelError:
        raise ModelError(
            "'frame' needs /tf_static, but the package tf2_msgs is not installed, or not sourced"
        ) from None


def hear_transforms(node: Any, mountings: Mountings) -> Any:
    """A subscription that keeps `mountings` up to date, or None if there is no tf2_msgs."""
    try:
        message_type = message_class(_TYPE)
    except ModelError:
        return None
    return node.create_subscription(message_type, "/tf_static", mountings.add, _STATIC)
