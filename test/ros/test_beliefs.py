"""A belief that is put together from bytes is the one that ROS would have serialized."""

import numpy as np
import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
from bayes_filter.msg import Belief
from rclpy.serialization import deserialize_message
from scipy.stats import entropy

from bayes_filter.names import names
from bayes_filter.ros.filter.messages import BeliefMessage


@pytest.mark.parametrize("states", [["a"], ["on", "müde", "x" * 13], 7, 1001])
@pytest.mark.parametrize("frame", ["", "map", "base_link"])
def test_ros_reads_back_every_field(states, frame):
    states, random = names(states), np.random.default_rng(0)
    beliefs = BeliefMessage(states, frame)
    for seconds in range(20):
        given = random.dirichlet(np.ones(len(states)))
        message = deserialize_message(beliefs.serialized(given, seconds * 10**9 + 7), Belief)
        stamp = message.header.stamp
        assert (stamp.sec, stamp.nanosec, message.header.frame_id) == (seconds, 7, frame)
        assert message.states == (list(states) if len(states) <= 1000 else [])
        assert list(message.probabilities) == given.tolist()
        assert message.most_likely == states[given.argmax()]
        assert message.entropy == pytest.approx(entropy(given, base=2))
