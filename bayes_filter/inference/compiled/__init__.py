"""The functions of `plain`, as loops that numba compiles. Only `acceleration` imports this."""

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.compiled.best_path import best_path, max_square
from bayes_filter.inference.compiled.forward_backward import backward, forward, tally, widen
from bayes_filter.inference.compiled.packing import Packed, by_column
from bayes_filter.inference.evidence import Evidence, Impossible
from bayes_filter.inference.plain import Posterior
from bayes_filter.inference.schedule import TransitionSchedule

__all__ = ["max_square", "sweep", "tally", "viterbi"]

_NONE = np.empty((0, 0))


def sweep(
    prior: Belief, moves: TransitionSchedule, evidence: Evidence, smooth: bool, count: bool
) -> Posterior:
    packed, (logs, peaks) = _packed(moves), _by_column(evidence, prior.logs)
    likelihoods = (np.exp(logs, logs),) if packed.mixes else (logs, np.empty_like(logs))
    if not packed.mixes:
        widen(*likelihoods)
    steps = evidence.columns, likelihoods, peaks
    beliefs = np.empty((len(evidence.columns) + 1, logs.shape[1]))
    deep = np.empty_like(beliefs) if smooth and not packed.mixes else _NONE
    log_likelihood = forward(packed.few, packed.summed, steps, beliefs, deep, smooth)
    if log_likelihood == -np.inf:
        raise Impossible
    if not smooth:
        return Posterior(log_likelihood, beliefs[1:], {})
    counts = np.zeros((2, packed.cells[-1])) if count else _NONE
    backward(packed.few, packed.summed, packed.transposed, steps, beliefs, deep, counts)
    spans = zip(packed.links, packed.cells, packed.cells[1:], strict=False) if count else ()
    return Posterior(log_likelihood, beliefs[1:], {link: counts[:, a:b] for link, a, b in spans})


def viterbi(first: Floats, moves: TransitionSchedule, evidence: Evidence) -> Ints:
    packed, logs, columns = _packed(moves), _by_column(evidence, first)[0], evidence.columns
    scores, path = np.empty((len(columns), len(first))), np.empty(len(columns), np.int64)
    if not best_path(packed.few, packed.best, columns, logs, scores, path):
        raise Impossible
    return path


def _by_column(evidence: Evidence, start: Floats) -> tuple[Floats, Floats]:
    states, width = evidence.logs.shape
    shifted, peaks = np.empty((width + 1, states)), np.empty(width + 1)
    by_column(evidence.logs, start, shifted, peaks)
    return shifted, peaks


def _packed(moves: TransitionSchedule) -> Packed:
    moves.packed = moves.packed or Packed(moves)
    return moves.packed  # type: ignore[no-any-return]
