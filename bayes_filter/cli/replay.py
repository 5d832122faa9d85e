"""`replay` and `classify`: a recording in, a belief per step out."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from bayes_filter.cli import arguments as shared
from bayes_filter.cli import output
from bayes_filter.modelfile.loading import load
from bayes_filter.offline.replay import Mode, Replay, probability_columns, replay
from bayes_filter.sensors import STATISTICS

Replayed = Replay


def add_commands(commands: shared.Commands) -> None:
    parser = shared.add_command(commands, "replay", _replay, "Filter a recording.")
    classify = shared.add_command(commands, "classify", _classify, "Classify each row on its own.")
    for each in parser, classify:
        shared.add_model(each)
        shared.add_data(each)
        shared.add_output(each)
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
    parser.add_argument("--plot", type=Path, metavar="F.png", help="draw it too")


def _replay(arguments: argparse.Namespace) -> None:
    model = load(arguments.model)
    mode: Mode = "viterbi" if arguments.viterbi else "smooth" if arguments.smooth else "filter"
    sequences = shared.read_data(arguments, model.inputs)
    results = [replay(model, readings, mode, arguments.predict or 0) for readings in sequences]
    if arguments.plot:
        from bayes_filter.cli.plots.timeline import plot_replay

        title = "smoothed" if mode != "filter" else "predicted" if arguments.predict else "filtered"
        plot_replay(model, results, title, arguments.plot)
    if arguments.log_likelihood:
        with output.opened(arguments.output) as file:
            file.writelines(f"{model.log_likelihood(each.readings)!r}\n" for each in results)
    else:
        output.write_csv(arguments.output, *_table(results))


def _classify(arguments: argparse.Namespace) -> None:
    model = load(arguments.model)
    # Each row gets its answer, unless a reading is made of all the rows in a period.
    summed = any(each.per_step in STATISTICS for each in model.inputs.observed.values())
    by_time = arguments.time or (summed and model.inputs.period)
    blocks = []
    for readings in shared.read_data(arguments, model.inputs, by_time=bool(by_time)):
        beliefs = model.classify(readings)
        states = beliefs.argmax(axis=1)
        columns = probability_columns(model, beliefs, states)
        numbers = [(each, output.numbers) for each in columns.values()]
        blocks.append([(states, output.named(model.states)), *numbers])
    rows = sum(len(block[0][0]) for block in blocks)
    output.write_csv(arguments.output, ["state", *columns], blocks, rows)


def _table(results: Sequence[Replay]) -> tuple[list[str], list[output.Block], int]:
    model, blocks = results[0].model, list[output.Block]()
    for each in results:
        columns = probability_columns(model, each.beliefs, each.states)
        blocks.append(
            [
                (each.times, output.numbers if each.readings.ends is None else output.seconds),
                (each.states, output.named(model.states)),
                *((column, output.numbers) for column in columns.values()),
                *((own, output.named(["false", "true"])) for own in each.decisions.values()),
            ]
        )
    header = ["time", "state", *columns, *model.decisions]
    return header, blocks, sum(len(each.states) for each in results)
