"""Point clouds and depth images, against the live node."""

import re
import time

import numpy as np
import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Bool
from support import CONFIG
from support.bag_writer import cloud, image, serialized
from support.live import LATCHED, counts
from support.slow_node import start_slow

STOP = "bayes_filter/decisions/stop"
FAR_POINTS = np.random.default_rng(0).uniform(2, 9, (130_000, 3)).astype("f4")


def scene(is_blocked):
    points = FAR_POINTS.copy()
    points[: 100 * is_blocked] = 0.6, 0.0, 0.5
    return serialized(cloud(points, seconds=time.time()))


def depth(is_blocked):
    pixels = np.full((480, 640), 3000, "<u2")
    pixels[230 : 230 + 20 * is_blocked, 300:340] = 500
    return serialized(image(pixels, "16UC1", time.time()))


@pytest.mark.parametrize(
    ("model", "topic", "message_type", "make"),
    [
        ("obstacle_cloud.yaml", "points", PointCloud2, scene),
        ("obstacle_depth.yaml", "depth/image_rect", Image, depth),
    ],
    ids=["cloud", "depth"],
)
def test_the_examples_stop_for_an_obstacle(robot, model, topic, message_type, make):
    robot.start(CONFIG / model)
    stops, sensor = robot.listen(STOP, Bool, LATCHED), robot.publisher(topic, message_type, 5)
    for is_blocked in False, True, False:
        for _ in range(4):
            blocked, _ = robot.step(sensor, make(is_blocked))
        assert (blocked > 0.5) == is_blocked
        robot.until(
            lambda wanted=is_blocked: stops[-1].data == wanted,
            lambda wanted=is_blocked: sensor.publish(make(wanted)),
        )


def test_a_node_that_is_behind_on_clouds_drops_the_old_ones_and_decides_on_fresh_ones(robot, write):
    """It reads one cloud in three, so with no drops the delay would grow for ever."""
    text = (CONFIG / "obstacle_cloud.yaml").read_text().replace("timeout: 1.0", "timeout: 2.0")
    start_slow(robot, write("model.yaml", text), seconds=0.15)
    stops, statuses = robot.listen(STOP, Bool, LATCHED), robot.diagnostics()
    lidar, is_blocked = robot.publisher("points", PointCloud2, 5), False
    robot.every(0.05, lambda: lidar.publish(scene(is_blocked)))
    robot.until(lambda: "fallen behind" in statuses["lidar"].message and not stops[-1].data)
    # To read these too would have taken 6 s.
    robot.until(lambda: int(counts(statuses["lidar"])["lost"]) > 40)

    is_blocked, appeared = True, time.time()
    robot.until(lambda: stops[-1].data)
    lines = robot.until(lambda: re.findall(r"stop is true at (\S+): lidar \+", robot.process.log))
    assert float(lines[0]) - appeared < 2.0
