"""From a message to a reading."""

from math import nan
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.bag_writer import detections, header, make, temperature
from support.reading import DESCRIBE, read

from bayes_filter.errors import BadReading, ModelError
from bayes_filter.messages.fields import value_reader
from bayes_filter.messages.paths import Member, full_type
from bayes_filter.messages.source import Source, stamp_reader

SCORES = "detections[*].results[*].hypothesis.score"
CLASSES = "results[*].hypothesis.class_id"
FRAME = detections({"person": 0.4, "dog": 0.9}, {}, {"person": 0.7})
JOINTS = make(
    "sensor_msgs/JointState", header(frame="arm"), ["a", "b"], *[np.array([1.0, 2.0])] * 3
)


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
        (FRAME, SCORES, {"reduce": "min", "where": {"class_id": ["cat", "dog"]}}, 0.9),
        (JOINTS, "position", {"reduce": "count", "where": {"name": ["a", "b", "c"]}}, 2),
        (JOINTS, "name", {"where": {"effort": ["2", "3"]}}, "b"),
        (JOINTS, "header.frame_id", {"where": {"name": "b"}}, "arm"),
        (FRAME, "detections[*].id", {"where": {CLASSES: "dog"}}, "0"),
        (FRAME, "detections", {"reduce": "count", "where": {f"detections[*].{CLASSES}": "x"}}, 0),
        (FRAME, "detections[*].id", {"reduce": "count", "where": {CLASSES: ["person", "dog"]}}, 2),
        (FRAME, "detections[*].id", {"where": {"results[0].hypothesis.class_id": "dog"}}, None),
        (FRAME, "detections[*].id", {"where": {"results[-1].hypothesis.class_id": "dog"}}, "0"),
        (make("std_msgs/Byte", -1), "data", {}, 255),
    ],
)
def test_paths(message, path, options, reading):
    assert read(message, path, **options) == reading


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("position[0]", {}),
        ("position", {"reduce": "count"}),
        ("position", {"vector": True}),
        ("count(position > 9) + sum(effort)", {}),
        ("min(min(position), min(effort))", {}),
    ],
)
def test_another_senders_message_is_no_reading_whatever_empty_says(path, options):
    assert read(JOINTS, path, where={"header.frame_id": "leg"}, empty=7, **options) is None
    assert read(JOINTS, path, where={"header.frame_id": "arm"}, empty=7, **options) not in (None, 7)


def test_the_right_senders_message_can_still_be_empty():
    assert read(JOINTS, "position", where={"header.frame_id": "arm", "name": "c"}, empty=7) == 7


def test_nan_is_a_fault_and_never_an_empty_scene():
    options = {"where": {"class_id": "person"}, "empty": "0"}
    for how in "max", "mean", "count", None:
        with pytest.raises(BadReading, match="NaN"):
            read(detections({"person": nan, "dog": 0.9}), SCORES, reduce=how, **options)
    assert (
        read(detections({"person": nan}, {"person": 0.2}), SCORES, reduce="max", **options) == 0.2
    )
    with pytest.raises(BadReading, match="NaN"):
        read(temperature(nan), "temperature", empty="0")


def test_an_element_that_lacks_an_index_hides_no_other():
    first = "detections[*].results[0].hypothesis.score"
    assert read(FRAME, first, reduce="max", empty="0") == 0.7
    assert read(detections({}), first, reduce="max", empty="0") == "0"
    with pytest.raises(BadReading, match="past the end"):
        read(detections({}), first, reduce="max")


def test_where_matches_a_byte_live_and_in_a_bag():
    options = {"where": {"level": "2"}, "reduce": "count"}
    statuses = [make("diagnostic_msgs/DiagnosticStatus", n, "a", "", "", []) for n in (0, 2)]
    recorded = make("diagnostic_msgs/DiagnosticArray", header(), statuses)
    assert read(recorded, "status[*].name", **options) == 1

    live = pytest.importorskip("diagnostic_msgs.msg")
    describe = pytest.importorskip("bayes_filter.ros.common.messages").describe
    message = live.DiagnosticArray(status=[live.DiagnosticStatus(level=n) for n in (b"\0", b"\2")])
    source = Source("t", path="status[*].name", **options)
    assert value_reader(source, recorded.__msgtype__, describe)(message) == 1


@pytest.mark.parametrize(
    ("message_type", "path", "where", "cause"),
    [
        ("sensor_msgs/LaserScan", "ranges", {"ranges": "<1.0"}, r"count\(ranges < 1\)"),
        ("sensor_msgs/LaserScan", "ranges", {"scan_time": "nan"}, "is a number"),
        ("diagnostic_msgs/DiagnosticStatus", "name", {"level": "ERROR"}, "from 0 to 255"),
        ("diagnostic_msgs/DiagnosticStatus", "name", {"level": "256"}, "from 0 to 255"),
        ("sensor_msgs/NavSatStatus", "service", {"status": "0.5"}, "from -128 to 127"),
        ("sensor_msgs/BatteryState", "voltage", {"present": "yes"}, "true or false"),
    ],
)
def test_a_where_that_can_never_match_is_refused(message_type, path, where, cause):
    source = Source("t", path=path, where=where, reduce="count")
    with pytest.raises(ModelError, match=cause):
        value_reader(source, full_type(message_type), DESCRIBE)


def test_stamps_are_found_in_headers_feedback_and_service_events():
    stamped = temperature(0, seconds=1.5)
    types = {
        "a/action/Go_FeedbackMessage": {"feedback": Member(stamped.__msgtype__, False)},
        "a/action/Wait_FeedbackMessage": {"feedback": Member("std_msgs/msg/Bool", False)},
        "a/srv/Ask_Event": {"info": Member("service_msgs/msg/ServiceEventInfo", False)},
    }

    def stamp(message_type, message, *how):
        return stamp_reader(message_type, lambda n: types.get(n) or DESCRIBE(n), *how)(message)

    wrapped = SimpleNamespace(feedback=stamped, info=header(2))
    assert stamp(stamped.__msgtype__, stamped) == 1_500_000_000
    assert stamp(stamped.__msgtype__, stamped, "arrival") == 0
    assert [stamp(name, wrapped) for name in types] == [1_500_000_000, 0, 2_000_000_000]

    types["std_msgs/msg/Header"] = {"stomp": Member("builtin_interfaces/msg/Time", False)}
    with pytest.raises(ModelError, match="in std_msgs/msg/Header, unknown field 'stamp'"):
        stamp(stamped.__msgtype__, stamped)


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
        ("position", {"where": {"effort > 1": "true"}}, "must be a field"),
        ("position", {"where": {"name[:2]": "a"}}, "must be a"),
        ("position[0]", {"where": {"name": "a"}}, "whole array beside"),
        ("position", {"where": {"name": []}}, "empty list"),
        ("__class__", {}, "unknown field"),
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
