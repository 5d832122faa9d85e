"""Point clouds, and boxes on clouds and scans."""

from dataclasses import replace
from math import inf, nan, pi
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx
from scipy.spatial.transform import Rotation
from support.bag_writer import cloud, header, make, scan
from support.reading import noting, read, reader

from bayes_filter.errors import BadReading, ModelError
from bayes_filter.messages.frames import Mountings

AHEAD = {"x": (0, 1), "y": (-0.5, 0.5)}
ONE = cloud([[0.5, 0, 0]])


def mounted(turn, shift):
    shift = make("geometry_msgs/Vector3", *map(float, shift))
    pose = make("geometry_msgs/Transform", shift, make("geometry_msgs/Quaternion", *turn.as_quat()))
    link = make("geometry_msgs/TransformStamped", header(frame="base_link"), "lidar", pose)
    mountings = Mountings()
    mountings.add(SimpleNamespace(transforms=[link]))
    return {"frame": "base_link", "mountings": mountings}


def random_points(random):
    """In any order, types, byte order and padding, with some that are invalid."""
    order, names = random.choice(["<", ">"]), random.permutation([*"xyz", "intensity", "ring"])
    kinds = dict.fromkeys("xyz", ("f4", "f4", "f4", "f8", "i2", "i1", "i4")) | {
        "intensity": ["f4", "u1", "u2", "u4"],
        "ring": ["u1", "u2"],
    }
    formats = [np.dtype(order + random.choice(kinds[name])) for name in names]
    ends = np.cumsum([each.itemsize + random.integers(4) for each in formats]).tolist()
    offsets = [end - each.itemsize for end, each in zip(ends, formats, strict=True)]
    layout = {"names": names.tolist(), "formats": formats, "offsets": offsets}
    shape = random.choice([1, 7, 40]), random.choice([9, 500])
    points = np.zeros(shape, np.dtype(layout | {"itemsize": ends[-1] + int(random.integers(5))}))
    is_zero = random.random(shape) < 0.1
    for axis in "xyz":
        points[axis] = np.where(is_zero, 0, random.normal(0, 2, shape))
        if points.dtype[axis].kind == "f":
            points[axis][random.random(shape) < 0.05] = random.choice([nan, inf, -inf])
    points["intensity"], points["ring"] = random.integers([[[200]], [[4]]], size=(2, *shape))
    return points


@pytest.mark.parametrize("seed", range(60))
def test_random_layouts_agree_with_numpy_and_scipy(seed):
    random = np.random.default_rng(seed)
    points = random_points(random)
    message = cloud(points, "lidar", row_padding=int(random.choice([0, 0, 3])))
    angles = random.choice([0, 0, pi / 2, *random.uniform(-pi, pi, 2)], 3)
    turn, shift = Rotation.from_euler("xyz", angles), random.normal(size=3)
    lows = random.uniform(-3, 0, 3)
    box = {
        axis: (low, low + random.choice([0.5, 4, inf]))
        for axis, low in zip("xyz", lows, strict=True)
        if random.random() < 0.7
    }

    own = np.column_stack([points[axis].ravel().astype(float) for axis in "xyz"])
    valid = np.isfinite(own).all(axis=1) & own.any(axis=1)
    moved = dict(zip("xyz", (turn.apply(own[valid]) + shift).T, strict=True))
    inside = np.ones(valid.sum(), bool)
    for axis, (low, high) in box.items():
        inside &= (low <= moved[axis]) & (moved[axis] <= high)
    kept = points.ravel()[valid][inside]

    options = {"box": box or None, **mounted(turn, shift)}
    assert read(message, "x", reduce="count", **options) == len(kept)
    assert read(message, "sum(intensity * z)", **options) == approx(
        (kept["intensity"] * moved["z"][inside]).sum()
    )
    on_rings = read(message, "y", vector=True, where={"ring": ["1", "3"]}, **options)
    assert (on_rings or []) == approx(moved["y"][inside][kept["ring"] % 2 == 1])


def test_a_box_with_no_frame_on_a_turned_lidar_draws_a_warning():
    heard, backwards = [], mounted(Rotation.from_euler("z", pi), [0, 0, 0])["mountings"]
    message = cloud([[0.5, 0, 0]], "lidar")
    assert read(message, "count(x)", box=AHEAD, mountings=backwards, warn=noting(heard)) == 1
    assert "add 'frame: base_link'" in heard[0]


def test_a_box_includes_its_edges():
    edges = cloud([[1, 0.5, 9], [0, -0.5, 0], [1.0005, 0, 0], [0.5, -0.5005, 0]])
    assert read(edges, "count(x)", box=AHEAD) == 2


def test_a_box_that_holds_nothing_is_empty():
    far = cloud([[nan] * 3] * 999 + [[5, 0, 0]] + [[0] * 3] * 1000)
    assert read(far, "x", reduce="count", box=AHEAD, empty=7) == 0
    assert read(far, "min(x)", box=AHEAD, empty=inf) == inf
    assert read(far, "min(x)", box=AHEAD) is None


@pytest.mark.parametrize("points", [[], [[0, 0, 0]], [[nan, 1, 1], [1, inf, 1], [0, 0, 0]]])
@pytest.mark.parametrize("box", [AHEAD, None])
def test_a_cloud_with_no_valid_point_is_blind_whatever_empty_says(points, box):
    for field in "count(x)", "min(z)":
        with pytest.raises(BadReading, match="blind"):
            read(cloud(points), field, box=box, empty=0)


def with_z(**changes):
    return replace(ONE, fields=[*ONE.fields[:2], replace(ONE.fields[2], **changes)])


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (replace(ONE, data=ONE.data[:-1]), "do not add up"),
        (replace(ONE, height=2**32 - 1), "do not add up"),
        (replace(ONE, width=2), "do not add up"),
        (replace(ONE, point_step=8), "'z' ends past"),
        (replace(ONE, point_step=0, width=2**32 - 1), "blind"),
        (with_z(offset=9), "'z' ends past"),
        (with_z(datatype=0), "unknown datatype 0"),
        (with_z(count=3), "several numbers"),
        (with_z(name="Z"), "no 'z'; it has: x, y, Z"),
        (replace(ONE, header=header(frame="lidar")), "no transform from 'base_link' to 'lidar'"),
    ],
)
def test_a_cloud_that_cannot_be_read_is_set_aside(message, cause):
    with pytest.raises(BadReading, match=cause):
        read(message, "count(x)", box=AHEAD, frame="base_link", empty=0)


def test_a_cloud_needs_only_the_fields_that_are_read():
    flat = cloud(np.array([(3, 4), (0, 0)], [("x", "f4"), ("y", "f4")]))
    assert read(flat, "min(norm(x, y))") == 5
    with pytest.raises(BadReading, match="no 'z'"):
        read(flat, "max(z)")
    assert read(cloud(np.array([(2,), (0,)], [("range", "f4")])), "mean(range)") == 1
    assert read(flat, "width") == 2


def test_each_message_is_read_afresh():
    nearest = reader(ONE, "min(x + y)")
    assert [nearest(cloud([[x, 1, 0]])) for x in (1, 2)] == [2, 3]


def test_a_box_on_a_scan_holds_where_its_beams_end():
    beams = replace(scan([2, 0.8, inf, nan, 0.5], 0, pi / 4), header=header(frame="lidar"))
    upside_down = mounted(Rotation.from_euler("x", pi), [0, 0, 0.3])
    right = {"box": {"y": (-1, -0.1), "z": (0.2, 0.4)}, **upside_down}
    assert read(beams, "count(x)", **right) == read(beams, "count(ranges)", **right) == 1
    assert read(beams, "min(y)", **right) == approx(-0.8 / 2**0.5)
    assert read(beams, "max(ranges)", **right) == approx(0.8)
    assert read(beams, "count(x)", box={"x": (-9, 9)}, sector=(0.1, 4)) == 2
    assert read(beams, "min(ranges)", box={"x": (3, 9)}, empty=inf) == inf
    assert read(scan([inf] * 3), "count(x)", box=AHEAD) == 0


def test_a_beam_that_is_too_close_is_a_point_at_the_minimum():
    for ranges in [0.05] * 3, [-inf] * 3:
        assert read(scan(ranges), "count(x)", box={"x": (0.09, 0.11)}) == 3
    with pytest.raises(BadReading, match="no return"):
        read(scan([nan, 0]), "count(x)", box=AHEAD)
    with pytest.raises(BadReading, match="below"):
        read(scan([nan, 0.05]), "count(x)", box=AHEAD, empty=0)


@pytest.mark.parametrize(
    ("message", "field", "options", "cause"),
    [
        (ONE, "width", {"box": AHEAD}, "'box' needs the points"),
        (ONE, "max(intensity)", {"frame": "base_link"}, "'frame' needs"),
        (ONE, "min(x)", {"sector": (0, 1)}, "'sector' needs"),
        (scan([1]), "ranges[0]", {"box": AHEAD}, "'box' needs"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(message, field, options, cause):
    with pytest.raises(ModelError, match=cause):
        read(message, field, **options)
