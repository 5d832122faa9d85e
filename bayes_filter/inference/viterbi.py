"""The likeliest path through a sequence."""

from typing import Any

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference import planning
from bayes_filter.inference.arithmetic import BestPath
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.lanes import Advance, Lanes, Which
from bayes_filter.inference.moves import Links, Moves
from bayes_filter.inference.onward import onward_path
from bayes_filter.inference.sweep import Sweep


def viterbi(prior: Belief, moves: Moves, evidence: Evidence) -> Ints:
    """The path runs through every step of a gap, as if each were written out."""
    if (path := onward_path(prior, moves, evidence)) is not None:
        return path
    sweep = Sweep(prior, moves, evidence, BestPath())
    return _trace_back(sweep.fill(sweep.stepper.store()), sweep.lanes, moves)


def _trace_back(best: Floats, lanes: Lanes, moves: Moves) -> Ints:
    """`best` holds the log-weight of the best path to each state: state × time × lane."""
    links = Links(moves, lanes, backward=False)
    path = np.empty((lanes.count, lanes.length), np.int64)
    is_last = np.arange(lanes.count) == lanes.count - 1

    def advance(times: slice, which: Which, following: Ints) -> Ints:
        chosen = np.empty((times.stop - times.start, len(following)), np.int64)
        moving = links.during(times, which)
        for time in range(times.start, times.stop)[::-1]:
            scores = moving[time - times.start].best_into(following)
            if time == lanes.last:
                scores[:, is_last[which]] = 0.0
            scores += best[:, time, which]
            following = chosen[time - times.start] = _argmax(scores)
        path[which, times] = chosen.T
        return following

    guesses = np.roll(_argmax(best[:, 0]), -1)
    costs = planning.Costs(4000, 2 * lanes.states)
    solving, in_order = costs.of(lanes.length * lanes.states, lanes.count), costs.in_order(lanes)
    patient = planning.patience(costs, lanes, min(solving, in_order))
    if not lanes.from_guesses(advance, guesses, np.equal, patient, backward=True):
        if solving < in_order:
            lanes.through(advance, slice(None), _true_ends(lanes, advance), backward=True)
        else:
            lanes.in_order(advance, guesses[-1:], backward=True)
    return path.reshape(-1)[: lanes.steps]


def _true_ends(lanes: Lanes, advance: Advance) -> Ints:
    """The state that follows each lane, found by tracing every lane back from every state."""
    heads = np.empty((lanes.states, lanes.count), np.int64)
    for state in range(lanes.states):
        heads[state] = lanes.through(advance, slice(None), np.full(lanes.count, state), True)
    ends = np.zeros(lanes.count, np.int64)
    for lane in range(lanes.count - 1, 0, -1):
        ends[lane - 1] = heads[ends[lane], lane]
    return ends


def _argmax(scores: Floats) -> Any:
    """The first best row of each column. numpy's own is slow on many short columns."""
    states, width = scores.shape
    if width < 256 or states > 255 or not scores.flags.c_contiguous:
        return scores.argmax(axis=0)
    from_end = np.arange(states, 0, -1, dtype=np.uint8)[:, None]
    return (states - ((scores == scores.max(axis=0)) * from_end).max(axis=0)).astype(np.int64)
