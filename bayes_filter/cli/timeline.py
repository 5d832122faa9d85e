"""`--between` and `--plot`, which `replay` and `extract` share."""

import argparse
from pathlib import Path

from bayes_filter.cli.plots.panels import Timeline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plot", type=Path, metavar="F", help="draw it too")


def plot(timeline: Timeline, arguments: argparse.Namespace) -> None:
    from bayes_filter.cli.plots.timeline import plot_timeline

    plot_timeline(timeline, arguments.plot)
