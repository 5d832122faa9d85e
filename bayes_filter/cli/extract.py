"""`extract`: a recording in, the values that the filter sees out."""

import argparse
from typing import Any

import numpy as np

from bayes_filter.arrays import Array
from bayes_filter.cli import arguments as shared
from bayes_filter.cli import output, timeline
from bayes_filter.cli.plots.panels import Timeline
from bayes_filter.names import text_of


def add_commands(commands: shared.Commands) -> None:
    summary = "Write each signal's and sensor's value in each step. Takes a skeleton too."
    parser = shared.add_command(commands, "extract", _extract, summary)
    shared.add_model(parser)
    shared.add_data(parser, several=False)
    shared.add_labels(parser, required=False)
    shared.add_output(parser)
    timeline.add_arguments(parser)


def _extract(arguments: argparse.Namespace) -> None:
    from bayes_filter.learning import extraction

    options = shared.data_options(arguments)
    extracted = extraction.read(
        arguments.model, arguments.data, arguments.label, arguments.between, options
    )
    tables = list(extracted.tables())
    if arguments.plot:
        parts = extracted.inputs, extracted.sequences, extracted.between
        timeline.plot(
            Timeline.of_readings(arguments.data[0].name, *parts), extracted.inputs, arguments
        )
    write_time = output.seconds if extracted.is_timed else output.numbers
    blocks = (
        [(table["time"].to_numpy(), write_time), *(_cells(table[name]) for name in list(table)[1:])]
        for table in tables
    )
    output.write_csv(arguments.output, list(tables[0]), blocks, sum(map(len, tables)))


def _cells(column: Any) -> tuple[Array, output.Format]:
    if column.dtype.kind == "f":
        return column.to_numpy(), output.numbers_or_gaps
    codes, distinct = column.factorize()
    cells = np.array([*(output.cell(text_of(value)) for value in distinct), ""], object)
    return codes, lambda codes: cells[codes].tolist()
