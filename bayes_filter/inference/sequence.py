"""Whole sequences. Beliefs come as steps × states.

Each function raises `Impossible` if some step's readings leave no state possible.
"""

from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.errors import within
from bayes_filter.inference import acceleration, numerics, plain
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence, Impossible
from bayes_filter.inference.moves import Moves

MAX_WRITTEN_OUT = 100_000_000  # steps × states, with a step for each transition in a gap


class Expected(NamedTuple):
    """The E-step of Baum-Welch: what a sequence says about its hidden states and moves."""

    log_likelihood: float
    beliefs: Floats  # smoothed
    moves: plain.Counts  # from one step to the next
    opening: plain.Counts  # from the prior to the first step


def classify(prior: Belief, evidence: Evidence) -> Floats:
    """Each step on its own."""
    logs = numerics.rebase(evidence.logs)[0]
    logs += prior.logs[:, None]
    dead = logs.max(axis=0) == -np.inf
    if dead.any():
        if dead[evidence.columns].any():
            raise Impossible
        logs[:, dead] = 0.0
    return numerics.softmax(logs).take(evidence.columns, axis=1).T


def filtered(prior: Belief, moves: Moves, evidence: Evidence) -> Floats:
    """Each step, given the readings so far."""
    sweeps, moves, evidence, steps = _prepare(moves, evidence)
    return sweeps.filtered(prior, moves, evidence)[steps]  # type: ignore[no-any-return]


def smoothed(prior: Belief, moves: Moves, evidence: Evidence) -> Floats:
    """Each step, given all the readings."""
    sweeps, moves, evidence, steps = _prepare(moves, evidence)
    return sweeps.smoothed(prior, moves, evidence)[steps]  # type: ignore[no-any-return]


def log_likelihood(prior: Belief, moves: Moves, evidence: Evidence) -> float:
    """Of all the readings, in nats."""
    sweeps, moves, evidence, _ = _prepare(moves, evidence)
    return sweeps.log_likelihood(prior, moves, evidence)  # type: ignore[no-any-return]


def viterbi(prior: Belief, moves: Moves, evidence: Evidence) -> Ints:
    """The likeliest path. It runs through every step of a gap, as if each were written out."""
    first = moves.first(prior).logs  # all that comes before the first step is summed
    sweeps, moves, evidence, steps = _prepare(moves, evidence)
    if isinstance(steps, np.ndarray) and (skipped := steps[0]):
        assert moves.index is not None
        moves, steps = Moves(moves.transitions, moves.index[skipped:]), steps - skipped
        evidence = Evidence(evidence.logs, evidence.columns[skipped:])
    return sweeps.viterbi(first, moves, evidence)[steps]  # type: ignore[no-any-return]


def expect(prior: Belief, moves: Moves, evidence: Evidence) -> Expected:
    """The moves must be matrices, or chains of them. Each link of a chain is counted."""
    moves, evidence, steps = _written_out(moves, evidence)
    sweeps, *_ = _prepare(moves, evidence)
    likelihood, beliefs, counts, opening = sweeps.expect(prior, moves, evidence)
    return Expected(likelihood, beliefs[steps], counts, opening)


def _prepare(moves: Moves, evidence: Evidence) -> tuple[Any, Moves, Evidence, Ints | slice]:
    """Which sweeps to use, what to give them, and which of their steps are the sequence's own."""
    steps, states = len(evidence.columns), len(evidence.logs)
    length, suits = steps, moves.entries > 0
    if moves.chained:
        length = int(moves.lengths(steps).sum())
        # Powers of a large T take longer to pack for the loops than to apply a few times.
        few_uses = moves.entries > 100_000 and length < 50 * len(moves.links)
        suits = suits and not few_uses and length * states <= MAX_WRITTEN_OUT
    if suits and (compiled := acceleration.compiled_for(length, moves.entries)):
        return compiled, *_written_out(moves, evidence)
    return plain, moves, evidence, slice(None)


def _written_out(moves: Moves, evidence: Evidence) -> tuple[Moves, Evidence, Ints | slice]:
    """Add silent steps, so that a single transition leads into each."""
    if not moves.chained:
        return moves, evidence, slice(None)
    steps, states = len(evidence.columns), len(evidence.logs)
    length = int(moves.lengths(steps).sum())
    within(length * states, MAX_WRITTEN_OUT, "steps × states, counting those in gaps,")
    index, own = moves.written_out(steps)
    return Moves(moves.links, index), evidence.spread(own, length), own
