"""The text of .msg, .srv, .action and .idl files -> the message types that they define."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.typesys import get_types_from_idl, get_types_from_msg

Definitions = Mapping[str, Any]  # a type's name -> its constants and fields, as rosbags has them

# The parts between the `---` lines of each kind of file.
_PARTS = {"srv": ("_Request", "_Response"), "action": ("_Goal", "_Result", "_Feedback")}
_HEADING = re.compile(r"^={80}\s*\n(MSG|IDL|SRV|ACTION): *(\S+)[ \t]*$", re.MULTILINE)
_GOAL_ID = "goal_id", (Nodetype.NAME, "unique_identifier_msgs/msg/UUID")


def interface_of(name: str) -> str:
    """The name of the file that defines a type: `a/srv/Add_Event` -> `a/srv/Add`."""
    folder, _, own = name.rpartition("/")
    return name if folder.endswith("/msg") else f"{folder}/{own.partition('_')[0]}"


def parse_bundle(text: str, name: str) -> Definitions:
    """A definition as a bag holds it: the type's file and those that it needs, under headings.

    The bag also says which language that is, but rosbag2 writes `unknown` over good ones.
    """
    first, *rest = _HEADING.split(text.replace("\r\n", "\n"))
    kind = "idl" if re.search(r"^\s*module\s+\w+\s*{", first, re.MULTILINE) else None
    found = dict(parse(first, name, kind)) if first.strip() else {}
    for kind, part_name, part in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        found |= parse(part, part_name, kind.lower())
    return found


def parse(text: str, name: str, kind: str | None = None) -> Definitions:
    """One file, which defines the type `name`. `kind` is its suffix, if the name does not tell."""
    if kind == "idl":
        return get_types_from_idl(re.sub(r"(?m)^\s*#.*$", "", text))  # #include and its guards
    package, *_, own = name.split("/")
    pieces = re.split(r"(?m)^\s*---+\s*$", text)
    for folder, endings in _PARTS.items():
        if len(pieces) == len(endings):
            base = f"{package}/{folder}/{own.partition('_')[0]}"
            return {
                base + ending: _message(piece, package)
                for ending, piece in zip(endings, pieces, strict=True)
            }
    return {name if name.count("/") == 2 else f"{package}/msg/{own}": _message(text, package)}


@lru_cache(maxsize=1024)  # Parsing is slow, and most types hold the same few others.
def _message(text: str, package: str) -> Any:
    """Under any name in the package's `msg`, where the types that it names alone are found."""
    (definition,) = get_types_from_msg(text + "\n", f"{package}/msg/Any").values()
    return definition


def wrapper(name: str) -> Any:
    """A type that ROS generates around the parts of a service or an action, and no file defines."""
    base, _, role = name.rpartition("_")
    action, _, service = base.rpartition("_")
    fields: list[Any]
    if "/msg/" in name:
        return None
    if role == "Event":
        fields = [("info", (Nodetype.NAME, "service_msgs/msg/ServiceEventInfo"))]
        for part in "Request", "Response":
            at_most_one = Nodetype.SEQUENCE, ((Nodetype.NAME, f"{base}_{part}"), 1)
            fields.append((part.lower(), at_most_one))
    elif role == "FeedbackMessage":
        fields = [_GOAL_ID, ("feedback", (Nodetype.NAME, f"{base}_Feedback"))]
    elif (service, role) == ("SendGoal", "Request"):
        fields = [_GOAL_ID, ("goal", (Nodetype.NAME, f"{action}_Goal"))]
    elif (service, role) == ("SendGoal", "Response"):
        stamp = "stamp", (Nodetype.NAME, "builtin_interfaces/msg/Time")
        fields = [("accepted", (Nodetype.BASE, ("bool", 0))), stamp]
    elif (service, role) == ("GetResult", "Request"):
        fields = [_GOAL_ID]
    elif (service, role) == ("GetResult", "Response"):
        result = "result", (Nodetype.NAME, f"{action}_Result")
        fields = [("status", (Nodetype.BASE, ("int8", 0))), result]
    else:
        return None
    return [], fields
