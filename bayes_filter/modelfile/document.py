"""YAML -> entries."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from yaml import YAMLError, events

from bayes_filter.entries import Entry
from bayes_filter.errors import LimitError, ModelError, quote, within

MAX_FILE_BYTES = 32_000_000
MAX_FILE_DEPTH = 40
MAX_FILE_VALUES = 2_000_000  # with every alias written out

_SLIPS = {
    b"\t": "a tab: indent with spaces, not tabs",
    "\xa0".encode(): "a no-break space: type a plain one",
    b"```": "a Markdown fence: remove it",
}
# YAML takes a backtick for its own at the start of a value, and brackets and commas inside { }.
_UNQUOTED = re.compile(rb"\b(?:field|value): +(?:`|[^\s\"'][^,}]*(?:\[|\([^),]*,))")
_QUOTE_IT = "put the expression in quotes"


def read(path: Path) -> Entry:
    """The entries of a YAML file."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        within(path.stat().st_size, MAX_FILE_BYTES, f"bytes in {path}")
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from error
    return parse(content, path)


def parse(content: bytes, path: Path) -> Entry:
    """The entries of a file's content. `path` is for messages, and to find .npz files."""
    within(len(content), MAX_FILE_BYTES, f"bytes in {path}")
    try:
        return _tree(yaml.parse(content, yaml.CBaseLoader), path)
    except YAMLError as error:
        if mark := getattr(error, "problem_mark", None):
            problem = getattr(error, "problem", "")
            hint = _hint(content.splitlines(), mark.line)
            raise ModelError(f"{path}:{mark.line + 1}: not YAML: {problem}{hint}") from error
        raise ModelError(f"{path}: not UTF-8 text: {getattr(error, 'reason', error)}") from error


def _hint(lines: list[bytes], place: int) -> str:
    """Name what is hard to see, or came along with a paste. The parser may stop a line late."""
    for number in range(max(place - 1, 0), min(place + 1, len(lines))):
        for text, advice in _SLIPS.items():
            if text in lines[number]:
                return f"; line {number + 1} has {advice}"
    if place < len(lines) and _UNQUOTED.search(lines[place][:500]):
        return f"; if that is about the 'field' or 'value', {_QUOTE_IT}"
    return ""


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
                if event.flow_style:
                    _require_whole_expressions(entry.content)
                entry.content = _pairs(entry.content)
        elif isinstance(event, events.AliasEvent):
            if event.anchor not in anchors:
                line = event.start_mark.line + 1
                raise ModelError(f"{path}:{line}: *{event.anchor} refers to no earlier anchor")
            entry = anchors[event.anchor]
            values += entry.size
        else:
            continue
        if values > MAX_FILE_VALUES or len(stack) + entry.depth - 2 > MAX_FILE_DEPTH:
            with entry.blame():
                within(values, MAX_FILE_VALUES, "values, with aliases written out,")
                raise LimitError(
                    f"nesting {MAX_FILE_DEPTH + 1} deep is over the limit of {MAX_FILE_DEPTH}"
                )
        if entry is not stack[-1][0]:
            stack[-1][0].content.append(entry)
            if event.anchor:
                anchors[event.anchor] = entry
    documents = [entry for entry in top.items if entry.content != ""]
    if len(documents) != 1:
        raise top.error(f"expected one YAML document, but got {len(documents) or 'an empty file'}")
    return documents[0]


def _require_whole_expressions(entries: list[Entry]) -> None:
    """YAML reads `{value: max(a, b)}` as the value `max(a`, and then a bare key, `b)`."""
    for key, value, following in zip(entries[::2], entries[1::2], entries[3::2], strict=False):
        is_cut = key.content in ("field", "value") and following.content == ""
        if is_cut and value.text.count("(") > value.text.count(")"):
            raise value.error(f"inside {{ }}, a comma ends an expression: {_QUOTE_IT}")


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
