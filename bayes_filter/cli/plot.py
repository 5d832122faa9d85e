"""One figure of a replay: the readings, the belief and the decisions, on one time axis."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from bayes_filter.arrays import Bools, Floats
from bayes_filter.cli.plot_readings import (
    INK,
    TimeAxis,
    channels_with_readings,
    draw_channel,
    name_panel,
)
from bayes_filter.cli.replay import Replayed
from bayes_filter.errors import DataError, listing
from bayes_filter.files import replacing
from bayes_filter.model.model import Model

PALETTE = "#2a6fb0 #e8923a #4a9c6d #c5484d #8468b5 #e6c84f #8a6a55 #e39ac4 #777 #4fc1ce".split()
_COLOURS = [PALETTE[0], "#d5e2ee", *PALETTE[1:-1]]  # of two states, the second is a pale background
_MOST_PANELS = 8
_MOST_STACKED = len(_COLOURS)  # more states than colours are drawn as a map
_MOST_POINTS = 3000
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
            draw_channel(panel, name, model.inputs.channels[name].kind, sequences, axis)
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
    starts = np.arange(0, len(beliefs), -(-len(beliefs) // _MOST_POINTS))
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
