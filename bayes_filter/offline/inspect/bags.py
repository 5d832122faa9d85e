"""A bag's topics, with their rates, clocks and fields."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice, pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.errors import BadReading, DataError, ModelError
from bayes_filter.messages.adapter import NoReturn, Read
from bayes_filter.messages.clouds import POINT_CLOUD
from bayes_filter.messages.fields import value_reader
from bayes_filter.messages.frames import Mountings
from bayes_filter.messages.paths import Describe, Member
from bayes_filter.messages.ranges import LASER_SCAN
from bayes_filter.messages.source import Source, stamp_reader
from bayes_filter.model.channels import SECOND
from bayes_filter.model.stamps import FAR
from bayes_filter.names import text_of
from bayes_filter.offline.bags.bag import Bag, open_bag
from bayes_filter.offline.bags.message_types import describer
from bayes_filter.offline.bags.readings import (
    CLOCK,
    CLOCK_TYPE,
    Arrival,
    check_one_clock,
    clock_time,
    pass_numbers,
    wild_stamps,
)
from bayes_filter.offline.inspect.candidates import arrays_with_ids, candidates, contents, shape
from bayes_filter.offline.inspect.survey import FieldSummary, Survey, TopicSummary, summarise_field
from bayes_filter.offline.options import Options

# A bag with more than either is sampled down to about that.
SAMPLED_MESSAGES = 20_000
SAMPLED_BYTES = 50_000_000

_ENOUGH = 100  # A topic is never sampled down to fewer messages.
_FIRST = 10  # messages of a topic, which are its first examples
_MOST_SHAPES = 64  # that a topic has examples of
_MOST_CANDIDATES = 256  # of a topic
_MOST_SENDERS = 16  # More frames than this name something else, such as each picture.
_FEWEST_STEADY = 8  # readings
_JITTER = 0.25  # seconds of silence that are usual on any topic
# ROS's own traffic, which is counted but not read.
_PLUMBING = ("tf2_msgs/", "tf/", "rcl_interfaces/", "rosbag2_interfaces/", "rosgraph_msgs/msg/Log")
# A field of a message -> its member, and the path that names the sender.
_SENDER_FIELDS = {
    "header": (Member("std_msgs/msg/Header", False), "header.frame_id"),
    "child_frame_id": (Member("string", False), "child_frame_id"),
}
_NAMING_FIELDS = ("name", "id")  # These name senders if they take turns, and else are readings.


def survey_bag(path: Path, options: Options) -> Survey:
    if options.rows != slice(None):
        raise DataError(f"{path}: a bag is inspected as a whole, so leave out --rows")
    with open_bag(path, options.types) as bag:
        mountings, samples, topics = bag.mountings(), {}, []
        for name, types in sorted(bag.types.items()):
            (kind, count), *others = types.most_common()
            note = f"the topic's usual type is {kind}; a model's 'type' says which it reads"
            topics += [
                TopicSummary(name, own, number, notes=[note]) for own, number in others if number
            ]
            bag.choose(name, kind)
            try:
                if count and not kind.startswith(_PLUMBING):
                    samples[name] = _Sample(bag, name, mountings)
                else:
                    topics.append(TopicSummary(name, kind, count))
            except DataError as error:
                problem = str(error).removeprefix(f"{path}: ")
                topics.append(TopicSummary(name, kind, count, notes=[problem]))
        plan = _sampling(bag, list(samples))
        _collect(bag, samples, plan)
        # A later message may hold other elements than the first ones, as diagnostics do.
        _collect(bag, {name: each for name, each in samples.items() if each.start_again()}, plan)

    clock = samples[CLOCK] if CLOCK in samples and samples[CLOCK].type == CLOCK_TYPE else None
    max_delay = options.max_delay_ns
    clocks = _Clocks(list(samples.values()), clock, max_delay)
    topics += [_topic(each, clocks, bag.span) for each in samples.values()]
    first, last = bag.span
    return Survey(
        path,
        sorted(topics, key=lambda topic: (topic.name, -topic.count)),
        start=first / SECOND,
        duration=(last - first) / SECOND,
        sample=sum(len(each.times) for each in samples.values()) if plan.keys() - {1} else None,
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


def _collect(bag: Bag, samples: dict[str, "_Sample"], plan: dict[int, list[str]]) -> None:
    for every, names in plan.items():
        if wanted := [name for name in names if name in samples]:
            for name, received, message in bag.messages(wanted, every):
                samples[name].add(received, message)
    for each in samples.values():
        each.finish()


@dataclass
class _Reader:
    name: str
    source: Source
    read: Read
    values: list[Any] = field(default_factory=list)  # one for each message; None is no reading


class _Sample:
    """The times, senders and readings of some of a topic's messages."""

    def __init__(self, bag: Bag, name: str, mountings: Mountings) -> None:
        self.name, self.type, self.count = name, bag.type_of(name), bag.counts[name]
        self._describe, self._mountings = cache(describer(bag.store(name).fielddefs)), mountings
        self._first = list(islice(bag.messages([name]), min(_FIRST, self.count)))
        self._examples = {self._shape(message): message for *_, message in self._first}
        self._stamp = (
            clock_time if self.type == CLOCK_TYPE else stamp_reader(self.type, self._describe)
        )
        members = self._describe(self.type)
        self._sender_paths = [
            path for own, (member, path) in _SENDER_FIELDS.items() if members.get(own) == member
        ]
        self._sender_paths += [
            own
            for own in _NAMING_FIELDS
            if own in members and not ("/" in members[own].type or members[own].is_array)
            if not _is_further_in(own, self.type, self._describe)  # `where` would go by that one
        ]
        self._sender_getters = list(map(attrgetter, self._sender_paths))
        self._start()

    def _shape(self, message: Any) -> Hashable:
        sender = message.header.frame_id if self.type == LASER_SCAN else None  # It may be turned.
        return sender, shape(message, self.type, self._describe)

    def _start(self) -> None:
        examples = list(self._examples.values())
        source, self.notes = Source(self.name.lstrip("/"), self.type), []
        frames = [scan.header.frame_id for scan in examples] if self.type == LASER_SCAN else []
        if turn := next(filter(None, map(self._mountings.turn_of, frames)), None):
            source = replace(source, frame=turn.base)
            self.notes.append(f"{turn}, so a 'sector' needs 'frame: {turn.base}'")
        if self.type == POINT_CLOUD:
            source = replace(source, frame=self._mountings.base_of(examples[0].header.frame_id))
        if note := contents(source, self._describe, examples[0], self._mountings):
            self.notes.append(note)
        self.notes += [
            f"the elements of {array} have ids; for a filter for each, give the model "
            f"'objects: {{expire: 2.0}}', and its sensor 'each: {array}', 'id: {own_id}' "
            "and a 'field' within one element"
            for array, own_id in arrays_with_ids(self.type, self._describe, examples)
        ]
        self._readers: list[_Reader] = []
        for name, own in islice(candidates(source, self._describe, examples), _MOST_CANDIDATES):
            with suppress(ModelError):  # A name in the data may be one that no model can say.
                read = value_reader(own, self.type, self._describe, mountings=self._mountings)
                self._readers.append(_Reader(name, own, read))
        self._shapes_at_start = len(self._examples)
        self.times: list[tuple[int, int]] = []  # each message's stamp and receive time
        self._senders: list[tuple[str, ...]] = []

    def start_again(self) -> bool:
        """If new shapes have come up, forget the readings, so as to take those that they offer."""
        if has_new_shapes := len(self._examples) > self._shapes_at_start:
            self._start()
        return has_new_shapes

    def add(self, received: int, message: Any) -> None:
        if len(self._examples) < _MOST_SHAPES:
            self._examples.setdefault(self._shape(message), message)
        self.times.append((self._stamp(message), received))
        self._senders.append(tuple(text_of(get(message)) for get in self._sender_getters))
        for reader in self._readers:
            try:
                reader.values.append(reader.read(message))
            except NoReturn:
                reader.values.append(self._open_space(reader, message))
            except (BadReading, AttributeError):
                reader.values.append(None)

    def _open_space(self, reader: _Reader, message: Any) -> float | None:
        """A side with no return is open, if the scan has one elsewhere, and so is not covered."""
        if not (reader.source.sector and (message.ranges > 0).any()):
            return None
        if reader.source.empty is None:
            reader.source = replace(reader.source, empty=math.inf)
        return math.inf

    def finish(self) -> None:
        for _, received, message in [] if self.times else self._first:  # The sample missed it.
            self.add(received, message)
        self.stamps, self.received = np.array(self.times, np.int64).T
        self.fields = list(self._fields())

    def _fields(self) -> Iterator[tuple[FieldSummary, Ints, Ints]]:
        """Each with the places of the messages that are about it, and of those with a reading."""
        for where, sent in self._by_sender():
            prefix = "".join(f"{frame}: " for frame in where.values())
            for reader in self._readers:
                read = np.array([at for at in sent if reader.values[at] is not None], np.int64)
                if not len(read):
                    continue
                values = [reader.values[at] for at in read]
                column = np.array(values, object if isinstance(values[0], str | bool) else float)
                source = replace(reader.source, where={**where, **reader.source.where})
                found = summarise_field(reader.name, column, source=source)
                found = replace(found, name=prefix + reader.name)
                yield found, read if reader.source.where else np.array(sent), read

    def _by_sender(self) -> Iterator[tuple[dict[str, str], list[int]]]:
        """The `where` that picks each sender, and the places of its messages."""
        named = zip(self._sender_paths, zip(*self._senders, strict=True), strict=True)
        columns = {p: own for p, own in named if p not in _NAMING_FIELDS or _take_turns(own)}
        paths, rows = list(columns), list(zip(*columns.values(), strict=True))
        # The odd message, as before a driver has its parameters, makes no sender.
        senders = [each for each, count in Counter(rows).items() if count > 2]
        telling = [at for at, own in enumerate(zip(*senders, strict=True)) if len(set(own)) > 1]
        if not telling or len(senders) > _MOST_SENDERS:
            yield {}, list(range(len(self._senders)))
            return
        for sender in sorted(senders):
            where = {paths[at]: sender[at] for at in telling}
            if all(where.values()):
                yield where, [at for at, own in enumerate(rows) if own == sender]
            else:
                self.notes.append("some messages name no frame, so 'where' cannot choose them")


def _take_turns(names: Sequence[str]) -> bool:
    changes = sum(one != other for one, other in pairwise(names))
    return len(set(names)) <= _MOST_SENDERS and changes > len(names) / 2


def _is_further_in(name: str, kind: str, describe: Describe) -> bool:
    """Whether a message that is nested in this type has such a field."""
    nested = [member.type for member in describe(kind).values() if "/" in member.type]
    return any(name in describe(own) or _is_further_in(name, own, describe) for own in nested)


class _Clocks:
    """Which clock each topic is on, and which need `stamp: arrival` to be replayed together."""

    def __init__(self, samples: Sequence[_Sample], clock: _Sample | None, max_delay: int) -> None:
        self.name, self.max_delay = CLOCK if clock else "recorder", max_delay
        self.arrival: Arrival = lambda received: received
        if clock:  # Its messages may be only a sample, so the time between them is filled in.
            lags = clock.received - clock.stamps
            self.arrival = lambda at: at - np.interp(at, clock.received, lags).astype(np.int64)
        used = [each for each in samples if any(found.is_usable for found, *_ in each.fields)]
        stamped = [each for each in used if each.stamps.any()]
        broken = [each for each in stamped if self._is_broken(each)]
        apart = [each for each in stamped if self.is_apart(each) or each in broken]
        choices = (each for each in (broken, apart) if self._agree(used, each))
        self.by_arrival = next(choices, stamped)

    def leads(self, sample: _Sample) -> Ints:
        """How far each stamp is ahead of its arrival."""
        return np.extract(sample.stamps != 0, sample.stamps - self.arrival(sample.received))

    def is_apart(self, sample: _Sample) -> bool:
        lead = np.median(self.leads(sample))
        is_latched = lead < 0 and sample.count == 1  # and so old by design
        return bool(abs(lead) > self.max_delay and not is_latched)

    def times(self, sample: _Sample, by_arrival: Collection[_Sample]) -> Ints:
        """Those by which `replay` places its messages."""
        arrivals = self.arrival(sample.received)
        if sample in by_arrival:
            return arrivals
        return np.where(sample.stamps == 0, arrivals, sample.stamps)

    def _is_broken(self, sample: _Sample) -> bool:
        """Whether its clock stands still, or leaps, as when it is first set."""
        stamps, arrivals = self.times(sample, ()), self.arrival(sample.received)
        sound = ~wild_stamps(stamps, sample.received, self.max_delay)
        stamps, arrivals = stamps[sound], arrivals[sound]
        leaps = np.diff(stamps) > 100 * abs(np.diff(arrivals)) + FAR
        return bool(leaps.any() or np.ptp(stamps) < np.ptp(arrivals) / 100)

    def _agree(self, samples: Sequence[_Sample], by_arrival: Collection[_Sample]) -> bool:
        topics = {}
        for each in samples:
            stamps = self.times(each, by_arrival)
            sound = ~wild_stamps(stamps, each.received, self.max_delay)
            topics[each.name] = stamps[sound], each.received[sound]
        if len({pass_numbers(stamps, self.max_delay)[-1] for stamps, _ in topics.values()}) != 1:
            return False
        try:
            check_one_clock(topics, self.arrival, self.max_delay)
        except DataError:
            return False
        return True


def _topic(sample: _Sample, clocks: _Clocks, span: tuple[int, int]) -> TopicSummary:
    intervals, (first, last) = sample.count, span
    if len(sample.times) == sample.count:
        intervals, first, last = sample.count - 1, sample.received[0], sample.received[-1]
    rate = intervals * SECOND / int(last - first) if last > first else None

    notes, clock, delay = list(sample.notes), "unstamped", 0.0
    by_arrival = sample in clocks.by_arrival
    if sample.stamps.any():
        clock, leads = clocks.name, clocks.leads(sample) / SECOND
        problem = "its stamps do not keep time with the other topics"
        if clocks.is_apart(sample):
            clock, lead = "other", np.median(leads)
            reference = CLOCK if clocks.name == CLOCK else "the recorder"
            way = "ahead of" if lead > 0 else "behind"
            problem = f"it is on another clock, {abs(lead):,.1f} s {way} {reference}"
        elif not by_arrival:
            delay = float(np.clip(np.percentile(-leads, 99), 0, clocks.max_delay / SECOND))
        if by_arrival:
            notes.append(f"{problem}, so it needs 'stamp: arrival'")

    times = clocks.times(sample, clocks.by_arrival)
    is_wild = wild_stamps(times, sample.received, clocks.max_delay)
    seconds = np.where(is_wild, np.nan, times / SECOND)
    fields, share = [], len(sample.times) / sample.count
    for found, sent, read in sample.fields:
        assert found.source
        source = replace(found.source, stamp="arrival" if by_arrival else "header")
        lasts = 2 * np.ptp(sample.received[read]) >= span[1] - span[0]
        silence = _usual_silence(seconds[read], share) if lasts else None
        own_rate = 1 / interval if (interval := _mean_interval(seconds[sent], share)) else None
        fields.append(
            replace(found, source=source, rate=own_rate, greatest_age=silence and silence + delay)
        )
    return TopicSummary(sample.name, sample.type, sample.count, rate, clock, fields, notes)


def _intervals(seconds: Floats) -> Floats:
    return np.diff(seconds[~np.isnan(seconds)]).clip(0)


def _mean_interval(seconds: Floats, share: float) -> float:
    """Between all of a topic's messages, of which these are a `share`."""
    intervals = _intervals(seconds)
    return float(intervals.mean()) * share if len(intervals) else 0.0


def _usual_silence(seconds: Floats, share: float) -> float | None:
    """A few intervals between these readings, if they come steadily and not only at times."""
    intervals, mean = _intervals(seconds), _mean_interval(seconds, share)
    usual = intervals[intervals <= max(2 * mean, _JITTER)]
    # The longer ones are dropouts, or lie between the runs of a sample.
    if not mean or len(usual) + 1 < _FEWEST_STEADY or usual.mean() < 0.8 * mean:
        return None
    if usual.std() > max(mean / 3, _JITTER / 2):  # They come at random.
        return None
    return float(max(3 * mean, 1.5 * usual.max()))
