"""The model file's keys. The loader checks files against this JSON Schema."""

from typing import Any

from bayes_filter.entries import Entry, Schema, choice, section, setting
from bayes_filter.errors import quote, unknown
from bayes_filter.messages.source import AXES, IMAGE_AXES, REDUCERS
from bayes_filter.model.channels import PER_STEP
from bayes_filter.model.spec import OVER
from bayes_filter.sensors import Binned, Categorical
from bayes_filter.sensors.registry import kind_schemas

FORMAT = 1

_LABEL = "string number boolean"
_TABLE = "array object string"
_STATES = setting(
    "array integer", "The states' names, or how many there are.", minItems=1, minimum=1
)
_PRIOR = setting(_TABLE, "The belief before the first step. Uniform when absent.")
_TRANSITION = setting(_TABLE, "T: a row per state we come from; or identity; or a .npz file.")
_GIVEN = setting("array string", "The variables that the table is nested by, outermost first.")

SOURCE_KEYS = {  # those that go with a topic
    "type": setting("string", "Its message type, such as std_msgs/msg/Bool."),
    "field": setting("string", "A path such as ranges[0], or an expression. Default: data."),
    "where": setting("object", "Keep only elements or messages whose fields have these values."),
    "reduce": choice(REDUCERS, "How several values in one message become one."),
    "empty": setting(_LABEL, "The reading when a message leaves no value."),
    "sector": setting("array", "A LaserScan's [from, to], in radians.", minItems=2, maxItems=2),
    "box": section(
        "Keep a cloud's or a scan's points in here. With no field, count them.",
        dict.fromkeys(AXES, setting("array", "[from, to], in metres.")),
        minProperties=1,
    ),
    "frame": setting("string", "The frame of a sector, a box and points, such as base_link."),
    "roi": section(
        "Keep an image's pixels in here.",
        dict.fromkeys(IMAGE_AXES, setting("array", "[start, stop], as in a Python slice.")),
        minProperties=1,
    ),
    "each": setting("string", "The array that has an element for each tracked object."),
    "id": setting("string", "The field that names the object, within an element."),
    "stamp": choice(["header", "arrival"], "What dates a message. Default: header."),
    "qos": section(
        "Overrules the automatic choice.",
        {
            "reliability": choice(["reliable", "best_effort"], "Whether to ask for resends."),
            "durability": choice(["volatile", "transient_local"], "Whether to get old messages."),
            "depth": setting("integer", "The queue's length.", minimum=1, maximum=1_000_000),
        },
    ),
}

_CHANNEL = {
    "topic": setting("string", "The topic to read, in the node's namespace.", minLength=1),
    **SOURCE_KEYS,
    "per_step": choice(PER_STEP, "How a step's readings combine."),
    "timeout": setting("number string", "Seconds of silence after which it is stale."),
    "column": setting(_LABEL, "Its column in a table. Default: its name."),
}

_SIGNAL = {
    **_CHANNEL,
    "value": setting("string number", "In place of a topic: an expression over other readings."),
}

_SENSOR = {
    **_SIGNAL,
    "weight": setting("number string", "An exponent on its likelihood. Default: 1."),
    "given": _GIVEN,
}

_DECISION = section(
    "A yes or no, with hysteresis.",
    {
        "states": setting(f"array object {_LABEL}", "The states whose total is watched."),
        "enter": setting("number string", "True once the total reaches this."),
        "exit": setting("number string", "False once it falls below this."),
        "follow_silence": setting("boolean", "Whether steps with no reading may change it."),
        "when_stale": setting("boolean", "Its value while any sensor is stale."),
        "over": choice(OVER, "For how many objects it has to be true. Default: any."),
    },
    required=["states", "enter", "exit"],
)

_OBJECTS = section(
    "A filter for each id.",
    {
        "expire": setting("number string", "Seconds unseen after which an object is dropped."),
        "most": setting("integer", "How many may be followed at once. Default: 1000."),
        "column": setting(_LABEL, "The ids' column in a table. Default: id."),
    },
    required=["expire"],
)

_VARIABLE = section(
    "A hidden variable.",
    {"states": _STATES, "prior": _PRIOR, "given": _GIVEN, "transition": _TRANSITION},
    required=["states"],
)

_ACTIONS = section(
    "Commands that choose the transition.",
    {
        **_CHANNEL,
        "values": Categorical.schema["values"],
        "bins": Binned.schema["bins"],
        "transition": setting("array object", "A T for each value or bin."),
    },
)


def json_schema() -> Schema:
    """With the keys of every kind that is registered."""
    may_be_bare = {"type": ["object", "null"]}  # a name alone, with no keys under it
    signal = section("A signal.", _SIGNAL) | may_be_bare
    sensor = section("A sensor.", _SENSOR | kind_schemas()) | may_be_bare
    keys = {
        "format": choice([FORMAT], "The version of this file's format."),
        "states": _STATES,
        "variables": setting(
            "object", "In place of states.", additionalProperties=_VARIABLE, minProperties=1
        ),
        "prior": _PRIOR,
        "transition": _TRANSITION,
        "dwell": setting("array object", "In place of transition: mean seconds in each state."),
        "period": setting("number string", "Seconds that one application of T stands for."),
        "trigger": setting(_LABEL, "The sensor whose messages advance time."),
        "evidence_weight": setting(
            "number string", "An exponent on each step's evidence, when filtering. Default: 1."
        ),
        "forget": setting(
            "number string", "The share of the belief that returns to the prior. Default: 0."
        ),
        "objects": _OBJECTS,
        "signals": setting(
            "object",
            "Numbers for the sensors' values to use, by name.",
            additionalProperties=signal,
        ),
        "sensors": setting("object", "The sensors, by name.", additionalProperties=sensor),
        "actions": _ACTIONS,
        "decisions": setting("object", "The decisions, by name.", additionalProperties=_DECISION),
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "bayes_filter model",
        **section("States, a prior and sensors; and for a filter, a transition.", keys),
    }


_TYPE_WORDS = {
    "object": "a mapping",
    "array": "a list",
    "string": "text",
    "number": "a number",
    "integer": "an integer",
    "boolean": "true or false",
}


def validate(root: Entry) -> None:
    """Check the keys and their types. What tables hold is left to the code that builds them."""
    from jsonschema import Draft7Validator

    def is_quoted_text(error: Any) -> bool:
        wants_text = error.validator == "type" and "string" in error.validator_value
        return wants_text and root.follow(error.path).quoted

    found = Draft7Validator(json_schema()).iter_errors(_as_json(root))
    errors = [error for error in found if not is_quoted_text(error)]  # such as "null"
    if not errors:
        return
    # A newer format explains all else, and a misspelt key explains a missing one.
    error = min(errors, key=lambda e: (list(e.path) != ["format"], e.validator == "required"))
    entry, place = root.follow(error.path), ".".join(map(str, error.path)) or "the model"
    if error.validator == "additionalProperties":
        known = error.schema["properties"]
        key = next(key for key in error.instance if key not in known)
        raise entry[key].error(f"in {place}, {unknown('key', key, known)}")
    if error.validator == "enum":
        raise entry.error(unknown(place, error.instance, map(str, error.validator_value)))
    if error.validator == "type":
        wanted = " or ".join(_TYPE_WORDS[name] for name in error.validator_value if name != "null")
        given = "nothing" if error.instance is None else quote(error.instance)
        raise entry.error(f"{place} must be {wanted}, not {given}")
    raise entry.error(f"{place}: {error.message[:200]}")


def _as_json(root: Entry) -> Any:
    """The file as JSON would hold it, but no deeper than the schema looks."""
    if not isinstance(root.content, dict):
        return root.plain(depth=1)
    tables = "prior", "transition", "dwell"
    return {key: each.plain(depth=0 if key in tables else 3) for key, each in root.mapping.items()}
