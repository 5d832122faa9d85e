"""The labelled steps that a fit is judged on. Their number is bounded, and so is the work."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.inference.numerics import log_sum
from bayes_filter.lazy import lazy
from bayes_filter.learning.training_set import TrainingSet
from bayes_filter.model.readings import Column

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
