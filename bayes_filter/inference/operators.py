"""Transitions are operators that move beliefs."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.errors import within
from bayes_filter.inference.numerics import SAFE, log, rebase
from bayes_filter.lazy import lazy

MAX_REPEATED_ENTRIES = 2_000_000_000  # which bounds steps × entries


class Transition(ABC):
    """Only `forward` is required. Smoothing needs `backward_log`, and Viterbi `forward_max`."""

    size: int  # the number of states
    floor = 0.0  # no chance that is truly above zero is below this
    mixes = False  # every state leads to every other, so an underflow is washed out at once

    @abstractmethod
    def forward(self, beliefs: Array) -> Array:
        """Tᵀ · beliefs, as a new array."""

    def forward_log(self, logs: Floats) -> Floats:
        """`forward` in logs. Values of very different sizes move separately, so none is lost."""
        moved = np.full_like(logs, -np.inf)
        while logs.max() > -np.inf:
            shifted, peak = rebase(logs)
            near = shifted >= math.log(SAFE)
            moved = np.logaddexp(moved, log(self.forward(np.exp(shifted) * near)) + peak)
            logs = np.where(near, -np.inf, logs)
        return moved

    def backward_log(self, logs: Floats) -> Floats:
        """T · message, in logs, which carries it backward in time."""
        raise NotImplementedError(f"{type(self).__name__} cannot go backward")

    def forward_max(self, logs: Floats) -> tuple[Floats, Ints]:
        """Max-product in logs: the weight of the best way into each state, and its source."""
        raise NotImplementedError(f"{type(self).__name__} has no max-product")

    def power(self, steps: int) -> Transition:
        """This transition, `steps` times over. The work is done when it is first used."""
        return self._repeated(steps, self.size)

    def _repeated(self, steps: int, entries: int) -> Chain:
        most = max(1, MAX_REPEATED_ENTRIES // max(entries, 1000))
        within(steps, most, f"steps in one leap, for a model of {self.size:,} states,")
        return Chain([(self, steps)], self.size)

    @property
    def runs(self) -> list[tuple[Transition, int]]:
        """The single transitions that this is made of, each with how often it is repeated."""
        return [(self, 1)]


class Chain(Transition):
    """Transitions in order, each repeated some times: the steps of a gap, or a step's actions."""

    def __init__(self, runs: Sequence[tuple[Transition, int]], size: int) -> None:
        self._runs, self.size = [(link, times) for link, times in runs if times], size

    @classmethod
    def of(cls, parts: Sequence[Transition]) -> Transition:
        runs = [run for part in parts for run in part.runs]
        return parts[0] if len(parts) == 1 else cls(runs, parts[0].size)

    @property
    def runs(self) -> list[tuple[Transition, int]]:
        return self._runs

    @lazy
    def floor(self) -> float:  # type: ignore[override]
        return math.prod(link.floor**times for link, times in self._runs)

    def forward(self, beliefs: Array) -> Array:
        return _through("forward", self._runs, beliefs)

    def forward_log(self, logs: Floats) -> Floats:
        return _through("forward_log", self._runs, logs)

    def backward_log(self, logs: Floats) -> Floats:
        return _through("backward_log", self._runs[::-1], logs)

    def forward_max(self, logs: Floats) -> tuple[Floats, Ints]:
        origins = np.arange(self.size)
        for link, times in self._runs:
            for _ in range(times):
                logs, sources = link.forward_max(logs)
                origins = origins[sources]
        return logs, origins


def _through(method: str, runs: Sequence[tuple[Transition, int]], values: Array) -> Array:
    for link, times in runs:
        for _ in range(times):
            values = getattr(link, method)(values)
    return values if runs else values.copy()
