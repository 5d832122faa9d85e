"""The `grid_localizer` node on a floor of 100 m by 100 m, all of it free space or wall."""

import tempfile
import time
from pathlib import Path

import numpy as np
from nav_msgs.msg import OccupancyGrid
from std_msgs.msg import Bool
from support.floors import Floor, box, is_found
from support.live import LATCHED, Robot
from support.rig import Rig, grid_message

from bayes_filter.localization import GridLocalizer, Pose
from benchmarks.timing import duration, note, seconds


def warehouse(random):
    corners, sizes = random.uniform(2, 94, (400, 2)), random.uniform(0.5, 4, (400, 2))
    crates = [wall for crate in np.hstack([corners, corners + sizes]) for wall in box(*crate)]
    return Floor([*box(0.02, 0.02, 99.52, 99.52), *crates])


def measure_node():
    random = np.random.default_rng(0)
    floor = warehouse(random)
    places = [Pose(*each) for each in random.uniform(5, 95, (100, 3)).tolist()]
    places = [each for each in places if np.median(floor.ranges(each)) > 4][:5]
    localizer, scan = GridLocalizer(floor.map()), floor.scan(places[0])
    whole = seconds(lambda: (localizer.reset(), localizer.update(Pose(), scan)))
    print(f"a floor of 100 m by 100 m: {localizer.grid.size:,} poses")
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
