"""ROS message types by name, and their fields."""

import re
from importlib import import_module
from typing import Any

from bayes_filter.errors import ModelError, quote, unknown
from bayes_filter.messages.paths import Member, full_type
from bayes_filter.ros.compat import slot

_FIELD_TYPE = re.compile(r"(sequence<)?([\w/]+)[^\[]*(\[)?")


def message_class(name: str) -> type[Any]:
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
    found: type[Any] = getattr(module, short)
    return found


def _is_message(candidate: object) -> bool:
    return hasattr(candidate, "get_fields_and_field_types")


def describe(name: str) -> dict[str, Member]:
    members = {}
    fields = (message := message_class(name)).get_fields_and_field_types()
    package, folder, short = name.split("/")
    own_part = f"{package}/{short.partition('_')[0]}_"  # rclpy leaves out the folder
    for field, text in fields.items():
        match = _FIELD_TYPE.match(text)
        assert match
        kind = match[2].replace("/", f"/{folder}/") if match[2].startswith(own_part) else match[2]
        members[field] = Member(full_type(kind), bool(match[1] or match[3]), slot(message, field))
    return members
