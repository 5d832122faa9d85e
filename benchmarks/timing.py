"""Timing, reporting, and the models to time."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bayes_filter import Categorical, Model
from bayes_filter.probabilities import dense

SHAPES = ["mixing", "sticky", "left-to-right", "identity", "cyclic"]


class Afresh(NamedTuple):
    """Work on something that is made anew for each run. Making it is not timed."""

    make: Callable
    use: Callable

    def __call__(self):
        return self.use(self.make())


def seconds(work, budget=0.5, runs=3, warm=False):
    """The best of several runs, after one to warm up unless it is `warm` already."""
    if not warm:
        work()
    times, deadline = [], time.perf_counter() + budget
    while len(times) < runs or time.perf_counter() < deadline:
        run = partial(work.use, work.make()) if isinstance(work, Afresh) else work
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
    return min(times)


def duration(value):
    for unit, size in ("s", 1), ("ms", 1e-3), ("µs", 1e-6):
        if value >= size:
            return f"{value / size:.3g} {unit}"
    return f"{value / 1e-9:.3g} ns"


def compare(work, ours, peers):
    """Print our time beside the fastest of the peers', and give how many times faster we are."""
    peer = min(peers, key=peers.get)
    ratio = peers[peer] / ours
    print(f"{work:<50}{duration(ours):>10}{duration(peers[peer]):>10}  {ratio:6.2f}x  {peer}")
    return ratio


def summarise(work, ratios):
    mean = statistics.geometric_mean(ratios)
    print(f"=> {work}: geometric mean {mean:.2f}x, least {min(ratios):.2f}x\n")


def note(work, figure):
    print(f"{work:<50}{figure:>10}")


def agree(ours, theirs, tolerance=1e-9):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)


def random_model(states, shape="mixing", seed=0, sensors=1):
    """Its sensors are called s0, s1, …, and have eight symbols."""
    random = np.random.default_rng(seed)
    onward = np.eye(states, k=1)
    onward[-1, -1] = 1
    transition = {
        "mixing": 0.5 * np.eye(states) + 0.5 * random.dirichlet(np.ones(states), states),
        "sticky": 0.999 * np.eye(states) + 0.001 / states,
        "left-to-right": 0.999 * np.eye(states) + 0.001 * onward,
        "identity": np.eye(states),
        "cyclic": np.roll(np.eye(states), 1, axis=1),
    }[shape]
    kinds = {f"s{n}": Categorical(8, random.dirichlet(np.ones(8), states)) for n in range(sensors)}
    return Model(states, kinds, transition=transition)


def sampled(model, steps):
    """Each sensor's symbols."""
    from bayes_filter.model.sampling import sample

    blocks = [values for _, values in sample(model, steps, seed=1)]
    return {n: np.concatenate([each[n] for each in blocks]).astype(np.int64) for n in model.sensors}


def in_hmmlearn(model, implementation="scaling"):
    from hmmlearn.hmm import CategoricalHMM

    peer = CategoricalHMM(
        len(model.states), implementation=implementation, init_params="", n_iter=1, n_features=8
    )
    peer.transmat_ = dense(model.transition).copy()
    peer.startprob_ = model.prior @ peer.transmat_
    peer.emissionprob_ = model.sensors["s0"].kind.likelihood.copy()
    return peer
