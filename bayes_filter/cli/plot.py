"""One figure of a replay: the readings, the belief and the decisions, on one time axis."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from bayes_filter.arrays import Array, Floats
from bayes_filter.cli.replay import Replayed
from bayes_filter.errors import DataError, listing
from bayes_filter.files import replacing
from bayes_filter.model.inputs import SECOND
from bayes_filter.model.model import Model
from bayes_filter.sensors import Binned, Categorical, Kind, Scores, Text

_COLOURS = "#2a6fb0 #d5e2ee #e8923a #4a9c6d #c5484d #8468b5 #e6c84f #8a6a55 #e39ac4 #777".split()
_MOST_PANELS = 6
_MOST_STACKED = len(_COLOURS)  # more states than colours are drawn as a map
_MOST_POINTS = 3000
_INK = "#33404d"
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
    read = [n for n in model.inputs.channels if all(n in each.readings.columns for each in results)]
    channels = read[:_MOST_PANELS]
    groups = dict(list(model.variables.items())[:_MOST_PANELS]) or {"belief": model.states}
    heights = [1.0] * len(channels) + [2.0] * len(groups) + [0.35] * len(model.decisions)
    axes_of = _time_axes(results)
    times = np.concatenate(
        [r.readings.where_shown(t) for r, t in zip(results, axes_of, strict=True)]
    )

    with drawing(path, 10, 0.8 + 0.9 * sum(heights)) as figure:
        panels = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[
            :, 0
        ]
        for panel, name in zip(panels, [*channels, *groups, *model.decisions], strict=True):
            panel.set_ylabel(name[:24], rotation=0, ha="right", va="center", weight="bold")
        remaining = iter(panels)
        for name, panel in zip(channels, remaining, strict=False):
            columns = [each.readings.columns[name] for each in results]
            at = np.concatenate([t[c.at()] for c, t in zip(columns, axes_of, strict=True)])
            values = np.concatenate([column.values for column in columns])
            _draw_readings(panel, model.inputs.channels[name].kind, at, values)
        beliefs = np.concatenate([each.beliefs for each in results])
        for (name, states), panel in zip(groups.items(), remaining, strict=False):
            _draw_belief(panel, states, times, model.marginals(beliefs).get(name, beliefs))
        for name, panel in zip(model.decisions, remaining, strict=False):
            decided = np.concatenate([each.decisions[name] for each in results])
            turns = np.append(np.flatnonzero(np.diff(decided, prepend=~decided[:1])), -1)
            panel.fill_between(times[turns], decided[turns], step="post", color=_INK, linewidth=0)
            panel.set(ylim=(0, 1), yticks=[], facecolor="#eef1f4")
        for axis in axes_of[1:]:
            for panel in panels:
                panel.axvline(axis[0], color="black", linestyle=":", linewidth=1)

        timed = all(each.readings.ends is not None for each in results)
        panels[-1].set_xlabel("seconds" if timed else "step")
        for panel in panels:
            panel.margins(x=0.005)
        left_out = f", first {len(channels)} of {len(read)} sensors" * (len(read) > len(channels))
        figure.suptitle(f"{len(times):,} steps, {title}{left_out}")
        figure.align_ylabels()


def _time_axes(results: Sequence[Replayed]) -> list[Floats]:
    """Each sequence's step times, laid end to end."""
    axes: list[Floats] = []
    for readings, *_ in results:
        own = np.arange(1.0, readings.count + 1)
        if readings.ends is not None:
            own = (readings.ends - readings.ends[0]) / SECOND
        axes.append(own + axes[-1][-1] if axes else own)
    return axes


def _draw_readings(panel: Any, kind: Kind, times: Floats, values: Array) -> None:
    stride = max(1, len(times) // (10 * _MOST_POINTS))
    times, values = times[::stride], values[::stride]
    if isinstance(kind, Text):
        values = kind.score(values).argmax(axis=0)
    if isinstance(kind, Categorical) and len(kind.values) <= _MOST_STACKED:
        panel.set_yticks(range(len(kind.values)), [value[:20] for value in kind.values])
        panel.set_ylim(len(kind.values) - 0.5, -0.5)
    if isinstance(kind, Binned):
        for edge in kind.bins:
            panel.axhline(edge, color="#b8c0c8", linewidth=0.8)
    colour = None if isinstance(kind, Scores) else _INK
    panel.plot(times, values, ".", color=colour, markersize=5 if len(times) < 300 else 2)
    if values.dtype.kind == "f":
        for value, marker, height in (np.inf, "^", 1), (-np.inf, "v", 0):
            beyond = times[(values == value).reshape(len(times), -1).any(axis=1)]
            edge = {"transform": panel.get_xaxis_transform(), "clip_on": False, "in_layout": False}
            panel.plot(
                beyond, [height] * len(beyond), marker, color="#8894a0", markersize=3, **edge
            )


def _draw_belief(panel: Any, states: Sequence[str], times: Floats, beliefs: Floats) -> None:
    starts = np.arange(0, len(times), -(-len(times) // _MOST_POINTS))
    beliefs = np.add.reduceat(beliefs, starts) / np.diff(starts, append=len(times))[:, None]
    times = times[starts]
    # The last step needs a width too.
    edges = np.append(times, times[-1] + (np.median(np.diff(times)) if len(times) > 1 else 1))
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
