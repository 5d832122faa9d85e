"""T, counted on the steps that the filter takes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.errors import within
from bayes_filter.inference.schedule import TransitionSchedule
from bayes_filter.inference.transitions import from_matrix
from bayes_filter.learning import skeleton
from bayes_filter.learning.counts import shares
from bayes_filter.learning.dataset import TrainingSet, unbroken
from bayes_filter.model.channels import Actions
from bayes_filter.model.dynamics import Dynamics
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.readings import Column, Readings
from bayes_filter.model.spec import ModelSpec
from bayes_filter.names import Numbered
from bayes_filter.probabilities import MAX_ENTRIES


class TransitionCounts:
    """The transitions from one labelled step to the next.

    The state holds through a short silence. People leave the moments around a change unlabelled,
    so a transition across such a gap counts too, unless it cannot say which action did what.
    """

    def __init__(self, dataset: TrainingSet, actions: Actions | None, smoothing: float) -> None:
        """For episodic data, the default T is the identity unless the labels deny that."""
        self._dataset, states, size = dataset, dataset.states, dataset.size
        self._taken = Column(np.empty(0), np.empty(0, np.int64))  # the actions' readings
        table, acts_so_far = np.zeros((2, len(states)), np.int64)  # 0 is the default T
        if actions:
            column = dataset.column(ACTION)
            values = actions.values or skeleton.category_names(ACTION, actions, column.values)
            within(len(values) * size**2, MAX_ENTRIES, "entries in the actions' transitions")
            actions = replace(actions, values=values, transitions={})
            self._taken = skeleton.encoded(ACTION, actions.value_type, column)
            table[self._taken.at()] = actions.places(self._taken.values) + 1
            acts_so_far = np.bincount(self._taken.at(), minlength=len(states)).cumsum()
        self._actions = actions

        before, after = _neighbours(dataset)
        acted = acts_so_far[after] - acts_so_far[before]
        clear = (acted == 0) | ((acted == 1) & (after == before + 1))
        before, after = before[clear], after[clear]
        changed, gaps = states[before] != states[after], after - before - 1
        self.count = len(after)
        # Those that show how quickly a filter has to follow: not the ones in long gaps.
        self.changes = int(np.count_nonzero(changed & (dataset.bridged[after - 1] >= 0)))
        unprompted = changed & (gaps == 0) & (table[after] == 0)
        self.identity = dataset.episodic and not unprompted.any()

        counts = np.zeros((1 + len(actions.values if actions else ()), size, size))
        weights = dataset.weights[after]
        np.add.at(counts, (table[after], states[before], states[after]), weights)
        # A long gap may hide more changes, so it counts for no longer than a usual dwell.
        stays = dataset.spans[after] - 1 + np.minimum(gaps, dataset.dwell)
        counts[0] += np.diag(np.bincount(states[before], stays * weights, size))
        # An unused action gets the default, and an unused default gets all the actions together.
        default = counts[0] if counts[0].any() else counts.sum(axis=0)
        self.tables = [shares(own if own.any() else default, smoothing) for own in counts]
        if self.identity:
            self.tables[0] = np.eye(size)

    def written_into(self, spec: ModelSpec, tables: Sequence[Floats]) -> ModelSpec:
        """`tables` are like its own: the default T, and then each action's."""
        actions = self._actions and self._actions.with_transitions(dict(enumerate(tables[1:])))
        return replace(spec, transition=tables[0], actions=actions)

    def schedule(self, steps: Ints, afresh: Bools) -> TransitionSchedule:
        """Into each of these steps in turn. Those marked `afresh` start from the prior."""
        dataset = self._dataset
        places = np.full(len(dataset.states), -1)
        places[steps] = np.arange(len(steps))
        taken = Column(self._taken.values, places[self._taken.at()])
        taken = taken.only(taken.at() >= 0)
        taken = taken.only(taken.at().argsort(kind="stable"))
        readings = Readings(len(steps), {ACTION: taken}, spans=dataset.spans[steps])
        spec = self.written_into(ModelSpec(), self.tables)
        dynamics = Dynamics.of(spec.transition, spec.actions, Numbered(dataset.size))
        schedule = dynamics.schedule(readings)
        restart = from_matrix(np.tile(dataset.prior, (dataset.size, 1)))
        index = np.where(afresh, len(schedule.transitions), cast(Ints, schedule.index))
        return TransitionSchedule([*schedule.transitions, restart], index)


def _neighbours(dataset: TrainingSet) -> tuple[Ints, Ints]:
    """Each labelled step and the next, where the recording has no break between them."""
    breaks = np.ones(len(dataset.states), bool)
    goes_on = np.delete(np.arange(len(breaks)), dataset.starts)
    breaks[goes_on] = ~unbroken(dataset.spans[goes_on])
    steps = dataset.labelled
    joined = np.diff(breaks.cumsum()[steps]) == 0
    return steps[:-1][joined], steps[1:][joined]
