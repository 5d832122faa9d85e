"""Labels that are written afterwards, as spans of time: rows of start, end and label."""

import math
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_filter.arrays import Array, Bools, Ints
from bayes_filter.errors import DataError, listing, quote, unknown
from bayes_filter.model.channels import SECOND
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.readings import Column, Readings
from bayes_filter.names import is_missing, meaning
from bayes_filter.offline.objects import id_text, with_labels
from bayes_filter.offline.options import LabelSource, Options
from bayes_filter.offline.steps import StepTimes
from bayes_filter.offline.tables import times
from bayes_filter.offline.tables.cells import NUMBER_START
from bayes_filter.offline.tables.dates import DAY, UNREADABLE
from bayes_filter.offline.tables.table import Table
from bayes_filter.offline.tables.time_columns import split_name

_NAMES = {
    "start": "(t |time )?(start|begin|from|onset)( time)?",
    "end": "(t |time )?(end|stop|to|until|offset)( time)?",
    "label": "labels?|state|class",
}
_SINCE_1970 = 10**8 * SECOND  # no recording lasts three years, so a later time is a date
_ALWAYS = 1 << 62  # a span from minus this to this holds every step
_FAR = 10  # times a recording's length; spans that end later still are hardly in seconds
_DATE = r"\d:\d\d|\w[-/. ]\w+[-/. ]\d"
_ZONE = r":\d\d.*(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)\s*$"
_ELAPSED, _CLOCK = "elapsed", "clock"  # what h:mm:ss may mean


@dataclass(frozen=True)
class Spans:
    """Each holds from its start up to, but not including, its end. Times are nanoseconds."""

    source: str  # where they came from, for messages
    lines: Ints
    starts: Ints
    ends: Ints
    labels: Array
    with_colons: Bools  # written as h:mm:ss, which is a time of day or a time from the start
    colons_mean: str | None  # which of those, if it is known
    lack_zone: Bools  # written as a date that names no zone, and so is in the recording's
    may_be_finer: bool  # whether their numbers could be milliseconds or frames
    ids: Array | None = None  # the object that each is about

    @property
    def relative(self) -> Bools:
        """Which count from the recording's start or from midnight, and not from 1970."""
        return self.starts < _SINCE_1970

    @property
    def are_timeless(self) -> bool:
        """Whether each holds for as long as its object does."""
        return bool(self.ends[0] == _ALWAYS)

    def refuse(self, wrong: Bools, problem: str) -> None:
        if wrong.any():
            raise DataError(f"{self.source}:{self.lines[wrong][0]}: this span {problem}")


class _Written(NamedTuple):
    """The spans as they are written, by line; and their times."""

    frame: pd.DataFrame
    starts: Ints
    ends: Ints
    has_unit: bool = True


class _Placed(NamedTuple):
    """The spans on the clock of one sequence."""

    starts: Ints
    ends: Ints
    meets: Bools  # which of them overlap the sequence


def label_recordings(
    recordings: Sequence[Sequence[Readings]], inputs: Inputs, options: Options
) -> list[Readings]:
    """All the recordings' sequences, with the labels that `options.labels` gives them."""
    assert options.labels is not None
    period, id_column = inputs.period, inputs.objects.column if inputs.objects else None
    each_file = [_read_spans(each, options, id_column) for each in _each_source(options.labels)]
    if len(each_file) == 1 and not each_file[0].relative.any():
        recordings = [list(chain(*recordings))]
    if len(each_file) != len(recordings):
        raise DataError(
            f"{len(recordings)} recording(s) have {len(each_file)} file(s) of labels; give "
            "--labels once for each, in the same order, or one file with times since 1970"
        )
    pairs = zip(recordings, each_file, strict=True)
    return [each for sequences, spans in pairs for each in _labelled(sequences, spans, period)]


def in_seconds(
    source: LabelSource,
    sequences: Sequence[Readings],
    period: int | None,
    options: Options,
    id_column: str | None = None,
) -> list[tuple[float, float, object, str]]:
    """Each span's start and end in seconds from one recording's start, its label, and its id or "".

    A span with no times takes the whole recording.
    """
    spans, last = _read_spans(source, options, id_column), sequences[-1]
    ids = [""] * len(spans.labels) if spans.ids is None else spans.ids
    if spans.are_timeless:
        steps = StepTimes.of(last, period)
        length = steps.seconds(steps.ends)[-1]
        return [(0, math.floor(length) + 1, *own) for own in zip(spans.labels, ids, strict=True)]
    placed = _place(spans, sequences, period)
    homes = np.argmax([each.meets for each in placed], axis=0)  # the first sequence that each meets
    found = []
    for span, home in enumerate(homes):
        origin = sequences[home].origin or 0
        start, end = placed[home].starts[span] - origin, placed[home].ends[span] - origin
        found.append((int(start) / SECOND, int(end) / SECOND, spans.labels[span], ids[span]))
    return found


def _each_source(given: LabelSource) -> list[LabelSource]:
    """A list holds either files, or the rows of one source."""
    items = list(given) if isinstance(given, list | tuple) else []
    return (
        items if items and all(isinstance(each, str | os.PathLike) for each in items) else [given]
    )


def _read_spans(source: LabelSource, options: Options, id_column: str | None = None) -> Spans:
    if options.label_times not in (None, _ELAPSED, _CLOCK):
        raise DataError(unknown("choice", options.label_times, (_ELAPSED, _CLOCK)))
    if isinstance(source, str | os.PathLike):
        name, found = str(source), _from_file(Path(source), options, id_column)
    else:
        name, found = "labels", _from_rows(source, options)
    frame, starts, ends, has_unit = found
    if not len(frame):
        raise DataError(f"{name} holds no span")
    written = frame["start"].astype(str) + " " + frame["end"].astype(str)
    colons = written.str.count(r"\d:\d\d(:\d\d)?").to_numpy() >= 2
    colons_mean = _CLOCK if written.str.contains(r"(?i)[ap]\.?m").any() else options.label_times
    labels = frame["label"].to_numpy(object)
    with_colons = colons & (starts < _SINCE_1970)
    first = frame["start"].astype(str)
    lack_zone = (first.str.contains(_DATE) & ~first.str.contains(_ZONE)).to_numpy(bool)
    spans = Spans(
        name,
        frame.index.to_numpy(),
        starts,
        ends,
        labels,
        with_colons,
        colons_mean,
        lack_zone & (starts >= _SINCE_1970),
        may_be_finer=not has_unit and options.rows == slice(None),
    )
    if "id" in frame:
        spans = replace(spans, ids=(ids := np.array(list(map(id_text, frame["id"])), object)))
        spans.refuse(ids == "", "has no id")
    if colons_mean != _CLOCK:
        spans.refuse(
            written.str.contains(r"(?<!\S)\d+:\d\d(?!\S)").to_numpy(bool) & spans.relative,
            "has a time that could be minutes or hours; write seconds, or h:mm:ss",
        )
    spans.refuse(
        np.maximum(starts, ends) == UNREADABLE,
        "needs a start and an end: seconds, h:mm:ss or dates",
    )
    spans.refuse(np.array(list(map(is_missing, labels)), bool), "has no label")
    return spans


def _from_rows(rows: Iterable[Any], options: Options) -> _Written:
    try:
        frame = pd.DataFrame(rows, columns=list(_NAMES))
    except (TypeError, ValueError):
        raise DataError("labels must be a file, or rows of (start, end, label)") from None
    frame.index = np.arange(len(frame)) + 1
    starts, ends = (_row_times(frame[name], options) for name in ("start", "end"))
    return _Written(frame, starts, ends)


def _row_times(cells: pd.Series, options: Options) -> Ints:
    numbers = pd.to_numeric(cells.astype(str), errors="coerce")
    stamps = times.from_numbers(numbers, None)
    if (is_text := (numbers.isna() & cells.notna()).to_numpy()).any():
        stamps[is_text] = times.from_text(cells[is_text].astype(str), options.date_order)
    return stamps


def _from_file(path: Path, options: Options, id_column: str | None) -> _Written:
    """A file with a column of ids needs no times."""
    if not path.is_file():
        raise DataError(
            f"{path}: no such file; for a column or a topic, give --label, not --labels"
        )
    chosen = [str(column) for column in options.label_columns]
    own = Options(encoding=options.encoding, decimal=options.decimal, date_order=options.date_order)
    # Below a label that is made in its spectrogram, Audacity writes a backslash and frequencies.
    table = Table(path, [name for name in chosen if not name.isdecimal()], own, comment="\\")
    has_header = sum(bool(NUMBER_START.match(name)) for name in table.names) < 2
    if not has_header:
        unnamed = [f"column {number}" for number in range(1, len(table.names) + 1)]
        table = Table(path, (), replace(own, columns=unnamed), comment="\\")
    ids = _id_places(table, id_column) if id_column else []
    if ids and not chosen and (label := _label_beside_ids(table, ids[0])) is not None:
        table.load([label], ids=ids)
        frame = table.frame[[label, *ids]].set_axis(["label", "id"], axis=1)
        always = np.full(len(frame), _ALWAYS)
        return _Written(frame.assign(start="", end=""), -always, always)
    if chosen:
        places = _chosen_columns(table, chosen)
    else:
        places = _named_columns(table) if has_header else _first_columns(table)
    start, end, label = places
    table.load([label], times.too_fine_for_floats(table, [start, end]), ids)
    frame = table.frame[places + ids].set_axis([*_NAMES, *["id"] * len(ids)], axis=1)
    starts, ends = times.read_moments(table, start), times.read_moments(table, end)
    return _Written(frame, starts, ends, has_unit=bool(times.stated_unit(table, start)))


def _id_places(table: Table, name: str) -> list[int]:
    """The ids' column, if there is one. Without it, each label would be that of every object."""
    places = [place for each in (name, "id") if (place := table.find(each)) is not None]
    alike = [each for each in table.names if re.fullmatch("(.* )?(uu)?id", split_name(each)[0])]
    if alike and not places:
        raise DataError(
            f"{table.path}: if the column {quote(alike[0])} names the objects, call it 'id'; "
            "if not, remove it"
        )
    return places[:1]


def _label_beside_ids(table: Table, ids: int) -> int | None:
    """The labels' column, if the table has no column that could be a span's start or end."""
    words = {place: split_name(name)[0] for place, name in enumerate(table.names) if place != ids}
    if any(re.fullmatch(f"{_NAMES['start']}|{_NAMES['end']}|time", own) for own in words.values()):
        return None
    named = [place for place, own in words.items() if re.fullmatch(_NAMES["label"], own)]
    found = named or list(words)
    return found[0] if len(found) == 1 else None


def _chosen_columns(table: Table, chosen: list[str]) -> list[int]:
    """By name, or by number from 1."""
    numbers = {str(place + 1): place for place in range(len(table.names))}
    places = [numbers[each] if each in numbers else table.require(each) for each in chosen]
    if len(places) != len(_NAMES) or len(set(places)) < len(places):
        raise DataError(
            f"--label-columns takes three different columns, START,END,LABEL, not {listing(chosen)}"
        )
    return places


def _named_columns(table: Table) -> list[int]:
    words = [split_name(name)[0] for name in table.names]
    found = []
    for name, pattern in _NAMES.items():
        alike = [place for place, own in enumerate(words) if re.fullmatch(pattern, own)]
        found.append([words.index(name)] if name in words else alike)
    starts, ends, labels = found
    if not labels and len(words) == len(_NAMES) and not {"duration", "length"} & {*words}:
        labels = list({0, 1, 2} - {*starts, *ends})
    if not len(starts) == len(ends) == len(labels) == 1:
        raise _unclear(table, listing(table.names))
    return [*starts, *ends, *labels]


def _first_columns(table: Table) -> list[int]:
    """With no header. Beside more columns, a third that holds numbers could be a duration."""
    layout = table.layout
    filled = [place for place in range(len(table.names)) if layout.sample(place)]
    are_numbers = list(map(layout.holds_numbers, range(len(_NAMES))))
    if len(filled) < 3 or not all(are_numbers[:2]) or (are_numbers[2] and filled != [0, 1, 2]):
        raise _unclear(table, listing(map(quote, layout.rows[0])))
    return [0, 1, 2]


def _unclear(table: Table, columns: str) -> DataError:
    return DataError(
        f"{table.path} needs the columns start,end,label; say which they are among {columns} with "
        "--label-columns START,END,LABEL, by name or by number from 1"
    )


def _place(spans: Spans, sequences: Sequence[Readings], period: int | None) -> list[_Placed]:
    """The spans on each sequence's clock. h:mm:ss is read whichever way falls within them."""
    pairs = [(readings, _extent(spans, readings, period)) for readings in sequences]
    placed = [_from_start(spans, *pair) for pair in pairs]
    has_clock = all(each.utc_offset is not None or at[0] >= _SINCE_1970 for each, at in pairs)
    if spans.with_colons.any() and spans.colons_mean == _CLOCK and not has_clock:
        raise DataError(f"{spans.source} has times of day, but the recording has none")
    if spans.with_colons.any() and spans.colons_mean != _ELAPSED and has_clock:
        clock = [_from_midnight(spans, *pair) for pair in pairs]
        if spans.colons_mean == _CLOCK or _are_times_of_day(spans, placed, clock):
            placed = clock
            for each, (_, (_, last)) in zip(clock, pairs, strict=True):
                again = spans.with_colons & (each.starts + DAY < last)
                spans.refuse(again, "could be on more than one day; write its dates")
            if sequences[0].utc_offset is None:
                warnings.warn(f"{spans.source}: its times of day are taken as UTC", stacklevel=2)
    backwards = placed[0].ends < placed[0].starts
    spans.refuse(backwards, "ends before it starts; give its end, not its duration")
    return placed


def _extent(spans: Spans, readings: Readings, period: int | None) -> tuple[int, int]:
    """A sequence's first and last time."""
    if (steps := StepTimes.of(readings, period)).origin is None:
        raise DataError(
            f"{spans.source} gives labels by time, but the data has no times; "
            "name its time column with --time, or give the model a period"
        )
    return int(steps.begins[0]), int(steps.ends[-1])


def _from_start(spans: Spans, readings: Readings, extent: tuple[int, int]) -> _Placed:
    shift = _shift(spans, readings)
    return _placed(spans.starts + shift, spans.ends + shift, extent)


def _from_midnight(spans: Spans, readings: Readings, extent: tuple[int, int]) -> _Placed:
    """A time of day is on the first day on which its span is not over when the sequence begins."""
    overnight = spans.with_colons & (spans.starts - spans.ends > DAY // 2)  # as 23:00 to 01:00
    ends = spans.ends + DAY * overnight
    offset = readings.utc_offset or 0
    midnight = -offset + DAY * ((extent[0] + offset - ends) // DAY + 1)
    shift = np.where(spans.with_colons, midnight, _shift(spans, readings))
    return _placed(spans.starts + shift, ends + shift, extent)


def _shift(spans: Spans, readings: Readings) -> Ints:
    """From each span's times as they were read, to the sequence's clock."""
    return spans.relative * (readings.origin or 0) - spans.lack_zone * (readings.utc_offset or 0)


def _placed(starts: Ints, ends: Ints, extent: tuple[int, int]) -> _Placed:
    return _Placed(starts, ends, (starts <= extent[1]) & (ends > extent[0]) & (starts <= ends))


def _are_times_of_day(spans: Spans, elapsed: list[_Placed], clock: list[_Placed]) -> bool:
    """Whether the spans with colons fall within the recording that way, and not the other."""
    pairs = zip(elapsed, clock, strict=True)
    if all((one.starts == other.starts)[one.meets | other.meets].all() for one, other in pairs):
        return bool((spans.ends < spans.starts).any())
    by_start, by_clock = (
        np.any([each.meets for each in way], axis=0)[spans.with_colons] for way in (elapsed, clock)
    )
    if not (by_start.any() and by_clock.any()):
        return bool(by_clock.any())
    if by_start.all() == by_clock.all():
        raise DataError(
            f"{spans.source}: its times fall within the recording both as times of day and as "
            f"times from its start; say which with --label-times {_CLOCK} or {_ELAPSED}, "
            "or write seconds"
        )
    taken, other = (_CLOCK, _ELAPSED) if by_clock.all() else (_ELAPSED, _CLOCK)
    warnings.warn(
        f"{spans.source}: its times are taken as {taken} times, since only so do they all fall "
        f"within the recording; if that is wrong, give --label-times {other}",
        stacklevel=2,
    )
    return taken == _CLOCK


def _labelled(sequences: Sequence[Readings], spans: Spans, period: int | None) -> list[Readings]:
    """Label each step by the span that its middle is in. The sequences must have their origins."""
    labelled, used = [], np.zeros(len(spans.labels), bool)
    for readings, (firsts, stops) in zip(sequences, _steps(spans, sequences, period), strict=True):
        rows, tracks = readings, None if spans.ids is None else readings.tracks
        if tracks:
            rows, ids = tracks.readings, pd.Index(tracks.names).get_indexer(spans.ids)
            firsts, stops = tracks.rows_from(ids, firsts), tracks.rows_from(ids, stops)
        shown = rows.where_shown(np.arange(rows.count))
        firsts, stops = shown.searchsorted([firsts, stops])
        in_order = np.flatnonzero(firsts < stops)[firsts[firsts < stops].argsort(kind="stable")]
        owners = np.full(len(shown), -1)
        for span in in_order:
            if (other := owners[firsts[span]]) >= 0:
                _check_agreement(spans, other, span)
            owners[firsts[span] : stops[span]] = span
        used[in_order] = True
        column = Column(spans.labels[owners[owners >= 0]], shown[owners >= 0])
        labelled.append(
            with_labels(readings, column) if tracks else replace(readings, labels=column)
        )
    if spans.may_be_finer and used.any():
        _require_seconds(spans, sequences[-1], period)
    if not used.all():
        _report_unused(spans, used, sequences, period)
    return labelled


def _steps(spans: Spans, sequences: Sequence[Readings], period: int | None) -> Iterator[Ints]:
    """In each sequence, each span's first step and the step after its last, as 2 × spans."""
    if spans.are_timeless:
        yield from (
            np.outer([0, each.count], np.ones(len(spans.labels), int)) for each in sequences
        )
        return
    for readings, placed in zip(sequences, _place(spans, sequences, period), strict=True):
        steps = StepTimes.of(readings, period)
        middles = steps.begins + (steps.ends - steps.begins) // 2
        yield middles.searchsorted([placed.starts, placed.ends])


def _check_agreement(spans: Spans, *pair: int) -> None:
    """Two spans hold the same step."""
    if len({meaning(spans.labels[each]) for each in pair}) > 1:
        one, other = (f"{quote(spans.labels[each])} on line {spans.lines[each]}" for each in pair)
        raise DataError(f"{spans.source}: two spans overlap and disagree, {one} and {other}")


def _require_seconds(spans: Spans, last: Readings, period: int | None) -> None:
    """Read as seconds, the first span of a file in milliseconds would label the whole recording."""
    length = _extent(spans, last, period)[1] - (last.origin or 0)
    far = spans.relative & ~spans.with_colons & (spans.ends > _FAR * length)
    if far.mean() > 0.5 and spans.starts.any():
        raise DataError(
            f"{spans.source}: as seconds, most spans end long after the recording's "
            f"{length / SECOND:.6g} s; name their unit in a header, as in start_ms,end_ms,label "
            "or start_s,end_s,label"
        )


def _report_unused(
    spans: Spans, used: Bools, sequences: Sequence[Readings], period: int | None
) -> None:
    if spans.ids is not None:
        when = "" if spans.are_timeless else " at that time"
        problem = (
            f"{spans.source}: {(~used).sum():,} row(s) name no object of the recording{when}, "
            f"such as {quote(spans.ids[~used][0])} on line {spans.lines[~used][0]}"
        )
        if known := [id_ for each in sequences if each.tracks for id_ in each.tracks.names[:3]]:
            problem += f"; its ids are written like {listing(map(quote, known[:3]))}"
        if not used.any():
            raise DataError(problem)
        warnings.warn(problem, stacklevel=2)
        return
    first, last = _extent(spans, sequences[0], period)[0], _extent(spans, sequences[-1], period)[1]
    since = first - (sequences[0].origin or 0), last - (sequences[-1].origin or 0)
    extent = f"{since[0] / SECOND:.6g} to {since[1] / SECOND:.6g} s"
    if first >= _SINCE_1970:
        extent += f", or {first / SECOND:.0f} to {last / SECOND:.0f} since 1970"
    far = spans.starts > (100 if used.any() else 1) * since[1]
    if (far & spans.relative & ~spans.with_colons).any():
        extent += (
            "; if the spans are not in seconds, name their unit in a header, as in start_ms, "
            "or start_days for a spreadsheet's dates"
        )
    if not used.any():
        raise DataError(
            f"{spans.source}: every span misses the recording, which runs from {extent}"
        )
    warnings.warn(
        f"{spans.source}: {(~used).sum():,} span(s) label no step, the first on line "
        f"{spans.lines[~used][0]}; the recording runs from {extent}",
        stacklevel=2,
    )
