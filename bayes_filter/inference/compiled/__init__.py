"""The functions of `plain`, as loops that numba compiles. Only `acceleration` imports this."""

import math

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.compiled import best_path, scaled, wide
from bayes_filter.inference.compiled.best_path import max_square
from bayes_filter.inference.compiled.packing import Packed, rebased
from bayes_filter.inference.compiled.scaled import tally
from bayes_filter.inference.evidence import Evidence, Impossible
from bayes_filter.inference.moves import Moves
from bayes_filter.inference.numerics import SAFE
from bayes_filter.inference.plain import Counts

__all__ = ["expect", "filtered", "log_likelihood", "max_square", "smoothed", "tally", "viterbi"]

_NO_PAIRS, _NO_DEPTHS = np.empty((0, 0, 0)), np.empty((0, 0), np.float32)


def filtered(prior: Belief, moves: Moves, evidence: Evidence) -> Floats:
    return _sweep(prior, Packed.of(moves), evidence)[0]


def smoothed(prior: Belief, moves: Moves, evidence: Evidence) -> Floats:
    return _sweep(prior, Packed.of(moves), evidence, smooth=True)[0]


def log_likelihood(prior: Belief, moves: Moves, evidence: Evidence) -> float:
    _, log_total, peaks, _ = _sweep(prior, Packed.of(moves), evidence)
    return log_total + float(peaks.take(evidence.columns).sum())


def expect(prior: Belief, moves: Moves, evidence: Evidence) -> tuple[float, Floats, Counts, Counts]:
    packed = Packed.of(moves)
    beliefs, log_total, peaks, counts = _sweep(prior, packed, evidence, smooth=True, count=True)
    likelihood = log_total + float(np.add.reduce(peaks.take(evidence.columns)))
    between = dict(zip(packed.links, counts, strict=False))
    return likelihood, beliefs, between, {packed.links[packed.opening]: counts[-1]}


def viterbi(first: Floats, moves: Moves, evidence: Evidence) -> Ints:
    packed, states = Packed.of(moves), len(first)
    scores = np.empty((len(evidence.columns), states + (not packed.full)))
    scores[0, :states] = first
    steps = packed.index, rebased(evidence.logs)[0], evidence.columns, scores
    if packed.full:
        path = best_path.by_tables(packed.few, packed.best_tables, *steps)
    else:
        path = best_path.by_edges(packed.best_graph, *steps)
    if not len(path):
        raise Impossible
    return path


def _sweep(
    prior: Belief, packed: Packed, evidence: Evidence, smooth: bool = False, count: bool = False
) -> tuple[Floats, float, Floats, list[Floats]]:
    """Sweep in `scaled` numbers if the matrices are full and nothing underflows; else in `wide`.

    Gives the beliefs; the log-likelihood, less each step's peak; each column's peak; and the
    expected counts of each link's edges, followed by those of the opening move.
    """
    few, index, links, columns = packed.few, packed.index, packed.links, evidence.columns
    logs, peaks, least = rebased(evidence.logs)
    moderate = min(least, packed.floor) >= scaled.SAFE_FACTOR and prior.survives(SAFE**2)
    rows, counts = np.empty((len(columns) + 1, logs.shape[1])), []

    if packed.full:
        rows[0], likelihoods = prior.probabilities, np.exp(logs)
        log_total = scaled.forward(few, packed.tables, index, likelihoods, columns, rows, moderate)
        if not math.isnan(log_total):
            if smooth:
                pairs = np.zeros((len(links) + 1, *packed.tables[0].shape)) if count else _NO_PAIRS
                scaled.backward(few, packed.transposed, index, likelihoods, columns, rows, pairs)
            if count:
                owners = enumerate([*links, links[packed.opening]])
                counts = [pairs[at].take(link.cells) * link.chances for at, link in owners]
            return rows[1:], log_total, peaks, counts

    # Moderate factors add under 3 to a depth in each step, so a float32 holds it exactly.
    precision = np.float32 if moderate and len(columns) < 1 << 22 else np.float64
    rows[0], depths = prior.logs, np.empty(rows[1:].shape, precision) if smooth else _NO_DEPTHS
    starts, edges = packed.graph
    log_total = wide.forward(few, starts, edges, index, logs, columns, rows, depths)
    if math.isnan(log_total):
        raise Impossible
    if smooth:
        taken = np.zeros((2, len(edges)))
        wide.backward(few, starts, edges, index, rows, depths, taken)
    if count:
        spans = [slice(own[0], own[-1]) for own in starts]
        counts = [*(taken[0, span] for span in spans), taken[1, spans[packed.opening]]]
    return rows[1:], log_total, peaks, counts
