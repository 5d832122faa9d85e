"""A filter that is stepped by hand."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading, DataError
from bayes_filter.inference.belief import Belief
from bayes_filter.model.derived import sensor_values
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.model import Model
from bayes_filter.model.observer import IMPOSSIBLE, Observer
from bayes_filter.model.readings import set_aside
from bayes_filter.probabilities import distribution
from bayes_filter.signals import Past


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
        if steps < 0:
            raise DataError(f"cannot predict {steps} steps ahead")
        return self._dynamics.move(span=steps).forward(self._belief.probabilities).T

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
                actions.append(self.model.inputs.channels[ACTION].kind.encode(value))
            except BadReading as error:
                self._report(ACTION, 1, str(error))
        return [action for action in actions if action is not None]

    def _report(self, name: str, count: int, problem: str) -> None:
        self.set_aside[name] += count
        set_aside(name, count, problem)
