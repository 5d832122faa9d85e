"""`extract`: a recording in, the values that the filter sees out."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

import numpy as np

from bayes_filter.arrays import Array
from bayes_filter.cli import arguments as shared
from bayes_filter.cli import output
from bayes_filter.cli.plots import plot
from bayes_filter.cli.plots.timeline import Timeline
from bayes_filter.names import text_of
from bayes_filter.offline.results import Block, Coded, as_times

if TYPE_CHECKING:
    import pandas as pd


def add_commands(commands: shared.Commands) -> None:
    summary = "Write each signal's and sensor's value in each step. Takes a skeleton too."
    parser = shared.add_command(commands, "extract", _extract, summary)
    shared.add_model(parser)
    shared.add_data(parser, several=False)
    shared.add_labels(parser, required=False)
    shared.add_output(parser)
    shared.add_between_and_plot(parser)


def _extract(arguments: argparse.Namespace) -> None:
    from bayes_filter.learning.extraction import read_extraction

    options = shared.data_options(arguments)
    extraction = read_extraction(
        arguments.model, arguments.data, arguments.label, arguments.between, options
    )
    blocks = [_block(table, extraction.is_timed) for table in extraction.tables()]
    if arguments.plot:
        parts = extraction.inputs, extraction.sequences, extraction.between
        plot(Timeline.of_readings(arguments.data[0].name, *parts), arguments)
    output.write_table(arguments.output, blocks)


def _block(table: pd.DataFrame, is_timed: bool) -> Block:
    times = table.pop("time").to_numpy()
    columns = [(name, _column(table[name])) for name in table]
    return [("time", as_times(times) if is_timed else times), *columns]


def _column(cells: pd.Series) -> Array | Coded:
    if cells.dtype.kind == "f":
        return np.asarray(cells)
    places, distinct = cells.factorize()  # An empty cell's place is -1.
    return Coded(places, [*map(text_of, distinct), ""])
