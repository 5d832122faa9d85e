"""Passes over a sequence, forward or backward, in the fastest arithmetic that is exact."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.inference import numerics, planning
from bayes_filter.inference.arithmetic import Impossible, Logs, Scaled, Underflow, Watched
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.lanes import Advance, Which
from bayes_filter.inference.moves import Links, Moves
from bayes_filter.inference.solving import Solver
from bayes_filter.inference.stepping import Course, Stepper, Stretch

Result = TypeVar("Result")
Keep = Callable[[slice, Which, Stretch], None]  # a later call for the same steps is the truer


class Sweep:
    """Passes that sum over paths may raise `Underflow`, so make them within `exactly`."""

    def __init__(
        self,
        prior: Belief,
        moves: Moves,
        evidence: Evidence,
        arithmetic: Logs | None = None,
        passes: int = 1,
    ) -> None:
        """The default arithmetic sums over paths. `passes` is how many to plan for."""
        self._first = prior.predict(moves.into(0)).logs
        self.arithmetic = arithmetic or _for_sums(moves)
        self._costs = self.arithmetic.costs(moves.default)._replace(passes=passes)
        logs, self._peaks = numerics.rebase(evidence.logs)
        self._columns, silence = evidence.columns, logs.shape[1] - 1
        self.lanes, self._guessing = planning.plan(
            len(self._columns), moves.default, self._costs, self.arithmetic.reach(logs)
        )
        columns = self.lanes.split(self._columns, silence, padding=silence)
        self._course = Course(self.lanes, moves, logs, columns)
        self._solver = Solver(self._course, self.arithmetic, passes)

    @cached_property
    def stepper(self) -> Stepper:
        return Stepper(self._course, self.arithmetic)

    def exactly(self, passes: Callable[[], Result]) -> Result:
        """Make the passes, and make them again in logs if plain probabilities will not do."""
        with suppress(Underflow):
            return passes()
        self.arithmetic = Logs()
        self.stepper = Stepper(self._course, self.arithmetic)
        return passes()

    def fill(self, store: Floats, *, backward: bool = False) -> Floats:
        """Store the beliefs after each step's readings, not normalised."""

        def keep(times: slice, which: Which, stretch: Stretch) -> None:
            store[:, times, which] = stretch.after

        self.run(keep, backward=backward)
        return store

    def log_likelihood(self, store: Floats | None = None) -> float:
        """From a forward pass, which can fill a store on its way."""
        scales = np.empty((self.lanes.length, self.lanes.count))

        def keep(times: slice, which: Which, stretch: Stretch) -> None:
            scales[times, which] = stretch.scales
            if store is not None:
                store[:, times, which] = stretch.after

        self.run(keep)
        return float(scales.sum() + self._peaks[self._columns].sum())

    def run(self, keep: Keep, *, backward: bool = False) -> None:
        lanes, stepper = self.lanes, self.stepper
        links = Links(self._course.moves, lanes, backward=backward)
        first = np.zeros(lanes.states) if backward else self._first

        def advance(times: slice, which: Which, beliefs: Floats) -> Floats:
            stretch = stepper.advance(links, times, which, beliefs)
            if stretch.fall == np.inf:
                raise Impossible
            keep(times, which, stretch)
            return stretch.end

        self._guessing = self._guessing and self._from_guesses(advance, first, backward)
        if self._guessing:
            return
        if (logs := self._solver.starts(first, links)) is None:
            lanes.in_order(advance, stepper.batch(first[:, None]), backward)
            return
        starts = stepper.batch(logs)
        self.arithmetic.rescale(starts)
        for group in lanes.groups(lanes.states):
            lanes.through(advance, group, starts[:, group], backward)

    def _from_guesses(self, advance: Advance, first: Floats, backward: bool) -> bool:
        lanes = self.lanes
        guesses = np.zeros((lanes.states, lanes.count))
        guesses[:, -1 if backward else 0] = first
        alternative = min(self._costs.solving(lanes), self._costs.in_order(lanes))
        costs = self.arithmetic.costs(self._course.moves.default)
        patient = planning.patience(costs, lanes, alternative)
        starts = self.stepper.batch(guesses)
        return lanes.from_guesses(advance, starts, self.arithmetic.agree, patient, backward)


def _for_sums(moves: Moves) -> Logs:
    if moves.mixes:
        return Scaled()
    return Watched() if moves.floor >= numerics.SAFE else Logs()
