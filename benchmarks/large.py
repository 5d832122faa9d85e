"""A million states, beside scipy's bare product; and a bank of filters."""

import resource
import time

import numpy as np
from scipy import sparse

from bayes_filter import Categorical, Filter, FilterBank, Model
from benchmarks.timing import agree, compare, duration, note, random_model, seconds

SIDE = 1000


def time_grid():
    random, cells = np.random.default_rng(0), np.arange(SIDE**2)
    targets = (cells[:, None] + [0, 1, -1, SIDE, -SIDE]) % len(cells)
    T = sparse.csr_matrix((np.full(targets.size, 0.2), (cells.repeat(5), targets.ravel())))
    table = random.dirichlet(np.full(4, 3), len(cells))
    model = Model(len(cells), {"s": Categorical(4, table)}, transition=T)
    backward, columns, live = T.T.tocsr(), table.T.copy(), Filter(model)

    def bare(belief, symbol):
        belief = backward @ belief
        belief *= columns[symbol]
        belief /= belief.sum()
        return belief

    theirs, times = model.prior, []
    for symbol in random.integers(4, size=300).tolist():
        started = time.perf_counter()
        ours = live.step({"s": symbol})
        between = time.perf_counter()
        theirs = bare(theirs, symbol)
        times.append((between - started, time.perf_counter() - between))
    agree(ours, theirs)
    own, peer = np.mean(times[20:], axis=0)
    compare("step, 1,000,000 states, 5 successors", own, {"bare scipy": peer})

    # Once some state is below 1e-300, only logs are exact.
    live.reset(np.where(cells < SIDE, 1 / SIDE, 1e-305))
    note("  the same with most states below 1e-300", duration(seconds(lambda: live.step({"s": 0}))))
    note("  peak memory", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB")


def run():
    time_grid()
    bank = FilterBank(random_model(2), 40_000)
    symbols = {"s0": np.random.default_rng(0).integers(8, size=40_000)}
    note("step, bank of 40,000 two-state filters", duration(seconds(lambda: bank.step(symbols))))
