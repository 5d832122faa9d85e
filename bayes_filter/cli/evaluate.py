"""`eval`: how far to trust a model, judged on labelled data."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from bayes_filter.cli import arguments as shared
from bayes_filter.cli import output
from bayes_filter.cli.scores_text import describe
from bayes_filter.modelfile.loading import load

if TYPE_CHECKING:
    from bayes_filter.cli.arguments import Commands


def add_commands(commands: Commands) -> None:
    parser = shared.add_command(commands, "eval", _evaluate, "Score a model on labelled data.")
    shared.add_model(parser)
    shared.add_data(parser)
    shared.add_labels(parser, required=True)
    shared.add_states(parser)
    shared.add_output(parser)
    parser.add_argument("--json", action="store_true", help="every figure, for a program")
    parser.add_argument(
        "--min-accuracy",
        type=_fraction,
        metavar="X",
        help="exit 1 if the filter, or a model that only classifies, scores less; from 0 to 1",
    )
    parser.add_argument("--plot", type=Path, metavar="F.png", help="confusion and calibration")


def _evaluate(arguments: argparse.Namespace) -> int:
    from bayes_filter.learning.scores import MODES, evaluate

    report = evaluate(
        load(arguments.model),
        arguments.data,
        arguments.label,
        states=shared.label_groups(arguments),
        options=shared.data_options(arguments),
    )
    modes = [mode for mode in MODES if mode in report]
    if arguments.plot:
        from bayes_filter.cli.plot_scores import plot_scores

        plot_scores(report, modes, arguments.plot)
    with output.opened(arguments.output) as file:
        lines = [json.dumps(report)] if arguments.json else describe(report, modes)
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
