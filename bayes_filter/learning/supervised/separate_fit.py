"""Sensors that are fitted one by one, as the textbook does, and then weighed."""

from collections.abc import Mapping

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.inference import numerics
from bayes_filter.inference.evidence import Evidence, Term
from bayes_filter.learning.supervised.learned import Learned
from bayes_filter.learning.supervised.sensor_recipes import Feature, Recipe
from bayes_filter.learning.supervised.subsample import Subsample
from bayes_filter.learning.training_set import BLOCKS
from bayes_filter.model.readings import Column
from bayes_filter.sensors import Kind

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
