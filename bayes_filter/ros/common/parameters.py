"""The filter node's parameters, and how either node declares and checks one."""

from typing import Any

from rcl_interfaces.msg import ParameterDescriptor

from bayes_filter.errors import DataError, quote
from bayes_filter.model.stamps import MAX_DELAY

PARAMETERS: dict[str, tuple[Any, str]] = {
    "model": ("", "The model file: a path or a package:// URL. Set it to swap the model."),
    "classifier": ("", "Another model for ~/classify. Default: the same."),
    "autostart": (True, "Whether to configure and activate at once."),
    "max_delay": (MAX_DELAY, "Seconds by which a reading may be late or early."),
    "frame_id": ("", "The frame_id of the published headers."),
    "state_file": ("", "A file in which to keep the belief, to go on from after a restart."),
}


def declare(
    node: Any, name: str, default: Any, about: str, *, read_only: bool = False, afresh: bool = False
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


def check(name: str, value: Any) -> None:
    """Raise `DataError` if one of `PARAMETERS` cannot have this value."""
    if name in PARAMETERS:
        check_type(name, value, PARAMETERS[name][0])
    if name == "max_delay" and not 0 <= value <= 1e9:
        raise DataError(f"max_delay must be from 0 to 1e9 seconds, not {quote(value)}")
