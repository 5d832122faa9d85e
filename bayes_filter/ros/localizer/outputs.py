"""The topics that `grid_localizer` publishes on."""

import math
from array import array
from copy import deepcopy

import numpy as np
from geometry_msgs.msg import Pose as PoseMessage
from geometry_msgs.msg import (
    PoseArray,
    PoseWithCovarianceStamped,
    Quaternion,
    TransformStamped,
)
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from rclpy.topic_endpoint_info import TopicEndpointInfo
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from bayes_filter.arrays import Array, Floats
from bayes_filter.localization import Estimate, OccupancyMap, Pose
from bayes_filter.localization.grid_search import Grid
from bayes_filter.model.channels import SECOND
from bayes_filter.ros.common.entities import LATCHED, advertise

PLANAR = np.ix_([0, 1, 5], [0, 1, 5])  # x, y and yaw, in a covariance of 6 by 6
_DECADES = 4  # of probability, over which the belief's colours run
_HOTTEST = 98  # RViz's costmap colours run from blue at 1 to red here


class LocalizerOutputs:
    """Stamps are nanoseconds."""

    def __init__(self, node: Node, frame: str, *, broadcast: bool) -> None:
        self._frame = frame
        self._pose = advertise(node, PoseWithCovarianceStamped, "pose", LATCHED)
        self._hypotheses = advertise(node, PoseArray, "hypotheses", LATCHED)
        self._belief = advertise(node, OccupancyGrid, "belief", LATCHED)
        self._map = advertise(node, OccupancyGrid, "map", LATCHED)
        self._tf = node.create_publisher(TFMessage, "/tf", 100) if broadcast else None
        self.found = FoundTopic(node)
        # These two are filled in anew for each scan. Building them costs more than sending them.
        self._pose_message = PoseWithCovarianceStamped(header=self._header(0))
        self._tf_message = TFMessage(transforms=[TransformStamped(header=self._header(0))])

    def publish(self, stamp: int, estimate: Estimate, *, is_localized: bool) -> None:
        """`is_localized` is what `~/localized` says."""
        message = self._pose_message
        _stamp(message.header, stamp)
        message.pose.covariance.reshape(6, 6)[PLANAR] = estimate.covariance
        _fill(message.pose.pose, estimate.pose)
        self._pose.publish(message)
        if self._hypotheses.get_subscription_count():
            poses = [_fill(PoseMessage(), each) for each in estimate.hypotheses]
            self._hypotheses.publish(PoseArray(header=message.header, poses=poses))
        self.found.offer(message if is_localized else None, is_new_place=estimate.is_new_place)

    def broadcast(self, stamp: int, odom_frame: str, correction: Pose) -> None:
        """`correction` is the pose of the odometry's frame on the map."""
        if self._tf:
            link = self._tf_message.transforms[0]
            _stamp(link.header, stamp)
            link.child_frame_id = odom_frame
            link.transform.translation.x, link.transform.translation.y = correction[:2]
            _turn(link.transform.rotation, correction.yaw)
            self._tf.publish(self._tf_message)

    def show_map(self, floor: OccupancyMap) -> None:
        values = np.select([floor.occupied, floor.free], [np.int8(100), np.int8(0)], np.int8(-1))
        self._map.publish(self._image(0, values, floor.resolution, floor.origin))

    def is_belief_wanted(self) -> bool:
        return bool(self._belief.get_subscription_count())

    def show_belief(self, stamp: int, grid: Grid, cells: Floats) -> None:
        decades = np.log10(np.maximum(cells / cells.max(), 10.0**-_DECADES))
        values = np.rint(_HOTTEST * (1 + decades / _DECADES))
        self._belief.publish(self._image(stamp, values, grid.resolution, grid.origin))

    def _image(self, stamp: int, values: Array, resolution: float, origin: Pose) -> OccupancyGrid:
        message = OccupancyGrid(header=self._header(stamp))
        message.info.height, message.info.width = values.shape
        message.info.resolution = float(resolution)
        _fill(message.info.origin, origin)
        message.data = array("b", values.astype(np.int8).tobytes())
        return message

    def _header(self, stamp: int) -> Header:
        header = Header(frame_id=self._frame)
        _stamp(header, stamp)
        return header


class FoundTopic:
    """`~/found`. AMCL takes each message as a new start, so one is sent only when it is news."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = advertise(node, PoseWithCovarianceStamped, "found", 1)
        self._is_due = False
        self._last: PoseWithCovarianceStamped | None = None
        self._localizers: set[bytes] = set()  # the ids of their subscriptions

    def offer(self, pose: PoseWithCovarianceStamped | None, *, is_new_place: bool) -> None:
        """Take each scan's pose, or None if the robot cannot act on it."""
        self._is_due |= is_new_place
        if pose and self._is_due:
            self.poll()  # this message serves all that are there now
            self._publisher.publish(pose)
            self._is_due, self._last = False, deepcopy(pose)

    def poll(self) -> None:
        """Look for a localizer that has joined. Unlike a recorder, it publishes on /tf."""
        localizers = set()
        if self._publisher.get_subscription_count():
            on_tf = {_node_of(each) for each in self._node.get_publishers_info_by_topic("/tf")}
            on_tf.discard((self._node.get_namespace(), self._node.get_name()))
            for each in self._node.get_subscriptions_info_by_topic("~/found"):
                if _node_of(each) in on_tf and "UNKNOWN_" not in each.node_name:
                    localizers.add(bytes(each.endpoint_gid))
        self._is_due |= bool(localizers - self._localizers)
        self._localizers = localizers

    def is_own(self, message: PoseWithCovarianceStamped) -> bool:
        """Whether a pose is our last, since the topic may be remapped to `initialpose`."""
        last = self._last
        return bool(last and (last.header, last.pose.pose) == (message.header, message.pose.pose))


def _node_of(endpoint: TopicEndpointInfo) -> tuple[str, str]:
    return endpoint.node_namespace, endpoint.node_name


def _stamp(header: Header, stamp: int) -> None:
    header.stamp.sec, header.stamp.nanosec = divmod(max(stamp, 0), SECOND)


def _fill(message: PoseMessage, pose: Pose) -> PoseMessage:
    message.position.x, message.position.y = float(pose.x), float(pose.y)
    _turn(message.orientation, pose.yaw)
    return message


def _turn(quaternion: Quaternion, yaw: float) -> None:
    quaternion.z, quaternion.w = math.sin(yaw / 2), math.cos(yaw / 2)
