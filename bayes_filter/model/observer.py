"""Update a belief on one value per sensor, with as few calls into numpy as can be."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_filter.errors import BadReading, DataError, unknown
from bayes_filter.inference.belief import Belief, Likelihood
from bayes_filter.model.inputs import Sensor
from bayes_filter.sensors.kinds import Gaussian, log_density

IMPOSSIBLE = "impossible in every state that the belief and the other readings allow"


class Observer:
    def __init__(self, sensors: Mapping[str, Sensor]) -> None:
        self._sensors = sensors
        # Gaussians are scored as one stack. They hold no zero, so none is ever set aside.
        stacked = {n: s for n, s in sensors.items() if isinstance(s.kind, Gaussian) and s.weight}
        self._rows = {name: row for row, name in enumerate(stacked)}
        self._all_rows = list(self._rows.values())
        parameters = [
            sensor.kind.parameters(sensor.weight)
            for sensor in stacked.values()
            if isinstance(sensor.kind, Gaussian)
        ]
        self._stack = [np.array(each) for each in zip(*parameters, strict=True)]

    def __call__(self, belief: Belief, values: Mapping[str, Any]) -> tuple[Belief, dict[str, str]]:
        """The new belief, and why any values were set aside."""
        counted, likelihoods, rows, numbers, problems = [], [], [], [], {}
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
            if name in self._rows:
                rows.append(self._rows[name])
                numbers.append(reading)
            else:
                counted.append(name)
                likelihoods.append(sensor.likelihood(reading))
        if rows:
            stack = self._stack if rows == self._all_rows else [each[rows] for each in self._stack]
            logs = log_density(stack[0] - np.array(numbers)[:, None], *stack[1:])
            likelihoods.append(Likelihood(np.add.reduce(logs)))
        belief, aside = belief.update(likelihoods)
        if aside is not None:
            problems |= {counted[place]: IMPOSSIBLE for place in np.flatnonzero(aside)}
        return belief, problems
