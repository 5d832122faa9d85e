"""An expression's text -> a tree. Python's parser does the grammar, and nothing is ever run."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from bayes_filter.errors import ModelError, quote, unknown

MAX_LENGTH = 1000  # characters, and also parts of the tree
MAX_EXPRESSION_DEPTH = 50
EVERY = slice(None)  # what `[*]` picks

_ONE = "abs sqrt mean median std rms sum count slope roll pitch yaw".split()
_ONE_OR_MORE = "min max norm".split()
FUNCTIONS = (*_ONE, *_ONE_OR_MORE, "last")

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.And: "and",
    ast.Or: "or",
    ast.Not: "not",
    ast.USub: "negative",
}
_WORDS = ("and", "or", "not")
_TOKEN = re.compile(
    r"""(?P<number> (?:[0-9]+\.?[0-9]*|\.[0-9]+) (?:[eE][-+]?[0-9]+)? )
      | (?P<word> [^\W\d]\w* )
      | `(?P<quoted> (?:[^`]|``)+ )`
      | (?P<every> \[\s*\*\s*\] )
      | (?P<sign> \*\* | [<>=!]= | [-+*/<>()\[\],:.] )
      | (?P<stray> \S )""",
    re.VERBOSE,
)
_INSTEAD = {
    "^": "a power is written **",
    "=": "equality is written ==",
    **dict.fromkeys("\N{EN DASH}\N{EM DASH}\N{MINUS SIGN}", "type a plain -"),
    "&": "write 'and'",
    "|": "write 'or'",
    "!": "write 'not'",
    **dict.fromkeys("'\"", "match text with 'where', and put a name with spaces in `backticks`"),
}


class Part(NamedTuple):
    """One name in a path, and which elements it picks if it is an array."""

    name: str
    pick: int | slice | None = None


@dataclass(frozen=True)
class Name:
    """A path into a message, or the name of a signal or sensor."""

    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Call:
    """A function or an operator."""

    function: str
    arguments: tuple[Node, ...]


@dataclass(frozen=True)
class Pick:
    """An index or a slice of something that is worked out."""

    of: Node
    pick: int | slice


Node = float | Name | Call | Pick


def parse(text: str) -> Node:
    """Raises `ModelError` for anything that is not in the language."""
    if len(text) > MAX_LENGTH:
        raise ModelError(
            f"an expression of {len(text):,} characters is over the limit of {MAX_LENGTH:,}"
        )
    return _Parser(text).tree()


def quoted(name: str) -> str:
    """A name as an expression spells it: in backticks, unless it is one plain word."""
    token = _TOKEN.fullmatch(name)
    plain = token and token.lastgroup == "word" and name not in _WORDS
    return name if plain else f"`{name.replace('`', '``')}`"


def walk(node: Node) -> Iterator[Node]:
    """A node and all that are under it."""
    yield node
    if isinstance(node, Call | Pick):
        for child in node.arguments if isinstance(node, Call) else [node.of]:
            yield from walk(child)


class _Parser:
    """Python sees only stand-ins for the names and the numbers.

    So a field may be called `lambda`, and a sensor `Light (lux)`, and none of Python's other
    keywords or literals can be written at all.
    """

    def __init__(self, text: str) -> None:
        self._text = text
        self._meanings: dict[str, str | float] = {}
        self._parts = 0

    def tree(self) -> Node:
        code = " ".join(map(self._stand_in, _TOKEN.finditer(self._text)))
        try:
            return self._node(ast.parse(code, mode="eval").body, 0)
        except SyntaxError as error:
            if "too many" in error.msg:
                raise self._too_deep() from None
            unpaired = any(code.count(left) != code.count(right) for left, right in ("()", "[]"))
            raise self._error("its brackets do not pair up" if unpaired else None) from None
        except (RecursionError, MemoryError):  # how Python's parser says that its stack is full
            raise self._too_deep() from None

    def _stand_in(self, token: re.Match[str]) -> str:
        kind, text = token.lastgroup, token[0]
        if kind == "stray":
            advice = f"; {_INSTEAD[text]}" if text in _INSTEAD else ""
            raise self._error(f"{text!r} has no meaning here{advice}")
        if kind == "every":
            return "[:]"
        if kind == "sign" or text in _WORDS:
            return text
        name = text[1:-1].replace("``", "`") if kind == "quoted" else text
        stand_in = f"_{len(self._meanings)}"
        self._meanings[stand_in] = float(text) if kind == "number" else name
        return stand_in

    def _error(self, problem: str | None = None) -> ModelError:
        examples = "expected something like twist.linear.x, abs(a) - b or count(ranges < 0.5)"
        return ModelError(f"cannot read {quote(self._text)}: {problem or examples}")

    def _too_deep(self) -> ModelError:
        return self._error(f"it is nested deeper than the limit of {MAX_EXPRESSION_DEPTH}")

    def _node(self, node: ast.expr, depth: int) -> Node:
        self._parts += 1
        if depth > MAX_EXPRESSION_DEPTH:
            raise self._too_deep()
        if self._parts > MAX_LENGTH:  # a < b < c holds b twice, which doubles with each nesting
            raise self._error(f"written out, it is over the limit of {MAX_LENGTH:,} parts")

        def under(*children: ast.expr, levels: int = 1) -> tuple[Node, ...]:
            return tuple(self._node(child, depth + levels) for child in children)

        match node:
            case ast.Name(stand_in):
                meaning = self._meanings[stand_in]
                return meaning if isinstance(meaning, float) else Name((Part(meaning),))
            case ast.Attribute(holder, stand_in):
                (of,), name = under(holder), self._meanings[stand_in]
                if isinstance(of, Name) and isinstance(name, str):
                    return Name((*of.parts, Part(name)))
            case ast.Subscript(holder, index):
                (of,), pick = under(holder), self._pick(index, depth)
                if isinstance(of, Name) and of.parts[-1].pick is None:
                    return Name((*of.parts[:-1], Part(of.parts[-1].name, pick)))
                return Pick(of, pick)
            case ast.UnaryOp(ast.UAdd(), operand):
                return under(operand)[0]
            case ast.UnaryOp(sign, operand):
                (of,) = under(operand)
                if isinstance(sign, ast.USub) and isinstance(of, float):
                    return -of
                return Call(_OPERATORS[type(sign)], (of,))
            case ast.BinOp(left, operator, right):
                return Call(_OPERATORS[type(operator)], under(left, right))
            case ast.BoolOp(word, operands):
                return chain(_OPERATORS[type(word)], under(*operands, levels=len(operands) - 1))
            case ast.Compare(first, signs, rest):
                tests = [
                    Call(_OPERATORS[type(sign)], under(left, right, levels=len(signs)))
                    for left, sign, right in zip([first, *rest], signs, rest, strict=False)
                ]
                return chain("and", tuple(tests))
            case ast.Call(ast.Name(stand_in), arguments, []):
                levels = max(len(arguments) - 1, 1)  # max(a, b, c) is max(max(a, b), c)
                return _call(self._meanings[stand_in], under(*arguments, levels=levels))
            case ast.Call(ast.Attribute()):
                raise self._error("a function goes in front of its argument, as in min(ranges)")
        raise self._error()

    def _pick(self, index: ast.expr, depth: int) -> int | slice:
        def whole(node: ast.expr) -> int:
            number = self._node(node, depth + 1)
            if not (isinstance(number, float) and number.is_integer() and abs(number) < 1e9):
                raise self._error("an index is a whole number, as in [0], [-1], [2:5] or [*]")
            return int(number)

        if not isinstance(index, ast.Slice):
            return whole(index)
        pick = slice(*(each and whole(each) for each in (index.lower, index.upper, index.step)))
        if pick.step == 0:
            raise self._error("a slice's step cannot be 0")
        return EVERY if pick == EVERY else pick


def chain(function: str, operands: tuple[Node, ...]) -> Node:
    """A function of two, applied from left to right."""
    return reduce(lambda left, right: Call(function, (left, right)), operands)


def _call(function: str | float, arguments: tuple[Node, ...]) -> Call:
    if not isinstance(function, str) or function not in FUNCTIONS:
        raise ModelError(unknown("function", function, FUNCTIONS))
    count = len(arguments)
    if function == "last" and count != 2:
        raise ModelError(f"last takes 2 arguments, not {count}, as in mean(last(speed, 10))")
    if function != "last" and (count == 0 or (count > 1 and function in _ONE)):
        windowed = count == 2 and isinstance(arguments[1], float)
        advice = f"; over past steps, write {function}(last(x, N))" * windowed
        raise ModelError(f"{function} takes 1 argument, not {count}{advice}")
    return Call(function, arguments)
