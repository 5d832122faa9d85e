"""`fit --clusters`: data with no labels -> a model whose states are still to be named.

Baum-Welch finds the best model near its start, so most of the work is in choosing that start.
Six are drawn as in k-means++, from single steps and from windows of steps, and compete on a
sample of the data. Then two of the winner's states are merged and another is split, for as long
as that helps. The result is improved on all the data, and each of its states is described.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, cycle, islice
from typing import Any

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.errors import DataError, ModelError, within
from bayes_filter.inference.numerics import TINY
from bayes_filter.learning import em, skeleton, vectors
from bayes_filter.learning.counts import rounded
from bayes_filter.learning.dataset import TrainingSet
from bayes_filter.learning.skeleton import Report
from bayes_filter.learning.stacked_gaussians import StackedGaussians, sufficient_statistics
from bayes_filter.model.channels import BaseSensor, Sensor
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Column, Readings, set_aside
from bayes_filter.model.spec import ModelSpec
from bayes_filter.names import Labels
from bayes_filter.offline.options import Options
from bayes_filter.offline.recordings import listed
from bayes_filter.sensors import (
    NUMBERS,
    BeliefWeights,
    Binned,
    Categorical,
    Gaussian,
    Kind,
    Tabular,
)
from bayes_filter.sensors.gaussian import NARROWEST

MAX_CLUSTERS = 100
MAX_FEATURES = 200_000_000  # sampled steps × (one for each number, value or bin)
TOLERANCE = 1e-4  # nats per step
_LABEL_COLUMNS = ("label", "state")
_BINS = 8
_STACKED = "all the Gaussians, stacked"  # the sensor that EM sees in their place


def cluster(
    data: Any,
    count: int,
    *,
    sensors: Sequence[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    id: str | None = None,
    start: Model | str | os.PathLike[str] | None = None,
    period: float | None = None,
    seed: int = 0,
    iterations: int = em.ITERATIONS,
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
        id: The column that names each row's tracked object. The model then has `objects`.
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
    spec = _spec(listed(data)[0], start, sensors, id, options, say)
    spec = skeleton.overruled(spec, kinds or {}, period, id).without_numbers()
    spec, recordings = skeleton.read(data, spec, options, say)
    sequences = list(chain(*recordings))
    steps = sum(each.count for each in sequences)
    if steps < 2 * count:
        raise DataError(f"{steps:,} step(s) are too few to find {count} states in")
    dataset = TrainingSet(sequences, np.full(steps, -1), count)
    if start is None:
        spec = skeleton.without_ignored_columns(
            spec, dataset, say, [*(sensors or ()), *(kinds or ())]
        )

    # The search sees each number `tamed`, and the final sensors are fitted to it as it `came`.
    blanks, came, tamed = {}, {}, {}
    for name, sensor in spec.sensors.items():
        blanks[name], came[name] = _blank(name, sensor, dataset)
        tamed[name] = came[name]
        if isinstance(blanks[name], Gaussian):
            came[name], tamed[name] = _without_glitches(name, came[name])
            blanks[name] = Gaussian.blank(count, tamed[name].values)
    best = _best_start(spec, blanks, tamed, dataset, np.random.default_rng(seed))
    model, expected = _on_all_the_data(spec, best, tamed, dataset, iterations, tolerance)

    beliefs = np.concatenate(expected.beliefs).T
    order = (-beliefs.sum(axis=1)).argsort(kind="stable")
    beliefs = beliefs[order]
    fitted = {
        name: sensor.fitted(_fitted(blanks[name], came[name], tamed[name], beliefs))
        for name, sensor in spec.sensors.items()
    }
    model = _reordered(model, order).replace(
        sensors=fitted, prior=rounded((beliefs.sum(axis=1) + 1 / count) / (steps + 1))
    )
    if report:
        for line in _summaries(model, came, beliefs.argmax(axis=0)):
            report(line)
    return model


def _spec(
    source: Any,
    start: Model | str | os.PathLike[str] | None,
    sensors: Sequence[str] | None,
    id_column: str | None,
    options: Options,
    say: Report,
) -> ModelSpec:
    if start is None:
        spec = skeleton.spec_of_table(source, (), sensors, id_column, options)
        labels = [] if sensors else [n for n in spec.sensors if n.lower() in _LABEL_COLUMNS]
        if labels and len(labels) < len(spec.sensors):
            say(f"left out {', '.join(labels)}: it looks like the label")
            return spec.only([name for name in spec.sensors if name not in labels])
        return spec
    spec = skeleton.read_spec(start)
    spec = spec.only(sensors) if sensors else spec
    named = [
        name
        for name, sensor in spec.sensors.items()
        if isinstance(sensor, Sensor) and not sensor.kind.has_numbers
    ]
    if named or spec.decisions:
        what = f"the sensor {named[0]!r}" if named else "'decisions'"
        raise ModelError(
            f"{what} would speak of states that are still to be found; "
            "leave that out, and add it once you have named them"
        )
    return vectors.with_elements(spec, source, options)


def _blank(name: str, sensor: BaseSensor, dataset: TrainingSet) -> tuple[Kind, Column]:
    """A sensor's kind, which as yet tells nothing, and its readings."""
    column, wanted = dataset.column(name), sensor.without_numbers()
    if not len(column.values):
        raise DataError(f"{name}: the data has no reading of it")
    kind = wanted.becomes or skeleton.kind_for(sensor, column.values, codes=True)
    settings = dict(wanted.settings)
    if kind is None or kind in (Gaussian, Binned):
        column = skeleton.encoded(name, Gaussian.blank(1) if kind is Gaussian else NUMBERS, column)
        if not len(finite := column.values[np.isfinite(column.values)]):
            raise DataError(f"{name}: none of its readings is a finite number")
        if kind is Binned or (kind is None and skeleton.may_be_infinite(sensor, column.values)):
            return Binned.blank(dataset.size, settings.get("bins") or _edges(finite)), column
        return Gaussian.blank(dataset.size), column
    if kind is Categorical and "values" not in settings:
        settings["values"] = skeleton.category_names(name, sensor, column.values)
    blank = kind.blank(dataset.size, **settings)
    return blank, skeleton.encoded(name, blank, column)


def _edges(finite: Floats) -> list[float]:
    """Bins that are equally full, and one above them all, where a ranger's infinities fall."""
    above = finite.max() + (np.ptp(finite) or 1.0) / 10
    edges = [*np.quantile(finite, np.arange(1, _BINS) / _BINS), above]
    return sorted({float(f"{edge:.6g}") for edge in edges})


# Outliers

_FENCE = 3  # a reading is an outlier this many times the usual range away from that range
_LONGEST_GLITCH = 20  # readings in a row; more may be a state


def _without_glitches(name: str, column: Column) -> tuple[Column, Column]:
    """A number's readings without the brief outliers; and those with the rest drawn in.

    Either sort would set the scale of a Gaussian, and so hide all that is smaller.
    """
    values = column.values
    # Among the distinct values, a placeholder such as 65535 is one, and so is a standstill's 0.
    (low, high), (lower, higher) = _usual_range(np.sort(values)), _usual_range(np.unique(values))
    low, high = sorted([min(low, lower), max(high, higher)])
    margin = _FENCE * (high - low)
    fenced = values.clip(low - margin, high + margin)
    outliers = fenced != values
    runs = np.diff(outliers, prepend=outliers[0]).cumsum()
    glitches = outliers & (np.bincount(runs)[runs] <= _LONGEST_GLITCH)
    if glitches.any():
        usual = f"most are from {low:g} to {high:g}"
        problem = f"{values[glitches][0]:g} looks like a glitch, as {usual}"
        set_aside(name, int(glitches.sum()), problem)
    excess = values - fenced
    if margin:
        excess = np.sign(excess) * margin * np.log1p(abs(excess) / margin)
    return column.only(~glitches), Column(fenced + excess, column.at()).only(~glitches)


def _usual_range(ordered: Floats) -> tuple[float, float]:
    """Without the outer twentieth at each end, and at least one. Of two, they cross over."""
    outer = min(max(1, len(ordered) // 20), len(ordered) - 1)
    return float(ordered[outer]), float(ordered[-1 - outer])


# The search for a start

_STARTS = 6
_WINDOWS = (1, 8, 32)  # steps that are taken together when a start is drawn
_MOST_SPLITS = 12  # that are tried for each merge
_SAMPLE = 1500  # steps that the starts compete on, or a tenth of the data if that is more
_PIECE = 32  # steps in a row
_CLEAR_GAIN = 0.003  # nats per step

Candidate = tuple[Model, em.Expectation]


def _best_start(
    spec: ModelSpec,
    blanks: Mapping[str, Kind],
    columns: Mapping[str, Column],
    dataset: TrainingSet,
    random: np.random.Generator,
) -> Model:
    """A model that knows nothing of actions or gaps. Only numbers and symbols steer the search."""
    count = dataset.size
    sensors = {name: Sensor(blanks[name], weight=spec.sensors[name].weight) for name in blanks}
    if not (steering := _steering(sensors, columns)):
        raise DataError("no sensor's numbers or symbols vary, so there are no states to find")
    sampled = _sample(steering, columns, len(dataset.states), count)
    sample = Readings(sampled.count, _stacked(steering, sampled.columns, sampled.count))
    if weights := [sensors[n].weight for n, kind in steering.items() if isinstance(kind, Gaussian)]:
        shape = count, len(weights)
        kind = StackedGaussians(np.zeros(shape), np.ones(shape), np.array(weights))
        sensors[_STACKED] = Sensor(kind)
    blank = Model(count, sensors, transition=0.8 * np.eye(count) + 0.2 / count)

    def race(starts: Iterator[Floats]) -> Candidate:
        """Improve them all, then the likeliest few, and then the best."""
        models = [_from_beliefs(blank, sample, beliefs) for beliefs in starts]
        for kept in 1 + len(models) // 4, 1, 1:
            found = [em.baum_welch(model, [sample], iterations=2)[:2] for model in models]
            found.sort(key=lambda each: -each[1].log_likelihood)
            models = [model for model, _ in found[:kept]]
        return found[0]

    windows = [width for width in _WINDOWS if width == 1 or 4 * count * width <= sample.count]
    points = {width: _points(steering, sampled, width) for width in windows}
    best = race(
        np.eye(count)[_k_means_seeds(points[width], count, random).repeat(width)[: sample.count]]
        for width in islice(cycle(windows), _STARTS)
    )
    # Two states may have settled on one cluster, while another has two to itself.
    for _ in range(count - 2):
        rival = race(_merged_and_split(best, sample, points[1], random))
        gain = (rival[1].log_likelihood - best[1].log_likelihood) / sample.count
        best = rival if gain > 0 else best
        if gain < _CLEAR_GAIN:
            break
    return best[0]


def _steering(sensors: Mapping[str, Sensor], columns: Mapping[str, Column]) -> dict[str, Kind]:
    """The kinds of the sensors that have a weight, and numbers or symbols that vary."""
    kinds = {}
    for name, column in columns.items():
        kind = sensors[name].kind
        has_points = isinstance(kind, Gaussian | Tabular) and len(column.values)
        if sensors[name].weight and has_points and np.ptp(kind.column(column.values)):
            kinds[name] = kind
    return kinds


def _stacked(
    steering: Mapping[str, Kind], columns: Mapping[str, Column], steps: int
) -> dict[str, Column]:
    """The columns, with one in place of those of all the Gaussians that steer."""
    gaussians = {n: (k, columns[n]) for n, k in steering.items() if isinstance(k, Gaussian)}
    stacked = {name: column for name, column in columns.items() if name not in gaussians}
    if gaussians:
        stacked[_STACKED] = Column(sufficient_statistics(list(gaussians.values()), steps))
    return stacked


def _sample(
    kinds: Mapping[str, Kind], columns: Mapping[str, Column], steps: int, states: int
) -> Readings:
    """Short pieces from all over the data, laid end to end.

    Those with the most extreme numbers are among them, or a rare state could be missed.
    """
    wanted, chosen = max(_SAMPLE, 200 * states, steps // 10), np.ones(steps, bool)
    if steps > 1.5 * wanted:
        squares = np.zeros(-(-steps // _PIECE))
        for name, kind in kinds.items():
            if isinstance(kind, Gaussian):
                scores = (columns[name].values - kind.mean[0]) / kind.std[0]
                squares += np.bincount(columns[name].at() // _PIECE, scores**2, len(squares))
        even = np.linspace(0, len(squares) - 1, wanted // _PIECE).astype(np.int64)
        chosen = np.isin(np.arange(steps) // _PIECE, [*even, *squares.argsort(kind="stable")[-2:]])
    places, sampled = chosen.cumsum() - 1, {}
    for name in kinds:
        own = columns[name].only(chosen[columns[name].at()])
        sampled[name] = Column(own.values, places[own.at()])
    return Readings(int(chosen.sum()), sampled)


def _points(kinds: Mapping[str, Kind], sample: Readings, width: int) -> Floats:
    """Windows × features: each number's mean and std in standard units, and each table's shares."""
    count = -(-sample.count // width)
    sizes = [len(kind.values) if isinstance(kind, Tabular) else 1 for kind in kinds.values()]
    within(count * sum(sizes), MAX_FEATURES, "numbers to cluster")
    features = []
    for (name, kind), size in zip(kinds.items(), sizes, strict=True):
        values, windows = sample.columns[name].values, sample.columns[name].at() // width
        if isinstance(kind, Gaussian):
            scores = (values - kind.mean[0]) / kind.std[0]
            readings = np.maximum(np.bincount(windows, minlength=count), 1)
            mean, square = (np.bincount(windows, scores**n, count) / readings for n in (1, 2))
            features += [mean, np.sqrt(np.maximum(square - mean**2, 0))]
        else:
            cells = np.bincount(kind.column(values) * count + windows, minlength=size * count)
            features += list(np.sqrt(cells / width).reshape(size, count))
    return np.column_stack(features)


def _k_means_seeds(points: Floats, count: int, random: np.random.Generator) -> Ints:
    """For each point, the nearest of `count` that lie far apart, drawn as in greedy k-means++."""
    norms = np.einsum("ij,ij->i", points, points)
    distances, nearest = np.full(len(points), 1e100), np.zeros(len(points), np.int64)
    for seed in range(count):
        shares_so_far = distances.cumsum()
        drawn = shares_so_far.searchsorted(random.random(3 if seed else 1) * shares_so_far[-1])
        tried = np.maximum(norms[drawn, None] - 2 * points[drawn] @ points.T + norms, 0)
        best = tried[np.minimum(tried, distances).sum(axis=1).argmin()]
        nearest[best < distances] = seed
        distances = np.minimum(best, distances)
    return nearest


def _merged_and_split(
    candidate: Candidate, sample: Readings, points: Floats, random: np.random.Generator
) -> Iterator[Floats]:
    """Beliefs with the two most alike states merged, and the spare one splitting each other."""
    evidence, merged = candidate[0].evidence(sample), candidate[1].beliefs[0].copy()
    scores = evidence.logs[:, evidence.columns] @ merged  # of j's steps under state i
    losses = scores.diagonal() - scores + np.diag(np.full(len(scores), np.inf))
    kept, spare = np.unravel_index(losses.argmin(), losses.shape)
    merged[:, kept] += merged[:, spare]
    others = np.setdiff1d(range(len(scores)), [kept, spare])
    for state in random.permutation(others)[:_MOST_SPLITS]:
        own = merged[:, state] + 1e-12
        offsets = points - own @ points / own.sum()
        along = random.normal(size=len(points))
        for _ in range(4):  # turns towards the direction in which its steps vary most
            along = offsets @ ((along * own) @ offsets)
            along /= abs(along).max() or 1.0
        beliefs = merged.copy()
        beliefs[:, state], beliefs[:, spare] = own * (along > 0), own * (along <= 0)
        yield beliefs


def _from_beliefs(blank: Model, sample: Readings, beliefs: Floats) -> Model:
    """`beliefs` are steps × states. Each state gets a little of every step, so none collapses."""
    expected = em.Expectation(0.0, [beliefs + 0.1 / sample.count], {})
    return em.m_step(blank, [sample], expected, floored=True)


# From the start to the model


def _on_all_the_data(
    spec: ModelSpec,
    start: Model,
    columns: Mapping[str, Column],
    dataset: TrainingSet,
    iterations: int,
    tolerance: float,
) -> Candidate:
    """Baum-Welch, now with the sequences' own gaps and actions. Each action starts with T."""
    transition, actions = 0.99 * start.transition + 0.01 / dataset.size, spec.actions
    sensors = {name: each.fitted(start.sensors[name].kind) for name, each in spec.sensors.items()}
    columns = _stacked(_steering(sensors, columns), columns, len(dataset.states))
    if actions:
        taken = dataset.column(ACTION)
        values = actions.values or skeleton.category_names(ACTION, actions, taken.values)
        actions = replace(actions, values=values, transitions=dict.fromkeys(values, transition))
        columns = {**columns, ACTION: skeleton.encoded(ACTION, actions.value_type, taken)}
    whole = replace(
        spec,
        states=Labels(f"state_{place}" for place in range(dataset.size)),
        sensors={**start.sensors, **sensors},
        prior=None,
        transition=transition,
        actions=actions,
        evidence_weight=1.0,
        forget=0.0,
    )
    sequences = []
    for first, each in zip(dataset.starts, dataset.sequences, strict=True):
        own = {}
        for name, column in columns.items():
            if column.steps is None:
                own[name] = Column(column.values[first : first + each.count])
            else:
                during = slice(*column.steps.searchsorted([first, first + each.count]))
                own[name] = Column(column.values[during], column.steps[during] - first)
        sequences.append(replace(each, columns=own))
    return em.baum_welch(Model.of(whole), sequences, iterations, tolerance)[:2]


def _reordered(model: Model, order: Ints) -> Model:
    """With its transitions' states in this order, and rounded."""

    def reordered(transition: Floats) -> Floats:
        return rounded(transition[np.ix_(order, order)])

    actions = model.actions
    if actions:
        tables = {name: reordered(each) for name, each in actions.transitions.items()}
        actions = replace(actions, transitions=tables)
    return model.replace(transition=reordered(model.transition), actions=actions)


def _fitted(blank: Kind, came: Column, tamed: Column, beliefs: Floats) -> Kind:
    """`beliefs` are states × steps."""
    weights = BeliefWeights(beliefs.take(came.at(), axis=1))
    if isinstance(blank, Tabular):
        table = blank.fit(came.values, weights, smoothing=1 / len(blank.values))
        return table.with_likelihood(rounded(table.likelihood))
    if not isinstance(blank, Gaussian) or not np.ptp(came.values):
        return blank.fit(came.values, weights)

    # A sensor that drifts, such as a temperature, says less than its thousands of readings
    # suggest. A state could look narrow in it by luck, and be ruled out on a warmer day. So with
    # n independent readings, a state's std is at least 1 / (1 + n) of the sensor's.
    unit, shares = blank.std[0], weights.totals / weights.totals.sum()
    variance = shares @ (blank.fit(tamed.values, weights, floor=NARROWEST**2).std / unit) ** 2
    # With autocorrelation r, n readings are worth about n (1 - r) / 2 independent ones.
    independent = shares * np.square(np.diff(tamed.values / unit)).sum() / (4 * variance)
    kind = blank.fit(came.values, weights, floor=TINY)
    least = unit * np.maximum(1 / (1 + independent), NARROWEST)
    return Gaussian(kind.mean, np.maximum(kind.std, least))


# The report

_MOST_TRAITS = 3
_NOTABLE = 0.05  # nats between a state's readings and the others'
_SILENT = 0.1  # of a sensor's rate of readings elsewhere

Trait = tuple[float, str]  # how far it sets a state apart, as a Bhattacharyya distance; in words


def _summaries(model: Model, columns: Mapping[str, Column], states: Ints) -> Iterator[str]:
    """Each state's share of the steps, its dwell time, and what sets it apart.

    `states` holds each step's likeliest, so only readings that were made in a state describe it.
    """
    for state, name in enumerate(model.states):
        if not (inside := states == state).any():
            yield f"{name}: no step is in it, so ask for fewer"
            continue
        traits = [
            trait
            for sensor, column in columns.items()
            for trait in _traits(sensor, model.sensors[sensor].kind, column, inside)
        ]
        telling = [words for nats, words in sorted(traits, reverse=True) if nats > _NOTABLE]
        apart = "; ".join(telling[:_MOST_TRAITS]) or "no reading sets it apart"
        share = f"{inside.mean():.0%}" if inside.mean() >= 0.01 else "under 1%"
        yield f"{name}: {share} of the steps, lasts about {_dwell(model, state)}; {apart}"


def _dwell(model: Model, state: int) -> str:
    steps = 1 / max(1 - model.transition[state, state], 1e-12)
    length, unit = (steps * model.period, "s") if model.period else (steps, "steps")
    return f"{float(f'{length:.2g}'):,g} {unit}"


def _traits(name: str, kind: Kind, column: Column, inside: Bools) -> Iterator[Trait]:
    """How a sensor's readings in the steps `inside` a state differ from those elsewhere."""
    here, elsewhere = column.values[inside[column.at()]], column.values[~inside[column.at()]]
    rate, other_rate = len(here) / inside.sum(), len(elsewhere) / max((~inside).sum(), 1)
    if rate < _SILENT * other_rate:  # the few that it has are from the steps around a change
        yield 2 * _NOTABLE, f"{name} is silent"
    elif other_rate <= _SILENT * rate:
        return  # there is nothing to compare it with
    elif isinstance(kind, Categorical):
        shares = [np.bincount(v, minlength=len(kind.values)) / len(v) for v in (here, elsewhere)]
        yield _symbol_trait(name, kind.values, *shares)
    elif here.dtype == float and here.ndim == 1:
        finite = [each[np.isfinite(each)] for each in (here, elsewhere)]
        if 2 * len(finite[0]) < len(here) or not len(finite[1]):
            shares = [
                np.array([np.isneginf(v).mean(), np.isfinite(v).mean(), np.isposinf(v).mean()])
                for v in (here, elsewhere)
            ]
            yield _symbol_trait(name, ["-inf", "finite", "inf"], *shares)
        else:
            yield _number_trait(name, *finite)


def _symbol_trait(name: str, symbols: Sequence[str], here: Floats, elsewhere: Floats) -> Trait:
    """From each symbol's share of the readings."""
    most = int((here - elsewhere).argmax())
    nats = -math.log(max(np.sqrt(here * elsewhere).sum(), TINY))
    return nats, f"{name} is {symbols[most]} {here[most]:.0%} (elsewhere {elsewhere[most]:.0%})"


def _number_trait(name: str, here: Floats, elsewhere: Floats) -> Trait:
    unit = max(abs(here).max(), abs(elsewhere).max()) or 1.0
    mean = np.array([(each / unit).mean() for each in (here, elsewhere)])
    variance = np.array([(each / unit).var() for each in (here, elsewhere)])
    # The two parts of the Bhattacharyya distance between Gaussians.
    by_mean = (mean[0] - mean[1]) ** 2 / (4 * variance.sum() + 1e-20)
    floored = variance + 1e-2 * variance.max() + 1e-20
    by_spread = np.log(floored.mean() / np.sqrt(floored).prod()) / 2
    if by_mean >= min(by_spread, 2 * _NOTABLE):
        word = "high" if mean[0] > mean[1] else "low"
    else:
        word = "varied" if variance[0] > variance[1] else "steady"
    own, others = map(_figure, mean * unit, np.sqrt(variance) * unit)
    return by_mean + by_spread, f"{name} {word}, {own} (elsewhere {others})"


def _figure(mean: float, std: float) -> str:
    """With the digits that the spread makes worth reading."""
    decimals = 1 - math.floor(math.log10(max(std, abs(mean) * 1e-6, 1e-12)))
    return f"{round(mean, decimals) + 0.0:.8g} ± {round(std, decimals):g}"
