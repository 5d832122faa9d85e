"""A tree of mappings, lists and text -> YAML, with the comments of the file it came from.

A library's round trip will not do: it loses the comments inside whatever is replaced.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import yaml
from yaml import events

from bayes_filter.entries import Entry

Keys = tuple[str, ...]

_WIDTH = 100
_PLAIN = re.compile(r"(?:[\w/]|[-+.][\w.])(?:[\w./+-]| (?=\w))*")
_NOT_TEXT_IN_OLD_YAML = {"y", "n", "yes", "no", "on", "off", "null"}
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


class Row(dict[str, Any]):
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
        return (Row if inline else dict)({k: tree_of(each) for k, each in entry.content.items()})
    if isinstance(entry.content, list):
        return list(map(tree_of, entry.content))
    return _Quoted(entry.content) if entry.quoted else entry.content


def scalar(value: object) -> str:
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
        elif isinstance(value, dict) and value and not isinstance(value, Row):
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
