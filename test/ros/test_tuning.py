"""Living with the node: thresholds, swaps that keep the belief, and the state file."""

import math
import random
import signal
import time

import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
from pytest import approx
from rcl_interfaces.srv import GetParameters, SetParameters, SetParametersAtomically
from rclpy.parameter import Parameter
from std_msgs.msg import Bool
from support import CONFIG
from support.live import LATCHED
from support.textbook import FILTERED

UMBRELLA = (CONFIG / "umbrella.yaml").read_text()
WET = "decisions: {wet: {states: rain, enter: 0.85, exit: 0.3}}\n"


def thresholds(robot):
    names = ["decisions.wet.enter", "decisions.wet.exit"]
    return [
        each.double_value
        for each in robot.call("get_parameters", GetParameters, names=names).values
    ]


def test_thresholds_are_parameters_and_a_swap_keeps_belief_and_decisions(robot, write):
    robot.start(write("model.yaml", UMBRELLA + WET), **{"decisions.wet.exit": 0.4})
    wet = robot.listen("bayes_filter/decisions/wet", Bool, LATCHED)
    umbrella = robot.publisher("umbrella", Bool)
    assert thresholds(robot) == [0.85, 0.4]
    for name, value, cause in ("enter", 0.2, "exit <= enter"), ("exit", "low", "numbers"):
        assert cause in robot.set(f"decisions.wet.{name}", value).reason
    assert robot.set("decisions.wet.enter", 0.8).successful
    assert robot.step(umbrella, Bool(data=True))[0] == approx(FILTERED[0], abs=1e-6)
    robot.until(lambda: wet[-1].data)

    stricter = write("stricter.yaml", UMBRELLA + WET.replace("0.85", "0.99"))
    heard, beliefs = len(wet), len(robot.beliefs)
    assert robot.set("model", str(stricter)).successful
    assert thresholds(robot) == [0.99, 0.3]
    robot.until(lambda: len(robot.beliefs) > beliefs)
    assert robot.step(umbrella, Bool(data=True))[0] == approx(FILTERED[1], abs=1e-6)
    robot.wait(0.5)
    assert len(wet) > heard and all(each.data for each in wet[heard:])

    assert robot.set("model", str(CONFIG / "door.yaml")).successful
    assert not robot.set("decisions.wet.enter", 0.9).successful


def test_a_dump_of_the_parameters_can_be_edited_and_loaded(robot, write):
    model = write("model.yaml", UMBRELLA + WET)
    tuned = write("tuned.yaml", "/**: {ros__parameters: {decisions: {wet: {enter: 1}}}}")
    robot.start(model, "--params-file", tuned)

    def request(enter, leave, **others):
        values = {"decisions.wet.enter": enter, "decisions.wet.exit": leave, **others}
        return [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]

    for given in request(0.2, 0.1), request(0.15, 0.05, model=str(model)):
        results = robot.call("set_parameters", SetParameters, parameters=given).results
        assert all(each.successful for each in results)
        assert thresholds(robot) == [each.value.double_value for each in given[:2]]
    given = request(0.7, 0.6, model=str(model))
    robot.call("set_parameters_atomically", SetParametersAtomically, parameters=given)
    assert thresholds(robot) == [0.7, 0.6]
    assert not robot.set("decisions.wet.enter", math.nan).successful


def test_a_swap_while_inactive_gives_the_new_safe_answer(robot, write):
    robot.start(write("model.yaml", UMBRELLA + WET))
    wet = robot.listen("bayes_filter/decisions/wet", Bool, LATCHED)
    assert robot.change_state("deactivate")
    safe = UMBRELLA + "    timeout: 1\n" + WET.replace("0.3", "0.3, when_stale: true")
    assert robot.set("model", str(write("safe.yaml", safe))).successful
    robot.until(lambda: wet and wet[-1].data)


def test_a_restart_goes_on_from_the_state_file(robot, write, tmp_path):
    model, state = write("model.yaml", UMBRELLA + WET), tmp_path / "belief.npz"
    for expected in FILTERED[:2]:
        robot.start(model, state_file=state)
        assert robot.step(robot.publisher("umbrella", Bool), Bool(data=True))[0] == approx(expected)
        assert robot.process.stop() == 0

    robot.start(CONFIG / "door.yaml", state_file=state)
    assert robot.beliefs[0].probabilities[0] == 0.5 and "other states" in robot.process.log
    assert robot.process.stop() == 0
    first, damaged = (tmp_path / "belief.npz.unused").read_bytes(), state.read_bytes()[:200]
    state.write_bytes(damaged)
    robot.start(CONFIG / "door.yaml", state_file=state)
    assert robot.beliefs[0].probabilities[0] == 0.5 and "damaged" in robot.process.log
    assert [each.read_bytes() for each in sorted(tmp_path.glob("*.unused*"))] == [first, damaged]


def test_a_kill_leaves_a_belief_that_is_moved_over_the_time_away(robot, write, tmp_path):
    stay, state = 0.999, tmp_path / "belief.npz"
    model = write(
        "model.yaml",
        f"""
        states: [fresh, stale]
        prior: [1, 0]
        period: 0.01
        transition: [[{stay}, {1 - stay}], [0, 1]]
        sensors: {{go: {{topic: go, type: std_msgs/Bool, values: [true], likelihood: [[1], [1]]}}}}
    """,
    )

    def steps_since_start(belief):
        """Should be the same at all times: the step in which the belief was last 1."""
        stamp = belief.header.stamp.sec * 100 + belief.header.stamp.nanosec // 10**7
        return stamp - math.log(belief.probabilities[0]) / math.log(stay)

    robot.start(model, state_file=state)
    robot.publisher("go", Bool).publish(Bool(data=True))
    robot.until(lambda: robot.beliefs[-1].probabilities[0] < 0.99)
    began, moved_at = steps_since_start(robot.beliefs[-1]), time.time()
    robot.until(lambda: state.exists() and state.stat().st_mtime > moved_at + 0.2)
    for pause in random.Random(0).sample(range(1200), 4):
        robot.wait(pause / 1000)
        robot.process.stop(signal.SIGKILL)
        robot.start(model, state_file=state)
        robot.wait(0.1)
        assert steps_since_start(robot.beliefs[-1]) == approx(began, abs=0.01, rel=0)
        assert "state_file" not in robot.process.log
