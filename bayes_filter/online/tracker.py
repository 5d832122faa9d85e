"""The live filter: takes messages in any order, and says when there is a new estimate.

`Tracker` has all that is common. Its two kinds differ in what ends a step, and so in which step a
message belongs to. Times are integer nanoseconds.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from bayes_filter.arrays import Bools
from bayes_filter.errors import BadReading, LimitError
from bayes_filter.inference.belief import Belief
from bayes_filter.model.decisions import UNDECIDED, Change, Verdict
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.model import Model
from bayes_filter.model.spec import Decision
from bayes_filter.model.stamps import FAR, LOOP, is_late
from bayes_filter.model.steps import period_end, waiting_will_count
from bayes_filter.online.answers import Decider
from bayes_filter.online.clocks import Monitor
from bayes_filter.online.contributions import Surprises
from bayes_filter.online.health import ERROR, MODEL, Log
from bayes_filter.online.history import Refused, StepHistory, Waiting
from bayes_filter.online.objects import Census, answers
from bayes_filter.online.step import BEGINNING, Measurement, Reading, Step, by_stamp
from bayes_filter.online.watchdog import Watchdog, health_of

OnEstimate = Callable[[Step], None]
OnChange = Callable[[Change], None]


def tracker_for(
    model: Model,
    on_estimate: OnEstimate,
    on_change: OnChange = lambda _: None,
    log: Log = lambda *_: None,
) -> Tracker:
    """`on_estimate` hears of each new step, and before that `on_change` of each new answer."""
    kind = PeriodicTracker if model.period else TriggeredTracker
    return kind(model, on_estimate, on_change, log)


class Tracker(Monitor, ABC):
    """`step`, `stale` and `answers` are as of the last `update`.

    Every public method ends with one, but for a `receive` that gives no estimate.
    """

    def __init__(
        self, model: Model, on_estimate: OnEstimate, on_change: OnChange, log: Log
    ) -> None:
        super().__init__(health_of(model, log))
        self.model, self._on_estimate = model, on_estimate
        self._watchdog = Watchdog(model.scene, self)
        self.history = StepHistory(model, self._watchdog, self.health)
        self._waiting, self._refused = Waiting(self.health), Refused(self.health)
        self._decider = Decider(self.history, on_change)
        self._surprises, self._surprises_due = Surprises(self.history, self.health.faults), 0.0
        self.backlog = 0  # how long the oldest message that the node has yet to read has queued
        self._channels = model.inputs.channels
        self._census = Census(model, self.health) if model.objects else None
        self._encoders = {
            name: each.input_type.encode for name, each in self._channels.items() if each.is_read
        }
        if self._census:
            for name in self._encoders.keys() & model.inputs.of_objects:
                self._encoders[name] = partial(self._census.encode, name)
        scene = model.scene.inputs
        self._holding = {name for name, each in scene.channels.items() if each.per_step == "hold"}
        self._waiting_will_count = waiting_will_count(scene)
        self._last: dict[str, Measurement] = {}  # each topic's newest stamped message

        self.step = self.history.steps[0]  # the newest
        self._expiries = self.step.expiries
        self.stale = self._watchdog.stale(self.step, self._expiries)

    @property
    def answers(self) -> list[bool]:
        """Each decision's, in the model's order."""
        return self._decider.answers

    def object_answers(self) -> Bools:
        """Each object's own, as decisions × objects."""
        objects, fixed = self.step.objects, self._decider.fixed
        assert objects
        own = [
            answers(decision, name, self.step, is_stale=bool(self.stale) or name in fixed)
            for name, decision in self.decisions.items()
        ]
        return np.array(own, bool).reshape(len(own), len(objects.places))

    @property
    def decisions(self) -> Mapping[str, Decision]:
        """The model's, with the thresholds that are in use."""
        return self._decider.decisions

    @property
    def latched(self) -> frozenset[str]:
        """The names of the latches that are closed."""
        return self._decider.latched

    @property
    def stamp(self) -> int:
        """The time that the belief stands for."""
        return self.now if self.edge == BEGINNING else self.edge

    @property
    @abstractmethod
    def edge(self) -> int:
        """The end of the newest step."""

    # Messages and time

    def receive(
        self, topic: str, stamp: int, now: int, values: Sequence[tuple[str, Any]], waited: int = 0
    ) -> None:
        """Take a message's value for each channel. With a stamp of 0, `now` stands in.

        `waited` is how long it may have queued since it reached the node.
        """
        if (captured := self.admit(topic, stamp, now, values, waited)) is None:
            return
        time, readings = self.now, self._encode(values)
        new = Measurement(
            topic, stamp or time, stamp != 0, time - waited, captured, values, readings
        )
        if self._census:
            new.size += self._census.elements(values) // 4
        if stamp:
            self._last[topic] = new
        self._place(new)

    def tick(self, now: int) -> None:
        """Let time pass."""
        self.follow(now)
        self.update()

    def next_tick(self) -> int | None:
        """When time alone may next change an output."""
        if not self._watchdog.timeouts:
            return None
        return self.now + self._watchdog.time_left(self._expiries)

    def update(self) -> None:
        """Run the filter over all that has come, and bring the answers up to date."""
        try:
            step = self.history.catch_up()
        except LimitError as error:
            self.history.abandon()
            self.health.note_restart(str(error))
            step = self.history.catch_up()
        self.step = step
        if self._watchdog.timeouts:
            self._expiries = (
                self._try_waiting(step) if self._waiting.measurements else step.expiries
            )
        if self._watchdog.timeouts or step.objects:
            self.stale = self._watchdog.stale(step, self._expiries)
        if step.verdicts:
            self._decider.update(step.verdicts, self.stale, self.now)

    def poll(self, uptime: float) -> None:
        """Bring `health` up to date. `uptime` is in seconds, on a clock that never stops."""
        self.update()
        self.health.poll(self.now, uptime, self.stale)
        for name, problem in self._decider.fixed.items():
            self.health.faults.flag(MODEL, name, ERROR, problem)
        if self._census:
            self._census.report(self.step)
        elif uptime >= self._surprises_due:
            self._surprises_due = uptime + 1
            self._surprises.check()

    # Orders

    def resume(self, now: int) -> None:
        """Start, or go on after a pause. The world may have changed, so nothing is trusted."""
        self.follow(now)
        self.health.begin(now)
        newest = self.history.finalize_all()
        newest.expiries = {}
        newest.verdicts = list(map(_distrusted, self.decisions.values(), newest.verdicts))
        if objects := newest.objects:
            own = {n: _distrusted(self.decisions[n], each) for n, each in objects.verdicts.items()}
            newest.objects = replace(objects, verdicts=own)
        self.update()

    def reset(self) -> None:
        """Go back to the prior, and open the latches.

        Held readings stay, since their sensors will not say it again.
        """
        self._start_afresh(self._held())
        self.set_latches(())

    def set_belief(self, belief: Belief) -> None:
        """Replace the belief. It may change a decision, but only a reading can settle one."""
        self._replace_belief(belief)
        self.update()

    def restore(self, belief: Belief, time: int) -> None:
        """Go on from a belief that was saved at that time."""
        self.set_belief(belief)

    def set_latches(self, closed: Collection[str]) -> None:
        """A latch whose verdict is true closes again at once."""
        self._decider.latched = frozenset(closed)
        self.update()

    def tune(self, decisions: Mapping[str, Decision]) -> None:
        """Use these thresholds from the next step on."""
        self._decider.tune(decisions)
        self.update()

    def take_over(self, old: Tracker, *, same_states: bool) -> None:
        """Go on from another model's tracker.

        Latches stay closed, and a sensor that reads the same source keeps its held reading. If the
        states are the same, the belief goes on. So does a decision that watches the same states,
        and so do the windows of `last` if their meaning is unchanged. Timed sensors are stale
        until they are heard again.
        """
        old.update()
        self.go_on_from(old)
        self._decider.go_on_from(old._decider)
        before, after = old._channels, self._channels
        kept = {n for n in before.keys() & after.keys() if before[n].source == after[n].source}

        def read_again(measurement: Measurement, names: set[str]) -> Measurement:
            values = [(name, value) for name, value in measurement.values if name in names]
            return replace(measurement, values=values, readings=self._encode(values))

        held: dict[str, Reading] = {}
        for name, (_, _, measurement) in old._held().items():
            if name in kept & self._holding:
                again = read_again(measurement, {name})
                held |= {own: (own, reading, again) for own, reading in again.readings.items()}
        self._start_afresh(held)
        if same_states and (old.model.objects is None) == (self.model.objects is None):
            if old.step.span:
                self._replace_belief(old.step.belief)
                if _windows(old.model.inputs) == _windows(self.model.inputs):
                    self.history.steps[0].past = old.step.past
            self._keep_verdicts(old)
            for measurement in old._waiting.measurements:
                if measurement.topic in self.senders:
                    self._place(read_again(measurement, kept))
        self.update()

    # What the two kinds share

    @abstractmethod
    def _place(self, measurement: Measurement) -> None:
        """Put a message in its step, keep it for a later one, or refuse it."""

    @abstractmethod
    def _open_end(self) -> int:
        """The end of the step in progress, as far as it is known."""

    def _encode(self, values: Sequence[tuple[str, Any]]) -> dict[str, Any]:
        """The usable values, as readings. The others are counted as set aside."""
        readings = {}
        for name, value in values:
            try:
                if (encode := self._encoders.get(name)) and (reading := encode(value)) is not None:
                    readings[name] = reading
            except BadReading as error:
                self.health.set_aside(name, str(error))
        return readings

    def _accept(self, measurement: Measurement) -> None:
        self.health.accept(measurement.topic, measurement.readings, measurement.arrival)

    def _try_waiting(self, newest: Step) -> Mapping[str, int]:
        """The expiries, with those of readings that wait for a step and are sure to count there.

        A timeout may be shorter than a step. So once a reading has expired, the step in progress
        is tried out, to see whether it holds a newer one.
        """
        expiries = newest.expiries
        if not (self._waiting_will_count and expiries and min(expiries.values()) < self.elapsed):
            return expiries
        # Leave out what is too old to be fresh: behind a dead trigger there may be very much.
        end = self._open_end()
        reach = (self.model.inputs.period or 0) + max(self._watchdog.timeouts.values())
        oldest = end - reach - self.max_delay
        self.history.work_out(newest, trial := Step(end, self._waiting.between(oldest, end)))
        return {name: trial.expiries[name] for name in expiries}

    def _held(self) -> dict[str, Reading]:
        """Catch up, and give each held channel's last reading, even if its step has not ended."""
        return {**self.history.catch_up().held} | {
            name: (name, reading, measurement)
            for measurement in self._waiting.measurements
            for name, reading in measurement.readings.items()
            if name in self._holding
        }

    def _keep_verdicts(self, old: Tracker) -> None:
        """Of the decisions that watch the same states as before. Objects go on with theirs."""
        origin, verdicts = (
            self.history.steps[0],
            dict(zip(old.decisions, old.step.verdicts, strict=True)),
        )
        same = [
            name
            for name, each in self.decisions.items()
            if name in verdicts and np.array_equal(old.decisions[name].states, each.states)
        ]
        origin.verdicts = [verdicts[name] if name in same else UNDECIDED for name in self.decisions]
        if objects := old.step.objects:
            no = np.zeros(len(objects.places), bool)
            own = {n: objects.verdicts[n] if n in same else Verdict(no, no) for n in self.decisions}
            same_windows = _windows(old.model.inputs) == _windows(self.model.inputs)
            pasts = [past if same_windows else None for _, past in objects.memories]
            origin.objects = replace(objects, verdicts=own, memories=[({}, past) for past in pasts])

    def _start_afresh(self, held: dict[str, Reading]) -> None:
        origin = self.history.stepper.origin()
        origin.held = held
        self.history.begin(origin)
        self._waiting.take()
        self._refused.measurements.clear()

    def _replace_belief(self, belief: Belief) -> None:
        newest, origin = self.history.catch_up(), Step(self.edge, [])
        origin.take_from(newest)
        origin.belief, origin.span = belief, 1
        self.history.stepper.judge(newest, origin, has_evidence=True)
        pairs = zip(origin.verdicts, newest.verdicts, strict=True)
        origin.verdicts = [new._replace(decided=old.decided) for new, old in pairs]
        self.history.begin(origin)

    def _last_was_wild(self, topic: str, next_stamp: int) -> None:
        if topic in self._last:
            self._retract(self._last[topic], next_stamp)

    def _retract(self, wild: Measurement, next_stamp: int) -> None:
        """Take out a message whose stamp was wild, wherever it is by now."""
        if wild in self._refused.measurements:
            self._refused.measurements.remove(wild)
        elif self._waiting.remove([wild]) or self.history.remove(wild):
            self.health.refuse(wild.topic, wild.stamp - next_stamp)

    def _is_last_word(self, measurement: Measurement) -> bool:
        """Whether a message is the newest on a held topic.

        Such a sensor may never say it again, so it must count, whatever its stamp.
        """
        is_newest = self.senders[measurement.topic].is_newest(measurement.stamp)
        return is_newest and not self._holding.isdisjoint(measurement.readings)

    def _clock_went_back(self, was: int) -> None:
        super()._clock_went_back(was)
        if self.simulated:  # a new run of the simulation or the bag
            self._decider.latched = frozenset()

    def _restart(self, was: int) -> None:
        """Time has gone back, so the belief starts again. `was` is the node's time before.

        The messages that were just refused as late are the first of the new pass. Their age cannot
        be told, so they keep nothing fresh.
        """
        first = self._refused.take_back()
        # A looping bag sends every held reading again. A real sensor with no timeout may never
        # do so, so its reading is kept, unless it was the stamps that went back.
        is_replayed = self.simulated or self.now >= was
        self._start_afresh(
            {
                name: reading
                for name, reading in self._held().items()
                if not (self.simulated or self._channels[name].timeout)
                and not (is_replayed and reading[2].is_stamped)
            }
        )
        self.clock_jumped()
        self.health.note_restart()
        for measurement in first:
            measurement.arrival = self.now
            self._place(measurement)


def _distrusted(decision: Decision, verdict: Verdict) -> Verdict:
    """Undecided again, and with no permission left."""
    return Verdict(verdict.value & (decision.when_stale is not False), verdict.decided & False)


def _windows(inputs: Inputs) -> object:
    """All that the contents of a model's windows depend on."""
    channels = [
        (name, each.value, each.source, each.per_step)
        for name, each in inputs.channels.items()
        if name in inputs.operands
    ]
    return channels, inputs.period, inputs.trigger_topic()


class PeriodicTracker(Tracker):
    """A step ends at each multiple of the period, on the node's clock."""

    def __init__(
        self, model: Model, on_estimate: OnEstimate, on_change: OnChange, log: Log
    ) -> None:
        super().__init__(model, on_estimate, on_change, log)
        assert model.inputs.period
        self._period, self._edge = model.inputs.period, 0

    @property
    def edge(self) -> int:
        return self._edge

    def tick(self, now: int) -> None:
        self.follow(now)
        if (edge := self._last_end()) <= self._edge:
            self.update()
            return
        steps, due = self.history.steps, self._waiting.take(before=edge)
        for end, own in groupby(due, lambda each: period_end(each.stamp, self._period)):
            steps.append(Step(end, list(own)))
        if steps[-1].end < edge:
            steps.append(Step(edge, []))
        self._edge = edge
        self.update()
        self._on_estimate(self.step)
        self.history.finalize(edge - self.max_delay - self.backlog)

    def next_tick(self) -> int:
        end: int = period_end(self.now, self._period)
        return min(end, super().next_tick() or end)

    def go_on_from(self, other: Monitor) -> None:
        super().go_on_from(other)
        self._edge = self._last_end()

    def restore(self, belief: Belief, time: int) -> None:
        """The next tick moves it by T over the time since."""
        saved = time // self._period * self._period
        self._edge = min(saved or self._edge, self._edge or saved)
        self.set_belief(belief)

    def _place(self, measurement: Measurement) -> None:
        stamp = measurement.stamp
        end = period_end(stamp, self._period)
        # Time in our own queue is not the sender's lateness.
        edge_then = min(self._edge, measurement.arrival)
        if not self.now:
            self._waiting.add(measurement)
        elif self._edge <= stamp <= self.now + self.max_delay:
            self._accept(measurement)
            self._waiting.add(measurement)
        elif self.history.final_end < end <= self._edge and not is_late(
            stamp, edge_then, self.max_delay
        ):
            self._accept(measurement)
            self.history.join(measurement, end)
        elif self._is_last_word(measurement):
            measurement.stamp = self.now
            self._place(measurement)
        elif stamp > self.now:
            self.health.refuse(measurement.topic, stamp - self.now)
        else:
            self._refused.add(measurement, self._edge)

    def _last_end(self) -> int:
        return self.now // self._period * self._period

    def _open_end(self) -> int:
        return self._edge + self._period

    def _clock_began(self) -> None:
        super()._clock_began()
        self._edge, origin = self._last_end(), self.history.steps[0]
        if origin.span:  # a belief that was set with no time of its own holds from now
            origin.end = self._edge = min(origin.end or self._edge, self._edge)
        for measurement in self._waiting.take():
            measurement.stamp, measurement.arrival = measurement.stamp or self.now, self.now
            self._place(measurement)

    def _clock_went_back(self, was: int) -> None:
        super()._clock_went_back(was)
        self._edge = self._last_end()
        # Only what came just now can belong to the new pass.
        self._refused.forget(arrived_before=was - self.max_delay)
        self._restart(was)


class TriggeredTracker(Tracker):
    """Each message on one topic ends a step, at its stamp."""

    def __init__(
        self, model: Model, on_estimate: OnEstimate, on_change: OnChange, log: Log
    ) -> None:
        super().__init__(model, on_estimate, on_change, log)
        self._trigger = model.inputs.trigger_topic()
        self._behind = 0  # trigger stamps in a row that were too late
        self._last_arrival = 0  # of the newest trigger
        self._last_review = 0  # when `_refuse_overdue` last looked
        # Held readings that were too late and got a new stamp, with their old ones.
        self._restamped: deque[tuple[Measurement, int]] = deque(maxlen=100)
        self._restarted_at: int | None = None  # the node's time when the stamps last went back

    @property
    def edge(self) -> int:
        return self.history.steps[-1].end

    def _place(self, measurement: Measurement) -> None:
        stamp, edge = measurement.stamp, self.history.steps[-1].end
        is_trigger = measurement.topic == self._trigger
        if is_trigger and stamp >= edge:
            self._end_step(measurement)
        # A message with no stamp that comes after a trigger is later, even if the clock is still.
        elif stamp > edge or (stamp == edge and not measurement.is_stamped):
            self._keep_for_later(measurement)
        elif is_trigger:
            self._place_late_trigger(measurement)
        else:
            self._place_late_reading(measurement)

    def _end_step(self, trigger: Measurement) -> None:
        before, own = self.history.steps[-1].end, [trigger]
        if self._waiting.measurements:
            due = self._waiting.take(before=trigger.stamp + 1)
            own[:0] = self._on_this_clock(trigger, due) if before == BEGINNING else due
            for measurement in own:
                self._accept(measurement)
            self._refuse_overdue(trigger)
        self._last_arrival = trigger.arrival
        self.history.steps.append(Step(trigger.stamp, own))
        self._estimate(trigger)
        # Go by the step before, since the newest stamp may yet prove wild.
        self.history.finalize(before - self.max_delay - self.backlog)

    def _estimate(self, trigger: Measurement) -> None:
        self.health.accept(trigger.topic, trigger.readings, trigger.arrival)
        self._behind = 0
        self.update()
        self._on_estimate(self.step)
        self._refused.measurements.clear()
        self._restamped.clear()

    def _keep_for_later(self, measurement: Measurement) -> None:
        """One that is far ahead of the trigger is accepted only if the trigger catches up."""
        edge = self.edge
        if edge == BEGINNING or measurement.stamp - self._open_end() <= self.max_delay:
            self._accept(measurement)
        elif self._has_fast_clock(measurement) and self._is_last_word(measurement):
            self._accept(measurement)
            measurement.stamp = edge + 1
        self._waiting.add(measurement)

    def _place_late_trigger(self, trigger: Measurement) -> None:
        if trigger.stamp >= self.history.final_end and not self._is_too_late(trigger):
            self.history.split(trigger)
            self._estimate(trigger)
            self.history.finalize(BEGINNING)
            return
        self._refused.add(trigger, self.edge)
        if is_late(trigger.stamp, self.edge, self.max_delay):
            self._behind += 1
            if self._behind >= LOOP:
                self._restart(self.now)
                self._restarted_at = self.now

    def _place_late_reading(self, late: Measurement) -> None:
        if late.stamp > self.history.final_end and not self._is_too_late(late):
            self._accept(late)
            self.history.join(late)
        elif self._is_last_word(late):
            self._restamped.append((late, late.stamp))
            late.stamp = self.edge + 1
            self._keep_for_later(late)
        else:
            self._refused.add(late, self.edge)

    def _has_fast_clock(self, measurement: Measurement) -> bool:
        """Whether its stamp is in the future while the trigger's is not. No burst explains that."""
        return not self.simulated and self.edge <= self.now + self.max_delay < measurement.stamp

    def _is_too_late(self, measurement: Measurement) -> bool:
        """Time in the node's own queue, while later triggers were read, is not lateness."""
        queued = max(0, self._last_arrival - measurement.arrival)
        return bool(is_late(measurement.stamp, self.edge - queued, self.max_delay))

    def _open_end(self) -> int:
        return self.edge + self.now - self._last_arrival

    def _start_afresh(self, held: dict[str, Reading]) -> None:
        super()._start_afresh(held)
        self._behind = 0
        self._restamped.clear()

    def _clock_went_back(self, was: int) -> None:
        super()._clock_went_back(was)
        # If the stamps went back before /clock did, the filter has restarted already.
        if self.simulated and self._restarted_at != was:
            self._restart(was)

    def _retract(self, wild: Measurement, next_stamp: int) -> None:
        if wild.topic != self._trigger or wild in self._refused.measurements:
            super()._retract(wild, next_stamp)
        elif (others := self.history.undo(wild)) is not None:
            self.health.refuse(wild.topic, wild.stamp - next_stamp)
            # What seemed late beside the wild stamp was not.
            self._waiting.remove([measurement for measurement, _ in self._restamped])
            while self._restamped:
                measurement, stamp = self._restamped.popleft()
                measurement.stamp = stamp
                others.append(measurement)
            for measurement in others + self._refused.take_back():
                self._place(measurement)

    def _on_this_clock(self, trigger: Measurement, due: list[Measurement]) -> list[Measurement]:
        """Those of the messages before the very first trigger whose stamps agree with its own."""
        kept = []
        for each in due:
            time_then = trigger.stamp - (trigger.arrival - each.arrival)
            if is_late(each.stamp, time_then, self.max_delay) and self._is_last_word(each):
                each.stamp = min(time_then, trigger.stamp)
            if is_late(each.stamp, time_then, FAR):
                self.health.refuse(each.topic, each.stamp - trigger.stamp)
            else:
                kept.append(each)
        return sorted(kept, key=by_stamp)

    def _refuse_overdue(self, trigger: Measurement) -> None:
        """Drop messages that have been far ahead of the trigger since the last review.

        In a burst, one topic may be read before another. But that does not last.
        """
        if 0 <= self.now - self._last_review < self.max_delay:
            return
        overdue = [
            each
            for each in self._waiting.measurements
            if each.stamp > trigger.stamp + self.max_delay and each.arrival <= self._last_review
        ]
        self._waiting.remove(overdue)
        for each in overdue:
            if self._is_last_word(each):
                each.stamp = trigger.stamp + 1
                self._waiting.add(each)
            else:
                self.health.refuse(each.topic, each.stamp - trigger.stamp)
        self._last_review = self.now
