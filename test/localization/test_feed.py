"""Scans meet their odometry and their mounting, whatever order the messages come in."""

import math

import numpy as np
import pytest
from pytest import approx
from support.drives import Link, odometry_message, scan_message, static_message

from bayes_filter.errors import BadReading
from bayes_filter.localization import Pose
from bayes_filter.localization.feed import Feed, Sighting


def scan(seconds, frame="base_link"):
    return scan_message(seconds, [1 + seconds / 100, 2], [0, math.pi / 2], frame)


def taken(feed, **options):
    """Each scan's odometry, or its problem."""
    return [e.odometry if isinstance(e, Sighting) else str(e.problem) for e in feed.take(**options)]


def with_odometry(*poses, **options):
    feed = Feed(**options)
    for seconds, *pose in poses:
        feed.add_odometry(odometry_message(seconds, pose))
    return feed


def test_a_scan_waits_for_odometry_on_both_sides_and_the_turn_goes_the_short_way():
    feed = with_odometry((10, 0, 0, 3.0))
    feed.add_scan(scan(10.25))
    assert taken(feed) == [] and "no odometry at the scan's stamp" in str(feed.holdup())
    feed.add_odometry(odometry_message(11, (4, 8, -3.0)))
    assert taken(feed) == [approx((1, 2, 3 + (math.tau - 6) / 4))] and feed.holdup() is None


def test_no_line_is_drawn_across_a_long_gap():
    feed = with_odometry((10, 0, 0, 0), (20, 5, 0, 0))
    for seconds in 10.05, 15, 20, 20.05:
        feed.add_scan(scan(seconds))
    near, far, exact, last = taken(feed, can_wait=False)
    assert (near, exact, last) == ((0, 0, 0), (5, 0, 0), (5, 0, 0)) and "no odometry" in far


def test_a_wild_stamp_holds_nothing_up():
    feed = with_odometry((10, 0, 0, 0), (500, 9, 9, 0), (11, 1, 0, 0))
    feed.add_scan(scan(900))
    feed.add_scan(scan(10.5))
    wild, usual = taken(feed)
    assert "no odometry" in wild and usual == approx((0.5, 0, 0))


def test_without_stamps_the_newest_odometry_is_used():
    feed = with_odometry((10, 0, 0, 0), (11, 1, 0, 0))
    feed.add_scan(scan(0))
    assert taken(feed) == [(1, 0, 0)]


def test_the_robots_frame_need_not_be_the_odometrys():
    feed = with_odometry((10, 1, 1, math.pi / 2), base_frame="nose")
    feed.add_scan(scan(10, "laser"))
    assert taken(feed) == [] and "'nose' to 'laser'" in str(feed.holdup())
    feed.mountings.add(static_message(Link(Pose(0.5), child="nose"), Link(Pose(0.2), True)))
    [sighting] = feed.take()
    assert sighting.odometry == approx((1, 1.5, math.pi / 2))
    assert sighting.scan.points == approx(np.array([[0.8, 0], [-0.3, -2]]), abs=1e-6)


def test_scans_do_not_pile_up():
    feed = Feed()
    for number in range(1000):
        feed.add_scan(scan(1 + number))
    assert taken(feed) == ["no odometry has come"] * 800


def test_a_frozen_scan_with_new_stamps_is_refused_once_the_robot_has_moved():
    feed = with_odometry((10, 0, 0, 0), (11, 0.5, 0, 0))
    for seconds in 10, 10.3, 10.6:
        feed.add_scan(scan_message(seconds, [1, 2], [0, 1], "base_link"))
    assert ["frozen" in each for each in taken(feed)] == [False, False, True]


def test_odometry_that_is_no_pose():
    with pytest.raises(BadReading, match="not finite"):
        with_odometry((10, math.nan, 0, 0))
