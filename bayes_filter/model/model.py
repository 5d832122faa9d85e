"""A model: states, a prior and sensors, and for a filter, a transition."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.errors import DataError, ModelError, listing, quote, unknown, within
from bayes_filter.frozen import Frozen, FrozenDict, changed, lazy, read_only
from bayes_filter.inference.belief import Belief, Likelihood
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.transitions import Matrix
from bayes_filter.model.channels import Actions, Sensor, Signal
from bayes_filter.model.dynamics import Dynamics
from bayes_filter.model.evidence import IMPOSSIBLE, Observer, Trellis, terms_of
from bayes_filter.model.inputs import Inputs, Objects
from bayes_filter.model.readings import (
    Data,
    Readings,
    from_columns,
    sensor_values,
    set_aside,
    single_row,
    with_values,
)
from bayes_filter.model.spec import Decision, ModelSpec, check_tuning, check_whole
from bayes_filter.model.variables import JointStates
from bayes_filter.names import Names, names
from bayes_filter.probabilities import MAX_STATES, distribution, in_order
from bayes_filter.sensors import Binned, Kind

MAX_BELIEFS = 500_000_000  # steps × states in one sequence


class Model(Frozen):
    """A model cannot be changed; `replace` makes another.

    The whole-sequence methods take `Data`: a column per sensor and a row per step.
    """

    def __init__(
        self,
        states: Iterable[object] | int,
        sensors: Mapping[str, Sensor | Kind],
        *,
        signals: Mapping[str, Signal] | None = None,
        prior: ArrayLike | Mapping[str, float] | None = None,
        transition: Any = None,
        actions: Actions | None = None,
        period: float | None = None,
        trigger: str | None = None,
        decisions: Mapping[str, Decision] | None = None,
        objects: Objects | Mapping[str, Any] | None = None,
        evidence_weight: float = 1.0,
        forget: float = 0.0,
    ) -> None:
        """The arguments are the model file's top-level keys.

        Args:
            states: Their names, or how many there are.
            sensors: Each is a kind, or a `Sensor` to give it options.
            signals: Numbers for the sensors' `value` expressions to use.
            prior: A probability per state. Uniform by default.
            transition: States × states, where `[i][j]` is P(j next | i now): an array, a scipy
                matrix, a mapping by state as in the file, or "identity". Without it, the model
                only classifies.
            actions: Commands that choose another transition.
            period: The seconds in a step.
            trigger: The sensor whose messages end steps, in place of a period.
            decisions: Yes-or-no answers, by name.
            objects: For a filter for each tracked object.
            evidence_weight: An exponent on each step's evidence when filtering.
            forget: The share of the belief that goes back to the prior before a step's readings.
        """
        self.states: Names = names(states)
        size = len(self.states)
        within(size, MAX_STATES, "states")
        if size < 1:
            raise ModelError("a model needs at least one state", "states")
        self.sensors: Mapping[str, Sensor] = FrozenDict(
            (name, Sensor(each) if isinstance(each, Kind) else each)
            for name, each in sensors.items()
        )
        self.signals: Mapping[str, Signal] = FrozenDict(signals or {})
        start = np.full(size, 1 / size)
        if prior is not None:
            start = distribution(in_order(prior, self.states), size, "prior")
        self.prior: Floats = start
        self.start = Belief(start)
        self.period, self.trigger = period, trigger
        self.objects = Objects(**objects) if isinstance(objects, Mapping) else objects
        self.evidence_weight, self.forget = evidence_weight, forget
        self.decisions: Mapping[str, Decision] = FrozenDict(
            (name, _placed(name, each, self.states)) for name, each in (decisions or {}).items()
        )
        check_tuning(evidence_weight, forget, filters=transition is not None)
        dynamics = None
        if transition is not None:
            dynamics = Dynamics.of(transition, actions, self.states, forget=forget, prior=start)
            actions = actions and _as_checked(actions, dynamics)
        self._dynamics, self.actions = dynamics, actions
        check_whole(self.spec, self.states)

    @classmethod
    def of(cls, spec: ModelSpec) -> Model:
        """The model that a spec with all its numbers stands for."""
        if spec.states is None:
            raise ModelError("'states' is missing")
        return cls(**{name: getattr(spec, name) for name in _ARGUMENTS})

    @lazy
    def spec(self) -> ModelSpec:
        """Its parts, in the form that saving and fitting take."""
        weighted = frozenset(name for name, each in self.sensors.items() if each.weight != 1)
        parts = {name: getattr(self, name) for name in _ARGUMENTS}
        return ModelSpec(**parts, fixed_weights=weighted)

    def replace(self, **changes: Any) -> Model:
        """Another model, with these arguments of `Model` changed."""
        return Model(**{name: getattr(self, name) for name in _ARGUMENTS} | changes)

    def with_numbers(
        self, kinds: Mapping[str, Kind], probabilities: Mapping[Matrix, Floats]
    ) -> Model:
        """A quicker `replace`, for new numbers in the same shapes.

        `kinds` are by sensor, and `probabilities` by each matrix of `dynamics` that changes.
        """
        dynamics = self.dynamics.with_probabilities(probabilities)
        sensors = {name: changed(self.sensors[name], kind=kind) for name, kind in kinds.items()}
        return changed(
            self,
            sensors=FrozenDict(self.sensors, **sensors),
            inputs=self.inputs.with_sensors(sensors),
            actions=self.actions and _as_checked(self.actions, dynamics),
            _dynamics=dynamics,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.of, (self.spec,)

    @lazy
    def inputs(self) -> Inputs:
        """What it reads from messages or rows."""
        return self.spec.inputs

    @lazy
    def scene(self) -> Model:
        """The model that staleness goes by, since that belongs to topics and never to objects.

        For the objects' evidence it has sensors that are heard with their topics, and say nothing.
        """
        if not self.objects:
            return self
        inputs = self.inputs
        weighted = [name for name, each in self.sensors.items() if each.weight]
        evidence = {read for name in weighted for read in inputs.values.uses.get(name, [name])}
        sensors, signals = {}, {}
        for name, channel in inputs.scene.observed.items():
            if name in evidence & inputs.of_objects:
                silent = Binned.blank(len(self.states))
                sensors[name] = Sensor(silent, timeout=channel.timeout, source=channel.source)
            elif isinstance(channel, Sensor):
                sensors[name] = channel
            elif isinstance(channel, Signal):
                signals[name] = channel
        decisions = {name: replace(each, over="any") for name, each in self.decisions.items()}
        return self.replace(sensors=sensors, signals=signals, decisions=decisions, objects=None)

    @property
    def transition(self) -> Any:
        """The default T, as a numpy or scipy matrix; None for a classifier."""
        return read_only(self._dynamics.default.matrix) if self._dynamics else None

    @property
    def dynamics(self) -> Dynamics:
        """Its transitions. A classifier raises `ModelError`."""
        if not self._dynamics:
            raise ModelError(
                "this model has no 'transition', so it can only classify; "
                "for a state that never changes, write 'transition: identity'"
            )
        return self._dynamics

    @property
    def variables(self) -> Mapping[str, Names]:
        """Each variable's own states. Empty for a model with plain `states`."""
        return self.states.variables if isinstance(self.states, JointStates) else {}

    def sensor(self, name: str) -> Sensor:
        """As `sensors[name]`, but a wrong name gets a suggestion."""
        if name not in self.sensors:
            raise DataError(unknown("sensor", name, self.sensors))
        return self.sensors[name]

    def marginals(self, probabilities: Floats) -> dict[str, Floats]:
        """Each variable's own distribution, from one belief or a row of them per step."""
        if not isinstance(self.states, JointStates):
            return {}
        return {name: self.states.marginal(name, probabilities) for name in self.variables}

    def filter(self, data: Data) -> Floats:
        """Each step's belief given the readings so far, as steps × states."""
        return self._beliefs(Trellis.filter, data)

    def smooth(self, data: Data) -> Floats:
        """Each step's belief given all the readings, as steps × states."""
        return self._beliefs(Trellis.smooth, data)

    def predict(self, data: Data, steps: int = 1) -> Floats:
        """From each step, the belief `steps` further on with no readings or actions."""
        return self.dynamics.ahead(steps).forward(self.filter(data).T).T

    def viterbi(self, data: Data) -> Ints:
        """The likeliest sequence of states: for each step, a place in `states`."""
        readings = self.readings(data)
        if not readings.count:
            return np.empty(0, np.int64)
        return readings.where_shown(self._filtering(readings).viterbi())

    def log_likelihood(self, data: Data) -> float:
        """Of all the readings that count, in nats. It ignores `evidence_weight` and `forget`."""
        readings = self.readings(data)
        if not readings.count:
            return 0.0
        return Trellis(self.start, self.sensors, readings, self.dynamics).log_likelihood()

    def classify(self, data: Data) -> Floats:
        """Each step's belief given the prior and that step's readings alone, as steps × states.

        It has no past, so it leaves out the sensors whose `value` uses `last`.
        """
        if row := single_row(self.inputs, data):
            belief, problems = self.observe(self.start, row)
            for name, problem in problems.items():
                set_aside(name, 1, problem)
            return belief.probabilities[None].copy()
        readings = self.readings(data)
        return readings.where_shown(self._classifying(readings).filter())

    def readings(self, data: Data) -> Readings:
        """The data, checked and encoded. Passing this to several methods saves them that work."""
        readings = data if isinstance(data, Readings) else from_columns(self.inputs, data)
        has_ids = self.objects and readings is not data and self.objects.column in data  # type: ignore[operator]
        if has_ids or readings.tracks:
            raise DataError(
                "this takes the readings of one object; for several, call "
                "bayes_filter.replay(model, data)"
            )
        within(readings.count * len(self.prior), MAX_BELIEFS, "steps × states")
        return with_values(self.inputs, readings) if self.inputs.values else readings

    def evidence(self, readings: Readings) -> Evidence:
        """Each step's log-likelihoods, without `evidence_weight`."""
        return Evidence.of(
            terms_of(self.sensors, readings).values(), len(self.prior), readings.count
        )

    def screened(self, readings: Readings) -> Readings:
        """The readings that the filter counts: all but the impossible, which are reported."""
        (trellis := self._filtering(readings)).screen()
        return trellis.readings

    def trellis(self, data: Data) -> Trellis:
        """The data as the node weighs it. A classifier judges each step on its own."""
        return (self._filtering if self._dynamics else self._classifying)(self.readings(data))

    # One step at a time

    def observe(self, belief: Belief, values: Mapping[str, Any]) -> tuple[Belief, dict[str, str]]:
        """Classify one value per sensor, starting from a belief. Also says what was set aside."""
        problems: dict[str, str] = {}
        if self.signals or self.inputs.values:
            values = present = sensor_values(self.inputs, None, values, problems)[0]
            for name in self.inputs.values.with_past:
                present.pop(name, None)
                problems.pop(name, None)
        likelihoods, owners = self._observer(values, problems)
        belief, impossible = belief.update(likelihoods)
        if impossible is not None:
            problems |= {owners[place]: IMPOSSIBLE for place in np.flatnonzero(impossible)}
        return belief, problems

    @lazy
    def filtering_sensors(self) -> Mapping[str, Sensor]:
        """The sensors as a filter weighs them: with `evidence_weight` in their weights."""
        if self.evidence_weight == 1:
            return self.sensors
        return FrozenDict(
            (name, replace(sensor, weight=sensor.weight * self.evidence_weight))
            for name, sensor in self.sensors.items()
        )

    def advance(
        self,
        belief: Belief,
        actions: Sequence[object],
        span: int,
        likelihoods: Sequence[Likelihood],
    ) -> tuple[Belief, Bools | None]:
        """One step: the new belief, and which likelihoods were impossible, if any.

        The step has these action readings, and ends `span` steps after the one before. The
        likelihoods are those of `filtering_sensors`. A classifier starts each step from the prior.
        """
        if self._dynamics is None:
            return self.start.update(likelihoods)
        return self._dynamics.step(belief, likelihoods, actions, span)

    @lazy
    def _observer(self) -> Observer:
        return Observer(self.sensors)

    def _filtering(self, readings: Readings) -> Trellis:
        sensors = self.filtering_sensors
        return Trellis(self.start, sensors, readings, self.dynamics, forgets=self.forget > 0)

    def _classifying(self, readings: Readings) -> Trellis:
        past = self.inputs.values.with_past
        present = {name: each for name, each in self.sensors.items() if name not in past}
        return Trellis(self.start, present, readings)

    def _beliefs(self, infer: Callable[[Trellis], Floats], data: Data) -> Floats:
        readings = self.readings(data)
        if not readings.count:
            return np.empty((0, len(self.states)))
        return readings.where_shown(infer(self._filtering(readings)))


_ARGUMENTS = [each.name for each in fields(ModelSpec) if each.name != "fixed_weights"]


def _as_checked(actions: Actions, dynamics: Dynamics) -> Actions:
    """The actions, with their tables in the form that the dynamics hold."""
    places = map(actions.values.place, actions.transitions)
    return actions.with_transitions({at: read_only(dynamics.by_action[at].matrix) for at in places})


def _placed(name: str, decision: Decision, states: Names) -> Decision:
    try:
        return decision.among(states)
    except ModelError as error:
        raise ModelError(f"decision {quote(name)}: {error}", "decisions", name, "states") from None


def by_sensor(model: Model, features: Sequence[Any], names: Sequence[str] = ()) -> dict[str, Any]:
    """In the order of `names`; or else the signals and then the sensors, bar those with a `value`.

    Each element of a vector takes a slot.
    """
    observed = model.inputs.observed
    widths: dict[str, int] = {}
    for name in names or [name for name, each in observed.items() if each.value is None]:
        channel = model.inputs.observed_as(name)
        if name in widths:
            raise DataError(f"{name!r} is named twice")
        widths[name] = channel.value_type.width
    if sum(widths.values()) != len(features):
        slots = listing(
            name if width == 1 else f"{name} × {width}" for name, width in widths.items()
        )
        raise DataError(
            f"expected {sum(widths.values())} features ({slots}), but got {len(features)}"
        )
    values, start = {}, 0
    for name, width in widths.items():
        values[name] = features[start] if width == 1 else list(features[start : start + width])
        start += width
    return values
