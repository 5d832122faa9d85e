"""Viterbi, in logs. `scores[t, j]` becomes the weight of the best path to state j in step t.

No back-pointers are kept. On the way back each is found again, for the one state that needs it.
`packing` describes the other arguments.
"""

import math
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference.compiled.jit import Unrolled, loop, part, scratch
from bayes_filter.inference.compiled.sum_product import Factors

_REBASE = -200.0  # scores are shifted back to 0 from here, so that they keep their digits


@loop
def best_path(
    few: Unrolled, factors: Factors, columns: Ints, logs: Floats, scores: Floats, path: Ints
) -> bool:
    """Fill in `path`, and say whether any is possible."""
    (index, tables, _, _), states = factors, len(few) or scores.shape[1]
    best, now = scratch(few, states), scratch(few, states)
    for state in range(states):
        best[state] = logs[-1, state]
    for step in range(len(columns)):
        table, column = np.uint64(index[step] if len(index) else 0), np.uint64(columns[step])
        if step and len(tables):
            _max_product(few, now, tables, table, best)
        elif step:
            for state in range(states):
                best[state] = _best_edge(factors, table, state, scores, np.uint64(step - 1))[0]
        high = False
        for state in range(states):
            now[state] = best[state] + logs[column, state]
            high |= now[state] > _REBASE
        if not high:
            peak = -math.inf
            for state in range(states):
                peak = max(peak, now[state])
            if peak == -math.inf:
                return False
            for state in range(states):
                now[state] -= peak
        for state in range(states):
            scores[step, state] = now[state]
    target = path[-1] = np.uint64(scores[-1].argmax())
    for done in range(1, len(columns)):
        row = np.uint64(len(columns) - 1 - done)
        table = np.uint64(index[-done] if len(index) else 0)
        if len(tables):
            most, origin = -math.inf, 0
            for source in range(states):
                score = scores[row, source] + tables[table, source, target]
                if score > most:
                    most, origin = score, source
        else:
            origin = _best_edge(factors, table, target, scores, row)[1]
        target = path[row] = np.uint64(origin)
    return True


@part
def _best_edge(
    factors: Factors, table: Any, state: Any, scores: Floats, row: Any
) -> tuple[float, int]:
    _, _, starts, edges = factors
    most, origin = -math.inf, 0
    for at in range(starts[table, state], starts[table, np.uint64(state + 1)]):
        score = scores[row, edges[at].source] + edges[at].log
        if score > most:
            most, origin = score, edges[at].source
    return most, origin


@part
def _max_product(few: Unrolled, scores: Floats, tables: Floats, table: Any, out: Floats) -> None:
    """out[j] = max over i of scores[i] + tables[table, i, j], four rows at a time."""
    states = len(few) or len(out)
    for j in range(states):
        out[j] = -math.inf
    for i in range(0, states - 3, 4):
        a, b, c, d = scores[i], scores[i + 1], scores[i + 2], scores[i + 3]
        for j in range(states):
            first = _max(a + tables[table, i, j], b + tables[table, i + 1, j])
            second = _max(c + tables[table, i + 2, j], d + tables[table, i + 3, j])
            out[j] = _max(out[j], _max(first, second))
    for i in range(states - states % 4, states):
        a = scores[i]
        for j in range(states):
            out[j] = _max(out[j], a + tables[table, i, j])


@part
def _max(a: float, b: float) -> float:
    """One instruction, where `max` takes several to allow for NaN."""
    return a if a > b else b


@loop
def max_square(logs: Floats) -> Floats:
    """The weight of the best path of two steps from each state to each."""
    tables, square = logs.reshape((1, *logs.shape)), np.empty_like(logs)
    for row in range(len(logs)):
        _max_product((), logs[row], tables, 0, square[row])
    return square
