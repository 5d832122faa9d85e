"""Readings -> likelihoods, for one step and for a whole sequence."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading, DataError, unknown
from bayes_filter.inference import sequence
from bayes_filter.inference.belief import Belief, Likelihood
from bayes_filter.inference.evidence import Evidence, Impossible, Term
from bayes_filter.inference.schedule import TransitionSchedule
from bayes_filter.inference.screening import screen
from bayes_filter.model.channels import Sensor
from bayes_filter.model.dynamics import Dynamics
from bayes_filter.model.readings import Readings, set_aside
from bayes_filter.sensors.kind import JointScorer, Kind

IMPOSSIBLE = "impossible in every state that the belief and the other readings allow"


class _Plan(NamedTuple):
    """How to score the readings of some sensors. The same ones tend to be heard in every step."""

    names: list[str]
    alone: list[int]  # places among the readings
    together: list[tuple[JointScorer, list[int], list[int]]]  # its rows, and their places


class Observer:
    def __init__(self, sensors: Mapping[str, Sensor]) -> None:
        self._sensors = sensors
        alike: dict[type[Kind], list[str]] = {}
        for name, sensor in sensors.items():
            if sensor.weight:
                alike.setdefault(type(sensor.kind), []).append(name)
        # What scores several sensors of a kind together, and each one's row in it.
        self._joint: list[tuple[JointScorer, dict[str, int]]] = []
        for kind, names in alike.items():
            kinds, weights = [sensors[n].kind for n in names], [sensors[n].weight for n in names]
            if scorer := kind.joint_scorer(kinds, weights):
                self._joint.append((scorer, {name: row for row, name in enumerate(names)}))
        self._scored_together = {name for _, rows in self._joint for name in rows}
        self._plan = _Plan([], [], [])

    def __reduce__(self) -> tuple[Any, ...]:
        return Observer, (dict(self._sensors),)  # the joint scorers are closures

    def __call__(
        self, values: Mapping[str, Any], problems: dict[str, str]
    ) -> tuple[list[Likelihood], list[str]]:
        """The likelihoods, and whose the first of them are. The rest are never impossible.

        Why any value cannot be used is added to `problems`.
        """
        likelihoods, owners, alike, readings = [], [], [], []
        for name, value in values.items():
            if (sensor := self._sensors.get(name)) is None:
                raise DataError(unknown("sensor", name, self._sensors))
            try:
                if not sensor.weight or (reading := sensor.kind.encode(value)) is None:
                    continue
            except BadReading as error:
                problems[name] = str(error)
                continue
            if name in self._scored_together:
                alike.append(name)
                readings.append(reading)
            else:
                owners.append(name)
                likelihoods.append(sensor.likelihood(reading))
        if alike:
            likelihoods += self.score(alike, readings)[0]
        return likelihoods, owners

    def score(self, names: list[str], readings: list[Any]) -> tuple[list[Likelihood], list[int]]:
        """The likelihoods, and the places of the readings that the first of them come from.

        `names` holds each reading's sensor, which must have a weight and may come more than once.
        """
        if (plan := self._plan).names != names:
            plan = self._plan = self._planned(names)
        likelihoods = [self._sensors[names[at]].likelihood(readings[at]) for at in plan.alone]
        for scorer, rows, places in plan.together:
            own = readings if len(places) == len(readings) else [readings[at] for at in places]
            likelihoods.append(Likelihood(scorer(rows, own)))
        return likelihoods, plan.alone

    def _planned(self, names: list[str]) -> _Plan:
        alone, together = list(range(len(names))), []
        for scorer, rows in self._joint:
            if places := [at for at in alone if names[at] in rows]:
                together.append((scorer, [rows[names[at]] for at in places], places))
                alone = [at for at in alone if names[at] not in rows]
        return _Plan(names, alone, together)


Result = TypeVar("Result")


class Runner(NamedTuple):
    """Impossible readings are rare, so a sequence is first run as if it had none."""

    start: Belief
    sensors: Mapping[str, Sensor]
    dynamics: Dynamics | None = None  # without them, each step starts from `start`
    forgets: bool = False

    def run(self, infer: Callable[..., Result], readings: Readings) -> Result:
        """`infer` is `forward`, `forward_backward` or `viterbi`, of `inference.sequence`."""
        try:
            return infer(self.start, *self._prepared(readings))
        except Impossible:
            return infer(self.start, *self._prepared(self.screened(readings)))

    def classify(self, readings: Readings) -> Floats:
        states = len(self.start.probabilities)
        try:
            return sequence.classify(self.start, evidence_of(self.sensors, readings, states))
        except Impossible:
            readings = self.screened(readings)
            return sequence.classify(self.start, evidence_of(self.sensors, readings, states))

    def screened(self, readings: Readings) -> Readings:
        """Without the impossible readings, which are reported."""
        named = terms_of(self.sensors, readings)
        terms = list(named.values())
        evidence = Evidence.of(terms, len(self.start.probabilities), readings.count)
        if evidence.logs.min() > -np.inf:
            return readings
        moves = (
            self.dynamics.moves(readings, terms if self.forgets else ()) if self.dynamics else None
        )
        marks = screen(self.start, moves, terms, evidence)
        dropped = {name: each for name, each in zip(named, marks, strict=True) if each.any()}
        for name, each in dropped.items():
            set_aside(name, int(each.sum()), IMPOSSIBLE)
        return readings.without(dropped)

    def _prepared(self, readings: Readings) -> tuple[TransitionSchedule, Evidence]:
        assert self.dynamics
        terms = terms_of(self.sensors, readings).values()
        moves = self.dynamics.moves(readings, terms if self.forgets else ())
        return moves, Evidence.of(terms, len(self.start.probabilities), readings.count)


def evidence_of(sensors: Mapping[str, Sensor], readings: Readings, states: int) -> Evidence:
    return Evidence.of(terms_of(sensors, readings).values(), states, readings.count)


def terms_of(sensors: Mapping[str, Sensor], readings: Readings) -> dict[str, Term]:
    """The evidence of each sensor that has a weight and a column."""
    terms = {}
    for name, sensor in sensors.items():
        if sensor.weight and (column := readings.columns.get(name)):
            terms[name] = sensor.term(column.values, column.steps)
    return terms
