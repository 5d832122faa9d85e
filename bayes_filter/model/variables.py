"""Several hidden variables, merged into one joint state. The last varies fastest."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.errors import ModelError, unknown, within
from bayes_filter.frozen import FrozenDict
from bayes_filter.names import Names, text_of
from bayes_filter.probabilities import MAX_ENTRIES, MAX_STATES


class JointStates(Names):
    """Every combination of the variables' states, named as in `open/present`."""

    def __init__(self, variables: Mapping[str, Names]) -> None:
        self.variables = FrozenDict(variables)
        self.shape = tuple(map(len, variables.values()))
        self._count = math.prod(self.shape)
        within(self._count, MAX_STATES, "joint states")

    def __len__(self) -> int:
        return self._count

    def _name(self, index: int) -> str:
        parts = []
        for states in reversed(self.variables.values()):
            index, own = divmod(index, len(states))
            parts.append(states[own])
        return "/".join(reversed(parts))

    def find(self, value: object) -> int | None:
        parts = text_of(value).split("/")
        if len(parts) != len(self.shape):
            return None
        index = 0
        for part, states in zip(parts, self.variables.values(), strict=True):
            if (own := states.find(part)) is None:
                return None
            index = index * len(states) + own
        return index

    def axes(self, given: Sequence[str]) -> list[Names]:
        for name in given:
            if name not in self.variables:
                raise ModelError(unknown("variable", name, self.variables))
        if len(set(given)) < len(given):
            raise ModelError("a variable is listed twice")
        return [self.variables[name] for name in given]

    def rows(self, given: Sequence[str]) -> Ints:
        """For each joint state, its row in a table that is nested by these variables."""
        joint, rows = np.arange(self._count), np.zeros(self._count, np.int64)
        for name, states in zip(given, self.axes(given), strict=True):
            stride = math.prod(self.shape[list(self.variables).index(name) + 1 :])
            rows = rows * len(states) + joint // stride % len(states)
        return rows

    def marginal(self, name: str, probabilities: Floats) -> Floats:
        """One variable's own distribution, from joint ones along the last axis."""
        axis = list(self.variables).index(name)
        shape = *probabilities.shape[:-1], math.prod(self.shape[:axis]), self.shape[axis], -1
        return probabilities.reshape(shape).sum(axis=-3).sum(axis=-1)  # type: ignore[no-any-return]

    def transition(self, tables: Sequence[tuple[Sequence[str], Any]]) -> Any:
        """Multiply out each variable's (given, table), visiting only entries that are not zero."""
        from scipy.sparse import csr_matrix

        factors = [(given, csr_matrix(table)) for given, table in tables]
        successors = np.ones(self._count, np.int64)
        for given, table in factors:
            successors *= np.diff(table.indptr)[self.rows(given)]
        within(int(successors.sum()), MAX_ENTRIES, "non-zero entries in the joint transition")

        sources = np.arange(self._count, dtype=np.int32)
        targets, values = np.zeros_like(sources), np.ones(self._count)
        for given, table in factors:
            rows = self.rows(given)[sources]
            counts = np.diff(table.indptr)[rows]
            entries = (table.indptr[rows] - (counts.cumsum() - counts)).repeat(counts)
            entries += np.arange(len(entries))
            sources = sources.repeat(counts)
            targets = targets.repeat(counts) * table.shape[1] + table.indices[entries]
            values = values.repeat(counts) * table.data[entries]
        starts = np.concatenate([[0], successors.cumsum()])
        return csr_matrix((values, targets, starts), shape=(self._count, self._count))
