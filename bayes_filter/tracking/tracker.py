"""The live filter: takes messages in any order, and says when there is a new estimate."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bayes_filter.errors import BadReading
from bayes_filter.inference.belief import Belief
from bayes_filter.model.model import Model
from bayes_filter.stamps import MAX_DELAY
from bayes_filter.tracking import decisions
from bayes_filter.tracking.health import Health
from bayes_filter.tracking.latecomers import Latecomers
from bayes_filter.tracking.receiver import Receiver
from bayes_filter.tracking.step import BEGINNING, Event, Reading, Step
from bayes_filter.tracking.waiting import Waiting
from bayes_filter.tracking.window import Window


class Tracker(Receiver, ABC):
    """`on_estimate` is called with each new step. Times are nanoseconds."""

    # Whether a reading that waits is sure to count. A trigger with no timeout may die unnoticed.
    waiting_will_count = True

    def __init__(
        self,
        model: Model,
        on_estimate: Callable[[Step], None],
        *,
        health: Health | None = None,
        max_delay: float = MAX_DELAY,
    ) -> None:
        super().__init__(model.inputs, health or Health(model.inputs), max_delay)
        self.model, self._on_estimate = model, on_estimate
        self.window, self.waiting = Window(model, self.health), Waiting(self.health)
        self.decisions_in_use = self.window.stepper.decisions  # change these to tune thresholds
        self.backlog = 0  # how long the oldest message that the node has yet to read has queued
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

        `queued` is how long it has waited since it reached the node.
        """
        if (made := self._admit(topic, stamp, now, values, queued)) is None:
            return
        arrival, readings = self.now - queued, self.encode(values)
        event = Event(topic, stamp or self.now, stamp != 0, arrival, made, values, readings)
        if stamp:
            self._last[topic] = event
        self.take(event)

    def encode(self, values: Sequence[tuple[str, Any]]) -> list[tuple[str, Any]]:
        """The usable values, as readings. The others are counted as set aside."""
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
        self.follow(now)

    def resume(self, now: int) -> None:
        """Start, or go on after a pause. The world may have changed, so nothing is trusted."""
        self.follow(now)
        self.health.begin(now)
        newest = self.window.seal_all()
        newest.expiries = {}
        newest.verdicts = [verdict._replace(decided=False) for verdict in newest.verdicts]

    def next_tick(self) -> int | None:
        """When time alone may next change an output."""
        if not self.model.inputs.timeouts:
            return None
        return self.now + self.freshness.time_left(self._expiries(self.window.newest()))

    def stale(self) -> list[str]:
        """The timed sensors, and the values of them, that have no fresh reading which counted."""
        return self._stale(self.window.newest())

    def decisions(self) -> list[bool]:
        """Each decision's answer now, in the model's order."""
        newest, answers = self.window.newest(), []
        is_stale = bool(self._stale(newest))
        for place, decision in enumerate(self.decisions_in_use.values()):
            answers.append(decisions.answer(decision, newest.verdicts[place], is_stale))
        return answers

    def _stale(self, newest: Step) -> list[str]:
        stale = self.freshness.stale(self._expiries(newest))
        if self.window.stepper.value_timeouts:
            stale += self.window.stepper.stale_values(newest)
        return stale

    def _expiries(self, newest: Step) -> Mapping[str, int]:
        """When each timed sensor goes stale.

        A timeout may be shorter than a step. So once a sensor's reading has expired, the step in
        progress is tried out, to see whether it holds a newer one that will count.
        """
        expiries = newest.expiries
        is_more_due = self.waiting.events and self.waiting_will_count
        if not (is_more_due and expiries and min(expiries.values()) < self.freshness.now):
            return expiries
        # Leave out what is too old to be fresh: behind a dead trigger there may be very much.
        inputs, end = self.model.inputs, self._open_end()
        oldest = end - (inputs.period or 0) - max(inputs.timeouts.values()) - self.max_delay
        self.window.stepper.work_out(newest, trial := Step(end, self.waiting.between(oldest, end)))
        return {name: trial.expiries[name] for name in expiries}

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

    def _last_was_wild(self, topic: str, next_stamp: int) -> None:
        if topic in self._last:
            self._retract(self._last[topic], next_stamp)

    def _retract(self, wild: Event, next_stamp: int) -> None:
        """Take out a message whose stamp was wild, wherever it is by now."""
        if wild in self._late.events:
            self._late.events.remove(wild)
        elif self.waiting.remove([wild]) or self.window.remove(wild):
            self.health.refuse(wild.topic, wild.stamp - next_stamp)

    def _is_last_word(self, event: Event) -> bool:
        """Whether a message is the newest on a held topic.

        Such a sensor may never say it again, so it must count, whatever its stamp.
        """
        newest = self.streams[event.topic].is_newest(event.stamp)
        return newest and any(name in self._holding for name, _ in event.readings)

    def _restart(self, was: int) -> None:
        """Time has gone back, so start again from the prior. `was` is the node's time before.

        The messages that were just refused as late are the first of the new pass.
        """
        events = self._late.take_back()
        # A looping bag sends every held reading again. A real sensor with no timeout may never
        # do so, so its reading is kept, unless it was the stamps that went back.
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
