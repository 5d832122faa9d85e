"""Each decision's `enter` and `exit`, as parameters of the node."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayes_filter.errors import DataError, ModelError, quote
from bayes_filter.model.spec import Decision
from bayes_filter.ros.common import parameters

_KEYS = {
    "enter": "The decision turns true once its states' total reaches this.",
    "exit": "The decision turns false once its states' total falls below this.",
}


def declare(node: Any, decisions: Mapping[str, Decision], *, afresh: bool) -> dict[str, Any]:
    """Declare `decisions.NAME.enter` and `.exit`, and give their values.

    `afresh` takes the model's values, whatever the node was started with.
    """
    if afresh:
        undeclare(node)
    values = {}
    for name, decision in decisions.items():
        for key, about in _KEYS.items():
            parameter, default = f"decisions.{name}.{key}", getattr(decision, key)
            values[parameter] = parameters.declare(node, parameter, default, about, afresh=afresh)
    return values


def undeclare(node: Any) -> None:
    for name in node.get_parameters_by_prefix("decisions"):
        node.undeclare_parameter(f"decisions.{name}")


def set_last(set_parameters: Any, request: Any, response: Any) -> Any:
    """Serve a request that sets parameters one by one, as `ros2 param load` does.

    Its thresholds are set again at the end, for two reasons. A `model` later in the request
    replaces them with its own. And a new `enter` is refused while the old `exit` is above it.
    """
    response = set_parameters(request, response)
    given = request.parameters
    places = [place for place, each in enumerate(given) if each.name.startswith("decisions.")]
    if places and len(given) > 1 and hasattr(response, "results"):  # an atomic one has one result
        again = type(request)(parameters=[given[place] for place in places])
        set_parameters(again, type(response)())  # twice, as `enter` may need `exit` set first
        results = set_parameters(again, type(response)()).results
        for place, result in zip(places, results, strict=True):
            response.results[place] = result
    return response


def tuned(decisions: Mapping[str, Decision], values: Mapping[str, Any]) -> dict[str, Decision]:
    """The decisions, with the thresholds that are among these parameter values."""
    result = {}
    for name, decision in decisions.items():
        own = {key: values.get(f"decisions.{name}.{key}", getattr(decision, key)) for key in _KEYS}
        try:
            if any(type(value) not in (int, float) for value in own.values()):
                raise ModelError(f"thresholds are numbers, not {quote(own)}")
            result[name] = replace(decision, **own)
        except ModelError as error:
            raise DataError(f"decisions.{name}: {error}") from None
    return result
