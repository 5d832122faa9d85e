"""`replay` and `classify`: a recording in, a belief per step out."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.cli import arguments as shared
from bayes_filter.cli import output
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Readings
from bayes_filter.modelfile.loading import load
from bayes_filter.offline.replay import replay as replay_decisions
from bayes_filter.sensors import STATISTICS

if TYPE_CHECKING:
    from bayes_filter.cli.arguments import Commands

MAX_COLUMNS = 10_000  # with more states, only the likeliest one's probability is written


class Replayed(NamedTuple):
    readings: Readings
    states: Ints
    beliefs: Floats
    decisions: dict[str, Bools]


def add_commands(commands: Commands) -> None:
    replay = shared.add_command(commands, "replay", _replay, "Filter a recording.")
    classify = shared.add_command(commands, "classify", _classify, "Classify each row on its own.")
    for parser in replay, classify:
        shared.add_model(parser)
        shared.add_data(parser)
        shared.add_output(parser)
    mode = replay.add_mutually_exclusive_group()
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
    replay.add_argument("--plot", type=Path, metavar="F.png", help="draw it too")


def _replay(arguments: argparse.Namespace) -> None:
    model = load(arguments.model)
    model.dynamics  # noqa: B018  # a classifier is refused before the data is read
    sequences = [model.screened(each) for each in shared.read_data(arguments, model.inputs)]
    if arguments.plot or not arguments.log_likelihood:
        results = [_run(model, readings, arguments) for readings in sequences]
    if arguments.plot:
        from bayes_filter.cli.plots.timeline import plot_replay

        later = arguments.smooth or arguments.viterbi
        title = "smoothed" if later else "predicted" if arguments.predict else "filtered"
        plot_replay(model, results, title, arguments.plot)
    if arguments.log_likelihood:
        with output.opened(arguments.output) as file:
            file.writelines(f"{model.log_likelihood(readings)!r}\n" for readings in sequences)
        return
    blocks = (
        [
            _times(each.readings),
            *_belief_columns(model, each.states, each.beliefs),
            *((values, output.named(["false", "true"])) for values in each.decisions.values()),
        ]
        for each in results
    )
    header = ["time", *_belief_header(model), *model.decisions]
    output.write_csv(arguments.output, header, blocks, sum(len(each.states) for each in results))


def _run(model: Model, readings: Readings, arguments: argparse.Namespace) -> Replayed:
    run: Callable[[Readings], Floats]
    run = model.smooth if arguments.smooth or arguments.viterbi else model.filter
    if arguments.predict:
        run = partial(model.predict, steps=arguments.predict)
    beliefs, decisions = replay_decisions(model, readings, run)
    states = model.viterbi(readings) if arguments.viterbi else beliefs.argmax(axis=1)
    return Replayed(readings, states, beliefs, decisions)


def _classify(arguments: argparse.Namespace) -> None:
    model = load(arguments.model)
    # Each row gets its answer, unless a reading is made of all the rows in a period.
    summed = any(each.per_step in STATISTICS for each in model.inputs.observed.values())
    by_time = arguments.time or (summed and model.inputs.period)
    sequences = shared.read_data(arguments, model.inputs, by_time=bool(by_time))
    results = [model.classify(readings) for readings in sequences]
    blocks = (_belief_columns(model, beliefs.argmax(axis=1), beliefs) for beliefs in results)
    output.write_csv(arguments.output, _belief_header(model), blocks, sum(map(len, results)))


def _times(readings: Readings) -> tuple[Ints, output.Format]:
    if readings.ends is None:
        return np.arange(1, readings.count + 1), output.numbers
    return readings.where_shown(readings.ends), output.seconds


def _belief_header(model: Model) -> list[str]:
    if model.variables:
        return ["state", *(f"p_{n}.{state}" for n, own in model.variables.items() for state in own)]
    if len(model.states) > MAX_COLUMNS:
        return ["state", "confidence"]
    return ["state", *(f"p_{state}" for state in model.states)]


def _belief_columns(model: Model, states: Ints, beliefs: Floats) -> output.Block:
    if model.variables:
        beliefs = np.concatenate(list(model.marginals(beliefs).values()), axis=1)
    elif len(model.states) > MAX_COLUMNS:
        beliefs = np.take_along_axis(beliefs, states[:, None], axis=1)
    return [(states, output.named(model.states)), *((each, output.numbers) for each in beliefs.T)]
