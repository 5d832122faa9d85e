"""The recent steps, kept so that a late reading can still go where it belongs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import DataError
from bayes_filter.inference.belief import Belief
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.model import Model
from bayes_filter.model.observer import IMPOSSIBLE
from bayes_filter.steps import combine, expiry
from bayes_filter.tracking import decisions
from bayes_filter.tracking.health import Health

HISTORY = 1000  # steps that can be smoothed
MAX_STEPS = 50_000
MAX_PROBABILITIES = 16_000_000  # steps × states
MAX_HELD_LEAP = 10_000  # steps of one leap in which a held reading counts
BEGINNING = -(1 << 63)
_ONE_STEP = np.zeros(1, np.int64)


class Event(NamedTuple):
    """A message, as readings."""

    stamp: int
    stamped: bool  # by its sender
    arrival: int
    topic: str
    readings: list[tuple[str, Any]]  # each channel's, where it had a usable one


class Step:
    __slots__ = (
        "actions",
        "aside",
        "belief",
        "counted",
        "decided",
        "end",
        "events",
        "held",
        "span",
    )

    belief: Belief
    actions: Sequence[Any]
    span: int  # steps since the one before; 0 until the first message starts time
    held: dict[str, tuple[Any, int]]  # a channel's reading, and when it expires
    decided: list[bool]

    def __init__(self, end: int, events: list[Event]) -> None:
        self.end, self.events = end, events
        self.counted: list[tuple[str, Any]] = []
        self.aside: Counter[tuple[str, str]] | None = None


class Window:
    """`steps[: sealed + 1]` are final. Later ones are worked out again when they change."""

    def __init__(self, model: Model, health: Health) -> None:
        self.model, self._health = model, health
        self._channels, self._period = model.inputs.channels, model.inputs.period
        self._dynamics = model.dynamics
        self._combining = [name for name, each in self._channels.items() if each.per_step != "all"]
        self._holding_is_hearing = decisions.holding_is_hearing(model)
        self._capacity = min(MAX_STEPS, max(4, MAX_PROBABILITIES // len(model.states)))
        self._held_leap = min(MAX_HELD_LEAP, self._capacity)
        self._history = min(HISTORY + 1, self._capacity)
        self.clear()

    def clear(self) -> None:
        origin = Step(BEGINNING, [])
        origin.belief, origin.span, origin.held = self.model.start, 0, {}
        origin.decided = [False] * len(self.model.decisions)
        self._begin(origin)

    def overrule(self, belief: Belief, end: int) -> None:
        """Take this belief as the newest step's, and forget what led to it."""
        newest, origin = self.newest(), Step(end, [])
        origin.belief, origin.span, origin.held = belief, 1, newest.held
        origin.decided = self._decide(newest, belief, heard=True)
        self._begin(origin)

    def _begin(self, origin: Step) -> None:
        self.steps, self.sealed, self._settled = [origin], 0, 1

    def changed(self, index: int) -> None:
        self._settled = min(self._settled, index)

    def newest(self) -> Step:
        """The last step, with every change taken in."""
        steps, room = self.steps, self._held_leap
        while (index := self._settled) < len(steps):
            before = steps[index - 1]
            if before.held and self._period and room:
                following = before.end + self._period
                if following < steps[index].end and _unexpired(before, following):
                    steps.insert(index, Step(following, []))
                    room -= 1
            self._work_out(before, steps[index])
            self._settled += 1
        return steps[-1]

    def seal(self, horizon: int) -> None:
        """Make final the steps that end before `horizon`, and drop those no longer needed."""
        steps = self.steps
        while (index := self.sealed + 1) < self._settled - 1 and (
            steps[index].end < horizon or len(steps) - index >= self._capacity
        ):
            steps[index].events.clear()
            steps[index].counted.clear()
            self.sealed = index
        spare = min(self.sealed, len(steps) - self._history)
        if spare > self._capacity >> 8:  # in batches, where steps are small
            del steps[:spare]
            self.sealed -= spare
            self._settled -= spare

    def _work_out(self, before: Step, step: Step) -> None:
        if not (before.span or step.events):
            step.belief, step.span = before.belief, 0
            step.held, step.decided = before.held, before.decided
            return
        step.span = (step.end - before.end) // self._period if self._period and before.span else 1
        readings = [reading for event in step.events for reading in event.readings]
        step.held = before.held
        carried: list[tuple[str, Any]] = []
        aside: list[tuple[str, str]] = []
        if self._combining:
            readings, carried, aside = self._combine(before, step, readings)
        readings += carried

        step.actions = ()
        if self.model.actions:
            step.actions = [reading for name, reading in readings if name == ACTION]
            readings = [(name, reading) for name, reading in readings if name != ACTION]
        move = self._dynamics.move(step.actions, step.span)
        likelihoods = [self._channels[name].likelihood(reading) for name, reading in readings]
        step.belief, blamed = before.belief.predict(move).update(likelihoods)
        if blamed is not None:
            aside += [(readings[place][0], IMPOSSIBLE) for place in np.flatnonzero(blamed)]
            readings = [readings[place] for place in np.flatnonzero(~blamed)]
        step.counted = readings
        if aside:
            self._report(step, Counter(aside))

        step.decided = before.decided
        if self.model.decisions:
            old = () if self._holding_is_hearing else {name for name, _ in carried}
            heard = any(name not in old for name, _ in readings)
            step.decided = self._decide(before, step.belief, heard)

    def _combine(
        self, before: Step, step: Step, readings: list[tuple[str, Any]]
    ) -> tuple[list[tuple[str, Any]], list[tuple[str, Any]], list[tuple[str, str]]]:
        """Apply `per_step`. Gives the fresh readings, the held-over ones, and any problems."""
        groups: dict[str, list[Any]] = {name: [] for name in self._combining}
        fresh, problems = [], []
        for name, reading in readings:
            if name in groups:
                groups[name].append(reading)
            else:
                fresh.append((name, reading))
        step.held = _unexpired(before, step.end)
        carried = [(name, held[0]) for name, held in step.held.items() if not groups[name]]
        for name, group in groups.items():
            if not group:
                continue
            sensor = self._channels[name]
            combined = combine(sensor, sensor.intake.gather(group), _ONE_STEP)
            fresh += [(name, reading) for reading in combined.readings]
            problems += [(name, combined.problem)] * combined.bad
            if sensor.per_step == "hold":
                stamp = next(e.stamp for e in reversed(step.events) if name in dict(e.readings))
                step.held[name] = group[-1], expiry(sensor, stamp)
        return fresh, carried, problems

    def _report(self, step: Step, aside: Counter[tuple[str, str]]) -> None:
        """Count what is new: a step may be worked out many times."""
        for (name, problem), count in (aside - (step.aside or Counter())).items():
            self._health.set_aside(name, problem, count)
        step.aside = aside

    def _decide(self, before: Step, belief: Belief, heard: bool) -> list[bool]:
        return [
            decisions.advance(decision, was, belief.probabilities, heard)
            for decision, was in zip(self.model.decisions.values(), before.decided, strict=True)
        ]

    def smooth(self, back: int) -> tuple[int, Floats]:
        """The end of the step that many back, and its belief given all since."""
        logs, index = self.newest().belief.logs, len(self.steps) - 1
        end, known = self.steps[-1].end, min(HISTORY, sum(step.span for step in self.steps[1:]))
        if back > known:
            raise DataError(f"cannot look {back:,} steps back: {known:,} are kept, of {HISTORY:,}")
        while back:
            before, step = self.steps[index - 1 : index + 1]
            earlier, end = before.belief, before.end
            if back < step.span:  # the step asked for lies inside a gap
                earlier = earlier.predict(self._dynamics.move(span=step.span - back))
                end = step.end - back * (self._period or 0)
            move = self._dynamics.move(step.actions, min(back, step.span))
            predicted = earlier.predict(move).logs
            news = logs - np.where(predicted > -np.inf, predicted, 0.0)
            logs = earlier.logs + move.reversed.forward_log(news)
            back, index = max(0, back - step.span), index - 1
        return end, Belief.from_logs(logs).probabilities


def _unexpired(step: Step, end: int) -> dict[str, tuple[Any, int]]:
    return {name: held for name, held in step.held.items() if end <= held[1]}
