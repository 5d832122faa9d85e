"""The default fit of sensors: tables fitted together, unless the textbook does as well."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from bayes_filter.arrays import Bools
from bayes_filter.learning import counted, edges, screening
from bayes_filter.learning.counted import Learned
from bayes_filter.learning.examples import BLOCKS
from bayes_filter.learning.features import Feature
from bayes_filter.learning.joint import Cells, JointFit
from bayes_filter.learning.sample import Sample
from bayes_filter.model.readings import Column
from bayes_filter.sensors import Binned, Kind, Tabular

PENALTIES = (30.0, 10.0, 3.0, 1.0, 0.3)  # tried in turn, until one is no clear gain
_STEPS_A_STATE = 10  # with fewer, there is too little to fit tables together
_SHARE, _NATS = 0.02, 0.005  # a clear gain is this share of the loss, and this much a step
_TEXTBOOK_RISK = 0.1  # the share that counts, as a Gaussian's tails are rightly surer than a bin
_FEWEST_READINGS = 200  # of a sensor in the sample, unless those are all that it has
_TEST_BINS = 6  # for testing whether a sensor tells anything

Tables = Mapping[str, tuple[Tabular, Column]]  # each sensor's cells, and its sampled readings
Advance = Callable[[], object]  # moves a progress bar


def is_enough(sample: Sample) -> bool:
    """Whether it has the steps to fit tables together."""
    return bool(np.count_nonzero(sample.fitted) >= _STEPS_A_STATE * sample.examples.size)


def learn(
    features: Mapping[str, Feature], sample: Sample, others: Learned, advance: Advance
) -> Learned:
    """The `others`, and these sensors fitted to add to them."""
    tabular = {name: each for name, each in features.items() if _can_join(each, sample)}
    idle = _idle(tabular, sample, others) if len(tabular) > 1 else []
    others += counted.textbook({name: features[name].ignored() for name in idle}, sample)
    features = {name: each for name, each in features.items() if name not in idle}

    rest = {name: each for name, each in features.items() if name not in tabular}
    learned = counted.weighed(rest, sample, others)
    if tables := {n: _table(each, sample) for n, each in features.items() if n in tabular}:
        kept_edges = [name for name in tables if not features[name].learns_edges]
        learned += fit_tables(tables, sample, learned, PENALTIES, advance, kept_edges)
        flat = [n for n in tables if is_flat(learned.kinds[n]) and features[n].weight is None]
        learned += counted.textbook({name: features[name].ignored() for name in flat}, sample)

    # Where sensors are as independent as the textbook has it, counts are the truer numbers.
    plain = others + counted.textbook(features, sample)
    risk = sample.risk(sample.log_beliefs(plain.held_out), sample.log_beliefs(learned.held_out))
    allowed = sample.loss(learned.held_out) * (1 + _SHARE) + counted.luck(sample)
    return plain if sample.loss(plain.held_out) + _TEXTBOOK_RISK * risk <= allowed else learned


def is_flat(kind: Kind) -> bool:
    """Whether all its bins have been joined into one, which says nothing."""
    return isinstance(kind, Binned) and not len(kind.bins)


def fit_tables(
    tables: Tables,
    sample: Sample,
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
        if (loss := sample.loss(others.held_out + tried)) > least * (1 - _SHARE) - _NATS:
            break
        least, held_out, logs = loss, tried, whole.refine(penalty)

    kinds: dict[str, Kind] = {}
    for (name, (blank, _)), own in zip(tables.items(), logs, strict=True):
        table = np.exp(own[: len(blank.values)].T)
        kinds[name] = kind = blank.with_likelihood(table / table.sum(axis=1, keepdims=True))
        if isinstance(kind, Binned) and name not in kept_edges:
            kinds[name] = edges.merged(kind)
    return Learned(cells.evidence(logs), held_out, kinds, dict.fromkeys(kinds, 1.0), jointly=True)


def cells_of(tables: Tables, sample: Sample) -> Cells:
    """The tables' readings, in the form that a joint fit takes."""
    readings = [(own.at(), kind.column(own.values)) for kind, own in tables.values()]
    latest = np.full((len(tables), len(sample.steps)), -1)
    for row, (steps, cells) in zip(latest, readings, strict=True):
        row[steps] = cells
    kinds = [kind for kind, _ in tables.values()]
    widths, ordered = [len(each.values) for each in kinds], [isinstance(k, Binned) for k in kinds]
    return Cells.of(readings, len(sample.steps), widths, ordered, sample.slowness(latest))


def _can_join(feature: Feature, sample: Sample) -> bool:
    """A sensor that seldom reports is better counted, since that takes in all its readings."""
    sampled = np.count_nonzero(sample.fitted[sample.within(feature.column).at()])
    well_sampled = sampled >= min(_FEWEST_READINGS, len(feature.column.values))
    return bool(feature.blank and well_sampled and is_enough(sample))


def _table(feature: Feature, sample: Sample, even_bins: int = 0) -> tuple[Tabular, Column]:
    """With `even_bins`, any edges are placed without a look at the labels."""
    assert feature.blank
    column = sample.within(feature.column)
    if not feature.learns_edges:
        return feature.blank, column
    size, own = sample.examples.size, column.only(sample.fitted[column.at()])
    if even_bins:
        return Binned.blank(size, edges.even_edges(np.sort(own.values), even_bins)), column
    return Binned.blank(size, edges.fine_edges(own.values, sample.truth[own.at()], size)), column


def _idle(features: Mapping[str, Feature], sample: Sample, others: Learned) -> list[str]:
    """The sensors that tell nothing: neither alone, nor beside those that do."""
    tables = {name: _table(each, sample, _TEST_BINS) for name, each in features.items()}
    cells = cells_of(tables, sample)
    tells = screening.tells_more(cells, sample, sample.silence())
    if tells.all() or not tells.any():
        return []
    useful = cells_of({n: tables[n] for n, yes in zip(tables, tells, strict=True) if yes}, sample)
    fit = JointFit(useful, sample.truth, sample.weights, others.evidence + sample.log_prior)
    evidence = others.evidence + useful.evidence(fit.refine(PENALTIES[1]))
    tells |= screening.tells_more(cells, sample, evidence)
    return [
        name
        for name, yes in zip(tables, tells, strict=True)
        if not yes and features[name].weight is None
    ]
