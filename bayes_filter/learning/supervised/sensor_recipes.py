"""A sensor's labelled readings, and the recipes by which it could be fitted."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Ints
from bayes_filter.errors import DataError
from bayes_filter.learning.sensor_kinds import category_names, encoded, kind_for
from bayes_filter.learning.sorts import few_values
from bayes_filter.learning.supervised import bin_edges
from bayes_filter.learning.training_set import BLOCKS, TrainingSet
from bayes_filter.model.inputs import Sensor
from bayes_filter.model.readings import Column
from bayes_filter.names import Names
from bayes_filter.sensors import (
    NUMBERS,
    Binned,
    Categorical,
    Gaussian,
    Kind,
    LabelWeights,
    Tabular,
    Text,
    Unfitted,
    Weights,
)

BINS = (4, 2, 8, 16)  # that a sensor may have when it is fitted on its own
_MOST_CELLS = 64  # of a table that is fitted together with others
_BORROWED = 4.0  # readings of the mean variance, which steady a state that has few of its own
_FLOOR = 1e-9  # of a sensor's variance over all states

Recipe = Callable[[int | None], Kind]  # the block to leave out, if any -> the fitted kind


@dataclass(frozen=True)
class Feature:
    column: Column  # its labelled readings, as the kinds score them
    recipes: list[Recipe]  # the ways to fit it on its own, the textbook's first
    weight: float | None = None  # if that is settled
    blank: Tabular | None = None  # its cells, if it can be fitted together with others
    learns_edges: bool = False  # whether those cells are bins that are still to be placed

    @property
    def plain_weight(self) -> float:
        return 1.0 if self.weight is None else self.weight

    def ignored(self) -> Feature:
        return replace(self, weight=0.0)


def prepare(
    name: str,
    sensor: Sensor,
    examples: TrainingSet,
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
        return Feature(column, [lambda _: sensor.kind], weight)

    wanted = Unfitted.like(sensor.kind)
    kind, settings = wanted.becomes or kind_for(sensor, column.values), wanted.settings
    maker = _Maker(name, examples, plain, smoothing)
    if kind is Categorical:
        feature = maker.categories(column, settings.get("values"))
    elif kind is Text:
        feature = maker.texts(column, settings.get("model"))
    elif kind is None or kind in (Binned, Gaussian):
        feature = maker.numbers(column, kind, settings.get("bins"))
    else:
        feature = maker.own_fit(column, kind.blank(examples.size, **settings))
    # A table that was fitted with the others would grow sharper to undo the user's weight.
    if weight not in (None, 1) or (feature.blank and len(feature.blank.values) > _MOST_CELLS):
        feature = replace(feature, blank=None)
    return replace(feature, weight=weight)


@dataclass(frozen=True)
class _Maker:
    """Makes the feature for each sort of sensor."""

    name: str
    examples: TrainingSet
    plain: bool
    smoothing: float

    def own_fit(self, column: Column, blank: Kind, **options: Any) -> Feature:
        column = encoded(self.name, blank, column)
        split = self._splitter(column)
        return Feature(column, [lambda block: blank.fit(*self._weighed(split(block)), **options)])

    def categories(self, column: Column, values: Names | None) -> Feature:
        names = values or category_names(self.name, column.values)
        blank = Categorical.blank(self.examples.size, names)
        return replace(self.own_fit(column, blank, smoothing=self.smoothing), blank=blank)

    def texts(self, column: Column, model: str | None) -> Feature:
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

        models = [model] if model else ["multinomial", "bernoulli"]
        amounts = [self.smoothing * share for share in (1, 0.3, 0.1)]
        return Feature(column, [recipe(each, amount) for each in models for amount in amounts])

    def numbers(self, column: Column, kind: type[Kind] | None, bins: list[float] | None) -> Feature:
        column = encoded(self.name, Gaussian.blank(1) if kind is Gaussian else NUMBERS, column)
        if not len(column.values):
            raise DataError(f"{self.name}: none of its readings is a number")
        size, split = self.examples.size, self._splitter(column)

        def cut_at(chosen: list[float]) -> Feature:
            return Feature(column, [partial(binned, chosen)], blank=Binned.blank(size, chosen))

        def binned(chosen: list[float], block: int | None) -> Kind:
            blank = Binned.blank(size, chosen)
            return blank.fit(*self._weighed(split(block)), smoothing=self.smoothing)

        @cache
        def found(block: int | None) -> list[float]:
            values, states = split(block)
            order = values.argsort()
            return bin_edges.best_edges(values[order], states[order], size, max(BINS) - 1)

        def learned(count: int, block: int | None) -> Kind:
            return binned(sorted(found(block)[: count - 1]), block)

        def normal(borrowed: float, block: int | None) -> Kind:
            values, weights = self._weighed(split(block))
            blank = Gaussian.blank(size, around=values)
            return blank.fit(values, weights, borrowed=borrowed, floor=_FLOOR)

        if bins is not None:
            return cut_at(bins)
        borrowed = 0.0 if self.plain else _BORROWED
        gaussians: list[Recipe] = [partial(normal, borrowed), partial(normal, np.inf)]
        if kind is Gaussian:
            return Feature(column, gaussians)
        low, high = column.values.min(), column.values.max()
        if low == high:
            return cut_at([])
        recipes: list[Recipe] = [partial(learned, count) for count in BINS]
        if kind is None and np.isfinite([low, high]).all():
            if not self.plain and (few := few_values(column.values)) is not None:
                return cut_at([bin_edges.between(*pair) for pair in pairwise(few.tolist())])
            recipes = gaussians + recipes
        return Feature(column, recipes, blank=Binned.blank(size), learns_edges=True)

    def _splitter(self, column: Column) -> Callable[[int | None], tuple[Any, Ints]]:
        """block -> the readings outside it, and their states."""
        states, blocks = self.examples.states[column.at()], self.examples.blocks[column.at()]

        def split(block: int | None) -> tuple[Any, Ints]:
            kept = np.flatnonzero(blocks != (BLOCKS if block is None else block))
            return column.values[kept], states[kept]

        return split

    def _weighed(self, labelled: tuple[Array, Ints]) -> tuple[Array, Weights]:
        return labelled[0], LabelWeights(labelled[1], self.examples.size)
