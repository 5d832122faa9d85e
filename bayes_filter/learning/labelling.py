"""Labels as the data spells them -> states."""

import unicodedata
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bayes_filter.arrays import Bools, Ints
from bayes_filter.errors import DataError, listing, quote, unknown, within
from bayes_filter.labels import from_cell, is_absent, meaning, text_of
from bayes_filter.model.readings import Column, Readings
from bayes_filter.names import Labels, Names
from bayes_filter.sensors import factorise

MAX_LABELS = 1000  # that differ, and so states that can be fitted or scored
_BREAK = 3  # a gap this many times the usual is a break in the recording

Groups = Mapping[Any, Iterable[Any]]  # state -> the labels that mean it


def is_blank(value: object) -> bool:
    """Absent, but for the word "none", which among names is likelier to be one of them."""
    return is_absent(value) and not (isinstance(value, str) and meaning(value) == "none")


def distinct_names(values: Iterable[object], subject: str) -> list[str]:
    """One name for each thing that the values mean, sorted: numbers first, by size."""
    names: dict[str | float, str] = {}
    for value in dict.fromkeys(values):
        if is_blank(value):
            continue
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        name = from_cell(unicodedata.normalize("NFC", text_of(value)).strip())
        if (first := names.setdefault(meaning(name), name)) != name:
            problem = f"{quote(name)} is taken to be {quote(first)}"
            warnings.warn(f"{subject}: {problem}", stacklevel=2)
    return [names[key] for key in sorted(names, key=lambda key: (isinstance(key, str), key))]


def find_states(sequences: Sequence[Readings]) -> Names:
    values = (value for each in sequences if each.labels for value in each.labels.values.tolist())
    if not (names := distinct_names(values, "label")):
        raise DataError("no row has a label")
    within(len(names), MAX_LABELS, "different labels, each of which would be a state,")
    return Labels(names)


def true_states(
    sequences: Sequence[Readings], states: Names, groups: Groups | None = None
) -> list[Column]:
    """For each sequence, each labelled row's state, and its step."""
    members = [
        (label, states.place(state))
        for state, labels in (groups or {}).items()
        for label in ([labels] if isinstance(labels, str | int | float) else labels)
    ]
    grouped = Labels(label for label, _ in members) if members else None

    def place(label: object) -> int:
        if grouped and (member := grouped.find(label)) is not None:
            return members[member][1]
        if (state := states.find(label)) is not None:
            return state
        if is_blank(label):
            return -1
        raise DataError(f"{unknown('label', label, states)}; or group labels with --states")

    columns = []
    for readings in sequences:
        labels = readings.labels or Column(np.empty(0, object))
        distinct, index = factorise(labels.values.tolist())
        places = np.array([place(label) for label in distinct], np.int64)[index]
        columns.append(Column(places, labels.steps).only(places >= 0))
    if not any(len(column.values) for column in columns):
        raise DataError(f"no row has a label; the states are {listing(states)}")
    return columns


def in_each_step(readings: Readings, labels: Column) -> Ints:
    """The last of each step's numbered `labels`, or -1 where it has none.

    A step that has no row or message, and only holds a reading, holds the label too.
    """
    found = np.full(readings.count, -1)
    found[labels.at()] = labels.values
    if readings.shown is None:
        return found
    latest = readings.shown.searchsorted(np.arange(readings.count), "right") - 1
    return found[readings.shown[latest]]


def unbroken(gaps: Ints) -> Bools:
    """Which gaps between labelled steps are short enough to be no break in the recording."""
    return gaps <= _BREAK * (np.median(gaps) if len(gaps) else 0)
