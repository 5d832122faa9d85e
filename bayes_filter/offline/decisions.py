"""The node's decisions over a whole sequence of steps, and when and why they changed."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayes_filter.arrays import Array, Bools, Floats, Ints, ranges
from bayes_filter.model import decisions as rules
from bayes_filter.model.decisions import Change, Circumstances, Verdict
from bayes_filter.model.model import Model
from bayes_filter.model.objects import TOO_MANY, cause, object_answers, overall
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
from bayes_filter.offline.steps import StepTimes


class Decisions:
    """`beliefs` are steps × states, for all the steps of `readings`, shown or not.

    `latched` names the latches that were closed before the first step. With objects, `beliefs` are
    for the rows of `readings.tracks`, and all but `object_answers` is about the scene.
    """

    def __init__(
        self, model: Model, readings: Readings, beliefs: Floats, latched: Collection[str] = ()
    ) -> None:
        self._model, self._readings, self._beliefs = model, readings, beliefs
        self._tracks = readings.tracks
        self._rows = readings.rows  # of the beliefs
        self._starts = self._rows.firsts
        self._staleness = Staleness(model.scene, readings)
        self._fixed, self._latched_before = fixed_answers(model, model.decisions), latched
        for problem in self._fixed.values():
            warnings.warn(problem, stacklevel=2)

        has_evidence = rules.steps_with_evidence(model, self._rows)
        is_stale = self._staleness.in_steps()
        self._object_verdicts: dict[str, Verdict] = {}
        self._verdicts: dict[str, Verdict] = {}
        self.step_answers: dict[str, Bools] = {}  # in every step
        for name, decision in model.decisions.items():
            verdicts = self._judge(decision, has_evidence)
            if tracks := self._tracks:
                self._object_verdicts[name] = verdicts
                verdicts = overall(decision, verdicts, tracks.seen, tracks.steps, readings.count)
                if rules.is_latch(decision):  # which stays closed when its object has left
                    verdicts = verdicts._replace(value=np.logical_or.accumulate(verdicts.value))
            self._verdicts[name] = verdicts
            answers = self.step_answers[name] = rules.answer(decision, verdicts, is_stale).copy()
            if name in self._fixed:
                answers[:] = decision.when_stale
            elif name in latched and rules.is_latch(decision):
                answers[:] = True

    @property
    def object_answers(self) -> dict[str, Bools]:
        """Each object's own, in every row of the tracks."""
        assert self._tracks
        is_stale, answers = self._staleness.in_steps()[self._tracks.steps], {}
        for name, decision in self._model.decisions.items():
            verdicts = self._object_verdicts[name]
            distrusted = is_stale | (name in self._fixed)
            answers[name] = object_answers(decision, verdicts, self._tracks.seen, distrusted)
        return answers

    @property
    def latched(self) -> frozenset[str]:
        """The latches that are closed after the last step."""
        latches = [name for name, each in self._model.decisions.items() if rules.is_latch(each)]
        closed = [name for name in latches if self._verdicts[name].value[-1:].any()]
        return frozenset([*self._latched_before, *closed])

    def changes(self) -> list[Change]:
        """Each decision's first answer and every change of it, in order of time."""
        changes = [each for name in self._verdicts for each in self._changes(name)]
        return sorted(changes, key=lambda change: change.time)

    def _judge(self, decision: Decision, has_evidence: Bools) -> Verdict:
        """`rules.advance`, for every row at once. Each object starts undecided."""
        enters, sets, settles = rules.judge(decision, self._beliefs.T, has_evidence)
        rows, lengths = np.arange(len(sets)), np.diff(self._starts, append=len(sets))
        firsts = self._first_settled(decision, enters, np.flatnonzero(settles))
        decided = rows >= firsts.repeat(lengths)
        if decision.when_stale is not None:
            sets &= decided | (enters == decision.when_stale)
        last = np.maximum.accumulate(np.where(sets, rows, -1))
        return Verdict(enters[last] & (last >= self._starts.repeat(lengths)), decided)

    def _first_settled(self, decision: Decision, enters: Bools, candidates: Ints) -> Ints:
        """For each object, the first of its candidate rows that may settle it, or else its end.

        It is nearly always among the first few, so the rows are tried in growing batches.
        """
        ends = np.append(self._starts[1:], len(enters))[: len(self._starts)]
        firsts, nexts, batch = ends.copy(), candidates.searchsorted(self._starts), 1
        stops = candidates.searchsorted(ends)
        while (counts := np.minimum(stops - nexts, batch) * (firsts == ends)).any():
            rows = candidates[ranges(nexts, counts)]
            if decision.when_stale is not None:
                predicted, logs = self._evidence(rows)
                bits = rules.support(decision, predicted, sum(logs.values(), 0 * predicted))
                rows = rows[rules.may_settle(decision, enters[rows], bits)]
            owners, earliest = np.unique(ends.searchsorted(rows, "right"), return_index=True)
            firsts[owners] = rows[earliest]
            nexts, batch = nexts + counts, 8 * batch
        return firsts

    def _evidence(self, rows: Ints) -> tuple[Floats, dict[str, Floats]]:
        """The predicted belief and each sensor's log-likelihoods, as states × these rising rows."""
        is_wanted, columns = np.zeros(self._rows.count, bool), {}
        is_wanted[rows] = True
        for name, column in self._rows.columns.items():
            column = column.only(is_wanted[column.at()])
            columns[name] = Column(column.values, rows.searchsorted(column.at()))
        spans = np.ones(len(rows), np.int64) if self._rows.spans is None else self._rows.spans[rows]
        wanted = Readings(len(rows), columns, spans=spans)
        before = self._beliefs[rows - 1].T
        before[:, np.isin(rows, self._starts)] = self._model.prior[:, None]
        return self._predicted(before, wanted), rules.log_likelihoods(self._model, wanted)

    def _predicted(self, before: Floats, readings: Readings) -> Floats:
        """From the belief before each of some steps, as states × steps."""
        model, predicted = self._model, np.empty_like(before)
        if model.transition is None:
            return model.prior[:, None].repeat(readings.count, axis=1)
        schedule = model.dynamics.with_forgetting(model.dynamics.schedule(readings))
        assert schedule.index is not None
        for place in np.unique(schedule.index).tolist():
            alike = schedule.index == place
            predicted[:, alike] = schedule.transitions[place].forward(before[:, alike])
        return predicted

    def _pushes(self, name: str, steps: Ints) -> list[tuple[str | None, dict[str, float]]]:
        """For each of these steps, the object that turned a decision, and each sensor's bits."""
        ids, causes = self._causes(name, steps) if self._tracks else ([None] * len(steps), steps)
        predicted, logs = self._evidence(rows := np.unique(causes[causes >= 0]))
        decision = self._model.decisions[name]
        bits = {n: rules.support(decision, predicted, own).tolist() for n, own in logs.items()}
        return [
            (id_, {} if id_ == "" else {sensor: own[place] for sensor, own in bits.items()})
            for id_, place in zip(ids, rows.searchsorted(causes).tolist(), strict=True)
        ]

    def _causes(self, name: str, steps: Ints) -> tuple[list[str], Ints]:
        """The id and the row of the object that turned a decision in each step, or "" and -1."""
        tracks, decision = self._tracks, self._model.decisions[name]
        assert tracks
        said = object_answers(decision, self._object_verdicts[name], tracks.seen, False)
        is_new = np.zeros(len(said), bool)
        is_new[self._starts] = True
        names, order = np.append(tracks.names[tracks.ids], ""), tracks.in_time_order
        bounds = tracks.steps[order].searchsorted([steps, steps + 1])
        causes = np.full(len(steps), -1)
        for at, (first, stop) in enumerate(bounds.T.tolist()):
            rows = order[first:stop]
            place = cause(decision, names[rows].tolist(), said[rows - 1], said[rows], is_new[rows])
            causes[at] = -1 if place is None else rows[place]
        return names[causes].tolist(), causes

    def _changes(self, name: str) -> Iterator[Change]:
        decision, verdicts = self._model.decisions[name], self._verdicts[name]
        after_steps = answers = self.step_answers[name]
        if decision.when_stale is not None:
            after_steps = np.where(self._staleness.onsets < NEVER, decision.when_stale, answers)
        answers = _interleaved(answers, after_steps)
        if not len(slots := _turns(answers)):
            return
        pushes = self._pushes(name, steps := np.unique(slots // 2))
        is_new = np.zeros(len(answers), bool)
        is_new[2 * _turns(verdicts.value)] = is_new[2 * _turns(verdicts.decided)] = True
        for slot, place in zip(slots.tolist(), steps.searchsorted(slots // 2), strict=True):
            (time, stale), (object_, bits) = self._staleness.at(slot), pushes[place]
            how = Circumstances(
                Verdict(verdicts.value[slot // 2], verdicts.decided[slot // 2]),
                is_new[slot],
                stale,
                bits,
                object_,
                is_latched=name in self._latched_before and rules.is_latch(decision),
                is_fixed=name in self._fixed,
            )
            said = bool(answers[slot])
            yield Change(time, name, said, rules.reason(decision, said, how))


class _Timer(NamedTuple):
    """A timeout, as of each step. It is the whole-sequence form of the node's `Watchdog`."""

    names: list[str]  # those that are stale once it has run out
    expiries: Ints  # the last moment at which they are fresh


class Staleness:
    """A dead sensor may end no step, so time is divided into *slots*.

    Slot 2n is the end of step n, and slot 2n + 1 is all the time from then to the next step.
    """

    def __init__(self, model: Model, readings: Readings) -> None:
        self._model, self._inputs, self._readings = model, model.inputs, readings
        self._period = model.inputs.period or 0
        times = StepTimes.of(readings, model.inputs.period)
        self._times = times.ends
        # With neither times nor a period, no time passes.
        self._ends = 0 * times.ends if times.origin is None else times.ends
        self._timers = [
            *map(self._reading_timer, self._inputs.timeouts),
            *map(self._value_timer, rules.watched_values(model)),
        ]
        if unwatched := rules.unwatched_sensors(model):
            expiries = np.max([self._evidence_expiries(name) for name in unwatched], axis=0)
            self._timers.append(_Timer(unwatched, np.maximum.accumulate(expiries)))
        if readings.tracks and readings.tracks.overflow.any():
            expiries = np.where(readings.tracks.overflow, LONG_AGO, NEVER - 1)
            self._timers.append(_Timer([TOO_MANY], expiries))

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

    def at(self, slot: int) -> tuple[int, list[str]]:
        """A slot's time, and who is stale. Between steps, it is when the first turns stale."""
        step, is_after = divmod(slot, 2)
        if is_after:
            time = self.onsets[step]
            marks = [onsets[step] == time for onsets in self._own_onsets]
        else:
            time = self._times[step]
            marks = [timer.expiries[step] < self._ends[step] for timer in self._timers]
        stale = [timer for timer, mark in zip(self._timers, marks, strict=True) if mark]
        return int(time), [name for timer in stale for name in timer.names]

    def spans(self) -> list[tuple[int, int, str]]:
        """When each sensor was stale, as its start, its end and the sensor."""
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

        The node heeds a reading that still waits for its step.
        """
        inputs, ends, name = self._inputs, self._ends, timer.names[0]
        starts = ends - self._period if self._period else np.roll(ends, 1)
        if name in inputs.value_timeouts:  # it is only ever judged as a step ends
            return ends if self._period else starts
        if not waiting_will_count(inputs) or name in (*trigger_channels(inputs), TOO_MANY):
            return ends
        if name in inputs.timeouts:
            heard, last = self._heard(name), np.roll(timer.expiries, 1) - inputs.timeouts[name]
            starts = np.minimum(np.append(heard, NEVER)[heard.searchsorted(last, "right")], ends)
        return np.where(np.diff(timer.expiries, prepend=LONG_AGO) > 0, starts, ends)

    def _heard(self, name: str) -> Ints:
        """The stamps of all a channel's usable messages, in order."""
        heard = self._readings.heard or {}
        return heard[name] if name in heard else self._stamped(name).values

    def _stamped(self, name: str) -> Column:
        """A channel's readings, with their stamps for values."""
        column = self._readings.columns.get(name) or Column(self._ends[:0])
        # With a period, a row that has no time of its own stands at the start of its step.
        stamps = self._ends[column.at()] - self._period if column.stamps is None else column.stamps
        return Column(stamps, column.at())

    def _per_step(self, stamps: Column) -> Ints:
        """The latest of these times in each step, or `LONG_AGO`."""
        latest, lasts = np.full(len(self._ends), LONG_AGO), stamps.lasts()
        latest[lasts.at()] = lasts.values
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
        expiries = np.full(len(self._ends), LONG_AGO)
        for name in read_for(self._inputs, sensor) & self._readings.columns.keys() or [sensor]:
            is_for_ever = holds_for_ever(self._inputs.channels[name])
            stamps = self._step_ends(name) if is_for_ever else self._per_step(self._stamped(name))
            heard = np.unique(self._heard(name))
            usual = np.append(0, _usual_intervals(heard))[heard.searchsorted(stamps, "right")]
            timeouts = rules.evidence_timeout(self._inputs, name, usual)
            expiries = np.maximum(expiries, stamps + timeouts)
        return np.where(self._step_ends(sensor) == LONG_AGO, LONG_AGO, expiries)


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
    """A value for each slot."""
    return np.stack([at_steps, after_steps], axis=1).ravel()


def _turns(values: Bools) -> Ints:
    """The first place, and each at which the value differs from the one before."""
    return np.flatnonzero(np.diff(values, prepend=~values[:1]))
