"""Forward and backward edge by edge, in numbers that cannot underflow.

A wide number is `fraction × exp(-175 × depth)`, where the depth is a whole number, or infinite
for zero. That has the range of a log, but a sum needs no exp or log, so it is much faster.

The edges into state j in step t are those from `starts[index[t], j]` up to the next start.
One source past the last state stands for any state, which is how `forget` jumps.
The other arguments are as in `scaled`.
"""

import math

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.inference.compiled.jit import Unrolled, loop, part

_NATS = 175.0  # in a unit of depth; a float holds four such units
_UNIT = math.exp(-_NATS)
_SHRINK = np.exp(-_NATS * np.array([0, 1, 2, 3, 4, np.inf]))

EDGE = np.dtype([("source", np.uint64), ("fraction", float), ("depth", float)])


@loop
def forward(
    few: Unrolled,
    starts: Array,
    edges: Array,
    index: Ints,
    logs: Floats,
    columns: Ints,
    beliefs: Floats,
    all_depths: Array,
) -> float:
    """The filter. Gives the log-likelihood, or NaN if some step leaves no state possible.

    `beliefs[0]` holds the prior's logs. Unless `all_depths` is empty, every row but the last
    is left as fractions, with its depths there, for `backward`.
    """
    states = len(few) or beliefs.shape[1]
    likelihoods, likelihood_depths = widen(logs.ravel())
    fractions, depths = widen(np.append(beliefs[0], 0.0))
    new_fractions, new_depths = np.empty(states), np.empty(states)
    total, fallen = 1.0, 0.0
    for step in range(len(columns)):
        table, top = np.uint64(index[step] if len(index) else 0), math.inf
        for state in range(states):
            first, stop = starts[table, state], starts[table, state + 1]
            fraction, depth = _sum(edges, first, stop, fractions, depths)
            reading = np.uint64(columns[step] * states + state)
            fraction, depth = fraction * likelihoods[reading], depth + likelihood_depths[reading]
            while fraction < _UNIT:
                fraction, depth = fraction / _UNIT, depth + 1
            if fraction > 1e9:
                fraction, depth = fraction * _UNIT, depth - 1
            new_fractions[state], new_depths[state], top = fraction, depth, min(top, depth)
        if top == math.inf:
            return math.nan
        if top:
            fallen += top
            for state in range(states):
                new_depths[state] -= top
        total = 0.0
        for state in range(states):
            if len(all_depths):
                beliefs[step, state], all_depths[step, state] = fractions[state], depths[state]
            fractions[state], depths[state] = new_fractions[state], new_depths[state]
            total += fractions[state] * _shrink(depths[state])
        fractions[states], scale = total, 1 / total
        if step + 1 >= len(all_depths):
            for state in range(states):
                beliefs[step + 1, state] = fractions[state] * scale * _shrink(depths[state])
    return math.log(total) - _NATS * fallen


@loop
def backward(
    few: Unrolled,
    starts: Array,
    edges: Array,
    index: Ints,
    beliefs: Floats,
    all_depths: Array,
    counts: Floats,
) -> None:
    """Smooth `beliefs` in place, by sharing each state's probability among the edges into it.

    Those shares are the expected counts. They are added to `counts[0]`, or for the move out
    of the prior, to `counts[1]`.
    """
    states = len(few) or beliefs.shape[1]
    fractions, depths = np.zeros(states + 1), np.zeros(states + 1)
    shares, forgets = np.zeros(states + 1), (edges.source == states).any()  # type: ignore[attr-defined]
    for step in range(len(all_depths) - 1, -1, -1):
        row, table = np.uint64(step), np.uint64(index[step] if len(index) else 0)
        tally, fractions[states] = np.uint64(step == 0), 0.0
        for state in range(states):
            fractions[state], depths[state] = beliefs[row, state], all_depths[row, state]
            if forgets:
                fractions[states] += fractions[state] * _shrink(depths[state])
        for state in range(states):
            smoothed = beliefs[step + 1, state]
            if smoothed == 0:
                continue
            first, stop = starts[table, state], starts[table, state + 1]
            total, top = _sum(edges, first, stop, fractions, depths)
            for at in range(first, stop):
                fraction, depth = _term(edges, at, fractions, depths)
                share = fraction / total * _shrink(depth - top) * smoothed
                shares[edges[at].source] += share
                counts[tally, at] += share
        if forgets:
            jumped, shares[states] = shares[states] / fractions[states], 0.0
            for state in range(states):
                shares[state] += jumped * fractions[state] * _shrink(depths[state])
        for state in range(states):
            beliefs[row, state], shares[state] = shares[state], 0.0


@part
def _sum(
    edges: Array, first: int, stop: int, fractions: Floats, depths: Floats
) -> tuple[float, float]:
    """The sum of the terms of these edges."""
    if first == stop:
        return 1.0, math.inf
    total, top = _term(edges, first, fractions, depths)
    for at in range(np.uint32(first + 1), stop):
        fraction, depth = _term(edges, at, fractions, depths)
        if depth == top:
            total += fraction
        elif depth > top:
            total += fraction * _shrink(depth - top)
        else:
            total, top = fraction + total * _shrink(top - depth), depth
    return total, top


@part
def _term(edges: Array, at: int, fractions: Floats, depths: Floats) -> tuple[float, float]:
    """An edge's chance times the belief in its source."""
    edge = edges[at]
    return edge.fraction * fractions[edge.source], edge.depth + depths[edge.source]


@part
def _shrink(depth: float) -> float:
    return _SHRINK[np.uint32(min(depth, 5.0))]  # type: ignore[no-any-return]


@loop
def widen(logs: Floats) -> tuple[Floats, Floats]:
    """The fractions and the depths of these logs."""
    fractions, depths = np.empty(len(logs)), np.empty(len(logs))
    for at in range(len(logs)):
        depth = depths[at] = max(0.0, np.floor(logs[at] / -_NATS))
        # Beyond this depth, what is left of a log is all rounding.
        fractions[at] = math.exp(logs[at] + _NATS * depth) if depth < 1e13 else 1.0
    return fractions, depths
