"""The parameters of `grid_localizer`. They are read once, at the start."""

from typing import Any

from rclpy.node import Node

from bayes_filter.errors import DataError
from bayes_filter.localization.settings import OPTIONS, Settings
from bayes_filter.ros.common.parameters import check_type, declare

PARAMETERS: dict[str, tuple[Any, str]] = {
    "map": ("", "A map's YAML file. Default: the topic map."),
    "first_map_only": (False, "Whether to ignore later maps on that topic."),
    "global_frame_id": ("map", "The map's frame."),
    "odom_frame_id": ("", "The odometry's frame. Default: its header's, or on /tf odom."),
    "base_frame_id": ("", "The robot's frame. Default: the odometry's child frame."),
    "tf_broadcast": (True, "Whether to publish the transform from map to odom."),
    "transform_tolerance": (1.0, "Seconds by which that transform is dated ahead."),
    "timeout": (1.0, "Seconds after which a scan or the odometry is stale."),
    **OPTIONS,
}


def read_parameters(node: Node) -> tuple[dict[str, Any], Settings]:
    """Declare them all. Raises `DataError` for a value that cannot be used."""
    values = {}
    for name, (default, about) in PARAMETERS.items():
        check_type(name, value := declare(node, name, default, about, read_only=True), default)
        values[name] = value.lstrip("/") if name.endswith("_frame_id") else type(default)(value)
    if not 0 <= values["transform_tolerance"] <= 3600:
        raise DataError("transform_tolerance must be from 0 to 3600 seconds")
    return values, Settings(**{name: values[name] for name in OPTIONS})
