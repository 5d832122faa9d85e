"""The recent steps, kept so that a late reading can still go where it belongs."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Sequence

from bayes_filter.model.decisions import Verdict
from bayes_filter.model.model import Model
from bayes_filter.model.steps import MAX_FOLLOWED
from bayes_filter.online.health import Health
from bayes_filter.online.step import Event, Step, Stepper, by_end, by_stamp

HISTORY = 1000  # steps that can be smoothed
MAX_STEPS = 50_000
MAX_PROBABILITIES = 16_000_000  # steps × states


class Window:
    """`steps[: sealed + 1]` are final. Later ones may still gain or lose a message.

    Such a change only marks the steps from there on. `newest` then works them out again.
    """

    def __init__(self, model: Model, health: Health) -> None:
        self.model, self._health = model, health
        self.stepper, self._period = Stepper(model), model.inputs.period
        self._capacity = min(MAX_STEPS, max(4, MAX_PROBABILITIES // len(model.states)))
        self._most_filled = min(MAX_FOLLOWED, self._capacity)  # steps put into one gap
        self._history = min(HISTORY + 1, self._capacity)
        self.begin(self.stepper.origin())

    def begin(self, origin: Step) -> None:
        """Go on from this step, and forget what led to it."""
        self.steps, self.sealed = [origin], 0
        self._settled = 1  # how many of the steps are worked out
        self._unrevised: Sequence[Verdict] = ()  # the newest verdicts, before a change of the past

    def abandon(self) -> None:
        """Go back to the prior, where the newest step cannot be worked out. Held readings stay."""
        origin = self.stepper.origin()
        origin.held = self.steps[self._settled - 1].held
        self.begin(origin)

    @property
    def final_end(self) -> int:
        """The end of the last step that can no longer change."""
        return self.steps[self.sealed].end

    def join(self, event: Event, end: int | None = None) -> None:
        """Put a late message in the step with that end, or else in the first that can hold it."""
        index = bisect_left(self.steps, event.stamp if end is None else end, key=by_end)
        self._revise(index)
        if end is not None and (index == len(self.steps) or self.steps[index].end != end):
            self.steps.insert(index, Step(end, []))
        insort(self.steps[index].events, event, key=by_stamp)

    def split(self, trigger: Event) -> None:
        """End a step with a late trigger. What came before it leaves the step after."""
        index = bisect_right(self.steps, trigger.stamp, key=by_end)
        self._revise(index)
        later = self.steps[index].events
        cut = bisect_right(later, trigger.stamp, key=by_stamp)
        self.steps.insert(index, Step(trigger.stamp, [*later[:cut], trigger]))
        del later[:cut]

    def remove(self, event: Event) -> bool:
        """Take a message out, and say whether that could still be done."""
        for index in range(self.sealed + 1, len(self.steps)):
            if event in self.steps[index].events:
                self._revise(index)
                self.steps[index].events.remove(event)
                return True
        return False

    def undo(self, trigger: Event) -> list[Event] | None:
        """Take out the last step, if this trigger ended it, and give its other messages."""
        if len(self.steps) == self.sealed + 1 or trigger not in self.steps[-1].events:
            return None
        self._revise(len(self.steps) - 1)
        return [event for event in self.steps.pop().events if event is not trigger]

    def newest(self) -> Step:
        """The last step, with every change taken in."""
        steps, room = self.steps, self._most_filled
        while (index := self._settled) < len(steps):
            before = steps[index - 1]
            if self._period and before.span and room:
                # A gap is one move by a power of T, unless something must happen in each step.
                following = before.end + self._period
                if following < steps[index].end and not self.stepper.can_skip(before, following):
                    steps.insert(index, Step(following, []))
                    room -= 1
            if aside := self.stepper.work_out(before, steps[index]):
                self._report(steps[index], aside)
            self._settled += 1
        if self._unrevised:
            self._keep_latches(steps[-1])
        return steps[-1]

    def seal(self, horizon: int) -> None:
        """Make final the steps that end before `horizon`, and drop those no longer needed."""
        steps = self.steps
        while (index := self.sealed + 1) < self._settled - 1 and (
            steps[index].end < horizon or len(steps) - index >= self._capacity
        ):
            steps[index].events.clear()
            steps[index].counted = ()
            self.sealed = index
        spare = min(self.sealed, len(steps) - self._history)
        if spare > self._capacity >> 8:  # deleting moves the whole list, so do it in batches
            del steps[:spare]
            self.sealed -= spare
            self._settled -= spare

    def seal_all(self) -> Step:
        """Make every step final, and give the last."""
        newest = self.newest()
        self.sealed = len(self.steps) - 1
        return newest

    def _revise(self, index: int) -> None:
        """Call before changing the steps from this one on."""
        self._unrevised = self._unrevised or self.steps[self._settled - 1].verdicts
        self._settled = min(self._settled, index)

    def _keep_latches(self, newest: Step) -> None:
        """A robot has acted on a latch that closed, so no correction of the past may open it."""
        verdicts = zip(
            self.stepper.decisions.values(), self._unrevised, newest.verdicts, strict=True
        )
        newest.verdicts = [old if old.value and not d.exit else new for d, old, new in verdicts]
        self._unrevised = ()

    def _report(self, step: Step, aside: Counter[tuple[str, str]]) -> None:
        """A step may be worked out many times, so report only what it had not set aside before."""
        new = aside - step.aside if step.aside else aside
        for (name, problem), count in new.items():
            self._health.set_aside(name, problem, count)
        step.aside = aside
