"""Filter.step, beside one hmmlearn call per step and three bare lines of numpy."""

import numpy as np

from bayes_filter import Filter
from benchmarks.timing import agree, compare, in_hmmlearn, random_model, sampled, seconds, summarise


def time_size(states):
    model = random_model(states)
    symbols = sampled(model, 500)["s0"].tolist()
    T, table, hmm = (
        model.transition,
        model.sensors["s0"].kind.likelihood.T.copy(),
        in_hmmlearn(model),
    )

    def ours():
        live = Filter(model)
        for symbol in symbols:
            belief = live.step({"s0": symbol})
        return belief

    def bare():
        belief = model.prior
        for symbol in symbols:
            belief = belief @ T
            belief *= table[symbol]
            belief /= belief.sum()
        return belief

    def hmmlearn():
        belief = model.prior
        for symbol in symbols:
            hmm.startprob_ = belief @ T
            belief = hmm.predict_proba(np.array([[symbol]]))[0]
        return belief

    own, ratios = seconds(ours) / len(symbols), {}
    for name, peer in ("hmmlearn", hmmlearn), ("bare numpy", bare):
        agree(ours(), peer())
        ratios[name] = compare(
            f"Filter.step, {states} states", own, {name: seconds(peer) / len(symbols)}
        )
    return ratios


def run():
    results = [time_size(states) for states in (2, 8, 32, 128)]
    for peer in results[0]:
        summarise(f"Filter.step beside {peer}", [each[peer] for each in results])
