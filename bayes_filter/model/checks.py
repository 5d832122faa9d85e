"""Whether the parts of a model go together."""

import re

from bayes_filter.errors import ModelError, quote
from bayes_filter.model.description import Description
from bayes_filter.model.inputs import Signal
from bayes_filter.model.variables import JointStates
from bayes_filter.names import Names
from bayes_filter.sensors import Unfitted

_TOPIC_PART = re.compile("[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*")


def check_tuning(evidence_weight: float, forget: float, *, filters: bool) -> None:
    if not 0 < evidence_weight <= 100:
        problem = f"must be above 0 and at most 100, not {evidence_weight:g}"
        raise ModelError(f"'evidence_weight' {problem}", "evidence_weight")
    if not 0 <= forget <= 1:
        raise ModelError(f"'forget' must be from 0 to 1, not {forget:g}", "forget")
    if not filters and (forget or evidence_weight != 1):
        key = "forget" if forget else "evidence_weight"
        raise ModelError(f"{key!r} is for filtering, so it needs a 'transition'", key)


def check_whole(model: Description, states: Names) -> None:
    """Refuse a description that lacks numbers, or that could not run."""
    for name, signal in model.signals.items():
        if not isinstance(signal, Signal):
            raise ModelError(f"the signal {name!r} must be a Signal", "signals", name)
    for name, channel in model.inputs.channels.items():
        if isinstance(channel.kind, Unfitted):
            raise ModelError(f"{name!r} has no numbers yet", "sensors", name)
    for name, sensor in model.sensors.items():
        if isinstance(sensor, Signal):
            raise ModelError(f"{name!r} has no likelihood, so it belongs in 'signals'")
        if sensor.kind.size != len(states):
            raise ModelError(f"{name!r} has {sensor.kind.size} rows, for {len(states)} states")
    if model.transition is not None:
        model.inputs.trigger_topic()
    elif model.actions:
        raise ModelError("'actions' needs a default 'transition' too", "actions")

    variables = states.variables if isinstance(states, JointStates) else {}
    for group, names in ("decisions", model.decisions), ("variables", variables):
        for name in names:
            if not _TOPIC_PART.fullmatch(name):
                problem = "becomes part of a topic name: use ASCII letters, digits and _"
                raise ModelError(f"{quote(name)} {problem}", group, name)
    has_timeouts = any(channel.timeout for channel in model.inputs.observed.values())
    for name, decision in model.decisions.items():
        if decision.when_stale is not None and not has_timeouts:
            problem = "'when_stale' needs a sensor or a signal with a 'timeout'"
            raise ModelError(problem, "decisions", name)
