"""The filter and the smoother. `packing` describes their arguments.

Where every state leads to every other, no prediction is ever tiny, and floats will do.
Elsewhere a state can sink below any float and still come back, so the numbers are *wide*:
`fraction × exp(-175 × depth)`, where the depth is a whole number, or infinite for zero.
That has the range of a log, but a sum needs no exp or log, so it is much faster.
"""

import math
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.inference.compiled.jit import Unrolled, loop, part, scratch

Factors = tuple[Ints, Floats, Array, Array]  # index, tables, starts, edges
Steps = tuple[Ints, Any, Floats]  # columns, likelihoods as (floats,) or as Wide, peaks
Wide = tuple[Floats, Floats]  # fractions, depths

_NATS = 175.0  # in a unit of depth; a float holds four such units
_UNIT = math.exp(-_NATS)
_SHRINK = np.exp(-_NATS * np.array([0, 1, 2, 3, 4, np.inf]))
_LARGE = 2 / _UNIT  # a weight's fraction is brought back to between 1 and this
# Floats are scaled up once their total is below this. It is no round number, which a total might
# meet to the last digit, since the two passes have to agree on where that happens.
_LOW = math.exp(-46.1)
_TRUSTED = 1e-200  # a prediction above this owes nothing to terms that underflowed


@loop
def forward_pass(
    few: Unrolled, factors: Factors, steps: Steps, beliefs: Floats, deep: Floats, smooth: bool
) -> float:
    """The filter. Gives the log-likelihood, which is -inf if some step leaves no state possible.

    `beliefs` gets a row for the prior, and then one for each step. To `smooth`, it gets the
    predictions instead, and if they are wide, `deep` gets their depths.
    """
    columns, likelihoods, peaks = steps
    states, wide = len(few) or beliefs.shape[1], len(likelihoods) > 1
    predicted = fractions, depths = scratch(few, states), scratch(few, states)
    weights, floats = (scratch(few, states), scratch(few, states)), scratch(few, states)
    for state in range(states):
        fractions[state], depths[state] = 1.0, 0.0
    column, total, log_scale = np.uint64(len(peaks) - 1), 1.0, 0.0  # that column is the prior
    for row in range(len(beliefs)):
        total, log_fall = _weigh(few, predicted, likelihoods, column, weights, floats)
        if total == 0:
            return -math.inf
        log_scale, scale = log_scale + (peaks[column] + log_fall), 1 / total
        for state in range(states):
            beliefs[row, state] = fractions[state] if smooth else floats[state] * scale
        for state in range(states if smooth and wide else 0):
            deep[row, state] = depths[state]
        if row < len(columns):
            column = np.uint64(columns[row])
            _predict(few, factors, row, wide, weights, floats, predicted)
    return log_scale + math.log(total)


@loop
def backward_pass(
    few: Unrolled,
    factors: Factors,
    transposed: Floats,
    steps: Steps,
    beliefs: Floats,
    deep: Floats,
    counts: Floats,
) -> None:
    """Smooth in place, by sharing each state's probability among the moves that predicted it.

    Those shares are the expected counts. Unless `counts` is empty, they are added to its first
    row, or for the move out of the prior, to its second.
    """
    (index, tables, starts, edges), (columns, likelihoods, peaks) = factors, steps
    states, wide = len(few) or beliefs.shape[1], len(likelihoods) > 1
    predicted = fractions, depths = scratch(few, states), scratch(few, states)
    weights, floats = (scratch(few, states), scratch(few, states)), scratch(few, states)
    shares, back, ratios = scratch(few, states), scratch(few, states), scratch(few, states)
    for done in range(len(beliefs)):
        # Filter this row again. `ratios` holds smoothed ÷ predicted for the row after.
        row, after = np.uint64(len(columns) - done), np.uint64(len(beliefs) - done)
        for state in range(states):
            fractions[state], depths[state] = beliefs[row, state], deep[row, state] if wide else 0
        column = np.uint64(columns[row - np.uint64(1)] if row else len(peaks) - 1)
        total, _ = _weigh(few, predicted, likelihoods, column, weights, floats)
        for state in range(states):
            shares[state] = 0.0 if done else floats[state] / total
        table, tally = np.uint64(index[row] if done and len(index) else 0), np.uint64(row == 0)

        # Share out the states that were predicted edge by edge, and then the rest.
        for state in range(states if done and wide else 0):
            if ratios[state] and (deep[after, state] or not len(tables)):
                for at in range(starts[table, state], starts[table, state + 1]):
                    fraction, depth = _term(edges[at], weights)
                    share = fraction * _shrink(depth - deep[after, state]) * ratios[state]
                    shares[edges[at].source] += share
                    if len(counts):
                        counts[tally, edges[at].cell] += share
                ratios[state] = 0.0
        if done and len(tables):
            _multiply(few, ratios, transposed, table, back)
            for i in range(states):
                shares[i] += floats[i] * back[i]
            for i in range(states if len(counts) else 0):
                first, weight = np.uint64((table * states + i) * states), floats[i]
                for j in range(states):
                    counts[tally, first + np.uint64(j)] += weight * ratios[j] * tables[table, i, j]
        scale = 1 / _total(few, shares)  # or rounding would add up over the steps
        for state in range(states):
            beliefs[row, state] = shares[state] * scale
            ratios[state] = shares[state] * (1 / fractions[state])


@part
def _predict(
    few: Unrolled, factors: Factors, step: int, wide: bool, weights: Wide, floats: Floats, out: Wide
) -> None:
    """By the whole table, in floats. Where that gives too little to trust, edge by edge."""
    (index, tables, starts, edges), (fractions, depths) = factors, out
    states, table = len(few) or len(floats), np.uint64(index[step] if len(index) else 0)
    doubtful = wide and not len(tables)
    if not doubtful:
        _multiply(few, floats, tables, table, fractions)
        for state in range(states if wide else 0):
            depths[state], doubtful = 0.0, doubtful | (fractions[state] < _TRUSTED)
    if doubtful:
        for state in range(states):
            if not len(tables) or fractions[state] < _TRUSTED:
                first, stop = starts[table, state], starts[table, state + 1]
                fractions[state], depths[state] = _sum(edges, first, stop, weights)


@part
def _weigh(
    few: Unrolled, predicted: Wide, likelihoods: Any, column: Any, weights: Wide, floats: Floats
) -> tuple[float, float]:
    """predicted × likelihoods, into `floats` and, if the numbers are wide, into `weights` too.

    Now and then they are all scaled up. Gives their total, and the log of what undoes that.
    """
    states, (fractions, depths) = len(few) or len(floats), weights
    small, size, total, top = False, 0.0, 0.0, math.inf
    if len(likelihoods) == 1:  # only floats are needed
        for state in range(states):
            floats[state] = predicted[0][state] * likelihoods[0][column, state]
            total += floats[state]
        if not 0 < total < _LOW:
            return total, 0.0
        for state in range(states):
            floats[state] /= total
        return 1.0, math.log(total)
    for state in range(states):
        fraction = fractions[state] = predicted[0][state] * likelihoods[0][column, state]
        depth = depths[state] = predicted[1][state] + likelihoods[-1][column, state]
        floats[state] = value = fraction * _shrink(depth)
        small, size, total = small | (fraction < 1), size + fraction, total + value
    if not (small or size > 1e7 * _LARGE or total < 1):
        return total, 0.0
    for state in range(states):
        fraction, depth = fractions[state], depths[state]
        while fraction < 1:
            fraction, depth = fraction / _UNIT, depth + 1
        if fraction > _LARGE:
            fraction, depth = fraction * _UNIT, depth - 1
        fractions[state], depths[state], top = fraction, depth, min(top, depth)
    if top == math.inf:
        return 0.0, 0.0
    for state in range(states):
        depths[state] -= top
        floats[state] = fractions[state] * _shrink(depths[state])
    return _total(few, floats), -_NATS * top


@part
def _multiply(few: Unrolled, vector: Floats, tables: Floats, table: Any, out: Floats) -> None:
    """out = vector @ tables[table]. Four rows at a time saves three passes over `out`."""
    states = len(few) or len(out)
    for j in range(states):
        out[j] = 0.0
    for i in range(0, states - 3, 4):
        a, b, c, d = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
        for j in range(states):
            out[j] += (a * tables[table, i, j] + b * tables[table, i + 1, j]) + (
                c * tables[table, i + 2, j] + d * tables[table, i + 3, j]
            )
    for i in range(states - states % 4, states):
        a = vector[i]
        for j in range(states):
            out[j] += a * tables[table, i, j]


@part
def _total(few: Unrolled, values: Floats) -> float:
    total = 0.0
    for state in range(len(few) or len(values)):
        total += values[state]
    return total


@part
def _sum(edges: Array, first: int, stop: int, weights: Wide) -> tuple[float, float]:
    """The sum of the terms of these edges."""
    if first == stop:
        return 1.0, math.inf
    total, top = _term(edges[first], weights)
    for at in range(np.uint32(first + 1), stop):
        fraction, depth = _term(edges[at], weights)
        if depth == top:
            total += fraction
        elif depth > top:
            total += fraction * _shrink(depth - top)
        else:
            total, top = fraction + total * _shrink(top - depth), depth
    return total, top


@part
def _term(edge: Any, weights: Wide) -> tuple[float, float]:
    """An edge's chance times the weight of its source."""
    return edge.fraction * weights[0][edge.source], edge.depth + weights[1][edge.source]


@part
def _shrink(depth: float) -> float:
    return _SHRINK[np.uint32(min(depth, 5.0))]  # type: ignore[no-any-return]


@part
def _wide(log: float) -> tuple[float, float]:
    depth = max(0.0, np.floor(log / -_NATS))
    # Beyond this depth, what is left of a log is all rounding.
    return math.exp(log + _NATS * depth) if depth < 1e13 else 1.0, depth


@loop
def pack_edges(own: Any, factor: int, first_cell: int, starts: Array, edges: Array) -> None:
    """Put a factor's own `Edges` after those of the factors before it."""
    (sources, _, logs, own_starts, cells), first = own, starts[factor - 1, -1] if factor else 0
    for state in range(len(own_starts)):
        starts[factor, state] = first + own_starts[state]
    for at, edge in enumerate(edges[first : first + len(logs)]):
        edge.source, edge.cell, edge.log = sources[at], first_cell + cells[at], logs[at]
        edge.fraction, edge.depth = _wide(logs[at])


@loop
def widen(fractions: Floats, depths: Floats) -> None:
    """Turn the logs in `fractions` into wide numbers."""
    fractions, depths = fractions.reshape(-1), depths.reshape(-1)
    for at in range(len(fractions)):
        fractions[at], depths[at] = _wide(fractions[at])


@loop
def tally(beliefs: Floats, columns: Ints, counts: Floats) -> None:
    """Add each step's belief to its column of `counts` (states × columns)."""
    for step in range(len(columns)):
        column = np.uint64(columns[step])
        for state in range(len(counts)):
            counts[state, column] += beliefs[step, state]
