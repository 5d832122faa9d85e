"""A model and a recording -> steps, beliefs and decisions. Every desk tool uses this result."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.errors import DataError
from bayes_filter.model.decisions import decide
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Readings
from bayes_filter.offline.steps import with_silent_steps

Mode = Literal["filter", "smooth", "viterbi"]

MAX_COLUMNS = 10_000  # with more states, a table has only the likeliest one's probability


@dataclass(frozen=True, eq=False)
class Replay:
    """One sequence's results, with a row for each step that holds a message or a table's row.

    Each is worked out when first asked for. `dataclasses.replace` gives another mode's results.
    """

    model: Model
    readings: Readings  # those that count
    mode: Mode = "filter"
    ahead: int = 0  # each belief is predicted this many steps on

    @cached_property
    def times(self) -> Ints:
        """When each row's step ends, in nanoseconds. With no times, the step's number from 1."""
        ends = self.readings.ends
        return self._rows(np.arange(1, self.readings.count + 1) if ends is None else ends)

    @cached_property
    def beliefs(self) -> Floats:
        """Rows × states."""
        return self._rows(self._step_beliefs)

    @cached_property
    def states(self) -> Ints:
        """Each row's likeliest state, or its state on the likeliest path."""
        if self.mode == "viterbi":
            return self.model.viterbi(self.readings)
        return np.asarray(self.beliefs.argmax(axis=1))

    @cached_property
    def decisions(self) -> dict[str, Bools]:
        """Each decision's answer in each row."""
        if not self.model.decisions:
            return {}
        return decide(self.model, self.readings, self._step_beliefs)

    @cached_property
    def _step_beliefs(self) -> Floats:
        """Of the steps with no row too, since a decision may turn in one."""
        model, steps = self.model, self.readings.showing_all()
        if model.transition is None:
            return model.classify(steps)
        beliefs = model.filter(steps) if self.mode == "filter" else model.smooth(steps)
        if not self.ahead:
            return beliefs
        return self.model.dynamics.move(span=self.ahead).forward(beliefs.T).T

    def _rows(self, per_step: Array) -> Array:
        return self.readings.where_shown(per_step)


def replay(model: Model, readings: Readings, mode: Mode = "filter", ahead: int = 0) -> Replay:
    """By default the results are the node's. A model with no transition judges each step alone."""
    if ahead < 0:
        raise DataError(f"cannot predict {ahead} steps ahead")
    if mode != "filter" or ahead:
        model.dynamics  # noqa: B018  # refuses a model with no transition
    if model.inputs.period and any(each.follow_silence for each in model.decisions.values()):
        readings = with_silent_steps(readings, model.inputs.period)
    readings = model.readings(readings)
    counted = readings if model.transition is None else model.screened(readings)
    return Replay(model, counted, mode, ahead)


def probability_columns(model: Model, beliefs: Floats, states: Ints) -> dict[str, Floats]:
    """A table's columns for these beliefs (rows × states), by their headings."""
    if model.variables:
        return {
            f"p_{name}.{state}": column
            for name, marginal in model.marginals(beliefs).items()
            for state, column in zip(model.variables[name], marginal.T, strict=True)
        }
    if len(model.states) > MAX_COLUMNS:
        return {"confidence": beliefs[np.arange(len(states)), states]}
    return {f"p_{state}": column for state, column in zip(model.states, beliefs.T, strict=True)}
