"""The E-step of Baum-Welch: what a sequence says about its hidden states and moves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayes_filter.arrays import Floats, Ints, slices
from bayes_filter.inference import numerics
from bayes_filter.inference.arithmetic import Scaled
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.moves import Moves
from bayes_filter.inference.sweep import Sweep
from bayes_filter.inference.transitions import Dense, Matrix

_BLOCK = 1 << 15  # elements that stay in cache


@dataclass(frozen=True)
class Expected:
    log_likelihood: float
    states: Floats  # states × steps: the smoothed beliefs
    moves: list[Floats]  # how often each transition's `nonzero` moves are taken
    opening: Floats  # the same for the move out of the prior, which `moves` leaves out


def expect(
    prior: Belief, transitions: Sequence[Matrix], index: Ints | None, evidence: Evidence
) -> Expected:
    """Step t is entered by `transitions[index[t]]`; with no index, by the first."""

    sweep = Sweep(prior, Moves(transitions, index), evidence, passes=2)

    def run() -> Expected:
        (forward, so_far), (backward, states) = sweep.lanes.result(), sweep.lanes.result()
        likelihood = sweep.log_likelihood(forward)
        sweep.fill(backward, backward=True)

        scaled = isinstance(sweep.arithmetic, Scaled)
        cross = _cross if scaled else _cross_in_logs
        start = prior.probabilities if scaled else prior.logs
        opening = cross(
            transitions[0 if index is None else index[0]], start[:, None], states[:, :1]
        )
        counts = [np.zeros(move.entries) for move in transitions]
        width = max(256, _BLOCK // len(states))
        if not all(isinstance(move, Dense) for move in transitions):
            width = max(1, min(width, 32 * _BLOCK // max(map(len, counts))))
        for block in slices(states.shape[1], width, start=1):
            before, ahead = so_far[:, block.start - 1 : block.stop - 1], states[:, block]
            if index is None:
                counts[0] += cross(transitions[0], before, ahead)
                continue
            for each in np.unique(taken := index[block]):
                own = ahead[:, taken == each]
                counts[each] += cross(transitions[each], before[:, taken == each], own)
                ahead[:, taken == each] = own
        return Expected(likelihood, states, counts, opening)

    return sweep.exactly(run)


def _cross(move: Matrix, before: Floats, ahead: Floats) -> Floats:
    """Count the moves from `before`, and turn the messages `ahead` into smoothed beliefs."""
    predicted = move.forward(before)
    ahead /= np.einsum("st,st->t", predicted, ahead)
    sources, targets, chances = move.nonzero
    if isinstance(move, Dense):
        pairs = (before @ ahead.T)[sources, targets]
    else:
        pairs = np.einsum("et,et->e", before[sources], ahead[targets])
    ahead *= predicted
    return chances * pairs


def _cross_in_logs(move: Matrix, before: Floats, ahead: Floats) -> Floats:
    predicted = move.forward_log(before)
    ahead -= numerics.log_sum(predicted + ahead)
    sources, targets, chances = move.nonzero
    counts = np.empty(len(chances))
    height = max(1, _BLOCK // ahead.shape[1])
    for own in slices(len(chances), height):
        logs = before[sources[own]] + np.log(chances[own, None]) + ahead[targets[own]]
        counts[own] = np.exp(logs).sum(axis=1)
    np.exp(predicted + ahead, out=ahead)
    return counts
