"""`fit`: labelled data -> a model."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import DataError, ModelError, listing, quote, within
from bayes_filter.labels import Labels, Names
from bayes_filter.learning import blending, columns, estimators, features, labelling, sources
from bayes_filter.learning.choosing import Choice, Chooser
from bayes_filter.learning.examples import BLOCKS, Examples
from bayes_filter.learning.outline import read_outline, with_kinds, with_period
from bayes_filter.learning.transitions import MoveCounts
from bayes_filter.learning.validation import HeldOut
from bayes_filter.model.description import Description
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Readings
from bayes_filter.probabilities import is_identity
from bayes_filter.recordings import Options
from bayes_filter.sensors import Categorical, Tabular

Report = Callable[[str], object]


def fit(
    data: Any,
    label: str | Sequence[str],
    *,
    sensors: Sequence[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    states: labelling.Groups | None = None,
    start: Model | str | os.PathLike[str] | None = None,
    period: float | None = None,
    plain: bool = False,
    smoothing: float = 1.0,
    options: Options | None = None,
    report: Report = lambda _: None,
) -> Model:
    """Learn the prior, T and every sensor.

    `data` is a mapping of columns, a DataFrame, or the path of a table or a bag; or a list
    of those. `start` is a model or a skeleton, whose settings are kept. `report` is told
    what was chosen, a line at a time.
    """
    if not (0 <= smoothing < np.inf and (smoothing or plain)):
        raise ModelError(f"the smoothing must be above 0, or 0 in a plain fit, not {smoothing:g}")
    options, labels = options or Options(), sources.label_columns(label)
    if start is None:
        outline = columns.outline_of_table(sources.listed(data)[0], labels, sensors, options)
    else:
        outline = read_outline(start)
        outline = outline.only(sensors) if sensors else outline
    outline = with_period(with_kinds(outline, kinds or {}), period)
    sequences = sources.read(data, outline.without_numbers().inputs, options, labels)
    names, examples = _label(sequences, outline, states, report)
    if start is None:
        outline = columns.without_strays(outline, examples, report, [*(sensors or kinds or ())])

    prepared = {
        name: features.prepare(
            name,
            sensor,
            examples,
            fixed_weight=name in outline.fixed_weights,
            plain=plain,
            smoothing=smoothing,
        )
        for name, sensor in outline.sensors.items()
    }
    moved = MoveCounts(examples, outline.actions, smoothing)
    held_out = HeldOut(prepared, examples)
    choice = Choice.plain(prepared) if plain else _choose(held_out, report)
    tidy = np.asarray if plain else estimators.rounded
    fitted = {}
    for name, recipe in choice.recipes.items():
        sensor, weight = outline.sensors[name], choice.weights[name]
        kind = prepared[name].recipes[recipe](None)
        if isinstance(kind, Tabular) and kind is not sensor.kind:
            kind = kind.with_likelihood(tidy(kind.likelihood))
        fitted[name] = replace(sensor, kind=kind, weight=weight)
        kept = " kept" * (prepared[name].weight is not None)
        values = f" ({listing(kind.values, 8)})" if isinstance(kind, Categorical) else ""
        report(f"  {name}: {recipe}{values}" + f", weight {weight:g}{kept}" * (weight != 1))

    tables = _count(outline, moved)
    if tables and not plain and not is_identity(outline.transition):
        timed = start is not None or period is not None
        share = _share(held_out, choice, moved, report, timed=timed)
        tables = blending.blend(tables, examples.prior, share)
    return Model(
        names,
        fitted,
        prior=tidy(examples.prior),
        transition=tidy(tables[0]) if tables else None,
        actions=moved.actions
        and moved.actions.with_transitions(dict(enumerate(map(tidy, tables[1:])))),
        period=outline.period,
        trigger=outline.trigger,
        decisions=outline.decisions,
    )


def _label(
    sequences: Sequence[Readings],
    outline: Description,
    groups: labelling.Groups | None,
    report: Report,
) -> tuple[Names, Examples]:
    names = outline.states or (Labels(groups) if groups else labelling.find_states(sequences))
    within(len(names), labelling.MAX_STATES, "states to fit")
    examples = Examples.of(sequences, labelling.true_states(sequences, names, groups), len(names))
    if not examples.counts.all():
        unseen = listing(quote(names[at]) for at in np.flatnonzero(examples.counts == 0))
        raise DataError(f"no step is labelled {unseen}, so there is nothing to learn it from")
    if np.median(examples.counts) == 1 and len(names) > 10:
        warnings.warn("most labels come up only once; is that the right column?", stacklevel=3)
    if len(names) == 1:
        raise DataError(f"every step is labelled {quote(names[0])}; it takes two states or more")
    each = listing(
        f"{name} ({count:,})" for name, count in zip(names, examples.counts, strict=True)
    )
    report(f"{len(examples.labelled):,} labelled steps: {each}")
    return names, examples


def _choose(held_out: HeldOut, report: Report) -> Choice:
    simplest, choice = Chooser(held_out).choose()
    beside = (
        "no extra does clearly better" if choice is simplest else f"{simplest.loss:.3f} without"
    )
    report(
        f"sensors, with {choice.weighting} "
        f"(log-loss on {BLOCKS} held-out blocks {choice.loss:.3f}; {beside}):"
    )
    return choice


def _count(outline: Description, moved: MoveCounts) -> list[Floats]:
    """The default T, then each action's. A classifier has none."""
    if outline.transition is None:
        return []
    tables = moved.tables()
    if is_identity(outline.transition) and not moved.changes_unprompted:
        tables[0] = np.eye(len(tables[0]))
    elif is_identity(outline.transition):
        warnings.warn("the state does change, so T is counted, not identity", stacklevel=3)
    elif not moved.count:
        warnings.warn("no two steps in a row have labels, so T says nothing", stacklevel=3)
    return tables


def _share(
    held_out: HeldOut, choice: Choice, moved: MoveCounts, report: Report, *, timed: bool
) -> float:
    if not timed and blending.is_sorted_by_label(held_out.examples):
        report(
            "transition: the prior in every row, as the data seems sorted by label; "
            "if it is in order of time, give --period"
        )
        return 0.0
    share, losses = blending.choose_share(held_out, choice, moved)
    what = f"{share:.0%} as counted, the rest the prior" if share < 1 else "as counted"
    what = what if share else "the prior in every row, as filtering does not help"
    report(
        f"transition: {what} (held-out log-loss {losses[share]:.3f}; "
        f"{losses[1.0]:.3f} as counted, {losses[0.0]:.3f} row by row)"
    )
    return share
