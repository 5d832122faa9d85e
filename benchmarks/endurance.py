"""The node over ten minutes, and the tracker over a million steps."""

import tempfile
import time
from pathlib import Path

from sensor_msgs.msg import Temperature

import bayes_filter
from bayes_filter.online.tracker import tracker_for
from benchmarks.driver import driving, our_node
from benchmarks.timing import duration, note

UMBRELLA = Path(__file__).parents[1] / "config" / "umbrella.yaml"
SENSORS, RATE, MINUTES = 8, 200, 10
MODEL = "states: [a, b]\nperiod: 0.02\ndwell: [5, 5]\nsensors:\n" + "".join(
    f"  s{n}: {{topic: s{n}, type: sensor_msgs/Temperature, field: temperature, timeout: 20, "
    "gaussian: [{mean: 0, std: 1}, {mean: 0.1, std: 1}]}\n"
    for n in range(SENSORS)
)


def time_steps():
    tracker = tracker_for(bayes_filter.load(UMBRELLA), lambda _: None)
    for first, stop in (0, 10), (10, 1010), (1010, 1_000_000), (1_000_000, 1_001_000):
        started = time.perf_counter()
        for step in range(first, stop):
            tracker.receive("umbrella", 0, (step + 1) * 5_000_000, [("umbrella", step % 3 > 0)])
        if stop - first == 1000:
            note(f"a step, after {first:,}", duration((time.perf_counter() - started) / 1000))


def watch_memory():
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as model:
        print(MODEL, file=model, flush=True)
        with driving(our_node(model.name)) as driver:
            driver.await_beliefs(1)
            publishers = [driver.publisher(Temperature, f"s{n}") for n in range(SENSORS)]
            message, started, before = Temperature(), time.perf_counter(), driver.cpu()
            for tick in range(1, MINUTES * 60 * RATE + 1):
                driver.wait(max(1e-6, started + tick / RATE - time.perf_counter()))
                stamp = time.time_ns() - 30_000_000  # every reading comes a step or two late
                message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, 10**9)
                message.temperature = tick % 7 / 3 - 1
                for publisher in publishers:
                    publisher.publish(message)
                if tick % (60 * RATE) == 0:
                    work = f"{SENSORS} sensors at {RATE} Hz, minute {tick // (60 * RATE)}"
                    note(work, f"{driver.megabytes():.1f} MB")
            note("  CPU, of one core", f"{(driver.cpu() - before) / (MINUTES * 60):.0%}")


def run():
    time_steps()
    watch_memory()
