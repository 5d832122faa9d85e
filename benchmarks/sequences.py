"""Whole sequences, beside dynamax (compiled, float64) and hmmlearn (scaled).

Each cell is our time per step, and how many times faster that is than the faster peer.
Where T has zeros the peers can lose states to underflow. Their times count all the same.
"""

import logging
import math
import statistics
import time
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.hidden_markov_model import hmm_filter, hmm_posterior_mode, hmm_smoother

from bayes_filter import em_step
from bayes_filter.frozen import changed
from bayes_filter.probabilities import dense
from benchmarks.timing import (
    SHAPES,
    Afresh,
    agree,
    duration,
    in_hmmlearn,
    random_model,
    sampled,
    seconds,
)

jax.config.update("jax_enable_x64", True)
logging.getLogger("hmmlearn").setLevel(logging.ERROR)  # it warns that the data is too little

SHORT = [(states, steps) for steps in (10, 100) for states in (2, 8, 32, 128)]
MIDDLING = [(states, 1000) for states in (2, 4, 8, 16, 32, 128, 512)]


def dynamax_em(start, T, logs, symbols):
    posterior = hmm_smoother(start, T, logs)
    seen = jax.nn.one_hot(symbols, 8).T @ posterior.smoothed_probs
    return [each / each.sum(axis=1, keepdims=True) for each in (posterior.trans_probs, seen.T)]


@cache
def in_dynamax(feature):
    """Compiled along with the table look-up."""
    function = {
        "filter": lambda *a: hmm_filter(*a[:3]).filtered_probs,
        "smooth": lambda *a: hmm_smoother(*a[:3]).smoothed_probs,
        "viterbi": lambda *a: hmm_posterior_mode(*a[:3]),
        "em_step": dynamax_em,
    }[feature]
    return jax.jit(lambda start, T, table, at: function(start, T, jnp.log(table)[at], at))


def unused(model):
    """The same numbers with nothing yet worked out from them, as in each step of EM."""
    T, kind = model.dynamics.default, model.sensors["s0"].kind
    return model.with_numbers({"s0": changed(kind)}, {T: T.probabilities})


def contenders(feature, model, symbols, implementation="scaling"):
    """Ours and each peer's way to do the work, as functions of nothing."""
    data, column, hmm = {"s0": symbols}, symbols[:, None], in_hmmlearn(model, implementation)
    arrays = [jnp.asarray(a) for a in (hmm.startprob_, hmm.transmat_, hmm.emissionprob_.T, symbols)]
    ours, hmmlearn = {
        # hmmlearn has no filter. Its `score` is the same forward pass, and gives less.
        "filter": (lambda: model.filter(data), lambda: hmm.score(column)),
        "smooth": (lambda: model.smooth(data), lambda: hmm.predict_proba(column)),
        "viterbi": (lambda: model.viterbi(data), lambda: hmm.predict(column)),
        "em_step": (
            Afresh(lambda: unused(model), lambda own: em_step(own, data)),
            Afresh(lambda: in_hmmlearn(model, implementation), lambda own: own.fit(column)),
        ),
    }[feature]
    peers = {"hmmlearn": hmmlearn}
    if len(symbols) >= 1000:
        peers["dynamax"] = lambda: jax.block_until_ready(in_dynamax(feature)(*arrays))
    return ours, peers


def check(feature, model, symbols, ours, hmmlearn):
    """Our result against hmmlearn's."""
    table, T = model.sensors["s0"].kind.likelihood, dense(model.transition)

    def weight(path):  # paths may tie
        start = (model.prior @ T)[path[:1]]
        factors = start, T[path[:-1], path[1:]], table[path, symbols]
        return np.log(np.concatenate(factors)).mean()

    if feature == "filter":
        predicted = np.vstack([model.prior, ours[:-1]]) @ T
        agree(np.log((predicted * table.T[symbols]).sum(axis=1)).mean(), hmmlearn / len(symbols))
    elif feature == "smooth":
        agree(ours, hmmlearn, 1e-6)
    elif feature == "viterbi":
        agree(weight(ours), weight(hmmlearn))
    else:
        agree(ours[1] / len(symbols), hmmlearn.monitor_.history[0] / len(symbols))


def time_one(feature, model, symbols):
    """Our seconds per step, and the ratio to the faster peer."""
    ours, peers = contenders(feature, model, symbols)
    result = ours()
    try:
        check(feature, model, symbols, result, peers["hmmlearn"]())
    except (AssertionError, ValueError):  # it underflowed
        peers["hmmlearn"] = contenders(feature, model, symbols, "log")[1]["hmmlearn"]
        check(feature, model, symbols, result, peers["hmmlearn"]())
    if "dynamax" in peers:
        peers["dynamax"]()  # compiles it
    # Taking turns, so that a slow spell of the machine falls on all alike.
    own, theirs, deadline = math.inf, math.inf, time.perf_counter() + 0.25
    while time.perf_counter() < deadline:
        own = min(own, seconds(ours, 0.01, warm=True))
        theirs = min(theirs, *(seconds(peer, 0.01, 1, warm=True) for peer in peers.values()))
    return own / len(symbols), theirs / own


def time_sizes(sizes):
    cases = {}
    for states, steps in sizes:
        models = [random_model(states, shape) for shape in SHAPES]
        cases[states, steps] = [(model, sampled(model, steps)["s0"]) for model in models]
    for feature in "filter", "smooth", "viterbi", "em_step":
        print(f"{feature:<8}{'states':>6}{'steps':>10}" + "".join(f"{s:>17}" for s in SHAPES))
        ratios = []
        for (states, steps), own in cases.items():
            row = [time_one(feature, *case) for case in own]
            cells = "".join(f"{duration(taken):>10}{ratio:6.1f}x" for taken, ratio in row)
            print(f"{states:>14}{steps:>10,}{cells}")
            ratios += [ratio for _, ratio in row]
        mean, misses = statistics.geometric_mean(ratios), sum(ratio < 2 for ratio in ratios)
        print(
            f"=> mean {mean:.1f}x, least {min(ratios):.2f}x, {misses} of {len(ratios)} below 2x\n"
        )


def run():
    time_sizes(SHORT + MIDDLING)
