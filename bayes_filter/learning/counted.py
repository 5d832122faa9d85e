"""Sensors that are fitted one by one, as the textbook does, and then weighed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.inference import numerics
from bayes_filter.inference.evidence import Evidence, Term
from bayes_filter.learning.examples import BLOCKS
from bayes_filter.learning.features import Feature, Recipe
from bayes_filter.learning.sample import Sample
from bayes_filter.learning.weights import best_weights
from bayes_filter.model.readings import Column
from bayes_filter.sensors import Kind

_LOWEST = -1e4  # a log-likelihood ratio, so that a zero can be weighted
_LEAST_NATS = 5.0  # that a choice has to save in all, or a small set would choose by luck


@dataclass(frozen=True)
class Learned:
    """Some sensors, and their summed evidence on a sample."""

    evidence: Floats
    held_out: Floats  # the same, with each step scored by a fit that never saw its block
    kinds: dict[str, Kind] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    jointly: bool = False  # whether any tables were fitted together

    @classmethod
    def nothing(cls, sample: Sample) -> Learned:
        return cls(sample.silence(), sample.silence())

    def __add__(self, other: Learned) -> Learned:
        return Learned(
            self.evidence + other.evidence,
            self.held_out + other.held_out,
            self.kinds | other.kinds,
            self.weights | other.weights,
            self.jointly or other.jointly,
        )


def luck(sample: Sample) -> float:
    """A difference in log-loss that is too small to go by."""
    return _LEAST_NATS / float(sample.weights.sum())


def textbook(features: Mapping[str, Feature], sample: Sample) -> Learned:
    """Each sensor by its plainest recipe, and with weight 1 unless it has its own."""
    learned = Learned.nothing(sample)
    for name, feature in features.items():
        recipe = feature.recipes[0]
        logs = _held_out(feature, recipe, sample)
        learned += _one(name, feature, recipe(None), logs, feature.plain_weight, sample)
    return learned


def weighed(features: Mapping[str, Feature], sample: Sample, others: Learned) -> Learned:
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


def _best_recipe(feature: Feature, sample: Sample) -> tuple[Recipe, Floats]:
    """The one that does best alone, and its held-out log-likelihoods."""
    tried = [(recipe, _held_out(feature, recipe, sample)) for recipe in feature.recipes]
    losses = [
        sample.loss(logs * best_weights(sample, logs[None], sample.silence())) for _, logs in tried
    ]
    losses[0] -= luck(sample)
    return tried[int(np.argmin(np.round(losses, 6)))]


def _one(
    name: str, feature: Feature, kind: Kind, held_out: Floats, weight: float, sample: Sample
) -> Learned:
    logs = _scored([(kind, sample.within(feature.column))], sample)
    return Learned(weight * logs, weight * held_out, {name: kind}, {name: weight})


def _held_out(feature: Feature, recipe: Recipe, sample: Sample) -> Floats:
    column = sample.within(feature.column)
    blocks = sample.blocks[column.at()]
    return _scored([(recipe(n), column.only(blocks == n)) for n in range(BLOCKS)], sample)


def _scored(parts: list[tuple[Kind, Column]], sample: Sample) -> Floats:
    terms = [Term(kind.score, column.values, column.at()) for kind, column in parts]
    with np.errstate(over="ignore"):  # a wild reading may be beyond a Gaussian's reach
        logs = Evidence.of(terms, sample.examples.size, len(sample.steps)).logs[:, :-1]
    return np.maximum(numerics.rebase(logs)[0], _LOWEST)
