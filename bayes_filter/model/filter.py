"""Filters that are stepped by hand: one, or a bank of them."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Bools, Floats
from bayes_filter.errors import BadReading, DataError, within
from bayes_filter.inference.belief import Belief, Likelihood
from bayes_filter.inference.evidence import Evidence
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.model import MAX_BELIEFS, Model
from bayes_filter.model.observer import IMPOSSIBLE, Observer
from bayes_filter.model.readings import encode_column, set_aside
from bayes_filter.probabilities import distribution


class Filter:
    """The forward filter. `set_aside` counts each sensor's unusable readings."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._dynamics = model.dynamics
        self._observer = Observer(model.filtering_sensors)
        self.set_aside: Counter[str] = Counter()
        self.reset()

    @property
    def belief(self) -> Floats:
        """A probability for each state."""
        return self._belief.probabilities.T.copy(order="K")

    @property
    def most_likely(self) -> Any:
        """The name of the likeliest state."""
        return self.model.states[int(self._belief.probabilities.argmax())]

    def reset(self, belief: ArrayLike | None = None) -> None:
        """Go back to the prior, or to a belief: a probability for each state."""
        size = len(self.model.states)
        self._belief = Belief(
            self.model.prior if belief is None else distribution(belief, size, "belief")
        )

    def step(self, readings: Mapping[str, Any] | None = None) -> Floats:
        """Apply T and then the readings, and give the new belief.

        `readings` holds a value per sensor. Its "action", one or a list, chooses the T.
        """
        values, actions = readings or {}, []
        if self.model.actions and ACTION in values:
            values = dict(values)
            actions = self._encode_actions(values.pop(ACTION))
        self._advance(actions, values)
        return self.belief

    def predict(self, steps: int = 1) -> Floats:
        """The belief this many steps ahead. The filter is left alone."""
        if steps < 0:
            raise DataError(f"cannot predict {steps} steps ahead")
        return self._dynamics.move(span=steps).forward(self._belief.probabilities).T

    def _advance(self, actions: list[Any], values: Mapping[str, Any]) -> None:
        problems: dict[str, str] = {}
        likelihoods, owners = self._observer(values, problems)
        self._belief, impossible = self.model.advance(self._belief, actions, 1, likelihoods)
        if impossible is not None:
            problems |= {owners[place]: IMPOSSIBLE for place in np.flatnonzero(impossible)}
        for name, problem in problems.items():
            self._report(name, 1, problem)

    def _encode_actions(self, values: Any) -> list[Any]:
        actions = []
        for value in values if isinstance(values, list | tuple) else [values]:
            try:
                actions.append(self.model.inputs.channels[ACTION].kind.encode(value))
            except BadReading as error:
                self._report(ACTION, 1, str(error))
        return [action for action in actions if action is not None]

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

    def reset(self, belief: ArrayLike | None = None, *, only: Any = None) -> None:
        """Reset all the filters, or `only` those that an index or a mask picks."""
        before = None if only is None else self._belief
        super().reset(belief)
        if before is None:
            self._belief = Belief(self._belief.probabilities[:, None].repeat(self.count, axis=1))
            return
        logs = before.logs.T.copy(order="K")
        logs[only] = self._belief.logs
        self._belief = Belief.from_logs(logs.T)

    def _advance(self, actions: list[Any], values: Mapping[str, Any]) -> None:
        owners, likelihoods = [], []
        heard = np.zeros(self.count, bool)
        for name, own in values.items():
            self.model.sensor(name)
            if np.shape(own)[:1] != (self.count,):
                raise DataError(f"{name}: expected a value for each of the {self.count} filters")
            if (sensor := self.model.filtering_sensors[name]).weight:
                column = encode_column(name, sensor.kind, own, self._report)  # a filter to a row
                term = sensor.term(column.values, column.steps)
                evidence = Evidence.of([term], len(self.model.states), self.count)
                owners.append(name)
                likelihoods.append(Likelihood(evidence.logs).at(evidence.columns))
                heard[slice(None) if column.steps is None else column.steps] = True
        self._belief, impossible = self._moved(actions, heard).update(likelihoods)
        if impossible is not None:
            for place in np.flatnonzero(impossible.any(axis=1)):
                self._report(owners[place], int(impossible[place].sum()), IMPOSSIBLE)

    def _moved(self, actions: list[Any], heard: Bools) -> Belief:
        """After T. Only the filters that have a reading forget."""
        moved = self._belief.predict(self.model.move(actions))
        if not self.model.forget:
            return moved
        forgetful = self._belief.predict(self.model.move(actions, heard=True))
        return Belief.from_logs(np.where(heard, forgetful.logs, moved.logs))
