"""How long the slowest things that a client can ask for hold up a decision."""

import tempfile
import time
from pathlib import Path

import numpy as np
from bayes_filter.srv import Classify, Estimate, SetBelief
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from scipy.sparse import diags, save_npz
from std_msgs.msg import Bool

from benchmarks.driver import driving, our_node
from benchmarks.timing import duration, note

DECIDING = """
sensors: {s: {topic: s, type: std_msgs/Bool, values: [1, 0], likelihood: o.npz, timeout: 5}}
decisions: {stop: {states: 0, enter: 0.8, exit: 0.2, when_stale: true}}
"""


def ring(folder, size):
    np.savez(folder / "o.npz", np.full((size, 2), 0.5))
    save_npz(folder / "t.npz", diags([0.5, 0.5, 0.5], [0, 1, 1 - size], (size, size)).tocsr())
    (path := folder / "ring.yaml").write_text(f"states: {size}\ntransition: t.npz{DECIDING}")
    return path


def table_file(folder, side):
    rows = np.random.default_rng(0).dirichlet(np.ones(side), side).round(9).tolist()
    text = f"states: {side}\nsensors: {{s: {{values: {side}, likelihood: {rows}}}}}"
    (path := folder / f"{side}.yaml").write_text(text)
    return path


def longest_wait(driver, publisher, service_type, name, **fields):
    """From a reading to its belief, which the node publishes just after the decisions."""
    client = driver.node.create_client(service_type, f"bayes_filter/{name}")
    assert client.wait_for_service(30)
    driver.wait(0.5)
    answer, waits = client.call_async(service_type.Request(**fields)), []
    while not (waits and answer.done()):
        started = time.perf_counter()
        publisher.publish(Bool(data=True))
        driver.await_beliefs(1)
        waits.append(time.perf_counter() - started)
        driver.wait(0.005)
    result = answer.result()
    assert result.results[0].successful if hasattr(result, "results") else result.success, result
    return duration(max(waits))


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for size, ahead in (256, 2**64 - 1), (1_000_000, 600):
            with driving(our_node(ring(folder, size))) as driver:
                driver.await_beliefs(1)
                readings = driver.publisher(Bool, "s")
                asks = {
                    "next to nothing": (Estimate, "predict", {"steps": 0}),
                    f"a prediction of {ahead:,} steps": (Estimate, "predict", {"steps": ahead}),
                    "a smoothing": (Estimate, "smooth", {"steps": 2}),
                    "a new belief": (SetBelief, "set_belief", {"probabilities": [1 / size] * size}),
                    "a classification": (Classify, "classify", {"features": [1.0]}),
                }
                for side in (300, 1400) * (size == 256):
                    path = table_file(folder, side)
                    setting = Parameter("classifier", value=str(path)).to_parameter_msg()
                    work = f"a classifier of {path.stat().st_size / 1e6:.0f} MB"
                    asks[work] = SetParameters, "set_parameters", {"parameters": [setting]}
                for work, (kind, service, fields) in asks.items():
                    wait = longest_wait(driver, readings, kind, service, **fields)
                    note(f"{size:,} states: longest round trip during {work}", wait)
