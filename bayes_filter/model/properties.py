"""What follows from a model's numbers, for judging it."""

from collections.abc import Iterator, Mapping

import numpy as np

from bayes_filter.arrays import Bools, Floats, Ints
from bayes_filter.errors import listing
from bayes_filter.inference.transitions import Dense
from bayes_filter.model.model import Model
from bayes_filter.model.spec import Decision
from bayes_filter.model.steps import read_for, trigger_channels
from bayes_filter.probabilities import NEGLIGIBLE, dense
from bayes_filter.sensors import History

_MOST_STATES = 512  # for what takes a dense states × states table


def long_run(model: Model) -> Floats | None:
    """The share of time in each state, from the prior, with no readings or actions."""
    if len(model.states) > _MOST_STATES:
        return None
    # Staying put half the time leaves the answer alone, and stops a cycle from swinging.
    lazy = Dense((dense(model.transition) + np.eye(len(model.states))) / 2)
    return lazy.power(1 << 40).forward(model.prior).round(12)


def never_entered(model: Model) -> Ints:
    """The states that no other state leads to, under any action or by forgetting."""
    entered = (model.forget * model.prior > 0) | (len(model.states) == 1)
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
        if isinstance(sensor.kind, History):
            gain += sensor.weight * sensor.kind.greatest_log_ratio(inside)
        elif sensor.weight:
            if (logs := sensor.kind.logs) is None:
                return 1.0
            best, worst = logs[inside].max(axis=0), logs[~inside].min(axis=0)
            possible = best > -np.inf
            gain += sensor.weight * (best[possible] - worst[possible]).max(initial=0.0)
    if gain > 100:
        return 1.0

    prior = float(model.prior[inside].sum())
    # For each T: the most that enters from outside, and the most that stays inside.
    flows = [(prior, prior)]  # a classifier starts each step from the prior
    if model.transition is not None:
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
    """A sentence for each threshold that the belief cannot get to, as far as can be told."""
    fixed = fixed_answers(model, model.decisions)
    yield from fixed.values()
    yield from _doubtful_thresholds(model, fixed)


def fixed_answers(model: Model, decisions: Mapping[str, Decision]) -> dict[str, str]:
    """The decisions that always give `when_stale`, each with a sentence that says why.

    No readings could take them to that answer, so the other one would mean nothing.
    """
    fixed = {}
    for name, decision in decisions.items() if _has_one_reading_a_step(model) else ():
        if (safe := decision.when_stale) is not None:
            key = "enter" if safe else "exit"
            if problem := _unreachable(model, name, decision, key):
                remedy = "Lower 'forget', or give its sensors more weight, or move the threshold."
                fixed[name] = f"{problem} So it is always {str(safe).lower()}. {remedy}"
    return fixed


def _has_one_reading_a_step(model: Model) -> bool:
    """Whether no step can hold more than one reading of any weighted sensor."""
    inputs = model.inputs
    has_only_rows = not (inputs.period or inputs.topics)
    return has_only_rows or all(
        inputs.channels[name].per_step != "all" or name in trigger_channels(inputs)
        for name, sensor in model.sensors.items()
        if sensor.weight
    )


def _doubtful_thresholds(model: Model, fixed: Mapping[str, str]) -> Iterator[str]:
    for name, decision in model.decisions.items():
        if name not in fixed:
            problems = (_unreachable(model, name, decision, key) for key in ("enter", "exit"))
            yield from filter(None, problems)


def _unreachable(model: Model, name: str, decision: Decision, key: str) -> str | None:
    """Why the threshold `key` is out of reach, if it is."""
    inside = np.zeros(len(model.states), bool)
    inside[decision.states] = True
    start = f"{name} cannot reach {key!r}, {getattr(decision, key):g}: "
    start += "with one reading of each sensor in a step, its total stays"
    if key == "enter" and (highest := ceiling(model, inside)) < decision.enter:
        return f"{start} at most {highest:.6g}."
    if key == "exit" and decision.exit and (lowest := 1 - ceiling(model, ~inside)) > decision.exit:
        return f"{start} at least {lowest:.6g}."
    return None


def risks(model: Model) -> Iterator[str]:
    """What `check` and the node warn of. `fixed_answers` are worse, and are not among these."""
    for name, sensor in model.sensors.items():
        if sensor.weight:
            yield from (f"{name} {risk}" for risk in sensor.kind.risks(model.states))
    yield from _doubtful_thresholds(model, fixed_answers(model, model.decisions))
    if unnoticed := listing(_may_die_unnoticed(model)):
        yield f"give {unnoticed} a 'timeout', or the other sensors would hide its death."
    if model.transition is None:
        return
    if not model.inputs.topics:
        yield "no sensor has a topic, so the node would hear nothing."
    if unreached := listing((model.states[s] for s in never_entered(model)[:6]), 5):
        yield f"no other state leads to {unreached}: once left or ruled out, that is for ever."
    if count := negligible_moves(model):
        yield (
            f"the transition has {count:,} chance(s) between 0 and {NEGLIGIBLE:g}, which act as "
            "zeros: the filter will hardly ever believe in such a change."
        )
    if model.decisions and not any(
        each.when_stale is not None for each in model.decisions.values()
    ):
        yield "no decision has 'when_stale', so each keeps its last answer if the sensors die."


def _may_die_unnoticed(model: Model) -> list[str]:
    """The inputs whose silence would leave a decision with `when_stale` resting on the others."""
    inputs = model.inputs
    read = {
        each for name, s in model.sensors.items() if s.weight for each in read_for(inputs, name)
    }
    topics = [names for names in inputs.topics.values() if read.intersection(names)]
    if len(topics) < 2 or all(each.when_stale is None for each in model.decisions.values()):
        return []
    # A held sensor may rightly be silent, and with no trigger there are no steps.
    watched = {n for n, each in inputs.channels.items() if each.timeout or each.per_step == "hold"}
    watched.update(trigger_channels(inputs))
    return [names[0] for names in topics if watched.isdisjoint(names)]
