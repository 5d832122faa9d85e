"""The sensors' tables: fitted together, unless the textbook does as well."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.errors import DataError
from bayes_filter.inference import numerics
from bayes_filter.inference.evidence import Evidence, Term
from bayes_filter.learning import bin_edges, relevance
from bayes_filter.learning.dataset import BLOCKS, Subsample, TrainingSet
from bayes_filter.learning.joint_solver import Cells, JointFit
from bayes_filter.learning.skeleton import category_names, encoded, kind_for
from bayes_filter.model.channels import BaseSensor, Sensor
from bayes_filter.model.readings import Column
from bayes_filter.names import Names
from bayes_filter.offline.column_types import few_values
from bayes_filter.sensors import (
    NUMBERS,
    Binned,
    Categorical,
    Gaussian,
    Kind,
    LabelWeights,
    Tabular,
    Text,
    Weights,
)


@dataclass(frozen=True)
class Learned:
    """Some sensors, and their summed evidence on a sample."""

    evidence: Floats
    held_out: Floats  # the same, with each step scored by a fit that never saw its block
    kinds: dict[str, Kind] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    jointly: bool = False  # whether any tables were fitted together

    @classmethod
    def nothing(cls, sample: Subsample) -> Learned:
        return cls(sample.silence(), sample.silence())

    def __add__(self, other: Learned) -> Learned:
        return Learned(
            self.evidence + other.evidence,
            self.held_out + other.held_out,
            self.kinds | other.kinds,
            self.weights | other.weights,
            self.jointly or other.jointly,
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
    sensor: BaseSensor,
    examples: TrainingSet,
    *,
    fixed_weight: bool,
    plain: bool,
    smoothing: float,
) -> Feature:
    """The `sensor` may have numbers already, which it keeps if the data has no reading of it."""
    column = examples.column(name, vectors=bool(sensor.value_type.elements))
    column = column.only(examples.states[column.at()] >= 0)
    weight = sensor.weight if fixed_weight or not len(column.values) else None
    if isinstance(sensor, Sensor) and not (len(column.values) and sensor.kind.has_numbers):
        return Feature(column, [lambda _: sensor.kind], weight)
    if not len(column.values):
        raise DataError(f"{name}: no labelled step has a reading of it")

    wanted = sensor.without_numbers()
    kind, settings = wanted.becomes or kind_for(sensor, column.values), wanted.settings
    maker = _Maker(name, examples, plain, smoothing)
    if kind is Categorical:
        feature = maker.categories(
            column, settings.get("values") or category_names(name, sensor, column.values)
        )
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

    def categories(self, column: Column, names: Names) -> Feature:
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


_LOWEST = -1e4  # a log-likelihood ratio, so that a zero can be weighted
_STEPS_A_WEIGHT = 10  # with fewer, weights of their own would fit the sensors' luck


def textbook(features: Mapping[str, Feature], sample: Subsample) -> Learned:
    """Each sensor by its plainest recipe, and with weight 1 unless it has its own."""
    learned = Learned.nothing(sample)
    for name, feature in features.items():
        recipe = feature.recipes[0]
        logs = _held_out(feature, recipe, sample)
        learned += _one(name, feature, recipe(None), logs, feature.plain_weight, sample)
    return learned


def weighed(features: Mapping[str, Feature], sample: Subsample, others: Learned) -> Learned:
    """The `others`, and each of these sensors by its best recipe and with its best weight."""
    chosen = {name: _best_recipe(feature, sample) for name, feature in features.items()}
    weights = {name: each.weight for name, each in features.items() if each.weight is not None}
    if free := [name for name in features if name not in weights]:
        settled = others.held_out + sum(each * chosen[name][1] for name, each in weights.items())
        best = best_weights(sample, np.array([chosen[name][1] for name in free]), settled)
        weights |= zip(free, best.tolist(), strict=True)
    for name, (recipe, logs) in chosen.items():
        others += _one(name, features[name], recipe(None), logs, weights[name], sample)
    return others


def _best_recipe(feature: Feature, sample: Subsample) -> tuple[Recipe, Floats]:
    """The one that does best alone, and its held-out log-likelihoods."""
    tried = [(recipe, _held_out(feature, recipe, sample)) for recipe in feature.recipes]
    losses = [
        sample.loss(logs * best_weights(sample, logs[None], sample.silence())) for _, logs in tried
    ]
    losses[0] -= sample.luck
    return tried[int(np.argmin(np.round(losses, 6)))]


def _one(
    name: str, feature: Feature, kind: Kind, held_out: Floats, weight: float, sample: Subsample
) -> Learned:
    logs = _scored([(kind, sample.within(feature.column))], sample)
    return Learned(weight * logs, weight * held_out, {name: kind}, {name: weight})


def _held_out(feature: Feature, recipe: Recipe, sample: Subsample) -> Floats:
    column = sample.within(feature.column)
    blocks = sample.blocks[column.at()]
    return _scored([(recipe(n), column.only(blocks == n)) for n in range(BLOCKS)], sample)


def _scored(parts: list[tuple[Kind, Column]], sample: Subsample) -> Floats:
    terms = [Term(kind.score, column.values, column.at()) for kind, column in parts]
    with np.errstate(over="ignore"):  # a wild reading may be beyond a Gaussian's reach
        logs = Evidence.of(terms, sample.examples.size, len(sample.steps)).logs[:, :-1]
    return np.maximum(numerics.rebase(logs)[0], _LOWEST)


def best_weights(sample: Subsample, logs: Floats, others: Floats) -> Floats:
    """A weight from 0 to 1 for each sensor, for the least log-loss.

    `logs`, sensors × states × steps, come from fits that never saw the step. `others` is the
    evidence of the sensors whose weights are settled. Where the labels cannot tell the sensors
    apart, they get the weight that is best for all of them at once.
    """
    common = _descend(sample, logs.sum(axis=0)[None], others, np.ones(1))
    weights = common.repeat(len(logs))
    if np.count_nonzero(sample.fitted) >= _STEPS_A_WEIGHT * len(logs):
        weights = _descend(sample, logs, others, weights)
    return weights.round(2)


def _descend(sample: Subsample, logs: Floats, others: Floats, start: Floats) -> Floats:
    from scipy.optimize import minimize

    true = sample.truth, np.arange(len(sample.steps))

    # No BLAS in here: numpy's threads and scipy's would fight over the cores, at 3 times the cost.
    def cost(weights: Floats) -> tuple[float, Floats]:
        beliefs = sample.log_beliefs(others + np.einsum("w,wst->st", weights, logs))
        errors = np.exp(beliefs)
        errors[true] -= 1
        away = weights - start
        loss = (away * away).sum() / 2 - (beliefs[true] * sample.weights).sum()
        return loss, np.einsum("wst,st->w", logs, errors * sample.weights) + away

    options = {"maxiter": 300, "ftol": 1e-12}
    bounds = [(0, 1)] * len(start)
    return minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x  # type: ignore[no-any-return]


PENALTIES = (30.0, 10.0, 3.0, 1.0, 0.3)  # tried in turn, until one is no clear gain
CLEAR_SHARE, _CLEAR_NATS = 0.02, 0.005  # a clear gain is this share of the loss, and this much

Advance = Callable[[], object]  # moves a progress bar


class Table(NamedTuple):
    """A sensor that is to be fitted with others."""

    blank: Tabular  # its cells
    column: Column  # its readings in the sample
    edges: list[float] | None = None  # if they are the fit's own, and so it may drop some

    @classmethod
    def cut_at(cls, edges: list[float], column: Column, size: int) -> Table:
        return cls(Binned.blank(size, edges), column, edges)


def fit_tables(
    tables: Mapping[str, Table],
    sample: Subsample,
    others: Learned,
    advance: Advance,
) -> Learned:
    """Tables that add to what the `others` say, under the penalty that is best held out."""
    cells = cells_of(tables, sample)
    blocks = [sample.blocks == block for block in range(BLOCKS)]
    without = [_solver(cells, sample.without(block), others) for block in range(BLOCKS)]
    whole, least = _solver(cells, sample, others), np.inf
    for penalty in PENALTIES:
        tried = sample.silence()
        for block, fit in zip(blocks, without, strict=True):
            tried[:, block] = cells.evidence(fit.refine(penalty))[:, block]
        advance()
        if (loss := sample.loss(others.held_out + tried)) > least * (1 - CLEAR_SHARE) - _CLEAR_NATS:
            break
        least, held_out, logs = loss, tried, whole.refine(penalty)
    kinds = _kinds(tables, logs)
    return Learned(cells.evidence(logs), held_out, kinds, dict.fromkeys(kinds, 1.0), jointly=True)


def fit_once(
    tables: Mapping[str, Table], sample: Subsample, others: Learned, penalty: float
) -> tuple[dict[str, Kind], Floats]:
    """The tables under one penalty, and their evidence in all the sample's steps."""
    if not tables:
        return {}, sample.silence()
    cells = cells_of(tables, sample)
    logs = _solver(cells, sample, others).refine(penalty)
    return _kinds(tables, logs), cells.evidence(logs)


def _solver(cells: Cells, sample: Subsample, others: Learned) -> JointFit:
    steps, base = sample.fitted, others.evidence + sample.log_prior
    return JointFit(cells.at(steps), sample.truth[steps], sample.weights[steps], base[:, steps])


def _kinds(tables: Mapping[str, Table], logs: Floats) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {}
    for (name, (blank, _, edges)), own in zip(tables.items(), logs, strict=True):
        table = np.exp(own[: len(blank.values)].T)
        table /= table.sum(axis=1, keepdims=True)
        kinds[name] = (
            blank.with_likelihood(table) if edges is None else bin_edges.merged(edges, table)
        )
    return kinds


def cells_of(tables: Mapping[str, Table], sample: Subsample) -> Cells:
    """The tables' readings, in the form that a joint fit takes."""
    readings = [(own.at(), kind.column(own.values)) for kind, own, _ in tables.values()]
    latest = np.full((len(tables), len(sample.steps)), -1, np.int32)
    for row, (steps, cells) in zip(latest, readings, strict=True):
        row[steps] = cells
    kinds = [each.blank for each in tables.values()]
    widths, ordered = [len(each.values) for each in kinds], [not k.is_symbolic for k in kinds]
    return Cells.of(readings, len(sample.steps), widths, ordered, sample.slowness(latest))


_TEXTBOOK_RISK = 0.1  # the share that counts, as a Gaussian's tails are rightly surer than a bin
_FEWEST_READINGS = 200  # of a sensor in the sample, unless those are all that it has
_TEST_BINS = 6  # for testing whether a sensor tells anything


def learn(
    features: Mapping[str, Feature], sample: Subsample, others: Learned, advance: Advance
) -> Learned:
    """The `others`, and these sensors fitted to add to them."""
    tabular = {name: each for name, each in features.items() if _can_join(each, sample)}
    idle = _idle(tabular, sample, others) if len(tabular) > 1 else []
    others += textbook({name: features[name].ignored() for name in idle}, sample)
    features = {name: each for name, each in features.items() if name not in idle}

    rest = {name: each for name, each in features.items() if name not in tabular}
    learned = weighed(rest, sample, others)
    if tables := {n: _table(each, sample) for n, each in features.items() if n in tabular}:
        learned += fit_tables(tables, sample, learned, advance)
        flat = [n for n in tables if learned.kinds[n].is_constant and features[n].weight is None]
        learned += textbook({name: features[name].ignored() for name in flat}, sample)

    # Where sensors are as independent as the textbook has it, counts are the truer numbers.
    plain = others + textbook(features, sample)
    risk = sample.risk(sample.log_beliefs(plain.held_out), sample.log_beliefs(learned.held_out))
    allowed = sample.loss(learned.held_out) * (1 + CLEAR_SHARE) + sample.luck
    return plain if sample.loss(plain.held_out) + _TEXTBOOK_RISK * risk <= allowed else learned


def _can_join(feature: Feature, sample: Subsample) -> bool:
    """A sensor that seldom reports is better counted, since that takes in all its readings."""
    sampled = np.count_nonzero(sample.fitted[sample.within(feature.column).at()])
    well_sampled = sampled >= min(_FEWEST_READINGS, len(feature.column.values))
    return bool(feature.blank and well_sampled and sample.allows_joint_fit)


def _table(feature: Feature, sample: Subsample, even_bins: int = 0) -> Table:
    """With `even_bins`, any edges are placed without a look at the labels."""
    assert feature.blank
    column = sample.within(feature.column)
    if not feature.learns_edges:
        return Table(feature.blank, column)
    size, own = sample.examples.size, column.only(sample.fitted[column.at()])
    if even_bins:
        edges = bin_edges.even_edges(np.sort(own.values), even_bins)
    else:
        edges = bin_edges.fine_edges(own.values, sample.truth[own.at()], size)
    return Table.cut_at(edges, column, size)


def _idle(features: Mapping[str, Feature], sample: Subsample, others: Learned) -> list[str]:
    """The sensors that tell nothing: neither alone, nor beside those that do, nor as a group."""
    tables = {name: _table(each, sample, _TEST_BINS) for name, each in features.items()}
    cells = cells_of(tables, sample)
    tells = relevance.tells_more(cells, sample, sample.silence())
    if tells.all() or not tells.any():
        return []
    useful = {name: tables[name] for name, yes in zip(tables, tells, strict=True) if yes}
    evidence = others.evidence + fit_once(useful, sample, others, PENALTIES[1])[1]
    tells |= relevance.tells_more(cells, sample, evidence)
    quiet = {
        name: features[name]
        for name, yes in zip(tables, tells, strict=True)
        if not yes and features[name].weight is None
    }
    return [] if _add_up(quiet, sample, evidence) else list(quiet)


def _add_up(features: Mapping[str, Feature], sample: Subsample, evidence: Floats) -> bool:
    """Whether sensors that are each too faint to notice add to the evidence in their sum."""
    if len(features) < 2:
        return False
    summed = textbook(features, sample).held_out
    weight = best_weights(sample, summed[None], evidence)
    needed = sample.loss(evidence) * (1 - CLEAR_SHARE) - sample.luck
    return sample.loss(evidence + weight * summed) < needed
