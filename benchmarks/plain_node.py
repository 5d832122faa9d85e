"""The nodes that a user would write instead: plain_node.py [decide | relay | classify]"""

import sys

import numpy as np
import rclpy
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import serialize_message
from rclpy.task import Future
from std_msgs.msg import Bool

sys.modules["bayes_filter"] = generated = type(sys)("bayes_filter")  # its messages, not its code
generated.__path__ = [f"{folder}/bayes_filter" for folder in sys.path]

from bayes_filter.msg import Belief  # noqa: E402
from bayes_filter.srv import Classify  # noqa: E402

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STATES = ["rain", "dry"]
T = np.array([[0.7, 0.3], [0.3, 0.7]])
LIKELIHOODS = {True: np.array([0.9, 0.2]), False: np.array([0.1, 0.8])}


class PlainFilter(Node):
    def __init__(self):
        super().__init__("bayes_filter")
        self.belief = np.array([0.5, 0.5])
        self.publisher = self.create_publisher(Belief, "~/belief", LATCHED)
        self.create_subscription(Bool, "umbrella", self.step, 16_384)
        self.publish()

    def step(self, message):
        self.belief = self.belief @ T * LIKELIHOODS[message.data]
        self.belief /= self.belief.sum()
        self.publish()

    def publish(self):
        message = Belief(states=STATES, probabilities=self.belief.tolist())
        message.header.stamp = self.get_clock().now().to_msg()
        message.most_likely = STATES[self.belief.argmax()]
        message.entropy = float(-self.belief @ np.log2(self.belief))
        self.publisher.publish(message)


class PlainDecider(PlainFilter):
    """With a decision that has hysteresis, and is true while the sensor is silent."""

    def __init__(self):
        super().__init__()
        self.wet, self.heard = True, None
        self.decision = self.create_publisher(Bool, "~/decisions/wet", LATCHED)
        self.create_timer(0.2, self.decide)

    def step(self, message):
        super().step(message)
        self.heard = self.get_clock().now()
        self.wet = bool(self.belief[0] >= (0.3 if self.wet else 0.8))
        self.decide()

    def decide(self):
        stale = not self.heard or (self.get_clock().now() - self.heard).nanoseconds > 5e9
        self.decision.publish(Bool(data=self.wet or stale))


class Relay(PlainDecider):
    """Takes each message unread, and publishes the same two. All that it costs is ROS's."""

    answer = serialize_message(Bool())
    message = serialize_message(Belief(states=STATES, probabilities=[0.5, 0.5], most_likely="rain"))

    def __init__(self):
        super().__init__()
        self.destroy_subscription(*self.subscriptions)
        self.create_subscription(Bool, "umbrella", self.step, 16_384, raw=True)

    def step(self, _):
        self.decision.publish(self.answer)
        self.publisher.publish(self.message)


class PlainClassifier(Node):
    def __init__(self):
        from sklearn.naive_bayes import GaussianNB

        super().__init__("bayes_filter")
        rows = [[mean + spread] * 4 for mean in range(3) for spread in (-1, 1)]
        self.model = GaussianNB(var_smoothing=0).fit(rows, list("aabbcc"))
        self.create_service(Classify, "~/classify", self.classify)

    def classify(self, request, response):
        probabilities = self.model.predict_proba([request.features])[0]
        response.success, response.states = True, self.model.classes_.tolist()
        response.probabilities, response.confidence = probabilities.tolist(), probabilities.max()
        response.most_likely = response.states[probabilities.argmax()]
        return response


rclpy.init()
kinds = {"decide": PlainDecider, "relay": Relay, "classify": PlainClassifier}
node = kinds.get(sys.argv[-1], PlainFilter)()
try:
    if isinstance(node, Relay):  # on the executor that our node uses
        executor = EventsExecutor()
        executor.add_node(node)
        while rclpy.ok():
            executor.spin_until_future_complete(Future(), 0.25)
    else:
        rclpy.spin(node)
except Exception:
    if rclpy.ok():  # otherwise it is only how rclpy reports a signal
        raise
node.destroy_node()
