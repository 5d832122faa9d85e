"""`localize`: the robot's pose on a map, at each scan of a bag."""

from __future__ import annotations

import argparse
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_filter.arrays import Array
from bayes_filter.cli import arguments as shared
from bayes_filter.cli import output
from bayes_filter.cli.arguments import protect_inputs
from bayes_filter.errors import BadReading, DataError, SetAsideWarning, listing
from bayes_filter.localization import GridLocalizer, Settings, load_map
from bayes_filter.localization.feed import TOO_LITTLE, Feed, NoTransform, Sighting, Unusable
from bayes_filter.localization.map_file import image_of
from bayes_filter.messages.frames import Mounting
from bayes_filter.messages.ranges import LASER_SCAN
from bayes_filter.offline.options import check_remap, remapped

if TYPE_CHECKING:
    from bayes_filter.cli.arguments import Commands
    from bayes_filter.offline.bags.bag import Bag

_TYPES = {"scan": LASER_SCAN, "odom": "nav_msgs/msg/Odometry"}
_ROW = np.dtype(
    {"names": "time x y yaw confidence localized".split(), "formats": "i8 f8 f8 f8 f8 ?".split()}
)


def add_commands(commands: Commands) -> None:
    summary = "Find the robot on a map, from a bag's scans and odometry."
    parser = shared.add_command(commands, "localize", _localize, summary)
    parser.add_argument("map", type=Path, metavar="MAP", help="a map's YAML file, as Nav2 saves it")
    parser.add_argument("bag", type=Path, metavar="BAG", help="a bag with /scan and /odom")
    shared.add_output(parser)
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the path on the map")
    shared.add_remap(parser, "read scan, odom or tf_static from the bag's topic TO")
    parser.add_argument(
        "--base-frame-id", default="", metavar="FRAME", help="default: the odometry's child frame"
    )
    parser.add_argument(
        "--laser",
        type=float,
        nargs=3,
        metavar=("X", "Y", "YAW"),
        help="where the laser is on the robot, if the bag has no /tf_static",
    )
    for each in fields(Settings):
        parser.add_argument(
            f"--{each.name.replace('_', '-')}",
            type=float,
            default=each.default,
            metavar="N",
            help=f"{each.metadata['help']} (default: %(default)s)",
        )


def _localize(arguments: argparse.Namespace) -> None:
    from bayes_filter.offline.bags.bag import open_bag

    settings = Settings(**{each.name: getattr(arguments, each.name) for each in fields(Settings)})
    floor = load_map(arguments.map)
    protect_inputs(arguments, arguments.map, image_of(arguments.map), arguments.bag)
    localizer = GridLocalizer(floor, settings)
    laser = arguments.laser and Mounting._make([*arguments.laser, False])
    feed = Feed(arguments.base_frame_id, laser)
    with open_bag(arguments.bag) as bag:
        rows = _rows(localizer, _scans(bag, dict(arguments.remap), feed))

    formats = output.seconds, *[_rounded] * 4, output.named(["false", "true"])
    header = _ROW.names or ()
    block = [(rows[name], write) for name, write in zip(header, formats, strict=True)]
    output.write_csv(arguments.output, header, [block], len(rows))
    if arguments.plot:
        from bayes_filter.cli.plots.path import plot_path

        plot_path(floor, rows, arguments.bag.name, arguments.plot)


def _scans(bag: Bag, remap: dict[str, str], feed: Feed) -> Iterator[Sighting | Unusable]:
    from tqdm import tqdm

    check_remap(remap, [*_TYPES, "tf_static"])
    scan, odom = (_find(bag, remapped(name, remap), kind) for name, kind in _TYPES.items())
    feed.mountings = bag.mountings(remapped("tf_static", remap))

    bad_odometry: Counter[str] = Counter()
    total, hidden = bag.counts[scan] + bag.counts[odom], not sys.stderr.isatty()
    messages = tqdm(bag.messages([scan, odom]), total=total, leave=False, delay=1, disable=hidden)
    for topic, received, message in messages:
        if topic == scan:
            feed.add_scan(message, received)
        else:
            try:
                feed.add_odometry(message)
            except BadReading as error:
                bad_odometry[str(error)] += 1
        yield from feed.take()
    yield from feed.take(can_wait=False)
    _warn("odometry message", bad_odometry)


def _find(bag: Bag, topic: str, message_type: str) -> str:
    name = bag.find(topic)
    if not bag.types[name][message_type]:
        found = listing(+bag.types[name]) or "no messages"
        raise DataError(f"{bag.path}: {name} should hold {message_type}, but holds {found}")
    bag.choose(name, message_type)
    return name


def _rows(localizer: GridLocalizer, scans: Iterable[Sighting | Unusable]) -> Array:
    """A row for each scan. One that cannot be used has no pose, and is not localized."""
    rows: list[tuple[Any, ...]] = []
    problems: Counter[str] = Counter()
    for each in scans:
        time, estimate = each.stamp or each.note, None
        if isinstance(each, Sighting):
            if each.restarts:
                localizer.reset()
            estimate = localizer.update(each.odometry, each.scan)
        if estimate:
            rows.append((time, *estimate.pose, estimate.confidence, estimate.localized))
        else:
            rows.append((time, np.nan, np.nan, np.nan, np.nan, False))
            problems[TOO_LITTLE if isinstance(each, Sighting) else _explained(each.problem)] += 1
    if problems.total() == len(rows):
        problem = problems.most_common(1)[0][0] if problems else "none can be decoded"
        raise DataError(f"no scan can be used: {problem}")
    _warn("scan", problems)
    return np.array(rows, _ROW)


def _explained(problem: BadReading) -> str:
    advice = "; give the laser's place with --laser" if isinstance(problem, NoTransform) else ""
    return f"{problem}{advice}"


def _warn(what: str, problems: Counter[str]) -> None:
    for problem, count in problems.items():
        warnings.warn(f"{count:,} {what}(s) set aside: {problem}", SetAsideWarning, stacklevel=2)


def _rounded(values: Array) -> Iterable[str]:
    return ("" if value != value else f"{value:.4f}" for value in values.tolist())
