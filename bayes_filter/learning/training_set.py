"""All the labelled data as one run of steps, and the blocks that are held out in turn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.errors import DataError
from bayes_filter.lazy import lazy
from bayes_filter.learning.labelling import in_each_step
from bayes_filter.model.readings import Column, Readings

BLOCKS = 3


@dataclass(frozen=True)
class TrainingSet:
    sequences: Sequence[Readings]
    states: Ints  # of each step, with the sequences laid end to end; -1 is no label
    size: int  # the number of states
    timed: bool = False  # whether the user has said that rows are in order of time
    episodic: bool = False  # whether T is the identity, so that a gap in labels parts episodes

    @classmethod
    def of(cls, sequences: Sequence[Readings], truths: Sequence[Column], size: int) -> TrainingSet:
        parts = list(map(in_each_step, sequences, truths))
        return cls(sequences, np.concatenate(parts), size)

    @lazy
    def starts(self) -> Ints:
        """Each sequence's first step."""
        return np.cumsum([0, *(each.count for each in self.sequences[:-1])])

    @lazy
    def labelled(self) -> Ints:
        return np.flatnonzero(self.states >= 0)

    @lazy
    def counts(self) -> Ints:
        return np.bincount(self.states[self.labelled], minlength=self.size)

    @lazy
    def prior(self) -> Floats:
        return self.counts / len(self.labelled)

    @lazy
    def changes(self) -> int:
        """How often the label differs from the one before, in whichever sequence."""
        return int(np.count_nonzero(np.diff(self.states[self.labelled])))

    @lazy
    def spell(self) -> int:
        """The labelled steps from one change to the next, on average."""
        return len(self.labelled) // (self.changes + 1)

    @lazy
    def nearest(self) -> Ints:
        """Each step itself or, in a short gap between labels, the nearest step that has one."""
        steps, nearest = self.labelled, np.arange(len(self.states))
        gap = np.flatnonzero(self.states[steps[0] : steps[-1]] < 0) + steps[0]
        before, after = steps[(at := steps.searchsorted(gap)) - 1], steps[at]
        short = after - before <= (0 if self.episodic else self.spell)
        short &= np.equal(*self.starts.searchsorted([before, after], "right"))
        nearest[gap[short]] = np.where(gap - before <= after - gap, before, after)[short]
        return nearest

    @lazy
    def bridged(self) -> Ints:
        """`states`, with a guess in each short gap.

        People leave the moments around a change unlabelled, and only those show if a filter lags.
        """
        return self.states[self.nearest]

    @lazy
    def in_time_order(self) -> bool:
        """Rows with no times are taken to be sorted by label if no state ever comes back."""
        timed = self.timed or any(each.ends is not None for each in self.sequences)
        return timed or self.changes >= self.size

    @lazy
    def spans(self) -> Ints:
        """The periods from the step before to each."""
        return np.concatenate(
            [np.ones(r.count, np.int64) if r.spans is None else r.spans for r in self.sequences]
        )

    def clock(self, apart: int) -> Ints:
        """Each step's number, counting those in gaps, with the sequences this far `apart`."""
        spans = self.spans.copy()
        spans[self.starts] = apart
        return spans.cumsum()

    @lazy
    def blocks(self) -> Ints:
        """Each step's block. Neighbours are alike, so blocks are contiguous; but within each
        state, or data that is sorted by label would hold out whole states.
        """
        order = self.labelled[self.states[self.labelled].argsort(kind="stable")]
        states = self.states[order]
        rank = np.arange(len(order)) - (self.counts.cumsum() - self.counts)[states]
        blocks = np.zeros_like(self.states)
        blocks[order] = rank * BLOCKS // self.counts[states]
        return blocks[self.nearest]

    def column(self, name: str, *, vectors: bool = False) -> Column:
        """A channel's values in all the sequences."""
        parts = [
            (column.values, column.at() + start)
            for each, start in zip(self.sequences, self.starts, strict=True)
            if (column := each.columns.get(name)) and len(column.values)
        ]
        if not vectors and any(values.ndim > 1 for values, _ in parts):
            raise DataError(f"{name}: expected one value in each row")
        if not parts:
            return Column(np.empty(0), np.empty(0, np.int64))
        return Column(*map(np.concatenate, zip(*parts, strict=True)))
