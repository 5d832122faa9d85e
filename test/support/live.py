"""Run the real node in a process of its own, and talk to it over DDS."""

import itertools
import os
import signal
import subprocess
import sys
import time

import rclpy
from bayes_filter.msg import Belief
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile

LATCHED = QoSProfile(depth=20_000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
PATIENCE = 30  # seconds

_numbers = itertools.count()


class Process:
    """A command whose output goes to a file. Use it in a `with`."""

    def __init__(self, command, log_path):
        self._log_path = log_path
        with log_path.open("w") as log:
            self.popen = subprocess.Popen(
                list(map(str, command)), stdout=log, stderr=log, start_new_session=True
            )

    @property
    def log(self):
        return self._log_path.read_text()

    def stop(self, how=signal.SIGINT):
        """Signal its whole group, as a terminal does, and give its exit status."""
        if self.popen.poll() is None:
            os.killpg(self.popen.pid, how)
        try:
            return self.popen.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            os.killpg(self.popen.pid, signal.SIGKILL)
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Robot:
    """The rest of a robot, in a namespace of its own. It spins only while it waits."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.namespace = f"/test{os.getpid()}_{next(_numbers)}"
        self.context = rclpy.Context()
        self.context.init()
        self.node = rclpy.create_node("robot", namespace=self.namespace, context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self._clients = {}

    def close(self):
        for process in self.processes:
            process.stop()
        self.executor.shutdown()
        self.node.destroy_node()
        self.context.try_shutdown()

    def run(self, *command):
        self.processes.append(Process(command, self.folder / f"{len(self.processes)}.log"))
        return self.processes[-1]

    def launch(self, *arguments, **parameters):
        """Start the node, and do not wait for it."""
        arguments = ["-r", f"__ns:={self.namespace}", *arguments]
        for name, value in parameters.items():
            arguments += ["-p", f"{name}:={value}"]
        return self.run(sys.executable, "-m", "bayes_filter.ros", "--ros-args", *arguments)

    def start(self, model, *arguments, **parameters):
        """Start the node, and wait for its prior. Its estimates gather in `beliefs`."""
        self.process = self.launch(*arguments, model=model, **parameters)
        self.beliefs = self.listen("bayes_filter/belief", Belief, LATCHED)
        self.until(lambda: self.beliefs)

    def until(self, condition, meanwhile=None):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert time.monotonic() < deadline, f"gave up waiting\n{self._end_of_log()}"
            if meanwhile:
                meanwhile()
                self.wait(0.02)
            self.executor.spin_once(0.05)
        return result

    def _end_of_log(self):
        return self.processes[-1].log[-5000:] if self.processes else ""

    def wait(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.executor.spin_once(left)

    def listen(self, topic, message_type, qos=20_000):
        """A list that gathers a topic's messages, once the publisher has found us."""
        messages = []
        subscription = self.node.create_subscription(message_type, topic, messages.append, qos)
        self.until(lambda: self.node.count_publishers(subscription.topic_name))
        if qos is not LATCHED:
            self.wait(0.3)  # its side of the match
        return messages

    def listen_after_prior(self, topic, message_type):
        """`start` may return while the node is still sending its prior on the other topics."""
        self.call("get_state", GetState)  # The node answers only when it is done with that.
        return self.listen(topic, message_type)

    def publisher(self, topic, message_type, qos=20_000):
        publisher = self.node.create_publisher(message_type, topic, qos)
        self.until(publisher.get_subscription_count)
        self.wait(0.1)
        return publisher

    def step(self, publisher, message):
        """Publish a trigger, and give the probabilities that come of it."""
        count = len(self.beliefs)
        publisher.publish(message)
        self.until(lambda: len(self.beliefs) > count)
        return list(self.beliefs[-1].probabilities)

    def call(self, name, service_type, **fields):
        if name not in self._clients:
            path = name if "/" in name else f"bayes_filter/{name}"
            self._clients[name] = self.node.create_client(service_type, path)
            self.until(self._clients[name].service_is_ready)
            self.wait(0.1)
        # DDS drops the response if the node has yet to discover the client, and rclpy says so.
        for _ in range(100):
            dropped = self._dropped_responses()
            future = self._clients[name].call_async(service_type.Request(**fields))
            self.until(lambda f=future, n=dropped: f.done() or self._dropped_responses() > n)
            if future.done():
                return future.result()
        raise AssertionError(f"every response to {name} was dropped")

    def _dropped_responses(self):
        return sum(process.log.count("failed to send response") for process in self.processes)

    def set(self, name, value):
        """Set a parameter, and give the result."""
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call("set_parameters", SetParameters, parameters=parameters).results[0]

    def change_state(self, label):
        return self.call("change_state", ChangeState, transition=Transition(label=label)).success

    def every(self, seconds, act):
        """Do this over and over while we wait, until the timer that is returned is cancelled."""
        return self.node.create_timer(seconds, act)

    def diagnostics(self):
        """A mapping that holds the newest status of each of the node's sensors."""
        statuses = {}

        def note(message):
            for status in message.status:
                if status.hardware_id.startswith(f"{self.namespace}/"):
                    statuses[status.name.split(": ")[1]] = status

        self.node.create_subscription(DiagnosticArray, "/diagnostics", note, 10)
        self.until(lambda: statuses)
        return statuses


def stamped(message, seconds):
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(round(seconds * 1e9), 10**9)
    return message


def counts(status):
    return {each.key: each.value for each in status.values}
