"""The skeleton of a fit: which columns are sensors, and of what kind. It has no numbers yet."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Floats
from bayes_filter.errors import DataError, ModelError, listing, quote, unknown, within
from bayes_filter.learning.dataset import TrainingSet, distinct_names
from bayes_filter.model.channels import SECOND, Actions, BaseSensor, Channel, UnfittedSensor
from bayes_filter.model.inputs import ACTION, MAX_OBJECTS, Objects
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Column, Readings, decoded, encode_column
from bayes_filter.model.spec import UNKNOWN, ModelSpec
from bayes_filter.modelfile import loading
from bayes_filter.names import Labels, Names, text_of
from bayes_filter.offline.column_types import column_type, why_ignored
from bayes_filter.offline.objects import each_object
from bayes_filter.offline.options import Options
from bayes_filter.offline.recordings import header_of, read_each
from bayes_filter.offline.tables.layout import simplify
from bayes_filter.sensors import (
    KINDS,
    STATISTICS,
    UNDECLARED,
    Categorical,
    Gaussian,
    History,
    Kind,
    Text,
    ValueType,
    factorise,
)
from bayes_filter.sensors.text import MODELS

MAX_CATEGORIES = 10_000  # of a categorical sensor

Report = Callable[[str], object]  # is told what a fit has chosen, a line at a time


def read_spec(start: Model | str | os.PathLike[str]) -> ModelSpec:
    """Its transition is None only for a whole model that has no use for time: a classifier."""
    if isinstance(start, Model):
        spec = start.spec
    else:
        root = loading.read(start)
        if "variables" in root:
            raise root["variables"].error("fit does not learn 'variables'; list the joint 'states'")
        root["sensors"]  # there has to be something to fit
        spec = loading.read_spec(root, skeleton=True)
    # Histories are learned afresh, along with the sensors that they look back on.
    sensors = {
        n: each for n, each in spec.sensors.items() if not isinstance(each.value_type, History)
    }
    spec = replace(spec, sensors=sensors)
    unfitted = any(isinstance(each, UnfittedSensor) for each in spec.sensors.values())
    if unfitted or spec.period or spec.trigger or spec.actions or spec.objects:
        return _filtering(spec)
    return spec


def overruled(
    spec: ModelSpec, kinds: Mapping[str, str], period: float | None, id_column: str | None
) -> ModelSpec:
    """With what the user has given beside any skeleton."""
    spec = _with_kinds(spec, kinds)
    if period is not None:
        spec = _filtering(replace(spec, period=period, trigger=None))
    if id_column is not None:
        objects = replace(spec.objects or Objects(expire=None), column=id_column)
        spec = _filtering(replace(spec, objects=objects))
    return spec


def _with_kinds(spec: ModelSpec, kinds: Mapping[str, str]) -> ModelSpec:
    """These sensors forget their values, edges and weights."""
    choices: dict[str, tuple[type[Kind] | None, dict[str, str]]] = {"auto": (None, {})}
    choices |= {name: (kind, {}) for name, kind in KINDS.items() if kind.has_numbers}
    choices |= {model: (Text, {"model": model}) for model in MODELS}
    sensors = dict(spec.sensors)
    for name, kind in kinds.items():
        if name not in sensors:
            raise ModelError(unknown("sensor", name, sensors))
        if kind not in choices:
            raise ModelError(unknown("kind", kind, choices))
        becomes, settings = choices[kind]
        sensors[name] = replace(sensors[name].unfitted(becomes, **settings), weight=1.0)
    return replace(spec, sensors=sensors, fixed_weights=spec.fixed_weights - set(kinds))


def _filtering(spec: ModelSpec) -> ModelSpec:
    return replace(spec, transition=UNKNOWN) if spec.transition is None else spec


def spec_of_table(
    source: Any,
    labels: Sequence[str],
    sensors: Sequence[str] | None,
    id_column: str | None,
    options: Options,
) -> ModelSpec:
    """The sensors that were named, or else every column that has no other use."""
    others = [*labels, *([id_column] if id_column else ())]
    header = header_of(source, [*others, *(sensors or ()), *options.time], options)
    used = {simplify(name) for name in (*others, *(options.time or ["time"]))}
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
    unfitted = {name: UnfittedSensor() for name in names}
    return ModelSpec(sensors=unfitted, transition=UNKNOWN, actions=actions)


def read(
    data: Any, spec: ModelSpec, options: Options, report: Report, labels: Sequence[str] = ()
) -> tuple[ModelSpec, list[list[Readings]]]:
    """The spec, with what the data settles of its `objects`; and each recording's sequences.

    Those are as the fitted model will read them, but with symbols by name. Each object is one.
    """
    inputs = spec.without_numbers().inputs
    for name, sensor in inputs.sensors.items():
        if isinstance(sensor.value_type, Gaussian) and may_be_infinite(sensor, np.empty(0)):
            raise ModelError(f"{name}: a Gaussian cannot read its infinite 'empty'; use 'bins'")
    recordings = read_each(data, inputs, options, labels)
    if spec.objects and spec.objects.expire is None:
        objects = _with_limits(spec.objects, list(chain(*recordings)))
        report(f"objects: expire {objects.expire:g}, most {objects.most:,}")
        spec = replace(spec, objects=objects)
    return spec, [[decoded(inputs, each) for each in each_object(own)] for own in recordings]


def _with_limits(objects: Objects, scenes: Sequence[Readings]) -> Objects:
    """An object outlasts the gaps between its readings, and there is room for twice as many."""
    steps, gaps, lifetimes = [np.zeros(0)], [np.zeros(1)], []
    for scene in scenes:
        assert scene.tracks and scene.tracks.readings.starts is not None
        times = np.arange(scene.count) if scene.ends is None else scene.ends / SECOND
        starts, own = scene.tracks.readings.starts, times[scene.tracks.steps]
        seen = np.flatnonzero(scene.tracks.seen)
        steps.append(np.diff(times))
        gaps.append(np.diff(own[seen])[~np.isin(seen[1:], starts)])
        lifetimes.append((np.sort(own[starts]), np.sort(own[np.append(starts, 0)[1:] - 1])))
    usual = float(np.median(every)) if len(every := np.concatenate(steps)) else 1.0
    wanted = min(max(1.5 * np.concatenate(gaps).max(), 5 * usual), 100 * usual)
    unit = 10.0 ** math.floor(math.log10(wanted))
    expire = float(f"{math.ceil(wanted / unit - 1e-3) * unit:.1g}")
    alive = max(
        (np.arange(len(firsts)) + 1 - lasts.searchsorted(firsts - expire)).max(initial=0)
        for firsts, lasts in lifetimes
    )
    return replace(objects, expire=expire, most=min(max(objects.most, 2 * int(alive)), MAX_OBJECTS))


def names_in_use(spec: ModelSpec, source: Any, labels: Sequence[str], options: Options) -> set[str]:
    """The model's channels, and all the columns of its data, even those that it does not read."""
    names = {*spec.inputs.channels, *labels}
    with suppress(DataError):  # a bag has no columns, and a table need not have a header
        names.update(header_of(source, labels or list(spec.sensors), options))
    return names


def without_ignored_columns(
    spec: ModelSpec,
    dataset: TrainingSet,
    report: Report,
    named: Sequence[str],
) -> ModelSpec:
    """Leave out the columns that would only mislead, unless the user named them."""
    sensors, action = dict(spec.sensors), spec.actions
    for name in spec.sensors:
        column, alone = dataset.column(name), len(spec.sensors) == 1
        values, sequences = column.values, dataset.starts.searchsorted(column.at(), "right")
        if name.lower() == "id" and not spec.objects and 2 * len(set(values)) < len(values):
            report(f"if {name} names tracked objects, give --id {name}")
        if name in named:
            continue
        if reason := why_ignored(name, values, alone=alone, sequences=sequences):
            report(f"left out {name}: {reason}")
            del sensors[name]
    if not sensors:
        raise DataError("no column is left to use as a sensor; name them with --sensors")
    taken = dataset.column(ACTION).values
    is_numeric = not len(taken) or column_type(taken) == "number"
    if action and is_numeric and len(set(taken.tolist())) != 1:
        report(f"left out {ACTION}: it holds no symbols; a number needs 'bins' in a skeleton")
        action = None
    return replace(spec, sensors=sensors, actions=action)


def without_label(spec: ModelSpec, labels: Sequence[str], report: Report) -> ModelSpec:
    """A skeleton may list the label among its sensors, and would learn it from itself."""
    own = [
        name for name, each in spec.sensors.items() if any(_reads(name, each, n) for n in labels)
    ]
    return _without(spec, own, "it is the label", report)


def without_history(spec: ModelSpec, report: Report) -> ModelSpec:
    own = [name for name in spec.sensors if name in spec.inputs.values.with_past]
    return _without(spec, own, "it uses 'last'", report)


def _reads(name: str, sensor: BaseSensor, label: str) -> bool:
    topic, _, path = label.partition(":")
    if (source := sensor.source) and source.topic.strip("/") == topic.strip("/"):
        return source.path == (path or "data")
    return simplify(sensor.column or name) == simplify(label)


def _without(spec: ModelSpec, names: Sequence[str], reason: str, report: Report) -> ModelSpec:
    for name in names:
        report(f"left out {name}: {reason}")
    if not (kept := [name for name in spec.sensors if name not in names]):
        raise DataError(f"no sensor is left without {listing(names)}: {reason}")
    return spec.only(kept)


_WHOLE_NUMBER = re.compile(r"\s*[-+]?\d+(\.0*)?\s*")


def kind_for(sensor: BaseSensor, values: Array, *, codes: bool) -> type[Kind] | None:
    """None is a number, for which either bins or a Gaussian will do.

    With `codes`, a few whole numbers are symbols. Any other is then set aside when it comes.
    """
    reduced = sensor.source and sensor.source.reduce
    truths = isinstance(values[0], bool | np.bool_) and sensor.per_step == "all"
    if sensor.value or sensor.per_step in STATISTICS or (reduced and not truths):
        return None  # a count or a mean can always take a value that it has not yet
    found = column_type(values)
    if found == "categorical" and sensor.per_step == "hold":  # it must be read as it was just now
        return None if UNDECLARED.as_symbols(values) is None else Categorical
    if found == "number" or (found == "categorical" and not codes and _are_numerals(values)):
        return None
    return KINDS[found]


def _are_numerals(values: Array) -> bool:
    """Whether most are whole numbers that are written in digits, and so not true or false."""
    distinct, index = factorise(values)
    in_digits = np.array([bool(_WHOLE_NUMBER.fullmatch(text_of(each))) for each in distinct])
    return bool(in_digits[index].mean() > 0.5)


def may_be_infinite(sensor: BaseSensor, values: Floats) -> bool:
    """Whether it has read an infinity, or will once a message leaves it its `empty`."""
    empty = sensor.source and sensor.source.empty
    return empty in (np.inf, -np.inf) or not np.isfinite(values).all()


def category_names(name: str, channel: Channel, values: Array) -> Names:
    """The symbols that it has read, and its `empty`, which the data need not show."""
    names = distinct_names([*values.tolist(), channel.source and channel.source.empty], name)
    if not names:
        raise DataError(f"{name}: the data has no reading of it")
    within(len(names), MAX_CATEGORIES, f"different values of {name!r}")
    return Labels(names)


def encoded(name: str, value_type: ValueType, column: Column) -> Column:
    own = encode_column(name, value_type, column.values)
    return Column(own.values, column.at()[own.at()])
