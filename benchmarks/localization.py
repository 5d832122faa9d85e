"""The grid localizer beside a particle filter, on the public logs of two buildings."""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "test"))  # for its floors and its robot

from support import DATA
from support.floors import Log, is_found, mirrored, with_people

from bayes_filter.localization import GridLocalizer, Pose
from bayes_filter.localization.grid_search import YAWS
from benchmarks.localizer_node import measure_large_floor, measure_tracking
from benchmarks.particles import ParticleFilter
from benchmarks.timing import duration

TRIALS = 50
PARTICLES = 20_000


class Trial:
    """Plays a log's rows to a filter, and keeps count of its time and its false claims."""

    def __init__(self, log, tracker):
        self.log, self.tracker, self.odometry = log, tracker, Pose()
        self.scans = self.wrong = self.seconds = 0

    def see(self, row, *, driving=True, scan=None):
        """The pose and whether it is localized. Odometry has only the row's own step in it."""
        if driving and row:
            step = self.log.odometry[row - 1].step_to(self.log.odometry[row])
            self.odometry = self.odometry.then(step)
        scan, started = scan or self.log.scan(row), time.process_time()
        result = self.tracker.update(self.odometry, scan)
        self.seconds += time.process_time() - started
        pose, localized = result if len(result) == 2 else (result.pose, result.localized)
        self.scans += 1
        self.wrong += localized and self.log.truth[row].step_to(pose).distance > 1
        return pose, localized

    def finds(self, rows, **options):
        """Whether the pose is right after the last of these rows."""
        poses = [self.see(row, **options)[0] for row in rows]
        return is_found(poses[-1], self.log.truth[rows[-1]])


def track(log, tracker, people=0):
    """Each scan's error and verdict, and the mean time of one. It is told where it starts."""
    tracker.set_pose(log.truth[0], np.diag([0.25, 0.25, 0.07]))
    trial, random = Trial(log, tracker), np.random.default_rng(0)
    crowded = log._replace(ranges=[with_people(r, log.angles, people, random) for r in log.ranges])
    results = [trial.see(row, scan=crowded.scan(row)) for row in range(len(log.truth))]
    errors = [log.truth[row].step_to(pose).distance for row, (pose, _) in enumerate(results)]
    return np.array(errors), np.mean([sure for _, sure in results]), trial.seconds / trial.scans


def from_anywhere(log, tracker):
    """The share found after two scans, and the mean time of a scan."""
    trial, found = Trial(log, tracker), []
    for row in np.random.default_rng(1).integers(len(log.truth) - 1, size=TRIALS):
        tracker.reset()
        found.append(trial.finds([row, row + 1]))
    return np.mean(found), trial.seconds / trial.scans


def carried(log, tracker, *, driving):
    """The share found after five scans, and the trial. Each starts where the last one ended."""
    tracker.reset()
    trial, found = Trial(log, tracker), []
    for row in np.random.default_rng(2).integers(1, len(log.truth) - 7, size=TRIALS):
        rows = range(row, row + 5) if driving else [row] * 5
        found.append(trial.finds(rows, driving=driving))
        if not driving:
            trial.finds([row + 1, row + 2])
    return np.mean(found), trial


def on_the_wrong_map(log, tracker, rows=range(100, 200)):
    tracker.reset()
    trial = Trial(log, tracker)
    return np.mean([trial.see(row)[1] for row in rows])


def figures(log, other, tracking, searching):
    """`tracking` and `searching` are the filters for each kind of work."""
    errors, localized, _ = track(log, tracking)
    crowded_errors, crowded_localized, _ = track(log, tracking, people=5)
    (driving, first), (parked, second) = (carried(log, searching, driving=d) for d in (True, False))
    wrong = (first.wrong + second.wrong) / (first.scans + second.scans)
    return {
        "found from anywhere after two scans": f"{from_anywhere(log, searching)[0]:.0%}",
        "found five scans after being carried, driving": f"{driving:.0%}",
        "the same, parked": f"{parked:.0%}",
        "localized but over 1 m wrong, in those trials": f"{wrong:.1%}",
        "median error while tracking": f"{np.median(errors):.3f} m",
        "localized while tracking": f"{localized:.1%}",
        "median error, with five people in view": f"{np.median(crowded_errors):.3f} m",
        "localized, with five people in view": f"{crowded_localized:.1%}",
        "localized on the other building's scans": f"{on_the_wrong_map(other, searching):.0%}",
    }


def first_scan(log, tracker, rows):
    """The mean time of an update that starts from anywhere."""
    trial = Trial(log, tracker)
    for row in rows:
        tracker.reset()
        trial.see(row)
    return trial.seconds / trial.scans


def compare(log, other):
    ours = GridLocalizer(log.map())
    grid, particles = ours.grid, partial(ParticleFilter, log.map(), ours.grid)
    size = len(YAWS) * len(grid.free_centres)
    tracking, plain = track(log, ours)[2], track(log, particles(PARTICLES))[2]
    whole = first_scan(log, ours, range(0, 200, 10))
    everywhere = first_scan(log, particles(size), [50, 150])
    print(f"\n{log.name}: {len(log.truth)} scans, {size:,} poses in free space")
    print(f"tracking: {duration(tracking)} a scan; {PARTICLES:,} particles take {duration(plain)}")
    print(f"whole map: {duration(whole)}; a particle for each such pose, {duration(everywhere)}")

    # The particle filter gets as much time for each scan as we take in the same kind of work.
    counts = [round(PARTICLES * cost / plain) for cost in (tracking, from_anywhere(log, ours)[1])]
    theirs = figures(log, other, *(particles(count) for count in counts))
    print(f"in equal time: {counts[0]:,} particles to track, and {counts[1]:,} to search")
    print(f"{'':<50}{'grid':>10}{'particles':>10}")
    for name, figure in figures(log, other, ours, ours).items():
        print(f"{name:<50}{figure:>10}{theirs[name]:>10}")
    fooled = on_the_wrong_map(log, GridLocalizer(mirrored(log.map())), range(len(log.truth)))
    print(f"{'localized on its own map, mirrored':<50}{fooled:>10.1%}")


def run():
    measure_large_floor()
    measure_tracking()
    if not (DATA / "localization").is_dir():
        print("skipped: the public logs are not in ../shared/data/localization")
        return
    intel, csail = Log.read("intel"), Log.read("csail")
    compare(intel, csail)
    compare(csail, intel)
