"""Choose `evidence_weight` and `forget`, by running the filter on held-out evidence.

A sensor that is wrong tends to stay wrong for a while, and the textbook filter counts that one
error again in every step. These two numbers temper it, and leave T as it was counted.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference import numerics, sequence
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.transitions import Forgetting
from bayes_filter.learning.dataset import PIECE, Subsample
from bayes_filter.learning.transitions import MoveCounts
from bayes_filter.sensors import LabelWeights

WEIGHTS = (1.0, 0.85, 0.7, 0.55, 0.4, 0.3, 0.2, 0.15, 0.1, 0.05, 0.02)
FORGETS = (0.0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1.0)
_FEWEST_CHANGES = 10  # of the label, to show how quickly the filter has to change its mind
_FLICKER = 1.0  # nats, for each change of mind beyond the label's own number of changes
_CLOSE = 0.005  # a share of the cost that is no reason to forget more


@dataclass(frozen=True)
class Tuning:
    evidence_weight: float
    forget: float
    loss: float  # held out, in nats a step
    cost: float  # the loss, and the charges for what makes a filter hard to trust


class Tuner:
    def __init__(self, sample: Subsample, moved: MoveCounts, modest: Floats) -> None:
        """`modest` is the held-out evidence of `classify`. Being surer than that is a risk."""
        examples, pieces = sample.examples, sample.pieces
        self._forgets = FORGETS if all(table.all() for table in moved.tables()) else FORGETS[:1]
        spliced = len(self._forgets) > 1 and moved.changes < _FEWEST_CHANGES
        if spliced:
            # Recordings of one state each would teach the filter never to change its mind.
            pieces = [pieces[each] for each in np.random.default_rng(0).permutation(len(pieces))]
        self._sample, self._order = sample, np.concatenate(pieces)
        steps = sample.steps[self._order]
        afresh = (np.diff(steps, prepend=-2) != 1) | np.isin(steps, examples.starts)
        self._moves = moved.held_out_moves(steps, afresh & (not spliced))
        self._modest = sample.log_beliefs(modest)[:, self._order]
        self._lasting = _lasting(self._modest, sample.truth[self._order])

    def tune(self, held_out: Floats) -> Tuning:
        """The best two numbers for this evidence, which is states × the sample's steps."""
        prior, steps = self._sample.examples.prior, np.arange(len(self._order))
        logs = np.pad(numerics.rebase(held_out[:, self._order])[0], ((0, 0), (0, 1)))
        heard = logs[:, :-1].min(axis=0) < 0
        moves = {
            each: self._moves.forgetting(Forgetting(each, prior), heard) for each in self._forgets
        }

        @cache
        def tried(place: int, forget: float) -> Tuning:
            evidence = Evidence(WEIGHTS[place] * logs, steps)
            beliefs = sequence.forward(Belief(prior), moves[forget], evidence).beliefs
            return Tuning(WEIGHTS[place], forget, *self._judge(beliefs))

        # The best weight moves little from one `forget` to the next, so walk downhill from it.
        best, place = [], 0
        for forget in reversed(self._forgets):
            for way in 1, -1:
                while place + way in range(len(WEIGHTS)):
                    if tried(place + way, forget).cost >= tried(place, forget).cost:
                        break
                    place += way
            best.append(tried(place, forget))
        least = min(each.cost for each in best)
        return next(each for each in reversed(best) if each.cost <= least * (1 + _CLOSE))

    def _judge(self, beliefs: Floats) -> tuple[float, float]:
        """The loss and the cost of beliefs, which are steps × states."""
        truth = self._sample.truth[self._order]
        count, true = len(truth), (truth, np.arange(len(truth)))
        logs = np.log(np.maximum(beliefs.T, numerics.TINY, order="C"))
        loss = -float(logs[true].mean())
        # A gain over `classify` that rests on a few stretches may be luck: its standard error.
        gains = np.add.reduceat(logs[true] - self._modest[true], np.arange(0, count, PIECE))
        doubt = gains.std() * len(gains) ** 0.5 / count
        flips = np.count_nonzero(np.diff(beliefs.argmax(axis=1))) - np.count_nonzero(np.diff(truth))
        flicker = _FLICKER * max(int(flips), 0) / count
        risk = self._sample.risk(logs, self._modest)
        return loss, loss + self._lasting * (risk + doubt + flicker)


def _lasting(log_beliefs: Floats, truth: Ints) -> float:
    """How much of `classify`'s error carries over to the next step, from 0 to 1.

    Where none does, the textbook's filter is right, and log-loss is all there is to judge.
    """
    errors = log_beliefs - log_beliefs.mean(axis=0)
    weights = LabelWeights(truth, len(errors))
    errors -= np.array([weights.means(row, np.zeros(len(errors)))[truth] for row in errors])
    carried = (errors[:, 1:] * errors[:, :-1]).sum() / max((errors**2).sum(), numerics.TINY)
    return max(float(carried), 0.0)
