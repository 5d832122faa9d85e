"""Which recipe each sensor gets, and what weight. An extra has to earn its place."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.inference.numerics import log_sum
from bayes_filter.learning import weights
from bayes_filter.learning.features import Feature
from bayes_filter.learning.validation import HeldOut, clearly_better

_WORK = 1_000_000  # sensors × states × steps that choices are judged on
_FEWEST, _MOST = 1000, 20_000  # steps

Plan = dict[str, str]  # each sensor's recipe


@dataclass(frozen=True)
class Choice:
    recipes: Plan
    weights: Mapping[str, float]
    weighting: str = ""
    losses: Floats = field(default_factory=lambda: np.empty(0))  # held out, in each block
    loss: float = np.nan  # and in a step, on average

    @classmethod
    def plain(cls, features: Mapping[str, Feature]) -> "Choice":
        weights = {n: 1.0 if each.weight is None else each.weight for n, each in features.items()}
        return cls({name: next(iter(each.recipes)) for name, each in features.items()}, weights)


class Chooser:
    def __init__(self, held_out: HeldOut) -> None:
        self._held_out, self._features = held_out, held_out.features
        examples = held_out.examples
        steps = examples.labelled
        most = int(np.clip(_WORK // (len(self._features) * examples.size), _FEWEST, _MOST))
        if len(steps) > most:  # evenly within each state, so that no rhythm in the data is caught
            steps = steps[examples.states[steps].argsort(kind="stable")]
            steps = np.sort(steps[np.arange(most) * len(steps) // most])
        self._steps, self._truth = steps, examples.states[steps]
        self._blocks = examples.blocks[steps]
        logs = np.log(examples.prior)
        self._prior = logs[:, None] - logs[self._truth]

    def choose(self) -> tuple[Choice, Choice]:
        """The simplest choice, and the one to take.

        The best of each rung, from no weights to one for each sensor, has to beat the choice
        so far. Recipes picked sensor by sensor come last, as they are the likeliest to be luck.
        """
        plans = self._uniform_plans()
        rungs = list(zip(*map(self._weightings, plans), strict=True))
        if (mixed := {name: self._best_alone(name) for name in self._features}) not in plans:
            rungs += [(each,) for each in self._weightings(mixed)]
        simplest = chosen = rungs[0][0]
        for rung in rungs:
            best = min(rung, key=lambda each: round(each.loss, 6))
            if clearly_better(best.losses, chosen.losses):
                chosen = best
        return simplest, chosen

    def _uniform_plans(self) -> list[Plan]:
        """Each gives one recipe to all the sensors that have it, and the others their first."""
        first = Choice.plain(self._features).recipes
        plans = [first]
        for recipe in dict.fromkeys(r for each in self._features.values() for r in each.recipes):
            takers = [name for name, each in self._features.items() if recipe in each.recipes]
            if (plan := first | dict.fromkeys(takers, recipe)) not in plans:
                plans.append(plan)
        return plans

    def _best_alone(self, name: str) -> str:
        first, *others = self._features[name].recipes
        if not others:
            return first
        losses = {
            recipe: self._by_block(log_sum(self._prior + self._margins(name, recipe)))
            for recipe in (first, *others)
        }
        best = min(losses, key=lambda recipe: losses[recipe].sum().round(6))
        return best if clearly_better(losses[best], losses[first]) else first

    def _weightings(self, plan: Plan) -> list[Choice]:
        fixed = {n: each.weight for n, each in self._features.items() if each.weight is not None}
        free = [name for name in plan if name not in fixed]
        base = self._prior + sum(w * self._margins(name, plan[name]) for name, w in fixed.items())
        margins = np.array([self._margins(name, plan[name]) for name in free])
        choices = []
        for weighting, values, losses in weights.ladder(margins, base, self._blocks):
            own, blocks = fixed | dict(zip(free, values, strict=True)), self._by_block(losses)
            choices.append(Choice(plan, own, weighting, blocks, blocks.sum() / len(losses)))
        return choices

    def _margins(self, name: str, recipe: str) -> Floats:
        logs = self._held_out.logs(name, recipe, self._steps)
        return logs - logs[self._truth, np.arange(len(self._truth))]

    def _by_block(self, losses: Floats) -> Floats:
        return self._held_out.by_block(losses, self._steps)
