"""`--between` and `--plot`, which `replay` and `extract` share."""

import argparse
from pathlib import Path

from bayes_filter.cli import arguments as shared
from bayes_filter.cli.plots.panels import Timeline
from bayes_filter.model.inputs import Inputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--between",
        nargs=2,
        metavar=("A", "B"),
        help="show only this part, in seconds from the start or as in a labels file",
    )
    parser.add_argument(
        "--plot", type=Path, metavar="F", help="draw it too: F.html to zoom and label, or F.png"
    )


def plot(timeline: Timeline, inputs: Inputs, arguments: argparse.Namespace) -> None:
    labels_name = f"{arguments.data[0].resolve().stem}_labels.csv"
    id_column = inputs.objects.column if inputs.objects else None
    if arguments.labels:
        labels_name = arguments.labels[0].with_suffix(".csv").name
        options = shared.data_options(arguments)
        timeline = timeline.with_labels(arguments.labels[0], options, id_column)
    if shared.suffix(arguments.plot) in (".html", ".htm"):
        from bayes_filter.cli.plots.page import write_page

        write_page(timeline, labels_name, id_column, arguments.plot)
    else:
        from bayes_filter.cli.plots.timeline import plot_timeline

        plot_timeline(timeline, arguments.plot)
