"""The likeliest path when no move leads back to an earlier state.

Such a model never forgets its start, which makes lanes costly. But each state depends only on
those before it, so the states can be taken one by one, each for thousands of steps at once.
"""

from typing import NamedTuple

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints, slices
from bayes_filter.inference import numerics
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.moves import Moves
from bayes_filter.inference.transitions import Matrix

# To keep their digits, running sums have at most so many terms, and none below this.
_BLOCK, _LEAST = 1 << 13, -1000.0


class _State(NamedTuple):
    logs: Floats  # its row of the evidence
    stay: float  # the log-weight of staying in it
    sources: Ints  # the earlier states that lead to it
    weights: Floats  # and the log-weights of those moves


def onward_path(prior: Belief, moves: Moves, evidence: Evidence) -> Ints | None:
    """None if the model or the evidence is not of that kind."""
    states = _states(moves, evidence)
    if states is None:
        return None
    columns = evidence.columns
    best = np.empty((len(states), len(columns)))  # the log-weight of the best path to each state
    arrives = np.ones(best.shape, bool)  # whether that path has only just moved in
    best[:, 0] = prior.predict(moves.default).logs + [each.logs[columns[0]] for each in states]
    for block in slices(len(columns), _BLOCK, start=1):
        own = best[:, block.start - 1 : block.stop]
        own[:, 0] = numerics.rebase(own[:, 0])[0]
        _extend(own, arrives[:, block], states, columns[block])
    return _trace_back(best, arrives, states)


def _states(moves: Moves, evidence: Evidence) -> list[_State] | None:
    move = moves.default
    if moves.index is not None or not isinstance(move, Matrix) or move.stay < 1:
        return None
    if move.entries > min(16 * move.size, 2 * len(evidence.columns)):  # each costs a numpy call
        return None
    sources, targets, chances = move.nonzero
    if (sources > targets).any() or not (stays := move.matrix.diagonal()).all():
        return None
    if (logs := numerics.rebase(evidence.logs)[0]).min() < _LEAST:
        return None
    inward = ((sources < state) & (targets == state) for state in range(move.size))
    return [
        _State(row, stay, sources[own], np.log(chances[own]))
        for row, stay, own in zip(logs, np.log(stays), inward, strict=True)
    ]


def _extend(best: Floats, arrives: Bools, states: list[_State], columns: Ints) -> None:
    """Fill in a block of steps. The first column of `best` is the step before it."""
    staying = np.zeros(len(columns) + 1)  # the weight of staying from the block's start until then
    offers = np.empty_like(staying)  # that of arriving then, less the above
    for own, arrived, state in zip(best, arrives, states, strict=True):
        (state.logs.take(columns, mode="clip") + state.stay).cumsum(out=staying[1:])
        offers[0], offers[1:] = own[0], -np.inf
        for source, weight in zip(state.sources, state.weights - state.stay, strict=True):
            np.maximum(offers[1:], best[source, :-1] + weight, out=offers[1:])
        offers[1:] -= staying[:-1]
        highest = np.maximum.accumulate(offers)
        arrived[:] = offers[1:] > highest[:-1]
        np.add(highest, staying, out=own)


def _trace_back(best: Floats, arrives: Bools, states: list[_State]) -> Ints:
    path = np.empty(best.shape[1], np.int64)
    stop, state = len(path), best[:, -1].argmax()
    while start := np.flatnonzero(arrives[state, :stop])[-1]:
        path[start:stop] = state
        _, _, sources, weights = states[state]
        stop, state = start, sources[(best[sources, start - 1] + weights).argmax()]
    path[:stop] = state
    return path
