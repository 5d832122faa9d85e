"""The readings that a topic's messages offer, going by their type and by examples of them."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from bayes_filter.errors import BadReading, listing
from bayes_filter.messages.clouds import POINT_CLOUD
from bayes_filter.messages.fields import value_reader
from bayes_filter.messages.frames import Mountings
from bayes_filter.messages.images import DEPTHS, IMAGE
from bayes_filter.messages.paths import Describe, Member
from bayes_filter.messages.ranges import LASER_SCAN
from bayes_filter.messages.source import AXES, IMAGE_AXES, Source

MOST_LISTED = 64  # elements; a longer array is taken as a whole

_NO_READINGS = (
    "std_msgs/msg/Header",
    "std_msgs/msg/MultiArrayLayout",
    "builtin_interfaces/msg/Time",
    "unique_identifier_msgs/msg/UUID",
    "service_msgs/msg/ServiceEventInfo",
)
_CAMERA_INFO = "sensor_msgs/msg/CameraInfo"  # Its fields say only how a picture is laid out.
# A box ahead: on the robot, clear of the floor; from a lidar; and from a camera, by REP 103.
_AHEAD = {"x": [0.2, 1.0], "y": [-0.3, 0.3], "z": [0.05, 1.5]}
_AHEAD_OF_SENSOR = {**_AHEAD, "z": [-0.1, 1.0]}
_AHEAD_OF_CAMERA = {"x": [-0.3, 0.3], "y": [-1.0, 0.1], "z": [0.2, 1.0]}
_WORLD_FRAMES = ("odom", "map", "earth")  # by REP 105; nothing is ahead in them
_SIDES = {"front": 0.0, "left": math.pi / 2, "back": math.pi, "right": -math.pi / 2}
_HALF_SIDE = 0.5  # radians
_TEXT = Member("string", False)
_IDS = ("id", "track_id", "tracking_id", "object_id", "uuid")


class CandidateSensor(NamedTuple):
    name: str
    source: Source


def candidates(
    source: Source, describe: Describe, examples: Sequence[Any]
) -> Iterator[CandidateSensor]:
    """`source` gives the topic and the type. The example messages show what its arrays hold."""
    assert source.type
    if source.type == LASER_SCAN:
        yield from _sides(source)
    elif source.type == POINT_CLOUD:
        if source.frame or examples[0].header.frame_id.lstrip("/") not in _WORLD_FRAMES:
            yield _box_ahead(source, examples[0])
    elif source.type == IMAGE:
        yield from _regions(source, examples[0])
    elif source.type != _CAMERA_INFO:
        yield from _Submessage(source, describe, source.type, examples).candidates()


def contents(source: Source, describe: Describe, example: Any, mountings: Mountings) -> str | None:
    """What a cloud or an image holds, or why it cannot be read."""
    if source.type not in (POINT_CLOUD, IMAGE):
        return None

    def read(path: str) -> Any:
        own = replace(source, path=path, empty=math.nan)
        return value_reader(own, str(source.type), describe, mountings=mountings)(example)

    if source.type == IMAGE:
        found = f"{example.height} rows by {example.width} columns of {example.encoding}"
        names = ["depth" if example.encoding in DEPTHS else "brightness"]
    else:
        fields = [field.name for field in example.fields]
        frame = source.frame or example.header.frame_id or "no named frame"
        found = f"{example.height * example.width:,} points with {listing(fields)}, in {frame}"
        names = [axis for axis in AXES if axis in fields]
    try:
        spans = [f"{n} from {read(f'min({n})'):.3g} to {read(f'max({n})'):.3g}" for n in names]
    except BadReading as error:
        spans = [str(error)]
    return f"one message has {found}: {', '.join(spans)}"


def shape(message: Any, kind: str, describe: Describe) -> Hashable:
    """What a message's arrays hold. Messages of one shape offer the same candidates."""
    if kind in (LASER_SCAN, POINT_CLOUD, IMAGE):
        return None
    parts: list[Hashable] = []
    for name, own, is_array in _readable(describe(kind)):
        if (value := getattr(message, name, None)) is None:
            continue
        if "/" not in own:
            if is_array:
                parts.append(
                    tuple(value) if _is_names(name, own) else min(len(value), 1 + MOST_LISTED)
                )
        elif not is_array:
            parts.append(shape(value, own, describe))
        elif key := _name_field(describe(own)):
            parts.append(tuple((getattr(e, key), shape(e, own, describe)) for e in value))
        else:
            parts.append(bool(len(value)))
    return tuple(parts)


def arrays_with_ids(
    kind: str, describe: Describe, examples: Sequence[Any], prefix: str = ""
) -> Iterator[tuple[str, str]]:
    """The path of each array whose elements tell themselves apart by an id, and that field."""
    for name, own, is_array in _readable(describe(kind)):
        values = _values(examples, name)
        if "/" in own and not is_array:
            yield from arrays_with_ids(own, describe, values, f"{prefix}{name}.")
        elif "/" in own:
            members = describe(own)
            for field in (each for each in _IDS if each in members and not members[each].is_array):
                ids = [[repr(each) for each in _values(array, field)] for array in values]
                if any(ids) and all(len({*own_ids} - {"''"}) == len(own_ids) for own_ids in ids):
                    yield prefix + name, field
                    break


def _sides(source: Source) -> Iterator[CandidateSensor]:
    """The nearest return on each side."""
    source = replace(source, path="ranges", reduce="min")
    for side, middle in _SIDES.items():
        sector = [round(middle + half, 2) for half in (-_HALF_SIDE, _HALF_SIDE)]
        yield CandidateSensor(f"ranges, {side}", replace(source, sector=sector))


def _box_ahead(source: Source, cloud: Any) -> CandidateSensor:
    own = _AHEAD_OF_CAMERA if "optical" in cloud.header.frame_id else _AHEAD_OF_SENSOR
    box = _AHEAD if source.frame else own
    return CandidateSensor("count ahead", replace(source, path="count(x)", box=box))


def _regions(source: Source, image: Any) -> Iterator[CandidateSensor]:
    if image.encoding not in DEPTHS:
        yield CandidateSensor("mean of brightness", replace(source, path="mean(brightness)"))
        return
    sizes = dict(zip(IMAGE_AXES, [image.height, image.width], strict=True))
    middle = {axis: [2 * size // 5, size - 2 * size // 5] for axis, size in sizes.items()}
    yield CandidateSensor("depth ahead", replace(source, path="depth", reduce="min", roi=middle))


class _Submessage(NamedTuple):
    """A message, or one that is nested in it."""

    source: Source  # with the `where` that picks this level's element, if it has a name
    describe: Describe
    kind: str
    examples: Sequence[Any]
    path: str = ""  # that leads here, with its dot
    label: str = ""  # the same for people, with an element's name in place of its index
    names: Sequence[Sequence[str]] = ()  # in each example, from an array of names further out
    is_listed: bool = False  # whether it stands for all the elements of an array

    def candidates(self) -> Iterator[CandidateSensor]:
        members = self.describe(self.kind)
        arrays = (name for name, member in members.items() if member.is_array)
        beside = next((name for name in arrays if _is_names(name, members[name].type)), None)
        level = self._replace(names=_values(self.examples, beside)) if beside else self
        for name, own, is_array in _readable(members):
            if "/" in own and is_array:
                yield from level._messages(name, own)
            elif "/" in own:
                yield from level._inside(name, own, _values(self.examples, name)).candidates()
            elif self.is_listed:
                if "string" not in own and name not in _IDS:
                    yield self._candidate(name, "max of {}", reduce="max")
            elif not is_array:
                if name not in self.source.where:
                    yield self._candidate(name)
            elif "string" not in own:
                yield from level._numbers(name, beside)

    def _candidate(self, name: str, form: str = "{}", **changes: Any) -> CandidateSensor:
        source = replace(self.source, path=self.path + name, **changes)
        return CandidateSensor(form.format(self.label + name), source)

    def _inside(
        self, step: str, kind: str, examples: Sequence[Any], label: str | None = None
    ) -> "_Submessage":
        path, label = f"{self.path}{step}.", f"{self.label}{label or step}."
        return self._replace(kind=kind, examples=examples, path=path, label=label)

    def _messages(self, name: str, kind: str) -> Iterator[CandidateSensor]:
        """An array of messages: each by its name if it has one, and otherwise all together."""
        arrays, key = _values(self.examples, name), _name_field(self.describe(kind))
        named: dict[str, list[Any]] = {}
        if key and not self.is_listed and key not in self.source.where:
            for element in (element for array in arrays for element in array):
                named.setdefault(getattr(element, key), []).append(element)
        if any(named) and all(_are_distinct(_values(array, key or "")) for array in arrays):
            for own, elements in list(named.items())[:MOST_LISTED]:
                inner = self._inside(f"{name}[*]", kind, elements, f"{name}[{own}]")
                source = replace(self.source, where={**self.source.where, str(key): own})
                yield from inner._replace(source=source, names=()).candidates()
        elif places := self._named_places(arrays):
            for place, own in enumerate(places):
                elements = [array[place] for array in arrays if len(array)]
                inner = self._inside(f"{name}[{place}]", kind, elements, f"{name}[{own}]")
                yield from inner._replace(names=()).candidates()
        else:
            if not (self.is_listed or self.source.where):
                yield self._candidate(name, "count of {}", reduce="count")
            yield from self._inside(f"{name}[*]", kind, ())._replace(is_listed=True).candidates()

    def _numbers(self, name: str, beside: str | None) -> Iterator[CandidateSensor]:
        """An array of numbers. `beside` is the array of names in the same message, if any."""
        arrays = _values(self.examples, name)
        if not (lengths := set(map(len, arrays)) - {0}):
            return
        if beside and self._are_named(arrays):
            for own in list(dict.fromkeys(n for each in self.names for n in each))[:MOST_LISTED]:
                source = self._candidate(name, where={**self.source.where, beside: own}).source
                yield CandidateSensor(f"{self.label}{name} of {own}", source)
        elif places := self._named_places(arrays):
            for place, own in enumerate(places):
                source = self._candidate(f"{name}[{place}]").source
                yield CandidateSensor(f"{self.label}{name} of {own}", source)
        elif len(lengths) == 1 and max(lengths) <= MOST_LISTED:
            yield from (self._candidate(f"{name}[{place}]") for place in range(max(lengths)))
        elif arrays[0].itemsize > 1:  # Bytes are a picture or a point cloud, and no measurements.
            yield self._candidate(name, "mean of {}", reduce="mean")

    def _are_named(self, arrays: Sequence[Any]) -> bool:
        """Whether each of these arrays that is not empty has a name for each element."""
        pairs = [pair for pair in zip(arrays, self.names, strict=False) if len(pair[0])]
        fits = all(len(array) == len(names) and _are_distinct(names) for array, names in pairs)
        return bool(pairs) and fits

    def _named_places(self, arrays: Sequence[Any]) -> Sequence[str]:
        """Each index's name, if that never changes. `where` cannot reach names further out."""
        orders = {tuple(names) for names in self.names if len(names)}
        return orders.pop()[:MOST_LISTED] if len(orders) == 1 and self._are_named(arrays) else ()


def _readable(members: Mapping[str, Member]) -> Iterator[tuple[str, str, bool]]:
    """Each field that may hold a reading: its name, its type, and whether it is an array."""
    for name, member in members.items():
        if not (member.type in _NO_READINGS or name.endswith(("covariance", "_least_one_member"))):
            yield name, member.type, member.is_array


def _values(holders: Sequence[Any], name: str) -> list[Any]:
    """rosbags renames a field that is called as a Python keyword, so no path leads to it."""
    return [getattr(holder, name) for holder in holders if hasattr(holder, name)]


def _is_names(name: str, kind: str) -> bool:
    """Whether an array is the names of another's elements, as in a JointState."""
    return kind == "string" and (name in ("name", "names") or name.endswith("_names"))


def _name_field(members: Mapping[str, Member]) -> str | None:
    """The field that names an element, as in diagnostics and in their values."""
    return next((name for name in ("name", "key") if members.get(name) == _TEXT), None)


def _are_distinct(names: Sequence[str]) -> bool:
    return len(set(names)) == len(names)
