"""One figure of `localize`: the path on the map, and how sure the localizer was along it."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from bayes_filter.arrays import Array
from bayes_filter.cli.plots.image import drawing
from bayes_filter.cli.plots.timeline import PALETTE
from bayes_filter.localization import OccupancyMap

_SURE, _LOST = PALETTE[:2]
_UNKNOWN, _FREE, _WALL = 232, 255, 50  # greys
_LEAP = 3.0  # metres between two poses, beyond which no line joins them
_MOST_PIXELS = 2000  # along a side of the map


def plot_path(floor: OccupancyMap, rows: Array, title: str, path: Path) -> None:
    """`rows` has the command's columns, by name."""
    floor = floor.cropped()
    floor = floor.thinned(-(-max(floor.free.shape) // _MOST_PIXELS))
    width, height = floor.size
    tall = min(max(7 * height / width, 2.5), 8)
    with drawing(path, 8, tall + 2) as figure:
        plan, timeline = figure.subplots(2, height_ratios=[tall, 1])
        _draw_map(plan, floor)
        _draw_path(plan, rows)
        sure = rows["localized"]
        figure.suptitle(f"{title}: localized at {sure.sum():,} of {len(rows):,} scans")
        plan.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)

        seconds = (rows["time"] - rows["time"][0]) / 1e9
        confidence = np.nan_to_num(rows["confidence"])
        timeline.plot(seconds[sure], confidence[sure], ".", color=_SURE, markersize=3)
        timeline.plot(seconds[~sure], confidence[~sure], "x", color=_LOST, markersize=5)
        timeline.set(xlabel="time (s)", ylabel="confidence", ylim=(-0.1, 1.1))


def _draw_map(panel: Axes, floor: OccupancyMap) -> None:
    greys = np.select([floor.occupied, floor.free], [_WALL, _FREE], _UNKNOWN).astype(np.uint8)
    width, height = floor.size
    x, y, _ = floor.origin
    extent = x, x + width, y, y + height
    panel.imshow(greys, "gray", vmin=0, vmax=255, origin="lower", extent=extent)
    panel.set(xlim=extent[:2], ylim=extent[2:], xlabel="x (m)", ylabel="y (m)")
    panel.set_facecolor(str(_UNKNOWN / 255))


def _draw_path(panel: Axes, rows: Array) -> None:
    sure, lost = rows[rows["localized"]], rows[~rows["localized"]]
    points = np.column_stack([rows["x"], rows["y"]])
    points[~rows["localized"]] = np.nan
    leaps = np.flatnonzero(np.hypot(*np.diff(points, axis=0).T) > _LEAP) + 1
    line = np.insert(points, leaps, np.nan, axis=0).T
    panel.plot(*line, ".-", color=_SURE, linewidth=0.8, markersize=2, label="localized")
    panel.plot(lost["x"], lost["y"], "x", color=_LOST, markersize=6, label="only a guess")
    for row, marker, label in zip([*sure[:1], *sure[-1:]], "os", ("first", "last"), strict=False):
        panel.plot(row["x"], row["y"], marker, color=_SURE, markerfacecolor="white", label=label)
