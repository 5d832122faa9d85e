"""How well a decision's answers match the labels: the figures for choosing `enter` and `exit`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_filter.arrays import Bools, Ints
from bayes_filter.learning.labelling import unbroken
from bayes_filter.model.inputs import SECOND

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
