"""One value per sensor -> likelihoods, with as few calls into numpy as can be."""

from collections.abc import Mapping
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
        likelihoods, owners = [], []
        together: dict[JointScorer, tuple[list[int], list[Any]]] = {}
        for name, value in values.items():
            if (sensor := self._sensors.get(name)) is None:
                raise DataError(unknown("sensor", name, self._sensors))
            try:
                reading = sensor.kind.encode(value) if sensor.weight else None
            except BadReading as error:
                problems[name] = str(error)
                continue
            if reading is None:
                continue
            if joint := self._joint.get(name):
                places, readings = together.get(joint[0]) or together.setdefault(joint[0], ([], []))
                places.append(joint[1])
                readings.append(reading)
            else:
                owners.append(name)
                likelihoods.append(sensor.likelihood(reading))
        for scorer, heard in together.items():
            likelihoods.append(Likelihood(scorer(*heard)))
        return likelihoods, owners
