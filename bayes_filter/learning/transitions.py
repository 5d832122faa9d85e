"""T, counted on the steps that the filter takes."""

from dataclasses import replace
from typing import cast

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.errors import within
from bayes_filter.inference.schedule import TransitionSchedule
from bayes_filter.inference.transitions import Transition, from_matrix
from bayes_filter.learning import counts as estimators
from bayes_filter.learning import skeleton
from bayes_filter.learning.dataset import BLOCKS, TrainingSet, unbroken
from bayes_filter.model.channels import Actions
from bayes_filter.model.dynamics import Dynamics
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.readings import Column, Readings
from bayes_filter.names import Numbered
from bayes_filter.probabilities import MAX_ENTRIES


class MoveCounts:
    """The moves from one labelled step to the next.

    The state holds through a short silence. People leave the moments around a change unlabelled,
    so a move across such a gap counts too. One that cannot say which action did what is left out.
    """

    def __init__(self, examples: TrainingSet, action: Actions | None, smoothing: float) -> None:
        """For episodic examples, the default T is the identity unless their labels deny that."""
        self._smoothing, self._examples = smoothing, examples
        self._taken = Column(np.empty(0), np.empty(0, np.int64))  # the actions' readings
        self.actions: Actions | None = None  # as yet with no tables
        self._tables = 1  # the default T, and each action's
        states, spans = examples.states, examples.spans
        table, acts_so_far = np.zeros((2, len(states)), np.int64)
        if action:
            steps, taken = self._read_actions(action, examples)
            table[steps] = taken + 1
            acts_so_far = np.bincount(steps, minlength=len(states)).cumsum()
        before, after = _neighbours(examples)
        acted = acts_so_far[after] - acts_so_far[before]
        clear = (acted == 0) | ((acted == 1) & (after == before + 1))
        before, after = before[clear], after[clear]

        changed, gaps = states[before] != states[after], after - before - 1
        self.count, self._size = len(after), examples.size
        # Those that show how quickly a filter has to follow: not the ones in long gaps.
        self.changes = int(np.count_nonzero(changed & (examples.bridged[after - 1] >= 0)))
        unprompted = changed & (gaps == 0) & (table[after] == 0)
        self.identity = examples.episodic and not unprompted.any()
        # A long gap may hide more changes, so it counts for no longer than a usual spell.
        stays = spans[after] - 1 + np.minimum(gaps, examples.spell)
        self._moves = np.array([table[after], states[before], states[after], stays])
        self._blocks = examples.blocks[after]

    def _read_actions(self, actions: Actions, examples: TrainingSet) -> tuple[Ints, Ints]:
        """Each action's step, and its place among the values."""
        values = actions.values or skeleton.category_names(
            ACTION, actions, examples.column(ACTION).values
        )
        within(len(values) * examples.size**2, MAX_ENTRIES, "entries in the actions' transitions")
        self.actions = replace(actions, values=values, transitions={})
        self._tables += len(values)
        self._taken = skeleton.encoded(ACTION, self.actions.value_type, examples.column(ACTION))
        return self._taken.at(), self.actions.places(self._taken.values)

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
        tables = [estimators.shares(own if own.any() else idle, self._smoothing) for own in counts]
        return [np.eye(size), *tables[1:]] if self.identity else tables

    def held_out_moves(self, steps: Ints, afresh: Bools) -> TransitionSchedule:
        """Into each of these steps in turn, by the T that was counted without its block.

        Those marked `afresh` start from the prior.
        """
        examples = self._examples
        places = np.full(len(examples.states), -1)
        places[steps] = np.arange(len(steps))
        taken = Column(self._taken.values, places[self._taken.at()])
        taken = taken.only(taken.at() >= 0)
        taken = taken.only(taken.at().argsort(kind="stable"))
        readings = Readings(len(steps), {ACTION: taken}, spans=examples.spans[steps])

        transitions: list[Transition] = []
        index = np.zeros(len(steps), np.int64)
        for block in range(BLOCKS):
            default, *tables = self.tables(without_block=block)
            actions = self.actions and self.actions.with_transitions(dict(enumerate(tables)))
            moves = Dynamics.of(default, actions, Numbered(self._size)).moves(readings)
            own = examples.blocks[steps] == block
            index[own] = len(transitions) + cast(Ints, moves.index)[own]
            transitions += moves.transitions
        index[afresh] = len(transitions)
        restart = from_matrix(np.tile(examples.prior, (self._size, 1)))
        return TransitionSchedule([*transitions, restart], index)


def _neighbours(examples: TrainingSet) -> tuple[Ints, Ints]:
    """Each labelled step and the next, where the recording has no break between them."""
    breaks = np.ones(len(examples.states), bool)
    goes_on = np.delete(np.arange(len(breaks)), examples.starts)
    breaks[goes_on] = ~unbroken(examples.spans[goes_on])
    steps = examples.labelled
    joined = np.diff(breaks.cumsum()[steps]) == 0
    return steps[:-1][joined], steps[1:][joined]
