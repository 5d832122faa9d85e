"""Message types, and paths into them such as `detections[*].score`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from bayes_filter.errors import ModelError, listing, unknown
from bayes_filter.expressions.parser import EVERY, Part


@dataclass(frozen=True)
class Member:
    """One field of a message type."""

    type: str  # a message type has slashes, a primitive none
    is_array: bool
    attribute: str | None = field(default=None, compare=False)  # a quicker way to it than its name


Describe = Callable[[str], Mapping[str, Member]]  # a message type -> its fields


def full_type(name: str) -> str:
    """`std_msgs/Bool` -> `std_msgs/msg/Bool`."""
    return name.replace("/", "/msg/") if name.count("/") == 1 else name


class FieldPath:
    """A path that has been checked against a message type."""

    def __init__(self, parts: Sequence[Part], message_type: str, describe: Describe) -> None:
        self.parts: list[Part] = []
        self.attributes: list[Part] = []  # the same, as they are read from a message
        self.types = [message_type]  # at each level, from the message's own to the value's
        self._describe = describe
        for name, pick in parts:
            if "/" not in (holder := self.types[-1]):
                raise ModelError(f"{self.name!r} is a {holder}, with no field {name!r}")
            if name not in (members := describe(holder)):
                raise ModelError(f"in {holder}, {unknown('field', name, members)}")
            if pick is not None and not members[name].is_array:
                raise ModelError(f"{name!r} in {holder} is not an array")
            if pick is None and members[name].is_array:
                if len(self.parts) < len(parts) - 1:
                    raise ModelError(f"{name!r} is an array; write {name}[0] or {name}[*]")
                pick = EVERY
            self.parts.append(Part(name, pick))
            self.attributes.append(Part(members[name].attribute or name, pick))
            self.types.append(members[name].type)

        self.is_several = any(isinstance(part.pick, slice) for part in self.parts)
        self.is_message = "/" in self.type
        self.is_number = not self.is_message and "string" not in self.type
        self.is_byte = self.type in ("octet", "byte")

    @property
    def name(self) -> str:
        return self.parts[-1].name

    @property
    def type(self) -> str:
        return self.types[-1]

    def require_value(self) -> None:
        """Refuse a path that stops at a message."""
        if self.is_message:
            choices = listing(self._describe(self.type))
            raise ModelError(f"{self.name!r} is a {self.type}; go on to one of: {choices}")


def getter(parts: Sequence[Part]) -> Callable[[Any], Any]:
    """A function that follows a path. Only its last part may pick several elements."""
    if not parts:
        return lambda message: message
    picking = next((at for at, part in enumerate(parts) if part.pick is not None), len(parts) - 1)
    get = attrgetter(".".join(part.name for part in parts[: picking + 1]))
    pick, rest = parts[picking].pick, parts[picking + 1 :]
    if pick is None or pick == EVERY:  # a slice would copy the array
        return get
    if not rest:
        return lambda message: get(message)[pick]
    get_rest = getter(rest)
    return lambda message: get_rest(get(message)[pick])


def unsigned(byte: Any) -> int:
    """A byte as a number. rclpy gives bytes, and rosbags signed numbers."""
    return byte[0] if isinstance(byte, bytes) else int(byte) % 256
