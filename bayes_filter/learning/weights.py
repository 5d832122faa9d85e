"""Exponents that keep counted sensors which say the same thing from being believed twice."""

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.learning.sample import Sample


def best_weights(sample: Sample, logs: Floats, others: Floats) -> Floats:
    """A weight from 0 to 1 for each sensor, for the least log-loss.

    `logs`, sensors × states × steps, come from fits that never saw the step. `others` is the
    evidence of the sensors whose weights are settled. Where the labels cannot tell the sensors
    apart, they get the weight that is best for all of them at once.
    """
    common = _best(sample, logs.sum(axis=0)[None], others, np.ones(1))
    return _best(sample, logs, others, common.repeat(len(logs))).round(2)


def _best(sample: Sample, logs: Floats, others: Floats, start: Floats) -> Floats:
    from scipy.optimize import minimize

    true = sample.truth, np.arange(len(sample.steps))

    # No BLAS in here: numpy's threads and scipy's would fight over the cores, at 3 times the cost.
    def cost(weights: Floats) -> tuple[float, Floats]:
        beliefs = sample.log_beliefs(others + np.einsum("w,wst->st", weights, logs))
        errors = np.exp(beliefs)
        errors[true] -= 1
        away = weights - start
        loss = (away * away).sum() / 2 - (beliefs[true] * sample.weights).sum()
        return loss, np.einsum("wst,st->w", logs, errors * sample.weights) + away

    options = {"maxiter": 300, "ftol": 1e-12}
    bounds = [(0, 1)] * len(start)
    return minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x  # type: ignore[no-any-return]
