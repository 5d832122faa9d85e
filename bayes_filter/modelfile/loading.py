"""The model file -> a ModelSpec, or a Model."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from bayes_filter import probabilities
from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.entries import Entry
from bayes_filter.errors import ModelError, within
from bayes_filter.files import find_installed
from bayes_filter.model.channels import Actions, nanoseconds
from bayes_filter.model.inputs import ACTION, Objects
from bayes_filter.model.model import Model
from bayes_filter.model.spec import UNKNOWN, Decision, ModelSpec
from bayes_filter.model.variables import JointStates
from bayes_filter.modelfile import document, schema, tables
from bayes_filter.modelfile.channels import checked, read_options, read_sensor, read_signal
from bayes_filter.names import Names

ModelOrPath = Model | str | os.PathLike[str]

_NUMBERS = ("period", "evidence_weight", "forget")


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model file. Errors give the file, the line and the cause."""
    with opened(path) as root:
        return build(root)


def as_model(model: ModelOrPath) -> Model:
    return model if isinstance(model, Model) else load(model)


def load_skeleton(path: str | os.PathLike[str]) -> ModelSpec:
    """Read a model file that may lack its states and any of its numbers."""
    return read_spec(read(path), skeleton=True)


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[Entry]:
    """What `read` gives, for a while. Freeing it afterwards holds up no other thread."""
    root = read(path)
    try:
        yield root
    finally:
        root.dismantle()


def read(path: str | os.PathLike[str]) -> Entry:
    """A model file whose keys are in order, though it may lack its numbers."""
    return validated(document.read(locate(path)))


def validated(root: Entry) -> Entry:
    """Check its keys. A signal or a sensor that is only a name is given an empty mapping."""
    schema.validate(root)
    for entry in *_named(root, "signals").values(), *_named(root, "sensors").values():
        if isinstance(entry.content, str):
            entry.content = {}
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
        if "sensors" in root and "states" not in root and "variables" not in root:
            raise ModelError(
                "'states' is missing. If this is a skeleton, learn its states and numbers first: "
                "bayes-filter fit DATA --from SKELETON, with --label, --labels or --clusters"
            )
        return Model.of(read_spec(root))


def read_spec(root: Entry, *, skeleton: bool = False) -> ModelSpec:
    """In a `skeleton`, tables that cannot be read are taken to be still unknown."""
    with root.blame():
        stateless = skeleton and "states" not in root and "variables" not in root
        states = None if stateless else _states(root)

        def table(read: Callable[[Entry, Names], Any], unknown: Any) -> Any:
            try:
                return unknown if states is None else read(root, states)
            except ModelError:
                if skeleton:
                    return unknown
                raise

        entries = _named(root, "sensors")
        actions = _bare_actions(root["actions"]) if "actions" in root else None
        spec = ModelSpec(
            states,
            transition=table(_transition, _unknown_transition(root)),
            prior=table(_prior, None),
            sensors={n: read_sensor(n, e, states, skeleton=skeleton) for n, e in entries.items()},
            signals={n: read_signal(n, e) for n, e in _named(root, "signals").items()},
            actions=actions and table(_actions, actions),
            trigger=root["trigger"].text if "trigger" in root else None,
            decisions={n: _decision(e, states) for n, e in _named(root, "decisions").items()},
            objects=_objects(root["objects"]) if "objects" in root else None,
            fixed_weights=frozenset(name for name, entry in entries.items() if "weight" in entry),
            **{key: root[key].number for key in _NUMBERS if key in root},
        )
        spec.inputs  # noqa: B018  # so that a slip there is given its line
        return spec


def channel_entry(root: Entry, name: str) -> Entry:
    """Where a sensor, a signal or the actions stand in the file."""
    if name == ACTION and "actions" in root:
        return root["actions"]
    return root["signals" if name in _named(root, "signals") else "sensors"][name]


def _named(root: Entry, key: str) -> dict[str, Entry]:
    return root[key].mapping if key in root else {}


def _states(root: Entry) -> Names:
    if "variables" not in root:
        return root["states"].names
    for key in "states", "prior", "transition", "dwell":
        if key in root:
            raise root[key].error(f"with 'variables', there is no {key!r} at the top level")
    variables = root["variables"]
    with variables.blame():
        return JointStates({n: v["states"].names for n, v in variables.mapping.items()})


def _prior(root: Entry, states: Names) -> Floats | None:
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


def _unknown_transition(root: Entry) -> str | None:
    if root.follow(["transition"]).content == "identity":
        return "identity"
    return UNKNOWN if "transition" in root or "dwell" in root else None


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


def _bare_actions(entry: Entry) -> Actions:
    """The actions, as yet with no tables."""
    written = entry["transition"].content if "transition" in entry else None
    with entry.blame("actions: "):
        actions = Actions(
            dict.fromkeys(written if isinstance(written, dict) else []),
            values=entry["values"].names if "values" in entry else None,
            bins=entry["bins"].numbers if "bins" in entry else None,
            **read_options(entry),
        )
        checked(actions)
        return actions.with_transitions({})


def _actions(root: Entry, states: Names) -> Actions:
    entry = root["actions"]
    if not (actions := _bare_actions(entry)).values:
        raise entry.error("actions: name them in 'values' or in 'transition', or give 'bins'")
    transitions, entries = {}, 0
    for place, table in tables.cells(entry["transition"], actions.values, "action").items():
        if isinstance(states, JointStates):
            with table.blame():
                states.axes(list(table.mapping))
            matrix = _joint_transition(root["variables"], states, table.mapping)
        else:
            matrix = _square(table, states)
        transitions[place] = matrix
        entries += matrix.size
        within(entries, probabilities.MAX_ENTRIES, "entries in the actions' transitions")
    return actions.with_transitions(transitions)


def _objects(entry: Entry) -> Objects:
    options: dict[str, Any] = {"most": int(entry["most"].number)} if "most" in entry else {}
    options |= {"column": entry["column"].text} if "column" in entry else {}
    with entry.blame():
        return Objects(entry["expire"].number, **options)


def _decision(entry: Entry, states: Names | None) -> Decision:
    with entry["states"].blame():
        chosen = entry["states"].texts if states is None else _chosen(entry["states"], states)
    with entry.blame():
        keys = "follow_silence", "when_stale", "over"
        flags = {key: entry[key].plain(0) for key in keys if key in entry}
        return Decision(chosen, entry["enter"].number, entry["exit"].number, **flags)


def _chosen(entry: Entry, states: Names) -> Ints:
    """Any of a list of states or `variable.state`s; or all of `{variable: states}`."""
    if not entry.content:
        raise ModelError("a decision needs at least one state")
    if not isinstance(states, JointStates):
        return np.unique([states.place(name) for name in entry.texts])

    def having(variable: str, values: list[str]) -> Bools:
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
