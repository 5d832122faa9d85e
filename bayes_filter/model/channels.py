"""The things that a model reads: sensors, signals and actions.

Each is a channel, which says where its values come from and how they are read. Only a sensor has
a likelihood.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.errors import ModelError, unknown
from bayes_filter.frozen import FrozenDict, lazy
from bayes_filter.inference.belief import Likelihood
from bayes_filter.inference.evidence import Term
from bayes_filter.messages.fields import value_reader
from bayes_filter.messages.objects import object_reader
from bayes_filter.messages.paths import Describe
from bayes_filter.messages.source import Source
from bayes_filter.names import Names, names
from bayes_filter.sensors import (
    NUMBERS,
    STATISTICS,
    UNDECLARED,
    Binned,
    Categorical,
    Kind,
    Tabular,
    ValueType,
)

SECOND = 1_000_000_000
PER_STEP = ("all", "latest", "hold", *STATISTICS)


def nanoseconds(seconds: float, key: str) -> int:
    if not (math.isfinite(seconds) and 1 <= seconds * SECOND + 0.5 < 1e18):
        raise ModelError(f"{key!r} must be from a nanosecond to 1e9 seconds, not {seconds:g}", key)
    return round(seconds * SECOND)


@dataclass(frozen=True, eq=False, kw_only=True)
class Channel(ABC):
    """The options are the model file's keys of the same names.

    `source` holds those that say which topic and field it reads.
    """

    per_step: str = "all"
    timeout: float | None = None  # seconds
    column: str | None = None
    source: Source | None = None
    value: str | None = None  # an expression that gives its reading, in place of a source

    def __post_init__(self) -> None:
        if self.per_step not in PER_STEP:
            raise ModelError(unknown("per_step", self.per_step, PER_STEP), "per_step")
        if self.per_step in STATISTICS and self.per_step not in self.value_type.statistics:
            raise ModelError(f"per_step {self.per_step!r} needs 'bins' or 'gaussian'", "per_step")
        if self.timeout is not None:
            nanoseconds(self.timeout, "timeout")
        if self.value is not None:
            gathers = self.per_step not in ("all", "latest")
            for key, given in (
                ("topic", self.source),
                ("timeout", self.timeout),
                ("per_step", gathers),
            ):
                if given:
                    problem = f"a 'value' takes no {key!r}; give that to the signals that it uses"
                    raise ModelError(problem, key)

    @property
    @abstractmethod
    def value_type(self) -> ValueType:
        """What encodes a step's value."""

    @lazy
    def input_type(self) -> ValueType:
        """What encodes a message's value, before `per_step` combines those of a step."""
        return NUMBERS if self.per_step in STATISTICS else self.value_type

    @lazy
    def timeout_ns(self) -> int | None:
        return None if self.timeout is None else nanoseconds(self.timeout, "timeout")

    @lazy
    def resting_reading(self) -> Any:
        """What a held input reads once it has timed out, and before its first message; or None."""
        if self.per_step != "hold" or not (self.timeout and self.source):
            return None
        return self.value_type.encode(self.source.empty)

    @property
    def is_read(self) -> bool:
        """Whether anything may depend on its readings."""
        return True

    def reader(self, message_type: str, describe: Describe, **options: Any) -> Callable[[Any], Any]:
        """A function that gives a message's value; or with an `id`, its ids and their values.

        `options` are passed to `value_reader`.
        """
        assert self.source
        options |= {"vector": bool(self.value_type.elements), "clip": self.value_type.finite}
        if not self.source.id:
            return value_reader(self.source, message_type, describe, **options)
        keys = names(self.value_type.elements) if self.source.key else None
        return object_reader(self.source, message_type, describe, keys, **options)


@dataclass(frozen=True, eq=False, kw_only=True)
class Signal(Channel):
    """A number for a `value` to use."""

    per_step: str = "latest"

    @property
    def value_type(self) -> ValueType:
        return NUMBERS

    @classmethod
    def like(cls, channel: Channel) -> Signal:
        """One that reads what another channel does."""
        per_step = "latest" if channel.per_step == "all" else channel.per_step
        return replace(cls(**_options(channel, Channel)), per_step=per_step)


@dataclass(frozen=True, eq=False, kw_only=True)
class BaseSensor(Channel):
    """A channel whose readings are evidence, or will be once it is fitted."""

    weight: float = 1.0
    is_used: bool = False  # whether more than its own likelihood needs it, as a `value` may

    def __post_init__(self) -> None:
        if not 0 <= self.weight <= 1e6:
            raise ModelError(f"the weight must be from 0 to 1e6, not {self.weight:g}", "weight")
        super().__post_init__()

    @property
    def is_read(self) -> bool:
        return bool(self.weight or self.timeout or self.value or self.is_used)

    def fitted(self, kind: Kind, **changes: Any) -> Sensor:
        """The same, with this likelihood."""
        return Sensor(kind, **_options(self, BaseSensor) | changes)

    def unfitted(self, becomes: type[Kind] | None, **settings: Any) -> UnfittedSensor:
        """The same, with no likelihood as yet."""
        return UnfittedSensor(becomes=becomes, settings=settings, **_options(self, BaseSensor))

    @abstractmethod
    def without_numbers(self) -> UnfittedSensor:
        """All that is settled about it. It reads a recording as it did with its numbers."""


@dataclass(frozen=True, eq=False, kw_only=True)
class UnfittedSensor(BaseSensor):
    """A skeleton's sensor. What it does not declare is left to the data."""

    becomes: type[Kind] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # such as `values` or `bins`

    @lazy
    def value_type(self) -> ValueType:
        return self.becomes.value_type(**self.settings) if self.becomes else UNDECLARED

    def without_numbers(self) -> UnfittedSensor:
        return self


@dataclass(frozen=True, eq=False)
class Sensor(BaseSensor):
    """A channel with a likelihood, which its kind holds."""

    kind: Kind

    @property
    def value_type(self) -> ValueType:
        return self.kind

    def without_numbers(self) -> UnfittedSensor:
        return self.unfitted(type(self.kind), **self.kind.settings)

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

    @lazy
    def _likelihoods(self) -> dict[int, Likelihood]:
        """Those of a table's columns that have come up."""
        return {}

    @lazy
    def _table(self) -> Floats | None:
        return None if self.kind.logs is None else self._weighted(self.kind.logs)

    def _weighted(self, logs: Floats) -> Floats:
        if self.weight == 1:
            return logs
        return self.weight * logs if self.weight else np.zeros_like(logs)


@dataclass(frozen=True, eq=False, init=False)
class Actions(Channel):
    """Commands that choose the transition. Those with none of their own use the default."""

    transitions: Mapping[str, Any]
    values: Names
    bins: tuple[float, ...] | None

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
        of any `Channel`. With no actions named at all, they are left for `fit` to find.
        """
        if values is None:
            values = (list(transitions) or 0) if bins is None else len(bins) + 1
        values = names(values)
        if bins is not None and len(values) != len(bins) + 1:
            raise ModelError(f"{len(bins)} edges make {len(bins) + 1} bins to name", "values")
        by_name = {values[values.place(each, "action")]: T for each, T in transitions.items()}
        edges = None if bins is None else tuple(bins)
        vars(self).update(transitions=FrozenDict(by_name), values=values, bins=edges)
        super().__init__(**{"per_step": "all" if bins is None else "hold", **options})

    @lazy
    def value_type(self) -> ValueType:
        return self._columns if self.values else UNDECLARED

    @lazy
    def _columns(self) -> Tabular:
        """They are told apart as the columns of a sensor's table are."""
        if self.bins is None:
            return Categorical.blank(1, self.values)
        return Binned.blank(1, self.bins)

    def places(self, readings: Array) -> Ints:
        """Each reading's place among `values`."""
        return np.asarray(self._columns.column(readings), np.int64)

    def typical(self, places: Ints) -> Array:
        """A value, as data would hold it, for each of these places among `values`."""
        return self._columns.typical(places)

    def with_transitions(self, transitions: Mapping[int, Any]) -> Actions:
        """The same actions, with a T for each of these places among `values`."""
        return replace(self, transitions={self.values[at]: T for at, T in transitions.items()})


def _options(channel: Channel, base: Any) -> dict[str, Any]:
    """Those that it has from this base class."""
    return {each.name: getattr(channel, each.name) for each in fields(base)}
