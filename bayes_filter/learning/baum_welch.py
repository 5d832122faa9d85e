"""Baum-Welch: improve a model's numbers on data that has no labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.inference import acceleration, sequence
from bayes_filter.inference.evidence import Impossible
from bayes_filter.inference.matrices import Matrix
from bayes_filter.inference.numerics import TINY
from bayes_filter.learning import sources
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Readings
from bayes_filter.recordings import Options
from bayes_filter.sensors.weights import BeliefWeights, raised

ITERATIONS = 100
TOLERANCE = 1e-7  # nats per step
_OPTIONS = Options()


def em_step(model: Model, data: Any) -> tuple[Model, float]:
    """One textbook step: the improved model, and the data's log-likelihood under the one given.

    `data` is a mapping of columns, a DataFrame, or the path of a table or a bag; or a list of
    those. Unlike `em`, this lets a chance fall to 0 and a Gaussian grow very narrow.
    """
    sequences = sources.read(data, model.inputs, _OPTIONS)
    try:
        return _step(model, sequences)
    except Impossible:
        return _step(model, _screened(model, sequences))


def em(
    model: Model,
    data: Any,
    *,
    iterations: int = ITERATIONS,
    tolerance: float = TOLERANCE,
    options: Options | None = None,
) -> tuple[Model, list[float]]:
    """Step until one gains less than `tolerance` nats per step of data.

    Also gives the log-likelihood at the start and after each step. No chance falls below a
    tenth of one in the number of steps, and no std below 1% of its sensor's, unless it began so.
    """
    model.dynamics  # noqa: B018  # a classifier is refused before the data is read
    sequences = _screened(model, sources.read(data, model.inputs, options))
    least_gain = tolerance * sum(each.count for each in sequences)
    history: list[float] = []
    for _ in range(iterations):
        improved, likelihood = _step(model, sequences, wary=True)
        history.append(likelihood)
        if tolerance and len(history) > 1 and likelihood - history[-2] < least_gain:
            return model, history
        model = improved
    return model, [*history, sum(map(model.log_likelihood, sequences))]


def _screened(model: Model, sequences: Sequence[Readings]) -> list[Readings]:
    """Without the readings that are impossible to a model that does not forget."""
    return list(map(model.replace(forget=0).screened, sequences))


def _step(
    model: Model, sequences: Sequence[Readings], *, wary: bool = False
) -> tuple[Model, float]:
    dynamics = model.dynamics
    expected = [
        sequence.expect(model.start, dynamics.moves(each, stepwise=True), model.evidence(each))
        for each in sequences
    ]
    likelihood = sum(each.log_likelihood for each in expected)

    kinds = {}
    for name, sensor in model.sensors.items():
        learns = sensor.weight and not sensor.kind.needs_labels
        if learns and (heard := _heard(name, sequences, expected)):
            kind = sensor.kind.fit(heard[0], _Weights(heard[1].T))
            kinds[name] = kind.blunted(sensor.kind, heard[0]) if wary else kind

    def chances_from(tally: dict[Matrix, Floats]) -> dict[Matrix, Floats]:
        chances = {table: _chances(table, counts) for table, counts in tally.items()}
        for table, own in chances.items() if wary else ():
            steps = max(tally[table].sum(), 1.0)
            chances[table] = raised(own, table.edges.sources, table.chances, steps)
        return chances

    def rebuilt(chances: dict[Matrix, Floats]) -> Model:
        tables = {old: old.with_chances(new) for old, new in chances.items()}
        own = model.actions.transitions if model.actions else ()
        by_action = {at: tables.get(dynamics.by_action[at], dynamics.by_action[at]) for at in own}
        return model.with_numbers(kinds, tables.get(dynamics.default, dynamics.default), by_action)

    # The textbook step counts only moves between steps. But T also takes the prior to the
    # first step, so in the rare case that the likelihood would fall, that move counts too.
    between = _summed([each.moves for each in expected])
    in_all = _summed([between, *(each.opening for each in expected)])
    chances = chances_from(between)
    improved = rebuilt(chances)
    least_gain = sum(_least_gain(table, new, in_all[table]) for table, new in chances.items())
    if least_gain < 0 and not _reaches(improved, sequences, likelihood):
        improved = rebuilt(chances_from(in_all))
    return improved, likelihood


class _Weights(BeliefWeights):
    """The same, with a compiled loop for a table's counts."""

    def counts(self, columns: Ints, width: int) -> Floats:
        if not (compiled := acceleration.compiled_for()):
            return super().counts(columns, width)
        counts = np.zeros((len(self._beliefs), width))
        compiled.tally(self._beliefs.T, columns, counts)
        return counts


def _heard(
    name: str, sequences: Sequence[Readings], expected: Sequence[sequence.Expected]
) -> tuple[Array, Floats] | None:
    """A sensor's readings, and the smoothed belief at each of them."""
    parts = [
        (column.values, each.beliefs if column.steps is None else each.beliefs[column.steps])
        for readings, each in zip(sequences, expected, strict=True)
        if (column := readings.columns.get(name)) and len(column.values)
    ]
    if len(parts) < 2:
        return parts[0] if parts else None
    values, beliefs = zip(*parts, strict=True)
    return np.concatenate(values), np.concatenate(beliefs)


def _summed(tallies: Sequence[dict[Matrix, Floats]]) -> dict[Matrix, Floats]:
    totals = dict(tallies[0])
    for tally in tallies[1:]:
        for table, counts in tally.items():
            totals[table] = totals[table] + counts if table in totals else counts
    return totals


def _chances(table: Matrix, counts: Floats) -> Floats:
    """What the chances of a table's edges become. A state that is never left keeps its row."""
    totals = np.bincount(table.edges.sources, counts)[table.edges.sources]
    return np.divide(counts, totals, out=table.chances.copy(), where=totals > TINY)


def _least_gain(table: Matrix, chances: Floats, counts: Floats) -> float:
    """EM's lower bound on what the log-likelihood gains if a table gets these chances."""
    return float(counts.dot(np.log(np.maximum(chances, TINY)) - table.edges.logs))


def _reaches(model: Model, sequences: Sequence[Readings], likelihood: float) -> bool:
    try:
        runs = [(model.dynamics.moves(each), model.evidence(each)) for each in sequences]
        return sum(sequence.log_likelihood(model.start, *run) for run in runs) >= likelihood
    except Impossible:
        return False
