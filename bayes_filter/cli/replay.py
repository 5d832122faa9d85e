"""`replay` and `classify`: a recording in, a belief per step out."""

import argparse
from pathlib import Path

from bayes_filter.cli import arguments as shared
from bayes_filter.cli import output
from bayes_filter.cli.plots import plot
from bayes_filter.cli.plots.timeline import Timeline
from bayes_filter.errors import DataError
from bayes_filter.modelfile.loading import load
from bayes_filter.offline.recordings import read_all
from bayes_filter.offline.results import classified_rows, event_rows, replay_recordings, step_rows
from bayes_filter.sensors import STATISTICS


def add_commands(commands: shared.Commands) -> None:
    parser = shared.add_command(commands, "replay", _replay, "Filter a recording.")
    classify = shared.add_command(commands, "classify", _classify, "Classify each row on its own.")
    for each in parser, classify:
        shared.add_model(each)
        shared.add_data(each)
    shared.add_output(parser, ".csv", ".mcap")
    shared.add_output(classify)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--smooth", action="store_true", help="use later readings too")
    mode.add_argument(
        "--viterbi", action="store_true", help="the likeliest path, beside the smoothed beliefs"
    )
    mode.add_argument(
        "--predict", type=shared.count, metavar="N", help="from each step, the belief N steps on"
    )
    mode.add_argument(
        "--log-likelihood", action="store_true", help="only each sequence's log-likelihood, in nats"
    )
    parser.add_argument(
        "--events", action="store_true", help="only when each decision was true, and why"
    )
    shared.add_between_and_plot(parser)
    parser.add_argument(
        "--labels", type=Path, nargs=1, default=[], metavar="FILE", help="to show in the plot"
    )


def _replay(arguments: argparse.Namespace) -> None:
    _refuse_conflicts(arguments)
    model, options = load(arguments.model), shared.data_options(arguments, labels=None)
    modes = arguments.smooth, arguments.viterbi, arguments.predict or 0
    results = replay_recordings(model, arguments.data, *modes, arguments.between, options)
    if arguments.plot:
        name = ", ".join(path.name for path in arguments.data)
        plot(Timeline.of_replay(name, results), arguments)
    if arguments.log_likelihood:
        with output.opened(arguments.output) as file:
            for each in results:
                print(repr(model.log_likelihood(each.trellis.readings)), file=file)
    elif shared.suffix(arguments.output) == ".mcap":
        from bayes_filter.cli.bag_output import write_bag

        write_bag(results, arguments.output)
    else:
        rows_of = event_rows if arguments.events else step_rows
        output.write_table(arguments.output, map(rows_of, results))


def _refuse_conflicts(arguments: argparse.Namespace) -> None:
    """An option that would have no effect is likely a slip."""
    is_bag = shared.suffix(arguments.output) == ".mcap"
    if is_bag and (arguments.events or arguments.log_likelihood):
        raise DataError("a bag holds the node's topics; write this result to a text file")
    if arguments.log_likelihood and (arguments.events or arguments.between):
        raise DataError("--log-likelihood is of whole sequences, with no --events or --between")
    if arguments.labels and (not arguments.plot or len(arguments.data) > 1):
        raise DataError("--labels are only drawn, so they need --plot and one recording")


def _classify(arguments: argparse.Namespace) -> None:
    model = load(arguments.model)
    # Each row gets its answer, unless a reading is made of all the rows in a period.
    summed = any(each.per_step in STATISTICS for each in model.inputs.observed.values())
    by_time = arguments.time or model.objects or (summed and model.inputs.period)
    options = shared.data_options(arguments, by_time=bool(by_time))
    sequences = read_all(arguments.data, model.inputs, options)
    output.write_table(arguments.output, (classified_rows(model, each) for each in sequences))
