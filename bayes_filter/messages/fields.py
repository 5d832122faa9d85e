"""A message -> a reading. Serves live messages and bag messages alike."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading, ModelError, listing, quote
from bayes_filter.expressions import functions
from bayes_filter.expressions.functions import (
    ANGLES,
    ELEMENTWISE,
    NOT_A_NUMBER,
    TESTS,
    Evaluate,
    is_summary,
    spelled_out,
    summary,
)
from bayes_filter.expressions.parser import Call, Name, Node, Part, Pick, parse, walk
from bayes_filter.expressions.statistics import NothingThere
from bayes_filter.messages.adapter import ADDING, NoReturn, Read, Use, Warn
from bayes_filter.messages.frames import Mountings
from bayes_filter.messages.paths import Describe, FieldPath
from bayes_filter.messages.selection import MessageTypes, RuledOut, Selection, only
from bayes_filter.messages.source import REDUCERS, Source

MAX_WORK = 50_000_000  # the elements of one array, times the parts of the expression
_WALKING_COST = 100  # how much more an element costs if it is not in a plain array of numbers
_PARTLY_EMPTY = "one part of the field has no value but another has, so 'empty' does not apply"
_NEEDS = {  # keys of a source that only some fields can obey
    "sector": "the whole 'ranges' field of a LaserScan",
    "box": "the points of a PointCloud2, or the whole 'ranges' field of a LaserScan",
    "roi": "an Image, and a 'field' with its depth or brightness, such as min(depth)",
    "frame": "a 'sector', a 'box', or the x, y or z of a PointCloud2 or a LaserScan",
}


def value_reader(
    source: Source,
    message_type: str,
    describe: Describe,
    *,
    vector: bool = False,
    clip: bool = False,
    mountings: Mountings | None = None,
    warn: Warn | None = None,
) -> Read:
    """A function that gives a message's reading or None, or raises `BadReading`.

    Raises `ModelError` if the source does not fit the type. `vector` wants all the values, and
    `clip` reads a ranger's infinities as its limits. `mountings` serves a `frame`. `warn` hears of
    what is odd in a message that is still read, for as long as it lasts.
    """
    compiler = FieldCompiler(MessageTypes(source, describe, mountings, warn), message_type)
    if isinstance(tree := parse(source.path), Name):
        read = _path_reader(source, compiler, compiler.path(tree), vector, clip)
    else:
        read = _expression_reader(source, compiler, tree, vector, clip)
    compiler.require_all_used()
    return read


def has_elements(source: Source, message_type: str, describe: Describe) -> bool:
    """Whether a field gives several numbers, with nothing to say how they become one."""
    if source.reduce or source.where or source.key:
        return False
    compiler, tree = FieldCompiler(MessageTypes(source, describe), message_type), parse(source.path)
    if isinstance(tree, Name) and not compiler.path(tree).is_number:
        return False
    return compiler.compile(tree, Use()).is_several


def element_source(source: Source, index: int) -> Source:
    """The source of one of the values of a source that `has_elements`."""
    text = source.path.strip()
    if re.fullmatch(r"[\w.]+", text):
        return replace(source, path=f"{text}[{index}]")
    if match := re.fullmatch(r"([\w.]+)\[\*\]([\w.]*)", text):
        return replace(source, path=f"{match[1]}[{index}]{match[2]}")
    return replace(source, path=f"({text})[{index}]")


def _path_reader(
    source: Source, compiler: FieldCompiler, path: FieldPath, vector: bool, clip: bool
) -> Read:
    """A bare path keeps its values' own type, so it can read text too."""
    if source.reduce != "count":
        path.require_value()
    if not path.is_number and (vector or source.reduce not in (None, "count")):
        raise ModelError(f"{source.path!r} is text, but numbers are needed")
    selection = compiler.selection(path, Use(source.reduce, clip))
    if source.key:
        return _or_empty(lambda message: selection.keyed(message) or None, source)
    if source.reduce == "count":
        return _or_empty(selection.count, source)
    if source.reduce:
        reduced = summary(source.reduce, selection.numbers)
        return _or_empty(_number(reduced) if source.reduce == "mean" else reduced, source)
    if vector:
        return _or_empty(lambda message: selection.listed(message) or source.empty, source)
    if source.where:
        return _or_empty(selection.one, source)
    if path.is_several:
        raise _several_values(source)
    return selection.field.shortcut(_or_empty(selection.one, source))


def _expression_reader(
    source: Source, compiler: FieldCompiler, tree: Node, vector: bool, clip: bool
) -> Read:
    if source.key:
        raise ModelError("'key' needs a plain path in 'field', not an expression")
    if source.reduce == "count":
        tree = Call("count", (tree,))
    evaluate, is_several = compiler.compile(tree, Use(source.reduce, clip))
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
    first = element_source(source, 0).path
    return ModelError(
        f"{quote(source.path)} has several values; pick one, as in {first}, "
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
        except RuledOut:
            return None

    return read


class Compiled(NamedTuple):
    evaluate: Evaluate
    is_several: bool  # an array of floats, or else one float


class FieldCompiler:
    """Compiles one source's field, with its `where` applied to each path that it fits."""

    def __init__(self, types: MessageTypes, message_type: str) -> None:
        self._source, self._types, self._type = types.source, types, message_type
        self._selections: list[Selection] = []
        self._may_be_empty: list[Selection] = []
        self._most = MAX_WORK

    def path(self, name: Name) -> FieldPath:
        return FieldPath(name.parts, self._type, self._types.describe)

    def selection(self, path: FieldPath, use: Use) -> Selection:
        source = self._source
        where = {text: wanted for text, wanted in source.where.items() if self._fits(path, text)}
        self._selections.append(Selection(path, self._types, use, where, source.key))
        return self._selections[-1]

    def require_all_used(self) -> None:
        """Refuse a `where`, a `sector` or the like that narrowed none of the paths."""
        if not (selections := self._selections):
            raise ModelError("this names no field of the message")
        for text in self._source.where:
            if not any(self._fits(each.path, text) for each in selections):
                raise self._types.not_beside(selections[0].path, text)
        for key, need in _NEEDS.items():
            if getattr(self._source, key) and not any(key in s.field.keys for s in selections):
                raise ModelError(f"{key!r} needs {need}")

    def _fits(self, path: FieldPath, text: str) -> bool:
        return self._types.level_with(path, text) is not None

    def compile(self, tree: Node, use: Use) -> Compiled:
        self._most = MAX_WORK // sum(1 for _ in walk(tree))
        evaluate, is_several = self._term(tree, use)
        if self._source.empty is None or len(selections := self._may_be_empty) < 2:
            return Compiled(evaluate, is_several)

        def unless_partly_empty(message: Any) -> Any:
            """Open space on the left must not hide a wall on the right."""
            try:
                return evaluate(message)
            except NothingThere:
                for selection in selections:
                    with suppress(NothingThere):
                        if len(selection.numbers(message)):
                            raise BadReading(_PARTLY_EMPTY) from None
                raise

        return Compiled(unless_partly_empty, is_several)

    def _term(self, node: Node, use: Use) -> Compiled:
        if isinstance(node, float):
            return Compiled(functions.constant(node), False)
        if isinstance(node, Name):
            return self._numbers(self.path(node), use)
        if isinstance(node, Pick):
            values = self._several(node.of, Use(None, use.clip))
            return Compiled(functions.picked(node.pick, values), isinstance(node.pick, slice))
        name, first = node.function, node.arguments[0]
        if name == "last":
            raise ModelError(
                "a 'field' sees one message, so last belongs in a 'value'; "
                "read the field under 'signals', and use its name there"
            )
        if name in ANGLES:
            components = self._components(name, first, "xyzw")
            return self._elementwise(name, components, Use(None, use.clip))
        if isinstance(first, Name) and is_summary(node):
            path = self.path(first)
            if name == "norm" and path.is_message:
                components = self._components(name, first, "xyz")
                return self._term(Call(name, components), Use(None, use.clip))
            counts_elements = not path.is_number or self._is_distance(path)
            if name == "count" and path.is_several and counts_elements:
                return Compiled(self.selection(path, Use(name)).count, False)
        if (simpler := spelled_out(node)) is not None:
            return self._term(simpler, use)
        if is_summary(node):
            values = self._several(first, Use(name, use.clip))
            return Compiled(functions.summary(name, values), False)
        if use.summary not in ADDING:
            use = Use(None, use.clip)
        return self._elementwise(name, node.arguments, use)

    def _numbers(self, path: FieldPath, use: Use) -> Compiled:
        path.require_value()
        if not path.is_number:
            raise ModelError(
                f"{path.name!r} is text, but numbers are needed; match it with 'where'"
            )
        selection, most = self.selection(path, use), self._most
        if self._can_vanish(Name(tuple(path.parts))):
            self._may_be_empty.append(selection)
        if path.is_byte or any(isinstance(part.pick, slice) for part in path.parts[:-1]):
            most //= _WALKING_COST
        if not path.is_several:
            read = selection.one if self._source.where else selection.field.shortcut(selection.one)
            return Compiled(lambda message: float(read(message)), False)

        def numbers(message: Any) -> Floats:
            if len(found := selection.numbers(message)) > most:
                raise BadReading(
                    f"{path.name!r} is over this expression's limit of {most:,} values"
                )
            return found

        return Compiled(numbers, True)

    def _several(self, node: Node, use: Use) -> Evaluate:
        term = self._term(node, use)
        if not term.is_several:
            raise ModelError(
                "an index, and a function such as mean or count, need an array, but were given "
                "one number; to look over past steps, use last(x, N) in a 'value'"
            )
        return term.evaluate

    def _elementwise(self, name: str, arguments: tuple[Node, ...], use: Use) -> Compiled:
        if name in TESTS:  # a distance is compared as it is, never as a limit that stands for it
            use = Use()
        terms = [self._term(argument, use) for argument in arguments]
        arrays = sum(term.is_several for term in terms)
        combine = functions.paired if arrays > 1 else functions.elementwise
        if name in ("lesser", "greater") and not arrays and all(map(self._can_vanish, arguments)):
            combine = _either
        return Compiled(combine(name, [term.evaluate for term in terms]), arrays > 0)

    def _can_vanish(self, node: Node) -> bool:
        """Whether a sound message may have no value there."""
        return any(
            self._is_distance(path) or any(part.pick is not None for part in path.parts)
            for path in (self.path(name) for name in walk(node) if isinstance(name, Name))
        )

    def _is_distance(self, path: FieldPath) -> bool:
        return self._types.field(path).is_distance

    def _components(self, function: str, node: Node, letters: str) -> tuple[Node, ...]:
        """The fields x, y, z and perhaps w of the message that a node names."""
        if (
            isinstance(node, Name)
            and (path := self.path(node)).is_message
            and self._types.describe(path.type).keys() & set("xyzw") == set(letters)
        ):
            return tuple(Name((*path.parts, Part(letter))) for letter in letters)
        example = "pose.orientation" if function in ANGLES else "twist.linear"
        raise ModelError(
            f"{function} takes a message with the fields {', '.join(letters)}, "
            f"as in {function}({example})"
        )


def _either(name: str, operands: Sequence[Evaluate]) -> Evaluate:
    """The lesser or the greater of two numbers, or the only one that is there."""
    function, (left, right) = ELEMENTWISE[name], operands

    def evaluate(message: Any) -> Any:
        try:
            first = left(message)
        except (NothingThere, NoReturn):
            return right(message)
        try:
            return function(first, right(message))
        except (NothingThere, NoReturn):
            return first

    return evaluate
