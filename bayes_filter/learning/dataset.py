"""Labelled data as one run of steps, and the blocks that are held out in turn."""

from __future__ import annotations

import unicodedata
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.errors import DataError, listing, quote, unknown, within
from bayes_filter.frozen import lazy
from bayes_filter.inference.numerics import log_sum
from bayes_filter.model.readings import Column, Readings
from bayes_filter.names import Labels, Names, from_cell, is_absent, meaning, text_of
from bayes_filter.sensors import factorise

MAX_LABELS = 1000  # that differ, and so states that can be fitted or scored
_BREAK = 3  # a gap this many times the usual is a break in the recording

Groups = Mapping[Any, Iterable[Any]]  # state -> the labels that mean it


def is_blank(value: object) -> bool:
    """Absent, but for the word "none", which among names is likelier to be one of them."""
    return is_absent(value) and not (isinstance(value, str) and meaning(value) == "none")


def distinct_names(values: Iterable[object], subject: str) -> list[str]:
    """One name for each thing that the values mean, sorted: numbers first, by size."""
    names: dict[str | float, str] = {}
    for value in dict.fromkeys(values):
        if is_blank(value):
            continue
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        name = from_cell(unicodedata.normalize("NFC", text_of(value)).strip())
        if (first := names.setdefault(meaning(name), name)) != name:
            problem = f"{quote(name)} is taken to be {quote(first)}"
            warnings.warn(f"{subject}: {problem}", stacklevel=2)
    return [names[key] for key in sorted(names, key=lambda key: (isinstance(key, str), key))]


def find_states(sequences: Sequence[Readings]) -> Names:
    values = (value for each in sequences if each.labels for value in each.labels.values.tolist())
    if not (names := distinct_names(values, "label")):
        raise DataError("no row has a label")
    within(len(names), MAX_LABELS, "different labels, each of which would be a state,")
    return Labels(names)


def true_states(
    sequences: Sequence[Readings], states: Names, groups: Groups | None = None
) -> list[Column]:
    """For each sequence, each labelled row's state, and its step."""
    members = [
        (label, states.place(state))
        for state, labels in (groups or {}).items()
        for label in ([labels] if isinstance(labels, str | int | float) else labels)
    ]
    grouped = Labels(label for label, _ in members) if members else None

    def place(label: object) -> int:
        if grouped and (member := grouped.find(label)) is not None:
            return members[member][1]
        if (state := states.find(label)) is not None:
            return state
        if is_blank(label):
            return -1
        raise DataError(f"{unknown('label', label, states)}; or group labels with --states")

    columns = []
    for readings in sequences:
        labels = readings.labels or Column(np.empty(0, object))
        distinct, index = factorise(labels.values.tolist())
        places = np.array([place(label) for label in distinct], np.int64)[index]
        columns.append(Column(places, labels.steps).only(places >= 0))
    if not any(len(column.values) for column in columns):
        raise DataError(f"no row has a label; the states are {listing(states)}")
    return columns


def in_each_step(readings: Readings, labels: Column) -> Ints:
    """The last of each step's numbered `labels`, or -1 where it has none.

    A step that has no row or message, and only holds a reading, holds the label too.
    """
    found = np.full(readings.count, -1)
    found[labels.at()] = labels.values
    if readings.shown is None:
        return found
    latest = readings.shown.searchsorted(np.arange(readings.count), "right") - 1
    return found[readings.shown[latest]]


def unbroken(gaps: Ints) -> Bools:
    """Which gaps between labelled steps are short enough to be no break in the recording."""
    return gaps <= _BREAK * (np.median(gaps) if len(gaps) else 0)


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


PIECE = 200  # steps in a row
_FEWEST, _USUAL, _MOST = 1000, 6000, 50_000  # steps to fit to
_WORK = 20_000_000  # steps × states × sensors
_CAUTION = 0.1  # what a nat of unearned confidence costs
_LEAST_NATS = 5.0  # that a choice has to save in all, or a small set would choose by luck
_STEPS_A_STATE = 10  # with fewer, there is too little to fit tables together


@dataclass(frozen=True)
class Subsample:
    """Tables are fitted to steps from all over the data, and the filter runs through pieces of it.

    Arrays of evidence are states × these steps.
    """

    examples: TrainingSet
    steps: Ints  # rising
    weights: Floats  # what each counts for; 0 for one that is only in a piece
    pieces: list[Ints]  # each is places among `steps`, of labelled steps that follow on

    @classmethod
    def of(cls, examples: TrainingSet, sensors: int) -> Subsample:
        labelled = examples.labelled
        wanted = min(max(_USUAL, len(labelled) // 4, 100 * examples.size), _MOST)
        most = max(_FEWEST, min(wanted, _WORK // (examples.size * sensors)))
        spread, counts_for = _spread(examples, most)
        pieces = _pieces(examples, 2 * min(most, 2 * _USUAL))
        steps = np.union1d(spread, np.concatenate(pieces))
        weights = np.zeros(len(steps))
        weights[steps.searchsorted(spread)] = counts_for
        return cls(examples, steps, weights, [steps.searchsorted(piece) for piece in pieces])

    def thinned(self) -> tuple[Subsample, Ints]:
        """Few enough of the fitted steps to try many sensors on, and their places in this one."""
        fitted = np.flatnonzero(self.fitted)
        kept = min(len(fitted), _USUAL)
        places = fitted[np.arange(kept) * len(fitted) // kept]
        return Subsample(self.examples, self.steps[places], self.weights[places], []), places

    def without(self, block: int) -> Subsample:
        """The same steps, with that block's counting for nothing."""
        return replace(self, weights=self.weights * (self.blocks != block))

    @lazy
    def truth(self) -> Ints:
        return self.examples.bridged[self.steps]

    @lazy
    def blocks(self) -> Ints:
        return self.examples.blocks[self.steps]

    @lazy
    def fitted(self) -> Bools:
        return self.weights > 0

    @lazy
    def log_prior(self) -> Floats:
        return np.log(self.examples.prior)[:, None]

    @property
    def luck(self) -> float:
        """A difference in log-loss that is too small to go by."""
        return _LEAST_NATS / float(self.weights.sum())

    @property
    def allows_joint_fit(self) -> bool:
        return bool(np.count_nonzero(self.fitted) >= _STEPS_A_STATE * self.examples.size)

    @lazy
    def _places(self) -> Ints:
        places = np.full(len(self.examples.states), -1)
        places[self.steps] = np.arange(len(self.steps))
        return places

    def within(self, column: Column) -> Column:
        """The readings that fall in the sample, with their places in it for steps."""
        places = self._places[column.at()]
        return Column(column.values[places >= 0], places[places >= 0])

    def silence(self) -> Floats:
        """Evidence that says nothing."""
        return np.zeros((self.examples.size, len(self.steps)))

    def log_beliefs(self, evidence: Floats) -> Floats:
        """What `classify` makes of the evidence."""
        logs = evidence + self.log_prior
        return logs - log_sum(logs)  # type: ignore[no-any-return]

    def loss(self, evidence: Floats) -> float:
        """The log-loss of `classify`, in nats a step."""
        own = self.log_beliefs(evidence)[self.truth, np.arange(len(self.steps))]
        return -float(np.average(own, weights=self.weights))

    def risk(self, log_beliefs: Floats, modest: Floats) -> float:
        """A charge, in nats a step, for ruling states out more firmly than `modest` beliefs do.

        Held-out steps are from the same days as the rest, so they show fewer surprises than
        the robot will meet. This is the extra loss if now and then the state were any other.
        """
        excess = np.maximum(modest - log_beliefs, 0).mean(axis=1)
        return _CAUTION * float(self.examples.prior @ excess)

    def slowness(self, cells: Array) -> Floats:
        """For each row of sensors × steps, about how many spells of a state one reading lasts.

        A room's temperature takes hours to change, so a day of it is a handful of examples,
        however many steps there are. A cell of -1 is no reading.
        """
        examples = self.examples
        if not examples.in_time_order:
            return np.ones(len(cells))
        count = len(examples.labelled)
        spell = (1 - examples.prior @ examples.prior) * count / max(examples.changes, 1)
        later = self.steps.searchsorted(self.steps + max(1, min(int(spell), count // 10)))
        later = later[later < len(self.steps)]
        slowness = np.ones(len(cells))
        for place, row in enumerate(cells):
            first, second = row[: len(later)], row[later]
            if (both := (first >= 0) & (second >= 0)).any():
                counts = np.bincount(row[row >= 0])
                ranks = (counts.cumsum() - counts / 2) / counts.sum()
                first, second = ranks[first[both]], ranks[second[both]]
                moved = np.mean((first - second) ** 2)
                slowness[place] = (first.var() + second.var()) / max(moved, 1e-4)
        return np.maximum(slowness, 1)


def _spread(examples: TrainingSet, most: int) -> tuple[Ints, Floats]:
    """About `most` steps, and what each counts for. Rare states keep more than their share."""
    labelled, counts = examples.labelled, examples.counts
    if len(labelled) <= most:
        return labelled, np.ones(len(labelled))
    kept = np.clip((most * counts**0.5 / (counts**0.5).sum()).astype(int), 1, counts)
    by_state = np.split(labelled[examples.states[labelled].argsort(kind="stable")], counts.cumsum())
    random = np.random.default_rng(0)  # even spacing could lock on to a rhythm in the data
    steps = [
        own[((np.arange(count) + random.random(count)) * len(own) / count).astype(int)]
        for own, count in zip(by_state, kept, strict=False)
    ]
    return np.concatenate(steps), (counts / kept).repeat(kept) * most / len(labelled)


def _pieces(examples: TrainingSet, most: int) -> list[Ints]:
    """Stretches of labelled steps, in order, with about `most` steps in all."""
    steps = np.flatnonzero(examples.bridged >= 0)
    begins = (np.diff(steps, prepend=-2) > 1) | np.isin(steps, examples.starts)
    along = np.arange(len(steps)) - np.flatnonzero(begins)[begins.cumsum() - 1]
    firsts = np.flatnonzero(along % PIECE == 0)
    stops = np.append(firsts[1:], len(steps))
    shuffled = np.random.default_rng(0).permutation(len(firsts))
    chosen = np.sort(shuffled[(stops - firsts)[shuffled].cumsum() <= most])
    return [steps[firsts[each] : stops[each]] for each in chosen]
