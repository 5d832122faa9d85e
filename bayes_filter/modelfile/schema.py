"""The model file's keys. The loader checks files against this JSON Schema."""

from typing import Any

from bayes_filter.errors import quote, unknown
from bayes_filter.model.inputs import PER_STEP
from bayes_filter.modelfile.document import Entry
from bayes_filter.signals.fields import REDUCERS

FORMAT = 1
Schema = dict[str, Any]


def _of(types: str, description: str, **more: Any) -> Schema:
    return {"description": description, "type": types.split(), **more}


def _one_of(choices: Any, description: str) -> Schema:
    return {"description": description, "enum": list(choices)}


def _keys(description: str, properties: Schema, **more: Any) -> Schema:
    return _of("object", description, properties=properties, additionalProperties=False, **more)


_LABEL = "string number boolean"
_TABLE = "array object string"
_STATES = _of("array integer", "The states' names, or how many there are.", minItems=1, minimum=1)
_PRIOR = _of(_TABLE, "The belief before the first step. Uniform when absent.")
_TRANSITION = _of(_TABLE, "T: a row per state we come from; or identity; or a .npz file.")
_GIVEN = _of("array string", "The variables that the table is nested by, outermost first.")

_CHANNEL = {
    "topic": _of("string", "The topic to read, in the node's namespace.", minLength=1),
    "type": _of("string", "Its message type, such as std_msgs/msg/Bool."),
    "field": _of("string", "The path to the value, such as ranges[0]. Default: data."),
    "where": _of("object", "Keep only elements or messages whose fields have these values."),
    "reduce": _one_of(REDUCERS, "How several values in one message become one."),
    "empty": _of(_LABEL, "The reading when a message leaves no value."),
    "sector": _of("array", "A LaserScan's [from, to], in radians.", minItems=2, maxItems=2),
    "frame": _of("string", "The frame that a sector's angles are in, such as base_link."),
    "stamp": _one_of(["header", "arrival"], "What dates a message. Default: header."),
    "qos": _keys(
        "Overrules the automatic choice.",
        {
            "reliability": _one_of(["reliable", "best_effort"], "Whether to ask for resends."),
            "durability": _one_of(["volatile", "transient_local"], "Whether to get old messages."),
            "depth": _of("integer", "The queue's length.", minimum=1, maximum=1_000_000),
        },
    ),
    "values": _of("array integer", "The symbols, or how many there are.", minItems=1, minimum=1),
    "bins": _of("array", "Rising edges. An edge belongs to the bin above it."),
    "per_step": _one_of(PER_STEP, "How a step's readings combine."),
    "timeout": _of("number string", "Seconds of silence after which it is stale."),
    "column": _of(_LABEL, "Its column in a table. Default: its name."),
}
SOURCE_KEYS = ("type", "field", "where", "reduce", "empty", "sector", "frame", "stamp", "qos")

_SENSOR = {
    **_CHANNEL,
    "likelihood": _of(_TABLE, "O: a row per state, a column per value or bin."),
    "gaussian": _of("array object", "For each state, {mean, std}."),
    "text": _keys(
        "Word counts, for reading strings.",
        {
            "model": _one_of(["multinomial", "bernoulli"], "Default: multinomial."),
            "smoothing": _of("number string", "Added to every count. Default: 1."),
            "documents": _of("array object", "For bernoulli, each state's number of texts."),
            "counts": _of("array object", "For each state, {word: count}."),
        },
    ),
    "scores": _of("array string", "The state that each element of a vector speaks for."),
    "key": _of("string", "The field that names the state each score speaks for."),
    "weight": _of("number string", "An exponent on its likelihood. Default: 1."),
    "given": _GIVEN,
}

_DECISION = _keys(
    "A yes or no, with hysteresis.",
    {
        "states": _of(f"array object {_LABEL}", "The states whose total is watched."),
        "enter": _of("number string", "True once the total reaches this."),
        "exit": _of("number string", "False once it falls below this."),
        "follow_silence": _of("boolean", "Whether steps with no reading may change it."),
        "when_stale": _of("boolean", "Its value while any sensor is stale."),
    },
    required=["states", "enter", "exit"],
)

_VARIABLE = _keys(
    "A hidden variable.",
    {"states": _STATES, "prior": _PRIOR, "given": _GIVEN, "transition": _TRANSITION},
    required=["states"],
)

SCHEMA = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "title": "bayes_filter model",
    **_keys(
        "States, a prior and sensors; and for a filter, a transition.",
        {
            "format": _one_of([FORMAT], "The version of this file's format."),
            "states": _STATES,
            "variables": _of(
                "object", "In place of states.", additionalProperties=_VARIABLE, minProperties=1
            ),
            "prior": _PRIOR,
            "transition": _TRANSITION,
            "dwell": _of("array object", "In place of transition: mean seconds in each state."),
            "period": _of("number string", "Seconds that one application of T stands for."),
            "trigger": _of(_LABEL, "The sensor whose messages advance time."),
            "sensors": _of(
                "object", "The sensors, by name.", additionalProperties=_keys("A sensor.", _SENSOR)
            ),
            "actions": _keys(
                "Commands that choose the transition.",
                {**_CHANNEL, "transition": _of("array object", "A T for each value or bin.")},
            ),
            "decisions": _of("object", "The decisions, by name.", additionalProperties=_DECISION),
        },
    ),
}

_TYPE_WORDS = {"object": "a mapping", "array": "a list", "string": "text", "boolean": "true, false"}


def validate(root: Entry) -> None:
    """Check the keys and their types. What tables hold is left to the code that builds them."""
    from jsonschema import Draft7Validator

    errors = list(Draft7Validator(SCHEMA).iter_errors(root.plain(depth=4)))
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
        wanted = " or ".join(_TYPE_WORDS.get(name, f"a {name}") for name in error.validator_value)
        found = "nothing" if error.instance is None else quote(error.instance)
        raise entry.error(f"{place} must be {wanted.replace('a int', 'an int')}, not {found}")
    raise entry.error(f"{place}: {error.message[:200]}")
