"""A sensor's labelled readings, and the recipes by which it could be fitted."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Ints
from bayes_filter.errors import DataError, within
from bayes_filter.labels import Labels, Names
from bayes_filter.learning import edges
from bayes_filter.learning.examples import BLOCKS, Examples
from bayes_filter.learning.labelling import distinct_names
from bayes_filter.learning.sorts import few_values, sort_of
from bayes_filter.model.inputs import STATISTICS, Sensor
from bayes_filter.model.readings import Column, encode_column
from bayes_filter.sensors import (
    KINDS,
    NUMBERS,
    Binned,
    Categorical,
    Gaussian,
    Kind,
    LabelWeights,
    Text,
    Unfitted,
    Weights,
)

MAX_VALUES = 10_000  # of a categorical sensor
BINS = (4, 2, 8, 16)
_BORROWED = 4.0  # readings of the mean variance, which steady a state that has few of its own
_FLOOR = 1e-9  # of a sensor's variance over all states

Recipe = Callable[[int | None], Kind]  # the block to leave out, if any -> the fitted kind


@dataclass(frozen=True)
class Feature:
    column: Column  # what the kinds score
    recipes: dict[str, Recipe]  # by name, the plainest first
    weight: float | None = None  # if the user has set it


def category_names(name: str, values: Array) -> Names:
    names = distinct_names(values.tolist(), name)
    if not names:
        raise DataError(f"{name}: the data has no reading of it")
    within(len(names), MAX_VALUES, f"different values of {name!r}")
    return Labels(names)


def encoded(name: str, kind: Kind, column: Column) -> Column:
    own = encode_column(name, kind, column.values)
    return Column(own.values, column.at()[own.at()])


def prepare(
    name: str,
    sensor: Sensor,
    examples: Examples,
    *,
    fixed_weight: bool,
    plain: bool,
    smoothing: float,
) -> Feature:
    """The `sensor` may have numbers already, which it keeps if the data has no reading of it."""
    column = examples.column(name, vectors=bool(sensor.kind.elements))
    column = column.only(examples.states[column.at()] >= 0)
    weight = sensor.weight if fixed_weight or not len(column.values) else None
    if not len(column.values) or not sensor.kind.has_numbers:
        if isinstance(sensor.kind, Unfitted):
            raise DataError(f"{name}: no labelled step has a reading of it")
        return Feature(column, {"numbers kept": lambda _: sensor.kind}, weight)

    wanted = Unfitted.like(sensor.kind)
    kind, settings = wanted.becomes, wanted.settings
    if kind is None:
        sort = sort_of(column.values)
        kind = None if sort == "number" else KINDS[sort]
        reduced = sensor.source and sensor.source.reduce
        truths = isinstance(column.values[0], bool | np.bool_) and sensor.per_step == "all"
        if sensor.per_step in STATISTICS or (reduced and not truths):
            kind = None  # a count or a mean can always take a value that it has not yet
    maker = _Recipes(name, examples, plain, smoothing)
    if kind is Categorical:
        column, recipes = maker.categories(column, settings.get("values"))
    elif kind is Text:
        column, recipes = maker.texts(column, settings.get("model"))
    elif kind is None or kind in (Binned, Gaussian):
        column = encoded(name, Gaussian.blank(1) if kind is Gaussian else NUMBERS, column)
        if not len(column.values):
            raise DataError(f"{name}: none of its readings is a number")
        recipes = maker.numbers(column, kind, settings.get("bins"))
    else:
        column, recipes = maker.own_fit(column, kind.blank(examples.size, **settings))
    return Feature(column, recipes, weight)


@dataclass(frozen=True)
class _Recipes:
    """For each sort of sensor, its recipes by name."""

    name: str
    examples: Examples
    plain: bool
    smoothing: float

    def own_fit(
        self, column: Column, blank: Kind, **options: Any
    ) -> tuple[Column, dict[str, Recipe]]:
        column = encoded(self.name, blank, column)
        split = self._splitter(column)
        return column, {
            blank.name: lambda block: blank.fit(*self._weighed(split(block)), **options)
        }

    def categories(self, column: Column, values: Names | None) -> tuple[Column, dict[str, Recipe]]:
        names = values or category_names(self.name, column.values)
        blank = Categorical.blank(self.examples.size, names)
        return self.own_fit(column, blank, smoothing=self.smoothing)

    def texts(self, column: Column, model: str | None) -> tuple[Column, dict[str, Recipe]]:
        column = encoded(self.name, Text.blank(1), column)
        split = self._splitter(column)

        def recipe(model: str, smoothing: float) -> Recipe:
            def fit(block: int | None) -> Kind:
                blank = Text.blank(self.examples.size, model, smoothing)
                kind = blank.fit(*self._weighed(split(block)))
                if kind is blank and block is None:
                    raise DataError(f"{self.name}: none of its readings holds a word")
                return kind

            return fit

        amounts = [self.smoothing * share for share in (1, 0.3, 0.1)]
        return column, {
            f"{each} text, counts plus {amount:g}": recipe(each, amount)
            for each in ([model] if model else ["multinomial", "bernoulli"])
            for amount in amounts
        }

    def numbers(
        self, column: Column, kind: type[Kind] | None, bins: list[float] | None
    ) -> dict[str, Recipe]:
        size = self.examples.size
        ordered = column.only(column.values.argsort())
        split = self._splitter(ordered)

        def binned(block: int | None, chosen: list[float]) -> Kind:
            blank = Binned.blank(size, chosen)
            return blank.fit(*self._weighed(split(block)), smoothing=self.smoothing)

        @cache
        def found(block: int | None) -> list[float]:
            return edges.best_edges(*split(block), size, max(BINS) - 1)

        def learned(count: int) -> Recipe:
            return lambda block: binned(block, sorted(found(block)[: count - 1]))

        def normal(borrowed: float) -> Recipe:
            def fit(block: int | None) -> Kind:
                values, weights = self._weighed(split(block))
                blank = Gaussian.blank(size, around=values)
                return blank.fit(values, weights, borrowed=borrowed, floor=_FLOOR)

            return fit

        if bins is not None:
            return {"edges kept": lambda block: binned(block, bins)}
        low, high = ordered.values[[0, -1]]
        gaussians = {"gaussian": normal(0.0 if self.plain else _BORROWED)}
        gaussians["gaussian, one spread"] = normal(np.inf)
        if kind is Gaussian:
            return gaussians
        if low == high:
            return {"constant": lambda block: binned(block, [])}
        cuts = {f"{count} bins": learned(count) for count in BINS}
        if kind is Binned or np.isinf([low, high]).any():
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

    def _weighed(self, labelled: tuple[Array, Ints]) -> tuple[Array, Weights]:
        return labelled[0], LabelWeights(labelled[1], self.examples.size)
