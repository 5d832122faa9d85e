"""The filter node's parameters: its own, and each decision's `enter` and `exit`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from rclpy.node import Node

from bayes_filter.errors import DataError, ModelError, quote
from bayes_filter.model.spec import Decision
from bayes_filter.model.stamps import MAX_DELAY
from bayes_filter.ros.common.parameters import check_type, declare

PARAMETERS: dict[str, tuple[Any, str]] = {
    "model": ("", "The model file: a path or a package:// URL. Set it to swap the model."),
    "classifier": ("", "Another model for ~/classify. Default: the same."),
    "autostart": (True, "Whether to configure and activate at once."),
    "max_delay": (MAX_DELAY, "Seconds by which a reading may be late or early."),
    "frame_id": ("", "The frame_id of the published headers."),
    "state_file": ("", "A file in which to keep the belief, to go on from after a restart."),
}

_THRESHOLDS = {
    "enter": "The decision turns true once its states' total reaches this.",
    "exit": "The decision turns false once its states' total falls below this.",
}


def check(name: str, value: Any) -> None:
    """Raise `DataError` if one of `PARAMETERS` cannot have this value."""
    if name in PARAMETERS:
        check_type(name, value, PARAMETERS[name][0])
    if name == "max_delay" and not 0 <= value <= 1e9:
        raise DataError(f"max_delay must be from 0 to 1e9 seconds, not {quote(value)}")


def declare_thresholds(
    node: Node, decisions: Mapping[str, Decision], *, afresh: bool
) -> dict[str, Any]:
    """Declare `decisions.NAME.enter` and `.exit`, and give their values.

    `afresh` takes the model's values, whatever the node was started with.
    """
    if afresh:
        undeclare_thresholds(node)
    values = {}
    for name, decision in decisions.items():
        for key, about in _THRESHOLDS.items():
            parameter, default = f"decisions.{name}.{key}", getattr(decision, key)
            values[parameter] = declare(node, parameter, default, about, afresh=afresh)
    return values


def undeclare_thresholds(node: Node) -> None:
    for name in node.get_parameters_by_prefix("decisions"):
        node.undeclare_parameter(f"decisions.{name}")


def set_thresholds_last(
    set_parameters: Callable[[Any, Any], Any], request: Any, response: Any
) -> Any:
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


def with_thresholds(
    decisions: Mapping[str, Decision], values: Mapping[str, Any]
) -> dict[str, Decision]:
    """The decisions, with the thresholds that are among these parameter values."""
    result = {}
    for name, decision in decisions.items():
        own = {
            key: values.get(f"decisions.{name}.{key}", getattr(decision, key))
            for key in _THRESHOLDS
        }
        try:
            if any(type(value) not in (int, float) for value in own.values()):
                raise ModelError(f"thresholds are numbers, not {quote(own)}")
            result[name] = replace(decision, **own)
        except ModelError as error:
            raise DataError(f"decisions.{name}: {error}") from None
    return result
