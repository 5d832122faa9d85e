"""What some of a model's channels read from one topic of a bag."""

import warnings
from array import array
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayes_filter import steps
from bayes_filter.arrays import Bools
from bayes_filter.errors import BadReading, DataError, ModelError, SetAsideWarning
from bayes_filter.model.inputs import SECOND, Sensor
from bayes_filter.model.readings import encode_column, set_aside
from bayes_filter.recordings.bags import Bag, clocks
from bayes_filter.recordings.message_types import describer
from bayes_filter.signals import Mountings, stamp_reader


class BagTopic:
    """Call `add` for each message, then `finish` and `find_passes`, and `feed` for each pass."""

    def __init__(
        self, bag: Bag, name: str, channels: Mapping[str, Sensor], mountings: Mountings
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
        self._readers: list[tuple[str, Callable[[Any], Any], list[Any]]] = []
        for channel, sensor in channels.items():
            try:
                read = sensor.reader(message_type, describe, mountings=mountings, warn=self._warn)
            except ModelError as error:
                raise ModelError(f"{channel!r} on {name}: {error}") from None
            self._readers.append((channel, read, []))
        self.holds = any(sensor.per_step == "hold" for sensor in channels.values())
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

    def finish(self, arrival: clocks.Arrival) -> None:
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

    def _leave_out(self, which: Bools, why: str) -> None:
        if which.any():
            example = f"{self.stamps[which][0] / SECOND:.3f} s"
            problem = f"{which.sum():,} message(s) set aside {why}, such as {example}"
            warnings.warn(f"{self.name}: {problem}", SetAsideWarning, stacklevel=2)
            self._kept, self.stamps = self._kept[~which], self.stamps[~which]
            self.received = self.received[~which]

    def _warn(self, text: str) -> None:
        if text not in self._said:  # Each sensor on a turned scanner would say the same.
            self._said.add(text)
            warnings.warn(f"{self.name}: {text}", stacklevel=2)
