"""Which transition leads into each step of a sequence."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from bayes_filter.arrays import Bools, Ints
from bayes_filter.frozen import lazy
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.transitions import Chain, Forgetting, Matrix, Transition


class TransitionSchedule:
    """Step t is entered by `transitions[index[t]]`; with no index, by the first."""

    def __init__(self, transitions: Sequence[Transition], index: Ints | None = None) -> None:
        self.transitions, self.index = transitions, index
        self.without_forgetting: TransitionSchedule | None = None  # if this one forgets
        self.packed: Any = None  # kept here by the compiled loops, for their next call
        self._first: tuple[Belief, Belief] | None = None

    def into(self, step: int) -> Transition:
        return self.transitions[0 if self.index is None else self.index[step]]

    def first(self, prior: Belief) -> Belief:
        """The belief that meets the first step's readings."""
        known = self._first
        if known is None or known[0] is not prior:
            known = self._first = prior, prior.predict(self.into(0))
        return known[1]

    def forgetting(self, forget: Forgetting, observed: Bools | None = None) -> TransitionSchedule:
        """These transitions, forgetting in the steps that are `observed`. None is all of them."""
        transitions = list(map(forget, self.transitions))
        if observed is None:
            schedule = TransitionSchedule(transitions, self.index)
        else:
            index = observed * len(transitions) + (0 if self.index is None else self.index)
            schedule = TransitionSchedule([*self.transitions, *transitions], index)
        schedule.without_forgetting = self
        return schedule

    @lazy
    def factors(self) -> list[Transition]:
        """The single transitions that all these are made of, each once."""
        return list({factor: None for move in self.transitions for factor, _ in move.runs})

    @lazy
    def chained(self) -> bool:
        return any(isinstance(move, Chain) for move in self.transitions)

    @lazy
    def entries(self) -> int:
        """The most that any factor has; 0 if some factor has no matrix."""
        entries = [factor.entries if isinstance(factor, Matrix) else 0 for factor in self.factors]
        return min(entries) and max(entries)

    def lengths(self, steps: int) -> Ints:
        """How many single transitions lead into each step."""
        lengths = np.array([sum(times for _, times in move.runs) for move in self.transitions])
        return np.full(steps, lengths[0]) if self.index is None else lengths[self.index]

    def written_out(self, steps: int) -> tuple[Ints, Ints]:
        """Every single transition in order, as places in `factors`; and which ends each step."""
        place = {factor: at for at, factor in enumerate(self.factors)}
        runs = [(place[factor], times) for move in self.transitions for factor, times in move.runs]
        bounds = np.array([0, *accumulate(len(move.runs) for move in self.transitions)])
        index = np.zeros(steps, np.int64) if self.index is None else self.index
        counts = np.diff(bounds)[index]
        taken = np.arange(counts.sum()) + (bounds[index + 1] - counts.cumsum()).repeat(counts)
        factors, times = np.array(runs)[taken].T
        return factors.repeat(times), self.lengths(steps).cumsum() - 1
