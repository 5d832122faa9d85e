"""The E-step of Baum-Welch: what a sequence says about its hidden states and moves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference import numerics
from bayes_filter.inference.arithmetic import Scaled
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.lanes import Which
from bayes_filter.inference.sequence import exactly
from bayes_filter.inference.sweep import Moves, Sweep
from bayes_filter.inference.transitions import Dense, Matrix

_BLOCK = 1 << 18  # entries × steps worked on at once


@dataclass(frozen=True)
class Expected:
    log_likelihood: float
    states: Floats  # states × steps: the smoothed beliefs
    moves: list[Floats]  # how often each transition's `matrix.nonzero()` entries are taken
    opening: Floats  # the same for the move out of the prior, which `moves` leaves out


def expect(
    prior: Belief, transitions: Sequence[Matrix], index: Ints | None, evidence: Evidence
) -> Expected:
    """Step t is entered by `transitions[index[t]]`; with no index, by the first."""
    moves = Moves(transitions, index)

    def run(sweep: Sweep, first: Floats) -> Expected:
        arithmetic = sweep.arithmetic
        scaled = isinstance(arithmetic, Scaled)
        so_far, scales = _pass(sweep, first, backward=False)
        ahead = _pass(sweep, np.zeros_like(first), backward=True)[0]

        # What each transition starts from, and the steps it leads to.
        legs: list[tuple[Floats, Any]] = [(so_far[:, :-1], slice(1, None))]
        if index is not None:
            taken = [np.flatnonzero(index[1:] == each) for each in range(len(transitions))]
            legs = [(so_far[:, steps], steps + 1) for steps in taken]
        states = np.empty_like(so_far)
        states[:, 0] = arithmetic.from_logs(first)
        for move, (before, steps) in zip(transitions, legs, strict=True):
            if before.size:
                states[:, steps] = arithmetic.move(move, before)

        if scaled:
            likelihood = np.log(scales).sum() + sweep.peaks[evidence.columns].sum()
            ahead /= np.einsum("st,st->t", states, ahead)
            states *= ahead
        else:
            heard = states + evidence.logs.take(evidence.columns, axis=1)
            likelihood = (numerics.log_sum(heard) - numerics.log_sum(states)).sum()
            ahead -= numerics.log_sum(states + ahead)
            states = np.exp(states + ahead)

        count = _count if scaled else _count_in_logs
        counts = [
            count(move, before, ahead[:, steps])
            for move, (before, steps) in zip(transitions, legs, strict=True)
        ]
        start = prior.probabilities if scaled else prior.logs
        opening = count(transitions[0 if index is None else index[0]], start[:, None], ahead[:, :1])
        return Expected(float(likelihood), states, counts, opening)

    return exactly(run, prior, moves, evidence)


def _pass(sweep: Sweep, first: Floats, *, backward: bool) -> tuple[Floats, Floats]:
    """The message after each step's readings, as states × steps, and the scales taken out."""
    lanes = sweep.lanes
    messages, result = lanes.result()
    scales = np.empty((lanes.length, lanes.count))

    def keep(time: int, which: Which, _: Floats, after: Floats, scale: Floats) -> None:
        messages[time][:, which] = after
        scales[time, which] = scale

    sweep.run(first, keep, backward=backward)
    return result, scales


def _count(move: Matrix, before: Floats, ahead: Floats) -> Floats:
    if not isinstance(move, Dense):
        return _count_in_logs(move, numerics.log(before), numerics.log(ahead))
    return (move.matrix * (before @ ahead.T))[move.matrix.nonzero()]  # type: ignore[no-any-return]


def _count_in_logs(move: Matrix, before: Floats, ahead: Floats) -> Floats:
    sources, targets = move.matrix.nonzero()
    weights = np.log(np.asarray(move.matrix[sources, targets]).reshape(-1, 1))
    counts = np.zeros(len(sources))
    width = max(1, _BLOCK // len(sources))
    for first in range(0, before.shape[1], width):
        block = slice(first, first + width)
        counts += np.exp(before[sources, block] + weights + ahead[targets, block]).sum(axis=1)
    return counts
