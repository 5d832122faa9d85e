"""A recording of tracked objects -> a sequence of readings for each of them.

Readers put the messages into steps as they do for any model, with `Inputs.scene`. Each reading
then goes to the step of its message, and to the object of its id.
"""

from __future__ import annotations

import warnings
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Array, Bools, Ints, ranges
from bayes_filter.errors import SetAsideWarning, within
from bayes_filter.model.channels import SECOND
from bayes_filter.model.inputs import Inputs, Objects
from bayes_filter.model.objects import NO_ID, Detections, is_id
from bayes_filter.model.readings import (
    Column,
    Readings,
    Tracks,
    joined_columns,
    set_aside,
    with_values,
)
from bayes_filter.names import from_cell, is_missing, text_of
from bayes_filter.offline.steps import TimeSeries, combine_column, hold, place, with_silent_steps
from bayes_filter.sensors import factorise

MAX_ROWS = 100_000_000  # one for each live object in each step
NAME_THE_IDS = "the model's 'objects.column' names the column of ids"
_NO_TIMES = (
    "the objects' rows take turns but have no times, so each row is a step for every object, and "
    "'expire' counts rows; if a column has the time or the frame's number, name it with --time, "
    "or in Python call it 'time'"
)


class DetectionColumn(NamedTuple):
    """One channel's usable readings in a whole recording, in the order that they came."""

    messages: Ints  # the number of each one's message in its series
    ids: Ints  # places among the recording's ids
    values: Array


def from_messages(
    messages: Sequence[Detections | None], ids: dict[str, int]
) -> DetectionColumn | None:
    """None if no message kept the channel fresh. New ids are numbered in `ids`."""
    if not (fresh := [each for each in messages if each]):
        return None
    counts = [len(each.ids) if each else 0 for each in messages]
    codes = [ids.setdefault(id_, len(ids)) for each in fresh for id_ in each.ids]
    values = np.concatenate([each.readings for each in fresh if each.ids] or [fresh[0].readings])
    return DetectionColumn(
        np.arange(len(messages)).repeat(counts), np.array(codes, np.int64), values
    )


def from_rows(
    inputs: Inputs,
    stamps: Ints | None,
    owners: Ints,
    names: Array,
    columns: Mapping[str, Column],
    labels: Column | None,
) -> Readings:
    """A table's rows, in order of time. Those with one time are one message.

    `owners` has each row's place among `names`, or -1 if it has no id.
    """
    if stamps is None and not inputs.period and np.count_nonzero(np.diff(owners)) > len(names):
        warnings.warn(_NO_TIMES, stacklevel=2)
    times = np.arange(len(owners)) * (inputs.period or SECOND) if stamps is None else stamps
    is_new = np.diff(times, prepend=times[:1] - 1) > 0
    messages, every = is_new.cumsum() - 1, np.arange(np.count_nonzero(is_new))
    heard, detected = {}, {}
    for name, column in columns.items():
        channel, rows = inputs.channels[name], column.at()
        values = column.values
        if channel.input_type is not channel.value_type:
            values = channel.value_type.as_numbers(values)
        if name in inputs.of_objects:
            if lost := int(np.count_nonzero(owners[rows] < 0)):
                set_aside(name, lost, NO_ID)
            kept = owners[rows] >= 0
            heard[name] = Column(every, every)
            detected[name] = DetectionColumn(messages[rows[kept]], owners[rows[kept]], values[kept])
        else:  # each object's row repeats it, so it is taken from the first that has it
            kept = owners[rows] == owners[rows[messages[rows].searchsorted(messages[rows])]]
            heard[name] = Column(values[kept], messages[rows[kept]])
    series = TimeSeries(times[is_new], heard, is_table=True)
    scene = place_objects(inputs, [series], None if inputs.period else series, detected, names)

    tracks = scene.tracks
    assert tracks and scene.ends is not None
    own = tracks.readings
    if labels:
        steps = scene.ends.searchsorted(times[labels.at()], "right" if inputs.period else "left")
        rows = tracks.rows_of(owners[labels.at()], steps)
        own = replace(own, labels=labels.moved(rows))
    if stamps is None:
        scene, own = replace(scene, ends=None, start=None), replace(own, ends=None)
    return scene.with_rows(own)


def coded_ids(cells: Any) -> tuple[Ints, Array]:
    """A column of ids, as `from_rows` takes it. They are text, so 007 is not 7."""
    distinct, index = factorise(cells)
    places: dict[str, int] = {}
    codes = [
        places.setdefault(text, len(places)) if is_id(text := id_text(cell)) else -1
        for cell in distinct
    ]
    return np.array(codes, np.int64)[index], np.array(list(places), object)


def id_text(cell: object) -> str:
    if is_missing(cell):
        return ""
    # pandas makes floats of whole numbers that have gaps among them.
    own = int(cell) if isinstance(cell, float) and cell % 1 == 0 else cell
    return from_cell(text_of(own).strip())


def place_objects(
    inputs: Inputs,
    all_series: Sequence[TimeSeries],
    trigger: TimeSeries | None,
    detections: Mapping[str, DetectionColumn],
    ids: Array,
) -> Readings:
    """The scene's readings in steps, with the objects' own as its `tracks`.

    In a series, a channel of objects has the numbers of the messages that keep it fresh.
    """
    assert inputs.objects
    scene = place(inputs.scene, all_series, trigger)
    if inputs.period:  # an object lives on, and expires, in steps that hold no message
        scene = with_silent_steps(scene, inputs.period)
    found = {name: _in_steps(scene.columns[name], each) for name, each in detections.items()}
    # A table may give a `value` in steps in which nothing that it is worked out from was seen.
    sightings = [name for name in found if not inputs.channels[name].value] or list(found)
    tracks = _find_tracks(inputs.objects, scene, [found[name] for name in sightings], ids)

    columns = {
        name: _for_every_object(column, tracks.steps, scene.count)
        for name, column in scene.columns.items()
        if name not in inputs.of_objects
    }
    for name, (column, codes) in found.items():
        columns[name] = column.moved(tracks.rows_of(codes, column.at()))
        tracks.seen[columns[name].at()] |= name in sightings
    readings = _combine(inputs, replace(tracks.readings, columns=columns), all_series[0].is_table)
    return replace(scene, tracks=replace(tracks, readings=readings))


def with_labels(scene: Readings, labels: Column) -> Readings:
    """These labels are by the tracks' rows. They count where the object is seen."""
    assert scene.tracks
    labels = labels.only(scene.tracks.seen[labels.at()])
    return replace(scene, labels=None).with_rows(replace(scene.tracks.readings, labels=labels))


def with_scene_labels(scene: Readings) -> Readings:
    """A label that names no object is that of every one."""
    if not (scene.tracks and scene.labels):
        return scene
    return with_labels(scene, _for_every_object(scene.labels, scene.tracks.steps, scene.count))


def each_object(sequences: Iterable[Readings]) -> list[Readings]:
    """A sequence for each object, to learn from. One with no objects stays as it is."""
    return [
        own
        for each in sequences
        for own in (each.tracks.readings.split() if each.tracks else [each])
    ]


def _in_steps(heard: Column, detections: DetectionColumn) -> tuple[Column, Ints]:
    """The readings by their steps, and their ids. `heard` has the messages' numbers."""
    assert heard.stamps is not None
    places = np.full(detections.messages.max(initial=-1) + 1, -1)
    numbers = heard.values.astype(np.int64)
    places[numbers[numbers < len(places)]] = np.flatnonzero(numbers < len(places))
    at = places[detections.messages]
    order = at.argsort(kind="stable")[np.count_nonzero(at < 0) :]
    column = Column(detections.values[order], heard.at()[at[order]], heard.stamps[at[order]])
    return column, detections.ids[order]


def _find_tracks(
    objects: Objects, scene: Readings, found: Sequence[tuple[Column, Ints]], ids: Array
) -> Tracks:
    """Which object lives in which steps. They have no readings as yet."""
    assert scene.ends is not None
    none = np.empty(0, np.int64)
    steps = np.concatenate([none, *(column.at() for column, _ in found)])
    stamps = np.concatenate([none, *(column.stamps for column, _ in found)])
    order = np.lexsort((stamps, steps))
    steps, codes = steps[order], np.concatenate([none, *(own for _, own in found)])[order]

    owners, firsts, stops = _lifetimes(objects, steps, codes, scene.ends)
    overflow = np.zeros(scene.count, bool)
    change = np.bincount(firsts, minlength=scene.count + 1)
    most = (change - np.bincount(stops, minlength=scene.count + 1)).cumsum().max()
    if objects.expire and most > objects.most:
        taken = _admitted(objects, scene.ends[steps], codes)
        problem = f"{(~taken).sum():,} reading(s) set aside: {objects.too_many}"
        warnings.warn(problem, SetAsideWarning, stacklevel=2)
        owners, firsts, stops = _lifetimes(objects, steps[taken], codes[taken], scene.ends)
        refused = scene.ends[steps[~taken]]
        last = refused.searchsorted(scene.ends, "right") - 1
        overflow = (last >= 0) & (scene.ends - refused[last] <= objects.expire_ns)

    lengths = stops - firsts
    within(int(lengths.sum()), MAX_ROWS, "rows, with one for each live object in each step,")
    rows, starts = ranges(firsts, lengths), lengths.cumsum() - lengths
    spans = None if scene.spans is None else scene.spans[rows]
    if spans is not None:
        spans[starts] = 1
    shown = None if scene.shown is None else np.flatnonzero(np.isin(rows, scene.shown))
    readings = Readings(len(rows), {}, scene.ends[rows], spans=spans, shown=shown, starts=starts)
    return Tracks(ids, owners, rows, readings, np.zeros(len(rows), bool), overflow)


def _lifetimes(objects: Objects, steps: Ints, codes: Ints, ends: Ints) -> tuple[Ints, Ints, Ints]:
    """Each object's id, its first step, and the step after its last. `steps` must rise."""
    order = codes.argsort(kind="stable")
    steps, codes = steps[order], codes[order]
    is_first = np.ones(len(steps), bool)
    is_first[1:] = np.diff(codes) != 0
    if objects.expire:
        is_first[1:] |= np.diff(ends[steps]) > objects.expire_ns
    expiries = ends[steps[np.roll(is_first, -1)]] + objects.expire_ns
    return codes[is_first], steps[is_first], ends.searchsorted(expiries, "right")


def _admitted(objects: Objects, times: Ints, codes: Ints) -> Bools:
    """Which readings find room. A newcomer waits until another object has expired."""
    last_seen: OrderedDict[int, int] = OrderedDict()
    taken = np.zeros(len(codes), bool)
    for at, (time, code) in enumerate(zip(times.tolist(), codes.tolist(), strict=True)):
        while last_seen and time - next(iter(last_seen.values())) > objects.expire_ns:
            last_seen.popitem(last=False)
        if code in last_seen or len(last_seen) < objects.most:
            taken[at], last_seen[code] = True, time
            last_seen.move_to_end(code)
    return taken


def _for_every_object(column: Column, steps: Ints, count: int) -> Column:
    """A column of the scene's `count` steps, for rows that are in these `steps`."""
    per_step = np.bincount(column.at(), minlength=count)
    picked = column.only(ranges((per_step.cumsum() - per_step)[steps], per_step[steps]))
    return replace(picked, steps=np.arange(len(steps)).repeat(per_step[steps]))


def _combine(inputs: Inputs, readings: Readings, is_table: bool) -> Readings:
    """Apply each object channel's `per_step`, and work out the values."""
    columns, holding = dict(readings.columns), []
    for name in inputs.of_objects & columns.keys():
        channel, column = inputs.channels[name], columns[name]
        if channel.per_step == "hold":
            holding.append(name)
        else:
            is_final = is_table and bool(np.diff(column.at()).all())
            columns[name] = combine_column(name, channel, column, is_final=is_final)
    readings = replace(readings, columns=columns)
    if not (readings.count and (holding or inputs.values.with_past)):
        return with_values(inputs, readings)

    def remembering(own: Readings) -> Readings:
        kept = {name: hold(inputs.channels[name], own.columns[name], own) for name in holding}
        return with_values(inputs, replace(own, columns={**own.columns, **kept}))

    return replace(readings, columns=joined_columns(list(map(remembering, readings.split()))))
