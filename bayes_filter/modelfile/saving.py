"""A Model -> the model file."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from bayes_filter import probabilities
from bayes_filter.arrays import Floats
from bayes_filter.entries import Entry, Tree
from bayes_filter.errors import BayesFilterError, ModelError
from bayes_filter.files import replacing
from bayes_filter.model.channels import Actions, Channel, Sensor
from bayes_filter.model.inputs import Objects
from bayes_filter.model.model import Model
from bayes_filter.model.spec import Decision
from bayes_filter.modelfile import document, loading
from bayes_filter.modelfile.channels import options_entry
from bayes_filter.modelfile.document import FlowMapping, Remark
from bayes_filter.names import Names, Numbered
from bayes_filter.sensors.registry import kind_schemas

_MOST_NAMED = 8  # with more states, a full row of T is a list
_WHERE_TOPICS_GO = {
    "topic": Remark("TOPIC"),
    "type": Remark("PACKAGE/msg/TYPE"),
    "field": Remark("data"),
}
_HEADER = """\
# To run this on a robot, fill in each sensor's topic, type and field. With several topics,
# also say what advances time by one step: 'period: SECONDS' or 'trigger: SENSOR'.
"""


def save(
    model: Model, path: str | os.PathLike[str], *, like: str | os.PathLike[str] | None = None
) -> None:
    """Write a model file, whole or not at all.

    With `like`, it is that file with the model's numbers: all else stays, comments included.
    """
    text = as_text(model, like)
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def as_text(model: Model, like: str | os.PathLike[str] | None = None) -> str:
    """A model file that is known to load."""
    text = _text(model, None if like is None else loading.read(like))
    try:
        loading.build(loading.validated(document.parse(text.encode(), Path("the model file"))))
    except BayesFilterError as error:
        raise ModelError(f"cannot write this model as a file: {error.cause}") from error
    return text


def _text(model: Model, like: Entry | None) -> str:
    states = model.states
    if like is not None and "variables" in like:
        raise like["variables"].error("cannot write a model's numbers back into 'variables'")
    tree = _settings(model, states) if like is None else document.tree_of(like)
    numbers: Tree = {"states": states.written(), "prior": _row(model.prior, states)}
    if model.transition is not None:
        numbers["transition"] = _transition(model.transition, states)
    if model.period is not None:
        numbers["period"] = float(model.period)
        tree.pop("trigger", None)
    if model.trigger is not None:
        numbers["trigger"] = model.trigger
    for key, usual in ("evidence_weight", 1), ("forget", 0):
        if getattr(model, key) != usual or key in tree:
            numbers[key] = float(getattr(model, key))
    if model.objects:
        defaults = asdict(Objects(model.objects.expire))
        given = {
            k: v for k, v in asdict(model.objects).items() if k == "expire" or v != defaults[k]
        }
        numbers["objects"] = FlowMapping({**tree.get("objects", {}), **given})
    if model.signals:
        written = tree.get("signals", {})
        numbers["signals"] = {
            name: _options(written.get(name, {}), signal, "latest")
            for name, signal in model.signals.items()
        }
    tree = _merged(tree, numbers, replaced={"dwell", "transition", "signals"})

    written = tree.get("sensors", {})
    tree["sensors"] = {
        name: _sensor(_options(written.get(name, {}), sensor, "all"), sensor, states)
        for name, sensor in model.sensors.items()
    }
    if model.actions:
        tree["actions"] = _actions(tree.get("actions", {}), model.actions, states)
    if like is not None or model.inputs.topics:
        return document.write(tree, like)
    for group in tree.get("signals", {}), tree["sensors"]:
        group |= {n: _WHERE_TOPICS_GO | each for n, each in group.items() if "value" not in each}
    if model.actions:
        tree["actions"] = _WHERE_TOPICS_GO | tree["actions"]
    return _HEADER + "\n" + document.write(tree)


def _merged(tree: Mapping[str, Any], numbers: Tree, replaced: Collection[str]) -> Tree:
    """`numbers` take their keys' places; new ones go before the sensors, or else at the end."""
    merged: Tree = {}
    for key, value in tree.items():
        if key == "dwell" and "transition" in numbers:
            merged["transition"] = None
        if key in ("signals", "sensors", "actions", "decisions"):
            merged |= {new: None for new in numbers if new not in tree}
        if key in numbers or key not in replaced:
            merged[key] = value
    return merged | numbers


def _settings(model: Model, states: Names) -> Tree:
    """All that a model's file holds besides its numbers."""
    tree: Tree = {"states": None, "sensors": {}}
    if model.actions:
        tree["actions"] = {}
    if model.decisions:
        tree["decisions"] = {n: _decision(each, states) for n, each in model.decisions.items()}
    return tree


def _options(written: Tree, channel: Channel, usual_per_step: str | None) -> Tree:
    """How a channel is read: as the user wrote it, unless it has since been given a topic."""
    if written and ("topic" in written or not channel.source):
        return written
    return options_entry(channel, usual_per_step) | written


def _sensor(entry: Tree, sensor: Sensor, states: Names) -> Tree:
    numbers = {key: _compact(part) for key, part in sensor.kind.to_entry(states).items()}
    if "key" in entry:  # the messages name the states
        numbers = {"key": entry["key"], **{k: v for k, v in numbers.items() if k != "scores"}}
    if sensor.weight != 1 or "weight" in entry:
        numbers = {"weight": float(sensor.weight), **numbers}
    return _merged(entry, numbers, replaced=kind_schemas())


def _compact(part: Any) -> Any:
    """With braces around each mapping that holds only single values."""
    if not isinstance(part, dict):
        return part
    if any(isinstance(each, dict | list) for each in part.values()):
        return {key: _compact(each) for key, each in part.items()}
    return FlowMapping(part)


def _actions(entry: Tree, actions: Actions, states: Names) -> Tree:
    numbers: Tree = {} if actions.bins is None else {"bins": list(map(float, actions.bins))}
    if actions.bins is None or not isinstance(actions.values, Numbered):
        numbers["values"] = actions.values.written()
    numbers["transition"] = {
        action: _transition(table, states) for action, table in actions.transitions.items()
    }
    entry = _options(entry, actions, usual_per_step=None)
    return _merged(entry, numbers, replaced=("values", "bins"))


def _row(values: Floats, states: Sequence[str]) -> list[float] | FlowMapping:
    places = np.flatnonzero(values)
    if len(places) > _MOST_NAMED and 2 * len(places) > len(states):
        return list(values)
    return FlowMapping({states[place]: values[place] for place in places.tolist()})


def _transition(matrix: Any, states: Sequence[str]) -> Tree | str:
    if probabilities.is_identity(matrix):
        return "identity"
    if isinstance(matrix, np.ndarray):
        return {state: _row(row, states) for state, row in zip(states, matrix, strict=True)}
    rows: Tree = {state: FlowMapping() for state in states}
    entries = matrix.tocoo()
    for row, column, value in zip(entries.row, entries.col, entries.data, strict=True):
        rows[states[row]][states[column]] = value
    return rows


def _decision(decision: Decision, states: Names) -> Tree:
    entry = {
        "states": [states[place] for place in decision.states],
        "enter": float(decision.enter),
        "exit": float(decision.exit),
        "follow_silence": decision.follow_silence or None,
        "when_stale": decision.when_stale,
        "over": None if decision.over == "any" else decision.over,
    }
    return {key: value for key, value in entry.items() if value is not None}
