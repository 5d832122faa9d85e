"""Filters that are stepped by hand: one, or many as one array."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading, DataError, within
from bayes_filter.inference.belief import Belief
from bayes_filter.model.evidence import IMPOSSIBLE, Observer, step_batch
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.model import MAX_BELIEFS, Model
from bayes_filter.model.readings import (
    Column,
    Past,
    Readings,
    encode_column,
    sensor_values,
    set_aside,
    step_values,
    with_values,
)
from bayes_filter.probabilities import distribution


class Filter:
    """The forward filter. `set_aside` counts each sensor's unusable readings."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._dynamics = model.dynamics
        self._observer = Observer(model.filtering_sensors)
        self._has_values = bool(model.signals or model.inputs.values)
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
        """Go back to the prior, or to a belief: a probability for each state.

        The windows of `last` start afresh too.
        """
        self._past: Past | None = None
        size = len(self.model.states)
        self._belief = Belief(
            self.model.prior if belief is None else distribution(belief, size, "belief")
        )

    def step(self, readings: Mapping[str, Any] | None = None) -> Floats:
        """Apply T and then the readings, and give the new belief.

        `readings` holds a value per sensor and signal. Its "action", one or a list, chooses the T.
        """
        values, actions = readings or {}, []
        if self.model.actions and ACTION in values:
            values = dict(values)
            actions = self._encode_actions(values.pop(ACTION))
        self._advance(actions, values)
        return self.belief

    def predict(self, steps: int = 1) -> Floats:
        """The belief this many steps ahead. The filter is left alone."""
        return self._dynamics.ahead(steps).forward(self._belief.probabilities).T

    def _advance(self, actions: list[Any], values: Mapping[str, Any]) -> None:
        problems: dict[str, str] = {}
        if self._has_values:
            values, self._past = sensor_values(self.model.inputs, self._past, values, problems)
        likelihoods, owners = self._observer(values, problems)
        self._belief, impossible = self._dynamics.step(self._belief, likelihoods, actions)
        if impossible is not None:
            problems |= {owners[place]: IMPOSSIBLE for place in np.flatnonzero(impossible)}
        for name, problem in problems.items():
            self._report(name, 1, problem)

    def _encode_actions(self, values: Any) -> list[Any]:
        actions = []
        for value in values if isinstance(values, list | tuple) else [values]:
            try:
                actions.append(self.model.inputs.channels[ACTION].value_type.encode(value))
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
            self._pasts = np.full(self.count if self.model.inputs.values.with_past else 0, None)
            self._belief = Belief(self._belief.probabilities[:, None].repeat(self.count, axis=1))
            return
        if len(self._pasts):
            self._pasts[only] = None
        logs = before.logs.T.copy(order="K")
        logs[only] = self._belief.logs
        self._belief = Belief.from_logs(logs.T)

    def _advance(self, actions: list[Any], values: Mapping[str, Any]) -> None:
        sensors, readings = self.model.filtering_sensors, self._readings(values)
        stepped = step_batch(self._dynamics, sensors, self._belief, actions, readings, self._report)
        self._belief = stepped.belief

    def _readings(self, values: Mapping[str, Any]) -> Readings:
        """As if each filter were a step."""
        inputs, columns = self.model.inputs, {}
        for name, own in values.items():
            channel = inputs.observed_as(name)
            if isinstance(own, str) or not hasattr(own, "__len__") or len(own) != self.count:
                raise DataError(f"{name}: expected a value for each of the {self.count} filters")
            if channel.is_read:
                columns[name] = encode_column(name, channel.value_type, own, self._report)
        if not inputs.values.with_past:
            return with_values(inputs, Readings(self.count, columns), self._report)
        return Readings(self.count, self._with_windows(columns) | columns)

    def _with_windows(self, columns: Mapping[str, Column]) -> dict[str, Column]:
        """Each filter has a past of its own, so its values are worked out apart."""
        inputs = self.model.inputs
        rows: list[dict[str, Any]] = [dict.fromkeys(columns) for _ in range(self.count)]
        for name, column in columns.items():
            for at, reading in zip(column.at().tolist(), column.values.tolist(), strict=True):
                rows[at][name] = reading
        faults: Counter[tuple[str, str]] = Counter()
        for at, row in enumerate(rows):
            problems: dict[str, str] = {}
            rows[at], self._pasts[at] = step_values(inputs, self._pasts[at], row, problems)
            faults.update(problems.items())
        for (name, problem), count in faults.items():
            self._report(name, count, problem)
        worked = {}
        for name in inputs.values.names:
            filters = [at for at, row in enumerate(rows) if name in row]
            readings = inputs.channels[name].value_type.gather([rows[at][name] for at in filters])
            worked[name] = Column(readings, np.array(filters, np.int64))
        return worked
