"""Three ways to do the same step: scaled probabilities, logs, and max-product in logs."""

from typing import Any

import numpy as np

from bayes_filter.arrays import Bools, Floats
from bayes_filter.inference import numerics
from bayes_filter.inference.numerics import SAFE
from bayes_filter.inference.transitions import Transition

_ROUNDING = 2e-14  # beliefs whose ratios are this close count as the same


class Underflow(Exception):
    """Scaled arithmetic might lose a state that is still possible."""


class Impossible(Exception):
    """Some step's readings leave no state possible."""


class Logs:
    def move(self, transition: Transition, beliefs: Floats) -> Floats:
        return transition.forward_log(beliefs)

    def weigh(self, beliefs: Floats, likelihoods: Floats) -> tuple[Floats, Any]:
        """The product, rescaled, and the scale taken out. `likelihoods` is used up."""
        likelihoods += beliefs
        return numerics.rebase(likelihoods)

    def total(self, logs: Floats) -> Any:
        """Combine alternatives, given in logs along the first axis."""
        return numerics.log_sum(logs)

    def check(self, scales: Floats) -> None:
        if scales.min() == -np.inf:
            raise Impossible

    def agree(self, ours: Floats, theirs: Floats) -> Bools:
        with np.errstate(invalid="ignore"):
            close = np.abs(ours - theirs) < _ROUNDING * (1 + np.abs(theirs))
        return (close | (ours == theirs)).all(axis=0)  # type: ignore[no-any-return]

    def from_logs(self, logs: Floats) -> Floats:
        return logs

    def to_logs(self, values: Floats) -> Floats:
        return values

    def to_probabilities(self, beliefs: Floats) -> Floats:
        return numerics.softmax(beliefs)


class BestPath(Logs):
    def move(self, transition: Transition, beliefs: Floats) -> Floats:
        return transition.forward_max(beliefs)

    def total(self, logs: Floats) -> Any:
        return logs.max(axis=0)


class Scaled(Logs):
    """Exact as it stands when every transition mixes."""

    def move(self, transition: Transition, beliefs: Floats) -> Floats:
        return transition.forward(beliefs)

    def weigh(self, beliefs: Floats, likelihoods: Floats) -> tuple[Floats, Any]:
        likelihoods *= beliefs
        return likelihoods, numerics.normalise(likelihoods)

    def check(self, scales: Floats) -> None:
        if not scales.all():
            raise Impossible

    def agree(self, ours: Floats, theirs: Floats) -> Bools:
        return np.logical_and.reduce(np.abs(ours - theirs) <= _ROUNDING * theirs)  # type: ignore[no-any-return]

    def from_logs(self, logs: Floats) -> Floats:
        return np.exp(logs)

    def to_logs(self, values: Floats) -> Floats:
        return numerics.log(values)

    def to_probabilities(self, beliefs: Floats) -> Floats:
        return beliefs


class Watched(Scaled):
    """For transitions with zeros: gives up before anything can underflow."""

    def weigh(self, beliefs: Floats, likelihoods: Floats) -> tuple[Floats, Any]:
        weighed, scales = super().weigh(beliefs, likelihoods)
        if weighed.min() < SAFE and ((weighed < SAFE) & (weighed > 0)).any():
            raise Underflow
        return weighed, scales

    def from_logs(self, logs: Floats) -> Floats:
        if numerics.least_possible(logs) < SAFE:
            raise Underflow
        return np.exp(logs)
