"""What a model listens to, what it works out from that, and what advances its time."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from bayes_filter.errors import DataError, ModelError, listing, quote, unknown
from bayes_filter.expressions.values import Values
from bayes_filter.frozen import FrozenDict, changed, lazy
from bayes_filter.model.channels import Actions, BaseSensor, Channel, Sensor, Signal, nanoseconds
from bayes_filter.sensors import History, ValueType
from bayes_filter.sensors.history import Histories

ACTION = "action"  # the name under which actions are read


MAX_OBJECTS = 100_000


@dataclass(frozen=True)
class Objects:
    """A filter for each id. The fields are the keys under `objects` in the model file."""

    # Seconds unseen after which an object is dropped; or steps, if there are no times. While `fit`
    # has yet to choose, it is None, and each id is one object from its first reading to its last.
    expire: float | None
    most: int = 1000
    column: str = "id"

    def __post_init__(self) -> None:
        if self.expire is not None:
            nanoseconds(self.expire, "expire")
        if not 1 <= self.most <= MAX_OBJECTS:
            raise ModelError(f"'most' must be from 1 to {MAX_OBJECTS:,}, not {self.most}", "most")

    @lazy
    def expire_ns(self) -> int:
        return 0 if self.expire is None else nanoseconds(self.expire, "expire")

    @property
    def too_many(self) -> str:
        return f"there are {self.most:,} objects already, which is 'objects.most'"


@dataclass(frozen=True, eq=False)
class Inputs:
    """All that is needed to turn messages or rows into steps."""

    channels: Mapping[str, Channel]  # the signals, the sensors, and the actions under ACTION
    period: int | None = None  # nanoseconds
    trigger: str | None = None
    objects: Objects | None = None
    values: Values = field(init=False)  # the channels that have a `value`; false if none has

    def __post_init__(self) -> None:
        own = {n: each for n, each in self.channels.items() if not self._is_action(n)}
        object.__setattr__(self, "values", _values(own))
        channels = dict(self.channels)
        for name in self.values.needs:
            if isinstance(operand := channels[name], BaseSensor):
                channels[name] = replace(operand, is_used=True)
        for name in self.values.names:  # a table's column of these counts once in a step
            channels[name] = replace(channels[name], per_step="latest")
        object.__setattr__(self, "channels", FrozenDict(channels))
        if self.trigger is not None and self.period is not None:
            raise ModelError("give 'period' or 'trigger', not both", "trigger")
        if self.trigger is not None and self.trigger not in own:
            raise ModelError(unknown("sensor", self.trigger, own), "trigger")
        self._check_stamps()
        self._check_ids()

    def with_sensors(self, sensors: Mapping[str, Sensor]) -> Inputs:
        """The same, with these sensors, which differ from its own only in their numbers."""
        channels = FrozenDict(self.channels, **sensors)
        return replace(self, channels=channels) if self.values else changed(self, channels=channels)

    def _check_stamps(self) -> None:
        """A message has one time, so all who read it must take that from the same place."""
        stamps: dict[str, str] = {}
        for name, channel in self.channels.items():
            source = channel.source
            if source and stamps.setdefault(source.topic, source.stamp) != source.stamp:
                raise ModelError(
                    f"{quote(self.topics[source.topic][0])} and {quote(name)} both read "
                    f"{source.topic}, so give 'stamp: arrival' to both or to neither",
                    *self._path_to(name),
                )

    def _check_ids(self) -> None:
        sources = {name: each.source for name, each in self.channels.items() if each.source}
        for name, source in sources.items():
            problem = None
            if source.each and not source.id:
                problem = "'each' needs an 'id', which is the field that names an object"
            elif source.id and self._is_action(name):
                problem = "actions count for every object, so they take no 'id'"
            elif source.id and not self.objects:
                problem = "'id' needs 'objects' at the top level, such as objects: {expire: 2.0}"
            elif source.id and not source.each and self.period is None:
                problem = "with 'id' and no 'each', a message is about one object: give a 'period'"
            if problem:
                raise ModelError(f"{quote(name)}: {problem}", *self._path_to(name))
        if self.objects and not self.of_objects:
            raise ModelError("'objects' needs a sensor or a signal with an 'id'", "objects")

    def _path_to(self, name: str) -> list[str]:
        """Where a channel stands in the model file."""
        section = "signals" if isinstance(self.channels[name], Signal) else "sensors"
        return ["actions"] if self._is_action(name) else [section, name]

    def _is_action(self, name: str) -> bool:
        return isinstance(self.channels[name], Actions)

    @property
    def has_actions(self) -> bool:
        return isinstance(self.channels.get(ACTION), Actions)

    @lazy
    def observed(self) -> dict[str, Channel]:
        """The signals and the sensors."""
        return {name: each for name, each in self.channels.items() if not self._is_action(name)}

    @lazy
    def of_objects(self) -> frozenset[str]:
        """The channels that have a reading for each object. The others are about the scene."""
        own = (name for name, each in self.observed.items() if not each.source or each.source.id)
        return frozenset(own if self.objects else ())

    @lazy
    def scene(self) -> Inputs:
        """What time and staleness go by. A channel of objects says only when it was heard."""
        if not self.objects:
            return self
        channels = dict(self.channels)
        for name in self.of_objects:
            source = (own := channels[name]).source
            heard = source and replace(source, each=None, id=None, empty=None)
            channels[name] = Signal(per_step="all", timeout=own.timeout, source=heard)
        return Inputs(channels, self.period, self.trigger)

    def observed_as(self, name: str) -> Channel:
        """As `observed[name]`, but a wrong name gets a suggestion."""
        if name not in self.observed:
            what = "sensor" if len(self.sensors) == len(self.observed) else "sensor or signal"
            raise DataError(unknown(what, name, self.observed))
        return self.observed[name]

    @lazy
    def sensors(self) -> dict[str, BaseSensor]:
        return {name: each for name, each in self.observed.items() if isinstance(each, BaseSensor)}

    @lazy
    def operands(self) -> dict[str, ValueType]:
        """The type of each channel that a `value` may take its numbers from."""
        used = {*self.values.needs, *self.values.names}
        return {name: each.value_type for name, each in self.observed.items() if name in used}

    @lazy
    def histories(self) -> Histories | None:
        """The sensors whose readings rest on their `value` in earlier steps too, if any."""
        kinds = _histories(self.observed)
        return Histories(kinds) if kinds else None

    @lazy
    def numeric_operands(self) -> dict[str, ValueType]:
        """Without the histories, whose readings are not the numbers of their `value`."""
        return {name: each for name, each in self.operands.items() if not isinstance(each, History)}

    def missing(self, present: Collection[str]) -> list[str]:
        """The channels that data needs as well as those `present`, for every sensor to count.

        A sensor with a `value` needs either its own column, or what it is worked out from.
        """
        needed: set[str] = set()
        for name, sensor in self.sensors.items():
            if sensor.weight and name not in present:
                needed.update(self.values.uses.get(name, [name]))
        return [name for name in self.channels if name in needed and name not in present]

    @lazy
    def columns_are_names(self) -> bool:
        """Whether each channel takes one column of a table, under its own name."""
        return all(
            each.column in (None, name) and each.value_type.width == 1
            for name, each in self.channels.items()
        )

    @lazy
    def topics(self) -> dict[str, list[str]]:
        """Each topic, and the channels that read it."""
        topics: dict[str, list[str]] = {}
        for name, channel in self.channels.items():
            if channel.source:
                topics.setdefault(channel.source.topic, []).append(name)
        return topics

    @lazy
    def timeouts(self) -> dict[str, int]:
        """The signals and sensors that can go stale, each with its timeout in nanoseconds."""
        return {
            name: each.timeout_ns
            for name, each in self.observed.items()
            if each.timeout_ns and each.resting_reading is None
        }

    @lazy
    def value_timeouts(self) -> dict[str, int]:
        """For each weighted `value` that uses any of those, the longest of their timeouts.

        It is stale once it has not counted for that long, as when its result is never a number.
        """
        timeouts, uses = self.timeouts, self.values.uses
        return {
            name: max(timeouts[source] for source in sources)
            for name, sensor in self.sensors.items()
            if sensor.weight and (sources := timeouts.keys() & uses.get(name, ()))
        }

    def trigger_topic(self) -> str | None:
        """The topic whose messages end steps; None with a period, or with no topics."""
        if self.period is not None or not self.topics:
            return None
        leaders = [self.observed[self.trigger]] if self.trigger else self.observed.values()
        topics = list(dict.fromkeys(sensor.source.topic for sensor in leaders if sensor.source))
        if self.trigger and not topics:
            raise ModelError(f"the trigger, {self.trigger!r}, has no topic", "trigger")
        if len(topics) != 1:
            raise ModelError(
                f"with {len(topics)} sensor topics ({listing(topics)}), say what advances time: "
                "'period: SECONDS' for a clock, or 'trigger: SENSOR' for one sensor's messages",
                "sensors",
            )
        return topics[0]


def _histories(channels: Mapping[str, Channel]) -> dict[str, History]:
    types = {name: each.value_type for name, each in channels.items()}
    return {name: each for name, each in types.items() if isinstance(each, History)}


def _values(channels: Mapping[str, Channel]) -> Values:
    """Parse the channels' expressions, and check that all they touch holds numbers."""

    def fault(name: str, problem: object) -> ModelError:
        what = "signal" if isinstance(channels[name], Signal) else "sensor"
        return ModelError(f"{what} {quote(name)}: {problem}", f"{what}s", name, "value")

    histories = _histories(channels)
    for name in histories:
        if channels[name].value is None:
            raise fault(name, "'history' needs a 'value', such as the name of another sensor")
    expressions = {name: each.value for name, each in channels.items() if each.value is not None}
    try:
        given = [name for name in channels if name not in expressions]
        values = Values(expressions, given, remembered=histories)
    except ModelError as error:
        raise fault(str(error.path[0]), error) from None
    for name in values.names:
        for used in [name] * (name not in histories) + sorted(values.uses[name]):
            try:
                channels[used].value_type.require_numbers()
            except ModelError as error:
                whose = "a 'value' gives a number" if used == name else f"it uses {quote(used)}"
                raise fault(name, f"{whose}, but {error}") from None
    return values
