"""A bag's topics, with their rates, clocks and fields."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from bayes_filter.errors import BadReading, DataError, ModelError
from bayes_filter.inspection.candidates import Candidate, candidates
from bayes_filter.inspection.survey import Field, Survey, Topic, summarise
from bayes_filter.model.inputs import SECOND
from bayes_filter.recordings import Options
from bayes_filter.recordings.bags import Bag, open_bag
from bayes_filter.recordings.bags.clocks import CLOCK, CLOCK_TYPE, clock_time
from bayes_filter.recordings.message_types import describer
from bayes_filter.signals import LASER_SCAN, Mountings, Source, stamp_reader, value_reader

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
