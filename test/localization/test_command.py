"""`bayes-filter localize`."""

import numpy as np
import pytest
from support.bag_writer import write_bag
from support.drives import START, Link, drive, on_tf, scan_message, static_message
from support.floors import FLAT, TOUR, Floor, is_found, save_map

from bayes_filter.localization import Pose

POSES = TOUR[10:20]


@pytest.fixture
def localize(cli, tmp_path):
    def localize(messages, *options, origin=(0, 0, 0), floor=FLAT):
        bag = write_bag(tmp_path / "bag", messages)
        return cli("localize", save_map(floor.map(origin), tmp_path), bag, *options)

    return localize


def all_found(outcome, truths):
    poses = zip(*map(outcome.numbers, ("x", "y", "yaw")), strict=True)
    return all(is_found(*pair, 0.05, 1) for pair in zip(poses, truths, strict=True))


def without(topic, messages):
    return [each for each in messages if each[0] != topic]


@pytest.mark.parametrize("upside_down", [False, True])
def test_a_row_for_each_scan_and_a_plot(localize, tmp_path, upside_down):
    laser, origin = Link(Pose(0.3, -0.1, 2.0), upside_down), Pose(-3, 4)
    outcome = localize(drive(POSES, laser), "--plot", tmp_path / "path.png", origin=origin)
    assert outcome.out.startswith("time,x,y,yaw,confidence,localized\n1700000000.0,")
    assert all_found(outcome, map(origin.then, POSES)) and not outcome.err
    assert set(outcome.column("localized")) == {"true"}
    assert (tmp_path / "path.png").stat().st_size > 10_000


def test_other_topics_and_a_laser_given_by_hand(localize):
    messages = without("/tf_static", drive(POSES, Link(Pose(0.3, -0.1, 2.0))))
    renamed = [(f"/robot{topic}", *rest) for topic, *rest in messages]
    remap = "--remap", "scan:=/robot/scan", "--remap", "/odom:=robot/odom"
    assert all_found(localize(renamed, *remap, "--laser", 0.3, -0.1, 2), POSES)


def test_a_laser_given_as_upside_down(localize):
    messages = without("/tf_static", drive(POSES, Link(Pose(0.3, -0.1, 2.0), upside_down=True)))
    assert all_found(localize(messages, "--laser", 0.3, -0.1, 2, "--upside-down"), POSES)


@pytest.mark.parametrize(("odometry", "mounting"), [(True, False), (False, True), (True, True)])
def test_odometry_and_the_mounting_from_tf(localize, odometry, mounting):
    messages = drive(POSES, Link(Pose(0.3, -0.1, 2.0)))
    outcome = localize(on_tf(messages, odometry=odometry, mounting=mounting))
    assert all_found(outcome, POSES) and not outcome.err


def two_lasers():
    """They take turns on one topic."""
    front, rear = Link(Pose(0.4)), Link(Pose(-0.4, 0, np.pi), child="rear")
    yield "/tf_static", START - 1, static_message(front, rear)
    pairs = zip(drive(POSES, front), drive(POSES, rear), strict=True)
    for first, second in list(pairs)[1:]:
        if first[0] == "/scan" and first[1] % 1:
            second[2].header.frame_id = "rear"
            yield second
        else:
            yield first


def test_two_lasers_on_one_topic(localize):
    outcome = localize(two_lasers())
    assert all_found(outcome, POSES) and set(outcome.column("localized")) == {"true"}


def test_one_mounting_by_hand_is_refused_for_two_lasers(localize):
    outcome = localize(two_lasers(), "--laser", 0.4, 0, 0)
    assert outcome.status == 2 and "two lasers, 'laser' and 'rear'" in outcome.err


def test_a_wrong_mounting_is_named(localize):
    outcome = localize(drive(POSES, Link(Pose(yaw=np.pi / 2))), "--laser", 0, 0, 0)
    assert set(outcome.column("localized")[4:]) == {"false"}
    assert "as if the laser were turned by about 90°" in outcome.err


def test_an_initial_pose_picks_one_of_two_like_flats(localize):
    both = Floor([*FLAT.walls, *FLAT.moved(Pose(20)).walls])
    there = [Pose(20).then(pose) for pose in POSES]
    outcome = localize(drive(POSES), "--initial-pose", *there[0], floor=both)
    assert all_found(outcome, there) and set(outcome.column("localized")) == {"true"}


def test_a_maps_yaw_is_ignored_with_a_warning(localize):
    outcome = localize(drive(POSES), origin=(0, 0, 0.5))
    assert all_found(outcome, POSES) and "yaw of the map's origin, 0.5, is ignored" in outcome.err


def test_the_plot_does_not_replace_the_maps_image(localize, tmp_path):
    outcome = localize(drive(POSES), "--plot", tmp_path / "map.pgm")
    assert outcome.status == 2 and "map.pgm is an input" in outcome.err


def test_a_recording_of_a_bag_that_looped(localize):
    again = [(topic, seconds + 20, message) for topic, seconds, message in drive(TOUR[:3])]
    assert all_found(localize([*drive(POSES), *again]), POSES + TOUR[:3])


def test_a_scan_that_cannot_be_used_keeps_its_row(localize):
    blind = "/scan", START + 4.6, scan_message(START + 4.6, np.full(181, np.nan))
    late = "/scan", START + 9, scan_message(START + 9, np.ones(181))
    outcome = localize([*drive(POSES), blind, late])
    assert outcome.column("localized") == ["true"] * 10 + ["false"] * 2
    assert outcome.column("x")[-2:] == ["", ""]
    assert "1 scan(s) set aside: the scan shows too little" in outcome.err
    assert "1 scan(s) set aside: no odometry" in outcome.err


@pytest.mark.parametrize(
    ("missing", "options", "problem"),
    [
        ("/odom", [], "unknown topic 'odom'"),
        ("/tf_static", [], "no transform from 'base_link' to 'laser' in /tf_static or /tf"),
        ("", ["--remap", "scan:=odom"], "should hold sensor_msgs/msg/LaserScan"),
        ("", ["--remap", "laser:=scan"], "cannot remap laser"),
        ("", ["--upside-down"], "needs --laser"),
        ("", ["--initial-pose", "90", "0", "0"], "not in the map's free space"),
        ("", ["--resolution", "0"], "resolution must be from"),
    ],
)
def test_what_is_missing_is_named(localize, missing, options, problem):
    outcome = localize(without(missing, drive(POSES)), *options)
    assert outcome.status == 2 and problem in outcome.err and not outcome.out
