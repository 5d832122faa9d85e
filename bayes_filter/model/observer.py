"""One value per sensor -> likelihoods, with as few calls into numpy as can be."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from bayes_filter.errors import BadReading, DataError, unknown
from bayes_filter.inference.belief import Likelihood
from bayes_filter.model.inputs import Sensor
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
