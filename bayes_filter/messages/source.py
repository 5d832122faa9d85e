"""Where the model file says that a reading comes from, and which stamp dates it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from bayes_filter.expressions.parser import Part
from bayes_filter.frozen import FrozenDict
from bayes_filter.messages.paths import Describe, FieldPath, Member

REDUCERS = ("min", "max", "mean", "count")
AXES = ("x", "y", "z")
IMAGE_AXES = ("rows", "columns")

Wanted = str | Sequence[str]  # what a `where` asks of a field: a value, or any of several

_HEADER = Member("std_msgs/msg/Header", False)
_EVENT = Member("service_msgs/msg/ServiceEventInfo", False)


@dataclass(frozen=True)
class Source:
    """Where a sensor's readings come from."""

    topic: str
    type: str | None = None
    path: str = "data"  # the file's `field`: a path, or an expression over paths
    where: Mapping[str, Wanted] = field(default_factory=dict)
    reduce: str | None = None
    empty: object = None
    sector: Sequence[float] | None = None
    key: str | None = None
    qos: Mapping[str, Any] = field(default_factory=dict)
    stamp: str = "header"  # or "arrival", which ignores the header
    frame: str | None = None  # the frame that `sector`, `box` and points are in
    box: Mapping[str, Sequence[float]] | None = None  # [from, to] in metres, for some of the axes
    roi: Mapping[str, Sequence[int | None]] | None = None  # [start, stop] for rows or columns
    each: str | None = None  # the array that has an element for each tracked object
    id: str | None = None  # the field, within an element, that names its object

    def __post_init__(self) -> None:
        """It is part of a model, so nothing in it may change either."""
        for name in "where", "qos", "box", "roi":
            if (mapping := getattr(self, name)) is not None:
                fixed = {k: tuple(v) if isinstance(v, list) else v for k, v in mapping.items()}
                object.__setattr__(self, name, FrozenDict(fixed))
        if self.sector is not None:
            object.__setattr__(self, "sector", tuple(self.sector))

    @property
    def uses_mountings(self) -> bool:
        """Whether it needs to know how its sensor is mounted, if only to warn of that."""
        return bool(self.sector or self.box or self.frame)


def stamp_reader(
    message_type: str, describe: Describe, stamp: str = "header"
) -> Callable[[Any], int]:
    """A function that gives a message's stamp in nanoseconds, or 0 if it has none.

    With `stamp="arrival"`, no message has one.
    """
    if stamp == "arrival" or not (path := _stamp_path(message_type, describe)):
        return lambda _: 0
    paths = (
        FieldPath([*map(Part, path.split(".")), Part(name)], message_type, describe)
        for name in ("sec", "nanosec")
    )
    get = attrgetter(*(".".join(part.name for part in each.attributes) for each in paths))

    def read(message: Any) -> int:
        seconds, nanoseconds = get(message)
        return int(seconds * 1_000_000_000 + nanoseconds)

    return read


def _stamp_path(message_type: str, describe: Describe) -> str | None:
    if message_type == _HEADER.type:
        return "stamp"
    members = describe(message_type)
    if members.get("header") == _HEADER:
        return "header.stamp"
    if members.get("info") == _EVENT:
        return "info.stamp"
    if message_type.endswith("_FeedbackMessage") and "feedback" in members:
        inner = _stamp_path(members["feedback"].type, describe)
        return inner and f"feedback.{inner}"
    return None
