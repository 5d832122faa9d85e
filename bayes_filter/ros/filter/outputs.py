"""The topics that the node publishes its estimates on."""

import struct
from array import array
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from rclpy.serialization import serialize_message
from std_msgs.msg import Float64MultiArray, String

from bayes_filter.arrays import Floats
from bayes_filter.inference.numerics import entropy
from bayes_filter.model.channels import SECOND
from bayes_filter.msg import Belief, Evidence, SensorEvidence
from bayes_filter.names import Names
from bayes_filter.online.estimates import explain
from bayes_filter.online.tracker import Tracker
from bayes_filter.ros import compat
from bayes_filter.ros.common.answers import LATCHED, Answers, advertise

MAX_NAMED_STATES = 1000

_LATEST = (1 << 31) * SECOND - 1  # that a stamp can hold
_STAMP, _DOUBLE = struct.Struct("=iI"), struct.Struct("=d")
_MARK = -np.pi  # a placeholder, whose bytes are easy to find in a serialized message


def doubles(values: Floats) -> "array[float]":
    """As rclpy holds a float64[], which it then need not check element by element."""
    return array("d", values.tobytes())


def listed(states: Names) -> list[str]:
    return list(states) if len(states) <= MAX_NAMED_STATES else []


def set_stamp(header: Any, time: int) -> None:
    header.stamp.sec, header.stamp.nanosec = divmod(min(time, _LATEST), SECOND)


class Beliefs:
    """Makes the `Belief` messages over some states. `time` is in nanoseconds."""

    def __init__(self, states: Names, frame_id: str) -> None:
        self._states, self._listed, self._frame_id = states, listed(states), frame_id
        self._pieces = lru_cache(MAX_NAMED_STATES)(self._cut)

    def message(self, probabilities: Floats, time: int) -> Any:
        return self._message(
            probabilities, int(probabilities.argmax()), entropy(probabilities), time
        )

    def serialized(self, probabilities: Floats, time: int) -> bytes:
        """The same, ready to publish.

        Filling in a message and converting it costs more than the filter's step. So ROS serializes
        one message for each most likely state, and each step only puts its numbers in.
        """
        opening, names, most_likely, ending = self._pieces(int(probabilities.argmax()))
        stamp = _STAMP.pack(*divmod(min(time, _LATEST), SECOND))
        bits = _DOUBLE.pack(entropy(probabilities))
        return b"".join((opening, stamp, names, probabilities.tobytes(), most_likely, bits, ending))

    def _message(self, probabilities: Floats, best: int, bits: float, time: int) -> Any:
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


class Outputs:
    """Publishers outlive a change of model where they can, so subscribers miss nothing."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self._publishers: dict[str, Any] = {}
        self._answers = Answers(node)
        self._vector, self._name = Float64MultiArray(), String()

    def serve(self, tracker: Tracker, frame_id: str) -> None:
        """From now on, publish this tracker's estimates."""
        model, spare = tracker.model, self._publishers
        self._tracker, self._frame_id, self._publishers = tracker, frame_id, {}

        def publisher(message_type: Any, name: str, qos: Any) -> Any:
            self._publishers[name] = spare.pop(name, None) or advertise(
                self._node, message_type, name, qos
            )
            return self._publishers[name]

        def beliefs(name: str, states: Names) -> tuple[Callable[[bytes], None], Beliefs]:
            return compat.sender(publisher(Belief, name, LATCHED)), Beliefs(states, frame_id)

        self._send, self._beliefs = beliefs("belief", model.states)
        self._marginals = {n: beliefs(f"marginals/{n}", own) for n, own in model.variables.items()}
        self._answers.serve({f"decisions/{n}": d.when_stale for n, d in model.decisions.items()})
        depth = max(1, min(1000, 1_000_000 // len(model.states)))
        # These are made only while someone listens.
        self._extras: list[tuple[Callable[[], int], Any, Callable[[Floats, int], Any]]] = [
            (compat.subscriber_counter(each), each, make)
            for each, make in [
                (publisher(Float64MultiArray, "probabilities", depth), self._as_vector),
                (publisher(String, "state", 1000), self._as_name),
                (publisher(Evidence, "evidence", 100), self._as_evidence),
            ]
        ]
        for unused in spare.values():
            self._node.destroy_publisher(unused)

    def close(self) -> None:
        self._answers.close()
        while self._publishers:
            self._node.destroy_publisher(self._publishers.popitem()[1])

    def publish(self, probabilities: Floats, time: int) -> None:
        """The tracker's newest belief, which stands for that time. The decisions go first."""
        self.publish_decisions()
        self._send(self._beliefs.serialized(probabilities, time))
        if self._marginals:
            for name, marginal in self._tracker.model.marginals(probabilities).items():
                send, beliefs = self._marginals[name]
                send(beliefs.serialized(marginal, time))
        for count_subscribers, publisher, make in self._extras:
            if count_subscribers():
                publisher.publish(make(probabilities, time))

    def announce(self) -> None:
        """Publish the belief as it stands."""
        self.publish(self._tracker.window.newest().belief.probabilities, self._tracker.stamp)

    def publish_decisions(self, *, only_news: bool = False) -> None:
        if self._tracker.decisions_in_use:
            self._answers.publish(self._tracker.decisions(), only_news=only_news)

    def fail_safe(self, *, wait: bool = False) -> None:
        self._answers.fail_safe(wait=wait)

    def _as_vector(self, probabilities: Floats, _: int) -> Any:
        self._vector.data = doubles(probabilities)
        return self._vector

    def _as_name(self, probabilities: Floats, _: int) -> Any:
        self._name.data = self._tracker.model.states[probabilities.argmax()]
        return self._name

    def _as_evidence(self, probabilities: Floats, time: int) -> Any:
        tracker = self._tracker
        evidence = Evidence(most_likely=tracker.model.states[probabilities.argmax()])
        evidence.sensors = [SensorEvidence(**each._asdict()) for each in explain(tracker.window)]
        evidence.header.frame_id = self._frame_id
        set_stamp(evidence.header, time)
        return evidence
