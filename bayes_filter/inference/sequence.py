"""Whole sequences. Beliefs come as steps × states.

Each function raises `Impossible` if some step's readings leave no state possible.
"""

from functools import cache
from types import ModuleType
from typing import cast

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


def forward(prior: Belief, schedule: TransitionSchedule, evidence: Evidence) -> Posterior:
    """The filter: each step's belief given the readings so far."""
    backend, schedule, evidence, steps = _prepare(schedule, evidence)
    return _only(steps, backend.forward(prior, schedule, evidence))


def forward_backward(prior: Belief, schedule: TransitionSchedule, evidence: Evidence) -> Posterior:
    """The smoother: each step's belief given all the readings."""
    backend, schedule, evidence, steps = _prepare(schedule, evidence)
    return _only(steps, backend.forward_backward(prior, schedule, evidence, count=False))


def e_step(prior: Belief, schedule: TransitionSchedule, evidence: Evidence) -> Posterior:
    """The smoother, with the expected counts of Baum-Welch.

    The transitions must be matrices or chains of them, and each factor of a chain is counted.
    """
    backend, schedule, evidence, steps = _prepare(schedule, evidence, count=True)
    return _only(steps, backend.forward_backward(prior, schedule, evidence, count=True))


def viterbi(prior: Belief, schedule: TransitionSchedule, evidence: Evidence) -> Ints:
    """The likeliest path. It runs through every step of a gap, as if each were written out."""
    first = schedule.first(prior).logs  # all that comes before the first step is summed
    backend, schedule, evidence, steps = _prepare(schedule, evidence)
    if steps is None:
        return backend.viterbi(first, schedule, evidence)  # type: ignore[no-any-return]
    schedule = TransitionSchedule(schedule.transitions, cast(Ints, schedule.index)[steps[0] :])
    evidence = Evidence(evidence.logs, evidence.columns[steps[0] :])
    return backend.viterbi(first, schedule, evidence)[steps - steps[0]]  # type: ignore[no-any-return]


@cache
def _compiled() -> ModuleType:
    from bayes_filter.inference.compiled import algorithms

    return algorithms


def _only(steps: Ints | None, posterior: Posterior) -> Posterior:
    return posterior if steps is None else posterior._replace(beliefs=posterior.beliefs[steps])


def _prepare(
    schedule: TransitionSchedule, evidence: Evidence, count: bool = False
) -> tuple[ModuleType, TransitionSchedule, Evidence, Ints | None]:
    """Whether to use `plain` or `compiled`, and what to give it.

    Compiled or counting, it needs a single transition into each step, so a gap is written out
    as silent steps. The last result then says which steps are the sequence's own.
    """
    steps, states, entries = len(evidence.columns), len(evidence.logs), schedule.entries
    length = int(schedule.lengths(steps).sum()) if schedule.chained else steps
    if schedule.chained and count:
        within(length * states, MAX_WRITTEN_OUT, "steps × states, counting those in gaps,")
    elif schedule.chained:
        # Powers of a large T take longer to pack for the loops than to apply a few times.
        few_uses = entries > 100_000 and length < 50 * len(schedule.factors)
        entries = 0 if few_uses or length * states > MAX_WRITTEN_OUT else entries
    backend: ModuleType = plain
    if entries and acceleration.use_compiled(length, entries):
        backend = _compiled()
    if not schedule.chained or (backend is plain and not count):
        return backend, schedule, evidence, None
    index, own = schedule.written_out(steps)
    return backend, TransitionSchedule(schedule.factors, index), evidence.spread(own, length), own
