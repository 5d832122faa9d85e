"""The recent steps, kept so that a late reading can still go where it belongs."""

from __future__ import annotations

from collections import Counter

from bayes_filter.model.model import Model
from bayes_filter.steps import MAX_FOLLOWED
from bayes_filter.tracking.health import Health
from bayes_filter.tracking.step import Step
from bayes_filter.tracking.stepper import Stepper

HISTORY = 1000  # steps that can be smoothed
MAX_STEPS = 50_000
MAX_PROBABILITIES = 16_000_000  # steps × states


class Window:
    """`steps[: sealed + 1]` are final. Later ones are worked out again when they change."""

    def __init__(self, model: Model, health: Health) -> None:
        self.model, self._health = model, health
        self.stepper, self._period = Stepper(model), model.inputs.period
        self._capacity = min(MAX_STEPS, max(4, MAX_PROBABILITIES // len(model.states)))
        self._most_filled = min(MAX_FOLLOWED, self._capacity)  # steps of one leap
        self._history = min(HISTORY + 1, self._capacity)
        self.begin(self.stepper.origin())

    def begin(self, origin: Step) -> None:
        """Go on from this step, and forget what led to it."""
        self.steps, self.sealed, self._settled = [origin], 0, 1

    def abandon(self) -> None:
        """Go back to the prior, where the newest step cannot be worked out. Held readings stay."""
        origin = self.stepper.origin()
        origin.held = self.steps[self._settled - 1].held
        self.begin(origin)

    @property
    def final_end(self) -> int:
        """The end of the last step that can no longer change."""
        return self.steps[self.sealed].end

    def changed(self, index: int) -> None:
        self._settled = min(self._settled, index)

    def newest(self) -> Step:
        """The last step, with every change taken in."""
        steps, room = self.steps, self._most_filled
        while (index := self._settled) < len(steps):
            before = steps[index - 1]
            if self._period and before.span and room:
                following = before.end + self._period
                if following < steps[index].end and not self.stepper.can_skip(before, following):
                    steps.insert(index, Step(following, []))
                    room -= 1
            if aside := self.stepper.work_out(before, steps[index]):
                self._report(steps[index], aside)
            self._settled += 1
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
        if spare > self._capacity >> 8:  # in batches, where steps are small
            del steps[:spare]
            self.sealed -= spare
            self._settled -= spare

    def seal_all(self) -> Step:
        """Make every step final, and give the last."""
        newest = self.newest()
        self.sealed = len(self.steps) - 1
        return newest

    def _report(self, step: Step, aside: Counter[tuple[str, str]]) -> None:
        """Count what is new: a step may be worked out many times."""
        for (name, problem), count in (aside - (step.aside or Counter())).items():
            self._health.set_aside(name, problem, count)
        step.aside = aside
