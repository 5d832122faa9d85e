"""The live filter: takes messages in any order, and says when there is a new estimate."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left, insort
from collections import Counter, deque
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading, within
from bayes_filter.inference.belief import Belief
from bayes_filter.model.inputs import SECOND
from bayes_filter.model.model import Model
from bayes_filter.steps import MAX_DELAY
from bayes_filter.tracking import decisions
from bayes_filter.tracking.health import Health
from bayes_filter.tracking.window import BEGINNING, Event, Step, Window

MAX_WAITING = 200_000  # messages of one topic that wait for their step to end
MAX_PREDICTED = 10_000
_MAX_REFUSED = 20_000  # late messages kept in case they begin a new pass of a bag

by_stamp, by_end = attrgetter("stamp"), attrgetter("end")


class Tracker(ABC):
    """`now` is the node's clock in nanoseconds. It is 0 while simulation time has not begun."""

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
        self.window = Window(model, self.health)
        self.max_delay = round(max_delay * SECOND)
        self.simulated = False  # whether the clock is simulation time
        self.now = 0
        self._waiting: list[Event] = []
        self._waiting_on: Counter[str] = Counter()
        self._refused: deque[Event] = deque(maxlen=_MAX_REFUSED)

    def receive(self, topic: str, stamp: int, now: int, values: Iterable[tuple[str, Any]]) -> None:
        """Take a message's value for each channel. With a stamp of 0, `now` stands in."""
        self._follow(now)
        readings = []
        for name, value in values:
            channel = self.model.inputs.channels[name]
            try:
                reading = channel.intake.encode(value) if channel.weight else None
            except BadReading as error:
                self.health.set_aside(name, str(error))
                continue
            if reading is not None:
                readings.append((name, reading))
        self.health.topics[topic].received += 1
        self._take(Event(stamp or self.now, bool(stamp), self.now, topic, readings))

    def resume(self, now: int) -> None:
        """Start, or go on after a pause in which no sensor could be heard."""
        self._follow(now)
        self.health.begin(now)

    def tick(self, now: int) -> None:
        """Let time pass."""
        self._follow(now)

    def next_tick(self) -> int | None:
        """When time alone may next change an output."""
        if all(decision.when_stale is None for decision in self.model.decisions.values()):
            return None
        return self.health.next_stale(self.now)

    def decisions(self) -> list[bool]:
        """Each decision's answer now, in the model's order."""
        stale = self.health.any_stale(self.now)
        pairs = zip(self.model.decisions.values(), self.window.newest().decided, strict=True)
        return [decisions.answer(decision, value, stale) for decision, value in pairs]

    def predict(self, steps: int) -> Floats:
        if len(self.model.states) > 256:  # or the work would hold up the filter
            within(steps, MAX_PREDICTED, "steps ahead, with over 256 states,")
        return self.model.dynamics.move(span=steps).forward(
            self.window.newest().belief.probabilities
        )

    def reset(self) -> None:
        self.window.clear()
        self._take_waiting(len(self._waiting))
        self._refused.clear()

    def set_belief(self, probabilities: Floats) -> None:
        self.window.overrule(Belief(probabilities), self.edge)

    @property
    def stamp(self) -> int:
        """The time that the belief stands for."""
        return self.now if self.edge == BEGINNING else self.edge

    @property
    @abstractmethod
    def edge(self) -> int:
        """The end of the newest step."""

    @abstractmethod
    def _take(self, event: Event) -> None: ...

    @abstractmethod
    def _clock_went_back(self, was: int) -> None: ...

    def _follow(self, now: int) -> None:
        was = self.now
        if now < was and not self.simulated and was - now <= self.max_delay:
            return  # the wall clock was adjusted: wait for it
        self.now = now
        if now < was or (now and not was):
            self.health.begin(now)
        if now < was:
            self._clock_went_back(was)

    def _accept(self, event: Event) -> None:
        self.health.topics[event.topic].refused_in_a_row = 0
        heard = self.health.heard
        for name, _ in event.readings:
            heard[name] = max(heard[name], event.arrival)

    def _refuse_late(self, event: Event) -> None:
        self.health.refuse(event.topic, event.stamp - self.edge)
        self._refused.append(event)

    def _take_back_refused(self) -> list[Event]:
        """The late messages, which turn out not to have been."""
        events = list(self._refused)
        self._refused.clear()
        for event in events:
            self.health.pardon(event.topic)
        return events

    def _restart(self) -> None:
        """A bag has looped: begin again from the prior, with the readings that gave it away."""
        events = self._take_back_refused()
        self.reset()
        self.health.note_restart()
        for event in events:
            self._take(event._replace(arrival=self.now))

    def _join(self, index: int, event: Event) -> None:
        insort(self.window.steps[index].events, event, key=by_stamp)
        self.window.changed(index)

    def _wait(self, event: Event) -> None:
        waiting = self._waiting
        if waiting and event.stamp < waiting[-1].stamp:
            insort(waiting, event, key=by_stamp)
        else:
            waiting.append(event)
        self._waiting_on[event.topic] += 1
        if self._waiting_on[event.topic] > MAX_WAITING:
            own = [other for other in waiting if other.topic == event.topic]
            others = [other for other in waiting if other.topic != event.topic]
            dropped = len(own) // 2
            self._waiting = sorted(others + own[dropped:], key=by_stamp)
            self._waiting_on[event.topic] -= dropped
            self.health.lose(event.topic, dropped, "too many waited for a step to end")

    def _take_waiting(self, count: int) -> list[Event]:
        events = self._waiting[:count]
        del self._waiting[:count]
        for event in events:
            self._waiting_on[event.topic] -= 1
        return events

    def _take_waiting_before(self, time: int) -> list[Event]:
        return self._take_waiting(bisect_left(self._waiting, time, key=by_stamp))
