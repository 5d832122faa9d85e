"""`fit`: a recording in, a model file out."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from bayes_filter.cli import arguments as shared
from bayes_filter.cli import output
from bayes_filter.errors import DataError, ModelError, listing
from bayes_filter.model.model import Model
from bayes_filter.modelfile.loading import load, locate

if TYPE_CHECKING:
    from bayes_filter.cli.arguments import Commands

_NEED_LABELS = ("sensors", "kind", "states", "period", "smoothing")


def add_commands(commands: Commands) -> None:
    parser = shared.add_command(commands, "fit", _fit, "Learn a model from a recording.")
    shared.add_data(parser)
    add_labels(parser, required=False)
    shared.add_output(parser)
    parser.add_argument(
        "--from",
        dest="start",
        metavar="MODEL",
        help="a model or a skeleton, whose settings and comments are kept; with no --label, "
        "its numbers are improved by Baum-Welch",
    )
    parser.add_argument("--sensors", type=_names, metavar="A,B", help="default: every column")
    parser.add_argument(
        "--kind",
        type=_assignment,
        nargs="+",
        action="extend",
        metavar="SENSOR=KIND",
        help="categorical, binned, gaussian, text, multinomial, bernoulli or auto",
    )
    parser.add_argument("--period", type=float, metavar="S", help="seconds in a step")
    parser.add_argument(
        "--plain", action="store_true", help="the textbook estimator: no learned bins or weights"
    )
    parser.add_argument("--smoothing", type=float, metavar="N", help="added to counts; default: 1")
    unlabelled = parser.add_argument_group("Baum-Welch")
    unlabelled.add_argument(
        "--iterations", type=shared.count, metavar="N", help="at most; default: 100"
    )
    unlabelled.add_argument(
        "--tolerance",
        type=float,
        metavar="NATS",
        help="stop once an iteration gains less than this per step; default: 1e-7",
    )


def add_labels(parser: argparse.ArgumentParser, *, required: bool) -> None:
    parser.add_argument(
        "--label",
        type=_names,
        required=required,
        metavar="COL",
        help="the true state: a column, several to join (A,B), or a bag's /topic[:field]",
    )
    parser.add_argument(
        "--states",
        type=_assignment,
        nargs="+",
        action="extend",
        metavar="STATE=LABELS",
        help="group labels into states, as in: empty=0 occupied=1,2,3",
    )


def label_groups(arguments: argparse.Namespace) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for state, labels in arguments.states or ():
        groups.setdefault(state, []).extend(label.strip() for label in labels.split(","))
    return groups


def _fit(arguments: argparse.Namespace) -> None:
    from bayes_filter.modelfile.saving import as_text

    start = [locate(arguments.start)] if arguments.start else []
    shared.protect([*start, *arguments.data], arguments.output)
    model = _with_labels(arguments) if arguments.label else _without_labels(arguments)
    text = as_text(model, like=arguments.start)
    with output.opened(arguments.output) as file:
        file.write(text)


def _with_labels(arguments: argparse.Namespace) -> Model:
    from bayes_filter.learning.fitting import fit

    if arguments.iterations is not None or arguments.tolerance is not None:
        raise DataError("--iterations and --tolerance are for Baum-Welch, which takes no --label")
    return fit(
        arguments.data,
        arguments.label,
        sensors=arguments.sensors,
        kinds=dict(arguments.kind or ()),
        states=label_groups(arguments),
        start=arguments.start,
        period=arguments.period,
        plain=arguments.plain,
        smoothing=1.0 if arguments.smoothing is None else arguments.smoothing,
        options=shared.data_options(arguments),
        report=_say,
    )


def _without_labels(arguments: argparse.Namespace) -> Model:
    from bayes_filter.learning.baum_welch import em

    if not arguments.start:
        raise DataError("give --label, the true states; or --from, a model to improve without them")
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    if stray := [f"--{name}" for name in _NEED_LABELS if name in given]:
        raise DataError(f"without --label, there is no use for {listing(stray)}")
    try:
        model = load(arguments.start)
    except ModelError as error:
        raise ModelError(f"{error}; without --label, --from takes a whole model") from error
    limits = {name: given[name] for name in ("iterations", "tolerance") if name in given}
    model, history = em(model, arguments.data, options=shared.data_options(arguments), **limits)
    _say(f"log-likelihood {history[0]:.6f} -> {history[-1]:.6f} in {len(history) - 1} iteration(s)")
    return model


def _say(line: str) -> None:
    print(line, file=sys.stderr)


def _names(text: str) -> list[str]:
    if not all(names := [name.strip() for name in text.split(",")]):
        raise argparse.ArgumentTypeError(f"expected names with commas between, not {text!r}")
    return names


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value
