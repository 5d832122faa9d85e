"""One figure of a recording's values, from which to read off the seconds for its labels."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.patches import Patch

from bayes_filter.cli.plot import PALETTE, drawing
from bayes_filter.cli.plot_readings import TimeAxis, channels_with_readings, draw_channel
from bayes_filter.labels import meaning, text_of
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.readings import Readings

_MOST_PANELS = 16
_MOST_NAMED = 20  # labels in the legend
_OPACITY = 0.25


def plot_extract(inputs: Inputs, sequences: Sequence[Readings], title: str, path: Path) -> None:
    read = channels_with_readings(inputs, sequences)
    names, axis = read[:_MOST_PANELS], TimeAxis(sequences, inputs.period)
    stretches = _stretches(sequences, axis)
    shades = dict(zip(stretches, cycle(PALETTE)))
    with drawing(path, 12, 1.1 + 1.15 * len(names)) as figure:
        panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
        for name, panel in zip(names, panels, strict=True):
            draw_channel(panel, name, inputs.channels[name].kind, sequences, axis)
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
