"""A message -> a reading. Serves live messages and bag messages alike."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_filter.errors import BadReading, ModelError, listing, quote
from bayes_filter.signals.field_compiler import FieldCompiler
from bayes_filter.signals.frames import Mountings
from bayes_filter.signals.functions import NOT_A_NUMBER, TESTS, summary
from bayes_filter.signals.gathering import only
from bayes_filter.signals.paths import Describe, Path
from bayes_filter.signals.sectors import Sector
from bayes_filter.signals.source import REDUCERS, Source
from bayes_filter.signals.statistics import NothingThere
from bayes_filter.signals.syntax import Call, Name, Node, parse

Read = Callable[[Any], Any]


def value_reader(
    source: Source,
    message_type: str,
    describe: Describe,
    *,
    vector: bool = False,
    clip: bool = False,
    mountings: Mountings | None = None,
    warn: Callable[[str], None] | None = None,
) -> Read:
    """A function that gives a message's reading or None, or raises `BadReading`.

    Raises `ModelError` if the source does not fit the type. `vector` wants all the values, and
    `clip` reads a ranger's infinities as its limits. `mountings` turns a sector to its `frame`,
    and `warn` hears once of a turned scanner that has none.
    """
    sector = None
    if source.sector is not None:
        sector = Sector(source.sector, source.frame, mountings, warn)
    compiler, tree = FieldCompiler(source, message_type, describe, sector), parse(source.path)
    if isinstance(tree, Name):
        read = _path_reader(source, compiler, compiler.path(tree), vector, clip)
    else:
        read = _expression_reader(source, compiler, tree, vector, clip)
    compiler.require_all_used()
    return read


def has_elements(source: Source, message_type: str, describe: Describe) -> bool:
    """Whether a field gives several numbers, with nothing to say how they become one."""
    if source.reduce or source.where or source.key:
        return False
    compiler, tree = FieldCompiler(source, message_type, describe, None), parse(source.path)
    if isinstance(tree, Name) and not compiler.path(tree).is_number:
        return False
    return compiler.compile(tree, None, False).is_several


def element(source: Source, index: int) -> Source:
    """The source of one of the values of a source that `has_elements`."""
    text = source.path.strip()
    if re.fullmatch(r"[\w.]+", text):
        return replace(source, path=f"{text}[{index}]")
    if match := re.fullmatch(r"([\w.]+)\[\*\]([\w.]*)", text):
        return replace(source, path=f"{match[1]}[{index}]{match[2]}")
    return replace(source, path=f"({text})[{index}]")


def _path_reader(
    source: Source, compiler: FieldCompiler, path: Path, vector: bool, clip: bool
) -> Read:
    """A bare path keeps its values' own type, so it can read text too."""
    if source.reduce != "count":
        path.require_value()
    if not path.is_number and (vector or source.reduce not in (None, "count")):
        raise ModelError(f"{source.path!r} is text, but numbers are needed")
    gatherer = compiler.gatherer(path, source.reduce, clip)
    if source.key:
        return _or_empty(lambda message: gatherer.keyed(message) or None, source)
    if source.reduce == "count":
        return _or_empty(gatherer.count, source)
    if source.reduce:
        reduced = summary(source.reduce, gatherer.numbers)
        return _or_empty(_number(reduced) if source.reduce == "mean" else reduced, source)
    if vector:
        return _or_empty(lambda message: gatherer.listed(message) or source.empty, source)
    if source.where:
        return _or_empty(gatherer.one, source)
    if path.is_several:
        raise _several_values(source)
    return gatherer.shortcut(_or_empty(gatherer.one, source))


def _expression_reader(
    source: Source, compiler: FieldCompiler, tree: Node, vector: bool, clip: bool
) -> Read:
    if source.key:
        raise ModelError("'key' needs a plain path in 'field', not an expression")
    if source.reduce == "count":
        tree = Call("count", (tree,))
    evaluate, is_several = compiler.compile(tree, source.reduce, clip)
    if is_several and source.reduce:
        # A sector implies `reduce: min`, which would ask whether every beam is near.
        if source.sector and source.reduce == "min" and _is_test(tree):
            raise ModelError(
                f"{quote(source.path)} has an answer for each beam; "
                "write something like count(ranges < 0.5), or min(ranges) < 0.5"
            )
        return _or_empty(_number(summary(source.reduce, evaluate)), source)
    if vector:

        def numbers(message: Any) -> Any:
            with np.errstate(all="ignore"):
                return np.ravel(evaluate(message)).tolist() or source.empty

        return _or_empty(numbers, source)
    if not is_several:
        return _or_empty(_number(evaluate), source)
    if not source.where:
        raise _several_values(source)
    return _or_empty(_number(lambda message: only(evaluate(message))), source)


def _is_test(tree: Node) -> bool:
    return isinstance(tree, Call) and tree.function in (*TESTS, "not")


def _several_values(source: Source) -> ModelError:
    return ModelError(
        f"{quote(source.path)} has several values; pick one, as in {element(source, 0).path}, "
        f"or add 'reduce': {listing(REDUCERS)}"
    )


def _number(evaluate: Read) -> Read:
    def read(message: Any) -> float:
        with np.errstate(all="ignore"):
            number = float(evaluate(message))
        if number != number:
            raise BadReading(NOT_A_NUMBER)
        return number

    return read


def _or_empty(evaluate: Read, source: Source) -> Read:
    def read(message: Any) -> Any:
        try:
            return evaluate(message)
        except NothingThere:
            return source.empty

    return read
