"""The node's decisions over a whole sequence of steps, and when and why they changed."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.inference.evidence import Evidence
from bayes_filter.model import decisions as rules
from bayes_filter.model.decisions import Change, Circumstances, Verdict
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.model import Model
from bayes_filter.model.properties import fixed_answers
from bayes_filter.model.readings import Column, Readings
from bayes_filter.model.spec import Decision
from bayes_filter.model.steps import (
    LONG_AGO,
    NEVER,
    holds_for_ever,
    period_end,
    read_for,
    trigger_channels,
    waiting_will_count,
)


class Decided:
    """`beliefs` are steps × states, for all the steps of `readings`, shown or not.

    `latched` names the latches that were closed before the first step.
    """

    def __init__(
        self, model: Model, readings: Readings, beliefs: Floats, latched: Collection[str] = ()
    ) -> None:
        self._model, self._readings, self._beliefs = model, readings, beliefs
        self._sensors = rules.weighted_sensors(model)
        self._staleness = Staleness(model, readings)
        self._fixed, self._latched_before = fixed_answers(model, model.decisions), latched
        for problem in self._fixed.values():
            warnings.warn(problem, stacklevel=2)

        has_evidence, is_stale = self._has_evidence(), self._staleness.in_steps()
        self._verdicts: dict[str, Verdict] = {}
        self.step_answers: dict[str, Bools] = {}  # in every step
        for name, decision in model.decisions.items():
            verdicts = self._verdicts[name] = self._judge(decision, has_evidence)
            answers = self.step_answers[name] = rules.answer(decision, verdicts, is_stale).copy()
            if name in self._fixed:
                answers[:] = decision.when_stale
            elif name in latched and rules.is_latch(decision):
                answers[:] = True

    @property
    def answers(self) -> dict[str, Bools]:
        """In the steps that are shown."""
        return {name: self._readings.where_shown(own) for name, own in self.step_answers.items()}

    @property
    def latched(self) -> frozenset[str]:
        """The latches that are closed after the last step."""
        latches = [name for name, each in self._model.decisions.items() if rules.is_latch(each)]
        closed = [name for name in latches if self._verdicts[name].value[-1:].any()]
        return frozenset([*self._latched_before, *closed])

    def changes(self) -> list[Change]:
        """Each decision's first answer and every change of it, in order of time.

        With no times, a change has its step's number, from 1.
        """
        changes = [each for name in self._verdicts for each in self._changes(name)]
        return sorted(changes, key=lambda change: change.time)

    def stale_spans(self) -> list[tuple[int, int, str]]:
        """When each sensor was stale, as its start, its end and the sensor. See `changes`."""
        return self._staleness.spans()

    def _has_evidence(self) -> Bools:
        has_evidence = np.zeros(self._readings.count, bool)
        for name in self._sensors:
            if column := self._readings.columns.get(name):
                if column.carried is not None and not rules.held_readings_are_evidence(self._model):
                    column = column.only(~column.carried)
                has_evidence[column.at()] = True
        return has_evidence

    def _judge(self, decision: Decision, has_evidence: Bools) -> Verdict:
        """`rules.advance`, for every step at once."""
        enters, sets, settles = rules.judge(decision, self._beliefs.T, has_evidence)
        if decision.when_stale is not None:
            undecided = slice(self._first_settled(decision, enters, np.flatnonzero(settles)))
            sets[undecided] &= enters[undecided] == decision.when_stale
            settles[undecided] = False
        last = np.maximum.accumulate(np.where(sets, np.arange(len(sets)), -1))
        return Verdict(enters[last] & (last >= 0), np.logical_or.accumulate(settles))

    def _first_settled(self, decision: Decision, enters: Bools, candidates: Ints) -> int:
        """It is nearly always among the first few, so the steps are tried in growing batches."""
        first = 0
        while len(steps := candidates[first : 8 * first + 8]):
            predicted, logs = self._evidence(steps)
            bits = rules.support(decision, predicted, sum(logs.values(), np.zeros_like(predicted)))
            if (allowed := rules.may_settle(decision, enters[steps], bits)).any():
                return int(steps[allowed.argmax()])
            first += len(steps)
        return len(enters)

    def _evidence(self, steps: Ints) -> tuple[Floats, dict[str, Floats]]:
        """The predicted belief and each sensor's log-likelihoods, as states × these steps."""
        is_wanted, logs = np.zeros(self._readings.count, bool), {}
        is_wanted[steps] = True
        for name, sensor in self._sensors.items():
            column = self._readings.columns.get(name)
            if column and len((column := column.only(is_wanted[column.at()])).values):
                term = sensor.term(column.values, steps.searchsorted(column.at()))
                evidence = Evidence.of([term], len(self._model.states), len(steps))
                logs[name] = evidence.logs[:, evidence.columns]
        return np.transpose([self._predicted(step) for step in steps.tolist()]), logs

    def _predicted(self, step: int) -> Floats:
        model, spans, actions = self._model, self._readings.spans, []
        if model.actions and (column := self._readings.columns.get(ACTION)):
            own = [step, step + 1]
            own = own if column.steps is None else column.steps.searchsorted(own).tolist()
            actions = column.values[slice(*own)].tolist()
        before = self._beliefs[step - 1] if step else model.prior
        return rules.predicted(model, before, actions, 1 if spans is None else int(spans[step]))

    def _changes(self, name: str) -> Iterator[Change]:
        decision, verdicts = self._model.decisions[name], self._verdicts[name]
        after_steps = answers = self.step_answers[name]
        if decision.when_stale is not None:
            after_steps = np.where(self._staleness.onsets < NEVER, decision.when_stale, answers)
        answers = _interleaved(answers, after_steps)
        if not len(moments := _turns(answers)):
            return
        predicted, logs = self._evidence(steps := np.unique(moments // 2))
        bits = {n: rules.support(decision, predicted, own).tolist() for n, own in logs.items()}
        is_new = np.zeros(len(answers), bool)
        is_new[2 * _turns(verdicts.value)] = is_new[2 * _turns(verdicts.decided)] = True
        for moment, place in zip(moments.tolist(), steps.searchsorted(moments // 2), strict=True):
            time, stale = self._staleness.at(moment)
            how = Circumstances(
                Verdict(verdicts.value[moment // 2], verdicts.decided[moment // 2]),
                is_new[moment],
                stale,
                {sensor: own[place] for sensor, own in bits.items()},
                is_latched=name in self._latched_before and rules.is_latch(decision),
                is_fixed=name in self._fixed,
            )
            said = bool(answers[moment])
            yield Change(time, name, said, rules.reason(decision, said, how))


class _Timer(NamedTuple):
    """A timeout, as of each step. It is the whole-sequence form of the node's `Watchdog`."""

    names: list[str]  # those that are stale once it has run out
    expiries: Ints  # the last moment at which they are fresh


class Staleness:
    """A dead sensor may end no step, so time is divided into *moments*.

    Moment 2n is the end of step n, and moment 2n + 1 is all the time from then to the next step.
    """

    def __init__(self, model: Model, readings: Readings) -> None:
        self._model, self._inputs, self._readings = model, model.inputs, readings
        self._period = model.inputs.period or 0
        numbers = np.arange(1, readings.count + 1)
        self._times = numbers if readings.ends is None else readings.ends
        # With neither times nor a period, no time passes.
        self._ends = numbers * self._period if readings.ends is None else readings.ends
        self._timers = [
            *map(self._reading_timer, self._inputs.timeouts),
            *map(self._value_timer, rules.watched_values(model)),
        ]
        if unwatched := rules.unwatched_sensors(model):
            expiries = np.max([self._evidence_expiries(name) for name in unwatched], axis=0)
            self._timers.append(_Timer(unwatched, np.maximum.accumulate(expiries)))

    def in_steps(self) -> Bools:
        """Whether anything is stale at the end of each step."""
        is_stale = np.zeros(len(self._ends), bool)
        for timer in self._timers:
            is_stale |= timer.expiries < self._ends
        return is_stale

    @cached_property
    def onsets(self) -> Ints:
        """For each step, when anything is first stale between it and the next; or `NEVER`."""
        return np.asarray(np.min([np.full(len(self._ends), NEVER), *self._own_onsets], axis=0))

    def at(self, moment: int) -> tuple[int, list[str]]:
        """A moment's time, and who is stale. Between steps, it is when the first turns stale."""
        step, is_after = divmod(moment, 2)
        if is_after:
            time = self.onsets[step]
            marks = [onsets[step] == time for onsets in self._own_onsets]
        else:
            time = self._times[step]
            marks = [timer.expiries[step] < self._ends[step] for timer in self._timers]
        stale = [timer for timer, mark in zip(self._timers, marks, strict=True) if mark]
        return int(time), [name for timer in stale for name in timer.names]

    def spans(self) -> list[tuple[int, int, str]]:
        spans = []
        for timer, onsets in zip(self._timers, self._own_onsets, strict=True):
            in_steps = timer.expiries < self._ends
            is_stale = _interleaved(in_steps, in_steps | (onsets < NEVER))
            times = _interleaved(self._times, np.where(onsets < NEVER, onsets, self._times))
            edges = np.flatnonzero(np.diff(is_stale, prepend=False, append=False))
            for start, end in times[np.minimum(edges, len(times) - 1)].reshape(-1, 2).tolist():
                spans += [(start, end, name) for name in timer.names]
        return sorted(spans)

    @cached_property
    def _own_onsets(self) -> list[Ints]:
        """`onsets`, for each timer."""
        each_timer = []
        for timer in self._timers:
            onsets = np.maximum(timer.expiries + 1, self._ends)
            has_time = onsets[:-1] < self._earliest_renewals(timer)[1:]
            has_time = np.append(has_time, False) & (self._readings.ends is not None)
            each_timer.append(np.where(has_time, onsets, NEVER))
        return each_timer

    def _earliest_renewals(self, timer: _Timer) -> Ints:
        """For each step, the earliest that its readings may have renewed a timer in the node.

        The node heeds a reading that still waits for its step. Of those that `per_step` has
        combined, only the last one's stamp is known here.
        """
        inputs, ends, name = self._inputs, self._ends, timer.names[0]
        starts = ends - self._period if self._period else np.roll(ends, 1)
        if name in inputs.value_timeouts:  # it is only ever judged as a step ends
            return ends if self._period else starts
        if not waiting_will_count(inputs) or name in trigger_channels(inputs):
            return ends
        renewals = np.where(np.diff(timer.expiries, prepend=LONG_AGO) > 0, starts, ends)
        if name in inputs.timeouts and inputs.channels[name].per_step == "all":
            column = self._stamped(name)
            steps, firsts = np.unique(column.at(), return_index=True)
            renewals[steps] = column.values[firsts]
        return renewals

    def _stamped(self, name: str) -> Column:
        """A channel's readings, with their stamps for values."""
        column = self._readings.columns.get(name) or Column(self._ends[:0])
        # With a period, a row that has no time of its own stands at the start of its step.
        stamps = self._ends[column.at()] - self._period if column.stamps is None else column.stamps
        return Column(stamps, column.at())

    def _per_step(self, stamps: Column) -> Ints:
        """The latest of these times in each step, or `LONG_AGO`."""
        latest = np.full(len(self._ends), LONG_AGO)
        is_last = np.diff(stamps.at(), append=-1) != 0
        latest[stamps.at()[is_last]] = stamps.values[is_last]
        return latest

    def _reading_timer(self, name: str) -> _Timer:
        stamps = np.maximum.accumulate(self._per_step(self._stamped(name)))
        return _Timer([name], stamps + self._inputs.timeouts[name])

    def _value_timer(self, name: str) -> _Timer:
        expiries = np.maximum.accumulate(self._step_ends(name)) + self._inputs.value_timeouts[name]
        return _Timer([name], period_end(expiries, self._period) - 1 if self._period else expiries)

    def _step_ends(self, name: str) -> Ints:
        """The end of each step in which a channel has a reading, or `LONG_AGO`."""
        steps = self._stamped(name).at()
        return self._per_step(Column(self._ends[steps], steps))

    def _evidence_expiries(self, sensor: str) -> Ints:
        """Until when each step's reading of one of the `unwatched_sensors` keeps them fresh."""
        stamps = np.full(len(self._ends), LONG_AGO)
        for name in read_for(self._inputs, sensor) & self._readings.columns.keys() or [sensor]:
            is_for_ever = holds_for_ever(self._inputs.channels[name])
            own = self._step_ends(name) if is_for_ever else self._per_step(self._stamped(name))
            stamps = np.maximum(stamps, own)
        stamps[self._step_ends(sensor) == LONG_AGO] = LONG_AGO
        is_new = np.diff(np.maximum.accumulate(stamps), prepend=LONG_AGO) > 0
        usual = _usual_intervals(stamps[is_new])
        stamps[is_new] += rules.evidence_timeout(self._model, sensor, usual)
        return stamps


def _usual_intervals(stamps: Ints) -> Ints:
    """For each stamp, the lower median of the last few intervals, the very first of which is 0."""
    if not len(stamps):
        return stamps
    intervals = np.append(
        np.full(rules.KEPT_INTERVALS - 1, NEVER), np.diff(stamps, prepend=stamps[0])
    )
    windows = np.sort(sliding_window_view(intervals, rules.KEPT_INTERVALS))
    places = np.arange(len(stamps))
    return np.asarray(windows[places, np.minimum(places, rules.KEPT_INTERVALS - 1) // 2])


def _interleaved(at_steps: Array, after_steps: Array) -> Array:
    """A value for each moment."""
    return np.stack([at_steps, after_steps], axis=1).ravel()


def _turns(values: Bools) -> Ints:
    """The first place, and each at which the value differs from the one before."""
    return np.flatnonzero(np.diff(values, prepend=~values[:1]))
