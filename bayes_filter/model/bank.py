"""Many filters on one model, stepped as one array."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Bools
from bayes_filter.errors import DataError, within
from bayes_filter.inference.belief import Belief, Likelihood
from bayes_filter.inference.evidence import Evidence
from bayes_filter.model.derived import step_values, with_values
from bayes_filter.model.filter import Filter
from bayes_filter.model.model import MAX_BELIEFS, Model
from bayes_filter.model.observer import IMPOSSIBLE
from bayes_filter.model.readings import Column, Readings, encode_column
from bayes_filter.model.sequences import terms_of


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
        terms = terms_of(self.model.filtering_sensors, self._readings(values))
        owners, likelihoods = list(terms), []
        heard = np.zeros((len(terms), self.count), bool)  # sensors × filters
        for row, term in enumerate(terms.values()):
            evidence = Evidence.of([term], len(self.model.states), self.count)
            likelihoods.append(Likelihood(evidence.logs).at(evidence.columns))
            heard[row, slice(None) if term.steps is None else term.steps] = True
        before = self._belief
        self._belief, impossible = self._moved(before, actions, heard).update(likelihoods)
        if impossible is not None:
            if self.model.forget:  # a filter whose readings were all set aside does not forget
                unheard = before.predict(self._dynamics.move(actions))
                self._belief = _where_heard(heard & ~impossible, self._belief, unheard)
            for place in np.flatnonzero(impossible.any(axis=1)):
                self._report(owners[place], int(impossible[place].sum()), IMPOSSIBLE)

    def _readings(self, values: Mapping[str, Any]) -> Readings:
        """As if each filter were a step."""
        inputs, columns = self.model.inputs, {}
        for name, own in values.items():
            channel = inputs.observed_as(name)
            if np.shape(own)[:1] != (self.count,):
                raise DataError(f"{name}: expected a value for each of the {self.count} filters")
            if channel.is_read:
                columns[name] = encode_column(name, channel.kind, own, self._report)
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
            readings = inputs.channels[name].kind.gather([rows[at][name] for at in filters])
            worked[name] = Column(readings, np.array(filters, np.int64))
        return worked

    def _moved(self, belief: Belief, actions: list[Any], heard: Bools) -> Belief:
        """After T. Only the filters that have a reading forget."""
        moved = belief.predict(self._dynamics.move(actions))
        if not self.model.forget:
            return moved
        forgetful = belief.predict(self._dynamics.move(actions, heard=True))
        return _where_heard(heard, forgetful, moved)


def _where_heard(heard: Bools, these: Belief, others: Belief) -> Belief:
    """`these` for the filters that heard any sensor, and `others` for the rest."""
    return Belief.from_logs(np.where(heard.any(axis=0), these.logs, others.logs))
