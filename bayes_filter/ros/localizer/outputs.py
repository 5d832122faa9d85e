"""The topics that `grid_localizer` publishes on."""

import math
from array import array
from typing import Any

import numpy as np
from geometry_msgs.msg import (
    Point,
    PoseArray,
    PoseWithCovarianceStamped,
    Quaternion,
    TransformStamped,
)
from geometry_msgs.msg import Pose as PoseMessage
from nav_msgs.msg import OccupancyGrid
from rclpy.time import Time
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from bayes_filter.arrays import Array, Floats
from bayes_filter.localization import Estimate, OccupancyMap, Pose
from bayes_filter.localization.grid import Grid
from bayes_filter.ros.common.entities import LATCHED, advertise

PLANAR = np.ix_([0, 1, 5], [0, 1, 5])  # x, y and yaw, in a covariance of 6 by 6
_DECADES = 4  # of probability, over which the belief's colours run
_HOTTEST = 98  # RViz's costmap colours run from blue at 1 to red here


class LocalizerOutputs:
    """Stamps are nanoseconds."""

    def __init__(self, node: Any, frame: str, *, broadcast: bool) -> None:
        self._frame = frame
        self._pose = advertise(node, PoseWithCovarianceStamped, "pose", LATCHED)
        self._hypotheses = advertise(node, PoseArray, "hypotheses", LATCHED)
        self._belief = advertise(node, OccupancyGrid, "belief", LATCHED)
        self._map = advertise(node, OccupancyGrid, "map", LATCHED)
        self._tf = node.create_publisher(TFMessage, "/tf", 100) if broadcast else None
        self._found = advertise(node, PoseWithCovarianceStamped, "found", 1)
        self._last_found: Any = None
        self._finders = 0

    def publish(self, stamp: int, estimate: Estimate, *, sure: bool) -> None:
        """`sure` is what `~/localized` says."""
        message = PoseWithCovarianceStamped(header=self._header(stamp))
        covariance = np.zeros((6, 6))
        covariance[PLANAR] = estimate.covariance
        message.pose.pose, message.pose.covariance = _message(estimate.pose), covariance.ravel()
        self._pose.publish(message)
        poses = [_message(each) for each in estimate.hypotheses]
        self._hypotheses.publish(PoseArray(header=message.header, poses=poses))

        # AMCL takes each of these as a new start, so it gets one only when there is news for it.
        finders = self._found.get_subscription_count() if sure else 0
        if sure and (finders > self._finders or estimate.is_new_place):
            self._found.publish(message)
            self._last_found = message
        self._finders = finders

    def is_own(self, message: Any) -> bool:
        """Whether a pose is our last on `~/found`, which may be remapped to `initialpose`."""
        last = self._last_found
        return bool(last and (last.header, last.pose.pose) == (message.header, message.pose.pose))

    def broadcast(self, stamp: int, odom_frame: str, correction: Pose) -> None:
        """`correction` is the pose of the odometry's frame on the map."""
        if self._tf:
            link = TransformStamped(header=self._header(stamp), child_frame_id=odom_frame)
            link.transform.translation.x, link.transform.translation.y = correction[:2]
            link.transform.rotation = _message(correction).orientation
            self._tf.publish(TFMessage(transforms=[link]))

    def show_map(self, floor: OccupancyMap) -> None:
        values = np.select([floor.occupied, floor.free], [np.int8(100), np.int8(0)], np.int8(-1))
        self._map.publish(self._image(0, values, floor.resolution, floor.origin))

    def is_belief_wanted(self) -> bool:
        return bool(self._belief.get_subscription_count())

    def show_belief(self, stamp: int, grid: Grid, cells: Floats) -> None:
        decades = np.log10(np.maximum(cells / cells.max(), 10.0**-_DECADES))
        values = np.rint(_HOTTEST * (1 + decades / _DECADES))
        self._belief.publish(self._image(stamp, values, grid.resolution, grid.origin))

    def _image(self, stamp: int, values: Array, resolution: float, origin: Pose) -> Any:
        message = OccupancyGrid(header=self._header(stamp))
        message.info.height, message.info.width = values.shape
        message.info.resolution, message.info.origin = float(resolution), _message(origin)
        message.data = array("b", values.astype(np.int8).tobytes())
        return message

    def _header(self, stamp: int) -> Any:
        return Header(stamp=Time(nanoseconds=max(stamp, 0)).to_msg(), frame_id=self._frame)


def _message(pose: Pose) -> Any:
    turn = Quaternion(z=math.sin(pose.yaw / 2), w=math.cos(pose.yaw / 2))
    return PoseMessage(position=Point(x=float(pose.x), y=float(pose.y)), orientation=turn)
