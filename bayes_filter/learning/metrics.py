"""How well a model's beliefs and decisions match the labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.errors import within
from bayes_filter.inference.numerics import TINY
from bayes_filter.learning.counts import tally
from bayes_filter.learning.dataset import MAX_LABELS, Groups, true_states, unbroken
from bayes_filter.model.channels import SECOND
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Column, Readings
from bayes_filter.offline import sources
from bayes_filter.offline.options import Options
from bayes_filter.offline.replay import Replay, replay
from bayes_filter.offline.steps import step_bounds

_HOUR = 3600 * SECOND


@dataclass(frozen=True)
class Answered:
    """One sequence's labelled steps."""

    due: Bools  # whether the label is among the decision's states
    answers: Bools
    steps: Ints  # counting those in gaps
    times: Ints | None  # nanoseconds


def score_decision(sequences: Sequence[Answered]) -> dict[str, Any]:
    """An event is a run of steps in which the decision is due. An alarm is one in which it is true.

    An event is caught if an alarm overlaps it. An alarm that overlaps no event is false.
    """
    events = false_alarms = labelled_time = 0
    steps, times = [], []
    for each in sequences:
        joined = unbroken(np.diff(each.steps))  # whether each goes on from the one before
        event, alarm = _runs(each.due, joined), _runs(each.answers, joined)
        right = np.flatnonzero(each.due & each.answers)
        events += int(event.max()) + 1
        false_alarms += int(alarm.max()) + 1 - len(np.unique(alarm[right]))

        caught, first = np.unique(event[right], return_index=True)
        due = np.flatnonzero(each.due)
        onsets, answered = due[event[due].searchsorted(caught)], right[first]
        steps += (each.steps[answered] - each.steps[onsets]).tolist()
        if each.times is not None:
            times += ((each.times[answered] - each.times[onsets]) / SECOND).tolist()
            labelled_time += _duration(each.times, joined)

    timed = all(each.times is not None for each in sequences)
    needless = np.concatenate([each.answers[~each.due] for each in sequences])
    hours = labelled_time / _HOUR if timed else 0
    return {
        "events": events,
        "caught": len(steps),
        "missed": events - len(steps),
        "false_alarms": false_alarms,
        "false_alarms_per_hour": false_alarms / hours if hours else None,
        "needlessly_true": float(needless.mean()) if len(needless) else None,
        "delay": {
            "steps": float(np.mean(steps)) if steps else None,
            "seconds": float(np.mean(times)) if times and timed else None,
            "worst_steps": max(steps, default=None),
            "worst_seconds": max(times) if times and timed else None,
        },
    }


def _runs(marks: Bools, joined: Bools) -> Ints:
    """Number the runs of marked steps from 0. An unmarked step gets -1."""
    starts = marks & ~np.append(False, marks[:-1] & joined)
    return np.where(marks, starts.cumsum() - 1, -1)


def _duration(times: Ints, joined: Bools) -> int:
    """The time that the labelled steps cover. One after a break counts as a usual step."""
    lengths = np.diff(times)[joined]
    usual = int(np.median(lengths)) if len(lengths) else 0
    return int(lengths.sum()) + usual * (len(times) - len(lengths))


MODES = ("classify", "filter", "smooth")
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class _Scored:
    """One sequence's labelled rows."""

    truth: Ints
    guess: Ints
    confidence: Floats  # in the guess
    chance: Floats  # given to the truth
    steps: Ints  # counting those in gaps
    times: Ints | None


def evaluate(
    model: Model,
    data: Any,
    label: str | Sequence[str] | None = None,
    *,
    labels: Any = None,
    states: Groups | None = None,
    options: Options | None = None,
) -> dict[str, Any]:
    """Scores for "classify" and, if the model has a transition, "filter" and "smooth".

    "decisions" has those of each decision, as the node would answer it. `data`, `label`, `labels`
    and `states` are as in `fit`. The result holds only what JSON can.
    """
    within(len(model.states), MAX_LABELS, "states to score")
    columns, options = sources.label_columns(label), sources.with_spans(options, labels)
    sequences = sources.read(data, model.inputs, options, columns, "/" if model.variables else "_")
    truths = true_states(sequences, model.states, states)
    labelled = [pair for pair in zip(sequences, truths, strict=True) if len(pair[1].values)]
    report: dict[str, Any] = {
        "states": list(model.states),
        "rows": sum(len(truth.values) for truth in truths),
        "changes": sum(int(np.count_nonzero(np.diff(truth.values))) for truth in truths),
    }
    classified = [model.classify(readings.showing_all()) for readings, _ in labelled]
    beliefs: dict[str, Iterable[Floats]] = {"classify": classified}
    results = []
    if model.transition is not None or model.decisions:
        results = [replay(model, readings.showing_all()) for readings, _ in labelled]
    if model.transition is not None:
        beliefs["filter"] = (each.beliefs for each in results)
        beliefs["smooth"] = (replace(each, mode="smooth").beliefs for each in results)
    for mode, own in beliefs.items():
        scored = [_score(each, *pair) for each, pair in zip(own, labelled, strict=True)]
        report[mode] = _summary(scored, model.states)
    report["decisions"] = _decisions(model, labelled, results) if model.decisions else {}
    return report


def _decisions(
    model: Model, labelled: Sequence[tuple[Readings, Column]], results: Sequence[Replay]
) -> dict[str, Any]:
    answered: dict[str, list[Answered]] = {name: [] for name in model.decisions}
    for (readings, truth), result in zip(labelled, results, strict=True):
        truth = truth.only(np.diff(truth.at(), append=-1) != 0)  # of a step's rows, the last
        at, bounds = truth.at(), step_bounds(readings, model.inputs.period)
        steps, times = _counting_gaps(readings, at), None if bounds is None else bounds[1][at]
        for name, answers in result.decisions.items():
            due = np.isin(truth.values, model.decisions[name].states)
            answered[name].append(Answered(due, answers[at], steps, times))
    return {name: score_decision(own) for name, own in answered.items()}


def _counting_gaps(readings: Readings, at: Ints) -> Ints:
    return at if readings.spans is None else readings.spans.cumsum()[at]


def _score(beliefs: Floats, readings: Readings, truth: Column) -> _Scored:
    at = truth.at()
    guess = beliefs.argmax(axis=1)[at]
    steps = _counting_gaps(readings, at)
    times = None if readings.ends is None else readings.ends[at]
    return _Scored(truth.values, guess, beliefs[at, guess], beliefs[at, truth.values], steps, times)


def _summary(scored: Sequence[_Scored], states: Sequence[str]) -> dict[str, Any]:
    truth, guess, confidence, chance = (
        np.concatenate([getattr(each, name) for each in scored])
        for name in ("truth", "guess", "confidence", "chance")
    )
    confusion = tally(truth, guess, (len(states), len(states)))
    return {
        "accuracy": float((truth == guess).mean()),
        "log_loss": abs(float(np.log(np.maximum(chance, TINY)).mean())),
        "flips": sum(int(np.count_nonzero(np.diff(each.guess))) for each in scored),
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


def _delay(scored: Sequence[_Scored]) -> dict[str, Any]:
    """From each change of label to the first right guess. With none by the next, it is missed."""
    steps, times, missed = [], [], 0
    for each in scored:
        changes = np.flatnonzero(np.diff(each.truth)) + 1
        right = np.append(np.flatnonzero(each.truth == each.guess), len(each.truth))
        first = right[right.searchsorted(changes)]
        found = first < np.append(changes, len(each.truth))[1:]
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


def _calibration(confidence: Floats, right: Any) -> list[dict[str, Any]]:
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
