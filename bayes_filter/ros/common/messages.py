"""ROS message types by name, and their messages from bytes."""

import re
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message

from bayes_filter.errors import ModelError, quote, unknown
from bayes_filter.expressions.paths import Member, full_type

_FIELD_TYPE = re.compile(r"(sequence<)?([\w/]+)[^\[]*(\[)?")
_SHORT = 32  # bytes


def message_class(name: str) -> Any:
    if not (match := re.fullmatch(r"([a-z]\w*)/(msg|action|srv)/([A-Z]\w*)", name)):
        raise ModelError(f"unknown message type {quote(name)}; one looks like std_msgs/msg/Bool")
    package, folder, short = match.groups()
    try:
        module = import_module(f"{package}.{folder}")
    except ImportError:
        raise ModelError(
            f"unknown message type {name!r}: the package {package} is not installed, or not sourced"
        ) from None
    # The parts of a service or an action, such as X_Event, are only in the module that defines X.
    if folder != "msg" and (whole := getattr(module, short.partition("_")[0], None)):
        module = import_module(whole.__module__)
    if not _is_message(getattr(module, short, None)):
        usable = [each for each in dir(module) if _is_message(getattr(module, each))]
        names = usable or [each for each in dir(module) if each[0].isupper()]
        known = [f"{package}/{folder}/{each}" for each in names]
        raise ModelError(unknown("message type", name, known))
    return getattr(module, short)


def _is_message(candidate: object) -> bool:
    return hasattr(candidate, "get_fields_and_field_types")


def decoder(message_type: Any) -> Callable[[bytes], Any]:
    """A function from a serialized message to the message, which must not be changed.

    Decoding even a Bool costs as much as a step of the filter. Short messages, such as flags and
    labels, have few different values, so each of those is decoded once.
    """
    remembered = lru_cache(256)(deserialize_message)
    return lambda data: (remembered if len(data) <= _SHORT else deserialize_message)(
        data, message_type
    )


def describe(name: str) -> dict[str, Member]:
    members = {}
    fields = message_class(name).get_fields_and_field_types()
    package, folder, short = name.split("/")
    own_part = f"{package}/{short.partition('_')[0]}_"  # rclpy leaves out the folder
    for field, text in fields.items():
        match = _FIELD_TYPE.match(text)
        assert match
        kind = match[2].replace("/", f"/{folder}/") if match[2].startswith(own_part) else match[2]
        members[field] = Member(full_type(kind), bool(match[1] or match[3]))
    return members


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
