"""The training data: each step's true state, the blocks that are held out, and a sample to fit.

Each state's steps are cut into three blocks in order of time. To make a choice, `fit` scores each
block by a fit to the other two. The sample is random but seeded, so the same data always gives
the same model.
"""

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
BLOCKS = 3
PIECE = 200  # steps in a row
_FEWEST, _USUAL, _MOST = 1000, 6000, 50_000  # steps to fit to
_WORK = 20_000_000  # steps × states × sensors
_MARGIN = 5.0  # nats that a choice has to save in all, or a small set would choose by chance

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


@dataclass(frozen=True)
class TrainingSet:
    sequences: Sequence[Readings]
    states: Ints  # of each step, with the sequences laid end to end; -1 is no label
    size: int  # the number of states
    sequence_weights: Sequence[float] | None = None
    timed: bool = False  # whether the user has said that rows are in order of time
    tracked: bool = False  # whether each sequence is an object, whose filter starts afresh
    episodic: bool = False  # whether T is the identity, so that a gap in labels parts episodes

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
    def weights(self) -> Floats:
        """What each step counts for. Over the labelled steps, their mean is 1."""
        if self.sequence_weights is None:
            return np.ones(len(self.states))
        weights = np.repeat(self.sequence_weights, [each.count for each in self.sequences])
        return weights / weights[self.labelled].mean()  # type: ignore[no-any-return]

    @lazy
    def prior(self) -> Floats:
        totals = np.bincount(self.states[self.labelled], self.weights[self.labelled], self.size)
        return totals / totals.sum()  # type: ignore[no-any-return]

    @lazy
    def changes(self) -> int:
        """How often the label differs from the one before, in whichever sequence."""
        return int(np.count_nonzero(np.diff(self.states[self.labelled])))

    @lazy
    def dwell(self) -> int:
        """The labelled steps from one change to the next, on average."""
        return len(self.labelled) // (self.changes + 1)

    @lazy
    def nearest(self) -> Ints:
        """Each step itself or, in a short gap between labels, the nearest step that has one."""
        steps, nearest = self.labelled, np.arange(len(self.states))
        gap = np.flatnonzero(self.states[steps[0] : steps[-1]] < 0) + steps[0]
        before, after = steps[(at := steps.searchsorted(gap)) - 1], steps[at]
        short = after - before <= (0 if self.episodic else self.dwell)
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
        timed = self.timed or self.tracked or any(each.ends is not None for each in self.sequences)
        return timed or self.changes >= self.size

    @lazy
    def spans(self) -> Ints:
        """The periods from the step before to each."""
        return np.concatenate(
            [np.ones(r.count, np.int64) if r.spans is None else r.spans for r in self.sequences]
        )

    @lazy
    def blocks(self) -> Ints:
        """Each step's block. Neighbours are alike, so blocks are contiguous; but within each
        state, or data that is sorted by label would hold out whole states.
        """
        order = self.labelled[self.states[self.labelled].argsort(kind="stable")]
        states, weights = self.states[order], self.weights[order]
        totals = np.bincount(states, weights, self.size)
        before = weights.cumsum() - weights / 2 - (totals.cumsum() - totals)[states]
        blocks = np.zeros_like(self.states)
        blocks[order] = (before * BLOCKS / totals[states]).astype(np.int64).clip(0, BLOCKS - 1)
        return blocks[self.nearest]

    def typical(self, column: Column) -> tuple[Array, Ints]:
        """A column's labelled readings, sorted, and their states: each about as often as it counts.

        They are no more than are needed to place a quantile.
        """
        column = column.only(self.states[column.at()] >= 0)
        totals, count = self.weights[column.at()].cumsum(), min(len(column.values), _MOST)
        if count < len(totals) or self.sequence_weights:
            wanted = np.arange(count) + np.random.default_rng(0).random(count)
            column = column.only(totals.searchsorted(wanted * totals[-1:] / count))
        column = column.only(column.values.argsort(kind="stable"))
        return column.values, self.states[column.at()]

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


@dataclass(frozen=True)
class Sample:
    """Sensors are fitted to steps from all over the data, and the filter runs through pieces of it.

    An array of evidence holds log-likelihoods, as states × these steps.
    """

    dataset: TrainingSet
    steps: Ints  # rising
    weights: Floats  # what each counts for in a fit; 0 for one that is only in a piece
    pieces: list[Ints]  # each is places among `steps`, of labelled steps that follow on
    piece_weights: Floats

    @classmethod
    def of(cls, dataset: TrainingSet, sensors: int) -> Sample:
        labelled, random = dataset.labelled, np.random.default_rng(0)
        wanted = min(max(_USUAL, len(labelled) // 4, 100 * dataset.size), _MOST)
        most = max(_FEWEST, min(wanted, _WORK // (dataset.size * sensors)))

        # Rare states keep more than their share of the steps, each of which then counts for less.
        rates = dataset.weights[labelled] / np.sqrt(dataset.prior)[dataset.states[labelled]]
        drawn, probabilities = _draw(rates, most, random)
        fitted = labelled[drawn]
        importance = dataset.weights[fitted] / probabilities

        pieces = _pieces(dataset)
        piece_weights = dataset.weights[[piece[0] for piece in pieces]]
        count = 2 * min(most, 2 * _USUAL) * len(pieces) / sum(map(len, pieces))
        drawn, probabilities = _draw(piece_weights, count, random)
        pieces = [pieces[each] for each in drawn]

        steps = np.union1d(fitted, np.concatenate(pieces))
        weights = np.zeros(len(steps))
        weights[steps.searchsorted(fitted)] = importance / importance.mean()
        places = [steps.searchsorted(piece) for piece in pieces]
        return cls(dataset, steps, weights, places, piece_weights[drawn] / probabilities)

    def without(self, block: int) -> Sample:
        """The same steps, with that block's counting for nothing."""
        return replace(self, weights=self.weights * (self.blocks != block))

    @lazy
    def truth(self) -> Ints:
        return self.dataset.bridged[self.steps]

    @lazy
    def blocks(self) -> Ints:
        return self.dataset.blocks[self.steps]

    @lazy
    def fitted(self) -> Bools:
        return self.weights > 0

    @lazy
    def labels(self) -> Floats:
        """States × steps: each step's weight under its true state, and 0 under the others."""
        return (np.arange(self.dataset.size)[:, None] == self.truth) * self.weights  # type: ignore[no-any-return]

    @lazy
    def log_prior(self) -> Floats:
        """States × 1."""
        return np.log(self.dataset.prior)[:, None]

    @property
    def margin(self) -> float:
        """A difference in log-loss that is too small to go by."""
        return _MARGIN / float(self.weights.sum())

    @lazy
    def _places(self) -> Ints:
        places = np.full(len(self.dataset.states), -1)
        places[self.steps] = np.arange(len(self.steps))
        return places

    def within(self, column: Column) -> Column:
        """The readings that fall in the sample, with their places in it for steps."""
        places = self._places[column.at()]
        return Column(column.values[places >= 0], places[places >= 0])

    def no_evidence(self) -> Floats:
        return np.zeros((self.dataset.size, len(self.steps)))

    def log_beliefs(self, evidence: Floats) -> Floats:
        """What `classify` makes of the evidence."""
        logs = evidence + self.log_prior
        return logs - log_sum(logs)  # type: ignore[no-any-return]

    def loss(self, evidence: Floats) -> float:
        """The log-loss of `classify`, in nats a step."""
        own = self.log_beliefs(evidence)[self.truth, np.arange(len(self.steps))]
        return -float(np.average(own, weights=self.weights))


def _draw(rates: Floats, count: float, random: np.random.Generator) -> tuple[Ints, Floats]:
    """About `count` rising places, drawn in proportion to `rates`; and their probabilities."""
    if len(rates) <= count:
        return np.arange(len(rates)), np.ones(len(rates))
    probabilities = np.minimum(count * rates / rates.sum(), 1.0)
    order = random.permutation(len(rates))  # even spacing could lock on to a rhythm in the data
    drawn = np.sort(order[np.diff(np.ceil(probabilities[order].cumsum()), prepend=0) > 0])
    return drawn, probabilities[drawn]


def _pieces(dataset: TrainingSet) -> list[Ints]:
    """All the labelled steps, in runs of at most `PIECE` that follow on."""
    steps = np.flatnonzero(dataset.bridged >= 0)
    begins = (np.diff(steps, prepend=-2) > 1) | np.isin(steps, dataset.starts)
    along = np.arange(len(steps)) - np.flatnonzero(begins)[begins.cumsum() - 1]
    return np.split(steps, np.flatnonzero(along % PIECE == 0)[1:])
