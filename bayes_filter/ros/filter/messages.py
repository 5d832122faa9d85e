"""Beliefs as messages."""

import struct
from array import array
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np
from rclpy.serialization import serialize_message
from std_msgs.msg import Header

from bayes_filter.arrays import Floats
from bayes_filter.inference.numerics import entropy
from bayes_filter.model.channels import SECOND
from bayes_filter.model.model import Model
from bayes_filter.msg import Belief, ObjectBelief, Objects
from bayes_filter.names import Names
from bayes_filter.online.step import Population
from bayes_filter.online.tracker import Tracker
from bayes_filter.ros.common.messages import message_class

MAX_NAMED_STATES = 1000

_LATEST = (1 << 31) * SECOND - 1  # that a stamp can hold
_STAMP, _DOUBLE = struct.Struct("=iI"), struct.Struct("=d")
_MARK = -np.pi  # a placeholder, whose bytes are easy to find in a serialized message
_DETECTION_ARRAYS = ("vision_msgs/msg/Detection2DArray", "vision_msgs/msg/Detection3DArray")


def doubles(values: Floats) -> "array[float]":
    """As rclpy holds a float64[], which it then need not check element by element."""
    return array("d", values.tobytes())


def listed(states: Names) -> list[str]:
    return list(states) if len(states) <= MAX_NAMED_STATES else []


def set_stamp(header: Header, time: int) -> None:
    header.stamp.sec, header.stamp.nanosec = divmod(min(time, _LATEST), SECOND)


class BeliefMessage:
    """Makes the `Belief` messages over some states. `time` is in nanoseconds."""

    def __init__(self, states: Names, frame_id: str) -> None:
        self._states, self._listed, self._frame_id = states, listed(states), frame_id
        self._template = lru_cache(MAX_NAMED_STATES)(self._cut)

    def fill(self, probabilities: Floats, time: int) -> Belief:
        best = int(probabilities.argmax())
        return self._message(probabilities, best, entropy(probabilities), time)

    def serialized(self, probabilities: Floats, time: int) -> bytes:
        """The same, ready to publish.

        Filling in and converting a message takes over a tenth of all the time spent on a scan. So
        ROS serializes one for each most likely state, and a step only puts its numbers in.
        """
        opening, names, most_likely, ending = self._template(int(probabilities.argmax()))
        stamp = _STAMP.pack(*divmod(min(time, _LATEST), SECOND))
        bits = _DOUBLE.pack(entropy(probabilities))
        return b"".join((opening, stamp, names, probabilities.tobytes(), most_likely, bits, ending))

    def _message(self, probabilities: Floats, best: int, bits: float, time: int) -> Belief:
        message = Belief(states=self._listed, most_likely=self._states[best], entropy=bits)
        message.probabilities = doubles(probabilities)
        message.header.frame_id = self._frame_id
        set_stamp(message.header, time)
        return message

    def _cut(self, best: int) -> tuple[bytes, bytes, bytes, bytes]:
        """The bytes around the stamp, the probabilities and the entropy."""
        marks = np.full(len(self._states), _MARK)
        whole = serialize_message(self._message(marks, best, _MARK, _LATEST))
        opening, _, rest = whole.partition(_STAMP.pack(*divmod(_LATEST, SECOND)))
        names, _, rest = rest.partition(marks.tobytes())
        most_likely, _, ending = rest.rpartition(_DOUBLE.pack(_MARK))
        return opening, names, most_likely, ending


class ObjectsMessage:
    """One `Objects`, filled in again for each step, which is far quicker than making it anew."""

    def __init__(self, model: Model, frame_id: str) -> None:
        self._states = list(model.states)
        self._message = Objects(states=self._states, decisions=list(model.decisions))
        self._message.header.frame_id = frame_id
        self._elements: dict[str, _Element] = {}  # by id

    def fill(self, tracker: Tracker, time: int) -> Objects:
        """With the objects of the tracker's newest step."""
        objects, known = tracker.step.objects, self._elements
        assert objects
        set_stamp(self._message.header, time)
        self._elements = {id_: known.get(id_) or _Element(id_) for id_ in objects.places}
        beliefs, size = objects.belief.probabilities, len(self._states)
        numbers, answers = doubles(beliefs.T), tracker.object_answers().T.tolist()
        for element, start, best, own in zip(
            self._elements.values(), count(0, size), beliefs.argmax(axis=0).tolist(), answers
        ):
            element.probabilities[:] = numbers[start : start + size]
            if best != element.best or own != element.answers:  # rclpy is slow to set a field
                element.best, element.message.most_likely = best, self._states[best]
                element.answers = element.message.decisions = own
        self._message.objects[:] = [element.message for element in self._elements.values()]
        return self._message


class _Element:
    """An object's part of the message, and what it last said."""

    __slots__ = ("answers", "best", "message", "probabilities")

    def __init__(self, id_: str) -> None:
        self.message = ObjectBelief(id=id_)
        self.probabilities = self.message.probabilities
        self.best = -1
        self.answers: list[bool] = []


class DetectionsMessage:
    """The newest message of a vision_msgs topic, with each object's belief as its `results`."""

    def __init__(self, model: Model, channel: str, message_type: str) -> None:
        self.channel, self.type = channel, message_class(message_type)
        self._result_type = message_class("vision_msgs/msg/ObjectHypothesisWithPose")
        self._states = list(model.states)
        self._results: list[list[Any]] = []  # for each detection, one for each state
        self._newest: tuple[Any, list[str]] | None = None

    @classmethod
    def of(cls, model: Model) -> "DetectionsMessage | None":
        """For the first channel that reads each detection of such a topic, if any does."""
        for name, channel in model.inputs.channels.items():
            source = channel.source
            if source and source.type in _DETECTION_ARRAYS and source.each == "detections":
                return cls(model, name, source.type)
        return None

    def keep(self, message: Any, ids: list[str]) -> None:
        self._newest = message, ids

    def take(self) -> tuple[Any, list[str]] | None:
        """What was kept since the last call."""
        newest, self._newest = self._newest, None
        return newest

    def fill(self, message: Any, ids: list[str], objects: Population) -> Any:
        """The likeliest state comes first. A detection that has no filter stays as it came."""
        while len(self._results) < len(objects.places):
            self._results.append([self._result_type() for _ in self._states])
        beliefs = objects.belief.probabilities.T
        ranked = np.argsort(-beliefs, axis=1, kind="stable")
        scores, states = np.take_along_axis(beliefs, ranked, axis=1).tolist(), ranked.tolist()
        for detection, id_ in zip(message.detections, ids, strict=True):
            if (place := objects.places.get(id_)) is None:
                continue
            best = max(detection.results, key=lambda each: each.hypothesis.score, default=None)
            pose = (best or self._result_type()).pose
            results = self._results[place]
            for result, state, score in zip(results, states[place], scores[place], strict=True):
                result.hypothesis.class_id, result.hypothesis.score = self._states[state], score
                result.pose = pose
            detection.results = results
        return message
