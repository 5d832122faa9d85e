"""The command line as a whole process, and bags beside rosbags alone."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from rosbags.rosbag2 import Reader, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

import bayes_filter
from bayes_filter import recordings
from benchmarks.timing import agree, compare, note, seconds

CONFIG = Path(__file__).parents[1] / "config"
RANGER = """
states: 2
transition: [[0.9, 0.1], [0.1, 0.9]]
sensors: {r: {topic: ranger, field: range, bins: [1], likelihood: [[0.8, 0.2], [0.1, 0.9]]}}
"""
SKELETON = """
period: 0.125
sensors: {speed: {per_step: mean}, shake: {per_step: std}, trend: {value: "mean(last(speed, 20))"}}
"""
STORE = get_typestore(Stores.ROS2_JAZZY)


def process(*arguments):
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True)


def command(*arguments):
    return process("-m", "bayes_filter", *arguments)


def peak_memory(*arguments):
    script = "import bayes_filter.cli as c; c.main(); print(open('/proc/self/status').read())"
    kilobytes = process("-c", script, *arguments).split("VmHWM:")[1].split()[0]
    return f"{int(kilobytes) / 1000:.0f} MB"


def time_replay(folder, timed):
    model, data, ours, theirs = CONFIG / "umbrella.yaml", *(folder / f"{n}.csv" for n in "dot")
    command("simulate", model, "--steps", 1_000_000, "--seed", 1, "-o", data)
    if timed:
        milliseconds = 17 * 10**11 + np.random.default_rng(0).integers(5, 15, 1_000_000).cumsum()
        pd.read_csv(data).assign(time=milliseconds / 1000).to_csv(data, index=False)
    own = seconds(lambda: command("replay", model, data, "-o", ours))
    peer = seconds(lambda: process(Path(__file__).with_name("plain_replay.py"), data, theirs))
    agree(*(pd.read_csv(path)[["time", "p_rain"]] for path in (ours, theirs)))
    compare("replay, 1,000,000 rows" + ", timed" * timed, own, {"pandas and hmmlearn": peer})


def time_extract(folder, rows):
    """From a raw table, beside the same steps and window in pandas."""
    skeleton, data, ours, theirs = folder / "skeleton.yaml", *(folder / f"{n}.csv" for n in "dot")
    skeleton.write_text(SKELETON)
    random = np.random.default_rng(0)
    times = (17 * 10**11 + random.integers(5, 15, rows).cumsum()) / 1000
    speed, shake = random.normal(size=(2, rows)).round(4)
    pd.DataFrame({"time": times, "speed": speed, "shake": shake}).to_csv(data, index=False)
    own = seconds(lambda: command("extract", skeleton, data, "-o", ours))
    peer = seconds(lambda: process(Path(__file__).with_name("plain_extract.py"), data, theirs))
    agree(*(pd.read_csv(path)[["speed", "shake", "trend"]] for path in (ours, theirs)))
    compare(f"extract, {rows:,} timed rows", own, {"a pandas script": peer})


def time_check():
    peer = seconds(lambda: process("-c", "import hmmlearn.hmm"), 3)
    for name in "umbrella.yaml", "blocked_path.yaml":
        own = seconds(lambda name=name: command("check", CONFIG / name), 2)
        compare(f"check {name}", own, {"import hmmlearn.hmm": peer})


def make(name, *values):
    return STORE.types[name.replace("/", "/msg/")](*values)


def scan(header, random, beams):
    ranges = random.uniform(0.5, 9, beams).astype(np.float32)
    geometry = -np.pi, np.pi, 2 * np.pi / beams, 0.0, 0.1, 0.1, 8.0
    return make("sensor_msgs/LaserScan", header, *geometry, ranges, ranges[:0])


def imu(header, random, _):
    vector, spread = make("geometry_msgs/Vector3", *random.normal(size=3)), np.zeros(9)
    level = make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0)
    return make("sensor_msgs/Imu", header, level, spread, vector, spread, vector, spread)


def ranger(header, random, _):
    return make("sensor_msgs/Range", header, 0, 0.1, 0.02, 4.0, random.uniform(0.1, 4), 0.0)


def write_bag(path, kind, count, beams):
    random = np.random.default_rng(0)
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        connection = None
        for time in range(10**9, 10**9 + count * 5_000_000, 5_000_000):
            header = make(
                "std_msgs/Header", make("builtin_interfaces/Time", *divmod(time, 10**9)), ""
            )
            message = kind(header, random, beams)
            name = message.__msgtype__
            connection = connection or writer.add_connection(
                f"/{kind.__name__}", name, typestore=STORE
            )
            writer.write(connection, time, STORE.serialize_cdr(message, name))


def time_bag(folder, model_file, kind, count, beams=0):
    path = folder / f"{kind.__name__}_{count}_{beams}"
    write_bag(path, kind, count, beams)
    model = bayes_filter.load(CONFIG / model_file)

    def bare():
        with Reader(path) as reader:
            for connection, _, data in reader.messages():
                STORE.deserialize_cdr(data, connection.msgtype)

    work = f"bag of {count:,} {kind.__name__}s" + f" of {beams:,} beams" * bool(beams)
    own = seconds(lambda: model.filter(recordings.read(path, model.inputs)[0]))
    compare(f"{work}, per message", own / count, {"rosbags alone": seconds(bare) / count})
    size = sum(each.stat().st_size for each in path.iterdir()) / 1e6
    note(
        f"  {size:.0f} MB on disk; replay's peak memory",
        peak_memory("replay", CONFIG / model_file, path),
    )


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        time_replay(folder, timed=False)
        time_replay(folder, timed=True)
        for rows in 10_000, 1_000_000:
            time_extract(folder, rows)
        time_check()
        for count in 5_000, 50_000:
            time_bag(folder, "obstacle.yaml", scan, count, 2000)
        time_bag(folder, "obstacle.yaml", scan, 50_000, 360)
        time_bag(folder, "terrain.yaml", imu, 200_000)
        (folder / "ranger.yaml").write_text(RANGER)
        time_bag(folder, folder / "ranger.yaml", ranger, 200_000)
