"""A history sensor for each number: one logistic regression over all their running averages.

Held-out blocks of one recording choose badly among many features, so nothing is picked. Every
feature is kept, under a strong ridge. The ridge is stronger on a longer average, of which the data
holds fewer independent examples. One that is as long as the data only tells the time.

The regression is fitted to the labels on its own, and not to what the tables leave unexplained.
The filter then averages the two, in logs. On new recordings that beats either alone.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from bayes_filter.arrays import Bools, Floats
from bayes_filter.errors import ModelError
from bayes_filter.expressions.parser import quoted
from bayes_filter.learning import bin_edges
from bayes_filter.learning.dataset import BLOCKS, Sample, TrainingSet
from bayes_filter.learning.joint_solver import cross_entropy
from bayes_filter.model.channels import Sensor
from bayes_filter.model.readings import Column
from bayes_filter.model.spec import ModelSpec
from bayes_filter.names import Names
from bayes_filter.offline.tables.layout import simplify
from bayes_filter.sensors import UNDECLARED, History
from bayes_filter.sensors.history import (
    FEATURES,
    LARGEST,
    MEASURES,
    SPANS,
    features_of,
    is_within,
    ramps,
)

MAX_HISTORIES = 256
_RIDGE = 80.0  # on the terms of an average over 16 readings
_FEW_EXAMPLES = 10  # of an average, in the data; with this many, its ridge is doubled
_SPANS = np.array([1, *SPANS * len(MEASURES)])  # of each feature
_RAMPS = 2 * len(FEATURES)
_OUTER_SHARE = 0.005  # of a state's readings, that may lie beyond a history's range
_KNOT = 0.8  # of the readings on one side of the median, lie within the knot on that side
_RESOLUTION = 1e-4  # of the range; a smaller difference may be rounding
_LONGEST_NAME = 200  # an expression has a limit on its length


def numbers_of(spec: ModelSpec, dataset: TrainingSet) -> dict[str, Column]:
    """The channels that can have a history, each with the number that a `value` sees in a step."""
    muted = {n for n, each in spec.sensors.items() if n in spec.fixed_weights and not each.weight}
    found = {}
    for name, channel in spec.inputs.observed.items():
        if name in muted or name in spec.inputs.values.with_past or len(name) > _LONGEST_NAME:
            continue
        if len(channel.value_type.literals) in (0, 2):  # a flag has a mean, but a code has none
            with suppress(ModelError):  # not every kind reads numbers, and a flag may be words
                channel.value_type.require_numbers()
                column = dataset.column(name)
                column = column.only(np.diff(column.at(), append=-1) != 0)
                numbers = UNDECLARED.as_numbers(column.values)
                found[name] = Column(numbers, column.at()).only(~np.isnan(numbers))
    if len(found) > MAX_HISTORIES:
        warnings.warn(f"with over {MAX_HISTORIES} numbers, none gets a history", stacklevel=2)
        return {}
    return found


def learn(
    numbers: Mapping[str, Column], sample: Sample, states: Names, taken: Collection[str]
) -> tuple[dict[str, Sensor], Floats]:
    """The sensors, by names that are not `taken`; and their held-out evidence."""
    # With many sensors this is most of the fit's memory, so it is filled in place.
    rows = np.zeros((len(numbers) * _RAMPS + 1, len(sample.steps)), np.float32)
    designs: dict[str, _Design] = {}
    for name, column in numbers.items():
        if design := _Design.of(column, sample, out=rows[len(designs) * _RAMPS :][:_RAMPS]):
            designs[name] = design
    held_out = sample.no_evidence()
    if not designs:
        return {}, held_out
    rows = rows[: len(designs) * _RAMPS + 1]
    # Each sensor has an even share of the intercept, so a dead one takes only its own away.
    rows[-1] = np.mean([each.in_range for each in designs.values()], axis=0)

    without = [_regression(rows, sample.without(block)) for block in range(BLOCKS)]
    for block, weights in enumerate(without):
        steps = sample.blocks == block
        held_out[:, steps] = (weights.T.astype(np.float32) @ rows)[:, steps]
    weights = _regression(rows, sample, start=np.mean(without, axis=0))

    sensors, intercept = {}, weights[-1] / len(designs)
    by_sensor = weights[:-1].reshape(len(designs), _RAMPS, -1)
    for name, new, terms in zip(designs, _names(designs, taken), by_sensor, strict=True):
        own, terms = designs[name], terms.round(3) + 0.0
        bias = (intercept - own.means @ terms).round(3) + 0.0
        kind = History(states, own.limits, bias, own.knots, terms.reshape(2, len(FEATURES), -1))
        sensors[new] = Sensor(kind, value=quoted(name))
    return sensors, held_out


def _names(signals: Collection[str], taken: Collection[str]) -> Iterator[str]:
    """A table's column would be read in place of a `value` of much the same name."""
    used = {simplify(name) for name in taken}
    for signal in signals:
        numbered = (f"{signal}_history_{number}" for number in count(2))
        name = next(n for n in chain([f"{signal}_history"], numbered) if simplify(n) not in used)
        used.add(simplify(name))
        yield name


@dataclass(frozen=True)
class _Design:
    """One number's part of the regression."""

    limits: Floats
    knots: Floats  # 3 × features
    means: Floats  # of its ramps
    in_range: Bools  # the sample's steps with a reading within its limits

    @classmethod
    def of(cls, column: Column, sample: Sample, out: NDArray[np.float32]) -> _Design | None:
        """None for a number that does not vary.

        Its ramps, less their means, go in the steps of `out` that are in range.
        """
        dataset, column = sample.dataset, column.only(np.isfinite(column.values))
        values, states = dataset.typical(column.only(abs(column.values) < LARGEST / 4))
        if not len(values):
            return None
        low, high = bin_edges.limits(values, states, _OUTER_SHARE)
        if high - low < max(1 / LARGEST, 1e-9 * abs(high)):  # its averages would be mostly rounding
            return None
        decimals = -math.floor(math.log10((high - low) * _RESOLUTION))
        slack = 10.0 ** (1 - decimals)
        limits = np.array([round(low - slack, decimals - 1), round(high + slack, decimals - 1)])

        starts = column.at().searchsorted(dataset.starts)
        features = features_of(column.values.clip(*limits), starts)
        known = sample.within(Column(features, column.at()).only(is_within(column.values, limits)))
        if not (fitted := sample.fitted[known.at()]).any():
            return None
        knots = _knots(known.values[fitted], decimals)
        own = ramps(known.values, knots)
        means = own[fitted].mean(axis=0)
        out[:, known.at()] = (own - means).T
        return cls(limits, knots, means, np.bincount(known.at(), None, out.shape[1]) > 0)


def _knots(features: Floats, decimals: int) -> Floats:
    """Readings × features -> 3 × features: the median, and a value well out on each side."""
    knots = np.empty((3, len(FEATURES)))
    for place, ordered in enumerate(np.sort(features.T.round(decimals))):
        middle = ordered[len(ordered) // 2]
        for row, side in (0, ordered[ordered < middle][::-1]), (2, ordered[ordered > middle]):
            knots[row, place] = side[int(_KNOT * len(side))] if len(side) else middle
        knots[1, place] = middle
        # Two digits of the shorter side are enough.
        if widths := [each for each in np.diff(knots[:, place]) if each]:
            digits = 1 - math.floor(math.log10(min(widths)))
            knots[:, place] = [round(each, digits) + 0.0 for each in knots[:, place].tolist()]
    return knots


def _regression(rows: NDArray[np.float32], sample: Sample, start: Floats | float = 0.0) -> Floats:
    """The weights, rows × states, whose evidence has the least log-loss and penalty.

    `rows` holds each sensor's ramps and then the intercept, for all the sample's steps.
    """
    rows, labels = rows.compress(sample.fitted, axis=1), sample.labels[:, sample.fitted]
    size = len(labels)
    factors = np.sqrt(_SPANS / 16) * (1 + _FEW_EXAMPLES * _SPANS / len(sample.dataset.labelled))
    ridge = np.diag(np.tile(_RIDGE * factors, 2))

    # In coordinates that whiten each sensor's ramps, a few dozen iterations are enough.
    ramps_by_sensor = rows[:-1].reshape(len(rows) // _RAMPS, _RAMPS, rows.shape[1])
    per_step = 0.3 / size  # a typical step's part in the loss's second derivative
    curvature = per_step * (ramps_by_sensor @ ramps_by_sensor.transpose(0, 2, 1)) + ridge
    whitening = np.linalg.inv(np.linalg.cholesky(curvature))
    intercept_scale = (per_step * rows.shape[1] + 1) ** -0.5

    def product(matrices: Floats, scale: float, weights: Floats) -> Floats:
        """Each sensor's weights times its matrix, and the intercept times `scale`."""
        terms = matrices @ weights[:-1].reshape(-1, _RAMPS, size)
        return np.vstack([terms.reshape(-1, size), scale * weights[-1]])

    def weights_at(point: Floats) -> Floats:
        return start + product(
            whitening.transpose(0, 2, 1), intercept_scale, point.reshape(-1, size)
        )

    def cost(point: Floats) -> tuple[float, Floats]:
        weights = weights_at(point)
        loss, errors = cross_entropy(weights.T.astype(np.float32) @ rows + sample.log_prior, labels)
        penalty = product(ridge, 1.0, weights)
        slopes = (errors.astype(np.float32) @ rows.T).T + penalty
        gradient = product(whitening, intercept_scale, slopes)
        return loss + (penalty * weights).sum() / 2, gradient.ravel()

    origin, options = np.zeros(len(rows) * size), {"maxiter": 25, "ftol": 1e-4}
    return weights_at(minimize(cost, origin, jac=True, method="L-BFGS-B", options=options).x)
