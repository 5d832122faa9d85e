"""A YAML file as a tree whose entries keep their text and know their line."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from bayes_filter.errors import BayesFilterError, LimitError, ModelError, quote, within

MAX_BYTES = 32_000_000
MAX_DEPTH = 40
MAX_VALUES = 2_000_000  # with every alias written out

_DECIMAL = r"[-+]?(?:\.[0-9]+|[0-9]+\.?[0-9]*)(?:[eE][-+]?[0-9]+)?"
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
        if not isinstance(value := _scalar(self.text), float):
            hint = "; write decimals with a point" if "," in self.text else ""
            raise self.error(f"expected a number, but got {quote(self.text)}{hint}")
        return value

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

    def error(self, message: str) -> ModelError:
        return ModelError(f"{self.path}:{self.line}: {message}")

    @contextmanager
    def blame(self, subject: str = "") -> Iterator[None]:
        """Give errors from inside a file and a line, if they have none yet."""
        try:
            yield
        except BayesFilterError as error:
            if str(error).startswith(f"{self.path}:"):
                raise
            entry = self.follow(getattr(error, "path", ()))
            raise type(error)(f"{self.path}:{entry.line}: {subject}{error}") from None


def _scalar(text: str) -> Any:
    """YAML 1.2's words and numbers, and fractions."""
    if text in _WORDS:
        return _WORDS[text]
    if (match := _NUMBER.fullmatch(text[:400])) and (divisor := float(match[2] or 1)):
        return float(match[1]) / divisor
    return text


def read(path: Path) -> Entry:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        within(max(len(content), path.stat().st_size), MAX_BYTES, f"bytes in {path}")
        return _tree(YAML(typ="safe").parse(content), path)
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from error
    except YAMLError as error:
        if mark := getattr(error, "problem_mark", None):
            problem = getattr(error, "problem", "")
            on_line = content.splitlines()[mark.line : mark.line + 1]
            hint = "; indent with spaces, not tabs" if on_line and b"\t" in on_line[0] else ""
            raise ModelError(f"{path}:{mark.line + 1}: not YAML: {problem}{hint}") from error
        raise ModelError(f"{path}: not UTF-8 text: {getattr(error, 'reason', error)}") from error


def _tree(stream: Iterable[Any], path: Path) -> Entry:
    """Built from the parser's events, so that a limit stops it as soon as it is passed."""
    top = Entry([], path, 1)
    stack: list[tuple[Entry, Any]] = [(top, None)]
    anchors: dict[str, Entry] = {}
    values = 0
    for event in stream:
        if isinstance(event, events.ScalarEvent):
            entry = Entry(event.value, path, event.start_mark.line + 1)
            entry.quoted = bool(event.style)
            values += 1
        elif isinstance(event, events.CollectionStartEvent):
            entry = Entry([], path, event.start_mark.line + 1)
            stack.append((entry, event))
            values += 1
        elif isinstance(event, events.CollectionEndEvent):
            entry, event = stack.pop()
            entry.size += sum(item.size for item in entry.content)
            entry.depth += max((item.depth for item in entry.content), default=0)
            if isinstance(event, events.MappingStartEvent):
                entry.content = _pairs(entry.content)
        elif isinstance(event, events.AliasEvent):
            if event.anchor not in anchors:
                line = event.start_mark.line + 1
                raise ModelError(f"{path}:{line}: *{event.anchor} refers to no earlier anchor")
            entry = anchors[event.anchor]
            values += entry.size
        else:
            continue
        if values > MAX_VALUES or len(stack) + entry.depth - 2 > MAX_DEPTH:
            with entry.blame():
                within(values, MAX_VALUES, "values, with aliases written out,")
                raise LimitError(f"nesting {MAX_DEPTH + 1} deep is over the limit of {MAX_DEPTH}")
        if entry is not stack[-1][0]:
            stack[-1][0].content.append(entry)
            if event.anchor:
                anchors[event.anchor] = entry
    documents = [entry for entry in top.items if entry.content != ""]
    if len(documents) != 1:
        raise top.error(f"expected one YAML document, but got {len(documents) or 'an empty file'}")
    return documents[0]


def _pairs(entries: list[Entry]) -> dict[str, Entry]:
    mapping: dict[str, Entry] = {}
    merged: list[Entry] = []
    for key, value in zip(entries[::2], entries[1::2], strict=True):
        if key.text == "<<" and not key.quoted:
            merged += value.content if isinstance(value.content, list) else [value]
            continue
        if key.text in mapping:
            raise key.error(f"the key {quote(key.text)} is repeated")
        if value.line > key.line:  # a block starts below its key, where people look for it
            value.line = key.line
        mapping[key.text] = value
    for other in merged:
        mapping |= {key: value for key, value in other.mapping.items() if key not in mapping}
    return mapping
