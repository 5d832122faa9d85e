"""`eval`: how far to trust a model, judged on labelled data."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bayes_filter.cli import arguments as shared
from bayes_filter.cli.output import aligned, opened
from bayes_filter.modelfile.loading import load

_MOST_STATES = 30  # with more, recall and precision are listed only for the worst
_MOST_MISTAKES = 20  # of each kind, whose times are printed
_MOST_TABULATED = 10  # with more states, only the commonest confusions are listed


def add_commands(commands: shared.Commands) -> None:
    parser = shared.add_command(commands, "eval", _evaluate, "Score a model on labelled data.")
    shared.add_model(parser)
    shared.add_data(parser)
    shared.add_labels(parser, required=True)
    shared.add_states(parser)
    shared.add_output(parser, ".txt", ".json")
    parser.add_argument("--json", action="store_true", help="every figure, for a program")
    parser.add_argument(
        "--min-accuracy",
        type=_fraction,
        metavar="X",
        help="exit 1 if the filter, or a model that only classifies, scores less; from 0 to 1",
    )
    parser.add_argument("--plot", type=Path, metavar="F.png", help="confusion and calibration")


def _evaluate(arguments: argparse.Namespace) -> int:
    from bayes_filter.learning.metrics import MODES, evaluate

    report = evaluate(
        load(arguments.model),
        arguments.data,
        arguments.label,
        states=shared.label_groups(arguments),
        options=shared.data_options(arguments),
    )
    modes = [mode for mode in MODES if mode in report]
    if arguments.plot:
        from bayes_filter.cli.plots.scores import plot_scores

        plot_scores(report, modes, arguments.plot)
    with opened(arguments.output) as file:
        as_json = arguments.json or shared.suffix(arguments.output) == ".json"
        lines = [json.dumps(report)] if as_json else _lines(report, modes)
        file.writelines(f"{line}\n" for line in lines)

    judged = "filter" if "filter" in report else "classify"
    if (accuracy := report[judged]["accuracy"]) < (arguments.min_accuracy or 0):
        problem = f"{judged} accuracy {accuracy:.6g} is below {arguments.min_accuracy:g}"
        print(f"bayes-filter: {problem}", file=sys.stderr)
        return 1
    return 0


def _fraction(text: str) -> float:
    if not 0 <= (value := float(text)) <= 1:
        raise argparse.ArgumentTypeError(f"expected 0 to 1, such as 0.95, not {text!r}")
    return value


def _lines(report: dict[str, Any], modes: Sequence[str]) -> Iterator[str]:
    """The lines for what `evaluate` gives."""
    yield f"{report['rows']:,} labelled rows, with {report['changes']:,} changes of label"
    yield ""
    each_mode = [report[mode] for mode in modes]
    delays = [each["delay"] for each in each_mode]
    rows = [
        ["", *modes],
        ["accuracy", *(f"{each['accuracy']:.2%}" for each in each_mode)],
        ["log-loss", *(f"{each['log_loss']:.4f}" for each in each_mode)],
        ["flips", *(f"{each['flips']:,}" for each in each_mode)],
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
    for name, scores in report["decisions"].items():
        yield from _mistakes(name, scores, report["sequences"])
        yield ""
        yield from aligned(_thresholds(name, scores))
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
    cells: dict[str, Callable[[dict[str, Any]], str]] = {
        "events caught": lambda own: f"{own['caught']:,} of {own['events']:,}",
        "events missed": lambda own: f"{own['missed']:,}",
        f"mean delay, {unit}": lambda own: _cell(own["delay"][unit], ".2f"),
        f"worst delay, {unit}": lambda own: _cell(own["delay"][f"worst_{unit}"], ".2f"),
        "false alarms": lambda own: f"{own['false_alarms']:,}",
        "false alarms per hour": lambda own: _cell(own["false_alarms_per_hour"], ",.1f"),
        "needlessly true": lambda own: _cell(own["needlessly_true"], ".1%"),
    }
    rows = [[f"  {name}", *map(cell, scores)] for name, cell in cells.items()]
    return [["decision", *decisions], *rows]


def _mistakes(name: str, scores: dict[str, Any], sequences: int) -> Iterator[str]:
    """When each miss and false alarm was, in the numbers that `--between` takes."""
    unit = "in steps" if scores["false_alarms_per_hour"] is None else "in seconds from the start"
    for what, spans in ("missed", scores["missed_at"]), ("false alarms", scores["false_alarms_at"]):
        if spans:
            yield ""
            yield f"{name}: {what}, {unit}"
        for span in spans[:_MOST_MISTAKES]:
            where = f" of sequence {span['sequence']}" * (sequences > 1)
            where += f", id {span['id']}" if "id" in span else ""
            yield f"  {round(span['start'], 3):.12g} to {round(span['end'], 3):.12g}{where}"
        if len(spans) > _MOST_MISTAKES:
            yield f"  and {len(spans) - _MOST_MISTAKES:,} more, which --json lists"


def _thresholds(name: str, scores: dict[str, Any]) -> list[list[str]]:
    timed = scores["false_alarms_per_hour"] is not None
    unit, alarms = ("seconds", "false alarms per hour") if timed else ("steps", "false alarms")
    return [[f"{name}: enter", "events caught", alarms, f"mean delay, {unit}"]] + [
        [
            f"  {each['enter']:.12g}" + " (now)" * (each["enter"] == scores["enter"]),
            f"{each['caught']:,} of {scores['events']:,}",
            f"{each['false_alarms_per_hour']:,.1f}" if timed else f"{each['false_alarms']:,}",
            _cell(each["delay"][unit], ".2f"),
        ]
        for each in scores["thresholds"]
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
