"""Signals, frames and classifiers in the real node."""

import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
from bayes_filter.srv import Classify, Estimate
from geometry_msgs.msg import TransformStamped
from pytest import approx
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Float64MultiArray
from support import BAGS, CONFIG, needs_data
from support.bag_player import BagPlayer, clock_at
from support.live import LATCHED

TFMessage = pytest.importorskip("tf2_msgs.msg").TFMessage

OWN_TOPICS = "-r", "/clock:=clock", "-r", "/tf_static:=tf_static"
# So weak, beside so slow a transition, that the last belief depends on every reading.
WEAK = "likelihood: [[0.503, 0.497], [0.5, 0.5]]"
EVERY_SORT = f"""
states: [a, b]
period: 0.1
transition: [[0.9999, 0.0001], [0.0003, 0.9997]]
signals:
  speed: {{topic: odom, type: nav_msgs/Odometry, field: norm(twist.twist.linear), timeout: 1}}
  yaw: {{topic: odom, type: nav_msgs/Odometry, field: yaw(pose.pose.orientation)}}
  accel: {{topic: imu, type: sensor_msgs/Imu, field: norm(linear_acceleration), per_step: mean}}
  ahead: {{topic: scan, type: sensor_msgs/LaserScan, sector: [-0.5, 0.5], frame: base_link,
          per_step: hold, timeout: 0.3, empty: 9}}
  wheel: {{topic: joint_states, type: sensor_msgs/JointState, field: abs(velocity),
          where: {{name: wheel_left_joint}}}}
sensors:
  near: {{topic: scan, type: sensor_msgs/LaserScan, sector: [0, 3], frame: base_footprint,
         field: count(ranges < 1), bins: [40], {WEAK}}}
  slip: {{value: abs(0.033 * wheel - speed), bins: [0.001], {WEAK}}}
  shake: {{value: "std(last(accel, 20))", bins: [0.01], {WEAK}}}
  closing: {{value: "slope(last(min(ahead, 3), 10))", bins: [0], {WEAK}}}
  turning: {{value: "yaw - median(last(yaw, 5))", bins: [0.001], {WEAK}}}
"""
CLASSIFIER = """
states: [a, b]
prior: [0.2, 0.8]
sensors:
  size: {topic: values, type: std_msgs/Float64MultiArray, field: norm(data), bins: [4],
         likelihood: [[0.9, 0.1], [0.3, 0.7]]}
"""


def end_of(belief):
    return belief.header.stamp.sec * 10**9 + belief.header.stamp.nanosec


def backwards():
    link = TransformStamped(child_frame_id="laser")
    link.header.frame_id = "base_link"
    link.transform.rotation.z, link.transform.rotation.w = 1.0, 0.0
    return link


def mount_backwards(robot):
    publisher = robot.node.create_publisher(TFMessage, "tf_static", LATCHED)
    publisher.publish(TFMessage(transforms=[backwards()]))
    return publisher


def wall_behind_the_scanner():
    scan = LaserScan(angle_increment=3.14, range_min=0.1, range_max=9.0, ranges=[5.0, 0.5])
    scan.header.frame_id = "laser"
    return scan


@needs_data
def test_a_real_bag_with_a_signal_of_each_sort_ends_in_replays_belief(robot, write, cli):
    model, bag = write("model.yaml", EVERY_SORT), BAGS / "turtlebot3_gazebo"
    robot.start(model, *OWN_TOPICS, use_sim_time=True)
    transforms = robot.publisher("tf_static", TFMessage, LATCHED)
    with pytest.importorskip("rosbags.rosbag2").Reader(bag) as reader:
        for _, _, data in reader.messages(reader.topics["/tf_static"].connections):
            transforms.publish(bytes(data))
    player = BagPlayer(robot, bag, ["/odom", "/imu", "/scan", "/joint_states"], clock=True)
    player.play(2)
    robot.wait(0.5)

    replayed = cli("replay", model, bag)
    assert "set aside" not in replayed.err
    end = round(replayed.numbers("time")[-1] * 10) * 10**8
    player.publishers["/clock"].publish(clock_at(end))
    robot.until(lambda: end_of(robot.beliefs[-1]) == end)
    belief = robot.call("predict", Estimate).belief
    assert belief.probabilities[0] == approx(replayed.numbers("p_a")[-1], abs=1e-12, rel=0)


def test_the_obstacle_example_watches_the_robots_front(robot):
    robot.start(CONFIG / "obstacle.yaml", *OWN_TOPICS)
    scans, statuses = robot.publisher("scan", LaserScan), robot.diagnostics()
    assert robot.step(scans, wall_behind_the_scanner()) == [0.5, 0.5]
    robot.until(lambda: "tf_static" in statuses["laser"].message)

    transforms = mount_backwards(robot)
    robot.until(lambda: robot.step(scans, wall_behind_the_scanner())[0] > 0.99)
    # A new model knows the mounting at once, even if nobody would say it again.
    robot.node.destroy_publisher(transforms)
    assert robot.set("model", str(CONFIG / "obstacle.yaml")).successful
    robot.wait(0.3)
    assert robot.step(scans, wall_behind_the_scanner())[0] > 0.99


def test_beams_under_range_min_block_the_way_and_diagnostics_name_them(robot):
    robot.start(CONFIG / "obstacle.yaml", *OWN_TOPICS)
    scans, statuses = robot.publisher("scan", LaserScan), robot.diagnostics()
    ranges = [3.0, 0.1, 0.1, 0.1, 3.0]
    scan = LaserScan(angle_min=-0.2, angle_increment=0.1, range_min=0.12, ranges=ranges)
    assert robot.step(scans, scan)[0] == approx(8 / 9)
    robot.until(
        lambda: "from -0.10 to 0.10 rad" in statuses["laser"].message,
        meanwhile=lambda: scans.publish(scan),
    )


def test_a_mounting_on_tf_serves_until_it_moves(robot):
    robot.start(CONFIG / "obstacle.yaml", *OWN_TOPICS, "-r", "/tf:=tf")
    scans, statuses = robot.publisher("scan", LaserScan), robot.diagnostics()
    transforms, link = robot.node.create_publisher(TFMessage, "tf", 10), backwards()

    def send():
        transforms.publish(TFMessage(transforms=[link]))
        scans.publish(wall_behind_the_scanner())

    robot.until(lambda: robot.beliefs and robot.beliefs[-1].probabilities[0] > 0.99, meanwhile=send)
    link.transform.translation.x = 0.1
    robot.until(lambda: "changes on /tf" in statuses["laser"].message, meanwhile=send)


def test_a_turned_scanner_with_no_frame_draws_a_warning(robot, write):
    text = (CONFIG / "obstacle.yaml").read_text().replace("frame: base_link", "")
    mount_backwards(robot)
    robot.start(write("model.yaml", text), *OWN_TOPICS)
    scans = robot.publisher("scan", LaserScan)
    robot.until(
        lambda: "frame: base_link" in robot.process.log,
        meanwhile=lambda: scans.publish(wall_behind_the_scanner()),
    )


def test_a_model_with_no_transition_classifies_each_step(robot, write):
    robot.start(write("model.yaml", CLASSIFIER))
    values = robot.publisher("values", Float64MultiArray)
    rows = [1.0, 1.0], [1.0, 1.0], [3.0, 3.0]
    beliefs = [robot.step(values, Float64MultiArray(data=row))[0] for row in rows]
    assert beliefs == approx([18 / 42, 18 / 42, 2 / 58])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLASSIFIER.replace("std_msgs/", "absent_msgs/"), "not installed"),
        (CLASSIFIER + f"  other: {{topic: other, bins: [0], {WEAK}}}", "what advances time"),
    ],
    ids=["no package", "no period"],
)
def test_a_classifier_that_cannot_subscribe_says_why_and_still_serves(robot, write, text, cause):
    process = robot.launch(model=write("model.yaml", text))
    answer = robot.call("classify", Classify, features=[1.0], names=["size"])
    assert answer.probabilities[0] == approx(18 / 42)
    assert "not subscribing" in process.log and cause in process.log
