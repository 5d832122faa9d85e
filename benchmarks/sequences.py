"""Whole sequences, beside dynamax (compiled, float64) and hmmlearn. Times are per step."""

import logging

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.hidden_markov_model import hmm_filter, hmm_posterior_mode, hmm_smoother

from bayes_filter import em_step
from benchmarks.timing import agree, compare, in_hmmlearn, random_model, sampled, seconds, summarise

jax.config.update("jax_enable_x64", True)
logging.getLogger("hmmlearn").setLevel(logging.ERROR)  # it warns that the data is too little

SIZES = {2: 1_000_000, 8: 1_000_000, 16: 300_000, 32: 100_000, 128: 20_000, 512: 4_000}


def in_dynamax(function, model, symbols):
    """`function(start, T, log-likelihoods, symbols)`, compiled along with the table look-up."""
    table = model.sensors["s0"].kind.likelihood
    arrays = [jnp.asarray(a) for a in (model.prior @ model.transition, model.transition, table.T)]
    symbols = jnp.asarray(symbols)
    compiled = jax.jit(lambda start, T, table, at: function(start, T, jnp.log(table)[at], at))
    return lambda: jax.block_until_ready(compiled(*arrays, symbols))


def filtering(model, data):
    peer = in_dynamax(lambda *a: hmm_filter(*a[:3]).filtered_probs, model, data["s0"])
    agree(model.filter(data), peer())
    return lambda: model.filter(data), {"dynamax": peer}


def smoothing(model, data):
    hmm, column = in_hmmlearn(model), data["s0"][:, None]
    peers = {
        "dynamax": in_dynamax(lambda *a: hmm_smoother(*a[:3]).smoothed_probs, model, data["s0"]),
        "hmmlearn": lambda: hmm.predict_proba(column),
    }
    for peer in peers.values():
        agree(model.smooth(data), peer())
    return lambda: model.smooth(data), peers


def decoding(model, data):
    hmm, symbols = in_hmmlearn(model), data["s0"]
    peers = {
        "dynamax": in_dynamax(lambda *a: hmm_posterior_mode(*a[:3]), model, symbols),
        "hmmlearn": lambda: hmm.predict(symbols[:, None]),
    }

    def weight(path):  # paths may tie
        factors = model.transition[path[:-1], path[1:]], hmm.emissionprob_[path, symbols]
        return np.log(np.concatenate([hmm.startprob_[path[:1]], *factors])).mean()

    for peer in peers.values():
        agree(weight(model.viterbi(data)), weight(np.asarray(peer())))
    return lambda: model.viterbi(data), peers


def learning(model, data):
    def hmmlearn():
        return in_hmmlearn(model).fit(data["s0"][:, None]).transmat_

    def dynamax(start, T, logs, symbols):
        posterior = hmm_smoother(start, T, logs)
        seen = jax.nn.one_hot(symbols, 8).T @ posterior.smoothed_probs
        return [each / each.sum(axis=1, keepdims=True) for each in (posterior.trans_probs, seen.T)]

    compiled = in_dynamax(dynamax, model, data["s0"])
    peers = {"hmmlearn": hmmlearn, "dynamax": lambda: compiled()[0]}
    for peer in peers.values():
        agree(em_step(model, data)[0].transition, peer())
    return lambda: em_step(model, data), peers


def time_one(feature, work, model, steps):
    ours, peers = feature(model, sampled(model, steps))
    times = {name: seconds(peer) / steps for name, peer in peers.items()}
    return compare(work, seconds(ours) / steps, times)


FEATURES = {"filter": filtering, "smooth": smoothing, "viterbi": decoding, "EM step": learning}


def run():
    for name, feature in FEATURES.items():
        ratios = [
            time_one(
                feature, f"{name}, {states} states, {steps:,} steps", random_model(states), steps
            )
            for states, steps in SIZES.items()
        ]
        summarise(name, ratios)
