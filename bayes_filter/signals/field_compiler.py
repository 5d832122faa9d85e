"""A `field`'s tree -> a function of one message, checked against the message's type."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from bayes_filter.errors import BadReading, ModelError
from bayes_filter.signals import functions
from bayes_filter.signals.functions import (
    ANGLES,
    ELEMENTWISE,
    TESTS,
    Evaluate,
    is_summary,
    spelled_out,
)
from bayes_filter.signals.gathering import ADDING, Gatherer
from bayes_filter.signals.paths import EVERY, Describe, Part, Path
from bayes_filter.signals.rangers import LASER_SCAN, NoReturn, is_ranger
from bayes_filter.signals.sectors import Sector
from bayes_filter.signals.selection import Selection, depth_beside, not_beside
from bayes_filter.signals.source import Source
from bayes_filter.signals.statistics import NothingThere
from bayes_filter.signals.syntax import Call, Name, Node, Pick, walk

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
