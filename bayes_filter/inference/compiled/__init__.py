"""The functions of `plain`, as loops that numba compiles. Only `loading` imports this.

Full matrices are tried in `scaled` probabilities. If a state gets too unlikely for those, or
the matrices are mostly zeros, the sweep is made in `wide` numbers.
"""

import math

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.compiled import best_path, scaled, wide
from bayes_filter.inference.compiled.best_path import max_square
from bayes_filter.inference.compiled.jit import unrolled
from bayes_filter.inference.compiled.packing import Packed, rebased
from bayes_filter.inference.evidence import Evidence, Impossible
from bayes_filter.inference.moves import Moves
from bayes_filter.inference.numerics import SAFE
from bayes_filter.inference.plain import Counts

__all__ = ["expect", "filtered", "log_likelihood", "max_square", "smoothed", "tally", "viterbi"]

_NO_PAIRS, _NO_DEPTHS = np.empty((0, 0, 0)), np.empty((0, 0), np.float32)


class _Sweep:
    """A forward pass, made at once, and the backward pass that may follow it."""

    def __init__(self, prior: Belief, moves: Moves, evidence: Evidence, *, both: bool) -> None:
        packed = self._packed = Packed.of(moves)
        logs, self._peaks, least = rebased(evidence.logs)
        columns = self._columns = evidence.columns
        rows = self._rows = np.empty((len(columns) + 1, logs.shape[1]))
        self.beliefs, self._scaled = rows[1:], packed.full
        moderate = min(least, packed.floor) >= scaled.SAFE_FACTOR and prior.survives(SAFE**2)
        if self._scaled:
            rows[0] = prior.probabilities
            self._readings = packed.index, np.exp(logs), columns, rows
            self._log_total = scaled.forward(packed.few, packed.tables, *self._readings, moderate)
            self._scaled = not math.isnan(self._log_total)
        if not self._scaled:
            # Moderate factors add under 3 to a depth each step, so a float32 holds it exactly.
            kind = np.float32 if moderate and len(columns) < 1 << 22 else np.float64
            self._depths = np.empty(self.beliefs.shape, kind) if both else _NO_DEPTHS
            rows[0] = prior.logs
            self._log_total = wide.forward(
                packed.few, *packed.graph, packed.index, logs, columns, rows, self._depths
            )
            if math.isnan(self._log_total):
                raise Impossible

    def log_likelihood(self) -> float:
        return self._log_total + float(np.add.reduce(self._peaks.take(self._columns)))

    def smooth(self, *, counting: bool) -> list[Floats]:
        """If `counting`, gives each link's expected counts, and then the first move's."""
        packed, links = self._packed, self._packed.links
        first = packed.index[0] if len(packed.index) else 0
        if not self._scaled:
            counts = np.zeros((2, len(packed.graph[1])))
            wide.backward(packed.few, *packed.graph, packed.index, self._rows, self._depths, counts)
            spans = [slice(starts[0], starts[-1]) for starts in packed.graph[0] if counting]
            return [*(counts[0, span] for span in spans), counts[1, spans[first]]] if spans else []
        pairs = np.zeros((len(links) + 1, *packed.tables.shape[1:])) if counting else _NO_PAIRS
        scaled.backward(packed.few, packed.transposed, *self._readings, pairs)
        ends = zip(pairs, [*links, links[first]], strict=False)
        return [own.take(link.cells) * link.chances for own, link in ends]


def filtered(prior: Belief, moves: Moves, evidence: Evidence) -> Floats:
    return _Sweep(prior, moves, evidence, both=False).beliefs


def log_likelihood(prior: Belief, moves: Moves, evidence: Evidence) -> float:
    return _Sweep(prior, moves, evidence, both=False).log_likelihood()


def smoothed(prior: Belief, moves: Moves, evidence: Evidence) -> Floats:
    sweep = _Sweep(prior, moves, evidence, both=True)
    sweep.smooth(counting=False)
    return sweep.beliefs


def expect(prior: Belief, moves: Moves, evidence: Evidence) -> tuple[float, Floats, Counts, Counts]:
    sweep = _Sweep(prior, moves, evidence, both=True)
    *each, opening = sweep.smooth(counting=True)
    counts: Counts = {}
    for link, own in zip(Packed.of(moves).links, each, strict=True):
        counts[link] = counts[link] + own if link in counts else own
    return sweep.log_likelihood(), sweep.beliefs, counts, {moves.into(0): opening}  # type: ignore[dict-item]


def viterbi(first: Floats, moves: Moves, evidence: Evidence) -> Ints:
    packed, states = Packed.of(moves), len(first)
    scores = np.empty((len(evidence.columns), states + (not packed.full)))
    scores[0, :states] = first
    rest = packed.index, rebased(evidence.logs)[0], evidence.columns, scores
    if packed.full:
        path = best_path.by_tables(packed.few, packed.best_tables, *rest)
    else:
        path = best_path.by_edges(packed.best_graph, *rest)
    if not len(path):
        raise Impossible
    return path


def tally(beliefs: Floats, columns: Ints, width: int) -> Floats:
    counts = np.zeros((width, beliefs.shape[1]))
    scaled.tally(unrolled(beliefs.shape[1]), beliefs, columns, counts)
    return counts.T.copy()
