"""The `grid_localizer` node: its CPU while it tracks, and its memory on a large floor.

`python -m benchmarks.localizer_node CHECKOUT` measures the CPU beside another version's.
"""

import itertools
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import OccupancyGrid
from std_msgs.msg import Bool

sys.path.append(str(Path(__file__).parents[1] / "test"))  # for its floors and its robot

from support import worlds
from support.drives import Link, odometry_message, scan_message, static_message
from support.floors import Floor, box, is_found, save_map
from support.live import LATCHED, Robot
from support.rig import Rig, grid_message, hint

from bayes_filter.localization import GridLocalizer, Pose
from benchmarks.timing import duration, note, seconds


def warehouse(random):
    corners, sizes = random.uniform(2, 94, (400, 2)), random.uniform(0.5, 4, (400, 2))
    crates = [wall for crate in np.hstack([corners, corners + sizes]) for wall in box(*crate)]
    return Floor([*box(0.02, 0.02, 99.52, 99.52), *crates])


def measure_large_floor():
    """100 m by 100 m, all of it free space or wall."""
    random = np.random.default_rng(0)
    floor = warehouse(random)
    places = [Pose(*each) for each in random.uniform(5, 95, (100, 3)).tolist()]
    places = [each for each in places if np.median(floor.ranges(each)) > 4][:5]
    localizer, scan = GridLocalizer(floor.map()), floor.scan(places[0])
    whole = seconds(lambda: (localizer.reset(), localizer.update(Pose(), scan)))
    print(f"a floor of 100 m by 100 m: {len(localizer.grid.free_centres):,} free cells")
    note("  whole-map update", duration(whole))

    with tempfile.TemporaryDirectory() as folder:
        robot, heard, message = Robot(Path(folder)), [], grid_message(floor.map())
        try:
            rig = Rig(robot)
            robot.listen("grid_localizer/belief", OccupancyGrid, LATCHED)
            robot.node.create_subscription(
                Bool, "grid_localizer/localized", lambda _: heard.append(time.monotonic()), 100
            )
            maps = robot.publisher("map", OccupancyGrid, LATCHED)
            rig.floor, rig.truth = floor, places[0]
            maps.publish(message)
            rig.find()
            for place in places:
                rig.truth = place
                robot.until(lambda: is_found(rig.pose, rig.truth), rig.tick)
            status = Path(f"/proc/{rig.process.popen.pid}/status").read_text()
        finally:
            robot.close()
    note("  the node's peak memory", f"{int(status.split('VmHWM:')[1].split()[0]) / 1000:.0f} MB")
    note("  longest silence on ~/localized", duration(np.diff(heard).max()))


def cpu_seconds(process):
    """Of all its threads."""
    threads = Path(f"/proc/{process.popen.pid}/task").glob("*/schedstat")
    return sum(int(each.read_text().split()[0]) for each in threads) / 1e9


def drive_live(rig, drive, scans):
    """To and fro in real time, with ten scans and thirty odometry messages a second."""
    rows, due = range(len(drive.ranges)), time.monotonic()
    for row in itertools.islice(itertools.cycle([*rows, *rows[::-1]]), scans):
        for number in range(3):
            due += 1 / 30
            time.sleep(max(due - time.monotonic(), 0))
            rig.send("/odom", odometry_message(stamp := rig.now(), drive.odometry[row]))
            if number == 0:
                rig.send("/scan", scan_message(stamp, drive.ranges[row], worlds.ALL_ROUND))


def start_other(robot, checkout, floor):
    """The node of another checkout, on the same topics. Gives its process and its answers."""
    path = f"PYTHONPATH={checkout}:{os.environ.get('PYTHONPATH', '')}"
    command = "env", path, sys.executable, checkout / "scripts" / "grid_localizer", "--ros-args"
    names = "-r", f"__ns:={robot.namespace}", "-r", "__node:=other"
    process = robot.run(*command, *names, "-p", f"map:={floor}")
    robot.listen("other/pose", PoseWithCovarianceStamped, LATCHED)
    return process, robot.listen("other/localized", Bool, LATCHED)


def measure_tracking(checkout=None):
    drive = worlds.warehouse(0, changed=0, reach=12, length=10, spacing=0.05)
    scans = 2 * len(drive.ranges)
    with tempfile.TemporaryDirectory() as folder:
        robot = Robot(Path(folder))
        try:
            floor = save_map(drive.map, Path(folder))
            nodes = {checkout: start_other(robot, checkout, floor)} if checkout else {}
            rig = Rig(robot, map=floor)
            nodes["the node"] = rig.process, rig.answers
            rig.send("/tf_static", static_message(Link()))
            robot.publisher("initialpose", PoseWithCovarianceStamped).publish(hint(drive.truth[0]))
            robot.until(
                lambda: all(answers and answers[-1].data for _, answers in nodes.values()),
                lambda: drive_live(rig, drive, 1),
            )
            before = [cpu_seconds(process) for process, _ in nodes.values()]
            drive_live(rig, drive, scans)
            after = [cpu_seconds(process) for process, _ in nodes.values()]
        finally:
            robot.close()
    for name, spent in zip(nodes, np.subtract(after, before), strict=True):
        note(f"{name}: CPU for a scan, tracking at 10 Hz", duration(spent / scans))


if __name__ == "__main__":
    measure_tracking(Path(sys.argv[1]).resolve())
