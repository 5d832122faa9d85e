"""Tables that are fitted together, under the penalty that does best on held-out steps."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.learning.supervised import bin_edges
from bayes_filter.learning.supervised.joint_solver import Cells, JointFit
from bayes_filter.learning.supervised.learned import Learned
from bayes_filter.learning.supervised.subsample import Subsample
from bayes_filter.learning.training_set import BLOCKS
from bayes_filter.model.readings import Column
from bayes_filter.sensors import Binned, Kind, Tabular

PENALTIES = (30.0, 10.0, 3.0, 1.0, 0.3)  # tried in turn, until one is no clear gain
CLEAR_SHARE, _CLEAR_NATS = 0.02, 0.005  # a clear gain is this share of the loss, and this much

Advance = Callable[[], object]  # moves a progress bar


class Table(NamedTuple):
    """A sensor that is to be fitted with others."""

    blank: Tabular  # its cells
    column: Column  # its readings in the sample
    edges: list[float] | None = None  # if they are the fit's own, and so it may drop some

    @classmethod
    def cut_at(cls, edges: list[float], column: Column, size: int) -> "Table":
        return cls(Binned.blank(size, edges), column, edges)


def fit_tables(
    tables: Mapping[str, Table],
    sample: Subsample,
    others: Learned,
    advance: Advance,
) -> Learned:
    """Tables that add to what the `others` say, under the penalty that is best held out."""
    cells = cells_of(tables, sample)
    blocks = [sample.blocks == block for block in range(BLOCKS)]
    without = [_solver(cells, sample.without(block), others) for block in range(BLOCKS)]
    whole, least = _solver(cells, sample, others), np.inf
    for penalty in PENALTIES:
        tried = sample.silence()
        for block, fit in zip(blocks, without, strict=True):
            tried[:, block] = cells.evidence(fit.refine(penalty))[:, block]
        advance()
        if (loss := sample.loss(others.held_out + tried)) > least * (1 - CLEAR_SHARE) - _CLEAR_NATS:
            break
        least, held_out, logs = loss, tried, whole.refine(penalty)
    kinds = _kinds(tables, logs)
    return Learned(cells.evidence(logs), held_out, kinds, dict.fromkeys(kinds, 1.0), jointly=True)


def fit_once(
    tables: Mapping[str, Table], sample: Subsample, others: Learned, penalty: float
) -> tuple[dict[str, Kind], Floats]:
    """The tables under one penalty, and their evidence in all the sample's steps."""
    if not tables:
        return {}, sample.silence()
    cells = cells_of(tables, sample)
    logs = _solver(cells, sample, others).refine(penalty)
    return _kinds(tables, logs), cells.evidence(logs)


def _solver(cells: Cells, sample: Subsample, others: Learned) -> JointFit:
    steps, base = sample.fitted, others.evidence + sample.log_prior
    return JointFit(cells.at(steps), sample.truth[steps], sample.weights[steps], base[:, steps])


def _kinds(tables: Mapping[str, Table], logs: Floats) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {}
    for (name, (blank, _, edges)), own in zip(tables.items(), logs, strict=True):
        table = np.exp(own[: len(blank.values)].T)
        table /= table.sum(axis=1, keepdims=True)
        kinds[name] = (
            blank.with_likelihood(table) if edges is None else bin_edges.merged(edges, table)
        )
    return kinds


def cells_of(tables: Mapping[str, Table], sample: Subsample) -> Cells:
    """The tables' readings, in the form that a joint fit takes."""
    readings = [(own.at(), kind.column(own.values)) for kind, own, _ in tables.values()]
    latest = np.full((len(tables), len(sample.steps)), -1, np.int32)
    for row, (steps, cells) in zip(latest, readings, strict=True):
        row[steps] = cells
    kinds = [each.blank for each in tables.values()]
    widths, ordered = [len(each.values) for each in kinds], [not k.is_symbolic for k in kinds]
    return Cells.of(readings, len(sample.steps), widths, ordered, sample.slowness(latest))
