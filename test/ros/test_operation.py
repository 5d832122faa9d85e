"""Decisions, diagnostics, the lifecycle, swapping models and composition."""

import math
import signal
import sys
import time

import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
from bayes_filter.msg import Belief
from bayes_filter.srv import Classify, Estimate, SetBelief
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from pytest import approx
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import LaserScan, Temperature
from std_msgs.msg import Bool, String
from std_srvs.srv import Trigger
from support import CONFIG, ROOT
from support.live import LATCHED, counts, stamped
from support.textbook import FILTERED

UMBRELLA = CONFIG / "umbrella.yaml"
BLOCKED = """
states: [blocked, clear]
prior: [0.01, 0.99]
transition: [[0.5, 0.5], [0.01, 0.99]]
sensors:
  left: &sensor
    topic: left
    type: std_msgs/msg/Bool
    values: [true, false]
    likelihood: [[0.999, 0.001], [0.001, 0.999]]
    timeout: 1.0
  right: {<<: *sensor, topic: right}
decisions:
  blocked: {states: [blocked], enter: 0.9, exit: 0.1}
  halt: {states: [blocked], enter: 0.9, exit: 0.1, when_stale: true}
  trusted: {states: [blocked], enter: 0.9, exit: 0.1, when_stale: false}
"""


@pytest.mark.parametrize("stepping", ["period: 0.1", "trigger: left"])
def test_decisions_when_every_sensor_dies_and_returns(robot, write, stepping):
    robot.start(write("model.yaml", BLOCKED + stepping))
    statuses = robot.diagnostics()
    names = "blocked", "halt", "trusted"
    answers = [robot.listen(f"bayes_filter/decisions/{name}", Bool, LATCHED) for name in names]
    sensors = [robot.publisher(topic, Bool) for topic in ("right", "left")]

    def expect(*wanted, saying=None):
        def speak():
            for sensor in sensors * (saying is not None):
                sensor.publish(Bool(data=saying))

        robot.until(
            lambda: all(answers) and tuple(each[-1].data for each in answers) == wanted, speak
        )

    expect(False, False, False, saying=False)
    expect(False, True, False)
    expect(True, True, True, saying=True)
    before = len(answers[0])
    expect(True, True, False)
    robot.until(lambda: all("stale" in statuses[name].message for name in ("left", "right")))
    assert all(answer.data for answer in answers[0][before:])
    expect(False, False, False, saying=False)
    robot.until(
        lambda: statuses["left"].message == "OK",
        meanwhile=lambda: sensors[1].publish(Bool(data=False)),
    )
    assert robot.process.log.count("left: silent") == 1


def test_with_no_clock_the_safe_answer_still_comes(robot, write):
    robot.start(
        write("model.yaml", BLOCKED + "period: 0.1"), "-r", "/clock:=clock", use_sim_time=True
    )
    halt = robot.listen("bayes_filter/decisions/halt", Bool, LATCHED)
    assert robot.until(lambda: halt and halt[-1].data)


GAUGE = """
states: [cold, hot]
transition: [[0.9, 0.1], [0.1, 0.9]]
sensors:
  gauge:
    topic: gauge
    type: sensor_msgs/msg/Temperature
    field: temperature
    gaussian: {cold: {mean: 0, std: 1}, hot: {mean: 10, std: 1}}
"""


def test_diagnostics_name_surprise_lateness_and_nonsense_once(robot, write):
    robot.start(write("model.yaml", GAUGE))
    statuses, gauge = robot.diagnostics(), robot.publisher("gauge", Temperature)
    robot.until(
        lambda: "surprised" in statuses["gauge"].message,
        meanwhile=lambda: gauge.publish(Temperature(temperature=300.0)),
    )
    for _ in range(2):
        gauge.publish(stamped(Temperature(), time.time() - 10))
        gauge.publish(Temperature(temperature=math.inf))
    robot.until(lambda: counts(statuses["gauge"])["set aside"] == "2")
    assert counts(statuses["gauge"])["late"] == "2"
    for fault in (
        "gauge: the model keeps being surprised",
        "gauge: late",
        "gauge: reading set aside",
    ):
        assert robot.process.log.count(fault) == 1


@pytest.mark.skipif(
    "fastrtps" not in get_rmw_implementation_identifier(), reason="only Fast DDS reports them"
)
def test_messages_that_a_best_effort_link_loses_are_counted(robot):
    robot.start(CONFIG / "obstacle.yaml")
    statuses = robot.diagnostics()
    scans = robot.publisher("scan", LaserScan, qos_profile_sensor_data)
    scan = LaserScan(range_max=5.0, ranges=[2.0] * 2000)
    robot.step(scans, scan)
    robot.process.popen.send_signal(signal.SIGSTOP)  # so that its transport's buffers overflow
    for _ in range(3000):
        scans.publish(scan)
    robot.process.popen.send_signal(signal.SIGCONT)
    robot.until(lambda: "lost" in statuses["laser"].message, meanwhile=lambda: scans.publish(scan))
    assert int(counts(statuses["laser"])["lost"]) > 0


def test_the_lifecycle_any_number_of_times(robot):
    robot.process = robot.launch(model=UMBRELLA, autostart=False)

    change = robot.change_state
    assert robot.call("get_state", GetState).current_state.label == "unconfigured"
    invalid = Transition(id=Transition.TRANSITION_ACTIVATE)
    assert not robot.call("change_state", ChangeState, transition=invalid).success
    for _ in range(3):
        assert change("configure")
        for name, kind in ("classify", Classify), ("smooth", Estimate), ("set_belief", SetBelief):
            assert robot.call(name, kind).message == "the node is not active"
        robot.beliefs = robot.listen("bayes_filter/belief", Belief, LATCHED)
        assert change("activate")
        assert robot.until(lambda: robot.beliefs)[0].probabilities[0] == 0.5
        umbrella = robot.publisher("umbrella", Bool)
        assert robot.step(umbrella, Bool(data=True))[0] == approx(FILTERED[0], abs=1e-6)

        assert change("deactivate")
        robot.until(lambda: not robot.node.count_subscribers("umbrella"))
        umbrella.publish(Bool(data=False))
        assert change("activate")
        robot.until(lambda: len(robot.beliefs) == 3)
        umbrella = robot.publisher("umbrella", Bool)
        assert robot.step(umbrella, Bool(data=True))[0] == approx(FILTERED[1], abs=1e-6)
        assert change("deactivate") and change("cleanup")
        robot.until(lambda: not robot.node.count_publishers("bayes_filter/belief"))

    assert robot.set("model", "missing.yaml").successful  # it is read at configure
    assert not change("configure") and "missing.yaml" in robot.process.log
    assert change("shutdown") and robot.process.stop() == 0


def test_setting_the_model_swaps_it_and_a_bad_one_is_refused(robot, write):
    robot.start(UMBRELLA)
    umbrella = robot.publisher("umbrella", Bool)
    robot.step(umbrella, Bool(data=True))
    wrong_field = write("bad.yaml", UMBRELLA.read_text().replace("field: data", "field: x"))
    for name, value, cause in [
        ("model", str(wrong_field), "unknown field 'x'"),
        ("model", "package://nowhere/model.yaml", "cannot find"),
        ("model", 3, "must be text"),
        ("classifier", "missing.yaml", "cannot read"),
        ("max_delay", -1.0, "from 0"),
    ]:
        result = robot.set(name, value)
        assert not result.successful and cause in result.reason
    assert robot.set("max_delay", 5).successful
    assert robot.step(umbrella, Bool(data=True))[0] == approx(FILTERED[1], abs=1e-6)

    assert robot.set("model", "package://bayes_filter/config/door.yaml").successful
    robot.until(lambda: robot.beliefs[-1].states == ["open", "closed"])
    assert robot.step(robot.publisher("door_seen", String), String(data="open"))[0] == approx(0.75)
    robot.until(lambda: not umbrella.get_subscription_count())


def test_names_and_topics_can_be_remapped(robot):
    robot.launch("-r", "__node:=weather", "-r", "umbrella:=seen/umbrella", model=UMBRELLA)
    robot.beliefs = robot.listen("weather/belief", Belief, LATCHED)
    robot.until(lambda: robot.beliefs)
    umbrella = robot.publisher("seen/umbrella", Bool, qos_profile_sensor_data)
    assert robot.step(umbrella, Bool(data=False))[0] == approx(1 / 9)
    assert robot.call("weather/reset", Trigger).success


@pytest.mark.parametrize("threads", [1, 4])
def test_two_filters_and_a_planner_in_one_process(robot, threads):
    arguments = "--threads", threads, "--ros-args", "-r", f"__ns:={robot.namespace}"
    process = robot.run(sys.executable, ROOT / "examples" / "compose.py", *arguments)
    plans = robot.listen("plan", String)
    umbrella, door = robot.publisher("umbrella", Bool), robot.publisher("door_seen", String)
    door.publish(String(data="open"))
    for seen, plan in (False, "go out"), (True, "stay in"):
        for _ in range(3):
            umbrella.publish(Bool(data=seen))
        robot.until(lambda plan=plan: plans and plans[-1].data == plan)
    assert process.stop() == 0


HOSTILE = """
states: [a, b]
transition: [[0.9, 0.1], [0.2, 0.8]]
sensors:
  good: {topic: good, type: std_msgs/Bool, values: [true, false], likelihood: [[1, 0], [0, 1]]}
  word: {topic: word, type: std_msgs/String, values: [x, y], likelihood: [[0.6, 0.4], [0.5, 0.5]]}
  beam:
    {topic: scan, type: sensor_msgs/LaserScan, field: "ranges[3]", bins: [1],
     likelihood: [[0.6, 0.4], [0.5, 0.5]]}
  ahead:
    {topic: scan, type: sensor_msgs/LaserScan, sector: [-1, 1], reduce: mean, per_step: std,
     gaussian: [{mean: 0, std: 1}, {mean: 1, std: 2}]}
"""


@pytest.mark.parametrize("stepping", ["period: 0.05", "trigger: good"])
def test_nonsense_and_floods_on_some_topics_leave_the_others_served(robot, write, stepping):
    robot.start(write("model.yaml", HOSTILE + stepping))
    statuses = robot.diagnostics()
    good, word = robot.publisher("good", Bool), robot.publisher("word", String)
    scans = robot.publisher("scan", LaserScan)
    for number in range(3000):
        word.publish(String(data=f"nonsense {number}"))
    word.publish(String(data="z" * 2_000_000))
    word.publish(
        serialize_message(String(data="abc")).replace(b"abc", b"\xff\xfe\xfd")
    )  # not UTF-8
    for odd in math.nan, math.inf, -math.inf, 3e38:
        for stamp in 0, 1, 2.1e9:
            for size in 0, 8:
                scan = LaserScan(angle_increment=odd, range_max=odd, ranges=[odd] * size)
                scans.publish(stamped(scan, stamp))
    robot.until(lambda: counts(statuses["word"])["set aside"] == "3002")
    for says, state in (True, "a"), (False, "b"):
        robot.until(
            lambda state=state: (
                robot.beliefs[-1].most_likely == state and not robot.beliefs[-1].entropy
            ),
            meanwhile=lambda says=says: good.publish(Bool(data=says)),
        )
    assert all(sum(belief.probabilities) == approx(1) for belief in robot.beliefs)
    assert counts(statuses["beam"])["received"] == "24"
    assert int(counts(statuses["beam"])["set aside"]) >= 12
    assert len(robot.process.log) < 5000 and "Warning" not in robot.process.log
