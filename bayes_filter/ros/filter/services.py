"""The node's services. A bad request gets a reason, and changes nothing."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from std_srvs.srv import Trigger

from bayes_filter.arrays import Floats
from bayes_filter.errors import BayesFilterError, DataError
from bayes_filter.inference.belief import Belief
from bayes_filter.model.model import Model, by_sensor
from bayes_filter.online import estimates
from bayes_filter.online.tracker import Tracker
from bayes_filter.probabilities import distribution
from bayes_filter.ros.common.worker import Errand, Errands
from bayes_filter.ros.filter.outputs import Beliefs, doubles, listed
from bayes_filter.srv import Classify, Estimate, SetBelief

if TYPE_CHECKING:
    from bayes_filter.ros.filter.node import BayesFilterNode

_QUICK = 200_000  # a request of about this cost is classified in a few milliseconds

Slow = tuple[Callable[[], Any], Callable[[Any], None]]  # work for another thread, and what follows


def offer_services(node: BayesFilterNode, errands: Errands) -> None:
    offered: list[tuple[Any, str, Callable[..., Slow | None]]] = [
        (Classify, "classify", _classify),
        (Estimate, "predict", partial(_estimate, estimates.prediction)),
        (Estimate, "smooth", partial(_estimate, estimates.smoothing)),
        (SetBelief, "set_belief", _set_belief),
        (Trigger, "reset", _reset),
    ]
    for service_type, name, handler in offered:
        errands.allow(
            node.create_service(service_type, f"~/{name}", partial(_serve, handler, node))
        )


def _serve(
    handler: Callable[..., Slow | None], node: BayesFilterNode, request: Any, response: Any
) -> Any:
    """Give the response, or an errand that leads to it."""

    def answer(act: Callable[[], Slow | None]) -> Any:
        try:
            slow = act()
        except BayesFilterError as error:
            response.message = str(error)
            return response
        if not slow:
            response.success = True
            return response
        work, then = slow
        return Errand(work, lambda outcome: answer(lambda: then(outcome.result())))

    return answer(lambda: handler(node, request, response))


def _classify(node: BayesFilterNode, request: Any, response: Any) -> Slow | None:
    model, features = node.classifier, request.features or request.values
    if bool(request.features) == bool(request.values):
        raise DataError("give either 'features' or 'values', and not both")
    work = partial(_fill_classification, model, request, response)
    cost = (len(model.states) + 100) * len(features) + 10 * sum(map(len, request.values))
    if cost > _QUICK:
        return work, lambda _: None
    work()
    return None


def _fill_classification(model: Model, request: Any, response: Any) -> None:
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


def _estimate(
    plan: Callable[[Tracker, int], estimates.Work],
    node: BayesFilterNode,
    request: Any,
    response: Any,
) -> Slow:
    work, states = plan(node.tracker, request.steps), node.tracker.model.states

    def fill(estimate: tuple[int, Floats]) -> None:
        response.belief = Beliefs(states, node.frame_id).message(estimate[1], estimate[0])

    return work, fill


def _set_belief(node: BayesFilterNode, request: Any, _: Any) -> Slow:
    states = node.tracker.model.states

    def read() -> Belief:
        given = np.array(request.probabilities)
        if request.states:
            places = [states.place(name) for name in request.states]
            if not len(places) == len(set(places)) == len(given):
                raise DataError("name each state once, and give as many probabilities as names")
            given = np.bincount(places, given, len(states))
        return Belief(distribution(given, len(states), "belief"))

    def take(belief: Belief) -> None:
        if node.tracker.model.states is not states:
            raise DataError("the model was replaced while the request was read; ask again")
        node.tracker.set_belief(belief)
        node.announce()

    return read, take


def _reset(node: BayesFilterNode, *_: Any) -> None:
    node.tracker.reset()
    node.announce()
