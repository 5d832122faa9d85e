"""Moved to `sequence`."""

from collections.abc import Sequence
from typing import NamedTuple

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference import sequence
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.matrices import Matrix
from bayes_filter.inference.moves import Moves


class Expected(NamedTuple):
    log_likelihood: float
    states: Floats
    moves: list[Floats]
    opening: Floats


def expect(
    prior: Belief, transitions: Sequence[Matrix], index: Ints | None, evidence: Evidence
) -> Expected:
    found = sequence.expect(prior, Moves(transitions, index), evidence)
    counts = [found.moves.get(each, 0.0 * each.edges.logs) for each in transitions]
    (opening,) = found.opening.values()
    return Expected(found.log_likelihood, found.beliefs.T, counts, opening)
