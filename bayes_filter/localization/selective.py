"""The filter on the grid. It lists only the states that matter, as in Thrun's selective update."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.localization.field import LikelihoodField
from bayes_filter.localization.grid import Grid
from bayes_filter.localization.motion import Motion
from bayes_filter.localization.poses import Pose

MAX_LISTED = 5000


class GridBelief(NamedTuple):
    """The probabilities of some states. The rest of the belief lies evenly over all free space."""

    states: Ints
    weights: Floats

    @property
    def rest(self) -> float:
        return max(1 - float(self.weights.sum()), 0.0)


ANYWHERE = GridBelief(np.zeros(0, np.int64), np.zeros(0))


class GridFilter:
    """Predicts and updates a `GridBelief`.

    `forget` gives every free state a little probability at each step. A state that has less than
    that of its own is not worth listing, and nor is one outside the `most` likeliest.
    """

    def __init__(self, grid: Grid, noise: float, forget: float, most: int = MAX_LISTED) -> None:
        self._grid, self._field, self._motion = grid, LikelihoodField(grid), Motion(grid, noise)
        self._forget, self._most = forget, most
        self.least = forget / grid.size

    def predict(self, belief: GridBelief, step: Pose) -> GridBelief:
        """Move by a step of odometry, and allow for the chance of having been carried."""
        states, weights = self._motion.forward(step, *belief, self.least)
        return GridBelief(states, weights * (1 - self._forget))

    def update_listed(self, prior: GridBelief, points: Floats) -> tuple[GridBelief, Floats]:
        """The posterior, given that the robot is in a listed state; and those states' priors."""
        weights = self._weighed(prior, points)
        return GridBelief(prior.states, weights / weights.sum()), prior.weights

    def update_everywhere(self, prior: GridBelief, points: Floats) -> tuple[GridBelief, Floats]:
        """The posterior over the whole map, and the prior of each state that it lists."""
        # The unlisted states share one prior, so a tally of their scores says all about them.
        scores, even = self._field.score_everywhere(points), prior.rest / self._grid.size
        weight_of = even * self._field.likelihoods(points)
        tally = np.sum([np.bincount(plane, minlength=len(weight_of)) for plane in scores], axis=0)
        listed = self._weighed(prior, points)
        total = listed.sum() + tally @ weight_of

        as_good = tally[::-1].cumsum()[::-1]
        too_low = (weight_of <= self.least * total) | (as_good > self._most)
        lowest = min(int(too_low.sum()), int(np.flatnonzero(tally)[-1]))  # the best always joins
        ranks = np.flatnonzero(scores >= lowest)[: self._most]

        both = np.concatenate([prior.states, self._grid.states(ranks)])
        states, index = np.unique(both, return_inverse=True)
        weights = np.bincount(index, np.append(listed, weight_of[scores.take(ranks)]))
        priors = np.bincount(index, np.append(prior.weights, np.full(len(ranks), even)))
        return GridBelief(states, weights / total), priors.astype(float)

    def pruned(self, belief: GridBelief) -> GridBelief:
        """With the states that are not worth listing given over to the rest."""
        kept = np.flatnonzero(belief.weights > self.least)
        if len(kept) > self._most:
            kept = kept[np.argpartition(belief.weights[kept], -self._most)[-self._most :]]
        return GridBelief(belief.states[kept], belief.weights[kept])

    def _weighed(self, prior: GridBelief, points: Floats) -> Floats:
        scores = self._field.score(points, prior.states)
        return np.asarray(prior.weights * self._field.likelihoods(points)[scores])
