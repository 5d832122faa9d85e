"""Stamps, clocks and QoS, against the live node."""

import time

import numpy as np
import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
from bayes_filter.srv import Estimate, SetBelief
from pytest import approx
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Temperature
from std_msgs.msg import Bool, Float64MultiArray
from std_srvs.srv import Trigger
from support import BAGS, CONFIG, needs_data, real_bags
from support.bag_player import BagPlayer, clock_at
from support.live import counts, stamped
from support.slow_node import start_slow
from support.textbook import FILTERED, STAMPED_UMBRELLA, UMBRELLAS

OWN_CLOCK = "-r", "/clock:=clock"
COUNTER = """
states: [a, b]
transition: identity
sensors:
  s: {topic: s, type: std_msgs/Bool, values: [1, 0], likelihood: [[0.5001, 0.4999], [0.5, 0.5]]}
"""


def seen(umbrella, seconds):
    return stamped(Temperature(temperature=float(umbrella)), seconds)


def end_of(belief):
    return belief.header.stamp.sec * 10**9 + belief.header.stamp.nanosec


def counted(robot):
    """How many readings COUNTER has taken in."""
    a, b = robot.call("predict", Estimate).belief.probabilities
    return round(np.log(a / b) / np.log(0.5001 / 0.5))


def test_a_late_reading_goes_where_it_belongs(robot, write):
    robot.start(write("model.yaml", STAMPED_UMBRELLA))
    umbrella = robot.publisher("umbrella", Temperature)
    assert robot.step(umbrella, seen(False, 2))[0] == approx(0.111111, abs=1e-6)
    assert robot.step(umbrella, seen(True, 1))[0] == approx(0.173804, abs=1e-6)
    assert end_of(robot.beliefs[-1]) == 2 * 10**9


def test_a_zero_stamp_is_the_arrival_time(robot, write):
    robot.start(write("model.yaml", STAMPED_UMBRELLA))
    umbrella, before = robot.publisher("umbrella", Temperature), time.time_ns()
    robot.step(umbrella, seen(True, 0))
    assert before <= end_of(robot.beliefs[-1]) <= time.time_ns()


def test_a_looping_bag_gives_the_same_pass_again(robot, write):
    robot.start(write("model.yaml", STAMPED_UMBRELLA))
    vectors = robot.listen_after_prior("bayes_filter/probabilities", Float64MultiArray)
    umbrella = robot.publisher("umbrella", Temperature)
    for day, umbrella_seen in [*enumerate(UMBRELLAS)] * 2:
        umbrella.publish(seen(umbrella_seen, 100 + 5 * day))
    robot.until(lambda: len(vectors) == 10)
    assert [vector.data[0] for vector in vectors] == approx(FILTERED * 2, abs=1e-6)


def test_simulation_time_that_is_absent_starts_pauses_leaps_and_loops(robot, write):
    model = write("model.yaml", STAMPED_UMBRELLA + "period: 1")
    robot.start(model, *OWN_CLOCK, use_sim_time=True)
    statuses = robot.diagnostics()
    robot.until(lambda: "/clock" in statuses["clock"].message)
    assert "use_sim_time" in robot.process.log and len(robot.beliefs) == 1
    clock, umbrella = robot.publisher("clock", Clock), robot.publisher("umbrella", Temperature)

    def at(seconds):
        return robot.step(clock, clock_at(round(seconds * 1e9)))[0]

    for _ in range(2):
        count = len(robot.beliefs)
        clock.publish(clock_at(1000_200_000_000))
        robot.wait(0.3)
        umbrella.publish(seen(True, 1000.1))
        umbrella.publish(seen(True, 1001.5))  # early, so it waits
        robot.wait(1.2)  # paused for more than a period
        assert len(robot.beliefs) == count
        assert [at(1001), at(1002)] == approx(FILTERED[:2], abs=1e-6)
        assert at(1012.5) == approx(0.5 + 0.383357 * 0.4**10)
        robot.wait(0.3)
        assert (len(robot.beliefs), end_of(robot.beliefs[-1])) == (count + 3, 1012 * 10**9)


def test_the_wall_clock_ends_steps_and_exposes_stamps_from_another_clock(robot, write):
    robot.start(write("model.yaml", STAMPED_UMBRELLA + "period: 0.05"))
    statuses, umbrella = robot.diagnostics(), robot.publisher("umbrella", Temperature)
    robot.until(
        lambda: "use_sim_time" in statuses["umbrella"].message,
        meanwhile=lambda: umbrella.publish(seen(True, 12.0)),
    )
    assert statuses["umbrella"].level == statuses["umbrella"].ERROR
    assert robot.process.log.count("use_sim_time") == 1
    assert {belief.probabilities[0] for belief in robot.beliefs} == {0.5}
    ends = [end_of(belief) for belief in robot.beliefs]
    assert len(ends) > 5 and all(end % 50_000_000 == 0 for end in ends)
    umbrella.publish(seen(True, time.time()))
    robot.until(lambda: robot.beliefs[-1].probabilities[0] > 0.5)


@needs_data
@pytest.mark.parametrize("rate", [1, 10])
@pytest.mark.parametrize("bag", real_bags.PAIRS)
def test_two_real_sensors_agree_with_numpy_and_with_replay(robot, write, cli, bag, rate):
    model = write("model.yaml", real_bags.two_sensor_model(bag))
    end, expected = real_bags.two_sensor_beliefs(bag).popitem()
    robot.start(model, *OWN_CLOCK, use_sim_time=True)
    player = BagPlayer(robot, BAGS / bag, list(real_bags.PAIRS[bag]), clock=True)
    player.play(rate)
    robot.wait(0.5)
    player.publishers["/clock"].publish(clock_at(end + 10**9))
    robot.until(lambda: end_of(robot.beliefs[-1]) == end + 10**9)
    # No reading has come since, so smoothing gives the belief as it stood at the bag's end.
    belief = robot.call("smooth", Estimate, steps=10).belief
    assert end_of(belief) == end
    assert list(belief.probabilities) == approx(expected, abs=1e-12, rel=0)
    replayed = cli("replay", model, BAGS / bag).numbers("p_a")
    assert belief.probabilities[0] == approx(replayed[-1], abs=1e-12, rel=0)


def test_publishers_of_any_quality_are_heard_as_they_come_and_go(robot, write):
    robot.start(write("model.yaml", COUNTER))
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    for count, qos in enumerate(
        [qos_profile_sensor_data, 10, latched, 10, qos_profile_sensor_data], 1
    ):
        publisher = robot.node.create_publisher(Bool, "s", qos)
        robot.wait(0.8)
        robot.step(publisher, Bool(data=True))
        robot.wait(0.4)
        assert counted(robot) == count
        robot.node.destroy_publisher(publisher)


def test_a_message_latched_before_the_start_counts_once(robot, write):
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    publisher = robot.node.create_publisher(Bool, "s", latched)
    publisher.publish(Bool(data=True))
    robot.start(write("model.yaml", COUNTER))
    robot.until(lambda: counted(robot))
    robot.wait(0.8)
    assert counted(robot) == 1


@pytest.mark.parametrize("stepping", ["", "period: 0.1"])
def test_a_burst_of_ten_thousand_all_count(robot, write, stepping):
    robot.start(write("model.yaml", COUNTER + stepping))
    publisher = robot.publisher("s", Bool)
    for _ in range(10_000):
        publisher.publish(Bool(data=True))
    robot.until(lambda: counted(robot) == 10_000)
    assert counts(robot.diagnostics()["s"])["received"] == "10000"


def test_a_stamped_burst_all_counts_however_long_it_queues(robot, write):
    """Few messages, each slow to read. Of a flood, DDS would lose some and resend them 3 s late."""
    model = COUNTER.replace("std_msgs/Bool", "sensor_msgs/Temperature, field: temperature")
    start_slow(robot, write("model.yaml", model + "period: 0.1"), seconds=0.007, max_delay=0.5)
    statuses, publisher = robot.diagnostics(), robot.publisher("s", Temperature)
    for _ in range(300):
        publisher.publish(seen(True, time.time()))
    robot.until(lambda: counts(statuses["s"])["received"] == "300")
    assert counts(statuses["s"])["late"] == "0"
    robot.until(lambda: counted(robot) == 300)


def test_a_publisher_of_the_wrong_type_is_named(robot):
    robot.start(CONFIG / "umbrella.yaml")
    robot.node.create_publisher(Temperature, "umbrella", 10)
    statuses = robot.diagnostics()
    robot.until(lambda: "published as sensor_msgs/msg/Temperature" in statuses["umbrella"].message)


def test_an_idle_best_effort_publisher_that_comes_and_goes_costs_no_message(robot, write):
    robot.start(write("model.yaml", COUNTER))
    reliable, idle = robot.publisher("s", Bool), None
    for number in range(3000):
        if number % 1500 == 100:
            idle = robot.node.create_publisher(Bool, "s", qos_profile_sensor_data)
        elif number % 1500 == 500:
            robot.node.destroy_publisher(idle)
        reliable.publish(Bool(data=True))
        robot.wait(0.0015)
    robot.wait(1)
    assert counted(robot) == 3000


def test_two_sorts_of_publisher_at_once_each_count_once(robot, write):
    robot.start(write("model.yaml", COUNTER))
    publishers = [robot.publisher("s", Bool, qos) for qos in (100, qos_profile_sensor_data)]
    robot.wait(0.5)
    for publisher in publishers * 50:
        publisher.publish(Bool(data=True))
        robot.wait(0.005)
    robot.until(lambda: counted(robot) >= 100)
    robot.wait(0.3)
    assert counted(robot) == 100


def test_a_latched_held_reading_counts_however_old_and_outlives_a_reset(robot, write):
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    robot.node.create_publisher(Temperature, "s", latched).publish(seen(True, time.time() - 3600))
    held = "sensor_msgs/Temperature, field: temperature, per_step: hold"
    robot.start(write("model.yaml", COUNTER.replace("std_msgs/Bool", held) + "period: 0.05"))
    robot.until(lambda: counted(robot) > 5)
    assert robot.call("reset", Trigger).success
    robot.until(lambda: counted(robot) > 5)


def test_a_belief_set_before_the_clock_starts_is_kept(robot, write):
    robot.start(write("model.yaml", STAMPED_UMBRELLA + "period: 1"), *OWN_CLOCK, use_sim_time=True)
    assert robot.call("set_belief", SetBelief, probabilities=[1.0, 0.0]).success
    clock = robot.publisher("clock", Clock)
    clock.publish(clock_at(5000 * 10**9))
    robot.wait(0.5)
    assert robot.step(clock, clock_at(5001 * 10**9))[0] == approx(0.7)


def test_stamp_arrival_lets_a_sensor_on_another_clock_count(robot, write):
    own = "sensor_msgs/Temperature, field: temperature, stamp: arrival"
    robot.start(write("model.yaml", COUNTER.replace("std_msgs/Bool", own) + "period: 0.05"))
    publisher = robot.publisher("s", Temperature)
    for _ in range(5):
        publisher.publish(seen(True, 12.0))
    robot.until(lambda: counted(robot) == 5)


def test_a_remapped_topic_is_not_remapped_again_to_find_its_publishers(robot, write):
    robot.start(write("model.yaml", COUNTER), "-r", "s:=other", "-r", "other:=s")
    robot.node.create_publisher(Bool, "s", 10)
    robot.wait(0.8)
    publisher = robot.node.create_publisher(Bool, "other", qos_profile_sensor_data)
    robot.until(lambda: len(robot.beliefs) > 1, lambda: publisher.publish(Bool(data=True)))


def test_a_bag_played_with_a_second_clock_is_told_why_its_scans_are_late(robot):
    robot.start(CONFIG / "obstacle.yaml", *OWN_CLOCK, use_sim_time=True)
    statuses, recorded = robot.diagnostics(), robot.publisher("clock", Clock)
    recorded.publish(clock_at(12 * 10**9))
    robot.until(lambda: counts(statuses["clock"])["time"] == "12.000")
    assert statuses["clock"].message == "OK"

    players = robot.publisher("clock", Clock)
    players.publish(clock_at(1_700_000_000 * 10**9))
    robot.until(lambda: "without --clock" in statuses["clock"].message)
    assert statuses["clock"].level == statuses["clock"].ERROR
    assert robot.process.log.count("/clock has 2 publishers") == 1
    robot.node.destroy_publisher(players)
    robot.until(lambda: "publishers" not in statuses["clock"].message)
