"""A `value`'s tree -> a function of one step's named values, and the windows that it needs."""

from __future__ import annotations

from collections.abc import Collection
from operator import itemgetter
from typing import NamedTuple

from bayes_filter.errors import ModelError, unknown
from bayes_filter.signals import functions
from bayes_filter.signals.buffered import Lag, Median, Recomputed
from bayes_filter.signals.functions import ANGLES, Evaluate, is_summary, spelled_out
from bayes_filter.signals.rolling import Rolling
from bayes_filter.signals.statistics import FROM_TOTALS
from bayes_filter.signals.syntax import Call, Name, Node, Pick, quoted, walk
from bayes_filter.signals.windows import Window

# Each is for all of a model's values together.
MAX_PARTS = 10_000
MAX_WINDOWS = 100
MAX_WINDOW_STEPS = 100_000
MAX_BUFFERED_STEPS = 10_000  # of windows that go through all their values in every step


class Stage(NamedTuple):
    """A window, and how to work out what goes into it."""

    window: Window
    inputs: tuple[Evaluate, ...]


class Formula(NamedTuple):
    """`evaluate` takes a mapping: each name's value, and each stage's result under its number."""

    evaluate: Evaluate
    names: tuple[str, ...]
    stages: tuple[int, ...]  # inner ones first


class ValueCompiler:
    """Compiles a model's values one by one. A window that several of them use is one stage."""

    def __init__(self, known: Collection[str]) -> None:
        self.stages: list[Stage] = []
        self._known = known
        self._numbers: dict[str, int] = {}  # of each stage, by its tree
        self._used: list[int] = []
        self._parts = self._steps = self._reread = 0

    def formula(self, tree: Node) -> Formula:
        nodes = list(walk(tree))
        self._parts += len(nodes)
        _within(self._parts, MAX_PARTS, "names, numbers and operations")
        names = dict.fromkeys(self._name(node) for node in nodes if isinstance(node, Name))
        if (length := _length(tree)) is not None:
            raise ModelError(
                f"this gives a window of {length} values, but a reading is one number; "
                "sum them up, as in mean(last(x, 10))"
            )
        if not names:
            raise ModelError("this names no signal or sensor, so it would never have a reading")
        self._used = []
        return Formula(self._number(tree), tuple(names), tuple(dict.fromkeys(self._used)))

    def _name(self, node: Name) -> str:
        name = ".".join(part.name for part in node.parts)
        if name not in self._known:
            raise ModelError(unknown("signal or sensor", name, map(quoted, self._known)))
        if any(part.pick is not None for part in node.parts):
            raise ModelError(
                f"{name!r} is one number in each step, so it has no elements; "
                f"its value a step ago is last({quoted(name)}, 2)[0]"
            )
        return name

    def _number(self, node: Node) -> Evaluate:
        """For a node that gives one number in each step."""
        if isinstance(node, float):
            return functions.constant(node)
        if isinstance(node, Name):
            return itemgetter(self._name(node))
        if isinstance(node, Call):
            if (simpler := spelled_out(node)) is not None:
                return self._number(simpler)
            if not is_summary(node):
                return functions.elementwise(node.function, list(map(self._number, node.arguments)))
        return itemgetter(self._stage(node))

    def _stage(self, node: Call | Pick) -> int:
        window, inputs = _window(node)
        stage = Stage(window, tuple(map(self._number, inputs)))
        if (key := repr(node)) not in self._numbers:
            self._numbers[key] = len(self.stages)
            self.stages.append(stage)
            self._steps += window.length
            self._reread += 0 if isinstance(window, Rolling) else window.length * len(inputs)
            _within(len(self.stages), MAX_WINDOWS, "windows")
            _within(self._steps, MAX_WINDOW_STEPS, "steps in windows")
            what = "steps in windows that need every value again, as a median or an index does,"
            _within(self._reread, MAX_BUFFERED_STEPS, what)
        self._used.append(self._numbers[key])
        return self._numbers[key]


def _within(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise ModelError(f"the model's values have {amount:,} {what} and the limit is {limit:,}")


def _window(node: Call | Pick) -> tuple[Window, list[Node]]:
    """The cheapest window for a summary or an index, and its inputs."""
    several = node.of if isinstance(node, Pick) else node.arguments[0]
    if (each := _each_step(several)) is not None:
        length = _length(several)
        assert length
        if isinstance(node, Pick):
            assert isinstance(node.pick, int)
            return Lag(length - range(length)[node.pick]), [each]
        if node.function == "median":
            return Median(length), [each]
        return Rolling(FROM_TOTALS[node.function], length), [each]

    inputs: list[Node] = []
    lengths: list[int] = []

    def over_places(part: Node) -> Evaluate:
        if isinstance(part, float):
            return functions.constant(part)
        row = len(inputs)
        if part is not node and _length(part) is None:
            inputs.append(part)
            return lambda places: places.inputs[row, :, -1:]
        if isinstance(part, Pick):
            whole, pick = over_places(part.of), part.pick
            return lambda places: places.picked(pick, whole(places))
        assert isinstance(part, Call)
        if part.function == "last":
            inputs.append(part.arguments[0])
            lengths.append(length := _window_length(part))
            return lambda places: places.inputs[row, :, -length:]
        if (simpler := spelled_out(part)) is not None:
            return over_places(simpler)
        name, operands = part.function, list(map(over_places, part.arguments))
        if is_summary(part):
            return lambda places: places.summary(name, operands[0](places))
        return functions.elementwise(name, operands)

    evaluate = over_places(node)
    return Recomputed(max(lengths), evaluate), inputs


def _each_step(node: Node) -> Node | None:
    """What a window holds of each step, if that depends on no other step.

    `abs(last(x, 9)) > 1` is the window of `abs(x) > 1`, but `last(x, 9) - x` is no such window.
    """
    if _is_constant(node):
        return node
    if not isinstance(node, Call) or is_summary(node):
        return None
    if node.function == "last":
        return node.arguments[0]
    arguments = [_each_step(argument) for argument in node.arguments]
    found = tuple(argument for argument in arguments if argument is not None)
    return Call(node.function, found) if len(found) == len(arguments) else None


def _is_constant(node: Node) -> bool:
    return not any(isinstance(part, Name) for part in walk(node))


def _length(node: Node) -> int | None:
    """How many values a node gives, or None for a single number. Refuses what does not fit."""
    if isinstance(node, Pick):
        if (length := _length(node.of)) is None:
            raise ModelError("only a window has elements, as in last(x, 5)[0]")
        if isinstance(node.pick, int):
            if -length <= node.pick < length:
                return None
        elif picked := len(range(length)[node.pick]):
            return picked
        raise ModelError(f"the index picks nothing from a window of {length}")
    if not isinstance(node, Call):
        return None
    name = node.function
    if name in ANGLES:
        raise ModelError(f"{name} takes a message's quaternion, so it belongs in a 'field'")
    if name == "last":
        if _length(node.arguments[0]) is not None or _is_constant(node.arguments[0]):
            raise ModelError("last takes what has one number in each step, such as a signal")
        return _window_length(node)
    lengths = sorted({length for length in map(_length, node.arguments) if length is not None})
    if len(lengths) > 1:
        raise ModelError(f"windows of {lengths[0]} and {lengths[1]} steps cannot be combined")
    if not is_summary(node):
        return lengths[0] if lengths else None
    if not lengths or (name in FROM_TOTALS and lengths[0] < FROM_TOTALS[name].needs):
        raise ModelError(f"{name} needs several values, as in {name}(last(x, 10))")
    return None


def _window_length(call: Call) -> int:
    length = call.arguments[1]
    if not (isinstance(length, float) and length.is_integer() and 1 <= length <= MAX_WINDOW_STEPS):
        raise ModelError(
            f"a window's length is a whole number of steps, from 1 to the limit of "
            f"{MAX_WINDOW_STEPS:,}, as in last(x, 10)"
        )
    return int(length)
