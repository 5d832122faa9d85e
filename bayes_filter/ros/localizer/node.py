"""The `grid_localizer` node."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from rclpy.node import Node
from std_srvs.srv import Empty

from bayes_filter.errors import BayesFilterError
from bayes_filter.localization import Estimate, GridLocalizer, OccupancyMap, Pose
from bayes_filter.localization.feed import TOO_LITTLE, Feed, Sighting, stamp_of
from bayes_filter.localization.watch import MAP, ODOM, POSE, SCAN, Watch
from bayes_filter.model.channels import SECOND
from bayes_filter.ros.common.clock import POLL_PERIOD
from bayes_filter.ros.common.decisions import DecisionTopics
from bayes_filter.ros.common.diagnostics import Diagnostics
from bayes_filter.ros.common.entities import steady_timer
from bayes_filter.ros.common.subscriber import Subscriber
from bayes_filter.ros.common.transforms import TransformListener
from bayes_filter.ros.common.worker import Worker
from bayes_filter.ros.localizer.inputs import Hear, Input, MapHolder, read_pose
from bayes_filter.ros.localizer.outputs import LocalizerOutputs
from bayes_filter.ros.localizer.parameters import read_parameters

_MOST_SCANS = 5  # that may wait. Skipping one loses no motion, as each has its own odometry.
_DISCOVERY = 1.0  # seconds at the start in which a missing topic is no fault yet


class GridLocalizerNode(Node):  # type: ignore[misc]
    """Passes its keyword arguments on to rclpy. Raises `BayesFilterError` if it cannot start."""

    def __init__(self, node_name: str = "grid_localizer", **options: Any) -> None:
        super().__init__(node_name, **options)
        self._answers, self._worker = DecisionTopics(self), Worker(self)
        try:
            self._set_up()
        except BaseException:
            self.destroy_node()
            raise

    def _set_up(self) -> None:
        values, settings = read_parameters(self)
        self._values, self._frame = values, values["global_frame_id"]
        self._outputs = LocalizerOutputs(self, self._frame, broadcast=values["tf_broadcast"])
        self._diagnostics = Diagnostics(self)
        topics = {name: self.resolve_topic_name(name) for name in (SCAN, ODOM)}
        self._watch = Watch(topics, values["timeout"], self._diagnostics.log)
        self._feed = Feed(values["base_frame_id"])
        self._early_pose: Callable[[GridLocalizer], None] | None = None  # came before the map
        self._unshown: int | None = None  # the stamp of a belief that is yet to be published
        self._map = MapHolder(self._worker, settings, self._on_map, self.resolve_topic_name("map"))

        self._answers.serve({"localized": False})
        self._answer()
        if values["map"]:
            self._map.load(values["map"])
        TransformListener(self, self._hear_mountings, self._feed.mountings.add_tf)
        self._subscribers = self._subscribe()
        self.create_service(Empty, "reinitialize_global_localization", self._reinitialize)
        self._quiet_until = time.monotonic() + _DISCOVERY
        steady_timer(self, POLL_PERIOD, self._look)
        steady_timer(self, POLL_PERIOD / 2, self._repeat_answer)  # one late repeat is no silence

    def _subscribe(self) -> list[Subscriber]:
        def listen(topic: str, type_name: str, part: str, hear: Hear) -> Subscriber:
            return Subscriber(self, topic, type_name, {}, Input(self._watch, part, hear))

        subscribers = [
            listen(ODOM, "nav_msgs/msg/Odometry", ODOM, self._hear_odometry),
            listen(SCAN, "sensor_msgs/msg/LaserScan", SCAN, self._hear_scan),
            listen(
                "initialpose", "geometry_msgs/msg/PoseWithCovarianceStamped", POSE, self._hear_pose
            ),
        ]
        if not self._values["map"]:
            subscribers.append(listen("map", "nav_msgs/msg/OccupancyGrid", MAP, self._hear_map))
        return subscribers

    def fail_safe(self) -> None:
        """Say that the robot is not localized, as the node is about to stop."""
        self._answers.fail_safe(wait=True)

    def destroy_node(self) -> None:
        self._answers.close()
        self._worker.close()
        super().destroy_node()

    def _hear_mountings(self, message: Any) -> None:
        self._feed.mountings.add(message)
        self._take_scans()

    def _hear_odometry(self, message: Any, waited: int) -> None:
        pose = Pose.from_message(message.pose.pose)
        if self._watch.hear(ODOM, stamp_of(message), self._now(), pose, waited) is not None:
            self._feed.add_odometry(message)
            self._take_scans()

    def _hear_scan(self, message: Any, waited: int) -> None:
        content = hash(message.ranges.tobytes())
        made = self._watch.hear(SCAN, stamp_of(message), self._now(), content, waited)
        if made is not None:
            self._feed.add_scan(message, made)
            self._take_scans()

    def _hear_map(self, message: Any, _: int) -> None:
        if not (self._values["first_map_only"] and self._map.localizer):
            self._map.hear(message, self._frame)

    def _hear_pose(self, message: Any, _: int) -> None:
        if not self._outputs.is_own(message):
            pose, covariance = read_pose(message, self._frame)
            self._start_again(lambda localizer: localizer.set_pose(pose, covariance))

    def _reinitialize(self, _: Any, response: Any) -> Any:
        self._start_again(GridLocalizer.reset)
        return response

    def _on_map(self, floor: OccupancyMap | None) -> None:
        self._forget_estimate()
        if floor:
            self.get_logger().info("ready, on a map of {:.0f} m by {:.0f} m".format(*floor.size))
            self._outputs.show_map(floor)
            if self._early_pose:
                self._start_again(self._early_pose)

    def _start_again(self, how: Callable[[GridLocalizer], None]) -> None:
        def finish(outcome: Future[None]) -> None:
            try:
                outcome.result()
            except BayesFilterError as error:
                self._watch.set_aside(POSE, str(error))

        self._forget_estimate()
        self._early_pose = None if self._map.localizer else how
        if self._map.localizer:
            self._worker.add("start", partial(how, self._map.localizer), finish)

    def _forget_estimate(self) -> None:
        self._worker.cancel("scan")
        self._watch.conclude(None)
        self._answer(if_changed=True)

    def _take_scans(self) -> None:
        for each in self._feed.take():
            if not isinstance(each, Sighting):
                self._watch.set_aside(SCAN, str(each.problem))
                self._watch.conclude(None)
            elif localizer := self._map.localizer:
                if each.restarts:
                    self._watch.health.note_restart()
                    self._start_again(GridLocalizer.reset)
                made = self._watch.aged(each.note, each.stamp, self._feed.odometry.newest or 0)
                work = partial(localizer.update, each.odometry, each.scan)
                self._worker.add("scan", work, partial(self._conclude, each, made), _MOST_SCANS)

    def _conclude(self, sighting: Sighting, made: int, outcome: Future[Estimate | None]) -> None:
        self._watch.follow(self._now())
        self._watch.conclude(estimate := outcome.result(), made)
        if estimate:
            stamp = self._unshown = sighting.stamp or self._now()
            if estimate.localized:  # Nav2 drives by the transform, and would follow any guess
                self._outputs.broadcast(
                    stamp + round(self._values["transform_tolerance"] * SECOND),
                    self._values["odom_frame_id"] or self._feed.odom_frame or "odom",
                    estimate.pose.then(sighting.odometry.inverse()),
                )
            self._outputs.publish(stamp, estimate, sure=self._watch.is_localized())
        else:
            self._watch.set_aside(SCAN, TOO_LITTLE)
        self._answer()

    def _now(self) -> int:
        clock = self.get_clock()
        self._watch.simulated = clock.ros_time_is_active
        return int(clock.now().nanoseconds)

    def _answer(self, *, if_changed: bool = False) -> None:
        self._answers.publish([self._watch.is_localized()], if_changed=if_changed)

    def _repeat_answer(self) -> None:
        self._watch.follow(self._now())
        self._answer()

    def _look(self) -> None:
        for subscriber in self._subscribers:
            subscriber.poll()
        self._watch.follow(self._now())
        self._show_belief()
        if time.monotonic() < self._quiet_until:
            return
        self._watch.look(time.monotonic(), self._map.problem, self._feed.holdup())
        if self._diagnostics.is_due():
            self._diagnostics.report(lambda: self._watch.report(self._worker.skipped["scan"]))

    def _show_belief(self) -> None:
        localizer, stamp = self._map.localizer, self._unshown
        if localizer and stamp is not None and self._outputs.is_belief_wanted():
            show, self._unshown = partial(self._outputs.show_belief, stamp, localizer.grid), None
            self._worker.add("belief", localizer.belief, lambda cells: show(cells.result()))
