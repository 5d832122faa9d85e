"""`extract`: a recording -> a table of the values that the filter sees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayes_filter.arrays import Ints
from bayes_filter.errors import DataError
from bayes_filter.learning.dataset import in_each_step
from bayes_filter.learning.vectors import with_elements
from bayes_filter.model.channels import SECOND, BaseSensor, Channel
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Column, Readings, column_names
from bayes_filter.modelfile.loading import ModelOrPath, load_skeleton
from bayes_filter.offline.options import Label, LabelSource, Options, with_spans
from bayes_filter.offline.recordings import Recordings, listed, read_between
from bayes_filter.offline.results import require_distinct
from bayes_filter.offline.steps import WHOLE, Between, StepTimes


def extract(
    model: ModelOrPath,
    data: Recordings,
    label: Label = None,
    *,
    labels: LabelSource | None = None,
    between: Sequence[float | str] | None = None,
    options: Options | None = None,
) -> pd.DataFrame:
    """A pandas DataFrame of `time`, and each signal's and sensor's value in each step.

    `model` is a model, or the path of a model or a skeleton. `data` is one table or bag.
    `label` or `labels`, as in `fit`, adds the column `label`. `time` is when the step begins, in
    seconds. A step takes several rows if a sensor has several readings in it, or has objects.
    `between` keeps only the steps from one time to another, given as labels give them.
    """
    extraction = read_extraction(model, data, label, between, with_spans(options, labels))
    frame = pd.concat(extraction.tables(), ignore_index=True)
    return frame.assign(time=frame["time"] / SECOND) if extraction.is_timed else frame


@dataclass(frozen=True)
class Extraction:
    inputs: Inputs
    sequences: Sequence[Readings]
    between: Between

    @property
    def is_timed(self) -> bool:
        return bool(self.inputs.period) or self.sequences[0].ends is not None

    def tables(self) -> Iterator[pd.DataFrame]:
        """A DataFrame for each sequence, whose `time` is in nanoseconds or else counts steps."""
        return map(self._table, self.sequences)

    def _table(self, scene: Readings) -> pd.DataFrame:
        readings, tracks, objects = scene.rows, scene.tracks, self.inputs.objects
        columns = list(self._columns(readings))
        heights = np.ones(readings.count, np.int64)
        for _, column in columns:
            heights = np.maximum(heights, np.bincount(column.at(), minlength=readings.count))
        times = StepTimes.of(scene, self.inputs.period)
        steps = (tracks.steps if tracks else np.arange(scene.count)).repeat(heights)
        cells = [("time", times.begins[steps])]
        if tracks and objects:
            cells.append((objects.column, tracks.names[tracks.ids.repeat(heights)]))
        cells += [(name, _in_rows(column, heights)) for name, column in columns]
        require_distinct([name for name, _ in cells])
        table = pd.DataFrame(dict(cells))
        if self.between != WHOLE:
            table = table[self.between.holds(times.seconds(times.begins))[steps]]
        return table.sort_values("time", kind="stable") if tracks else table

    def _columns(self, readings: Readings) -> Iterator[tuple[str, Column]]:
        for name, channel in self.inputs.channels.items():
            column = readings.columns.get(name, Column(np.empty(0)))
            if name in self.inputs.of_objects and not channel.value and column.carried is not None:
                column = column.only(~column.carried)  # read back, it would count as seeing it
            values = channel.value_type.decode(column.values)
            own = column_names(name, channel)
            for part, cells in zip(own, values.reshape(-1, len(own)).T, strict=True):
                yield part, Column(cells, column.steps)
        if readings.labels:
            yield "label", _label_of_each_step(readings, readings.labels)


def read_extraction(
    model: ModelOrPath,
    data: Recordings,
    label: Label,
    between: Sequence[float | str] | None,
    options: Options,
) -> Extraction:
    if len(listed(data)) > 1:
        raise DataError("extract takes one recording at a time")
    spec = model.spec if isinstance(model, Model) else load_skeleton(model)
    inputs = with_elements(spec, listed(data)[0], options).inputs
    inputs = replace(
        inputs, channels={name: _shown(each) for name, each in inputs.channels.items()}
    )
    return Extraction(inputs, *read_between(data, inputs, options, between, label))


def _shown(channel: Channel) -> Channel:
    """A sensor that nothing depends on is worth a look too."""
    return replace(channel, is_used=True) if isinstance(channel, BaseSensor) else channel


def _label_of_each_step(readings: Readings, labels: Column) -> Column:
    places = in_each_step(readings, Column(np.arange(len(labels.values)), labels.steps))
    return Column(labels.values[places[places >= 0]], np.flatnonzero(places >= 0))


def _in_rows(column: Column, heights: Ints) -> pd.Series:
    """A step's readings fill its last rows, given how many rows each step has."""
    at = column.at()
    from_last = at.searchsorted(at, "right") - np.arange(len(at))
    values = pd.Series(column.values, heights.cumsum()[at] - from_last).infer_objects()
    if values.dtype.kind in "iub" and len(values) < heights.sum():
        values = values.convert_dtypes()  # or the gaps would make floats of them
    return values.reindex(pd.RangeIndex(heights.sum()))
