"""`simulate`: a table sampled from a model."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from bayes_filter.cli import arguments as shared
from bayes_filter.cli import output
from bayes_filter.errors import within
from bayes_filter.model.readings import column_names
from bayes_filter.modelfile.loading import load
from bayes_filter.offline.tables.layout import require_distinct

if TYPE_CHECKING:
    from bayes_filter.cli.arguments import Commands

MAX_SIMULATED_STEPS = 100_000_000


def add_commands(commands: Commands) -> None:
    parser = shared.add_command(commands, "simulate", _simulate, "Sample a table from a model.")
    shared.add_model(parser)
    parser.add_argument("--steps", type=shared.count, default=100, metavar="N", help="default: 100")
    parser.add_argument(
        "--seed", type=shared.count, metavar="S", help="default: a new one each time"
    )
    shared.add_output(parser)


def _simulate(arguments: argparse.Namespace) -> None:
    from bayes_filter.model.sampling import sample

    within(arguments.steps, MAX_SIMULATED_STEPS, "steps")
    model = load(arguments.model)
    header = ["state"]
    for name, channel in model.inputs.channels.items():
        if name not in model.signals:  # the values that use them are sampled themselves
            header += column_names(name, channel)
    require_distinct(header)

    def blocks() -> Iterator[output.Block]:
        for states, values in sample(model, arguments.steps, arguments.seed):
            block = [(states, output.named(model.states))]
            for own in values.values():
                write = output.texts if own.dtype == object else output.numbers
                block += [(column, write) for column in own.reshape(len(states), -1).T]
            yield block

    output.write_csv(arguments.output, header, blocks(), arguments.steps)
