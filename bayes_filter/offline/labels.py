"""Labels that are given afterwards, as spans of time: rows of start, end and label."""

import os
import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_filter.arrays import Array, Bools, Ints
from bayes_filter.errors import DataError, listing, quote
from bayes_filter.model.channels import SECOND
from bayes_filter.model.readings import Column, Readings
from bayes_filter.names import is_missing, meaning
from bayes_filter.offline.options import Options
from bayes_filter.offline.steps import step_bounds
from bayes_filter.offline.tables import times
from bayes_filter.offline.tables.cells import NUMBER_START
from bayes_filter.offline.tables.dates import UNREADABLE
from bayes_filter.offline.tables.table import Table
from bayes_filter.offline.tables.time_columns import split_name

_NAMES = {
    "start": "(t |time )?(start|begin|from|onset)( time)?",
    "end": "(t |time )?(end|stop|to|until|offset)( time)?",
    "label": "labels?|state|class",
}
_SINCE_1970 = 10**8 * SECOND  # no recording lasts three years, so a later time is a date


@dataclass(frozen=True)
class Spans:
    """Each holds from its start up to, but not including, its end. Times are nanoseconds."""

    source: str  # where they came from, for messages
    lines: Ints
    starts: Ints
    ends: Ints
    labels: Array

    @property
    def relative(self) -> Bools:
        """Which count from the recording's start, and not from 1970."""
        return self.starts < _SINCE_1970


def label_recordings(
    recordings: Sequence[Sequence[Readings]], period: int | None, options: Options
) -> list[Readings]:
    """All the recordings' sequences, with the labels that `options.labels` gives them."""
    given = options.labels
    are_files = isinstance(given, list | tuple) and given and all(map(_is_file, given))
    each_file = [_read_spans(source, options) for source in (given if are_files else [given])]
    if len(each_file) == 1 and not each_file[0].relative.any():
        recordings = [list(chain(*recordings))]
    if len(each_file) != len(recordings):
        raise DataError(
            f"{len(recordings)} recording(s) have {len(each_file)} file(s) of labels; give "
            "--labels once for each, in the same order, or one file with times since 1970"
        )
    pairs = zip(recordings, each_file, strict=True)
    return [each for sequences, spans in pairs for each in _labelled(sequences, spans, period)]


def _is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _read_spans(source: Any, options: Options) -> Spans:
    """From a file, or from rows of (start, end, label) in seconds."""
    spans = _from_file(Path(source), options) if _is_file(source) else _from_rows(source)
    if not len(spans.labels):
        raise DataError(f"{spans.source} holds no span")
    for wrong, problem in (
        (
            np.maximum(spans.starts, spans.ends) == UNREADABLE,
            "needs a start and an end, in seconds",
        ),
        (spans.ends < spans.starts, "ends before it starts; give its end, not its duration"),
        (np.array([is_missing(label) for label in spans.labels], bool), "has no label"),
    ):
        if wrong.any():
            raise DataError(f"{spans.source}:{spans.lines[wrong][0]}: this span {problem}")
    return spans


def _from_rows(rows: Iterable[Any]) -> Spans:
    try:
        frame = pd.DataFrame(rows, columns=list(_NAMES))
        starts, ends = (
            times.from_numbers(frame[name].astype(float), "s") for name in ("start", "end")
        )
    except (TypeError, ValueError):
        raise DataError("labels must be a file, or rows of (start, end, label)") from None
    return Spans("labels", np.arange(len(frame)) + 1, starts, ends, frame["label"].to_numpy(object))


def _from_file(path: Path, options: Options) -> Spans:
    if not path.is_file():
        raise DataError(
            f"{path}: no such file; for a column or a topic, give --label, not --labels"
        )
    own = Options(encoding=options.encoding, decimal=options.decimal, date_order=options.date_order)
    table = Table(path, (), own)
    if len(table.names) > 2 and all(map(NUMBER_START.match, table.names[:2])):
        spare = [""] * (len(table.names) - len(_NAMES))
        table = Table(path, (), replace(own, columns=[*_NAMES, *spare]))
    start, end, label = (_find(table, name) for name in _NAMES)
    table.load([label], times.too_fine_for_floats(table, [start, end]))
    bounds = _times(table, start), _times(table, end)
    return Spans(
        str(path), table.frame.index.to_numpy(), *bounds, table.text(label).to_numpy(object)
    )


def _find(table: Table, name: str) -> int:
    for place, own in enumerate(table.names):
        if re.fullmatch(_NAMES[name], split_name(own)[0]):
            return place
    if name == "label" and len(table.names) == len(_NAMES):
        return ({0, 1, 2} - {_find(table, "start"), _find(table, "end")}).pop()
    raise DataError(f"{table.path} needs the columns start,end,label, not {listing(table.names)}")


def _times(table: Table, place: int) -> Ints:
    for line, cell in table.text(place).items():
        if re.fullmatch(r"\s*\d+:\d\d\s*", str(cell)):
            problem = f"{quote(cell)} could be minutes or hours; write seconds, or h:mm:ss"
            raise table.error(place, line, problem)
    return times.read_moments(table, place)


def _labelled(sequences: Sequence[Readings], spans: Spans, period: int | None) -> list[Readings]:
    """Label each step by the span that its middle is in. The sequences must have their origins."""
    labelled, used, extents = [], np.zeros(len(spans.labels), bool), []
    for readings in sequences:
        if (bounds := step_bounds(readings, period)) is None:
            raise DataError(
                f"{spans.source} gives labels by time, but the data has no times; "
                "name its time column with --time, or give the model a period"
            )
        shown = readings.where_shown(np.arange(readings.count))
        middles = (bounds[0] + (bounds[1] - bounds[0]) // 2)[shown]
        shift = spans.relative * (readings.origin or 0)
        starts, ends = spans.starts + shift, spans.ends + shift
        near = np.flatnonzero((starts <= bounds[1][-1]) & (ends > bounds[0][0]))
        _check_overlaps(spans, near, starts, ends)
        owners = np.full(len(shown), -1)
        firsts, stops = middles.searchsorted([starts[near], ends[near]])
        for span, first, stop in zip(near, firsts, stops, strict=True):
            owners[first:stop] = span
        used[near] |= firsts < stops
        column = Column(spans.labels[owners[owners >= 0]], shown[owners >= 0])
        labelled.append(replace(readings, labels=column))
        extents += [(int(time), readings.origin or 0) for time in (bounds[0][0], bounds[1][-1])]
    _check_use(spans, used, extents[0], extents[-1])
    return labelled


def _check_overlaps(spans: Spans, among: Ints, starts: Ints, ends: Ints) -> None:
    if not len(order := among[starts[among].argsort(kind="stable")]):
        return
    longest = order[0]  # of the spans so far, the one that ends last
    for span in order[1:]:
        overlaps = starts[span] < min(ends[span], ends[longest])
        if overlaps and meaning(spans.labels[span]) != meaning(spans.labels[longest]):
            one, other = (
                f"{quote(spans.labels[each])} on line {spans.lines[each]}"
                for each in (longest, span)
            )
            raise DataError(f"{spans.source}: two spans overlap and disagree, {one} and {other}")
        if ends[span] > ends[longest]:
            longest = span


def _check_use(spans: Spans, used: Bools, *extent: tuple[int, int]) -> None:
    """`extent` is the recording's first and last time, each with its origin."""
    if used.all():
        return
    own = " to ".join(f"{(time - origin) / SECOND:.6g}" for time, origin in extent) + " s"
    if extent[0][0] >= _SINCE_1970:
        own += f", or {' to '.join(f'{time / SECOND:.0f}' for time, _ in extent)} since 1970"
    if not used.any():
        raise DataError(f"{spans.source}: every span misses the recording, which runs from {own}")
    warnings.warn(
        f"{spans.source}: {(~used).sum():,} span(s) label no step, the first on line "
        f"{spans.lines[~used][0]}; the recording runs from {own}",
        stacklevel=2,
    )
