"""All that a model file says, and whether its parts go together."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.errors import ModelError, quote, unknown, within
from bayes_filter.expressions.values import Values
from bayes_filter.frozen import FrozenDict, lazy, read_only
from bayes_filter.model.channels import Actions, BaseSensor, Channel, Sensor, Signal, nanoseconds
from bayes_filter.model.inputs import ACTION, Inputs, Objects
from bayes_filter.model.variables import JointStates
from bayes_filter.names import Names

UNKNOWN = "unknown"  # a skeleton's transition, if it is still to be learned
OVER = ("any", "all")
MAX_OBJECT_STATES = 1024


@dataclass(frozen=True, eq=False)
class Decision:
    """True once its states' total reaches `enter`, and false once it falls below `exit`.

    `states` are names, or places among the model's states. In a `Model` they are always places.
    """

    states: Sequence[Any] | Ints
    enter: float
    exit: float
    _: KW_ONLY
    follow_silence: bool = False
    when_stale: bool | None = None
    over: str = "any"  # with objects, whether it has to be true for "any" or for "all"

    def __post_init__(self) -> None:
        if self.over not in OVER:
            raise ModelError(unknown("over", self.over, OVER), "over")
        if not 0 <= self.exit <= self.enter <= 1:
            given = f"exit is {self.exit:g} and enter is {self.enter:g}"
            raise ModelError(f"need 0 <= exit <= enter <= 1, but {given}")

    def among(self, states: Names) -> Decision:
        """The same, with places for names."""
        places = self.states
        if not isinstance(places, np.ndarray):
            listed = [places] if isinstance(places, str) else places
            places = [states.place(each) if isinstance(each, str) else each for each in listed]
        places = np.unique(np.asarray(places, np.int64))
        if not len(places) or places[0] < 0 or places[-1] >= len(states):
            raise ModelError("it needs at least one state, and only those of the model")
        return replace(self, states=read_only(places))


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """A model whose numbers may be missing, as a skeleton's are. See `Model` for the fields.

    A sensor with no numbers is an `UnfittedSensor`. `Model.of` makes a model of a whole one.
    """

    states: Names | None = None
    sensors: Mapping[str, BaseSensor] = field(default_factory=dict)
    _: KW_ONLY
    signals: Mapping[str, Signal] = field(default_factory=dict)
    prior: Floats | None = None
    transition: Any = None  # a matrix or UNKNOWN; None for a classifier
    actions: Actions | None = None
    period: float | None = None
    trigger: str | None = None
    decisions: Mapping[str, Decision] = field(default_factory=dict)
    objects: Objects | None = None
    evidence_weight: float = 1.0
    forget: float = 0.0
    fixed_weights: frozenset[str] = frozenset()  # the sensors whose weights fitting must keep

    def __post_init__(self) -> None:
        for name in "sensors", "signals", "decisions":
            object.__setattr__(self, name, FrozenDict(getattr(self, name)))

    @lazy
    def inputs(self) -> Inputs:
        """What to read from messages or rows. A skeleton has this too."""
        for name in self.signals.keys() & self.sensors.keys():
            raise ModelError(f"{quote(name)} is both a signal and a sensor", "sensors", name)
        channels: dict[str, Channel] = {**self.signals, **self.sensors}
        if self.actions:
            if ACTION in channels:
                raise ModelError(f"with 'actions', no sensor may be called {ACTION!r}", "sensors")
            channels[ACTION] = self.actions
        period = None if self.period is None else nanoseconds(self.period, "period")
        return Inputs(channels, period, self.trigger, self.objects)

    def without_numbers(self) -> ModelSpec:
        """The skeleton. Sensors with nothing to learn, such as `scores`, stay as they are."""
        sensors = {
            name: each
            if isinstance(each, Sensor) and not each.kind.has_numbers
            else each.without_numbers()
            for name, each in self.sensors.items()
        }
        return replace(self, sensors=sensors)

    def only(self, sensors: Sequence[str]) -> ModelSpec:
        """With these sensors and no others. One that a `value` needs becomes a signal."""
        for name in sensors:
            if name not in self.sensors:
                raise ModelError(unknown("sensor", name, self.sensors))
        needed = self._operands_of([*sensors, *self.signals])
        spared = [name for name in self.sensors if name in needed and name not in sensors]
        signals = {**self.signals, **{name: Signal.like(self.sensors[name]) for name in spared}}
        chosen = {name: self.sensors[name] for name in sensors}
        return replace(self, sensors=chosen, signals=signals)

    def _operands_of(self, names: Iterable[str]) -> set[str]:
        """All that these channels' values name, directly or through other values."""
        channels, found, waiting = self.inputs.observed, set[str](), list(names)
        while waiting:
            if (value := channels[name := waiting.pop()].value) is not None:
                named = Values({name: value}, channels.keys() - {name}).needs
                waiting += named - found
                found |= named
        return found


_TOPIC_PART = re.compile("[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*")


def check_tuning(evidence_weight: float, forget: float, *, filters: bool) -> None:
    if not 0 < evidence_weight <= 100:
        problem = f"must be above 0 and at most 100, not {evidence_weight:g}"
        raise ModelError(f"'evidence_weight' {problem}", "evidence_weight")
    if not 0 <= forget <= 1:
        raise ModelError(f"'forget' must be from 0 to 1, not {forget:g}", "forget")
    if not filters and (forget or evidence_weight != 1):
        key = "forget" if forget else "evidence_weight"
        raise ModelError(f"{key!r} is for filtering, so it needs a 'transition'", key)


def check_whole(model: ModelSpec, states: Names) -> None:
    """Refuse a spec that lacks numbers, or that could not run."""
    for name, signal in model.signals.items():
        if not isinstance(signal, Signal):
            raise ModelError(f"the signal {name!r} must be a Signal", "signals", name)
    for name, sensor in model.sensors.items():
        if isinstance(sensor, Signal):
            raise ModelError(f"{name!r} has no likelihood, so it belongs in 'signals'")
        if not isinstance(sensor, Sensor):
            raise ModelError(f"{name!r} has no numbers yet", "sensors", name)
        if sensor.kind.size != len(states):
            raise ModelError(f"{name!r} has {sensor.kind.size} rows, for {len(states)} states")
    if model.actions and not model.actions.values:
        raise ModelError(f"{ACTION!r} has no numbers yet", "actions")
    if model.transition is not None:
        model.inputs.trigger_topic()
    elif model.actions:
        raise ModelError("'actions' needs a default 'transition' too", "actions")
    if model.objects:
        within(len(states), MAX_OBJECT_STATES, "states in a model with 'objects'")
        if model.objects.expire is None:
            raise ModelError("'objects' needs 'expire'", "objects")
        if model.transition is None:
            raise ModelError("'objects' needs a 'transition'; for a class, 'identity'", "objects")
        if (column := model.objects.column) in ("time", "state", *model.decisions):
            problem = f"the ids' column and another would both be called {quote(column)}"
            raise ModelError(f"{problem}; name it with 'objects.column'", "objects")

    variables = states.variables if isinstance(states, JointStates) else {}
    for group, names in ("decisions", model.decisions), ("variables", variables):
        for name in names:
            if not _TOPIC_PART.fullmatch(name):
                problem = "becomes part of a topic name: use ASCII letters, digits and _"
                raise ModelError(f"{quote(name)} {problem}", group, name)
    has_timeouts = any(channel.timeout for channel in model.inputs.observed.values())
    for name, decision in model.decisions.items():
        if decision.over != "any" and not model.objects:
            raise ModelError("'over' needs 'objects'", "decisions", name, "over")
        if decision.when_stale is not None and not has_timeouts:
            problem = "'when_stale' needs a sensor or a signal with a 'timeout'"
            raise ModelError(problem, "decisions", name)
