"""`localize`: the robot's pose on a map, at each scan of a bag."""

from __future__ import annotations

import argparse
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bayes_filter.arrays import Array
from bayes_filter.cli import arguments as shared
from bayes_filter.cli import output
from bayes_filter.cli.arguments import protect_inputs
from bayes_filter.errors import BadReading, DataError, SetAsideWarning, listing
from bayes_filter.localization import GridLocalizer, Settings, load_map
from bayes_filter.localization.map import image_of
from bayes_filter.localization.monitor import mounting_problem
from bayes_filter.localization.settings import OPTIONS
from bayes_filter.localization.synchronizer import (
    TOO_LITTLE,
    Odometry,
    SynchronizedScan,
    Synchronizer,
    UnusableScan,
)
from bayes_filter.messages.frames import Mounting, NoTransform
from bayes_filter.messages.ranges import LASER_SCAN
from bayes_filter.offline.options import check_remap, remapped
from bayes_filter.offline.results import Block, as_times

if TYPE_CHECKING:
    from bayes_filter.offline.bags.bag import Bag

_ODOMETRY = "nav_msgs/msg/Odometry"
_AS_RVIZ = np.diag([0.25, 0.25, 0.07])  # the covariance of its "2D Pose Estimate"
_ROW = np.dtype(
    {"names": "time x y yaw confidence localized".split(), "formats": "i8 f8 f8 f8 f8 ?".split()}
)


def add_commands(commands: shared.Commands) -> None:
    summary = "Find the robot on a map, from a bag's scans and odometry."
    parser = shared.add_command(commands, "localize", _localize, summary)
    parser.add_argument("map", type=Path, metavar="MAP", help="a map's YAML file, as Nav2 saves it")
    parser.add_argument("bag", type=Path, metavar="BAG", help="a bag with /scan, and /odom or /tf")
    shared.add_output(parser)
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the path on the map")
    shared.add_remap(parser, "read scan, odom, tf or tf_static from the bag's topic TO")
    parser.add_argument(
        "--base-frame-id", default="", metavar="FRAME", help="default: the odometry's child frame"
    )
    parser.add_argument(
        "--odom-frame-id", default="", metavar="FRAME", help="of odometry on /tf (default: odom)"
    )
    for name, about in (
        ("--initial-pose", "about where the robot starts on the map"),
        ("--laser", "where the laser is on the robot, if no transform says"),
    ):
        parser.add_argument(name, type=float, nargs=3, metavar=("X", "Y", "YAW"), help=about)
    parser.add_argument("--upside-down", action="store_true", help="that laser hangs upside down")
    for name, (default, about) in OPTIONS.items():
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=float,
            default=default,
            metavar="N",
            help=f"{about} (default: %(default)s)",
        )


def _localize(arguments: argparse.Namespace) -> None:
    from bayes_filter.offline.bags.bag import open_bag

    settings = Settings(**{name: getattr(arguments, name) for name in OPTIONS})
    floor = load_map(arguments.map)
    protect_inputs(arguments, arguments.map, image_of(arguments.map), arguments.bag)
    localizer = GridLocalizer(floor, settings)
    start: Callable[[], None] = localizer.reset
    if arguments.initial_pose:
        start = partial(localizer.set_pose, arguments.initial_pose, _AS_RVIZ)
    synchronizer = Synchronizer(arguments.base_frame_id, arguments.odom_frame_id, _laser(arguments))
    with open_bag(arguments.bag) as bag:
        rows = _rows(localizer, start, _scans(bag, dict(arguments.remap), synchronizer))

    pose = [(name, _rounded(rows[name])) for name in ("x", "y", "yaw", "confidence")]
    block: Block = [("time", as_times(rows["time"])), *pose, ("localized", rows["localized"])]
    output.write_table(arguments.output, [block])
    if arguments.plot:
        from bayes_filter.cli.plots.path import plot_path

        plot_path(floor, rows, arguments.bag.name, arguments.plot)


def _laser(arguments: argparse.Namespace) -> Mounting | None:
    if arguments.laser is None:
        if arguments.upside_down:
            raise DataError("--upside-down needs --laser X Y YAW; a transform says it by itself")
        return None
    if not np.isfinite(arguments.laser).all():
        raise DataError("--laser needs a finite x, y and yaw")
    return Mounting._make([*arguments.laser, arguments.upside_down])


def _scans(
    bag: Bag, remap: dict[str, str], synchronizer: Synchronizer
) -> Iterator[SynchronizedScan | UnusableScan]:
    from tqdm import tqdm

    check_remap(remap, ["scan", "odom", "tf", "tf_static"])
    scan, odometry = _find(bag, remapped("scan", remap), LASER_SCAN), _odometry_topic(bag, remap)
    is_on_tf = bag.type_of(odometry) != _ODOMETRY
    read = synchronizer.odometry_on_tf if is_on_tf else Odometry.from_message
    synchronizer.mountings = bag.mountings(remapped("tf_static", remap))

    bad_odometry: Counter[str] = Counter()
    total, hidden = bag.counts[scan] + bag.counts[odometry], not sys.stderr.isatty()
    messages = bag.messages([scan, odometry])
    for topic, received, message in tqdm(
        messages, total=total, leave=False, delay=1, disable=hidden
    ):
        try:
            if topic == scan:
                synchronizer.add_scan(message, received)
            elif found := read(message):
                synchronizer.add_odometry(found)
        except BadReading as error:
            bad_odometry[str(error)] += 1
        yield from synchronizer.take()
    yield from synchronizer.take(can_wait=False)
    _warn("odometry message", bad_odometry)


def _odometry_topic(bag: Bag, remap: dict[str, str]) -> str:
    """That of the Odometry messages, or /tf if there are none and the user has named none."""
    odom, tf = remapped("odom", remap), remapped("tf", remap)
    present = {name.lstrip("/") for name in +bag.counts}
    if odom == "odom" and odom not in present and tf.lstrip("/") in present:
        name = bag.find(tf)
        if bag.type_of(name).lower().endswith("/tfmessage"):  # ROS 1 spelled it tf/tfMessage too
            return name
    return _find(bag, odom, _ODOMETRY)


def _find(bag: Bag, topic: str, message_type: str) -> str:
    name = bag.find(topic)
    if not bag.types[name][message_type]:
        found = listing(+bag.types[name]) or "no messages"
        raise DataError(f"{bag.path}: {name} should hold {message_type}, but holds {found}")
    bag.choose(name, message_type)
    return name


def _rows(
    localizer: GridLocalizer,
    start: Callable[[], None],
    scans: Iterable[SynchronizedScan | UnusableScan],
) -> Array:
    """A row for each scan. One that cannot be used has no pose, and is not localized."""
    rows: list[tuple[int, float, float, float, float, bool]] = []
    problems: Counter[str] = Counter()
    mounting_errors: Counter[float] = Counter()
    start()
    for each in scans:
        time, estimate, problem = each.stamp or each.time, None, TOO_LITTLE
        if isinstance(each, SynchronizedScan):
            if each.restarts:
                start()
            estimate = localizer.update(each.odometry, each.scan)
        else:
            problem = _explained(each.problem)
        if estimate:
            rows.append((time, *estimate.pose, estimate.confidence, estimate.localized))
            if estimate.mounting_error:
                mounting_errors[estimate.mounting_error] += 1
        else:
            rows.append((time, np.nan, np.nan, np.nan, np.nan, False))
            problems[problem] += 1
    for error, _ in mounting_errors.most_common(1):
        count = mounting_errors.total()
        warnings.warn(f"{count:,} scan(s) not localized: {mounting_problem(error)}", stacklevel=2)
    if problems.total() == len(rows):
        problem = problems.most_common(1)[0][0] if problems else "none can be decoded"
        raise DataError(f"no scan can be used: {problem}")
    _warn("scan", problems)
    return np.array(rows, _ROW)


def _explained(problem: BadReading) -> str:
    advice = "; or give the laser's place with --laser" if isinstance(problem, NoTransform) else ""
    return f"{problem}{advice}"


def _warn(what: str, problems: Counter[str]) -> None:
    for problem, count in problems.items():
        warnings.warn(f"{count:,} {what}(s) set aside: {problem}", SetAsideWarning, stacklevel=2)


def _rounded(values: Array) -> Array:
    return np.array(["" if value != value else f"{value:.4f}" for value in values.tolist()], object)
