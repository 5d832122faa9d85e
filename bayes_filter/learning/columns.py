"""Which of a table's columns, or of a skeleton's entries, are sensors."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from bayes_filter.errors import DataError, listing, quote, unknown
from bayes_filter.learning import sources
from bayes_filter.learning.sorts import sort_of
from bayes_filter.learning.strays import why_stray
from bayes_filter.learning.training_set import TrainingSet
from bayes_filter.model.description import UNKNOWN, Description
from bayes_filter.model.inputs import ACTION, Actions, Sensor
from bayes_filter.recordings import Options
from bayes_filter.recordings.tables.layout import simplify
from bayes_filter.sensors import Unfitted

Report = Callable[[str], object]  # is told what a fit has chosen, a line at a time


def outline_of_table(
    source: Any, labels: Sequence[str], sensors: Sequence[str] | None, options: Options
) -> Description:
    """The sensors that were named, or else every column that has no other use."""
    header = sources.column_names(source, [*labels, *(sensors or ()), *options.time], options)
    used = {simplify(name) for name in (*labels, *(options.time or ["time"]))}
    for name in sensors or ():
        if name in labels:
            raise DataError(f"{quote(name)} is the label, so it cannot be a sensor too")
        if hasattr(source, "keys") and name not in header:
            raise DataError(unknown("column", name, header))
    free = [name for name in header if name and simplify(name) not in used]
    acts = [name for name in free if simplify(name) == ACTION and name not in (sensors or ())]
    names = sensors or [name for name in free if name not in acts]
    if not names:
        raise DataError("the data has no column to use as a sensor")
    actions = None
    if acts and ACTION not in names:
        actions = Actions({}, column=None if acts[0] == ACTION else acts[0])
    unfitted = {name: Sensor(Unfitted()) for name in names}
    return Description(sensors=unfitted, transition=UNKNOWN, actions=actions)


def names_in_use(
    outline: Description, source: Any, labels: Sequence[str], options: Options
) -> set[str]:
    """The model's channels, and all the columns of its data, even those that it does not read."""
    names = {*outline.inputs.channels, *labels}
    with suppress(DataError):  # a bag has no columns, and a table need not have a header
        names.update(sources.column_names(source, labels or list(outline.sensors), options))
    return names


def without_strays(
    outline: Description,
    examples: TrainingSet,
    report: Report,
    named: Sequence[str],
) -> Description:
    """Leave out the columns that would only mislead, unless the user named them."""
    sensors, action = dict(outline.sensors), outline.actions
    for name in outline.sensors:
        values, alone = examples.column(name).values, len(outline.sensors) == 1
        if name not in named and (reason := why_stray(name, values, alone=alone)):
            report(f"left out {name}: {reason}")
            del sensors[name]
    if not sensors:
        raise DataError("no column is left to use as a sensor; name them with --sensors")
    taken = examples.column(ACTION).values
    if action and (not len(taken) or sort_of(taken) == "number") and len(set(taken.tolist())) != 1:
        report(f"left out {ACTION}: it holds no symbols; a number needs 'bins' in a skeleton")
        action = None
    return replace(outline, sensors=sensors, actions=action)


def without_label(outline: Description, labels: Sequence[str], report: Report) -> Description:
    """A skeleton may list the label among its sensors, and would learn it from itself."""
    own = [
        name for name, each in outline.sensors.items() if any(_reads(name, each, n) for n in labels)
    ]
    return _without(outline, own, "it is the label", report)


def without_history(outline: Description, report: Report) -> Description:
    own = [name for name in outline.sensors if name in outline.inputs.values.with_past]
    return _without(outline, own, "it uses 'last'", report)


def _reads(name: str, sensor: Sensor, label: str) -> bool:
    topic, _, path = label.partition(":")
    if (source := sensor.source) and source.topic.strip("/") == topic.strip("/"):
        return source.path == (path or "data")
    return simplify(sensor.column or name) == simplify(label)


def _without(
    outline: Description, names: Sequence[str], reason: str, report: Report
) -> Description:
    for name in names:
        report(f"left out {name}: {reason}")
    if not (kept := [name for name in outline.sensors if name not in names]):
        raise DataError(f"no sensor is left without {listing(names)}: {reason}")
    return outline.only(kept)
