"""The command line as a whole process."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import agree, compare, note, seconds

CONFIG = Path(__file__).parents[1] / "config"
BYTECODE = tempfile.TemporaryDirectory()
SKELETON = """
period: 0.125
sensors: {speed: {per_step: mean}, shake: {per_step: std}, trend: {value: "mean(last(speed, 20))"}}
"""
OBJECTS = """
states: [a, b, c, d, e, f, g, h]
transition: identity
forget: 0.01
objects: {expire: 0.1}
sensors: {detector: {scores: [a, b, c, d, e, f, g, h], timeout: 1}}
decisions: {any_a: {states: [a], enter: 0.9, exit: 0.2, when_stale: true}}
"""


def process(*arguments):
    """Its bytecode is cached, as an installed package's is, whatever this shell says."""
    caching = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": BYTECODE.name}
    words = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(words, text=True, env=os.environ | caching)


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


def time_objects(folder, lifetime):
    """A million detections: 200 objects in each of 5,000 frames, with a score for 8 classes."""
    model, data, ours = folder / "objects.yaml", folder / "d.csv", folder / "o.csv"
    model.write_text(OBJECTS)
    frames, places = np.divmod(np.arange(1_000_000), 200)
    scores = np.random.default_rng(0).dirichlet(np.ones(8), len(frames)).round(3)
    ids = (frames + places) // lifetime * 200 + places
    columns = {f"detector.{name}": own for name, own in zip("abcdefgh", scores.T, strict=True)}
    pd.DataFrame({"time": (frames / 30).round(4), "id": ids, **columns}).to_csv(data, index=False)
    own = seconds(lambda: command("replay", model, data, "-o", ours))
    note(f"replay, 1,000,000 detections of ids that last {lifetime:,} frames", f"{own:.1f} s")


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


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        time_replay(folder, timed=False)
        time_replay(folder, timed=True)
        for lifetime in 5000, 10:
            time_objects(folder, lifetime)
        for rows in 10_000, 1_000_000:
            time_extract(folder, rows)
        time_check()
