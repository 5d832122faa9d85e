"""What counts towards a decision, in the live node. The tests move its clock themselves."""

import math
import sys

import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan, Range, Temperature
from std_msgs.msg import Bool, Float64MultiArray
from std_srvs.srv import Trigger
from support import CONFIG
from support.bag_player import clock_at
from support.live import LATCHED, counts, stamped

OWN_CLOCK = "-r", "/clock:=clock"
HEAD = """
states: [blocked, clear]
transition: [[0.5, 0.5], [0.5, 0.5]]
decisions:
  stop: {states: blocked, enter: 0.8, exit: 0.2, when_stale: true}
  drift: {states: blocked, enter: 0.4, exit: 0.2, follow_silence: true}
period: 0.1
sensors:
"""
GAUGE = """
  s: {topic: s, type: sensor_msgs/Temperature, field: temperature, bins: [1, 5], timeout: 1,
      likelihood: [[0.9, 0.1, 0], [0.1, 0.9, 0]]}
"""


class Simulation:
    """Starts a model that has a period, at 100 s."""

    def __init__(self, robot, model, decision="stop"):
        robot.start(model, *OWN_CLOCK, use_sim_time=True)
        self.robot, self.clock = robot, robot.publisher("clock", Clock)
        self.statuses = robot.diagnostics()
        self.answers = robot.listen(f"bayes_filter/decisions/{decision}", Bool, LATCHED)
        robot.until(
            lambda: counts(self.statuses["clock"])["time"] == "100.000",
            meanwhile=lambda: self.clock.publish(clock_at(100 * 10**9)),
        )

    def received(self, **wanted):
        def count(name):
            return int(counts(self.statuses[name])["received"])

        self.robot.until(lambda: all(count(name) == wanted[name] for name in wanted))

    def answer_at(self, seconds):
        self.robot.step(self.clock, clock_at(round(seconds * 1e9)))
        heard = len(self.answers)
        self.robot.until(lambda: len(self.answers) > heard + 1)
        return self.answers[-1].data


def gauge(value, seconds):
    return stamped(Temperature(temperature=value), seconds)


def test_impossible_readings_keep_no_sensor_fresh(robot, write):
    world = Simulation(robot, write("model.yaml", HEAD + GAUGE))
    publisher = robot.publisher("s", Temperature)
    publisher.publish(gauge(3.0, 100))
    world.received(s=1)
    assert not world.answer_at(100.9)
    publisher.publish(gauge(9.0, 100.9))
    world.received(s=2)
    assert world.answer_at(101.1)


def test_a_threshold_crossed_inside_a_leap_counts(robot, write):
    world = Simulation(robot, write("model.yaml", HEAD + GAUGE), "drift")
    publisher = robot.publisher("s", Temperature)
    publisher.publish(gauge(3.0, 100))
    world.received(s=1)
    assert not world.answer_at(100.1)
    assert world.answer_at(101)


@pytest.mark.parametrize(
    "keys", ["timeout: 1", "topic: t, type: std_msgs/Bool, weight: 0, timeout: 1"]
)
def test_any_sensor_with_a_timeout_must_be_heard(robot, write, keys):
    spare = f"  spare: {{bins: [], likelihood: [[1], [1]], {keys}}}"
    world = Simulation(robot, write("model.yaml", HEAD + GAUGE + spare))
    robot.publisher("s", Temperature).publish(gauge(3.0, 100))
    world.received(s=1)
    assert world.answer_at(100.1) and robot.beliefs[-1].probabilities[0] < 0.2


def test_scores_that_are_nan_are_no_empty_scene(robot, write):
    """As person.yaml reads them, from a type that needs no other package."""
    scores = "type: std_msgs/Float64MultiArray, field: data, reduce: max, empty: 3"
    text = GAUGE.replace("type: sensor_msgs/Temperature, field: temperature", scores)
    world = Simulation(robot, write("model.yaml", HEAD + text))
    publisher = robot.publisher("s", Float64MultiArray)
    publisher.publish(Float64MultiArray())
    world.received(s=1)
    assert not world.answer_at(100.9)
    publisher.publish(Float64MultiArray(data=[math.nan]))
    world.received(s=2)
    assert world.answer_at(101.1)


def test_where_matches_a_byte(robot, write):
    errors = "type: diagnostic_msgs/DiagnosticArray, field: 'status[*].name', reduce: count"
    text = GAUGE.replace("type: sensor_msgs/Temperature, field: temperature", errors)
    robot.start(write("model.yaml", HEAD + text.replace("bins", "where: {level: 2}, bins")))
    robot.publisher("s", DiagnosticArray).publish(
        DiagnosticArray(status=[DiagnosticStatus(level=b"\2")])
    )
    robot.until(lambda: any(belief.probabilities[0] < 0.2 for belief in robot.beliefs))


def test_no_laser_outvotes_a_bumper_that_is_held_or_only_touched(robot):
    pytest.importorskip("tf2_msgs")
    world = Simulation(robot, CONFIG / "blocked_path.yaml", "blocked")
    scan = LaserScan(angle_increment=0.1, range_max=9.0, ranges=[math.inf])
    scan.header.frame_id = "base_link"
    scans, bumper = robot.publisher("scan", LaserScan), robot.publisher("bumper", Bool)
    rangers = [robot.publisher(f"{side}_sensor", Range) for side in ("left", "right")]
    for step in range(90):  # a laser at 100 Hz
        scans.publish(stamped(scan, 100 + step / 100))
        for ranger in rangers * (step % 10 == 0):
            ranger.publish(stamped(Range(range=1.0, max_range=2.0), 100 + step / 100))
    world.received(laser=90, left=9, right=9)
    assert not world.answer_at(100.1)
    for pressed in True, False:
        bumper.publish(Bool(data=pressed))
    world.received(bumper=2)
    assert [world.answer_at(100.2), world.answer_at(100.6)] == [True, False]
    bumper.publish(Bool(data=True))
    world.received(bumper=3)
    assert world.answer_at(100.7) and world.answer_at(100.9)


def test_a_sensor_that_runs_ahead_of_a_leaping_clock_stays_fresh(robot, write):
    world = Simulation(robot, write("model.yaml", HEAD + GAUGE))
    publisher = robot.publisher("s", Temperature)
    for stamp in 100, 130, 130.1:
        publisher.publish(gauge(3.0, stamp))
    world.received(s=3)
    assert world.answer_at(130.2)
    publisher.publish(gauge(3.0, 130.2))
    world.received(s=4)
    assert not world.answer_at(130.3)


COMPOSED = """
import rclpy, rclpy.executors, bayes_filter.ros
rclpy.init()
rclpy.spin(bayes_filter.ros.BayesFilterNode(), rclpy.executors.{}())
"""


@pytest.mark.parametrize("executor", ["SingleThreadedExecutor", "MultiThreadedExecutor"])
def test_on_any_executor_it_is_never_false_through_swaps_and_resets(robot, write, executor):
    model = write("model.yaml", HEAD + GAUGE)
    arguments = "--ros-args", "-r", f"__ns:={robot.namespace}", "-p", f"model:={model}"
    process = robot.run(sys.executable, "-c", COMPOSED.format(executor), *arguments)
    stops = robot.listen("bayes_filter/decisions/stop", Bool, LATCHED)
    publisher, reading = robot.publisher("s", Temperature, qos_profile_sensor_data), gauge(0.0, 0)
    robot.every(0.01, lambda: publisher.publish(reading))
    for _ in range(5):
        assert robot.set("model", str(model)).successful and robot.call("reset", Trigger).success
        assert all(map(robot.change_state, ["deactivate", "cleanup", "configure", "activate"]))
        robot.wait(0.1)
    assert stops and all(each.data for each in stops)
    reading.temperature = 3.0
    robot.until(lambda: not stops[-1].data)
    assert "Traceback" not in process.log
