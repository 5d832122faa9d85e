"""A model at work: the tracker, and the subscriptions and timers that feed it."""

import time
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rclpy.timer import Timer

from bayes_filter.errors import BadReading
from bayes_filter.messages.source import stamp_reader
from bayes_filter.model.decisions import Change
from bayes_filter.online.health import ERROR, PASSING, WARN, Status
from bayes_filter.online.state_file import Checkpoint
from bayes_filter.online.step import Step
from bayes_filter.online.tracker import Tracker, tracker_for
from bayes_filter.ros.common.clock import POLL_PERIOD, NodeClock, check_clock_publishers
from bayes_filter.ros.common.diagnostics import Diagnostics
from bayes_filter.ros.common.entities import create_timer, steady_timer
from bayes_filter.ros.common.messages import describe
from bayes_filter.ros.common.subscriber import Subscriber
from bayes_filter.ros.common.transforms import TransformListener
from bayes_filter.ros.filter.decision_log import DecisionLog
from bayes_filter.ros.filter.loading import LoadedModel, TopicSpec
from bayes_filter.ros.filter.messages import DetectionsMessage
from bayes_filter.ros.filter.outputs import ObjectTopics, Outputs

_SOONEST = 100_000  # nanoseconds; a shorter wait would starve the subscriptions
_NOT_ACTIVE = "the node is not active"

Subscribers = dict[tuple[str, str, str], Subscriber]  # by topic, type and QoS


class RunningFilter:
    """Keeps its belief while stopped."""

    def __init__(
        self, node: Node, loaded: LoadedModel, outputs: Outputs, diagnostics: Diagnostics
    ) -> None:
        self._node, self._loaded, model = node, loaded, loaded.model
        self.outputs, self._diagnostics = outputs, diagnostics
        self._clock = NodeClock(node)
        self.tracker = tracker_for(model, self._publish, self._note, diagnostics.log)
        self._decision_log = DecisionLog(node.get_logger().info)
        self._last_changes: dict[str, Change] = {}  # by decision, also while nothing is published
        # Whether a step can end while some of its messages still wait in another topic's backlog.
        self._can_overtake = bool(model.period) or len(loaded.topics) > 1
        self._checkpoint: Checkpoint | None = None
        self._subscribers: Subscribers = {}
        self._is_running = False
        self._poll_timer: Timer | None = None
        self._tick_timer: Timer | None = None  # for the next end of a step, or the next timeout
        self._transforms: TransformListener | None = None

    def set_state_file(self, path: str, *, restore: bool) -> None:
        """Keep the belief in this file, if a path is given."""
        self._checkpoint = None
        if path:
            self._checkpoint = Checkpoint(
                Path(path).expanduser(), self.tracker, self._loaded.fingerprint
            )
            if restore:
                self._follow_clock()
                self._checkpoint.restore(self._node.get_logger().warning)

    def start(self) -> None:
        self._follow_clock()
        self.tracker.resume(self._clock.now())
        self._listen({})

    def stop(self) -> None:
        if not self._is_running:
            return
        self.outputs.fail_safe()
        for name, decision in self.tracker.decisions.items():
            if decision.when_stale is not None:
                change = Change(self._clock.now(), name, decision.when_stale, _NOT_ACTIVE)
                self._decision_log.note(change)
        self._decision_log.flush()
        self._release()
        while self._subscribers:
            self._subscribers.popitem()[1].close()
        if self._checkpoint:
            self._checkpoint.flush()

    def open_latches(self) -> None:
        """For the `state_file` alone, as this filter is about to go."""
        if self._checkpoint and self.tracker.latched:
            self._checkpoint.flush(with_latches=False)

    def take_over(self, old: "RunningFilter") -> None:
        """Replace another model. Its subscriptions stay where they can, so no message is lost."""
        same_states = old._loaded.fingerprint == self._loaded.fingerprint
        self._decision_log, self._last_changes = old._decision_log, old._last_changes
        self.tracker.take_over(old.tracker, same_states=same_states)
        if self._loaded.mountings and old._loaded.mountings:
            self._loaded.mountings.update(old._loaded.mountings)
        if old._is_running:
            old._release()
            self._listen(old._subscribers)
        else:
            self.outputs.fail_safe()  # the old model's safe answers may not be this one's

    def _listen(self, spare: Subscribers) -> None:
        """Start to run. `spare` holds the last model's subscribers, to use again or close."""
        if mountings := self._loaded.mountings:
            self._transforms = TransformListener(self._node, mountings.add, mountings.add_tf)
        topics = self.outputs.topics
        detections = topics.detections if isinstance(topics, ObjectTopics) else None
        for topic in self._loaded.topics:
            key = topic.name, topic.type, repr(topic.qos)
            reader = TopicReader(topic, self.tracker, self._clock, detections)
            if key in spare:
                self._subscribers[key] = spare.pop(key)
                self._subscribers[key].serve(reader)
            else:
                self._subscribers[key] = Subscriber(self._node, *key[:2], topic.qos, reader)
        for unused in spare.values():
            unused.close()
        for name in self.tracker.decisions:
            self._decision_log.note(self._last_changes[name]._replace(time=self.tracker.now))
        self._is_running, self._poll_timer = True, steady_timer(self._node, POLL_PERIOD, self._poll)
        if self.tracker.next_tick() is not None:
            self._tick_timer = create_timer(self._node, 1.0, self._tick)
        self._tick()
        self.outputs.publish_current()
        self._poll_health()

    def _release(self) -> None:
        """Stop running, but leave the subscribers for another model to take over."""
        if self._transforms:
            self._transforms.close()
        for timer in filter(None, [self._poll_timer, self._tick_timer]):
            self._node.destroy_timer(timer)
        self._is_running = False
        self._transforms = self._poll_timer = self._tick_timer = None

    def _publish(self, step: Step) -> None:
        if self._is_running:
            self.outputs.publish(step.belief.probabilities, step.end)
            if self._can_overtake:
                waits = [each.backlog.waited() for each in self._subscribers.values()]
                self.tracker.backlog = max(waits, default=0)

    def _note(self, change: Change) -> None:
        self._last_changes[change.decision] = change
        if self._is_running:
            self._decision_log.note(change)
            if self._checkpoint:
                self._checkpoint.poll()  # which writes a latch at once

    def _follow_clock(self) -> None:
        if self._clock.poll():
            self.tracker.clock_jumped()
        self.tracker.simulated = self._clock.is_simulated
        self.tracker.tick(self._clock.now())

    def _tick(self) -> None:
        self.tracker.tick(self._clock.now())
        self.outputs.publish_decisions(if_changed=True)
        if isinstance(self.outputs.topics, ObjectTopics):
            self.outputs.topics.poll()
        # A timer with a fixed period would fire anywhere within the step, not at its end.
        if self._tick_timer and (due := self.tracker.next_tick()):
            self._tick_timer.timer_period_ns = max(_SOONEST, due - self._clock.now())
            self._tick_timer.reset()

    def _poll(self) -> None:
        self._follow_clock()
        for subscriber in self._subscribers.values():
            subscriber.poll()
        if self._transforms and self._loaded.mountings:
            self._transforms.listen_to_tf(self._loaded.mountings.needs_tf)
        self._tick()
        # Repeat them, for subscribers that are not latched, and those that time out if we die.
        self.outputs.publish_decisions()
        self._poll_health()
        if self._checkpoint:
            self._checkpoint.poll()

    def _poll_health(self) -> None:
        self.tracker.poll(time.monotonic())
        check_clock_publishers(self._node, self.tracker.health.faults)
        self._decision_log.poll()
        if self._diagnostics.is_due():
            self._diagnostics.report(self._statuses)

    def _statuses(self) -> list[Status]:
        tracker = self.tracker
        return tracker.health.report(tracker.now) + self._decision_log.report(tracker.decisions)


class TopicReader:
    """A `Subscriber`'s listener, which gives each message's values to the tracker."""

    def __init__(
        self,
        topic: TopicSpec,
        tracker: Tracker,
        clock: NodeClock,
        detections: DetectionsMessage | None,
    ) -> None:
        self._name, self._readers, self._warnings = topic.name, topic.readers, topic.warnings
        self._tracker, self._clock, self._detections = tracker, clock, detections
        self._stamp = stamp_reader(topic.type, describe, topic.stamp)
        self.max_queue_age = tracker.health.max_queue_age(topic.name)

    def receive(self, message: Any, waited: int) -> None:
        now, values = self._clock.now(), []  # first, since `waited` counts up to now
        for name, read in self._readers:
            try:
                values.append((name, read(message)))
            except BadReading as error:
                self._tracker.health.set_aside(name, str(error))
        while self._warnings:
            name, kind, text = self._warnings.pop()
            self._tracker.health.faults.flag(name, kind, WARN, text, PASSING)
        if self._detections and (read_there := dict(values).get(self._detections.channel)):
            self._detections.keep(message, ids=read_there[0])
        self._tracker.receive(self._name, self._stamp(message), now, tuple(values), waited)

    def lose(self, count: int, why: str, level: int) -> None:
        self._tracker.health.lose(self._name, count, why, level)

    def flag(self, kind: str, problem: str) -> None:
        self._tracker.health.flag_topic(self._name, kind, ERROR, problem, lasting=1.0)
