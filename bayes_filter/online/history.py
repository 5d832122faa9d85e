"""Where messages are kept, so that each counts in its own step whatever order they come in."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections import Counter, deque

from bayes_filter.model.model import Model
from bayes_filter.model.steps import MAX_FOLLOWED
from bayes_filter.online.health import Health
from bayes_filter.online.objects import ObjectStepper
from bayes_filter.online.step import Measurement, Problems, Step, Stepper, by_end, by_stamp
from bayes_filter.online.watchdog import Watchdog

HISTORY = 1000  # steps that can be smoothed
MAX_STEPS = 50_000
MAX_PROBABILITIES = 16_000_000  # steps × states
MAX_WAITING = 200_000  # messages of one topic
_MAX_REFUSED = 20_000


class StepHistory:
    """The recent steps. `steps[: final + 1]` are final; later ones may gain or lose a message.

    Such a change only marks the steps from there on. `catch_up` then works them out again.
    """

    def __init__(self, model: Model, watchdog: Watchdog, health: Health) -> None:
        self.model, self._period = model, model.inputs.period
        self.stepper = ObjectStepper(model) if model.objects else Stepper(model)
        self._watchdog, self._health = watchdog, health
        # An object's id and readings take about as much as twenty probabilities.
        size = (len(model.states) + 20) * model.objects.most if model.objects else len(model.states)
        self._capacity = min(MAX_STEPS, max(4, MAX_PROBABILITIES // size))
        self._most_filled = min(MAX_FOLLOWED, self._capacity)  # steps put into one gap
        self._kept = 1 if model.objects else min(HISTORY + 1, self._capacity)
        self.begin(self.stepper.origin())

    def begin(self, origin: Step) -> None:
        """Go on from this step, and forget what led to it."""
        self.steps, self.final = [origin], 0
        self._done = 1  # how many of the steps are worked out

    def abandon(self) -> None:
        """Go back to the prior, where the newest step cannot be worked out. Held readings stay."""
        origin = self.stepper.origin()
        origin.held = self.steps[self._done - 1].held
        self.begin(origin)

    @property
    def final_end(self) -> int:
        """The end of the last step that can no longer change."""
        return self.steps[self.final].end

    def join(self, late: Measurement, end: int | None = None) -> None:
        """Put a late message in the step with that end, or else in the first that can hold it."""
        index = bisect_left(self.steps, late.stamp if end is None else end, key=by_end)
        self._revert_to(index)
        if end is not None and (index == len(self.steps) or self.steps[index].end != end):
            self.steps.insert(index, Step(end, []))
        insort(self.steps[index].measurements, late, key=by_stamp)

    def split(self, trigger: Measurement) -> None:
        """End a step with a late trigger. What came before it leaves the step after."""
        index = bisect_right(self.steps, trigger.stamp, key=by_end)
        self._revert_to(index)
        later = self.steps[index].measurements
        cut = bisect_right(later, trigger.stamp, key=by_stamp)
        self.steps.insert(index, Step(trigger.stamp, [*later[:cut], trigger]))
        del later[:cut]

    def remove(self, measurement: Measurement) -> bool:
        """Take a message out, and say whether that could still be done."""
        for index in range(self.final + 1, len(self.steps)):
            if measurement in self.steps[index].measurements:
                self._revert_to(index)
                self.steps[index].measurements.remove(measurement)
                return True
        return False

    def undo(self, trigger: Measurement) -> list[Measurement] | None:
        """Take out the last step, if this trigger ended it, and give its other messages."""
        if len(self.steps) == self.final + 1 or trigger not in self.steps[-1].measurements:
            return None
        self._revert_to(len(self.steps) - 1)
        return [each for each in self.steps.pop().measurements if each is not trigger]

    def catch_up(self) -> Step:
        """Run the filter over the steps that are new or changed, and give the last."""
        steps, room = self.steps, self._most_filled
        while (index := self._done) < len(steps):
            before = steps[index - 1]
            if self._period and before.span and room:
                # A gap is one move by a power of T, unless something must happen in each step.
                following = before.end + self._period
                if following < steps[index].end and not self.stepper.can_skip(before, following):
                    steps.insert(index, Step(following, []))
                    room -= 1
            if problems := self.work_out(before, steps[index]):
                self._report(steps[index], problems)
            self._done += 1
        return steps[-1]

    def work_out(self, before: Step, step: Step) -> Problems:
        """Fill in a step, which need not be one of `steps`."""
        problems: Problems = []
        readings = self.stepper.advance(before, step, problems)
        if self._watchdog.timeouts:
            self._watchdog.note(step, readings)
        return problems

    def finalize(self, horizon: int) -> None:
        """Make final the steps that end before `horizon`, and drop those no longer needed."""
        steps = self.steps
        while (index := self.final + 1) < self._done - 1 and (
            steps[index].end < horizon or len(steps) - index >= self._capacity
        ):
            steps[index].measurements.clear()
            steps[index].counted = ()
            self.final = index
        spare = min(self.final, len(steps) - self._kept)
        if spare > self._capacity >> 8:  # deleting moves the whole list, so do it in batches
            del steps[:spare]
            self.final -= spare
            self._done -= spare

    def finalize_all(self) -> Step:
        """Catch up, make every step final, and give the last."""
        newest = self.catch_up()
        self.final = len(self.steps) - 1
        return newest

    def _revert_to(self, index: int) -> None:
        """Call before changing the steps from this one on."""
        self._done = min(self._done, index)

    def _report(self, step: Step, problems: Problems) -> None:
        """A step may be worked out many times, so report only what it had not set aside before."""
        for (name, problem), count in (Counter(problems) - Counter(step.reported)).items():
            self._health.set_aside(name, problem, count)
        step.reported = problems


class Waiting:
    """The messages whose step has not ended yet, in the order of their stamps."""

    def __init__(self, health: Health) -> None:
        self.measurements: list[Measurement] = []
        self._health = health
        self._counts: Counter[str] = Counter()

    def add(self, measurement: Measurement) -> None:
        waiting, topic = self.measurements, measurement.topic
        if waiting and measurement.stamp < waiting[-1].stamp:
            insort(waiting, measurement, key=by_stamp)
        else:
            waiting.append(measurement)
        self._counts[topic] += measurement.size
        if self._counts[topic] > MAX_WAITING:
            own = [other for other in waiting if other.topic == topic]
            self.remove(own[: len(own) // 2])
            self._health.lose(topic, len(own) // 2, "too many waited for a step to end")

    def remove(self, measurements: list[Measurement]) -> bool:
        """Whether any of them was waiting."""
        if gone := set(measurements).intersection(self.measurements):
            self.measurements = [each for each in self.measurements if each not in gone]
            for each in gone:
                self._counts[each.topic] -= each.size
        return bool(gone)

    def between(self, first: int, last: int) -> list[Measurement]:
        """Those with these stamps, or any in between."""
        start = bisect_left(self.measurements, first, key=by_stamp)
        return self.measurements[start : bisect_right(self.measurements, last, key=by_stamp)]

    def take(self, before: int | None = None) -> list[Measurement]:
        """Those stamped before that time, or all."""
        count = None if before is None else bisect_left(self.measurements, before, key=by_stamp)
        taken = self.measurements[:count]
        del self.measurements[:count]
        for each in taken:
            self._counts[each.topic] -= each.size
        return taken


class Refused:
    """The messages that were too late, as they came.

    They may yet begin a new pass of a bag, or have seemed late only beside a wild stamp.
    """

    def __init__(self, health: Health) -> None:
        self._health = health
        self.measurements: deque[Measurement] = deque()

    def add(self, late: Measurement, time: int) -> None:
        self._health.refuse(late.topic, late.stamp - time)
        self.measurements.append(late)
        while len(self.measurements) * late.size > _MAX_REFUSED:
            self.measurements.popleft()

    def forget(self, arrived_before: int) -> None:
        while self.measurements and self.measurements[0].arrival < arrived_before:
            self.measurements.popleft()

    def take_back(self) -> list[Measurement]:
        """All of them, since they turn out not to have been late."""
        taken = list(self.measurements)
        self.measurements.clear()
        for each in taken:
            self._health.withdraw_refusal(each.topic)
        return taken
