"""The sweeps as the textbook has them, in logs, over any transition's one-step operators.

They serve where numba is absent, the work is small, or a transition has no matrix.
"""

from collections.abc import Iterator

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence, Impossible
from bayes_filter.inference.matrices import Matrix
from bayes_filter.inference.moves import Moves
from bayes_filter.inference.numerics import log_sum, rebase, softmax

Counts = dict[Matrix, Floats]  # how often each of a matrix's edges is taken


def filtered(prior: Belief, moves: Moves, evidence: Evidence) -> Floats:
    beliefs, _ = _forward(prior, moves, evidence)
    return np.exp(beliefs, out=beliefs)


def log_likelihood(prior: Belief, moves: Moves, evidence: Evidence) -> float:
    return _forward(prior, moves, evidence)[1]


def _forward(prior: Belief, moves: Moves, evidence: Evidence) -> tuple[Floats, float]:
    """The logs of the filtered beliefs (steps × states), and the log-likelihood."""
    likelihoods, peaks = rebase(evidence.logs)
    totals = peaks[evidence.columns]
    belief, beliefs = prior.logs, np.empty((len(totals), len(likelihoods)))
    for step, column in enumerate(evidence.columns.tolist()):
        weights, peak = rebase(moves.into(step).forward_log(belief) + likelihoods[:, column])
        if peak == -np.inf:
            raise Impossible
        total = log_sum(weights)
        belief = beliefs[step] = weights - total
        totals[step] += peak + total
    return beliefs, float(totals.sum())


def _backward(moves: Moves, evidence: Evidence, beliefs: Floats) -> Iterator[tuple[int, Floats]]:
    """Smooth the forward pass's `beliefs` in place, from the last step to the first.

    Gives each step, and the log-likelihood of its own and later readings in each state.
    """
    likelihoods, later = rebase(evidence.logs)[0], np.zeros(beliefs.shape[1])
    for step in reversed(range(len(beliefs))):
        ahead = later + likelihoods[:, evidence.columns[step]]
        ahead = rebase(np.where(beliefs[step] > -np.inf, ahead, -np.inf))[0]
        beliefs[step] = softmax(beliefs[step] + later)
        yield step, ahead
        if step:
            later = moves.into(step).backward_log(ahead)


def smoothed(prior: Belief, moves: Moves, evidence: Evidence) -> Floats:
    beliefs, _ = _forward(prior, moves, evidence)
    for _ in _backward(moves, evidence, beliefs):
        pass
    return beliefs


def expect(prior: Belief, moves: Moves, evidence: Evidence) -> tuple[float, Floats, Counts, Counts]:
    """One matrix must lead into each step."""
    beliefs, likelihood = _forward(prior, moves, evidence)
    counts: Counts = {}
    opening: Counts = {}
    for step, ahead in _backward(moves, evidence, beliefs):
        move = moves.into(step)
        assert isinstance(move, Matrix)
        before, tally = (beliefs[step - 1], counts) if step else (prior.logs, opening)
        sources, targets, logs, _ = move.edges
        tally[move] = tally.get(move, 0.0) + softmax(before[sources] + logs + ahead[targets])
    return likelihood, beliefs, counts, opening


def viterbi(first: Floats, moves: Moves, evidence: Evidence) -> Ints:
    """`first` is the log of the belief that meets the first step's readings."""
    likelihoods, steps = rebase(evidence.logs)[0], len(evidence.columns)
    best, sources = first, np.empty((steps, len(likelihoods)), np.int32)
    for step, column in enumerate(evidence.columns.tolist()):
        if step:
            best, sources[step] = moves.into(step).forward_max(best)
        best, peak = rebase(best + likelihoods[:, column])
        if peak == -np.inf:
            raise Impossible
    path = np.full(steps, best.argmax())
    for step in range(steps - 1, 0, -1):
        path[step - 1] = sources[step, path[step]]
    return path
