"""Which transition leads into each step, given its actions and the gap before it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayes_filter.arrays import Bools, Floats
from bayes_filter.errors import DataError, ModelError
from bayes_filter.frozen import lazy
from bayes_filter.inference.belief import Belief, Likelihood
from bayes_filter.inference.evidence import Term
from bayes_filter.inference.schedule import TransitionSchedule
from bayes_filter.inference.transitions import Chain, Dense, Forgetting, Matrix, Transition
from bayes_filter.model.channels import Actions
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.readings import Readings
from bayes_filter.names import Names
from bayes_filter.probabilities import transition


@dataclass(eq=False)
class Dynamics:
    """A model's transitions, for one live step or a whole sequence."""

    default: Matrix
    by_action: list[Matrix]  # one for each of the actions' values
    _actions: Actions | None
    _forget: float  # the share that goes back to the prior after T, in a step with a reading
    _prior: Floats

    @classmethod
    def of(
        cls,
        table: object,
        actions: Actions | None,
        states: Names,
        *,
        forget: float = 0.0,
        prior: Floats | None = None,
    ) -> Dynamics:
        """From tables as a user gives them, which are checked."""
        try:
            default = transition(table, states)
        except ModelError as error:
            raise ModelError(str(error), "transition") from None
        by_action = (
            [
                transition(actions.transitions[each], states)
                if each in actions.transitions
                else default
                for each in actions.values
            ]
            if actions
            else []
        )
        prior = np.full(len(states), 1 / len(states)) if prior is None else prior
        return cls(default, by_action, actions, forget, prior)

    def with_probabilities(self, probabilities: Mapping[Matrix, Floats]) -> Dynamics:
        """The same, with new `probabilities` in some of its matrices."""
        new = {old: old.with_probabilities(own) for old, own in probabilities.items()}
        default, *by_action = [new.get(old, old) for old in (self.default, *self.by_action)]
        return Dynamics(default, by_action, self._actions, self._forget, self._prior)

    @lazy
    def _steady(self) -> TransitionSchedule:
        """The commonest case is kept, since the compiled loops keep their arrays with it."""
        return TransitionSchedule([self.default])

    @lazy
    def _steady_observed(self) -> TransitionSchedule:
        return self.with_forgetting(self._steady, None)

    @lazy
    def _forgetful(self) -> Forgetting:
        return Forgetting(self._forget, self._prior)

    def step(
        self,
        belief: Belief,
        readings: Sequence[Likelihood],
        actions: Sequence[object] = (),
        span: int = 1,
    ) -> tuple[Belief, Bools | None]:
        """One live step: the new belief, and which readings were impossible, if any."""
        after, aside = belief.predict(self.into(actions, span, bool(readings))).update(readings)
        if self._forget and aside is not None and aside.all():
            after = belief.predict(self.into(actions, span))
        return after, aside

    def predict_batch(self, beliefs: Belief, actions: Sequence[object], observed: Bools) -> Belief:
        """One step of T for several filters. Only those that have a reading forget."""
        if not self._forget or observed.all():
            return beliefs.predict(self.into(actions, observed=True))
        forgetful, plain = (beliefs.predict(self.into(actions, observed=h)) for h in (True, False))
        return Belief.assembled(lambda *own: np.where(observed, own[0], own[1]), forgetful, plain)

    def into(
        self, actions: Sequence[object] = (), span: int = 1, observed: bool = False
    ) -> Transition:
        """Into a step with these action readings, `span` steps after the one before.

        If it is `observed`, that is it has a reading that counts, the move forgets.
        """
        if self._actions and actions:
            taken = self._actions.places(np.array(actions)).tolist()
            move = self._chain(self.default.power(span - 1) if span > 1 else None, taken)
        elif span == 1:
            return self._steady_observed.transitions[0] if observed else self.default
        elif observed and self._forget:
            move = Chain.of([self.default.power(span - 1), self.default])
        else:
            move = self.default.power(span)
        return self._forgetful(move) if observed and self._forget else move

    def ahead(self, steps: int) -> Transition:
        """For a prediction: this many steps with no readings or actions."""
        if steps < 0:
            raise DataError(f"cannot predict {steps} steps ahead")
        if steps and self.default.is_memoryless:
            raise ModelError(
                "every row of this model's transition is the same, so 'predict' would give that "
                "row whatever the readings; to name each row's state, use 'classify'"
            )
        return self.into(span=steps)

    def schedule(
        self, readings: Readings, terms: Collection[Term] = (), *, stepwise: bool = False
    ) -> TransitionSchedule:
        """Into each step. They forget where one of `terms` has a reading.

        With `stepwise`, a gap is T over and over and not a power of it, so that EM can count.
        """
        has_actions = self._actions and ACTION in readings.columns
        steady = readings.spans is None and readings.starts is None and not has_actions
        schedule = self._steady if steady else self._scheduled(readings, stepwise)
        if not (self._forget and terms):
            return schedule
        if any(term.steps is None for term in terms):
            return self._steady_observed if steady else self.with_forgetting(schedule, None)
        observed = np.zeros(readings.count, bool)
        for term in terms:
            observed[term.steps] = True
        return self.with_forgetting(schedule, observed)

    def _scheduled(self, readings: Readings, stepwise: bool) -> TransitionSchedule:
        """A step is entered by `idle` steps of the default T, and then by its actions in order."""
        steps = actions = np.empty(0, np.int64)
        if self._actions and (column := readings.columns.get(ACTION)):
            steps, actions = column.at(), self._actions.places(column.values)
        counts = np.bincount(steps, minlength=readings.count)
        # A step's actions take the place of its last period.
        idle = (1 if readings.spans is None else readings.spans) - (counts > 0)
        stops = counts.cumsum()
        transitions: list[Transition] = [self.default, *self.by_action]
        index = np.zeros(readings.count, np.int64)
        index[counts > 0] = actions[stops[counts > 0] - 1] + 1

        def gap(steps: int) -> Transition:
            size = self.default.size
            return Chain([(self.default, steps)], size) if stepwise else self.default.power(steps)

        # A gap's last step stands alone, since that is the only one that may forget.
        quiet = (idle > 1) & (counts == 0)
        lengths, which = np.unique(idle[quiet], return_inverse=True)
        index[quiet] = len(transitions) + which
        transitions += [Chain.of([gap(each - 1), self.default]) for each in lengths.tolist()]

        # What is left is rare: several actions in a step, or one after a gap.
        made: dict[tuple[int, ...], int] = {}
        for step in np.flatnonzero((counts > 0) & (idle + counts > 1)).tolist():
            key = int(idle[step]), *actions[stops[step] - counts[step] : stops[step]].tolist()
            if key not in made:
                made[key] = len(transitions)
                transitions.append(self._chain(gap(key[0]) if key[0] else None, key[1:]))
            index[step] = made[key]

        if (
            readings.starts is not None
        ):  # to start again is to move from any state as the prior does
            firsts, which = np.unique(index[readings.starts], return_inverse=True)
            index[readings.starts] = len(transitions) + which
            rows = [transitions[each].forward(self._prior) for each in firsts.tolist()]
            transitions += [Dense(np.tile(row, (len(row), 1))) for row in rows]
        return TransitionSchedule(transitions, index)

    def _chain(self, gap: Transition | None, actions: Sequence[int]) -> Transition:
        return Chain.of([*([gap] if gap else []), *(self.by_action[each] for each in actions)])

    def with_forgetting(
        self, schedule: TransitionSchedule, observed: Bools | None = None
    ) -> TransitionSchedule:
        """The same, forgetting in the steps that are `observed`. None is all of them."""
        return schedule.forgetting(self._forgetful, observed) if self._forget else schedule
