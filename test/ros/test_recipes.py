"""This package's side of docs/recipes.md, with the commands and files taken from the page."""

import re
import shlex
import signal
import sys
import time
from itertools import pairwise

import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
import yaml
from bayes_filter.msg import Belief
from lifecycle_msgs.msg import State, Transition
from lifecycle_msgs.srv import ChangeState, GetState
from pytest import approx
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool, String
from support import ROOT
from support.live import LATCHED

PAGE = (ROOT / "docs" / "recipes.md").read_text()


def block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.S)[1]


def start(robot, containing):
    """The node of the page's launch command that has these words. It needs no launch_ros."""
    (line,) = re.findall(rf"^\$ ros2 launch bayes_filter \S+ (.*{containing}.*)", PAGE, re.M)
    given = dict(word.split(":=", 1) for word in shlex.split(line))
    rules = [f"__node:={given.pop('name')}", *given.pop("remappings", "").split()]
    return robot.launch(*(word for rule in rules for word in ("-r", rule)), **given)


def scanning(robot, distance):
    """A function that publishes one scan."""
    laser = robot.publisher("front/scan", LaserScan)
    scan = LaserScan(angle_increment=0.1, range_min=0.1, range_max=9.0, ranges=[distance])
    return lambda: laser.publish(scan)


def test_a_twist_mux_lock_is_open_only_while_the_filter_lives_and_sees_a_clear_way(robot):
    lock = yaml.safe_load(block("yml"))["twist_mux"]["ros__parameters"]["locks"]["obstacle"]
    process, heard = start(robot, "remappings"), []
    robot.until(lambda: robot.node.count_publishers(lock["topic"]))
    robot.wait(0.5)
    # As twist_mux does: volatile, and perhaps later than the filter.
    robot.node.create_subscription(
        Bool, lock["topic"], lambda message: heard.append((time.monotonic(), message.data)), 1
    )
    robot.until(lambda: len(heard) > 4)
    assert all(locked for _, locked in heard)  # There is no laser yet.
    robot.until(lambda: not heard[-1][1], scanning(robot, 5.0))
    assert max(later[0] - earlier[0] for earlier, later in pairwise(heard)) < lock["timeout"]

    process.stop(signal.SIGKILL)
    robot.wait(lock["timeout"] + 0.5)
    assert time.monotonic() - heard[-1][0] > lock["timeout"]


def test_the_calls_of_nav2s_lifecycle_manager(robot):
    start(robot, "autostart:=false")
    startup = [("CONFIGURE", "INACTIVE"), ("ACTIVATE", "ACTIVE")]
    reset = [("DEACTIVATE", "INACTIVE"), ("CLEANUP", "UNCONFIGURED")]
    pause_and_resume = [reset[0], startup[1]]
    shutdown = [*reset, ("UNCONFIGURED_SHUTDOWN", "FINALIZED")]
    for transition, state in [*startup, *pause_and_resume, *reset, *startup, *shutdown]:
        request = Transition(id=getattr(Transition, f"TRANSITION_{transition}"))
        assert robot.call("obstacle/change_state", ChangeState, transition=request).success
        found = robot.call("obstacle/get_state", GetState).current_state.id
        assert found == getattr(State, f"PRIMARY_STATE_{state}")


def test_one_filter_into_another(robot, write, monkeypatch):
    monkeypatch.chdir(write("route.yaml", block("yaml")).parent)
    start(robot, "remappings")
    start(robot, "route.yaml")
    replan = robot.listen("route/decisions/replan", Bool)
    beliefs = robot.listen("route/belief", Belief, LATCHED)
    robot.until(lambda: replan and replan[-1].data, scanning(robot, 0.3))
    robot.until(lambda: beliefs[-1].probabilities[1] >= 0.9)
    assert len(beliefs) > 3  # Someone who walks past, in two seconds, closes nothing.


def test_twenty_filters_in_one_process(robot, write):
    process = robot.run(sys.executable, write("doors.py", block("python")))
    robot.beliefs = robot.listen("/door_19/bayes_filter/belief", Belief, LATCHED)
    others = robot.listen("/door_0/bayes_filter/belief", Belief, LATCHED)
    robot.until(lambda: robot.beliefs and others)
    camera = robot.publisher("/door_19/door_seen", String)
    assert robot.step(camera, String(data="open")) == approx([0.75, 0.25])
    assert list(others[-1].probabilities) == [0.5, 0.5]
    process.stop()
    assert "Traceback" not in process.log
