"""Which transition leads into each step, given its actions and the gap before it."""

from collections.abc import Sequence

import numpy as np

from bayes_filter import probabilities
from bayes_filter.errors import ModelError
from bayes_filter.inference.moves import Moves
from bayes_filter.inference.transitions import Matrix, Transition, in_order
from bayes_filter.model.inputs import ACTION, Actions
from bayes_filter.model.readings import Readings


class Dynamics:
    def __init__(self, table: object, actions: Actions | None, states: Sequence[str]) -> None:
        try:
            self.default = probabilities.transition(table, states)
        except ModelError as error:
            raise ModelError(str(error), "transition") from None
        self._actions = actions
        self.by_action: list[Matrix] = []  # one for each of the actions' values
        if actions:
            self.by_action = [self.default] * len(actions.values)
            for action, own in actions.transitions.items():
                self.by_action[action] = probabilities.transition(own, states)

    def move(self, actions: Sequence[object] = (), span: int = 1) -> Transition:
        """Into a step with these action readings, `span` steps after the one before."""
        if not (self._actions and actions):
            return self.default if span == 1 else self.default.power(span)
        return self._move(self._actions.kind.column(np.array(actions)).tolist(), span)

    def _move(self, actions: Sequence[int], span: int) -> Transition:
        idle = span - bool(actions)
        gap = [self.default.power(idle)] if idle else []
        return in_order([*gap, *(self.by_action[action] for action in actions)])

    def moves(self, readings: Readings) -> Moves:
        column = readings.columns.get(ACTION) if self._actions else None
        if column is None and readings.spans is None:
            return Moves([self.default])
        transitions: list[Transition] = [self.default, *self.by_action]
        index = np.zeros(readings.count, np.int64)
        spans = np.ones_like(index) if readings.spans is None else readings.spans
        steps = actions = index[:0]
        if self._actions and column:
            steps, actions = column.at(), self._actions.kind.column(column.values)
            index[steps] = actions + 1
        counts = np.bincount(steps, minlength=readings.count)
        idle = (spans > 1) & (counts == 0)
        gaps, which = np.unique(spans[idle], return_inverse=True)
        index[idle] = len(transitions) + which
        transitions += map(self.default.power, gaps.tolist())

        # What is left is rare: several actions in a step, or one after a gap.
        stops = counts.cumsum()
        made: dict[tuple[tuple[int, ...], int], int] = {}
        for step in np.flatnonzero(counts + (spans > 1) > 1).tolist():
            key = (
                tuple(actions[stops[step] - counts[step] : stops[step]].tolist()),
                int(spans[step]),
            )
            if key not in made:
                made[key] = len(transitions)
                transitions.append(self._move(*key))
            index[step] = made[key]
        return Moves(transitions, index)
