"""A live step, and its arithmetic: from the step before and some messages, to belief and verdicts.

Nothing here knows of clocks, late messages or staleness.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference.belief import Belief
from bayes_filter.model import decisions as rules
from bayes_filter.model.decisions import Verdict
from bayes_filter.model.evidence import IMPOSSIBLE, BatchStep, Observer
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Past, step_values
from bayes_filter.model.spec import Decision
from bayes_filter.model.steps import NO_STD, combine, expiry

BEGINNING = -(1 << 63)  # the end of the step before the first

by_stamp, by_end = attrgetter("stamp"), attrgetter("end")


@dataclass(slots=True, eq=False)
class Measurement:
    """A message, as readings. Times are nanoseconds."""

    topic: str
    stamp: int
    is_stamped: bool  # by its sender
    arrival: int
    captured: int  # when its readings were new, on the clock of `Monitor.elapsed`
    values: Sequence[tuple[str, Any]]  # each channel's, as the message gave it
    readings: dict[str, Any]  # those that are usable, encoded; for objects, `Detections`
    size: int = 1  # how many plain messages would take as much memory


NO_MESSAGE = Measurement("", 0, False, 0, BEGINNING, (), {})  # behind a `value` or an `empty`

Reading = tuple[str, Any, Measurement]  # a channel, its reading, and the message that it rests on
Problems = list[tuple[str, str]]  # a channel, and why its reading was set aside


@dataclass(frozen=True, slots=True)
class Population:
    """The objects that are alive in a step. Arrays have them on the last axis."""

    places: Mapping[str, int]  # each id's, in order
    belief: Belief
    verdicts: Mapping[str, Verdict]  # by decision
    first_seen: Ints  # the end of a step
    last_seen: Ints
    memories: Sequence[tuple[Mapping[str, Reading], Past | None]]  # each one's `held` and `past`
    filtered: BatchStep | None = None  # how this step moved them

    full_until: int = BEGINNING  # till when some object may be missing, for want of room
    # These count from the first step on.
    expired: int = 0
    seen_once: int = 0  # of the expired
    refused: int = 0


@dataclass(slots=True, eq=False)
class Step:
    """The fields after `measurements` follow from the step before. None is changed in place."""

    end: int
    measurements: list[Measurement]
    # The sensors that counted, and their readings. Thousands of steps are kept, and the garbage
    # collector soon stops looking at tuples, as it never does at lists.
    counted: Sequence[Sequence[Any]] = ()
    forgets: bool = False  # whether any reading counted; `counted` is cleared in a final step
    reported: Sequence[tuple[str, str]] = ()  # its `Problems`, as far as they have been told

    belief: Belief = field(init=False)
    span: int = field(init=False)  # steps since the one before; 0 until a message starts time
    actions: Sequence[Any] = field(init=False)
    held: Mapping[str, Reading] = field(init=False)  # each held channel's last, however old
    past: Past | None = field(init=False)  # what the windows of `last` hold
    verdicts: Sequence[Verdict] = field(init=False)
    objects: Population | None = field(init=False)

    # These are the `Watchdog`'s.
    expiries: Mapping[str, int] = field(init=False)
    last_counted: Mapping[str, tuple[int, Sequence[int]]] = field(init=False)

    def take_from(self, other: Step) -> None:
        """Let all stand as it does in another step."""
        self.belief, self.span, self.actions = other.belief, other.span, ()
        self.held, self.past, self.verdicts = other.held, other.past, other.verdicts
        self.expiries, self.last_counted = other.expiries, other.last_counted
        self.objects = other.objects


_ONE_STEP, _AFTER_HELD = np.array([0]), np.array([0, 1])


class Stepper:
    """`decisions` may be replaced by ones with other thresholds."""

    def __init__(self, model: Model) -> None:
        self._model, self._channels = model, model.inputs.channels
        self._period, self._values = model.inputs.period, model.inputs.values
        self.decisions: Mapping[str, Decision] = model.decisions
        self._combining = [name for name, each in self._channels.items() if each.per_step != "all"]
        self._sensors = rules.weighted_sensors(model)
        self._score = Observer(self._sensors).score
        self._resting: dict[str, Reading] = {
            name: (name, each.resting_reading, NO_MESSAGE)
            for name, each in self._channels.items()
            if each.resting_reading is not None
        }
        self._held_is_evidence = rules.held_readings_are_evidence(model)
        self._follows_silence = any(each.follow_silence for each in model.decisions.values())

    def origin(self) -> Step:
        """What comes before the first step: the prior, and no reading."""
        step = Step(BEGINNING, [])
        step.belief, step.span, step.actions = self._model.start, 0, ()
        step.held, step.past, step.verdicts = {}, None, [rules.UNDECIDED] * len(self.decisions)
        step.expiries, step.last_counted, step.objects = {}, {}, None
        return step

    def can_skip(self, before: Step, end: int) -> bool:
        """Whether a step with no message, ending then, is nothing but T."""
        return not (self._follows_silence or self._carried(before, end))

    def advance(self, before: Step, step: Step, problems: Problems) -> list[Reading]:
        """Fill in `step`, and give its usable readings. The others are added to `problems`."""
        step.take_from(before)
        if not (before.span or step.measurements or before.held):
            return []  # the belief stays the prior until the first message
        step.span = (step.end - before.end) // self._period if self._period and before.span else 1
        readings, carried = self.gather(step, problems)
        return self.update(before, step, readings, carried, problems)

    def gather(self, step: Step, problems: Problems) -> tuple[list[Reading], dict[str, Reading]]:
        """All that a step's messages come to, and those of the readings that are carried over."""
        readings: list[Reading] = []
        for measurement in step.measurements:
            for name, reading in measurement.readings.items():
                readings.append((name, reading, measurement))
        carried: dict[str, Reading] = {}
        if self._combining:
            readings, carried = self._combine(step, readings, problems)
        if self._values:
            readings += self._derive(step, readings, carried, problems)
        if self._model.actions:
            step.actions = [reading for name, reading, _ in readings if name == ACTION]
        return readings, carried

    def update(
        self,
        before: Step,
        step: Step,
        readings: list[Reading],
        carried: dict[str, Reading],
        problems: Problems,
    ) -> list[Reading]:
        """Work out the belief and the verdicts. Gives the readings without the impossible ones."""
        readings = self._filter(before, step, readings, problems)
        if self.decisions:
            has_evidence = step.forgets
            if has_evidence and carried and not self._held_is_evidence:
                has_evidence = not carried.keys() >= set(step.counted[0])
            self.judge(before, step, has_evidence)
        return readings

    def judge(self, before: Step, step: Step, has_evidence: bool) -> None:
        """Bring the step's verdicts up to its belief."""

        def bits(decision: Decision) -> float:
            predicted, logs = self._evidence(before, step)
            together = sum(logs.values(), np.zeros_like(predicted))
            return float(rules.support(decision, predicted, together))

        probabilities, verdicts = step.belief.probabilities, list(step.verdicts)
        for place, decision in enumerate(self.decisions.values()):
            verdict = verdicts[place]
            verdicts[place] = rules.advance(decision, verdict, probabilities, has_evidence, bits)
        if verdicts != step.verdicts:  # or each step that is kept would hold its own
            step.verdicts = verdicts

    def pushes(self, name: str, before: Step, step: Step) -> tuple[str | None, dict[str, float]]:
        """For `Circumstances`: the object that turned a decision, and each sensor's bits."""
        decision, (predicted, logs) = self.decisions[name], self._evidence(before, step)
        return None, {each: rules.support(decision, predicted, own) for each, own in logs.items()}

    def _evidence(self, before: Step, step: Step) -> tuple[Floats, dict[str, Floats]]:
        """The belief that met a step's readings, and each sensor's log-likelihoods there."""
        if not step.counted:
            return step.belief.probabilities, {}
        predicted = rules.predicted(
            self._model, before.belief.probabilities, step.actions, step.span
        )
        return predicted, self.log_likelihoods(step)

    def log_likelihoods(self, step: Step) -> dict[str, Floats]:
        """Those of each sensor that counted in a step."""
        logs: dict[str, Floats] = {}
        for name, reading in zip(*step.counted, strict=True):
            logs[name] = logs.get(name, 0.0) + self._sensors[name].likelihood(reading).logs
        return logs

    def _filter(
        self, before: Step, step: Step, readings: list[Reading], problems: Problems
    ) -> list[Reading]:
        """Apply T and then the readings. Gives them without those that were impossible."""
        names, values = self._weighted(readings)
        likelihoods, places = self._score(names, values)
        step.belief, blamed = self._model.advance(
            before.belief, step.actions, step.span, likelihoods
        )
        if blamed is not None:
            impossible = {places[at] for at in np.flatnonzero(blamed)}
            problems += [(names[place], IMPOSSIBLE) for place in impossible]
            readings.sort(key=lambda reading: reading[0] not in self._sensors)  # `names` come first
            readings = [each for place, each in enumerate(readings) if place not in impossible]
            names, values = self._weighted(readings)
        step.counted, step.forgets = ((tuple(names), tuple(values)), True) if names else ((), False)
        return readings

    def _weighted(self, readings: list[Reading]) -> tuple[list[str], list[Any]]:
        """The names and the readings of the sensors that have a weight."""
        names, values = [], []
        for name, value, _ in readings:
            if name in self._sensors:
                names.append(name)
                values.append(value)
        return names, values

    def _derive(
        self, step: Step, readings: list[Reading], carried: dict[str, Reading], problems: Problems
    ) -> list[Reading]:
        """The reading of each `value`. One made only of `carried` readings is added to those."""
        wrong: dict[str, str] = {}
        latest = {name: reading for name, reading, _ in readings}
        results, step.past = step_values(self._model.inputs, step.past, latest, wrong, step.span)
        problems += wrong.items()
        derived = [(name, reading, NO_MESSAGE) for name, reading in results.items()]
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
        channel = self._channels[name]
        if len(group) == 1 and channel.input_type is channel.value_type:
            return [group[0][1]]
        if len(group) == 1 and channel.per_step == "std":
            problems.append((name, NO_STD))
        # Whether a symbol only came and went depends on what was held before it.
        readings = [reading for _, reading, _ in ([held, *group] if held else group)]
        values = channel.input_type.gather(readings)
        combined = combine(channel, values, _AFTER_HELD if held else _ONE_STEP)
        problems += [(name, combined.problem)] * combined.bad
        return combined.readings[-1:]
