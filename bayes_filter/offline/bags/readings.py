"""A bag -> readings in steps. Of its messages, only the readings are kept."""

import warnings
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from bayes_filter.arrays import Bools, Ints
from bayes_filter.errors import BadReading, DataError, ModelError, SetAsideWarning, listing
from bayes_filter.messages.adapter import Read
from bayes_filter.messages.frames import Mountings
from bayes_filter.messages.source import Source, stamp_reader
from bayes_filter.model.channels import SECOND, Channel, UnfittedSensor
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.objects import Detections, encode_detections
from bayes_filter.model.readings import Column, Readings, encode_column, set_aside
from bayes_filter.model.stamps import FAR, LOOP, Message, is_late, is_repeat, is_wild
from bayes_filter.offline.bags.bag import Bag, open_bag
from bayes_filter.offline.bags.message_types import describer
from bayes_filter.offline.objects import from_messages, place_objects
from bayes_filter.offline.options import Options, check_remap, remapped
from bayes_filter.offline.steps import TimeSeries, join_labels, place

CLOCK, CLOCK_TYPE = "/clock", "rosgraph_msgs/msg/Clock"
Arrival = Callable[[Ints], Ints]  # receive times -> what a node's clock showed then
_MOUNTINGS = "tf_static"


def read_bag(path: Path, inputs: Inputs, options: Options) -> list[Readings]:
    """A sequence for each time that the bag's stamps start again."""
    if not inputs.topics:
        raise DataError(f"{path} is a bag, but no sensor of the model has a 'topic'")
    with_topics = [name for name, each in inputs.channels.items() if each.source]
    if unread := inputs.missing(with_topics):
        warnings.warn(f"no 'topic', so not read from a bag: {listing(unread)}", stacklevel=2)
    trigger, max_delay = inputs.trigger_topic(), options.max_delay_ns

    with open_bag(path, options.types) as bag:
        topics = _model_topics(bag, inputs, options)
        labels = {name: _label_topic(bag, name, topics.values()) for name in options.label_names}
        everything = [*topics.values(), *labels.values()]
        _collect(bag, everything, options)
        arrival = _arrival_in(bag)
        for each in everything:
            each.finish(arrival)
        if not any(len(each.stamps) for name, each in topics.items() if trigger in (None, name)):
            raise DataError(f"{path}: no message within --rows ends a step")
        heard = [each for each in everything if len(each.stamps)]
        steady = max(heard, key=lambda each: (not each.holds, len(each.stamps)))
        for each in heard:
            if each.holds and each is not topics.get(trigger or ""):
                first, others = (each.stamps[0], each.received[0]), (steady.stamps, steady.received)
                each.stamps[0] = _latched_stamp(*first, others, max_delay)
        for each in everything:
            each.find_passes(max_delay)
        if len(loops := {int(each.passes[-1]) for each in heard}) > 1:
            raise DataError(f"{path}: time goes back on some topics but not on others; use --rows")
        times = {each.name: (each.stamps, each.received) for each in heard}
        check_one_clock(times, arrival, max_delay)
        continued = steady.continued_passes(arrival)

    # When the recorder began, on the stamps' clock. It is the same whichever topics are read.
    origin = int(steady.stamps[0] - steady.received[0]) + bag.span[0]
    sequences = []
    for number in range(loops.pop() + 1):
        all_series = {topic: each.series(number) for topic, each in topics.items()}
        leader = all_series[trigger] if trigger else None
        if inputs.objects:
            readings = _with_objects(inputs, topics, number, all_series, leader)
        else:
            readings = place(inputs, list(all_series.values()), leader)
        held = {
            name: _labels(readings, each.series(number), inputs) for name, each in labels.items()
        }
        readings = replace(readings, labels=join_labels(held, options.label_separator))
        readings.continues = number in continued
        sequences.append(readings if number else replace(readings, origin=origin))
    return sequences


class _TopicReader:
    """Call `add` for each message, then `finish` and `find_passes`, and `series` for each pass."""

    def __init__(
        self, bag: Bag, name: str, channels: Mapping[str, Channel], mountings: Mountings
    ) -> None:
        self.name, self._channels = name, channels
        sources = {channel: each.source for channel, each in channels.items() if each.source}
        for source in sources.values():
            bag.choose(name, source.type)
        message_type = bag.type_of(name)
        for channel, source in sources.items():
            if source.type not in (None, message_type):
                raise DataError(
                    f"{bag.path}: {name} is a {message_type}, "
                    f"but {channel!r} expects a {source.type}"
                )
        self.stamp = next(iter(sources.values())).stamp  # `Inputs` has checked that they agree
        describe = describer(bag.store(name).fielddefs)
        self._read_stamp = stamp_reader(message_type, describe, self.stamp)
        self._readers: list[tuple[str, Read, list[Any]]] = []
        for channel, sensor in channels.items():
            try:
                read = sensor.reader(message_type, describe, mountings=mountings, warn=self._warn)
            except ModelError as error:
                raise ModelError(f"{channel!r} on {name}: {error}") from None
            self._readers.append((channel, read, []))
        self.holds = any(sensor.per_step == "hold" for sensor in channels.values())
        self._of_objects = {channel for channel, source in sources.items() if source.id}
        self._times = array("q")
        self._bad: Counter[tuple[str, str]] = Counter()
        self._said: set[str] = set()

    def add(self, received: int, message: Any) -> None:
        self._times.extend((self._read_stamp(message), received))
        for channel, read, values in self._readers:
            try:
                values.append(read(message))
            except BadReading as error:
                values.append(None)
                self._bad[channel, str(error)] += 1

    def finish(self, arrival: Arrival) -> None:
        """Give every message a time, and leave out the repeats."""
        for (channel, problem), count in self._bad.items():
            set_aside(channel, count, problem)
        self.stamps, self.received = np.array(self._times, np.int64).reshape(-1, 2).T
        self._kept = np.arange(len(self.stamps))
        repeated = _repeats(
            self.stamps,
            lambda: arrival(self.received),
            lambda place: [values[place] for *_, values in self._readers],
        )
        self._leave_out(repeated, "for repeating the one before, stamp and all")
        if (unstamped := self.stamps == 0).any():
            self.stamps[unstamped] = arrival(self.received[unstamped])

    def find_passes(self, max_delay: int) -> None:
        self._leave_out(wild_stamps(self.stamps, self.received, max_delay), "for a wild stamp")
        self.passes = pass_numbers(self.stamps, max_delay)

    def continued_passes(self, arrival: Arrival) -> set[int]:
        """Those at whose start the stamps went back, but the node's clock would not have."""
        if not self.passes[-1]:
            return set()
        clock = arrival(self.received)
        rewinds = np.cumsum(np.diff(clock, prepend=clock[0]) < 0)
        at_ends = rewinds[np.diff(self.passes, append=-1) != 0]
        return set((np.flatnonzero(np.diff(at_ends) == 0) + 1).tolist())

    def series(self, number: int) -> TimeSeries:
        """One pass of the recording, without the channels of objects."""
        chosen = self.passes == number
        places = self._kept[chosen].tolist()
        columns = {}
        for name, _, values in self._readers:
            if (channel := self._channels[name]).is_read and name not in self._of_objects:
                own = [values[at] for at in places]
                columns[name] = encode_column(name, channel.input_type, own)
        return TimeSeries(self.stamps[chosen], columns)

    def detections(self, number: int) -> Iterator[tuple[str, list[Detections | None]]]:
        """For each channel of objects, what each message of one pass says."""
        places, problems = self._kept[self.passes == number].tolist(), Counter[tuple[str, str]]()

        def report(name: str, count: int, problem: str) -> None:
            problems[name, problem] += count

        for name, _, values in self._readers:
            if (channel := self._channels[name]).is_read and name in self._of_objects:
                own = (values[at] for at in places)
                yield name, [v and encode_detections(name, channel, v, report) for v in own]
        for (name, problem), count in problems.items():
            set_aside(name, count, problem)

    def _leave_out(self, which: Bools, why: str) -> None:
        if which.any():
            example = f"{self.stamps[which][0] / SECOND:.3f} s"
            problem = f"{which.sum():,} message(s) set aside {why}, such as {example}"
            warnings.warn(f"{self.name}: {problem}", SetAsideWarning, stacklevel=2)
            self._kept, self.stamps = self._kept[~which], self.stamps[~which]
            self.received = self.received[~which]

    def _warn(self, kind: str, text: str) -> None:
        if kind not in self._said:  # Each message, and each sensor on it, would say the same.
            self._said.add(kind)
            warnings.warn(f"{self.name}: {text}", stacklevel=2)


def _with_objects(
    inputs: Inputs,
    topics: Mapping[str, _TopicReader],
    number: int,
    all_series: Mapping[str, TimeSeries],
    trigger: TimeSeries | None,
) -> Readings:
    ids, detected, heard = dict[str, int](), {}, {}
    for topic, series in all_series.items():
        columns = dict(series.columns)
        for name, messages in topics[topic].detections(number):
            if own := from_messages(messages, ids):
                fresh = np.flatnonzero([each is not None for each in messages])
                columns[name], detected[name] = Column(fresh, fresh), own
        heard[series] = replace(series, columns=columns)
    names = np.array(list(ids), object)
    return place_objects(inputs, [*heard.values()], trigger and heard[trigger], detected, names)


def _model_topics(bag: Bag, inputs: Inputs, options: Options) -> dict[str, _TopicReader]:
    """By the model's names for them. Those with no messages are left out."""
    is_mounted = any(
        each.source and each.source.uses_mountings for each in inputs.channels.values()
    )
    check_remap(options.remap, [*inputs.topics, *[_MOUNTINGS] * is_mounted])
    found = {topic: bag.find(remapped(topic, options.remap)) for topic in inputs.topics}
    mountings = Mountings()
    if is_mounted:
        name = remapped(_MOUNTINGS, options.remap)
        mountings = bag.mountings(name if name == _MOUNTINGS else bag.find(name))

    topics, all_silent = {}, not any(map(bag.counts.get, found.values()))
    for topic, name in found.items():
        if bag.counts[name] or topic == inputs.trigger_topic() or all_silent:
            channels = {channel: inputs.channels[channel] for channel in inputs.topics[topic]}
            topics[topic] = _TopicReader(bag, name, channels, mountings)
        else:  # a bumper that was never pressed
            warnings.warn(f"{bag.path}: the topic {name} holds no messages", stacklevel=2)
    return topics


def _label_topic(bag: Bag, label: str, topics: Iterable[_TopicReader]) -> _TopicReader:
    topic, _, path = label.partition(":")
    name = bag.find(topic)
    stamp = next((each.stamp for each in topics if each.name == name), "header")
    sensor = UnfittedSensor(source=Source(topic, path=path or "data", stamp=stamp))
    return _TopicReader(bag, name, {"label": sensor}, Mountings())


def _collect(bag: Bag, topics: list[_TopicReader], options: Options) -> None:
    listeners: dict[str, list[_TopicReader]] = {}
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


def _labels(readings: Readings, series: TimeSeries, inputs: Inputs) -> Column:
    """A label holds until the next. Steps before the first have none."""
    assert readings.ends is not None
    column = series.columns["label"]
    stamps = series.stamps[column.at()]
    order = stamps.argsort(kind="stable")
    shown = readings.where_shown(np.arange(readings.count))
    ends = readings.ends[shown]
    latest = stamps[order].searchsorted(ends, "left" if inputs.period else "right") - 1
    return Column(column.values[order][latest[latest >= 0]], shown[latest >= 0])


def clock_time(message: Any) -> int:
    return int(message.clock.sec * SECOND + message.clock.nanosec)


def _arrival_in(bag: Bag) -> Arrival:
    """The latest /clock at each receive time, if the bag has one; otherwise that time itself."""
    if not (CLOCK in bag.types and bag.types[CLOCK][CLOCK_TYPE]):
        return lambda received: received
    bag.choose(CLOCK, CLOCK_TYPE)

    @cache  # Most models never ask.
    def ticks() -> Ints:
        times = ((at, clock_time(message)) for _, at, message in bag.messages([CLOCK]))
        return np.fromiter(chain.from_iterable(times), np.int64).reshape(-1, 2).T

    def arrival(received: Ints) -> Ints:
        latest = ticks()[0].searchsorted(received, "right") - 1
        return np.asarray(ticks()[1, np.maximum(latest, 0)])

    return arrival


def _repeats(stamps: Ints, arrivals: Callable[[], Ints], values: Callable[[int], Any]) -> Bools:
    """Which of a topic's messages a frozen driver sent again. `values(n)` are the nth one's."""
    found = np.zeros(len(stamps), bool)
    if len(suspects := np.flatnonzero((np.diff(stamps) == 0) & (stamps[1:] != 0)) + 1):
        clock = arrivals()
        for index in suspects.tolist():
            if not found[index - 1]:
                first = Message(stamps[index - 1], clock[index - 1], values(index - 1))
            found[index] = is_repeat(first, Message(stamps[index], clock[index], values(index)))
    return found


def wild_stamps(stamps: Ints, received: Ints, max_delay: int) -> Bools:
    """Which of a topic's stamps are lone faults."""
    found = np.zeros(len(stamps), bool)
    if len(stamps) < 3:
        return found
    before, middle, after = slice(-2), slice(1, -1), slice(2, None)
    threes = [[times[part] for part in (before, middle, after)] for times in (stamps, received)]
    found[middle] = is_wild(threes[0], threes[1], max_delay)
    # An end has neighbours on one side only. Unless it is out of order, it may be a real leap.
    for three, pair in ([1, 0, 2], stamps[:2]), ([-3, -1, -2], stamps[-2:]):
        limit = FAR if pair[0] <= pair[1] else max_delay
        found[three[1]] = is_wild(stamps[three], received[three], limit)
    return found


def _latched_stamp(stamp: int, received: int, others: tuple[Ints, Ints], max_delay: int) -> int:
    """A latched message counts from when it came, however old its stamp.

    `others` are the stamps and receive times of messages that show what time it was then.
    """
    place = int(others[1].searchsorted(received))
    lags = np.sort((others[1] - others[0])[max(0, place - 2) : place + 3])
    time = received - int(lags[(len(lags) - 1) // 2])
    return time if is_late(stamp, time, max_delay) else stamp


def pass_numbers(stamps: Ints, max_delay: int) -> Ints:
    """For each message, how often the stamps have started again before it."""
    starts = np.zeros(len(stamps), np.int64)
    for first in np.flatnonzero(np.diff(stamps) < -max_delay) + 1:
        following = stamps[first : first + LOOP]
        starts[first] = len(following) == LOOP and following.max() < stamps[first - 1] - max_delay
    return starts.cumsum()


def check_one_clock(
    topics: Mapping[str, tuple[Ints, Ints]], arrival: Arrival, max_delay: int
) -> None:
    """Messages received together must be stamped together. Takes each topic's two times."""
    busiest = max(topics, key=lambda topic: len(topics[topic][0]))
    stamps, received = topics[busiest]
    for topic, (own_stamps, own_received) in topics.items():
        during = (own_received >= received[0]) & (own_received <= received[-1])
        offsets = own_stamps - own_received - np.interp(own_received, received, stamps - received)
        # Simulation time drifts from the wall's, and a latched message is old by design.
        close = during.sum() >= LOOP
        apart = abs(np.median(offsets[during] if close else offsets))
        if apart > (max_delay if close else 60 * FAR):
            odd = [
                name
                for name, (stamped, heard) in topics.items()
                if abs(np.median(stamped - arrival(heard))) > max_delay
            ]
            raise DataError(
                f"{topic} and {busiest} are on different clocks, {apart / SECOND:.4g} s apart; "
                f"give the sensors on {listing(odd or [topic, busiest])} 'stamp: arrival'; "
                "or record with /clock and one use_sim_time on all nodes; or raise --max-delay"
            )
