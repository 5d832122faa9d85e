"""Whole sequences. Beliefs come as steps × states.

Each function raises `Impossible` if some step's readings leave no state possible.
"""

from typing import Any, cast

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.errors import within
from bayes_filter.inference import acceleration, numerics, plain
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence, Impossible
from bayes_filter.inference.plain import Posterior
from bayes_filter.inference.schedule import TransitionSchedule

MAX_WRITTEN_OUT = 100_000_000  # steps × states, with a step for each transition in a gap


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


def sweep(
    prior: Belief,
    moves: TransitionSchedule,
    evidence: Evidence,
    smooth: bool = False,
    count: bool = False,
) -> Posterior:
    """Each step's belief given the readings so far or, to `smooth`, given all of them.

    To `count` as well is the E-step of Baum-Welch. The moves must then be matrices or chains
    of them, and each link of a chain is counted.
    """
    sweeps, moves, evidence, steps = _prepare(moves, evidence, count)
    swept: Posterior = sweeps.sweep(prior, moves, evidence, smooth, count)
    return swept if steps is None else swept._replace(beliefs=swept.beliefs[steps])


def viterbi(prior: Belief, moves: TransitionSchedule, evidence: Evidence) -> Ints:
    """The likeliest path. It runs through every step of a gap, as if each were written out."""
    first = moves.first(prior).logs  # all that comes before the first step is summed
    sweeps, moves, evidence, steps = _prepare(moves, evidence)
    if steps is None:
        return sweeps.viterbi(first, moves, evidence)  # type: ignore[no-any-return]
    moves = TransitionSchedule(moves.transitions, cast(Ints, moves.index)[steps[0] :])
    evidence = Evidence(evidence.logs, evidence.columns[steps[0] :])
    return sweeps.viterbi(first, moves, evidence)[steps - steps[0]]  # type: ignore[no-any-return]


def _prepare(
    moves: TransitionSchedule, evidence: Evidence, count: bool = False
) -> tuple[Any, TransitionSchedule, Evidence, Ints | None]:
    """Which sweeps to use, and what to give them.

    Compiled or counting, they need a single transition into each step, so a gap is written out
    as silent steps. The last result then says which steps are the sequence's own.
    """
    steps, states, entries = len(evidence.columns), len(evidence.logs), moves.entries
    length = int(moves.lengths(steps).sum()) if moves.chained else steps
    if moves.chained and count:
        within(length * states, MAX_WRITTEN_OUT, "steps × states, counting those in gaps,")
    elif moves.chained:
        # Powers of a large T take longer to pack for the loops than to apply a few times.
        few_uses = entries > 100_000 and length < 50 * len(moves.links)
        entries = 0 if few_uses or length * states > MAX_WRITTEN_OUT else entries
    sweeps = (entries and acceleration.compiled_for(length, entries)) or plain
    if not moves.chained or (sweeps is plain and not count):
        return sweeps, moves, evidence, None
    index, own = moves.written_out(steps)
    return sweeps, TransitionSchedule(moves.links, index), evidence.spread(own, length), own
