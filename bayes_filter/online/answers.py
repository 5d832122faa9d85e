"""What a robot is told: each decision's answer, from its verdict, staleness and the latches."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from bayes_filter.model import decisions as rules
from bayes_filter.model.decisions import Change, Circumstances, Verdict
from bayes_filter.model.properties import fixed_answers
from bayes_filter.model.spec import Decision
from bayes_filter.online.history import StepHistory


class Decider:
    """`on_change` hears of each decision's first answer, and of every change.

    A robot has acted on a latch that closed. So the latches are kept here, by name, where neither
    a correction of the past nor a new start of the belief can open them.
    """

    def __init__(self, history: StepHistory, on_change: Callable[[Change], None]) -> None:
        self._history, self._on_change = history, on_change
        self.latched: frozenset[str] = frozenset()
        self.answers: list[bool] = []  # in the model's order
        self._said: dict[str, tuple[bool, Verdict]] = {}  # each one's last answer and verdict
        self.tune(history.model.decisions)

    def tune(self, decisions: Mapping[str, Decision]) -> None:
        """Use the model's decisions with these thresholds."""
        self.decisions = self._history.stepper.decisions = dict(decisions)
        self.fixed = fixed_answers(self._history.model, decisions)  # each with the reason
        self._grounds: object = None  # all that the answers were worked out from

    def go_on_from(self, other: Decider) -> None:
        self.latched, self._said = other.latched, dict(other._said)

    def update(self, verdicts: Sequence[Verdict], stale: Sequence[str], now: int) -> None:
        """`verdicts` are those of the newest step."""
        if (verdicts, bool(stale), self.latched) == self._grounds:
            return
        answers, changes = [], []
        for place, (name, decision) in enumerate(self.decisions.items()):
            answers.append(answer := self._answer(name, verdicts[place], bool(stale)))
            said, was = self._said.get(name, (None, None))
            self._said[name] = answer, verdicts[place]
            if answer != said:
                how = self._circumstances(name, place, verdicts[place] != was, stale)
                changes.append(Change(now, name, answer, rules.reason(decision, answer, how)))
        self.answers, self._grounds = answers, (verdicts, bool(stale), self.latched)
        for change in changes:
            self._on_change(change)

    def _answer(self, name: str, verdict: Verdict, is_stale: bool) -> bool:
        decision = self.decisions[name]
        if rules.is_latch(decision) and (verdict.value or name in self.latched):
            self.latched |= {name}
            return True
        if name in self.fixed:
            return bool(decision.when_stale)
        return bool(rules.answer(decision, verdict, is_stale))

    def _circumstances(
        self, name: str, place: int, is_new: bool, stale: Sequence[str]
    ) -> Circumstances:
        history, decision = self._history, self.decisions[name]
        steps, index = history.steps, len(history.steps) - 1
        verdict = steps[index].verdicts[place]
        # After a late reading or a leap of the clock, an earlier step may have given the verdict.
        while is_new and index - 1 > history.final and steps[index - 1].verdicts[place] == verdict:
            index -= 1
        object_, bits = history.stepper.pushes(name, steps[max(0, index - 1)], steps[index])
        return Circumstances(
            verdict,
            is_new,
            stale,
            bits,
            object_,
            is_latched=name in self.latched and rules.is_latch(decision),
            is_fixed=name in self.fixed,
            is_given=not index,
        )
