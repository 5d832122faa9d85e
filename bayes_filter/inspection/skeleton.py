"""A survey -> a model file with no numbers, for the user to trim and `fit` to fill in."""

import re
from collections.abc import Container
from typing import Any

from bayes_filter.errors import DataError
from bayes_filter.inspection.survey import Field, Survey, Topic
from bayes_filter.model.inputs import ACTION, Sensor
from bayes_filter.modelfile.sensor_entries import options_entry
from bayes_filter.modelfile.writing import write
from bayes_filter.sensors import Unfitted

_PERIODS = (0.1, 0.2, 0.5, 1.0)  # seconds
_SLACK = 1.1  # A nominal 10 Hz is seldom quite that.
_RESERVED = (ACTION, "time", "state")  # These columns mean something else in a table.
_FILLERS = ("data", "ranges", "of")
_ADVICE = """\
# A sensor for each field that varies. Delete those that say nothing about your states, such as a
# position. Then: bayes-filter fit DATA --from THIS_FILE, with --label, --labels or --clusters.
"""


def skeleton(survey: Survey) -> str:
    usable = [
        (topic, field)
        for topic in survey.topics
        for field in topic.fields
        if field.varies and not field.unfit
    ]
    if not usable:
        raise DataError(f"{survey.path}: no field varies, so there is nothing for a skeleton")
    if not usable[0][1].source:
        return _ADVICE + write({"sensors": {field.name: {} for _, field in usable}})

    # A step is long enough for a message from each topic, but for those that come only at times.
    rates = [topic.rate * _SLACK for topic, _ in usable if topic.rate]
    slowest = min((rate for rate in rates if rate * _PERIODS[-1] >= 1), default=0)
    period = next((each for each in _PERIODS if slowest * each >= 1), _PERIODS[-1])
    sensors: dict[str, Any] = {}
    for topic, field in usable:
        sensors[_name(topic, field, sensors)] = _entry(field, (topic.rate or 0) * _SLACK * period)
    return _ADVICE + write({"period": period, "sensors": sensors})


def _name(topic: Topic, field: Field, taken: Container[str]) -> str:
    """`/odom` and `twist.twist.linear.x` give `odom_twist_linear_x`."""
    words = re.findall(r"[A-Za-z0-9]+", f"{topic.name} {field.name}")
    name = "_".join(dict.fromkeys(word for word in words if word not in _FILLERS))
    while not name or name in taken or name in _RESERVED:
        name += "_"
    return name


def _entry(field: Field, messages_per_step: float) -> dict[str, Any]:
    source = field.source
    assert source
    if messages_per_step < 1:
        per_step = "hold"
    elif field.range and messages_per_step >= 2:
        per_step = "min" if source.sector else "mean"
    else:
        per_step = "latest"
    return options_entry(Sensor(Unfitted(), source=source, per_step=per_step), None)
