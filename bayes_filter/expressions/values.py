"""A model's `value` expressions, worked out for one live step or for a whole recording."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.errors import ModelError, listing, unknown
from bayes_filter.expressions import functions
from bayes_filter.expressions.functions import ANGLES, Evaluate, is_summary, spelled_out
from bayes_filter.expressions.parser import Call, Name, Node, Pick, parse, quoted, walk
from bayes_filter.expressions.statistics import FROM_TOTALS
from bayes_filter.expressions.windows import (
    Buffer,
    Shortcut,
    Window,
    lagged,
    rolling_median,
    rolling_totals,
)

# Each is for all of a model's values together.
MAX_PARTS = 10_000
MAX_WINDOWS = 100
MAX_WINDOW_STEPS = 100_000
MAX_BUFFERED_STEPS = 10_000  # of windows that go through all their values in each row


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
        window, inputs, is_slow = _window(node)
        stage = Stage(window, tuple(map(self._number, inputs)))
        if (key := repr(node)) not in self._numbers:
            self._numbers[key] = len(self.stages)
            self.stages.append(stage)
            self._steps += window.length
            self._reread += is_slow * window.length * len(inputs)
            _within(len(self.stages), MAX_WINDOWS, "windows")
            _within(self._steps, MAX_WINDOW_STEPS, "steps in windows")
            what = "steps in windows that need every value again, as a median or a slice does,"
            _within(self._reread, MAX_BUFFERED_STEPS, what)
        self._used.append(self._numbers[key])
        return self._numbers[key]


def _within(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise ModelError(f"the model's values have {amount:,} {what} and the limit is {limit:,}")


def _window(node: Call | Pick) -> tuple[Window, list[Node], bool]:
    """The window for a summary or an index, its inputs, and whether it is slow on a recording."""
    several = node.of if isinstance(node, Pick) else node.arguments[0]
    length, each = _length(several), _each_step(several)
    assert length
    if each is None:
        compiler = _WindowCompiler()
        evaluate = compiler.compile(node)
        return Window(compiler.length, evaluate), compiler.inputs, True

    whole = Call("last", (each, float(length)))
    shortcut: Shortcut = rolling_median
    if isinstance(node, Pick):
        assert isinstance(node.pick, int)
        shortcut = partial(lagged, length - 1 - node.pick % length)
        node = replace(node, of=whole)
    else:
        node = replace(node, arguments=(whole,))
        if node.function in FROM_TOTALS:
            shortcut = partial(rolling_totals, node.function)
    window = Window(length, _WindowCompiler().compile(node), shortcut)
    return window, [each], shortcut is rolling_median


class _WindowCompiler:
    """Compiles an expression that takes `OneWindow` or `ManyWindows`, and finds their inputs."""

    def __init__(self) -> None:
        self.inputs: list[Node] = []
        self.length = 0

    def compile(self, node: Call | Pick) -> Evaluate:
        if isinstance(node, Pick):
            whole, pick = self._operand(node.of), node.pick
            if isinstance(pick, slice):
                return lambda windows: whole(windows)[..., pick]
            return lambda windows: windows.element(pick, whole(windows))
        if node.function == "last":
            row, length = self._input(node.arguments[0]), _window_length(node)
            self.length = max(self.length, length)
            return lambda windows: windows.cells[row, ..., -length:]
        if (simpler := spelled_out(node)) is not None:
            return self._operand(simpler)
        name, operands = node.function, list(map(self._operand, node.arguments))
        if is_summary(node):
            return lambda windows: windows.summary(name, operands[0](windows))
        return functions.elementwise(name, operands)

    def _operand(self, node: Node) -> Evaluate:
        if isinstance(node, float):
            return functions.constant(node)
        if isinstance(node, Name) or _length(node) is None:
            row = self._input(node)
            return lambda windows: windows.newest(row)
        return self.compile(node)

    def _input(self, node: Node) -> int:
        self.inputs.append(node)
        return len(self.inputs) - 1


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


@dataclass(eq=False, repr=False, slots=True)
class Buffers:
    """What the windows hold after a step. It is never changed, so any step can be redone."""

    step: int
    windows: list[Buffer | None]

    def __deepcopy__(self, _: object) -> Buffers:
        return self


class Computed(NamedTuple):
    """A recording's values."""

    values: dict[str, Floats]  # NaN where a step has no reading
    set_aside: dict[str, int]  # how many results were not a number, for the values that had any


class Values:
    """Expressions by name, over each other and over the `given` names.

    Raises a `ModelError` whose path is the name of the expression at fault.
    """

    def __init__(
        self,
        expressions: Mapping[str, str],
        given: Iterable[str] = (),
        remembered: Iterable[str] = (),
    ) -> None:
        """The `remembered` values count as having a past, which the caller keeps."""
        self._written = dict(expressions), tuple(given), tuple(remembered)
        compiler = ValueCompiler(dict.fromkeys([*self._written[1], *expressions]))
        formulas = {}
        for name, text in expressions.items():
            try:
                formulas[name] = compiler.formula(parse(text))
            except ModelError as error:
                raise ModelError(str(error), name) from None
        self._stages = compiler.stages
        self._formulas = {name: formulas[name] for name in _in_working_order(formulas)}

        self.names = tuple(self._formulas)  # each comes after those that it uses
        self.uses: dict[str, frozenset[str]] = {}  # the given names that each rests on
        with_past = set(self._written[2])
        for name, formula in self._formulas.items():
            self.uses[name] = frozenset().union(*(self.uses.get(n, [n]) for n in formula.names))
            if formula.stages or with_past.intersection(formula.names):
                with_past.add(name)
        self.with_past = frozenset(with_past)  # those that use `last`, even through others
        self.needs: frozenset[str] = frozenset().union(*self.uses.values())

    def __bool__(self) -> bool:
        return bool(self.names)

    def __reduce__(self) -> tuple[Any, ...]:
        return Values, self._written

    def step(
        self, past: Buffers | None, readings: Mapping[str, float], span: int = 1
    ) -> tuple[dict[str, float], list[str], Buffers | None]:
        """One step's values, the names of those that were set aside, and the new past.

        `past` is what the call `span` steps earlier gave, or None at the start. In `readings`,
        a name that is missing or NaN has no value, and a value's own name overrules it.
        """
        now, windows = (past.step + span, [*past.windows]) if past else (0, [])
        windows = windows or [None] * len(self._stages)
        known: dict[Any, float] = {n: float(readings.get(n, math.nan)) for n in self.needs}
        results, set_aside, waiting = {}, [], set()
        with np.errstate(all="ignore"):
            for name, (evaluate, names, stages) in self._formulas.items():
                for number in stages:
                    if number in known:
                        continue
                    window, inputs = self._stages[number]
                    known[number] = math.nan
                    values = [evaluate_input(known) for evaluate_input in inputs]
                    if any(map(math.isnan, values)):
                        continue
                    result, windows[number] = window.step(windows[number], now, values)
                    if result is None:
                        waiting.add(number)
                    else:
                        known[number] = result
                result = known[name] = float(
                    readings[name] if name in readings else evaluate(known)
                )
                if result == result:
                    results[name] = result
                elif (
                    name not in readings
                    and waiting.isdisjoint(stages)
                    and not any(math.isnan(known[each]) for each in names)
                ):
                    set_aside.append(name)
        return results, set_aside, Buffers(now, windows) if windows else None

    def over(self, columns: Mapping[str, Any], steps: Ints | None = None) -> Computed:
        """The values in every row of a recording. They are those of `step`, within rounding.

        Each of `columns` has a number for each row, NaN for none, and a value's own name
        overrules it. `steps` is each row's step number, rising; by default they follow on.
        """
        if steps is None:
            steps = np.arange(len(next(iter(columns.values()), ())))
        steps, nothing = np.asarray(steps, np.int64), np.broadcast_to(np.nan, len(steps))
        known: dict[Any, Floats] = {
            name: np.ascontiguousarray(columns.get(name, nothing), float) for name in self.needs
        }
        waiting: dict[int, Bools] = {}
        set_aside = {}
        with np.errstate(all="ignore"):
            for name, (evaluate, names, stages) in self._formulas.items():
                if name in columns:
                    known[name] = np.ascontiguousarray(columns[name], float)
                    continue
                for number in stages:
                    if number not in known:
                        known[number], waiting[number] = _every_step(
                            self._stages[number], known, steps
                        )
                known[name] = evaluate(known)
                if (wrong := np.isnan(known[name])).any():
                    for number in stages:
                        wrong &= ~waiting[number]
                    for each in names:
                        wrong &= known[each] == known[each]
                    if count := np.count_nonzero(wrong):
                        set_aside[name] = int(count)
        return Computed({name: known[name] for name in self.names}, set_aside)


def _in_working_order(formulas: Mapping[str, Formula]) -> list[str]:
    graph = {name: [n for n in each.names if n in formulas] for name, each in formulas.items()}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = error.args[1][::-1]
        raise ModelError(
            f"these values go round in a circle, each using the next: {listing(circle)}", circle[0]
        ) from None


def _every_step(stage: Stage, known: dict[Any, Floats], steps: Ints) -> tuple[Floats, Bools]:
    columns = [np.broadcast_to(evaluate(known), len(steps)) for evaluate in stage.inputs]
    return stage.window.over(steps, np.stack(columns) if len(columns) > 1 else columns[0][None])
