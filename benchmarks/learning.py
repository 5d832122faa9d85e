"""The default fit beside what a practitioner builds, on public recordings in ../shared/data.

The peer is a random forest or LightGBM, whichever is better on held-out blocks. It is given each
number's value, and its mean, std, min and max over 5, 25 and 100 rows. Its answers are the
evidence of an HMM, whose tempering is tuned on the same blocks.

Each set is a folder of train*.csv and test*.csv, with the columns `time` and `label`.
Times are CPU seconds, from the files to a tuned model, with one thread.
"""

import statistics
import tempfile
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from bayes_filter.msg import Belief
from lightgbm import LGBMClassifier
from rclpy.serialization import deserialize_message
from sklearn.ensemble import RandomForestClassifier
from std_msgs.msg import Float64MultiArray
from threadpoolctl import threadpool_limits

from bayes_filter import Model, Scores, evaluate, fit, save
from bayes_filter.learning.vectors import wired
from bayes_filter.messages.source import Source
from benchmarks.driver import driving, our_node
from benchmarks.timing import agree, compare, duration, note, summarise

DATA = Path(__file__).resolve().parents[2] / "shared/data"
GROUPS = "raw_rate", "labelled"
MOST_ROWS = 8000  # that the trees are fitted to, evenly spaced
FLOOR = 1e-3  # added to their probabilities, since trees give zeros
WEIGHTS, FORGETS = (1, 0.7, 0.4, 0.2, 0.1, 0.05, 0.02), (0, 0.01, 0.1, 0.4, 1)
TREES = (
    lambda: RandomForestClassifier(100, min_samples_leaf=3, random_state=0),
    lambda: LGBMClassifier(n_jobs=1, verbose=-1, random_state=0),
)


def ours(train, test):
    """The accuracy and log-loss of the filter and of `classify`, and the time to fit."""
    started = time.process_time()
    model = fit(train, "label")
    taken = time.process_time() - started
    report = evaluate(model, test, "label")
    modes = "filter", "classify"
    return {mode: (report[mode]["accuracy"], report[mode]["log_loss"]) for mode in modes}, taken


def features(table):
    values = table.drop(columns=["time", "label"])
    numbers, parts = values.select_dtypes("number"), [pd.get_dummies(values)]
    for rows, name in product((5, 25, 100), ("mean", "std", "min", "max")):
        parts.append(numbers.rolling(rows, min_periods=1).agg(name).add_suffix(f" {name} {rows}"))
    return pd.concat(parts, axis=1).fillna(0)


def practitioner(train, test):
    """The peer's accuracy and log-loss, and the time to build it."""
    started = time.process_time()
    tables = list(map(pd.read_csv, train))
    rows = pd.concat(map(features, tables)).fillna(0)
    truth, states = pd.factorize(pd.concat(tables).label, sort=True)
    by_state, size = pd.Series(truth).groupby(truth), len(states)
    blocks = (3 * by_state.cumcount() // by_state.transform("size")).to_numpy()
    prior, counts = np.bincount(truth) / len(truth), np.ones((size, size))
    for own in np.split(truth, np.cumsum([len(each) for each in tables[:-1]], dtype=int)):
        np.add.at(counts, (own[:-1], own[1:]), 1)
    transition = counts / counts.sum(axis=1, keepdims=True)
    hmm = Model(size, {"trees": Scores(size, error_rate=0)}, prior=prior, transition=transition)
    matrix = rows.to_numpy(np.float32)
    sampled = np.arange(len(rows)) % -(-len(rows) // MOST_ROWS) == 0

    def likelihoods(trees, given):
        return (trees.predict_proba(given) + FLOOR) / prior

    tried = []
    for make in TREES:
        held_out = np.empty((len(rows), size))
        for block in range(3):
            kept = sampled & (blocks != block)
            trees = make().fit(matrix[kept], truth[kept])
            held_out[blocks == block] = likelihoods(trees, matrix[blocks == block])
        readings = hmm.readings({"trees": held_out})
        for weight, forget in product(WEIGHTS, FORGETS):
            tempered = hmm.replace(evidence_weight=weight, forget=forget)
            tried.append((score(tempered.filter(readings), truth)[1], make, tempered))
    _, make, tempered = min(tried, key=lambda each: each[0])
    trees = make().fit(matrix[sampled], truth[sampled])
    taken = time.process_time() - started

    beliefs, truths = [], []
    for table in map(pd.read_csv, test):
        given = features(table).reindex(columns=rows.columns, fill_value=0).to_numpy(np.float32)
        beliefs.append(tempered.filter({"trees": likelihoods(trees, given)}))
        truths.append(states.get_indexer(table.label))
    return score(np.concatenate(beliefs), np.concatenate(truths)), taken


def score(beliefs, truth):
    probabilities = np.maximum(beliefs[np.arange(len(truth)), truth], 1e-300)
    return (beliefs.argmax(axis=1) == truth).mean(), -np.log(probabilities).mean()


def print_scores(scores):
    def row(name, pairs):
        print(f"{name:<24}", *(f"{100 * accuracy:8.1f} / {loss:.3f}" for accuracy, loss in pairs))

    print(f"{'accuracy % / log-loss':<24}", *(f"{n:>16}" for n in next(iter(scores.values()))))
    for name, own in scores.items():
        row(name, own.values())
    by_method = [
        np.transpose(each) for each in zip(*map(dict.values, scores.values()), strict=True)
    ]
    row("mean / geometric mean", [(a.mean(), statistics.geometric_mean(b)) for a, b in by_method])
    print()


def made_up(rows, sensors):
    """Four states, which differ in their readings' means and in how those move."""
    random = np.random.default_rng(0)
    label = random.integers(4, size=rows // 100).repeat(100)
    lasting = np.convolve(random.normal(size=rows), np.ones(30) / 30**0.5, "same")
    noise = random.normal(size=(sensors, rows)) * (1 + label / 8)
    return {f"s{n}": (label == n % 4) / 4 + lasting + noise[n] for n in range(sensors)}, label


def print_growth():
    for rows, sensors in (10_000, 12), (100_000, 12), (1_000_000, 12), (10_000, 120):
        data, label = made_up(rows, sensors)
        started = time.process_time()
        fit(data | {"label": label}, "label")
        note(f"fit, {rows:,} rows, {sensors} sensors", duration(time.process_time() - started))


def print_node():
    """The node's whole CPU time for each message, with a history for each of 12 sensors."""
    data, label = made_up(10_000, 12)
    model = fit(data | {"label": label}, "label")
    assert len(model.sensors) == 24
    model = wired(model, Source("values", "std_msgs/msg/Float64MultiArray", "data"))
    rows = np.column_stack(list(data.values()))[:3000]
    with tempfile.NamedTemporaryFile(suffix=".yaml") as file:
        save(model, file.name)
        with driving(our_node(file.name)) as driver:
            driver.await_beliefs(1)
            publisher, before = driver.publisher(Float64MultiArray, "values"), driver.cpu()
            for row in rows.tolist():
                publisher.publish(Float64MultiArray(data=row))
                driver.await_beliefs(1)
            taken = (driver.cpu() - before) / len(rows)
            last = deserialize_message(driver.newest, Belief).probabilities
    agree(last, model.filter(dict(zip(data, rows.T, strict=True)))[-1])
    note("the node's CPU for a step of 12 fitted sensors", duration(taken))


@threadpool_limits.wrap(1)
def run():
    warnings.simplefilter("ignore")
    print_node()  # first, as that also loads the compiled loops
    times = {}
    for group in GROUPS:
        scores = {}
        for folder in sorted(path for path in DATA.glob(f"{group}/*") if path.is_dir()):
            files = [sorted(folder.glob(f"{part}*.csv")) for part in ("train", "test")]
            (own, taken), (peer, peer_taken) = ours(*files), practitioner(*files)
            scores[folder.name], times[folder.name] = own | {"peer": peer}, (taken, peer_taken)
        if scores:
            print_scores(scores)
    if times:
        summarise("fit", [compare(f"fit, {n}", a, {"peer": b}) for n, (a, b) in times.items()])
    else:
        print(f"no recordings in {DATA}")
    print_growth()
