"""A bag's topics, with their rates, clocks and fields."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.errors import BadReading, DataError, ModelError
from bayes_filter.expressions.paths import Describe
from bayes_filter.messages.fields import value_reader
from bayes_filter.messages.frames import Mountings
from bayes_filter.messages.ranges import LASER_SCAN
from bayes_filter.messages.source import Source, stamp_reader
from bayes_filter.model.channels import SECOND
from bayes_filter.offline.bags.bag import Bag, open_bag
from bayes_filter.offline.bags.message_types import describer
from bayes_filter.offline.bags.readings import CLOCK, CLOCK_TYPE, clock_time
from bayes_filter.offline.inspect.survey import Field, Survey, Topic, summarise
from bayes_filter.offline.options import Options

_MOST_LISTED = 64  # elements; a longer array is taken as a whole
_NO_READINGS = (
    "std_msgs/msg/Header",
    "std_msgs/msg/MultiArrayLayout",
    "builtin_interfaces/msg/Time",
    "unique_identifier_msgs/msg/UUID",
    "service_msgs/msg/ServiceEventInfo",
)
_PICTURES = [f"sensor_msgs/msg/{name}" for name in ("Image", "PointCloud2", "CameraInfo")]
_SIDES = {"front": 0.0, "left": math.pi / 2, "back": math.pi, "right": -math.pi / 2}
_HALF_SIDE = 0.5  # radians


class Candidate(NamedTuple):
    name: str
    source: Source


def candidates(source: Source, describe: Describe, examples: Sequence[Any]) -> Iterator[Candidate]:
    """`source` gives the topic and the type. The example messages show what its arrays hold."""
    assert source.type
    if source.type == LASER_SCAN:
        yield from _sides(source, examples)
    elif source.type not in _PICTURES:  # Their fields say only how they are laid out.
        yield from _within(source, source.type, "", describe, examples)


def _sides(source: Source, scans: Sequence[Any]) -> Iterator[Candidate]:
    """The nearest return on each side. Some drivers say NaN or 0 where there is none."""
    no_returns = any((np.nan_to_num(scan.ranges, posinf=1, neginf=1) == 0).any() for scan in scans)
    source = replace(source, path="ranges", reduce="min", empty=math.inf if no_returns else None)
    for side, middle in _SIDES.items():
        sector = [round(middle + half, 2) for half in (-_HALF_SIDE, _HALF_SIDE)]
        yield Candidate(f"ranges, {side}", replace(source, sector=sector))


def _within(
    source: Source, kind: str, prefix: str, describe: Describe, holders: Sequence[Any]
) -> Iterator[Candidate]:
    """Those of the nested message at `prefix`, of which `holders` are examples."""
    listed = "[*]" in prefix
    for name, (own, is_array) in describe(kind).items():
        path = prefix + name
        if own in _NO_READINGS or name.endswith(("covariance", "_at_least_one_member")):
            continue
        # rosbags renames a field that is called as a Python keyword, so no path leads to it.
        examples = [getattr(holder, name) for holder in holders if hasattr(holder, name)]
        if "/" in own and is_array:
            if not listed:
                yield Candidate(f"count of {path}", replace(source, path=path, reduce="count"))
            yield from _within(source, own, f"{path}[*].", describe, ())
        elif "/" in own:
            yield from _within(source, own, f"{path}.", describe, examples)
        elif "string" in own:
            if not (listed or is_array):
                yield Candidate(path, replace(source, path=path))
        elif listed:
            yield Candidate(f"max of {path}", replace(source, path=path, reduce="max"))
        elif is_array:
            named = describe(kind).get("name") == ("string", True)  # as in a JointState
            names = [holder.name for holder in holders] if named else []
            yield from _elements(replace(source, path=path), examples, names)
        else:
            yield Candidate(path, replace(source, path=path))


def _elements(source: Source, arrays: list[Any], names: list[list[str]]) -> Iterator[Candidate]:
    path, lengths = source.path, set(map(len, arrays))
    if not any(lengths):
        return
    if any(names):
        for name in list(dict.fromkeys(name for each in names for name in each))[:_MOST_LISTED]:
            yield Candidate(f"{path} of {name}", replace(source, where={"name": name}))
    elif len(lengths) == 1 and (length := max(lengths)) <= _MOST_LISTED:
        for element in (f"{path}[{place}]" for place in range(length)):
            yield Candidate(element, replace(source, path=element))
    elif arrays[0].itemsize > 1:  # Bytes are a picture or a point cloud, and no measurements.
        yield Candidate(f"mean of {path}", replace(source, reduce="mean"))


# A bag with more than either is sampled down to about that.
SAMPLED_MESSAGES = 20_000
SAMPLED_BYTES = 50_000_000

_ENOUGH = 100  # A topic is never sampled down to fewer messages.
_EXAMPLES = 10
# ROS's own traffic, which is counted but not read.
_PLUMBING = ("tf2_msgs/", "tf/", "rcl_interfaces/", "rosbag2_interfaces/", "rosgraph_msgs/msg/Log")


class _Watcher:
    """Gathers the times and readings of one topic."""

    def __init__(self, bag: Bag, name: str, mountings: Mountings) -> None:
        kind, describe = bag.type_of(name), describer(bag.store(name).fielddefs)
        self.topic = Topic(name, kind, bag.counts[name])
        self._first = list(islice(bag.messages([name]), min(_EXAMPLES, self.topic.count)))
        examples = [message for *_, message in self._first]
        source = Source(name.lstrip("/"), kind)
        if kind == LASER_SCAN and (turn := mountings.turn_of(examples[0].header.frame_id)):
            source = replace(source, frame=turn.base)
            self.topic.notes.append(f"{turn}, so a 'sector' needs 'frame: {turn.base}'")
        self._readers: list[tuple[Candidate, Callable[[Any], Any], list[Any]]] = []
        for each in candidates(source, describe, examples):
            with suppress(ModelError):  # A name in the data may be one that no model can say.
                read = value_reader(each.source, kind, describe, mountings=mountings)
                self._readers.append((each, read, []))
        self._stamp = clock_time if kind == CLOCK_TYPE else stamp_reader(kind, describe)
        self.is_clock = (name, kind) == (CLOCK, CLOCK_TYPE)
        self.stamps: list[int] = []
        self.received: list[int] = []

    def add(self, received: int, message: Any) -> None:
        self.stamps.append(self._stamp(message))
        self.received.append(received)
        for _, read, values in self._readers:
            try:
                if (value := read(message)) is not None:
                    values.append(value)
            except (BadReading, AttributeError):
                continue

    def finish(self, bag: Bag, clock: "_Watcher | None", max_delay: float) -> Topic:
        for _, received, message in [] if self.received else self._first:
            self.add(received, message)
        topic, (first, last) = self.topic, bag.span
        intervals = topic.count
        if len(self.received) == topic.count:
            intervals, first, last = topic.count - 1, self.received[0], self.received[-1]
        rate = intervals * SECOND / (last - first) if last > first else None
        name = self._clock(clock, max_delay)
        return replace(topic, rate=rate, clock=name, fields=list(self._fields(name == "other")))

    def _clock(self, clock: "_Watcher | None", max_delay: float) -> str:
        stamps, received = np.array([self.stamps, self.received])
        if not stamps.any():
            return "unstamped"
        stamps, received = stamps[stamps != 0], received[stamps != 0]
        now = np.interp(received, clock.received, clock.stamps) if clock else received
        ahead = float(np.median(stamps - now)) / SECOND
        # A latched message is old by design.
        if abs(ahead) <= max_delay or (ahead < 0 and self.topic.count == 1):
            return CLOCK if clock else "recorder"
        self.topic.notes.append(
            f"it is on another clock, {abs(ahead):,.1f} s {'ahead of' if ahead > 0 else 'behind'} "
            f"{CLOCK if clock else 'the recorder'}, so it needs 'stamp: arrival'"
        )
        return "other"

    def _fields(self, by_arrival: bool) -> Iterator[Field]:
        for (name, source), _, values in self._readers:
            if values:
                column = np.array(values, object if isinstance(values[0], str | bool) else float)
                stamp = "arrival" if by_arrival else source.stamp
                yield summarise(name, column, source=replace(source, stamp=stamp))


def survey_bag(path: Path, options: Options) -> Survey:
    if options.rows != slice(None):
        raise DataError(f"{path}: a bag is inspected as a whole, so leave out --rows")
    with open_bag(path, options.types) as bag:
        mountings, watchers, topics = bag.mountings(), {}, []
        for name, types in sorted(bag.types.items()):
            (kind, count), *others = types.most_common()
            note = f"the topic's usual type is {kind}; a model's 'type' says which it reads"
            topics += [Topic(name, own, number, notes=[note]) for own, number in others if number]
            bag.choose(name, kind)
            try:
                if count and not kind.startswith(_PLUMBING):
                    watchers[name] = _Watcher(bag, name, mountings)
                else:
                    topics.append(Topic(name, kind, count))
            except DataError as error:
                problem = str(error).removeprefix(f"{path}: ")
                topics.append(Topic(name, kind, count, notes=[problem]))

        plan = _sampling(bag, list(watchers))
        for every, names in plan.items():
            for name, received, message in bag.messages(names, every):
                watchers[name].add(received, message)
        clock = next((w for w in watchers.values() if w.is_clock), None)
        # The others' stamps are held against the clock's, so it is finished first.
        for name in sorted(watchers, key=lambda name: name != CLOCK):
            topics.append(watchers[name].finish(bag, clock, options.max_delay))

    first, last = bag.span
    read = sum(len(each.received) for each in watchers.values())
    return Survey(
        path,
        sorted(topics, key=lambda topic: (topic.name, -topic.count)),
        start=first / SECOND,
        duration=(last - first) / SECOND,
        sample=read if plan.keys() - {1} else None,
    )


def _sampling(bag: Bag, topics: list[str]) -> dict[int, list[str]]:
    """One message in how many to read -> the topics. Each group costs a pass, so they are few."""
    total = sum(bag.counts[name] for name in topics)
    most = math.ceil(max(total / SAMPLED_MESSAGES, bag.size / SAMPLED_BYTES))
    plan: dict[int, list[str]] = {}
    for name in topics:
        possible = max(1, bag.counts[name] // _ENOUGH)
        every = most if possible >= most else 4 ** int(math.log(possible, 4))
        plan.setdefault(every, []).append(name)
    return plan
