"""The rules of a decision, and the reason for its answer. The node and `replay` both use them.

Each rule takes one belief, as an array over the states, or many, as states × N. Its other
arguments and its results are then single values, or arrays of N.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Bools, Floats
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.numerics import TINY, log_sum
from bayes_filter.model.channels import Sensor
from bayes_filter.model.evidence import terms_of
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Readings
from bayes_filter.model.spec import Decision
from bayes_filter.model.steps import holds_for_ever, longest_timeout, read_for

Truth = Any  # a bool, or an array of them. `^ True` is "not" for both
Number = Any  # a float, or an array of them

MOST_BITS = 1000.0  # stands in for certainty
_ROUNDING = 1e-9  # bits; readings that say nothing can seem to say this much


# Thresholds


class Verdict(NamedTuple):
    """Where a decision stands, going by the belief alone."""

    value: Truth
    decided: Truth  # whether a reading has settled it yet


UNDECIDED = Verdict(False, False)


def advance(
    decision: Decision,
    was: Verdict,
    beliefs: Floats,
    has_evidence: Truth,
    bits: Callable[[Decision], Number],
) -> Verdict:
    """The verdict after one more step.

    `bits` gives the `support` of all the step's readings. Only an undecided decision asks for it.
    """
    enters, sets, settles = judge(decision, beliefs, has_evidence)
    may_wait = decision.when_stale is not None and was.decided is not True
    if may_wait and np.any(
        (sets | settles) & (enters != decision.when_stale) & (was.decided ^ True)
    ):
        is_allowed = was.decided | may_settle(decision, enters, bits(decision))
        sets, settles = sets & is_allowed, settles & is_allowed
    return Verdict((sets & enters) | ((sets ^ True) & was.value), was.decided | settles)


def judge(decision: Decision, beliefs: Floats, has_evidence: Truth) -> tuple[Truth, Truth, Truth]:
    """Whether a step reaches `enter`, whether it sets the value to that, and whether it settles."""
    states = decision.states
    if beliefs.ndim > 1:
        total = beliefs[states].sum(axis=0)
    elif len(states) == 1:  # the node's usual case, at a tenth of the cost
        total = beliefs.item(states[0])
    else:
        total = float(beliefs[states].sum())
    enters = total >= decision.enter
    beyond = enters | (total < decision.exit)
    # No total is below a latch's `exit`, so any reading has to settle it.
    settles = (beyond | (decision.exit == 0)) & has_evidence
    return enters, beyond & (has_evidence | decision.follow_silence), settles


def may_settle(decision: Decision, enters: Truth, bits: Number) -> Truth:
    """Whether a step may move an undecided decision.

    To go against `when_stale`, its readings must point that way themselves. Otherwise a hopeful
    prior could clear a way that every reading calls blocked.
    """
    return (enters == decision.when_stale) | ((-bits if decision.when_stale else bits) > _ROUNDING)


def support(decision: Decision, predicted: Floats, log_likelihoods: Floats) -> Number:
    """The bits that readings add to the odds of a decision's states, from a predicted belief."""
    inside = np.zeros(len(predicted), bool)
    inside[decision.states] = True
    # With a floor, readings still point one way or the other where the belief has no room to move.
    weights = np.log(np.maximum(predicted, TINY))

    def log_mean(states: Truth) -> Number:
        if not states.any():
            return -np.inf
        return log_sum(weights[states] + log_likelihoods[states]) - log_sum(weights[states])

    with np.errstate(invalid="ignore"):
        bits = (log_mean(inside) - log_mean(~inside)) / math.log(2)
    bits = np.where(bits == bits, np.minimum(np.maximum(bits, -MOST_BITS), MOST_BITS), 0.0)
    return bits if predicted.ndim > 1 else float(bits)


def predicted(model: Model, before: Floats, actions: Sequence[object], span: int) -> Floats:
    """The belief that meets a step's readings, from the belief of the step before."""
    if model.transition is None:
        return model.prior
    return model.dynamics.into(actions, span, observed=True).forward(before)


def answer(decision: Decision, verdict: Verdict, is_stale: Truth) -> Truth:
    """What others are told. The verdict itself goes on underneath."""
    if decision.when_stale is None:
        return verdict.value
    trusted = verdict.decided & (is_stale ^ True)
    return verdict.value | (trusted ^ True) if decision.when_stale else verdict.value & trusted


def is_latch(decision: Decision) -> bool:
    """Whether it stays true until told otherwise. With `when_stale: false` true is a permission."""
    return decision.exit == 0 and decision.when_stale is not False


# Evidence

USUAL_INTERVALS = 10  # for which the reading of a sensor with no timeout is evidence
KEPT_INTERVALS = 5  # the usual interval is the lower median of this many


def weighted_sensors(model: Model) -> dict[str, Sensor]:
    """The sensors whose readings are evidence. A classifier has no past to look back on."""
    left_out = model.inputs.values.with_past if model.transition is None else ()
    sensors = model.filtering_sensors
    return {name: each for name, each in sensors.items() if each.weight and name not in left_out}


def held_readings_are_evidence(model: Model) -> bool:
    """Whether a reading held over from an earlier step can change a decision.

    Only if every sensor holds: a bumper's old "no" must not clear what a dead laser saw.
    """
    inputs = model.inputs
    read = {each for name in weighted_sensors(model) for each in read_for(inputs, name)}
    return all(inputs.channels[name].per_step == "hold" for name in read)


def steps_with_evidence(model: Model, readings: Readings) -> Bools:
    """The steps that hold a reading which can change a decision."""
    has_evidence = np.zeros(readings.count, bool)
    for name in weighted_sensors(model):
        if column := readings.columns.get(name):
            if column.carried is not None and not held_readings_are_evidence(model):
                column = column.only(~column.carried)
            has_evidence[column.at()] = True
    return has_evidence


def log_likelihoods(model: Model, readings: Readings) -> dict[str, Floats]:
    """Those of each weighted sensor that has a reading, as states × steps."""
    logs = {}
    for name, term in terms_of(weighted_sensors(model), readings).items():
        if len(term.readings):
            evidence = Evidence.of([term], len(model.states), readings.count)
            logs[name] = evidence.logs[:, evidence.columns]
    return logs


def watched_values(model: Model) -> list[str]:
    """The weighted sensors with a `value` that takes a timeout from its inputs."""
    return [name for name in weighted_sensors(model) if name in model.inputs.value_timeouts]


def unwatched_sensors(model: Model) -> list[str]:
    """The weighted sensors, if no timeout watches any of them. They go stale together."""
    sensors = list(weighted_sensors(model))
    is_watched = watched_values(model) or model.inputs.timeouts.keys() & sensors
    is_asked = any(each.when_stale is not None for each in model.decisions.values())
    return sensors if is_asked and not is_watched else []


def evidence_timeout(inputs: Inputs, name: str, usual_interval: Any) -> Any:
    """The nanoseconds for which a channel's reading keeps the `unwatched_sensors` fresh."""
    channel, longest = inputs.channels[name], longest_timeout(inputs)
    if holds_for_ever(channel):  # it counts anew as each step ends
        return longest + (inputs.period or 0)
    return longest if channel.timeout else np.maximum(longest, USUAL_INTERVALS * usual_interval)


# Reasons

_LEAST_BITS = 0.05  # a sensor that pushed less is not named
_MOST_NAMED = 5


class Change(NamedTuple):
    """A decision's first answer, or a new one."""

    time: int  # nanoseconds
    decision: str
    answer: bool
    reason: str


class Circumstances(NamedTuple):
    """What an answer came from."""

    verdict: Verdict
    is_new_verdict: bool
    stale: Sequence[str]
    bits: Mapping[str, float]  # each sensor's `support`, in the step that gave the verdict
    object: str | None = None  # with objects, the id of the one that gave it; "" if none did
    is_latched: bool = False  # by something earlier than the verdict
    is_fixed: bool = False  # by a threshold that is out of reach
    is_given: bool = False  # whether the belief was set from outside


def reason(decision: Decision, said: bool, how: Circumstances) -> str:
    """Why a decision has just come to give the answer `said`."""
    if how.is_fixed:
        return f"{'enter' if said else 'exit'} is out of reach"
    if how.is_latched and not how.verdict.value:
        return "latched"
    if how.stale and said == decision.when_stale:
        return f"stale: {', '.join(how.stale)}"
    if not how.verdict.decided and (decision.when_stale is not None or not said):
        return "undecided"
    if not how.is_new_verdict:
        return "fresh again"
    if how.object == "":
        return "the other objects have left" if said else "no such object"
    pushes = {name: round(bits if said else -bits, 6) for name, bits in how.bits.items()}
    strongest = sorted(pushes, key=lambda name: (-pushes[name], name))[:_MOST_NAMED]
    named = [f"{name} {pushes[name]:+.1f} bits" for name in strongest if pushes[name] > _LEAST_BITS]
    why = ", ".join(named) or ("set_belief" if how.is_given else "transition")
    return why if how.object is None else f"object {how.object}: {why}"
