"""`fit --clusters`: data with no labels -> a model whose states are still to be named."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Bools, Floats
from bayes_filter.errors import DataError, ModelError, SetAsideWarning, within
from bayes_filter.inference import sequence
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.numerics import TINY
from bayes_filter.inference.schedule import TransitionSchedule
from bayes_filter.inference.transitions import Dense
from bayes_filter.learning import columns, em, vectors
from bayes_filter.learning import columns as sensor_kinds
from bayes_filter.learning.columns import Report, read_outline, with_kinds, with_period
from bayes_filter.learning.counts import rounded, shares
from bayes_filter.learning.dataset import TrainingSet
from bayes_filter.model.channels import Actions, BaseSensor, Sensor
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Column, Readings
from bayes_filter.model.spec import ModelSpec
from bayes_filter.names import Labels
from bayes_filter.offline import sources
from bayes_filter.offline.options import Options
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

# Thousands of its readings may be worth only a few independent ones. A state that seems narrow
# in those is so by luck, and on another day the sensor would rule it out.


def standardised(values: Floats) -> Floats:
    """With a mean of 0 and a variance of 1. They must not all be the same."""
    scores: Floats = values / abs(values).max()
    scores -= scores.mean()
    scores /= np.sqrt(scores @ scores / len(scores))
    return scores


def movement(scores: Floats) -> float:
    """The sum of the squared changes from each reading to the next."""
    changes = np.diff(scores)
    return float(changes @ changes)


def widened(variances: Floats, counts: Floats, movements: Floats | float) -> Floats:
    """Variances of standardised readings, with no std below 1 / (1 + its independent readings).

    `variances` and `counts` have a row per state, and may have a column per sensor.
    """
    shares = counts / counts.sum(axis=0)
    # With autocorrelation r, n readings are worth about n (1 - r) / 2 independent ones.
    independent = shares * movements / (4 * (shares * variances).sum(axis=0))
    return np.maximum(variances, (1 + independent) ** -2)  # type: ignore[no-any-return]


# The search takes hundreds of steps, so it works on all the sensors at once. Each step's
# readings become one row of statistics. Scoring and refitting are then a matrix product each.


LEAST_VARIANCE = NARROWEST**2  # of a number's own, over all states
_WINDOWS = (1, 8, 32)  # steps that are taken together when a start is drawn
_STARTS = 6
_MOST_SPLITS = 12  # that are tried for each merge
_TRIAL_STEPS = 1500  # the starts compete on this many, or a tenth of the data if that is more
_PIECE = 32  # steps
_CLEAR_GAIN = 0.003  # nats per step


@dataclass(frozen=True)
class Statistics:
    """A row per step. For the numbers: how many readings of each, their sums, and the sums
    of their squares, in standard units. Then for each table, the readings in each column.
    """

    rows: Floats
    numbers: int
    widths: Sequence[int]  # of the tables
    weights: Floats  # for each statistic, its sensor's
    movements: Floats  # of each number, over all the data
    afresh: Bools  # the steps that do not follow on from the one before

    @classmethod
    def of(
        cls,
        numbers: Sequence[tuple[Column, float]],
        tables: Sequence[tuple[Column, float, int]],
        afresh: Bools,
    ) -> Statistics:
        """Each sensor comes with its weight, and each table with its width."""
        steps, count, widths = len(afresh), len(numbers), [width for _, _, width in tables]
        columns = np.empty((3 * count + sum(widths), steps))
        movements = np.empty(count)
        for place, (column, _) in enumerate(numbers):
            scores = standardised(column.values)
            movements[place] = movement(scores)
            for power, each in enumerate([None, scores, scores * scores]):
                columns[power * count + place] = np.bincount(column.at(), each, steps)
        first = 3 * count
        for column, _, width in tables:
            cells = np.bincount(column.values * steps + column.at(), minlength=width * steps)
            columns[first : (first := first + width)] = cells.reshape(width, steps)
        weights = [weight for _, weight in numbers] * 3
        weights += [weight for _, weight, width in tables for _ in range(width)]
        return cls(columns.T, count, widths, np.array(weights), movements, afresh)

    def pieces(self, steps: int) -> Statistics:
        """About this many of the steps, in short pieces from all over the data.

        The pieces with the most extreme numbers are among them, or a rare state could be missed.
        """
        if len(self.rows) <= 1.5 * steps:
            return self
        whole = len(self.rows) // _PIECE
        squares = self.rows[: whole * _PIECE, 2 * self.numbers : 3 * self.numbers].sum(axis=1)
        extreme = squares.reshape(whole, _PIECE).sum(axis=1).argsort(kind="stable")[-2:]
        even = np.linspace(0, whole - 1, steps // _PIECE).astype(np.int64)
        firsts = np.union1d(even, extreme) * _PIECE
        chosen = (firsts[:, None] + np.arange(_PIECE)).ravel()
        afresh = self.afresh[chosen]
        afresh[::_PIECE] = True
        return replace(self, rows=np.asfortranarray(self.rows[chosen]), afresh=afresh)

    def fitted(self, beliefs: Floats) -> Floats:
        """Fit the sensors to beliefs (steps × states). The result, times a step's row, is that
        step's log-likelihood in each state.
        """
        totals = beliefs.T @ self.rows
        count, sums, squares = (totals[:, self.numbers * k :][:, : self.numbers] for k in range(3))
        count = count + 1e-6  # with no readings, a state is like all the data
        mean = sums / count
        variance = np.maximum((squares + 1e-6) / count - mean**2, LEAST_VARIANCE)
        variance = widened(variance, count, self.movements)
        factors = [-(np.log(variance) + mean**2 / variance) / 2, mean / variance, -0.5 / variance]
        first = 3 * self.numbers
        for width in self.widths:
            factors.append(np.log(shares(totals[:, first : (first := first + width)], 1 / width)))
        return np.concatenate(factors, axis=1) * self.weights


class Segmentation(NamedTuple):
    beliefs: Floats  # steps × states
    transition: Floats
    log_likelihood: float = -np.inf  # per step, up to a constant


def segment(
    data: Statistics, states: int, random: np.random.Generator, iterations: int, tolerance: float
) -> Segmentation:
    """The best of several starts, improved until a step changes less than `tolerance` nats."""
    trial = data.pieces(max(_TRIAL_STEPS, 200 * states, len(data.rows) // 10))
    windows = [width for width in _WINDOWS if width == 1 or 4 * states * width <= len(trial.rows)]
    points = {width: _points(trial, width) for width in windows}
    widths = islice(cycle(windows), _STARTS)
    starts = [_start(points[width], width, len(trial.rows), states, random) for width in widths]
    best = _race(starts, trial)
    # Two states may have settled on one cluster, while another has two to itself.
    for _ in range(states - 2):
        rival = _race(list(_regrouped(best, trial, points[1], random)), trial)
        gain = rival.log_likelihood - best.log_likelihood
        best = rival if gain > 0 else best
        if gain < _CLEAR_GAIN:
            break

    best = _improved(best, trial, data)
    for _ in range(iterations - 1):
        before, best = best, _improved(best, data, data)
        if abs(best.log_likelihood - before.log_likelihood) < tolerance:
            break
    return best


def _race(found: list[Segmentation], data: Statistics) -> Segmentation:
    """Improve them all, then the likeliest few, and then the best."""
    for iterations, kept in (2, 1 + len(found) // 4), (2, 1), (2, 1):
        for _ in range(iterations):
            found = [_improved(each, data, data) for each in found]
        found = sorted(found, key=lambda each: -each.log_likelihood)[:kept]
    return found[0]


def _regrouped(
    old: Segmentation, data: Statistics, points: Floats, random: np.random.Generator
) -> Iterator[Segmentation]:
    """Merge the two states that are most alike, and use the spare one to split each other."""
    scores = data.fitted(old.beliefs) @ (data.rows.T @ old.beliefs)  # of j's steps under state i
    losses = scores.diagonal() - scores + np.diag(np.full(len(scores), np.inf))
    heir, spare = np.unravel_index(losses.argmin(), losses.shape)
    merged = old.beliefs.copy()
    merged[:, heir] += merged[:, spare]
    others = np.setdiff1d(range(len(scores)), [heir, spare])
    for state in random.permutation(others)[:_MOST_SPLITS]:
        own = merged[:, state] + 1e-12
        offsets = points - own @ points / own.sum()
        along = random.normal(size=len(points))
        for _ in range(4):  # turns towards the direction in which its steps vary most
            along = offsets @ ((along * own) @ offsets)
            along /= abs(along).max() or 1.0
        beliefs = merged.copy()
        beliefs[:, state], beliefs[:, spare] = own * (along > 0), own * (along <= 0)
        yield _fresh(beliefs)


def _fresh(beliefs: Floats) -> Segmentation:
    """No step is wholly one state's, so a state that has few does not start collapsed."""
    steps, states = beliefs.shape
    return Segmentation(beliefs + 0.1 / steps, 0.8 * np.eye(states) + 0.2 / states)


def _improved(old: Segmentation, source: Statistics, target: Statistics) -> Segmentation:
    """One step of Baum-Welch: fit to the `old` beliefs about `source`, and smooth `target`."""
    states, steps = len(old.transition), len(target.rows)
    evidence = Evidence(source.fitted(old.beliefs) @ target.rows.T, np.arange(steps))
    onward, anywhere = Dense(old.transition), _to_anywhere(states)
    moves = TransitionSchedule([onward, anywhere], target.afresh.astype(np.int64))
    expected = sequence.e_step(Belief(anywhere.matrix[0]), moves, evidence)
    counts = expected.counts.get(onward, np.zeros((2, states**2)))[0].reshape(states, states)
    return Segmentation(
        expected.beliefs, shares(counts, 1 / states), expected.log_likelihood / steps
    )


@cache
def _to_anywhere(states: int) -> Dense:
    return Dense(np.full((states, states), 1 / states))


def _points(data: Statistics, width: int) -> Floats:
    """A point for each window of steps: its numbers' means and spreads, and its tables' shares."""
    firsts = np.arange(0, len(data.rows), width)
    totals = np.add.reduceat(data.rows, firsts) if width > 1 else data.rows
    count, sums, squares, cells = np.split(totals, data.numbers * np.arange(1, 4), axis=1)
    count = np.maximum(count, 1)
    mean = sums / count
    spread = np.sqrt(np.maximum(squares / count - mean**2, 0))
    return np.hstack([mean, spread, np.sqrt(cells / width)])


def _start(
    points: Floats, width: int, steps: int, states: int, random: np.random.Generator
) -> Segmentation:
    """Give each window to the nearest of some that lie far apart, drawn as in greedy k-means++."""
    norms = np.einsum("ij,ij->i", points, points)
    distances, nearest = np.full(len(points), 1e100), np.zeros(len(points), np.int64)
    for state in range(states):
        shares_so_far = distances.cumsum()
        drawn = shares_so_far.searchsorted(random.random(3 if state else 1) * shares_so_far[-1])
        tried = np.maximum(norms[drawn, None] - 2 * points[drawn] @ points.T + norms, 0)
        best = tried[np.minimum(tried, distances).sum(axis=1).argmin()]
        nearest[best < distances] = state
        distances = np.minimum(best, distances)
    return _fresh(np.eye(states)[nearest.repeat(width)[:steps]])


_MOST_TRAITS = 3
_NOTABLE = 0.05  # nats between a state's readings and the others'

Trait = tuple[float, str]  # how far it sets a state apart, in nats, and the words for it


def portraits(model: Model, heard: Mapping[str, Column], beliefs: Floats) -> Iterator[str]:
    """Each state's share of the steps, how long it lasts, and what sets it apart.

    `heard` holds each sensor's readings, and `beliefs` is states × steps.
    """
    for state, name in enumerate(model.states):
        sides = np.array([beliefs[state], np.maximum(1 - beliefs[state], 0)])
        traits = [
            trait
            for sensor, column in heard.items()
            for trait in _traits(sensor, model.sensors[sensor].kind, column, sides)
        ]
        telling = [words for nats, words in sorted(traits, reverse=True) if nats > _NOTABLE]
        apart = "; ".join(telling[:_MOST_TRAITS]) or "no reading sets it apart"
        yield f"{name}: {_percent(sides[0].mean())} of the steps, {_lasts(model, state)}; {apart}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def _lasts(model: Model, state: int) -> str:
    steps = 1 / max(1 - model.transition[state, state], 1e-12)
    length, unit = (steps * model.period, "s") if model.period else (steps, "steps")
    return f"lasts about {float(f'{length:.2g}'):,g} {unit}"


def _traits(name: str, kind: Kind, column: Column, sides: Floats) -> Iterator[Trait]:
    """How a sensor's readings in a state differ from those elsewhere: the two `sides`."""
    values, weights = column.values, BeliefWeights(sides.take(column.at(), axis=1))
    if weights.totals.min() < 1e-6:
        return
    if isinstance(kind, Categorical):
        here, elsewhere = weights.counts(values, len(kind.values)) / weights.totals[:, None]
        most = int((here - elsewhere).argmax())
        nats = -np.log(max(np.sqrt(here * elsewhere).sum(), TINY))
        yield (
            nats,
            f"{name} is {kind.values[most]} {here[most]:.0%} (elsewhere {elsewhere[most]:.0%})",
        )
    elif values.dtype == float and values.ndim == 1:
        finite = values[np.isfinite(values)]
        unit = abs(finite).max() or 1.0
        values = np.clip(values, finite.min(), finite.max()) / unit
        mean = weights.means(values, np.zeros(2))
        variance = weights.squares(values, mean) / weights.totals + TINY
        # The two parts of the Bhattacharyya distance between Gaussians.
        by_mean = (mean[0] - mean[1]) ** 2 / (4 * variance.sum() + 1e-20)
        floored = variance + 1e-2 * variance.max()
        by_spread = np.log(floored.mean() / np.sqrt(floored).prod()) / 2 if np.ptp(values) else 0.0
        if by_mean >= min(by_spread, 2 * _NOTABLE):
            word = "high" if mean[0] > mean[1] else "low"
        else:
            word = "varied" if variance[0] > variance[1] else "steady"
        here, elsewhere = map(_figure, mean * unit, np.sqrt(variance) * unit)
        yield by_mean + by_spread, f"{name} {word}, {here} (elsewhere {elsewhere})"


def _figure(mean: float, std: float) -> str:
    """With the digits that the spread makes worth reading."""
    decimals = 1 - math.floor(math.log10(max(std, abs(mean) * 1e-6, 1e-12)))
    return f"{round(mean, decimals) + 0.0:.8g} ± {round(std, decimals):g}"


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
    sequences = columns.read_values(data, outline, options)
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
                name: outline.sensors[name].fitted(_fitted(kind, column, beliefs))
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
        model = em.em(model, encoded, iterations=iterations, tolerance=tolerance)[0]
    heard = {name: column for name, (_, column) in blanks.items()}
    model = model.with_numbers(_widened(model, heard, beliefs), {})
    if report:
        for line in portraits(model, heard, beliefs):
            report(line)
    return model


def _outline(
    source: Any, start: Any, sensors: Sequence[str] | None, options: Options, say: Report
) -> ModelSpec:
    if start is None:
        outline = columns.outline_of_table(source, (), sensors, options)
        truths = [] if sensors else [n for n in outline.sensors if n.lower() in _LABEL_COLUMNS]
        if truths and len(truths) < len(outline.sensors):
            say(f"left out {', '.join(truths)}: it looks like the label")
            return outline.only([name for name in outline.sensors if name not in truths])
        return outline
    outline = read_outline(start)
    outline = outline.only(sensors) if sensors else outline
    named = [
        name
        for name, sensor in outline.sensors.items()
        if isinstance(sensor, Sensor) and not sensor.kind.has_numbers
    ]
    if named or outline.decisions:
        what = f"the sensor {named[0]!r}" if named else "'decisions'"
        raise ModelError(
            f"{what} would speak of states that are still to be found; "
            "leave that out, and add it once you have named them"
        )
    return vectors.with_elements(outline, source, options)


def _blank(name: str, sensor: BaseSensor, examples: TrainingSet) -> tuple[Kind, Column]:
    """A sensor's kind, which as yet tells nothing, and its readings."""
    column, wanted = examples.column(name), sensor.without_numbers()
    if not len(column.values):
        raise DataError(f"{name}: the data has no reading of it")
    kind, settings = (
        wanted.becomes or sensor_kinds.kind_for(sensor, column.values),
        dict(wanted.settings),
    )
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
    sensors: Mapping[str, BaseSensor],
    blanks: Mapping[str, tuple[Kind, Column]],
    examples: TrainingSet,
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
            moved = movement(standardised(column.values))
            variances = widened((kind.std / unit) ** 2, counts, moved)
            kinds[name] = Gaussian(kind.mean, np.sqrt(variances) * unit)
    return kinds


def _actions(actions: Actions, examples: TrainingSet, transition: Floats) -> Actions:
    """Each starts with the default T."""
    values = actions.values or sensor_kinds.category_names(ACTION, examples.column(ACTION).values)
    actions = replace(actions, values=values)
    return actions.with_transitions(dict.fromkeys(range(len(values)), transition))


def _encoded(model: Model, readings: Readings) -> Readings:
    """Readings that were taken as they came, as the model's kinds encode them."""
    kinds = {name: channel.value_type for name, channel in model.inputs.channels.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SetAsideWarning)  # they were all given the first time
        encoded = {
            name: sensor_kinds.encoded(name, kinds[name], column)
            for name, column in readings.columns.items()
            if name in kinds
        }
    return replace(readings, columns=encoded)
