"""The live node's `stop` is never false while it cannot know that the way is clear."""

import os
import re
import signal
import sys
import time
from pathlib import Path

import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
from array import array

import numpy as np
from bayes_filter.srv import Estimate, SetBelief
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Bool, String
from std_srvs.srv import Trigger
from support import CONFIG
from support.bag_player import clock_at
from support.live import LATCHED, counts, stamped

OBSTACLE = CONFIG / "obstacle.yaml"
STOP = "bayes_filter/decisions/stop"


def scan(metres, seconds=None):
    message = LaserScan(angle_increment=0.1, range_min=0.1, range_max=9.0, ranges=[metres])
    return stamped(message, seconds or time.time())


def clear_way(robot, model=OBSTACLE):
    """Start the node, and show it a clear way until it believes that. Gives the laser's timer."""
    robot.start(model)
    robot.stops, robot.scans = robot.listen(STOP, Bool, LATCHED), robot.publisher("scan", LaserScan)
    laser = robot.every(0.05, lambda: robot.scans.publish(scan(3.0)))
    robot.until(lambda: robot.stops and not robot.stops[-1].data)
    return laser


def disturb(robot):
    """A reset, a swap, and a deactivation and activation."""
    assert robot.call("reset", Trigger).success
    robot.wait(0.3)
    assert robot.set("model", str(OBSTACLE)).successful
    robot.wait(0.3)
    assert robot.change_state("deactivate") and robot.change_state("activate")
    robot.wait(0.5)


def test_with_no_laser_it_is_never_false(robot):
    robot.start(OBSTACLE, "-r", "/clock:=clock", use_sim_time=True)
    stops, clock = robot.listen(STOP, Bool, LATCHED), robot.publisher("clock", Clock)
    robot.every(0.02, lambda: clock.publish(clock_at(time.monotonic_ns())))
    robot.wait(0.5)
    assert robot.call("set_belief", SetBelief, probabilities=[0.0, 1.0]).success
    disturb(robot)
    assert len(stops) > 5 and all(each.data for each in stops)


def test_with_an_obstacle_it_is_never_false(robot):
    stops, scans = [], robot.node.create_publisher(LaserScan, "scan", 10)
    robot.node.create_subscription(Bool, STOP, stops.append, LATCHED)
    robot.every(0.1, lambda: scans.publish(scan(0.3)))
    for _ in range(2):
        robot.start(OBSTACLE)
        robot.until(lambda: robot.beliefs[-1].probabilities[0] > 0.9)
        disturb(robot)
        assert robot.process.stop() == 0
    assert len(stops) > 20 and all(each.data for each in stops)


def test_a_frozen_driver_and_a_subscriber_that_comes_later(robot):
    clear_way(robot).cancel()
    statuses, frozen = robot.diagnostics(), scan(3.0)
    robot.wait(0.2)
    robot.step(robot.scans, frozen)
    steps = len(robot.beliefs)
    robot.every(0.05, lambda: robot.scans.publish(frozen))
    robot.until(lambda: robot.stops[-1].data and "stale" in statuses["laser"].message)
    assert len(robot.beliefs) == steps and int(counts(statuses["laser"])["repeats"]) > 3
    volatile = robot.listen(STOP, Bool, 1)
    robot.until(lambda: len(volatile) > 3)
    assert all(each.data for each in volatile)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, "deactivate", "shutdown"])
def test_the_last_word_is_the_safe_one(robot, how):
    clear_way(robot)
    assert robot.change_state(how) if isinstance(how, str) else robot.process.stop(how) == 0
    robot.until(lambda: robot.stops[-1].data)
    robot.wait(0.5)
    assert robot.stops[-1].data


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_so_is_it_in_a_program_of_your_own_that_spins_the_node(robot, how):
    code = "import rclpy, bayes_filter.ros as r; rclpy.init(); r.spin(r.BayesFilterNode())"
    arguments = "--ros-args", "-r", f"__ns:={robot.namespace}", "-p", f"model:={OBSTACLE}"
    process = robot.run(sys.executable, "-c", code, *arguments)
    stops, scans = robot.listen(STOP, Bool, LATCHED), robot.publisher("scan", LaserScan)
    robot.until(lambda: stops and not stops[-1].data, lambda: scans.publish(scan(3.0)))
    process.stop(how)
    robot.until(lambda: stops[-1].data)


def test_a_stamp_from_the_future_is_no_bag_loop(robot):
    robot.start(OBSTACLE)
    stops, scans = robot.listen(STOP, Bool, LATCHED), robot.publisher("scan", LaserScan)
    statuses = robot.diagnostics()
    for ahead in [0] * 5 + [30] + [0] * 5:
        robot.step(scans, scan(0.3, time.time() + ahead))
    robot.until(lambda: counts(statuses["laser"])["received"] == "11")
    assert (counts(statuses["laser"])["early"], counts(statuses["clock"])["restarts"]) == ("1", "0")
    assert all(each.data for each in stops)


@pytest.mark.parametrize("delay", [3, 30])
def test_scans_that_are_old_from_the_first_one_clear_nothing(robot, delay):
    robot.start(OBSTACLE)
    stops, scans = robot.listen(STOP, Bool, LATCHED), robot.publisher("scan", LaserScan)
    statuses = robot.diagnostics()
    robot.every(0.05, lambda: scans.publish(scan(3.0, time.time() - delay)))
    robot.until(lambda: len(robot.beliefs) > 10 and "stamp: arrival" in statuses["laser"].message)
    assert all(each.data for each in stops) and statuses["laser"].level == statuses["laser"].ERROR


def test_one_old_message_clears_nothing_but_an_old_bag_plays(robot):
    robot.start(OBSTACLE)
    stops, scans = robot.listen(STOP, Bool, LATCHED), robot.publisher("scan", LaserScan)
    assert robot.step(scans, scan(3.0, time.time() - 3600))[0] < 0.2
    heard = len(stops)
    robot.until(lambda: len(stops) > heard + 2)
    assert all(each.data for each in stops)
    robot.until(lambda: not stops[-1].data, lambda: scans.publish(scan(3.0, time.time() - 3600)))


UNSTAMPED = """
states: [blocked, clear]
transition: [[0.95, 0.05], [0.05, 0.95]]
sensors:
  s: {topic: s, type: std_msgs/Bool, values: [true, false], timeout: 1,
      likelihood: [[0.8, 0.2], [0.1, 0.9]]}
decisions: {stop: {states: blocked, enter: 0.8, exit: 0.2, when_stale: true}}
"""
# A message on `block` holds up every callback until the file that it names appears.
BLOCKABLE = """
import os, time, rclpy, bayes_filter.ros, std_msgs.msg
def block(message):
    print("blocked", flush=True)
    while not os.path.exists(message.data):
        time.sleep(0.01)
rclpy.init()
node = bayes_filter.ros.BayesFilterNode()
node.create_subscription(std_msgs.msg.String, "block", block, 1)
bayes_filter.ros.spin(node)
"""


@pytest.mark.parametrize("how", ["a callback blocks", "SIGSTOP"])
def test_what_queued_while_the_node_was_held_up_keeps_no_dead_sensor_alive(robot, write, how):
    model, release = write("model.yaml", UNSTAMPED), robot.folder / "release"
    arguments = "--ros-args", "-r", f"__ns:={robot.namespace}", "-p", f"model:={model}"
    process = robot.run(sys.executable, "-c", BLOCKABLE, *arguments)
    stops, readings = robot.listen(STOP, Bool, LATCHED), robot.publisher("s", Bool)
    blocks, statuses = robot.publisher("block", String), robot.diagnostics()
    robot.until(lambda: stops and not stops[-1].data, lambda: readings.publish(Bool()))
    try:
        if how == "SIGSTOP":
            process.popen.send_signal(signal.SIGSTOP)
        else:
            blocks.publish(String(data=str(release)))
            robot.until(lambda: "blocked" in process.log)
        for _ in range(3):
            robot.wait(0.05)
            readings.publish(Bool())
        robot.wait(1.5)  # the sensor is dead for longer than its timeout
        heard = len(stops)
    finally:
        release.touch()
        process.popen.send_signal(signal.SIGCONT)
    robot.until(lambda: len(stops) > heard + 6 and "stale" in statuses["s"].message)
    # An answer that was being sent as the process stopped may still come out.
    assert all(each.data for each in stops[heard + (how == "SIGSTOP") :])
    robot.until(lambda: not stops[-1].data, lambda: readings.publish(Bool()))


def test_a_latch_stays_closed_through_a_reboot_a_swap_and_a_kill_until_cleanup(robot, write):
    text = OBSTACLE.read_text().replace("exit: 0.2", "exit: 0")
    model, state = write("latch.yaml", text), robot.folder / "state.npz"
    robot.start(model, state_file=state)
    stops, scans = robot.listen(STOP, Bool, LATCHED), robot.publisher("scan", LaserScan)
    laser = {"metres": 3.0, "behind": 0.0}
    robot.every(0.05, lambda: scans.publish(scan(laser["metres"], time.time() - laser["behind"])))

    def see_a_clear_way():
        steps = len(robot.beliefs)
        robot.until(
            lambda: len(robot.beliefs) > steps + 8 and robot.beliefs[-1].probabilities[1] > 0.9
        )

    robot.until(lambda: stops and not stops[-1].data)
    laser["metres"] = 0.3
    robot.until(lambda: robot.beliefs[-1].probabilities[0] > 0.99 and stops[-1].data)
    closed = len(stops)
    laser.update(metres=3.0, behind=time.time() - 1)  # its clock starts again
    see_a_clear_way()
    for other in (
        write("classifier.yaml", "states: 2"),
        write("b.yaml", text.replace("clear", "free")),
    ):
        assert robot.set("model", str(other)).successful
    see_a_clear_way()
    for how in signal.SIGINT, signal.SIGKILL:
        robot.process.stop(how)
        robot.start(model, state_file=state)
        see_a_clear_way()
    assert all(each.data for each in stops[closed:])
    assert all(map(robot.change_state, ["deactivate", "cleanup", "configure", "activate"]))
    robot.until(lambda: not stops[-1].data)


def test_an_old_state_file_does_not_clear_a_blocked_way(robot, write):
    text = OBSTACLE.read_text().replace("0.95", "0.9999").replace("0.05", "0.0001")
    model, state = write("steady.yaml", text), robot.folder / "state.npz"
    robot.start(model, state_file=state)
    assert robot.call("set_belief", SetBelief, probabilities=[0.0, 1.0]).success
    assert robot.process.stop() == 0
    robot.start(model, state_file=state)
    stops, scans = robot.listen(STOP, Bool, LATCHED), robot.publisher("scan", LaserScan)
    assert robot.step(scans, scan(0.3))[0] < 0.01
    robot.until(lambda: robot.beliefs[-1].probabilities[0] > 0.9, lambda: scans.publish(scan(0.3)))
    assert all(each.data for each in stops)


def test_a_sensor_with_no_timeout_of_its_own_is_missed_when_it_is_the_only_evidence(robot, write):
    beat = "period: 0.1\nsignals: {beat: {topic: beat, type: std_msgs/Bool, timeout: 1}}"
    robot.start(write("model.yaml", UNSTAMPED.replace(" timeout: 1,", "") + beat))
    stops, statuses = robot.listen(STOP, Bool, LATCHED), robot.diagnostics()
    readings, beats = robot.publisher("s", Bool), robot.publisher("beat", Bool)
    robot.every(0.05, lambda: beats.publish(Bool()))
    robot.until(lambda: stops and not stops[-1].data, lambda: readings.publish(Bool()))
    robot.until(lambda: stops[-1].data and "silent, so stale" in statuses["s"].message)


def test_the_node_reports_an_enter_that_is_out_of_reach_and_what_check_warns_of(robot, write):
    text = UNSTAMPED.replace("enter: 0.8", "enter: 0.95") + "forget: 0.9\n"
    robot.start(write("model.yaml", text))
    stops, statuses = robot.listen(STOP, Bool, LATCHED), robot.diagnostics()
    assert robot.step(robot.publisher("s", Bool), Bool())[0] < 0.2
    heard = len(stops)
    robot.until(lambda: len(stops) > heard + 2 and "model" in statuses)
    assert all(each.data for each in stops) and "always true" in statuses["model"].message
    assert statuses["model"].level == statuses["model"].ERROR
    assert robot.set("model", str(write("likely.yaml", text + "period: 0.1"))).successful
    robot.until(lambda: re.search(r"WARN.*stop cannot reach 'enter'", robot.process.log))


def test_with_no_clock_a_stale_sensor_is_an_error(robot):
    robot.start(OBSTACLE, "-r", "/clock:=clock", use_sim_time=True)
    statuses = robot.diagnostics()
    robot.until(lambda: "laser" in statuses and "/clock" in statuses["laser"].message)
    assert statuses["laser"].level == statuses["laser"].ERROR


def camera_model(sensors):
    """With many sensors on one topic, the node cannot keep up on any machine."""
    sensor = (
        "{topic: image, type: sensor_msgs/Image, field: data, reduce: mean, timeout: 1, "
        "bins: [100], likelihood: [[0.4, 0.6], [0.6, 0.4]]}"
    )
    text = "states: [blocked, clear]\ntransition: [[0.9, 0.1], [0.1, 0.9]]\nsensors:\n"
    text += "".join(f"  c{number}: {sensor}\n" for number in range(sensors))
    return text + "decisions: {stop: {states: blocked, enter: 0.8, exit: 0.2, when_stale: true}}"


@pytest.mark.parametrize("is_stamped", [True, False])
def test_a_node_that_is_behind_says_so_and_notices_a_dead_camera(robot, write, is_stamped):
    robot.start(write("model.yaml", camera_model(150)))
    stops, statuses = robot.listen(STOP, Bool, LATCHED), robot.diagnostics()
    images = robot.publisher("image", Image, 10)
    image = Image(data=array("B", bytes(640 * 480 * 3)))
    camera = robot.every(1 / 30, lambda: images.publish(stamped(image, is_stamped * time.time())))
    robot.until(lambda: "fallen behind" in statuses["c0"].message)
    assert statuses["c0"].level == statuses["c0"].ERROR
    robot.until(lambda: int(counts(statuses["c0"])["lost"]) > 60)
    camera.cancel()
    robot.until(lambda: stops[-1].data and "silent" in statuses["c0"].message)
    # It read only the newest few. The others would have kept the camera alive.
    assert int(counts(statuses["c0"])["received"]) < int(counts(statuses["c0"])["lost"])


def test_with_no_timeout_the_queue_is_bounded_in_bytes(robot, write):
    text = camera_model(60).replace("timeout: 1, ", "").replace(", when_stale: true", "")
    robot.start(write("model.yaml", text))
    statuses, images = robot.diagnostics(), robot.publisher("image", Image, 10)
    image = Image(data=array("B", bytes(3_000_000)))
    robot.every(1 / 30, lambda: images.publish(image))
    robot.until(lambda: "64 MB" in statuses["c0"].message)

    # However far behind it is, it ends before ros2 launch would lose patience and kill it. Its own
    # CPU time shows that on a busy machine too.
    stat = Path(f"/proc/{robot.process.popen.pid}/stat").read_text().rpartition(")")[2].split()
    so_far = (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK") + sum(os.times()[2:4])
    assert robot.process.stop() == 0 and sum(os.times()[2:4]) - so_far < 5


def test_decisions_go_on_while_slow_requests_are_served(robot, write, tmp_path):
    from scipy.sparse import diags, save_npz

    size = 50_000
    save_npz(tmp_path / "ring.npz", diags([0.5, 0.5, 0.5], [0, 1, 1 - size], (size, size)).tocsr())
    robot.start(
        write(
            "model.yaml",
            f"""
        states: {size}
        transition: ring.npz
        decisions: {{stop: {{states: 0, enter: 0.8, exit: 0.2}}}}
    """,
        )
    )
    rows = np.random.default_rng(0).dirichlet(np.ones(300), 300).tolist()
    big = write("big.yaml", f"states: 300\nsensors: {{s: {{values: 300, likelihood: {rows}}}}}")
    stops = robot.listen(STOP, Bool, LATCHED)
    for ask in (
        lambda: robot.call("predict", Estimate, steps=10_000).success,
        lambda: robot.set("classifier", str(big)).successful,
    ):
        heard, started = len(stops), time.monotonic()
        assert ask()
        # Served in turn, a request would let no answer out until it was done.
        assert len(stops) - heard >= (time.monotonic() - started) // 0.5
