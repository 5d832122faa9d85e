"""Steps that end as the clock passes each multiple of the period."""

from itertools import groupby
from typing import Any

from bayes_filter.errors import LimitError
from bayes_filter.inference.belief import Belief
from bayes_filter.stamps import is_late
from bayes_filter.steps import period_end
from bayes_filter.tracking.step import Event, Step
from bayes_filter.tracking.tracker import Tracker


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
