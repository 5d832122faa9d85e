"""The launch files, under the real launch system."""

import os
import signal
import sys

import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
from ament_index_python import get_packages_with_prefixes
from bayes_filter.msg import Belief
from bayes_filter.srv import Classify
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from pytest import approx
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool
from support import CONFIG, ROOT, without_desk
from support.live import LATCHED, PATIENCE

pytest.importorskip("launch_ros", reason="launch_ros is not installed")
pytest.importorskip("ros2launch", reason="launch_ros's ros2launch is not installed")

ROS2_LAUNCH = (
    sys.executable,
    "-c",
    "import sys, ros2cli.cli; sys.exit(ros2cli.cli.main())",
    "launch",
)


@pytest.fixture(autouse=True)
def only_what_apt_has(tmp_path, monkeypatch):
    """The launched processes cannot import the desk's libraries."""
    (folder := tmp_path / "absent").mkdir()
    for name in without_desk.LIBRARIES:
        (folder / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


def belief_on(robot, topic):
    beliefs = robot.listen(topic, Belief, LATCHED)
    return robot.until(lambda: beliefs)


def test_arguments_and_a_parameter_file(robot, write):
    parameters = f"/**:\n  ros__parameters:\n    frame_id: roof\n    model: {CONFIG}/door.yaml\n"
    model = write("my: model #1.yaml", (CONFIG / "umbrella.yaml").read_text())
    launch = robot.run(
        *(*ROS2_LAUNCH, "bayes_filter", "bayes_filter.launch.py"),
        *(f"model:={model}", "name:=weather", f"namespace:={robot.namespace}"),
        *("use_sim_time:=false", f"params_file:={write('p.yaml', parameters)}"),
    )
    robot.beliefs = belief_on(robot, "weather/belief")
    assert robot.step(robot.publisher("umbrella", Bool), Bool(data=True))[0] == approx(9 / 11)
    assert robot.beliefs[-1].header.frame_id == "roof"
    assert launch.stop() == 0
    assert "finished cleanly" in launch.log and "Traceback" not in launch.log


def test_remappings(robot):
    robot.run(
        *(*ROS2_LAUNCH, "bayes_filter", "bayes_filter.launch.py"),
        *(f"model:={CONFIG}/umbrella.yaml", f"namespace:={robot.namespace}"),
        "remappings:=umbrella:=porch/seen, ~/belief := weather",
    )
    robot.beliefs = belief_on(robot, "weather")
    assert robot.step(robot.publisher("porch/seen", Bool), Bool(data=True))[0] == approx(9 / 11)


def test_a_remapping_with_no_target_starts_nothing(robot):
    launch = robot.run(*ROS2_LAUNCH, "bayes_filter", "bayes_filter.launch.py", "remappings:=scan")
    assert launch.popen.wait(PATIENCE) != 0
    assert "expected FROM:=TO, not 'scan'" in launch.log and "process started" not in launch.log


def test_the_localizer(robot, write):
    pytest.importorskip("tf2_msgs")
    write("room.pgm", b"P5 20 20 255\n" + bytes(20) + bytes([254] * 360) + bytes(20))
    keys = "resolution: 0.2\norigin: [0, 0, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.2"
    room = write("room.yaml", f"image: room.pgm\n{keys}")
    launch = robot.run(
        *(*ROS2_LAUNCH, "bayes_filter", "grid_localizer.launch.py"),
        *(f"map:={room}", f"namespace:={robot.namespace}", "remappings:=scan:=laser odom:=wheels"),
    )
    localized = robot.listen("grid_localizer/localized", Bool, LATCHED)
    laser, wheels = robot.publisher("laser", LaserScan), robot.publisher("wheels", Odometry)
    poses = robot.listen("grid_localizer/pose", PoseWithCovarianceStamped)
    scan = LaserScan(angle_increment=0.1, range_max=9.0, ranges=[1.0] * 60)
    odometry = Odometry(child_frame_id="base_footprint")
    scan.header.frame_id, odometry.header.frame_id = "base_footprint", "odom"

    def drive():
        scan.header.stamp = odometry.header.stamp = robot.node.get_clock().now().to_msg()
        wheels.publish(odometry)
        laser.publish(scan)

    robot.until(lambda: poses and localized, drive)
    assert not localized[-1].data  # No place in this room has walls all round.
    assert launch.stop() == 0 and "Traceback" not in launch.log


def test_a_missing_rviz_leaves_no_localizer_running(robot):
    if "rviz2" in get_packages_with_prefixes():
        pytest.skip("RViz is installed")
    launch = robot.run(*ROS2_LAUNCH, "bayes_filter", "grid_localizer.launch.py", "rviz:=true")
    assert launch.popen.wait(PATIENCE) != 0 and "'rviz2' not found" in launch.log
    with pytest.raises(ProcessLookupError):  # Its process group is empty.
        os.killpg(launch.popen.pid, signal.SIGKILL)


def test_the_demo(robot):
    robot.run(*ROS2_LAUNCH, "bayes_filter", "demo.launch.py")
    beliefs = belief_on(robot, "/bayes_filter/belief")
    robot.until(lambda: {belief.most_likely for belief in beliefs} == {"rain", "dry"})
    answer = robot.call("/bayes_filter/classify", Classify, values=["110", "0.058", "yellow"])
    assert answer.most_likely == "lemon"


def test_included_twice(robot):
    robot.run(*ROS2_LAUNCH, ROOT / "examples" / "two_filters.launch.py")
    assert belief_on(robot, "/front/obstacle/belief")[0].states == ["blocked", "clear"]
    assert belief_on(robot, "/weather/belief")[0].states == ["rain", "dry"]
