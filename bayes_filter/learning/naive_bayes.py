"""Each sensor fitted on its own, as the textbook does; and a weight that says how far to trust it.

This is all that `--plain` does. The default fit does it for the sensors that cannot be fitted
together with the others: text, scores, a Gaussian that was asked for, a table that is very wide or
has a weight of its own, and a sensor that seldom reports.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.optimize import minimize

from bayes_filter.arrays import Array, Floats
from bayes_filter.errors import DataError
from bayes_filter.inference import numerics
from bayes_filter.inference.evidence import Evidence, Term
from bayes_filter.learning import bin_edges, skeleton
from bayes_filter.learning.dataset import BLOCKS, Sample, TrainingSet
from bayes_filter.learning.joint_solver import cross_entropy
from bayes_filter.model.channels import BaseSensor, Sensor
from bayes_filter.model.readings import Column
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
    tokenise,
)
from bayes_filter.sensors.text import MODELS

_PLAIN_EDGES = 3
_MOST_CELLS = 64  # of a table that is fitted together with others
_FEWEST_READINGS = 200  # of a sensor in the sample, unless those are all that it has
_BORROWED = 4.0  # readings of the mean variance, which steady a state that has few of its own
_FLOOR = 1e-9  # of a sensor's variance over all states
_LOWEST = -1e4  # a log-likelihood ratio, so that a zero can be weighted
_STEPS_A_WEIGHT = 10  # with fewer, weights of their own would fit the sensors' noise

Estimator = Callable[[Array, Weights], Kind]  # from readings, and what they count for


@dataclass(frozen=True)
class SensorData:
    """A sensor that is ready to be fitted."""

    column: Column  # its labelled readings, as its kind scores them
    estimators: Sequence[Estimator]  # the ways to fit it on its own, the textbook's first
    weight: float | None = None  # if that is settled
    cells: Tabular | None = None  # a blank table, if it can be fitted together with others
    own_edges: bool = False  # whether the fit placed its bins, and so may join them

    def count(self, dataset: TrainingSet, way: int = 0, without_block: int | None = None) -> Kind:
        column = self.column
        if without_block is not None:
            column = column.only(dataset.blocks[column.at()] != without_block)
        steps = column.at()
        weights = LabelWeights(dataset.states[steps], dataset.size, dataset.weights[steps])
        return self.estimators[way](column.values, weights)


def prepare(
    name: str,
    sensor: BaseSensor,
    dataset: TrainingSet,
    sample: Sample | None,
    *,
    fixed_weight: bool,
    smoothing: float,
) -> SensorData:
    """With no `sample`, the fit is plain. A sensor with no reading keeps its numbers."""
    column = dataset.column(name, vectors=bool(sensor.value_type.elements))
    column, size = column.only(dataset.states[column.at()] >= 0), dataset.size
    weight = sensor.weight if fixed_weight or not len(column.values) else None
    if isinstance(sensor, Sensor) and not (len(column.values) and sensor.kind.has_numbers):
        return SensorData(column, [lambda *_: sensor.kind], weight)
    if not len(column.values):
        raise DataError(f"{name}: no labelled step has a reading of it")

    wanted = sensor.without_numbers()
    kind = wanted.becomes or skeleton.kind_for(sensor, column.values, codes=not sample)
    settings = dict(wanted.settings)
    if kind is Categorical and "values" not in settings:
        settings["values"] = skeleton.category_names(name, sensor, column.values)
    blank = (kind or Binned).blank(size, **settings)
    column = skeleton.encoded(name, blank if kind else NUMBERS, column)
    if not len(column.values):
        raise DataError(f"{name}: none of its readings is usable as {blank.name}")

    if isinstance(blank, Text):
        return SensorData(column, _for_text(name, column, size, settings, smoothing), weight)
    varies = kind is None and column.values.min() < column.values.max()
    if kind is Gaussian or (
        varies and not (sample or skeleton.may_be_infinite(sensor, column.values))
    ):
        return SensorData(column, [partial(_gaussian, size, _BORROWED if sample else 0.0)], weight)
    if not isinstance(blank, Tabular):
        return SensorData(column, [blank.fit], weight)

    if own_edges := isinstance(blank, Binned) and "bins" not in settings:
        place = bin_edges.fine_edges if sample else partial(bin_edges.best_edges, most=_PLAIN_EDGES)
        blank = Binned.blank(size, place(*dataset.typical(column), size))
    sampled = np.count_nonzero(sample.fitted[sample.within(column).at()]) if sample else 0
    well_sampled = sampled >= min(_FEWEST_READINGS, len(column.values))
    # A table that was fitted with the others would grow sharper to undo the user's weight.
    joins = well_sampled and weight in (None, 1) and len(blank.values) <= _MOST_CELLS
    estimator = partial(blank.fit, smoothing=smoothing)
    return SensorData(column, [estimator], weight, blank if joins else None, own_edges)


def _gaussian(size: int, borrowed: float, values: Floats, weights: Weights) -> Gaussian:
    return Gaussian.blank(size, around=values).fit(values, weights, borrowed=borrowed, floor=_FLOOR)


def _for_text(
    name: str, column: Column, size: int, settings: Mapping[str, str], smoothing: float
) -> list[Estimator]:
    """Either model, unless one is asked for, and with less smoothing too."""
    if not any(map(tokenise, column.values)):
        raise DataError(f"{name}: none of its readings holds a word")
    models = [settings["model"]] if "model" in settings else MODELS
    return [Text.blank(size, m, smoothing * share).fit for m in models for share in (1, 0.3, 0.1)]


@dataclass(frozen=True)
class Learned:
    """Some sensors, and their summed evidence on a sample, as states × steps."""

    evidence: Floats
    held_out: Floats  # the same, with each step scored by a fit that never saw its block
    kinds: dict[str, Kind] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    jointly: bool = False  # whether any were fitted together

    @classmethod
    def nothing(cls, sample: Sample) -> Learned:
        return cls(sample.no_evidence(), sample.no_evidence())

    def __add__(self, other: Learned) -> Learned:
        return Learned(
            self.evidence + other.evidence,
            self.held_out + other.held_out,
            self.kinds | other.kinds,
            self.weights | other.weights,
            self.jointly or other.jointly,
        )

    def weighted(self, weight: float) -> Learned:
        weights = dict.fromkeys(self.kinds, weight)
        evidence, held_out = weight * self.evidence, weight * self.held_out
        return replace(self, evidence=evidence, held_out=held_out, weights=weights)


def counted(name: str, data: SensorData, sample: Sample, way: int = 0) -> Learned:
    """One sensor by one of its estimators, with weight 1."""
    column, dataset = sample.within(data.column), sample.dataset
    blocks = sample.blocks[column.at()]

    def scored(parts: list[tuple[Kind, Column]]) -> Floats:
        terms = [Term(kind.score, own.values, own.at()) for kind, own in parts]
        with np.errstate(over="ignore"):  # a wild reading may be beyond a Gaussian's reach
            logs = Evidence.of(terms, dataset.size, len(sample.steps)).logs[:, :-1]
        return np.maximum(numerics.rebase(logs)[0], _LOWEST)

    kind = data.count(dataset, way)
    held_out = [(data.count(dataset, way, n), column.only(blocks == n)) for n in range(BLOCKS)]
    return Learned(scored([(kind, column)]), scored(held_out), {name: kind}, {name: 1.0})


def weighted(sensors: Mapping[str, SensorData], sample: Sample, others: Learned) -> Learned:
    """The `others`, and each of these sensors by its best estimator and with its best weight."""
    free = []
    for name, data in sensors.items():
        best = _best_estimate(name, data, sample)
        if data.weight is None:
            free.append(best)
        else:
            others += best.weighted(data.weight)
    if not free:
        return others
    weights = _best_weights(sample, np.array([each.held_out for each in free]), others.held_out)
    return sum(map(Learned.weighted, free, weights.tolist()), start=others)


def _best_estimate(name: str, data: SensorData, sample: Sample) -> Learned:
    """The one that does best alone. Any but the textbook's has to win by a margin."""
    tried = [counted(name, data, sample, way) for way in range(len(data.estimators))]
    losses = [
        sample.loss(
            each.held_out * _best_weights(sample, each.held_out[None], sample.no_evidence())
        )
        for each in tried
    ]
    losses[0] -= sample.margin
    return tried[int(np.argmin(np.round(losses, 6)))]


def _best_weights(sample: Sample, logs: Floats, others: Floats) -> Floats:
    """A weight from 0 to 1 for each sensor, for the least log-loss.

    `logs`, sensors × states × steps, come from fits that never saw the step. `others` is the
    evidence of the sensors whose weights are settled. Where the labels cannot tell the sensors
    apart, they get the weight that is best for all of them at once.
    """

    def descend(logs: Floats, start: Floats) -> Floats:
        # No BLAS in here: numpy's threads and scipy's would fight, at 3 times the cost.
        def cost(weights: Floats) -> tuple[float, Floats]:
            evidence = others + np.einsum("w,wst->st", weights, logs)
            loss, errors = cross_entropy(evidence + sample.log_prior, sample.labels)
            away = weights - start
            return loss + (away * away).sum() / 2, np.einsum("wst,st->w", logs, errors) + away

        bounds, options = [(0, 1)] * len(start), {"maxiter": 300, "ftol": 1e-12}
        return minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x  # type: ignore[no-any-return]

    weights = descend(logs.sum(axis=0)[None], np.ones(1)).repeat(len(logs))
    if np.count_nonzero(sample.fitted) >= _STEPS_A_WEIGHT * len(logs):
        weights = descend(logs, weights)
    return weights.round(2)
