"""A live step: the messages that fall in it, and what they come to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import numpy as np

from bayes_filter.expressions.values import Past
from bayes_filter.inference.belief import Belief
from bayes_filter.model import decisions
from bayes_filter.model.decisions import Verdict
from bayes_filter.model.evidence import IMPOSSIBLE, Observer
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.model import Model
from bayes_filter.model.readings import step_values
from bayes_filter.model.steps import NO_STD, combine, expiry

BEGINNING = -(1 << 63)  # the end of the step before the first

by_stamp, by_end = attrgetter("stamp"), attrgetter("end")


@dataclass(slots=True, eq=False)
class Event:
    """A message, as readings. Times are nanoseconds."""

    topic: str
    stamp: int
    stamped: bool  # by its sender
    arrival: int
    made: int  # when its readings were new, on the clock that `Freshness` keeps
    values: Sequence[tuple[str, Any]]  # each channel's, as the message gave it
    readings: list[tuple[str, Any]]  # those that are usable, encoded


Reading = tuple[str, Any, Event]  # a channel, its reading, and the message that it rests on


@dataclass(slots=True, eq=False)
class Step:
    """All but `end` and `events` is worked out from the step before, and never changed in place."""

    end: int
    events: list[Event]
    # Two lists: the sensors that counted, and their readings. Thousands of steps are kept, so a
    # pair for each reading would keep the garbage collector busy.
    counted: Sequence[Sequence[Any]] = ()
    forgets: bool = False  # whether any reading counted; `counted` is cleared in a final step
    aside: Counter[tuple[str, str]] | None = None  # by channel and problem

    belief: Belief = field(init=False)
    span: int = field(init=False)  # steps since the one before; 0 until a message starts time
    actions: Sequence[Any] = field(init=False)
    held: Mapping[str, Reading] = field(init=False)  # each held channel's last, however old
    expiries: Mapping[str, int] = field(init=False)  # of the timed sensors; see `Freshness`
    valued: Mapping[str, int] = field(init=False)  # where each timed `value` last counted
    verdicts: Sequence[Verdict] = field(init=False)
    past: Past | None = field(init=False)  # what the windows of `last` hold

    def going_on(self, end: int) -> Step:
        """A step with no events, in which all stands as it does in this one."""
        step = Step(end, [])
        step.take_from(self)
        return step

    def take_from(self, other: Step) -> None:
        self.belief, self.span, self.actions = other.belief, other.span, ()
        self.held, self.expiries, self.verdicts = other.held, other.expiries, other.verdicts
        self.past, self.valued = other.past, other.valued


_ONE_STEP, _AFTER_HELD = np.array([0]), np.array([0, 1])
_NO_MESSAGE = Event("", 0, False, 0, BEGINNING, (), [])

Problems = list[tuple[str, str]]  # a channel, and why its reading was set aside


class Stepper:
    def __init__(self, model: Model) -> None:
        self._model, self._channels = model, model.inputs.channels
        self._period, self._advance = model.inputs.period, model.advance
        self.decisions = dict(model.decisions)  # whose thresholds may be tuned
        self._combining = [name for name, each in self._channels.items() if each.per_step != "all"]
        self._timeouts = model.inputs.timeouts
        self._weighed = {n: each for n, each in model.filtering_sensors.items() if each.weight}
        self._values = model.inputs.values
        if model.transition is None:  # as in `Model.classify`, which has no past
            self._weighed = {
                n: s for n, s in self._weighed.items() if n not in self._values.with_past
            }
        timeouts = model.inputs.value_timeouts
        self.value_timeouts = {name: timeouts[name] for name in timeouts if name in self._weighed}
        self._score = Observer(self._weighed).score
        self._resting: dict[str, Reading] = {
            name: (name, each.resting_reading, _NO_MESSAGE)
            for name, each in self._channels.items()
            if each.resting_reading is not None
        }
        self._held_is_news = decisions.held_readings_are_news(model)
        self._follows_silence = any(each.follow_silence for each in model.decisions.values())

    def origin(self) -> Step:
        """What comes before the first step: the prior, and no reading."""
        step = Step(BEGINNING, [])
        step.belief, step.span, step.actions = self._model.start, 0, ()
        step.held, step.expiries, step.valued, step.past = {}, {}, {}, None
        step.verdicts = [decisions.UNDECIDED] * len(self.decisions)
        return step

    def can_skip(self, before: Step, end: int) -> bool:
        """Whether a step with no message, ending then, is nothing but T."""
        return not (self._follows_silence or self._carried(before, end))

    def work_out(self, before: Step, step: Step) -> Counter[tuple[str, str]] | None:
        """Fill in `step`, and count the readings that were set aside, if any."""
        step.take_from(before)
        if not (before.span or step.events or before.held):
            return None  # the belief stays the prior until the first message
        step.span = (step.end - before.end) // self._period if self._period and before.span else 1
        readings: list[Reading] = []
        for event in step.events:
            for name, reading in event.readings:
                readings.append((name, reading, event))
        carried: dict[str, Reading] = {}
        problems: Problems = []
        if self._combining:
            readings, carried = self._combine(step, readings, problems)
        if self._values:
            readings += self._derive(step, readings, carried, problems)
        if self._model.actions:
            step.actions = [reading for name, reading, _ in readings if name == ACTION]

        names, values, step.expiries = self._sort_out(readings, before)
        likelihoods, places = self._score(names, values)
        step.belief, blamed = self._advance(before.belief, step.actions, step.span, likelihoods)
        if blamed is not None:
            impossible = {places[at] for at in np.flatnonzero(blamed)}
            problems += [(names[place], IMPOSSIBLE) for place in impossible]
            readings.sort(key=lambda reading: reading[0] not in self._weighed)  # `names` come first
            possible = [each for place, each in enumerate(readings) if place not in impossible]
            names, values, step.expiries = self._sort_out(possible, before)
        step.counted, step.forgets = ((names, values), True) if names else ((), False)

        if self.value_timeouts:
            step.valued = {**before.valued, **dict.fromkeys(names, step.end)}
        if self.decisions:
            is_old = carried and not self._held_is_news and carried.keys() >= set(names)
            self.decide(step, news=bool(names) and not is_old)
        return Counter(problems) if problems else None

    def stale_values(self, step: Step) -> list[str]:
        """The timed values that have not counted for too long, as of this step."""
        return [
            name
            for name, timeout in self.value_timeouts.items()
            if name not in step.valued or step.end > step.valued[name] + timeout
        ]

    def decide(self, step: Step, news: bool) -> None:
        """Update the step's verdicts from its belief. `news` is whether a new reading counted."""
        probabilities, verdicts = step.belief.probabilities, list(step.verdicts)
        for place, decision in enumerate(self.decisions.values()):
            verdicts[place] = decisions.advance(decision, verdicts[place], probabilities, news)
        step.verdicts = verdicts

    def _sort_out(
        self, readings: list[Reading], before: Step
    ) -> tuple[list[str], list[Any], dict[str, int]]:
        """The weighted sensors' names and readings, and when each timed sensor now goes stale."""
        names, values, expiries = [], [], {**before.expiries}
        for name, value, event in readings:
            if name in self._weighed:
                names.append(name)
                values.append(value)
            if name in self._timeouts:
                until = expiry(self._channels[name], event.made)
                if name not in expiries or until > expiries[name]:
                    expiries[name] = until
        return names, values, expiries

    def _derive(
        self, step: Step, readings: list[Reading], carried: dict[str, Reading], problems: Problems
    ) -> list[Reading]:
        """The reading of each `value`. One made only of `carried` readings is added to those."""
        wrong: dict[str, str] = {}
        latest = {name: reading for name, reading, _ in readings}
        results, step.past = step_values(self._model.inputs, step.past, latest, wrong, step.span)
        problems += wrong.items()
        derived = [(name, reading, _NO_MESSAGE) for name, reading in results.items()]
        if carried:
            uses = self._values.uses
            carried |= {each[0]: each for each in derived if carried.keys() >= uses[each[0]]}
        return derived

    def _carried(self, before: Step, end: int) -> dict[str, Reading]:
        """The readings of a step that ends then, for held channels that have none of their own."""
        return self._resting | {
            name: reading
            for name, reading in before.held.items()
            if end <= expiry(self._channels[name], reading[2].stamp)
        }

    def _combine(
        self, step: Step, readings: list[Reading], problems: Problems
    ) -> tuple[list[Reading], dict[str, Reading]]:
        """Apply `per_step`. Gives all the step's readings, and those carried over from before."""
        groups: dict[str, list[Reading]] = {name: [] for name in self._combining}
        combined: list[Reading] = []
        for reading in readings:
            groups.get(reading[0], combined).append(reading)
        carried = {n: each for n, each in self._carried(step, step.end).items() if not groups[n]}
        step.held = held = {**step.held}
        for name, group in groups.items():
            if not group:
                continue
            own = self._one_reading(name, group, held.get(name), problems)
            combined += [(name, reading, group[-1][2]) for reading in own]
            if self._channels[name].per_step == "hold":
                held[name] = group[-1]
        return [*combined, *carried.values()], carried

    def _one_reading(
        self, name: str, group: list[Reading], held: Reading | None, problems: Problems
    ) -> Any:
        """What a channel's readings in a step come to: a sequence of one reading, or of none."""
        sensor = self._channels[name]
        if len(group) == 1 and sensor.input_type is sensor.value_type:
            return [group[0][1]]
        if len(group) == 1 and sensor.per_step == "std":
            problems.append((name, NO_STD))
        # Whether a symbol only came and went depends on what was held before it.
        values = sensor.input_type.gather([each[1] for each in ([held, *group] if held else group)])
        combined = combine(sensor, values, _AFTER_HELD if held else _ONE_STEP)
        problems += [(name, combined.problem)] * combined.bad
        return combined.readings[-1:]
