"""T, counted on the steps that the filter takes."""

from dataclasses import replace

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.errors import within
from bayes_filter.inference.moves import Moves
from bayes_filter.labels import Numbered
from bayes_filter.learning import estimators, features
from bayes_filter.learning.examples import Examples
from bayes_filter.model.dynamics import Dynamics
from bayes_filter.model.inputs import ACTION, Actions
from bayes_filter.probabilities import MAX_ENTRIES

_BREAK = 3  # a silence of more than this many times the usual is a break in the recording


class MoveCounts:
    """The moves from one labelled step to the next.

    The state holds through a short silence. A step with several actions cannot say which of
    them did what, so it is left out.
    """

    def __init__(self, examples: Examples, action: Actions | None, smoothing: float) -> None:
        self._smoothing, self._sequences = smoothing, list(examples.sequences)
        self.actions: Actions | None = None  # as yet with no tables
        self._tables = 1  # the default T, and each action's
        states = examples.states
        spans = np.concatenate(
            [np.ones(r.count, np.int64) if r.spans is None else r.spans for r in self._sequences]
        )
        usable = (states >= 0) & (np.roll(states, 1) >= 0)
        usable[examples.starts] = False
        if usable.any():
            usable &= spans <= _BREAK * np.median(spans[usable])
        table = np.zeros_like(states)
        if action:
            steps, taken = self._read_actions(action, examples)
            table[steps] = taken + 1
            usable &= np.bincount(steps, minlength=len(states)) <= 1
        steps = np.flatnonzero(usable)
        self.count, self._size = len(steps), examples.size
        self._moves = np.array([table[steps], states[steps - 1], states[steps], spans[steps] - 1])
        self._blocks = examples.blocks[steps]

    def _read_actions(self, actions: Actions, examples: Examples) -> tuple[Ints, Ints]:
        """Each action's step, and its place among the values."""
        values = actions.values or features.category_names(ACTION, examples.column(ACTION).values)
        within(len(values) * examples.size**2, MAX_ENTRIES, "entries in the actions' transitions")
        self.actions = actions.with_values(values).with_transitions({})
        self._tables += len(values)
        kind = self.actions.kind
        for place, each in enumerate(self._sequences):
            if column := each.columns.get(ACTION):
                columns = {ACTION: features.encoded(ACTION, kind, column)}
                self._sequences[place] = replace(each, columns=columns)
        column = replace(examples, sequences=self._sequences).column(ACTION)
        return column.at(), kind.column(column.values).astype(np.int64)

    @property
    def changes_unprompted(self) -> bool:
        """Whether the state ever changes in a step that has no action."""
        table, before, after, _ = self._moves
        return bool(((table == 0) & (before != after)).any())

    def tables(self, without_block: int | None = None) -> list[Floats]:
        """The default T, then each action's. An unused action gets the default, and an
        unused default gets the moves of all the actions together.
        """
        size = self._size
        table, before, after, stays = self._moves[:, self._blocks != without_block]
        counts = estimators.tally(table * size + before, after, (self._tables * size, size))
        counts[range(size), range(size)] += np.bincount(before, stays, size).astype(np.int64)
        counts = counts.reshape(-1, size, size)
        idle = counts[0] if counts[0].any() else counts.sum(axis=0)
        return [estimators.shares(own if own.any() else idle, self._smoothing) for own in counts]

    def moves(self, tables: list[Floats]) -> list[Moves]:
        """How the filter would go through each sequence, given these tables."""
        actions = self.actions and self.actions.with_transitions(dict(enumerate(tables[1:])))
        return list(map(Dynamics(tables[0], actions, Numbered(self._size)).moves, self._sequences))
