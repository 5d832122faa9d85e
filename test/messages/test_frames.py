"""Sectors, and scanners that are not mounted straight."""

from dataclasses import replace
from math import nan, pi, tau
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx
from scipy.spatial.transform import Rotation
from support.bag_writer import header, make, scan
from support.reading import noting, read, reader

from bayes_filter.errors import BadReading
from bayes_filter.messages.frames import Mountings
from bayes_filter.messages.ranges import scan_angles

# Beam k of eight points at 45k° in the scanner's frame, and reads k + 1.
RING = replace(scan(range(1, 9), 0, tau / 8), header=header(frame="laser"))


def link(parent, child, roll=0.0, yaw=0.0, shift=(0.0, 0.0, 0.0), quaternion=None):
    if quaternion is None:
        quaternion = Rotation.from_euler("xyz", [roll, 0, yaw]).as_quat()
    parts = make("geometry_msgs/Vector3", *shift), make("geometry_msgs/Quaternion", *quaternion)
    transform = make("geometry_msgs/Transform", *parts)
    return make("geometry_msgs/TransformStamped", header(frame=parent), child, transform)


def mounted(*links, on=None):
    mountings = on or Mountings()
    mountings.add(SimpleNamespace(transforms=links))
    return mountings


@pytest.mark.parametrize(("first", "way"), [(-pi, 1), (0, 1), (pi, -1)])
@pytest.mark.parametrize(
    ("sector", "degrees"),
    [
        ((-pi / 4, pi / 4), [315, 0, 45]),
        ((7 * pi / 4, pi / 4), [315, 0, 45]),
        ((3 * pi / 4, -3 * pi / 4), [135, 180, 225]),
        ((-pi, pi), [180, 225, 270, 315, 0, 45, 90, 135]),
    ],
)
def test_a_sector_is_the_same_wherever_the_scan_starts(first, way, sector, degrees):
    angles = [round(np.degrees(first + way * beam * tau / 8)) % 360 for beam in range(8)]
    message = scan([1 + angle / 45 for angle in angles], first, way * tau / 8)
    found = read(message, "ranges", sector=sector, vector=True)
    assert found == approx([1 + angle / 45 for angle in degrees])


@pytest.mark.parametrize(
    ("roll", "yaw", "front_and_left"),
    [(0, 0, [1, 2, 3]), (0, pi, [5, 6, 7]), (0, pi / 2, [7, 8, 1]), (pi, pi / 2, [3, 2, 1])],
)
def test_frame_turns_a_sector(roll, yaw, front_and_left):
    mountings = mounted(link("base_link", "laser", roll, yaw))
    options = {"sector": (0, pi / 2), "frame": "base_link", "vector": True}
    assert read(RING, "ranges", mountings=mountings, **options) == front_and_left


def test_a_scan_is_no_reading_until_its_mounting_is_known():
    mountings = Mountings()
    options = {"sector": (-0.1, 0.1), "reduce": "min", "empty": 99, "mountings": mountings}
    assert read(RING, "ranges", frame="laser", **options) == 1
    front = reader(RING, "ranges", frame="base_link", **options)
    for each in link("/base_link", "mast", yaw=pi / 2), link("mast", "/laser", yaw=pi / 2):
        with pytest.raises(BadReading, match="tf_static"):
            front(RING)
        mounted(each, on=mountings)
    assert front(RING) == 5


def test_chains_agree_with_scipy():
    random = np.random.default_rng(0)
    for _ in range(20):
        turns = [Rotation.from_quat(random.normal(size=4)) for _ in range(3)]
        shifts = random.normal(size=(3, 3))
        pairs = ("root", "base"), ("root", "mast"), ("mast", "laser")
        links = [
            link(*pair, shift=shift, quaternion=2 * turn.as_quat())
            for pair, shift, turn in zip(pairs, shifts, turns, strict=True)
        ]
        turn = turns[0].inv() * turns[1] * turns[2]
        x, y, _ = turns[0].inv().apply(shifts[1] + turns[1].apply(shifts[2]) - shifts[0])
        expected = x, y, turn.as_euler("xyz")[2], turn.apply([0, 0, 1])[2] < 0
        assert mounted(*links).find("base", "laser") == approx(expected)
        point = random.normal(size=3)
        in_root = shifts[1] + turns[1].apply(shifts[2] + turns[2].apply(point))
        moved = mounted(*links).transform("base", "laser").matrix @ [*point, 1]
        assert moved[:3] == approx(turns[0].inv().apply(in_root - shifts[0]))


def on_tf(mountings, *links):
    mountings.add_tf(SimpleNamespace(transforms=links))


def test_a_mounting_on_tf_serves_until_it_changes():
    mountings = mounted(link("base_link", "mast", yaw=1))
    for x in range(3):
        driven = link("odom", "base_link", shift=(x, 0, 0))
        on_tf(mountings, driven, link("mast", "laser", yaw=0.5 + 1e-7 * x))
        assert mountings.find("base_link", "laser").yaw == approx(1.5)
    for yaw in 0.51, 0.5:
        on_tf(mountings, link("mast", "laser", yaw=yaw))
        with pytest.raises(BadReading, match="changes on /tf"):
            mountings.transform("base_link", "laser")


def test_tf_is_needed_only_while_tf_static_lacks_a_mounting_that_was_asked_for():
    mountings = Mountings()
    assert mountings.turn_of("laser") is None
    assert not mountings.needs_tf
    assert mountings.find("base_link", "laser") is None
    assert mountings.needs_tf
    on_tf(mountings, link("base_link", "laser", yaw=1))
    assert mountings.needs_tf  # to see whether it changes
    mounted(link("base_link", "laser", yaw=2), on=mountings)
    assert mountings.find("base_link", "laser").yaw == approx(2)
    assert not mountings.needs_tf


def test_broken_transforms_join_nothing():
    circle = link("a", "b"), link("b", "a")
    broken = link("base", "a", quaternion=[0.0] * 4), link("base", "b", shift=(nan, 0, 0))
    assert mounted(*circle, *broken).find("base", "a") is None


@pytest.mark.parametrize(
    ("mounting", "options", "warning"),
    [
        ({"yaw": pi}, {}, "turned by 180°"),
        ({"roll": pi}, {}, "upside down"),
        ({"yaw": 0.01}, {}, None),
        ({"yaw": pi}, {"frame": "laser"}, None),
        ({"yaw": pi}, {"sector": (-pi, pi)}, None),
    ],
)
def test_a_turned_scanner_with_no_frame_draws_one_warning(mounting, options, warning):
    mountings, heard = Mountings(), []
    options = {"sector": (0, 1), "reduce": "min", **options}
    options |= {"mountings": mountings, "warn": noting(heard)}
    nearest = reader(RING, "ranges", **options)
    nearest(RING)
    mounted(link("base_link", "laser", **mounting), on=mountings)
    assert nearest(RING) == nearest(RING) == 1
    assert len(heard) == bool(warning)
    assert all(warning in text and "frame: base_link" in text for text in heard)


def test_scan_angles():
    assert scan_angles(scan([1, 1, 1], -0.5, 0.25)).tolist() == [-0.5, -0.25, 0]
    with pytest.raises(BadReading, match="not finite"):
        scan_angles(scan([1], nan))
