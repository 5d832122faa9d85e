"""An evaluation as text, for people."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bayes_filter.cli.output import aligned

_MOST_STATES = 30  # with more, recall and precision are listed only for the worst
_MOST_TABULATED = 10  # with more states, only the commonest confusions are listed


def describe(report: dict[str, Any], modes: Sequence[str]) -> Iterator[str]:
    """The lines for what `evaluate` gives."""
    yield f"{report['rows']:,} labelled rows, with {report['changes']:,} changes of label"
    yield ""
    scores = [report[mode] for mode in modes]
    delays = [each["delay"] for each in scores]
    rows = [
        ["", *modes],
        ["accuracy", *(f"{each['accuracy']:.2%}" for each in scores)],
        ["log-loss", *(f"{each['log_loss']:.4f}" for each in scores)],
        ["flips", *(f"{each['flips']:,}" for each in scores)],
    ]
    for unit in "steps", "seconds":
        if any(each[unit] is not None for each in delays):
            cells = [_cell(each[unit], ".2f") for each in delays]
            rows.append([f"delay, {unit}", *cells])
    yield from aligned([*rows, ["changes missed", *(f"{each['missed']:,}" for each in delays)]])
    if "filter" in report and report["filter"]["log_loss"] > report["classify"]["log_loss"] - 1e-9:
        yield ""
        yield "Filtering does not help here: its log-loss is no lower than row by row."
    yield ""
    yield from aligned(_each_state(report, modes))
    if report["decisions"]:
        yield ""
        yield from aligned(_each_decision(report["decisions"]))
    yield ""
    many = len(report["states"]) > _MOST_TABULATED
    yield from aligned((_commonest if many else _confusions)(report, modes))


def _each_state(report: dict[str, Any], modes: Sequence[str]) -> list[list[str]]:
    """Of many states, those that are missed most."""
    states, recall = report["states"], report["filter" if "filter" in modes else modes[0]]["recall"]
    if len(states) > _MOST_STATES:
        labelled = [state for state in states if recall[state] is not None]
        states = sorted(labelled, key=recall.get)[:_MOST_TABULATED]
    rows = []
    for figure in "recall", "precision":
        rows.append([figure + " of the most missed" * (states is not report["states"]), *modes])
        for state in states:
            rows.append(
                [f"  {state}", *(_cell(report[mode][figure][state], ".1%") for mode in modes)]
            )
    return rows


def _each_decision(decisions: dict[str, Any]) -> list[list[str]]:
    scores = decisions.values()
    timed = any(each["false_alarms_per_hour"] is not None for each in scores)
    unit = "seconds" if timed else "steps"
    return [
        ["decision", *decisions],
        ["  events caught", *(f"{each['caught']:,} of {each['events']:,}" for each in scores)],
        ["  events missed", *(f"{each['missed']:,}" for each in scores)],
        [f"  mean delay, {unit}", *(_cell(each["delay"][unit], ".2f") for each in scores)],
        [
            f"  worst delay, {unit}",
            *(_cell(each["delay"][f"worst_{unit}"], ".2f") for each in scores),
        ],
        ["  false alarms", *(f"{each['false_alarms']:,}" for each in scores)],
        [
            "  false alarms per hour",
            *(_cell(each["false_alarms_per_hour"], ",.1f") for each in scores),
        ],
        ["  needlessly true", *(_cell(each["needlessly_true"], ".1%") for each in scores)],
    ]


def _cell(figure: float | None, form: str) -> str:
    return "-" if figure is None else format(figure, form)


def _confusions(report: dict[str, Any], modes: Sequence[str]) -> list[list[str]]:
    states, rows = report["states"], []
    for mode in modes:
        rows.append([f"{mode}: label \\ guess", *states])
        for state, counts in zip(states, report[mode]["confusion"], strict=True):
            rows.append([f"  {state}", *(f"{count:,}" for count in counts)])
    return rows


def _commonest(report: dict[str, Any], modes: Sequence[str]) -> list[list[str]]:
    states, counts = report["states"], np.array([report[mode]["confusion"] for mode in modes])
    mistakes = counts.sum(axis=0)
    np.fill_diagonal(mistakes, 0)
    pairs = np.argwhere(mistakes)
    worst = pairs[(-mistakes[mistakes > 0]).argsort(kind="stable")[:_MOST_TABULATED]]
    return [["commonest mistakes", *modes]] + [
        [
            f"  {states[truth]} taken for {states[guess]}",
            *(f"{count:,}" for count in counts[:, truth, guess]),
        ]
        for truth, guess in worst
    ]
