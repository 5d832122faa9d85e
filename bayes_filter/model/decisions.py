"""Decisions that have hysteresis and fail safe, one step at a time and over a whole recording."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Bools, Floats
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Readings
from bayes_filter.model.spec import Decision
from bayes_filter.model.steps import expiry


class Verdict(NamedTuple):
    """Where a decision stands. Each part is one truth value, or one for each step."""

    value: Any
    decided: Any  # whether a reading has settled it yet


# All four that one step can have. Looking one up is quicker than making it.
_VERDICTS = {parts: Verdict(*parts) for parts in product((False, True), repeat=2)}
UNDECIDED = Verdict(False, False)


def held_readings_are_news(model: Model) -> bool:
    """Whether a reading held over from an earlier step can change a decision.

    Only if every sensor holds: a bumper's old "no" must not clear what a dead laser saw.
    """
    inputs, weighed = model.inputs, [name for name, each in model.sensors.items() if each.weight]
    heard = {source for name in weighed for source in inputs.values.uses.get(name, [name])}
    return all(inputs.channels[name].per_step == "hold" for name in heard)


def _judge(decision: Decision, total: Any, news: Any) -> tuple[Any, Any, Any]:
    """Whether a step sets the decision, the value that it would set, and whether it settles it."""
    enters = total >= decision.enter
    beyond = enters | (total < decision.exit)
    is_latch = decision.exit == 0  # no total is below that, so any reading has to settle it
    return beyond & (news | decision.follow_silence), enters, (beyond | is_latch) & news


def _total(decision: Decision, beliefs: Floats) -> Any:
    """The probability of its states: a float for one belief, or one for each step."""
    states = decision.states
    if beliefs.ndim == 1 and len(states) == 1:  # the node's usual case, at a tenth of the cost
        return beliefs.item(states[0])
    total = np.add.reduce(beliefs.take(states, axis=-1), axis=-1)
    return total if total.ndim else float(total)


def advance(decision: Decision, was: Verdict, belief: Floats, news: bool) -> Verdict:
    """The verdict after one more step. `news` is whether a reading counted in it."""
    sets, value, settles = _judge(decision, _total(decision, belief), news)
    return _VERDICTS[value if sets else was.value, was.decided or settles]


def answer(decision: Decision, verdict: Verdict, stale: Any) -> Any:
    """What others are told. The verdict itself goes on underneath."""
    if decision.when_stale is None:
        return verdict.value
    # `^ True` means "not", both for one truth value and for an array of them.
    trusted = verdict.decided & (stale ^ True)
    return verdict.value | (trusted ^ True) if decision.when_stale else verdict.value & trusted


def decide(model: Model, readings: Readings, beliefs: Floats) -> dict[str, Bools]:
    """Each decision's answers in the steps that are shown, from the beliefs of all steps."""
    news, stale, places = _news(model, readings), _stale(model, readings), np.arange(len(beliefs))
    answers = {}
    for name, decision in model.decisions.items():
        sets, values, settles = _judge(decision, _total(decision, beliefs), news)
        last = np.maximum.accumulate(np.where(sets, places, -1))
        verdict = Verdict(values[last] & (last >= 0), np.logical_or.accumulate(settles))
        answers[name] = readings.where_shown(answer(decision, verdict, stale))
    return answers


def _news(model: Model, readings: Readings) -> Bools:
    news = np.zeros(readings.count, bool)
    for name, sensor in model.sensors.items():
        if sensor.weight and (column := readings.columns.get(name)):
            if column.carried is not None and not held_readings_are_news(model):
                column = column.only(~column.carried)
            news[column.at()] = True
    return news


def _stale(model: Model, readings: Readings) -> Bools:
    stale, places = np.zeros(readings.count, bool), np.arange(readings.count)
    ends, period = readings.ends, model.inputs.period or 0
    if ends is None and period:
        ends = (places + 1) * period
    values = model.inputs.value_timeouts
    for name in [*model.inputs.timeouts, *values]:
        if not (column := readings.columns.get(name)) or not len(column.values):
            return np.ones(readings.count, bool)
        newest = column.at().searchsorted(places, "right") - 1
        stale |= newest < 0
        if ends is None:
            continue
        if name in values:
            stale |= ends > ends[column.at()][newest] + values[name]
        else:
            # With a period, a row that has no time of its own stands at the start of its step.
            stamps = ends[column.at()] - period if column.stamps is None else column.stamps
            stale |= ends > expiry(model.inputs.channels[name], stamps[newest])
    return stale
