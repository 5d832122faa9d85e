"""The topics that the node publishes its estimates on."""

from typing import Any

from std_msgs.msg import Float64MultiArray, String

from bayes_filter.msg import Belief, Evidence, SensorEvidence
from bayes_filter.ros.answers import LATCHED, Answers, advertise
from bayes_filter.ros.beliefs import Beliefs, doubles, set_stamp
from bayes_filter.tracking.explain import explain
from bayes_filter.tracking.tracker import Tracker


class Outputs:
    """Publishers outlive a change of model where they can, so subscribers miss nothing."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self._publishers: dict[str, Any] = {}
        self._answers = Answers(node)
        self._vector, self._name = Float64MultiArray(), String()

    def serve(self, tracker: Tracker, frame_id: str) -> None:
        model, spare = tracker.model, self._publishers
        self._tracker, self._publishers = tracker, {}
        depth = max(1, min(1000, 1_000_000 // len(model.states)))

        def publisher(message_type: Any, name: str, qos: Any) -> Any:
            self._publishers[name] = spare.pop(name, None) or advertise(
                self._node, message_type, name, qos
            )
            return self._publishers[name]

        self._belief = publisher(Belief, "belief", LATCHED)
        self._beliefs, self._frame_id = Beliefs(model.states, frame_id), frame_id
        self._probabilities = publisher(Float64MultiArray, "probabilities", depth)
        self._state = publisher(String, "state", 1000)
        self._evidence = publisher(Evidence, "evidence", 100)
        self._answers.serve({f"decisions/{n}": d.when_stale for n, d in model.decisions.items()})
        self._marginals = {
            name: (
                publisher(Belief, f"marginals/{name}", LATCHED),
                Beliefs(states, frame_id),
            )
            for name, states in model.variables.items()
        }
        for unused in spare.values():
            self._node.destroy_publisher(unused)

    def close(self) -> None:
        self._answers.close()
        while self._publishers:
            self._node.destroy_publisher(self._publishers.popitem()[1])

    def publish(self, time: int) -> None:
        tracker = self._tracker
        probabilities = tracker.window.newest().belief.probabilities
        self.publish_decisions()
        self._belief.publish(self._beliefs.serialized(probabilities, time))
        if self._marginals:
            for name, marginal in tracker.model.marginals(probabilities).items():
                publisher, beliefs = self._marginals[name]
                publisher.publish(beliefs.serialized(marginal, time))
        if self._probabilities.get_subscription_count():
            self._vector.data = doubles(probabilities)
            self._probabilities.publish(self._vector)
        if self._state.get_subscription_count():
            self._name.data = tracker.model.states[probabilities.argmax()]
            self._state.publish(self._name)
        if self._evidence.get_subscription_count():
            evidence = Evidence(most_likely=tracker.model.states[probabilities.argmax()])
            evidence.sensors = [
                SensorEvidence(**each._asdict()) for each in explain(tracker.window)
            ]
            evidence.header.frame_id = self._frame_id
            set_stamp(evidence.header, time)
            self._evidence.publish(evidence)

    def publish_decisions(self, *, only_news: bool = False) -> None:
        if self._tracker.model.decisions:
            self._answers.publish(self._tracker.decisions(), only_news=only_news)

    def fail_safe(self, *, wait: bool = False) -> None:
        self._answers.fail_safe(wait=wait)
