"""Signals and values in the live node's ~/classify."""

from math import nan

import pytest
from pytest import approx

Classify = pytest.importorskip(
    "bayes_filter.srv", reason="needs ROS 2, and the package built"
).Classify

MODEL = """
states: [a, b]
transition: identity
sensors:
  root: {value: sqrt(gap), bins: [1], likelihood: [[0.2, 0.8], [0.9, 0.1]]}
  bump: {values: [true, false], likelihood: [[0.6, 0.4], [0.3, 0.7]]}
  past: {value: "mean(last(speed, 5))", bins: [1], likelihood: [[0.9, 0.1], [0.1, 0.9]]}
signals:
  asked:
  gap: {value: asked - speed}
  speed:
"""


def test_it_takes_the_signals_and_then_the_plain_sensors(robot, write):
    robot.start(write("model.yaml", MODEL))
    for request, weights, ignored in [
        ({"features": [5.0, 1.0, 1.0]}, (0.8 * 0.6, 0.1 * 0.3), []),
        ({"values": ["1.5", "1", "false"]}, (0.2 * 0.4, 0.9 * 0.7), []),
        ({"features": [5.0, nan, 1.0]}, (0.6, 0.3), []),
        ({"features": [0.0, 1.0, 1.0]}, (0.6, 0.3), ["root"]),
        ({"values": ["fast", "1", "true"]}, (0.6, 0.3), ["asked"]),
        ({"features": [1.0, 5.0], "names": ["speed", "asked"]}, (0.8, 0.1), []),
        ({"features": [4.0], "names": ["gap"]}, (0.8, 0.1), []),
    ]:
        answer = robot.call("classify", Classify, **request)
        assert (answer.success, answer.ignored) == (True, ignored)
        assert answer.probabilities[0] == approx(weights[0] / sum(weights))
    assert "(asked, speed, bump)" in robot.call("classify", Classify, features=[1.0]).message
