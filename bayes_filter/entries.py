"""A model file's content, as a tree whose entries keep their text and know their line.

Also the pieces of JSON Schema that say which entries are allowed.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bayes_filter.errors import BayesFilterError, ModelError, quote, within
from bayes_filter.names import Names, names
from bayes_filter.probabilities import MAX_STATES

Schema = dict[str, Any]
Tree = dict[str, Any]  # entries on their way to a file: mappings, lists, text and numbers

_DECIMAL = r"[-+]?(?:\.[0-9]+|[0-9]+\.?[0-9]*)(?:[eE][-+]?[0-9]+)?"
_SHORT_DECIMAL = re.compile(r"[0-9]{1,30}(?:\.[0-9]{1,30})?")  # as nearly all of a large table are
_NUMBER = re.compile(rf"({_DECIMAL})(?:\s*/\s*({_DECIMAL}))?")
_WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
    **dict.fromkeys([".inf", ".Inf", ".INF", "+.inf"], math.inf),
    **dict.fromkeys(["-.inf", "-.Inf", "-.INF"], -math.inf),
}


class Entry:
    """A scalar's text, a list of entries, or a mapping of them."""

    __slots__ = ("content", "depth", "line", "path", "quoted", "size")

    def __init__(self, content: Any, path: Path, line: int) -> None:
        self.content, self.path, self.line = content, path, line
        self.size = self.depth = 1
        self.quoted = False

    def __contains__(self, key: str) -> bool:
        return key in self.mapping

    def __getitem__(self, key: str) -> Entry:
        if key not in self.mapping:
            raise self.error(f"{key!r} is missing")
        return self.mapping[key]

    @property
    def mapping(self) -> dict[str, Entry]:
        return self._as(dict, "a mapping")  # type: ignore[no-any-return]

    @property
    def items(self) -> list[Entry]:
        return self._as(list, "a list")  # type: ignore[no-any-return]

    @property
    def text(self) -> str:
        return self._as(str, "a single value")  # type: ignore[no-any-return]

    @property
    def texts(self) -> list[str]:
        """A list of labels. One alone needs no brackets."""
        return [self.text] if isinstance(self.content, str) else [item.text for item in self.items]

    @property
    def number(self) -> float:
        if isinstance(self.content, str) and _SHORT_DECIMAL.fullmatch(self.content):
            return float(self.content)
        if not isinstance(value := _scalar(self.text), float):
            hint = "; write decimals with a point" if "," in self.text else ""
            raise self.error(f"expected a number, but got {quote(self.text)}{hint}")
        return value

    @property
    def numbers(self) -> list[float]:
        return [item.number for item in self.items]

    @property
    def names(self) -> Names:
        """A list of labels, or how many there are."""
        with self.blame():
            if isinstance(self.content, list):
                return names(self.texts)
            within(count := int(self.number), MAX_STATES, "states")
            return names(count)

    def _as(self, kind: type, name: str) -> Any:
        if not isinstance(self.content, kind):
            found = {"dict": "a mapping", "list": "a list"}.get(type(self.content).__name__)
            raise self.error(f"expected {name}, but got {found or quote(self.content)}")
        return self.content

    def plain(self, depth: int) -> Any:
        """As JSON would hold it, down to this depth."""
        if isinstance(self.content, str):
            value = _scalar(self.content)
            return int(value) if isinstance(value, float) and value.is_integer() else value
        if isinstance(self.content, list):
            return [item.plain(depth - 1) for item in self.content] if depth else []
        return {key: item.plain(depth - 1) for key, item in self.content.items()} if depth else {}

    def follow(self, path: Iterable[str | int]) -> Entry:
        """The entry that a path leads to, or the last one on the way there."""
        entry = self
        for key in path:
            if isinstance(entry.content, str):
                break
            try:
                entry = entry.content[key]
            except (KeyError, IndexError, TypeError):
                break
        return entry

    def dismantle(self) -> None:
        """Free all that it holds, one entry at a time.

        Python frees a whole tree in one go, and no other thread runs until it is done.
        """
        content = self.content
        while content and not isinstance(content, str):
            entry = content.popitem()[1] if isinstance(content, dict) else content.pop()
            if not isinstance(entry.content, str):
                entry.dismantle()

    def error(self, message: str) -> ModelError:
        return ModelError(message).at(f"{self.path}:{self.line}")

    @contextmanager
    def blame(self, subject: str = "") -> Iterator[None]:
        """Give errors from inside a file and a line, if they have none yet."""
        try:
            yield
        except BayesFilterError as error:
            if error.place:
                raise
            entry = self.follow(getattr(error, "path", ()))
            raise type(error)(f"{subject}{error}").at(f"{self.path}:{entry.line}") from None


def _scalar(text: str) -> Any:
    """YAML 1.2's words and numbers, and fractions."""
    if text in _WORDS:
        return _WORDS[text]
    if (match := _NUMBER.fullmatch(text[:400])) and (divisor := float(match[2] or 1)):
        return float(match[1]) / divisor
    return text


def setting(types: str, description: str, **more: Any) -> Schema:
    """A key that holds any of these JSON types, such as "number string"."""
    return {"description": description, "type": types.split(), **more}


def choice(choices: Iterable[object], description: str) -> Schema:
    """A key that holds one of a few values."""
    return {"description": description, "enum": list(choices)}


def section(description: str, keys: Schema, **more: Any) -> Schema:
    """A mapping that holds no other keys than these."""
    return setting("object", description, properties=keys, additionalProperties=False, **more)
