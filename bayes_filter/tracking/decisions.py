"""Decisions with hysteresis, one step at a time and over a whole recording."""

from typing import Any

import numpy as np

from bayes_filter.arrays import Bools, Floats
from bayes_filter.model.model import Decision, Model
from bayes_filter.model.readings import Column, Readings
from bayes_filter.steps import expiry


def holding_is_hearing(model: Model) -> bool:
    """Whether a held-over reading breaks the silence.

    Only if every sensor holds: a bumper's old "no" must not clear what a dead laser saw.
    """
    return all(sensor.per_step == "hold" for sensor in model.sensors.values() if sensor.weight)


def _verdict(decision: Decision, beliefs: Floats, heard: Any) -> tuple[Any, Any]:
    """Whether a belief settles the decision, and if so, which way."""
    total = np.add.reduce(beliefs.take(decision.states, axis=-1), axis=-1)
    enters = total >= decision.enter
    return (enters | (total < decision.exit)) & (heard | decision.follow_silence), enters


def advance(decision: Decision, was: bool, belief: Floats, heard: bool) -> bool:
    settled, value = _verdict(decision, belief, heard)
    return bool(value) if settled else was


def answer(decision: Decision, value: Any, stale: Any) -> Any:
    """What others are told. The decision itself goes on underneath."""
    if decision.when_stale is None:
        return value
    return value | stale if decision.when_stale else value > stale


def decide(model: Model, readings: Readings, beliefs: Floats) -> dict[str, Bools]:
    """Each decision at every step, from readings that have been screened."""
    if not model.decisions:
        return {}
    steps = np.arange(readings.count)
    heard, stale = np.zeros((2, readings.count), bool)
    for name, sensor in model.sensors.items():
        if not sensor.weight:
            continue
        column = readings.columns.get(name, Column(steps[:0]))
        counts = column.carried is None or holding_is_hearing(model)
        heard[column.at() if counts else column.at()[~np.asarray(column.carried)]] = True
        if sensor.timeout and readings.ends is not None and readings.start is not None:
            stamps = readings.ends[column.at()] if column.stamps is None else column.stamps
            latest = np.append(readings.start, stamps)[column.at().searchsorted(steps, "right")]
            stale |= readings.ends > expiry(sensor, latest)

    results = {}
    for name, decision in model.decisions.items():
        settled, value = _verdict(decision, beliefs, heard)
        last = np.maximum.accumulate(np.where(settled, steps, -1))
        results[name] = answer(decision, value[last] & (last >= 0), stale)
    return results
