"""A timer or a message for something that has been closed never reaches it."""

import random
import signal
import time
from functools import partial

import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
from rcl_interfaces.srv import SetParameters
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.executors import MultiThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.task import Future
from std_msgs.msg import Bool
from support import CONFIG
from support.live import PATIENCE

from bayes_filter.ros.common.entities import steady_timer, subscribe
from bayes_filter.ros.compat import FastestExecutor


@pytest.mark.parametrize(
    "make_executor", [FastestExecutor, partial(MultiThreadedExecutor, 1)], ids=["fastest", "pool"]
)
@pytest.mark.parametrize("kind", ["timer", "subscription"])
def test_of_two_that_are_due_the_first_destroys_the_second(robot, kind, make_executor):
    node, calls = robot.node, []

    def destroy_both(*_):
        calls.append(kind)
        for each in entities:
            getattr(node, f"destroy_{kind}")(each)

    if kind == "timer":
        entities = [steady_timer(node, 0.2, destroy_both) for _ in range(2)]
    else:
        entities = [subscribe(node, Bool, "s", destroy_both, 10) for _ in range(2)]
    publisher = node.create_publisher(Bool, "s", 10)
    robot.until(lambda: kind == "timer" or publisher.get_subscription_count() == 2)
    robot.executor.remove_node(node)

    def fall_behind():
        delay.cancel()
        publisher.publish(Bool())
        time.sleep(0.3)

    # In a group of its own, so that a pool is handed both of the others meanwhile.
    delay = node.create_timer(0.001, fall_behind, MutuallyExclusiveCallbackGroup())
    executor = make_executor(context=robot.context)
    executor.add_node(node)
    later, deadline = [], time.monotonic() + PATIENCE
    steady_timer(node, 0.02, lambda: later.extend(calls))
    while len(later) < 3:  # the node must go on, and by then a task's error has come out
        assert time.monotonic() < deadline
        executor.spin_until_future_complete(Future(), 0.1)
    executor.remove_node(node)
    assert calls == [kind]


def swap_while_stopping(robot, write, swaps, seed):
    """Each pause lets timers fall due while the request that closes them waits."""
    umbrella = (CONFIG / "umbrella.yaml").read_text() + "    timeout: 0.1\n"
    topics = "left", "right"
    models = [
        write(f"{topic}.yaml", umbrella.replace("topic: umbrella", f"topic: {topic}"))
        for topic in topics
    ]
    robot.start(models[1])
    publishers = [robot.node.create_publisher(Bool, topic, 10) for topic in topics]
    assert robot.set("max_delay", 2).successful
    client = robot.node.create_client(SetParameters, "bayes_filter/set_parameters")
    robot.until(client.service_is_ready)
    chance, process = random.Random(seed), robot.process.popen
    for number in range(swaps):
        model = Parameter("model", value=str(models[number % 2])).to_parameter_msg()
        answer = client.call_async(SetParameters.Request(parameters=[model]))
        time.sleep(chance.uniform(0, 0.012))
        process.send_signal(signal.SIGSTOP)
        for publisher in publishers:
            publisher.publish(Bool(data=True))
        time.sleep(chance.uniform(0.15, 0.25))
        process.send_signal(signal.SIGCONT)
        robot.until(lambda answer=answer: answer.done() or process.poll() is not None)
        assert process.poll() is None, f"at swap {number}: {robot.process.log}"
        assert answer.result().results[0].successful
    count, last = len(robot.beliefs), publishers[(swaps - 1) % 2]
    robot.until(lambda: len(robot.beliefs) > count + 5, lambda: last.publish(Bool(data=True)))
    assert robot.process.stop() == 0


def test_swaps_of_topic_in_a_node_that_is_stopped_and_continued(robot, write):
    swap_while_stopping(robot, write, swaps=20, seed=0)
