"""A line on each state that was found without labels, so that someone can name it."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.inference.numerics import TINY
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Column
from bayes_filter.sensors import BeliefWeights, Categorical, Kind

_MOST_TRAITS = 3
_NOTABLE = 0.05  # nats between a state's readings and the others'

Trait = tuple[float, str]  # how far it sets a state apart, in nats, and the words for it


def portraits(model: Model, heard: Mapping[str, Column], beliefs: Floats) -> Iterator[str]:
    """Each state's share of the steps, how long it lasts, and what sets it apart.

    `heard` holds each sensor's readings, and `beliefs` is states × steps.
    """
    for state, name in enumerate(model.states):
        sides = np.array([beliefs[state], np.maximum(1 - beliefs[state], 0)])
        traits = [
            trait
            for sensor, column in heard.items()
            for trait in _traits(sensor, model.sensors[sensor].kind, column, sides)
        ]
        telling = [words for nats, words in sorted(traits, reverse=True) if nats > _NOTABLE]
        apart = "; ".join(telling[:_MOST_TRAITS]) or "no reading sets it apart"
        yield f"{name}: {_percent(sides[0].mean())} of the steps, {_lasts(model, state)}; {apart}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def _lasts(model: Model, state: int) -> str:
    steps = 1 / max(1 - model.transition[state, state], 1e-12)
    length, unit = (steps * model.period, "s") if model.period else (steps, "steps")
    return f"lasts about {float(f'{length:.2g}'):,g} {unit}"


def _traits(name: str, kind: Kind, column: Column, sides: Floats) -> Iterator[Trait]:
    """How a sensor's readings in a state differ from those elsewhere: the two `sides`."""
    values, weights = column.values, BeliefWeights(sides.take(column.at(), axis=1))
    if weights.totals.min() < 1e-6:
        return
    if isinstance(kind, Categorical):
        here, elsewhere = weights.counts(values, len(kind.values)) / weights.totals[:, None]
        most = int((here - elsewhere).argmax())
        nats = -np.log(max(np.sqrt(here * elsewhere).sum(), TINY))
        yield (
            nats,
            f"{name} is {kind.values[most]} {here[most]:.0%} (elsewhere {elsewhere[most]:.0%})",
        )
    elif values.dtype == float and values.ndim == 1:
        finite = values[np.isfinite(values)]
        unit = abs(finite).max() or 1.0
        values = np.clip(values, finite.min(), finite.max()) / unit
        mean = weights.means(values, np.zeros(2))
        variance = weights.squares(values, mean) / weights.totals + TINY
        # The two parts of the Bhattacharyya distance between Gaussians.
        by_mean = (mean[0] - mean[1]) ** 2 / (4 * variance.sum() + 1e-20)
        floored = variance + 1e-2 * variance.max()
        by_spread = np.log(floored.mean() / np.sqrt(floored).prod()) / 2 if np.ptp(values) else 0.0
        if by_mean >= min(by_spread, 2 * _NOTABLE):
            word = "high" if mean[0] > mean[1] else "low"
        else:
            word = "varied" if variance[0] > variance[1] else "steady"
        here, elsewhere = map(_figure, mean * unit, np.sqrt(variance) * unit)
        yield by_mean + by_spread, f"{name} {word}, {here} (elsewhere {elsewhere})"


def _figure(mean: float, std: float) -> str:
    """With the digits that the spread makes worth reading."""
    decimals = 1 - math.floor(math.log10(max(std, abs(mean) * 1e-6, 1e-12)))
    return f"{round(mean, decimals) + 0.0:.8g} ± {round(std, decimals):g}"
