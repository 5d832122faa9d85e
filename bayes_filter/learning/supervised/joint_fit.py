"""Tables that are fitted together, under the penalty that does best on held-out steps."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from bayes_filter.arrays import Bools
from bayes_filter.learning.examples import BLOCKS
from bayes_filter.learning.supervised import bin_edges
from bayes_filter.learning.supervised.joint_solver import Cells, JointFit
from bayes_filter.learning.supervised.learned import Learned
from bayes_filter.learning.supervised.subsample import Subsample
from bayes_filter.model.readings import Column
from bayes_filter.sensors import Binned, Kind, Tabular

PENALTIES = (30.0, 10.0, 3.0, 1.0, 0.3)  # tried in turn, until one is no clear gain
CLEAR_SHARE, _CLEAR_NATS = 0.02, 0.005  # a clear gain is this share of the loss, and this much

Tables = Mapping[str, tuple[Tabular, Column]]  # each sensor's cells, and its sampled readings
Advance = Callable[[], object]  # moves a progress bar


def is_flat(kind: Kind) -> bool:
    """Whether all its bins have been joined into one, which says nothing."""
    return isinstance(kind, Binned) and not len(kind.bins)


def fit_tables(
    tables: Tables,
    sample: Subsample,
    others: Learned,
    penalties: Sequence[float],
    advance: Advance,
    kept_edges: Collection[str] = (),
) -> Learned:
    """Tables that add to what the `others` say, under the penalty that is best held out."""
    cells, base = cells_of(tables, sample), others.evidence + sample.log_prior

    def start(steps: Bools) -> JointFit:
        return JointFit(cells.at(steps), sample.truth[steps], sample.weights[steps], base[:, steps])

    blocks = [sample.blocks == block for block in range(BLOCKS)]
    without = [start(sample.fitted & ~block) for block in blocks]
    whole, least = start(sample.fitted), np.inf
    for penalty in penalties:
        tried = sample.silence()
        for block, fit in zip(blocks, without, strict=True):
            tried[:, block] = cells.evidence(fit.refine(penalty))[:, block]
        advance()
        if (loss := sample.loss(others.held_out + tried)) > least * (1 - CLEAR_SHARE) - _CLEAR_NATS:
            break
        least, held_out, logs = loss, tried, whole.refine(penalty)

    kinds: dict[str, Kind] = {}
    for (name, (blank, _)), own in zip(tables.items(), logs, strict=True):
        table = np.exp(own[: len(blank.values)].T)
        kinds[name] = kind = blank.with_likelihood(table / table.sum(axis=1, keepdims=True))
        if isinstance(kind, Binned) and name not in kept_edges:
            kinds[name] = bin_edges.merged(kind)
    return Learned(cells.evidence(logs), held_out, kinds, dict.fromkeys(kinds, 1.0), jointly=True)


def cells_of(tables: Tables, sample: Subsample) -> Cells:
    """The tables' readings, in the form that a joint fit takes."""
    readings = [(own.at(), kind.column(own.values)) for kind, own in tables.values()]
    latest = np.full((len(tables), len(sample.steps)), -1)
    for row, (steps, cells) in zip(latest, readings, strict=True):
        row[steps] = cells
    kinds = [kind for kind, _ in tables.values()]
    widths, ordered = [len(each.values) for each in kinds], [isinstance(k, Binned) for k in kinds]
    return Cells.of(readings, len(sample.steps), widths, ordered, sample.slowness(latest))
