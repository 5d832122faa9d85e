"""A timeline as one HTML file, to zoom into and to label. It holds plotly.js and all the data.

Here the figure is laid out, with empty traces. The script page.js fills them for the part in view.
"""

import base64
import html
import json
import re
import zlib
from collections.abc import Sequence
from importlib.resources import files
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from plotly.offline import get_plotlyjs

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.cli.plots.timeline import (
    GREY,
    INK,
    MOST_TICKS,
    PALE,
    PALETTE,
    BeliefPanel,
    ReadingsPanel,
    Timeline,
)
from bayes_filter.files import replacing
from bayes_filter.offline.steps import Stretches

_MOST_PANELS = 32  # of readings, and of beliefs
_DROPOUTS, _BAND, _READINGS, _BELIEF, _SPACE = 8, 20, 80, 100, 8  # the least heights, in pixels
_LANE = 14
_RED, _AMBER = "#c5484d", "#d9a520"


def write_page(timeline: Timeline, labels_name: str, path: Path) -> None:
    """`labels_name` is the name that the browser offers for saving the labels."""
    readings, title = timeline.chosen_readings(_MOST_PANELS)
    figure, axis = _Figure(), timeline.axis
    figure.add_band("labels")
    for each in readings:
        _add_readings(figure, each)
    if runs := timeline.objects:
        height = min(max(runs.lane_count * _LANE, _BAND), 3 * _BELIEF)
        figure.add_panel("objects", height, range=[runs.lane_count, 0], visible=False)
        figure.add_stretches(runs.stretches, None, owners=runs.owners, lanes=runs.lanes)
    for belief in timeline.beliefs[:_MOST_PANELS]:
        _add_belief(figure, belief)
    bands = [(name, own, INK) for name, own in timeline.decisions.items()]
    if len(timeline.stale.starts):
        bands.append(("stale", timeline.stale, _AMBER))
    for name, own, colour in bands:
        figure.add_band(name)
        figure.add_stretches(own, colour)
    for restart in axis.restarts:
        figure.add_line("black", "dot", x0=restart, x1=restart, yref="paper", y0=0, y1=1)
    page = {
        "title": title,
        "extent": axis.extent,
        "origin": axis.origin,
        "canLabel": axis.suits_labels,
        "labels": list(zip(*(each.tolist() for each in timeline.labels), strict=True)),
        "labelIds": timeline.label_ids,
        "ids": timeline.ids if timeline.objects else None,
        "idColumn": timeline.id_column,
        "states": list(timeline.beliefs[0].states[: len(PALETTE)]) if timeline.beliefs else [],
        "labelsName": labels_name,
        "palette": PALETTE,
        "height": figure.height,
        "layout": figure.layout(axis.title),
        "traces": figure.traces,
        "arrays": figure.arrays,
    }
    own_files = files(__package__)
    parts = {
        "PLOTLY": get_plotlyjs(),
        "PAGE": json.dumps(page).replace("<", "\\u003c"),  # so that no name can end the script
        "SCRIPT": (own_files / "page.js").read_text("utf-8"),
    }
    template = (own_files / "page.html").read_text("utf-8")
    with replacing(path) as draft:
        draft.write_text(re.sub("@([A-Z]+)@", lambda found: parts[found[1]], template), "utf-8")


def _text(name: str) -> str:
    """Plotly takes its labels as HTML."""
    return html.escape(name, quote=False)


class _Figure:
    """Panels from the top down, which share their x axis."""

    def __init__(self) -> None:
        self.traces: list[dict[str, Any]] = []
        self.arrays: list[str] = []  # of float64, deflated, in base64
        self._places: dict[tuple[int, int], int] = {}
        self._panels: list[tuple[str, int, dict[str, Any]]] = []
        self._lines: list[dict[str, Any]] = []

    @property
    def panel(self) -> str:
        """The y axis of the newest."""
        return f"y{len(self._panels)}"

    @property
    def height(self) -> int:
        return sum(height + _SPACE for _, height, _ in self._panels) - _SPACE

    def add_panel(self, name: str, height: int, **axis: Any) -> None:
        self._panels.append((name, height, axis))

    def add_band(self, name: str, height: int = _BAND) -> None:
        """A panel with no scale, for stretches."""
        self.add_panel(name, height, range=[0, 1], visible=False)

    def add_points(
        self, seconds: Floats, heights: Array, owners: Ints | None, hover: str, **style: Any
    ) -> None:
        source = {"x": self._array(seconds), "y": self._array(heights)}
        if owners is not None:
            source["owners"] = self._array(owners)
            hover += ", id %{customdata}"
        template = f"%{{x:.3f}}: {hover}<extra>%{{fullData.name}}</extra>"
        self.traces.append(
            {"points": source, "yaxis": self.panel, "hovertemplate": template, **style}
        )

    def add_stretches(self, stretches: Stretches, colour: str | None, **more: Ints) -> None:
        """With no colour, each text has its own."""
        texts: dict[str, int] = {}
        places = np.array([texts.setdefault(text, len(texts)) for text in stretches.texts])
        source = {
            "starts": self._array(stretches.starts),
            "ends": self._array(stretches.ends),
            "places": self._array(places),
            "texts": list(texts),
            **{name: self._array(each) for name, each in more.items()},
        }
        self.traces.append({"stretches": source, "yaxis": self.panel, "colour": colour})

    def add_line(self, colour: str, dash: str, **where: Any) -> None:
        line = {"color": colour, "width": 1, "dash": dash}
        self._lines.append({"type": "line", "layer": "below", "line": line, **where})

    def layout(self, axis_title: str) -> dict[str, Any]:
        layout: dict[str, Any] = {"shapes": self._lines, "annotations": []}
        top = 1.0
        for number, (name, height, axis) in enumerate(self._panels, 1):
            bottom = max(top - height / self.height, 0)
            layout["yaxis" if number == 1 else f"yaxis{number}"] = {
                "domain": [bottom, top],
                "anchor": "x",
                "fixedrange": True,
                "zeroline": False,
                **axis,
            }
            shortened = name if len(name) <= 20 else f"{name[:7]}…{name[-12:]}"
            layout["annotations"].append(
                {
                    "text": f"<b>{_text(shortened)}</b>",
                    "showarrow": False,
                    "xref": "paper",
                    "x": 0,
                    "xanchor": "right",
                    "xshift": -64,
                    "yref": "paper",
                    "y": (bottom + top) / 2,
                    "yanchor": "middle",
                }
            )
            top = bottom - _SPACE / self.height
        layout["xaxis"] = {"title": {"text": axis_title}, "anchor": self.panel}
        return layout

    def _array(self, values: Array) -> int:
        """Its place in `arrays`. Most traces have the same times, which are kept once."""
        data = np.ascontiguousarray(values, "<f8").tobytes()
        if (key := (len(data), hash(data))) not in self._places:
            self._places[key] = len(self.arrays)
            self.arrays.append(base64.b64encode(zlib.compress(data, 1)).decode())
        return self._places[key]


def _ticks(names: Sequence[str]) -> dict[str, Any]:
    if not 0 < len(names) <= MOST_TICKS:
        return {}
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [_text(name[:9]) for name in names],
        "range": [len(names) - 0.5, -0.5],
    }


def _add_readings(figure: _Figure, readings: ReadingsPanel) -> None:
    figure.add_panel(readings.name, _READINGS, nticks=4, **_ticks(readings.ticks))
    for edge in readings.edges:
        figure.add_line(
            PALE, "solid", xref="paper", x0=0, x1=1, yref=figure.panel, y0=edge, y1=edge
        )
    owners, several = readings.owners, readings.heights.shape[1] > 1
    names = readings.elements if several else [readings.name]
    for name, heights, colour in zip(
        names, readings.heights.T, cycle(PALETTE if several else [INK])
    ):
        finite = np.isfinite(heights)
        style: dict[str, Any] = {"name": _text(name), "showlegend": several}
        symbols = {"names": list(readings.ticks)} if len(readings.ticks) else {}
        figure.add_points(
            readings.seconds[finite],
            heights[finite],
            None if owners is None else owners[finite],
            "%{text}" if symbols else "%{y:.6~g}",
            mode="markers",
            marker={"color": colour, "size": 3},
            line={"color": colour, "width": 1},
            **style | symbols,
        )
        # An infinite reading is an arrow, level with the furthest finite one on its side.
        extremes = heights[finite] if finite.any() else np.zeros(1)
        for value, way, level in (np.inf, "up", extremes.max()), (-np.inf, "down", extremes.min()):
            if len(seconds := readings.seconds[at := heights == value]):
                whose = None if owners is None else owners[at]
                arrow = {"color": GREY, "symbol": f"triangle-{way}", "size": 6}
                style |= {"mode": "markers", "marker": arrow, "showlegend": False}
                figure.add_points(seconds, np.full(len(seconds), level), whose, str(value), **style)
    if len(readings.dropouts.starts):
        figure.add_band("(dropouts)", _DROPOUTS)
        figure.add_stretches(readings.dropouts, _RED)


def _add_belief(figure: _Figure, belief: BeliefPanel) -> None:
    seconds, states = (belief.begins + belief.ends) / 2, belief.states
    probabilities = belief.probabilities.astype(np.float32)  # whose zeros then deflate well
    if len(states) > len(PALETTE):  # too many for a line each
        likeliest = probabilities.argmax(axis=1)
        named = {at: states[at] for at in np.unique(likeliest).tolist()}
        figure.add_panel(belief.name, _BELIEF)
        dots = {"mode": "markers", "marker": {"color": INK, "size": 3}, "showlegend": False}
        figure.add_points(
            seconds, likeliest, belief.owners, "%{text}", name="likeliest", names=named, **dots
        )
        states, probabilities = ["confidence"], probabilities.max(axis=1, keepdims=True)
    name = belief.name if states is belief.states else "confidence"
    figure.add_panel(name, _BELIEF, range=[-0.05, 1.05], tickvals=[0, 0.5, 1])
    for state, heights, colour in zip(states, probabilities.T, PALETTE, strict=False):
        line = {"color": colour, "width": 1.3, "shape": "hvh"}
        figure.add_points(
            seconds, heights, belief.owners, "%{y:.4~g}", name=_text(state), mode="lines", line=line
        )
