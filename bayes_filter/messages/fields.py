"""A message -> a reading. Serves live messages and bag messages alike."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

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
from bayes_filter.expressions.parser import Call, Name, Node, Pick, parse, walk
from bayes_filter.expressions.paths import EVERY, Describe, Part, Path
from bayes_filter.expressions.statistics import NothingThere
from bayes_filter.messages.frames import Mountings
from bayes_filter.messages.ranges import LASER_SCAN, NoReturn, Sector, is_ranger
from bayes_filter.messages.selection import (
    ADDING,
    Gatherer,
    Selection,
    depth_beside,
    not_beside,
    only,
)
from bayes_filter.messages.source import REDUCERS, Source

MAX_WORK = 50_000_000  # the elements of one array, times the parts of the expression
_WALKING_COST = 100  # how much more an element costs if it is not in a plain array of numbers
_PARTLY_EMPTY = "one part of the field has no value but another has, so 'empty' does not apply"


class Term(NamedTuple):
    evaluate: Evaluate
    is_several: bool  # an array of floats, or else one float


class FieldCompiler:
    """Compiles one source's field, with its `where` and `sector` applied to each path they fit."""

    def __init__(
        self, source: Source, message_type: str, describe: Describe, sector: Sector | None
    ) -> None:
        self._source, self._type, self._describe = source, message_type, describe
        self._sector = sector
        self._paths: list[Path] = []
        self._may_be_empty: list[Gatherer] = []
        self._most = MAX_WORK

    def path(self, name: Name) -> Path:
        return Path(name.parts, self._type, self._describe)

    def gatherer(self, path: Path, use: str | None, clip: bool) -> Gatherer:
        self._paths.append(path)
        source = self._source
        where = {text: wanted for text, wanted in source.where.items() if self._fits(path, text)}
        sector = self._sector if _is_beams(path) else None
        selection = Selection(path, self._describe, where, source.key, sector)
        return Gatherer(path, selection, has_empty=source.empty is not None, use=use, clip=clip)

    def require_all_used(self) -> None:
        """Refuse a `where` or a `sector` that narrowed none of the paths."""
        if not self._paths:
            raise ModelError("this names no field of the message")
        for text in self._source.where:
            if not any(self._fits(path, text) for path in self._paths):
                raise not_beside(self._paths[0], text, self._describe)
        if self._sector and not any(map(_is_beams, self._paths)):
            raise ModelError("'sector' needs the whole 'ranges' field of a LaserScan")

    def _fits(self, path: Path, text: str) -> bool:
        return depth_beside(path, text, self._describe) is not None

    def compile(self, tree: Node, use: str | None, clip: bool) -> Term:
        """`use` is the summary that the result goes into, and `clip` asks for finite distances."""
        self._most = MAX_WORK // sum(1 for _ in walk(tree))
        evaluate, is_several = self._term(tree, use, clip)
        if self._source.empty is None or len(gatherers := self._may_be_empty) < 2:
            return Term(evaluate, is_several)

        def unless_partly_empty(message: Any) -> Any:
            """Open space on the left must not hide a wall on the right."""
            try:
                return evaluate(message)
            except NothingThere:
                for gatherer in gatherers:
                    with suppress(NothingThere):
                        if len(gatherer.numbers(message)):
                            raise BadReading(_PARTLY_EMPTY) from None
                raise

        return Term(unless_partly_empty, is_several)

    def _term(self, node: Node, use: str | None, clip: bool) -> Term:
        if isinstance(node, float):
            return Term(functions.constant(node), False)
        if isinstance(node, Name):
            return self._numbers(self.path(node), use, clip)
        if isinstance(node, Pick):
            values = self._several(node.of, None, clip)
            return Term(functions.picked(node.pick, values), isinstance(node.pick, slice))
        name, first = node.function, node.arguments[0]
        if name == "last":
            raise ModelError(
                "a 'field' sees one message, so last belongs in a 'value'; "
                "read the field under 'signals', and use its name there"
            )
        if name in ANGLES:
            return self._elementwise(name, self._components(name, first, "xyzw"), None, clip)
        if isinstance(first, Name) and is_summary(node):
            path = self.path(first)
            if name == "norm" and path.is_message:
                return self._term(Call(name, self._components(name, first, "xyz")), None, clip)
            if name == "count" and path.is_several and (not path.is_number or is_ranger(path)):
                return Term(self.gatherer(path, name, False).count, False)
        if (simpler := spelled_out(node)) is not None:
            return self._term(simpler, use, clip)
        if is_summary(node):
            return Term(functions.summary(name, self._several(first, name, clip)), False)
        return self._elementwise(name, node.arguments, use if use in ADDING else None, clip)

    def _numbers(self, path: Path, use: str | None, clip: bool) -> Term:
        path.require_value()
        if not path.is_number:
            raise ModelError(
                f"{path.name!r} is text, but numbers are needed; match it with 'where'"
            )
        gatherer, most = self.gatherer(path, use, clip), self._most
        if _can_vanish(path):
            self._may_be_empty.append(gatherer)
        if path.is_byte or any(isinstance(part.pick, slice) for part in path.parts[:-1]):
            most //= _WALKING_COST
        if not path.is_several:
            read = gatherer.one if self._source.where else gatherer.shortcut(gatherer.one)
            return Term(lambda message: float(read(message)), False)

        def numbers(message: Any) -> Any:
            if len(found := gatherer.numbers(message)) > most:
                raise BadReading(
                    f"{path.name!r} is over this expression's limit of {most:,} values"
                )
            return found

        return Term(numbers, True)

    def _several(self, node: Node, use: str | None, clip: bool) -> Evaluate:
        term = self._term(node, use, clip)
        if not term.is_several:
            raise ModelError(
                "an index, and a function such as mean or count, need an array, but were given "
                "one number; to look over past steps, use last(x, N) in a 'value'"
            )
        return term.evaluate

    def _elementwise(
        self, name: str, arguments: tuple[Node, ...], use: str | None, clip: bool
    ) -> Term:
        if name in TESTS:  # a distance is compared as it is, never as a limit that stands for it
            use, clip = None, False
        terms = [self._term(argument, use, clip) for argument in arguments]
        arrays = sum(term.is_several for term in terms)
        combine = functions.paired if arrays > 1 else functions.elementwise
        if name in ("lesser", "greater") and not arrays and all(map(self._can_vanish, arguments)):
            combine = _either
        return Term(combine(name, [term.evaluate for term in terms]), arrays > 0)

    def _can_vanish(self, node: Node) -> bool:
        return any(_can_vanish(self.path(part)) for part in walk(node) if isinstance(part, Name))

    def _components(self, function: str, node: Node, letters: str) -> tuple[Node, ...]:
        """The fields x, y, z and perhaps w of the message that a node names."""
        if (
            isinstance(node, Name)
            and (path := self.path(node)).is_message
            and self._describe(path.type).keys() & set("xyzw") == set(letters)
        ):
            return tuple(Name((*path.parts, Part(letter))) for letter in letters)
        example = "pose.orientation" if function in ANGLES else "twist.linear"
        raise ModelError(
            f"{function} takes a message with the fields {', '.join(letters)}, "
            f"as in {function}({example})"
        )


def _can_vanish(path: Path) -> bool:
    """Whether a sound message may have no value there."""
    return is_ranger(path) or any(part.pick is not None for part in path.parts)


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


def _is_beams(path: Path) -> bool:
    return path.types[-2] == LASER_SCAN and path.parts[-1].pick == EVERY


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
