"""YAML <-> a tree of entries that keep their text, lines and comments."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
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


# Writing. A library's round trip will not do: it loses the comments inside whatever is replaced.


Keys = tuple[str, ...]

_WIDTH = 100
_PLAIN = re.compile(r"(?:[\w/]|[-+.][\w.])(?:[\w./+-]| (?=\w))*")
_NOT_TEXT_IN_OLD_YAML = {"y", "n", "yes", "no", "on", "off", "null"}
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


class FlowMapping(dict[str, Any]):
    """A mapping that is written in braces."""


class Remark(str):
    """A value whose key is written as a comment, for the user to fill in."""


class _Quoted(str):
    """Text that the user put in quotes."""


def tree_of(entry: Entry) -> Any:
    """With aliases and merges written out, since fitted sensors no longer share their numbers."""
    if isinstance(entry.content, dict):
        inline = all(
            each.line == entry.line and isinstance(each.content, str)
            for each in entry.content.values()
        )
        return (FlowMapping if inline else dict)(
            {k: tree_of(each) for k, each in entry.content.items()}
        )
    if isinstance(entry.content, list):
        return list(map(tree_of, entry.content))
    return _Quoted(entry.content) if entry.quoted else entry.content


def scalar(value: object) -> str:
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        text = repr(float(value)).removesuffix(".0").replace("inf", ".inf")
        return re.sub(r"^(-?\d+)e", r"\1.0e", text)  # as YAML 1.1 needs it
    text = str(value)
    plain = _PLAIN.fullmatch(text) and text.lower() not in _NOT_TEXT_IN_OLD_YAML
    if plain and not isinstance(value, _Quoted):
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)


def write(tree: Mapping[str, Any], original: Entry | None = None) -> str:
    comments = _comments(original) if original else []
    written = list(_lines(tree, ()))
    origins = [_line_of(original, keys) for keys, _ in written]
    claimed = set(origins)
    beside = {each.line: each for each in comments if each.beside and each.line in claimed}
    above = [each for each in reversed(comments) if each.line not in beside]

    lines = []
    for origin, (_, text) in zip(origins, written, strict=True):
        while above and above[-1].line < origin:
            comment = above.pop()
            lines.append(comment.placed(text[: len(text) - len(text.lstrip())]))
        if origin in beside:
            comment = beside.pop(origin)
            first, newline, rest = text.partition("\n")
            text = comment.placed(first + "  ") + newline + rest
        lines.append(text)
    lines += [comment.placed("") for comment in reversed(above)]
    return "\n".join(lines) + "\n"


def _lines(mapping: Mapping[str, Any], above: Keys) -> Iterator[tuple[Keys, str]]:
    indent = "  " * len(above)
    for key, value in mapping.items():
        keys, head = (*above, key), f"{indent}{scalar(key)}:"
        if isinstance(value, Remark):
            yield keys, f"{indent}# {key}: {value}"
        elif isinstance(value, dict) and value and not isinstance(value, FlowMapping):
            yield keys, head
            yield from _lines(value, keys)
        else:
            yield keys, _wrapped(head, value, indent + "  ")


def _pieces(value: Any) -> Iterator[str]:
    """A value in flow style, cut where a line may break."""
    if not isinstance(value, dict | list | tuple):
        yield scalar(value)
        return
    if isinstance(value, dict):
        items = [f"{scalar(key)}: {' '.join(_pieces(each))}" for key, each in value.items()]
    else:
        items = [" ".join(_pieces(each)) for each in value]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    for place, item in enumerate(items or [""], 1):
        yield opening * (place == 1) + item + ("," if place < len(items) else closing)


def _wrapped(head: str, value: Any, indent: str) -> str:
    lines = [head]
    for place, piece in enumerate(_pieces(value)):
        if place and len(lines[-1]) + len(piece) >= _WIDTH:
            lines.append(indent + piece)
        else:
            lines[-1] += f" {piece}"
    return "\n".join(lines)


def _line_of(entry: Entry | None, keys: Keys) -> int:
    """Where these keys stood in the original; 0 if they are new."""
    for key in keys:
        entry = entry.content.get(key) if entry and isinstance(entry.content, dict) else None
    return entry.line if entry else 0


@dataclass(frozen=True)
class _Comment:
    line: int
    column: int
    text: str  # empty for a blank line
    beside: bool  # whether it shares its line

    def placed(self, after: str) -> str:
        if not self.text:
            return ""
        return (after.ljust(self.column) if after.strip() else after) + self.text


def _comments(root: Entry) -> list[_Comment]:
    """A comment starts at the first # that comes after all the values on its line."""
    if not root.path.is_file():
        return []
    content = root.path.read_bytes()
    wide = content[:2] in (b"\xff\xfe", b"\xfe\xff")
    text = content.decode("utf-16" if wide else "utf-8-sig")
    lines = text.splitlines()
    taken = dict.fromkeys(range(len(lines)), 0)
    for event in yaml.parse(text, yaml.CBaseLoader):
        if isinstance(event, events.ScalarEvent):
            inside = range(event.start_mark.line, event.end_mark.line)
            taken |= {number: len(lines[number]) + 1 for number in inside}
            taken[event.end_mark.line] = event.end_mark.column
    comments = []
    for number, line in enumerate(lines):
        if (column := line.find("#", taken[number])) >= 0:
            beside = bool(line[:column].strip())
            comments.append(_Comment(number + 1, column, line[column:].rstrip(), beside))
        elif not line.strip() and not taken[number]:
            comments.append(_Comment(number + 1, 0, "", beside=False))
    return comments
