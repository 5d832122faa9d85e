"""The ROS 2 nodes. Nothing else imports rclpy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayes_filter.ros.common.executor import spin
    from bayes_filter.ros.filter.node import BayesFilterNode
    from bayes_filter.ros.localizer.node import GridLocalizerNode

__all__ = ["BayesFilterNode", "GridLocalizerNode", "spin"]

_MODULES = {
    "BayesFilterNode": "filter.node",
    "GridLocalizerNode": "localizer.node",
    "spin": "common.executor",
}


def __getattr__(name: str) -> Any:
    """Load rclpy on first use, so that an executable can say that ROS is missing."""
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
