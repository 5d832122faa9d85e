"""How well a model's beliefs and decisions match the labels."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.errors import within
from bayes_filter.inference.numerics import TINY
from bayes_filter.learning.counts import tally
from bayes_filter.learning.dataset import MAX_LABELS, Groups, true_states, unbroken
from bayes_filter.model.channels import SECOND
from bayes_filter.model.model import Model
from bayes_filter.model.properties import fixed_answers
from bayes_filter.model.readings import Column, Readings
from bayes_filter.offline import sources
from bayes_filter.offline.options import Options
from bayes_filter.offline.replay import Replay, replay_all
from bayes_filter.offline.steps import step_bounds

MODES = ("classify", "filter", "smooth")
THRESHOLDS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)  # the values of `enter` that are tried
_CALIBRATION_BINS = 10
_HOUR = 3600 * SECOND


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
    options = replace(options, plotted=bool(model.decisions))  # mistakes are given in seconds
    sequences = sources.read(data, model.inputs, options, columns, "/" if model.variables else "_")
    truths = true_states(sequences, model.states, states)
    labelled = [pair for pair in zip(sequences, truths, strict=True) if len(pair[1].values)]
    report: dict[str, Any] = {
        "states": list(model.states),
        "sequences": len(sequences),
        "rows": sum(len(truth.values) for truth in truths),
        "changes": sum(int(np.count_nonzero(np.diff(truth.values))) for truth in truths),
    }
    classified = [model.classify(readings.showing_all()) for readings, _ in labelled]
    beliefs: dict[str, Iterable[Floats]] = {"classify": classified}
    results = []
    if model.transition is not None or model.decisions:
        every = replay_all(model, [readings.showing_all() for readings in sequences])
        results = [each for each, truth in zip(every, truths, strict=True) if len(truth.values)]
    if model.transition is not None:
        beliefs["filter"] = (each.beliefs for each in results)
        beliefs["smooth"] = (replace(each, mode="smooth").beliefs for each in results)
    for mode, own in beliefs.items():
        scored = [_score(each, *pair) for each, pair in zip(own, labelled, strict=True)]
        report[mode] = _summary(scored, model.states)
    report["decisions"] = {}
    if model.decisions:
        numbers = [number for number, truth in enumerate(truths, 1) if len(truth.values)]
        steps = [_Labelled.of(*pair, model.inputs.period) for pair in labelled]
        judged = dict(zip(numbers, zip(steps, results, strict=True), strict=True))
        report["decisions"] = {
            name: _judge_decision(model, name, judged) for name in model.decisions
        }
    return report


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


# Decisions


@dataclass(frozen=True)
class _Labelled:
    """One sequence's labelled steps."""

    rows: Ints
    truth: Ints
    steps: Ints  # counting those in gaps
    joined: Bools  # whether each, but the first, goes on from the one before
    bounds: tuple[Ints, Ints] | None  # when each begins and ends, in nanoseconds from the start

    @classmethod
    def of(cls, readings: Readings, truth: Column, period: int | None) -> "_Labelled":
        truth = truth.only(np.diff(truth.at(), append=-1) != 0)  # of a step's rows, the last
        rows, bounds, origin = truth.at(), step_bounds(readings, period), readings.origin or 0
        steps = _counting_gaps(readings, rows)
        bounds = bounds and (bounds[0][rows] - origin, bounds[1][rows] - origin)
        return cls(rows, truth.values, steps, unbroken(np.diff(steps)), bounds)

    @cached_property
    def duration(self) -> int:
        """The time that they cover. A step after a break counts as a usual one."""
        assert self.bounds
        lengths = np.diff(self.bounds[1])[self.joined]
        usual = int(np.median(lengths)) if len(lengths) else 0
        return int(lengths.sum()) + usual * (len(self.rows) - len(lengths))

    def runs(self, marks: Bools) -> tuple[Ints, Ints]:
        """The first and the last step of each run of marked steps."""
        continued = marks[:-1] & marks[1:] & self.joined
        firsts, lasts = marks & ~np.append(False, continued), marks & ~np.append(continued, False)
        return np.flatnonzero(firsts), np.flatnonzero(lasts)

    def spans(self, firsts: Ints, lasts: Ints) -> Iterator[tuple[float, float]]:
        """In seconds from the start, or else in steps from 1."""
        starts, ends = self.rows[firsts] + 1.0, self.rows[lasts] + 1.0
        if self.bounds:
            starts, ends = self.bounds[0][firsts] / SECOND, self.bounds[1][lasts] / SECOND
        return zip(starts.tolist(), ends.tolist(), strict=True)


class _Matched:
    """One sequence's events, in which a decision is due, against its alarms, in which it is true.

    An event is caught if an alarm overlaps it. An alarm that overlaps no event is false.
    """

    def __init__(self, labelled: _Labelled, due: Bools, answers: Bools) -> None:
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
    model: Model, name: str, sequences: Mapping[int, tuple[_Labelled, Replay]]
) -> dict[str, Any]:
    """`sequences` are by their numbers."""
    decision = model.decisions[name]
    others = [each for each in THRESHOLDS if decision.exit < each != decision.enter]
    # One that is out of reach is always true, which would look like catching every event.
    others = [e for e in others if not fixed_answers(model, {name: replace(decision, enter=e)})]
    enters = [decision.enter, *others]
    matched: dict[float, list[_Matched]] = {enter: [] for enter in sorted(enters)}
    for labelled, result in sequences.values():
        due = np.isin(labelled.truth, decision.states)
        each_enter = result.decisions[name], *result.answers_with(name, others)
        for enter, answers in zip(enters, each_enter, strict=True):
            matched[enter].append(_Matched(labelled, due, answers[labelled.rows]))

    def when(mistake: str) -> list[dict[str, float]]:
        return [
            {"sequence": number, "start": start, "end": end}
            for number, each in zip(sequences, matched[decision.enter], strict=True)
            for start, end in each.labelled.spans(*getattr(each, mistake))
        ]

    scores = {enter: {"enter": enter} | _decision_scores(own) for enter, own in matched.items()}
    return scores[decision.enter] | {
        "missed_at": when("misses"),
        "false_alarms_at": when("false_alarms"),
        "thresholds": list(scores.values()),
    }


def _decision_scores(sequences: Sequence[_Matched]) -> dict[str, Any]:
    steps = np.concatenate([each.delays(each.labelled.steps) for each in sequences])
    missed = sum(len(each.misses[0]) for each in sequences)
    false_alarms = sum(len(each.false_alarms[0]) for each in sequences)
    needless = np.concatenate([each.needless for each in sequences])
    seconds, hours = np.empty(0), 0.0
    timed = [each.delays(each.labelled.bounds[1]) for each in sequences if each.labelled.bounds]
    if len(timed) == len(sequences):
        seconds = np.concatenate(timed) / SECOND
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
