"""A bag -> readings in steps. Of its messages, only the readings are kept."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from bayes_filter import steps
from bayes_filter.errors import DataError, listing
from bayes_filter.model.inputs import SECOND, Inputs, Sensor
from bayes_filter.model.readings import Column, Readings
from bayes_filter.recordings.bags import Bag, clocks, open_bag
from bayes_filter.recordings.bags.topic import BagTopic
from bayes_filter.recordings.options import Options
from bayes_filter.recordings.remapping import check_remap, remapped
from bayes_filter.sensors import Unfitted
from bayes_filter.signals import Mountings, Source

_MOUNTINGS = "tf_static"


def read_bag(path: Path, inputs: Inputs, options: Options) -> list[Readings]:
    """A sequence for each time that the bag's stamps start again."""
    if not inputs.topics:
        raise DataError(f"{path} is a bag, but no sensor of the model has a 'topic'")
    with_topics = [name for name, each in inputs.channels.items() if each.source]
    if unread := inputs.missing(with_topics):
        warnings.warn(f"no 'topic', so not read from a bag: {listing(unread)}", stacklevel=2)
    trigger, max_delay = inputs.trigger_topic(), round(options.max_delay * SECOND)

    with open_bag(path, options.types) as bag:
        topics = _model_topics(bag, inputs, options)
        labels = _label_topic(bag, options.label, topics.values()) if options.label else None
        everything = [*topics.values(), *([labels] if labels else [])]
        _collect(bag, everything, options)
        arrival = clocks.arrival_in(bag)
        for each in everything:
            each.finish(arrival)
        if not any(len(each.stamps) for name, each in topics.items() if trigger in (None, name)):
            raise DataError(f"{path}: no message within --rows ends a step")
        heard = [each for each in everything if len(each.stamps)]
        steady = max(heard, key=lambda each: (not each.holds, len(each.stamps)))
        for each in heard:
            if each.holds and each is not topics.get(trigger or ""):
                first, others = (each.stamps[0], each.received[0]), (steady.stamps, steady.received)
                each.stamps[0] = clocks.latched_stamp(*first, others, max_delay)
        for each in everything:
            each.find_passes(max_delay)
        if len(loops := {int(each.passes[-1]) for each in heard}) > 1:
            raise DataError(f"{path}: time goes back on some topics but not on others; use --rows")
        times = {each.name: (each.stamps, each.received) for each in heard}
        clocks.check_one_clock(times, arrival, max_delay)

    # When the recorder began, on the stamps' clock. It is the same whichever topics are read.
    origin = int(steady.stamps[0] - steady.received[0]) + bag.span[0]
    sequences = []
    for number in range(loops.pop() + 1):
        feeds = {topic: each.feed(number) for topic, each in topics.items()}
        readings = steps.place(inputs, list(feeds.values()), feeds[trigger] if trigger else None)
        if labels:
            readings = _with_labels(readings, labels.feed(number), inputs)
        sequences.append(readings if number else replace(readings, origin=origin))
    return sequences


def _model_topics(bag: Bag, inputs: Inputs, options: Options) -> dict[str, BagTopic]:
    """By the model's names for them. Those with no messages are left out."""
    has_sector = any(each.source and each.source.sector for each in inputs.channels.values())
    check_remap(options.remap, [*inputs.topics, *[_MOUNTINGS] * has_sector])
    found = {topic: bag.find(remapped(topic, options.remap)) for topic in inputs.topics}
    mountings = Mountings()
    if has_sector:
        name = remapped(_MOUNTINGS, options.remap)
        mountings = bag.mountings(name if name == _MOUNTINGS else bag.find(name))

    topics, all_silent = {}, not any(map(bag.counts.get, found.values()))
    for topic, name in found.items():
        if bag.counts[name] or topic == inputs.trigger_topic() or all_silent:
            channels = {channel: inputs.channels[channel] for channel in inputs.topics[topic]}
            topics[topic] = BagTopic(bag, name, channels, mountings)
        else:  # a bumper that was never pressed
            warnings.warn(f"{bag.path}: the topic {name} holds no messages", stacklevel=2)
    return topics


def _label_topic(bag: Bag, label: str, topics: Iterable[BagTopic]) -> BagTopic:
    topic, _, path = label.partition(":")
    name = bag.find(topic)
    stamp = next((each.stamp for each in topics if each.name == name), "header")
    sensor = Sensor(Unfitted(), source=Source(topic, path=path or "data", stamp=stamp))
    return BagTopic(bag, name, {"label": sensor}, Mountings())


def _collect(bag: Bag, topics: list[BagTopic], options: Options) -> None:
    listeners: dict[str, list[BagTopic]] = {}
    for each in topics:
        listeners.setdefault(each.name, []).append(each)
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
