"""A model and a recording -> steps, beliefs, decisions and reasons. Every desk tool uses this."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.model.decisions import Change
from bayes_filter.model.evidence import Trellis
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Readings
from bayes_filter.offline.decisions import Decisions, Staleness
from bayes_filter.offline.steps import WHOLE, Between, StepTimes, Stretches, with_silent_steps

Mode = Literal["filter", "smooth", "viterbi"]


@dataclass(frozen=True, eq=False)
class Replay:
    """One sequence's results, with a row for each step that holds a message or a table's row.

    With objects, each such step has a row for every object that is alive in it.

    Each is worked out when first asked for. `dataclasses.replace` gives another mode's results,
    from the same evidence.
    """

    model: Model
    trellis: Trellis
    mode: Mode = "filter"
    ahead: int = 0  # each belief is predicted this many steps on
    between: Between = WHOLE  # the part that has rows and events
    latched: Collection[str] = ()  # the latches that were closed before the first step
    scene: Readings | None = None  # with objects; the trellis then has the readings of its tracks
    by_object: bool = False  # whether to give all of the tracks' rows, in their own order

    @property
    def readings(self) -> Readings:
        """Those that count."""
        own = self.trellis.readings
        return self.scene.with_rows(own) if self.scene else own

    @cached_property
    def times(self) -> StepTimes:
        """Of all the steps."""
        return StepTimes.of(self.readings, self.model.inputs.period)

    @cached_property
    def steps(self) -> Ints | slice:
        """Those that are shown."""
        if self.between == WHOLE:
            return slice(None) if self.readings.shown is None else self.readings.shown
        shown = self.readings.where_shown(np.arange(self.readings.count))
        return np.asarray(shown[self.between.holds(self.times.seconds(self.times.ends[shown]))])

    @cached_property
    def rows(self) -> Ints | slice:
        """Each row's place in the trellis."""
        if not (tracks := self.readings.tracks):
            return self.steps
        if self.by_object:
            return slice(None)
        is_shown = np.zeros(self.readings.count, bool)
        is_shown[self.steps] = True
        return tracks.in_time_order[is_shown[tracks.steps[tracks.in_time_order]]]

    @cached_property
    def row_steps(self) -> Ints | slice:
        tracks = self.readings.tracks
        return tracks.steps[self.rows] if tracks else self.steps

    @cached_property
    def moments(self) -> Ints:
        """When each row's step ends."""
        return self.times.ends[self.row_steps]

    @cached_property
    def beliefs(self) -> Floats:
        """Rows × states."""
        return self._step_beliefs[self.rows]

    @cached_property
    def states(self) -> Ints:
        """Each row's likeliest state, or its state on the likeliest path."""
        if self.mode == "viterbi" and len(self.beliefs):
            return self.trellis.viterbi()[self.rows]
        return np.asarray(self.beliefs.argmax(axis=1))

    @cached_property
    def decisions(self) -> dict[str, Bools]:
        """Each decision's answer in each row. An object has its own."""
        return self._in_rows(self._decisions) if self.model.decisions else {}

    @cached_property
    def step_answers(self) -> dict[str, Bools]:
        """Each decision's answer in each of `steps`. With objects, it is about them all."""
        if not self.model.decisions:
            return {}
        return {name: own[self.steps] for name, own in self._decisions.step_answers.items()}

    @property
    def closed_latches(self) -> Collection[str]:
        """After the last step."""
        return self._decisions.latched

    def answers_with(self, name: str, enters: Sequence[float]) -> list[Bools]:
        """What a decision would have answered with each of these values of `enter`."""
        decision = self.model.decisions[name]
        trials = {f"trial_{at}": replace(decision, enter=each) for at, each in enumerate(enters)}
        model = self.model.replace(decisions=trials)
        latched = trials if name in self.latched else ()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that one is out of reach shows in its answers
            decisions = Decisions(model, self.readings, self._step_beliefs, latched)
        return list(self._in_rows(decisions).values())

    @cached_property
    def changes(self) -> list[Change]:
        """Each decision's first answer and every change, with its moment and reason.

        A sensor may turn stale between steps, so a change need not be in a row.
        """
        return self._decisions.changes() if self.model.decisions else []

    @cached_property
    def events(self) -> dict[str, Stretches]:
        """For each decision, the moments between which it is true, and why it turned so."""
        events = {}
        for name in self.model.decisions:
            own = [each for each in self.changes if each.decision == name]
            times = np.array([*(each.time for each in own), self.times.ends[-1]])
            reasons = np.array([each.reason for each in own], object)
            is_true = np.array([each.answer for each in own], bool)
            events[name] = self._in_part(Stretches(times[:-1], times[1:], reasons).only(is_true))
        return events

    @cached_property
    def stale(self) -> Stretches:
        """The moments between which a sensor is stale, and which that is."""
        spans = np.array(Staleness(self.model.scene, self.readings).spans(), object).reshape(-1, 3)
        starts, ends = spans[:, :2].astype(np.int64).T
        return self._in_part(Stretches(starts, ends, spans[:, 2]))

    def _in_rows(self, decisions: Decisions) -> dict[str, Bools]:
        answers = decisions.object_answers if self.scene else decisions.step_answers
        return {name: own[self.rows] for name, own in answers.items()}

    def _in_part(self, stretches: Stretches) -> Stretches:
        starts, ends = map(self.times.seconds, (stretches.starts, stretches.ends))
        return stretches.only(self.between.overlaps(starts, ends))

    @cached_property
    def _decisions(self) -> Decisions:
        return Decisions(self.model, self.readings, self._step_beliefs, self.latched)

    @cached_property
    def _step_beliefs(self) -> Floats:
        """Of the steps with no row too, since a decision may turn in one."""
        if not self.trellis.readings.count:  # no object ever came
            return np.empty((0, len(self.model.states)))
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
    follows_silence = any(each.follow_silence for each in model.decisions.values())
    if model.inputs.period and follows_silence and not readings.tracks:  # which have those steps
        readings = with_silent_steps(readings, model.inputs.period)
    trellis = model.trellis(readings.rows)
    trellis.screen()
    return Replay(model, trellis, mode, ahead, between, scene=readings if readings.tracks else None)


def replay_all(
    model: Model,
    sequences: Sequence[Readings],
    mode: Mode = "filter",
    ahead: int = 0,
    between: Between = WHOLE,
) -> list[Replay]:
    """A clock that starts again starts the belief again, but opens no latch."""
    results: list[Replay] = []
    for readings in sequences:
        result = replay(model, readings, mode, ahead, between)
        if readings.continues and results and model.decisions:
            result = replace(result, latched=results[-1].closed_latches)
        results.append(result)
    return results
