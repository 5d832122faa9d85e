"""What the timeline of `replay` or `extract` shows, whether it is drawn as an image or a page."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.learning.dataset import in_each_step
from bayes_filter.model.channels import SECOND, Channel
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.readings import Column, Readings
from bayes_filter.names import from_cell, meaning, text_of
from bayes_filter.offline.options import Options
from bayes_filter.offline.replay import Replay
from bayes_filter.offline.steps import Between, StepTimes, Stretches
from bayes_filter.sensors import factorise

INK, GREY, PALE = "#33404d", "#8894a0", "#b8c0c8"
PALETTE = "#2a6fb0 #e8923a #4a9c6d #c5484d #8468b5 #e6c84f #8a6a55 #e39ac4 #777 #4fc1ce".split()
MOST_TICKS = 10  # that are named on a panel of readings


class ReadingsPanel(NamedTuple):
    name: str
    is_sensor: bool
    seconds: Floats
    heights: Array  # readings × elements
    elements: Sequence[str]  # of a vector
    ticks: Sequence[str]  # the names of the heights 0, 1, 2, …, from the top down
    edges: Sequence[float]  # heights that deserve a line
    dropouts: Stretches
    owners: Ints | None = None  # whose each reading is, as a place in the timeline's ids


class BeliefPanel(NamedTuple):
    name: str
    states: Sequence[str]
    begins: Floats
    ends: Floats
    probabilities: Floats  # rows × states
    owners: Ints | None = None


class ObjectRuns(NamedTuple):
    """The runs of steps in which an object has one state, or one label."""

    stretches: Stretches
    owners: Ints
    lanes: Ints  # objects that are alive together are in different ones

    @property
    def lane_count(self) -> int:
        return int(self.lanes.max(initial=0)) + 1

    @classmethod
    def joined(cls, parts: "Sequence[ObjectRuns]") -> "ObjectRuns":
        stretches, owners, lanes = zip(*parts, strict=True)
        whole = Stretches(*map(np.concatenate, zip(*stretches, strict=True)))
        order = whole.starts.argsort(kind="stable")
        return cls(whole.only(order), np.concatenate(owners)[order], np.concatenate(lanes)[order])


class TimeAxis:
    """The sequences laid end to end, in seconds; or in steps, if time is unknown."""

    def __init__(self, sequences: Sequence[Readings], period: int | None, between: Between) -> None:
        self.sequences, self.period, self.between = sequences, period, between
        self._times = [StepTimes.of(each, period) for each in sequences]
        self.is_timed = all(each.origin is not None for each in self._times)
        self.begins: list[Floats] = []
        self.ends: list[Floats] = []
        self.marks: list[Floats] = []  # where to draw each step's readings
        self._shifts: list[float] = []
        for times in self._times:
            begins, ends = times.seconds(times.begins), times.seconds(times.ends)
            has_own_zero = self.marks and begins[0] <= self.marks[-1][-1]  # as another recording
            self._shifts.append(self.ends[-1][-1] - begins[0] if has_own_zero else 0.0)
            begins, ends = begins + self._shifts[-1], ends + self._shifts[-1]
            self.marks.append((begins + ends) / 2)
            if not period:  # a step that is one moment lasts until the next
                usual = np.median(np.diff(begins)) if len(begins) > 1 else 1
                ends = np.append(begins[1:], begins[-1] + usual)
            self.begins.append(begins)
            self.ends.append(ends)

    @property
    def suits_labels(self) -> bool:
        """Whether its numbers are those of a labels file, which belongs to one recording."""
        return self.is_timed and not any(self._shifts)

    @property
    def title(self) -> str:
        return "seconds from the recording's start" if self.is_timed else "step"

    @property
    def extent(self) -> tuple[float, float]:
        first, last = self.begins[0][0], self.ends[-1][-1]
        return float(max(first, self.between.start)), float(min(last, self.between.end))

    @property
    def restarts(self) -> list[float]:
        return [float(begins[0]) for begins in self.begins[1:]]

    @property
    def origin(self) -> float | None:
        """The time of its 0, in seconds on the recording's clock, if one clock runs throughout."""
        origin = self._times[0].origin
        return None if origin is None or self.restarts else origin / SECOND

    def place(self, each_sequence: Sequence[Stretches]) -> Stretches:
        """From each sequence's own moments."""
        parts = [
            Stretches(times.seconds(starts) + shift, times.seconds(ends) + shift, texts)
            for (starts, ends, texts), times, shift in zip(
                each_sequence, self._times, self._shifts, strict=True
            )
        ]
        return Stretches.joined(parts)


@dataclass(frozen=True)
class Timeline:
    """All its times are places on the axis."""

    title: str
    axis: TimeAxis
    readings: Sequence[ReadingsPanel]
    labels: Stretches
    beliefs: Sequence[BeliefPanel] = ()
    decisions: dict[str, Stretches] = field(default_factory=dict)  # when true, and why
    stale: Stretches = field(default_factory=lambda: Stretches.joined([]))
    id_column: str | None = None
    ids: Sequence[str] = ()
    objects: ObjectRuns | None = None
    label_ids: Sequence[str] = ()  # the object of each label, if they have any; "" is every one

    @classmethod
    def of_readings(
        cls, name: str, inputs: Inputs, sequences: Sequence[Readings], between: Between
    ) -> "Timeline":
        axis, ids = TimeAxis(sequences, inputs.period, between), dict[str, int]()
        parts = [_Rows.of(each, axis, number, ids) for number, each in enumerate(sequences)]
        panels = [
            _readings_panel(own, inputs, parts, axis)
            for own in inputs.channels
            if any(own in each.scene.rows.columns for each in parts)
        ]
        title = f"{name}: {sum(each.count for each in sequences):,} steps"
        spellings: dict[str | float, str] = {}
        runs = ObjectRuns.joined([each.label_runs(spellings) for each in parts])
        is_labelled = runs.stretches.texts != ""
        timeline = cls(title, axis, panels, runs.stretches.only(is_labelled))
        if not inputs.objects:
            return timeline
        label_ids = np.array(list(ids), object)[runs.owners[is_labelled]].tolist()
        column = inputs.objects.column
        return replace(timeline, id_column=column, ids=list(ids), objects=runs, label_ids=label_ids)

    @classmethod
    def of_replay(cls, name: str, results: Sequence[Replay]) -> "Timeline":
        first, model = results[0], results[0].model
        sequences = [each.readings for each in results]
        plain = cls.of_readings(name, model.inputs, sequences, first.between)
        axis, ids = plain.axis, {id_: place for place, id_ in enumerate(plain.ids)}
        parts = [_Rows.of(each, axis, number, ids) for number, each in enumerate(sequences)]
        pairs = list(zip(parts, results, strict=True))
        beliefs = np.concatenate([each.beliefs for each in results])
        begins = np.concatenate([rows.begins[each.rows] for rows, each in pairs])
        ends = np.concatenate([rows.ends[each.rows] for rows, each in pairs])
        owners, objects = None, None
        if model.objects:
            owners = np.concatenate([rows.owners[each.rows] for rows, each in pairs])
            objects = ObjectRuns.joined([rows.state_runs(each) for rows, each in pairs])
        panels = [
            BeliefPanel(own, model.variables.get(own, model.states), begins, ends, marginal, owners)
            for own, marginal in (model.marginals(beliefs) or {"belief": beliefs}).items()
        ]
        how = "smoothed" if first.mode != "filter" else "predicted" if first.ahead else "filtered"
        return replace(
            plain,
            title=f"{plain.title}, {how}",
            beliefs=panels,
            decisions={
                n: axis.place([each.events[n] for each in results]) for n in model.decisions
            },
            stale=axis.place([each.stale for each in results]),
            objects=objects,
        )

    def with_labels(self, path: Path, options: Options) -> "Timeline":
        """A file's spans just as they are, so that correcting one moves or loses no other."""
        from bayes_filter.offline.labels import in_seconds  # which loads pandas

        axis = self.axis
        spans = in_seconds(path, axis.sequences, axis.period, options, self.id_column)
        starts, ends, labels, ids = zip(*sorted(spans, key=lambda span: span[0]), strict=True)
        texts = np.array([from_cell(text_of(label).strip()) for label in labels], object)
        stretches = Stretches(np.array(starts), np.array(ends), texts)
        return replace(self, labels=stretches, label_ids=ids if self.id_column else ())

    def chosen_readings(self, most: int) -> tuple[list[ReadingsPanel], str]:
        """As many panels as there is room for, in the file's order; and the title to go with them.

        Beside a belief, the sensors matter more than the signals.
        """
        ranked = sorted(self.readings, key=lambda each: bool(self.beliefs) and not each.is_sensor)
        names = {each.name for each in ranked[:most]}
        left_out = f", {most} of {len(ranked)} values" * (len(ranked) > most)
        return [each for each in self.readings if each.name in names], self.title + left_out


@dataclass(frozen=True)
class _Rows:
    """One sequence's steps on the axis; or, with objects, the rows of its tracks."""

    scene: Readings
    begins: Floats
    ends: Floats
    marks: Floats
    owners: Ints

    @classmethod
    def of(cls, scene: Readings, axis: TimeAxis, number: int, ids: dict[str, int]) -> "_Rows":
        """New ids are numbered in `ids`."""
        times = axis.begins[number], axis.ends[number], axis.marks[number]
        if not (tracks := scene.tracks):
            return cls(scene, *times, np.zeros(scene.count, np.int64))
        begins, ends, marks = (each[tracks.steps] for each in times)
        places = np.array([ids.setdefault(id_, len(ids)) for id_ in tracks.names], np.int64)
        return cls(scene, begins, ends, marks, places[tracks.ids])

    def label_runs(self, spellings: dict[str | float, str]) -> ObjectRuns:
        """Labels that mean the same get the first of their `spellings`. "" is no label."""
        labels = self.scene.rows.labels or Column(np.empty(0, object))
        distinct, index = factorise(labels.values.tolist())
        texts = [from_cell(text_of(label).strip()) for label in distinct]
        texts = [*(spellings.setdefault(meaning(text), text) for text in texts), ""]
        places = in_each_step(self.scene.rows, Column(index, labels.steps))
        return self._runs(np.array(texts, object)[places])

    def state_runs(self, result: Replay) -> ObjectRuns:
        distinct, index = np.unique(replace(result, by_object=True).states, return_inverse=True)
        names = [result.model.states[state] for state in distinct.tolist()]
        return self._runs(np.array(names, object)[index])

    def _runs(self, texts: Array) -> ObjectRuns:
        starts = self.scene.rows.firsts
        is_first = np.ones(len(texts), bool)
        is_first[1:] = texts[1:] != texts[:-1]
        is_first[starts] = True
        firsts, lasts = np.flatnonzero(is_first), np.flatnonzero(np.roll(is_first, -1))
        lanes = _lanes(self.begins[starts], self.ends[np.roll(starts, -1) - 1])
        return ObjectRuns(
            Stretches(self.begins[firsts], self.ends[lasts], texts[firsts]),
            self.owners[firsts],
            lanes[starts.searchsorted(firsts, "right") - 1],
        )


def _lanes(begins: Floats, ends: Floats) -> Ints:
    """Each of these lives takes the lane that has been free for longest, or else a new one."""
    lanes, free_from = np.zeros(len(begins), np.int64), list[tuple[float, int]]()
    for life in begins.argsort(kind="stable").tolist():
        is_free = free_from and free_from[0][0] < begins[life]
        lanes[life] = lane = heapq.heappop(free_from)[1] if is_free else len(free_from)
        heapq.heappush(free_from, (ends[life], lane))
    return lanes


def _readings_panel(
    name: str, inputs: Inputs, parts: Sequence[_Rows], axis: TimeAxis
) -> ReadingsPanel:
    channel, is_sensor = inputs.channels[name], name in inputs.sensors
    in_scene = [
        marks[column.at()]
        for each, marks in zip(parts, axis.marks, strict=True)
        if (column := each.scene.columns.get(name))
    ]
    dropouts = _dropouts(channel, np.concatenate([np.empty(0), *in_scene]), axis)
    has_owners, found = name in inputs.of_objects, []
    for each, marks in zip(parts, axis.marks, strict=True):
        column = (each.scene.rows if has_owners else each.scene).columns.get(name)
        if column and len(at := column.at()):
            owners = each.owners[at] if has_owners else at
            found.append(((each.marks if has_owners else marks)[at], column.values, owners))
    if not found:
        return ReadingsPanel(name, is_sensor, np.empty(0), np.empty((0, 1)), (), (), (), dropouts)
    seconds, values, owners = map(np.concatenate, zip(*found, strict=True))
    heights, ticks, edges = channel.value_type.plotted(values)
    numbers = [number for tick in ticks if not isinstance(number := meaning(tick), str)]
    if len(numbers) == len(ticks) > 0:  # ticks run from the top down, so the greatest goes first
        order = np.argsort(numbers)[::-1]
        heights, ticks = order.argsort()[heights], [ticks[at] for at in order.tolist()]
    shown = seconds.argsort(kind="stable")
    shown = shown[axis.between.holds(seconds[shown])]
    return ReadingsPanel(
        name,
        is_sensor,
        seconds[shown],
        heights.reshape(len(seconds), -1)[shown].astype(float),
        channel.value_type.elements,
        ticks,
        edges,
        dropouts,
        owners[shown] if has_owners else None,
    )


def _dropouts(channel: Channel, seconds: Floats, axis: TimeAxis) -> Stretches:
    """The pauses in a channel's readings that are longer than its timeout, or far from usual."""
    pauses = np.diff(seconds)
    if not pauses.any():
        return Stretches.joined([])
    usual, long = np.quantile(pauses[pauses > 0], [0.5, 0.9]).tolist()
    longest = 3.5 * long
    if channel.timeout and axis.is_timed:
        longest = min(longest, max(channel.timeout, 1.5 * usual))
    times = np.concatenate([axis.marks[0][:1], seconds, axis.marks[-1][-1:]])
    at = np.flatnonzero(np.diff(times) > longest)
    return Stretches(times[at], times[at + 1], np.full(len(at), "no readings", object))
