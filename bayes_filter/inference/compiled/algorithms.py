"""The functions of `plain`, on the compiled loops."""

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.compiled.max_product import best_path
from bayes_filter.inference.compiled.packing import Packed, by_column
from bayes_filter.inference.compiled.sum_product import (
    Steps,
    backward_pass,
    forward_pass,
    widen,
)
from bayes_filter.inference.evidence import Evidence, Impossible
from bayes_filter.inference.plain import Posterior
from bayes_filter.inference.schedule import TransitionSchedule

_NONE = np.empty((0, 0))


def forward(prior: Belief, schedule: TransitionSchedule, evidence: Evidence) -> Posterior:
    packed = _packed(schedule)
    steps, beliefs = _steps(packed, prior, evidence)
    log_likelihood = forward_pass(packed.few, packed.summed, steps, beliefs, _NONE, False)
    if log_likelihood == -np.inf:
        raise Impossible
    return Posterior(log_likelihood, beliefs[1:], {})


def forward_backward(
    prior: Belief, schedule: TransitionSchedule, evidence: Evidence, count: bool
) -> Posterior:
    packed = _packed(schedule)
    steps, beliefs = _steps(packed, prior, evidence)
    deep = _NONE if packed.mixes else np.empty_like(beliefs)
    log_likelihood = forward_pass(packed.few, packed.summed, steps, beliefs, deep, True)
    if log_likelihood == -np.inf:
        raise Impossible
    counts = np.zeros((2, packed.cells[-1])) if count else _NONE
    backward_pass(packed.few, packed.summed, packed.transposed, steps, beliefs, deep, counts)
    spans = zip(packed.factors, packed.cells, packed.cells[1:], strict=False) if count else ()
    return Posterior(
        log_likelihood, beliefs[1:], {factor: counts[:, a:b] for factor, a, b in spans}
    )


def viterbi(first: Floats, schedule: TransitionSchedule, evidence: Evidence) -> Ints:
    packed, logs, columns = _packed(schedule), _by_column(evidence, first)[0], evidence.columns
    scores, path = np.empty((len(columns), len(first))), np.empty(len(columns), np.int64)
    if not best_path(packed.few, packed.best, columns, logs, scores, path):
        raise Impossible
    return path


def _steps(packed: Packed, prior: Belief, evidence: Evidence) -> tuple[Steps, Floats]:
    """The evidence as the loops take it, and room for the prior and each step's belief."""
    logs, peaks = _by_column(evidence, prior.logs)
    likelihoods = (np.exp(logs, logs),) if packed.mixes else (logs, np.empty_like(logs))
    if not packed.mixes:
        widen(*likelihoods)
    beliefs = np.empty((len(evidence.columns) + 1, logs.shape[1]))
    return (evidence.columns, likelihoods, peaks), beliefs


def _by_column(evidence: Evidence, start: Floats) -> tuple[Floats, Floats]:
    states, width = evidence.logs.shape
    shifted, peaks = np.empty((width + 1, states)), np.empty(width + 1)
    by_column(evidence.logs, start, shifted, peaks)
    return shifted, peaks


def _packed(schedule: TransitionSchedule) -> Packed:
    schedule.packed = schedule.packed or Packed(schedule)
    return schedule.packed  # type: ignore[no-any-return]
