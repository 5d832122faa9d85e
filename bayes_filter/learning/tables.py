"""The sensors' tables, which are all that `classify` has: fitted together, for the least log-loss.

A penalty keeps neighbouring bins alike and pulls each table towards saying nothing. It is eased
for as long as the held-out loss clearly falls, so with few rows the model stays near the prior.

Two simpler models take the place of that one unless it is clearly better: the same without the
sensors that tell nothing alone, which get weight 0; and the textbook's counts, which are the
truer numbers where sensors really are independent.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.special import chdtri

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.learning import bin_edges, naive_bayes
from bayes_filter.learning.dataset import BLOCKS, Sample
from bayes_filter.learning.joint_solver import Cells, JointFit
from bayes_filter.learning.naive_bayes import Learned, SensorData
from bayes_filter.sensors import Binned, Kind, Tabular

_PENALTIES = (30.0, 10.0, 3.0, 1.0, 0.3)
_CLEAR_SHARE, _CLEAR_NATS = 0.02, 0.005  # a clear gain is this share of the loss, and this much
_FEWEST_TO_COUNT = 250  # steps; with fewer, counts look good on held-out blocks by chance
_SIGNIFICANCE = 0.003  # the probability that pure noise is taken to tell something

Advance = Callable[[], object]  # moves a progress bar


def learn(
    sensors: Mapping[str, SensorData], sample: Sample, others: Learned, advance: Advance
) -> Learned:
    """The `others`, and these sensors fitted to add to them."""
    tables = {name: each for name, each in sensors.items() if each.cells}
    rest = {name: each for name, each in sensors.items() if name not in tables}
    others = naive_bayes.weighted(rest, sample, others)
    if not tables:
        return others

    def is_clearly_better(learned: Learned, simpler: Learned) -> bool:
        return sample.loss(learned.held_out) < (1 - _CLEAR_SHARE) * sample.loss(simpler.held_out)

    counted = {name: naive_bayes.counted(name, each, sample) for name, each in tables.items()}
    cells, chosen = _cells(tables, sample), np.ones(len(tables), bool)
    learned = _together(tables, cells, sample, others, advance)
    needed = _tell_alone(cells, sample) | [each.weight is not None for each in tables.values()]
    if needed.any() and not needed.all():
        fewer = {name: tables[name] for name, yes in zip(tables, needed, strict=True) if yes}
        simpler = _together(fewer, _cells(fewer, sample), sample, others, advance)
        if not is_clearly_better(learned, simpler):
            learned, chosen = simpler, needed
    plain = sum(compress(counted.values(), chosen), start=others)
    if len(sample.dataset.labelled) >= _FEWEST_TO_COUNT and not is_clearly_better(learned, plain):
        learned = plain

    kinds, weights = dict(learned.kinds), dict(learned.weights)
    for name, data in tables.items():
        kind = kinds.get(name, counted[name].kinds[name])
        kinds[name] = (
            bin_edges.merged(kind) if data.own_edges and isinstance(kind, Binned) else kind
        )
        if name not in weights or (kinds[name].is_constant and data.weight is None):
            weights[name] = 0.0
    return replace(learned, kinds=kinds, weights=weights)


def _together(
    tables: Mapping[str, SensorData],
    cells: Cells,
    sample: Sample,
    others: Learned,
    advance: Advance,
) -> Learned:
    """The `others`, and these tables under the penalty that is best held out."""
    base = others.evidence + sample.log_prior
    whole, *without = (
        JointFit(cells.at(each.fitted), each.labels[:, each.fitted], base[:, each.fitted])
        for each in (sample, *map(sample.without, range(BLOCKS)))
    )
    to_beat = np.inf
    for penalty in _PENALTIES:
        tried = sample.no_evidence()
        for block, fit in enumerate(without):
            steps = sample.blocks == block
            tried[:, steps] = cells.evidence(fit.refine(penalty))[:, steps]
        advance()
        if (loss := sample.loss(others.held_out + tried)) > to_beat:
            break
        held_out, logs = tried, whole.refine(penalty)
        to_beat = loss * (1 - _CLEAR_SHARE) - max(_CLEAR_NATS, sample.margin / 2)

    kinds: dict[str, Kind] = {}
    for (name, data), own in zip(tables.items(), logs, strict=True):
        assert data.cells
        table = np.exp(own[: len(data.cells.values)].T)
        kinds[name] = data.cells.with_likelihood(table / table.sum(axis=1, keepdims=True))
    return others + Learned(cells.evidence(logs), held_out, kinds, dict.fromkeys(kinds, 1.0), True)


def _cells(tables: Mapping[str, SensorData], sample: Sample) -> Cells:
    """The tables' readings, in the form that a joint fit takes."""
    readings, blanks, slowness = [], list[Tabular](), []
    for data in tables.values():
        assert data.cells
        column = sample.within(data.column)
        blanks.append(data.cells)
        readings.append((column.at(), data.cells.column(column.values)))
        slowness.append(_slowness(*readings[-1], sample))
    widths, ordered = [len(each.values) for each in blanks], [not k.is_symbolic for k in blanks]
    return Cells.of(readings, len(sample.steps), widths, ordered, np.array(slowness))


def _slowness(places: Ints, cells: Ints, sample: Sample) -> float:
    """About how many dwells of a state one reading lasts, and at least 1. It scales the penalty.

    A room's temperature takes hours to change, so a day of it is a handful of examples,
    however many steps there are.
    """
    dataset, steps = sample.dataset, sample.steps[places]
    count = len(dataset.labelled)
    dwell = (1 - dataset.prior @ dataset.prior) * count / max(dataset.changes, 1)
    later = steps.searchsorted(steps + max(1, min(int(dwell), count // 10)))
    later = later[later < len(steps)]
    if not (dataset.in_time_order and len(later)):
        return 1.0
    counts = np.bincount(cells)
    ranks = ((counts.cumsum() - counts / 2) / len(cells))[cells]
    first, second = ranks[: len(later)], ranks[later]
    return max(float((first.var() + second.var()) / max(np.mean((first - second) ** 2), 1e-4)), 1.0)


def _tell_alone(cells: Cells, sample: Sample) -> Bools:
    """For each sensor, whether its cells depend on the state, by Pearson's chi-squared test."""
    prior, size = sample.dataset.prior[:, None], sample.dataset.size
    errors = cells.totals(sample.labels - prior * sample.weights)
    # A little is added, or one reading in a cell that expects none would decide.
    variances: Floats = cells.totals(prior * (1 - prior) * sample.weights**2) + 0.25
    chi_squared = (errors**2 / variances).sum(axis=(1, 2)) * (size - 1) / size
    freedom = np.maximum(cells.widths - 1, 1) * (size - 1)
    return (cells.widths > 1) & (chi_squared > chdtri(freedom, _SIGNIFICANCE))  # type: ignore[no-any-return]
