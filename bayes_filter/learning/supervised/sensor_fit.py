"""The default fit of sensors: tables fitted together, unless the textbook does as well."""

from collections.abc import Mapping

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.learning.supervised import bin_edges, relevance, separate_fit
from bayes_filter.learning.supervised.joint_fit import (
    CLEAR_SHARE,
    PENALTIES,
    Advance,
    Table,
    cells_of,
    fit_once,
    fit_tables,
)
from bayes_filter.learning.supervised.learned import Learned
from bayes_filter.learning.supervised.sensor_recipes import Feature
from bayes_filter.learning.supervised.subsample import Subsample

_TEXTBOOK_RISK = 0.1  # the share that counts, as a Gaussian's tails are rightly surer than a bin
_FEWEST_READINGS = 200  # of a sensor in the sample, unless those are all that it has
_TEST_BINS = 6  # for testing whether a sensor tells anything


def learn(
    features: Mapping[str, Feature], sample: Subsample, others: Learned, advance: Advance
) -> Learned:
    """The `others`, and these sensors fitted to add to them."""
    tabular = {name: each for name, each in features.items() if _can_join(each, sample)}
    idle = _idle(tabular, sample, others) if len(tabular) > 1 else []
    others += separate_fit.textbook({name: features[name].ignored() for name in idle}, sample)
    features = {name: each for name, each in features.items() if name not in idle}

    rest = {name: each for name, each in features.items() if name not in tabular}
    learned = separate_fit.weighed(rest, sample, others)
    if tables := {n: _table(each, sample) for n, each in features.items() if n in tabular}:
        learned += fit_tables(tables, sample, learned, advance)
        flat = [n for n in tables if learned.kinds[n].is_constant and features[n].weight is None]
        learned += separate_fit.textbook({name: features[name].ignored() for name in flat}, sample)

    # Where sensors are as independent as the textbook has it, counts are the truer numbers.
    plain = others + separate_fit.textbook(features, sample)
    risk = sample.risk(sample.log_beliefs(plain.held_out), sample.log_beliefs(learned.held_out))
    allowed = sample.loss(learned.held_out) * (1 + CLEAR_SHARE) + sample.luck
    return plain if sample.loss(plain.held_out) + _TEXTBOOK_RISK * risk <= allowed else learned


def _can_join(feature: Feature, sample: Subsample) -> bool:
    """A sensor that seldom reports is better counted, since that takes in all its readings."""
    sampled = np.count_nonzero(sample.fitted[sample.within(feature.column).at()])
    well_sampled = sampled >= min(_FEWEST_READINGS, len(feature.column.values))
    return bool(feature.blank and well_sampled and sample.allows_joint_fit)


def _table(feature: Feature, sample: Subsample, even_bins: int = 0) -> Table:
    """With `even_bins`, any edges are placed without a look at the labels."""
    assert feature.blank
    column = sample.within(feature.column)
    if not feature.learns_edges:
        return Table(feature.blank, column)
    size, own = sample.examples.size, column.only(sample.fitted[column.at()])
    if even_bins:
        edges = bin_edges.even_edges(np.sort(own.values), even_bins)
    else:
        edges = bin_edges.fine_edges(own.values, sample.truth[own.at()], size)
    return Table.cut_at(edges, column, size)


def _idle(features: Mapping[str, Feature], sample: Subsample, others: Learned) -> list[str]:
    """The sensors that tell nothing: neither alone, nor beside those that do, nor as a group."""
    tables = {name: _table(each, sample, _TEST_BINS) for name, each in features.items()}
    cells = cells_of(tables, sample)
    tells = relevance.tells_more(cells, sample, sample.silence())
    if tells.all() or not tells.any():
        return []
    useful = {name: tables[name] for name, yes in zip(tables, tells, strict=True) if yes}
    evidence = others.evidence + fit_once(useful, sample, others, PENALTIES[1])[1]
    tells |= relevance.tells_more(cells, sample, evidence)
    quiet = {
        name: features[name]
        for name, yes in zip(tables, tells, strict=True)
        if not yes and features[name].weight is None
    }
    return [] if _add_up(quiet, sample, evidence) else list(quiet)


def _add_up(features: Mapping[str, Feature], sample: Subsample, evidence: Floats) -> bool:
    """Whether sensors that are each too faint to notice add to the evidence in their sum."""
    if len(features) < 2:
        return False
    summed = separate_fit.textbook(features, sample).held_out
    weight = separate_fit.best_weights(sample, summed[None], evidence)
    needed = sample.loss(evidence) * (1 - CLEAR_SHARE) - sample.luck
    return sample.loss(evidence + weight * summed) < needed
