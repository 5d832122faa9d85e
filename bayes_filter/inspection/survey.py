"""What `inspect` finds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bayes_filter.arrays import Array
from bayes_filter.labels import is_absent, text_of
from bayes_filter.learning.sorts import numbers_in, sort_of
from bayes_filter.learning.strays import why_stray
from bayes_filter.signals import Source


@dataclass(frozen=True)
class Field:
    """A table's column, or one reading that a topic's messages give."""

    name: str
    count: int  # readings, among the rows or messages that were read
    range: tuple[float, float] | None = None  # of measurements
    values: Mapping[str, int] = field(default_factory=dict)  # of anything else, commonest first
    unfit: str | None = None  # why it would make no sensor, though it may vary
    source: Source | None = None  # how a model reads it from a topic

    @property
    def varies(self) -> bool:
        return self.range[0] < self.range[1] if self.range else len(self.values) > 1


@dataclass(frozen=True)
class Topic:
    """A topic's messages of one type; or a table's rows, with no name or type."""

    name: str
    type: str
    count: int
    rate: float | None = None  # in a second
    # What times it: `recorder`, `/clock`, `other` or `unstamped`; or a table's column.
    clock: str | None = None
    fields: list[Field] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what stands in the way of using it


@dataclass(frozen=True)
class Survey:
    path: Path
    topics: list[Topic]
    start: float | None = None  # seconds; in a bag, by the recorder's clock
    duration: float | None = None
    sample: int | None = None  # the number of messages that were read, if it was not all

    def skeleton(self) -> str:
        """The text of a model file with no numbers, and a sensor for each field that varies."""
        from bayes_filter.inspection.skeleton import skeleton

        return skeleton(self)


def summarise(name: str, values: Array, **known: Any) -> Field:
    """`values` are floats or objects, in order of time. `known` overrules what they suggest."""
    if values.dtype == float:
        values = values[~np.isnan(values)]
    if not len(values):
        return Field(name, 0, **known)
    known = {"unfit": why_stray(name, values)} | known
    if sort_of(values) == "number":
        if values.dtype != float:  # The odd word among numbers, such as `ovf`, is a fault.
            values = numbers_in(values)
            values = values[~np.isnan(values)]
        return Field(name, len(values), (values.min().item(), values.max().item()), **known)
    counts: Counter[str] = Counter()
    for value, count in Counter(values.tolist()).items():
        if not is_absent(value):
            is_whole = isinstance(value, float) and value.is_integer()
            counts[text_of(int(value) if is_whole else value)] += count
    return Field(name, counts.total(), None, dict(counts.most_common()), **known)
