"""`fit --clusters`: data with no labels -> a model whose states are still to be named."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import DataError, ModelError, SetAsideWarning, within
from bayes_filter.learning import baum_welch, columns, drift, sensor_kinds, sources, vectors
from bayes_filter.learning.columns import Report
from bayes_filter.learning.estimators import rounded
from bayes_filter.learning.outline import read_outline, with_kinds, with_period
from bayes_filter.learning.portraits import portraits
from bayes_filter.learning.segmenting import LEAST_VARIANCE, Statistics, segment
from bayes_filter.learning.training_set import TrainingSet
from bayes_filter.model.description import Description
from bayes_filter.model.inputs import ACTION, Actions, Sensor
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Column, Readings
from bayes_filter.names import Labels
from bayes_filter.recordings import Options
from bayes_filter.sensors import (
    NUMBERS,
    BeliefWeights,
    Binned,
    Categorical,
    Gaussian,
    Kind,
    Tabular,
    Unfitted,
)

MAX_CLUSTERS = 100
MAX_STATISTICS = 200_000_000  # steps × (3 for each number, and 1 for each value or bin)
TOLERANCE = 1e-4  # nats per step
_LABEL_COLUMNS = ("label", "state")
_BINS = 8


def cluster(
    data: Any,
    count: int,
    *,
    sensors: Sequence[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    start: Model | str | os.PathLike[str] | None = None,
    period: float | None = None,
    seed: int = 0,
    iterations: int = baum_welch.ITERATIONS,
    tolerance: float = TOLERANCE,
    options: Options | None = None,
    report: Report | None = None,
) -> Model:
    """Find states in data that has no labels. They are `state_0` on, the commonest first.

    Args:
        data: A mapping of columns, a DataFrame, or the path of a table or a bag; or a list of
            those. Rows must be in order of time.
        count: How many states to find.
        sensors: The columns to use. By default, all that have no other use.
        kinds: A kind's name by sensor. By default, numbers are Gaussian.
        start: A skeleton or a model, whose settings are kept but not its states or numbers.
        period: The seconds in a step.
        seed: The same seed and data give the same model.
        iterations: The most steps of Baum-Welch to take from the best start.
        tolerance: Stop once a step changes the fit by less than this, in nats per step of data.
        options: How to read files.
        report: Is told of any columns left out, and then of each state, a line at a time.
    """
    if count < 2:
        raise ModelError(f"it takes two clusters or more, not {count}")
    within(count, MAX_CLUSTERS, "clusters")
    options, say = options or Options(), report or (lambda _: None)
    outline = _outline(sources.listed(data)[0], start, sensors, options, say)
    outline = with_period(with_kinds(outline, kinds or {}), period).without_numbers()
    sequences = sources.read(data, outline.inputs, options)
    steps = sum(each.count for each in sequences)
    if steps < 2 * count:
        raise DataError(f"{steps:,} step(s) are too few to find {count} states in")
    examples = TrainingSet(sequences, np.full(steps, -1), count)
    if start is None:
        outline = columns.without_strays(outline, examples, say, [*(sensors or ()), *(kinds or ())])

    blanks = {name: _blank(name, sensor, examples) for name, sensor in outline.sensors.items()}
    statistics = _statistics(outline.sensors, blanks, examples)
    found = segment(statistics, count, np.random.default_rng(seed), iterations, tolerance)
    order = (-found.beliefs.sum(axis=0)).argsort(kind="stable")
    beliefs, transition = found.beliefs.T[order], rounded(found.transition[np.ix_(order, order)])
    model = Model.of(
        replace(
            outline,
            states=Labels(f"state_{place}" for place in range(count)),
            sensors={
                name: replace(outline.sensors[name], kind=_fitted(kind, column, beliefs))
                for name, (kind, column) in blanks.items()
            },
            prior=rounded((beliefs.sum(axis=1) + 1 / count) / (steps + 1)),
            transition=transition,
            actions=outline.actions and _actions(outline.actions, examples, transition),
            evidence_weight=1.0,
            forget=0.0,
        )
    )
    if model.actions or any(each.spans is not None and each.spans.max() > 1 for each in sequences):
        # The search knew of neither actions nor the length of gaps.
        encoded = [_encoded(model, each) for each in sequences]
        model = baum_welch.em(model, encoded, iterations=iterations, tolerance=tolerance)[0]
    heard = {name: column for name, (_, column) in blanks.items()}
    model = model.with_numbers(_widened(model, heard, beliefs), {})
    if report:
        for line in portraits(model, heard, beliefs):
            report(line)
    return model


def _outline(
    source: Any, start: Any, sensors: Sequence[str] | None, options: Options, say: Report
) -> Description:
    if start is None:
        outline = columns.outline_of_table(source, (), sensors, options)
        truths = [] if sensors else [n for n in outline.sensors if n.lower() in _LABEL_COLUMNS]
        if truths and len(truths) < len(outline.sensors):
            say(f"left out {', '.join(truths)}: it looks like the label")
            return outline.only([name for name in outline.sensors if name not in truths])
        return outline
    outline = read_outline(start)
    outline = outline.only(sensors) if sensors else outline
    named = [name for name, sensor in outline.sensors.items() if not sensor.kind.has_numbers]
    if named or outline.decisions:
        what = f"the sensor {named[0]!r}" if named else "'decisions'"
        raise ModelError(
            f"{what} would speak of states that are still to be found; "
            "leave that out, and add it once you have named them"
        )
    return vectors.with_elements(outline, source, options)


def _blank(name: str, sensor: Sensor, examples: TrainingSet) -> tuple[Kind, Column]:
    """A sensor's kind, which as yet tells nothing, and its readings."""
    column, wanted = examples.column(name), Unfitted.like(sensor.kind)
    if not len(column.values):
        raise DataError(f"{name}: the data has no reading of it")
    kind, settings = wanted.becomes or sensor_kinds.kind_for(sensor, column.values), wanted.settings
    if kind is None or kind in (Gaussian, Binned):
        column = sensor_kinds.encoded(
            name, Gaussian.blank(1) if kind is Gaussian else NUMBERS, column
        )
        if not len(finite := column.values[np.isfinite(column.values)]):
            raise DataError(f"{name}: none of its readings is a finite number")
        if kind is not Binned and len(finite) == len(column.values):
            return Gaussian.blank(examples.size, finite), column
        return Binned.blank(examples.size, settings.get("bins") or _edges(finite)), column
    if kind is Categorical and "values" not in settings:
        settings["values"] = sensor_kinds.category_names(name, column.values)
    blank = kind.blank(examples.size, **settings)
    return blank, sensor_kinds.encoded(name, blank, column)


def _edges(finite: Floats) -> list[float]:
    """Bins that are equally full, and one above them all, where a ranger's infinities fall."""
    above = finite.max() + (np.ptp(finite) or 1.0) / 10
    edges = [*np.quantile(finite, np.arange(1, _BINS) / _BINS), above]
    return sorted({float(f"{edge:.6g}") for edge in edges})


def _statistics(
    sensors: Mapping[str, Sensor], blanks: Mapping[str, tuple[Kind, Column]], examples: TrainingSet
) -> Statistics:
    """Of the Gaussians and the tables that vary. Other kinds are fitted to what those find."""
    numbers, tables = [], []
    for name, (kind, column) in blanks.items():
        weight = sensors[name].weight
        if weight and isinstance(kind, Gaussian) and np.ptp(column.values):
            numbers.append((column, weight))
        elif weight and isinstance(kind, Tabular) and len(column.values):
            cells = replace(column, values=kind.column(column.values))
            tables += [(cells, weight, len(kind.values))] if np.ptp(cells.values) else []
    if not (numbers or tables):
        raise DataError("no sensor's numbers or symbols vary, so there are no states to find")
    width = 3 * len(numbers) + sum(each[2] for each in tables)
    within(len(examples.states) * width, MAX_STATISTICS, "statistics to cluster")
    afresh = np.zeros(len(examples.states), bool)
    afresh[examples.starts] = True
    return Statistics.of(numbers, tables, afresh)


def _fitted(blank: Kind, column: Column, beliefs: Floats) -> Kind:
    weights = BeliefWeights(beliefs.take(column.at(), axis=1))
    if isinstance(blank, Tabular):
        table = blank.fit(column.values, weights, smoothing=1 / len(blank.values))
        return table.with_likelihood(rounded(table.likelihood))
    if isinstance(blank, Gaussian):
        return blank.fit(column.values, weights, floor=LEAST_VARIANCE)
    return blank.fit(column.values, weights)


def _widened(model: Model, heard: Mapping[str, Column], beliefs: Floats) -> dict[str, Kind]:
    """The Gaussians, allowing for drift as the search did."""
    kinds: dict[str, Kind] = {}
    for name, column in heard.items():
        if isinstance(kind := model.sensors[name].kind, Gaussian) and np.ptp(column.values):
            unit = Gaussian.blank(1, column.values).std
            counts = beliefs.take(column.at(), axis=1).sum(axis=1)
            movement = drift.movement(drift.standardised(column.values))
            variances = drift.widened((kind.std / unit) ** 2, counts, movement)
            kinds[name] = Gaussian(kind.mean, np.sqrt(variances) * unit)
    return kinds


def _actions(actions: Actions, examples: TrainingSet, transition: Floats) -> Actions:
    """Each starts with the default T."""
    values = actions.values or sensor_kinds.category_names(ACTION, examples.column(ACTION).values)
    actions = actions.with_values(values)
    return actions.with_transitions(dict.fromkeys(range(len(values)), transition))


def _encoded(model: Model, readings: Readings) -> Readings:
    """Readings that were taken as they came, as the model's kinds encode them."""
    kinds = {name: sensor.kind for name, sensor in model.sensors.items()}
    kinds |= {ACTION: model.actions.kind} if model.actions else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SetAsideWarning)  # they were all given the first time
        encoded = {
            name: sensor_kinds.encoded(name, kinds[name], column)
            for name, column in readings.columns.items()
            if name in kinds
        }
    return replace(readings, columns=encoded)
