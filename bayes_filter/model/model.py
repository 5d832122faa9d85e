"""A model: states, a prior and sensors, and for a filter, a transition."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeVar

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.errors import DataError, ModelError, quote, unknown, within
from bayes_filter.inference import sequence
from bayes_filter.inference.arithmetic import Impossible
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence, Term
from bayes_filter.inference.moves import Moves
from bayes_filter.inference.screening import screen
from bayes_filter.inference.viterbi import viterbi
from bayes_filter.labels import Names, names
from bayes_filter.model.dynamics import Dynamics
from bayes_filter.model.inputs import ACTION, Actions, Inputs, Sensor, nanoseconds
from bayes_filter.model.observer import IMPOSSIBLE, Observer
from bayes_filter.model.readings import Readings, from_columns, set_aside, single_row
from bayes_filter.model.variables import JointStates
from bayes_filter.probabilities import MAX_STATES, distribution
from bayes_filter.sensors import Kind

MAX_BELIEFS = 500_000_000  # steps × states in one sequence

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Decision:
    """True once its states' total reaches `enter`, and false once it falls below `exit`."""

    states: Sequence[int] | Ints  # places in the model's states
    enter: float
    exit: float
    _: KW_ONLY
    follow_silence: bool = False
    when_stale: bool | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.exit <= self.enter <= 1:
            raise ModelError(f"need 0 <= exit <= enter <= 1, not {self.exit:g} and {self.enter:g}")


class Model:
    """The whole-sequence methods take a column per sensor and a row per step.

    That is a mapping or a DataFrame, in which None or NaN is no reading; or `Readings`
    from a recording. They give one row per step.
    """

    def __init__(
        self,
        states: Iterable[object] | int,
        sensors: Mapping[str, Sensor | Kind],
        *,
        prior: Any = None,
        transition: Any = None,
        actions: Actions | None = None,
        period: float | None = None,
        trigger: str | None = None,
        decisions: Mapping[str, Decision] | None = None,
    ) -> None:
        """`transition[i][j]` is P(j next | i now): an array, a scipy matrix or "identity"."""
        self.states: Names = names(states)
        size = len(self.states)
        within(size, MAX_STATES, "states")
        if size < 1:
            raise ModelError("a model needs at least one state", "states")
        self.sensors = {n: s if isinstance(s, Sensor) else Sensor(s) for n, s in sensors.items()}
        for name, sensor in self.sensors.items():
            if sensor.kind.size != size:
                raise ModelError(f"{name!r} has {sensor.kind.size} rows, for {size} states")
        self.prior = (
            np.full(size, 1 / size) if prior is None else distribution(prior, size, "prior")
        )
        self.start = Belief(self.prior)
        self.observe = Observer(self.sensors)
        self.actions, self.period, self.decisions = actions, period, dict(decisions or {})
        self._dynamics = None if transition is None else Dynamics(transition, actions, self.states)

        channels = dict(self.sensors)
        if actions:
            if ACTION in channels:
                raise ModelError(f"with 'actions', no sensor may be called {ACTION!r}", "sensors")
            if transition is None:
                raise ModelError("'actions' needs a default 'transition' too", "actions")
            channels[ACTION] = actions.sensor
        period_ns = None if period is None else nanoseconds(period, "period")
        self.inputs = Inputs(channels, period_ns, trigger, actions is not None)
        if self._dynamics:
            self.inputs.trigger_topic()
        for group, group_names in ("decisions", self.decisions), ("variables", self.variables):
            for name in group_names:
                if not re.fullmatch("[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", name):
                    problem = "becomes part of a topic name: use ASCII letters, digits and _"
                    raise ModelError(f"{quote(name)} {problem}", group, name)
        timeouts = any(sensor.timeout for sensor in self.sensors.values())
        for name, decision in self.decisions.items():
            if decision.when_stale is not None and not timeouts:
                raise ModelError("'when_stale' needs a sensor with a 'timeout'", "decisions", name)

    @property
    def transition(self) -> Any:
        """The default T, as a numpy or scipy matrix; None for a classifier."""
        return self._dynamics.default.matrix if self._dynamics else None

    @property
    def dynamics(self) -> Dynamics:
        if not self._dynamics:
            raise ModelError(
                "this model has no 'transition', so it can only classify; "
                "for a state that never changes, write 'transition: identity'"
            )
        return self._dynamics

    @property
    def variables(self) -> Mapping[str, Names]:
        return self.states.variables if isinstance(self.states, JointStates) else {}

    def sensor(self, name: str) -> Sensor:
        if name not in self.sensors:
            raise DataError(unknown("sensor", name, self.sensors))
        return self.sensors[name]

    def marginals(self, probabilities: Floats) -> dict[str, Floats]:
        """Each variable's own distribution, from one belief or a row of them per step."""
        if not isinstance(self.states, JointStates):
            return {}
        return {name: self.states.marginal(name, probabilities) for name in self.variables}

    def filter(self, data: Any) -> Floats:
        """Each step's belief, given the readings so far."""
        return self._per_step(sequence.filtered, data)

    def smooth(self, data: Any) -> Floats:
        """Each step's belief, given all the readings."""
        return self._per_step(sequence.smoothed, data)

    def predict(self, data: Any, steps: int = 1) -> Floats:
        """From each step, the belief `steps` further on, with no readings or actions."""
        if steps < 0:
            raise DataError(f"cannot predict {steps} steps ahead")
        return self.dynamics.move(span=steps).forward(self.filter(data).T).T

    def viterbi(self, data: Any) -> Ints:
        """The likeliest sequence of states, as places in `states`."""
        readings = self.readings(data)
        if not readings.count:
            return np.empty(0, np.int64)
        return readings.where_shown(self._infer(viterbi, readings))

    def log_likelihood(self, data: Any) -> float:
        """Of all the readings that count, in nats."""
        readings = self.readings(data)
        return self._infer(sequence.log_likelihood, readings) if readings.count else 0.0

    def classify(self, data: Any) -> Floats:
        """Each step's belief, given the prior and that step's readings alone."""
        if row := single_row(self.inputs, data):
            belief, problems = self.observe(self.start, row)
            for name, problem in problems.items():
                set_aside(name, 1, problem)
            return belief.probabilities[None].copy()
        readings = self.readings(data)
        try:
            beliefs = sequence.classify(self.start, self.evidence(readings))
        except Impossible:
            beliefs = sequence.classify(self.start, self.evidence(self._screen(readings, None)))
        return readings.where_shown(beliefs)

    def readings(self, data: Any) -> Readings:
        readings = data if isinstance(data, Readings) else from_columns(self.inputs, data)
        within(readings.count * len(self.states), MAX_BELIEFS, "steps × states")
        return readings

    def evidence(self, readings: Readings) -> Evidence:
        return Evidence.of(list(self._terms(readings).values()), len(self.states), readings.count)

    def screened(self, readings: Readings) -> Readings:
        """The readings that the filter counts: all but the impossible, which are reported."""
        return self._screen(readings, self.dynamics.moves(readings))

    def _terms(self, readings: Readings) -> dict[str, Term]:
        return {
            name: sensor.term(column.values, column.steps)
            for name, sensor in self.sensors.items()
            if sensor.weight and (column := readings.columns.get(name))
        }

    def _screen(self, readings: Readings, moves: Moves | None) -> Readings:
        terms, evidence = self._terms(readings), self.evidence(readings)
        if evidence.logs.min() > -np.inf:
            return readings
        marks = screen(self.start, moves, list(terms.values()), evidence)
        dropped = {name: each for name, each in zip(terms, marks, strict=True) if each.any()}
        for name, each in dropped.items():
            set_aside(name, int(each.sum()), IMPOSSIBLE)
        return readings.without(dropped)

    def _infer(
        self, run: Callable[[Belief, Moves, Evidence], Result], readings: Readings
    ) -> Result:
        moves = self.dynamics.moves(readings)
        try:
            return run(self.start, moves, self.evidence(readings))
        except Impossible:
            return run(self.start, moves, self.evidence(self._screen(readings, moves)))

    def _per_step(self, run: Callable[[Belief, Moves, Evidence], Floats], data: Any) -> Floats:
        readings = self.readings(data)
        if not readings.count:
            return np.empty((0, len(self.states)))
        return readings.where_shown(self._infer(run, readings))
