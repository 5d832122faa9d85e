"""`fit`: labelled data -> a model."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_filter.errors import DataError, ModelError, listing, quote, within
from bayes_filter.learning import columns, estimators, labelling, sources, vectors
from bayes_filter.learning.columns import Report
from bayes_filter.learning.outline import read_outline, with_kinds, with_period
from bayes_filter.learning.supervised import sensor_recipes, stages
from bayes_filter.learning.supervised.joint_fit import Advance
from bayes_filter.learning.supervised.move_counts import MoveCounts
from bayes_filter.learning.supervised.report import report_lines
from bayes_filter.learning.training_set import TrainingSet
from bayes_filter.model import properties
from bayes_filter.model.description import Description
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Readings
from bayes_filter.names import Labels, Names
from bayes_filter.probabilities import is_identity
from bayes_filter.recordings import Options


def fit(
    data: Any,
    label: str | Sequence[str] | None = None,
    *,
    labels: Any = None,
    sensors: Sequence[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    states: labelling.Groups | None = None,
    start: Model | str | os.PathLike[str] | None = None,
    period: float | None = None,
    plain: bool = False,
    history: bool = True,
    smoothing: float = 1.0,
    options: Options | None = None,
    report: Report = lambda _: None,
) -> Model:
    """Learn the prior, T and every sensor.

    Args:
        data: A mapping of columns, a DataFrame, or the path of a table or a bag; or a list of
            those, each a sequence of its own.
        label: The column of true states, several to join, or a bag's `/topic[:field]`.
        labels: In place of `label`: a file of start,end,label rows in seconds, a list of such
            rows, or a file for each recording.
        sensors: The columns to use. By default, all that have no other use.
        kinds: A kind's name by sensor, such as {"speed": "gaussian"}.
        states: Each state's labels, to group them.
        start: A model or a skeleton, whose settings are kept.
        period: The seconds in a step.
        plain: Use the textbook estimator.
        history: Whether the model may have sensors that use `last`.
        smoothing: Added to every count.
        options: How to read files, and whether to show progress.
        report: Is told what was chosen, a line at a time.
    """
    if not (0 <= smoothing < np.inf and (smoothing or plain)):
        raise ModelError(f"the smoothing must be above 0, or 0 in a plain fit, not {smoothing:g}")
    options, label_columns = sources.with_spans(options, labels), sources.label_columns(label)
    first = sources.listed(data)[0]
    if start is None:
        outline = columns.outline_of_table(first, label_columns, sensors, options)
    else:
        outline = read_outline(start)
        outline = outline.only(sensors) if sensors else outline
        outline = columns.without_label(outline, label_columns, report)
    outline = with_period(with_kinds(outline, kinds or {}), period)
    if start is not None:
        outline = vectors.with_elements(outline, first, options)
    if not history:
        outline = columns.without_history(outline, report)
    sequences = sources.read(data, outline.without_numbers().inputs, options, label_columns)
    names, examples = _label(sequences, outline, states, report)
    episodic = outline.transition is not None and is_identity(outline.transition)
    examples = replace(examples, timed=start is not None or period is not None, episodic=episodic)
    if start is None:
        outline = columns.without_strays(outline, examples, report, [*(sensors or kinds or ())])

    prepared = {
        name: sensor_recipes.prepare(
            name,
            sensor,
            examples,
            fixed_weight=name in outline.fixed_weights,
            plain=plain,
            smoothing=smoothing,
        )
        for name, sensor in outline.sensors.items()
    }
    moved = _count_moves(outline, examples, smoothing)
    if plain:
        found = stages.plain(prepared)
    else:
        taken = columns.names_in_use(outline, first, label_columns, options)
        with _progress(options.progress) as advance:
            found = stages.default(
                outline, prepared, examples, moved, advance, history=history, taken=taken
            )
    tidy = np.asarray if plain else estimators.rounded
    outline = replace(outline, states=names, prior=tidy(examples.prior))
    unordered = not (plain or examples.in_time_order)
    if moved:
        tables = moved.tables()
        if unordered:
            tables = [np.tile(examples.prior, (len(names), 1))] * len(tables)
        default, *others = map(tidy, tables)
        actions = moved.actions and moved.actions.with_transitions(dict(enumerate(others)))
        outline = replace(outline, transition=default, actions=actions)
    model = Model.of(found.written_into(outline, tidy))
    for line in report_lines(model, outline, found, unordered=unordered):
        report(line)
    for problem in properties.out_of_reach(model):
        warnings.warn(f"{problem} Move that threshold, or lower 'forget'.", stacklevel=2)
    return model


def _label(
    sequences: Sequence[Readings],
    outline: Description,
    groups: labelling.Groups | None,
    report: Report,
) -> tuple[Names, TrainingSet]:
    names = outline.states or (Labels(groups) if groups else labelling.find_states(sequences))
    within(len(names), labelling.MAX_LABELS, "states to fit")
    examples = TrainingSet.of(
        sequences, labelling.true_states(sequences, names, groups), len(names)
    )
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


def _count_moves(
    outline: Description, examples: TrainingSet, smoothing: float
) -> MoveCounts | None:
    """A classifier has none."""
    if outline.transition is None:
        return None
    moved = MoveCounts(examples, outline.actions, smoothing)
    if examples.episodic and not moved.identity:
        warnings.warn("the state does change, so T is counted, not identity", stacklevel=3)
    elif not (examples.episodic or moved.count):
        warnings.warn("no two steps in a row have labels, so T says nothing", stacklevel=3)
    return moved


@contextmanager
def _progress(shown: bool) -> Iterator[Advance]:
    if not shown:
        yield lambda: None
        return
    from tqdm import tqdm

    shape = "{l_bar}{bar}| {elapsed}"  # the stages differ too much in length for a forecast
    with tqdm(total=stages.STAGES, desc="fitting", bar_format=shape, leave=False) as bar:
        yield bar.update
