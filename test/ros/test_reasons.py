"""The node says why each decision changed."""

import re
import time
from unittest.mock import ANY

import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool
from support import CONFIG
from support.live import LATCHED, counts, stamped

from bayes_filter.model.decisions import Change
from bayes_filter.ros.filter.decision_log import BURST, DecisionLog

OBSTACLE = CONFIG / "obstacle.yaml"


def logged(robot):
    return re.findall(r"stop is (true|false) at [\d.]+: (.*)", robot.process.log)


def see(robot, metres, stop):
    """Send scans until `stop` has this answer."""
    scan = LaserScan(angle_increment=0.1, range_min=0.1, range_max=9.0, ranges=[metres])
    robot.until(
        lambda: robot.stops[-1].data == stop,
        lambda: robot.scans.publish(stamped(scan, time.time())),
    )


def start(robot, model):
    robot.start(model)
    robot.stops = robot.listen("bayes_filter/decisions/stop", Bool, LATCHED)
    robot.scans = robot.publisher("scan", LaserScan)
    robot.until(lambda: robot.stops)
    see(robot, 3.0, False)


def test_five_dropouts_and_two_obstacles_each_get_a_line_and_a_reason(robot):
    start(robot, OBSTACLE)
    causes = ["dropout", "dropout", "obstacle", "dropout", "obstacle", "dropout", "dropout"]
    for cause in causes:
        if cause == "dropout":
            robot.until(lambda: robot.stops[-1].data)
        else:
            see(robot, 0.3, True)
        see(robot, 3.0, False)
    robot.until(lambda: robot.stops[-1].data)

    lines = robot.until(lambda: len(logged(robot)) >= 17 and logged(robot))
    assert [answer for answer, _ in lines] == ["true", "false"] * 8 + ["true"]
    # A near reading is 0.8 / 0.1 times likelier if the way is blocked.
    reasons = {"dropout": "stale: laser", "obstacle": "laser +3.0 bits"}
    assert [reason for _, reason in lines[2:-1:2]] == [reasons[cause] for cause in causes]
    statuses = robot.diagnostics()
    robot.until(lambda: counts(statuses["decisions/stop"])["changes"] == "16")
    assert counts(statuses["decisions/stop"])["reason"] == "stale: laser"
    assert statuses["decisions/stop"].message == "true: stale: laser"


def test_the_log_follows_the_topic_through_a_swap_and_a_deactivation(robot, write):
    model = write("model.yaml", OBSTACLE.read_text().replace("timeout: 1.0", "timeout: 60"))
    start(robot, model)
    assert robot.set("model", str(model)).successful
    robot.until(lambda: robot.stops[-1].data)
    see(robot, 3.0, False)
    assert robot.change_state("deactivate") and robot.change_state("activate")
    robot.until(lambda: robot.stops[-1].data)
    see(robot, 3.0, False)
    lines = robot.until(lambda: len(logged(robot)) >= 7 and logged(robot))
    stale, inactive = ("true", "stale: laser"), ("true", "the node is not active")
    clear = "false", ANY
    assert lines == [stale, clear, stale, clear, inactive, stale, clear]
    statuses = robot.diagnostics()
    assert counts(statuses["decisions/stop"])["changes"] == "5"


def test_the_rate_limit_counts_what_it_leaves_out_and_ends_on_the_present_answer():
    lines, uptime = [], [0.0]
    log = DecisionLog(lines.append, lambda: uptime[0])
    for number in range(BURST + 30):
        log.note(Change(number * 10**6, "flicker", number % 2 == 0, f"reason {number}"))
    log.note(Change(0, "stop", True, "undecided"))
    log.poll()
    assert len(lines) == BURST + 1 and lines[-1] == "stop is true at 0.000: undecided"

    uptime[0] = 1.0
    log.poll()
    log.poll()
    assert lines[BURST + 1 :] == [
        "flicker is false at 0.049: reason 49 (earlier changes not logged: 29)"
    ]
    log.note(Change(10**9, "flicker", True, "last"))
    log.poll()
    assert len(lines) == BURST + 2
    log.flush()
    assert lines[-1] == "flicker is true at 1.000: last"
    assert [status.values["changes"] for status in log.report(["flicker", "stop"])] == ["50", "0"]
