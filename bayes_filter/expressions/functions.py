"""What each operator and function does, and the pieces that an expression is built from.

All take single numbers or arrays of floats. True is 1 and false is 0. NaN means no value, and
whatever takes a NaN gives one. Callers turn numpy's warnings off.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayes_filter.errors import BadReading
from bayes_filter.expressions.parser import Call, Node, chain
from bayes_filter.expressions.statistics import SUMMARIES, choose, element, summarise

Evaluate = Callable[[Any], Any]  # a message, or a step's named values -> a number or an array

NOT_A_NUMBER = "the result is not a number, as with 0 / 0, inf - inf or sqrt(-1)"


def _keeping_nan(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(a: Any, b: Any) -> Any:
        result = function(a, b)
        if not isinstance(result, np.ndarray):
            return result * 1.0 if a == a and b == b else math.nan
        result = result.astype(float, copy=False)
        for operand in a, b:
            if (missing := operand != operand) is not False:
                np.copyto(result, math.nan, where=missing)
        return result

    return apply


def _angle(sine: Any, cosine: Any, *quaternion: Any) -> Any:
    """An IMU with no orientation sends all zeros, which must not read as level."""
    return choose(sum(map(abs, quaternion)) > 0, np.arctan2(sine, cosine), math.nan)


# Fixed axes x, y, z, as in tf2. These forms hold for a quaternion of any length.
def _roll(x: Any, y: Any, z: Any, w: Any) -> Any:
    return _angle(2 * (w * x + y * z), w * w - x * x - y * y + z * z, x, y, z, w)


def _pitch(x: Any, y: Any, z: Any, w: Any) -> Any:
    cosine = np.hypot(2 * (w * x + y * z), w * w - x * x - y * y + z * z)
    return _angle(2 * (w * y - x * z), cosine, x, y, z, w)


def _yaw(x: Any, y: Any, z: Any, w: Any) -> Any:
    return _angle(2 * (w * z + x * y), w * w + x * x - y * y - z * z, x, y, z, w)


ANGLES = {"roll": _roll, "pitch": _pitch, "yaw": _yaw}
TESTS = {
    "<": _keeping_nan(operator.lt),
    "<=": _keeping_nan(operator.le),
    ">": _keeping_nan(operator.gt),
    ">=": _keeping_nan(operator.ge),
    "==": _keeping_nan(operator.eq),
    "!=": _keeping_nan(operator.ne),
    "and": _keeping_nan(lambda a, b: (a != 0) & (b != 0)),
    "or": _keeping_nan(lambda a, b: (a != 0) | (b != 0)),
}
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": np.divide,
    "**": _keeping_nan(np.power),
    "negative": operator.neg,
    "square": lambda a: a * a,
    "abs": abs,
    "sqrt": np.sqrt,
    "lesser": np.minimum,
    "greater": np.maximum,
    **TESTS,
    **ANGLES,
}


def is_summary(call: Call) -> bool:
    """Whether a call turns several values into one."""
    return len(call.arguments) == 1 and call.function in (*SUMMARIES, "count", "rms")


def spelled_out(call: Call) -> Node | None:
    """A function that is made of others, in terms of those. None for the rest."""

    def of(function: str, *arguments: Node) -> Call:
        return Call(function, arguments)

    match call.function, call.arguments:
        case "not", [x]:
            return of("==", x, 0.0)
        case "count", [x]:
            return of("sum", x if isinstance(x, Call) and x.function in TESTS else of("!=", x, 0.0))
        case "rms", [x]:
            return of("sqrt", of("mean", of("square", x)))
        case "norm", [_, _, *_]:
            return of("sqrt", chain("+", tuple(of("square", x) for x in call.arguments)))
        case "min" | "max", [_, _, *_]:
            return chain("lesser" if call.function == "min" else "greater", call.arguments)
    return None


def constant(number: float) -> Evaluate:
    return lambda _: number


def elementwise(name: str, operands: Sequence[Evaluate]) -> Evaluate:
    function = ELEMENTWISE[name]
    if len(operands) == 1:
        (only,) = operands
        return lambda given: function(only(given))
    if len(operands) == 2:
        left, right = operands
        return lambda given: function(left(given), right(given))
    return lambda given: function(*(operand(given) for operand in operands))


def paired(name: str, operands: Sequence[Evaluate]) -> Evaluate:
    """`elementwise`, for arrays whose lengths are not known beforehand."""
    function = ELEMENTWISE[name]

    def evaluate(given: Any) -> Any:
        arrays = [operand(given) for operand in operands]
        if len({len(array) for array in arrays}) > 1:
            raise BadReading("arrays of different lengths cannot be combined")
        return function(*arrays)

    return evaluate


def summary(name: str, operand: Evaluate) -> Evaluate:
    return lambda given: summarise(name, operand(given))


def picked(pick: int | slice, operand: Evaluate) -> Evaluate:
    if isinstance(pick, slice):
        return lambda given: operand(given)[pick]
    return lambda given: element(pick, operand(given))
