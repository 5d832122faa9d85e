"""What the figures of `replay` and `extract` share: a time axis, and a panel for each channel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import AutoMinorLocator, MaxNLocator

from bayes_filter.arrays import Array, Floats
from bayes_filter.labels import text_of
from bayes_filter.model.inputs import SECOND, Inputs
from bayes_filter.model.readings import Readings
from bayes_filter.recordings.seconds import step_bounds
from bayes_filter.sensors import NUMBERS, Kind, Unfitted, factorise
from bayes_filter.sensors.kind import Plotted

INK = "#33404d"
_MOST_POINTS = 30_000
_MOST_TICKS = 10


class TimeAxis:
    """Where each sequence's steps begin and end: in seconds, or in steps if time is unknown."""

    def __init__(self, sequences: Sequence[Readings], period: int | None) -> None:
        bounds = [step_bounds(readings, period) for readings in sequences]
        self.is_timed = all(each is not None for each in bounds)
        self.begins: list[Floats] = []
        self.ends: list[Floats] = []
        self.marks: list[Floats] = []  # where to draw each step's readings
        reached = 0.0
        for readings, own in zip(sequences, bounds, strict=True):
            begins = ends = np.arange(1.0, readings.count + 1)
            if own and self.is_timed:
                origin = own[0][0] if readings.origin is None else readings.origin
                begins, ends = ((times - origin) / SECOND for times in own)
            if self.begins and begins[0] < reached - 1e-6:  # another recording, with its own 0
                begins, ends = begins + reached, ends + reached
            reached = ends[-1]
            self.marks.append((begins + ends) / 2)
            if not (period and self.is_timed):  # a step that is one moment lasts until the next
                usual = np.median(np.diff(begins)) if len(begins) > 1 else 1
                ends = np.append(begins[1:], begins[-1] + usual)
            self.begins.append(begins)
            self.ends.append(ends)

    def draw(self, panels: Sequence[Any]) -> None:
        """Finish panels that share this axis."""
        for panel in panels:
            for begins in self.begins[1:]:
                panel.axvline(begins[0], color="black", linestyle=":", linewidth=1)
        first, last = self.begins[0][0], self.ends[-1][-1]
        margin = (last - first) / 200 or 1
        panels[-1].set_xlim(0 if 0 <= first < 5 * margin else first - margin, last + margin)
        panels[-1].xaxis.set_major_locator(MaxNLocator(14, steps=[1, 2, 5, 10]))
        panels[-1].xaxis.set_minor_locator(AutoMinorLocator())
        panels[-1].ticklabel_format(axis="x", style="plain", useOffset=False)
        panels[-1].set_xlabel("seconds from the recording's start" if self.is_timed else "step")


def name_panel(panel: Any, name: str) -> None:
    shortened = name if len(name) <= 28 else f"{name[:10]}…{name[-17:]}"
    panel.set_ylabel(shortened, rotation=0, ha="right", va="center", weight="bold")


def channels_with_readings(inputs: Inputs, sequences: Sequence[Readings]) -> list[str]:
    return [name for name in inputs.channels if any(name in each.columns for each in sequences)]


def draw_channel(
    panel: Any, name: str, kind: Kind, sequences: Sequence[Readings], axis: TimeAxis
) -> None:
    name_panel(panel, name)
    parts = [
        (marks[column.at()], column.values)
        for readings, marks in zip(sequences, axis.marks, strict=True)
        if (column := readings.columns.get(name)) and len(column.values)
    ]
    if not parts:
        panel.text(0.5, 0.5, "no readings", ha="center", va="center", transform=panel.transAxes)
        panel.set_yticks([])
        return
    times, values = map(np.concatenate, zip(*parts, strict=True))
    heights, ticks, edges = (
        _as_they_are(values) if isinstance(kind, Unfitted) else kind.plotted(values)
    )
    if 0 < len(ticks) <= _MOST_TICKS:
        panel.set_yticks(range(len(ticks)), [tick[:20] for tick in ticks])
        panel.set_ylim(len(ticks) - 0.5, -0.5)
    for edge in edges:
        panel.axhline(edge, color="#b8c0c8", linewidth=0.8)
    kept = _extremes(heights)
    times, heights = times[kept], heights[kept]
    colour = None if kind.width > 1 else INK
    panel.plot(times, heights, ".", color=colour, markersize=5 if len(times) < 300 else 2)
    if heights.dtype.kind == "f":
        for value, marker, height in (np.inf, "^", 1), (-np.inf, "v", 0):
            beyond = times[(heights == value).reshape(len(times), -1).any(axis=1)]
            rim = {"transform": panel.get_xaxis_transform(), "clip_on": False, "in_layout": False}
            panel.plot(beyond, [height] * len(beyond), marker, color="#8894a0", markersize=3, **rim)


def _as_they_are(values: Array) -> Plotted:
    """A skeleton's readings: numbers if most are, and otherwise a height for each name."""
    numbers = NUMBERS.encode_all(values)
    if 2 * len(numbers.readings) > len(values) and not isinstance(values[0], bool | np.bool_):
        heights = np.full(len(values), np.nan)
        heights[slice(None) if numbers.usable is None else numbers.usable] = numbers.readings
        return Plotted(heights)
    distinct, index = factorise(values)
    return Plotted(index, [text_of(value) for value in distinct])


def _extremes(heights: Array) -> Any:
    """Of too many readings, the least and the greatest of each group, so that no spike is lost."""
    if len(heights) <= _MOST_POINTS:
        return slice(None)
    size = -(-2 * len(heights) // _MOST_POINTS)
    first = np.nan_to_num(heights.reshape(len(heights), -1)[:, 0].astype(float))
    groups = np.pad(first, (0, -len(first) % size), "edge").reshape(-1, size)
    starts = np.arange(len(groups)) * size
    return np.concatenate([starts + groups.argmin(axis=1), starts + groups.argmax(axis=1)])
