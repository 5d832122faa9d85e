"""Fit several sensors' tables together, for the least log-loss of the labels. Arrays in and out.

Counting each table on its own takes the sensors to be independent, so two that say the same
thing are believed twice. Fitted together, they share the credit.

Tables are padded to one width, and stacked as sensors × cells × states. A cell is a bin or a
symbol. Each state's row is the cells' overall frequencies, times exp(logit), scaled to sum to 1.
A penalty on the logits keeps neighbouring bins alike, and pulls a table towards saying nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from scipy.special import ndtri

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.inference.numerics import TINY

_LEVEL = 0.1  # the penalty on a logit itself, beside that on its step from the next bin's
_TREND = 3.0  # the variance allowed to a logit that rises steadily with the reading
_MARGINAL = 0.3  # how hard the states' rows, mixed by the prior, are held to the frequencies
_CURVATURE = 0.03  # a typical reading's part in the loss's second derivative
_LEAST_FREEDOM = 0.3  # of a step that has been of no use so far, beside an average one's 1.3


@dataclass(frozen=True)
class Cells:
    """Which cells the sensors' readings fell in."""

    counts: csr_matrix  # steps × (sensors × the greatest width)
    widths: Ints  # each sensor's number of cells
    ordered: Bools  # whether its cells are bins
    slowness: Floats  # a factor on its penalty

    @classmethod
    def of(
        cls,
        readings: Sequence[tuple[Ints, Ints]],
        steps: int,
        widths: Sequence[int],
        ordered: Sequence[bool],
        slowness: Floats,
    ) -> Cells:
        """`readings` holds, for each sensor, its readings' steps and their cells."""
        width = max(widths)
        rows = np.concatenate([own for own, _ in readings], dtype=np.int32)
        columns = np.concatenate(
            [(own + n * width).astype(np.int32) for n, (_, own) in enumerate(readings)]
        )
        counts = csr_matrix((np.ones(len(rows)), (rows, columns)), (steps, len(widths) * width))
        return cls(counts, np.array(widths), np.array(ordered), slowness)

    @property
    def in_use(self) -> Bools:
        """Which cells are not padding, as sensors × cells."""
        return np.arange(self.widths.max()) < self.widths[:, None]

    def at(self, steps: Bools) -> Cells:
        return replace(self, counts=self.counts[steps])

    def totals(self, values: Floats) -> Floats:
        """Rows × steps -> each row's sum over each cell's readings, as sensors × cells × rows."""
        return (self.counts.T @ values.T).reshape(len(self.widths), -1, len(values))  # type: ignore[no-any-return]

    def evidence(self, logs: Floats) -> Floats:
        """A stack of log-likelihoods -> their sum in each step, as states × steps."""
        return np.ascontiguousarray((self.counts @ logs.reshape(-1, logs.shape[2])).T)

    def penalties(self, stiffness: Floats | float = 1.0) -> Floats:
        """Each sensor's matrix K, for a penalty of logit' K logit / 2 in each state.

        `stiffness` is a factor for the step from each bin to the next: sensors × (cells - 1).
        """
        in_use = self.in_use
        same = np.eye(in_use.shape[1])
        step = np.diff(same, axis=0)
        smoothness = stiffness * self.slowness[:, None] * (in_use[:, 1:] & self.ordered[:, None])
        level = np.where(self.ordered, _LEVEL, 2 * self.slowness)
        return step.T * smoothness[:, None] @ step + level[:, None, None] * same


def cross_entropy(logs: Floats, labels: Floats) -> tuple[float, Floats]:
    """The summed log-loss of unnormalised log-beliefs, and its gradient. All are states × steps.

    `labels` holds each step's weight under its true state, and 0 under the others.
    """
    logs = logs - logs.max(axis=0)
    beliefs, weights = np.exp(logs), labels.sum(axis=0)
    totals = beliefs.sum(axis=0)
    loss = (np.log(totals) * weights).sum() - (logs * labels).sum()
    return float(loss), beliefs * (weights / totals) - labels


class JointFit:
    """Tables for some labelled steps. Each call of `refine` goes on from the one before."""

    def __init__(self, cells: Cells, labels: Floats, base: Floats) -> None:
        """`labels` are as `cross_entropy` takes them. `base`, also states × steps, holds the log
        of the prior and the log-likelihoods of any other sensors.
        """
        self._cells, self._labels, self._base = cells, labels, base
        weights = labels.sum(axis=0)
        self._prior = (self._labels.sum(axis=1) + TINY) / (weights.sum() + TINY * len(base))
        self._counts = cells.totals(weights[None]) + np.where(cells.in_use, 0.5, 1e-12)[..., None]
        self._frequencies = self._counts / self._counts.sum(axis=1, keepdims=True)
        self._logits = np.zeros((*cells.in_use.shape, len(base)))

    def refine(self, penalty: float) -> Floats:
        """The stack of log-likelihoods that is best under this much penalty."""
        penalties = penalty * self._with_free_trend(self._cells.penalties(self._stiffness()))
        # In these coordinates the cost is nearly round, so a few dozen iterations are enough.
        curvature = penalties + _CURVATURE * self._counts * np.eye(self._counts.shape[1])
        to_gradient = np.linalg.inv(np.linalg.cholesky(curvature))
        to_logits, start = to_gradient.transpose(0, 2, 1), self._logits

        def cost(moved: Floats) -> tuple[float, Floats]:
            logits = start + to_logits @ moved.reshape(start.shape)
            loss, gradient = self._loss(logits)
            pull = penalties @ logits
            return loss + (pull * logits).sum() / 2, (to_gradient @ (gradient + pull)).ravel()

        options = {"maxiter": 60, "ftol": 1e-4}
        best = minimize(cost, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options)
        self._logits = start + to_logits @ best.x.reshape(start.shape)
        return np.log(self._tables(self._logits))

    def _tables(self, logits: Floats) -> Floats:
        tables = self._frequencies * np.exp(np.clip(logits, -100, 100))
        return tables / tables.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

    def _loss(self, logits: Floats) -> tuple[float, Floats]:
        """In nats, and its gradient."""
        tables = self._tables(logits)
        loss, errors = cross_entropy(
            self._cells.evidence(np.log(tables)) + self._base, self._labels
        )
        gradient = self._cells.totals(errors)

        # The labels settle only the ratios within a cell. This settles how common the cell is.
        shares = tables * self._prior
        expected = shares.sum(axis=2, keepdims=True)
        loss -= _MARGINAL * (self._counts * np.log(expected / self._frequencies)).sum()
        gradient -= _MARGINAL * self._counts * shares / expected
        return loss, gradient - tables * gradient.sum(axis=1, keepdims=True)

    def _stiffness(self) -> Floats | float:
        """Steps that have proved large are freed and the rest held, so thresholds stay sharp."""
        sizes = np.diff(self._logits, axis=1).var(axis=2)
        between_bins = self._cells.in_use[:, 1:] & self._cells.ordered[:, None]
        if not sizes[between_bins].any():
            return 1.0
        return (1 + _LEAST_FREEDOM) / (sizes / sizes[between_bins].mean() + _LEAST_FREEDOM)  # type: ignore[no-any-return]

    def _with_free_trend(self, penalties: Floats) -> Floats:
        """Few examples are enough to show a steady rise, so that is penalised less."""
        cells, frequencies = self._cells, self._frequencies
        ranks = np.clip(frequencies.cumsum(axis=1) - frequencies / 2, 1e-6, 1 - 1e-6)
        trend = ndtri(ranks) * (cells.in_use & cells.ordered[:, None])[..., None]
        variance = _TREND / cells.slowness[:, None, None] * trend * trend.transpose(0, 2, 1)
        return np.linalg.inv(np.linalg.inv(penalties) + variance)
