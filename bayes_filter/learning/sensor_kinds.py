"""A column's values -> the kind that suits them, and that kind's readings."""

import numpy as np

from bayes_filter.arrays import Array
from bayes_filter.errors import DataError, within
from bayes_filter.learning.labelling import distinct_names
from bayes_filter.learning.sorts import sort_of
from bayes_filter.model.inputs import Sensor
from bayes_filter.model.readings import Column, encode_column
from bayes_filter.names import Labels, Names
from bayes_filter.sensors import KINDS, STATISTICS, Kind

MAX_CATEGORIES = 10_000  # of a categorical sensor


def kind_for(sensor: Sensor, values: Array) -> type[Kind] | None:
    """None is a number, for which either bins or a Gaussian will do."""
    reduced = sensor.source and sensor.source.reduce
    truths = isinstance(values[0], bool | np.bool_) and sensor.per_step == "all"
    if sensor.value or sensor.per_step in STATISTICS or (reduced and not truths):
        return None  # a count or a mean can always take a value that it has not yet
    sort = sort_of(values)
    return None if sort == "number" else KINDS[sort]


def category_names(name: str, values: Array) -> Names:
    names = distinct_names(values.tolist(), name)
    if not names:
        raise DataError(f"{name}: the data has no reading of it")
    within(len(names), MAX_CATEGORIES, f"different values of {name!r}")
    return Labels(names)


def encoded(name: str, kind: Kind, column: Column) -> Column:
    own = encode_column(name, kind, column.values)
    return Column(own.values, column.at()[own.at()])
