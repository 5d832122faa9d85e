"""The default fit beside scikit-learn's trees, on public recordings in ../shared/data/labelled.

Each set is a folder of train*.csv and test*.csv, with the columns `time` and `label`.
"""

import statistics
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import cross_val_score

from bayes_filter import Model, Scores, evaluate, fit
from benchmarks.timing import compare, duration, note, summarise

SETS = Path(__file__).resolve().parents[2] / "shared/data/labelled"
FLOOR = 1e-3  # added to a peer's probabilities, since trees give zeros


class Score(NamedTuple):
    accuracy: float
    log_loss: float
    flips: int


def forest():
    return RandomForestClassifier(100, min_samples_leaf=3, random_state=0)


def ours(folder):
    """The scores of the filter and of `classify`, the label's changes, and the seconds to fit."""
    train, test = (sorted(folder.glob(f"{part}*.csv")) for part in ("train", "test"))
    started = time.perf_counter()
    model = fit(train, "label")
    taken = time.perf_counter() - started
    report = evaluate(model, test, "label")
    scores = {mode: Score(*map(report[mode].get, Score._fields)) for mode in ("filter", "classify")}
    return scores, report["changes"], taken


def peers(folder):
    """Their scores, and the seconds that a five-fold cross-validation of the forest takes."""
    train, test = (
        [pd.read_csv(path) for path in sorted(folder.glob(f"{part}*.csv"))]
        for part in ("train", "test")
    )
    rows = pd.concat(train)
    states = sorted(rows.label.unique())
    names = pd.get_dummies(rows.drop(columns=["time", "label"])).columns

    def features(table):
        return pd.get_dummies(table).reindex(columns=names, fill_value=0).to_numpy(float)

    def truth(table):
        return pd.Categorical(table.label, states).codes

    def beliefs(peer):
        peer.fit(features(rows), truth(rows))
        chances = (peer.predict_proba(features(table)) + FLOOR for table in test)
        return [each / each.sum(axis=1, keepdims=True) for each in chances]

    counted = fit(train, "label", plain=True)  # for its prior and T
    hmm = Model(
        states, {"forest": Scores(states)}, prior=counted.prior, transition=counted.transition
    )
    found = {"forest": beliefs(forest())}
    found["boosted trees"] = beliefs(HistGradientBoostingClassifier(random_state=0))
    found["forest and HMM"] = [hmm.filter({"forest": each / hmm.prior}) for each in found["forest"]]
    truths = [truth(table) for table in test]

    started = time.perf_counter()
    cross_val_score(forest(), features(rows), truth(rows), cv=5)
    taken = time.perf_counter() - started
    return {name: score(each, truths) for name, each in found.items()}, taken


def score(beliefs, truths):
    flips = sum(np.count_nonzero(np.diff(each.argmax(axis=1))) for each in beliefs)
    beliefs, truth = np.concatenate(beliefs), np.concatenate(truths)
    chances = beliefs[np.arange(len(truth)), truth]
    return Score((beliefs.argmax(axis=1) == truth).mean(), -np.log(chances).mean(), flips)


def print_scores(scores, changes):
    def row(name, cells):
        print(f"{name:<24}", *(f"{cell:>15}" for cell in cells))

    def cell(accuracy, log_loss, *_):
        return f"{100 * accuracy:.1f} / {log_loss:.3f}"

    methods = list(next(iter(scores.values())))
    row("accuracy % / log-loss", methods)
    for name, own in scores.items():
        row(name, [cell(*each) for each in own.values()])
    means = []
    for method in methods:
        accuracies, losses, _ = zip(*(own[method] for own in scores.values()), strict=True)
        means.append(cell(statistics.mean(accuracies), statistics.geometric_mean(losses)))
    row("mean / geometric mean", means)
    print()
    row("changes of state", [*methods, "label"])
    for name, own in scores.items():
        row(name, [*(each.flips for each in own.values()), changes[name]])
    print()


def print_growth():
    random = np.random.default_rng(0)
    for rows in 10_000, 100_000, 1_000_000:
        label = random.integers(4, size=rows // 50).repeat(50)
        shared = random.normal(size=rows)
        data = {f"s{n}": (label == n % 4) + shared + random.normal(size=rows) for n in range(12)}
        started = time.perf_counter()
        fit(data | {"label": label}, "label")
        note(f"fit, {rows:,} rows, 12 sensors, 4 states", duration(time.perf_counter() - started))


def run():
    warnings.simplefilter("ignore")
    if SETS.is_dir():
        scores, changes, times = {}, {}, {}
        for folder in sorted(SETS.iterdir()):
            ours(folder)  # loads the libraries and the compiled loops
            own, changes[folder.name], taken = ours(folder)
            theirs, validating = peers(folder)
            scores[folder.name], times[folder.name] = own | theirs, (taken, validating)
        print_scores(scores, changes)
        peer = "five-fold cross-validation of the forest"
        summarise("fit", [compare(f"fit, {n}", own, {peer: cv}) for n, (own, cv) in times.items()])
    else:
        print(f"no recordings in {SETS}")
    print_growth()
