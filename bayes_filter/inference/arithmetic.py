"""Ways to do the same step: in scaled probabilities, in logs, and by max-product in logs."""

from typing import Any

import numpy as np

from bayes_filter.arrays import Bools, Floats
from bayes_filter.inference import numerics
from bayes_filter.inference.max_product import FUSED
from bayes_filter.inference.numerics import SAFE
from bayes_filter.inference.planning import Costs
from bayes_filter.inference.transitions import Sparse, Transition


class Underflow(Exception):
    """Scaled arithmetic might lose a state that is still possible."""


class Impossible(Exception):
    """Some step's readings leave no state possible."""


class Logs:
    weigh: np.ufunc = np.add
    _rounding = 1e-13  # beliefs whose ratios are this close count as the same

    def move(self, transition: Transition, beliefs: Floats) -> Floats:
        return transition.forward_log(beliefs)

    def in_rows(self, transition: Transition) -> bool:
        """Whether it is faster with each belief's values side by side in memory."""
        return transition.size >= 48 and not transition.thin

    def costs(self, transition: Transition) -> Costs:
        return Costs(8000 + 4 * transition.cost, 30 * transition.size + transition.cost)

    def total(self, logs: Floats) -> Any:
        """Combine alternatives, given in logs along the first axis."""
        return numerics.log_sum(logs)

    def rescale(self, beliefs: Floats) -> Any:
        """Bring each belief's total to 1, in place, and give the logs of what they were."""
        totals = self.total(beliefs)
        beliefs -= np.maximum(totals, numerics.LOWEST)
        return totals

    def watch(self, beliefs: Floats) -> None:
        """Raise `Underflow` if these are not safe to go on from."""

    def reach(self, logs: Floats) -> float:
        """Roughly how many readings like these it can take before states are too far apart."""
        return np.inf

    def agree(self, ours: Floats, theirs: Floats) -> Bools:
        with np.errstate(invalid="ignore"):
            close = np.abs(ours - theirs) < self._rounding * (1 + np.abs(theirs))
        return (close | (ours == theirs)).all(axis=0)  # type: ignore[no-any-return]

    def from_logs(self, logs: Floats) -> Floats:
        return logs

    def to_logs(self, values: Floats) -> Floats:
        return values

    def to_probabilities(self, beliefs: Floats) -> Floats:
        """`beliefs` is used up."""
        return numerics.softmax(beliefs)


class BestPath(Logs):
    _rounding = 1e-12

    def move(self, transition: Transition, beliefs: Floats) -> Floats:
        return transition.forward_max(beliefs)

    def in_rows(self, transition: Transition) -> bool:
        return transition.size >= FUSED and not transition.thin

    def costs(self, transition: Transition) -> Costs:
        size = transition.size
        call, lane = 2000 * min(size + 2, FUSED), 3 * size + 10 * transition.cost
        return Costs(call, lane, term=1, memory=min(20 + size, 120))

    def total(self, logs: Floats) -> Any:
        return np.maximum.reduce(logs)


class Scaled(Logs):
    """Exact as it stands when every transition mixes."""

    weigh = np.multiply
    _rounding = 2e-14

    def move(self, transition: Transition, beliefs: Floats) -> Floats:
        return transition.forward(beliefs)

    def in_rows(self, transition: Transition) -> bool:
        return transition.size >= 6 and not isinstance(transition, Sparse)

    def costs(self, transition: Transition) -> Costs:
        return Costs(5000 + 12 * transition.cost, 2.5 * transition.size + transition.cost)

    def rescale(self, beliefs: Floats) -> Any:
        return numerics.log(numerics.normalise(beliefs))

    def agree(self, ours: Floats, theirs: Floats) -> Bools:
        return np.logical_and.reduce(np.abs(ours - theirs) <= self._rounding * theirs)  # type: ignore[no-any-return]

    def from_logs(self, logs: Floats) -> Floats:
        return np.exp(logs)

    def to_logs(self, values: Floats) -> Floats:
        return numerics.log(values)

    def to_probabilities(self, beliefs: Floats) -> Floats:
        numerics.normalise(beliefs)
        return beliefs


class Watched(Scaled):
    """For transitions with zeros: gives up once a possible state falls below `least`."""

    def __init__(self, least: float = SAFE) -> None:
        self._least = least

    def costs(self, transition: Transition) -> Costs:
        """With the cost per call of logs, which are likely to follow."""
        return super().costs(transition)._replace(call=Logs().costs(transition).call)

    def watch(self, beliefs: Floats) -> None:
        if beliefs.min() < self._least and ((beliefs < self._least) & (beliefs > 0)).any():
            raise Underflow

    def reach(self, logs: Floats) -> float:
        spreads = logs.min(axis=0, where=logs > -np.inf, initial=0.0)
        return float(400 / (0.1 - spreads.mean()))

    def from_logs(self, logs: Floats) -> Floats:
        if numerics.least_possible(logs) < self._least:
            raise Underflow
        return np.exp(logs)
