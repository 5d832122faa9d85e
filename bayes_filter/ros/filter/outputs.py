"""The topics that the node publishes its estimates on."""

from collections.abc import Callable
from time import monotonic
from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from std_msgs.msg import Float64MultiArray, String

from bayes_filter.arrays import Floats
from bayes_filter.msg import Belief, Evidence, Objects, SensorEvidence
from bayes_filter.names import Names
from bayes_filter.online.contributions import explain
from bayes_filter.online.tracker import Tracker
from bayes_filter.ros.common.decisions import DecisionTopics
from bayes_filter.ros.common.entities import LATCHED, advertise
from bayes_filter.ros.filter.messages import (
    BeliefMessage,
    DetectionsMessage,
    ObjectsMessage,
    doubles,
    set_stamp,
)

_RECOUNT = 0.001  # seconds for which a count of subscribers holds, which is less than a match takes

Advertise = Callable[[type, str, QoSProfile | int], Publisher]


class Outputs:
    """Publishers outlive a change of model where they can, so subscribers miss nothing."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publishers: dict[str, Publisher] = {}
        self._decisions = DecisionTopics(node)

    def serve(self, tracker: Tracker, frame_id: str) -> None:
        """From now on, publish this tracker's estimates."""
        model, spare = tracker.model, self._publishers
        self._tracker, self.frame_id, self._publishers = tracker, frame_id, {}

        def publisher(message_type: type, name: str, qos: QoSProfile | int) -> Publisher:
            if name in spare and spare[name].msg_type is not message_type:
                self._node.destroy_publisher(spare.pop(name))
            self._publishers[name] = spare.pop(name, None) or advertise(
                self._node, message_type, name, qos
            )
            return self._publishers[name]

        self._decisions.serve(
            {f"decisions/{name}": each.when_stale for name, each in model.decisions.items()}
        )
        topics = ObjectTopics if model.objects else BeliefTopics
        self.topics: BeliefTopics | ObjectTopics = topics(tracker, frame_id, publisher)
        for unused in spare.values():
            self._node.destroy_publisher(unused)

    def close(self) -> None:
        self._decisions.close()
        while self._publishers:
            self._node.destroy_publisher(self._publishers.popitem()[1])

    def publish(self, probabilities: Floats, time: int) -> None:
        """The tracker's newest belief, which stands for that time. The decisions go first."""
        self.publish_decisions()
        self.topics.publish(probabilities, time)

    def publish_current(self) -> None:
        """Publish the belief as it stands."""
        self.publish(self._tracker.step.belief.probabilities, self._tracker.stamp)

    def publish_decisions(self, *, if_changed: bool = False) -> None:
        if self._tracker.decisions:
            self._decisions.publish(self._tracker.answers, if_changed=if_changed)

    def fail_safe(self, *, wait: bool = False) -> None:
        self._decisions.fail_safe(wait=wait)


class BeliefTopics:
    """`~/belief`, and its other forms."""

    def __init__(self, tracker: Tracker, frame_id: str, publisher: Advertise) -> None:
        self._tracker, self._frame_id, model = tracker, frame_id, tracker.model
        self._vector, self._name = Float64MultiArray(), String()

        def belief_topic(name: str, states: Names) -> tuple[Publisher, BeliefMessage]:
            return publisher(Belief, name, LATCHED), BeliefMessage(states, frame_id)

        self._belief = belief_topic("belief", model.states)
        self._marginals = {
            name: belief_topic(f"marginals/{name}", states)
            for name, states in model.variables.items()
        }
        depth = max(1, min(1000, 1_000_000 // len(model.states)))
        # These are made only while someone listens.
        self._on_demand: list[tuple[Publisher, Callable[[Floats, int], Any]]] = [
            (publisher(Float64MultiArray, "probabilities", depth), self._as_vector),
            (publisher(String, "state", 1000), self._as_name),
            (publisher(Evidence, "evidence", 100), self._as_evidence),
        ]
        self._wanted, self._recount_at = self._on_demand, 0.0

    def publish(self, probabilities: Floats, time: int) -> None:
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
        evidence.header.frame_id = self._frame_id
        set_stamp(evidence.header, time)
        return evidence


class ObjectTopics:
    """`~/objects`; and `~/detections`, where the input is a vision_msgs array."""

    def __init__(self, tracker: Tracker, frame_id: str, publisher: Advertise) -> None:
        self._tracker, self._objects = tracker, ObjectsMessage(tracker.model, frame_id)
        self._publisher, self._was_stale = publisher(Objects, "objects", LATCHED), False
        self.detections = DetectionsMessage.of(tracker.model)
        if self.detections:
            self._relay = publisher(self.detections.type, "detections", 10)

    def publish(self, _: Floats, time: int) -> None:
        tracker, objects = self._tracker, self._tracker.step.objects
        self._publisher.publish(self._objects.fill(tracker, time))
        self._was_stale = bool(tracker.stale)
        newest = self.detections and self.detections.take()
        if self.detections and newest and objects and self._relay.get_subscription_count():
            self._relay.publish(self.detections.fill(*newest, objects))

    def poll(self) -> None:
        """A dead tracker ends no step, yet each object's answers turn to `when_stale`."""
        if self._was_stale != bool(self._tracker.stale):
            self._was_stale = not self._was_stale
            self._publisher.publish(self._objects.fill(self._tracker, self._tracker.stamp))
