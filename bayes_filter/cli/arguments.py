"""The arguments that several commands share."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeAlias

from bayes_filter.errors import DataError
from bayes_filter.model.stamps import MAX_DELAY
from bayes_filter.modelfile.loading import locate
from bayes_filter.offline.options import Options

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

# An output with one of these names would be taken for that format. Any other name gets text.
_FORMATS = """
    .csv .tsv .json .jsonl .yaml .yml .xml .html .xls .xlsx .ods .parquet .feather .arrow .h5 .hdf5
    .mat .npy .npz .pkl .pickle .db .db3 .sqlite .bag .mcap .png .jpg .svg .pdf
    .gz .bz2 .xz .zst .zip
""".split()


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], int | None], summary: str
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    return parser


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file, or a package:// URL")


def add_output(parser: argparse.ArgumentParser, *formats: str) -> None:
    """`formats` are the suffixes of what the command writes; by default, CSV."""
    parser.set_defaults(formats=formats or [".csv"])
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help=f"{' or '.join(formats or ['.csv'])}; default: standard output",
    )


def suffix(path: Path | None) -> str:
    return path.suffix.lower() if path else ""


def add_data(parser: argparse.ArgumentParser, *, several: bool = True) -> None:
    parser.add_argument(
        "data",
        type=Path,
        nargs="+" if several else 1,
        metavar="DATA",
        help="a table, or a bag: a folder, or a .mcap, .db3 or .bag file",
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
        type=names,
        default=(),
        metavar="COL[,COL]",
        help="the time's column, or the date's and the time's; default: found by its name",
    )
    tables.add_argument(
        "--time-unit", choices=["s", "ms", "us", "ns", "days"], help="where the header does not say"
    )
    tables.add_argument(
        "--date-order", choices=["dmy", "mdy"], help="where the dates do not settle it"
    )
    tables.add_argument(
        "--columns", type=_columns, default=(), metavar="A,B,...", help="for a table with no header"
    )
    tables.add_argument(
        "--long",
        type=names,
        default=(),
        metavar="NAME,VALUE",
        help="for a table with a row per reading: the columns of its name and its value",
    )
    tables.add_argument("--encoding", default="utf-8-sig", help="default: UTF-8")
    tables.add_argument(
        "--decimal", choices=".,", metavar="MARK", help=". or , where it is unclear"
    )
    bags = parser.add_argument_group("bags")
    add_remap(bags, "read the model's topic FROM from the bag's topic TO")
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


def add_between_and_plot(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--between",
        nargs=2,
        metavar=("A", "B"),
        help="show only this part, in seconds from the start or as in a labels file",
    )
    parser.add_argument(
        "--plot", type=Path, metavar="F", help="draw it too: F.html to zoom and label, or F.png"
    )


def add_remap(parser: argparse._ActionsContainer, meaning: str) -> None:
    parser.add_argument(
        "--remap", type=_remap, action="append", default=[], metavar="FROM:=TO", help=meaning
    )


def add_labels(parser: argparse.ArgumentParser, *, required: bool) -> None:
    either = parser.add_mutually_exclusive_group(required=required)
    either.add_argument(
        "--label",
        type=_label_names,
        metavar="COL",
        help="the true state: a column, several to join (A,B), or a bag's /topic[:field]",
    )
    either.add_argument(
        "--labels",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="the true states as rows of start,end,label, in seconds from the recording's start "
        "or since 1970; give it once for each DATA",
    )
    parser.add_argument(
        "--label-columns",
        type=names,
        default=(),
        metavar="START,END,LABEL",
        help="which columns of --labels those are, by name or by number from 1",
    )
    parser.add_argument(
        "--label-times",
        choices=["clock", "elapsed"],
        help="whether h:mm:ss in --labels is a time of day or counts from the start, if both fit",
    )


def _label_names(text: str) -> list[str]:
    if text.lower().endswith(".csv") and Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is a file; for spans of time, write --labels")
    return names(text)


def add_states(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--states",
        type=assignment,
        nargs="+",
        action="extend",
        metavar="STATE=LABELS",
        help="group labels into states, as in: empty=0 occupied=1,2,3",
    )


def label_groups(arguments: argparse.Namespace) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for state, labels in arguments.states or ():
        groups.setdefault(state, []).extend(label.strip() for label in labels.split(","))
    return groups


def data_options(arguments: argparse.Namespace, **more: Any) -> Options:
    """Most arguments are the options of the same name."""
    given = vars(arguments)
    options = {each.name: given[each.name] for each in fields(Options) if each.name in given}
    options |= {
        "label": None,  # which is passed beside the options
        "labels": given.get("labels") or None,
        "remap": dict(arguments.remap),
        "needs_origin": bool(given.get("plot")),
        "progress": sys.stderr.isatty(),
    }
    return Options(**options | more)


def count(text: str) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise argparse.ArgumentTypeError(f"expected a whole number, 0 or more, not {text!r}")
    return int(text)


def seconds(text: str) -> float:
    if not 0 <= (value := float(text)) <= 1e9:
        raise argparse.ArgumentTypeError(f"expected 0 to 1e9 seconds, not {text!r}")
    return value


def names(text: str) -> list[str]:
    if not all(found := _columns(text)):
        raise argparse.ArgumentTypeError(f"expected names with commas between, not {text!r}")
    return found


def assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value


def _columns(text: str) -> list[str]:
    """Names, of which some may be empty."""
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


def protect_inputs(arguments: argparse.Namespace, *more: Path) -> None:
    """Refuse an output that is one of the usual inputs or of `more`, or a file of such a bag.

    Also refuse one that is named for a format that the command does not write.
    """
    given = vars(arguments)
    models = [locate(given[name]) for name in ("model", "start") if given.get(name)]
    types = filter(Path.is_file, given.get("types", ()))
    paths = *models, *given.get("data", ()), *given.get("labels", ()), *types, *more
    inputs = {path.resolve() for path in paths}
    for path in filter(None, map(given.get, ("output", "plot", "skeleton"))):
        if path.is_file() and inputs & {path.resolve(), path.resolve().parent}:
            raise DataError(f"{path} is an input; write to another file")
    output, formats = given.get("output"), given.get("formats", ())
    if (named := suffix(output)) in _FORMATS and named not in formats:
        raise DataError(f"cannot write {output}: this command writes {' or '.join(formats)}")
