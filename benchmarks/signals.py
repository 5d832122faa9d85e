"""Windows beside pandas, and the node's CPU with signals beside its CPU for one plain reading."""

import tempfile
from functools import partial

import numpy as np
import pandas as pd

from bayes_filter.expressions.values import Values
from benchmarks.timing import agree, compare, duration, note, seconds

ROWS, MESSAGES = 1_000_000, 4_000
HEAD = "states: [a, b]\ntransition: [[0.9, 0.1], [0.1, 0.9]]\n"
ARRAY = "topic: values, type: std_msgs/msg/Float64MultiArray"
TABLE = "bins: [0.5], likelihood: [[0.6, 0.4], [0.4, 0.6]]"
WINDOWS = [f"{name}(last(x{n}, 25))" for n in range(4) for name in ("mean", "std", "slope")]


def entries(key, lines):
    return f"{key}:\n" + "".join(f"  {line}\n" for line in lines)


def elements(count):
    return entries(
        "sensors", [f"x{n}: {{{ARRAY}, field: 'data[{n}]', {TABLE}}}" for n in range(count)]
    )


# Each model, and the length of the array that it is sent.
MODELS = {
    "one plain reading": (HEAD + elements(1), 1),
    "a 100-element vector": (HEAD + elements(100), 100),
    "twelve windows of 25 steps": (
        HEAD
        + entries("signals", [f"x{n}: {{{ARRAY}, field: 'data[{n}]'}}" for n in range(4)])
        + entries("sensors", [f"w{n}: {{value: '{w}', {TABLE}}}" for n, w in enumerate(WINDOWS)]),
        4,
    ),
}


def in_pandas(name, series, length):
    """pandas has no slope, which is the covariance with the row number over its variance."""
    if name == "slope":
        places = pd.Series(np.arange(float(len(series)))).where(series.notna())
        return series.rolling(length, 2).cov(places) / places.rolling(length, 2).var()
    if name == "std":
        return series.rolling(length, 2).std(ddof=0)
    return getattr(series.rolling(length, 1), name)()


def window(name, series, length, remark):
    values, columns = Values({"v": f"{name}(last(x, {length}))"}, ["x"]), {"x": series.to_numpy()}
    # Only the first rows, since pandas' running sums drift.
    expected = in_pandas(name, series[:5000], length).where(series[:5000].notna())
    agree(values.over(columns).values["v"][:5000], expected, 1e-6)
    ours = seconds(lambda: values.over(columns), 0.2)
    theirs = seconds(lambda: in_pandas(name, series, length), 0.2)
    compare(f"{name} of {length:,} steps{remark}", ours, {"pandas": theirs})


def recordings():
    print(f"Windows over {ROWS:,} rows")
    random = np.random.default_rng(0)
    whole = pd.Series(random.normal(size=ROWS))
    for series, remark in (whole, ""), (whole.mask(random.random(ROWS) < 0.1), ", a tenth missing"):
        for name in "mean", "std", "slope", "max", "median":
            for length in 10, 1000:
                window(name, series, length, remark)


def shortcuts():
    """A slice of all of a window goes the general way, so it shows what each shortcut saves."""
    print("\nShortcuts on a recording, over 20,000 rows")
    columns = {"x": np.random.default_rng(0).normal(size=20_000)}
    for text in "mean(W)", "median(W)", "W[0]":
        short, general = (
            Values({"v": text.replace("W", each)}, columns)
            for each in ("last(x, 1000)", "last(x, 1000)[:]")
        )
        peer = {"without it": seconds(partial(general.over, columns), 0.1)}
        compare(f"{text} of 1,000 steps", seconds(partial(short.over, columns), 0.1), peer)


def live_step(name, length):
    text = f"{name}(last(x, {length}))"
    values, count = Values({"v": text}, ["x"]), 1000
    numbers = np.random.default_rng(0).normal(size=length + count).tolist()

    def run(numbers, past=None):
        for number in numbers:
            past = values.step(past, {"x": number})[2]
        return past

    full = run(numbers[:length])
    note(text, duration(seconds(partial(run, numbers[length:], full), 0.1) / count))


def live():
    print("\nOne live step")
    for name in "mean", "slope":
        for length in 25, 10_000:
            live_step(name, length)


def cpu_per_message(model, length):
    from rclpy.serialization import serialize_message
    from std_msgs.msg import Float64MultiArray

    from benchmarks.driver import driving, our_node

    rows = np.random.default_rng(0).random((100, length)).tolist()
    messages = [serialize_message(Float64MultiArray(data=row)) for row in rows]
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        print(model, file=file, flush=True)
        with driving(our_node(file.name)) as driver:
            driver.await_beliefs(1)
            publisher = driver.publisher(Float64MultiArray, "values")
            before = driver.cpu()
            for _ in range(MESSAGES // len(messages)):
                for message in messages:
                    publisher.publish(message)
                driver.await_beliefs(len(messages))
            return (driver.cpu() - before) / MESSAGES


def node():
    print("\nThe node's CPU per message, 100 at a time; medians of three runs")
    runs = [[cpu_per_message(*each) for each in MODELS.values()] for _ in range(3)]
    costs = np.median(runs, axis=0)
    for work, cost in zip(MODELS, costs, strict=True):
        note(f"{work} ({cost / costs[0]:.2f}x)", duration(cost))


def run():
    recordings()
    shortcuts()
    live()
    node()
