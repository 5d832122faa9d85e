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

    def run(self, sweep: Callable[[Belief, Moves, Evidence], Result], readings: Readings) -> Result:
        """`sweep` is one of the functions of `inference.sequence`."""
        try:
            return self._run(sweep, readings)
        except Impossible:
            return self._run(sweep, self.screened(readings))

    def classify(self, readings: Readings) -> Floats:
        try:
            return sequence.classify(self.start, self.evidence(readings))
        except Impossible:
            return sequence.classify(self.start, self.evidence(self.screened(readings)))

    def evidence(self, readings: Readings) -> Evidence:
        return self._evidence(list(terms_of(self.sensors, readings).values()), readings)

    def screened(self, readings: Readings) -> Readings:
        """Without the impossible readings, which are reported."""
        named = terms_of(self.sensors, readings)
        terms = list(named.values())
        if (evidence := self._evidence(terms, readings)).logs.min() > -np.inf:
            return readings
        moves = self._moves(terms, readings) if self.dynamics else None
        marks = screen(self.start, moves, terms, evidence)
        dropped = {name: each for name, each in zip(named, marks, strict=True) if each.any()}
        for name, each in dropped.items():
            set_aside(name, int(each.sum()), IMPOSSIBLE)
        return readings.without(dropped)

    def _run(
        self, sweep: Callable[[Belief, Moves, Evidence], Result], readings: Readings
    ) -> Result:
        terms = list(terms_of(self.sensors, readings).values())
        return sweep(self.start, self._moves(terms, readings), self._evidence(terms, readings))

    def _moves(self, terms: list[Term], readings: Readings) -> Moves:
        assert self.dynamics
        return self.dynamics.moves(readings, terms if self.forgets else ())

    def _evidence(self, terms: list[Term], readings: Readings) -> Evidence:
        return Evidence.of(terms, len(self.start.probabilities), readings.count)


def terms_of(sensors: Mapping[str, Sensor], readings: Readings) -> dict[str, Term]:
    """The evidence of each sensor that has a weight and a column."""
    return {
        name: sensor.term(column.values, column.steps)
        for name, sensor in sensors.items()
        if sensor.weight and (column := readings.columns.get(name))
    }
