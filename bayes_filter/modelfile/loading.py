"""The model file -> a Model."""

import os
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from bayes_filter import probabilities
from bayes_filter.arrays import Ints
from bayes_filter.errors import ModelError, within
from bayes_filter.files import find_installed
from bayes_filter.labels import Names
from bayes_filter.model.inputs import ACTION, Actions, nanoseconds
from bayes_filter.model.model import Decision, Model
from bayes_filter.model.variables import JointStates
from bayes_filter.modelfile import document, schema, tables
from bayes_filter.modelfile.document import Entry
from bayes_filter.modelfile.sensor_entries import channel_options, read_names, read_sensor


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model file. Errors give the file, the line and the cause."""
    return build(read(path))


def read(path: str | os.PathLike[str]) -> Entry:
    """A model file whose keys are in order, though it may lack its numbers."""
    root = document.read(locate(path))
    schema.validate(root)
    return root


def locate(path: str | os.PathLike[str]) -> Path:
    """A path, or a `package://PACKAGE/FILE` URL."""
    text = os.fspath(path)
    if not text.startswith("package://"):
        return Path(os.path.expanduser(text.removeprefix("file://")))  # noqa: PTH111
    if found := find_installed(text.removeprefix("package://")):
        return found
    raise ModelError(f"cannot find {text}; is its package built and sourced?")


def build(root: Entry) -> Model:
    with root.blame():
        states = _states(root)
        sensors = root["sensors"].mapping if "sensors" in root else {}
        decisions = root["decisions"].mapping if "decisions" in root else {}
        return Model(
            states,
            transition=_transition(root, states),
            prior=_prior(root, states),
            sensors={name: read_sensor(name, entry, states) for name, entry in sensors.items()},
            actions=_actions(root, states) if "actions" in root else None,
            period=root["period"].number if "period" in root else None,
            trigger=root["trigger"].text if "trigger" in root else None,
            decisions={name: read_decision(entry, states) for name, entry in decisions.items()},
        )


def channel_entry(root: Entry, name: str) -> Entry:
    """Where a sensor, or the actions, stand in the file."""
    return root["actions"] if name == ACTION and "actions" in root else root["sensors"][name]


def _states(root: Entry) -> Names:
    if "variables" not in root:
        return read_names(root["states"])
    for key in "states", "prior", "transition", "dwell":
        if key in root:
            raise root[key].error(f"with 'variables', there is no {key!r} at the top level")
    variables = root["variables"]
    with variables.blame():
        return JointStates({n: read_names(v["states"]) for n, v in variables.mapping.items()})


def _prior(root: Entry, states: Names) -> Any:
    if not isinstance(states, JointStates):
        return tables.vector(root["prior"], states, "prior") if "prior" in root else None
    priors = []
    for name, own in states.variables.items():
        prior = _prior(root["variables"][name], own)
        priors.append(np.full(len(own), 1 / len(own)) if prior is None else prior)
    return reduce(np.kron, priors)


def _transition(root: Entry, states: Names) -> Any:
    if isinstance(states, JointStates):
        if not any("transition" in entry for entry in root["variables"].mapping.values()):
            return None
        return _joint_transition(root["variables"], states, {})
    if "dwell" not in root:
        return _square(root["transition"], states) if "transition" in root else None
    if "transition" in root or "period" not in root:
        raise root["dwell"].error("'dwell' needs a 'period', and takes the place of 'transition'")
    period = nanoseconds(root["period"].number, "period") / 1e9
    seconds = np.array([row.number for _, row in tables.rows(root["dwell"], [states])])
    if not (seconds >= 1e-9).all():
        raise root["dwell"].error("each dwell time must be above 0")
    return probabilities.from_dwell(seconds, period)


def _square(entry: Entry, states: Names) -> Any:
    return tables.table(entry, [states], states, "state")


def _joint_transition(variables: Entry, states: JointStates, replaced: dict[str, Entry]) -> Any:
    factors = []
    for name, variable in variables.mapping.items():
        entry = replaced[name] if name in replaced else variable["transition"]
        own = "given" not in variable or entry.content == "identity"
        given = [name] if own else variable["given"].texts
        with variable.follow(["given"]).blame():
            axes = states.axes(given)
        factors.append((given, tables.table(entry, axes, states.variables[name], "state")))
    with variables.blame():
        return states.transition(factors)


def read_actions(entry: Entry, transitions: dict[str, Any]) -> Actions:
    """`transitions` holds a T for each action that has its own."""
    with entry.blame("actions: "):
        return Actions(
            transitions,
            values=read_names(entry["values"]) if "values" in entry else None,
            bins=[edge.number for edge in entry["bins"].items] if "bins" in entry else None,
            **channel_options(entry),
        )


def _actions(root: Entry, states: Names) -> Actions:
    entry = root["actions"]
    written = entry["transition"].content
    values = read_actions(entry, dict.fromkeys(written if isinstance(written, dict) else [])).values
    transitions, entries = {}, 0
    for place, table in tables.cells(entry["transition"], values, "action").items():
        if isinstance(states, JointStates):
            with table.blame():
                states.axes(list(table.mapping))
            matrix = _joint_transition(root["variables"], states, table.mapping)
        else:
            matrix = _square(table, states)
        transitions[values[place]] = matrix
        entries += matrix.size
        within(entries, probabilities.MAX_ENTRIES, "entries in the actions' transitions")
    return read_actions(entry, transitions)


def read_decision(entry: Entry, states: Names) -> Decision:
    with entry["states"].blame():
        places = _chosen(entry["states"], states)
    with entry.blame():
        flags = {
            key: entry[key].plain(0) for key in ("follow_silence", "when_stale") if key in entry
        }
        return Decision(places, entry["enter"].number, entry["exit"].number, **flags)


def _chosen(entry: Entry, states: Names) -> Ints:
    """Any of a list of states or `variable.state`s; or all of `{variable: states}`."""
    if not entry.content:
        raise ModelError("a decision needs at least one state")
    if not isinstance(states, JointStates):
        return np.unique([states.place(name) for name in entry.texts])

    def having(variable: str, values: list[str]) -> Any:
        own = states.axes([variable])[0]
        return np.isin(states.rows([variable]), [own.place(value) for value in values])

    if isinstance(entry.content, dict):
        masks = [having(variable, values.texts) for variable, values in entry.mapping.items()]
        return np.flatnonzero(np.all(masks, axis=0))
    chosen = np.zeros(len(states), bool)
    for name in entry.texts:
        variable, dot, value = name.partition(".")
        if (joint := states.find(name)) is not None:
            chosen[joint] = True
        elif dot:
            chosen |= having(variable, [value])
        else:
            raise ModelError(f"with 'variables', write {name!r} as VARIABLE.STATE")
    return np.flatnonzero(chosen)
