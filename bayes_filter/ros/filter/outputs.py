"""The topics that the node publishes its estimates on."""

from array import array
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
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

_LATEST = (1 << 31) * SECOND - 1  # that a stamp can hold


def doubles(values: Floats) -> "array[float]":
    """As rclpy holds a float64[], which it then need not check element by element."""
    return array("d", values.tobytes())


def listed(states: Names) -> list[str]:
    return list(states) if len(states) <= MAX_NAMED_STATES else []


def set_stamp(header: Header, time: int) -> None:
    header.stamp.sec, header.stamp.nanosec = divmod(min(time, _LATEST), SECOND)


class BeliefMessage:
    """One `Belief` over some states, filled in again for each step."""

    def __init__(self, states: Names, frame_id: str) -> None:
        self._states, self._message = states, Belief(states=listed(states))
        self._message.header.frame_id = frame_id

    def fill(self, probabilities: Floats, time: int) -> Belief:
        """`time` is in nanoseconds."""
        message = self._message
        set_stamp(message.header, time)
        message.probabilities = doubles(probabilities)
        message.most_likely = self._states[int(probabilities.argmax())]
        message.entropy = entropy(probabilities)
        return message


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
        publisher.publish(message.fill(probabilities, time))
        if self._marginals:
            for name, marginal in self._tracker.model.marginals(probabilities).items():
                publisher, message = self._marginals[name]
                publisher.publish(message.fill(marginal, time))
        for publisher, make in self._on_demand:
            if publisher.get_subscription_count():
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
