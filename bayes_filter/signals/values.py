"""A model's `value` expressions, worked out for one live step or for a whole recording."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.errors import ModelError, listing
from bayes_filter.signals.syntax import parse
from bayes_filter.signals.value_compiler import Formula, Stage, ValueCompiler


@dataclass(eq=False, repr=False, slots=True)
class Past:
    """What the windows hold after a step. It is never changed, so any step can be redone."""

    step: int
    windows: list[Any]

    def __deepcopy__(self, _: object) -> Past:
        return self


class Computed(NamedTuple):
    """A recording's values."""

    values: dict[str, Floats]  # NaN where a step has no reading
    set_aside: dict[str, int]  # how many results were not a number, for the values that had any


class Values:
    """Expressions by name, over each other and over the `given` names.

    Raises a `ModelError` whose path is the name of the expression at fault.
    """

    def __init__(self, expressions: Mapping[str, str], given: Iterable[str] = ()) -> None:
        self._written = dict(expressions), tuple(given)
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
        with_past: set[str] = set()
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
        self, past: Past | None, readings: Mapping[str, float], span: int = 1
    ) -> tuple[dict[str, float], list[str], Past | None]:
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
                    if (value := _one_step(inputs, known)) is None:
                        continue
                    result, windows[number] = window.step(windows[number], now, value)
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
        return results, set_aside, Past(now, windows) if windows else None

    def over(self, columns: Mapping[str, Any], steps: Ints | None = None) -> Computed:
        """The values in every row of a recording. They equal those of `step`.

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


def _one_step(inputs: tuple[Any, ...], known: Mapping[Any, float]) -> Any:
    """What goes into a window in this step, or None if any of it is missing."""
    if len(inputs) == 1:
        value = float(inputs[0](known))
        return value if value == value else None
    values = tuple(float(each(known)) for each in inputs)
    return None if any(map(math.isnan, values)) else values


def _every_step(stage: Stage, known: Mapping[Any, Floats], steps: Ints) -> tuple[Floats, Bools]:
    """A window's result in each row, and where it still waits for values."""
    inputs = [np.broadcast_to(each(known), len(steps)) for each in stage.inputs]
    return stage.window.over(steps, inputs[0] if len(inputs) == 1 else np.column_stack(inputs))
