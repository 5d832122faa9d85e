"""A model at work: the tracker, and the subscriptions and timers that feed it."""

from typing import Any

from rclpy.clock import Clock, ClockType

from bayes_filter.model.model import Model
from bayes_filter.ros.diagnostics import Diagnostics
from bayes_filter.ros.inputs import Subscriber, Topic
from bayes_filter.ros.outputs import Outputs
from bayes_filter.tracking.health import ERROR, Health
from bayes_filter.tracking.periodic import PeriodicTracker
from bayes_filter.tracking.triggered import TriggeredTracker

_LOOK = 0.25  # seconds between looks at the graph and the sensors' health
_SOONEST = 100_000  # nanoseconds; a shorter wait would starve the subscriptions


class RunningFilter:
    """Keeps its belief while stopped."""

    def __init__(
        self,
        node: Any,
        model: Model,
        topics: list[Topic],
        outputs: Outputs,
        diagnostics: Diagnostics,
        max_delay: float,
    ) -> None:
        self._node, self._topics = node, topics
        self._outputs, self._diagnostics = outputs, diagnostics
        self._clock = node.get_clock()
        self.tracker = (PeriodicTracker if model.period else TriggeredTracker)(
            model,
            lambda step: outputs.publish(step.end),
            health=Health(model.inputs, self._log),
            max_delay=max_delay,
        )
        self._subscribers: list[Subscriber] = []
        self._timers: list[Any] = []

    def start(self) -> None:
        node, tracker = self._node, self.tracker
        tracker.simulated = self._clock.ros_time_is_active
        tracker.resume(self._now())
        self._diagnostics.look(tracker)
        self._subscribers = [Subscriber(node, topic, tracker, self._now) for topic in self._topics]
        # On a clock of its own, so that it can tell when the node's has stopped.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._timers = [node.create_timer(_LOOK, self._look, clock=steady)]
        if tracker.next_tick() is not None:
            self._timers.append(node.create_timer(1.0, self._tick))
        self._outputs.publish(tracker.stamp)
        self._tick()

    def stop(self) -> None:
        while self._subscribers:
            self._subscribers.pop().close()
        while self._timers:
            self._node.destroy_timer(self._timers.pop())

    def _now(self) -> int:
        return self._clock.handle.get_now().nanoseconds  # type: ignore[no-any-return]

    def _tick(self) -> None:
        self.tracker.tick(self._now())
        self._outputs.publish_decisions()
        # A timer with a fixed period would fire anywhere within the step, not at its end.
        if len(self._timers) > 1 and (due := self.tracker.next_tick()):
            self._timers[1].timer_period_ns = max(_SOONEST, due - self._now())
            self._timers[1].reset()

    def _look(self) -> None:
        self.tracker.simulated = self._clock.ros_time_is_active
        self._tick()
        for subscriber in self._subscribers:
            subscriber.look()
        self._diagnostics.look(self.tracker)

    def _log(self, level: int, text: str) -> None:
        if level == ERROR:
            self._node.get_logger().error(text)
        else:
            self._node.get_logger().warning(text)
