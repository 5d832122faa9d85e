"""The topics that the node publishes its estimates on."""

import struct
from array import array
from collections.abc import Callable
from functools import lru_cache
from time import monotonic
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from rclpy.serialization import serialize_message
from std_msgs.msg import Float64MultiArray, Header, String

from bayes_filter.arrays import Floats
from bayes_filter.inference.numerics import entropy
from bayes_filter.model.channels import SECOND
from bayes_filter.msg import Belief, Evidence, SensorEvidence
from bayes_filter.names import Names
from bayes_filter.online.contributions import explain
from bayes_filter.online.tracker import Tracker
from bayes_filter.ros.common.decisions import DecisionTopics
from bayes_filter.ros.common.entities import LATCHED, advertise

MAX_NAMED_STATES = 1000

_RECOUNT = 0.001  # seconds for which a count of subscribers holds, which is less than a match takes
_LATEST = (1 << 31) * SECOND - 1  # that a stamp can hold
_STAMP, _DOUBLE = struct.Struct("=iI"), struct.Struct("=d")
_MARK = -np.pi  # a placeholder, whose bytes are easy to find in a serialized message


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


class Outputs:
    """Publishers outlive a change of model where they can, so subscribers miss nothing."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publishers: dict[str, Publisher] = {}
        self._decisions = DecisionTopics(node)
        self._vector, self._name = Float64MultiArray(), String()

    def serve(self, tracker: Tracker, frame_id: str) -> None:
        """From now on, publish this tracker's estimates."""
        model, spare = tracker.model, self._publishers
        self._tracker, self.frame_id, self._publishers = tracker, frame_id, {}

        def publisher(message_type: type, name: str, qos: QoSProfile | int) -> Publisher:
            self._publishers[name] = spare.pop(name, None) or advertise(
                self._node, message_type, name, qos
            )
            return self._publishers[name]

        def belief_topic(name: str, states: Names) -> tuple[Publisher, BeliefMessage]:
            return publisher(Belief, name, LATCHED), BeliefMessage(states, frame_id)

        self._belief = belief_topic("belief", model.states)
        self._marginals = {
            name: belief_topic(f"marginals/{name}", states)
            for name, states in model.variables.items()
        }
        self._decisions.serve(
            {f"decisions/{name}": each.when_stale for name, each in model.decisions.items()}
        )
        depth = max(1, min(1000, 1_000_000 // len(model.states)))
        # These are made only while someone listens.
        self._on_demand: list[tuple[Publisher, Callable[[Floats, int], Any]]] = [
            (publisher(Float64MultiArray, "probabilities", depth), self._as_vector),
            (publisher(String, "state", 1000), self._as_name),
            (publisher(Evidence, "evidence", 100), self._as_evidence),
        ]
        self._wanted, self._recount_at = self._on_demand, 0.0
        for unused in spare.values():
            self._node.destroy_publisher(unused)

    def close(self) -> None:
        self._decisions.close()
        while self._publishers:
            self._node.destroy_publisher(self._publishers.popitem()[1])

    def publish(self, probabilities: Floats, time: int) -> None:
        """The tracker's newest belief, which stands for that time. The decisions go first."""
        self.publish_decisions()
        publisher, message = self._belief
        publisher.publish(message.serialized(probabilities, time))
        if self._marginals:
            for name, marginal in self._tracker.model.marginals(probabilities).items():
                publisher, message = self._marginals[name]
                publisher.publish(message.serialized(marginal, time))
        if (now := monotonic()) >= self._recount_at:
            self._recount_at = now + _RECOUNT
            self._wanted = [each for each in self._on_demand if each[0].get_subscription_count()]
        for publisher, make in self._wanted:
            publisher.publish(make(probabilities, time))

    def publish_current(self) -> None:
        """Publish the belief as it stands."""
        self.publish(self._tracker.step.belief.probabilities, self._tracker.stamp)

    def publish_decisions(self, *, if_changed: bool = False) -> None:
        if self._tracker.decisions:
            self._decisions.publish(self._tracker.answers, if_changed=if_changed)

    def fail_safe(self, *, wait: bool = False) -> None:
        self._decisions.fail_safe(wait=wait)

    def _as_vector(self, probabilities: Floats, _: int) -> Float64MultiArray:
        self._vector.data = doubles(probabilities)
        return self._vector

    def _as_name(self, probabilities: Floats, _: int) -> String:
        self._name.data = self._tracker.model.states[probabilities.argmax()]
        return self._name

    def _as_evidence(self, probabilities: Floats, time: int) -> Evidence:
        tracker = self._tracker
        evidence = Evidence(most_likely=tracker.model.states[probabilities.argmax()])
        evidence.sensors = [SensorEvidence(**each._asdict()) for each in explain(tracker.history)]
        evidence.header.frame_id = self.frame_id
        set_stamp(evidence.header, time)
        return evidence
