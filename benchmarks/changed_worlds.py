"""The localizer on simulated floors that have changed since mapping. Each seed is a new layout."""

import math
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "test"))  # for its floors

from support import worlds

from bayes_filter.localization import GridLocalizer, Pose

FIRST_SEED = 9000  # the model and its settings were chosen on lower ones
REACHES = 3.5, 6, 12  # of the laser, in metres


def seeds(count):
    return range(FIRST_SEED, FIRST_SEED + count)


def report(name, drives, *, given):
    verdicts = [
        drive.verdicts(drive.play(GridLocalizer(drive.map), given=given)) for drive in drives
    ]
    localized, wrong = np.hstack(verdicts)
    found, misled = np.sum([np.any(each, axis=1) for each in verdicts], axis=0)
    print(
        f"{name}: {len(verdicts)} drives, {len(wrong):,} scans; localized in "
        f"{localized.mean():.1%} of scans and {found} drives, wrongly in {wrong.mean():.2%} and "
        f"{misled}"
    )


def warehouses():
    for changed, reach, count in (0.1, 3.5, 30), (0.2, 3.5, 100), (0.2, 6, 30), (0.2, 12, 30):
        drives = (worlds.warehouse(seed, changed, reach) for seed in seeds(count))
        report(f"warehouse, {changed:.0%} changed, {reach} m, given its pose", drives, given=True)


def cold_starts():
    for moved in 0, 0.3, 0.6, 1:
        drives = (
            worlds.like_rooms(seed, moved, REACHES[seed % 3], spacing=0.3) for seed in seeds(50)
        )
        report(f"like rooms, {moved:.0%} of the furniture moved", drives, given=False)
    drives = (worlds.warehouse(seed, 0.2, REACHES[seed % 3], spacing=0.3) for seed in seeds(50))
    report("warehouse, 20% changed, from anywhere", drives, given=False)


def corridors(count=30):
    localized, errors, deviations = [], [], []
    for seed in seeds(count):
        drive = worlds.corridor(seed, REACHES[seed % 3])
        estimates = drive.play(GridLocalizer(drive.map), given=True)
        for estimate, truth in zip(estimates, drive.truth, strict=True):
            error = np.subtract(estimate.pose[:2], truth[:2])
            localized.append(estimate.localized)
            errors.append(math.hypot(*error))
            deviations.append(
                math.sqrt(error @ np.linalg.solve(estimate.covariance[:2, :2], error))
            )
    print(
        f"bare corridor: {count} drives, {len(errors):,} scans; localized in "
        f"{np.mean(localized):.1%}, at most {max(errors):.2f} m off, and within three standard "
        f"deviations in {np.mean(np.less(deviations, 3)):.2%}"
    )


def wrong_mountings(count=20, spacing=0.1):
    """The given pose has the wrong heading that makes the first scan fit."""
    for degrees in 180, 90, -30:
        yaw, distances = math.radians(degrees), []
        for seed in seeds(count):
            options = {"spacing": spacing, "laser_yaw": yaw, "reach": REACHES[seed % 3]}
            if seed % 2:
                drive = worlds.warehouse(seed, 0.1, length=8, **options)
            else:
                drive = worlds.like_rooms(seed, 0.3, **options)
            drive = drive._replace(truth=[pose.then(Pose(yaw=yaw)) for pose in drive.truth])
            drive = worlds.Drive(drive.map, *(each[:60] for each in drive[1:]))
            localized, _ = drive.verdicts(drive.play(GridLocalizer(drive.map), given=True))
            distances.append(spacing * np.flatnonzero(localized).max(initial=0))
        print(
            f"laser turned by {degrees}°: {count} drives of 6 m; false for good after "
            f"{np.median(distances):.1f} m in the median, and {max(distances):.1f} m at most"
        )


def run():
    warehouses()
    cold_starts()
    corridors()
    wrong_mountings()
