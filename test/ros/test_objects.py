"""A filter for each tracked object, over real DDS."""

import numpy as np
import pytest
from pytest import approx
from support import CONFIG

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")

from bayes_filter.msg import Objects
from bayes_filter.srv import Classify, Estimate, SetBelief
from geometry_msgs.msg import TransformStamped
from std_msgs.msg import Bool
from std_srvs.srv import Trigger
from support.live import LATCHED, counts
from tf2_msgs.msg import TFMessage

TAGS = """
states: [near, far]
transition: identity
objects: {expire: 1000}
sensors:
  tags: {topic: tags, type: tf2_msgs/msg/TFMessage, each: transforms, id: child_frame_id,
         field: transform.translation.x, bins: [1], likelihood: [[0.8, 0.2], [0.2, 0.8]]}
"""


@pytest.fixture
def vision():
    return pytest.importorskip("vision_msgs.msg", reason="needs vision_msgs")


def frame(vision, **classes):
    """A detection for each id, with 0.7 for this class."""
    message = vision.Detection2DArray()
    for id_, name in classes.items():
        result = vision.ObjectHypothesisWithPose()
        result.hypothesis.class_id, result.hypothesis.score = name, 0.7
        result.pose.pose.position.x = 4.0
        message.detections.append(vision.Detection2D(id=id_, results=[result]))
        message.detections[-1].bbox.size_x = 20.0
    return message


def test_each_id_has_its_own_belief_and_the_services_say_what_they_cannot_do(robot, write):
    robot.launch(model=write("tags.yaml", TAGS))
    heard = robot.listen("bayes_filter/objects", Objects, LATCHED)
    tags, diagnostics = robot.publisher("tags", TFMessage), robot.diagnostics()
    for seen in {"=a": 0.5, "b": 3.0, "": 0.5}, {"=a": 0.5}:
        message = TFMessage(transforms=[TransformStamped(child_frame_id=id_) for id_ in seen])
        for transform, x in zip(message.transforms, seen.values(), strict=True):
            transform.transform.translation.x = x
        tags.publish(message)
    robot.until(lambda: heard and heard[-1].objects and heard[-1].objects[0].probabilities[0] > 0.9)
    said = [(each.id, each.most_likely, each.probabilities[0]) for each in heard[-1].objects]
    assert said == [("=a", "near", approx(16 / 17)), ("b", "far", approx(0.2))]
    assert not robot.node.count_publishers(f"{robot.namespace}/bayes_filter/belief")
    robot.until(lambda: counts(diagnostics["objects"])["alive"] == "2")
    assert counts(diagnostics["objects"])["empty ids"] == "1"

    for name, kind in ("predict", Estimate), ("smooth", Estimate), ("set_belief", SetBelief):
        assert "one for each object" in robot.call(name, kind).message
    assert robot.call("classify", Classify, features=[0.5]).probabilities == approx([0.8, 0.2])
    assert robot.call("reset", Trigger).success
    robot.until(lambda: not heard[-1].objects)


def test_flickering_detections_come_back_steady_and_a_dead_tracker_fails_safe(robot, vision):
    robot.launch(model=CONFIG / "tracked_class.yaml")
    person = robot.listen("bayes_filter/decisions/person", Bool, LATCHED)
    objects = robot.listen("bayes_filter/objects", Objects, LATCHED)
    steady = robot.listen("bayes_filter/detections", vision.Detection2DArray)
    tracks = robot.publisher("tracks", vision.Detection2DArray)
    robot.until(lambda: steady, meanwhile=lambda: tracks.publish(frame(vision)))

    for number in range(40):
        flickers = number % 5 == 4
        tracks.publish(
            frame(vision, a="person" if flickers else "car", b="car" if flickers else "truck")
        )
    frames = robot.until(lambda: (own := [m for m in steady if m.detections])[39:] and own)
    assert {d.results[0].hypothesis.class_id for m in frames for d in m.detections[:1]} == {"car"}
    last = frames[-1].detections[1]
    assert (last.id, last.bbox.size_x, last.results[0].pose.pose.position.x) == ("b", 20, 4)
    scores = [each.hypothesis.score for each in last.results]
    assert last.results[0].hypothesis.class_id == "truck" and scores[0] > 0.9
    assert np.sum(scores) == approx(1) and scores == sorted(scores, reverse=True)

    robot.until(
        lambda: not person[-1].data, meanwhile=lambda: tracks.publish(frame(vision, a="car"))
    )
    robot.until(lambda: person[-1].data and objects[-1].objects[0].decisions[0])


def test_two_cameras_meet_on_one_traffic_light(robot, vision):
    robot.launch(model=CONFIG / "traffic_light.yaml")
    go = robot.listen("bayes_filter/decisions/go", Bool, LATCHED)
    objects = robot.listen("bayes_filter/objects", Objects, LATCHED)
    cameras = [robot.publisher(f"{n}/lights", vision.Detection2DArray) for n in ("wide", "narrow")]

    def show(**colours):
        return lambda: [camera.publish(frame(vision, **colours)) for camera in cameras]

    robot.until(lambda: go and go[-1].data, meanwhile=show(main="green"))
    assert [each.id for each in objects[-1].objects] == ["main"]
    robot.until(
        lambda: [each.most_likely for each in objects[-1].objects] == ["green", "red"],
        meanwhile=show(main="green", side="red"),
    )
    robot.until(lambda: not go[-1].data, meanwhile=show(main="green", side="red"))
