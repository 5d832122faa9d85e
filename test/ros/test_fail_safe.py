"""The live node's `stop` is never false while it cannot know that the way is clear."""

import signal
import sys
import time

import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
from array import array

import numpy as np
from bayes_filter.srv import Estimate, SetBelief
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Bool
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

    # However far behind it is, it ends before ros2 launch would lose patience and kill it.
    started = time.monotonic()
    assert robot.process.stop() == 0 and time.monotonic() - started < 5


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
