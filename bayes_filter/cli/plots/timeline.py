"""The figures of `replay` and `extract`: readings, beliefs and decisions on one time axis."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import AutoMinorLocator, MaxNLocator

from bayes_filter.arrays import Array, Bools, Floats
from bayes_filter.cli.replay import Replayed
from bayes_filter.errors import DataError, listing
from bayes_filter.files import replacing
from bayes_filter.model.channels import SECOND
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Readings
from bayes_filter.names import meaning, text_of
from bayes_filter.offline.steps import step_bounds
from bayes_filter.sensors import ValueType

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
    panel: Any, name: str, value_type: ValueType, sequences: Sequence[Readings], axis: TimeAxis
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
    heights, ticks, edges = value_type.plotted(values)
    if 0 < len(ticks) <= _MOST_TICKS:
        panel.set_yticks(range(len(ticks)), [tick[:20] for tick in ticks])
        panel.set_ylim(len(ticks) - 0.5, -0.5)
    for edge in edges:
        panel.axhline(edge, color="#b8c0c8", linewidth=0.8)
    kept = _extremes(heights)
    times, heights = times[kept], heights[kept]
    colour = None if value_type.width > 1 else INK
    panel.plot(times, heights, ".", color=colour, markersize=5 if len(times) < 300 else 2)
    if heights.dtype.kind == "f":
        for value, marker, height in (np.inf, "^", 1), (-np.inf, "v", 0):
            beyond = times[(heights == value).reshape(len(times), -1).any(axis=1)]
            rim = {"transform": panel.get_xaxis_transform(), "clip_on": False, "in_layout": False}
            panel.plot(beyond, [height] * len(beyond), marker, color="#8894a0", markersize=3, **rim)


def _extremes(heights: Array) -> Any:
    """Of too many readings, the least and the greatest of each group, so that no spike is lost."""
    if len(heights) <= _MOST_POINTS:
        return slice(None)
    size = -(-2 * len(heights) // _MOST_POINTS)
    first = np.nan_to_num(heights.reshape(len(heights), -1)[:, 0].astype(float))
    groups = np.pad(first, (0, -len(first) % size), "edge").reshape(-1, size)
    starts = np.arange(len(groups)) * size
    return np.concatenate([starts + groups.argmin(axis=1), starts + groups.argmax(axis=1)])


PALETTE = "#2a6fb0 #e8923a #4a9c6d #c5484d #8468b5 #e6c84f #8a6a55 #e39ac4 #777 #4fc1ce".split()
_COLOURS = [PALETTE[0], "#d5e2ee", *PALETTE[1:-1]]  # of two states, the second is a pale background
_MOST_PANELS = 8
_MOST_STACKED = len(_COLOURS)  # more states than colours are drawn as a map
_MOST_BELIEF_POINTS = 3000
_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@contextmanager
def drawing(path: Path, width: float, height: float) -> Iterator[Any]:
    """A figure, saved to `path` once it is whole."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height), dpi=110, layout="constrained")
        formats = figure.canvas.get_supported_filetypes()
        if path.suffix[1:].lower() not in formats:
            raise DataError(f"cannot draw {path}; end its name with one of: {listing(formats)}")
        yield figure
        with replacing(path) as draft:
            figure.savefig(draft, format=path.suffix[1:])


def plot_replay(model: Model, results: Sequence[Replayed], title: str, path: Path) -> None:
    sequences = [each.readings for each in results]
    read = channels_with_readings(model.inputs, sequences)
    # The sensors come first where there is no room for all, but are drawn in the file's order.
    chosen = sorted(read, key=lambda name: name not in model.sensors)[:_MOST_PANELS]
    channels = [name for name in read if name in chosen]
    groups = dict(list(model.variables.items())[:_MOST_PANELS]) or {"belief": model.states}
    heights = [1.0] * len(channels) + [2.0] * len(groups) + [0.35] * len(model.decisions)
    axis = TimeAxis(sequences, model.inputs.period)
    shown = [each.where_shown(own) for each, own in zip(sequences, axis.begins, strict=True)]
    edges = np.concatenate([*shown, axis.ends[-1][-1:]])

    with drawing(path, 10, 0.8 + 0.9 * sum(heights)) as figure:
        grid = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)
        remaining = iter(grid[:, 0])
        for name, panel in zip(channels, remaining, strict=False):
            draw_channel(panel, name, model.inputs.channels[name].value_type, sequences, axis)
        beliefs = np.concatenate([each.beliefs for each in results])
        for (name, states), panel in zip(groups.items(), remaining, strict=False):
            name_panel(panel, name)
            _draw_belief(panel, states, edges, model.marginals(beliefs).get(name, beliefs))
        for name, panel in zip(model.decisions, remaining, strict=False):
            name_panel(panel, name)
            _draw_answers(panel, edges, np.concatenate([each.decisions[name] for each in results]))
        axis.draw(grid[:, 0])
        left_out = f", {len(channels)} of {len(read)} readings" * (len(read) > len(channels))
        figure.suptitle(f"{len(beliefs):,} steps, {title}{left_out}")
        figure.align_ylabels()


def _draw_answers(panel: Any, edges: Floats, answers: Bools) -> None:
    turns = np.append(np.flatnonzero(np.diff(answers, prepend=~answers[:1])), -1)
    panel.fill_between(edges[turns], answers[turns], step="post", color=INK, linewidth=0)
    panel.set(ylim=(0, 1), yticks=[], facecolor="#eef1f4")


def _draw_belief(panel: Any, states: Sequence[str], edges: Floats, beliefs: Floats) -> None:
    """`edges` are where each step begins, and where the last one ends."""
    starts = np.arange(0, len(beliefs), -(-len(beliefs) // _MOST_BELIEF_POINTS))
    beliefs = np.add.reduceat(beliefs, starts) / np.diff(starts, append=len(beliefs))[:, None]
    edges = edges[np.append(starts, -1)]
    if len(states) > _MOST_STACKED:
        bands = np.arange(0, len(states), -(-len(states) // 300))
        shares = np.add.reduceat(beliefs, bands, axis=1).T
        panel.pcolormesh(edges, np.append(bands, len(states)), shares, cmap="Blues", vmin=0)
        return
    layers = panel.stackplot(
        edges, np.vstack([beliefs, beliefs[-1]]).T, step="post", colors=_COLOURS
    )
    panel.set(ylim=(0, 1), yticks=[0, 0.5, 1])
    names = [state[:24] for state in states]
    panel.legend(
        layers[::-1], names[::-1], loc="center left", bbox_to_anchor=(1, 0.5), frameon=False
    )


_MOST_EXTRACT_PANELS = 16
_MOST_NAMED = 20  # labels in the legend
_OPACITY = 0.25


def plot_extract(inputs: Inputs, sequences: Sequence[Readings], title: str, path: Path) -> None:
    read = channels_with_readings(inputs, sequences)
    names, axis = read[:_MOST_EXTRACT_PANELS], TimeAxis(sequences, inputs.period)
    stretches = _stretches(sequences, axis)
    shades = dict(zip(stretches, cycle(PALETTE)))
    with drawing(path, 12, 1.1 + 1.15 * len(names)) as figure:
        panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
        for name, panel in zip(names, panels, strict=True):
            draw_channel(panel, name, inputs.channels[name].value_type, sequences, axis)
            panel.grid(axis="x", which="both", color="#dde2e7", linewidth=0.6)
            for label, own in stretches.items():
                style = {"color": shades[label], "alpha": _OPACITY, "linewidth": 0}
                panel.broken_barh(own, (0, 1), transform=panel.get_xaxis_transform(), **style)
        axis.draw(panels)
        if stretches:
            named = list(shades)[:_MOST_NAMED]
            keys = [Patch(color=shades[label], alpha=_OPACITY, linewidth=0) for label in named]
            panels[0].legend(keys, [label[:24] for label in named], **_above(len(named)))
        left_out = f", first {len(names)} of {len(read)} values" * (len(read) > len(names))
        figure.suptitle(f"{title}: {sum(each.count for each in sequences):,} steps{left_out}")
        figure.align_ylabels()


def _above(count: int) -> dict[str, Any]:
    return {
        "loc": "lower right",
        "bbox_to_anchor": (1, 1),
        "ncols": min(count, 7),
        "frameon": False,
    }


def _stretches(
    sequences: Sequence[Readings], axis: TimeAxis
) -> dict[str, list[tuple[float, float]]]:
    """For each label, the start and the length of each run of steps that has it."""
    stretches: dict[str, list[tuple[float, float]]] = {}
    spellings: dict[str | float, str] = {}
    for readings, begins, ends in zip(sequences, axis.begins, axis.ends, strict=True):
        if not (labels := readings.labels) or not len(labels.values):
            continue
        at = labels.at()
        rank = at if readings.shown is None else readings.shown.searchsorted(at)
        changes = (labels.values[1:] != labels.values[:-1]) | (np.diff(rank) > 1)
        firsts = np.append(0, np.flatnonzero(changes) + 1)
        for first, last in zip(firsts, np.append(firsts[1:], len(at)) - 1, strict=True):
            label = text_of(labels.values[first]).strip()
            own = stretches.setdefault(spellings.setdefault(meaning(label), label), [])
            own.append((begins[at[first]], ends[at[last]] - begins[at[first]]))
    return stretches
