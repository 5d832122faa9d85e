"""Exponents that keep sensors which say the same thing from being counted twice.

`margins` is sensors × states × steps: each state's log-likelihood less the true state's, from a
fit that never saw the step. `base` is the same for the prior and the sensors of fixed weight.
"""

from collections.abc import Iterator

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference import numerics


def ladder(
    margins: Floats, base: Floats, blocks: Ints
) -> Iterator[tuple[str, list[float], Floats]]:
    """Ever freer ways to weigh: a name, the weights, and each step's held-out log-loss."""
    count = len(margins)
    total = margins.sum(axis=0)
    yield "no weights learned", [1.0] * count, numerics.log_sum(base + total)
    if count:
        common, losses = _validated(total[None], base, blocks, np.ones(1))
        yield "one weight for all", [float(f"{common[0]:.2g}")] * count, losses
    if count > 1:
        own, losses = _validated(margins, base, blocks, common.repeat(count))
        yield "a weight for each sensor", own.round(2).tolist(), losses


def _validated(margins: Floats, base: Floats, blocks: Ints, start: Floats) -> tuple[Floats, Floats]:
    """The best weights; and each step's loss under those that are best for the other blocks."""
    losses = np.empty(len(blocks))
    for block in np.unique(blocks):
        held = blocks == block
        rest = margins.compress(~held, axis=2), base.compress(~held, axis=1)
        own = start if held.all() else _best(*rest, start)
        losses[held] = numerics.log_sum(base[:, held] + np.tensordot(own, margins[:, :, held], 1))
    return _best(margins, base, start), losses


def _best(margins: Floats, base: Floats, start: Floats) -> Floats:
    """The weights in [0, 1] of least log-loss. Where it makes no odds, they stay at `start`."""
    from scipy.optimize import minimize

    # No BLAS in here: numpy's threads and scipy's would fight over the cores, at 3 times the cost.
    def cost(weights: Floats) -> tuple[float, Floats]:
        beliefs, peaks = numerics.rebase(base + np.einsum("w,wst->st", weights, margins))
        np.exp(np.maximum(beliefs, -50.0, out=beliefs), out=beliefs)
        beliefs /= (totals := beliefs.sum(axis=0))
        loss = (np.log(totals) + peaks).sum()
        away = weights - start
        return loss + away @ away / 2, np.einsum("wst,st->w", margins, beliefs) + away

    options = {"maxiter": 300, "ftol": 1e-12}
    bounds = [(0, 1)] * len(start)
    return minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x  # type: ignore[no-any-return]
