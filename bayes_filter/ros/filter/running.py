"""A model at work: the tracker, and the subscriptions and timers that feed it."""

import time
from itertools import count
from pathlib import Path
from threading import Thread
from typing import Any

from bayes_filter.errors import DataError
from bayes_filter.inference.belief import Belief
from bayes_filter.online import state_file
from bayes_filter.online.estimates import sample_surprises
from bayes_filter.online.health import CLOCK, WARN, Health
from bayes_filter.online.step import Step
from bayes_filter.online.tracker import PeriodicTracker, Tracker, TriggeredTracker, hand_over
from bayes_filter.ros.common.diagnostics import Diagnostics
from bayes_filter.ros.common.executor import LOOK, NodeClock, steady_timer
from bayes_filter.ros.common.messages import hear_transforms
from bayes_filter.ros.common.subscriber import Subscriber
from bayes_filter.ros.filter.loading import Feeder, Loaded
from bayes_filter.ros.filter.outputs import Outputs

_INTERVAL = 1.0  # seconds between writes, at least


class Keeper:
    def __init__(self, path: Path, tracker: Tracker, fingerprint: str) -> None:
        self._path, self._tracker, self._fingerprint = path, tracker, fingerprint
        self._writer: Thread | None = None
        self._written: Belief | None = None
        self._written_at = time.monotonic()
        self._failure: OSError | None = None

    def restore(self, logger: Any) -> None:
        """Go on from the file, if there is one."""
        if not self._path.is_file():
            return
        try:
            self._tracker.restore(*state_file.read(self._path, self._fingerprint))
        except DataError as error:
            # Do not write over it: it may be another file of the user's, named by mistake.
            names = (Path(f"{self._path}.unused{number or ''}") for number in count())
            spare = next(name for name in names if not name.exists())
            logger.warning(f"state_file: {error}; starting from the prior, and renaming it {spare}")
            try:
                self._path.replace(spare)
            except OSError as failure:
                self._failure = failure

    def keep(self) -> None:
        """Start to write, if it is time."""
        if self._failure:
            problem = f"cannot write the state_file {self._path}: {self._failure.strerror}"
            self._tracker.health.faults.flag(CLOCK, "state file", WARN, problem)
        is_due = time.monotonic() - self._written_at >= _INTERVAL
        if is_due and not (self._writer and self._writer.is_alive()):
            self._start_writing()

    def flush(self) -> None:
        """Write the belief as it stands, and wait until that is done."""
        if self._writer:
            self._writer.join()
        self._start_writing()
        if self._writer:
            self._writer.join()

    def _start_writing(self) -> None:
        if (belief := self._tracker.window.newest().belief) is not self._written:
            self._written_at = time.monotonic()
            self._writer = Thread(target=self._write, args=(belief, self._tracker.stamp))
            self._writer.start()

    def _write(self, belief: Belief, stamp: int) -> None:
        try:
            state_file.write(self._path, self._fingerprint, belief, stamp)
            self._written, self._failure = belief, None
        except OSError as error:
            self._failure = error


_SOONEST = 100_000  # nanoseconds; a shorter wait would starve the subscriptions

Subscribers = dict[tuple[str, str, str], Subscriber]  # by topic, type and QoS


class RunningFilter:
    """Keeps its belief while stopped."""

    def __init__(
        self, node: Any, loaded: Loaded, outputs: Outputs, diagnostics: Diagnostics
    ) -> None:
        self._node, self._loaded, model = node, loaded, loaded.model
        self._outputs, self._diagnostics = outputs, diagnostics
        self._clock = NodeClock(node)
        self.tracker = (PeriodicTracker if model.period else TriggeredTracker)(
            model, self._publish, health=Health(model.inputs, diagnostics.log)
        )
        # Whether a step can end while some of its messages still wait in another topic's backlog.
        self._can_overtake = bool(model.period) or len(loaded.topics) > 1
        self._keeper: Keeper | None = None
        self._subscribers: Subscribers = {}
        self._is_running = False
        self._look_timer: Any = None
        self._tick_timer: Any = None  # for the next end of a step, or the next timeout
        self._transforms: Any = None  # the subscription to /tf_static
        self._judged: Step | None = None  # the last step that was checked for surprises

    def keep_in(self, path: str, *, restore: bool) -> None:
        """Keep the belief in this file, if a path is given."""
        self._keeper = None
        if path:
            self._keeper = Keeper(Path(path).expanduser(), self.tracker, self._loaded.fingerprint)
            if restore:
                self._follow_clock()
                self._keeper.restore(self._node.get_logger())

    def start(self) -> None:
        self._follow_clock()
        self.tracker.resume(self._clock.now())
        self._listen({})

    def stop(self) -> None:
        if not self._is_running:
            return
        self._outputs.fail_safe()
        self._let_go()
        while self._subscribers:
            self._subscribers.popitem()[1].close()
        if self._keeper:
            self._keeper.flush()

    def take_over(self, old: "RunningFilter") -> None:
        """Replace another model. Its subscriptions stay where they can, so no message is lost."""
        same_states = old._loaded.fingerprint == self._loaded.fingerprint
        hand_over(old.tracker, self.tracker, same_states=same_states)
        if self._loaded.mountings and old._loaded.mountings:
            self._loaded.mountings.update(old._loaded.mountings)
        if old._is_running:
            old._let_go()
            self._listen(old._subscribers)
        else:
            self._outputs.fail_safe()  # the old model's last word may not be this one's

    def _listen(self, spare: Subscribers) -> None:
        """Start to run. `spare` holds the last model's subscribers, to use again or close."""
        if self._loaded.mountings:
            self._transforms = hear_transforms(self._node, self._loaded.mountings.add)
        for topic in self._loaded.topics:
            key = topic.name, topic.type, repr(topic.qos)
            feeder = Feeder(topic, self.tracker, self._clock)
            if key in spare:
                self._subscribers[key] = spare.pop(key)
                self._subscribers[key].serve(feeder)
            else:
                self._subscribers[key] = Subscriber(self._node, *key[:2], topic.qos, feeder)
        for unused in spare.values():
            unused.close()
        self._is_running, self._look_timer = True, steady_timer(self._node, LOOK, self._look)
        if self.tracker.next_tick() is not None:
            self._tick_timer = self._node.create_timer(1.0, self._tick)
        self._tick()
        self._outputs.announce()
        self._look_at_health()

    def _let_go(self) -> None:
        """Stop running, but leave the subscribers for another model to take over."""
        if self._transforms:
            self._node.destroy_subscription(self._transforms)
        for timer in filter(None, [self._look_timer, self._tick_timer]):
            self._node.destroy_timer(timer)
        self._is_running = False
        self._transforms = self._look_timer = self._tick_timer = None

    def _publish(self, step: Step) -> None:
        if self._is_running:
            self._outputs.publish(step.belief.probabilities, step.end)
            if self._can_overtake:
                waits = [each.backlog.waited() for each in self._subscribers.values()]
                self.tracker.backlog = max(waits, default=0)

    def _follow_clock(self) -> None:
        if self._clock.look():
            self.tracker.clock_jumped()
        self.tracker.simulated = self._clock.is_simulated
        self.tracker.tick(self._clock.now())

    def _tick(self) -> None:
        self.tracker.tick(self._clock.now())
        self._outputs.publish_decisions(only_news=True)
        # A timer with a fixed period would fire anywhere within the step, not at its end.
        if self._tick_timer and (due := self.tracker.next_tick()):
            self._tick_timer.timer_period_ns = max(_SOONEST, due - self._clock.now())
            self._tick_timer.reset()

    def _look(self) -> None:
        self._follow_clock()
        for subscriber in self._subscribers.values():
            subscriber.look()
        self._tick()
        # Repeat them, for subscribers that are not latched, and those that time out if we die.
        self._outputs.publish_decisions()
        self._look_at_health()
        if self._keeper:
            self._keeper.keep()

    def _look_at_health(self) -> None:
        tracker = self.tracker
        tracker.health.look(tracker.now, time.monotonic(), tracker.stale())
        if self._diagnostics.is_due():
            for each in sample_surprises(tracker.window, self._judged):
                tracker.health.note_surprise(each.name, each.surprise)
            self._judged = tracker.window.newest()
            self._diagnostics.report(lambda: tracker.health.report(tracker.now))
