"""The nodes that a user would write instead: plain_node.py [events | classify]"""

import sys

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.task import Future
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool

sys.modules["bayes_filter"] = generated = type(sys)("bayes_filter")  # its messages, not its code
generated.__path__ = [f"{folder}/bayes_filter" for folder in sys.path]

from bayes_filter.msg import Belief  # noqa: E402
from bayes_filter.srv import Classify  # noqa: E402

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STATES = ["blocked", "clear"]
T = np.array([[0.95, 0.05], [0.05, 0.95]])
NEAR, FAR = np.array([0.8, 0.1]), np.array([0.2, 0.9])


class PlainFilter(Node):
    """config/obstacle.yaml, written by hand."""

    def __init__(self):
        super().__init__("bayes_filter")
        self.belief, self.stop, self.heard = np.array([0.5, 0.5]), True, None
        self.beliefs = self.create_publisher(Belief, "~/belief", LATCHED)
        self.stops = self.create_publisher(Bool, "~/decisions/stop", LATCHED)
        self.create_subscription(LaserScan, "scan", self.step, 16_384)
        self.create_timer(0.2, self.decide)
        self.publish(self.get_clock().now().to_msg())

    def step(self, scan):
        ranges = np.asarray(scan.ranges)
        angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
        ahead = ranges[np.abs(angles) <= 0.26]
        nearest = ahead[(ahead >= scan.range_min) & (ahead <= scan.range_max)].min(initial=np.inf)
        self.belief = self.belief @ T * (NEAR if nearest < 1 else FAR)
        self.belief /= self.belief.sum()
        self.stop = bool(self.belief[0] >= (0.2 if self.stop else 0.8))
        self.heard = self.get_clock().now()
        self.decide()
        self.publish(scan.header.stamp)

    def decide(self):
        stale = not self.heard or (self.get_clock().now() - self.heard).nanoseconds > 1e9
        self.stops.publish(Bool(data=self.stop or stale))

    def publish(self, stamp):
        message = Belief(states=STATES, probabilities=self.belief.tolist())
        message.header.stamp = stamp
        message.most_likely = STATES[self.belief.argmax()]
        message.entropy = float(-self.belief @ np.log2(self.belief))
        self.beliefs.publish(message)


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
node = PlainClassifier() if "classify" in sys.argv else PlainFilter()
try:
    if "events" in sys.argv:  # the executor that our node uses, where rclpy has it
        from rclpy.experimental import EventsExecutor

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
