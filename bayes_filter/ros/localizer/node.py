"""The `grid_localizer` node.

A scan goes from `_on_scan` to the synchronizer, which pairs it with its odometry. `_localize` gives
it to the localizer, and `_on_estimate` publishes the result.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from rclpy.node import Node
from std_srvs.srv import Empty

from bayes_filter.errors import BadReading, BayesFilterError
from bayes_filter.localization import Estimate, GridLocalizer, OccupancyMap
from bayes_filter.localization.monitor import MAP, ODOM, POSE, SCAN, LocalizerMonitor
from bayes_filter.localization.synchronizer import (
    TOO_LITTLE,
    Odometry,
    SynchronizedScan,
    Synchronizer,
    stamp_of,
)
from bayes_filter.model.channels import SECOND
from bayes_filter.ros.common.clock import POLL_PERIOD, NodeClock, check_clock_publishers
from bayes_filter.ros.common.decisions import DecisionTopics
from bayes_filter.ros.common.diagnostics import Diagnostics
from bayes_filter.ros.common.entities import steady_timer
from bayes_filter.ros.common.subscriber import Subscriber
from bayes_filter.ros.common.transforms import TransformListener
from bayes_filter.ros.common.worker import Worker
from bayes_filter.ros.localizer.inputs import (
    Input,
    MapHolder,
    Receive,
    read_odometry,
    read_pose,
    read_scan,
)
from bayes_filter.ros.localizer.outputs import LocalizerOutputs
from bayes_filter.ros.localizer.parameters import read_parameters

_MOST_SCANS = 5  # that may wait. Skipping one loses no motion, as each has its own odometry.
_DISCOVERY = 1.0  # seconds at the start in which a missing topic is no fault yet


class GridLocalizerNode(Node):  # type: ignore[misc]
    """Passes its keyword arguments on to rclpy. Raises `BayesFilterError` if it cannot start."""

    def __init__(self, node_name: str = "grid_localizer", **options: Any) -> None:
        super().__init__(node_name, **options)
        self._decisions, self._worker = DecisionTopics(self), Worker(self)
        self._subscribers: list[Subscriber] = []
        try:
            self._set_up()
        except BaseException:
            self.destroy_node()
            raise

    def _set_up(self) -> None:
        values, settings = read_parameters(self)
        self._values, self._frame = values, values["global_frame_id"]
        self._outputs = LocalizerOutputs(self, self._frame, broadcast=values["tf_broadcast"])
        self._node_clock, self._diagnostics = NodeClock(self), Diagnostics(self)
        topics = {name: self.resolve_topic_name(name) for name in (SCAN, ODOM)}
        self._monitor = LocalizerMonitor(topics, values["timeout"], settings, self._diagnostics.log)
        self._synchronizer = Synchronizer(values["base_frame_id"], values["odom_frame_id"])
        self._has_odometry_topic = False  # until it has, the odometry comes from /tf
        self._early_start: Callable[[GridLocalizer], None] | None = None  # came before the map
        self._unshown: int | None = None  # the stamp of a belief that is yet to be published
        self._map = MapHolder(self, self._worker, settings, self._on_map_change)

        self._decisions.serve({"localized": False, "lost": True})
        self._publish_decisions()
        if values["map"]:
            self._map.load(values["map"])
        else:
            self._subscribe("map", "nav_msgs/msg/OccupancyGrid", MAP, self._on_map)
        self._transforms = TransformListener(self, self._on_tf_static, self._on_tf)
        self._subscribe(ODOM, "nav_msgs/msg/Odometry", ODOM, self._on_odometry, decode=bytes)
        self._subscribe(SCAN, "sensor_msgs/msg/LaserScan", SCAN, self._on_scan, decode=read_scan)
        self._subscribe(
            "initialpose", "geometry_msgs/msg/PoseWithCovarianceStamped", POSE, self._on_pose
        )
        self.create_service(Empty, "reinitialize_global_localization", self._reinitialize)
        self._quiet_until = time.monotonic() + _DISCOVERY
        steady_timer(self, POLL_PERIOD, self._poll)
        steady_timer(self, POLL_PERIOD / 2, self._repeat_decisions)  # one late repeat is no silence

    def _subscribe(
        self, topic: str, type_name: str, part: str, receive: Receive, **options: Any
    ) -> None:
        listener = Input(self._monitor, part, receive)
        self._subscribers.append(Subscriber(self, topic, type_name, {}, listener, **options))

    def fail_safe(self) -> None:
        """Say that the robot is not localized, as the node is about to stop."""
        self._decisions.fail_safe(wait=True)

    def destroy_node(self) -> None:
        self._decisions.close()
        self._worker.close()
        while self._subscribers:
            self._subscribers.pop().close()
        super().destroy_node()

    # Scans, and what they wait for

    def _on_scan(self, message: Any, waited: int) -> None:
        now, content = self._node_clock.now(), hash(message.ranges.tobytes())
        captured = self._monitor.receive(SCAN, stamp_of(message), now, content, waited)
        if captured is not None:
            self._synchronizer.add_scan(message, captured)
            self._take_scans()

    def _on_odometry(self, data: bytes, waited: int) -> None:
        self._add_odometry(read_odometry(data), waited)
        self._has_odometry_topic = True

    def _on_tf_static(self, message: Any) -> None:
        self._synchronizer.mountings.add(message)
        self._take_scans()

    def _on_tf(self, message: Any) -> None:
        if self._synchronizer.mountings.needs_tf:
            self._synchronizer.add_mountings_on_tf(message)
        try:
            if not self._has_odometry_topic and (
                found := self._synchronizer.odometry_on_tf(message)
            ):
                self._add_odometry(found, 0)
        except BadReading as error:
            self._monitor.set_aside(ODOM, str(error))

    def _add_odometry(self, odometry: Odometry, waited: int) -> None:
        now = self._node_clock.now()
        if self._monitor.receive(ODOM, odometry.stamp, now, odometry.pose, waited) is not None:
            self._synchronizer.add_odometry(odometry)
            self._take_scans()

    def _take_scans(self) -> None:
        for each in self._synchronizer.take():
            if not isinstance(each, SynchronizedScan):
                self._monitor.set_aside(SCAN, str(each.problem))
                self._monitor.set_estimate(None)
            elif localizer := self._map.localizer:
                if each.restarts:
                    self._monitor.health.note_restart()
                    self._start_again(GridLocalizer.reset)
                self._localize(localizer, each)

    def _localize(self, localizer: GridLocalizer, scan: SynchronizedScan) -> None:
        """Searching is left to the worker's thread. Tracking is too quick to be worth that."""
        newest = self._synchronizer.odometry.newest or 0
        captured = self._monitor.scan_captured(scan.time, scan.stamp, newest)
        update = partial(localizer.update, scan.odometry, scan.scan)
        finish = partial(self._on_estimate, scan, captured)
        if not self._worker.unfinished and localizer.is_tracking:
            finish(update())
        else:
            self._worker.add("scan", update, lambda done: finish(done.result()), _MOST_SCANS)

    def _on_estimate(
        self, scan: SynchronizedScan, captured: int, estimate: Estimate | None
    ) -> None:
        self._monitor.follow(now := self._node_clock.now())
        self._monitor.set_estimate(estimate, captured)
        if estimate:
            stamp = self._unshown = scan.stamp or now
            if estimate.localized:  # Nav2 drives by the transform, and would follow any guess
                self._outputs.broadcast(
                    stamp + round(self._values["transform_tolerance"] * SECOND),
                    self._synchronizer.odom_frame,
                    estimate.pose.then(scan.odometry.inverse()),
                )
            self._outputs.publish(stamp, estimate, is_localized=self._monitor.is_localized())
        else:
            self._monitor.set_aside(SCAN, TOO_LITTLE)
        self._publish_decisions(if_changed=True)

    # Starting again

    def _on_map(self, message: Any, _: int) -> None:
        if not (self._values["first_map_only"] and self._map.localizer):
            self._map.receive(message, self._frame)

    def _on_map_change(self, floor: OccupancyMap | None) -> None:
        self._forget_estimate()
        if floor:
            self.get_logger().info("ready, on a map of {:.0f} m by {:.0f} m".format(*floor.size))
            self._outputs.show_map(floor)
            if self._early_start:
                self._start_again(self._early_start)

    def _on_pose(self, message: Any, _: int) -> None:
        if not self._outputs.found.is_own(message):
            pose, covariance = read_pose(message, self._frame)
            self._start_again(lambda localizer: localizer.set_pose(pose, covariance))

    def _reinitialize(self, _: Empty.Request, response: Empty.Response) -> Empty.Response:
        self._start_again(GridLocalizer.reset)
        return response

    def _start_again(self, how: Callable[[GridLocalizer], None]) -> None:
        def finish(outcome: Future[None]) -> None:
            try:
                outcome.result()
            except BayesFilterError as error:
                self._monitor.set_aside(POSE, str(error))

        self._forget_estimate()
        self._early_start = None if self._map.localizer else how
        if self._map.localizer:
            self._worker.add("start", partial(how, self._map.localizer), finish)

    def _forget_estimate(self) -> None:
        self._worker.cancel("scan")
        self._monitor.set_estimate(None)
        self._publish_decisions(if_changed=True)

    # Timers

    def _publish_decisions(self, *, if_changed: bool = False) -> None:
        is_localized = self._monitor.is_localized()
        self._decisions.publish([is_localized, not is_localized], if_changed=if_changed)

    def _repeat_decisions(self) -> None:
        self._monitor.follow(self._node_clock.now())
        self._publish_decisions()

    def _poll(self) -> None:
        if self._node_clock.poll():
            self._monitor.clock_jumped()
        self._monitor.simulated = self._node_clock.is_simulated
        for subscriber in self._subscribers:
            subscriber.poll()
        needs_tf = self._synchronizer.mountings.needs_tf or not self._has_odometry_topic
        self._transforms.listen_to_tf(needs_tf)
        self._monitor.follow(self._node_clock.now())
        self._outputs.found.poll()
        self._show_belief()
        if time.monotonic() < self._quiet_until:
            return
        check_clock_publishers(self, self._monitor.health.faults)
        self._monitor.poll(time.monotonic(), self._map.problem, self._synchronizer.holdup())
        if self._diagnostics.is_due():
            self._diagnostics.report(lambda: self._monitor.report(self._worker.skipped["scan"]))

    def _show_belief(self) -> None:
        localizer, stamp = self._map.localizer, self._unshown
        if localizer and stamp is not None and self._outputs.is_belief_wanted():
            show, self._unshown = partial(self._outputs.show_belief, stamp, localizer.grid), None
            self._worker.add("belief", localizer.belief, lambda cells: show(cells.result()))
