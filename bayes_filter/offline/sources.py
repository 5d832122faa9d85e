"""Whatever the user calls data -> sequences of readings."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from bayes_filter.errors import DataError, listing, unknown
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.readings import Column, Readings, encode_column, from_columns, with_values
from bayes_filter.names import text_of
from bayes_filter.offline import recordings
from bayes_filter.offline.options import Options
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
    options, sources = options or Options(), listed(data)
    if labels and options.labels is not None:
        raise DataError("give either the label's column or a file of labels, not both")
    each_source = []
    for source in sources:
        found = _read(source, inputs, options, labels[0] if labels else None)
        for label in labels[1:]:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # they were all given the first time
                again = _read(source, inputs, options, label)
            found = [_joined(a, b, joint, labels) for a, b in zip(found, again, strict=True)]
        each_source.append([each for each in found if each.count])
    sequences = list(chain(*each_source))
    if options.labels is not None:
        from bayes_filter.offline.labels import label_recordings

        if any(hasattr(source, "keys") for source in sources):
            raise DataError("labels by time need a table or a bag; in memory, add a label column")
        sequences = label_recordings(each_source, inputs.period, options)
    for each in sequences:
        for column in each.columns.values():
            if len(column.values):
                return sequences
    raise DataError("the data holds no usable reading")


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


def _read(source: Any, inputs: Inputs, options: Options, label: str | None) -> list[Readings]:
    if isinstance(source, Readings):
        return [source]
    if not hasattr(source, "keys"):
        return recordings.read(source, inputs, replace(options, label=label))
    columns: Mapping[str, Any] = {str(name): values for name, values in source.items()}
    if label is None:
        return [with_values(inputs, from_columns(inputs, columns))]
    if label not in columns:
        raise DataError(unknown("column", label, columns))
    readings = from_columns(inputs, {name: own for name, own in columns.items() if name != label})
    if (count := len(columns[label])) != readings.count:
        raise DataError(f"there are {count:,} labels for {readings.count:,} rows")
    # As objects, whole numbers stay whole.
    labels = encode_column(label, UNDECLARED, np.array(columns[label], object))
    return [replace(with_values(inputs, readings), labels=labels)]


def _joined(first: Readings, second: Readings, joint: str, names: Sequence[str]) -> Readings:
    assert first.labels and second.labels
    if not np.array_equal(first.labels.at(), second.labels.at()):
        raise DataError(f"a row must have all of {listing(names)}, or none of them")
    pairs = zip(first.labels.values, second.labels.values, strict=True)
    values = np.array(
        [joint.join(text_of(part).strip() for part in pair) for pair in pairs], object
    )
    return replace(first, labels=Column(values, first.labels.steps))
