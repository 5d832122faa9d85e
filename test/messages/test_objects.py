"""From a message about tracked objects to each one's id and reading."""

from math import nan
from types import SimpleNamespace
from uuid import UUID

import numpy as np
import pytest
from support.bag_writer import detections
from support.reading import DESCRIBE, noting

from bayes_filter.errors import BadReading, ModelError
from bayes_filter.messages.objects import object_reader
from bayes_filter.messages.paths import Member
from bayes_filter.messages.source import Source
from bayes_filter.names import Labels

SCORES = "results[*].hypothesis.score"
FRAME = detections({"person": 0.4, "dog": 0.9}, {}, {"person": 0.7})
NAME = UUID("00ff10f0-89ab-4def-8123-456789abcdef")


def read(message, path=SCORES, keys=None, vector=False, **options):
    source = Source("t", path=path, **{"each": "detections", "id": "id"} | options)
    return object_reader(source, message.__msgtype__, DESCRIBE, keys, vector=vector)(message)


@pytest.mark.parametrize(
    ("options", "values"),
    [
        ({"reduce": "max"}, [0.9, None, 0.7]),
        ({"where": {"class_id": "person"}, "empty": 0}, [0.4, 0, 0.7]),
        ({"path": f"count({SCORES} > 0.5)"}, [1, 0, 1]),
        ({"vector": True}, [[0.4, 0.9], None, [0.7]]),
        ({"key": "class_id", "where": {"id": "2"}}, [None, None, [("person", 0.7)]]),
    ],
)
def test_a_field_is_read_within_each_element(options, values):
    assert read(FRAME, **options) == (["0", "1", "2"], values)


def test_an_element_that_cannot_be_read_costs_no_other():
    _, (bad, good) = read(detections({"dog": nan}, {"dog": 0.5}), reduce="max")
    assert isinstance(bad, BadReading)
    assert good == 0.5


def test_a_table_with_only_nan_is_a_fault():
    with pytest.raises(BadReading, match="NaN"):
        read(detections({"dog": nan}, {}), keys=Labels(["dog"]), key="class_id")


def test_with_no_each_the_message_is_the_object():
    assert read(FRAME.detections[2], each=None, reduce="max") == (["2"], [0.7])


def test_keyed_scores_come_as_a_table_with_the_best_of_each_class():
    random, classes = np.random.default_rng(0), ["car", "1", "truck"]
    for count in 0, 5, 30:
        message = detections(*[dict.fromkeys(range(random.integers(6))) for _ in range(count)])
        expected = np.full((count, 3), nan)
        for row, detection in zip(expected, message.detections, strict=True):
            for result in detection.results:
                column, score = random.integers(4), random.choice([random.random(), nan])
                result.hypothesis.class_id = ["Car", "1.0", "truck", "cow"][column]
                result.hypothesis.score = score
                if column < 3:
                    row[column] = np.fmax(row[column], score)
        ids, table = read(message, keys=Labels(classes), key="class_id", vector=True)
        assert ids == [str(number) for number in range(count)]
        np.testing.assert_equal(table, expected)


@pytest.mark.parametrize(
    ("member", "value", "text"),
    [
        (Member("uint64", False), 2**63 + 1, "9223372036854775809"),
        (Member("double", False), 7.0, "7"),
        (Member("double", False), nan, ""),
        (Member("octet", False), b"\xff", "255"),
        (Member("string", False), " 007", " 007"),
        (Member("uint8", True), np.frombuffer(NAME.bytes, np.uint8), str(NAME)),
        (Member("octet", True), [bytes([each]) for each in NAME.bytes], str(NAME)),
        (Member("byte", True), np.frombuffer(NAME.bytes, np.int8), str(NAME)),
        (
            Member("unique_identifier_msgs/msg/UUID", False),
            SimpleNamespace(uuid=np.frombuffer(NAME.bytes, np.uint8)),
            str(NAME),
        ),
    ],
)
def test_an_id_comes_out_as_text(member, value, text):
    own = {"a/msg/Track": {"name": member, "data": Member("double", False)}}
    reader = object_reader(Source("t", id="name"), *own, lambda n: own.get(n) or DESCRIBE(n))
    assert reader(SimpleNamespace(name=value, data=1.5)) == ([text], [1.5])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"each": "detection"}, "each: .*did you mean 'detections'"),
        ({"each": "header"}, "array of messages"),
        ({"id": None}, "needs an 'id'"),
        ({"id": "name"}, "id: .*unknown field"),
        ({"id": "results[*].hypothesis.class_id"}, "a number, a string or a UUID"),
        ({"path": "header.frame_id"}, "in vision_msgs/msg/Detection2D, unknown field 'header'"),
    ],
)
def test_a_wrong_source_is_explained(options, cause):
    with pytest.raises(ModelError, match=cause):
        read(FRAME, **{"reduce": "max"} | options)


def test_a_detector_with_other_names_for_its_classes_is_pointed_out():
    heard, source = [], Source("t", path=SCORES, each="detections", id="id", key="class_id")
    keys = Labels(["car", "person"])
    read = object_reader(source, FRAME.__msgtype__, DESCRIBE, keys, vector=True, warn=noting(heard))
    for _ in range(10):
        read(detections({"0": 0.9}))
    assert len(heard) == 1 and "such as '0', has never been one of car, person" in heard[0]
    for message in FRAME, detections({"dog": 0.9}):
        read(message)
    assert len(heard) == 1
