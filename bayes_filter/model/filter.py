"""Filters that are stepped by hand: one, or a bank of them."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading, DataError, within
from bayes_filter.inference.belief import Belief, Likelihood
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.transitions import Transition
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.model import MAX_BELIEFS, Model
from bayes_filter.model.observer import IMPOSSIBLE
from bayes_filter.model.readings import set_aside
from bayes_filter.probabilities import distribution


class Filter:
    """The forward filter. `set_aside` counts each sensor's unusable readings."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._dynamics = model.dynamics
        self.set_aside: Counter[str] = Counter()
        self.reset()

    @property
    def belief(self) -> Floats:
        return self._belief.probabilities.T.copy(order="K")

    @property
    def most_likely(self) -> Any:
        return self.model.states[int(self._belief.probabilities.argmax())]

    def reset(self, belief: Any = None) -> None:
        """Go back to the prior, or to the given belief."""
        size = len(self.model.states)
        self._belief = Belief(
            self.model.prior if belief is None else distribution(belief, size, "belief")
        )

    def step(self, readings: Mapping[str, Any] | None = None) -> Floats:
        """Apply T, or the T of the "action" (one, or a list), and then the readings."""
        readings = readings or {}
        move: Transition = self._dynamics.default
        if self.model.actions and ACTION in readings:
            readings = dict(readings)
            move = self._act(readings.pop(ACTION))
        self._belief = self._observe(self._belief.predict(move), readings)
        return self.belief

    def predict(self, steps: int = 1) -> Floats:
        """The belief this many steps ahead. The filter is left alone."""
        if steps < 0:
            raise DataError(f"cannot predict {steps} steps ahead")
        return self._dynamics.move(span=steps).forward(self._belief.probabilities).T

    def _observe(self, belief: Belief, readings: Mapping[str, Any]) -> Belief:
        belief, problems = self.model.observe(belief, readings)
        for name, problem in problems.items():
            self._report(name, 1, problem)
        return belief

    def _act(self, values: Any) -> Transition:
        actions = []
        for value in values if isinstance(values, list | tuple) else [values]:
            try:
                actions.append(self.model.inputs.channels[ACTION].kind.encode(value))
            except BadReading as error:
                self._report(ACTION, 1, str(error))
        return self._dynamics.move([action for action in actions if action is not None])

    def _report(self, name: str, count: int, problem: str) -> None:
        self.set_aside[name] += count
        set_aside(name, count, problem)


class FilterBank(Filter):
    """Independent filters on one model, such as one per grid cell, stepped as one array.

    `step` takes a value per filter for each sensor, and one action for all of them.
    Beliefs are filters × states.
    """

    def __init__(self, model: Model, count: int) -> None:
        if count < 1:
            raise DataError("a bank needs at least one filter")
        within(count * len(model.states), MAX_BELIEFS, "filters × states")
        self.count = count
        super().__init__(model)

    @property
    def most_likely(self) -> Any:
        """Each filter's likeliest state, as a place in the model's states."""
        return self._belief.probabilities.argmax(axis=0)

    def reset(self, belief: Any = None, *, only: Any = None) -> None:
        """Reset all the filters, or `only` those that an index or a mask picks."""
        before = None if only is None else self._belief
        super().reset(belief)
        if before is None:
            self._belief = Belief(self._belief.probabilities[:, None].repeat(self.count, axis=1))
            return
        logs = before.logs.T.copy(order="K")
        logs[only] = self._belief.logs
        self._belief = Belief.from_logs(logs.T)

    def _observe(self, belief: Belief, readings: Mapping[str, Any]) -> Belief:
        names, likelihoods = [], []
        for name, values in readings.items():
            sensor = self.model.sensor(name)
            if np.shape(values)[:1] != (self.count,):
                raise DataError(f"{name}: expected a value for each of the {self.count} filters")
            encoded = sensor.kind.encode_all(values)
            if encoded.bad and sensor.weight:
                self._report(name, encoded.bad, encoded.problem)
            filters = None if encoded.usable is None else np.flatnonzero(encoded.usable)
            term = sensor.term(encoded.readings, filters)
            evidence = Evidence.of([term], len(self.model.states), self.count)
            names.append(name)
            likelihoods.append(Likelihood(evidence.logs).at(evidence.columns))
        belief, aside = belief.update(likelihoods)
        if aside is not None:
            for place in np.flatnonzero(aside.any(axis=1)):
                self._report(names[place], int(aside[place].sum()), IMPOSSIBLE)
        return belief
