"""`fit`: labelled data -> a model."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import DataError, ModelError, listing, quote, within
from bayes_filter.learning import counts, dataset, skeleton, vectors
from bayes_filter.learning import history as past
from bayes_filter.learning import tables as joint_fit
from bayes_filter.learning import tables as sensor_fit
from bayes_filter.learning import tables as sensor_recipes
from bayes_filter.learning.dataset import BLOCKS, Subsample, TrainingSet
from bayes_filter.learning.skeleton import Report, read_spec, with_kinds, with_period
from bayes_filter.learning.tables import Advance, Feature, Learned
from bayes_filter.learning.tempering import Tuner, Tuning
from bayes_filter.learning.transitions import MoveCounts
from bayes_filter.model import properties
from bayes_filter.model.channels import BaseSensor, Sensor, UnfittedSensor
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Readings
from bayes_filter.model.spec import ModelSpec
from bayes_filter.names import Labels, Names
from bayes_filter.offline import sources
from bayes_filter.offline.options import Options
from bayes_filter.probabilities import is_identity
from bayes_filter.sensors import Kind

STAGES = len(joint_fit.PENALTIES) + 4  # that a progress bar counts
_FEWEST_STEPS = 30  # with fewer, nothing can be held out
_HISTORY_GAIN = 0.01  # the share of the filter's loss that history has to save


@dataclass(frozen=True)
class Found:
    """The sensors' numbers, and what `fit` reports of how they were chosen."""

    kinds: Mapping[str, Kind]
    weights: Mapping[str, float]
    history: Mapping[str, str] = field(default_factory=dict)  # the added sensors' values
    jointly: bool = False  # whether tables were fitted together
    loss: float | None = None  # of `classify`, held out
    tuning: Tuning | None = None

    def written_into(self, spec: ModelSpec, tidy: Callable[[Floats], Floats]) -> ModelSpec:
        """`tidy` rounds the tables that are new."""
        added = {name: UnfittedSensor(value=value) for name, value in self.history.items()}
        sensors = {}
        for name, sensor in {**spec.sensors, **added}.items():
            kind = self.kinds[name]
            if not _has(sensor, kind):
                kind = kind.rounded(tidy)
            sensors[name] = sensor.fitted(kind, weight=self.weights[name])
        tuning = self.tuning
        weight, forget = (tuning.evidence_weight, tuning.forget) if tuning else (1.0, 0.0)
        return replace(spec, sensors=sensors, evidence_weight=weight, forget=forget)


def _has(sensor: BaseSensor, kind: Kind) -> bool:
    return isinstance(sensor, Sensor) and sensor.kind is kind


def _fit_plain(features: Mapping[str, Feature]) -> Found:
    """The textbook's estimates."""
    kinds = {name: each.recipes[0](None) for name, each in features.items()}
    return Found(kinds, {name: each.plain_weight for name, each in features.items()})


def _fit_default(
    spec: ModelSpec,
    features: Mapping[str, Feature],
    examples: TrainingSet,
    moved: MoveCounts | None,
    advance: Advance,
    *,
    history: bool,
    taken: Collection[str],
) -> Found:
    """Sensors that use `last` are fitted after the others, since `classify` goes without them.

    `taken` are the names that an added sensor must not have.
    """
    sample = Subsample.of(examples, len(features))
    if np.count_nonzero(sample.fitted) < _FEWEST_STEPS:
        return _fit_plain(features)
    remembering = {n: each for n, each in features.items() if n in spec.inputs.values.with_past}
    present = {name: each for name, each in features.items() if name not in remembering}
    classifier = sensor_fit.learn(present, sample, Learned.nothing(sample), advance)
    learned = sensor_fit.learn(remembering, sample, classifier, advance)

    tuning, values = None, dict[str, str]()
    if moved and examples.in_time_order:
        tuner = Tuner(sample, moved, learned.held_out)
        tuning = tuner.tune(learned.held_out)
        advance()
        if history and not remembering and sample.allows_joint_fit:
            added, offered = past.learn(spec, sample, learned, taken, advance)
            better = tuner.tune(learned.held_out + added.held_out) if offered else tuning
            if better.cost < tuning.cost * (1 - _HISTORY_GAIN) - sample.luck:
                learned, values, tuning = learned + added, offered, better
        advance()
    loss = sample.loss(classifier.held_out)
    return Found(learned.kinds, learned.weights, values, classifier.jointly, loss, tuning)


def report_lines(model: Model, spec: ModelSpec, found: Found, *, unordered: bool) -> Iterator[str]:
    """`spec` holds the sensors as they were before the fit."""
    how = "with their tables fitted together" if found.jointly else "each fitted on its own"
    held_out = f" (log-loss on {BLOCKS} held-out blocks {found.loss:.3f})" if found.loss else ""
    yield f"sensors, {how}{held_out}:"
    for name, before in spec.sensors.items():
        sensor = model.sensors[name]
        what = "numbers kept" if _has(before, sensor.kind) else sensor.kind.summary
        why = " kept" if name in spec.fixed_weights else ""
        if not (sensor.weight or why):
            why = ", as it adds nothing"
        yield f"  {name}: {what}" + f", weight {sensor.weight:g}{why}" * (sensor.weight != 1)
    if found.history:
        yield "history:"
    for name, value in found.history.items():
        yield f"  {name}: {model.sensors[name].kind.summary} of {value}"
    if found.tuning:
        yield (
            f"transition: as counted, with evidence_weight {model.evidence_weight:g} and forget "
            f"{model.forget:g} (the filter's held-out log-loss {found.tuning.loss:.3f})"
        )
        if model.forget == 1:
            yield "  earlier steps did not help, so each step with a reading starts from the prior"
    elif unordered and model.transition is not None:
        yield (
            "transition: the prior in every row, as the data seems sorted by label; "
            "if it is in order of time, give --period"
        )


def fit(
    data: Any,
    label: str | Sequence[str] | None = None,
    *,
    labels: Any = None,
    sensors: Sequence[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    states: dataset.Groups | None = None,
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
        spec = skeleton.spec_of_table(first, label_columns, sensors, options)
    else:
        spec = read_spec(start)
        spec = spec.only(sensors) if sensors else spec
        spec = skeleton.without_label(spec, label_columns, report)
    spec = with_period(with_kinds(spec, kinds or {}), period)
    if start is not None:
        spec = vectors.with_elements(spec, first, options)
    if not history:
        spec = skeleton.without_history(spec, report)
    sequences = skeleton.read_values(data, spec, options, label_columns)
    names, examples = _label(sequences, spec, states, report)
    episodic = spec.transition is not None and is_identity(spec.transition)
    examples = replace(examples, timed=start is not None or period is not None, episodic=episodic)
    if start is None:
        spec = skeleton.without_ignored_columns(spec, examples, report, [*(sensors or kinds or ())])

    prepared = {
        name: sensor_recipes.prepare(
            name,
            sensor,
            examples,
            fixed_weight=name in spec.fixed_weights,
            plain=plain,
            smoothing=smoothing,
        )
        for name, sensor in spec.sensors.items()
    }
    moved = _count_moves(spec, examples, smoothing)
    if plain:
        found = _fit_plain(prepared)
    else:
        taken = skeleton.names_in_use(spec, first, label_columns, options)
        with _progress(options.progress) as advance:
            found = _fit_default(
                spec, prepared, examples, moved, advance, history=history, taken=taken
            )
    tidy = np.asarray if plain else counts.rounded
    spec = replace(spec, states=names, prior=tidy(examples.prior))
    unordered = not (plain or examples.in_time_order)
    if moved:
        tables = moved.tables()
        if unordered:
            tables = [np.tile(examples.prior, (len(names), 1))] * len(tables)
        default, *others = map(tidy, tables)
        actions = moved.actions and moved.actions.with_transitions(dict(enumerate(others)))
        spec = replace(spec, transition=default, actions=actions)
    model = Model.of(found.written_into(spec, tidy))
    for line in report_lines(model, spec, found, unordered=unordered):
        report(line)
    for problem in properties.out_of_reach(model):
        warnings.warn(f"{problem} Move that threshold, or lower 'forget'.", stacklevel=2)
    return model


def _label(
    sequences: Sequence[Readings],
    spec: ModelSpec,
    groups: dataset.Groups | None,
    report: Report,
) -> tuple[Names, TrainingSet]:
    names = spec.states or (Labels(groups) if groups else dataset.find_states(sequences))
    within(len(names), dataset.MAX_LABELS, "states to fit")
    examples = TrainingSet.of(sequences, dataset.true_states(sequences, names, groups), len(names))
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


def _count_moves(spec: ModelSpec, examples: TrainingSet, smoothing: float) -> MoveCounts | None:
    """A classifier has none."""
    if spec.transition is None:
        return None
    moved = MoveCounts(examples, spec.actions, smoothing)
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
    with tqdm(total=STAGES, desc="fitting", bar_format=shape, leave=False) as bar:
        yield bar.update
