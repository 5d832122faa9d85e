"""Two filters and a node of your own in one process: python examples/compose.py [--threads N]"""

import argparse
import signal

import rclpy
from rclpy.executors import MultiThreadedExecutor, SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String

from bayes_filter.ros import BayesFilterNode


class Planner(Node):
    """Goes out when the weather is dry and the door is open."""

    def __init__(self):
        super().__init__("planner")
        self.states = {}
        self.plan = self.create_publisher(String, "plan", 10)
        for name in "weather", "door":
            self.create_subscription(String, f"{name}/state", self.listener(name), 10)

    def listener(self, name):
        def listen(message):
            self.states[name] = message.data
            go = self.states == {"weather": "dry", "door": "open"}
            self.plan.publish(String(data="go out" if go else "stay in"))

        return listen


def make_filter(name, model):
    url = f"package://bayes_filter/config/{model}"
    return BayesFilterNode(name, parameter_overrides=[Parameter("model", value=url)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    threads = parser.parse_known_args()[0].threads

    # rclpy's own handlers would shut ROS down at once, before the filters' last, safe answers.
    signals = []
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda received, _: signals.append(received))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)

    executor = MultiThreadedExecutor(threads) if threads > 1 else SingleThreadedExecutor()
    nodes = [make_filter("weather", "umbrella.yaml"), make_filter("door", "door.yaml"), Planner()]
    for node in nodes:
        executor.add_node(node)
    try:
        while not signals:
            executor.spin_once(timeout_sec=0.1)
    finally:
        executor.shutdown()
        for node in nodes:
            node.destroy_node()  # A filter publishes each decision's `when_stale` here.
        rclpy.shutdown()


if __name__ == "__main__":
    main()
