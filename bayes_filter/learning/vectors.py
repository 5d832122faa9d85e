"""Feature vectors: an array in a message, with a sensor for each of its elements."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_filter.errors import BadReading, DataError, ModelError, quote, within
from bayes_filter.messages.fields import element_source, has_elements, value_reader
from bayes_filter.messages.source import Source
from bayes_filter.model.channels import BaseSensor, UnfittedSensor
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Readings
from bayes_filter.model.spec import ModelSpec
from bayes_filter.offline.bags.storage import is_bag
from bayes_filter.offline.options import Options, remapped
from bayes_filter.offline.recordings import header_of

if TYPE_CHECKING:
    from bayes_filter.offline.bags.bag import Bag

MAX_VECTOR_LENGTH = 2000
_PEEKED = 100  # messages, of which the longest sets the number of elements


def with_elements(skeleton: ModelSpec, data: Any, options: Options) -> ModelSpec:
    """Replace each sensor whose field holds several numbers by NAME_0, NAME_1 and so on.

    `data` shows how many there are: a bag by its messages, and a table by columns of those names.
    """
    candidates = {
        name: sensor
        for name, sensor in skeleton.sensors.items()
        if sensor.source and isinstance(sensor, UnfittedSensor)
    }
    if not candidates or isinstance(data, Readings):
        return skeleton
    if hasattr(data, "keys") or not is_bag(data):
        widths = _widths_in_table(candidates, data, options)
    else:
        widths = _widths_in_bag(candidates, Path(data), options)

    sensors: dict[str, BaseSensor] = {}
    fixed_weights, trigger = set(skeleton.fixed_weights), skeleton.trigger
    for name, sensor in skeleton.sensors.items():
        if not (widths.get(name) and sensor.source):
            sensors[name] = sensor
            continue
        within(widths[name], MAX_VECTOR_LENGTH, f"elements of {quote(name)}")
        for index in range(widths[name]):
            if (own := f"{name}_{index}") in skeleton.inputs.channels:
                raise ModelError(f"{quote(own)} is taken, so it cannot name an element of {name}")
            column = sensor.column and f"{sensor.column}_{index}"
            source = element_source(sensor.source, index)
            sensors[own] = replace(sensor, column=column, source=source)
            if name in fixed_weights:
                fixed_weights.add(own)
        if name == trigger:
            trigger = f"{name}_0"
    return replace(
        skeleton, sensors=sensors, trigger=trigger, fixed_weights=frozenset(fixed_weights)
    )


def wired(model: Model, array: Source) -> Model:
    """The model with its columns read from an array's elements, in order.

    Sensors that have a topic or a `value` already are left as they are.
    """
    groups: dict[str, dict[str, Any]] = {}
    index = count()
    for group, channels in ("signals", model.signals), ("sensors", model.sensors):
        groups[group] = dict(channels)
        for name, channel in channels.items():
            if channel.source or channel.value:
                continue
            try:
                channel.value_type.require_numbers()
            except ModelError as error:
                raise DataError(f"{name} cannot be an element of an array: {error}") from None
            groups[group][name] = replace(channel, source=element_source(array, next(index)))
    if not next(index):
        raise DataError(f"every sensor has a topic already, so none can read {array.topic}")
    return model.replace(**groups)


def _widths_in_table(
    sensors: Mapping[str, BaseSensor], data: Any, options: Options
) -> dict[str, int]:
    header = set(header_of(data, [], options))
    columns = {name: sensor.column or name for name, sensor in sensors.items()}
    return {
        name: len(list(takewhile(header.__contains__, (f"{column}_{n}" for n in count()))))
        for name, column in columns.items()
        if column not in header
    }


def _widths_in_bag(
    sensors: Mapping[str, BaseSensor], path: Path, options: Options
) -> dict[str, int]:
    from bayes_filter.offline.bags.bag import open_bag

    widths = {}
    with open_bag(path, options.types) as bag:
        for name, sensor in sensors.items():
            assert sensor.source
            # Whatever is wrong here is said better when the whole bag is read.
            with suppress(DataError, ModelError):
                topic = bag.find(remapped(sensor.source.topic, options.remap))
                widths[name] = max(_lengths(bag, topic, sensor.source), default=0)
    return widths


def _lengths(bag: Bag, topic: str, source: Source) -> Iterable[int]:
    """How many numbers the field holds in the topic's first messages, if it holds several."""
    from bayes_filter.offline.bags.message_types import describer

    bag.choose(topic, source.type)
    message_type, describe = bag.type_of(topic), describer(bag.store(topic).fielddefs)
    if has_elements(source, message_type, describe):
        read = value_reader(source, message_type, describe, vector=True)
        for _, _, message in islice(bag.messages([topic]), _PEEKED):
            with suppress(BadReading):
                if (values := read(message)) is not None:
                    yield int(np.size(values))
