"""Forward and backward edge by edge, in numbers that cannot underflow.

A wide number is `fraction × exp(-175 × depth)`, where the depth is a whole number, or infinite
for zero. That has the range of a log, but a sum needs no exp or log, so it is much faster.

The edges into state j in step t are those from `starts[index[t], j]` up to the next start.
One source past the last state stands for any state, which is how `forget` jumps.
"""

import math

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.inference.compiled.jit import loop, part

_NATS = 175.0  # in a unit of depth; a float holds four such units
_UNIT = math.exp(-_NATS)
_SHRINK = np.exp(-_NATS * np.array([0, 1, 2, 3, 4, np.inf]))

Graph = tuple[Array, Array, Floats]  # starts, sources, and each edge's chance as a wide number


@loop
def forward(
    graph: Graph,
    index: Ints,
    likelihoods: Floats,
    columns: Ints,
    prior: Floats,
    beliefs: Floats,
    depths: Floats,
) -> float:
    """The filter. Gives the log-likelihood, or NaN if some step leaves no state possible.

    `beliefs` gets probabilities, or if `depths` is not empty, what `backward` needs.
    """
    states = beliefs.shape[1]
    belief, weights = prior.copy(), np.empty((states, 2))
    total, fallen = 1.0, 0.0
    for step, column in enumerate(columns):
        table, top = index[step] if len(index) else 0, math.inf
        if len(depths):
            for state in range(states):
                beliefs[step, state], depths[step, state] = belief[state, 0], belief[state, 1]
        for state in range(states):
            fraction, depth = _predict(graph, table, state, belief)
            fraction *= likelihoods[column, state, 0]
            depth += likelihoods[column, state, 1]
            while 0 < fraction < _UNIT:
                fraction, depth = fraction / _UNIT, depth + 1
            weights[state, 0], weights[state, 1] = fraction, depth
            top = min(top, depth)
        if top == math.inf:
            return math.nan
        total, fallen = 0.0, fallen + top
        for state in range(states):
            belief[state, 0], belief[state, 1] = weights[state, 0], weights[state, 1] - top
            total += belief[state, 0] * _shrink(belief[state, 1])
        belief[states, 0], scale = total, 1 / total
        for state in range(states):
            beliefs[step + 1, state] = belief[state, 0] * scale * _shrink(belief[state, 1])
    return math.log(total) - _NATS * fallen


@loop
def backward(graph: Graph, index: Ints, beliefs: Floats, depths: Floats, counts: Floats) -> None:
    """Smooth `beliefs` in place, by sharing each state's probability among the edges into it.

    Those shares are the expected counts. They are added to `counts[0]`, or for the move out
    of the prior, to `counts[1]`.
    """
    starts, sources, chances = graph
    states = beliefs.shape[1]
    belief, shares = np.zeros((states + 1, 2)), np.zeros(states + 1)
    for step in range(len(depths) - 1, -1, -1):
        table, total = index[step] if len(index) else 0, 0.0
        for state in range(states):
            belief[state, 0], belief[state, 1] = beliefs[step, state], depths[step, state]
            total += belief[state, 0] * _shrink(belief[state, 1])
        belief[states, 0] = total
        for state in range(states):
            smoothed = beliefs[step + 1, state]
            if smoothed:
                fraction, top = _predict(graph, table, state, belief)
                for edge in range(starts[table, state], starts[table, state + 1]):
                    source = sources[edge]
                    share = belief[source, 0] * chances[edge, 0] / fraction
                    share *= _shrink(belief[source, 1] + chances[edge, 1] - top)
                    shares[source] += share * smoothed
                    counts[0 if step else 1, edge] += share * smoothed
        jumped, shares[states] = shares[states] / total, 0.0
        for state in range(states):
            beliefs[step, state], shares[state] = shares[state], 0.0
            if jumped:
                beliefs[step, state] += jumped * belief[state, 0] * _shrink(belief[state, 1])


@part
def _predict(graph: Graph, table: int, state: int, belief: Floats) -> tuple[float, float]:
    """The sum over the edges into a state of chance × source's belief."""
    starts, sources, chances = graph
    total, top = 0.0, math.inf
    for edge in range(starts[table, state], starts[table, state + 1]):
        fraction = belief[sources[edge], 0] * chances[edge, 0]
        depth = belief[sources[edge], 1] + chances[edge, 1]
        if depth == top:
            total += fraction
        elif depth > top:
            total += fraction * _shrink(depth - top)
        else:
            total, top = fraction + total * _shrink(top - depth), depth
    return total, top


@part
def _shrink(depth: float) -> float:
    return _SHRINK[np.uint32(min(depth, 5.0))]  # type: ignore[no-any-return]


def widen(logs: Floats) -> Floats:
    """Wide numbers, with the fraction and the depth along a new last axis."""
    wide = np.empty((*logs.shape, 2))
    _widen(logs.ravel(), wide.reshape(-1, 2))
    return wide


@loop
def _widen(logs: Floats, wide: Floats) -> None:
    for at, log in enumerate(logs):
        depth = max(0.0, np.floor(log / -_NATS))
        rest = log + _NATS * depth if depth < 1e13 else 0.0  # beyond that, it is all rounding
        wide[at, 0], wide[at, 1] = math.exp(rest), depth
