"""What the timeline of `replay` or `extract` shows, whether it is drawn as an image or a page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bayes_filter.arrays import Array, Floats
from bayes_filter.model.channels import SECOND, Channel
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.readings import Readings
from bayes_filter.names import from_cell, meaning, text_of
from bayes_filter.offline.elapsed import Between, StepTimes, Stretches
from bayes_filter.offline.options import Options
from bayes_filter.offline.replay import Replay

INK = "#33404d"
PALETTE = "#2a6fb0 #e8923a #4a9c6d #c5484d #8468b5 #e6c84f #8a6a55 #e39ac4 #777 #4fc1ce".split()


class ReadingsPanel(NamedTuple):
    name: str
    is_sensor: bool
    seconds: Floats
    heights: Array  # readings × elements
    elements: Sequence[str]  # of a vector
    ticks: Sequence[str]  # the names of the heights 0, 1, 2, …
    edges: Sequence[float]  # heights that deserve a line
    dropouts: Stretches


class BeliefPanel(NamedTuple):
    name: str
    states: Sequence[str]
    begins: Floats
    ends: Floats
    probabilities: Floats  # rows × states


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
            reached = self.ends[-1][-1] if self.ends else -np.inf
            # Another recording has its own 0.
            self._shifts.append(reached - begins[0] if begins[0] <= self._last_mark() else 0.0)
            begins, ends = begins + self._shifts[-1], ends + self._shifts[-1]
            self.marks.append((begins + ends) / 2)
            if not period:  # a step that is one moment lasts until the next
                usual = np.median(np.diff(begins)) if len(begins) > 1 else 1
                ends = np.append(begins[1:], begins[-1] + usual)
            self.begins.append(begins)
            self.ends.append(ends)

    def _last_mark(self) -> float:
        return float(self.marks[-1][-1]) if self.marks else -np.inf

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

    @classmethod
    def of_readings(
        cls, name: str, inputs: Inputs, sequences: Sequence[Readings], between: Between
    ) -> "Timeline":
        axis = TimeAxis(sequences, inputs.period, between)
        panels = [
            _readings_panel(own, inputs, sequences, axis)
            for own in inputs.channels
            if any(own in each.columns for each in sequences)
        ]
        title = f"{name}: {sum(each.count for each in sequences):,} steps"
        return cls(title, axis, panels, Stretches.joined(list(_label_runs(sequences, axis))))

    @classmethod
    def of_replay(cls, name: str, results: Sequence[Replay]) -> "Timeline":
        first, model = results[0], results[0].model
        sequences = [each.readings for each in results]
        plain = cls.of_readings(name, model.inputs, sequences, first.between)
        axis, beliefs = plain.axis, np.concatenate([each.beliefs for each in results])
        begins, ends = (
            np.concatenate([own[each.steps] for own, each in zip(times, results, strict=True)])
            for times in (axis.begins, axis.ends)
        )
        panels = [
            BeliefPanel(own, model.variables[own], begins, ends, marginal)
            for own, marginal in model.marginals(beliefs).items()
        ]
        how = "smoothed" if first.mode != "filter" else "predicted" if first.ahead else "filtered"
        return cls(
            f"{plain.title}, {how}",
            axis,
            plain.readings,
            plain.labels,
            panels or [BeliefPanel("belief", model.states, begins, ends, beliefs)],
            {own: axis.place([each.events[own] for each in results]) for own in model.decisions},
            axis.place([each.stale for each in results]),
        )

    def with_labels(self, path: Path, options: Options) -> "Timeline":
        """A file's spans just as they are, so that correcting one moves or loses no other."""
        from bayes_filter.offline.labels import in_seconds  # which loads pandas

        spans = sorted(in_seconds(path, self.axis.sequences, self.axis.period, options))
        starts, ends, labels = zip(*spans, strict=True)
        texts = np.array([from_cell(text_of(label).strip()) for label in labels], object)
        return replace(self, labels=Stretches(np.array(starts), np.array(ends), texts))

    def chosen_readings(self, most: int) -> tuple[list[ReadingsPanel], str]:
        """As many panels as there is room for, in the file's order; and the title to go with them.

        Beside a belief, the sensors matter more than the signals.
        """
        ranked = sorted(self.readings, key=lambda each: bool(self.beliefs) and not each.is_sensor)
        names = {each.name for each in ranked[:most]}
        left_out = f", {most} of {len(ranked)} values" * (len(ranked) > most)
        return [each for each in self.readings if each.name in names], self.title + left_out


def _readings_panel(
    name: str, inputs: Inputs, sequences: Sequence[Readings], axis: TimeAxis
) -> ReadingsPanel:
    channel = inputs.channels[name]
    parts = [
        (marks[column.at()], column.values)
        for readings, marks in zip(sequences, axis.marks, strict=True)
        if (column := readings.columns.get(name)) and len(column.values)
    ]
    is_sensor, value_type = name in inputs.sensors, channel.value_type
    if not parts:
        nothing = np.empty(0)
        return ReadingsPanel(
            name, is_sensor, nothing, nothing[:, None], (), (), (), Stretches.joined([])
        )
    seconds, values = map(np.concatenate, zip(*parts, strict=True))
    heights, ticks, edges = value_type.plotted(values)
    shown = axis.between.holds(seconds)
    heights = heights.reshape(len(seconds), -1)[shown].astype(float)
    dropouts = _dropouts(channel, seconds, axis)
    return ReadingsPanel(
        name, is_sensor, seconds[shown], heights, value_type.elements, ticks, edges, dropouts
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


def _label_runs(sequences: Sequence[Readings], axis: TimeAxis) -> Iterator[Stretches]:
    """The runs of steps that have one label."""
    spellings: dict[str | float, str] = {}
    for readings, begins, ends in zip(sequences, axis.begins, axis.ends, strict=True):
        if not (labels := readings.labels) or not len(labels.values):
            continue
        at = labels.at()
        rank = at if readings.shown is None else readings.shown.searchsorted(at)
        changes = (labels.values[1:] != labels.values[:-1]) | (np.diff(rank) > 1)
        firsts = np.append(0, np.flatnonzero(changes) + 1)
        lasts = np.append(firsts[1:], len(at)) - 1
        texts = [from_cell(text_of(label).strip()) for label in labels.values[firsts]]
        texts = [spellings.setdefault(meaning(text), text) for text in texts]
        starts = begins[at[firsts]]
        # A step whose rows differ belongs to the last of their labels.
        stops = np.minimum(ends[at[lasts]], np.append(starts[1:], np.inf))
        yield Stretches(starts, stops, np.array(texts, object)).only(starts < stops)
