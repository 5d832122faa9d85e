"""How well a model's beliefs and decisions match the labels."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.errors import within
from bayes_filter.inference.numerics import TINY
from bayes_filter.learning.counts import tally
from bayes_filter.learning.dataset import MAX_LABELS, Groups, true_states, unbroken
from bayes_filter.model.channels import SECOND
from bayes_filter.model.model import Model
from bayes_filter.model.properties import fixed_answers
from bayes_filter.model.readings import Column, Readings
from bayes_filter.modelfile.loading import ModelOrPath, as_model
from bayes_filter.offline.options import Label, LabelSource, Options, with_spans
from bayes_filter.offline.recordings import Recordings, read_all
from bayes_filter.offline.replay import Replay, replay_all
from bayes_filter.offline.steps import StepTimes

MODES = ("classify", "filter", "smooth")
THRESHOLDS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)  # the values of `enter` that are tried
_CALIBRATION_BINS = 10
_HOUR = 3600 * SECOND


@dataclass(frozen=True)
class _Predictions:
    """One sequence's labelled rows."""

    truth: Ints
    guess: Ints
    confidence: Floats  # in the guess
    p_truth: Floats  # the probability that was given to the truth
    steps: Ints  # counting those in gaps
    times: Ints | None
    is_same_object: Bools  # whether each, but the first, is of the object before it


def evaluate(
    model: ModelOrPath,
    data: Recordings,
    label: Label = None,
    *,
    labels: LabelSource | None = None,
    states: Groups | None = None,
    options: Options | None = None,
) -> dict[str, Any]:
    """Scores for "classify" and, if the model has a transition, "filter" and "smooth".

    "decisions" has those of each decision, as the node would answer it. `data`, `label`, `labels`
    and `states` are as in `fit`. The result holds only what JSON can.
    """
    model = as_model(model)
    within(len(model.states), MAX_LABELS, "states to score")
    options = with_spans(options, labels)
    options = replace(options, needs_origin=bool(model.decisions))  # mistakes are given in seconds
    sequences = read_all(data, model.inputs, options, label, "/" if model.variables else "_")
    rows = [each.rows for each in sequences]
    truths = true_states(rows, model.states, states)
    labelled = [at for at, truth in enumerate(truths) if len(truth.values)]
    classified = (model.classify(rows[at].showing_all()) for at in labelled)
    beliefs: dict[str, Iterable[Floats]] = {"classify": classified}
    results = []
    if model.transition is not None or model.decisions:
        every = replay_all(model, [each.showing_all() for each in sequences])
        results = [replace(every[at], by_object=True) for at in labelled]
    if model.transition is not None:
        beliefs["filter"] = (each.beliefs for each in results)
        beliefs["smooth"] = (replace(each, mode="smooth").beliefs for each in results)
    scored = {
        mode: [_score(each, rows[at], truths[at]) for each, at in zip(own, labelled, strict=True)]
        for mode, own in beliefs.items()
    }
    judged = {
        at + 1: (_GroundTruth.of(sequences[at], truths[at], model.inputs.period), result)
        for at, result in zip(labelled, results if model.decisions else (), strict=False)
    }
    return {
        "states": list(model.states),
        "sequences": len(sequences),
        "rows": sum(len(truth.values) for truth in truths),
        "changes": sum(len(_changes(each.truth, each)) for each in scored["classify"]),
        **{mode: _summary(own, model.states) for mode, own in scored.items()},
        "decisions": {name: _judge_decision(model, name, judged) for name in model.decisions},
    }


def _counting_gaps(readings: Readings, at: Ints) -> Ints:
    return at if readings.spans is None else readings.spans.cumsum()[at]


def _is_same_object(readings: Readings, at: Ints) -> Bools:
    return np.asarray(np.diff(readings.firsts.searchsorted(at, "right")) == 0)


def _score(beliefs: Floats, readings: Readings, truth: Column) -> _Predictions:
    at = truth.at()
    guess = beliefs.argmax(axis=1)[at]
    return _Predictions(
        truth.values,
        guess,
        beliefs[at, guess],
        beliefs[at, truth.values],
        _counting_gaps(readings, at),
        None if readings.ends is None else readings.ends[at],
        _is_same_object(readings, at),
    )


def _changes(states: Ints, scored: _Predictions) -> Ints:
    """The rows whose state differs from the one before."""
    return np.flatnonzero((np.diff(states) != 0) & scored.is_same_object) + 1


def _summary(scored: Sequence[_Predictions], states: Sequence[str]) -> dict[str, Any]:
    truth, guess, confidence, p_truth = (
        np.concatenate([getattr(each, name) for each in scored])
        for name in ("truth", "guess", "confidence", "p_truth")
    )
    confusion = tally(truth, guess, (len(states), len(states)))
    return {
        "accuracy": float((truth == guess).mean()),
        "log_loss": abs(float(np.log(np.maximum(p_truth, TINY)).mean())),
        "flips": sum(len(_changes(each.guess, each)) for each in scored),
        "delay": _delay(scored),
        "recall": _shares(states, confusion.diagonal(), confusion.sum(axis=1)),
        "precision": _shares(states, confusion.diagonal(), confusion.sum(axis=0)),
        "confusion": confusion.tolist(),
        "calibration": _calibration(confidence, truth == guess),
    }


def _shares(states: Sequence[str], right: Ints, totals: Ints) -> dict[str, float | None]:
    """None for a state that was never the label, or never the guess."""
    counts = zip(states, right.tolist(), totals.tolist(), strict=True)
    return {state: part / whole if whole else None for state, part, whole in counts}


def _delay(scored: Sequence[_Predictions]) -> dict[str, Any]:
    """From each change of label to the first right guess. With none by the next, it is missed."""
    steps, times, missed = [], [], 0
    for each in scored:
        changes = _changes(each.truth, each)
        is_last = np.append((np.diff(each.truth) != 0) | ~each.is_same_object, True)
        ends = np.flatnonzero(is_last) + 1
        right = np.append(np.flatnonzero(each.truth == each.guess), len(each.truth))
        first = right[right.searchsorted(changes)]
        found = first < ends[ends.searchsorted(changes, "right")]
        missed += int((~found).sum())
        steps += (each.steps[first[found]] - each.steps[changes[found]]).tolist()
        if each.times is not None:
            times += (each.times[first[found]] - each.times[changes[found]]).tolist()
    return {
        "steps": sum(steps) / len(steps) if steps else None,
        "seconds": sum(times) / len(times) / SECOND if 0 < len(times) == len(steps) else None,
        "detected": len(steps),
        "missed": missed,
    }


def _calibration(confidence: Floats, right: Bools) -> list[dict[str, Any]]:
    """How often guesses of each confidence were right."""
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return [
        {
            "confidence": float(confidence[own].mean()),
            "accuracy": float(right[own].mean()),
            "rows": int(own.sum()),
        }
        for own in (bins == each for each in np.unique(bins))
    ]


# Decisions


@dataclass(frozen=True)
class _GroundTruth:
    """One sequence's labelled steps."""

    rows: Ints
    truth: Ints
    steps: Ints  # counting those in gaps
    joined: Bools  # whether each, but the first, goes on from the one before
    bounds: tuple[Ints, Ints]  # when each begins and ends, in nanoseconds from the start
    is_timed: bool  # if not, the bounds are steps' numbers
    ids: Array | None  # with objects, whose each is

    @classmethod
    def of(cls, scene: Readings, truth: Column, period: int | None) -> "_GroundTruth":
        truth = truth.lasts()
        rows, tracks, times = truth.at(), scene.tracks, StepTimes.of(scene, period)
        steps = _counting_gaps(scene.rows, rows)
        joined = unbroken(np.diff(steps)) & _is_same_object(scene.rows, rows)
        own = tracks.steps[rows] if tracks else rows
        bounds = times.begins[own] - (times.origin or 0), times.ends[own] - (times.origin or 0)
        ids = tracks.names[tracks.ids[rows]] if tracks else None
        return cls(rows, truth.values, steps, joined, bounds, times.origin is not None, ids)

    @cached_property
    def duration(self) -> int:
        """The time that they cover. A step after a break counts as a usual one."""
        lengths = np.diff(self.bounds[1])[self.joined]
        usual = int(np.median(lengths)) if len(lengths) else 0
        return int(lengths.sum()) + usual * (len(self.rows) - len(lengths))

    def runs(self, marks: Bools) -> tuple[Ints, Ints]:
        """The first and the last step of each run of marked steps."""
        continued = marks[:-1] & marks[1:] & self.joined
        firsts, lasts = marks & ~np.append(False, continued), marks & ~np.append(continued, False)
        return np.flatnonzero(firsts), np.flatnonzero(lasts)

    def spans(self, firsts: Ints, lasts: Ints) -> Iterator[dict[str, Any]]:
        """In seconds from the start, or else in steps from 1."""
        unit = SECOND if self.is_timed else 1
        parts = {"start": self.bounds[0][firsts] / unit, "end": self.bounds[1][lasts] / unit}
        if self.ids is not None:
            parts["id"] = self.ids[firsts]
        order = parts["start"].argsort(kind="stable")
        for values in zip(*(each[order].tolist() for each in parts.values()), strict=True):
            yield dict(zip(parts, values, strict=True))


class _EventMatching:
    """One sequence's events, in which a decision is due, against its alarms, in which it is true.

    An event is caught if an alarm overlaps it. An alarm that overlaps no event is false.
    """

    def __init__(self, labelled: _GroundTruth, due: Bools, answers: Bools) -> None:
        self.labelled, self.needless = labelled, answers[~due]
        right = np.append(np.flatnonzero(due & answers), len(due))
        firsts, lasts = labelled.runs(due)
        answered = right[right.searchsorted(firsts)]
        caught = answered <= lasts
        self.onsets, self.answered = firsts[caught], answered[caught]
        self.misses = firsts[~caught], lasts[~caught]
        firsts, lasts = labelled.runs(answers)
        is_false = right[right.searchsorted(firsts)] > lasts
        self.false_alarms = firsts[is_false], lasts[is_false]

    def delays(self, clock: Ints) -> Ints:
        return clock.take(self.answered) - clock.take(self.onsets)


def _judge_decision(
    model: Model, name: str, sequences: Mapping[int, tuple[_GroundTruth, Replay]]
) -> dict[str, Any]:
    """`sequences` are by their numbers."""
    decision = model.decisions[name]
    others = [each for each in THRESHOLDS if decision.exit < each != decision.enter]
    # One that is out of reach is always true, which would look like catching every event.
    others = [e for e in others if not fixed_answers(model, {name: replace(decision, enter=e)})]
    enters = [decision.enter, *others]
    matched: dict[float, list[_EventMatching]] = {enter: [] for enter in sorted(enters)}
    for labelled, result in sequences.values():
        due = np.isin(labelled.truth, decision.states)
        each_enter = result.decisions[name], *result.answers_with(name, others)
        for enter, answers in zip(enters, each_enter, strict=True):
            matched[enter].append(_EventMatching(labelled, due, answers[labelled.rows]))

    def when(mistake: str) -> list[dict[str, Any]]:
        return [
            {"sequence": number, **span}
            for number, each in zip(sequences, matched[decision.enter], strict=True)
            for span in each.labelled.spans(*getattr(each, mistake))
        ]

    scores = {enter: {"enter": enter} | _decision_scores(own) for enter, own in matched.items()}
    return scores[decision.enter] | {
        "missed_at": when("misses"),
        "false_alarms_at": when("false_alarms"),
        "thresholds": list(scores.values()),
    }


def _decision_scores(sequences: Sequence[_EventMatching]) -> dict[str, Any]:
    steps = np.concatenate([each.delays(each.labelled.steps) for each in sequences])
    missed = sum(len(each.misses[0]) for each in sequences)
    false_alarms = sum(len(each.false_alarms[0]) for each in sequences)
    needless = np.concatenate([each.needless for each in sequences])
    seconds, hours = np.empty(0), 0.0
    if all(each.labelled.is_timed for each in sequences):
        delays = [each.delays(each.labelled.bounds[1]) for each in sequences]
        seconds = np.concatenate(delays) / SECOND
        hours = sum(each.labelled.duration for each in sequences) / _HOUR
    return {
        "events": len(steps) + missed,
        "caught": len(steps),
        "missed": missed,
        "false_alarms": false_alarms,
        "false_alarms_per_hour": false_alarms / hours if hours else None,
        "needlessly_true": float(needless.mean()) if len(needless) else None,
        "delay": {
            "steps": float(steps.mean()) if len(steps) else None,
            "seconds": float(seconds.mean()) if len(seconds) else None,
            "worst_steps": int(steps.max()) if len(steps) else None,
            "worst_seconds": float(seconds.max()) if len(seconds) else None,
        },
    }
