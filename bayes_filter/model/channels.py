"""The things that a model reads: sensors, signals and actions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, cast

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.errors import ModelError, unknown
from bayes_filter.expressions.paths import Describe
from bayes_filter.frozen import Frozen, FrozenDict, changed, lazy
from bayes_filter.inference.belief import Likelihood
from bayes_filter.inference.evidence import Term
from bayes_filter.messages.fields import value_reader
from bayes_filter.messages.source import Source
from bayes_filter.names import Names, names
from bayes_filter.sensors import NUMBERS, STATISTICS, Binned, Categorical, Kind, Tabular, Unfitted

SECOND = 1_000_000_000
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
    value: str | None = None  # an expression that gives its reading, in place of a source
    is_operand: bool = False  # whether another's `value` uses it; `Inputs` finds that out

    def __post_init__(self) -> None:
        if not 0 <= self.weight <= 1e6:
            raise ModelError(f"the weight must be from 0 to 1e6, not {self.weight:g}", "weight")
        if self.per_step not in PER_STEP:
            raise ModelError(unknown("per_step", self.per_step, PER_STEP), "per_step")
        if self.per_step in STATISTICS and self.per_step not in self.kind.statistics:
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

    @lazy
    def timeout_ns(self) -> int | None:
        return None if self.timeout is None else nanoseconds(self.timeout, "timeout")

    @lazy
    def resting_reading(self) -> Any:
        """What a held input reads once it has timed out, and before its first message; or None."""
        if self.per_step != "hold" or not (self.timeout and self.source):
            return None
        return self.kind.encode(self.source.empty)

    @lazy
    def is_read(self) -> bool:
        """Whether anything may depend on its readings."""
        return bool(self.weight or self.timeout or self.value or self.is_operand)

    @lazy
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


@dataclass(frozen=True, eq=False)
class Signal(Sensor):
    """A number that is read as a sensor is, for a `value` to use. It has no likelihood."""

    kind: Kind = field(default=NUMBERS, init=False)
    _: KW_ONLY
    weight: float = field(default=0.0, init=False)
    per_step: str = "latest"

    @classmethod
    def like(cls, sensor: Sensor) -> Signal:
        """One that reads what a sensor does."""
        options = {key: getattr(sensor, key) for key in ("timeout", "column", "source", "value")}
        return cls(per_step="latest" if sensor.per_step == "all" else sensor.per_step, **options)

    @lazy
    def is_read(self) -> bool:
        return True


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
        return changed(self, transitions=FrozenDict(transitions))

    def with_values(self, values: Names) -> Actions:
        """Actions that are read in the same way, once their values are known."""
        kind = Actions({}, values=values, bins=self.bins).kind
        return changed(self, values=values, sensor=replace(self.sensor, kind=kind))

    def unfitted(self) -> Actions:
        """The same, but reading every value as it is."""
        return changed(self, sensor=replace(self.sensor, kind=Unfitted()))
