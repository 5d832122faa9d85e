"""Choose `evidence_weight` and `forget`, by running the filter on held-out evidence.

A sensor that is wrong tends to stay wrong for a while, and the textbook filter counts that one
error again in every step. These two numbers temper it, and leave T as it was counted.

The pair with the least log-loss wins. Held-out steps are from the same days as the rest, so they
hold fewer surprises than the robot will meet. So where errors do last, three more things count
against a pair: being surer than one step alone, a gain that rests on a few stretches, and flicker.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.frozen import lazy
from bayes_filter.inference import numerics, sequence
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.transitions import Forgetting
from bayes_filter.learning.dataset import PIECE, Sample
from bayes_filter.learning.transitions import TransitionCounts
from bayes_filter.sensors import LabelWeights

_WEIGHTS = (1.0, 0.85, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.15, 0.1, 0.07, 0.05, 0.03, 0.02)
_FORGETS: tuple[float, ...] = (0.0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1.0)
_FEWEST_CHANGES = 10  # of the label, to show how quickly the filter has to change its mind
_OVERCONFIDENCE = 0.1  # what a nat of being surer than the baseline costs
_FLICKER = 1.0  # nats, for each change of mind beyond the label's own number of changes


@dataclass(frozen=True)
class Tuning:
    evidence_weight: float
    forget: float
    loss: float  # held out, in nats a step
    cost: float  # the loss, and the charges for what makes a filter hard to trust


class Tuner:
    """Runs the filter through the sample's pieces."""

    def __init__(
        self, sample: Sample, counts: TransitionCounts, evidence: Floats, baseline: Floats
    ) -> None:
        """Both are held out: the filter's `evidence`, and the `baseline` for one step alone."""
        dataset, order = sample.dataset, np.arange(len(sample.pieces))
        self._margin, self._prior = sample.margin, dataset.prior
        self._forgets, spliced = _FORGETS, False
        if dataset.tracked:  # trackers swap ids now and then, which the labels do not show
            self._forgets = _FORGETS[1:]
        elif not all(each.all() for each in counts.tables):  # forgetting would fill in T's zeros
            self._forgets = _FORGETS[:1]
        elif spliced := counts.changes < _FEWEST_CHANGES:
            # Recordings of one state each would teach the filter never to change its mind.
            order = np.random.default_rng(0).permutation(order)
        pieces = [sample.pieces[each] for each in order]
        places = np.concatenate(pieces)
        steps = sample.steps[places]
        afresh = (np.diff(steps, prepend=-2) != 1) | np.isin(steps, dataset.starts)
        self._schedule = counts.schedule(steps, afresh & (not spliced))

        self._weights = sample.piece_weights[order].repeat(list(map(len, pieces)))
        self._weights /= self._weights.sum()
        self._truth, self._logs = sample.truth[places], numerics.rebase(evidence[:, places])[0]
        self._baseline = sample.log_beliefs(baseline)[:, places]
        self.autocorrelation = _autocorrelation(self._baseline, self._truth)

    @lazy
    def best(self) -> Tuning:
        """Carrying the belief from step to step has to win by a margin."""

        @cache
        def tried(place: int, forget: float) -> Tuning:
            beliefs = self.beliefs(_WEIGHTS[place], forget)
            return Tuning(_WEIGHTS[place], forget, *self._judge(beliefs))

        # The best weight moves little from one `forget` to the next, so walk downhill from it.
        best, place = [], 0
        for forget in reversed(self._forgets):
            for way in 1, -1:
                while place + way in range(len(_WEIGHTS)):
                    if tried(place + way, forget).cost >= tried(place, forget).cost:
                        break
                    place += way
            best.append(tried(place, forget))
        winner = min(reversed(best), key=lambda each: each.cost)
        return winner if winner.cost < best[0].cost - self._margin else best[0]

    def beliefs(self, evidence_weight: float, forget: float) -> Floats:
        """Steps × states."""
        observed = self._logs.min(axis=0) < 0
        schedule = self._schedule.forgetting(Forgetting(forget, self._prior), observed)
        evidence = Evidence(evidence_weight * self._logs, np.arange(len(observed)))
        return sequence.forward(Belief(self._prior), schedule, evidence).beliefs

    def _judge(self, beliefs: Floats) -> tuple[float, float]:
        """The loss and the cost of beliefs, which are steps × states."""
        truth, weights, baseline = self._truth, self._weights, self._baseline
        true = truth, np.arange(len(truth))
        logs = np.log(np.maximum(beliefs.T, numerics.TINY, order="C"))
        loss = -float(logs[true] @ weights)

        # The extra loss if now and then the state were any other.
        overconfidence = self._prior @ np.maximum(baseline - logs, 0) @ weights
        gains = np.add.reduceat((logs[true] - baseline[true]) * weights, true[1][::PIECE])
        standard_error = gains.std() * len(gains) ** 0.5
        flips = np.count_nonzero(np.diff(beliefs.argmax(axis=1))) - np.count_nonzero(np.diff(truth))
        flicker = max(int(flips), 0) / len(truth)
        charges = _OVERCONFIDENCE * overconfidence + standard_error + _FLICKER * flicker
        return loss, loss + self.autocorrelation * float(charges)


def _autocorrelation(log_beliefs: Floats, truth: Ints) -> float:
    """How much of the baseline's error carries over to the next step, from 0 to 1.

    Where none does, the textbook's filter is right, and log-loss is all there is to judge.
    """
    errors = log_beliefs - log_beliefs.mean(axis=0)
    weights = LabelWeights(truth, len(errors))
    errors -= np.array([weights.means(row, np.zeros(len(errors)))[truth] for row in errors])
    carried = (errors[:, 1:] * errors[:, :-1]).sum() / max((errors**2).sum(), numerics.TINY)
    return max(float(carried), 0.0)
