"""The ROS 2 node. Nothing else imports rclpy."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayes_filter.ros.node import BayesFilterNode
    from bayes_filter.ros.spinning import spin

__all__ = ["BayesFilterNode", "spin"]


def __getattr__(name: str) -> Any:
    """Load rclpy on first use, so that the executable can say that ROS is missing."""
    if name not in __all__:
        raise AttributeError(name)
    from bayes_filter.ros import node, spinning

    return node.BayesFilterNode if name == "BayesFilterNode" else spinning.spin
