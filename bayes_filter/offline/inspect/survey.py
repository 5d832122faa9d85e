"""What `inspect` finds, and the skeleton that it writes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from bayes_filter.arrays import Array
from bayes_filter.errors import DataError
from bayes_filter.messages.source import Source
from bayes_filter.model.channels import UnfittedSensor
from bayes_filter.model.inputs import ACTION
from bayes_filter.modelfile.channels import options_entry
from bayes_filter.modelfile.document import write
from bayes_filter.names import is_absent, text_of
from bayes_filter.offline.column_types import column_type, numbers_in, why_ignored


@dataclass(frozen=True)
class FieldSummary:
    """A table's column, or one reading that a topic's messages give."""

    name: str
    count: int  # readings, among the rows or messages that were read
    range: tuple[float, float] | None = None  # of measurements
    values: Mapping[str, int] = field(default_factory=dict)  # of anything else, commonest first
    unfit: str | None = None  # why it would make no sensor, though it may vary
    source: Source | None = None  # how a model reads it from a topic
    rate: float | None = None  # of the messages that are about it, in a second of their stamps
    greatest_age: float | None = None  # seconds, of its newest reading, if they come steadily

    @property
    def varies(self) -> bool:
        return self.range[0] < self.range[1] if self.range else len(self.values) > 1

    @property
    def is_usable(self) -> bool:
        return self.varies and not self.unfit


@dataclass(frozen=True)
class TopicSummary:
    """A topic's messages of one type; or a table's rows, with no name or type."""

    name: str
    type: str
    count: int
    rate: float | None = None  # in a second
    # What times it: `recorder`, `/clock`, `other` or `unstamped`; or a table's column.
    clock: str | None = None
    fields: list[FieldSummary] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what stands in the way of using it


@dataclass(frozen=True)
class Survey:
    path: Path
    topics: list[TopicSummary]
    start: float | None = None  # seconds; in a bag, by the recorder's clock
    duration: float | None = None
    sample: int | None = None  # the number of messages that were read, if it was not all

    def skeleton(self) -> str:
        """The text of a model file with no numbers, and a sensor for each field that varies."""
        return _skeleton(self)


def summarise_field(name: str, values: Array, **known: Any) -> FieldSummary:
    """`values` are floats or objects, in order of time. `known` overrules what they suggest."""
    if values.dtype == float:
        values = values[~np.isnan(values)]
    if not len(values):
        return FieldSummary(name, 0, **known)
    known = {"unfit": why_ignored(name, values)} | known
    if column_type(values) == "number":
        if values.dtype != float:  # The odd word among numbers, such as `ovf`, is a fault.
            values = numbers_in(values)
            values = values[~np.isnan(values)]
        return FieldSummary(name, len(values), (values.min().item(), values.max().item()), **known)
    counts: Counter[str] = Counter()
    for value, count in Counter(values.tolist()).items():
        if not is_absent(value):
            is_whole = isinstance(value, float) and value.is_integer()
            counts[text_of(int(value) if is_whole else value)] += count
    return FieldSummary(name, counts.total(), None, dict(counts.most_common()), **known)


_PERIODS = (0.1, 0.2, 0.5, 1.0)  # seconds
_SLACK = 1.1  # A nominal 10 Hz is seldom quite that.
_DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
_RESERVED = (ACTION, "time", "state", "label", "id")  # These mean something else in a table.
_FILLERS = ("data", "ranges", "of", "values", "value")
_TIMEOUTS = [0.5, *(step * 10.0**power for power in range(9) for step in (1, 2, 5))]  # seconds
_ADVICE = """\
# A sensor for each field that varies. Delete those that say nothing about your states, such as a
# position. Then: bayes-filter fit DATA --from THIS_FILE, with --label, --labels or --clusters.
"""
_OPEN_SPACE = """\
# A side has 'empty: .inf' if it had no return at times when the rest of the scan had some, which
# looks like open space. A covered scanner then reads as open too, so remove it to gate a motor.
"""


def _skeleton(survey: Survey) -> str:
    usable = [(topic, each) for topic in survey.topics for each in topic.fields if each.is_usable]
    if not usable:
        raise DataError(f"{survey.path}: no field varies, so there is nothing for a skeleton")
    if not usable[0][1].source:
        return _ADVICE + write({"sensors": {field.name: {} for _, field in usable}})

    # A step is long enough for a message from each topic, but for those that come only at times.
    # Diagnostics come once a second on every robot, and are better held.
    pacing = [found for topic, found in usable if topic.type != _DIAGNOSTICS]
    rates = [found.rate * _SLACK for found in pacing if found.rate]
    slowest = min((rate for rate in rates if rate * _PERIODS[-1] >= 1), default=0)
    period = next((each for each in _PERIODS if slowest * each >= 1), _PERIODS[-1])
    sensors: dict[str, Any] = {}
    for topic, found in usable:
        sensors[_name(topic, found, sensors)] = _entry(found, period)
    advice = _ADVICE + _OPEN_SPACE * any("empty" in entry for entry in sensors.values())
    return advice + write({"period": period, "sensors": sensors})


def _name(topic: TopicSummary, field: FieldSummary, taken: Container[str]) -> str:
    """`/odom` and `twist.twist.linear.x` give `odom_twist_linear_x`."""
    words = re.findall(r"[A-Za-z0-9]+", f"{topic.name} {field.name}")
    name = "_".join(dict.fromkeys(word for word in words if word not in _FILLERS))
    while not name or name in taken or name in _RESERVED:
        name += "_"
    return name


def _entry(field: FieldSummary, period: float) -> dict[str, Any]:
    source, messages_per_step = field.source, (field.rate or 0) * _SLACK * period
    assert source
    age = field.greatest_age
    timeout = next((each for each in _TIMEOUTS if age and each >= max(age, 2 * period)), None)
    is_switch = not timeout and field.values.keys() == {"true", "false"}  # sent at each change
    if messages_per_step < 1 or is_switch:
        per_step = "hold"
        if timeout:  # After that, a held reading would be `empty`, and never stale.
            source = replace(source, empty=None)
    elif field.range and messages_per_step >= 2:
        per_step = "min" if source.sector or source.roi else "mean"
    else:
        per_step = "latest"
    return options_entry(UnfittedSensor(source=source, per_step=per_step, timeout=timeout), None)
