"""The arguments that several commands share."""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from bayes_filter import recordings
from bayes_filter.errors import DataError
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.readings import Readings
from bayes_filter.steps import MAX_DELAY

if TYPE_CHECKING:
    Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_command(commands: Commands, name: str, run: Any, summary: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    return parser


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file, or a package:// URL")


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="default: standard output"
    )


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        type=Path,
        nargs="+",
        metavar="DATA",
        help="tables, or bags: a folder, or a .mcap, .db3 or .bag file; each is its own sequence",
    )
    parser.add_argument(
        "--rows",
        type=_rows,
        default=slice(None),
        metavar="A:B",
        help="only these rows or messages of each, from 0 and without B",
    )
    tables = parser.add_argument_group("tables")
    tables.add_argument(
        "--time",
        type=_names,
        default=(),
        metavar="COL[,COL]",
        help="the time's column, or the date's and the time's; default: found by its name",
    )
    tables.add_argument(
        "--time-unit", choices=["s", "ms", "us", "ns"], help="where the header does not say"
    )
    tables.add_argument(
        "--date-order", choices=["dmy", "mdy"], help="where the dates do not settle it"
    )
    tables.add_argument(
        "--columns", type=_names, default=(), metavar="A,B,...", help="for a table with no header"
    )
    tables.add_argument(
        "--long",
        type=_names,
        default=(),
        metavar="NAME,VALUE",
        help="for a table with a row per reading: the columns of its name and its value",
    )
    tables.add_argument("--encoding", default="utf-8-sig", help="default: UTF-8")
    tables.add_argument(
        "--decimal", choices=".,", metavar="MARK", help=". or , where it is unclear"
    )
    bags = parser.add_argument_group("bags")
    bags.add_argument(
        "--remap",
        type=_remap,
        action="append",
        default=[],
        metavar="FROM:=TO",
        help="read the model's topic FROM from the bag's topic TO",
    )
    bags.add_argument(
        "--types",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="a .msg, .srv, .action or .idl file, or a folder, for types that the bag lacks",
    )
    bags.add_argument(
        "--max-delay",
        type=seconds,
        default=MAX_DELAY,
        metavar="SECONDS",
        help="how far apart topics' clocks may be (default: %(default)s)",
    )


def data_options(arguments: argparse.Namespace, **more: Any) -> recordings.Options:
    options = recordings.Options(
        rows=arguments.rows,
        time=arguments.time,
        time_unit=arguments.time_unit,
        date_order=arguments.date_order,
        columns=arguments.columns,
        long=arguments.long,
        encoding=arguments.encoding,
        decimal=arguments.decimal,
        remap=dict(arguments.remap),
        types=arguments.types,
        max_delay=arguments.max_delay,
        progress=sys.stderr.isatty(),
    )
    return replace(options, **more)


def read_data(arguments: argparse.Namespace, inputs: Inputs, **more: Any) -> list[Readings]:
    sequences = []
    for path in arguments.data:
        found = recordings.read(path, inputs, data_options(arguments, **more))
        if inputs.channels and not any(len(c.values) for r in found for c in r.columns.values()):
            raise DataError(f"{path} holds no usable reading")
        sequences += found
    return sequences


def protect(inputs: list[Any], *outputs: Path | None) -> None:
    """Refuse to write over what is being read."""
    for output in filter(None, outputs):
        for path in map(Path, inputs):
            if output.is_file() and path.resolve() in (output.resolve(), output.resolve().parent):
                raise DataError(f"{output} is an input; write to another file")


def count(text: str) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise argparse.ArgumentTypeError(f"expected a whole number, 0 or more, not {text!r}")
    return int(text)


def seconds(text: str) -> float:
    if not 0 <= (value := float(text)) <= 1e9:
        raise argparse.ArgumentTypeError(f"expected 0 to 1e9 seconds, not {text!r}")
    return value


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _rows(text: str) -> slice:
    try:
        first, stop = (int(part) if part else None for part in text.split(":"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected A:B, A: or :B, not {text!r}") from None
    return slice(first, stop)


def _remap(text: str) -> tuple[str, str]:
    old, _, new = text.replace(":=", "=").partition("=")
    if not (old and new):
        raise argparse.ArgumentTypeError(f"expected FROM:=TO, not {text!r}")
    return old, new
