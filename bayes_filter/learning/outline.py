"""What is settled before fitting: by a model, a skeleton, or only a table's header."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayes_filter.errors import ModelError, quote, unknown
from bayes_filter.labels import Names
from bayes_filter.model.inputs import ACTION, Actions, Inputs, Sensor, nanoseconds
from bayes_filter.model.model import Decision, Model
from bayes_filter.modelfile import loading, saving
from bayes_filter.modelfile.document import Entry
from bayes_filter.modelfile.sensor_entries import channel_options, read_names, read_sensor
from bayes_filter.sensors import Gaussian, Kind, Scores, Unfitted

KINDS = ("auto", "categorical", "binned", "gaussian", "text", "multinomial", "bernoulli")
_TIMING = ("transition", "dwell", "period", "trigger", "actions")


@dataclass(frozen=True)
class Slot:
    """A sensor that is still to be fitted. None is left to the data."""

    sensor: Sensor = field(default_factory=lambda: Sensor(Unfitted()))
    kind: str = "auto"
    values: Names | None = None
    bins: list[float] | None = None
    weight: float | None = None
    fallback: Kind | None = None  # the numbers it has now, in case the data has no reading


@dataclass(frozen=True)
class Outline:
    slots: Mapping[str, Slot]
    states: Names | None = None
    period: float | None = None
    trigger: str | None = None
    action: Slot | None = None
    moves: str = "counted"  # or "identity", or "none" for a classifier
    root: Entry | None = None  # the file that it came from

    @property
    def inputs(self) -> Inputs:
        """Reads each channel's values as they are."""
        slots = {**self.slots, ACTION: self.action} if self.action else self.slots
        channels = {name: slot.sensor for name, slot in slots.items()}
        for name, slot in slots.items():
            if slot.kind == "gaussian":  # it reads a ranger's infinities as the limits
                channels[name] = replace(slot.sensor, kind=Gaussian([0.0], [1.0]))
        period = None if self.period is None else nanoseconds(self.period, "period")
        return Inputs(channels, period, self.trigger, self.action is not None)

    def decisions(self, states: Names) -> dict[str, Decision]:
        entries = self.root["decisions"].mapping if self.root and "decisions" in self.root else {}
        return {name: loading.read_decision(entry, states) for name, entry in entries.items()}

    def only(self, sensors: Sequence[str] | None) -> Outline:
        for name in sensors or ():
            if name not in self.slots:
                raise ModelError(unknown("sensor", name, self.slots))
        return replace(self, slots={name: self.slots[name] for name in sensors or self.slots})

    def with_period(self, period: float | None) -> Outline:
        if period is None:
            return self
        moves = "counted" if self.moves == "none" else self.moves
        return replace(self, period=period, trigger=None, moves=moves)

    def with_kinds(self, kinds: Mapping[str, str]) -> Outline:
        """Overrule these sensors' kinds, and forget their values, edges and weights."""
        slots = dict(self.slots)
        for name, kind in kinds.items():
            if name not in slots:
                raise ModelError(unknown("sensor", name, slots))
            if kind not in KINDS:
                raise ModelError(unknown("kind", kind, KINDS))
            slots[name] = Slot(replace(slots[name].sensor, kind=Unfitted(), weight=1.0), kind)
        return replace(self, slots=slots)


def read_outline(start: Model | str | os.PathLike[str]) -> Outline:
    root = saving.as_document(start) if isinstance(start, Model) else loading.read(start)
    if "variables" in root:
        raise root["variables"].error("fit does not learn 'variables'; list the joint 'states'")
    states = read_names(root["states"]) if "states" in root else None
    slots = {name: _slot(name, entry, states) for name, entry in root["sensors"].mapping.items()}
    moves = "counted"
    if root.follow(["transition"]).content == "identity":
        moves = "identity"
    elif all(slot.fallback for slot in slots.values()) and not any(key in root for key in _TIMING):
        moves = "none"
    outline = Outline(
        slots,
        states,
        period=root["period"].number if "period" in root else None,
        trigger=root["trigger"].text if "trigger" in root else None,
        action=_action(root["actions"]) if "actions" in root else None,
        moves=moves,
        root=root,
    )
    with root.blame():
        outline.inputs  # noqa: B018  # a slip in its timing is found before the data is read
    return outline


def _slot(name: str, entry: Entry, states: Names | None) -> Slot:
    fallback = None
    if "scores" in entry or "key" in entry:
        if states is None:
            raise entry.error(f"sensor {quote(name)}: scores need the 'states' to be listed")
        fallback = read_sensor(name, entry, states).kind
    elif states is not None:
        with suppress(ModelError):  # a skeleton has no numbers
            fallback = read_sensor(name, entry, states).kind
    with entry.blame(f"sensor {quote(name)}: "):
        reader = fallback if isinstance(fallback, Scores) else Unfitted()
        sensor = Sensor(reader, **channel_options(entry))
        return Slot(
            sensor,
            _kind(entry),
            values=read_names(entry["values"]) if "values" in entry else None,
            bins=[edge.number for edge in entry["bins"].items] or None if "bins" in entry else None,
            weight=sensor.weight if "weight" in entry else None,
            fallback=fallback,
        )


def _kind(entry: Entry) -> str:
    if "text" in entry:
        return entry["text"]["model"].text if "model" in entry["text"] else "text"
    keys = {"values": "categorical", "bins": "binned", "gaussian": "gaussian"}
    return next((kind for key, kind in keys.items() if key in entry), "auto")


def _action(entry: Entry) -> Slot:
    written = entry["transition"].content if "transition" in entry else None
    keys = list(written) if isinstance(written, dict) else []
    if not (keys or "values" in entry or "bins" in entry):
        with entry.blame("actions: "):
            return Slot(Sensor(Unfitted(), **channel_options(entry)))
    actions = loading.read_actions(entry, dict.fromkeys(keys))
    bins = getattr(actions.kind, "bins", None)
    sensor = replace(actions.sensor, kind=Unfitted())
    return Slot(sensor, values=actions.values, bins=None if bins is None else bins.tolist())


def make_actions(sensor: Sensor, values: Names, bins: Any, tables: Mapping[int, Any]) -> Actions:
    """Actions that are read as `sensor` is, with a T for each of these places in `values`."""
    return Actions(
        {values[place]: table for place, table in tables.items()},
        values=values,
        bins=None if bins is None else np.asarray(bins).tolist(),
        per_step=sensor.per_step,
        timeout=sensor.timeout,
        column=sensor.column,
        source=sensor.source,
    )


def with_transitions(actions: Actions | None, tables: Mapping[int, Any]) -> Actions | None:
    if actions is None:
        return None
    return make_actions(actions.sensor, actions.values, getattr(actions.kind, "bins", None), tables)
