"""Baum-Welch: improve a model's numbers on data that has no labels."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bayes_filter import probabilities
from bayes_filter.arrays import Floats, Ints
from bayes_filter.errors import within
from bayes_filter.inference.arithmetic import Impossible
from bayes_filter.inference.expectations import Expected, expect
from bayes_filter.inference.matrices import Matrix
from bayes_filter.inference.numerics import TINY, log
from bayes_filter.inference.sequence import log_likelihood
from bayes_filter.learning import sources
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Column, Readings
from bayes_filter.recordings import Options
from bayes_filter.sensors import BeliefWeights

ITERATIONS = 100
TOLERANCE = 1e-7  # nats per step
MAX_BELIEFS = 100_000_000  # steps × states, with gaps written out


def em_step(model: Model, data: Any) -> tuple[Model, float]:
    """One step: the improved model, and the data's log-likelihood under the one given."""
    sequences = sources.read(data, model.inputs)
    try:
        return _step(model, sequences)
    except Impossible:
        return _step(model, [model.screened(each) for each in sequences])


def em(
    model: Model,
    data: Any,
    *,
    iterations: int = ITERATIONS,
    tolerance: float = TOLERANCE,
    options: Options | None = None,
) -> tuple[Model, list[float]]:
    """Step until one gains less than `tolerance` nats per step of data.

    Also gives the log-likelihood at the start and after each step.
    """
    model.dynamics  # noqa: B018  # a classifier is refused before the data is read
    sequences = [model.screened(each) for each in sources.read(data, model.inputs, options)]
    least_gain = tolerance * sum(each.count for each in sequences)
    history: list[float] = []
    for _ in range(iterations):
        improved, likelihood = em_step(model, sequences)
        history.append(likelihood)
        if tolerance and len(history) > 1 and likelihood - history[-2] < least_gain:
            return model, history
        model = improved
    return model, [*history, sum(map(model.log_likelihood, sequences))]


def _step(model: Model, sequences: Sequence[Readings]) -> tuple[Model, float]:
    dynamics = model.dynamics
    own = list(model.actions.transitions) if model.actions else []
    tables = [dynamics.default, *(dynamics.by_action[action] for action in own)]
    spelled = [_move_by_move(model, each, own) for each in sequences]
    expected = [expect(model.start, tables, index, model.evidence(each)) for each, index in spelled]
    likelihood = sum(each.log_likelihood for each in expected)

    kinds = {}
    for name, sensor in model.sensors.items():
        heard = list(_heard(name, [each for each, _ in spelled], expected))
        if sensor.weight and heard and not sensor.kind.needs_labels:
            values, beliefs = heard[0] if len(heard) == 1 else _joined(heard)
            kinds[name] = sensor.kind.fit(values, BeliefWeights(beliefs))

    def rebuilt(counts: Sequence[Floats]) -> Model:
        default, *others = map(_table, tables, counts)
        return model.with_numbers(kinds, default, dict(zip(own, others, strict=True)))

    # The textbook step counts only moves between steps. But T also takes the prior to the
    # first step, so in the rare case that the likelihood would fall, that move counts too.
    counts = [np.sum(each, axis=0) for each in zip(*(e.moves for e in expected), strict=True)]
    openings = [np.zeros_like(each) for each in counts]
    for each, (_, index) in zip(expected, spelled, strict=True):
        openings[0 if index is None else index[0]] += each.opening
    with_openings = list(map(np.add, counts, openings))
    improved = rebuilt(counts)
    in_doubt = sum(map(_least_gain, tables, counts, with_openings)) < 0
    if in_doubt and not _reaches(improved, sequences, likelihood):
        improved = rebuilt(with_openings)
    return improved, likelihood


def _move_by_move(model: Model, readings: Readings, own: list[int]) -> tuple[Readings, Ints | None]:
    """Add silent steps for gaps and runs of actions, so that one table leads into each step.

    Also gives that table: 0 for the default, or 1 + the action's place in `own`.
    """
    column = readings.columns.get(ACTION) if model.actions else None
    if column is None and readings.spans is None:
        return readings, None
    at = np.empty(0, np.int64) if column is None else column.at()
    actions = np.bincount(at, minlength=readings.count)
    lengths = (1 if readings.spans is None else readings.spans) + np.maximum(actions - 1, 0)
    places = lengths.cumsum() - 1
    count = int(places[-1]) + 1
    within(count * len(model.states), MAX_BELIEFS, "steps × states, counting those in gaps,")
    index = np.zeros(count, np.int64)
    if model.actions and column:
        table_of = np.zeros(len(model.actions.values), np.int64)
        table_of[own] = np.arange(1, len(own) + 1)
        still_to_come = actions.cumsum()[at] - np.arange(1, len(at) + 1)
        index[places[at] - still_to_come] = table_of[model.actions.kind.column(column.values)]
    columns = {name: Column(c.values, places[c.at()]) for name, c in readings.columns.items()}
    return Readings(count, columns), index


def _heard(
    name: str, sequences: Sequence[Readings], expected: Sequence[Expected]
) -> Iterator[tuple[Any, Floats]]:
    """A sensor's readings in each sequence, and the smoothed belief at each of them."""
    for readings, each in zip(sequences, expected, strict=True):
        if (column := readings.columns.get(name)) and len(column.values):
            steps = column.steps
            yield column.values, each.states if steps is None else each.states[:, steps]


def _joined(heard: Sequence[tuple[Any, Floats]]) -> tuple[Any, Floats]:
    values, beliefs = zip(*heard, strict=True)
    return np.concatenate(values), np.concatenate(beliefs, axis=1)


def _chances(table: Matrix, counts: Floats) -> Floats:
    """What a table's entries become. A state that is never left keeps its row."""
    sources, _, old = table.nonzero
    totals = np.bincount(sources, counts)[sources]
    return np.divide(counts, totals, out=old.copy(), where=totals > TINY)


def _table(table: Matrix, counts: Floats) -> Any:
    sources, targets, _ = table.nonzero
    return probabilities.from_entries(_chances(table, counts), sources, targets, table.matrix.shape)


def _least_gain(table: Matrix, counts: Floats, all_counts: Floats) -> float:
    """EM's lower bound on what the log-likelihood gains if a table is made from `counts`."""
    used = all_counts > 0
    return float(all_counts[used] @ (log(_chances(table, counts)) - log(table.nonzero[2]))[used])


def _reaches(model: Model, sequences: Sequence[Readings], likelihood: float) -> bool:
    try:
        runs = [(model.dynamics.moves(each), model.evidence(each)) for each in sequences]
        return sum(log_likelihood(model.start, *run) for run in runs) >= likelihood
    except Impossible:
        return False
