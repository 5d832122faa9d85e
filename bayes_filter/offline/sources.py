"""Whatever the user calls data -> sequences of readings."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from bayes_filter.arrays import Ints
from bayes_filter.errors import DataError, unknown
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.readings import Column, Readings, encode_column, from_columns, with_values
from bayes_filter.offline import recordings
from bayes_filter.offline.objects import by_row, coded_ids, from_rows, with_scene_labels
from bayes_filter.offline.options import Options
from bayes_filter.offline.steps import join_labels
from bayes_filter.sensors import UNDECLARED


def listed(data: Any) -> list[Any]:
    """One source or several: paths, mappings of columns, DataFrames or `Readings`."""
    items = list(data) if isinstance(data, (list, tuple)) else [data]
    for each in items or [None]:
        if not (hasattr(each, "keys") or isinstance(each, (str, os.PathLike, Readings))):
            raise DataError(
                "expected a path, a mapping of columns, a DataFrame, or a list of those"
            )
    return items


def label_columns(label: str | Sequence[str] | None) -> list[str]:
    return [label] if isinstance(label, str) else list(label or ())


def with_spans(options: Options | None, labels: Any) -> Options:
    """The options for reading data that is labelled by spans of time, if `labels` gives any."""
    options = options or Options()
    return options if labels is None else replace(options, labels=labels)


def read(
    data: Any,
    inputs: Inputs,
    options: Options | None = None,
    labels: Sequence[str] = (),
    joint: str = "_",
) -> list[Readings]:
    """`labels` are columns or topics. With several, a row's label is all, with `joint` between."""
    return list(chain(*read_each(data, inputs, options, labels, joint)))


def read_each(
    data: Any,
    inputs: Inputs,
    options: Options | None = None,
    labels: Sequence[str] = (),
    joint: str = "_",
) -> list[list[Readings]]:
    """As `read`, but with each source's sequences apart."""
    options, sources = options or Options(), listed(data)
    if labels and options.labels is not None:
        raise DataError("give either the label's column or a file of labels, not both")
    options = replace(options, label=labels, label_separator=joint)
    each_source = [
        [each for each in _read(source, inputs, options) if each.count] for source in sources
    ]
    if options.labels is not None:
        from bayes_filter.offline.labels import label_recordings  # which needs pandas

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


def column_names(source: Any, wanted: Sequence[str], options: Options) -> list[str]:
    """All the columns of a table, which has those `wanted`."""
    if hasattr(source, "keys"):
        return [str(name) for name in source]
    if isinstance(source, Readings) or recordings.is_bag(source):
        raise DataError(
            "to fit on a bag, say which topics and fields to read: "
            "give --from a model, or a skeleton that has them and no numbers"
        )
    from bayes_filter.offline.tables.table import reading_names

    if not Path(source).exists():
        raise DataError(f"{source}: no such file or folder")
    return reading_names(Path(source), wanted, options)


def _read(source: Any, inputs: Inputs, options: Options) -> list[Readings]:
    if isinstance(source, Readings):
        return [source]
    if not hasattr(source, "keys"):
        return recordings.read(source, inputs, options)
    columns: Mapping[str, Any] = {str(name): values for name, values in source.items()}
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
        raise DataError(unknown("column", inputs.objects.column, data))
    owners, names = coded_ids(data[inputs.objects.column])
    stamps = _nanoseconds(data["time"]) if "time" in data else None
    if {len(owners), len(owners if stamps is None else stamps)} != {rows.count}:
        raise DataError(f"expected an id, and a time if any, for each of the {rows.count:,} rows")
    order = np.arange(rows.count) if stamps is None else stamps.argsort(kind="stable")
    ranks = order.argsort()
    columns = {name: by_row(each, ranks[each.at()]) for name, each in rows.columns.items()}
    labels = labels and by_row(labels, ranks[labels.at()])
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
