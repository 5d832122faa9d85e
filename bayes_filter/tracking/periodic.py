"""Steps that end as the clock passes each multiple of the period."""

from bisect import bisect_left
from itertools import groupby
from typing import Any

from bayes_filter.errors import LimitError
from bayes_filter.steps import period_end
from bayes_filter.tracking.tracker import Tracker, by_end
from bayes_filter.tracking.window import Event, Step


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
        due = self._take_waiting_before(edge)
        for end, events in groupby(due, lambda event: period_end(event.stamp, self._period)):
            steps.append(Step(end, list(events)))
        if steps[-1].end < edge:
            steps.append(Step(edge, []))
        self._edge = edge
        try:
            newest = self.window.newest()
        except LimitError as error:
            self.window.clear()
            self.health.note_restart(str(error))
            newest = self.window.newest()
        self._on_estimate(newest)
        self.window.seal(edge - self.max_delay)

    def _last_end(self) -> int:
        return self.now // self._period * self._period

    def _follow(self, now: int) -> None:
        was = self.now
        super()._follow(now)
        if now and not was:
            self._edge = self._last_end()
            for event in self._take_waiting(len(self._waiting)):
                self._take(event._replace(stamp=event.stamp or now, arrival=now))

    def _clock_went_back(self, was: int) -> None:
        self._edge = self._last_end()
        # Only what came just now can belong to the new pass.
        while self._refused and self._refused[0].arrival < was - self.max_delay:
            self._refused.popleft()
        self._restart()

    def _take(self, event: Event) -> None:
        window, end = self.window, period_end(event.stamp, self._period)
        if not self.now:
            self._wait(event)
        elif event.stamp > self.now + self.max_delay:
            self.health.refuse(event.topic, event.stamp - self.now)
        elif event.stamp >= self._edge:
            self._accept(event)
            self._wait(event)
        elif event.stamp < self._edge - self.max_delay or end <= window.steps[window.sealed].end:
            self._refuse_late(event)
        else:
            self._accept(event)
            index = bisect_left(window.steps, end, key=by_end)
            if index == len(window.steps) or window.steps[index].end != end:
                window.steps.insert(index, Step(end, []))
            self._join(index, event)
