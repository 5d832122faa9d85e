"""`cluster` beside hmmlearn's diagonal GaussianHMM, on the public sets with their labels left out.

Both get the numeric columns as Gaussians, and as many states as there are labels. Each runs
with three seeds, and the medians are shown. hmmlearn makes one start, of up to 100 iterations.

A density can be made as high as one likes by narrowing a state onto a repeated value, which
`cluster` never does. So hmmlearn is scored twice: as it is, and with the same floor on each std.
"""

import logging
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from hmmlearn.hmm import GaussianHMM

from bayes_filter import SetAsideWarning, cluster

SETS = Path(__file__).resolve().parents[2] / "shared" / "data" / "labelled"

logging.getLogger("hmmlearn").setLevel(logging.ERROR)


def tables(folder, part):
    """The numeric columns of each file, and the number of labels."""
    read = [pd.read_csv(path) for path in sorted(folder.glob(f"{part}*.csv"))]
    numbers = [each.drop(columns=["time", "label"]).select_dtypes("number") for each in read]
    return [each.dropna() for each in numbers], pd.concat(read)["label"].nunique()


def ours(train, test, states, seed):
    kinds = dict.fromkeys(train[0], "gaussian")
    started = time.perf_counter()
    model = cluster(train, states, sensors=list(kinds), kinds=kinds, seed=seed)
    taken = time.perf_counter() - started
    return taken, sum(map(model.log_likelihood, test)) / sum(map(len, test))


def theirs(train, test, states, seed):
    rows, peer = np.vstack(train), GaussianHMM(states, "diag", n_iter=100, random_state=seed)
    started = time.perf_counter()
    peer.fit(rows, list(map(len, train)))
    taken = time.perf_counter() - started

    def held_out():
        return peer.score(np.vstack(test), list(map(len, test))) / sum(map(len, test))

    as_it_is = held_out()
    peer.covars_ = np.maximum(peer.covars_.diagonal(axis1=1, axis2=2), 1e-4 * rows.var(axis=0))
    return taken, as_it_is, held_out()


def run():
    warnings.simplefilter("ignore", SetAsideWarning)
    if not SETS.is_dir():
        print(f"skipped: there is no {SETS}")
        return
    print(f"{'':<24}{'seconds':>26}{'held-out nats per step':>32}")
    print(f"{'set':<17}states{'ours':>9}{'hmmlearn':>10}{'ratio':>8}", end="")
    print(f"{'ours':>10}{'hmmlearn':>11}{'floored':>11}")
    for folder in sorted(path for path in SETS.iterdir() if path.is_dir()):
        (train, states), (test, _) = tables(folder, "train"), tables(folder, "test")
        ours(train, test, states, 0)  # loads the compiled loops
        runs = [(*ours(train, test, states, n), *theirs(train, test, states, n)) for n in range(3)]
        own, score, peer, as_it_is, floored = np.median(runs, axis=0)
        print(f"{folder.name:<17}{states:>6}{own:>9.3f}{peer:>10.3f}{peer / own:>7.1f}x", end="")
        print(f"{score:>10.3f}{as_it_is:>11.3f}{floored:>11.3f}")
