"""How well a model's beliefs match the labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.errors import within
from bayes_filter.inference.numerics import TINY
from bayes_filter.learning import sources
from bayes_filter.learning.estimators import tally
from bayes_filter.learning.events import Answered, score_decision
from bayes_filter.learning.labelling import MAX_LABELS, Groups, true_states
from bayes_filter.model.inputs import SECOND
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Column, Readings
from bayes_filter.recordings import Options
from bayes_filter.recordings.seconds import step_bounds
from bayes_filter.tracking import decisions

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
    for mode in MODES if model.transition is not None else MODES[:1]:
        if mode == "filter":
            labelled = [(model.screened(readings), truth) for readings, truth in labelled]
        run = getattr(model, mode)
        scored = [_score(run(each.showing_all()), each, truth) for each, truth in labelled]
        report[mode] = _summary(scored, model.states)
    report["decisions"] = _decisions(model, labelled)
    return report


def _decisions(model: Model, labelled: Sequence[tuple[Readings, Column]]) -> dict[str, Any]:
    answered: dict[str, list[Answered]] = {name: [] for name in model.decisions}
    run = model.classify if model.transition is None else model.filter
    for readings, truth in labelled if answered else ():
        truth = truth.only(np.diff(truth.at(), append=-1) != 0)  # of a step's rows, the last
        at, bounds = truth.at(), step_bounds(readings, model.inputs.period)
        steps, times = _counting_gaps(readings, at), None if bounds is None else bounds[1][at]
        for name, answers in decisions.replay(model, readings.showing_all(), run)[1].items():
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
