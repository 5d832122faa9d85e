"""Bags beside rosbags alone: one topic of each sort, and 1 GB of several in each storage."""

from collections import deque
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

import bayes_filter
from bayes_filter import recordings
from bayes_filter.cli import main
from bayes_filter.offline.bags.bag import open_bag
from benchmarks.processes import CONFIG, command, peak_memory
from benchmarks.timing import compare, note, seconds

STORE = get_typestore(Stores.ROS2_JAZZY)
RANGER = """
states: 2
transition: [[0.9, 0.1], [0.1, 0.9]]
sensors: {r: {topic: ranger, field: range, bins: [1], likelihood: [[0.8, 0.2], [0.1, 0.9]]}}
"""
SCAN_AND_IMU = """
states: [rough, smooth]
period: 0.1
transition: [[0.99, 0.01], [0.01, 0.99]]
sensors:
  ahead: {topic: scan, sector: [-0.3, 0.3], bins: [1], likelihood: &weak [[0.4, 0.6], [0.6, 0.4]]}
  bounce: {topic: imu, field: linear_acceleration.z, per_step: std, bins: [1], likelihood: *weak}
"""


def make(name, *values):
    return STORE.types[name.replace("/", "/msg/")](*values)


def scan(header, random, beams=2000):
    ranges = random.uniform(0.5, 9, beams).astype(np.float32)
    geometry = -np.pi, np.pi, 2 * np.pi / beams, 0.0, 0.1, 0.1, 8.0
    return make("sensor_msgs/LaserScan", header, *geometry, ranges, ranges[:0])


def imu(header, random):
    vector, spread = make("geometry_msgs/Vector3", *random.normal(size=3)), np.zeros(9)
    level = make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0)
    return make("sensor_msgs/Imu", header, level, spread, vector, spread, vector, spread)


def ranger(header, random):
    return make("sensor_msgs/Range", header, 0, 0.1, 0.02, 4.0, random.uniform(0.1, 4), 0.0)


def camera(header, random):
    picture = np.frombuffer(random.bytes(44_000), np.uint8)
    return make("sensor_msgs/CompressedImage", header, "jpeg", picture)


def write_bag(path, topics, duration, storage=StoragePlugin.MCAP):
    """`topics` has each one's rate, and what makes its messages. Gives the size in bytes."""
    random, connections = np.random.default_rng(0), {}
    ticks = [(n * 10**9 // hz, t) for t, (hz, _) in topics.items() for n in range(hz * duration)]
    with Writer(path, version=9, storage_plugin=storage) as writer:
        for since, topic in sorted(ticks):
            now = 1_700_000_000 * 10**9 + since
            stamp = make("builtin_interfaces/Time", *divmod(now, 10**9))
            made = topics[topic][1](make("std_msgs/Header", stamp, ""), random)
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, made.__msgtype__, typestore=STORE)
            writer.write(connections[topic], now, STORE.serialize_cdr(made, made.__msgtype__))
    return sum(each.stat().st_size for each in path.iterdir())


def read_ours(path):
    with open_bag(path) as bag:
        deque(bag.messages(bag.counts), 0)


def read_rosbags(path):
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            reader.deserialize(data, connection.msgtype)


def time_one_topic(what, count, topic, maker, model_text):
    with TemporaryDirectory() as folder:
        path, model_file = Path(folder, "bag"), Path(folder, "model.yaml")
        model_file.write_text(model_text)
        size = write_bag(path, {topic: (200, maker)}, count // 200)
        model = bayes_filter.load(model_file)
        ours = seconds(lambda: model.filter(recordings.read(path, model.inputs)[0]))
        peer = {"rosbags alone": seconds(lambda: read_rosbags(path)) / count}
        compare(f"bag of {count:,} {what}, per message", ours / count, peer)
        peak = peak_memory("replay", model_file, path)
        note(f"  {size / 1e6:.0f} MB on disk; replay's peak memory", peak)


def time_outputs():
    """Whole processes, on twenty minutes of scans at 10 Hz."""
    with TemporaryDirectory() as folder:
        path, model_file = Path(folder, "bag"), Path(folder, "model.yaml")
        model_file.write_text((CONFIG / "obstacle.yaml").read_text())
        write_bag(path, {"/scan": (10, partial(scan, beams=360))}, 1200)

        def replay(output, *options):
            return seconds(lambda: command("replay", model_file, path, "-o", output, *options))

        plain = {"replay": replay(f"{folder}/out.csv")}
        compare("replay --events", replay(f"{folder}/out.csv", "--events"), plain)
        compare("replay -o F.mcap", replay(f"{folder}/out.mcap"), plain)


def time_large_bag(storage):
    with TemporaryDirectory() as folder:
        path, model_file = Path(folder, "bag"), Path(folder, "model.yaml")
        model_file.write_text(SCAN_AND_IMU)
        topics = {"/imu": (200, imu), "/scan": (10, scan), "/camera": (20, camera)}
        bag = f"{write_bag(path, topics, 1000, storage) / 1e9:.1f} GB of {storage.name.lower()}"

        def best_of_two(work):
            return seconds(lambda: work(path), budget=0, runs=2, warm=True)

        def in_process(name, path):
            assert main([name, str(model_file), str(path), "-o", f"{folder}/out.csv"]) == 0

        peer = {"rosbags, decoding it all": best_of_two(read_rosbags)}
        compare(f"decode every message, {bag}", best_of_two(read_ours), peer)
        compare(f"inspect, {bag}", best_of_two(bayes_filter.inspect), peer)
        replay = {"replay": best_of_two(partial(in_process, "replay"))}
        compare(f"extract, {bag}", best_of_two(partial(in_process, "extract")), replay)


def run():
    obstacle, terrain = ((CONFIG / f"{name}.yaml").read_text() for name in ("obstacle", "terrain"))
    for count, beams in (5_000, 2000), (50_000, 2000), (50_000, 360):
        maker = partial(scan, beams=beams)
        time_one_topic(f"scans of {beams:,} beams", count, "/scan", maker, obstacle)
    time_one_topic("Imu messages", 200_000, "/imu", imu, terrain)
    time_one_topic("Range messages", 200_000, "/ranger", ranger, RANGER)
    time_outputs()
    for storage in StoragePlugin:
        time_large_bag(storage)
