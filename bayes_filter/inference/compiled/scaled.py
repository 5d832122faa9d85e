"""Forward and backward in plain probabilities, for full matrices.

`tables[index[t]]` leads into step t, and `likelihoods[columns[t]]` are its readings'.
`beliefs` has a row for the prior and then one for each step.
"""

import math
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference.compiled.jit import Unrolled, part, reordering_loop

_LEAST = 1e-100  # a predicted share above this owes nothing to terms that underflowed
_RESCALE = 1e-20
SAFE_FACTOR = 1e-80  # two such, times the least share of the least total, do not underflow


@reordering_loop
def forward(
    few: Unrolled,
    tables: Floats,
    index: Ints,
    likelihoods: Floats,
    columns: Ints,
    beliefs: Floats,
    zeros_are_true: bool,
) -> float:
    """The filter. Gives the log-likelihood, or NaN if some state became too unlikely to keep.

    A zero counts as too unlikely, unless no factor is so small that it could be an underflow.
    """
    states = len(few) or beliefs.shape[1]
    weights, predicted = beliefs[0].copy(), np.empty(states)
    total, log_scale, spared = 1.0, 0.0, 0.0 if zeros_are_true else -1.0
    for step in range(len(columns)):
        table, column = np.uint64(index[step] if len(index) else 0), np.uint64(columns[step])
        _multiply(few, weights, tables, table, predicted)
        least, total, lost = _LEAST * total, 0.0, False
        for state in range(states):
            lost |= (predicted[state] < least) & (predicted[state] > spared)
            weights[state] = predicted[state] * likelihoods[column, state]
            total += weights[state]
        if lost or total == 0:
            return math.nan
        scale = 1 / total
        for state in range(states):
            beliefs[step + 1, state] = weights[state] * scale
        if total < _RESCALE:  # only now and then, or each step would wait for the division
            for state in range(states):
                weights[state] *= scale
            total, log_scale = 1.0, log_scale + math.log(total)
    return log_scale + math.log(total)


@reordering_loop
def backward(
    few: Unrolled,
    transposed: Floats,
    index: Ints,
    likelihoods: Floats,
    columns: Ints,
    beliefs: Floats,
    pairs: Floats,
) -> None:
    """Smooth the filter's `beliefs` in place.

    Unless `pairs` is empty, add to each table's what gives its expected counts when multiplied
    by that table. The move out of the prior goes to an extra one at the end.
    """
    states = len(few) or beliefs.shape[1]
    later, ahead = np.ones(states), np.empty(states)
    for done in range(len(columns)):
        step, total = np.uint64(len(columns) - 1 - done), 0.0
        table, column = np.uint64(index[step] if len(index) else 0), np.uint64(columns[step])
        for state in range(states):
            ahead[state] = later[state] * likelihoods[column, state]
        _multiply(few, ahead, transposed, table, later)
        for state in range(states):
            belief, message = beliefs[step, state], later[state]
            later[state] = message if belief > 0 else 0.0  # or it could grow without bound
            total += belief * message
        scale = 1 / total
        if len(pairs):
            tally = table if step else np.uint64(len(pairs) - 1)
            for source in range(states):
                weight = beliefs[step, source] * scale
                for target in range(states):
                    pairs[tally, source, target] += weight * ahead[target]
        for state in range(states):
            beliefs[step, state] *= later[state] * scale
        if total < _RESCALE:
            for state in range(states):
                later[state] *= scale


@reordering_loop
def tally(beliefs: Floats, columns: Ints, counts: Floats) -> None:
    """Add each step's belief to its column of `counts` (states × columns)."""
    for step in range(len(columns)):
        column = np.uint64(columns[step])
        for state in range(len(counts)):
            counts[state, column] += beliefs[step, state]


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
