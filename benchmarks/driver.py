"""Start a node in another process, and talk to it as cheaply as rclpy allows."""

import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import rclpy
from bayes_filter.msg import Belief
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.task import Future

from bayes_filter.ros.compat import FastestExecutor


def our_node(model):
    return ["bayes_filter_node", "--ros-args", "-p", f"model:={model}", "--log-level", "fatal"]


def plain_node(*arguments):
    return [sys.executable, Path(__file__).with_name("plain_node.py"), *arguments]


class Driver:
    def __init__(self, node):
        self.node, self.executor = node, FastestExecutor(context=node.context)
        self.executor.add_node(node)
        self.heard, self.newest, self._wanted, self._future = 0, None, 0, Future()
        latched = QoSProfile(depth=20_000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(Belief, "bayes_filter/belief", self._hear, latched, raw=True)

    def _hear(self, data):
        self.heard, self.newest, self.heard_at = self.heard + 1, data, time.perf_counter()
        if self.heard == self._wanted:
            self._future.set_result(None)

    def finish(self, future):
        self.executor.spin_until_future_complete(future, 60)
        assert future.done(), "the node did not answer"
        return future.result()

    def await_beliefs(self, count):
        self._wanted, self._future = self.heard + count, Future()
        self.finish(self._future)

    def wait(self, seconds):
        self.executor.spin_until_future_complete(Future(), seconds)

    def publisher(self, message_type, topic, qos=20_000):
        publisher = self.node.create_publisher(message_type, topic, qos)
        self.wait(1)
        assert publisher.get_subscription_count()
        return publisher

    def cpu(self):
        """Seconds that the node's threads have run."""
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    def megabytes(self):
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * 4096 / 1e6


@contextmanager
def driving(command):
    context = rclpy.Context()
    context.init()
    driver = Driver(rclpy.create_node("driver", context=context))
    driver.started = time.perf_counter()
    with subprocess.Popen(command) as driver.process:
        try:
            yield driver
        finally:
            driver.process.terminate()
            driver.executor.remove_node(driver.node)
            driver.node.destroy_node()
            context.shutdown()
