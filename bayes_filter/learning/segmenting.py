"""Find hidden states in readings that have no labels, by Baum-Welch from many starts.

The search takes hundreds of steps, so it works on all the sensors at once. Each step's
readings become one row of statistics. Scoring and refitting are then a matrix product each.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from bayes_filter.arrays import Bools, Floats
from bayes_filter.inference import sequence
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.matrices import Dense
from bayes_filter.inference.moves import Moves
from bayes_filter.learning import drift
from bayes_filter.learning.estimators import shares
from bayes_filter.model.readings import Column
from bayes_filter.sensors.gaussian import NARROWEST

LEAST_VARIANCE = NARROWEST**2  # of a number's own, over all states
_WINDOWS = (1, 8, 32)  # steps that are taken together when a start is drawn
_STARTS = 6
_MOST_SPLITS = 12  # that are tried for each merge
_TRIAL_STEPS = 1500  # the starts compete on this many, or a tenth of the data if that is more
_PIECE = 32  # steps
_CLEAR_GAIN = 0.003  # nats per step


@dataclass(frozen=True)
class Statistics:
    """A row per step. For the numbers: how many readings of each, their sums, and the sums
    of their squares, in standard units. Then for each table, the readings in each column.
    """

    rows: Floats
    numbers: int
    widths: Sequence[int]  # of the tables
    weights: Floats  # for each statistic, its sensor's
    movements: Floats  # of each number, over all the data
    afresh: Bools  # the steps that do not follow on from the one before

    @classmethod
    def of(
        cls,
        numbers: Sequence[tuple[Column, float]],
        tables: Sequence[tuple[Column, float, int]],
        afresh: Bools,
    ) -> Statistics:
        """Each sensor comes with its weight, and each table with its width."""
        steps, count, widths = len(afresh), len(numbers), [width for _, _, width in tables]
        columns = np.empty((3 * count + sum(widths), steps))
        movements = np.empty(count)
        for place, (column, _) in enumerate(numbers):
            scores = drift.standardised(column.values)
            movements[place] = drift.movement(scores)
            for power, each in enumerate([None, scores, scores * scores]):
                columns[power * count + place] = np.bincount(column.at(), each, steps)
        first = 3 * count
        for column, _, width in tables:
            cells = np.bincount(column.values * steps + column.at(), minlength=width * steps)
            columns[first : (first := first + width)] = cells.reshape(width, steps)
        weights = [weight for _, weight in numbers] * 3
        weights += [weight for _, weight, width in tables for _ in range(width)]
        return cls(columns.T, count, widths, np.array(weights), movements, afresh)

    def pieces(self, steps: int) -> Statistics:
        """About this many of the steps, in short pieces from all over the data.

        The pieces with the most extreme numbers are among them, or a rare state could be missed.
        """
        if len(self.rows) <= 1.5 * steps:
            return self
        whole = len(self.rows) // _PIECE
        squares = self.rows[: whole * _PIECE, 2 * self.numbers : 3 * self.numbers].sum(axis=1)
        extreme = squares.reshape(whole, _PIECE).sum(axis=1).argsort(kind="stable")[-2:]
        even = np.linspace(0, whole - 1, steps // _PIECE).astype(np.int64)
        firsts = np.union1d(even, extreme) * _PIECE
        chosen = (firsts[:, None] + np.arange(_PIECE)).ravel()
        afresh = self.afresh[chosen]
        afresh[::_PIECE] = True
        return replace(self, rows=np.asfortranarray(self.rows[chosen]), afresh=afresh)

    def fitted(self, beliefs: Floats) -> Floats:
        """Fit the sensors to beliefs (steps × states). The result, times a step's row, is that
        step's log-likelihood in each state.
        """
        totals = beliefs.T @ self.rows
        count, sums, squares = (totals[:, self.numbers * k :][:, : self.numbers] for k in range(3))
        count = count + 1e-6  # with no readings, a state is like all the data
        mean = sums / count
        variance = np.maximum((squares + 1e-6) / count - mean**2, LEAST_VARIANCE)
        variance = drift.widened(variance, count, self.movements)
        factors = [-(np.log(variance) + mean**2 / variance) / 2, mean / variance, -0.5 / variance]
        first = 3 * self.numbers
        for width in self.widths:
            factors.append(np.log(shares(totals[:, first : (first := first + width)], 1 / width)))
        return np.concatenate(factors, axis=1) * self.weights


class Segmentation(NamedTuple):
    beliefs: Floats  # steps × states
    transition: Floats
    log_likelihood: float = -np.inf  # per step, up to a constant


def segment(
    data: Statistics, states: int, random: np.random.Generator, iterations: int, tolerance: float
) -> Segmentation:
    """The best of several starts, improved until a step changes less than `tolerance` nats."""
    trial = data.pieces(max(_TRIAL_STEPS, 200 * states, len(data.rows) // 10))
    windows = [width for width in _WINDOWS if width == 1 or 4 * states * width <= len(trial.rows)]
    points = {width: _points(trial, width) for width in windows}
    widths = islice(cycle(windows), _STARTS)
    starts = [_start(points[width], width, len(trial.rows), states, random) for width in widths]
    best = _race(starts, trial)
    # Two states may have settled on one cluster, while another has two to itself.
    for _ in range(states - 2):
        rival = _race(list(_regrouped(best, trial, points[1], random)), trial)
        gain = rival.log_likelihood - best.log_likelihood
        best = rival if gain > 0 else best
        if gain < _CLEAR_GAIN:
            break

    best = _improved(best, trial, data)
    for _ in range(iterations - 1):
        before, best = best, _improved(best, data, data)
        if abs(best.log_likelihood - before.log_likelihood) < tolerance:
            break
    return best


def _race(found: list[Segmentation], data: Statistics) -> Segmentation:
    """Improve them all, then the likeliest few, and then the best."""
    for iterations, kept in (2, 1 + len(found) // 4), (2, 1), (2, 1):
        for _ in range(iterations):
            found = [_improved(each, data, data) for each in found]
        found = sorted(found, key=lambda each: -each.log_likelihood)[:kept]
    return found[0]


def _regrouped(
    old: Segmentation, data: Statistics, points: Floats, random: np.random.Generator
) -> Iterator[Segmentation]:
    """Merge the two states that are most alike, and use the spare one to split each other."""
    scores = data.fitted(old.beliefs) @ (data.rows.T @ old.beliefs)  # of j's steps under state i
    losses = scores.diagonal() - scores + np.diag(np.full(len(scores), np.inf))
    heir, spare = np.unravel_index(losses.argmin(), losses.shape)
    merged = old.beliefs.copy()
    merged[:, heir] += merged[:, spare]
    others = np.setdiff1d(range(len(scores)), [heir, spare])
    for state in random.permutation(others)[:_MOST_SPLITS]:
        own = merged[:, state] + 1e-12
        offsets = points - own @ points / own.sum()
        along = random.normal(size=len(points))
        for _ in range(4):  # turns towards the direction in which its steps vary most
            along = offsets @ ((along * own) @ offsets)
            along /= abs(along).max() or 1.0
        beliefs = merged.copy()
        beliefs[:, state], beliefs[:, spare] = own * (along > 0), own * (along <= 0)
        yield _fresh(beliefs)


def _fresh(beliefs: Floats) -> Segmentation:
    """No step is wholly one state's, so a state that has few does not start collapsed."""
    steps, states = beliefs.shape
    return Segmentation(beliefs + 0.1 / steps, 0.8 * np.eye(states) + 0.2 / states)


def _improved(old: Segmentation, source: Statistics, target: Statistics) -> Segmentation:
    """One step of Baum-Welch: fit to the `old` beliefs about `source`, and smooth `target`."""
    states, steps = len(old.transition), len(target.rows)
    evidence = Evidence(source.fitted(old.beliefs) @ target.rows.T, np.arange(steps))
    onward, anywhere = Dense(old.transition), _to_anywhere(states)
    moves = Moves([onward, anywhere], target.afresh.astype(np.int64))
    expected = sequence.sweep(Belief(anywhere.matrix[0]), moves, evidence, smooth=True, count=True)
    counts = expected.counts.get(onward, np.zeros((2, states**2)))[0].reshape(states, states)
    return Segmentation(
        expected.beliefs, shares(counts, 1 / states), expected.log_likelihood / steps
    )


@cache
def _to_anywhere(states: int) -> Dense:
    return Dense(np.full((states, states), 1 / states))


def _points(data: Statistics, width: int) -> Floats:
    """A point for each window of steps: its numbers' means and spreads, and its tables' shares."""
    firsts = np.arange(0, len(data.rows), width)
    totals = np.add.reduceat(data.rows, firsts) if width > 1 else data.rows
    count, sums, squares, cells = np.split(totals, data.numbers * np.arange(1, 4), axis=1)
    count = np.maximum(count, 1)
    mean = sums / count
    spread = np.sqrt(np.maximum(squares / count - mean**2, 0))
    return np.hstack([mean, spread, np.sqrt(cells / width)])


def _start(
    points: Floats, width: int, steps: int, states: int, random: np.random.Generator
) -> Segmentation:
    """Give each window to the nearest of some that lie far apart, drawn as in greedy k-means++."""
    norms = np.einsum("ij,ij->i", points, points)
    distances, nearest = np.full(len(points), 1e100), np.zeros(len(points), np.int64)
    for state in range(states):
        shares_so_far = distances.cumsum()
        drawn = shares_so_far.searchsorted(random.random(3 if state else 1) * shares_so_far[-1])
        tried = np.maximum(norms[drawn, None] - 2 * points[drawn] @ points.T + norms, 0)
        best = tried[np.minimum(tried, distances).sum(axis=1).argmin()]
        nearest[best < distances] = state
        distances = np.minimum(best, distances)
    return _fresh(np.eye(states)[nearest.repeat(width)[:steps]])
