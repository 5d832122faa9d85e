"""Made-up floors with a simulated laser, and the public logs of two real ones."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bayes_filter.localization import OccupancyMap, Pose, Scan, load_map
from support import DATA

PIXEL = 0.05
ANGLES = np.radians(np.arange(-135, 136, 1.5))


def box(x0, y0, x1, y1):
    return [(x0, y0, x1, y0), (x1, y0, x1, y1), (x1, y1, x0, y1), (x0, y1, x0, y0)]


class Floor:
    """Walls are line segments (x0, y0, x1, y1). The laser sees these, and not the map's pixels."""

    def __init__(self, walls):
        self.walls = np.array(walls, float)

    def map(self, origin=(0, 0, 0)):
        """Everything but the walls is free. `origin` moves the whole floor."""
        columns, rows = (self.walls.reshape(-1, 2).max(axis=0) / PIXEL).astype(int) + 10
        values = np.zeros((rows, columns), np.int8)
        for wall in self.walls:
            count = int(np.hypot(*(wall[2:] - wall[:2])) / PIXEL * 3) + 2
            x, y = (np.linspace(wall[:2], wall[2:], count) / PIXEL + 1e-6).astype(int).T
            values[y, x] = 100
        return OccupancyMap.from_occupancy(values, PIXEL, origin)

    def moved(self, placing):
        ends = [placing.then(Pose(*end))[:2] for end in self.walls.reshape(-1, 2).tolist()]
        return Floor(np.reshape(ends, (-1, 4)))

    def ranges(self, pose, random=None, angles=ANGLES, reach=np.inf):
        start, along = self.walls[:, :2] - pose[:2], self.walls[:, 2:] - self.walls[:, :2]
        in_reach = np.hypot(*(start + along / 2).T) < reach + np.hypot(*along.T) / 2
        start, along = start[in_reach], along[in_reach]
        cos, sin = np.cos(angles + pose[2])[:, None], np.sin(angles + pose[2])[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            across = cos * along[:, 1] - sin * along[:, 0]
            distance = (start[:, 0] * along[:, 1] - start[:, 1] * along[:, 0]) / across
            share = (start[:, 0] * sin - start[:, 1] * cos) / across
        hits = (distance > 0) & (distance < reach) & (share >= 0) & (share <= 1)
        ranges = np.where(hits, distance, np.inf).min(axis=1, initial=np.inf)
        return ranges + (random.normal(0, 0.01, len(angles)) if random else 0)

    def scan(self, pose, random=None):
        return Scan.from_ranges(self.ranges(pose, random), ANGLES)


# Three rooms of different shapes, with doors between them.
FLAT = Floor(
    [
        *box(0.52, 0.52, 14.52, 9.52),
        *[(5.02, 0.52, 5.02, 3.52), (5.02, 4.82, 5.02, 9.52), (5.02, 6.52, 9.02, 6.52)],
        *[(10.22, 6.52, 14.52, 6.52), (12.02, 0.52, 14.52, 2.52), (0.52, 7.52, 2.02, 7.52)],
        *box(8.02, 1.52, 9.02, 2.12),
        *box(1.22, 1.02, 1.82, 2.22),
        (7.02, 9.52, 7.02, 8.52),
    ]
)


def path(*corners, spacing=0.3):
    """Poses along straight legs, each facing the way it goes."""
    for start, end in pairwise(corners):
        x, y = np.subtract(end, start)
        for place in np.linspace(start, end, int(np.hypot(x, y) / spacing), endpoint=False):
            yield Pose(*place.tolist(), float(np.arctan2(y, x)))


TOUR = list(path((2.5, 6), (3.5, 4.2), (9.6, 4.2), (9.6, 8), (13, 8)))


def twins(shift, turn=0.0):
    """A room, and its copy."""
    room = [*box(0.52, 0.52, 7.52, 4.52), *box(1.02, 3.02, 2.52, 4.02), (6.02, 0.52, 7.52, 1.52)]
    return Floor([*room, *Floor(room).moved(Pose(*shift, turn)).walls])


LAPS = list(path(*[(2, 1.5), (5.5, 1.8), (6, 3.5), (3.5, 3)] * 3))


def odometry_of(poses, random, noise=0.04, scale=1.0):
    """In a frame of its own, and drifting."""
    odometry = [Pose(-40.0, 17.0, 2.0)]
    for before, after in pairwise(poses):
        step = before.step_to(after)
        error = random.normal(0, noise * (step.distance + abs(step.yaw)), 3)
        odometry.append(
            odometry[-1].then(Pose(*(np.multiply(step, (scale, scale, 1)) + error).tolist()))
        )
    return odometry


def many_twins():
    """More copies of a room than the localizer looks at closely."""
    shifts = [[7.63 * column, 4.71 * row] * 2 for column in range(4) for row in range(5)]
    return Floor([np.add(wall, shift) for wall in twins((0, 0)).walls for shift in shifts])


def offices():
    """Five offices, 4 m apart along a corridor. Only their two cabinets differ."""
    random, walls = np.random.default_rng(0), box(0.52, 0.52, 20.52, 7.52)
    for left in 0.52 + 4 * np.arange(5):
        walls += [(left, 3.02, left, 7.52), (left, 3.02, left + 0.6, 3.02)]
        walls += [(left + 1.5, 3.02, left + 4, 3.02)]
        for _ in range(2):
            x, y = left + random.uniform(0.1, 3.1), random.uniform(6.2, 6.8)
            walls += box(x, y, x + random.uniform(0.4, 0.8), y + 0.6)
    return Floor(walls)


def mirrored(floor):
    """A wrong map, on which every corridor and corner still looks right."""
    return OccupancyMap(floor.occupied[::-1], floor.free[::-1], floor.resolution, floor.origin)


def with_people(ranges, angles, count, random):
    """The ranges, with people of 0.44 m across standing within 3 m."""
    ranges = ranges.copy()
    for _ in range(count):
        distance, bearing = random.uniform(0.6, 3), random.uniform(angles[0], angles[-1])
        ahead, aside = distance * np.cos(angles - bearing), distance * np.sin(angles - bearing)
        hit = (abs(aside) < 0.22) & (ahead > 0)
        ranges[hit] = np.minimum(ranges[hit], ahead[hit] - np.sqrt(0.22**2 - aside[hit] ** 2))
    return ranges


def is_found(pose, truth, metres=0.5, degrees=15):
    error = Pose(*truth).step_to(Pose(*pose))
    return error.distance < metres and abs(error.yaw) < np.radians(degrees)


class Log(NamedTuple):
    """The scans of a real building that its map was not drawn from."""

    name: str
    times: np.ndarray
    odometry: list
    truth: list
    ranges: np.ndarray
    angles: np.ndarray

    @classmethod
    def read(cls, name):
        rows = np.loadtxt(DATA / "localization" / name / "log.csv", delimiter=",", skiprows=1)[1::2]
        odometry, truth = ([Pose(*p) for p in rows[:, at : at + 3].tolist()] for at in (1, 4))
        ranges = np.where(rows[:, 7:] < 81, rows[:, 7:], np.inf)
        angles = np.radians(np.arange(ranges.shape[1]) / round(ranges.shape[1] / 180) - 90)
        return cls(name, rows[:, 0], odometry, truth, ranges, angles)

    @property
    def map_file(self):
        return DATA / "localization" / self.name / "map.yaml"

    def map(self):
        return load_map(self.map_file)

    def scan(self, row):
        return Scan.from_ranges(self.ranges[row], self.angles)


def save_map(floor, folder):
    """As Nav2's map saver would. Gives the YAML file."""
    greys = np.select([floor.occupied, floor.free], [0, 254], 205).astype(np.uint8)[::-1]
    (folder / "map.pgm").write_bytes(b"P5\n%d %d\n255\n" % greys.shape[::-1] + greys.tobytes())
    (folder / "map.yaml").write_text(
        f"image: map.pgm\nmode: trinary\nresolution: {floor.resolution}\n"
        f"origin: {list(floor.origin)}\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"
    )
    return folder / "map.yaml"
