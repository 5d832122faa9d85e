"""Steps that end with each message of one topic. Stamps alone drive them."""

from bisect import bisect_left, bisect_right
from typing import Any

from bayes_filter.steps import LOOP, WILD
from bayes_filter.tracking.tracker import Tracker, by_end, by_stamp
from bayes_filter.tracking.window import BEGINNING, Event, Step


class TriggeredTracker(Tracker):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._trigger = self.model.inputs.trigger_topic()
        self._behind = 0  # trigger stamps in a row that were too late
        self._last_arrival = self._last_review = 0
        self._leapt = False  # whether the newest step's stamp may be a wild one
        self._restarted_at: int | None = None

    @property
    def edge(self) -> int:
        return self.window.steps[-1].end

    def reset(self) -> None:
        super().reset()
        self._behind, self._leapt = 0, False

    def _clock_went_back(self, was: int) -> None:
        # The stamps may have shown the loop before the clock did.
        if self.simulated and self._restarted_at != was:
            self._restart()

    def _take(self, event: Event) -> None:
        steps, window = self.window.steps, self.window
        leads = event.topic == self._trigger
        if leads and event.stamp >= steps[-1].end:
            self._end_step(event)
        # With no stamp of its own, what arrives after a trigger is after it, even on a still clock.
        elif event.stamp + (not event.stamped) > steps[-1].end:
            lead = event.stamp - steps[-1].end - (self.now - self._last_arrival)
            if lead <= self.max_delay or steps[-1].end == BEGINNING:
                self._accept(event)  # otherwise only once a trigger has caught up with it
            self._wait(event)
        elif event.stamp < steps[-1].end - self.max_delay or (
            event.stamp < steps[window.sealed].end + (not leads)
        ):
            self._refuse_late(event)
            if leads:
                self._fall_behind(event)
        elif leads:
            self._split_step(event)
        else:
            self._accept(event)
            self._join(bisect_left(steps, event.stamp, key=by_end), event)

    def _end_step(self, trigger: Event) -> None:
        before = self.window.steps[-1].end
        events = [trigger]
        if self._waiting:
            due = self._take_waiting_before(trigger.stamp + 1)
            events[:0] = self._on_this_clock(trigger, due) if before == BEGINNING else due
            for event in events:
                self._accept(event)
            self._refuse_overdue(trigger)
        leap = trigger.stamp - before - (trigger.arrival - self._last_arrival)
        self._leapt, self._last_arrival = before != BEGINNING and leap > WILD, trigger.arrival
        self.window.steps.append(Step(trigger.stamp, events))
        self._estimate(trigger)
        self.window.seal(before - self.max_delay)  # not by the newest stamp, which may be wild

    def _split_step(self, trigger: Event) -> None:
        steps = self.window.steps
        index = bisect_right(steps, trigger.stamp, key=by_end)
        later = steps[index].events
        cut = bisect_right(later, trigger.stamp, key=by_stamp)
        steps.insert(index, Step(trigger.stamp, later[:cut]))
        del later[:cut]
        self._join(index, trigger)
        self._estimate(trigger)
        self.window.seal(BEGINNING)

    def _estimate(self, trigger: Event) -> None:
        self._accept(trigger)
        self._behind = 0
        self._on_estimate(self.window.newest())
        self._refused.clear()

    def _fall_behind(self, trigger: Event) -> None:
        steps = self.window.steps
        if self._leapt and self._comes_back(trigger):
            wild, self._leapt = steps.pop(), False
            self.window.changed(len(steps))
            innocent = [event for event in wild.events if event.topic != trigger.topic]
            innocent += self._take_back_refused()
            self.health.refuse(trigger.topic, wild.end - trigger.stamp)
            for event in innocent:
                self._take(event)
        elif trigger.stamp < self.edge - self.max_delay:
            self._behind += 1
            if self._behind >= LOOP:
                self._restart()
                self._restarted_at = self.now

    def _comes_back(self, trigger: Event) -> bool:
        """Whether a stamp goes on from before the newest step's leap, and not from after it."""
        if len(steps := self.window.steps) < 2:
            return False
        near = -self.max_delay <= trigger.stamp - steps[-2].end <= WILD
        return near and steps[-1].end - trigger.stamp > WILD

    def _on_this_clock(self, trigger: Event, events: list[Event]) -> list[Event]:
        """What waited for the very first trigger could not be judged until now."""
        kept = []
        for event in events:
            if trigger.stamp - event.stamp - (trigger.arrival - event.arrival) > WILD:
                self.health.refuse(event.topic, event.stamp - trigger.stamp)
            else:
                kept.append(event)
        return kept

    def _refuse_overdue(self, trigger: Event) -> None:
        """Drop what stays ahead of the trigger. In a burst a topic may lead, but not for long."""
        if 0 <= self.now - self._last_review < self.max_delay:
            return
        for event in self._take_waiting(len(self._waiting)):
            if event.stamp > trigger.stamp + self.max_delay and event.arrival <= self._last_review:
                self.health.refuse(event.topic, event.stamp - trigger.stamp)
            else:
                self._wait(event)
        self._last_review = self.now
