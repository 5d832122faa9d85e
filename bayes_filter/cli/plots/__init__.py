"""Figures. Only these modules import a plotting library, and each only the one that it uses."""

import argparse

from bayes_filter.cli import arguments as shared
from bayes_filter.cli.plots.timeline import Timeline


def plot(timeline: Timeline, arguments: argparse.Namespace) -> None:
    """`--plot` of `replay` and `extract`: a page or an image, with any `--labels`."""
    labels_name = f"{arguments.data[0].resolve().stem}_labels.csv"
    if arguments.labels:
        labels_name = arguments.labels[0].with_suffix(".csv").name
        timeline = timeline.with_labels(arguments.labels[0], shared.data_options(arguments))
    if shared.suffix(arguments.plot) in (".html", ".htm"):
        from bayes_filter.cli.plots.page import write_page

        write_page(timeline, labels_name, arguments.plot)
    else:
        from bayes_filter.cli.plots.image import write_image

        write_image(timeline, arguments.plot)
