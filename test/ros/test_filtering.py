"""The node's main job, and its services."""

import itertools
import math
import signal

import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
import numpy as np
from bayes_filter.msg import Belief, Evidence
from bayes_filter.srv import Classify, Estimate, SetBelief
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Twist, Vector3
from pytest import approx
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool, Float32MultiArray, Float64MultiArray, String
from std_srvs.srv import Trigger
from support import BAGS, CONFIG, needs_data
from support.bag_player import BagPlayer
from support.live import LATCHED
from support.oracles import forward
from support.real_bags import FIRST_BEAM
from support.textbook import CLASSIFIER_CASES, FILTERED, SMOOTHED, UMBRELLAS

UMBRELLA = CONFIG / "umbrella.yaml"


def test_the_umbrella_on_every_output(robot):
    robot.start(UMBRELLA, frame_id="roof")
    assert list(robot.beliefs[0].probabilities) == [0.5, 0.5]
    vectors = robot.listen_after_prior("bayes_filter/probabilities", Float64MultiArray)
    states = robot.listen_after_prior("bayes_filter/state", String)
    evidence = robot.listen_after_prior("bayes_filter/evidence", Evidence)
    umbrella = robot.publisher("umbrella", Bool)

    rain = [robot.step(umbrella, Bool(data=seen))[0] for seen in UMBRELLAS]
    assert rain == approx(FILTERED, abs=1e-6)
    robot.until(lambda: len(vectors) == len(states) == len(evidence) == 5)
    assert [vector.data[0] for vector in vectors] == rain
    assert [state.data for state in states] == ["rain", "rain", "dry", "rain", "rain"]
    first = robot.beliefs[1]
    assert (first.states, first.most_likely, first.header.frame_id) == (
        ["rain", "dry"],
        "rain",
        "roof",
    )
    assert first.entropy == approx(-(9 * math.log2(9 / 11) + 2 * math.log2(2 / 11)) / 11)
    (sensor,) = evidence[0].sensors
    assert (sensor.name, sensor.readings) == ("umbrella", 1)
    assert (sensor.support, sensor.shift) == approx((math.log2(0.9 / 0.2), 9 / 11 - 0.5))


def test_predict_smooth_set_belief_and_reset(robot):
    robot.start(UMBRELLA)
    umbrella = robot.publisher("umbrella", Bool)

    def rain(service, steps):
        return robot.call(service, Estimate, steps=steps).belief.probabilities[0]

    for seen in UMBRELLAS[:2]:
        robot.step(umbrella, Bool(data=seen))
    ahead = [rain("predict", steps) for steps in (0, 1, 10**9, 2**64 - 1)]
    assert ahead == approx([0.883357, 0.653343, 0.5, 0.5], abs=1e-6)
    for seen in UMBRELLAS[2:]:
        robot.step(umbrella, Bool(data=seen))
    assert [rain("smooth", back) for back in range(4, -1, -1)] == approx(SMOOTHED, abs=1e-6)
    assert "5 are kept" in robot.call("smooth", Estimate, steps=10**9).message

    for bad, cause in [
        ({"probabilities": [0.5, 0.6]}, "sums to 1.1"),
        ({"probabilities": [math.nan, 1.0]}, "not a probability"),
        ({"probabilities": [1.0]}, "needs 2"),
        ({"probabilities": [1.0], "states": ["snow"]}, "snow"),
    ]:
        answer = robot.call("set_belief", SetBelief, **bad)
        assert not answer.success and cause in answer.message
    assert rain("predict", 0) == approx(FILTERED[-1], abs=1e-6)

    assert robot.call("set_belief", SetBelief, probabilities=[1.0], states=["rain"]).success
    robot.until(lambda: robot.beliefs[-1].probabilities[0] == 1)
    assert robot.step(umbrella, Bool(data=True))[0] == approx(0.913043, abs=1e-6)
    assert robot.call("reset", Trigger).success
    robot.until(lambda: robot.beliefs[-1].probabilities[0] == 0.5)
    assert robot.step(umbrella, Bool(data=False))[0] == approx(1 / 9)


@pytest.mark.parametrize(("text", "row", "state", "probability", "best"), CLASSIFIER_CASES)
def test_textbook_classifiers(robot, write, text, row, state, probability, best):
    robot.launch(model=write("model.yaml", text))
    backwards = {"names": list(row)[::-1], "values": list(row.values())[::-1]}
    for request in {"values": list(row.values())}, backwards:
        answer = robot.call("classify", Classify, **request)
        assert answer.probabilities[answer.states.index(state)] == approx(probability, abs=1e-6)
        assert (answer.most_likely, answer.confidence) == (best, max(answer.probabilities))
    assert "only classify" in robot.call("reset", Trigger).message


def test_bad_requests_and_symbols_leave_the_belief_alone(robot):
    robot.start(CONFIG / "door.yaml", classifier=CONFIG / "fruit.yaml")
    camera, command = (robot.publisher(topic, String) for topic in ("door_seen", "door_command"))
    assert robot.step(camera, String(data="open"))[0] == approx(0.75)

    for request, cause in [
        ({}, "either"),
        ({"features": [1.0], "values": ["1"]}, "not both"),
        ({"features": [1.0]}, "expected 3 features (mass, width, colour), but got 1"),
        ({"features": [1.0], "names": ["mas"]}, "did you mean 'mass'"),
        ({"features": [1.0, 2.0], "names": ["mass", "mass"]}, "twice"),
    ]:
        answer = robot.call("classify", Classify, **request)
        assert not answer.success and cause in answer.message
    answer = robot.call("classify", Classify, values=["", "0.05", "blue"])
    assert (answer.success, answer.ignored) == (True, ["colour"]) and "'blue'" in answer.message
    weights = [0.05 / 2, 0.1 / 3, 0.7 / 6]
    assert list(answer.probabilities) == approx([each / sum(weights) for each in weights])
    answer = robot.call("classify", Classify, features=[math.inf, math.nan, 0.0])
    assert answer.ignored == ["mass", "colour"]  # 0 is not "the first colour"

    for _ in range(3):
        assert robot.step(camera, String(data="ajar"))[0] == approx(0.75)
    assert robot.process.log.count("camera: reading set aside: 'ajar' is not one of") == 1
    command.publish(String(data="push"))
    robot.wait(0.3)
    assert robot.step(camera, String(data="open"))[0] == approx(0.982759, abs=1e-6)


@needs_data
def test_real_scans(robot, write):
    robot.start(write("model.yaml", FIRST_BEAM))
    vectors = robot.listen_after_prior("bayes_filter/probabilities", Float64MultiArray)
    BagPlayer(robot, BAGS / "neato_person_follower", ["/scan"]).play(rate=30)
    robot.until(lambda: len(vectors) == 181)
    blocked = [vector.data[0] > 0.5 for vector in vectors]
    assert sum(a != b for a, b in itertools.pairwise(blocked)) == 14
    assert vectors[-1].data[0] == approx(0.0147999928, abs=1e-10)


def test_a_scan_sector(robot):
    robot.start(CONFIG / "obstacle.yaml")
    scans = robot.publisher("scan", LaserScan)
    ranges = [0.3] * 8
    ranges[0] = math.inf  # only this beam looks ahead
    scan = LaserScan(angle_increment=math.tau / 8, range_min=0.1, range_max=5.0, ranges=ranges)
    assert robot.step(scans, scan)[0] == approx(0.2 / 1.1)


NO_GLUE = """
states: [ok, faulty]
transition: identity
trigger: detector
sensors:
  detector: {topic: scores, type: std_msgs/Float32MultiArray, scores: [faulty], weight: 2,
    error_rate: 0}
  motor:
    topic: health
    type: diagnostic_msgs/DiagnosticArray
    field: status[*].level
    where: {name: motor}
    reduce: max
    empty: 0
    per_step: hold
    values: [0, 2]
    likelihood: [[0.9, 0.1], [0.3, 0.7]]
actions:
  topic: cmd_vel
  type: geometry_msgs/Twist
  field: linear.x
  bins: [0.1]
  transition: {1: [[0.8, 0.2], [0, 1]]}
"""


def test_arrays_scores_held_readings_and_commands_need_no_glue(robot, write):
    robot.start(write("model.yaml", NO_GLUE))
    scores = robot.publisher("scores", Float32MultiArray)
    health, command = robot.publisher("health", DiagnosticArray), robot.publisher("cmd_vel", Twist)
    command.publish(Twist(linear=Vector3(x=0.5)))
    beliefs = []
    for part in "motor", None, "fan":
        if part:
            health.publish(DiagnosticArray(status=[DiagnosticStatus(name=part, level=b"\2")]))
        robot.wait(0.3)
        beliefs.append(robot.step(scores, Float32MultiArray(data=[0.25])))
    likelihoods = np.array([[0.1, 0.7], [0.1, 0.7], [0.9, 0.3]]) * [0.75**2, 0.25**2]
    assert np.array(beliefs) == approx(forward([0.5, 0.5], [[0.8, 0.2], [0, 1]], likelihoods))
    answer = robot.call("classify", Classify, features=[0.25, 2.0])
    assert answer.probabilities[0] == approx(likelihoods[0, 0] / likelihoods[0].sum())


def test_each_variable_has_a_topic(robot):
    robot.start(CONFIG / "door_and_person.yaml")
    door, person = (
        robot.listen(f"bayes_filter/marginals/{name}", Belief, LATCHED)
        for name in ("door", "person")
    )
    robot.publisher("latch", String).publish(String(data="closed"))
    robot.until(lambda: any(list(each.probabilities) == [0, 1] for each in door))
    moved = robot.until(lambda: [each for each in person if each.probabilities[0] > 0.21])[0]
    # The door was open a step ago with 0.1 / (0.1 + 0.8).
    assert moved.probabilities[0] == approx((0.2 * 0.8 + 0.8 * 0.3) / 9 + 0.2 * 8 / 9)
    assert moved.states == ["present", "absent"]


def test_many_states_go_unnamed(robot, write):
    robot.start(write("model.yaml", "{states: 5000, transition: identity, prior: {4321: 1}}"))
    belief = robot.beliefs[0]
    assert (belief.states, belief.most_likely, len(belief.probabilities)) == ([], "4321", 5000)
    robot.until(lambda: "no sensor of the model has a topic" in robot.process.log)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[0.9, 0.1]", "[0.9, 0.2]", "model.yaml:19: row 'rain' sums to 1.1"),
        ("std_msgs/msg/Bool", "std_msgs/msg/Boolean", "did you mean 'std_msgs/msg/Bool'"),
        ("std_msgs/msg/Bool", "my_msgs/msg/Bool", "the package my_msgs is not installed"),
        ("field: data", "field: date", "model.yaml:16: sensor 'umbrella': in std_msgs/msg/Bool"),
        ("topic: umbrella", "topic: my umbrella", "not a valid topic name"),
    ],
)
def test_a_bad_model_ends_the_node_with_its_cause(robot, write, old, new, cause):
    process = robot.launch(model=write("model.yaml", UMBRELLA.read_text().replace(old, new)))
    assert process.popen.wait(30) == 2
    assert cause in process.log and "Traceback" not in process.log


def test_a_parameter_file_for_another_node_gives_no_default_model(robot, write):
    parameters = write("p.yaml", f"other:\n  ros__parameters:\n    model: {UMBRELLA}\n")
    process = robot.launch("--params-file", parameters)
    assert process.popen.wait(30) == 2
    assert f"the node's name must be {robot.namespace}/bayes_filter" in process.log


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_cleanly(robot, how):
    robot.start(CONFIG / "blocked_path.yaml")
    assert robot.process.stop(how) == 0
    assert "Traceback" not in robot.process.log
