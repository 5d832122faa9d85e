"""Load a model file for the node, and check that its topics can be read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node

from bayes_filter.entries import Entry
from bayes_filter.errors import ModelError, listing, quote
from bayes_filter.messages.frames import Mountings
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.model import Model
from bayes_filter.model.properties import risks
from bayes_filter.modelfile import loading
from bayes_filter.modelfile.loading import channel_entry
from bayes_filter.online.state_file import fingerprint
from bayes_filter.ros.common.messages import describe, message_class
from bayes_filter.ros.common.transforms import transform_type


@dataclass
class TopicSpec:
    """How to read one topic. The fields are the model file's keys of the same names."""

    name: str
    type: str
    stamp: str
    qos: dict[str, Any]
    readers: list[tuple[str, Callable[[Any], Any]]]  # each channel, and what gives its value
    warnings: list[tuple[str, str, str]]  # that the readers have left: channel, kind and text

    def warn(self, channel: str, kind: str, text: str) -> None:
        self.warnings.append((channel, kind, text))


class LoadedModel(NamedTuple):
    model: Model
    topics: list[TopicSpec]
    is_stepped: bool  # otherwise only ~/classify is served
    summary: str  # for the log
    fingerprint: str = ""  # of its states
    mountings: Mountings | None = None  # if any sensor has a `sector`, a `box` or a `frame`
    risks: Sequence[str] = ()  # what `check` would warn of


def load_model(node: Node, path: str) -> LoadedModel:
    if not path:
        raise ModelError(
            "no model: set the 'model' parameter to a model file. In a parameter file, the "
            f"node's name must be {node.get_fully_qualified_name()} or /**"
        )
    with loading.opened(path) as root:
        return _loaded(node, root)


def _loaded(node: Node, root: Entry) -> LoadedModel:
    model = loading.build(root)
    sources = [channel.source for channel in model.inputs.channels.values() if channel.source]
    mountings = Mountings() if any(source.uses_mountings for source in sources) else None
    if model.transition is not None:
        topics = _plan_topics(node, model.inputs, root, mountings)
    elif not (topics := _classifier_topics(node, model.inputs, root, mountings)):
        return LoadedModel(
            model, [], False, "the model has no transition, so only ~/classify is served"
        )
    names = ", ".join(node.resolve_topic_name(topic.name) for topic in topics)
    reading = names or "nothing, as no sensor of the model has a topic"
    summary = f"{len(model.states):,} states, reading {reading}"
    return LoadedModel(model, topics, True, summary, fingerprint(model), mountings, [*risks(model)])


def load_classifier(path: str) -> Model | None:
    return loading.load(path) if path else None


def _classifier_topics(
    node: Node, inputs: Inputs, root: Entry, mountings: Mountings | None
) -> list[TopicSpec]:
    """A classifier whose topics cannot be read still starts, since it can serve ~/classify."""
    try:
        inputs.trigger_topic()
        topics = _plan_topics(node, inputs, root, mountings)
    except ModelError as error:
        node.get_logger().warning(f"not subscribing to the model's topics: {error}")
        return []
    if topics and (left_out := [n for n in inputs.sensors if n in inputs.values.with_past]):
        node.get_logger().warning(
            f"a model with no transition has no past, so it leaves out: {listing(left_out)}"
        )
    return topics


def _plan_topics(
    node: Node, inputs: Inputs, root: Entry, mountings: Mountings | None
) -> list[TopicSpec]:
    """Find all that could be wrong with the model's topics, before anything is changed."""
    topics: dict[str, TopicSpec] = {}
    for name, channel in inputs.channels.items():
        if not (source := channel.source):
            continue
        entry, subject = channel_entry(root, name), f"sensor {quote(name)}: "
        with entry.follow(["type"]).blame(subject):
            if not source.type:
                raise ModelError("the node needs its 'type', such as std_msgs/msg/Bool")
            message_class(source.type)
            topic = TopicSpec(source.topic, source.type, source.stamp, {}, [], [])
            topic = topics.setdefault(source.topic, topic)
            if topic.type != source.type:
                raise ModelError(f"another sensor reads {topic.name} as a {topic.type}")
        with entry.follow(["field"]).blame(subject):
            warn = partial(topic.warn, name)
            read = channel.reader(source.type, describe, mountings=mountings, warn=warn)
            topic.readers.append((name, read))
        if source.frame and not transform_type():
            problem = "'frame' needs /tf_static, but tf2_msgs is not installed, or not sourced"
            raise entry["frame"].error(subject + problem)
        try:
            node.resolve_topic_name(source.topic)
        except (RuntimeError, ValueError, InvalidTopicNameException):
            raise entry["topic"].error(f"{quote(source.topic)} is not a valid topic name") from None
        if any(topic.qos.setdefault(key, value) != value for key, value in source.qos.items()):
            raise entry["qos"].error(f"another sensor asks for other QoS on {topic.name}")
    return list(topics.values())
