"""The sweeps as the textbook has them, over any transition's one-step operators.

They serve where numba is absent, the work is small, or a transition has no matrix.
"""

from typing import NamedTuple

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference.belief import Belief, Likelihood
from bayes_filter.inference.evidence import Evidence, Impossible
from bayes_filter.inference.numerics import log_sum, rebase, softmax
from bayes_filter.inference.schedule import TransitionSchedule
from bayes_filter.inference.transitions import Matrix


class Posterior(NamedTuple):
    log_likelihood: float
    beliefs: Floats  # steps × states
    # How often each of a matrix's `chances` is taken: between steps, and out of the prior.
    counts: dict[Matrix, Floats]


def sweep(
    prior: Belief, moves: TransitionSchedule, evidence: Evidence, smooth: bool, count: bool
) -> Posterior:
    """Filter, and then perhaps smooth. To `count` too, one matrix must lead into each step."""
    logs, peaks = rebase(evidence.logs)
    likelihoods, columns = Likelihood(logs), evidence.columns.tolist()
    belief, beliefs, totals = prior, np.empty((len(columns), len(logs))), peaks[columns]
    for step, column in enumerate(columns):
        predicted = belief.predict(moves.into(step))
        if not (posterior := predicted.given([likelihoods.at(column)])):
            raise Impossible
        belief, beliefs[step] = posterior, posterior.logs if smooth else posterior.probabilities
        totals[step] += log_sum(predicted.logs + logs[:, column])

    counts: dict[Matrix, Floats] = {}
    later = np.zeros(len(logs))  # the log-likelihood of the later readings, in each state
    for step in reversed(range(len(columns) if smooth else 0)):
        move, possible = moves.into(step), beliefs[step] > -np.inf
        ahead = rebase(np.where(possible, later + logs[:, columns[step]], -np.inf))[0]
        beliefs[step], later = softmax(beliefs[step] + later), move.backward_log(ahead)
        if count and isinstance(move, Matrix):
            edges, before = move.edges, beliefs[step - 1] if step else prior.logs
            taken = softmax(before[edges.sources] + edges.logs + ahead[edges.targets])
            if move not in counts:
                counts[move] = np.zeros((2, len(move.chances)))
            counts[move][0 if step else 1, edges.cells] += taken
    return Posterior(float(totals.sum()), beliefs, counts)


def viterbi(first: Floats, moves: TransitionSchedule, evidence: Evidence) -> Ints:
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
