"""Run inference over a sequence's readings, setting aside those that are impossible."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.inference import sequence
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence, Impossible, Term
from bayes_filter.inference.moves import Moves
from bayes_filter.inference.screening import screen
from bayes_filter.model.dynamics import Dynamics
from bayes_filter.model.inputs import Sensor
from bayes_filter.model.observer import IMPOSSIBLE
from bayes_filter.model.readings import Readings, set_aside

Result = TypeVar("Result")


class Runner(NamedTuple):
    """Impossible readings are rare, so a sequence is first run as if it had none."""

    start: Belief
    sensors: Mapping[str, Sensor]
    dynamics: Dynamics | None = None  # without them, each step starts from `start`
    forgets: bool = False

    def run(self, infer: Callable[..., Result], readings: Readings, *options: bool) -> Result:
        """`infer` is `sweep` or `viterbi`, of `inference.sequence`."""
        try:
            return infer(self.start, *self._prepared(readings), *options)
        except Impossible:
            return infer(self.start, *self._prepared(self.screened(readings)), *options)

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

    def _prepared(self, readings: Readings) -> tuple[Moves, Evidence]:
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
