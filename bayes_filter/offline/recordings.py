"""Tables, bags and columns in memory -> sequences of readings in steps.

The readers of tables and of bags are imported only when needed, as are their libraries.
"""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from bayes_filter.arrays import Ints
from bayes_filter.errors import DataError, unknown
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.readings import (
    Column,
    Columns,
    Readings,
    encode_column,
    from_columns,
    with_values,
)
from bayes_filter.offline.bags.storage import is_bag
from bayes_filter.offline.objects import NAME_THE_IDS, coded_ids, from_rows, with_scene_labels
from bayes_filter.offline.options import Label, Options
from bayes_filter.offline.steps import WHOLE, Between, StepTimes, end_to_end, join_labels
from bayes_filter.sensors import UNDECLARED

Recording = str | os.PathLike[str] | Columns | Readings
Recordings = Recording | Sequence[Recording]


def read(
    path: str | os.PathLike[str], inputs: Inputs, options: Options | None = None
) -> list[Readings]:
    """The sequences in a table or a bag: one, and one more whenever its time starts again."""
    path, options = existing(path), options or Options()
    sequences, earlier = _read_file(path, inputs, options), []
    if options.rows.start and (options.needs_origin or options.labels is not None):
        # Seconds count from the start of the whole recording, whatever part of it is wanted.
        before = replace(options, rows=slice(options.rows.start + 1 or None), label=None)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            earlier = _read_file(path, inputs, before)
    return [with_values(inputs, each) for each in end_to_end(sequences, inputs.period, earlier)]


def read_all(
    data: Recordings,
    inputs: Inputs,
    options: Options | None = None,
    label: Label = None,
    separator: str = "_",
) -> list[Readings]:
    """Every sequence in the data. The `separator` joins the parts of a `label` that has several."""
    return list(chain(*read_each(data, inputs, options, label, separator)))


def read_each(
    data: Recordings,
    inputs: Inputs,
    options: Options | None = None,
    label: Label = None,
    separator: str = "_",
) -> list[list[Readings]]:
    """As `read_all`, but with each recording's sequences apart."""
    options = replace(options or Options(), label=label, label_separator=separator)
    sources = listed(data)
    if options.label_names and options.labels is not None:
        raise DataError("give either the label's column or a file of labels, not both")
    each_source = [
        [each for each in _read_one(source, inputs, options) if each.count] for source in sources
    ]
    if options.labels is not None:
        from bayes_filter.offline.labels import label_recordings

        if any(hasattr(source, "keys") for source in sources):
            raise DataError("labels by time need a table or a bag; in memory, add a label column")
        labelled = iter(label_recordings(each_source, inputs, options))
        each_source = [list(islice(labelled, len(sequences))) for sequences in each_source]
    each_source = [list(map(with_scene_labels, sequences)) for sequences in each_source]
    sequences = list(chain(*each_source))
    has_reading = any(len(own.values) for each in sequences for own in each.columns.values())
    if not (has_reading or (sequences and not inputs.channels)):
        is_file = len(sources) == 1 and isinstance(sources[0], str | os.PathLike)
        raise DataError(f"{sources[0] if is_file else 'the data'} holds no usable reading")
    return each_source


def read_between(
    data: Recordings,
    inputs: Inputs,
    options: Options,
    between: Sequence[float | str] | None,
    label: Label = None,
) -> tuple[list[Readings], Between]:
    """Every sequence, and the part to show. `between` is two times, as a labels file takes them."""
    options = replace(options, needs_origin=options.needs_origin or between is not None)
    each_source = [read_all(source, inputs, options, label) for source in listed(data)]
    if between is None:
        return list(chain(*each_source)), WHOLE
    if len(each_source) > 1:
        raise DataError("'between' takes one recording at a time")
    return each_source[0], _between(between, each_source[0], inputs.period, options)


def header_of(source: Recording, wanted: Sequence[str], options: Options) -> list[str]:
    """All the columns of a table, which has those `wanted`."""
    if hasattr(source, "keys"):
        return list(map(str, source.keys()))
    if isinstance(source, Readings) or is_bag(source):
        raise DataError(
            "to fit on a bag, say which topics and fields to read: "
            "give --from a model, or a skeleton that has them and no numbers"
        )
    from bayes_filter.offline.tables.table import reading_names

    return reading_names(existing(source), wanted, options)


def listed(data: Recordings) -> list[Recording]:
    """One recording, or several."""
    items: list[Any] = list(data) if isinstance(data, (list, tuple)) else [data]
    for each in items or [None]:
        if not (hasattr(each, "keys") or isinstance(each, (str, os.PathLike, Readings))):
            raise DataError(
                "expected a path, a mapping of columns, a DataFrame, or a list of those"
            )
    return items


def existing(path: str | os.PathLike[str]) -> Path:
    if not (path := Path(path)).exists():
        raise DataError(f"{path}: no such file or folder")
    return path


def _between(
    given: Sequence[float | str],
    sequences: Sequence[Readings],
    period: int | None,
    options: Options,
) -> Between:
    from bayes_filter.offline.labels import in_seconds

    first, last = StepTimes.of(sequences[0], period), StepTimes.of(sequences[-1], period)
    asked = f"between {' and '.join(map(str, given))}"
    try:
        if first.origin is None:
            start, end = map(float, map(str, given))
        else:
            ((start, end, *_),) = in_seconds([(*given, "shown")], sequences, period, options)
    except DataError as error:
        raise DataError(f"{asked}: {str(error).removeprefix('labels:1: ')}") from None
    except ValueError:
        raise DataError(f"{asked}: the data has no times, so give two steps' numbers") from None
    (begin,), (finish,) = first.seconds(first.begins[:1]), last.seconds(last.ends[-1:])
    if not (begin <= end and start <= min(end, finish)):
        raise DataError(f"nothing is {asked}; the recording runs from {begin:g} to {finish:g}")
    return Between(start, end)


def _read_file(path: Path, inputs: Inputs, options: Options) -> list[Readings]:
    if is_bag(path):
        from bayes_filter.offline.bags.readings import read_bag

        return read_bag(path, inputs, options)
    from bayes_filter.offline.tables.readings import read_table

    if not (sequences := read_table(path, inputs, options)):
        raise DataError(f"{path} holds no usable reading")
    return sequences


def _read_one(source: Recording, inputs: Inputs, options: Options) -> list[Readings]:
    if isinstance(source, Readings):
        return [source]
    if isinstance(source, str | os.PathLike):
        return read(source, inputs, options)
    columns = {str(name): source[name] for name in source.keys()}  # noqa: SIM118
    unlabelled = {name: own for name, own in columns.items() if name not in options.label_names}
    if missing := [name for name in options.label_names if name not in columns]:
        raise DataError(unknown("column", missing[0], columns))
    readings, labels = from_columns(inputs, unlabelled), {}
    for name in options.label_names:
        if (count := len(columns[name])) != readings.count:
            raise DataError(f"there are {count:,} labels for {readings.count:,} rows")
        # As objects, whole numbers stay whole.
        labels[name] = encode_column(name, UNDECLARED, np.array(columns[name], object))
    joined = join_labels(labels, options.label_separator)
    if inputs.objects:
        return [_with_objects(inputs, columns, readings, joined)]
    return [replace(with_values(inputs, readings), labels=joined)]


def _with_objects(
    inputs: Inputs, data: Mapping[str, Any], rows: Readings, labels: Column | None
) -> Readings:
    """Data in memory has a column of ids, and may have a `time` in seconds or as dates."""
    assert inputs.objects
    if inputs.objects.column not in data:
        raise DataError(f"{unknown('column', inputs.objects.column, data)}; {NAME_THE_IDS}")
    owners, names = coded_ids(data[inputs.objects.column])
    stamps = _nanoseconds(data["time"]) if "time" in data else None
    if {len(owners), len(owners if stamps is None else stamps)} != {rows.count}:
        raise DataError(f"expected an id, and a time if any, for each of the {rows.count:,} rows")
    order = np.arange(rows.count) if stamps is None else stamps.argsort(kind="stable")
    ranks = order.argsort()
    columns = {name: each.moved(ranks[each.at()]) for name, each in rows.columns.items()}
    labels = labels and labels.moved(ranks[labels.at()])
    stamps = None if stamps is None else stamps[order]
    return from_rows(inputs, stamps, owners[order], names, columns, labels)


def _nanoseconds(times: Any) -> Ints:
    import pandas as pd

    from bayes_filter.offline.tables.times import from_numbers

    column = pd.Series(times)
    if column.dtype.kind not in "iufMm" or column.isna().any():
        raise DataError("the column 'time' has to hold seconds, or dates, in every row")
    if column.dtype.kind in "iuf":
        return from_numbers(column, "s")
    return np.asarray(column.dt.as_unit("ns").astype("int64"))
