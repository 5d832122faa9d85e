"""A drive as ROS messages, for a bag or for the live node."""

import math
from typing import NamedTuple

import numpy as np

from bayes_filter.localization import Pose
from support.bag_writer import header, make
from support.floors import ANGLES, FLAT, odometry_of

START = 1_700_000_000  # seconds


def quaternion(yaw, upside_down=False):
    cos, sin = math.cos(yaw / 2), math.sin(yaw / 2)
    parts = (cos, sin, 0.0, 0.0) if upside_down else (0.0, 0.0, sin, cos)
    return make("geometry_msgs/Quaternion", *parts)


def odometry_message(seconds, pose, child="base_link"):
    place = make("geometry_msgs/Point", float(pose[0]), float(pose[1]), 0.0)
    whole, zero = make("geometry_msgs/Pose", place, quaternion(pose[2])), np.zeros(36)
    still = make("geometry_msgs/Twist", *[make("geometry_msgs/Vector3", 0.0, 0.0, 0.0)] * 2)
    return make(
        "nav_msgs/Odometry",
        header(seconds, "odom"),
        child,
        make("geometry_msgs/PoseWithCovariance", whole, zero),
        make("geometry_msgs/TwistWithCovariance", still, zero),
    )


def scan_message(seconds, ranges, angles=ANGLES, frame="laser"):
    spread = [float(each) for each in (angles[0], angles[-1], angles[1] - angles[0])]
    ranges, limits = np.array(ranges, np.float32), (0.05, 50.0)
    stamp = header(seconds, frame)
    return make("sensor_msgs/LaserScan", stamp, *spread, 0.0, 0.0, *limits, ranges, ranges[:0])


class Link(NamedTuple):
    pose: Pose = Pose()
    upside_down: bool = False
    parent: str = "base_link"
    child: str = "laser"


def static_message(*links, seconds=0):
    def transform(link):
        shift = make("geometry_msgs/Vector3", float(link.pose.x), float(link.pose.y), 0.2)
        both = make("geometry_msgs/Transform", shift, quaternion(link.pose.yaw, link.upside_down))
        return make(
            "geometry_msgs/TransformStamped", header(seconds, link.parent), link.child, both
        )

    return make("tf2_msgs/TFMessage", [transform(link) for link in links])


def drive(poses, laser=None):
    """(topic, seconds, message) through the flat. Odometry comes only between the scans."""
    random, laser = np.random.default_rng(0), laser or Link()
    yield "/tf_static", START - 1, static_message(laser)
    odometry = odometry_of(poses, random)
    for row, pose in enumerate(poses):
        seconds = START + row / 2
        ranges = FLAT.ranges(
            pose.then(laser.pose), random, -ANGLES if laser.upside_down else ANGLES
        )
        # The robot swings through its pose, so neither neighbour alone gives the right heading.
        before, after = (odometry[row].then(Pose(yaw=turn)) for turn in (-0.7, 1.4))
        yield "/odom", seconds - 0.1, odometry_message(seconds - 0.1, before)
        yield "/scan", seconds, scan_message(seconds, ranges)
        yield "/odom", seconds + 0.2, odometry_message(seconds + 0.2, after)


def on_tf(messages, *, odometry=False, mounting=False):
    """The same drive, with its odometry or its laser's mounting on /tf instead."""
    fixed = []
    for topic, seconds, message in messages:
        if mounting and topic == "/tf_static":
            fixed = message.transforms
            continue
        if topic == "/odom" and fixed:
            yield "/tf", seconds, make("tf2_msgs/TFMessage", fixed)
        if topic == "/odom" and odometry:
            link = Link(Pose.from_message(message.pose.pose), parent="odom", child="base_link")
            topic, message = "/tf", static_message(link, seconds=seconds)
        yield topic, seconds, message


def recorded(log, rows):
    """The same for some rows of a real log, five to a second."""
    yield "/tf_static", START - 1, static_message(Link())
    for number, row in enumerate(rows):
        seconds = START + number / 5
        yield "/odom", seconds, odometry_message(seconds, log.odometry[row])
        yield "/scan", seconds + 0.001, scan_message(seconds, log.ranges[row], log.angles)
