"""Sensors that look back over the last steps: which there could be, and which are worth having."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import chain, count

import numpy as np

from bayes_filter.arrays import Floats, slices
from bayes_filter.errors import ModelError
from bayes_filter.expressions.parser import quoted
from bayes_filter.expressions.values import Values
from bayes_filter.learning import bin_edges, relevance
from bayes_filter.learning import tables as joint_fit
from bayes_filter.learning.dataset import BLOCKS, Subsample, TrainingSet
from bayes_filter.learning.tables import Learned
from bayes_filter.model.readings import Column
from bayes_filter.model.spec import ModelSpec
from bayes_filter.offline.tables.layout import simplify
from bayes_filter.sensors import UNDECLARED, Kind, ValueType

_PENALTY = 15.0
_MOST = 12  # sensors that are added
_SHORT, _LONG = 5, 25  # steps in a window
_PAIRS = 45  # of sensors that are tried together
_BINS = 8
_LONGEST_NAME = 200  # an expression has a limit on its length
_BATCH = 48  # expressions that are worked out at once


def learn(
    spec: ModelSpec,
    sample: Subsample,
    others: Learned,
    taken: Collection[str],
    advance: joint_fit.Advance,
) -> tuple[Learned, dict[str, str]]:
    """The sensors that add most to what the `others` say, and the `value` of each."""
    kinds = {name: signal.value_type for name, signal in spec.signals.items()} | others.kinds
    series = _series(kinds, sample.examples)
    few, places = sample.thinned()
    sampled = {name: numbers[few.steps] for name, numbers in series.items()}
    expressions = _candidates(sampled, taken)
    tables = _binned(expressions, series, few)
    advance()
    if not tables:
        return Learned.nothing(sample), {}
    cells, names = joint_fit.cells_of(tables, few), list(tables)

    def pick(judged: Subsample) -> list[str]:
        best = relevance.most_telling(cells, judged, others.evidence[:, places], _PENALTY, _MOST)
        return [names[place] for place in sorted(best)]

    if not (picked := pick(few)):
        return Learned.nothing(sample), {}
    # The best of hundreds of candidates suits its steps by luck, so each block is scored by
    # sensors that were picked without it, as well as fitted without it.
    picked_without = [pick(few.without(block)) for block in range(BLOCKS)]
    tables = _binned({n: expressions[n] for n in chain(picked, *picked_without)}, series, sample)

    def fit(chosen: list[str], judged: Subsample) -> tuple[dict[str, Kind], Floats]:
        own = {name: tables[name] for name in chosen if name in tables}
        return joint_fit.fit_once(own, judged, others, _PENALTY)

    held_out = sample.silence()
    for block, chosen in enumerate(picked_without):
        steps = sample.blocks == block
        held_out[:, steps] = fit(chosen, sample.without(block))[1][:, steps]
    fitted, evidence = fit(picked, sample)
    advance()
    added = Learned(evidence, held_out, fitted, dict.fromkeys(fitted, 1.0), jointly=True)
    return added, {name: expressions[name] for name, kind in fitted.items() if not kind.is_constant}


def _series(kinds: Mapping[str, ValueType], examples: TrainingSet) -> dict[str, Floats]:
    """The channels that have a history: each one's number in every step, or NaN."""
    found = {}
    for name, kind in kinds.items():
        if not kind.is_symbolic or len(kind.literals) == 2:  # a mean of codes means nothing
            with suppress(ModelError):  # not every kind reads numbers, and a flag may be words
                kind.require_numbers()
                column, found[name] = examples.column(name), np.full(len(examples.states), np.nan)
                found[name][column.at()] = UNDECLARED.as_numbers(column.values)
    return {n: each for n, each in found.items() if _varies(each) and len(n) <= _LONGEST_NAME}


def _varies(numbers: Floats) -> bool:
    """Whether they differ, at a size that can be squared. A ranger's infinities cannot."""
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    return bool(low > -1e100 and high < 1e100 and high - low > 1e-100)


def _candidates(sampled: Mapping[str, Floats], taken: Collection[str]) -> dict[str, str]:
    """Expressions over the series that these numbers are from, by names that are not `taken`.

    A table's column would be read in place of an expression of much the same name.
    """
    found, used = {}, {simplify(name) for name in taken}
    for name, expression in (*_of_each(sampled), *_of_pairs(sampled)):
        numbered = (f"{name}_{number}" for number in count(2))
        name = next(each for each in chain([name], numbered) if simplify(each) not in used)
        used.add(simplify(name))
        found[name] = expression
    return found


def _of_each(names: Collection[str]) -> Iterator[tuple[str, str]]:
    for name in names:
        yield f"{name}_mean{_SHORT}", _mean(name)
        yield f"{name}_change", f"{quoted(name)} - {_mean(name)}"
        for steps in _SHORT, _LONG:
            yield f"{name}_std{steps}", f"std(last({quoted(name)}, {steps}))"


def _of_pairs(sampled: Mapping[str, Floats]) -> Iterator[tuple[str, str]]:
    """Tables add up, so they cannot see that a current is high for the speed. These can."""
    names = [name for name, own in sampled.items() if _varies(own)]
    if len(names) < 2:
        return
    values = np.array([sampled[name] for name in names])
    centres, spreads = np.nanmedian(values, axis=1).tolist(), np.nanstd(values, axis=1)
    scores = np.nan_to_num(values - np.nanmean(values, axis=1)[:, None]) / spreads[:, None]
    firsts, seconds = np.triu_indices(len(names), 1)
    related = abs(scores @ scores.T)[firsts, seconds]
    for pair in np.sort((-related.round(6)).argsort(kind="stable")[:_PAIRS]):
        one, other = firsts[pair], seconds[pair]
        a, b = names[one], names[other]
        scaled = f"{spreads[one] / spreads[other]:.2g} * {_mean(b)}".removeprefix("1 * ")
        yield f"{a}_plus_{b}", f"{_mean(a)} + {scaled}"
        yield f"{a}_minus_{b}", f"{_mean(a)} - {scaled}"
        factors = (_centred(names[each], centres[each], spreads[each]) for each in (one, other))
        yield f"{a}_times_{b}", " * ".join(factors)


def _mean(name: str) -> str:
    return f"mean(last({quoted(name)}, {_SHORT}))"


def _centred(name: str, centre: float, spread: float) -> str:
    centre = round(float(centre), 1 - int(np.floor(np.log10(spread))))
    return f"({_mean(name)} {'-+'[centre < 0]} {abs(centre):.12g})" if centre else _mean(name)


def _binned(
    expressions: Mapping[str, str], series: Mapping[str, Floats], sample: Subsample
) -> dict[str, joint_fit.Table]:
    """The bins and the sampled readings of each expression that varies."""
    tables: dict[str, joint_fit.Table] = {}
    names, clock = list(expressions), sample.examples.clock(apart=_LONG)
    needed = np.zeros(len(clock), bool)  # the steps that the sample's windows reach
    needed[np.maximum(sample.steps[:, None] - np.arange(_LONG), 0)] = True
    series, rows = {name: each[needed] for name, each in series.items()}, needed.cumsum() - 1
    for batch in slices(len(names), _BATCH):
        values = Values({name: expressions[name] for name in names[batch]}, series)
        for name, every in values.over(series, clock[needed]).values.items():
            own = every[rows[sample.steps]]
            cuts = bin_edges.even_edges(np.sort(own[sample.fitted & np.isfinite(own)]), _BINS)
            if cuts:
                places = np.flatnonzero(~np.isnan(own))
                tables[name] = joint_fit.Table.cut_at(
                    cuts, Column(own[places], places), sample.examples.size
                )
    return tables
