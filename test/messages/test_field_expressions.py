"""Expressions over one message."""

from dataclasses import replace
from math import inf, nan, pi

import numpy as np
import pytest
from pytest import approx
from scipy.spatial.transform import Rotation
from scipy.stats import linregress
from support.bag_writer import detections, header, make, scan
from support.reading import DESCRIBE, read

from bayes_filter.errors import BadReading, ModelError
from bayes_filter.messages.fields import element_source, has_elements
from bayes_filter.messages.source import Source

SCORES = "detections[*].results[*].hypothesis.score"
FRAME = detections({"person": 0.4, "dog": 0.9}, {}, {"person": 0.7})


def array(values, kind="Float64"):
    layout = make("std_msgs/MultiArrayLayout", [], 0)
    return make(f"std_msgs/{kind}MultiArray", layout, np.array(values, kind.lower()))


def pose(position=(0, 0, 0), quaternion=(0, 0, 0, 1)):
    point = make("geometry_msgs/Point", *map(float, position))
    turn = make("geometry_msgs/Quaternion", *map(float, quaternion))
    return make("geometry_msgs/Pose", point, turn)


def poses(*each):
    return make("geometry_msgs/PoseArray", header(), list(each))


def joints(position, velocity):
    arrays = [np.array(values, float) for values in (position, velocity, [])]
    return make("sensor_msgs/JointState", header(), list("abc"), *arrays)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("min(data)", np.nanmin),
        ("max(data)", np.nanmax),
        ("mean(data)", np.nanmean),
        ("median(data)", np.nanmedian),
        ("std(data)", np.nanstd),
        ("sum(data)", np.nansum),
        ("rms(data)", lambda x: np.nanmean(x**2) ** 0.5),
        ("norm(data)", lambda x: np.linalg.norm(x[x == x])),
        ("slope(data)", lambda x: linregress(np.flatnonzero(x == x), x[x == x]).slope),
        ("count(data)", lambda x: np.count_nonzero(x[x == x])),
        ("count(not -1 < data < 1)", lambda x: (abs(x) >= 1).sum()),
        ("max(abs(data[1:] - data[:-1]))", lambda x: np.nanmax(abs(np.diff(x)))),
        ("mean(data[::2]) - data[-1]", lambda x: np.nanmean(x[::2]) - x[-1]),
        ("sum(max(data, 0))", lambda x: x[x > 0].sum()),
        ("(data - mean(data))[1]", lambda x: x[1] - np.nanmean(x)),
    ],
)
def test_functions_agree_with_numpy_and_scipy(text, expected):
    random = np.random.default_rng(0)
    for count in 5, 6, 300:
        x = random.normal(size=count).round(1)
        assert read(array(x), text) == approx(expected(x))
        x[[0, 3]] = nan
        assert read(array(x), text) == approx(expected(x))


def test_open_space_on_one_side_hides_nothing_on_the_other():
    nearest = "min(min(ranges[:2]), min(ranges[2:]))"
    for ranges in [nan, 0, 0.5, 3], [0.5, 3, nan, 0]:
        assert read(scan(ranges), nearest) == read(scan(ranges), nearest, empty=inf) == 0.5
        with pytest.raises(BadReading, match="does not apply"):
            read(scan(ranges), "min(ranges[:2]) < 1 or min(ranges[2:]) < 1", empty=0)
    assert read(scan([nan] * 4), nearest, empty=inf) == inf
    assert read(scan([nan] * 4), "max(min(ranges), range_min)", empty=inf) == inf
    with pytest.raises(BadReading, match="below"):
        read(scan([nan, nan, 0.01, nan]), nearest, empty=inf)


def test_angles_agree_with_scipy():
    for quaternion in np.random.default_rng(0).normal(size=(50, 4)):
        message = pose(quaternion=quaternion)
        angles = [read(message, f"{name}(orientation)") for name in ("roll", "pitch", "yaw")]
        assert angles == approx(Rotation.from_quat(quaternion).as_euler("xyz"))
    assert read(pose(quaternion=(0, 1, 0, 1)), "pitch(orientation)") == approx(pi / 2)
    with pytest.raises(BadReading, match="not a number"):
        read(pose(quaternion=(0, 0, 0, 0)), "roll(orientation)")


@pytest.mark.parametrize(
    ("message", "text", "options", "reading"),
    [
        (pose((2, 3, 6)), "norm(position)", {}, 7),
        (pose((3, 4, 6)), "norm(position.x, position.y)", {}, 5),
        (poses(pose((2, 3, 6)), pose((0, 1, 0))), "count(norm(poses[*].position) < 2)", {}, 1),
        (poses(pose((2, 3, 6)), pose((0, 1, 0))), "norm(poses[0].position)", {}, 7),
        (poses(pose(), pose()), "count(poses)", {}, 2),
        (poses(), "min(norm(poses[*].position))", {"empty": inf}, inf),
        (poses(), "min(norm(poses[*].position))", {}, None),
        (poses(), "count(poses[*].position.x > 1)", {"empty": 7}, 0),
        (FRAME, f"count({SCORES} > 0.5)", {"where": {"class_id": "person"}}, 1),
        (FRAME, f"count({SCORES}) / count(detections)", {"where": {"class_id": "dog"}}, 1 / 3),
        (joints([1, 2, 3], [4, 5, 7]), "abs(position - velocity)", {"where": {"name": "c"}}, 4),
        (array([1, -5, 2]), "abs(data)", {"reduce": "max"}, 5),
        (array([1, -5, 2]), "data > 0", {"reduce": "count"}, 2),
        (array([1, 3]), "data / sum(data)", {"vector": True}, [0.25, 0.75]),
        (array([200, 100], "UInt8"), "data[1] - data[0] + sum(data * data)", {}, 49900),
        (array([0.1] * 3), "std(data) + mean(data)", {}, 0.1),
        (scan([0.3, 0.4, nan, 0, 0.05, inf, -inf, 2]), "count(ranges < 0.5)", {}, 3),
        (scan([2, inf, 11]), "count(ranges < range_max + 1)", {"clip": True}, 1),
        (scan([2, inf, nan]), "count(ranges)", {}, 1),
        (scan([2, inf, nan]), "mean(ranges) + std(ranges)", {}, 10),
        (scan([inf, inf]), "std(ranges)", {}, 0),
        (scan([inf, inf]), "min(ranges) - 1", {"clip": True}, 9),
        (scan([2, 1]), "min(abs(ranges - 2))", {}, 0),
        (scan([1, 1, 1, 1]), "count(ranges < 2)", {"sector": (0, 0.2), "reduce": "min"}, 3),
        (scan([nan, nan]), "count(ranges < 0.5)", {"empty": 0}, 0),
        (
            replace(scan([3, 2, 1]), intensities=np.array([9.0, 0, 9])),
            "count(ranges < 5 and intensities > 1)",
            {"sector": (0, 0.1)},
            1,
        ),
    ],
)
def test_readings(message, text, options, reading):
    assert read(message, text, **options) == reading


@pytest.mark.parametrize(
    ("message", "text", "cause"),
    [
        (scan([nan, nan]), "count(ranges < 0.5)", "no return"),
        (array([nan, nan]), "count(data > 0)", "NaN"),
        (pose((1, nan, 0)), "norm(position) > 1", "NaN"),
        (array([inf, -inf]), "mean(data)", "not a number"),
        (array([-1]), "sum(sqrt(data))", "none of the values"),
        (array([1]), "std(data)", "two values"),
        (array([1]), "abs(data)[3]", "no value at"),
        (joints([1, 2, 3], [4]), "max(position - velocity)", "different lengths"),
        (array([0] * 200_000), "+".join(["max(data*1*1*1)"] * 40), "limit"),
    ],
)
def test_a_message_that_gives_no_number_is_set_aside(message, text, cause):
    with pytest.raises(BadReading, match=cause):
        read(message, text)


@pytest.mark.parametrize(
    ("message", "text", "options", "cause"),
    [
        (pose(), "norm(positon)", {}, "did you mean 'position'"),
        (pose(), "nrom(position)", {}, "did you mean 'norm'"),
        (pose(), "yaw(position)", {}, "x, y, z, w"),
        (pose(), "norm(orientation)", {}, "x, y, z,"),
        (pose(), "abs(position)", {}, "go on to one of: x, y, z"),
        (pose(), "mean(position.x)", {}, "need an array"),
        (pose(), "mean(last(position.x, 5))", {}, "'value'"),
        (pose(), "1 + 1", {}, "names no field"),
        (pose(), "abs(position.x)", {"where": {"nothing": "1"}}, "unknown field"),
        (FRAME, "header.frame_id == 1", {}, "'where'"),
        (FRAME, f"2 * {SCORES}", {"key": "class_id"}, "plain path"),
        (scan([1]), "ranges * 2", {}, "several values"),
        (scan([1]), "ranges < 1", {"sector": (0, 1), "reduce": "min"}, "each beam"),
        (scan([1]), "2 * ranges[0]", {"sector": (0, 1)}, "whole 'ranges'"),
    ],
)
def test_a_wrong_expression_is_explained(message, text, options, cause):
    with pytest.raises(ModelError, match=cause):
        read(message, text, **options)


@pytest.mark.parametrize(
    ("message", "text", "second"),
    [
        (array([1, 2]), "data", "data[1]"),
        (poses(pose(), pose((3, 4, 0))), "poses[*].position.x", "poses[1].position.x"),
        (array([1, 2, 3]), "data[1:]", "(data[1:])[1]"),
        (array([1, 2]), "2 * data", "(2 * data)[1]"),
        (array([1, 2]), "data[0]", None),
        (array([1, 2]), "mean(data)", None),
        (joints([], []), "name", None),
    ],
)
def test_a_field_with_several_numbers_splits_into_elements(message, text, second):
    source = Source("t", path=text)
    assert has_elements(source, message.__msgtype__, DESCRIBE) == bool(second)
    if second:
        assert element_source(source, 1) == Source("t", path=second)
        assert read(message, second) == read(message, text, vector=True)[1]


def test_an_array_that_a_driver_leaves_empty_has_no_norm():
    none = np.empty(0)
    joints = make("sensor_msgs/JointState", header(), ["elbow"], np.ones(1), none, none)
    assert read(joints, "norm(effort)") is None
    assert read(joints, "norm(effort)", empty=5) == 5
