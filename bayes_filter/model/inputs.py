"""What a model listens to: its sensors, its actions, and what advances its time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.errors import ModelError, listing, unknown
from bayes_filter.frozen import Frozen, FrozenDict
from bayes_filter.inference.belief import Likelihood
from bayes_filter.inference.evidence import Term
from bayes_filter.labels import Names, names
from bayes_filter.sensors import NUMBERS, Binned, Categorical, Kind, Tabular, Unfitted, numeric
from bayes_filter.signals import Describe, Source, value_reader

ACTION = "action"  # the name under which actions are read
SECOND = 1_000_000_000
STATISTICS = numeric.STATISTICS
PER_STEP = ("all", "latest", "hold", *STATISTICS)


def nanoseconds(seconds: float, key: str) -> int:
    if not (math.isfinite(seconds) and 1 <= seconds * SECOND + 0.5 < 1e18):
        raise ModelError(f"{key!r} must be from a nanosecond to 1e9 seconds, not {seconds:g}", key)
    return round(seconds * SECOND)


@dataclass(frozen=True, eq=False)
class Sensor:
    """A kind, and how its readings are gathered and weighed.

    The options are the model file's keys of the same names. `source` holds those that say which
    topic and field it reads.
    """

    kind: Kind
    _: KW_ONLY
    weight: float = 1.0
    per_step: str = "all"
    timeout: float | None = None  # seconds
    column: str | None = None
    source: Source | None = None
    _likelihoods: dict[int, Likelihood] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if not 0 <= self.weight <= 1e6:
            raise ModelError(f"the weight must be from 0 to 1e6, not {self.weight:g}", "weight")
        if self.per_step not in PER_STEP:
            raise ModelError(unknown("per_step", self.per_step, PER_STEP), "per_step")
        if self.per_step in STATISTICS and self.per_step not in self.kind.statistics:
            raise ModelError(f"per_step {self.per_step!r} needs 'bins' or 'gaussian'", "per_step")
        if self.timeout is not None:
            nanoseconds(self.timeout, "timeout")

    @cached_property
    def timeout_ns(self) -> int | None:
        return None if self.timeout is None else nanoseconds(self.timeout, "timeout")

    @property
    def is_read(self) -> bool:
        """Whether anything depends on its readings."""
        return bool(self.weight or self.timeout)

    @cached_property
    def intake(self) -> Kind:
        """What encodes a message's value. A step's statistic is then encoded by `kind`."""
        return NUMBERS if self.per_step in STATISTICS else self.kind

    def reader(self, message_type: str, describe: Describe, **options: Any) -> Callable[[Any], Any]:
        """A function that gives a message's value. `options` are passed to `value_reader`."""
        assert self.source
        options |= {"vector": bool(self.kind.elements), "clip": self.kind.finite}
        return value_reader(self.source, message_type, describe, **options)

    def likelihood(self, reading: Any) -> Likelihood:
        """One reading's weighted likelihood in each state."""
        kind = self.kind
        if kind.logs is None:
            return Likelihood(self._weighted(kind.score_one(reading)))
        if (known := self._likelihoods.get(column := kind.column(reading))) is None:
            known = self._likelihoods[column] = Likelihood(self._weighted(kind.score_one(reading)))
        return known

    def term(self, readings: Array, steps: Ints | None) -> Term:
        """Its part in a sequence's evidence, given each reading's step (None: one per step)."""
        if self._table is None:
            return Term(self._score, readings, steps)
        return Term(self._table, self.kind.column(readings), steps)

    def _score(self, readings: Array) -> Floats:
        return self._weighted(self.kind.score(readings))

    @cached_property
    def _table(self) -> Floats | None:
        return None if self.kind.logs is None else self._weighted(self.kind.logs)

    def _weighted(self, logs: Floats) -> Floats:
        if self.weight == 1:
            return logs
        return self.weight * logs if self.weight else np.zeros_like(logs)


class Actions(Frozen):
    """Commands that choose the transition. Those with none of their own use the default."""

    def __init__(
        self,
        transitions: Mapping[Any, Any],
        *,
        values: Iterable[object] | int | None = None,
        bins: Sequence[float] | None = None,
        **options: Any,
    ) -> None:
        """`transitions` maps an action to its T, which is states × states.

        `values` lists all the actions, by default those in `transitions`. For a number, give the
        edges of `bins`, which are called 0, 1, … unless `values` names them. `options` are those
        of a `Sensor`. With no actions named at all, they are left for `fit` to find.
        """
        if values is None:
            values = (list(transitions) or 0) if bins is None else len(bins) + 1
        self.values: Names = names(values)
        if bins is not None and len(self.values) != len(bins) + 1:
            raise ModelError(f"{len(bins)} edges make {len(bins) + 1} bins to name", "values")
        self.bins = None if bins is None else tuple(bins)
        kind: Kind = Unfitted()
        if self.values:
            kind = Categorical.blank(1, self.values) if bins is None else Binned.blank(1, bins)
        options.setdefault("per_step", "all" if bins is None else "hold")
        self.sensor = Sensor(kind, **options)
        self.transitions: Mapping[int, Any] = FrozenDict(  # by place among `values`
            (self.values.place(action, "action"), table) for action, table in transitions.items()
        )

    @property
    def kind(self) -> Kind:
        """It encodes a value, and its `column` gives a reading's place among `values`."""
        return self.sensor.kind

    def typical(self, places: Ints) -> Array:
        """A value, as data would hold it, for each of these places among `values`."""
        return cast(Tabular, self.kind).typical(places)

    def with_transitions(self, transitions: Mapping[int, Any]) -> Actions:
        """The same actions, with a T for each of these places among `values`."""
        return self._changed(transitions=FrozenDict(transitions))

    def with_values(self, values: Names) -> Actions:
        """Actions that are read in the same way, once their values are known."""
        kind = Actions({}, values=values, bins=self.bins).kind
        return self._changed(values=values, sensor=replace(self.sensor, kind=kind))

    def unfitted(self) -> Actions:
        """The same, but reading every value as it is."""
        return self._changed(sensor=replace(self.sensor, kind=Unfitted()))


@dataclass(frozen=True, eq=False)
class Inputs:
    """All that is needed to turn messages or rows into steps."""

    channels: Mapping[str, Sensor]  # the sensors that count, and the actions under ACTION
    period: int | None = None  # nanoseconds
    trigger: str | None = None
    has_actions: bool = False

    def __post_init__(self) -> None:
        if self.trigger is not None and self.period is not None:
            raise ModelError("give 'period' or 'trigger', not both", "trigger")
        if self.trigger is not None and self.trigger not in self.sensors:
            raise ModelError(unknown("sensor", self.trigger, self.sensors), "trigger")

    @cached_property
    def sensors(self) -> dict[str, Sensor]:
        return {n: s for n, s in self.channels.items() if not (self.has_actions and n == ACTION)}

    @cached_property
    def columns_are_names(self) -> bool:
        """Whether each channel takes one column of a table, under its own name."""
        return all(
            each.column in (None, name) and each.kind.width == 1
            for name, each in self.channels.items()
        )

    @cached_property
    def topics(self) -> dict[str, list[str]]:
        """Each topic, and the channels that read it."""
        topics: dict[str, list[str]] = {}
        for name, channel in self.channels.items():
            if channel.source:
                topics.setdefault(channel.source.topic, []).append(name)
        return topics

    def trigger_topic(self) -> str | None:
        """The topic whose messages end steps; None with a period, or with no topics."""
        if self.period is not None or not self.topics:
            return None
        leaders = [self.sensors[self.trigger]] if self.trigger else self.sensors.values()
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
