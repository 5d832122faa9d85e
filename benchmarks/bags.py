"""A bag of 1 GB in each storage: reading it, `inspect`, and `extract` beside `replay`."""

import time
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from bayes_filter.cli import main
from bayes_filter.inspection import inspect
from bayes_filter.recordings.bags import open_bag
from benchmarks.timing import compare

SECONDS = 1000
RATES = {"/imu": 200, "/scan": 10, "/camera": 20}  # The camera's pictures are 44 kB each.
STORE = get_typestore(Stores.ROS2_JAZZY)
MODEL = """
states: [rough, smooth]
period: 0.1
transition: [[0.99, 0.01], [0.01, 0.99]]
sensors:
  ahead: {topic: scan, sector: [-0.3, 0.3], bins: [1], likelihood: &weak [[0.4, 0.6], [0.6, 0.4]]}
  bounce: {topic: imu, field: linear_acceleration.z, per_step: std, bins: [1], likelihood: *weak}
"""


def make(name, *values):
    return STORE.types[name.replace("/", "/msg/")](*values)


def message(topic, nanoseconds, random):
    header = make(
        "std_msgs/Header", make("builtin_interfaces/Time", *divmod(nanoseconds, 10**9)), ""
    )
    if topic == "/camera":
        picture = np.frombuffer(random.bytes(44_000), np.uint8)
        return make("sensor_msgs/CompressedImage", header, "jpeg", picture)
    if topic == "/scan":
        ranges = random.uniform(0.2, 9, 1080).astype(np.float32)
        geometry = -3.14, 3.14, 6.28 / 1080, 0.0, 0.0, 0.1, 10.0
        return make("sensor_msgs/LaserScan", header, *geometry, ranges, ranges)
    level, unknown = make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0), np.zeros(9)
    felt = make("geometry_msgs/Vector3", *random.normal(size=3))
    return make("sensor_msgs/Imu", header, level, unknown, felt, unknown, felt, unknown)


def write_bag(path, storage):
    random, connections = np.random.default_rng(0), {}
    ticks = [(n * 10**9 // rate, t) for t, rate in RATES.items() for n in range(rate * SECONDS)]
    with Writer(path, version=9, storage_plugin=storage) as writer:
        for since, topic in sorted(ticks):
            now = 1_700_000_000 * 10**9 + since
            made = message(topic, now, random)
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, made.__msgtype__, typestore=STORE)
            writer.write(connections[topic], now, STORE.serialize_cdr(made, made.__msgtype__))


def read_ours(path):
    with open_bag(path) as bag:
        deque(bag.messages(RATES), 0)


def read_rosbags(path):
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            reader.deserialize(data, connection.msgtype)


def command(name):
    def run_on(path):
        (model := path.with_name("model.yaml")).write_text(MODEL)
        assert main([name, str(model), str(path), "-o", str(path.with_name("out.csv"))]) == 0

    return run_on


def best_of_two(work, path):
    times = []
    for _ in range(2):
        started = time.perf_counter()
        work(path)
        times.append(time.perf_counter() - started)
    return min(times)


def run():
    for storage in StoragePlugin:
        with TemporaryDirectory() as folder:
            write_bag(path := Path(folder, "bag"), storage)
            size = sum(each.stat().st_size for each in path.iterdir())
            bag = f"{size / 1e9:.1f} GB of {storage.name.lower()}"
            peer = {"rosbags, decoding it all": best_of_two(read_rosbags, path)}
            compare(f"decode every message, {bag}", best_of_two(read_ours, path), peer)
            compare(f"inspect, {bag}", best_of_two(inspect, path), peer)
            replay = {"replay": best_of_two(command("replay"), path)}
            compare(f"extract, {bag}", best_of_two(command("extract"), path), replay)
