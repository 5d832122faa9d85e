"""The live filter: takes messages in any order, and says when there is a new estimate."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

from bayes_filter.errors import BadReading
from bayes_filter.inference.belief import Belief
from bayes_filter.model.inputs import SECOND
from bayes_filter.model.model import Model
from bayes_filter.stamps import MAX_DELAY, Message
from bayes_filter.tracking import decisions
from bayes_filter.tracking.freshness import Freshness
from bayes_filter.tracking.health import Health
from bayes_filter.tracking.latecomers import Latecomers
from bayes_filter.tracking.step import BEGINNING, Event, Reading, Step
from bayes_filter.tracking.streams import Stream
from bayes_filter.tracking.waiting import Waiting
from bayes_filter.tracking.window import Window


class Tracker(ABC):
    """`now` is the node's clock in nanoseconds. It is 0 while simulation time has not begun."""

    steps_end = True  # whether a step is sure to end, or else a sensor to turn stale

    def __init__(
        self,
        model: Model,
        on_estimate: Callable[[Step], None],
        *,
        health: Health | None = None,
        max_delay: float = MAX_DELAY,
    ) -> None:
        self.model, self._on_estimate = model, on_estimate
        self.health = health or Health(model.inputs)
        self.window, self.waiting = Window(model, self.health), Waiting(self.health)
        self.decisions_in_use = self.window.stepper.decisions  # change these to tune thresholds
        self.freshness = Freshness(model.inputs.observed)
        self.streams = {topic: Stream() for topic in model.inputs.topics}
        self.max_delay = round(max_delay * SECOND)
        self.backlog = 0  # how long the oldest message that the node has yet to read has queued
        self.simulated = False  # whether the clock is simulation time
        self.now = 0
        self._channels = model.inputs.channels
        self._encoders = {
            n: each.intake.encode for n, each in self._channels.items() if each.is_read
        }
        self._holding = {name for name, each in self._channels.items() if each.per_step == "hold"}
        self._last: dict[str, Event] = {}  # each topic's newest stamped message
        self._late = Latecomers(self.health)

    def receive(
        self, topic: str, stamp: int, now: int, values: Sequence[tuple[str, Any]], queued: int = 0
    ) -> None:
        """Take a message's value for each channel. With a stamp of 0, `now` stands in.

        `queued` is how long ago it reached the node.
        """
        self._follow(now)
        self.health.topics[topic].received += 1
        age = queued
        if stamp:
            stream, message = self.streams[topic], Message(stamp, now, values)
            if stream.repeats(message):
                return self.health.note_repeat(topic)
            if stream.shows_last_wild(message, self.max_delay) and topic in self._last:
                self._retract(self._last[topic], stamp)
            age = max(age, stream.add(message, self.max_delay, self.simulated))
        made, readings = self.freshness.now - age, self.encode(values)
        event = Event(
            topic, stamp or self.now, stamp != 0, self.now - queued, made, values, readings
        )
        if stamp:
            self._last[topic] = event
        if age:
            self.health.note_age(topic, age)
        return self.take(event)

    def encode(self, values: Sequence[tuple[str, Any]]) -> list[tuple[str, Any]]:
        readings = []
        for name, value in values:
            try:
                if (encode := self._encoders.get(name)) and (reading := encode(value)) is not None:
                    readings.append((name, reading))
            except BadReading as error:
                self.health.set_aside(name, str(error))
        return readings

    def tick(self, now: int) -> None:
        """Let time pass."""
        self._follow(now)

    def resume(self, now: int) -> None:
        """Start, or go on after a pause. The world may have changed, so nothing is trusted."""
        self._follow(now)
        self.health.begin(now)
        newest = self.window.seal_all()
        newest.heard = {}
        newest.verdicts = [verdict._replace(decided=False) for verdict in newest.verdicts]

    def clock_jumped(self) -> None:
        """Ages cannot be told across a jump."""
        self.freshness.distrust()
        for stream in self.streams.values():
            stream.start_over()

    def next_tick(self) -> int | None:
        """When time alone may next change an output."""
        sensors = self.freshness.sensors
        if not sensors:
            return None
        left = self._time_left()
        # One that is stale now could recover at once, and be stale again a timeout later.
        return self.now + min(left.get(n) or each.timeout_ns or 0 for n, each in sensors.items())

    def stale(self) -> list[str]:
        """The timed sensors, and the values of them, that have no fresh reading which counted."""
        fresh = self._time_left()
        stale = [name for name in self.freshness.sensors if name not in fresh]
        if (stepper := self.window.stepper).value_timeouts:
            stale += stepper.stale_values(self.window.newest())
        return stale

    def decisions(self) -> list[bool]:
        """Each decision's answer now, in the model's order."""
        stale, verdicts = repeat(bool(self.stale())), self.window.newest().verdicts
        return list(map(decisions.answer, self.model.decisions.values(), verdicts, stale))

    def _time_left(self) -> dict[str, int]:
        newest = self.window.newest()
        left = self.freshness.time_left(newest.heard)
        if len(left) < len(newest.heard) and self.waiting.events and self.steps_end:
            # A timeout may be shorter than a step, so readings that are about to count do too.
            # Not the old ones: behind a dead trigger there may be very many.
            end, longest = self._open_end(), max(self.health.timeouts.values())
            oldest = end - (self.model.inputs.period or 0) - longest - self.max_delay
            self.window.stepper.work_out(
                newest, trial := Step(end, self.waiting.between(oldest, end))
            )
            left = self.freshness.time_left({name: trial.heard[name] for name in newest.heard})
        return left

    def held(self) -> dict[str, Reading]:
        """Each held channel's last reading, whether or not its step has ended."""
        return {**self.window.newest().held} | {
            name: (name, reading, event)
            for event in self.waiting.events
            for name, reading in event.readings
            if name in self._holding
        }

    def reset(self, held: dict[str, Reading] | None = None) -> None:
        """Go back to the prior. Held readings stay, since their sensors will not say it again."""
        origin = self.window.stepper.origin()
        origin.held = self.held() if held is None else held
        self.window.begin(origin)
        self.waiting.take()
        self._late.events.clear()

    def set_belief(self, belief: Belief) -> None:
        """Replace the belief. It may change a decision, but only a reading can settle one."""
        newest = self.window.newest()
        origin = newest.going_on(self.edge)
        origin.belief, origin.span = belief, 1
        self.window.stepper.decide(origin, news=True)
        pairs = zip(origin.verdicts, newest.verdicts, strict=True)
        origin.verdicts = [new._replace(decided=old.decided) for new, old in pairs]
        self.window.begin(origin)

    def restore(self, belief: Belief, time: int) -> None:
        """Go on from a belief that was saved at that time."""
        self.set_belief(belief)

    @property
    def stamp(self) -> int:
        """The time that the belief stands for."""
        return self.now if self.edge == BEGINNING else self.edge

    @property
    @abstractmethod
    def edge(self) -> int:
        """The end of the newest step."""

    @abstractmethod
    def take(self, event: Event) -> None:
        """Put a message in its step, keep it for a later one, or refuse it."""

    @abstractmethod
    def _open_end(self) -> int:
        """The end of the step in progress, as far as it is known."""

    @abstractmethod
    def _clock_went_back(self, was: int) -> None: ...

    def _follow(self, now: int) -> None:
        self.freshness.follow(now)
        was = self.now
        if now < was and not self.simulated and was - now <= self.max_delay:
            return  # the wall clock was adjusted: wait for it
        self.now = now
        if now < was or (now and not was):
            self.health.begin(now)
            self.clock_jumped()
        if now < was:
            self._clock_went_back(was)

    def _accept(self, event: Event) -> None:
        self.health.accept(event.topic, event.readings, event.arrival)

    def _retract(self, wild: Event, next_stamp: int) -> None:
        """Take a message out again, unless it was refused in the first place."""
        if wild in self._late.events:
            self._late.events.remove(wild)
        elif self.waiting.remove([wild]) or self.window.remove(wild):
            self.health.refuse(wild.topic, wild.stamp - next_stamp)

    def _is_last_word(self, event: Event) -> bool:
        """Whether a message is the newest on a held topic. Then it counts, whatever its stamp."""
        newest = self.streams[event.topic].is_newest(event.stamp)
        return newest and any(name in self._holding for name, _ in event.readings)

    def _restart(self, was: int) -> None:
        """Time has gone back from `was`: begin again, with the readings that gave it away."""
        events = self._late.take_back()
        # A bag says all again on each pass. A robot's sensor that has no timeout may never do so.
        replayed = self.simulated or self.now >= was
        self.reset(
            {
                name: reading
                for name, reading in self.held().items()
                if not (self.simulated or self._channels[name].timeout)
                and not (replayed and reading[2].stamped)
            }
        )
        self.clock_jumped()
        self.health.note_restart()
        for event in events:
            if self.now >= was:  # otherwise its age cannot be told, so it refreshes nothing
                event.made = self.freshness.now - (self.now - event.arrival)
            event.arrival = self.now
            self.take(event)
