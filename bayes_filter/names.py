"""How data spells a name, a number or "no reading", and lists of names."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bayes_filter.errors import BadReading, ModelError, quote, unknown
from bayes_filter.frozen import lazy

_TRUTH = {"true": 1, "false": 0}
_ABSENT = {"na", "<na>", "n/a", "#n/a", "nan", "-nan", "none", "null", "-", "?"}
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def text_of(value: object) -> str:
    """A value as a label is written."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    return str(value)


def meaning(value: object) -> str | float:
    """What a value plainly means: `1`, `1.0`, `TRUE` and `true` all mean the same."""
    text = unicodedata.normalize("NFKC", text_of(value)).strip().casefold()
    if text in _TRUTH:
        return _TRUTH[text]
    if "_" not in text and len(text) < 300:
        if text.lstrip("+-").isdecimal():
            with suppress(ValueError):
                return int(text)
        with suppress(ValueError):
            return text if math.isnan(number := float(text.replace("−", "-"))) else number
    return text


def is_missing(value: Any) -> bool:
    """Whether there is no value at all: None, NaN, pandas' NA or NaT, or blank text."""
    if isinstance(value, str):
        return not value.strip()
    differs = value != value  # NaN and NaT differ from themselves, and NA answers with itself
    return value is None or differs is True or differs is np.True_ or str(differs) == "<NA>"


def is_absent(value: object) -> bool:
    """Whether a value is missing, or is one of the usual ways to write "no reading"."""
    return is_missing(value) or str(value).strip().casefold() in _ABSENT


def number_of(value: Any) -> float | None:
    """A reading as a number, or None if it is absent."""
    if isinstance(value, float | int):
        try:
            return float(value) if value == value else None
        except OverflowError:
            raise BadReading("the number is too large") from None
    if isinstance(value, np.number | np.bool_):
        return number_of(value.item())
    if is_absent(value):
        return None
    if isinstance(number := meaning(value), str):
        raise BadReading(f"{quote(value)} is not a number")
    return float(number)


def as_cell(label: str) -> str:
    """A label for a CSV file, with the apostrophe that stops a spreadsheet from running it."""
    return f"'{label}" if _FORMULA.match(label) and isinstance(meaning(label), str) else label


def from_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


class Names(Sequence[str]):
    """A sequence of labels that equals a list or tuple of the same."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Names | list | tuple) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self)) if len(self) <= 100 else f"[{self[0]!r}, …, {self[-1]!r}]"

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self._name(number) for number in range(len(self))[index]]
        return self._name(range(len(self))[index])

    def _name(self, index: int) -> str:
        raise NotImplementedError

    def find(self, value: object) -> int | None:
        """The place of the label that a value means, if there is one."""
        raise NotImplementedError

    def place(self, value: object, what: str = "state") -> int:
        if (index := self.find(value)) is None:
            raise ModelError(unknown(what, value, self))
        return index

    def written(self) -> list[str] | int:
        """As a model file gives them."""
        return list(self)


class Numbered(Names):
    """0, 1, 2, …: too many to name."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __len__(self) -> int:
        return self._count

    def _name(self, index: int) -> str:
        return str(index)

    def find(self, value: object) -> int | None:
        number = meaning(value)
        if isinstance(number, str) or not 0 <= number < self._count or number % 1:
            return None
        return int(number)

    def written(self) -> int:
        return self._count


class Labels(Names):
    def __init__(self, labels: Iterable[object]) -> None:
        self._labels = [text_of(label) for label in labels]
        self._written = {label: index for index, label in enumerate(self._labels)}
        if not self._labels or "" in self._written:
            raise ModelError("a name is missing")
        if len(self._written) < len(self._labels):
            raise ModelError(f"{quote(Counter(self._labels).most_common(1)[0][0])} is listed twice")

    def __len__(self) -> int:
        return len(self._labels)

    def _name(self, index: int) -> str:
        return self._labels[index]

    @lazy
    def _meant(self) -> dict[str | float, int]:
        """Meanings that point to one label only."""
        pairs = {(meaning(label), index) for index, label in enumerate(self._labels)}
        # A message's float32 0.1 is not a float64's.
        pairs |= {
            (float(np.float32(meant)), index)
            for meant, index in pairs
            if isinstance(meant, float) and abs(meant) < 1e38
        }
        counts = Counter(meant for meant, _ in pairs)
        return {meant: index for meant, index in pairs if counts[meant] == 1}

    def find(self, value: object) -> int | None:
        if isinstance(value, int | float) and value in self._meant:
            return self._meant[value]
        if (text := text_of(value)) in self._written:
            return self._written[text]
        return self._meant.get(meaning(from_cell(text)))


def names(labels: Iterable[object] | int) -> Names:
    if isinstance(labels, Names):
        return labels
    return Numbered(labels) if isinstance(labels, int) else Labels(labels)
