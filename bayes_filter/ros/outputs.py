"""The topics that the node publishes its estimates on."""

from collections.abc import Callable
from typing import Any

from std_msgs.msg import Float64MultiArray, String

from bayes_filter.arrays import Floats
from bayes_filter.msg import Belief, Evidence, SensorEvidence
from bayes_filter.names import Names
from bayes_filter.ros import private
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
        """From now on, publish this tracker's estimates."""
        model, spare = tracker.model, self._publishers
        self._tracker, self._frame_id, self._publishers = tracker, frame_id, {}

        def publisher(message_type: Any, name: str, qos: Any) -> Any:
            self._publishers[name] = spare.pop(name, None) or advertise(
                self._node, message_type, name, qos
            )
            return self._publishers[name]

        def beliefs(name: str, states: Names) -> tuple[Callable[[bytes], None], Beliefs]:
            return private.sender(publisher(Belief, name, LATCHED)), Beliefs(states, frame_id)

        self._send, self._beliefs = beliefs("belief", model.states)
        self._marginals = {n: beliefs(f"marginals/{n}", own) for n, own in model.variables.items()}
        self._answers.serve({f"decisions/{n}": d.when_stale for n, d in model.decisions.items()})
        depth = max(1, min(1000, 1_000_000 // len(model.states)))
        # These are made only while someone listens.
        self._extras: list[tuple[Callable[[], int], Any, Callable[[Floats, int], Any]]] = [
            (private.subscriber_counter(each), each, make)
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
