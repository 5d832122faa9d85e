"""The readings that are worked out from others, by the `value` of a sensor or a signal."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_filter.arrays import Bools, Floats
from bayes_filter.errors import BadReading
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.readings import Column, Readings, encode_column, set_aside
from bayes_filter.sensors import Kind
from bayes_filter.signals import NOT_A_NUMBER, Past


def with_values(
    inputs: Inputs, readings: Readings, report: Callable[[str, int, str], None] = set_aside
) -> Readings:
    """With a column for each `value`. One that has a column already keeps it."""
    wanted = [name for name in inputs.values.names if name not in readings.columns]
    if not wanted:
        return readings
    numbers = {
        name: _latest_in_each_step(inputs.channels[name].kind, column, readings.count)
        for name, column in readings.columns.items()
        if name in inputs.operands
    }
    steps = np.arange(readings.count) if readings.spans is None else readings.spans.cumsum()
    worked = inputs.values.over(numbers, steps)
    for name, count in worked.set_aside.items():
        report(name, count, NOT_A_NUMBER)
    columns = dict(readings.columns)
    for name in wanted:
        column = encode_column(name, inputs.channels[name].kind, worked.values[name], report)
        held = _all_held_over(readings, inputs.values.uses[name])
        columns[name] = column if held is None else replace(column, carried=held[column.at()])
    return replace(readings, columns=columns)


def step_values(
    inputs: Inputs,
    past: Past | None,
    readings: Mapping[str, Any],
    problems: dict[str, str],
    span: int = 1,
) -> tuple[dict[str, Any], Past | None]:
    """One step's reading of each `value` that has one, and the past to give the next step.

    `readings` holds each channel's latest in the step. `past` is what the call `span` steps
    earlier gave, or None at the start. Why any result was set aside is added to `problems`.
    """
    results, past = _step_numbers(inputs, past, readings, problems, span)
    encoded = {name: _encoded(inputs, name, each, problems) for name, each in results.items()}
    return {name: reading for name, reading in encoded.items() if reading is not None}, past


def sensor_values(
    inputs: Inputs, past: Past | None, values: Mapping[str, Any], problems: dict[str, str]
) -> tuple[dict[str, Any], Past | None]:
    """Like `step_values`, but from values to values, and for all the sensors and no signal."""
    readings = {
        name: _encoded(inputs, name, value, problems)
        for name, value in values.items()
        if (channel := inputs.observed_as(name)).is_operand or channel.value
    }
    results, past = _step_numbers(inputs, past, readings, problems, 1)
    merged = {**results, **values}
    return {name: merged[name] for name in inputs.sensors if name in merged}, past


def _step_numbers(
    inputs: Inputs,
    past: Past | None,
    readings: Mapping[str, Any],
    problems: dict[str, str],
    span: int,
) -> tuple[dict[str, float], Past | None]:
    numbers: dict[str, Any] = {
        name: math.nan if readings[name] is None else kind.as_numbers(readings[name])
        for name, kind in inputs.operands.items()
        if name in readings
    }
    results, wrong, past = inputs.values.step(past, numbers, span)
    problems |= dict.fromkeys(wrong, NOT_A_NUMBER)
    return results, past


def _encoded(inputs: Inputs, name: str, value: Any, problems: dict[str, str]) -> Any:
    try:
        return inputs.channels[name].kind.encode(value)
    except BadReading as error:
        problems[name] = str(error)
        return None


def _latest_in_each_step(kind: Kind, column: Column, count: int) -> Floats:
    """NaN where a step has no reading."""
    numbers = kind.as_numbers(column.values)
    if column.steps is None:
        return numbers
    last = np.diff(column.steps, append=-1) != 0
    per_step = np.full(count, np.nan)
    per_step[column.steps[last]] = numbers[last]
    return per_step


def _all_held_over(readings: Readings, names: frozenset[str]) -> Bools | None:
    """The steps in which none of these channels has anything new; None if there is no such step."""
    held = np.ones(readings.count, bool)
    for name in names:
        if (column := readings.columns.get(name)) is None or column.carried is None:
            return None
        held[column.at()] &= column.carried
    return held
