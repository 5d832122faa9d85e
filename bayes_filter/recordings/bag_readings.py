"""A bag -> readings in steps. Of its messages, only the readings are kept."""

import warnings
from array import array
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from bayes_filter import steps
from bayes_filter.arrays import Bools, Ints
from bayes_filter.errors import BadReading, DataError, ModelError, SetAsideWarning, listing
from bayes_filter.model.inputs import SECOND, Inputs, Sensor
from bayes_filter.model.readings import Column, Readings, encode_column, set_aside
from bayes_filter.recordings import clocks
from bayes_filter.recordings.bags import Bag, open_bag
from bayes_filter.recordings.message_types import describer
from bayes_filter.recordings.options import Options
from bayes_filter.sensors import Unfitted
from bayes_filter.signals import fields


class _Topic:
    """Collects what some channels read from one topic."""

    def __init__(self, bag: Bag, name: str, channels: dict[str, Sensor]) -> None:
        self.name, self._channels = name, channels
        message_type, describe = bag.type_of(name), describer(bag.store(name).fielddefs)
        stamps = {sensor.source.stamp for sensor in channels.values() if sensor.source}
        if len(stamps) > 1:
            raise ModelError(f"the sensors on {name} must agree on 'stamp'")
        stamp = stamps.pop()
        self._stamp = fields.stamp_reader(message_type, describe, stamp)
        self._readers: list[tuple[str, Callable[[Any], Any], list[Any]]] = []
        for channel, sensor in channels.items():
            if sensor.source and sensor.source.type not in (None, message_type):
                raise DataError(
                    f"{bag.path}: {name} is a {message_type}, "
                    f"but {channel!r} expects a {sensor.source.type}"
                )
            try:
                self._readers.append((channel, sensor.reader(message_type, describe), []))
            except ModelError as error:
                raise ModelError(f"{channel!r} on {name}: {error}") from None
        self.holds = any(sensor.per_step == "hold" for sensor in channels.values())
        self._times = array("q")
        self._bad: Counter[tuple[str, str]] = Counter()

    def add(self, received: int, message: Any) -> None:
        self._times.extend((self._stamp(message), received))
        for channel, read, values in self._readers:
            try:
                values.append(read(message))
            except BadReading as error:
                values.append(None)
                self._bad[channel, str(error)] += 1

    def finish(self, arrival: Callable[[Ints], Ints]) -> None:
        """Give every message a time, and leave out the repeats."""
        for (channel, problem), count in self._bad.items():
            set_aside(channel, count, problem)
        self.stamps, self.received = np.array(self._times, np.int64).reshape(-1, 2).T
        self._kept = np.arange(len(self.stamps))
        repeats = clocks.repeats(
            self.stamps,
            lambda: arrival(self.received),
            lambda place: [values[place] for *_, values in self._readers],
        )
        self._leave_out(repeats, "for repeating the one before, stamp and all")
        if (unstamped := self.stamps == 0).any():
            self.stamps[unstamped] = arrival(self.received[unstamped])

    def find_passes(self, max_delay: int) -> None:
        self._leave_out(clocks.wild(self.stamps, self.received, max_delay), "for a wild stamp")
        self.passes = clocks.passes(self.stamps, max_delay)

    def _leave_out(self, which: Bools, why: str) -> None:
        if which.any():
            example = f"{self.stamps[which][0] / SECOND:.3f} s"
            problem = f"{which.sum():,} message(s) set aside {why}, such as {example}"
            warnings.warn(f"{self.name}: {problem}", SetAsideWarning, stacklevel=2)
            self._kept, self.stamps = self._kept[~which], self.stamps[~which]
            self.received = self.received[~which]

    def feed(self, number: int) -> steps.Feed:
        """One pass of the recording."""
        chosen = self.passes == number
        places = self._kept[chosen].tolist()
        columns = {
            name: encode_column(name, self._channels[name].intake, [values[at] for at in places])
            for name, _, values in self._readers
            if self._channels[name].is_read
        }
        return steps.Feed(self.stamps[chosen], columns)


def read_bag(path: Path, inputs: Inputs, options: Options) -> list[Readings]:
    if not inputs.topics:
        raise DataError(f"{path} is a bag, but no sensor of the model has a 'topic'")
    if unread := [
        name for name, each in inputs.channels.items() if each.is_read and not each.source
    ]:
        warnings.warn(f"no 'topic', so not read from a bag: {listing(unread)}", stacklevel=2)
    remap = {old.lstrip("/"): new for old, new in options.remap.items()}
    if stray := remap.keys() - {topic.lstrip("/") for topic in inputs.topics}:
        raise DataError(f"cannot remap {listing(stray)}: the model reads {listing(inputs.topics)}")
    trigger, max_delay = inputs.trigger_topic(), round(options.max_delay * SECOND)

    with open_bag(path, options.types) as bag:
        found = {topic: bag.find(remap.get(topic.lstrip("/"), topic)) for topic in inputs.topics}
        topics = {}
        for topic, name in found.items():
            if bag.counts[name] or topic == trigger or not any(map(bag.counts.get, found.values())):
                topics[topic] = _Topic(
                    bag, name, {n: inputs.channels[n] for n in inputs.topics[topic]}
                )
            else:  # a bumper that was never pressed
                warnings.warn(f"{path}: the topic {name} holds no messages", stacklevel=2)
        labels = _label_topic(bag, options.label) if options.label else None
        everything = [*topics.values(), *([labels] if labels else [])]
        _collect(bag, everything, options)
        for each in everything:
            each.finish(lambda received: _arrival(bag, received))

    heard = [each for each in everything if len(each.stamps)]
    for each in heard:
        if each.holds and each is not topics.get(trigger or ""):
            busiest = max(heard, key=lambda other: (not other.holds, len(other.stamps)))
            times = busiest.stamps, busiest.received
            each.stamps[0] = clocks.latched_stamp(
                each.stamps[0], each.received[0], times, max_delay
            )
    for each in everything:
        each.find_passes(max_delay)
    if not any(len(each.stamps) for name, each in topics.items() if trigger in (None, name)):
        raise DataError(f"{path}: no message within --rows ends a step")
    if len(loops := {int(each.passes[-1]) for each in heard}) > 1:
        raise DataError(f"{path}: time goes back on some topics but not on others; use --rows")
    clocks.check_one_clock({each.name: (each.stamps, each.received) for each in heard}, max_delay)

    sequences = []
    for number in range(loops.pop() + 1):
        feeds = {topic: each.feed(number) for topic, each in topics.items()}
        readings = steps.place(inputs, list(feeds.values()), feeds[trigger] if trigger else None)
        if labels:
            readings = _with_labels(readings, labels.feed(number), inputs)
        sequences.append(readings)
    return sequences


def _label_topic(bag: Bag, label: str) -> _Topic:
    topic, _, path = label.partition(":")
    sensor = Sensor(Unfitted(), source=fields.Source(topic, path=path or "data"))
    return _Topic(bag, bag.find(topic), {"label": sensor})


def _collect(bag: Bag, topics: list[_Topic], options: Options) -> None:
    listeners = {
        each.name: [other for other in topics if other.name == each.name] for each in topics
    }
    total = sum(bag.counts[name] for name in listeners)
    messages: Iterable[tuple[str, int, Any]] = bag.messages(listeners)
    if options.rows != slice(None):
        messages = islice(messages, *options.rows.indices(total))
    if options.progress:
        from tqdm import tqdm

        messages = tqdm(messages, bag.path.name, total, leave=False, unit=" messages", delay=1)
    for name, received, message in messages:
        for listener in listeners[name]:
            listener.add(received, message)


def _arrival(bag: Bag, received: Ints) -> Ints:
    """The latest /clock at each receive time, if the bag has one; otherwise that time itself."""
    if not bag.counts["/clock"]:
        return received
    ticks = np.fromiter(
        (
            time
            for _, at, message in bag.messages(["/clock"])
            for time in (at, message.clock.sec * SECOND + message.clock.nanosec)
        ),
        np.int64,
    )
    return ticks[1::2][np.maximum(ticks[::2].searchsorted(received, "right") - 1, 0)]


def _with_labels(readings: Readings, feed: steps.Feed, inputs: Inputs) -> Readings:
    """A label holds until the next. Steps before the first have none."""
    assert readings.ends is not None
    column = feed.columns["label"]
    stamps = feed.stamps[column.at()]
    order = stamps.argsort(kind="stable")
    shown = readings.where_shown(np.arange(readings.count))
    side = "left" if inputs.period else "right"
    latest = stamps[order].searchsorted(readings.ends[shown], side) - 1  # type: ignore[call-overload]
    return replace(
        readings, labels=Column(column.values[order][latest[latest >= 0]], shown[latest >= 0])
    )
