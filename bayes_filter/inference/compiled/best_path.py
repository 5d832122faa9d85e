"""Viterbi, in logs. `scores[t, j]` becomes the weight of the best path to state j in step t.

No back-pointers are kept. On the way back each is found again, for the one state that needs it.
The other arguments are as in `scaled` and `wide`.
"""

import math

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.inference.compiled.jit import Unrolled, loop, part

_REBASE = -200.0  # scores are shifted back to 0 from here, so that they keep their digits


@loop
def by_tables(
    few: Unrolled, tables: Floats, index: Ints, logs: Floats, columns: Ints, scores: Floats
) -> Ints:
    """`scores[0]` starts as the first step's prediction. With no possible path, gives none."""
    states, path = len(few) or scores.shape[1], np.empty(len(columns), np.int64)
    best = scores[0].copy()
    for step, column in enumerate(columns):
        if step:
            _max_product(few, scores, step - 1, tables, index[step] if len(index) else 0, best)
        if not _weigh(few, best, logs, column, scores, step):
            return path[:0]
    target = path[-1] = scores[-1].argmax()
    for step in range(len(columns) - 1, 0, -1):
        table, most, origin = index[step] if len(index) else 0, -math.inf, 0
        for source in range(states):
            score = scores[step - 1, source] + tables[table, source, target]
            if score > most:
                most, origin = score, source
        target = path[step - 1] = origin
    return path


@loop
def by_edges(
    graph: tuple[Array, Array, Floats], index: Ints, logs: Floats, columns: Ints, scores: Floats
) -> Ints:
    """The same. `scores` has an extra column, for the source that stands for any state."""
    states, path = scores.shape[1] - 1, np.empty(len(columns), np.int64)
    best = scores[0, :states].copy()
    for step, column in enumerate(columns):
        if step:
            table = index[step] if len(index) else 0
            for state in range(states):
                best[state] = _best_edge(graph, table, state, scores, step - 1)[0]
        if not _weigh((), best, logs, column, scores, step):
            return path[:0]
        scores[step, states] = scores[step, :states].max()
    target = states
    for step in range(len(columns) - 1, -1, -1):
        path[step] = target if target < states else scores[step].argmax()
        if step:
            table = index[step] if len(index) else 0
            target = _best_edge(graph, table, path[step], scores, step - 1)[1]
    return path


@part
def _weigh(
    few: Unrolled, best: Floats, logs: Floats, column: int, scores: Floats, step: int
) -> bool:
    """Add a step's readings to make its scores, and say whether any state is possible."""
    states, high = len(few) or len(best), False
    for state in range(states):
        scores[step, state] = best[state] + logs[column, state]
        high |= scores[step, state] > _REBASE
    if high:
        return True
    peak = -math.inf
    for state in range(states):
        peak = max(peak, scores[step, state])
    for state in range(states):
        scores[step, state] -= peak
    return peak > -math.inf


@part
def _best_edge(
    graph: tuple[Array, Array, Floats], table: int, state: int, scores: Floats, row: int
) -> tuple[float, int]:
    starts, sources, logs = graph
    most, origin = -math.inf, 0
    for edge in range(starts[table, state], starts[table, state + 1]):
        score = scores[row, sources[edge]] + logs[edge]
        if score > most:
            most, origin = score, sources[edge]
    return most, origin


@part
def _max_product(
    few: Unrolled, scores: Floats, row: int, tables: Floats, table: int, out: Floats
) -> None:
    """out[j] = max over i of scores[row, i] + tables[table, i, j], four rows at a time."""
    states = len(few) or len(out)
    for j in range(states):
        out[j] = -math.inf
    for i in range(0, states - 3, 4):
        a, b, c, d = scores[row, i], scores[row, i + 1], scores[row, i + 2], scores[row, i + 3]
        for j in range(states):
            first = max(a + tables[table, i, j], b + tables[table, i + 1, j])
            second = max(c + tables[table, i + 2, j], d + tables[table, i + 3, j])
            out[j] = max(out[j], max(first, second))
    for i in range(states - states % 4, states):
        a = scores[row, i]
        for j in range(states):
            out[j] = max(out[j], a + tables[table, i, j])


@loop
def max_square(logs: Floats) -> Floats:
    """The weight of the best path of two steps from each state to each."""
    tables, square = logs.reshape((1, *logs.shape)), np.empty_like(logs)
    for row in range(len(logs)):
        _max_product((), logs, row, tables, 0, square[row])
    return square
