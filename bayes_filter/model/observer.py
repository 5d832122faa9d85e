"""One value per sensor -> likelihoods, with as few calls into numpy as can be."""

from collections.abc import Mapping, Sequence
from typing import Any

from bayes_filter.errors import BadReading, DataError, unknown
from bayes_filter.inference.belief import Likelihood
from bayes_filter.model.inputs import Sensor
from bayes_filter.sensors.kind import JointScorer, Kind

IMPOSSIBLE = "impossible in every state that the belief and the other readings allow"


class Observer:
    def __init__(self, sensors: Mapping[str, Sensor]) -> None:
        self._sensors = sensors
        alike: dict[type[Kind], list[str]] = {}
        for name, sensor in sensors.items():
            if sensor.weight:
                alike.setdefault(type(sensor.kind), []).append(name)
        # For the sensors that are scored together with others of their kind: by what, and where.
        self._joint: dict[str, tuple[JointScorer, int]] = {}
        for kind, names in alike.items():
            kinds, weights = [sensors[n].kind for n in names], [sensors[n].weight for n in names]
            if scorer := kind.joint_scorer(kinds, weights):
                self._joint |= {name: (scorer, place) for place, name in enumerate(names)}

    def __call__(
        self, values: Mapping[str, Any], problems: dict[str, str]
    ) -> tuple[list[Likelihood], list[str]]:
        """The likelihoods, and whose the first of them are. The rest are never impossible.

        Why any value cannot be used is added to `problems`.
        """
        readings = []
        for name, value in values.items():
            if (sensor := self._sensors.get(name)) is None:
                raise DataError(unknown("sensor", name, self._sensors))
            try:
                if sensor.weight and (reading := sensor.kind.encode(value)) is not None:
                    readings.append((name, reading))
            except BadReading as error:
                problems[name] = str(error)
        likelihoods, places = self.score(readings)
        return likelihoods, [readings[place][0] for place in places]

    def score(self, readings: Sequence[Sequence[Any]]) -> tuple[list[Likelihood], list[int]]:
        """The likelihoods, and the places in `readings` that the first of them come from.

        Each of `readings` begins with the name of a sensor that has a weight, and its reading.
        """
        likelihoods, places = [], []
        together: dict[JointScorer, tuple[list[int], list[Any]]] = {}
        for place, each in enumerate(readings):
            if joint := self._joint.get(each[0]):
                rows, own = together.get(joint[0]) or together.setdefault(joint[0], ([], []))
                rows.append(joint[1])
                own.append(each[1])
            else:
                places.append(place)
                likelihoods.append(self._sensors[each[0]].likelihood(each[1]))
        for scorer, heard in together.items():
            likelihoods.append(Likelihood(scorer(*heard)))
        return likelihoods, places
