"""A timeline as an image: readings, beliefs and decisions on one time axis."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import AutoMinorLocator, MaxNLocator

from bayes_filter.arrays import Floats, Ints
from bayes_filter.cli.plots.timeline import (
    GREY,
    INK,
    MOST_TICKS,
    PALE,
    PALETTE,
    BeliefPanel,
    ObjectRuns,
    ReadingsPanel,
    TimeAxis,
    Timeline,
)
from bayes_filter.errors import DataError, listing
from bayes_filter.files import replacing
from bayes_filter.offline.steps import Stretches

_COLOURS = [PALETTE[0], "#d5e2ee", *PALETTE[1:-1]]  # of two states, the second is a pale background
_MOST_PANELS = 8  # of beliefs, and of the readings beside them; readings alone get twice as many
_MOST_POINTS = 30_000
_MOST_BELIEF_POINTS = 3000
_MOST_NAMED = 20  # labels in the legend
_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@contextmanager
def drawing(path: Path, width: float, height: float, *other_formats: str) -> Iterator[Figure]:
    """A figure, saved to `path` once it is whole. `other_formats` are only for the advice."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height), dpi=110, layout="constrained")
        formats = figure.canvas.get_supported_filetypes()
        if path.suffix[1:].lower() not in formats:
            choices = listing([*other_formats, *formats])
            raise DataError(f"cannot draw {path}; end its name with one of: {choices}")
        yield figure
        with replacing(path) as draft:
            figure.savefig(draft, format=path.suffix[1:])


def write_image(timeline: Timeline, path: Path) -> None:
    beliefs = () if timeline.objects else timeline.beliefs[:_MOST_PANELS]
    readings, title = timeline.chosen_readings(_MOST_PANELS * (1 if timeline.beliefs else 2))
    bands = list(timeline.decisions.items())
    if len(timeline.stale.starts):
        bands.append(("stale", timeline.stale))
    heights = (
        [1.0] * len(readings)
        + [2.0] * (len(beliefs) + bool(timeline.objects))
        + [0.35] * len(bands)
    )
    with drawing(path, 12, 1 + sum(heights), "html") as figure:
        grid = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)
        column = list(grid[:, 0])
        panels = iter(column)
        for each in readings:
            _draw_readings(_named(next(panels), each.name), each)
        for belief in beliefs:
            _draw_belief(_named(next(panels), belief.name), belief)
        if timeline.objects:
            _draw_objects(_named(next(panels), "objects"), timeline.objects)
        for name, stretches in bands:
            panel = _named(next(panels), name)
            panel.set(ylim=(0, 1), yticks=[], facecolor="#eef1f4")
            _shade(panel, stretches, color=INK, linewidth=0.5)  # so that the shortest shows too
        if not any(timeline.label_ids):
            _draw_labels(column[: len(readings) or 1], timeline.labels)
        _draw_axis(column, timeline.axis)
        figure.suptitle(title)
        figure.align_ylabels()


def _named(panel: Axes, name: str) -> Axes:
    shortened = name if len(name) <= 28 else f"{name[:10]}…{name[-17:]}"
    panel.set_ylabel(shortened, rotation=0, ha="right", va="center", weight="bold")
    return panel


def _draw_axis(panels: list[Axes], axis: TimeAxis) -> None:
    for panel in panels:
        for restart in axis.restarts:
            panel.axvline(restart, color="black", linestyle=":", linewidth=1)
    first, last = axis.extent
    margin = (last - first) / 200 or 1
    panels[-1].set_xlim(0 if 0 <= first < 5 * margin else first - margin, last + margin)
    panels[-1].xaxis.set_major_locator(MaxNLocator(14, steps=[1, 2, 5, 10]))
    panels[-1].xaxis.set_minor_locator(AutoMinorLocator())
    panels[-1].ticklabel_format(axis="x", style="plain", useOffset=False)
    panels[-1].set_xlabel(axis.title)


def _draw_readings(panel: Axes, readings: ReadingsPanel) -> None:
    if not len(readings.seconds):
        panel.text(0.5, 0.5, "no readings", ha="center", va="center", transform=panel.transAxes)
        panel.set_yticks([])
        return
    panel.grid(axis="x", which="both", color="#dde2e7", linewidth=0.6)
    if 0 < len(ticks := readings.ticks) <= MOST_TICKS:
        panel.set_yticks(range(len(ticks)), [tick[:20] for tick in ticks])
        panel.set_ylim(len(ticks) - 0.5, -0.5)
    for edge in readings.edges:
        panel.axhline(edge, color=PALE, linewidth=0.8)
    kept = _extremes(readings.heights[:, 0])
    seconds, heights = readings.seconds[kept], readings.heights[kept]
    colour = None if heights.shape[1] > 1 else INK
    panel.plot(seconds, heights, ".", color=colour, markersize=5 if len(seconds) < 300 else 2)
    rim: dict[str, Any] = {
        "transform": panel.get_xaxis_transform(),
        "clip_on": False,
        "in_layout": False,
    }
    for value, marker, height in (np.inf, "^", 1), (-np.inf, "v", 0):
        beyond = seconds[(heights == value).any(axis=1)]
        panel.plot(beyond, [height] * len(beyond), marker, color=GREY, markersize=3, **rim)


def _extremes(heights: Floats) -> Ints | slice:
    """Of too many readings, the least and the greatest of each group, so that no spike is lost."""
    if len(heights) <= _MOST_POINTS:
        return slice(None)
    size = -(-2 * len(heights) // _MOST_POINTS)
    groups = np.pad(np.nan_to_num(heights), (0, -len(heights) % size), "edge").reshape(-1, size)
    starts = np.arange(len(groups)) * size
    return np.concatenate([starts + groups.argmin(axis=1), starts + groups.argmax(axis=1)])


def _draw_belief(panel: Axes, belief: BeliefPanel) -> None:
    states, beliefs = belief.states, belief.probabilities
    if not len(beliefs):
        return
    starts = np.arange(0, len(beliefs), -(-len(beliefs) // _MOST_BELIEF_POINTS))
    beliefs = np.add.reduceat(beliefs, starts) / np.diff(starts, append=len(beliefs))[:, None]
    edges = np.append(belief.begins[starts], belief.ends[-1])
    if len(states) > len(_COLOURS):  # they are drawn as a map
        bands = np.arange(0, len(states), -(-len(states) // 300))
        shares = np.add.reduceat(beliefs, bands, axis=1).T
        panel.pcolormesh(edges, np.append(bands, len(states)), shares, cmap="Blues", vmin=0)
        return
    heights = np.vstack([beliefs, beliefs[-1]]).T
    layers = panel.stackplot(edges, heights, step="post", colors=_COLOURS)
    panel.set(ylim=(0, 1), yticks=[0, 0.5, 1])
    names = [state[:24] for state in states]
    panel.legend(
        layers[::-1], names[::-1], loc="center left", bbox_to_anchor=(1, 0.5), frameon=False
    )


def _draw_objects(panel: Axes, runs: ObjectRuns) -> None:
    starts, ends, texts = runs.stretches
    lanes, names = runs.lane_count, sorted(set(texts) - {""})
    width = min(90 / lanes, 12)
    for name, colour in [("", PALE), *zip(names, cycle(PALETTE))]:
        own = texts == name
        panel.hlines(runs.lanes[own], starts[own], ends[own], colour, linewidth=width)
    panel.set(ylim=(lanes - 0.5, -0.5), yticks=[])
    if shortened := [name[:24] for name in names[: len(PALETTE)]]:
        patches = [Patch(color=colour) for colour in PALETTE[: len(shortened)]]
        panel.legend(patches, shortened, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def _draw_labels(panels: list[Axes], labels: Stretches) -> None:
    styles: dict[str, dict[str, Any]] = {
        label: {"color": colour, "alpha": 0.25, "linewidth": 0}
        for label, colour in zip(dict.fromkeys(labels.texts), cycle(PALETTE))
    }
    for label, style in styles.items():
        for panel in panels:
            _shade(panel, labels.only(labels.texts == label), **style)
    if named := list(styles)[:_MOST_NAMED]:
        panels[0].legend(
            [Patch(**styles[label]) for label in named],
            [label[:24] for label in named],
            loc="lower right",
            bbox_to_anchor=(1, 1),
            ncols=min(len(named), 7),
            frameon=False,
        )


def _shade(panel: Axes, stretches: Stretches, **style: Any) -> None:
    spans = np.column_stack([stretches.starts, stretches.ends - stretches.starts])
    panel.broken_barh(spans.tolist(), (0, 1), transform=panel.get_xaxis_transform(), **style)
