"""Scans meet their odometry and their mounting, whatever order the messages come in."""

import math

import numpy as np
import pytest
from pytest import approx
from support.drives import Link, odometry_message, scan_message, static_message

from bayes_filter.errors import BadReading
from bayes_filter.localization import Pose
from bayes_filter.localization.synchronizer import Odometry, SynchronizedScan, Synchronizer


def scan(seconds, frame="base_link"):
    return scan_message(seconds, [1 + seconds / 100, 2], [0, math.pi / 2], frame)


def taken(synchronizer, **options):
    """Each scan's odometry, or its problem."""
    return [
        e.odometry if isinstance(e, SynchronizedScan) else str(e.problem)
        for e in synchronizer.take(**options)
    ]


def with_odometry(*poses, **options):
    synchronizer = Synchronizer(**options)
    for seconds, *pose in poses:
        synchronizer.add_odometry(Odometry.from_message(odometry_message(seconds, pose)))
    return synchronizer


def test_a_scan_waits_for_odometry_on_both_sides_and_the_turn_goes_the_short_way():
    synchronizer = with_odometry((10, 0, 0, 3.0))
    synchronizer.add_scan(scan(10.25))
    assert taken(synchronizer) == [] and "no odometry at the scan's stamp" in str(
        synchronizer.holdup()
    )
    synchronizer.add_odometry(Odometry.from_message(odometry_message(11, (4, 8, -3.0))))
    assert (
        taken(synchronizer) == [approx((1, 2, 3 + (math.tau - 6) / 4))]
        and synchronizer.holdup() is None
    )


def test_no_line_is_drawn_across_a_long_gap():
    synchronizer = with_odometry((10, 0, 0, 0), (20, 5, 0, 0))
    for seconds in 10.05, 15, 20, 20.05:
        synchronizer.add_scan(scan(seconds))
    near, far, exact, last = taken(synchronizer, can_wait=False)
    assert (near, exact, last) == ((0, 0, 0), (5, 0, 0), (5, 0, 0)) and "no odometry" in far


def test_a_wild_stamp_holds_nothing_up():
    synchronizer = with_odometry((10, 0, 0, 0), (500, 9, 9, 0), (11, 1, 0, 0))
    synchronizer.add_scan(scan(900))
    synchronizer.add_scan(scan(10.5))
    wild, usual = taken(synchronizer)
    assert "no odometry" in wild and usual == approx((0.5, 0, 0))


def test_without_stamps_the_newest_odometry_is_used():
    synchronizer = with_odometry((10, 0, 0, 0), (11, 1, 0, 0))
    synchronizer.add_scan(scan(0))
    assert taken(synchronizer) == [(1, 0, 0)]


def test_the_robots_frame_need_not_be_the_odometrys():
    synchronizer = with_odometry((10, 1, 1, math.pi / 2), base_frame="nose")
    synchronizer.add_scan(scan(10, "laser"))
    assert taken(synchronizer) == [] and "'nose' to 'laser'" in str(synchronizer.holdup())
    synchronizer.mountings.add(static_message(Link(Pose(0.5), child="nose"), Link(Pose(0.2), True)))
    [ready] = synchronizer.take()
    assert ready.odometry == approx((1, 1.5, math.pi / 2))
    assert ready.scan.points == approx(np.array([0.8, -0.3 - 2j]), abs=1e-6)


def test_scans_do_not_pile_up():
    synchronizer = Synchronizer()
    for number in range(1000):
        synchronizer.add_scan(scan(1 + number))
    assert [each[:20] for each in taken(synchronizer)] == ["no odometry has come"] * 800


def test_a_frozen_scan_with_new_stamps_is_refused_once_the_robot_has_moved():
    synchronizer = with_odometry((10, 0, 0, 0), (11, 0.5, 0, 0))
    for seconds in 10, 10.3, 10.6:
        synchronizer.add_scan(scan_message(seconds, [1, 2], [0, 1], "base_link"))
    assert ["frozen" in each for each in taken(synchronizer)] == [False, False, True]


def test_odometry_that_is_no_pose():
    with pytest.raises(BadReading, match="not finite"):
        with_odometry((10, math.nan, 0, 0))


def test_beams_at_the_maximum_or_too_close_are_left_out():
    synchronizer = with_odometry((10, 0, 0, 0))
    ranges = [50, 49.9, 0.03, 0.03, 0.03, -np.inf, 0, 1]  # the limits are 0.05 and 50
    synchronizer.add_scan(scan_message(10, ranges, np.arange(8) / 10, "base_link"))
    [ready] = synchronizer.take()
    assert abs(ready.scan.points) == approx([49.9, 1])


def test_a_frozen_laser_is_refused_beside_one_that_works():
    synchronizer = with_odometry((10, 0, 0, 0), (11, 0.5, 0, 0))
    synchronizer.mountings.add(static_message(Link(child="rear")))
    for seconds in 10, 10.6:
        synchronizer.add_scan(scan(seconds))
        synchronizer.add_scan(scan_message(seconds, [1, 2], [0, 1], "rear"))
    assert ["frozen" in each for each in taken(synchronizer)] == [False, False, False, True]


def test_odometry_on_tf_is_the_link_that_leads_to_the_laser():
    synchronizer = Synchronizer(odom_frame="wheels")
    links = (
        Link(Pose(9, 9), parent="map", child="wheels"),
        Link(Pose(5, 5), parent="wheels", child="dock"),
        Link(Pose(1, 2, 3), parent="/wheels", child="chassis"),
        Link(parent="chassis"),
    )
    synchronizer.add_scan(scan(10, "laser"))
    synchronizer.add_mountings_on_tf(message := static_message(*links, seconds=10))
    odometry = synchronizer.odometry_on_tf(message)
    assert odometry.child == "chassis" and odometry.pose == approx((1, 2, 3))
