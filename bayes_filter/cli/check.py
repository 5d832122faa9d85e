"""`check`: a model's errors, or a summary to judge it by."""

import argparse
import json
from collections.abc import Iterator
from importlib.util import find_spec

from bayes_filter import optional_dependencies
from bayes_filter.arrays import Floats
from bayes_filter.cli import arguments as shared
from bayes_filter.cli import output
from bayes_filter.entries import Entry
from bayes_filter.errors import listing
from bayes_filter.inference.numerics import entropy
from bayes_filter.model import properties
from bayes_filter.model.channels import Channel
from bayes_filter.model.inputs import Objects
from bayes_filter.model.model import Model
from bayes_filter.modelfile import loading
from bayes_filter.modelfile.schema import json_schema

_MOST_ROWS = 20


def add_commands(commands: shared.Commands) -> None:
    shared.add_model(shared.add_command(commands, "check", _check, "Check and sum up a model."))
    shared.add_command(commands, "schema", _schema, "Print the model file's JSON Schema.")


def _schema(_: argparse.Namespace) -> None:
    print(json.dumps(json_schema(), indent=2))


def _check(arguments: argparse.Namespace) -> None:
    root = loading.read(arguments.model)
    model = loading.build(root)
    fixed = properties.fixed_answers(model, model.decisions)
    notes = [*_check_fields(model, root), *fixed.values(), *properties.risks(model)]
    sensors = f"{len(model.sensors)} sensor{'s' * (len(model.sensors) != 1)}"
    print(f"{root.path}: OK, {len(model.states):,} states and {sensors}\n{_time(model)}")
    if model.objects:
        print(_objects(model, model.objects))
    if model.evidence_weight != 1 or model.forget:
        print(
            f"Filtering uses evidence_weight {model.evidence_weight:g} and forget {model.forget:g}."
        )
    settled = None if model.transition is None else properties.long_run(model)
    usual = model.prior if settled is None else settled
    for rows in _state_rows(model, settled), _signal_rows(model), _sensor_rows(model, usual):
        if len(rows) > 1:
            print("", *output.aligned(rows, str.ljust), sep="\n")
    for name, decision in model.decisions.items():
        states = listing((model.states[place] for place in decision.states[:5]), 4)
        rule = f"true at P({states}) >= {decision.enter:g}, false below {decision.exit:g}"
        over = {"any": ", for any object", "all": ", for all objects"}[decision.over]
        print(f"\n{name}: {rule}{over if model.objects else ''}")
    for note in notes:
        print(f"\nNote: {note}")


def _time(model: Model) -> str:
    if model.transition is None:
        return "It has no transition, so it is a classifier only."
    if model.period:
        return f"A step ends every {model.period:g} s."
    topic = model.inputs.trigger_topic()
    return f"A step ends with each message on {topic}." if topic else "A step is a table's row."


def _objects(model: Model, objects: Objects) -> str:
    scene = [name for name in model.inputs.channels if name not in model.inputs.of_objects]
    return (
        f"Each id has a filter, until it is unseen for {objects.expire:g} s. "
        f"There is room for {objects.most:,}."
    ) + f" These count for every object: {listing(scene)}." * bool(scene)


def _state_rows(model: Model, settled: Floats | None) -> list[list[str]]:
    shown = range(min(len(model.states), _MOST_ROWS))
    columns = {
        "state": [model.states[state] for state in shown],
        "prior": [f"{model.prior[state]:.3g}" for state in shown],
    }
    if settled is not None:
        columns["long run"] = [f"{settled[state]:.3g}" for state in shown]
    if model.transition is not None:
        unit = "s" if model.period else "steps"
        columns["mean dwell"] = [
            f"{(model.period or 1) / (1 - stay):.3g} {unit}" if stay < 1 else "for ever"
            for stay in model.transition.diagonal()[: len(shown)]
        ]
    more = [["…"] * len(columns)] * (len(model.states) > len(shown))
    return [list(columns), *map(list, zip(*columns.values(), strict=True)), *more]


def _origin(channel: Channel) -> str:
    if channel.source:
        each = f"{channel.source.each}[*]." if channel.source.each else ""
        return f"{channel.source.topic}: {each}{channel.source.path}"
    return f"= {channel.value}" if channel.value else "-"


def _signal_rows(model: Model) -> list[list[str]]:
    rows = [[name, _origin(signal), signal.per_step] for name, signal in model.signals.items()]
    return [["signal", "reads", "per step"], *rows]


def _sensor_rows(model: Model, belief: Floats) -> list[list[str]]:
    rows = [["sensor", "kind", "reads", "per step", "weight", "one reading tells"]]
    for name, sensor in model.sensors.items():
        bits = sensor.kind.information(belief)
        rows.append(
            [
                name,
                sensor.kind.name,
                _origin(sensor),
                sensor.per_step,
                f"{sensor.weight:g}",
                "-" if bits is None else f"{bits:.2f} of {entropy(belief):.2f} bits",
            ]
        )
    return rows


def _check_fields(model: Model, root: Entry) -> Iterator[str]:
    """Try each field path on its message type. Gives notes on those that cannot be tried."""
    for name, channel in model.inputs.channels.items():
        entry = loading.channel_entry(root, name)
        if channel.source and (note := _check_field(name, channel, entry)):
            yield note


def _check_field(name: str, channel: Channel, entry: Entry) -> str | None:
    if not find_spec("rosbags"):
        advice = optional_dependencies.needs("rosbags", "that")
        return f"{name}'s field is unchecked until the node starts: {advice}"
    from bayes_filter.offline.bags.message_types import describer, known_definitions

    assert channel.source
    if not (message_type := channel.source.type):
        return f"{name} has no 'type'. A bag supplies it, but the node needs it."
    with entry["type"].blame(f"{name}: "):
        definitions = known_definitions(message_type)
    if not definitions:
        return f"the message type {message_type} is unknown here, so {name}'s field is unchecked."
    with entry.follow(["field"]).blame(f"{name}: "):
        channel.reader(message_type, describer(definitions))
    return None
