"""A pretend umbrella detector, for trying the node with no hardware."""

from itertools import cycle
from typing import Any

from rclpy.node import Node
from std_msgs.msg import Bool

from bayes_filter.ros.common.executor import run

DAYS = [True, True, False, True, True, False, False, False]


def make_detector() -> Any:
    node = Node("demo_detector")
    publisher, days = node.create_publisher(Bool, "umbrella", 10), cycle(DAYS)

    def publish() -> None:
        if publisher.get_subscription_count():
            seen = next(days)
            node.get_logger().info("umbrella" if seen else "no umbrella")
            publisher.publish(Bool(data=seen))

    node.create_timer(0.5, publish)
    return node


def main() -> None:
    run(make_detector)
