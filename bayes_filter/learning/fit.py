"""`fit`: labelled data -> a model.

The default fit has four parts, and each one's module says how it chooses: the sensors' `tables`,
their `history`, the `transitions`, and the `tempering` of the filter. A plain fit only counts.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import DataError, ModelError, listing, quote, within
from bayes_filter.learning import history as histories
from bayes_filter.learning import naive_bayes, skeleton, tables, vectors
from bayes_filter.learning.counts import rounded
from bayes_filter.learning.dataset import (
    BLOCKS,
    MAX_LABELS,
    Groups,
    Sample,
    TrainingSet,
    find_states,
    in_each_step,
    true_states,
)
from bayes_filter.learning.naive_bayes import Learned, SensorData
from bayes_filter.learning.skeleton import Report
from bayes_filter.learning.tables import Advance
from bayes_filter.learning.tempering import Tuner
from bayes_filter.learning.transitions import TransitionCounts
from bayes_filter.model import properties
from bayes_filter.model.channels import Sensor
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Readings
from bayes_filter.model.spec import ModelSpec
from bayes_filter.names import Labels, Names
from bayes_filter.offline.options import Options, label_names, with_spans
from bayes_filter.offline.recordings import listed
from bayes_filter.probabilities import is_identity
from bayes_filter.sensors import Kind

_HISTORY_GAIN = 0.02  # the share of the filter's held-out cost that history has to save
_HISTORY_LEEWAY = 0.25  # and that it is let off, if the tables' errors last for good


def fit(
    data: Any,
    label: str | Sequence[str] | None = None,
    *,
    labels: Any = None,
    sensors: Sequence[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    states: Groups | None = None,
    weights: Sequence[float] | None = None,
    id: str | None = None,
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
        weights: How much each recording's steps count, beside the others'.
        id: The column that names each row's tracked object. The model then has `objects`.
        start: A model or a skeleton, whose settings are kept.
        period: The seconds in a step.
        plain: Use the textbook estimator.
        history: Whether the model may have sensors that look back over earlier steps.
        smoothing: Added to every count.
        options: How to read files, and whether to show progress.
        report: Is told what was chosen, a line at a time.
    """
    if not (0 <= smoothing < np.inf and (smoothing or plain)):
        raise ModelError(f"the smoothing must be above 0, or 0 in a plain fit, not {smoothing:g}")
    _check_arguments(data, label, weights)
    options, label_columns = with_spans(options, labels), label_names(label)
    first = listed(data)[0]
    if start is None:
        spec = skeleton.spec_of_table(first, label_columns, sensors, id, options)
    else:
        spec = skeleton.read_spec(start)
        spec = spec.only(sensors) if sensors else spec
        spec = skeleton.without_label(spec, label_columns, report)
        if any(
            isinstance(each, Sensor) and each.kind.has_numbers for each in spec.sensors.values()
        ):
            report(_NUMBERS_DROPPED)
    spec = skeleton.overruled(spec, kinds or {}, period, id)
    if start is not None:
        spec = vectors.with_elements(spec, first, options)
    if not history:
        spec = skeleton.without_history(spec, report)

    spec, recordings = skeleton.read(data, spec, options, report, label_columns)
    names, dataset = _labelled(recordings, weights, spec.states, states, report)
    episodic = spec.transition is not None and is_identity(spec.transition)
    timed = start is not None or period is not None
    dataset = replace(dataset, timed=timed, episodic=episodic, tracked=bool(spec.objects))
    if start is None:
        spec = skeleton.without_ignored_columns(spec, dataset, report, [*(sensors or kinds or ())])
    spec = replace(spec, states=names, evidence_weight=1.0, forget=0.0)

    sample = None if plain else Sample.of(dataset, len(spec.sensors))
    prepared = {
        name: naive_bayes.prepare(
            name,
            each,
            dataset,
            sample,
            fixed_weight=name in spec.fixed_weights,
            smoothing=smoothing,
        )
        for name, each in spec.sensors.items()
    }
    counts = _count_transitions(spec, dataset, smoothing)
    if sample is None:
        model = _plain(spec, prepared, dataset, counts, report)
    else:
        taken = skeleton.names_in_use(spec, first, label_columns, options)

        def look_back(fitted: ModelSpec) -> tuple[dict[str, Sensor], Floats]:
            numbers = histories.numbers_of(fitted, dataset) if history else {}
            return histories.learn(numbers, sample, names, taken)

        lines: list[str] = []  # they would break up the progress bar
        with _progress(options.progress) as advance:
            model = _default(spec, prepared, sample, counts, look_back, lines.append, advance)
        for line in lines:
            report(line)
    for problem in properties.out_of_reach(model):
        warnings.warn(f"{problem} Move that threshold, or lower 'forget'.", stacklevel=2)
    return model


_NUMBERS_DROPPED = (
    "the old model's numbers are dropped, and only this data counts; to keep what it knew, name "
    "its recordings too, and weigh a short new one more, as in: fit OLD NEW --weights 1,10"
)


def _check_arguments(data: Any, label: Any, weights: Sequence[float] | None) -> None:
    names = [label] if label is None or isinstance(label, str) else label
    are_names = all(isinstance(each, str | None) for each in names) and len({*names}) == len(names)
    if isinstance(data, np.ndarray) or not are_names:
        raise DataError(
            "fit takes a table and the name of its label column; for arrays X and y, "
            "use bayes_filter.estimator.BayesClassifier().fit(X, y)"
        )
    if weights is not None:
        if len(weights) != (count := len(listed(data))):
            raise DataError(f"there are {len(weights)} weight(s) for {count} recording(s)")
        if not all(1e-6 <= each <= 1e6 for each in weights):
            raise DataError("a recording's weight must be above 0, from 1e-6 to 1e6")


def _labelled(
    recordings: Sequence[Sequence[Readings]],
    weights: Sequence[float] | None,
    names: Names | None,
    groups: Groups | None,
    report: Report,
) -> tuple[Names, TrainingSet]:
    """The states, and the data with each step's."""
    sequences = list(chain(*recordings))
    names = names or (Labels(groups) if groups else find_states(sequences))
    within(len(names), MAX_LABELS, "states to fit")
    truths = map(in_each_step, sequences, true_states(sequences, names, groups))
    if weights is not None:
        weights = [weight for weight, own in zip(weights, recordings, strict=True) for _ in own]
    dataset = TrainingSet(sequences, np.concatenate(list(truths)), len(names), weights)
    if not dataset.counts.all():
        unseen = listing(quote(names[at]) for at in np.flatnonzero(dataset.counts == 0))
        raise DataError(f"no step is labelled {unseen}, so there is nothing to learn it from")
    if np.median(dataset.counts) == 1 and len(names) > 10:
        warnings.warn("most labels come up only once; is that the right column?", stacklevel=3)
    if len(names) == 1:
        raise DataError(f"every step is labelled {quote(names[0])}; it takes two states or more")
    each = listing(f"{name} ({n:,})" for name, n in zip(names, dataset.counts, strict=True))
    report(f"{len(dataset.labelled):,} labelled steps: {each}")
    return names, dataset


def _count_transitions(
    spec: ModelSpec, dataset: TrainingSet, smoothing: float
) -> TransitionCounts | None:
    """A classifier has none."""
    if spec.transition is None:
        return None
    counts = TransitionCounts(dataset, spec.actions, smoothing)
    if dataset.episodic and not counts.identity:
        warnings.warn("the state does change, so T is counted, not identity", stacklevel=3)
    elif not (dataset.episodic or counts.count):
        warnings.warn("no two steps in a row have labels, so T says nothing", stacklevel=3)
    return counts


def _plain(
    spec: ModelSpec,
    sensors: Mapping[str, SensorData],
    dataset: TrainingSet,
    counts: TransitionCounts | None,
    report: Report,
) -> Model:
    """The textbook's estimates."""
    report("sensors, each fitted on its own:")
    kinds = {name: each.count(dataset) for name, each in sensors.items()}
    weights = {name: 1.0 if each.weight is None else each.weight for name, each in sensors.items()}
    spec = replace(spec, sensors=_fitted(spec, kinds, weights, report), prior=dataset.prior)
    return Model.of(counts.written_into(spec, counts.tables) if counts else spec)


def _fitted(
    spec: ModelSpec, kinds: Mapping[str, Kind], weights: Mapping[str, float], report: Report
) -> dict[str, Sensor]:
    """The sensors in their own order, with a line on each."""
    sensors = {}
    for name, before in spec.sensors.items():
        kind, weight = kinds[name], weights[name]
        sensors[name] = before.fitted(kind, weight=weight)
        what = "numbers kept" if kind is before.value_type else kind.summary
        why = " kept" if name in spec.fixed_weights else "" if weight else ", as it adds nothing"
        report(f"  {name}: {what}" + f", weight {weight:g}{why}" * (weight != 1))
    return sensors


def _default(
    spec: ModelSpec,
    sensors: Mapping[str, SensorData],
    sample: Sample,
    counts: TransitionCounts | None,
    history: Callable[[ModelSpec], tuple[dict[str, Sensor], Floats]],
    report: Report,
    advance: Advance,
) -> Model:
    """`history` gives sensors to add to the fitted ones, and their held-out evidence."""
    # Sensors that use `last` are fitted after the others, since `classify` goes without them.
    with_past = {
        name: each for name, each in sensors.items() if name in spec.inputs.values.with_past
    }
    present = {name: each for name, each in sensors.items() if name not in with_past}
    classifier = tables.learn(present, sample, Learned.nothing(sample), advance)
    learned = tables.learn(with_past, sample, classifier, advance)
    how = "with their tables fitted together" if classifier.jointly else "each fitted on its own"
    loss = sample.loss(classifier.held_out)
    report(f"sensors, {how} (log-loss on {BLOCKS} held-out blocks {loss:.3f}):")
    kinds = {
        name: kind if kind is spec.sensors[name].value_type else kind.rounded(rounded)
        for name, kind in learned.kinds.items()
    }
    prior = sample.dataset.prior
    spec = replace(
        spec, sensors=_fitted(spec, kinds, learned.weights, report), prior=rounded(prior)
    )

    beliefs = np.exp(sample.log_beliefs(classifier.held_out)).T
    if counts and sample.dataset.in_time_order:
        tuner = Tuner(sample, counts, learned.held_out, classifier.held_out)
        added, evidence = history(spec)
        advance()
        if added:
            both = learned.held_out + evidence
            rival = Tuner(sample, counts, both, both / 2)
            if _history_helps(rival, tuner, sample):
                report(f"history: of {listing(str(each.value) for each in added.values())}")
                spec, tuner = replace(spec, sensors={**spec.sensors, **added}), rival
            else:
                report("history: none, as it did not help on held-out steps")
        weight, forget = tuner.best.evidence_weight, tuner.best.forget
        report(
            f"transition: as counted, with evidence_weight {weight:g} and forget {forget:g} "
            f"(the filter's held-out log-loss {tuner.best.loss:.3f})"
        )
        spec = counts.written_into(spec, list(map(rounded, counts.tables)))
        spec = replace(spec, evidence_weight=weight, forget=forget)
        beliefs = tuner.beliefs(weight, forget)
    elif counts:
        report(
            "transition: the prior in every row, as the data seems sorted by label; "
            "if it is in order of time, give --period"
        )
        rows = rounded(np.tile(prior, (len(prior), 1)))
        spec = counts.written_into(spec, [rows] * len(counts.tables))
    model = Model.of(spec)
    for line in _never_reached(model, beliefs):
        report(line)
    return model


def _history_helps(with_it: Tuner, without: Tuner, sample: Sample) -> bool:
    """Where errors last, held-out steps flatter the tables, and averaging pays on another day.

    So there history stays unless they are clearly against it. For objects it is slow, and has
    to earn its place.
    """
    leeway = 0.0 if sample.dataset.tracked else _HISTORY_LEEWAY * without.autocorrelation
    return with_it.best.cost < (1 - _HISTORY_GAIN + leeway) * without.best.cost - sample.margin


def _never_reached(model: Model, beliefs: Floats) -> Iterator[str]:
    """A line on the states and the decisions that held-out beliefs, steps × states, never name."""
    if len(never := np.setdiff1d(range(len(model.states)), beliefs.argmax(axis=1))):
        states = listing(model.states[each] for each in never)
        yield (
            f"never the likeliest state on held-out steps: {states}; "
            "to catch that, add examples, another sensor, or a decision with a low 'enter'"
        )
    for name, decision in model.decisions.items():
        if (highest := beliefs[:, decision.states].sum(axis=1).max()) < decision.enter:
            yield (
                f"{name} never reached 'enter', {decision.enter:g}, on held-out steps: "
                f"its total was at most {highest:.3g}"
            )


@contextmanager
def _progress(shown: bool) -> Iterator[Advance]:
    if not shown:
        yield lambda: None
        return
    from tqdm import tqdm

    # The stages differ too much, in number and in length, for a forecast.
    with tqdm(desc="fitting", bar_format="{desc}: stage {n}, {elapsed}", leave=False) as bar:
        yield bar.update
