"""The obstacle examples on bags: `stop` is false only while the sensor sees a clear way."""

from dataclasses import replace
from math import nan, tau

import numpy as np
import pytest
from support import CONFIG
from support.bag_writer import backwards, cloud, header, image, scan, write_bag

SCENES = ["clear"] * 20 + ["blocked"] * 20 + ["clear"] * 20 + ["too close"] * 20


def laser(scene, seconds):
    """It faces backwards. A few beams still pass an obstacle that is under its range_min."""
    ranges = np.full(360, 5.0)
    ranges[168:193] = {"clear": 5, "blocked": 0.3, "too close": 0.10}[scene]
    return replace(scan(ranges, 0, tau / 360), header=header(seconds, "sensor"), range_min=0.12)


def lidar(scene, seconds):
    x = {"clear": 0.5, "blocked": -0.5, "too close": nan}[scene]
    return cloud([[x, y, 0.3] for y in np.linspace(-0.2, 0.2, 30)], "sensor", seconds)


def camera(scene, seconds):
    pixels = np.full((290, 370), 3000, "u2")
    pixels[210:270, 290:350] = {"clear": 2000, "blocked": 700, "too close": 0}[scene]
    return image(pixels, "16UC1", seconds)


@pytest.mark.parametrize(
    ("model", "topic", "sense", "warning"),
    [
        ("obstacle", "/scan", laser, "from -0.21 to 0.21 rad"),
        ("obstacle_cloud", "/points", lidar, "blind"),
        ("obstacle_depth", "/depth/image_rect", camera, "no valid depth"),
    ],
)
def test_stop_follows_the_scene(cli, tmp_path, model, topic, sense, warning):
    messages = [(topic, 1 + n / 10, sense(scene, 1 + n / 10)) for n, scene in enumerate(SCENES)]
    bag = write_bag(tmp_path / "bag", [("/tf_static", 1, backwards("sensor")), *messages])
    outcome = cli("replay", CONFIG / f"{model}.yaml", bag)
    stop = outcome.column("stop")
    assert set(stop[10:20] + stop[50:60]) == {"false"}
    assert set(stop[25:40] + stop[72:]) == {"true"}
    assert outcome.err.count(warning) == 1
