"""How to read a recording."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bayes_filter.errors import DataError, listing
from bayes_filter.model.channels import SECOND
from bayes_filter.model.stamps import MAX_DELAY

Label = str | Sequence[str] | None  # the true state's columns, or a bag's `/topic[:field]`s
LabelSource = str | os.PathLike[str] | Iterable[Any]  # a file, or rows of (start, end, label)


@dataclass(frozen=True, kw_only=True)
class Options:
    rows: slice = field(default_factory=lambda: slice(None))  # of a table, or a bag's messages
    label: Label = None
    label_separator: str = "_"  # between the parts of a label that has several
    labels: LabelSource | None = None  # spans of time with their labels; or a list of files
    label_columns: Sequence[str | int] = ()  # their start, end and label, by name or number from 1
    label_times: str | None = None  # whether their h:mm:ss is `clock` or `elapsed`, if both fit
    by_time: bool = True  # False keeps each of a table's rows a step of its own
    needs_origin: bool = False  # whether seconds from its start are wanted, even without labels
    progress: bool = False

    # Tables
    time: Sequence[str] = ()  # the time's column, or the date's and the time's
    time_unit: str | None = None  # s, ms, us, ns or days, where the header does not say
    date_order: str | None = None  # dmy or mdy, where the dates do not settle it
    columns: Sequence[str] = ()  # the names, for a table with no header
    long: Sequence[str] = ()  # with a row per reading, the columns of its name and its value
    encoding: str = "utf-8-sig"
    decimal: str | None = None

    # Bags
    remap: Mapping[str, str] = field(default_factory=dict)  # the model's topic -> the bag's
    types: Sequence[Path] = ()  # .msg files, or folders that hold them
    max_delay: float = MAX_DELAY

    def __post_init__(self) -> None:
        """A list may be given as the command line takes it, and a path as text."""
        for name in "label_columns", "time", "columns", "long":
            if isinstance(text := getattr(self, name), str):
                object.__setattr__(self, name, text.split(","))
        types = [self.types] if isinstance(self.types, str | Path) else self.types
        object.__setattr__(self, "types", tuple(map(Path, types)))

    @property
    def label_names(self) -> list[str]:
        return label_names(self.label)

    @property
    def max_delay_ns(self) -> int:
        return round(self.max_delay * SECOND)


def label_names(label: Label) -> list[str]:
    return [label] if isinstance(label, str) else list(label or ())


def with_spans(options: Options | None, labels: LabelSource | None) -> Options:
    """The options for reading data that is labelled by spans of time, if `labels` gives any."""
    options = options or Options()
    return options if labels is None else replace(options, labels=labels)


def remapped(topic: str, remap: Mapping[str, str]) -> str:
    """A leading slash makes no difference."""
    return {old.lstrip("/"): new for old, new in remap.items()}.get(topic.lstrip("/"), topic)


def check_remap(remap: Mapping[str, str], topics: Collection[str]) -> None:
    """Refuse to remap any but these topics, as that is likely a slip."""
    read = {topic.lstrip("/") for topic in topics}
    if strays := [old for old in remap if old.lstrip("/") not in read]:
        raise DataError(f"cannot remap {listing(strays)}: the topics read are {listing(topics)}")
