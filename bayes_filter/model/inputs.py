"""What a model listens to: its sensors, its actions, and what advances its time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.errors import ModelError, listing, unknown
from bayes_filter.inference.belief import Likelihood
from bayes_filter.inference.evidence import Term
from bayes_filter.labels import Names, names
from bayes_filter.sensors import (
    NUMBERS,
    Binned,
    Categorical,
    Gaussian,
    Kind,
    Scores,
    Tabular,
    Unfitted,
)
from bayes_filter.signals import fields

ACTION = "action"  # the name under which actions are read
SECOND = 1_000_000_000
STATISTICS = ("mean", "std", "min", "max")
PER_STEP = ("all", "latest", "hold", *STATISTICS)


def nanoseconds(seconds: float, key: str) -> int:
    if not (math.isfinite(seconds) and 1 <= seconds * SECOND + 0.5 < 1e18):
        raise ModelError(f"{key!r} must be from a nanosecond to 1e9 seconds, not {seconds:g}", key)
    return round(seconds * SECOND)


@dataclass(frozen=True, eq=False)
class Sensor:
    """A kind, and how its readings are gathered and weighed."""

    kind: Kind
    _: KW_ONLY
    weight: float = 1.0
    per_step: str = "all"
    timeout: float | None = None  # seconds
    column: str | None = None
    source: fields.Source | None = None
    _likelihoods: dict[int, Likelihood] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if not 0 <= self.weight <= 1e6:
            raise ModelError(f"the weight must be from 0 to 1e6, not {self.weight:g}", "weight")
        if self.per_step not in PER_STEP:
            raise ModelError(unknown("per_step", self.per_step, PER_STEP), "per_step")
        numeric = isinstance(self.kind, Binned | Gaussian | Unfitted)
        ordered = isinstance(self.kind, Categorical) and self.per_step in ("min", "max")
        if self.per_step in STATISTICS and not (numeric or ordered):
            raise ModelError(f"per_step {self.per_step!r} needs 'bins' or 'gaussian'", "per_step")
        if self.timeout is not None:
            nanoseconds(self.timeout, "timeout")

    @cached_property
    def timeout_ns(self) -> int | None:
        return None if self.timeout is None else nanoseconds(self.timeout, "timeout")

    @cached_property
    def intake(self) -> Kind:
        """What encodes a message's value. A step's statistic is then encoded by `kind`."""
        return NUMBERS if self.per_step in STATISTICS else self.kind

    def reader(self, message_type: str, describe: fields.Describe) -> Callable[[Any], Any]:
        assert self.source
        vector, clip = isinstance(self.kind, Scores), isinstance(self.kind, Gaussian)
        return fields.value_reader(self.source, message_type, describe, vector=vector, clip=clip)

    def likelihood(self, reading: Any) -> Likelihood:
        if (column_of := self._column_of) is None:
            return Likelihood(self._score(reading))
        if (known := self._likelihoods.get(column := column_of(reading))) is None:
            known = self._likelihoods[column] = Likelihood(self._score(reading))
        return known

    @cached_property
    def _column_of(self) -> Callable[[Any], Any] | None:
        return self.kind.column if isinstance(self.kind, Tabular) else None

    def term(self, readings: Array, steps: Ints | None) -> Term:
        if isinstance(self.kind, Tabular):
            return Term(self._table, self.kind.column(readings), steps)
        return Term(self._score, readings, steps)

    def _score(self, readings: Any) -> Floats:
        return self._weighted(self.kind.score(readings))

    @cached_property
    def _table(self) -> Floats:
        assert isinstance(self.kind, Tabular)
        return self._weighted(self.kind.logs)

    def _weighted(self, logs: Floats) -> Floats:
        if self.weight == 1:
            return logs
        return self.weight * logs if self.weight else np.zeros_like(logs)


class Actions:
    """Commands that choose the transition. Those with none of their own use the default.

    Give `values`, or `bins` for a number. Bins are called 0, 1, … unless `values` names them.
    """

    def __init__(
        self,
        transitions: Mapping[Any, Any],
        *,
        values: Iterable[object] | None = None,
        bins: Sequence[float] | None = None,
        **options: Any,
    ) -> None:
        """`options` are those of a `Sensor`."""
        if values is None:
            self.values: Names = names(list(transitions) if bins is None else len(bins) + 1)
        else:
            self.values = names(values)
        if bins is not None and len(self.values) != len(bins) + 1:
            raise ModelError(f"{len(bins)} edges make {len(bins) + 1} bins to name", "values")
        even = np.full((1, len(self.values)), 1 / len(self.values))
        self.kind = Categorical(self.values, even) if bins is None else Binned(bins, even)
        options.setdefault("per_step", "all" if bins is None else "hold")
        self.sensor = Sensor(self.kind, **options)
        self.transitions = {self.values.place(key, "action"): T for key, T in transitions.items()}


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
