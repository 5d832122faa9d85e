"""The kinds that a model file can hold, and that `fit` can be asked for."""

from typing import TypeVar

from bayes_filter.entries import Schema
from bayes_filter.sensors.binned import Binned
from bayes_filter.sensors.categorical import Categorical
from bayes_filter.sensors.gaussian import Gaussian
from bayes_filter.sensors.history import History
from bayes_filter.sensors.kind import Kind
from bayes_filter.sensors.scores import Scores
from bayes_filter.sensors.text import Text

_BUILT_IN: list[type[Kind]] = [Categorical, Binned, Gaussian, Text, Scores, History]

KINDS = {kind.name: kind for kind in _BUILT_IN}

_Class = TypeVar("_Class", bound=type[Kind])


def register(kind: _Class) -> _Class:
    """Make a subclass of `Kind` known by its `name`. It can be used as a decorator."""
    KINDS[kind.name] = kind
    return kind


def marks() -> dict[str, type[Kind]]:
    """The keys that mark a sensor's entry as one kind or another."""
    return {key: kind for kind in KINDS.values() for key in kind.keys or [kind.name]}


def kind_schemas() -> Schema:
    """Every key that a kind reads, with its JSON Schema."""
    unchecked: Schema = {key: {} for key in marks()}
    return unchecked | {key: own for kind in KINDS.values() for key, own in kind.schema.items()}
