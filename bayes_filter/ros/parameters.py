"""The node's parameters: what each may be, and those that a model's decisions bring."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor

from bayes_filter.errors import DataError, ModelError, quote
from bayes_filter.model.model import Decision
from bayes_filter.stamps import MAX_DELAY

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


def declare(node: Any, name: str, default: Any, description: str, **options: Any) -> Any:
    """Its value. The type is left open, so that `max_delay:=5` need not be written 5.0."""
    if not node.has_parameter(name):
        descriptor = ParameterDescriptor(description=description, dynamic_typing=True)
        node.declare_parameter(name, default, descriptor, **options)
    return node.get_parameter(name).value


def check(name: str, value: Any) -> None:
    if name == "max_delay":
        if type(value) not in (int, float) or not 0 <= value <= 1e9:
            raise DataError(f"max_delay must be from 0 to 1e9 seconds, not {quote(value)}")
    elif name in PARAMETERS and not isinstance(value, kind := type(PARAMETERS[name][0])):
        raise DataError(f"the parameter {name!r} must be a {kind.__name__}, not {quote(value)}")


def declare_thresholds(
    node: Any, decisions: Mapping[str, Decision], *, afresh: bool
) -> dict[str, Any]:
    """Declare `decisions.NAME.enter` and `.exit`, and give their values.

    `afresh` takes the model's values, whatever the node was started with.
    """
    if afresh:
        forget_thresholds(node)
    return {
        parameter: declare(node, parameter, getattr(decision, key), about, ignore_override=afresh)
        for name, decision in decisions.items()
        for key, about in _THRESHOLDS.items()
        for parameter in [f"decisions.{name}.{key}"]
    }


def forget_thresholds(node: Any) -> None:
    for name in node.get_parameters_by_prefix("decisions"):
        node.undeclare_parameter(f"decisions.{name}")


def set_with_thresholds_last(set_parameters: Any, request: Any, response: Any) -> Any:
    """Serve a request that sets parameters one by one, as `ros2 param load` does.

    Its thresholds are set again at the end. A `model` after them has put its own in their
    place, and an `enter` may have been refused for an `exit` that has since changed.
    """
    response = set_parameters(request, response)
    given = request.parameters
    places = [place for place, each in enumerate(given) if each.name.startswith("decisions.")]
    if places and len(given) > 1 and hasattr(response, "results"):  # an atomic one has one result
        again = type(request)(parameters=[given[place] for place in places])
        set_parameters(again, type(response)())  # the model's `exit` may refuse an `enter` too
        results = set_parameters(again, type(response)()).results
        for place, result in zip(places, results, strict=True):
            response.results[place] = result
    return response


def tuned(decisions: Mapping[str, Decision], values: Mapping[str, Any]) -> dict[str, Decision]:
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
