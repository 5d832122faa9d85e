"""How either node declares and checks a parameter."""

from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from bayes_filter.errors import DataError, quote


def declare(
    node: Node,
    name: str,
    default: Any,
    about: str,
    *,
    read_only: bool = False,
    afresh: bool = False,
) -> Any:
    """Give its value. `afresh` takes the default, whatever the node was started with.

    The type is left open, so that `max_delay:=5` need not be written 5.0. See `check_type`.
    """
    if not node.has_parameter(name):
        descriptor = ParameterDescriptor(description=about, dynamic_typing=True)
        descriptor.read_only = read_only
        node.declare_parameter(name, default, descriptor, ignore_override=afresh)
    return node.get_parameter(name).value


def check_type(name: str, value: Any, default: Any) -> None:
    """A value must have its default's type, but a whole number will do for a float."""
    kind = type(default)
    if type(value) is not kind and (kind, type(value)) != (float, int):
        wanted = {bool: "true or false", float: "a number", str: "text"}[kind]
        raise DataError(f"the parameter {name!r} must be {wanted}, not {quote(value)}")
