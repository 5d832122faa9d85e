"""The names of states, or of a sensor's values, in order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bayes_filter.errors import ModelError, quote, unknown
from bayes_filter.labels import from_cell, meaning, text_of
from bayes_filter.lazy import lazy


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
