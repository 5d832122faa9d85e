"""A live step of a model with `objects`: the same arithmetic, on beliefs of states × objects."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress, filterfalse, repeat
from typing import Any

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.inference.belief import Belief
from bayes_filter.model import decisions as rules
from bayes_filter.model.decisions import Verdict
from bayes_filter.model.evidence import BatchStep, step_batch
from bayes_filter.model.model import Model
from bayes_filter.model.objects import (
    NO_ID,
    Detections,
    cause,
    encode_detections,
    object_answers,
    overall,
)
from bayes_filter.model.readings import Column, Readings
from bayes_filter.model.spec import Decision
from bayes_filter.online.health import ERROR, OBJECTS, PASSING, WARN, Health
from bayes_filter.online.step import BEGINNING, Population, Problems, Reading, Step, Stepper

_FEW = 20  # objects; so few show no pattern


class ObjectStepper(Stepper):
    """A step's own `verdicts` are the scene's, which follow from those of its `objects`."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        assert model.objects
        self._objects, self._own = model.objects, model.inputs.of_objects
        self._scene = Stepper(model.scene)
        # A window or a `per_step` is worked out for one object at a time.
        self._one_by_one = bool(self._values) or not self._own.isdisjoint(self._combining)

    def origin(self) -> Step:
        step, none = super().origin(), np.empty(0, np.int64)
        verdicts = dict.fromkeys(self.decisions, Verdict(none > 0, none > 0))
        nobody = Belief(np.empty((len(self._model.states), 0)), floor=1.0)
        step.objects = Population({}, nobody, verdicts, none, none, [])
        return step

    def can_skip(self, before: Step, end: int) -> bool:
        assert before.objects
        return not before.objects.places and self._scene.can_skip(before, end)

    def judge(self, before: Step, step: Step, has_evidence: bool) -> None:
        """The scene has no belief of its own to go by."""

    def gather(self, step: Step, problems: Problems) -> tuple[list[Reading], dict[str, Reading]]:
        return self._scene.gather(step, problems)

    def update(
        self,
        before: Step,
        step: Step,
        readings: list[Reading],
        carried: dict[str, Reading],
        problems: Problems,
    ) -> list[Reading]:
        assert before.objects
        own = [each for each in readings if each[0] in self._own]
        scene = [each for each in readings if each[0] not in self._own]
        objects = self._expired(before.objects, step.end)
        if step.span > 1 and objects.places:
            gap = self._model.dynamics.into(span=step.span - 1)
            objects = replace(objects, belief=objects.belief.predict(gap))
        objects, places = self._admitted(objects, own, step.end)
        if self._one_by_one:
            objects, columns = self._each_alone(
                objects, step, own, places, scene, carried, problems
            )
        else:
            columns = self._columns(len(objects.places), own, places, scene, carried)
        if objects.places:
            objects = self._filtered(objects, step, columns, problems)
        step.objects, everyone = objects, np.zeros(len(objects.places), np.int64)
        seen = objects.last_seen == step.end
        in_step = (
            overall(decision, objects.verdicts[name], seen, everyone, 1)
            for name, decision in self.decisions.items()
        )
        step.verdicts = [Verdict(bool(value[0]), bool(decided[0])) for value, decided in in_step]
        return readings

    def pushes(self, name: str, before: Step, step: Step) -> tuple[str | None, dict[str, float]]:
        decision, was, now = self.decisions[name], before.objects, step.objects
        assert was and now
        ids = list(now.places)
        earlier = np.array([was.places.get(each, -1) for each in ids], np.int64)
        old = np.append(answers(decision, name, before, is_stale=False), False)[earlier]
        new = answers(decision, name, step, is_stale=False)
        place = cause(decision, ids, old, new, is_new=now.first_seen == step.end)
        if place is None or now.filtered is None:
            return "", {}
        bits = self._bits(decision, now.filtered)
        return ids[place], {sensor: float(own[place]) for sensor, own in bits.items()}

    def _expired(self, objects: Population, end: int) -> Population:
        """Without those that have been unseen for too long."""
        objects = replace(objects, filtered=None)
        if (stay := objects.last_seen >= end - self._objects.expire_ns).all():
            return objects
        once = int(np.count_nonzero(~stay & (objects.first_seen == objects.last_seen)))
        return replace(
            objects,
            places={id_: at for at, id_ in enumerate(compress(objects.places, stay.tolist()))},
            belief=Belief.assembled(lambda own: own[:, stay], objects.belief),
            verdicts={
                n: Verdict(v.value[stay], v.decided[stay]) for n, v in objects.verdicts.items()
            },
            first_seen=objects.first_seen[stay],
            last_seen=objects.last_seen[stay],
            memories=list(compress(objects.memories, stay.tolist())),
            expired=objects.expired + int(np.count_nonzero(~stay)),
            seen_once=objects.seen_once + once,
        )

    def _admitted(
        self, objects: Population, own: Sequence[Reading], end: int
    ) -> tuple[Population, list[Ints]]:
        """With the newcomers that there is room for; and each reading's place, or else -1."""
        known = objects.places
        named = chain.from_iterable(detections.ids for _, detections, _ in own)
        if newcomers := list(dict.fromkeys(filterfalse(known.__contains__, named))):
            room = max(0, self._objects.most - len(known))
            objects = self._with(objects, newcomers[:room], end)
            if refused := len(newcomers[room:]):
                until = end + self._objects.expire_ns  # as long as they would have lived
                objects = replace(objects, refused=objects.refused + refused, full_until=until)
        find, last_seen = objects.places.get, objects.last_seen.copy()
        places = [np.fromiter(map(find, each.ids, repeat(-1)), np.int64) for _, each, _ in own]
        for each in places:
            last_seen[each[each >= 0]] = end
        return replace(objects, last_seen=last_seen), places

    def _with(self, objects: Population, ids: list[str], end: int) -> Population:
        """With these objects too, at the prior."""
        count, no, now = len(objects.places), np.zeros(len(ids), bool), np.full(len(ids), end)
        priors = Belief(self._model.prior[:, None].repeat(len(ids), axis=1))
        return replace(
            objects,
            places={**objects.places, **{id_: count + n for n, id_ in enumerate(ids)}},
            belief=Belief.assembled(
                lambda *parts: np.concatenate(parts, axis=1), objects.belief, priors
            ),
            verdicts={
                name: Verdict(np.concatenate([value, no]), np.concatenate([decided, no]))
                for name, (value, decided) in objects.verdicts.items()
            },
            first_seen=np.concatenate([objects.first_seen, now]),
            last_seen=np.concatenate([objects.last_seen, now]),
            memories=[*objects.memories, *[({}, None)] * len(ids)],
        )

    def _columns(
        self,
        count: int,
        own: Sequence[Reading],
        places: Sequence[Ints],
        scene: Sequence[Reading],
        carried: Mapping[str, Reading],
    ) -> dict[str, Column]:
        """The weighted sensors' readings, with an object where a recording has a step."""
        parts = defaultdict(list)
        for (name, detections, _), at in zip(own, places, strict=True):
            parts[name].append((detections.readings, at))
        for name, reading, _ in scene:
            for_all = self._channels[name].value_type.gather([reading]).repeat(count, axis=0)
            parts[name].append((for_all, np.arange(count)))
        columns = {}
        for name in parts.keys() & self._sensors.keys():
            values, at = map(np.concatenate, zip(*parts[name], strict=True))
            column = Column(values, at, carried=np.full(len(at), name in carried))
            columns[name] = column.only(at.argsort(kind="stable")[np.count_nonzero(at < 0) :])
        return columns

    def _each_alone(
        self,
        objects: Population,
        step: Step,
        own: Sequence[Reading],
        places: Sequence[Ints],
        scene: list[Reading],
        carried: dict[str, Reading],
        problems: Problems,
    ) -> tuple[Population, dict[str, Column]]:
        """As `_columns`, but each object combines its readings and has values as a lone filter."""
        by_object: dict[int, list[Reading]] = defaultdict(list)
        for (name, detections, measurement), at in zip(own, places, strict=True):
            for place, reading in zip(at.tolist(), detections.readings, strict=True):
                by_object[place].append((name, reading, measurement))
        memories, found = [], defaultdict(list)
        for place, memory in enumerate(objects.memories):
            alone = Step(step.end, [])
            alone.span, (alone.held, alone.past) = step.span, memory
            readings, kept = self._combine(alone, by_object[place], problems)
            readings = [each for each in readings if each[0] in self._own] + scene
            kept = {name: each for name, each in kept.items() if name in self._own} | carried
            if self._values:
                readings += self._derive(alone, readings, kept, problems)
            memories.append((alone.held, alone.past))
            for name, reading, _ in readings:
                found[name].append((reading, place, name in kept))
        columns = {}
        for name in found.keys() & self._sensors.keys():
            values, owners, are_carried = zip(*found[name], strict=True)
            gathered = self._channels[name].value_type.gather(values)
            columns[name] = Column(gathered, np.array(owners), carried=np.array(are_carried))
        return replace(objects, memories=memories), columns

    def _filtered(
        self, objects: Population, step: Step, columns: dict[str, Column], problems: Problems
    ) -> Population:
        """After T and the readings, with each object's verdicts."""
        filtered = step_batch(
            self._model.dynamics,
            self._sensors,
            objects.belief,
            step.actions,
            Readings(len(objects.places), columns),
            lambda name, count, problem: problems.extend([(name, problem)] * count),
        )
        beliefs = filtered.belief.probabilities
        has_evidence = rules.steps_with_evidence(self._model, filtered.readings)

        def bits(decision: Decision) -> Floats:
            predicted = filtered.predicted.probabilities
            return np.asarray(rules.support(decision, predicted, filtered.logs))

        verdicts = {
            name: rules.advance(decision, objects.verdicts[name], beliefs, has_evidence, bits)
            for name, decision in self.decisions.items()
        }
        return replace(objects, belief=filtered.belief, verdicts=verdicts, filtered=filtered)

    def _bits(self, decision: Decision, filtered: BatchStep) -> dict[str, Floats]:
        """Each sensor's support for a decision, for each object."""
        logs = rules.log_likelihoods(self._model, filtered.readings)
        predicted = filtered.predicted.probabilities
        return {name: rules.support(decision, predicted, own) for name, own in logs.items()}


class Census:
    """Counts the objects, and what was wrong with their ids, for diagnostics."""

    def __init__(self, model: Model, health: Health) -> None:
        assert model.objects
        self._objects, self._inputs, self._health = model.objects, model.inputs, health
        self._empty = self._repeated = 0

    def elements(self, values: Sequence[tuple[str, Any]]) -> int:
        """In a message that gave these values."""
        return sum(len(own[0]) for name, own in values if name in self._inputs.of_objects)

    def encode(self, name: str, value: tuple[list[str], Any]) -> Detections | None:
        detections = encode_detections(name, self._inputs.channels[name], value, self._set_aside)
        if detections and (repeats := len(detections.ids) - len(set(detections.ids))):
            self._repeated += repeats
            problem = "an id comes twice in one message; each counts as a reading of that object"
            self._health.faults.flag(OBJECTS, "repeated", WARN, problem, PASSING)
        return detections

    def report(self, step: Step) -> None:
        """As of this step, which is the newest."""
        objects, flag = step.objects, self._health.faults.flag
        assert objects
        self._health.objects = {
            "alive": len(objects.places),
            "expired": objects.expired,
            "seen once": objects.seen_once,
            "refused": objects.refused,
            "empty ids": self._empty,
            "repeated ids": self._repeated,
        }
        if objects.full_until > BEGINNING and step.end <= objects.full_until:
            flag(OBJECTS, "full", ERROR, f"newcomers are refused: {self._objects.too_many}")
        if objects.seen_once > max(_FEW, 0.9 * objects.expired):
            flag(OBJECTS, "once", WARN, "nearly every id is seen only once; is it a track's id?")

    def _set_aside(self, name: str, count: int, problem: str) -> None:
        self._empty += count * (problem == NO_ID)
        self._health.set_aside(name, problem, count)


def answers(decision: Decision, name: str, step: Step, *, is_stale: bool) -> Bools:
    """Each object's own answer to the decision of this name, as of a step."""
    assert step.objects
    seen = step.objects.last_seen == step.end
    return object_answers(decision, step.objects.verdicts[name], seen, is_stale)
