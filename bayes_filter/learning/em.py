"""Baum-Welch: improve a model's numbers on data that has no labels.

It learns T, each action's T, the tables and the Gaussians. `evidence_weight` and `forget` play no
part. A step equals hmmlearn's from `startprob_ = prior @ T`, since here T also leads from the
prior to the first step.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.inference import acceleration, sequence
from bayes_filter.inference.evidence import Impossible
from bayes_filter.inference.numerics import TINY
from bayes_filter.inference.transitions import Matrix
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Readings
from bayes_filter.offline.objects import each_object
from bayes_filter.offline.options import Options
from bayes_filter.offline.recordings import read_all
from bayes_filter.sensors.weights import BeliefWeights, divided, raised

ITERATIONS = 100
TOLERANCE = 1e-7  # nats per step
_OPTIONS = Options()


def em_step(model: Model, data: Any) -> tuple[Model, float]:
    """One textbook step: the improved model, and the data's log-likelihood under the one given.

    `data` is a mapping of columns, a DataFrame, or the path of a table or a bag; or a list of
    those. Unlike `em`, this lets a probability fall to 0 and a Gaussian grow very narrow.
    """
    sequences = each_object(read_all(data, model.inputs, _OPTIONS))
    try:
        expected = e_step(model, sequences)
    except Impossible:
        sequences = _screened(model, sequences)
        expected = e_step(model, sequences)
    return m_step(model, sequences, expected, floored=False), expected.log_likelihood


def em(
    model: Model,
    data: Any,
    *,
    iterations: int = ITERATIONS,
    tolerance: float = TOLERANCE,
    options: Options | None = None,
) -> tuple[Model, list[float]]:
    """Step until one gains less than `tolerance` nats per step of data.

    Also gives the log-likelihood at the start and after each step. No probability falls below a
    tenth of one in the number of steps, and no std below 1% of its sensor's, unless it began so.
    """
    model.dynamics  # noqa: B018  # a classifier is refused before the data is read
    sequences = _screened(model, each_object(read_all(data, model.inputs, options)))
    model, _, log_likelihoods = baum_welch(model, sequences, iterations, tolerance)
    return model, log_likelihoods


def _screened(model: Model, sequences: Sequence[Readings]) -> list[Readings]:
    """Without the readings that are impossible to a model that does not forget."""
    return list(map(model.replace(forget=0).screened, sequences))


class Expectation(NamedTuple):
    """What the readings say of the states, and of the transitions between them."""

    log_likelihood: float
    beliefs: list[Floats]  # for each sequence, steps × states
    counts: dict[Matrix, Floats]  # 2 × entries: taken between steps, and out of the prior


def baum_welch(
    model: Model, sequences: Sequence[Readings], iterations: int, tolerance: float = 0.0
) -> tuple[Model, Expectation, list[float]]:
    """The improved model, its E-step, and the log-likelihood at the start and after each step."""
    least_gain = tolerance * sum(each.count for each in sequences)
    expected = e_step(model, sequences)
    log_likelihoods = [expected.log_likelihood]
    for _ in range(iterations):
        model = m_step(model, sequences, expected, floored=True)
        expected = e_step(model, sequences)
        log_likelihoods.append(expected.log_likelihood)
        if tolerance and log_likelihoods[-1] - log_likelihoods[-2] < least_gain:
            break
    return model, expected, log_likelihoods


def e_step(model: Model, sequences: Sequence[Readings]) -> Expectation:
    likelihood, beliefs, counts = 0.0, [], dict[Matrix, Floats]()
    for each in sequences:
        schedule, evidence = model.dynamics.schedule(each, stepwise=True), model.evidence(each)
        posterior = sequence.e_step(model.start, schedule, evidence)
        likelihood += posterior.log_likelihood
        beliefs.append(posterior.beliefs)
        for table, own in posterior.counts.items():
            counts[table] = counts[table] + own if table in counts else own
    return Expectation(likelihood, beliefs, counts)


def m_step(
    model: Model, sequences: Sequence[Readings], expected: Expectation, *, floored: bool
) -> Model:
    """The model with the numbers that fit the expectation best."""
    kinds = {}
    for name, sensor in model.sensors.items():
        learns = sensor.weight and not sensor.kind.needs_labels
        if learns and (heard := _heard(name, sequences, expected.beliefs)):
            kind = sensor.kind.fit(heard[0], _Weights(heard[1].T))
            kinds[name] = kind.floored(sensor.kind, heard[0]) if floored else kind
    tables, least_gain = {}, 0.0
    for table, own in expected.counts.items():
        tables[table] = _refitted(table, own[0], floored)
        least_gain += _least_gain(table, tables[table], own[0] + own[1])
    improved = model.with_numbers(kinds, tables)

    # The textbook step counts only transitions between steps. But T also takes the prior to the
    # first step, so in the rare case that the likelihood would fall, that one counts too.
    if least_gain < 0 and not _reaches(improved, sequences, expected.log_likelihood):
        for table, own in expected.counts.items():
            tables[table] = _refitted(table, own.sum(axis=0), floored)
        improved = model.with_numbers(kinds, tables)
    return improved


class _Weights(BeliefWeights):
    """The same, with a compiled loop for a table's counts."""

    def counts(self, columns: Ints, width: int) -> Floats:
        if not acceleration.use_compiled():
            return super().counts(columns, width)
        from bayes_filter.inference.compiled.sum_product import tally

        counts = np.zeros((len(self._beliefs), width))
        tally(self._beliefs.T, columns, counts)
        return counts


def _heard(
    name: str, sequences: Sequence[Readings], beliefs: Sequence[Floats]
) -> tuple[Array, Floats] | None:
    """A sensor's readings, and the smoothed belief at each of them."""
    parts = []
    for at, readings in enumerate(sequences):
        if (column := readings.columns.get(name)) and len(column.values):
            own = beliefs[at] if column.steps is None else beliefs[at][column.steps]
            parts.append((column.values, own))
    if len(parts) < 2:
        return parts[0] if parts else None
    values, shares = zip(*parts, strict=True)
    return np.concatenate(values), np.concatenate(shares)


def _refitted(table: Matrix, counts: Floats, floored: bool) -> Floats:
    """What a table's `probabilities` become. A state that is never left keeps its row."""
    rows, before = table.rows, table.probabilities
    refitted = divided(counts, np.bincount(rows, counts).take(rows), before)
    return raised(refitted, rows, before, max(counts.sum(), 1.0)) if floored else refitted


def _least_gain(table: Matrix, probabilities: Floats, counts: Floats) -> float:
    """EM's lower bound on what the log-likelihood gains if a table gets these probabilities."""
    return float(counts.dot(np.log((probabilities + TINY) / (table.probabilities + TINY))))


def _reaches(model: Model, sequences: Sequence[Readings], likelihood: float) -> bool:
    try:
        runs = [(model.dynamics.schedule(each), model.evidence(each)) for each in sequences]
        return sum(sequence.forward(model.start, *run).log_likelihood for run in runs) >= likelihood
    except Impossible:
        return False
