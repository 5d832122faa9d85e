"""What follows from a model's numbers, for judging it."""

from collections.abc import Iterator

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.inference.transitions import Dense
from bayes_filter.model.model import Model
from bayes_filter.probabilities import NEGLIGIBLE, dense

_MOST_STATES = 512  # for what takes a dense states × states table


def long_run(model: Model) -> Floats | None:
    """The share of time in each state, from the prior, with no readings or actions."""
    if len(model.states) > _MOST_STATES:
        return None
    # Staying put half the time leaves the answer alone, and stops a cycle from swinging.
    lazy = Dense((dense(model.transition) + np.eye(len(model.states))) / 2)
    return lazy.power(1 << 40).forward(model.prior).round(12)


def never_entered(model: Model) -> Ints:
    """The states that no other state leads to, under any action."""
    entered = np.full(len(model.states), len(model.states) == 1)
    for move in model.dynamics.default, *model.dynamics.by_action:
        ways = np.asarray((move.matrix > 0).sum(axis=0)).ravel()
        entered |= ways > (move.matrix.diagonal() > 0)
    return np.flatnonzero(~entered)


def negligible_moves(model: Model) -> int:
    """How many entries of the transitions are above 0, yet too small ever to matter."""
    count = 0
    for move in {model.dynamics.default, *model.dynamics.by_action}:
        count += int((move.matrix > 0).sum() - (move.matrix >= NEGLIGIBLE).sum())
    return count


def ceiling(model: Model, inside: Bools) -> float:
    """A total that the states marked `inside` never pass, given a reading per sensor and step.

    It is the least total from which even the most favourable step leads no higher. With two
    states that is exact, to four digits of the odds; with more it may be too high.
    """
    if inside.all() or not inside.any():
        return float(inside.all())
    gain = 0.0  # the most that a step's readings add to the log-odds
    for sensor in model.filtering_sensors.values():
        if sensor.weight:
            if (logs := sensor.kind.logs) is None:
                return 1.0
            best, worst = logs[inside].max(axis=0), logs[~inside].min(axis=0)
            possible = best > -np.inf
            gain += sensor.weight * (best[possible] - worst[possible]).max(initial=0.0)
    if gain > 100:
        return 1.0

    prior = float(model.prior[inside].sum())
    # For each T: the most that enters from outside, and the most that stays inside.
    moves = [model.dynamics.default, *model.dynamics.by_action]
    intos = [move.matrix @ inside.astype(float) for move in moves]
    flows = [(into[~inside].max(), into[inside].max()) for into in intos]

    def first_safe(log_odds: Floats) -> float | None:
        totals = 1 / (1 + np.exp(-log_odds))
        safe = totals >= prior
        for enters, stays in flows:
            silent = enters + totals * max(stays - enters, 0.0)
            forgetful = (1 - model.forget) * silent + model.forget * prior
            heard = forgetful / (forgetful + (1 - forgetful) * np.exp(-gain))
            safe &= np.maximum(silent, heard) <= totals + 1e-15
        return float(log_odds[safe.argmax()]) if safe.any() else None

    if (rough := first_safe(np.linspace(-20, 20, 801))) is None:
        return 1.0
    fine = first_safe(np.linspace(rough - 0.05, rough, 501))
    return float(1 / (1 + np.exp(-(rough if fine is None else fine))))


def out_of_reach(model: Model) -> Iterator[str]:
    """A sentence for each threshold of a filter's decisions that its belief cannot get to."""
    if model.transition is None:
        return
    given = "with one reading of each sensor in a step, its total stays"
    for name, decision in model.decisions.items():
        inside = np.isin(np.arange(len(model.states)), decision.states)
        highest, lowest = ceiling(model, inside), 1 - ceiling(model, ~inside)
        if highest < decision.enter:
            yield f"{name} cannot reach 'enter', {decision.enter:g}: {given} at most {highest:.6g}."
        if lowest > decision.exit > 0:
            yield f"{name} cannot reach 'exit', {decision.exit:g}: {given} at least {lowest:.6g}."
