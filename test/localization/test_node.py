"""`grid_localizer` in a process of its own, over real DDS."""

import itertools
import signal
import sys
import time

import numpy as np
import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
import yaml
from geometry_msgs.msg import Pose as PoseMessage
from geometry_msgs.msg import PoseArray, PoseWithCovarianceStamped
from nav_msgs.msg import OccupancyGrid
from pytest import approx
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Bool
from std_srvs.srv import Empty
from support import CONFIG, ROOT, needs_data
from support.bag_writer import STORE, write_bag
from support.drives import Link, odometry_message, recorded, scan_message, static_message
from support.floors import FLAT, LAPS, TOUR, Log, is_found, save_map, twins
from support.live import LATCHED, counts
from support.rig import LASER, ODOMETRY, Rig, grid_message, hint
from tf2_msgs.msg import TFMessage

from bayes_filter.errors import BadReading
from bayes_filter.localization import Pose
from bayes_filter.localization.synchronizer import stamp_of
from bayes_filter.ros.localizer.inputs import read_odometry, read_scan

ERROR = b"\x02"


@pytest.fixture
def flat(tmp_path):
    return save_map(FLAT.map(), tmp_path)


def as_pose(link):
    pose = PoseMessage(orientation=link.transform.rotation)
    pose.position.x, pose.position.y = link.transform.translation.x, link.transform.translation.y
    return Pose.from_message(pose)


@pytest.mark.parametrize("little_endian", [True, False])
def test_odometry_is_read_from_its_bytes_whatever_the_length_of_its_frames(little_endian):
    for frame, child in itertools.product(["", "a", "odom", "r2/odom"], ["", "base", "base_link"]):
        message = odometry_message(12.5, (1, -2, 3), child)
        message.header.frame_id = frame
        data = bytes(STORE.serialize_cdr(message, message.__msgtype__, little_endian=little_endian))
        assert read_odometry(data) == (12_500_000_000, approx((1, -2, 3)), frame, child)
        with pytest.raises(BadReading, match="not a nav_msgs"):
            read_odometry(data[:70])


@pytest.mark.parametrize("little_endian", [True, False])
def test_a_scan_is_read_from_its_bytes_whatever_the_length_of_its_frame(little_endian):
    for frame in "", "a", "top", "r2/laser":
        message = scan_message(12.5, FLAT.ranges(TOUR[0]))
        message.header.frame_id = frame
        data = bytes(STORE.serialize_cdr(message, message.__msgtype__, little_endian=little_endian))
        scan = read_scan(data)
        assert (stamp_of(scan), scan.header.frame_id) == (12_500_000_000, frame)
        for field in "angle_min", "angle_increment", "range_min", "range_max", "ranges":
            assert getattr(scan, field) == approx(getattr(message, field))
        for length in 10, 30, 200:
            with pytest.raises(ValueError):
                read_scan(data[:length])


def test_what_is_missing_is_named_until_it_comes(robot):
    rig = Rig(robot)
    statuses = robot.diagnostics()

    def named(part, words, meanwhile=None):
        robot.until(lambda: words in statuses[part].message, meanwhile)
        return statuses[part].level == ERROR

    assert named("map", "no map")
    assert named("odom", "no odometry", lambda: rig.send("/scan", rig.scan(rig.now())))
    assert named("transform", "no transform from 'base_link' to 'laser'", rig.tick)
    maps, huge = robot.publisher("map", OccupancyGrid, LATCHED), grid_message(FLAT.map())
    huge.info.resolution = 1.0
    maps.publish(huge)
    assert named("map", "would fit", rig.tick)
    misplaced = grid_message(FLAT.map())
    misplaced.header.frame_id = "world"
    maps.publish(misplaced)
    assert named("map", "global_frame_id", rig.tick)
    assert not any(each.data for each in rig.answers)

    maps.publish(grid_message(FLAT.map()))
    assert is_found(rig.find().pose, rig.truth, 0.05, 1)
    maps.publish(grid_message(FLAT.map()))
    assert rig.keeps(True)
    robot.until(lambda: all(each.message == "OK" for each in statuses.values()), rig.tick)


def test_lost_messages_are_counted(robot, flat):
    rig, statuses = Rig(robot, map=flat).find(), robot.diagnostics()
    for _ in range(3):
        rig.publishers["/scan"].publish(b"\0\1\0\0\0\0\0\0")  # too short for a scan
    robot.until(lambda: counts(statuses["scan"])["lost"] == "3", rig.tick)
    assert "messages lost" in statuses["scan"].message
    assert counts(statuses["odom"])["lost"] == "0"


def test_localized_fails_safe(robot, flat):
    rig = Rig(robot, map=flat, timeout=0.6).find()
    lost = robot.listen("grid_localizer/lost", Bool, LATCHED)
    assert not rig.answers[0].data

    def sending(scan=None, odometry=None):
        def send():
            if odometry:
                rig.send("/odom", odometry_message(odometry(), ODOMETRY))
            if scan:
                rig.send("/scan", scan())

        return send

    frozen_at, frozen_scan = rig.now(), rig.scan(rig.now())
    faults = {
        "a frozen laser": sending(lambda: frozen_scan, rig.now),
        "no scans": sending(None, rig.now),
        "no odometry": sending(lambda: rig.scan(rig.now())),
        "a blind laser": sending(lambda: scan_message(rig.now(), [np.nan] * 181), rig.now),
        "scans far behind": sending(lambda: rig.scan(rig.now() - 4), rig.now),
        "odometry far behind": sending(lambda: rig.scan(rig.now()), lambda: rig.now() - 3),
        "frozen odometry": sending(lambda: rig.scan(rig.now()), lambda: frozen_at),
    }
    for name, fault in faults.items():
        started = time.monotonic()
        rig.until(False, fault)
        assert time.monotonic() - started < 3 and rig.keeps(False, fault), name
        assert lost[-1].data
        rig.until(True)
        robot.until(lambda: not lost[-1].data, rig.tick)

    rig.delay = 4  # and now both, by a delay that stays the same
    rig.until(False)
    assert rig.keeps(False)
    rig.delay = 0
    rig.until(True)

    assert rig.process.stop(signal.SIGTERM) == 0
    robot.wait(0.2)
    assert not rig.answers[-1].data and lost[-1].data and "Traceback" not in rig.process.log


def test_twins_an_initial_pose_and_starting_again(robot, tmp_path):
    floor, other = twins((9.1, 0.1)), Pose(9.1, 0.1).then(LAPS[0])
    rig = Rig(robot, map=save_map(floor.map(), tmp_path), tf_broadcast=False)
    rig.floor, rig.truth = floor, LAPS[0]
    rig.send("/tf_static", static_message(LASER))
    places = robot.listen("grid_localizer/hypotheses", PoseArray, LATCHED)
    beliefs = robot.listen("grid_localizer/belief", OccupancyGrid, LATCHED)
    robot.until(lambda: places and beliefs, rig.tick)
    info, cells = beliefs[-1].info, np.array(beliefs[-1].data)
    for truth in LAPS[0], other:
        assert any(is_found(Pose.from_message(each), truth) for each in places[-1].poses)
        x, y, _ = Pose.from_message(info.origin).step_to(truth)
        assert cells[int(y / info.resolution) * info.width + int(x / info.resolution)] > 60
    assert np.median(cells) == 0 and not robot.node.count_publishers("/tf")

    hints = robot.publisher("initialpose", PoseWithCovarianceStamped)
    for useless in hint(other, "odom"), hint(Pose(500, 0)):
        hints.publish(useless)
    assert rig.keeps(False)
    hints.publish(hint(other))
    rig.until(True)
    assert is_found(rig.pose, other)
    robot.call(f"{robot.namespace}/reinitialize_global_localization", Empty)
    rig.until(False)
    assert rig.keeps(False)

    shown = yaml.safe_load((CONFIG / "grid_localizer.rviz").read_text())["Visualization Manager"]
    for display in shown["Displays"]:
        assert robot.node.count_publishers(f"{robot.namespace}/{display['Topic']['Value']}")


def test_there_is_no_transform_for_a_guess(robot, tmp_path):
    floor = twins((9.1, 0.1))
    rig = Rig(robot, map=save_map(floor.map(), tmp_path))
    rig.floor, rig.truth, transforms = floor, LAPS[0], robot.listen("/tf", TFMessage)
    rig.send("/tf_static", static_message(LASER))
    robot.until(lambda: rig.poses, rig.tick)
    assert rig.keeps(False) and not transforms

    robot.publisher("initialpose", PoseWithCovarianceStamped).publish(hint(LAPS[0]))
    rig.until(True)
    rig.floor = FLAT
    rig.until(False)
    assert rig.keeps(False) and transforms
    count = len(transforms)
    assert rig.keeps(False) and len(transforms) == count
    assert all(is_found(as_pose(each.transforms[0]).then(ODOMETRY), LAPS[0]) for each in transforms)


def test_it_gives_a_new_start_to_another_localizer_but_not_to_a_mere_listener(robot, flat):
    rig = Rig(robot, "-r", "~/found:=initialpose", map=flat).find()
    starts = robot.listen("initialpose", PoseWithCovarianceStamped)
    assert rig.keeps(True) and not starts

    robot.node.create_publisher(TFMessage, "/tf", 1)  # now it looks like AMCL
    for count, truth in enumerate([TOUR[20], TOUR[40]], 1):
        rig.truth = truth
        robot.until(lambda count=count: len(starts) >= count, rig.tick)
        assert rig.keeps(True) and len(starts) == count
        assert is_found(Pose.from_message(starts[-1].pose.pose), truth)
        assert 0 < starts[-1].pose.covariance.max() < 0.05**2


def test_it_listens_to_tf_only_while_odometry_or_the_mounting_comes_from_there(robot, flat):
    rig = Rig(robot, map=flat, tf_broadcast=False)
    rig.publishers["/tf"] = robot.publisher("/tf", TFMessage)

    def tick_on_tf():
        odometry, seconds = Link(ODOMETRY, parent="odom", child="base_link"), rig.now()
        rig.send("/tf", static_message(odometry, LASER, seconds=seconds))
        rig.send("/scan", rig.scan(seconds))

    rig.until(True, tick_on_tf)
    robot.until(lambda: rig.poses)
    assert is_found(rig.pose, rig.truth, 0.05, 1)
    rig.until(False, lambda: rig.send("/scan", rig.scan(rig.now())))
    rig.find()
    robot.until(lambda: not robot.node.count_subscribers("/tf"), rig.tick)
    assert rig.keeps(True)


def test_a_wrong_mounting_is_named(robot, flat):
    rig, statuses = Rig(robot, map=flat), robot.diagnostics()
    rig.send("/tf_static", static_message(Link(LASER.pose.then(Pose(yaw=np.pi)))))
    to_and_fro = itertools.cycle([*TOUR[10:16], *TOUR[14:10:-1]])

    def drive():
        rig.truth, seconds = next(to_and_fro), rig.now()
        rig.send("/odom", odometry_message(seconds, rig.truth))
        rig.send("/scan", rig.scan(seconds))

    robot.until(lambda: "turned by about" in statuses["transform"].message, drive)
    assert statuses["transform"].level == ERROR and rig.keeps(False, drive)


@pytest.mark.parametrize("simulated", [True, False])
def test_a_bag_that_loops(robot, flat, simulated):
    rig = Rig(robot, map=flat, use_sim_time=simulated)
    clock = robot.node.create_publisher(Clock, "/clock", 10)
    rig.send("/tf_static", static_message(LASER))

    def play():
        message, seconds = Clock(), rig.now()
        message.clock.sec, message.clock.nanosec = divmod(round(seconds * 1e9), 10**9)
        clock.publish(message)
        rig.tick(seconds)

    for truth in TOUR[40], TOUR[20]:
        rig.truth, rig.delay = truth, rig.delay + 1000
        robot.until(lambda: rig.poses and is_found(rig.pose, rig.truth), play)
        rig.until(True, play)
        assert rig.keeps(True, play)


def test_a_map_file_that_cannot_be_used_ends_it(robot):
    script = ROOT / "scripts" / "grid_localizer"
    process = robot.run(sys.executable, script, "--ros-args", "-p", "map:=nowhere.yaml")
    assert process.popen.wait(30) == 2
    assert "grid_localizer: error: there is no map file nowhere.yaml" in process.log


@needs_data
def test_real_scans_under_ros2_launch_give_the_commands_poses(robot, cli, tmp_path):
    pytest.importorskip("ros2launch", reason="launch_ros's ros2launch is not installed")
    log, rows = Log.read("intel"), [*range(300, 320), *range(100, 110)]
    messages = list(recorded(log, rows))
    offline = cli("localize", log.map_file, write_bag(tmp_path / "bag", messages))

    launch = sys.executable, "-c", "import sys, ros2cli.cli; sys.exit(ros2cli.cli.main())", "launch"
    arguments = f"map:={log.map_file}", f"namespace:={robot.namespace}", "timeout:=30"
    rig = Rig(robot, command=[*launch, "bayes_filter", "grid_localizer.launch.py", *arguments])
    transforms, count = robot.listen("/tf", TFMessage), itertools.count(1)
    for topic, _, message in messages:
        rig.send(topic, message)
        if topic == "/scan":
            robot.until(lambda sent=next(count): len(rig.poses) == sent)  # noqa: B008

    sure = offline.out.count(",true")
    robot.until(lambda: len(transforms) == sure > 25)
    links = {stamp_of(link) - 10**9: link for each in transforms for link in each.transforms}
    expected = zip(*map(offline.numbers, ("x", "y", "yaw")), strict=True)
    for row, pose, live in zip(rows, expected, rig.poses, strict=True):
        assert Pose.from_message(live.pose.pose) == approx(pose, abs=1e-4)
        if link := links.pop(stamp_of(live), None):
            assert as_pose(link).then(log.odometry[row]) == approx(pose, abs=1e-4)
            assert (link.header.frame_id, link.child_frame_id) == ("map", "odom")
    assert not links
    rig.until(True, lambda: None)
    assert is_found(rig.pose, log.truth[rows[-1]])
    assert rig.process.stop() == 0 and "Traceback" not in rig.process.log
