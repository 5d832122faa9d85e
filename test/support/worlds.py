"""Seeded drives through floors that have changed since they were mapped.

The seed picks the layout too, so a new seed is a new building.
"""

from typing import NamedTuple

import numpy as np

from bayes_filter.localization import OccupancyMap, Pose, Scan
from support.floors import Floor, box, odometry_of, path

ALL_ROUND = np.radians(np.arange(-180, 180))
RVIZ = np.diag([0.25, 0.25, 0.07])  # the covariance of a "2D Pose Estimate"


class Drive(NamedTuple):
    map: OccupancyMap
    truth: list
    odometry: list
    ranges: np.ndarray  # (scans, beams)

    def play(self, localizer, *, given=False):
        """Each scan's estimate. `given` is whether the localizer is told where the robot starts."""
        if given:
            localizer.set_pose(self.truth[0], RVIZ)
        steps = zip(self.odometry, self.ranges, strict=True)
        return [localizer.update(pose, Scan.from_ranges(each, ALL_ROUND)) for pose, each in steps]

    def verdicts(self, estimates):
        """For each scan, whether it was localized, and whether it was so while over 1 m wrong."""
        localized = np.array([bool(each and each.localized) for each in estimates])
        pairs = zip(estimates, self.truth, strict=True)
        errors = np.array(
            [truth.step_to(each.pose).distance if each else 0 for each, truth in pairs]
        )
        return localized, localized & (errors > 1)


def simulate(mapped, actual, poses, random, reach, laser_yaw=0.0):
    """The building stands askew on its map, and the wheels are up to 2% off their stated size."""
    turn = Pose(yaw=random.uniform(-np.pi, np.pi))
    corners = [turn.then(Pose(*end))[:2] for end in np.reshape(mapped, (-1, 2))]
    placing = Pose(*(0.5 - np.min(corners, axis=0)), turn.yaw)
    mapped, actual = Floor(mapped).moved(placing), Floor(actual).moved(placing)
    truth = [placing.then(pose) for pose in poses]
    ranges = [actual.ranges(pose, random, ALL_ROUND + laser_yaw, reach) for pose in truth]
    odometry = odometry_of(truth, random, noise=0.02, scale=random.uniform(0.98, 1.02))
    return Drive(mapped.map(), truth, odometry, np.array(ranges, np.float32))


def warehouse(seed, changed, reach, length=26.0, spacing=0.15, laser_yaw=0.0):
    """Down an aisle between racks. A share `changed` of the bays has been filled or emptied."""
    random = np.random.default_rng(seed)
    bay, pitch, depth = random.uniform([1.1, 2.9, 0.9], [1.5, 3.6, 1.2])
    racks, bays, gap = 6, int(length / bay) + 1, random.uniform(0, 0.3)
    full = random.random((racks, bays)) < 0.75

    def walls(full):
        corners = np.argwhere(full)[:, ::-1] * (bay, pitch) + (3, 2.5)
        pallets = [side for x, y in corners for side in box(x, y, x + bay - gap, y + depth)]
        return [*box(0, 0, bays * bay + 6, (racks - 1) * pitch + depth + 5), *pallets]

    middle = 2.5 + random.integers(racks - 1) * pitch + (pitch + depth) / 2
    corners = [(x, middle + random.uniform(-0.3, 0.3)) for x in np.linspace(3, 3 + length, 5)]
    poses = list(path(*corners[:: random.choice([1, -1])], spacing=spacing))
    now = full ^ (random.random(full.shape) < changed)
    return simulate(walls(full), walls(now), poses, random, reach, laser_yaw)


def like_rooms(seed, moved, reach, spacing=0.15, laser_yaw=0.0):
    """Twice round one of seven like rooms, and out along their corridor.

    A share `moved` of the furniture stands somewhere else than on the map.
    """
    random = np.random.default_rng(seed)
    width, depth, pieces = random.uniform(3.6, 5), random.uniform(4, 5.5), random.integers(2, 5)

    def furniture(left):
        """Against the back wall or a side wall."""
        wide, deep = random.uniform(0.4, 0.8, 2)
        x, y = random.uniform(0.05, width - wide - 0.05), random.uniform(1.5, depth - deep - 0.05)
        x, y = [(x, depth - deep - 0.05), (0.05, y), (width - wide - 0.05, y)][random.integers(3)]
        return box(left + x, y, left + x + wide, y + deep)

    mapped, actual = box(0, -2, 7 * width, depth), box(0, -2, 7 * width, depth)
    for left in width * np.arange(7):
        room = [(left, 0, left, depth), (left, 0, left + 1, 0), (left + 2, 0, left + width, 0)]
        before = [furniture(left) for _ in range(pieces)]
        after = [furniture(left) if random.random() < moved else each for each in before]
        mapped += room + [side for each in before for side in each]
        actual += room + [side for each in after for side in each]

    left = width * random.integers(7)
    lap = [(1.5, 1.2), (width - 1.3, 1.2), (width - 1.3, depth - 1.3), (1.3, depth - 1.3)]
    lap = np.roll(lap, random.integers(4), axis=0).tolist()
    way_out = [(1.5, 1), (1.5, -1), (1.5 + (8 if left < 3.5 * width else -8), -1)]
    poses = list(path(*np.add([*lap, *lap, *way_out], (left, 0)), spacing=spacing))
    return simulate(mapped, actual, poses, random, reach, laser_yaw)


def corridor(seed, reach, spacing=0.15):
    """From a hall to another, by a corridor that shows only its two walls for 20 m."""
    random = np.random.default_rng(seed)
    half, end = random.uniform(0.8, 1.5), 20 + 2 * reach
    walls = [(0, side, end, side) for side in (-half, half)]
    for door, far, low, high in (0, -5, -2.5, 3), (end, end + 4, -3.5, 2):
        walls += [(door, half, door, high), (door, high, far, high), (far, high, far, low)]
        walls += [(far, low, door, low), (door, low, door, -half)]
    corners = [(x, random.uniform(-0.3, 0.3)) for x in np.linspace(-2.5, end + 2, 6)]
    return simulate(walls, walls, list(path(*corners, spacing=spacing)), random, reach)
