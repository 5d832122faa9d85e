"""A model and a recording -> steps, beliefs, decisions and reasons. Every desk tool uses this."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.model.evidence import Trellis
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Readings
from bayes_filter.model.spec import Decision
from bayes_filter.offline.decisions import Decided
from bayes_filter.offline.elapsed import WHOLE, Between, StepTimes, Stretches
from bayes_filter.offline.steps import with_silent_steps

Mode = Literal["filter", "smooth", "viterbi"]


@dataclass(frozen=True, eq=False)
class Replay:
    """One sequence's results, with a row for each step that holds a message or a table's row.

    Each is worked out when first asked for. `dataclasses.replace` gives another mode's results,
    from the same evidence.
    """

    model: Model
    trellis: Trellis
    mode: Mode = "filter"
    ahead: int = 0  # each belief is predicted this many steps on
    between: Between = WHOLE  # the part that has rows and events

    @property
    def readings(self) -> Readings:
        """Those that count."""
        return self.trellis.readings

    @cached_property
    def times(self) -> StepTimes:
        """Of all the steps."""
        return StepTimes.of(self.readings, self.model.inputs.period)

    @cached_property
    def steps(self) -> Ints | slice:
        """Each row's step."""
        if self.between == WHOLE:
            return slice(None) if self.readings.shown is None else self.readings.shown
        shown = self.readings.where_shown(np.arange(self.readings.count))
        return np.asarray(shown[self.between.holds(self.times.seconds(self.times.ends[shown]))])

    @cached_property
    def moments(self) -> Ints:
        """When each row's step ends."""
        return self.times.ends[self.steps]

    @cached_property
    def beliefs(self) -> Floats:
        """Rows × states."""
        return self._step_beliefs[self.steps]

    @cached_property
    def states(self) -> Ints:
        """Each row's likeliest state, or its state on the likeliest path."""
        if self.mode == "viterbi":
            return self.trellis.viterbi()[self.steps]
        return np.asarray(self.beliefs.argmax(axis=1))

    @cached_property
    def decisions(self) -> dict[str, Bools]:
        """Each decision's answer in each row."""
        return self._answers(self.model)

    def answers_with(self, decisions: Mapping[str, Decision]) -> dict[str, Bools]:
        """What other decisions would have answered, given the same beliefs."""
        return self._answers(self.model.replace(decisions=decisions))

    @cached_property
    def events(self) -> dict[str, Stretches]:
        """For each decision, the moments between which it is true, and why it turned so."""
        out = {}
        for name, a in Decided(
            self.model, self.readings.showing_all(), self._step_beliefs
        ).answers.items():
            t = np.flatnonzero(np.diff(a, prepend=False, append=False))
            m = np.append(self.times.ends, self.times.ends[-1])[t]
            out[name] = Stretches(m[::2], m[1::2], np.full(len(m) // 2, "", object))
        return out

    @cached_property
    def stale(self) -> Stretches:
        """The moments between which a sensor is stale, and which that is."""
        return Stretches.joined([])

    def _answers(self, model: Model) -> dict[str, Bools]:
        if not model.decisions:
            return {}
        answers = Decided(model, self.readings.showing_all(), self._step_beliefs).answers
        return {name: own[self.steps] for name, own in answers.items()}

    @cached_property
    def _step_beliefs(self) -> Floats:
        """Of the steps with no row too, since a decision may turn in one."""
        beliefs = self.trellis.filter() if self.mode == "filter" else self.trellis.smooth()
        return self.model.dynamics.ahead(self.ahead).forward(beliefs.T).T if self.ahead else beliefs


def replay(
    model: Model,
    readings: Readings,
    mode: Mode = "filter",
    ahead: int = 0,
    between: Between = WHOLE,
) -> Replay:
    """By default the results are the node's. A model with no transition judges each step alone."""
    if mode != "filter" or ahead:
        model.dynamics.ahead(ahead)  # refuses what cannot be done, before any work
    if model.inputs.period and any(each.follow_silence for each in model.decisions.values()):
        readings = with_silent_steps(readings, model.inputs.period)
    trellis = model.trellis(readings)
    trellis.screen()
    return Replay(model, trellis, mode, ahead, between)
