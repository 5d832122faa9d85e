"""`fit`: a recording in, a model file out."""

import argparse
import sys
from typing import Any

from bayes_filter.cli import arguments as shared
from bayes_filter.cli import output
from bayes_filter.errors import DataError, ModelError, listing
from bayes_filter.messages.fields import has_elements
from bayes_filter.messages.paths import full_type
from bayes_filter.messages.source import Source
from bayes_filter.model.model import Model
from bayes_filter.modelfile.loading import load

_FOR_LABELS = "states", "weights", "smoothing", "plain", "no_history"


def add_commands(commands: shared.Commands) -> None:
    parser = shared.add_command(commands, "fit", _fit, "Learn a model from a recording.")
    shared.add_data(parser)
    shared.add_labels(parser, required=False)
    shared.add_states(parser)
    shared.add_output(parser, ".yaml", ".yml")
    parser.add_argument(
        "--from",
        dest="start",
        metavar="MODEL",
        help="a model or a skeleton, whose settings and comments are kept; with no --label, "
        "its numbers are improved by Baum-Welch",
    )
    parser.add_argument("--sensors", type=shared.names, metavar="A,B", help="default: every column")
    parser.add_argument(
        "--kind",
        type=shared.assignment,
        nargs="+",
        action="extend",
        metavar="SENSOR=KIND",
        help="categorical, binned, gaussian, text, multinomial, bernoulli or auto",
    )
    parser.add_argument(
        "--weights",
        type=_numbers,
        metavar="1,10",
        help="how much each recording counts, in order; default: all the same",
    )
    parser.add_argument("--id", metavar="COL", help="names each row's tracked object")
    parser.add_argument("--period", type=float, metavar="S", help="seconds in a step")
    parser.add_argument(
        "--plain",
        action="store_true",
        help="the textbook estimator: each sensor counted on its own",
    )
    parser.add_argument(
        "--no-history", action="store_true", help="no sensor that looks back over earlier steps"
    )
    parser.add_argument("--smoothing", type=float, metavar="N", help="added to counts; default: 1")
    wiring = parser.add_argument_group("To run on a robot that publishes the columns as one array")
    wiring.add_argument("--topic", metavar="T", help="its topic; the sensors read it in order")
    wiring.add_argument("--type", metavar="TYPE", help="such as std_msgs/msg/Float32MultiArray")
    wiring.add_argument("--field", metavar="PATH", help="the array in that type; default: data")
    unlabelled = parser.add_argument_group("With no labels: clusters, or Baum-Welch on a model")
    unlabelled.add_argument(
        "--clusters", type=shared.count, metavar="N", help="find this many states, to be named"
    )
    unlabelled.add_argument(
        "--seed", type=shared.count, metavar="N", help="for other starts of --clusters; default: 0"
    )
    unlabelled.add_argument(
        "--iterations", type=shared.count, metavar="N", help="at most; default: 100"
    )
    unlabelled.add_argument(
        "--tolerance",
        type=float,
        metavar="NATS",
        help="stop once an iteration gains less than this per step; "
        "default: 1e-7, or 1e-4 with --clusters",
    )


def _numbers(text: str) -> list[float]:
    try:
        return [float(each) for each in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers, as in 1,10, not {text!r}") from None


def _fit(arguments: argparse.Namespace) -> None:
    from bayes_filter.modelfile.saving import as_text

    array = _array(arguments)
    if arguments.label or arguments.labels:
        model = _with_labels(arguments)
    else:
        model = _baum_welch(arguments) if arguments.clusters is None else _clusters(arguments)
    if array:
        model = _wired(model, array)
    text = as_text(model, like=arguments.start)
    with output.opened(arguments.output) as file:
        file.write(text)


def _array(arguments: argparse.Namespace) -> Source | None:
    """The array that --topic names. It is checked now, before the time that fitting takes."""
    if not (arguments.topic or arguments.type or arguments.field):
        return None
    from bayes_filter.offline.bags.message_types import describer, known_definitions

    if not (arguments.topic and arguments.type):
        raise DataError("to read the columns from an array, give both --topic and --type")
    message_type = full_type(arguments.type)
    array = Source(arguments.topic, message_type, arguments.field or "data")
    definitions = known_definitions(message_type)
    if definitions and not has_elements(array, message_type, describer(definitions)):
        raise DataError(
            f"{array.path!r} in {message_type} is not an array of numbers; name one with --field"
        )
    return array


def _wired(model: Model, array: Source) -> Model:
    from bayes_filter.learning.vectors import wired

    before, model = model.inputs.observed, wired(model, array)
    pairs = [
        f"{channel.source.path} is {name}"
        for name, channel in model.inputs.observed.items()
        if channel.source and not before[name].source
    ]
    _say(f"{array.topic} has to hold {len(pairs)} numbers: {listing(pairs)}")
    return model


def _with_labels(arguments: argparse.Namespace) -> Model:
    from bayes_filter.learning.fit import fit

    if arguments.iterations is not None or arguments.tolerance is not None:
        raise DataError("--iterations and --tolerance are for Baum-Welch, which takes no --label")
    _refuse(arguments, "with labels", "clusters", "seed")
    return fit(
        arguments.data,
        arguments.label,
        sensors=arguments.sensors,
        kinds=dict(arguments.kind or ()),
        states=shared.label_groups(arguments),
        weights=arguments.weights,
        id=arguments.id,
        start=arguments.start,
        period=arguments.period,
        plain=arguments.plain,
        history=not arguments.no_history,
        smoothing=1.0 if arguments.smoothing is None else arguments.smoothing,
        options=shared.data_options(arguments),
        report=_say,
    )


def _clusters(arguments: argparse.Namespace) -> Model:
    from bayes_filter.learning.clusters import cluster

    _refuse(arguments, "with --clusters", *_FOR_LABELS)
    return cluster(
        arguments.data,
        arguments.clusters,
        sensors=arguments.sensors,
        kinds=dict(arguments.kind or ()),
        id=arguments.id,
        start=arguments.start,
        period=arguments.period,
        options=shared.data_options(arguments),
        report=_say,
        **_given(arguments, "seed", "iterations", "tolerance"),
    )


def _baum_welch(arguments: argparse.Namespace) -> Model:
    from bayes_filter.learning.em import em

    if not arguments.start:
        raise DataError(
            "give --label, the true states; --clusters, how many states to find; "
            "or --from, a model to improve"
        )
    _refuse(arguments, "without --label", "sensors", "kind", "id", "period", *_FOR_LABELS)
    _refuse(arguments, "without --clusters", "seed")
    try:
        model = load(arguments.start)
    except ModelError as error:
        problem = "without --label or --clusters, --from takes a whole model"
        raise ModelError(f"{error}; {problem}") from error
    if model.variables:
        raise ModelError(
            f"{arguments.start}: Baum-Welch learns one table over the joint states, which cannot "
            "be written back into 'variables'; list the joint 'states'"
        )
    limits = _given(arguments, "iterations", "tolerance")
    model, history = em(model, arguments.data, options=shared.data_options(arguments), **limits)
    _say(f"log-likelihood {history[0]:.6f} -> {history[-1]:.6f} in {len(history) - 1} iteration(s)")
    return model


def _given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    values = {name: getattr(arguments, name) for name in names}
    return {name: value for name, value in values.items() if not (value is None or value is False)}


def _refuse(arguments: argparse.Namespace, when: str, *names: str) -> None:
    if given := [f"--{name.replace('_', '-')}" for name in _given(arguments, *names)]:
        raise DataError(f"{when}, there is no use for {listing(given)}")


def _say(line: str) -> None:
    print(line, file=sys.stderr)
