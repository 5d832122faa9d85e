"""The node's services. A bad request gets a reason, and changes nothing."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from rclpy.node import Node
from rclpy.service import Service
from std_srvs.srv import Trigger

from bayes_filter.arrays import Floats
from bayes_filter.errors import BayesFilterError, DataError
from bayes_filter.inference.belief import Belief
from bayes_filter.model.model import Model, by_sensor
from bayes_filter.online import estimates
from bayes_filter.online.tracker import Tracker
from bayes_filter.probabilities import distribution
from bayes_filter.ros import compat
from bayes_filter.ros.common.worker import Worker
from bayes_filter.ros.filter.messages import BeliefMessage, doubles, listed
from bayes_filter.ros.filter.running import RunningFilter
from bayes_filter.srv import Classify, Estimate, SetBelief

MAX_DEFERRED = 8  # requests under way at once

_QUICK = 200_000  # a request of about this cost is classified in a few milliseconds


class Deferred(NamedTuple):
    """What a service's callback returns in place of its response, to leave work to the worker."""

    work: Callable[[], Any]
    finish: Callable[[Future[Any]], Any]  # runs on the node's thread, and gives the response


def allow_deferring(service: Service, worker: Worker) -> None:
    def respond(result: Any, send: Callable[[Any], None]) -> None:
        if not isinstance(result, Deferred):
            send(result)
        elif worker.unfinished < MAX_DEFERRED:
            worker.add("request", result.work, lambda done: send(result.finish(done)), MAX_DEFERRED)
        else:
            refusal: Future[Any] = Future()
            refusal.set_exception(DataError(f"busy with {MAX_DEFERRED} other requests; ask again"))
            send(result.finish(refusal))

    compat.intercept_responses(service, respond)


# Takes a request, and fills in the response now or later. It refuses by raising.
Handler = Callable[[Any, Any], Deferred | None]


class Services:
    """The two functions give what is in use now, or raise `BayesFilterError` to say why not."""

    def __init__(
        self, running: Callable[[], RunningFilter], classifier: Callable[[], Model]
    ) -> None:
        self._running, self._classifier = running, classifier

    def offer(self, node: Node, worker: Worker) -> None:
        handlers: list[tuple[type, str, Handler]] = [
            (Classify, "classify", self._classify),
            (Estimate, "predict", partial(self._estimate, estimates.prediction)),
            (Estimate, "smooth", partial(self._estimate, estimates.smoothing)),
            (SetBelief, "set_belief", self._set_belief),
            (Trigger, "reset", self._reset),
        ]
        for service_type, name, handler in handlers:
            service = node.create_service(service_type, f"~/{name}", partial(_serve, handler))
            allow_deferring(service, worker)

    def _classify(self, request: Classify.Request, response: Classify.Response) -> Deferred | None:
        model, features = self._classifier(), request.features or request.values
        if bool(request.features) == bool(request.values):
            raise DataError("give either 'features' or 'values', and not both")
        work = partial(_fill_classification, model, request, response)
        cost = (len(model.states) + 100) * len(features) + 10 * sum(map(len, request.values))
        if cost > _QUICK:
            return Deferred(work, Future.result)
        work()
        return None

    def _estimate(
        self,
        plan: Callable[[Tracker, int], estimates.Work],
        request: Estimate.Request,
        response: Estimate.Response,
    ) -> Deferred:
        running = self._with_one_belief()
        message = BeliefMessage(running.tracker.model.states, running.outputs.frame_id)

        def fill(estimate: Future[tuple[int, Floats]]) -> None:
            time, probabilities = estimate.result()
            response.belief = message.fill(probabilities, time)

        return Deferred(plan(running.tracker, request.steps), fill)

    def _set_belief(self, request: SetBelief.Request, _: SetBelief.Response) -> Deferred:
        states = self._with_one_belief().tracker.model.states

        def read() -> Belief:
            given = np.array(request.probabilities)
            if request.states:
                places = [states.place(name) for name in request.states]
                if not len(places) == len(set(places)) == len(given):
                    raise DataError("name each state once, and give as many probabilities as names")
                given = np.bincount(places, given, len(states))
            return Belief(distribution(given, len(states), "belief"))

        def replace(outcome: Future[Belief]) -> None:
            belief, running = outcome.result(), self._with_one_belief()
            if running.tracker.model.states is not states:
                raise DataError("the model was replaced while the request was read; ask again")
            running.tracker.set_belief(belief)
            running.outputs.publish_current()

        return Deferred(read, replace)

    def _with_one_belief(self) -> RunningFilter:
        if (running := self._running()).tracker.model.objects:
            raise DataError(
                "this service is for one belief, but the model has one for each object; "
                "they are on ~/objects, and ~/reset drops them all"
            )
        return running

    def _reset(self, *_: object) -> None:
        running = self._running()
        running.tracker.reset()
        running.outputs.publish_current()


def _serve(handler: Handler, request: Any, response: Any) -> Any:
    """Give the response, with `success` or the reason for a refusal, or defer it."""

    def attempt(act: Callable[[], Deferred | None]) -> Any:
        try:
            deferred = act()
        except BayesFilterError as error:
            response.message = str(error)
            return response
        if deferred:
            return Deferred(deferred.work, lambda done: attempt(lambda: deferred.finish(done)))
        response.success = True
        return response

    return attempt(lambda: handler(request, response))


def _fill_classification(
    model: Model, request: Classify.Request, response: Classify.Response
) -> None:
    values = by_sensor(model, request.features or request.values, request.names)
    belief, problems = model.observe(model.start, values)
    best = int(belief.probabilities.argmax())
    response.most_likely = model.states[best]
    response.confidence = float(belief.probabilities[best])
    response.states, response.probabilities = listed(model.states), doubles(belief.probabilities)
    response.ignored = list(problems)
    response.message = "; ".join(f"{name}: {problem}" for name, problem in problems.items())
