"""From a message to a reading."""

from math import inf, isnan, nan, pi, tau

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support.bag_writer import STORE, detections, header, make, scan

from bayes_filter.errors import BadReading, ModelError
from bayes_filter.recordings.message_types import describer
from bayes_filter.signals.fields import Source, value_reader

SCORES = "detections[*].results[*].hypothesis.score"
FRAME = detections({"person": 0.4, "dog": 0.9}, {}, {"person": 0.7})
JOINTS = make(
    "sensor_msgs/JointState", header(frame="arm"), ["a", "b"], *[np.array([1.0, 2.0])] * 3
)


def read(message, path, *, vector=False, clip=False, **options):
    source, describe = Source("t", path=path, **options), describer(STORE.fielddefs)
    return value_reader(source, message.__msgtype__, describe, vector=vector, clip=clip)(message)


@pytest.mark.parametrize(
    ("message", "path", "options", "reading"),
    [
        (JOINTS, "header.frame_id", {}, "arm"),
        (JOINTS, "position[-1]", {}, 2),
        (JOINTS, "position", {"where": {"name": "b"}}, 2),
        (JOINTS, "position[0]", {"where": {"header.frame_id": "leg"}}, None),
        (JOINTS, "position[5]", {"empty": "0"}, "0"),
        (JOINTS, "position", {"vector": True}, [1, 2]),
        (JOINTS, "name", {"reduce": "count"}, 2),
        (FRAME, SCORES, {"reduce": "max"}, 0.9),
        (FRAME, SCORES, {"reduce": "mean", "where": {"class_id": "person"}}, 0.55),
        (FRAME, SCORES, {"reduce": "max", "where": {"id": "2"}}, 0.7),
        (FRAME, SCORES, {"reduce": "max", "where": {"class_id": "cat"}}, None),
        (FRAME, SCORES, {"reduce": "max", "where": {"class_id": "cat"}, "empty": "0"}, "0"),
        (FRAME, SCORES, {"reduce": "count", "where": {"class_id": "cat"}, "empty": "7"}, 0),
        (FRAME, "detections", {"reduce": "count"}, 3),
        (
            FRAME,
            SCORES,
            {"key": "class_id", "vector": True, "where": {"id": "2"}},
            [("person", 0.7)],
        ),
        (make("std_msgs/Byte", -1), "data", {}, 255),
    ],
)
def test_paths(message, path, options, reading):
    assert read(message, path, **options) == reading


def test_rep_117():
    beams = scan([inf, -inf, nan, 0.05, 11, 2])
    plain, clipped = (
        [read(beams, f"ranges[{i}]", clip=c) for i in range(6)] for c in (False, True)
    )
    assert plain[:2] == [inf, -inf] and clipped[:2] == [10, 0.1]
    assert all(map(isnan, plain[2:5] + clipped[2:5])) and plain[5] == 2
    assert read(scan([nan, 0.0, 3, inf]), "ranges", reduce="min") == 3
    assert read(scan([nan, 0.0]), "ranges", reduce="min") is None
    assert read(scan([2, inf, nan]), "ranges", reduce="mean") == 6
    assert read(scan([inf, inf]), "ranges", reduce="mean") == inf
    assert read(scan([2, inf, -inf, nan]), "ranges", reduce="count") == 2
    ranger = make("sensor_msgs/Range", header(), 0, 0.1, 0.02, 4.0, 5.0, 0.0)
    assert isnan(read(ranger, "range"))
    switch = make("sensor_msgs/Range", header(), 0, 0.1, 0.5, 0.5, -inf, 0.0)
    assert read(switch, "range") == -inf
    with pytest.raises(BadReading, match="fixed-distance"):
        read(switch, "range", clip=True)


@pytest.mark.parametrize(("first", "way"), [(-pi, 1), (0, 1), (pi, -1)])
@pytest.mark.parametrize(
    ("sector", "degrees"),
    [
        ((-pi / 4, pi / 4), {315, 0, 45}),
        ((7 * pi / 4, pi / 4), {315, 0, 45}),
        ((3 * pi / 4, -3 * pi / 4), {135, 180, 225}),
        ((-pi, pi), set(range(0, 360, 45))),
    ],
)
def test_a_sector_is_the_same_wherever_the_scan_starts(first, way, sector, degrees):
    angles = [round(np.degrees(first + way * beam * tau / 8)) % 360 for beam in range(8)]
    message = scan([1 + angle / 45 for angle in angles], first, way * tau / 8)
    found = read(message, "ranges", sector=sector, vector=True)
    assert sorted(found) == approx(sorted(1 + angle / 45 for angle in degrees))


@pytest.mark.parametrize(
    ("path", "options", "cause"),
    [
        ("positon[0]", {}, "did you mean 'position'"),
        ("position", {}, "several values"),
        ("header", {}, "go on to one of: stamp, frame_id"),
        ("header[0]", {}, "not an array"),
        ("position[0].x", {}, "no field 'x'"),
        ("name", {"reduce": "max"}, "is text"),
        ("position", {"reduce": "min", "sector": (0, 1)}, "LaserScan"),
        ("position", {"where": {"nme": "a"}}, "unknown field 'nme'"),
        ("__class__", {}, "cannot read"),
    ],
)
def test_a_wrong_path_is_explained(path, options, cause):
    with pytest.raises(ModelError, match=cause):
        read(JOINTS, path, **options)


PIECES = st.sampled_from("detections results hypothesis score id . . . [*] [0] [-9] [ ]".split())
PATHS = st.lists(PIECES | st.text(max_size=2), max_size=9).map("".join)


@settings(max_examples=500)
@given(PATHS | st.just(SCORES), st.dictionaries(PATHS, st.just("1"), max_size=1), st.booleans())
def test_any_path_gives_a_reading_or_a_clear_error(path, where, counted):
    try:
        reading = read(FRAME, path, where=where, reduce="count" if counted else None)
    except (ModelError, BadReading) as error:
        assert str(error)
    else:
        assert reading is None or isinstance(reading, str | float | int)
