"""A Model -> the model file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bayes_filter import probabilities
from bayes_filter.errors import BayesFilterError, ModelError
from bayes_filter.files import replacing
from bayes_filter.labels import Names, Numbered
from bayes_filter.model.inputs import Actions, Sensor
from bayes_filter.model.model import Decision, Model
from bayes_filter.modelfile import loading, writing
from bayes_filter.modelfile.document import Entry
from bayes_filter.modelfile.writing import Remark, Row
from bayes_filter.sensors import Binned, Categorical, Gaussian, Kind, Scores, Text

Tree = dict[str, Any]

_FITTED = {"values", "bins", "likelihood", "gaussian", "text", "scores", "weight"}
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
        loading.build(_parsed(text))
    except BayesFilterError as error:
        cause = re.sub(r"^.*?model\.yaml:\d+: ", "", str(error))  # a place that the user never sees
        raise ModelError(f"cannot write this model as a file: {cause}") from error
    return text


def as_document(model: Model) -> Entry:
    return _parsed(_text(model, None))


def _parsed(text: str) -> Entry:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.yaml")
        path.write_text(text, encoding="utf-8")
        return loading.read(path)


def _text(model: Model, like: Entry | None) -> str:
    if like is not None and "variables" in like:
        raise like["variables"].error("cannot write a model's numbers back into 'variables'")
    tree = _settings(model) if like is None else writing.tree_of(like)
    states = model.states
    numbers: Tree = {"states": _names(states), "prior": _row(model.prior, states)}
    if model.transition is not None:
        numbers["transition"] = _transition(model.transition, states)
    if model.period is not None:
        numbers["period"] = float(model.period)
        tree.pop("trigger", None)
    tree = _merged(tree, numbers, replaced={"dwell", "transition"})

    entries = tree.get("sensors", {})
    tree["sensors"] = {
        name: _sensor(entries.get(name) or _channel(sensor), sensor, states)
        for name, sensor in model.sensors.items()
    }
    if model.actions:
        tree["actions"] = _actions(tree.get("actions", {}), model.actions, states)
    if like is not None or model.inputs.topics:
        return writing.write(tree, like)
    tree["sensors"] = {name: _WHERE_TOPICS_GO | each for name, each in tree["sensors"].items()}
    if model.actions:
        tree["actions"] = _WHERE_TOPICS_GO | tree["actions"]
    return _HEADER + "\n" + writing.write(tree)


def _merged(tree: Mapping[str, Any], numbers: Tree, replaced: set[str]) -> Tree:
    """`numbers` take their keys' places; new ones go before the sensors, or else at the end."""
    merged: Tree = {}
    for key, value in tree.items():
        if key == "dwell" and "transition" in numbers:
            merged["transition"] = None
        if key in ("sensors", "actions", "decisions"):
            merged |= {new: None for new in numbers if new not in tree}
        if key in numbers or key not in replaced:
            merged[key] = value
    return merged | numbers


def _settings(model: Model) -> Tree:
    """All that a model's file holds besides its numbers."""
    tree: Tree = {"trigger": model.inputs.trigger} if model.inputs.trigger else {}
    tree = {"states": None, **tree, "sensors": {}}
    if model.actions:
        tree["actions"] = _channel(model.actions.sensor) | {
            "per_step": model.actions.sensor.per_step
        }
    if model.decisions:
        tree["decisions"] = {
            n: _decision(each, model.states) for n, each in model.decisions.items()
        }
    return tree


def _channel(sensor: Sensor) -> Tree:
    entry: Tree = {}
    if source := sensor.source:
        usual_path = "data" if source.sector is None else "ranges"
        entry = {
            "topic": source.topic,
            "type": source.type,
            "field": None if source.path == usual_path else source.path,
            "where": Row(source.where) or None,
            "sector": None if source.sector is None else list(source.sector),
            "frame": source.frame,
            "stamp": None if source.stamp == "header" else source.stamp,
            "reduce": source.reduce,
            "empty": source.empty,
            "key": source.key,
            "qos": Row(source.qos) or None,
        }
    per_step = None if sensor.per_step == "all" else sensor.per_step
    entry |= {"column": sensor.column, "per_step": per_step, "timeout": sensor.timeout}
    return {key: value for key, value in entry.items() if value is not None}


def _sensor(entry: Tree, sensor: Sensor, states: Names) -> Tree:
    numbers = {} if "key" in entry else _kind(sensor.kind, states)
    if sensor.weight != 1 or "weight" in entry:
        numbers = {"weight": float(sensor.weight), **numbers}
    return _merged(entry, numbers, _FITTED)


def _kind(kind: Kind, states: Names) -> Tree:
    def by_state(rows: Any) -> Tree:
        return dict(zip(states, rows, strict=True))

    if isinstance(kind, Categorical | Binned):
        return _columns(kind) | {"likelihood": by_state(kind.likelihood.tolist())}
    if isinstance(kind, Gaussian):
        moments = zip(kind.mean.tolist(), kind.std.tolist(), strict=True)
        return {"gaussian": by_state(Row(mean=mean, std=std) for mean, std in moments)}
    if isinstance(kind, Scores) and kind.rows is None:
        return {"scores": kind.elements}
    if not isinstance(kind, Text):
        raise ModelError(f"cannot write this {type(kind).__name__} sensor to a file")
    text: Tree = {"model": "multinomial", "smoothing": float(kind.smoothing)}
    if kind.documents is not None:
        text |= {"model": "bernoulli", "documents": Row(by_state(kind.documents.tolist()))}
    counts = [
        Row({kind.words[at]: row[at] for at in (-row).argsort(kind="stable") if row[at]})
        for row in kind.counts
    ]
    # A word that never came up still takes its share of the smoothing.
    counts[0] |= {kind.words[at]: 0 for at in np.flatnonzero(~kind.counts.any(axis=0))}
    return {"text": text | {"counts": by_state(counts)}}


def _columns(kind: Categorical | Binned) -> Tree:
    return (
        {"bins": kind.bins.tolist()}
        if isinstance(kind, Binned)
        else {"values": _names(kind.values)}
    )


def _actions(entry: Tree, actions: Actions, states: Names) -> Tree:
    numbers = _columns(actions.kind)
    if not isinstance(actions.values, Numbered):
        numbers["values"] = _names(actions.values)
    numbers["transition"] = {
        actions.values[place]: _transition(probabilities.transition(table, states).matrix, states)
        for place, table in actions.transitions.items()
    }
    return _merged(entry or _channel(actions.sensor), numbers, _FITTED)


def _names(names: Names) -> list[str] | int:
    return len(names) if isinstance(names, Numbered) else list(names)


def _row(values: Any, states: Sequence[str]) -> Any:
    places = np.flatnonzero(values)
    if len(places) > _MOST_NAMED and 2 * len(places) > len(states):
        return values.tolist()
    return Row({states[place]: values[place] for place in places.tolist()})


def _transition(matrix: Any, states: Sequence[str]) -> Any:
    if (matrix.diagonal() == 1).all() and len(matrix.nonzero()[0]) == len(states):
        return "identity"
    if isinstance(matrix, np.ndarray):
        return {state: _row(row, states) for state, row in zip(states, matrix, strict=True)}
    rows: Tree = {state: Row() for state in states}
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
    }
    return {key: value for key, value in entry.items() if value is not None}
