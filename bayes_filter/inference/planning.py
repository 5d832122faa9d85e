"""Choose how to cut a sequence into lanes, from rough costs. No choice changes the result."""

import math
from collections.abc import Callable
from typing import NamedTuple

from bayes_filter.inference.lanes import CACHED, Lanes
from bayes_filter.inference.transitions import Transition

_SHORTEST = 12  # steps in a lane


class Costs(NamedTuple):
    """Rough figures for a recursion."""

    call: float  # nanoseconds for a step, however few lanes it has
    lane: float  # for each lane in it
    term: float = 8.0  # for each term, where lanes are chained
    memory: float = 80.0  # the steps it takes to forget its start, if the model mixes well
    passes: int = 1  # that share one solving

    def of(self, steps: float, lanes: float) -> float:
        return steps * (self.call + lanes * self.lane)

    def in_order(self, lanes: Lanes) -> float:
        return self.of(lanes.steps, 1)

    def solving(self, lanes: Lanes) -> float:
        """Every lane from every state, then the lanes chained, then each from its true start."""
        chain = lanes.count * self.chaining(lanes.states) + 40_000 * math.log2(lanes.count)
        transfers = self.of(lanes.length, lanes.count * lanes.states) / self.passes
        return transfers + chain + self.of(lanes.length, lanes.count)

    def chaining(self, states: int) -> float:
        return min(self.term * states**3, 12_000 + self.term * states**2)


def plan(steps: int, move: Transition, costs: Costs, longest: float) -> tuple[Lanes, bool]:
    """The cheapest lanes, and whether to guess their starts.

    A lane that is solved has at most `longest` steps.
    """
    states, stay = move.size, move.stay
    whole = Lanes(steps, states, 1)
    if steps < 6 * _SHORTEST:
        return whole, False
    length = min(math.sqrt(steps * costs.chaining(states) / costs.call / 2), longest)
    solved = Lanes(steps, states, int(steps / max(length, _SHORTEST)))
    choices = [(costs.in_order(whole), whole, False), (costs.solving(solved), solved, False)]
    # A state that is never left may never be forgotten, so guess only if solving is no gain.
    if stay < 1 or choices[0][0] < choices[1][0]:
        memory = costs.memory / math.sqrt(min(max(2 * (1 - stay), 0.01), 1))
        count = math.sqrt(steps * costs.call / (memory * costs.lane))
        count = min(count, steps / _SHORTEST, max(128, CACHED / states))
        guessed = Lanes(steps, states, int(count))
        choices.append((costs.of(guessed.length + memory, guessed.count), guessed, True))
    return min(choices, key=lambda choice: choice[0])[1:]


def patience(costs: Costs, lanes: Lanes, alternative: float) -> Callable[[int], bool]:
    """Repair for as long as forgetting usually takes, or half of what the alternative costs."""
    left = max(costs.of(2 * costs.memory, lanes.count), alternative / 2)

    def patient(stale: int) -> bool:
        nonlocal left
        allowed, left = left > 0, left - costs.of(lanes.length, stale)
        return allowed

    return patient
