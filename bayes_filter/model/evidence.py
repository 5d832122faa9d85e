"""Readings -> likelihoods, for one step and for a whole sequence."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.errors import BadReading, DataError, unknown
from bayes_filter.inference import sequence
from bayes_filter.inference.belief import Belief, Likelihood
from bayes_filter.inference.evidence import Evidence, Impossible, Term, blame, screen
from bayes_filter.inference.schedule import TransitionSchedule
from bayes_filter.model.channels import Sensor
from bayes_filter.model.dynamics import Dynamics
from bayes_filter.model.readings import OnSetAside, Readings, set_aside
from bayes_filter.sensors.gaussian import DiagonalGaussian, Gaussian

IMPOSSIBLE = "impossible in every state that the belief and the other readings allow"

Result = TypeVar("Result")


class Observer:
    """Scores the readings of one step."""

    def __init__(self, sensors: Mapping[str, Sensor]) -> None:
        self._sensors = sensors
        # A feature vector has many Gaussians, which are several times quicker to score as one.
        self._gaussians = DiagonalGaussian(
            {n: (s.kind, s.weight) for n, s in sensors.items() if type(s.kind) is Gaussian}
        )

    def __call__(
        self, values: Mapping[str, Any], problems: dict[str, str]
    ) -> tuple[list[Likelihood], list[str]]:
        """The likelihoods, and whose the first of them are. The rest are never impossible.

        Why any value cannot be used is added to `problems`.
        """
        names, readings = [], []
        for name, value in values.items():
            if (sensor := self._sensors.get(name)) is None:
                raise DataError(unknown("sensor", name, self._sensors))
            try:
                if sensor.weight and (reading := sensor.kind.encode(value)) is not None:
                    names.append(name)
                    readings.append(reading)
            except BadReading as error:
                problems[name] = str(error)
        likelihoods, places = self.score(names, readings)
        return likelihoods, [names[at] for at in places]

    def score(self, names: list[str], readings: list[Any]) -> tuple[list[Likelihood], list[int]]:
        """The likelihoods, and the places of the readings that the first of them come from.

        `names` holds each reading's sensor, which must have a weight and may come more than once.
        """
        likelihoods, places, rows, numbers = [], [], [], []
        for at, name in enumerate(names):
            if (row := self._gaussians.rows.get(name)) is None:
                likelihoods.append(self._sensors[name].likelihood(readings[at]))
                places.append(at)
            else:
                rows.append(row)
                numbers.append(readings[at])
        if rows:
            likelihoods.append(Likelihood(self._gaussians.score(rows, numbers)))
        return likelihoods, places


class Trellis:
    """A sequence's transitions and evidence, built once for every kind of inference on it.

    Results have a row for each step, shown or not. Impossible readings are rare, so they are
    looked for only once an algorithm meets one. They are then reported, and leave `readings`.
    """

    def __init__(
        self,
        start: Belief,
        sensors: Mapping[str, Sensor],
        readings: Readings,
        dynamics: Dynamics | None = None,
        *,
        forgets: bool = False,
    ) -> None:
        """With no `dynamics`, each step starts from `start`."""
        self._start, self._sensors = start, sensors
        self._dynamics, self._forgets = dynamics, forgets
        self._build(readings)

    def filter(self) -> Floats:
        """Steps × states."""
        if self._dynamics is None:
            return self._run(lambda start, _, evidence: sequence.classify(start, evidence))
        return self._run(sequence.forward).beliefs

    def smooth(self) -> Floats:
        """Steps × states."""
        return self._run(sequence.forward_backward).beliefs

    def viterbi(self) -> Ints:
        return self._run(sequence.viterbi)

    def log_likelihood(self) -> float:
        return self._run(sequence.forward).log_likelihood

    def screen(self) -> None:
        """Set the impossible readings aside now."""
        if self.evidence.logs.min() > -np.inf:
            return
        marks = screen(self._start, self.schedule, list(self._terms.values()), self.evidence)
        possible = _without(self.readings, dict(zip(self._terms, marks, strict=True)), set_aside)
        if possible is not self.readings:
            self._build(possible)

    def _build(self, readings: Readings) -> None:
        self.readings, self._terms = readings, terms_of(self._sensors, readings)
        terms = self._terms.values()
        self.evidence = Evidence.of(terms, len(self._start.probabilities), readings.count)
        self.schedule: TransitionSchedule | None = None
        if self._dynamics:
            self.schedule = self._dynamics.schedule(readings, terms if self._forgets else ())

    def _run(self, infer: Callable[[Belief, Any, Evidence], Result]) -> Result:
        try:
            return infer(self._start, self.schedule, self.evidence)
        except Impossible:
            self.screen()
            return infer(self._start, self.schedule, self.evidence)


class BatchStep(NamedTuple):
    """One step of several filters. Beliefs are states × filters."""

    predicted: Belief  # before the readings
    logs: Floats  # their log-likelihoods, summed over the sensors
    belief: Belief
    readings: Readings  # those that counted


def step_batch(
    dynamics: Dynamics,
    sensors: Mapping[str, Sensor],
    before: Belief,
    actions: Sequence[object],
    readings: Readings,
    report: OnSetAside,
) -> BatchStep:
    """Step each filter as if it were alone. `readings` has a filter where it would have a step."""
    named = terms_of(sensors, readings)
    terms, observed = list(named.values()), np.zeros(readings.count, bool)
    for term in terms:
        observed[slice(None) if term.steps is None else term.steps] = True
    predicted = dynamics.predict_batch(before, actions, observed)
    evidence = Evidence.of(terms, len(before.probabilities), readings.count)
    likelihood = Likelihood(evidence.logs).at(evidence.columns)
    if belief := predicted.given([likelihood]):
        return BatchStep(predicted, likelihood.logs, belief, readings)
    support = predicted.logs > -np.inf
    marks = [np.zeros(len(term.readings), bool) for term in terms]
    for ruled_out in np.flatnonzero(~(support & (likelihood.logs > -np.inf)).any(axis=0)).tolist():
        blame(support[:, ruled_out], ruled_out, terms, marks)
    possible = _without(readings, dict(zip(named, marks, strict=True)), report)
    return step_batch(dynamics, sensors, before, actions, possible, report)


def _without(readings: Readings, impossible: Mapping[str, Bools], report: OnSetAside) -> Readings:
    dropped = {name: marks for name, marks in impossible.items() if marks.any()}
    for name, marks in dropped.items():
        report(name, int(marks.sum()), IMPOSSIBLE)
    return readings.without(dropped) if dropped else readings


def terms_of(sensors: Mapping[str, Sensor], readings: Readings) -> dict[str, Term]:
    """The evidence of each sensor that has a weight and a column."""
    terms = {}
    for name, sensor in sensors.items():
        if sensor.weight and (column := readings.columns.get(name)):
            terms[name] = sensor.term(column.values, column.steps)
    return terms
