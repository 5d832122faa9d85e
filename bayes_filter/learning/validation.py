"""Score each labelled step by fits that never saw its block, and compare such scores."""

from collections.abc import Mapping

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference import numerics
from bayes_filter.inference.evidence import Evidence, Term
from bayes_filter.learning.examples import BLOCKS, Examples
from bayes_filter.learning.features import Feature
from bayes_filter.sensors import Kind

_LEAST_SHARE = 0.05  # of the loss, for a gain to be worth an extra
_LEAST_NATS = 5.0  # in all, or a small set would choose by luck
_OUTWEIGH = 3.0
_WORST_LOSS = -np.log(np.finfo(float).eps)  # of a step, or one outlier would decide
_LOWEST = -1e4  # a log-likelihood ratio, so that a zero can be weighted


def no_worse(new: Floats, old: Floats) -> bool:
    """Given each block's loss: whether the gains far outweigh the harm done to other blocks."""
    gains = old - new
    return bool(gains[gains > 0].sum() >= -_OUTWEIGH * gains[gains < 0].sum())


def clearly_better(new: Floats, old: Floats) -> bool:
    gain = old.sum() - new.sum()
    return bool(gain > max(_LEAST_SHARE * old.sum(), _LEAST_NATS)) and no_worse(new, old)


class HeldOut:
    def __init__(self, features: Mapping[str, Feature], examples: Examples) -> None:
        self.features, self.examples = features, examples
        self._fits: dict[tuple[str, str], list[Kind]] = {}

    def logs(self, name: str, recipe: str, steps: Ints) -> Floats:
        """A sensor's log-likelihoods, as states × steps. The steps rise."""
        feature, examples = self.features[name], self.examples
        if (name, recipe) not in self._fits:
            self._fits[name, recipe] = list(map(feature.recipes[recipe], range(BLOCKS)))
        places = np.full(len(examples.states), -1)
        places[steps] = np.arange(len(steps))
        at = feature.column.at()
        blocks = np.where(places[at] >= 0, examples.blocks[at], -1)
        terms = []
        for block, kind in enumerate(self._fits[name, recipe]):
            column = feature.column.only(blocks == block)
            terms.append(Term(kind.score, column.values, places[column.at()]))
        with np.errstate(over="ignore"):  # a wild reading may be beyond a Gaussian's reach
            logs = Evidence.of(terms, examples.size, len(steps)).logs[:, :-1]
        return np.maximum(numerics.rebase(logs)[0], _LOWEST)

    def by_block(self, losses: Floats, steps: Ints) -> Floats:
        """The sum of these steps' losses in each block."""
        sums = np.bincount(self.examples.blocks[steps], np.minimum(losses, _WORST_LOSS), BLOCKS)
        return sums.astype(float)
