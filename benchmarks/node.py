"""The node, beside plain rclpy.spin nodes that do the same job. Medians of five runs each."""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from bayes_filter.msg import Belief
from bayes_filter.srv import Classify
from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Bool

from benchmarks.driver import driving, our_node, plain_node
from benchmarks.timing import agree, compare, note

UMBRELLA = Path(__file__).parents[1] / "config" / "umbrella.yaml"
GAUSSIANS = "states: [a, b, c]\nsensors:\n" + "".join(
    f"  x{n}: {{gaussian: {[{'mean': mean, 'std': 1} for mean in range(3)]}}}\n" for n in range(4)
)
DECISION = """    timeout: 5
decisions: {wet: {states: rain, enter: 0.8, exit: 0.3, when_stale: true}}"""
BURST, TRIPS = 3_000, 2_000
SPLIT = "CPU per message, one at a time", "round trip, median"


def round_trips(trip):
    times = []
    for number in range(TRIPS):
        started = time.perf_counter()
        trip(number)
        times.append(time.perf_counter() - started)
    return np.percentile(times, [50, 99])


def filtering(command):
    days = [serialize_message(Bool(data=seen)) for seen in (True, True, False)]
    with driving(command) as driver:
        driver.await_beliefs(1)
        start = driver.heard_at - driver.started
        publisher = driver.publisher(Bool, "umbrella")
        before = driver.cpu()
        driver.wait(2)
        idle = (driver.cpu() - before) / 2

        def trip(number):
            publisher.publish(days[number % 3])
            driver.await_beliefs(1)

        before = driver.cpu()
        median, tail = round_trips(trip)
        paced = (driver.cpu() - before) / TRIPS
        before, started = driver.cpu(), time.perf_counter()
        for _ in range(TRIPS // 20):
            for number in range(100):
                publisher.publish(days[number % 3])
            driver.await_beliefs(100)
        busy = np.array([time.perf_counter() - started, driver.cpu() - before]) / (5 * TRIPS)
        answer = deserialize_message(driver.newest, Belief).probabilities
        started = time.perf_counter()
        for number in range(BURST):
            publisher.publish(days[number % 3])
        heard = None
        while heard != driver.heard:  # a latched topic may skip beliefs, so wait for quiet
            heard = driver.heard
            driver.wait(0.5)
        figures = {
            "time per message, 100 at a time": busy[0],
            "CPU per message, 100 at a time": busy[1],
            f"time per message, in a burst of {BURST:,}": (driver.heard_at - started) / BURST,
            "CPU per message, one at a time": paced,
            "round trip, median": median,
            "round trip, 99th percentile": tail,
            "start to first belief": start,
            "idle": idle,
        }
        return answer, figures


def classifying(command):
    with driving(command) as driver:
        client = driver.node.create_client(Classify, "bayes_filter/classify")
        assert client.wait_for_service(30)
        driver.wait(1)
        request = Classify.Request(features=[0.1, 1.2, 0.7, 2.0])
        median, _ = round_trips(lambda _: driver.finish(client.call_async(request)))
        answer = driver.finish(client.call_async(request))
        return answer.probabilities, {"~/classify round trip, median": median}


def afresh(measure, command):
    """In a new process, since an earlier run's DDS endpoints linger and cost the node time."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(measure, command).result()


def side_by_side(measure, ours, theirs, peer, relay=None):
    """A `relay` is run in turn with them, to show how much of our time is ROS's own."""
    commands = [ours, theirs, relay] if relay else [ours, theirs]
    runs = [[afresh(measure, command) for command in commands] for _ in range(5)]
    for (our_answer, _), (their_answer, _), *_ in runs:
        agree(our_answer, their_answer)
    for work in runs[0][0][1]:
        # DDS may miss a node's first announcement, and wait 3 s for the next.
        typical = np.min if work.startswith("start") else np.median
        own, plain, *bare = typical([[figures[work] for _, figures in run] for run in runs], axis=0)
        if work == "idle":
            note(f"idle, of one core (plain node: {plain:.2%})", f"{own:.2%}")
        else:
            compare(work, own, {peer: plain})
        if bare and work in SPLIT:
            compare(f"  a bare relay, which is {bare[0] / own:.0%} of ours", bare[0], {peer: plain})


def run():
    with tempfile.TemporaryDirectory() as folder:
        deciding, gaussians = Path(folder, "deciding.yaml"), Path(folder, "gaussians.yaml")
        deciding.write_text(UMBRELLA.read_text() + DECISION)
        gaussians.write_text(GAUSSIANS)
        side_by_side(filtering, our_node(UMBRELLA), plain_node(), "plain node")
        print("With a timeout and a decision, in both:")
        nodes = our_node(deciding), plain_node("decide")
        side_by_side(filtering, *nodes, "plain node", relay=plain_node("relay"))
        side_by_side(classifying, our_node(gaussians), plain_node("classify"), "scikit-learn node")
