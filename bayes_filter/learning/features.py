"""A sensor's labelled readings, and the recipes by which it could be fitted."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.errors import DataError, within
from bayes_filter.labels import Labels, Names, text_of
from bayes_filter.learning import edges, estimators
from bayes_filter.learning.examples import BLOCKS, Examples
from bayes_filter.learning.labelling import distinct_names
from bayes_filter.learning.outline import Slot
from bayes_filter.learning.sorts import few_values, sort_of
from bayes_filter.model.inputs import STATISTICS
from bayes_filter.model.readings import Column, encode_column
from bayes_filter.sensors import (
    NUMBERS,
    Binned,
    Categorical,
    Kind,
    Scores,
    Text,
    Unfitted,
    tokenise,
)

MAX_VALUES = 10_000  # of a categorical sensor
BINS = (4, 2, 8, 16)
_BORROWED = 4.0  # readings of the mean variance, which steady a state that has few of its own

Recipe = Callable[[int | None], Kind]  # the block to leave out, if any -> the fitted kind


@dataclass(frozen=True)
class Feature:
    column: Column  # what the kinds score; for text, the strings
    recipes: dict[str, Recipe]  # by name, the plainest first
    weight: float | None = None  # if the user has set it

    def readings(self, kind: Kind, which: Bools) -> Column:
        column = self.column.only(which)
        if not isinstance(kind, Text):
            return column
        return Column(
            kind.gather([kind.encode(text) or () for text in column.values]), column.steps
        )


def category_names(name: str, values: Array) -> Names:
    names = distinct_names(values.tolist(), name)
    if not names:
        raise DataError(f"{name}: the data has no reading of it")
    within(len(names), MAX_VALUES, f"different values of {name!r}")
    return Labels(names)


def encoded(name: str, kind: Kind, column: Column) -> Column:
    own = encode_column(name, kind, column.values)
    return Column(own.values, column.at()[own.at()])


def prepare(name: str, slot: Slot, examples: Examples, *, plain: bool, smoothing: float) -> Feature:
    column = examples.column(name, vectors=isinstance(slot.sensor.kind, Scores))
    column = column.only(examples.states[column.at()] >= 0)
    if not len(column.values) or isinstance(slot.sensor.kind, Scores):
        if (kept := slot.fallback) is None:
            raise DataError(f"{name}: no labelled step has a reading of it")
        weight = slot.weight if len(column.values) else slot.sensor.weight
        return Feature(column, {"numbers kept": lambda _: kept}, weight)

    sort = slot.kind
    if sort == "auto":
        sort = sort_of(column.values)
        reduced = slot.sensor.source and slot.sensor.source.reduce
        truths = isinstance(column.values[0], bool | np.bool_) and slot.sensor.per_step == "all"
        if slot.sensor.per_step in STATISTICS or (reduced and not truths):
            sort = "number"  # a count or a mean can always take a value that it has not yet
    maker = _Recipes(name, examples, plain, smoothing)
    if sort == "categorical":
        column, recipes = maker.categories(column, slot.values)
    elif sort in ("text", "multinomial", "bernoulli"):
        recipes = maker.texts(column, sort)
    else:
        column = encoded(name, NUMBERS, column)
        if not len(column.values):
            raise DataError(f"{name}: none of its readings is a number")
        recipes = maker.numbers(column, sort, slot.bins)
    return Feature(column, recipes, slot.weight)


@dataclass(frozen=True)
class _Recipes:
    """For each sort of sensor, its recipes by name."""

    name: str
    examples: Examples
    plain: bool
    smoothing: float

    def categories(self, column: Column, values: Names | None) -> tuple[Column, dict[str, Recipe]]:
        names = values or category_names(self.name, column.values)
        even = np.full((1, len(names)), 1 / len(names))
        column = encoded(self.name, Categorical(names, even), column)
        split = self._splitter(column)
        return column, {
            "categorical": lambda block: Categorical(names, self._table(*split(block), len(names)))
        }

    def texts(self, column: Column, sort: str) -> dict[str, Recipe]:
        words = Unfitted().gather([tokenise(text_of(value)) for value in column.values])
        split, size = self._splitter(Column(words, column.steps)), self.examples.size

        def recipe(model: str, smoothing: float) -> Recipe:
            def fit(block: int | None) -> Kind:
                kind = estimators.text(
                    *split(block), size, bernoulli=model == "bernoulli", smoothing=smoothing
                )
                if kind is None and block is None:
                    raise DataError(f"{self.name}: none of its readings holds a word")
                return kind or Text(["none"], np.zeros((size, 1)))

            return fit

        models = ["multinomial", "bernoulli"] if sort == "text" else [sort]
        amounts = [self.smoothing * share for share in (1, 0.3, 0.1)]
        return {
            f"{model} text, counts plus {amount:g}": recipe(model, amount)
            for model in models
            for amount in amounts
        }

    def numbers(self, column: Column, sort: str, bins: list[float] | None) -> dict[str, Recipe]:
        size = self.examples.size
        ordered = column.only(column.values.argsort())
        split = self._splitter(ordered)

        def binned(block: int | None, chosen: list[float]) -> Binned:
            values, states = split(block)
            sizes = np.diff(values.searchsorted(chosen), prepend=0, append=len(values))
            return Binned(
                chosen, self._table(np.arange(len(sizes)).repeat(sizes), states, len(sizes))
            )

        @cache
        def found(block: int | None) -> list[float]:
            return edges.best_edges(*split(block), size, max(BINS) - 1)

        def learned(count: int) -> Recipe:
            return lambda block: binned(block, sorted(found(block)[: count - 1]))

        def normal(borrowed: float) -> Recipe:
            return lambda block: estimators.gaussian(*split(block), size, borrowed=borrowed)

        if bins is not None:
            return {"edges kept": lambda block: binned(block, bins)}
        low, high = ordered.values[[0, -1]]
        gaussians = {"gaussian": normal(0.0 if self.plain else _BORROWED)}
        gaussians["gaussian, one spread"] = normal(np.inf)
        if sort == "gaussian":
            return gaussians
        if low == high:
            return {"constant": lambda block: binned(block, [])}
        cuts = {f"{count} bins": learned(count) for count in BINS}
        if sort == "binned" or np.isinf([low, high]).any():
            return cuts
        if not self.plain and (few := few_values(column.values)) is not None:
            # The same table as codes get, so that a change of units cannot change it.
            steps = [edges.between(*pair) for pair in pairwise(few.tolist())]
            return {"a bin for each value": lambda block: binned(block, steps)}
        return gaussians | cuts

    def _splitter(self, column: Column) -> Callable[[int | None], tuple[Any, Ints]]:
        """block -> the readings outside it, and their states."""
        states, blocks = self.examples.states[column.at()], self.examples.blocks[column.at()]

        def split(block: int | None) -> tuple[Any, Ints]:
            kept = np.flatnonzero(blocks != (BLOCKS if block is None else block))
            return column.values[kept], states[kept]

        return split

    def _table(self, columns: Ints, states: Ints, width: int) -> Floats:
        counts = estimators.tally(states, columns, (self.examples.size, width))
        return estimators.shares(counts, self.smoothing)
