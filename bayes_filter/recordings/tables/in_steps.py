"""A table's runs of rows -> steps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from bayes_filter import steps
from bayes_filter.arrays import Ints
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.readings import Column, Readings
from bayes_filter.recordings.tables.long_table import LongTable
from bayes_filter.recordings.tables.table import Table
from bayes_filter.recordings.tables.timeline import Run, row_ranks


def in_steps(
    table: Table,
    inputs: Inputs,
    runs: Sequence[Run],
    columns: Mapping[str, Column],
    labels: Column | None,
) -> Iterator[Readings]:
    """Each run that has a step. `columns` and `labels` are those of all the table's rows."""
    split = _splitter(runs, len(table.frame))
    parts = {name: split(column) for name, column in columns.items()}
    labelled = split(labels) if labels else [None] * len(runs)
    for number, (run, own_labels) in enumerate(zip(runs, labelled, strict=True)):
        own = {name: each[number] for name, each in parts.items()}
        if own_labels and isinstance(table, LongTable) and table.has_rows_of(table.options.label):
            run, own, own_labels = _spread_labels(table, run, own, own_labels)
        if not len(run.rows):
            continue
        if table.options.by_time and inputs.period and run.stamps is not None:
            yield _by_period(inputs, run, own, own_labels)
        else:
            yield _by_row(table, inputs, run, own, own_labels)


def _splitter(runs: Sequence[Run], count: int) -> Callable[[Column], Sequence[Column]]:
    """A column -> its readings in each run, whose rows are numbered afresh."""
    if len(runs) == 1 and np.array_equal(runs[0].rows, np.arange(count)):
        return lambda column: [column]
    ranks, edges = row_ranks(runs, count), np.cumsum([0, *(len(run.rows) for run in runs)])

    def split(column: Column) -> Sequence[Column]:
        if column.steps is None:
            return [Column(column.values[run.rows]) for run in runs]
        order = ranks[column.steps].argsort(kind="stable")
        values, places = column.values[order], ranks[column.steps[order]]
        parts = (slice(*pair) for pair in pairwise(places.searchsorted(edges)))
        return [Column(values[p], places[p] - edge) for p, edge in zip(parts, edges, strict=False)]

    return split


def _spread_labels(
    table: LongTable, run: Run, columns: Mapping[str, Column], labels: Column
) -> tuple[Run, dict[str, Column], Column]:
    """A label with a row of its own holds until the next, as in a bag, and makes no step."""
    numbers = _long_steps(table, run)
    kept = np.setdiff1d(np.arange(len(run.rows)), labels.at())
    latest = numbers[labels.at()].searchsorted(numbers[kept], "right") - 1
    renumbered = {}
    for name, column in columns.items():
        own = column.only(~np.isin(column.at(), labels.at()))
        renumbered[name] = Column(own.values, kept.searchsorted(own.at()))
    return (
        Run(run.rows[kept], None if run.stamps is None else run.stamps[kept]),
        renumbered,
        Column(labels.values[latest[latest >= 0]], np.flatnonzero(latest >= 0)),
    )


def _by_period(
    inputs: Inputs, run: Run, columns: Mapping[str, Column], labels: Column | None
) -> Readings:
    assert run.stamps is not None
    readings = steps.place(inputs, [steps.Feed(run.stamps, columns, is_table=True)])
    if labels and readings.ends is not None:
        labels = Column(labels.values, readings.ends.searchsorted(run.stamps[labels.at()], "right"))
    return replace(readings, labels=labels)


def _by_row(
    table: Table, inputs: Inputs, run: Run, columns: Mapping[str, Column], labels: Column | None
) -> Readings:
    """Each row is a step, and holds final values."""
    count, ends = len(run.rows), run.stamps
    numbers = _long_steps(table, run) if isinstance(table, LongTable) else None
    if numbers is None and ends is not None:
        numbers = _trigger_steps(inputs, ends, columns)
    if numbers is not None:
        columns = {name: Column(own.values, numbers[own.at()]) for name, own in columns.items()}
        if labels:
            labelled, first = np.unique(numbers[labels.at()], return_index=True)
            labels = Column(labels.values[first], labelled)
        first = np.unique(numbers, return_index=True)[1]
        count, ends = len(first), None if ends is None else ends[first]
    if table.options.by_time:
        columns = {**columns, **_held(inputs, count, ends, columns)}
    return Readings(count, columns, ends, None if ends is None else int(ends[0]), labels=labels)


def _long_steps(table: LongTable, run: Run) -> Ints:
    """Each row's step. Readings of one moment share a step, until a name comes up again."""
    moments = 0 if run.stamps is None else run.stamps
    keys = pd.DataFrame({"moment": moments, "owner": table.owners()[run.rows]})
    keys["repeat"] = keys.groupby(["moment", "owner"]).cumcount()
    return keys.groupby(["moment", "repeat"]).ngroup().to_numpy()  # type: ignore[no-any-return]


def _trigger_steps(inputs: Inputs, stamps: Ints, columns: Mapping[str, Column]) -> Ints | None:
    """Each row's step, where one with nothing from the trigger joins the next of the same time.

    That is how `extract` writes what other topics sent while the trigger was awaited.
    """
    if not (joins := np.append(np.diff(stamps) == 0, False)).any():
        return None
    leaders = [inputs.trigger] if inputs.trigger else list(inputs.observed)
    for name in columns.keys() & leaders:
        joins[columns[name].at()] = False
    others = columns.keys() - leaders
    return np.append(0, (~joins[:-1]).cumsum()) if others and joins.any() else None


def _held(
    inputs: Inputs, count: int, ends: Ints | None, columns: Mapping[str, Column]
) -> Mapping[str, Column]:
    """The channels that hold their readings, with those repeated in the steps that follow."""
    holding = {
        name: own for name, own in columns.items() if inputs.channels[name].per_step == "hold"
    }
    if not holding:
        return {}
    # With neither times nor a period, no time passes, so nothing times out.
    feed = steps.Feed(np.arange(count) * (inputs.period or 0) if ends is None else ends, holding)
    return steps.place(inputs, [feed], None if inputs.period else feed).columns
