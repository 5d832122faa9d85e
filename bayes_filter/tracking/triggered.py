"""Steps that end with each message of one topic. Stamps alone drive them."""

from collections import deque
from typing import Any

from bayes_filter.stamps import FAR, LOOP, is_late
from bayes_filter.tracking.step import BEGINNING, Event, Reading, Step, by_stamp
from bayes_filter.tracking.tracker import Tracker


class TriggeredTracker(Tracker):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._trigger = self.model.inputs.trigger_topic()
        on_trigger = self.model.inputs.topics.get(self._trigger or "", [])
        self.steps_end = any(name in self.model.inputs.timeouts for name in on_trigger)
        self._behind = 0  # trigger stamps in a row that were too late
        self._last_arrival = self._last_review = 0
        self._brought_up: deque[tuple[Event, int]] = deque(maxlen=100)  # with their own stamps
        self._restarted_at: int | None = None

    @property
    def edge(self) -> int:
        return self.window.steps[-1].end

    def reset(self, held: dict[str, Reading] | None = None) -> None:
        super().reset(held)
        self._behind = 0
        self._brought_up.clear()

    def take(self, event: Event) -> None:
        edge, leads = self.window.steps[-1].end, event.topic == self._trigger
        if leads and event.stamp >= edge:
            self._end_step(event)
        # With no stamp of its own, what arrives after a trigger is after it, even on a still clock.
        elif event.stamp + (not event.stamped) > edge:
            lead = event.stamp - edge - (self.now - self._last_arrival)
            if lead <= self.max_delay or edge == BEGINNING:
                self.health.accept(event)  # otherwise only once a trigger has caught up with it
            elif self._is_ahead_of_its_time(event) and self._is_last_word(event):
                self.health.accept(event)
                event.stamp = edge + 1
            self.waiting.add(event)
        elif not self._is_too_late(event, leads):
            if leads:
                self.window.split(event)
                self._estimate(event)
                self.window.seal(BEGINNING)
            else:
                self.health.accept(event)
                self.window.join(event)
        elif not leads and self._is_last_word(event):
            self._brought_up.append((event, event.stamp))
            event.stamp = edge + 1
            self.take(event)
        else:
            self._late.refuse(event, edge)
            if leads:
                self._fall_behind(event)

    def _is_ahead_of_its_time(self, event: Event) -> bool:
        """Whether it leads the wall clock, as the trigger does not. Then it is no burst."""
        return not self.simulated and self.edge <= self.now + self.max_delay < event.stamp

    def _is_too_late(self, event: Event, leads: bool) -> bool:
        queued = max(0, self._last_arrival - event.arrival)  # while the trigger went ahead
        is_final = event.stamp < self.window.final_end + (not leads)
        return is_final or is_late(event.stamp, self.edge - queued, self.max_delay)

    def _open_end(self) -> int:
        return self.edge + self.now - self._last_arrival

    def _clock_went_back(self, was: int) -> None:
        super()._clock_went_back(was)
        # The stamps may have shown the loop before the clock did.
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
        # Not by the newest stamp, which may be wild.
        self.window.seal(before - self.max_delay - self.backlog)

    def _estimate(self, trigger: Event) -> None:
        self.health.accept(trigger)
        self._behind = 0
        self._on_estimate(self.window.newest())
        self._late.events.clear()
        self._brought_up.clear()

    def _retract(self, wild: Event, next_stamp: int) -> None:
        if wild.topic != self._trigger or wild in self._late.events:
            return super()._retract(wild, next_stamp)
        if (others := self.window.undo(wild)) is not None:
            self.health.refuse(wild.topic, wild.stamp - next_stamp)
            # What seemed late beside the wild stamp was not.
            self.waiting.remove([event for event, _ in self._brought_up])
            while self._brought_up:
                event, stamp = self._brought_up.popleft()
                event.stamp = stamp
                others.append(event)
            for event in others + self._late.take_back():
                self.take(event)
        return None

    def _fall_behind(self, trigger: Event) -> None:
        if is_late(trigger.stamp, self.edge, self.max_delay):
            self._behind += 1
            if self._behind >= LOOP:
                self._restart(self.now)
                self._restarted_at = self.now

    def _on_this_clock(self, trigger: Event, events: list[Event]) -> list[Event]:
        """What waited for the very first trigger could not be judged until now."""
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
        """Drop what stays ahead of the trigger. In a burst a topic may lead, but not for long."""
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
