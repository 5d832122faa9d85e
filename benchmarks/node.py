"""The node, beside plain rclpy.spin nodes that do the same job. Medians of five runs each."""

import struct
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from bayes_filter.msg import Belief
from bayes_filter.srv import Classify
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import LaserScan

from benchmarks.driver import driving, our_node, plain_node
from benchmarks.timing import agree, compare, note

OBSTACLE = Path(__file__).parents[1] / "config" / "obstacle.yaml"
GAUSSIANS = "states: [a, b, c]\nsensors:\n" + "".join(
    f"  x{n}: {{gaussian: {[{'mean': mean, 'std': 1} for mean in range(3)]}}}\n" for n in range(4)
)
BURST, TRIPS = 3_000, 2_000


def scans(count=600, beams=360):
    """Serialized, with noise. An obstacle is ahead in one of every three runs of 100."""
    random = np.random.default_rng(0)
    scan = LaserScan(angle_min=-np.pi, angle_increment=2 * np.pi / beams)
    scan.header.frame_id, scan.range_min, scan.range_max = "base_link", 0.1, 10.0
    for number in range(count):
        scan.ranges = random.normal(0.5 if number // 100 % 3 == 0 else 3, 0.05, beams).tolist()
        yield serialize_message(scan)


def stamped_now(data):
    """A header's stamp follows the four bytes that name the encoding."""
    return data[:4] + struct.pack("=iI", *divmod(time.time_ns(), 10**9)) + data[12:]


def round_trips(trip):
    times = []
    for _ in range(TRIPS):
        started = time.perf_counter()
        trip()
        times.append(time.perf_counter() - started)
    return np.percentile(times, [50, 99])


def filtering(command):
    messages = cycle(list(scans()))
    with driving(command) as driver:
        driver.await_beliefs(1)
        start = driver.heard_at - driver.started
        publisher = driver.publisher(LaserScan, "scan")
        before = driver.cpu()
        driver.wait(2)
        idle = (driver.cpu() - before) / 2

        def trip():
            publisher.publish(stamped_now(next(messages)))
            driver.await_beliefs(1)

        before = driver.cpu()
        median, tail = round_trips(trip)
        paced = (driver.cpu() - before) / TRIPS
        before, started = driver.cpu(), time.perf_counter()
        for _ in range(TRIPS // 20):
            for _ in range(100):
                publisher.publish(stamped_now(next(messages)))
            driver.await_beliefs(100)
        busy = np.array([time.perf_counter() - started, driver.cpu() - before]) / (5 * TRIPS)
        answer = deserialize_message(driver.newest, Belief).probabilities
        started = time.perf_counter()
        for _ in range(BURST):
            publisher.publish(stamped_now(next(messages)))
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
        median, _ = round_trips(lambda: driver.finish(client.call_async(request)))
        answer = driver.finish(client.call_async(request))
        return answer.probabilities, {"~/classify round trip, median": median}


def afresh(measure, command):
    """In a new process, since an earlier run's DDS endpoints linger and cost the node time."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(measure, command).result()


def side_by_side(measure, ours, peers):
    """`peers` has a command for each name. All take turns, so that they share any noise."""
    runs = [[afresh(measure, command) for command in (ours, *peers.values())] for _ in range(5)]
    for (our_answer, _), *others in runs:
        for their_answer, _ in others:
            agree(our_answer, their_answer)
    for work in runs[0][0][1]:
        # DDS may miss a node's first announcement, and wait 3 s for the next.
        typical = np.min if work.startswith("start") else np.median
        own, *theirs = typical([[figures[work] for _, figures in run] for run in runs], axis=0)
        for peer, figure in zip(peers, theirs, strict=True):
            if work == "idle":
                note(f"idle, of one core ({peer}: {figure:.2%})", f"{own:.2%}")
            else:
                compare(work, own, {peer: figure})


def run():
    peers = {"plain node": plain_node()}
    if find_spec("rclpy.experimental"):
        peers["plain node on EventsExecutor"] = plain_node("events")
    side_by_side(filtering, our_node(OBSTACLE), peers)
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as model:
        print(GAUSSIANS, file=model, flush=True)
        side_by_side(classifying, our_node(model.name), {"scikit-learn": plain_node("classify")})
