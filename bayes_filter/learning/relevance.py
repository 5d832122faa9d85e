"""Which of many sensors would be worth fitting, judged without fitting them."""

import numpy as np

from bayes_filter.arrays import Bools, Floats
from bayes_filter.learning.dataset import Subsample
from bayes_filter.learning.joint_solver import Cells

_BY_LUCK = 0.003  # the chance that pure noise is taken to tell something
_STEADYING = 0.25  # added to a variance, or one error in a cell that expects none would decide
_LEAST_SHARE = 0.004  # of the loss, that a pick has to save
_STRIDE = 0.7  # of a Newton step, which on its own would overshoot


def tells_more(cells: Cells, sample: Subsample, evidence: Floats) -> Bools:
    """For each sensor, whether its cells explain some of the errors that this evidence leaves.

    It is Pearson's chi-squared test.
    """
    from scipy.special import chdtri

    errors, variances = _errors(sample, evidence)
    size = len(errors)
    spread = cells.totals(variances * sample.weights) + _STEADYING
    chi_squared = (cells.totals(errors) ** 2 / spread).sum(axis=(1, 2)) * (size - 1) / size
    freedom = np.maximum(cells.widths - 1, 1) * (size - 1)
    return (cells.widths > 1) & (chi_squared > chdtri(freedom, _BY_LUCK))  # type: ignore[no-any-return]


def most_telling(
    cells: Cells, sample: Subsample, evidence: Floats, penalty: float, most: int
) -> list[int]:
    """Up to `most` sensors: each the one that would add most to the evidence and those before it.

    One Newton step stands in for the fit of each table.
    """
    penalties, size = penalty * cells.penalties(), len(evidence)
    chosen: list[int] = []
    while len(chosen) < most:
        errors, variances = _errors(sample, evidence)
        sums = cells.totals(np.vstack([errors, variances.sum(axis=0)]))
        slopes, curvature = sums[..., :-1], sums[..., -1:] / (size - 1)
        tilts = np.linalg.solve(penalties + curvature * np.eye(sums.shape[1]), slopes).astype(float)
        gains = (tilts * slopes).sum(axis=(1, 2)) / 2
        gains[chosen] = 0
        best = int(gains.argmax())
        if gains[best] < max(size, _LEAST_SHARE * sample.loss(evidence) * sample.weights.sum()):
            break
        chosen.append(best)
        tilts[np.arange(len(tilts)) != best] = 0
        evidence = evidence + _STRIDE * cells.evidence(tilts)
    return chosen


def _errors(sample: Subsample, evidence: Floats) -> tuple[Floats, Floats]:
    """The labels less the beliefs, and the variance that the beliefs expect; both weighted."""
    beliefs = np.exp(sample.log_beliefs(evidence))
    labels = np.arange(len(beliefs))[:, None] == sample.truth
    return (labels - beliefs) * sample.weights, beliefs * (1 - beliefs) * sample.weights
