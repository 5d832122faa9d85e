"""Whole sequences: classify, filter, smooth and log-likelihood. Results are steps × states.

Each function raises `Impossible` if some step's readings leave no state possible;
`screening` finds the readings to blame.
"""

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.inference import numerics
from bayes_filter.inference.arithmetic import Impossible
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.lanes import Which
from bayes_filter.inference.moves import Moves
from bayes_filter.inference.stepping import Stretch
from bayes_filter.inference.sweep import Sweep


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
    sweep = Sweep(prior, moves, evidence)

    def run() -> Floats:
        store, result = sweep.lanes.result()

        def keep(times: slice, which: Which, stretch: Stretch) -> None:
            store[:, times, which] = _probabilities(sweep, stretch.after)

        sweep.run(keep)
        return result.T

    return sweep.exactly(run)


def smoothed(prior: Belief, moves: Moves, evidence: Evidence) -> Floats:
    sweep = Sweep(prior, moves, evidence, passes=2)

    def run() -> Floats:
        forward = sweep.fill(sweep.stepper.store())
        store, result = sweep.lanes.result()

        def keep(times: slice, which: Which, stretch: Stretch) -> None:
            so_far, both = forward[:, times, which], stretch.after
            for time, later in enumerate(stretch.before):
                sweep.arithmetic.weigh(so_far[:, time], later, out=both[:, time])
            store[:, times, which] = _probabilities(sweep, both)

        sweep.run(keep, backward=True)
        return result.T

    return sweep.exactly(run)


def log_likelihood(prior: Belief, moves: Moves, evidence: Evidence) -> float:
    sweep = Sweep(prior, moves, evidence)
    return sweep.exactly(sweep.log_likelihood)


def _probabilities(sweep: Sweep, beliefs: Floats) -> Floats:
    columns = beliefs.reshape(len(beliefs), -1)
    return sweep.arithmetic.to_probabilities(columns).reshape(beliefs.shape)
