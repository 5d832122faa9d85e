"""The log-likelihoods of a whole sequence, summed over its sensors, and which are impossible."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints, slices
from bayes_filter.inference.belief import Belief, impossible
from bayes_filter.inference.schedule import TransitionSchedule

_BLOCK = 1 << 15  # elements that stay in cache while every sensor is added


class Impossible(Exception):
    """Some step's readings leave no state possible. `screen` finds the ones to blame."""


class Term(NamedTuple):
    """One sensor's readings, and how to score them."""

    score: Callable[[Array], Floats] | Floats  # readings -> states × readings, or a table of that
    readings: Array  # for a table, its column numbers
    steps: Ints | None = None  # each reading's step, rising; None is one reading per step

    def logs(self, which: slice) -> Floats:
        if isinstance(self.score, np.ndarray):
            return self.score.take(self.readings[which], axis=1)
        return self.score(self.readings[which])

    def during(self, first: int, stop: int) -> slice:
        """The readings of these steps."""
        if self.steps is None:
            return slice(first, stop)
        return slice(*self.steps.searchsorted([first, stop]))


class Evidence(NamedTuple):
    """Step t has the log-likelihoods `logs[:, columns[t]]`.

    Discrete sensors give few distinct columns, so exp and the like run on those alone.
    """

    logs: Floats
    columns: Ints

    @classmethod
    def of(cls, terms: Iterable[Term], states: int, steps: int) -> Evidence:
        tables: list[Evidence] = []
        others = []
        for term in terms:
            table = _tabulate(term, steps)
            if table is None:
                others.append(term)
            elif tables and tables[-1].logs.shape[1] * table.logs.shape[1] <= min(steps / 8, 4096):
                tables[-1] = tables[-1]._joined(table)
            else:
                tables.append(table)
        if len(tables) == 1 and not others:
            return tables[0]
        others += [Term(table.logs, table.columns) for table in tables]
        logs = np.zeros((states, steps + 1))
        for block in slices(steps, max(16, _BLOCK // states)):
            for term in others:
                _add(term, logs, block.start, block.stop)
        return cls(logs, np.arange(steps))

    def spread(self, places: Ints, steps: int) -> Evidence:
        """These steps at these places in a longer sequence, whose other steps are silent."""
        columns = np.full(steps, self.logs.shape[1])
        columns[places] = self.columns
        return Evidence(np.hstack([self.logs, np.zeros((len(self.logs), 1))]), columns)

    def _joined(self, other: Evidence) -> Evidence:
        logs = self.logs[:, :, None] + other.logs[:, None, :]
        columns = self.columns * other.logs.shape[1]
        columns += other.columns
        return Evidence(logs.reshape(len(logs), -1), columns)


def _tabulate(term: Term, steps: int) -> Evidence | None:
    """A term as a table with one column number per step, if it can be."""
    if not isinstance(term.score, np.ndarray):
        return None
    if term.steps is None:
        return Evidence(term.score, term.readings)
    if (term.steps[1:] == term.steps[:-1]).any():
        return None
    return Evidence(term.score, term.readings).spread(term.steps, steps)


def _add(term: Term, logs: Floats, first: int, stop: int) -> None:
    which = term.during(first, stop)
    if term.steps is None:
        logs[:, which] += term.logs(which)
    elif len(steps := term.steps[which]):
        scores = term.logs(which)
        if (steps[1:] == steps[:-1]).any():
            steps, starts = np.unique(steps, return_index=True)
            scores = np.add.reduceat(scores, starts, axis=1)
        logs[:, steps] += scores


def screen(
    prior: Belief, schedule: TransitionSchedule | None, terms: Sequence[Term], evidence: Evidence
) -> list[Bools]:
    """For each term, which readings to set aside. With no schedule, each step meets the prior."""
    aside = [np.zeros(len(term.readings), bool) for term in terms]
    allowed = evidence.logs > -np.inf

    if schedule is None or all(move.mixes for move in schedule.transitions):
        support = np.ones(len(allowed), bool) if schedule else prior.logs > -np.inf
        for step in np.flatnonzero(
            ~np.logical_or.reduce(allowed[support])[evidence.columns]
        ).tolist():
            blame(support, step, terms, aside)
        return aside

    # Only which states are possible matters, and few such sets come up: remember each change.
    patterns = [row.tobytes() for row in np.packbits(allowed.T, axis=1)]
    index = np.zeros_like(evidence.columns) if schedule.index is None else schedule.index
    known: dict[tuple[bytes, int, bytes], bytes] = {}
    possible = (prior.logs > -np.inf).tobytes()
    for step, (move, column) in enumerate(
        zip(index.tolist(), evidence.columns.tolist(), strict=True)
    ):
        key = possible, move, patterns[column]
        if key in known:
            possible = known[key]
            continue
        before = np.where(np.frombuffer(possible, bool), 0.0, -np.inf)
        support = schedule.transitions[move].forward_log(before) > -np.inf
        if (after := support & allowed[:, column]).any():
            possible = after.tobytes()
            if len(known) * len(possible) < 1 << 26:
                known[key] = possible
            continue
        after = blame(support, step, terms, aside)
        own = (marks[term.during(step, step + 1)] for term, marks in zip(terms, aside, strict=True))
        if schedule.without_forgetting and all(
            marks.all() for marks in own
        ):  # so nothing is forgotten
            after = schedule.without_forgetting.into(step).forward_log(before) > -np.inf
        possible = after.tobytes()
    return aside


def blame(support: Bools, step: int, terms: Sequence[Term], aside: Sequence[Bools]) -> Bools:
    """Mark a step's impossible readings in `aside`, and give the states that the rest leave."""
    spans = [term.during(step, step + 1) for term in terms]
    logs = np.concatenate([term.logs(span).T for term, span in zip(terms, spans, strict=True)])
    blamed = impossible(support, logs)
    done = 0
    for marks, span in zip(aside, spans, strict=True):
        marks[span] = blamed[done : (done := done + span.stop - span.start)]
    return support & (logs[~blamed] > -np.inf).all(axis=0)
