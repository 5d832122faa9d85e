"""`simulate`: a table sampled from a model."""

import argparse

from bayes_filter.cli import arguments as shared
from bayes_filter.cli import output
from bayes_filter.modelfile.loading import load
from bayes_filter.offline.results import simulated_rows


def add_commands(commands: shared.Commands) -> None:
    parser = shared.add_command(commands, "simulate", _simulate, "Sample a table from a model.")
    shared.add_model(parser)
    parser.add_argument("--steps", type=shared.count, default=100, metavar="N", help="default: 100")
    parser.add_argument(
        "--seed", type=shared.count, metavar="S", help="default: a new one each time"
    )
    shared.add_output(parser)


def _simulate(arguments: argparse.Namespace) -> None:
    blocks = simulated_rows(load(arguments.model), arguments.steps, arguments.seed)
    output.write_table(arguments.output, blocks, arguments.steps)
