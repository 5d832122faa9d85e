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
