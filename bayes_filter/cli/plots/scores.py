"""One figure of an evaluation: each mode's confusion, and its calibration below."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayes_filter.arrays import Ints
from bayes_filter.cli.plots.image import drawing
from bayes_filter.cli.plots.timeline import PALE

_MOST_NAMED = 30
_MOST_NUMBERED = 16


def plot_scores(report: dict[str, Any], modes: Sequence[str], path: Path) -> None:
    states = [state[:20] for state in report["states"]]
    side = 3.2 + 0.12 * min(len(states), _MOST_NAMED)
    with drawing(path, 1 + side * len(modes), side + 3.4) as figure:
        panels = figure.subplots(
            2, len(modes), squeeze=False, sharey="row", height_ratios=[side, 3.0]
        )
        for mode, (above, below) in zip(modes, panels.T, strict=True):
            scores = report[mode]
            title = f"{mode}: {scores['accuracy']:.1%}, log-loss {scores['log_loss']:.3f}"
            above.set_title(title, weight="bold")
            _draw_confusion(above, np.array(scores["confusion"]), states)
            _draw_calibration(below, scores["calibration"], report["rows"])
        panels[0, 0].set_ylabel("label")
        panels[1, 0].set_ylabel("how often it was right")
        figure.suptitle(f"{report['rows']:,} labelled rows")


def _draw_confusion(panel: Axes, counts: Ints, states: Sequence[str]) -> None:
    """Shaded by each label's own share, so that a rare state's mistakes show too."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    panel.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    panel.set_xlabel("guess")
    if len(states) <= _MOST_NAMED:
        slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        crowded = len(states) * max(map(len, states)) > 30
        panel.set_xticks(range(len(states)), states, **(slanted if crowded else {}))
        panel.set_yticks(range(len(states)), states)
    if len(states) <= _MOST_NUMBERED:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.6 else "black"
            panel.text(column, row, counts[row, column], ha="center", va="center", color=colour)


def _draw_calibration(panel: Axes, bins: Sequence[dict[str, Any]], rows: int) -> None:
    confidence, accuracy, counts = np.array([list(each.values()) for each in bins]).T
    panel.plot([0, 1], [0, 1], color=PALE, linestyle="--", linewidth=1)
    panel.plot(confidence, accuracy, linewidth=1)
    panel.scatter(confidence, accuracy, s=8 + 300 * counts / rows, clip_on=False, zorder=3)
    panel.set(xlim=(0, 1.04), ylim=(0, 1.08), xlabel="confidence in the guess (area: rows)")
