"""A sensor's values: what sort of thing they are, and the ways to fit them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.errors import DataError, within
from bayes_filter.labels import Labels, Names, is_absent, meaning, text_of
from bayes_filter.learning import edges, estimators
from bayes_filter.learning.examples import BLOCKS, Examples
from bayes_filter.learning.labelling import distinct_names
from bayes_filter.learning.outline import Slot
from bayes_filter.model.inputs import STATISTICS
from bayes_filter.model.kinds import NUMBERS, Binned, Categorical, Kind, Scores, Unfitted, factorise
from bayes_filter.model.readings import Column, encode_column
from bayes_filter.model.text import Text, tokenise

MAX_CODES = 10  # a number with more values than this is a measurement
MAX_VALUES = 10_000  # of a categorical sensor
BINS = (4, 2, 8, 16)
_REPEATS = 3  # on average, a code or a category comes up at least this often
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


def sort_of(values: Array) -> str:
    """One of categorical, number and text."""
    if values.dtype == float:
        return "categorical" if _are_codes(values) else "number"
    distinct, index = factorise(values)
    meant = [np.nan if is_absent(value) else meaning(value) for value in distinct]
    is_word = np.array([isinstance(each, str) for each in meant])
    numbers = np.array([np.nan if isinstance(each, str) else each for each in meant], float)[index]
    numbers = numbers[~np.isnan(numbers)]
    if all(isinstance(value, bool | np.bool_) for value in distinct):
        return "categorical"
    if len(numbers) and len(numbers) >= 4 * is_word[index].sum():  # the words are faults
        return sort_of(numbers)
    words = np.mean([len(tokenise(text_of(value))) for value in distinct[:1000]])
    varied = len(distinct) > 50 or len(values) < _REPEATS * len(distinct)
    return "text" if words > 3 or (words > 1.4 and varied) else "categorical"


def _few(values: Floats) -> Floats | None:
    """The values that a number takes, if they are few and come up again and again."""
    distinct: Floats = np.unique(values)
    return distinct if len(distinct) <= min(MAX_CODES, len(values) / _REPEATS) else None


def _are_codes(values: Floats) -> bool:
    """Few whole numbers, with no wide gaps between them."""
    if (few := _few(values)) is None or len(few) < 2 or not np.isfinite(few).all():
        return False
    return bool((few == few.round()).all() and few[-1] - few[0] < 2 * len(few))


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
    column = examples.column(name)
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
    cook = _Cook(name, examples, plain, smoothing)
    if sort == "categorical":
        column, recipes = cook.categories(column, slot.values)
    elif sort in ("text", "multinomial", "bernoulli"):
        recipes = cook.texts(column, sort)
    else:
        column = encoded(name, NUMBERS, column)
        if not len(column.values):
            raise DataError(f"{name}: none of its readings is a number")
        recipes = cook.numbers(column, sort, slot.bins)
    return Feature(column, recipes, slot.weight)


@dataclass(frozen=True)
class _Cook:
    """Makes recipes."""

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
        if not self.plain and (few := _few(column.values)) is not None:
            # The same table as codes get, so that a change of units cannot change it.
            steps = [edges.between(*pair) for pair in pairwise(few.tolist())]
            return {"a bin for each value": lambda block: binned(block, steps)}
        return gaussians | cuts

    def _splitter(self, column: Column) -> Callable[[int | None], tuple[Any, Ints]]:
        """block -> the readings outside it, and their states."""
        states, blocks = self.examples.states[column.at()], self.examples.blocks[column.at()]

        def split(block: int | None) -> tuple[Any, Ints]:
            kept = blocks != (BLOCKS if block is None else block)
            return column.values[kept], states[kept]

        return split

    def _table(self, columns: Ints, states: Ints, width: int) -> Floats:
        counts = estimators.tally(states, columns, (self.examples.size, width))
        return estimators.shares(counts, self.smoothing)
