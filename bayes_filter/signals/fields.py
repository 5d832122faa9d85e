"""A message -> a reading. Serves live messages and bag messages alike."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.errors import BadReading, ModelError, listing, quote, unknown
from bayes_filter.labels import Labels

Describe = Callable[[str], Mapping[str, "Member"]]  # a message type -> its fields

_PART = re.compile(r"([A-Za-z][A-Za-z0-9_]*)(?:\[\s*(\*|-?[0-9]{1,9})\s*\])?")
_SCAN = "sensor_msgs/msg/LaserScan", "ranges"
_LIMITS = {
    _SCAN: attrgetter("range_min", "range_max"),
    ("sensor_msgs/msg/Range", "range"): attrgetter("min_range", "max_range"),
}
REDUCERS: dict[str, Callable[[Floats], float]] = {
    "min": lambda values: values[values.argmin()],
    "max": lambda values: values[values.argmax()],
    "mean": lambda values: math.fsum(values) / len(values),
    "count": len,
}


class Member(NamedTuple):
    """One field of a message type."""

    type: str  # a message type has slashes, a primitive none
    is_array: bool


class Part(NamedTuple):
    name: str
    pick: int | str | None  # a position, "*", or none


@dataclass(frozen=True)
class Source:
    """Where a sensor's readings come from."""

    topic: str
    type: str | None = None
    path: str = "data"
    where: Mapping[str, str] = field(default_factory=dict)
    reduce: str | None = None
    empty: object = None
    sector: Sequence[float] | None = None
    key: str | None = None
    qos: Mapping[str, Any] = field(default_factory=dict)
    stamp: str = "header"  # or "arrival", which ignores the header
    frame: str | None = None  # the frame that `sector` is measured in


def full_type(name: str) -> str:
    """`std_msgs/Bool` -> `std_msgs/msg/Bool`."""
    return name.replace("/", "/msg/") if name.count("/") == 1 else name


def parse_path(text: str) -> list[Part]:
    parts = []
    for piece in text.split("."):
        if not (match := _PART.fullmatch(piece.strip())):
            raise ModelError(
                f"cannot read {quote(piece)} in the field path {quote(text)}; "
                "a path looks like twist.linear.x, ranges[0] or detections[*].score"
            )
        name, index = match.groups()
        parts.append(Part(name, index if index in (None, "*") else int(index)))
    return parts


def stamp_reader(message_type: str, describe: Describe) -> Callable[[Any], int]:
    """A function that gives a message's header stamp in nanoseconds, or 0 if it has none."""
    if describe(message_type).get("header") == Member("std_msgs/msg/Header", False):
        get = attrgetter("header.stamp.sec", "header.stamp.nanosec")
    elif message_type == "std_msgs/msg/Header":
        get = attrgetter("stamp.sec", "stamp.nanosec")
    else:
        return lambda _: 0

    def stamp(message: Any) -> int:
        seconds, nanoseconds = get(message)
        return int(seconds * 1_000_000_000 + nanoseconds)

    return stamp


def value_reader(
    source: Source,
    message_type: str,
    describe: Describe,
    *,
    vector: bool = False,
    clip: bool = False,
) -> Callable[[Any], Any]:
    """A function that gives a message's reading, or None. Checks the path against the type.

    `vector` wants all the values. `clip` reads a ranger's infinities as its limits.
    """
    reader = _Reader(source, message_type, describe, vector, clip)
    return attrgetter(".".join(part.name for part in reader.parts)) if reader.is_plain else reader


def _resolve(
    parts: list[Part], message_type: str, describe: Describe, *, counted: bool = False
) -> list[str]:
    """The type at each level of a path, from the message's own to the value's."""
    types = [message_type]
    for depth, (name, index) in enumerate(parts):
        if "/" not in types[-1]:
            raise ModelError(f"{parts[depth - 1].name!r} is a {types[-1]}, with no field {name!r}")
        members = describe(types[-1])
        if name not in members:
            raise ModelError(f"in {types[-1]}, {unknown('field', name, members)}")
        if index is not None and not members[name].is_array:
            raise ModelError(f"{name!r} in {types[-1]} is not an array")
        if index is None and members[name].is_array:
            if depth < len(parts) - 1:
                raise ModelError(f"{name!r} is an array; write {name}[0] or {name}[*]")
            parts[depth] = Part(name, "*")
        types.append(members[name].type)
    if "/" in types[-1] and not counted:
        choices = listing(describe(types[-1]))
        raise ModelError(f"{parts[-1].name!r} is a {types[-1]}; go on to one of: {choices}")
    return types


class _Neighbour(NamedTuple):
    """A field that is read along with the value: a `where` condition, or the `key`."""

    depth: int
    get: Callable[[Any], Any]
    parallel: bool  # an array beside the value's own, as in JointState
    wanted: Labels | None


class _Reader:
    def __init__(
        self, source: Source, message_type: str, describe: Describe, vector: bool, clip: bool
    ) -> None:
        self._source, self._vector, self._clip = source, vector, clip
        self.parts = parse_path(source.path)
        types = _resolve(self.parts, message_type, describe, counted=source.reduce == "count")
        leaf = types[-2], self.parts[-1].name
        self._limits = _LIMITS.get(leaf)
        self._is_bytes = types[-1] in ("octet", "byte")
        self._several = any(part.pick == "*" for part in self.parts)

        wanted: dict[str, Labels | None] = {p: Labels([v]) for p, v in source.where.items()}
        if source.key:
            wanted[source.key] = None
        self._neighbours = [self._beside(*item, types, describe) for item in wanted.items()]

        if source.sector is not None and (leaf != _SCAN or self.parts[-1].pick != "*"):
            raise ModelError("'sector' needs the whole 'ranges' field of a LaserScan")
        if self._several and not (vector or source.reduce or source.where):
            raise ModelError(
                f"{source.path!r} has several values; pick one, as in {self.parts[-1].name}[0], "
                f"or add 'reduce': {listing(REDUCERS)}"
            )
        self._is_number = "string" not in types[-1] and "/" not in types[-1]
        if not self._is_number and (vector or source.reduce not in (None, "count")):
            raise ModelError(f"{source.path!r} is text, but numbers are needed")
        self.is_plain = not (
            self._limits or self._is_bytes or self._neighbours or source.reduce or vector
        ) and all(part.pick is None for part in self.parts)

    def _beside(
        self, path: str, wanted: Labels | None, types: list[str], describe: Describe
    ) -> _Neighbour:
        """Find a field next to the value, or failing that further out."""
        parts = parse_path(path)
        for depth in reversed(range(len(self.parts))):
            if parts[0].name in describe(types[depth]):
                _resolve(parts, types[depth], describe)
                parallel = parts[-1].pick == "*" and len(parts) == 1
                if parallel:
                    fits = depth == len(self.parts) - 1 and self.parts[-1].pick == "*"
                else:
                    fits = all(part.pick is None for part in parts)
                if not fits:
                    raise ModelError(f"{path!r} must be a single value, or an array beside one")
                get = attrgetter(".".join(part.name for part in parts))
                return _Neighbour(depth, get, parallel, wanted)
        raise ModelError(f"in {types[-2]}, {unknown('field', path, describe(types[-2]))}")

    def __call__(self, message: Any) -> Any:
        source = self._source
        values: list[Any] = []
        keys: list[Any] = []
        try:
            self._collect(message, 0, None, values, keys)
        except IndexError:
            if source.empty is None:
                raise BadReading(f"{source.path!r} is past the end of the array") from None
        if source.key:
            return list(zip(keys, values, strict=True)) or None
        if source.reduce:
            return self._reduce(values, source.reduce)
        if not values:
            return source.empty
        if self._vector:
            return values
        if len(values) > 1:
            raise BadReading(f"{len(values)} values match {source.path!r}; add 'reduce'")
        return values[0]

    def _collect(self, item: Any, depth: int, key: Any, values: list[Any], keys: list[Any]) -> None:
        parallel = []
        for neighbour in self._neighbours:
            if neighbour.depth != depth:
                continue
            if neighbour.parallel:
                parallel.append(neighbour)
            elif neighbour.wanted is None:
                key = neighbour.get(item)
            elif neighbour.wanted.find(neighbour.get(item)) is None:
                return
        name, index = self.parts[depth]
        found = getattr(item, name)
        if index != "*":
            found = [found if index is None else found[index]]
        if depth < len(self.parts) - 1:
            for child in found:
                self._collect(child, depth + 1, key, values, keys)
            return

        if self._is_bytes:  # rclpy gives bytes, and rosbags signed numbers
            found = [byte[0] if isinstance(byte, bytes) else int(byte) % 256 for byte in found]
        if self._limits:
            found = self._ranges(item, found)
        if parallel or self._source.key:
            self._collect_named(item, found, parallel, key, values, keys)
        elif self._source.reduce:
            values.append(found)  # whole, since a scan has thousands
        else:
            values.extend(found)

    def _collect_named(
        self,
        item: Any,
        found: Any,
        parallel: list[_Neighbour],
        key: Any,
        values: list[Any],
        keys: list[Any],
    ) -> None:
        for value, *labels in zip(found, *(each.get(item) for each in parallel), strict=False):
            pairs = list(zip(parallel, labels, strict=True))
            if all(each.wanted.find(label) is not None for each, label in pairs if each.wanted):
                values.append([value] if self._source.reduce else value)
                keys.append(next((label for each, label in pairs if not each.wanted), key))

    def _ranges(self, message: Any, found: Any) -> Any:
        """REP 117: infinities are readings, but a finite value outside the limits is not."""
        assert self._limits
        low, high = self._limits(message)
        how, sector = self._source.reduce, self._source.sector
        if len(found) == 1 and not sector and low <= found[0] <= high:
            return found
        if self._clip and low == high:
            raise BadReading("a fixed-distance ranger gives only ±inf, so it needs 'bins'")
        ranges = np.asarray(found)
        if sector:
            beams = _beams(message.angle_min, message.angle_increment, len(ranges), *sector)
            ranges = ranges.take(beams)
        if how == "min" and len(ranges) and low <= ranges.item(nearest := ranges.argmin()) <= high:
            return ranges[nearest : nearest + 1]  # the usual case, at a third of the cost
        valid = (ranges >= low) & (ranges <= high) | np.isinf(ranges)
        ranges = np.where(valid, ranges.astype(float), np.nan)
        if how == "count":
            return ranges[ranges < np.inf]
        # One empty beam must not make the mean of a whole sector infinite.
        if self._clip or (how == "mean" and (ranges < np.inf).any()):
            return ranges.clip(low, high)
        return ranges

    def _reduce(self, pieces: list[Any], how: str) -> Any:
        if not self._is_number:
            return sum(map(len, pieces))
        numbers = np.asarray(
            pieces[0] if len(pieces) == 1 else np.concatenate([[], *pieces]), float
        )
        if len(numbers) != 1 or numbers[0] != numbers[0]:
            numbers = numbers[numbers == numbers]
        if not len(numbers) and how != "count":
            return self._source.empty
        try:
            return float(REDUCERS[how](numbers))
        except (OverflowError, ValueError):
            raise BadReading(f"the values of {self._source.path!r} have no mean") from None


@lru_cache(maxsize=64)
def _beams(first: float, increment: float, count: int, start: float, stop: float) -> Ints:
    """The beams from `start` anticlockwise to `stop`, wherever the scan begins."""
    if not (math.isfinite(first) and math.isfinite(increment)):
        raise BadReading("the scan's angles are not finite")
    slack = 1e-6  # the angles come as float32
    width = math.tau if stop - start >= math.tau - slack else (stop - start) % math.tau
    turned = (first + increment * np.arange(count) - start + slack) % math.tau
    return np.flatnonzero(turned <= width + 2 * slack)
