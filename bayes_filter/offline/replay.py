"""A model and a recording's readings -> beliefs and decisions."""

from collections.abc import Callable

from bayes_filter.arrays import Bools, Floats
from bayes_filter.model.decisions import decide
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Readings
from bayes_filter.offline.steps import with_silent_steps


def replay(
    model: Model, readings: Readings, run: Callable[[Readings], Floats] | None = None
) -> tuple[Floats, dict[str, Bools]]:
    """The beliefs (steps × states) and each decision's answers, in the steps that are shown.

    `run` gives the beliefs. By default it is the filter, so the answers are the node's.
    """
    run = run or model.filter
    if not model.decisions:
        return run(readings), {}
    if model.inputs.period and any(each.follow_silence for each in model.decisions.values()):
        readings = with_silent_steps(readings, model.inputs.period)
    readings = model.screened(model.readings(readings))
    beliefs = run(readings.showing_all())  # a decision may turn in a step that is not shown
    return readings.where_shown(beliefs), decide(model, readings, beliefs)
