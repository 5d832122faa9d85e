"""The algorithms as the textbook has them, over any transition's one-step operators.

They serve where numba is absent, the work is small, or a transition has no matrix.
"""

from collections.abc import Iterator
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
    # How often each of a matrix's `probabilities` is taken: between steps, and out of the prior.
    counts: dict[Matrix, Floats]


def forward(prior: Belief, schedule: TransitionSchedule, evidence: Evidence) -> Posterior:
    beliefs, totals = _arrays(evidence)
    for step, (belief, total) in enumerate(_filtered(prior, schedule, evidence)):
        beliefs[step], totals[step] = belief.probabilities, total
    return Posterior(float(totals.sum()), beliefs, {})


def forward_backward(
    prior: Belief, schedule: TransitionSchedule, evidence: Evidence, count: bool
) -> Posterior:
    """To `count` the transitions that were taken, one matrix must lead into each step."""
    beliefs, totals = _arrays(evidence)
    for step, (belief, total) in enumerate(_filtered(prior, schedule, evidence)):
        beliefs[step], totals[step] = belief.logs, total  # until the backward pass gets here

    logs, counts = rebase(evidence.logs)[0], dict[Matrix, Floats]()
    later = np.zeros(len(logs))  # the log-likelihood of the later readings, in each state
    for step in reversed(range(len(beliefs))):
        move, now = schedule.into(step), beliefs[step]
        ahead = rebase(np.where(now > -np.inf, later + logs[:, evidence.columns[step]], -np.inf))[0]
        beliefs[step], later = softmax(now + later), move.backward_log(ahead)
        if count and isinstance(move, Matrix):
            edges, before = move.edges, beliefs[step - 1] if step else prior.logs
            taken = softmax(before[edges.sources] + edges.logs + ahead[edges.targets])
            if move not in counts:
                counts[move] = np.zeros((2, len(move.probabilities)))
            counts[move][0 if step else 1, edges.cells] += taken
    return Posterior(float(totals.sum()), beliefs, counts)


def _arrays(evidence: Evidence) -> tuple[Floats, Floats]:
    """Room for steps × states, and for a number in each step."""
    return np.empty((len(evidence.columns), len(evidence.logs))), np.empty(len(evidence.columns))


def _filtered(
    prior: Belief, schedule: TransitionSchedule, evidence: Evidence
) -> Iterator[tuple[Belief, float]]:
    """Each step's belief, and the log-likelihood of its readings given the earlier ones."""
    logs, peaks = rebase(evidence.logs)
    likelihoods, belief = Likelihood(logs), prior
    for step, column in enumerate(evidence.columns.tolist()):
        predicted = belief.predict(schedule.into(step))
        if not (posterior := predicted.given([likelihoods.at(column)])):
            raise Impossible
        belief = posterior
        yield belief, peaks[column] + log_sum(predicted.logs + logs[:, column])


def viterbi(first: Floats, schedule: TransitionSchedule, evidence: Evidence) -> Ints:
    """`first` is the log of the belief that meets the first step's readings."""
    likelihoods, steps = rebase(evidence.logs)[0], len(evidence.columns)
    best, sources = first, np.empty((steps, len(likelihoods)), np.int32)
    for step, column in enumerate(evidence.columns.tolist()):
        if step:
            best, sources[step] = schedule.into(step).forward_max(best)
        best, peak = rebase(best + likelihoods[:, column])
        if peak == -np.inf:
            raise Impossible
    path = np.full(steps, best.argmax())
    for step in range(steps - 1, 0, -1):
        path[step - 1] = sources[step, path[step]]
    return path
