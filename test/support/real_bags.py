"""Models for the public bags, and their beliefs worked out with rosbags and numpy alone."""

import numpy as np
import pytest

from support import BAGS
from support.oracles import forward

FIRST_BEAM = """
states: [blocked, clear]
transition: [[0.95, 0.05], [0.05, 0.95]]
sensors:
  laser:
    topic: scan
    type: sensor_msgs/msg/LaserScan
    field: ranges[0]
    bins: [1.0]
    likelihood: [[0.8, 0.2], [0.1, 0.9]]
"""

# Slow and weak, so that the last belief still depends on every reading.
T, TABLE = [[0.9999, 0.0001], [0.0003, 0.9997]], np.array([[0.503, 0.497], [0.5, 0.5]])
PERIOD = 100_000_000
PAIRS = {
    "webots_range": {
        "/left_sensor": ("Range", "range", 0.14, lambda message: message.range),
        "/right_sensor": ("Range", "range", 0.14, lambda message: message.range),
    },
    "turtlebot3_gazebo": {
        "/scan": ("LaserScan", "ranges[0]", 1.0, lambda message: message.ranges[0]),
        "/imu": ("Imu", "angular_velocity.z", 0.0, lambda message: message.angular_velocity.z),
    },
}


def two_sensor_model(bag):
    sensors = "".join(
        f"  {topic[1:]}: {{topic: {topic[1:]}, type: sensor_msgs/{kind}, field: '{field}', "
        f"bins: [{edge}], likelihood: {TABLE.tolist()}}}\n"
        for topic, (kind, field, edge, _) in PAIRS[bag].items()
    )
    return f"states: [a, b]\nperiod: 0.1\ntransition: {T}\nsensors:\n{sensors}"


def two_sensor_beliefs(bag):
    """Each step's end -> its belief."""
    pytest.importorskip("rosbags")
    from rosbags.rosbag2 import Reader
    from rosbags.typesys import Stores, get_typestore

    store, likelihoods = get_typestore(Stores.ROS2_HUMBLE), {}
    with Reader(BAGS / bag) as reader:
        wanted = [each for each in reader.connections if each.topic in PAIRS[bag]]
        for connection, _, data in reader.messages(wanted):
            message = store.deserialize_cdr(data, connection.msgtype)
            *_, edge, get = PAIRS[bag][connection.topic]
            step = (message.header.stamp.sec * 10**9 + message.header.stamp.nanosec) // PERIOD
            likelihoods[step] = likelihoods.get(step, 1) * TABLE[:, int(get(message) >= edge)]
    steps = range(min(likelihoods), max(likelihoods) + 1)
    beliefs = forward([0.5, 0.5], T, [likelihoods.get(step, 1) for step in steps])
    return {(step + 1) * PERIOD: belief for step, belief in zip(steps, beliefs, strict=True)}
