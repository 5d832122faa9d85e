"""Floors that are not as they were mapped, and robots that are not as they say.

The benchmark makes hundreds of such drives.
"""

import math

import numpy as np
import pytest
from pytest import approx
from support import worlds
from support.floors import FLAT, TOUR, is_found

from bayes_filter.localization import GridLocalizer, Pose, Scan
from bayes_filter.localization.poses import wrapped


@pytest.mark.parametrize(("seed", "reach"), [(1, 3.5), (2, 3.5), (3, 12)])
def test_it_keeps_its_aisle_when_a_fifth_of_a_warehouse_has_changed(seed, reach):
    drive = worlds.warehouse(seed, 0.2, reach, spacing=0.3)
    localized, wrong = drive.verdicts(drive.play(GridLocalizer(drive.map), given=True))
    assert localized.mean() > 0.9 and not wrong.any()


def test_a_cold_start_does_not_pick_the_room_whose_furniture_happens_to_fit_best():
    drive = worlds.like_rooms(3, moved=1, reach=8, spacing=0.5)
    estimates = drive.play(GridLocalizer(drive.map))
    assert not is_found(estimates[5].pose, drive.truth[5])
    assert not drive.verdicts(estimates)[1].any()


def test_a_bare_corridor_widens_the_covariance_to_cover_the_error():
    drive = worlds.corridor(0, reach=3.5, spacing=0.3)
    estimates = drive.play(GridLocalizer(drive.map), given=True)
    assert all(each.localized for each in estimates)
    for estimate, truth in zip(estimates, drive.truth, strict=True):
        error = np.subtract(estimate.pose[:2], truth[:2])
        assert error @ np.linalg.solve(estimate.covariance[:2, :2], error) < 3**2
    along, across = np.sqrt([np.linalg.eigvalsh(e.covariance[:2, :2])[::-1] for e in estimates]).T
    assert 0.3 < along.max() < 0.7 and along[-1] < 0.05 and across.max() < 0.05


@pytest.mark.parametrize("degrees", [180, 90, -60])
def test_a_laser_that_faces_another_way_is_false_within_two_metres(degrees):
    yaw = math.radians(degrees)
    drive = worlds.like_rooms(1, moved=0, reach=8, spacing=0.25, laser_yaw=yaw)
    drive = drive._replace(odometry=drive.odometry[:16], ranges=drive.ranges[:16])
    estimates = drive.play(GridLocalizer(drive.map))
    assert estimates[0].localized and not any(each.localized for each in estimates[8:])
    assert wrapped(estimates[-1].mounting_error - yaw) == approx(0, abs=0.01)


def test_a_corrected_mounting_is_trusted_at_once():
    localizer, backwards = GridLocalizer(FLAT.map()), Pose(yaw=math.pi)

    def see(pose, stated):
        ranges = FLAT.ranges(pose.then(backwards), angles=worlds.ALL_ROUND)
        return localizer.update(pose, Scan.from_ranges(ranges, worlds.ALL_ROUND, stated))

    assert [see(pose, Pose()) for pose in TOUR[10:16]][-1].mounting_error
    estimate = [see(pose, backwards) for pose in TOUR[16:19]][-1]
    assert estimate.localized and is_found(estimate.pose, TOUR[18])


def test_a_bump_that_the_odometry_misses_is_followed_without_a_search():
    localizer, bumped = GridLocalizer(FLAT.map()), TOUR[20].then(Pose(0.2, -0.3, 0.1))
    localizer.update(Pose(), FLAT.scan(TOUR[20]))
    estimate = localizer.update(Pose(), FLAT.scan(bumped))
    assert estimate.localized and is_found(estimate.pose, bumped, 0.05, 1)
    assert localizer.searches == 1
