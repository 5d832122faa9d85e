"""The node's services. A bad request gets a reason, and changes nothing."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from std_srvs.srv import Trigger

from bayes_filter.errors import BayesFilterError, DataError
from bayes_filter.model.features import by_sensor
from bayes_filter.probabilities import distribution
from bayes_filter.ros.messages import BeliefMessage, doubles, listed
from bayes_filter.srv import Classify, Estimate, SetBelief

if TYPE_CHECKING:
    from bayes_filter.ros.node import BayesFilterNode


def offer_services(node: BayesFilterNode) -> None:
    for service_type, name, handler in [
        (Classify, "classify", _classify),
        (Estimate, "predict", _predict),
        (Estimate, "smooth", _smooth),
        (SetBelief, "set_belief", _set_belief),
        (Trigger, "reset", _reset),
    ]:
        node.create_service(service_type, f"~/{name}", partial(_answer, handler, node))


def _answer(
    handler: Callable[..., None], node: BayesFilterNode, request: Any, response: Any
) -> Any:
    try:
        handler(node, request, response)
        response.success = True
    except BayesFilterError as error:
        response.message = str(error)
    return response


def _classify(node: BayesFilterNode, request: Any, response: Any) -> None:
    model = node.classifier
    if bool(request.features) == bool(request.values):
        raise DataError("give either 'features' or 'values', and not both")
    values = by_sensor(model, request.features or request.values, request.names)
    belief, problems = model.observe(model.start, values)
    best = int(belief.probabilities.argmax())
    response.most_likely, response.confidence = (
        model.states[best],
        float(belief.probabilities[best]),
    )
    response.states, response.probabilities = listed(model.states), doubles(belief.probabilities)
    response.ignored = list(problems)
    response.message = "; ".join(f"{name}: {problem}" for name, problem in problems.items())


def _predict(node: BayesFilterNode, request: Any, response: Any) -> None:
    tracker = node.tracker
    probabilities = tracker.predict(request.steps)
    time = tracker.stamp + request.steps * (tracker.model.inputs.period or 0)
    response.belief = BeliefMessage(tracker.model.states, node.frame_id).fill(probabilities, time)


def _smooth(node: BayesFilterNode, request: Any, response: Any) -> None:
    tracker = node.tracker
    end, probabilities = tracker.window.smooth(request.steps)
    message = BeliefMessage(tracker.model.states, node.frame_id)
    response.belief = message.fill(probabilities, max(end, 0))


def _set_belief(node: BayesFilterNode, request: Any, _: Any) -> None:
    states, given = node.tracker.model.states, np.array(request.probabilities)
    if request.states:
        places = [states.place(name) for name in request.states]
        if not len(places) == len(set(places)) == len(given):
            raise DataError("name each state once, and give as many probabilities as names")
        given = np.bincount(places, given, len(states))
    node.tracker.set_belief(distribution(given, len(states), "belief"))
    node.announce()


def _reset(node: BayesFilterNode, *_: Any) -> None:
    node.tracker.reset()
    node.announce()
