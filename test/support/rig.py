"""A parked robot with a laser, around a live `grid_localizer`."""

import sys
import time
from array import array

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import OccupancyGrid, Odometry
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool
from tf2_msgs.msg import TFMessage

from bayes_filter.localization import Pose
from support import ROOT
from support.bag_writer import STORE
from support.drives import Link, odometry_message, scan_message, static_message
from support.floors import FLAT, TOUR
from support.live import LATCHED

LASER = Link(Pose(0.2, 0.1, 1.0))
ODOMETRY = Pose(7, -3, 2)


class Rig:
    """Starts the node. `tick` sends a scan and its odometry."""

    def __init__(self, robot, *arguments, command=None, **parameters):
        self.robot, self.floor, self.truth = robot, FLAT, TOUR[20]
        self.random, self.delay = np.random.default_rng(0), 0
        executable = [sys.executable, ROOT / "scripts" / "grid_localizer", "--ros-args"]
        options = [word for pair in parameters.items() for word in ("-p", "{}:={}".format(*pair))]
        own = [*executable, "-r", f"__ns:={robot.namespace}", *arguments, *options]
        self.process = robot.run(*(command or own))
        self.answers = robot.listen("grid_localizer/localized", Bool, LATCHED)
        self.poses = robot.listen("grid_localizer/pose", PoseWithCovarianceStamped, LATCHED)
        self.publishers = {
            "/scan": robot.publisher("scan", LaserScan),
            "/odom": robot.publisher("odom", Odometry),
            "/tf_static": robot.publisher("/tf_static", TFMessage, LATCHED),
        }

    def send(self, topic, message):
        self.publishers[topic].publish(bytes(STORE.serialize_cdr(message, message.__msgtype__)))

    def now(self):
        return time.time() - self.delay

    def scan(self, seconds):
        return scan_message(seconds, self.floor.ranges(self.truth.then(LASER.pose), self.random))

    def tick(self, seconds=None):
        seconds = seconds or self.now()
        self.send("/odom", odometry_message(seconds, ODOMETRY))
        self.send("/scan", self.scan(seconds))

    def until(self, answer, meanwhile=None):
        """Wait for a new message with this answer."""
        count = len(self.answers)
        said = lambda: len(self.answers) > count and self.answers[-1].data == answer  # noqa: E731
        self.robot.until(said, meanwhile or self.tick)

    def keeps(self, answer, meanwhile=None):
        """Whether it gives this answer and no other for a second, at least four times."""
        count, end = len(self.answers), time.monotonic() + 1
        self.robot.until(lambda: time.monotonic() > end, meanwhile or self.tick)
        said = [each.data for each in self.answers[count:]]
        return len(said) >= 4 and set(said) == {answer}

    def find(self):
        self.send("/tf_static", static_message(LASER))
        self.until(True)
        self.robot.until(lambda: self.poses)
        return self

    @property
    def pose(self):
        return Pose.from_message(self.poses[-1].pose.pose)


def grid_message(floor):
    message = OccupancyGrid(data=array("b", (100 * floor.occupied).astype(np.int8).tobytes()))
    message.header.frame_id, message.info.resolution = "map", floor.resolution
    message.info.height, message.info.width = floor.free.shape
    return message


def hint(pose, frame="map"):
    message = PoseWithCovarianceStamped()
    message.header.frame_id, place, turn = frame, message.pose.pose.position, pose.yaw / 2
    place.x, place.y = float(pose.x), float(pose.y)
    message.pose.pose.orientation.z, message.pose.pose.orientation.w = np.sin(turn), np.cos(turn)
    message.pose.covariance = np.diag([0.25, 0.25, 0, 0, 0, 0.07]).ravel()
    return message
