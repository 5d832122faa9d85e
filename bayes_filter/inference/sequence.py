"""Whole sequences: filter, smooth, Viterbi and log-likelihood. Results are steps × states.

Each function raises `Impossible` if some step's readings leave no state possible;
`screening` finds the readings to blame.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference import numerics
from bayes_filter.inference.arithmetic import BestPath, Impossible, Logs, Scaled, Underflow, Watched
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.lanes import Lanes, Which
from bayes_filter.inference.numerics import SAFE, WIDE
from bayes_filter.inference.sweep import Links, Moves, Sweep

Result = TypeVar("Result")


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
    def run(sweep: Sweep, first: Floats) -> Floats:
        store, result = sweep.lanes.result()
        _fill(store, sweep, first)
        return sweep.arithmetic.to_probabilities(result).T

    return exactly(run, prior, moves, evidence)


def smoothed(prior: Belief, moves: Moves, evidence: Evidence) -> Floats:
    def run(sweep: Sweep, first: Floats) -> Floats:
        forward = _fill(sweep.lanes.store(), sweep, first)
        both, result = sweep.lanes.result()

        def keep(time: int, which: Which, later: Floats, *_: Floats) -> None:
            so_far = forward[time][:, which].copy(order="K")
            both[time][:, which] = sweep.arithmetic.weigh(later, so_far)[0]

        sweep.run(np.zeros_like(first), keep, backward=True)
        return sweep.arithmetic.to_probabilities(result).T

    return exactly(run, prior, moves, evidence)


def log_likelihood(prior: Belief, moves: Moves, evidence: Evidence) -> float:
    def run(sweep: Sweep, first: Floats) -> float:
        lanes, arithmetic = sweep.lanes, sweep.arithmetic
        scales = np.empty((lanes.length, lanes.count))
        entering, leaving = np.empty((2, lanes.count))  # the mass that the scales do not hold

        def keep(time: int, which: Which, before: Floats, after: Floats, scale: Floats) -> None:
            scales[time, which] = scale
            if time == 0:
                entering[which] = numerics.log_sum(arithmetic.to_logs(before))
            if time == lanes.length - 1:
                leaving[which] = numerics.log_sum(arithmetic.to_logs(after))

        sweep.run(first, keep)
        taken_out = arithmetic.to_logs(scales).sum() + sweep.peaks[evidence.columns].sum()
        return float(taken_out + (leaving - entering).sum())

    return exactly(run, prior, moves, evidence)


def viterbi(prior: Belief, moves: Moves, evidence: Evidence) -> Ints:
    """The likeliest path. It runs through every step of a gap, as if each were written out."""
    states = len(prior.probabilities)
    cost = min(10 * moves.transitions[0].cost, 50.0 * states)  # no BLAS here, but pruning
    lanes = Lanes(len(evidence.columns), states, cost, overhead=8000.0 * min(states, WIDE))
    first = prior.predict(moves.into(0)).logs
    best = _fill(lanes.store(), Sweep(BestPath(), lanes, moves, evidence), first)
    links = Links(moves, lanes, backward=False)
    path = np.empty((lanes.count, lanes.length), np.int64)
    is_last = np.arange(lanes.count) == lanes.count - 1

    def step(time: int, which: Which, following: Ints) -> Ints:
        scores = links.apply(lambda move, targets: move.best_into(targets), time, which, following)
        if time == lanes.last:
            scores[:, is_last[which]] = 0.0
        scores += best[time][:, which]
        chosen: Ints = _argmax(scores)
        path[which, time] = chosen
        return chosen

    def solve() -> Ints:
        which = np.tile(np.arange(lanes.count), states)
        heads = np.arange(states).repeat(lanes.count)
        for time in lanes.times(backward=True):
            heads = step(time, which, heads)
        starts = np.zeros(lanes.count, np.int64)
        for lane in range(lanes.count - 1, 0, -1):
            starts[lane - 1] = heads[starts[lane] * lanes.count + lane]
        return starts

    lanes.scan(step, np.roll(_argmax(best[0]), -1), np.equal, solve, backward=True)
    return path.reshape(-1)[: lanes.steps]


def exactly(
    run: Callable[[Sweep, Floats], Result], prior: Belief, moves: Moves, evidence: Evidence
) -> Result:
    """Call `run(sweep, logs of the first prediction)` in the fastest arithmetic that is exact."""
    first = prior.predict(moves.into(0)).logs
    lanes = Lanes(len(evidence.columns), len(first), moves.transitions[0].cost)
    if all(move.mixes for move in moves.transitions):
        return run(Sweep(Scaled(), lanes, moves, evidence), first)
    if all(move.floor >= SAFE for move in moves.transitions):
        with suppress(Underflow):
            return run(Sweep(Watched(), lanes, moves, evidence), first)
    return run(Sweep(Logs(), lanes, moves, evidence), first)


def _fill(store: Floats, sweep: Sweep, first: Floats) -> Floats:
    """Store the forward pass's belief after every step."""

    def keep(time: int, which: Which, _: Floats, after: Floats, __: Floats) -> None:
        store[time][:, which] = after

    sweep.run(first, keep)
    return store


def _argmax(scores: Floats) -> Any:
    """The first best row of each column. numpy's own is slow on many short columns."""
    states, width = scores.shape
    if states >= WIDE or width < 128:
        return scores.argmax(axis=0)
    from_end = np.arange(states, 0, -1, dtype=np.uint8)[:, None]
    return (states - ((scores == scores.max(axis=0)) * from_end).max(axis=0)).astype(np.int64)
