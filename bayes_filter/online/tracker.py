"""The live filter: takes messages in any order, and says when there is a new estimate."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right, insort
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from bayes_filter.errors import BadReading, LimitError
from bayes_filter.inference.belief import Belief
from bayes_filter.model import decisions
from bayes_filter.model.decisions import UNDECIDED, Verdict
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.model import Model
from bayes_filter.model.stamps import FAR, LOOP, MAX_DELAY, is_late
from bayes_filter.model.steps import period_end
from bayes_filter.online.clocks import Receiver
from bayes_filter.online.health import Health
from bayes_filter.online.history import Window
from bayes_filter.online.step import BEGINNING, Event, Reading, Step, by_stamp

MAX_WAITING = 200_000  # of one topic


class Waiting:
    def __init__(self, health: Health) -> None:
        self.events: list[Event] = []  # by their stamps
        self._health = health
        self._counts: Counter[str] = Counter()

    def add(self, event: Event) -> None:
        events, topic = self.events, event.topic
        if events and event.stamp < events[-1].stamp:
            insort(events, event, key=by_stamp)
        else:
            events.append(event)
        self._counts[topic] += 1
        if self._counts[topic] > MAX_WAITING:
            own = [other for other in events if other.topic == topic]
            self.remove(own[: len(own) // 2])
            self._health.lose(topic, len(own) // 2, "too many waited for a step to end")

    def remove(self, events: list[Event]) -> bool:
        """Whether any of them was waiting."""
        if gone := set(events).intersection(self.events):
            self.events = [event for event in self.events if event not in gone]
            self._counts.subtract(event.topic for event in gone)
        return bool(gone)

    def between(self, first: int, last: int) -> list[Event]:
        """Those with these stamps, or any in between."""
        start = bisect_left(self.events, first, key=by_stamp)
        return self.events[start : bisect_right(self.events, last, key=by_stamp)]

    def take(self, before: int | None = None) -> list[Event]:
        """Those stamped before that time, or all."""
        count = None if before is None else bisect_left(self.events, before, key=by_stamp)
        taken = self.events[:count]
        del self.events[:count]
        for event in taken:
            self._counts[event.topic] -= 1
        return taken


_MOST_KEPT = 20_000


class Latecomers:
    """They may begin a new pass of a bag, or have seemed late only beside a wild stamp."""

    def __init__(self, health: Health) -> None:
        self._health = health
        self.events: deque[Event] = deque(maxlen=_MOST_KEPT)  # as they came

    def refuse(self, event: Event, time: int) -> None:
        self._health.refuse(event.topic, event.stamp - time)
        self.events.append(event)

    def forget(self, arrived_before: int) -> None:
        while self.events and self.events[0].arrival < arrived_before:
            self.events.popleft()

    def take_back(self) -> list[Event]:
        """All of them, since they turn out not to have been late."""
        events = list(self.events)
        self.events.clear()
        for event in events:
            self._health.withdraw_refusal(event.topic)
        return events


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
            n: each.input_type.encode for n, each in self._channels.items() if each.is_read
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


class PeriodicTracker(Tracker):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        assert self.model.inputs.period
        self._period = self.model.inputs.period
        self._edge = 0

    @property
    def edge(self) -> int:
        return self._edge

    def next_tick(self) -> int:
        end: int = period_end(self.now, self._period)
        return min(end, super().next_tick() or end)

    def tick(self, now: int) -> None:
        super().tick(now)
        if (edge := self._last_end()) <= self._edge:
            return
        steps = self.window.steps
        due = self.waiting.take(before=edge)
        for end, events in groupby(due, lambda event: period_end(event.stamp, self._period)):
            steps.append(Step(end, list(events)))
        if steps[-1].end < edge:
            steps.append(Step(edge, []))
        self._edge = edge
        try:
            newest = self.window.newest()
        except LimitError as error:
            self.window.abandon()
            self.health.note_restart(str(error))
            newest = self.window.newest()
        self._on_estimate(newest)
        self.window.seal(edge - self.max_delay - self.backlog)

    def take(self, event: Event) -> None:
        end = period_end(event.stamp, self._period)
        # Time in our own queue is not the sender's lateness.
        edge_then = min(self._edge, event.arrival)
        if not self.now:
            self.waiting.add(event)
        elif self._edge <= event.stamp <= self.now + self.max_delay:
            self.health.accept(event)
            self.waiting.add(event)
        elif self.window.final_end < end <= self._edge and not is_late(
            event.stamp, edge_then, self.max_delay
        ):
            self.health.accept(event)
            self.window.join(event, end)
        elif self._is_last_word(event):
            event.stamp = self.now
            self.take(event)
        elif event.stamp > self.now:
            self.health.refuse(event.topic, event.stamp - self.now)
        else:
            self._late.refuse(event, self._edge)

    def restore(self, belief: Belief, time: int) -> None:
        """The next tick moves it by T over the time since."""
        saved = time // self._period * self._period
        self._edge = min(saved or self._edge, self._edge or saved)
        self.set_belief(belief)

    def _last_end(self) -> int:
        return self.now // self._period * self._period

    def _open_end(self) -> int:
        return self._edge + self._period

    def _clock_began(self) -> None:
        super()._clock_began()
        self._edge, origin = self._last_end(), self.window.steps[0]
        if origin.span:  # a belief that was set with no time of its own holds from now
            origin.end = self._edge = min(origin.end or self._edge, self._edge)
        for event in self.waiting.take():
            event.stamp, event.arrival = event.stamp or self.now, self.now
            self.take(event)

    def _clock_went_back(self, was: int) -> None:
        super()._clock_went_back(was)
        self._edge = self._last_end()
        # Only what came just now can belong to the new pass.
        self._late.forget(arrived_before=was - self.max_delay)
        self._restart(was)


class TriggeredTracker(Tracker):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._trigger = self.model.inputs.trigger_topic()
        on_trigger = self.model.inputs.topics.get(self._trigger or "", [])
        self.waiting_will_count = any(name in self.model.inputs.timeouts for name in on_trigger)
        self._behind = 0  # trigger stamps in a row that were too late
        self._last_arrival = 0  # of the newest trigger
        self._last_review = 0  # when `_refuse_overdue` last looked
        # Held readings that were too late and got a new stamp, with their old ones.
        self._restamped: deque[tuple[Event, int]] = deque(maxlen=100)
        self._restarted_at: int | None = None  # the node's time when the stamps last went back

    @property
    def edge(self) -> int:
        return self.window.steps[-1].end

    def reset(self, held: dict[str, Reading] | None = None) -> None:
        super().reset(held)
        self._behind = 0
        self._restamped.clear()

    def take(self, event: Event) -> None:
        edge, is_trigger = self.window.steps[-1].end, event.topic == self._trigger
        if is_trigger and event.stamp >= edge:
            self._end_step(event)
        # A message with no stamp that comes after a trigger is later, even if the clock is still.
        elif event.stamp > edge or (event.stamp == edge and not event.stamped):
            self._keep_for_later(event)
        elif is_trigger:
            self._take_late_trigger(event)
        else:
            self._take_late_reading(event)

    def _keep_for_later(self, event: Event) -> None:
        """One that is far ahead of the trigger is accepted only if the trigger catches up."""
        edge = self.edge
        if edge == BEGINNING or event.stamp - self._open_end() <= self.max_delay:
            self.health.accept(event)
        elif self._has_fast_clock(event) and self._is_last_word(event):
            self.health.accept(event)
            event.stamp = edge + 1
        self.waiting.add(event)

    def _take_late_trigger(self, trigger: Event) -> None:
        if trigger.stamp >= self.window.final_end and not self._is_too_late(trigger):
            self.window.split(trigger)
            self._estimate(trigger)
            self.window.seal(BEGINNING)
            return
        self._late.refuse(trigger, self.edge)
        if is_late(trigger.stamp, self.edge, self.max_delay):
            self._behind += 1
            if self._behind >= LOOP:
                self._restart(self.now)
                self._restarted_at = self.now

    def _take_late_reading(self, event: Event) -> None:
        if event.stamp > self.window.final_end and not self._is_too_late(event):
            self.health.accept(event)
            self.window.join(event)
        elif self._is_last_word(event):
            self._restamped.append((event, event.stamp))
            event.stamp = self.edge + 1
            self._keep_for_later(event)
        else:
            self._late.refuse(event, self.edge)

    def _has_fast_clock(self, event: Event) -> bool:
        """Whether its stamp is in the future while the trigger's is not. No burst explains that."""
        return not self.simulated and self.edge <= self.now + self.max_delay < event.stamp

    def _is_too_late(self, event: Event) -> bool:
        """Time in the node's own queue, while later triggers were read, is not lateness."""
        queued = max(0, self._last_arrival - event.arrival)
        return bool(is_late(event.stamp, self.edge - queued, self.max_delay))

    def _open_end(self) -> int:
        return self.edge + self.now - self._last_arrival

    def _clock_went_back(self, was: int) -> None:
        super()._clock_went_back(was)
        # If the stamps went back before /clock did, the filter has restarted already.
        if self.simulated and self._restarted_at != was:
            self._restart(was)

    def _end_step(self, trigger: Event) -> None:
        before = self.window.steps[-1].end
        events = [trigger]
        if self.waiting.events:
            due = self.waiting.take(before=trigger.stamp + 1)
            events[:0] = self._on_this_clock(trigger, due) if before == BEGINNING else due
            for event in events:
                self.health.accept(event)
            self._refuse_overdue(trigger)
        self._last_arrival = trigger.arrival
        self.window.steps.append(Step(trigger.stamp, events))
        self._estimate(trigger)
        # Go by the step before, since the newest stamp may yet prove wild.
        self.window.seal(before - self.max_delay - self.backlog)

    def _estimate(self, trigger: Event) -> None:
        self.health.accept(trigger)
        self._behind = 0
        self._on_estimate(self.window.newest())
        self._late.events.clear()
        self._restamped.clear()

    def _retract(self, wild: Event, next_stamp: int) -> None:
        if wild.topic != self._trigger or wild in self._late.events:
            return super()._retract(wild, next_stamp)
        if (others := self.window.undo(wild)) is not None:
            self.health.refuse(wild.topic, wild.stamp - next_stamp)
            # What seemed late beside the wild stamp was not.
            self.waiting.remove([event for event, _ in self._restamped])
            while self._restamped:
                event, stamp = self._restamped.popleft()
                event.stamp = stamp
                others.append(event)
            for event in others + self._late.take_back():
                self.take(event)
        return None

    def _on_this_clock(self, trigger: Event, events: list[Event]) -> list[Event]:
        """Those of the messages before the very first trigger whose stamps agree with its own."""
        kept = []
        for event in events:
            time_then = trigger.stamp - (trigger.arrival - event.arrival)
            if is_late(event.stamp, time_then, self.max_delay) and self._is_last_word(event):
                event.stamp = min(time_then, trigger.stamp)
            if is_late(event.stamp, time_then, FAR):
                self.health.refuse(event.topic, event.stamp - trigger.stamp)
            else:
                kept.append(event)
        return sorted(kept, key=by_stamp)

    def _refuse_overdue(self, trigger: Event) -> None:
        """Drop messages that have been far ahead of the trigger since the last review.

        In a burst, one topic may be read before another. But that does not last.
        """
        if 0 <= self.now - self._last_review < self.max_delay:
            return
        overdue = [
            event
            for event in self.waiting.events
            if event.stamp > trigger.stamp + self.max_delay and event.arrival <= self._last_review
        ]
        self.waiting.remove(overdue)
        for event in overdue:
            if self._is_last_word(event):
                event.stamp = trigger.stamp + 1
                self.waiting.add(event)
            else:
                self.health.refuse(event.topic, event.stamp - trigger.stamp)
        self._last_review = self.now


def hand_over(old: Tracker, new: Tracker, *, same_states: bool) -> None:
    """A sensor that reads the same source keeps its held reading.

    If the states are the same, the belief goes on. So does a decision that watches the same
    states, and so do the windows of `last` if their meaning is unchanged. Timed sensors are stale
    until they are heard again.
    """
    new.simulated = old.simulated
    new.tick(old.now)
    new.freshness.go_on_from(old.freshness)
    new.streams |= {topic: old.streams[topic] for topic in new.streams.keys() & old.streams.keys()}
    before, after = old.model.inputs.channels, new.model.inputs.channels
    kept = {name for name in before if name in after and before[name].source == after[name].source}

    def read_again(event: Event, names: set[str]) -> Event:
        values = [(name, value) for name, value in event.values if name in names]
        return replace(event, values=values, readings=new.encode(values))

    held: dict[str, Reading] = {}
    for name, (_, _, event) in old.held().items():
        if name in kept and after[name].per_step == "hold":
            again = read_again(event, {name})
            held |= {own: (own, reading, again) for own, reading in again.readings}
    new.reset(held)
    if not same_states:
        return

    newest = old.window.newest()
    if newest.span:
        new.set_belief(newest.belief)
        if _windows(old.model.inputs) == _windows(new.model.inputs):
            new.window.newest().past = newest.past
    new.window.newest().verdicts = [_verdict(old, new, name) for name in new.model.decisions]
    for event in old.waiting.events:
        if event.topic in new.streams:
            new.take(read_again(event, kept))


def _windows(inputs: Inputs) -> object:
    """All that the contents of a model's windows depend on."""
    channels = [
        (name, each.value, each.source, each.per_step)
        for name, each in inputs.channels.items()
        if name in inputs.operands
    ]
    return channels, inputs.period, inputs.trigger_topic()


def _verdict(old: Tracker, new: Tracker, name: str) -> Verdict:
    decisions = old.model.decisions
    if name in decisions and np.array_equal(
        decisions[name].states, new.model.decisions[name].states
    ):
        return old.window.newest().verdicts[list(decisions).index(name)]
    return UNDECIDED
