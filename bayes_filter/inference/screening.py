"""Find the readings of a sequence that are impossible, given all that came before."""

from collections.abc import Sequence

import numpy as np

from bayes_filter.arrays import Bools
from bayes_filter.inference.belief import Belief, impossible
from bayes_filter.inference.evidence import Evidence, Term
from bayes_filter.inference.schedule import TransitionSchedule


def screen(
    prior: Belief, schedule: TransitionSchedule | None, terms: Sequence[Term], evidence: Evidence
) -> list[Bools]:
    """For each term, which readings to set aside. With no schedule, each step meets the prior."""
    aside = [np.zeros(len(term.readings), bool) for term in terms]
    allowed = evidence.logs > -np.inf

    def narrow(support: Bools, step: int) -> Bools:
        """Blame a step's readings, and give the states that the rest leave possible."""
        spans = [term.during(step, step + 1) for term in terms]
        logs = np.concatenate([term.logs(span).T for term, span in zip(terms, spans, strict=True)])
        blamed = impossible(support, logs)
        done = 0
        for marks, span in zip(aside, spans, strict=True):
            marks[span] = blamed[done : (done := done + span.stop - span.start)]
        return support & (logs[~blamed] > -np.inf).all(axis=0)

    if schedule is None or all(move.mixes for move in schedule.transitions):
        support = np.ones(len(allowed), bool) if schedule else prior.logs > -np.inf
        for step in np.flatnonzero(
            ~np.logical_or.reduce(allowed[support])[evidence.columns]
        ).tolist():
            narrow(support, step)
        return aside

    # Only which states are possible matters, and few such sets come up: remember each change.
    patterns = [row.tobytes() for row in np.packbits(allowed.T, axis=1)]
    index = np.zeros_like(evidence.columns) if schedule.index is None else schedule.index
    known: dict[tuple[bytes, int, bytes], bytes] = {}
    possible = (prior.logs > -np.inf).tobytes()
    for step, (move, column) in enumerate(
        zip(index.tolist(), evidence.columns.tolist(), strict=True)
    ):
        key = possible, move, patterns[column]
        if key in known:
            possible = known[key]
            continue
        before = np.where(np.frombuffer(possible, bool), 0.0, -np.inf)
        support = schedule.transitions[move].forward_log(before) > -np.inf
        if (after := support & allowed[:, column]).any():
            possible = after.tobytes()
            if len(known) * len(possible) < 1 << 26:
                known[key] = possible
            continue
        after = narrow(support, step)
        own = (marks[term.during(step, step + 1)] for term, marks in zip(terms, aside, strict=True))
        if schedule.without_forgetting and all(
            marks.all() for marks in own
        ):  # so nothing is forgotten
            after = schedule.without_forgetting.into(step).forward_log(before) > -np.inf
        possible = after.tobytes()
    return aside
