"""Slow, plain calculations to check the fast ones against. They share no code with them."""

import itertools
import math

import numpy as np
from scipy.special import logsumexp


def random_rows(random, rows, columns, zeros=0.0):
    """A lopsided table of probabilities, with this share of zeros."""
    table = random.random((rows, columns)) ** 3 + 1e-3
    table[random.random(table.shape) < zeros] = 0
    table[np.arange(rows), random.integers(columns, size=rows)] += 0.1
    return table / table.sum(axis=1, keepdims=True)


def path_weights(prior, transitions, likelihoods):
    """The joint probability of the readings and each path, with the start summed out."""
    first = np.asarray(prior) @ transitions[0]
    return {
        path: first[path[0]]
        * math.prod(T[a, b] for T, a, b in zip(transitions[1:], path, path[1:], strict=False))
        * math.prod(each[state] for each, state in zip(likelihoods, path, strict=True))
        for path in itertools.product(range(len(prior)), repeat=len(likelihoods))
    }


def enumerated(prior, transitions, likelihoods):
    """Filtered, smoothed and log-likelihood, by listing every path."""

    def marginal(weights, step):
        totals = np.zeros(len(prior))
        for path, weight in weights.items():
            totals[path[step]] += weight
        return totals / totals.sum()

    steps = range(len(likelihoods))
    filtered = [marginal(path_weights(prior, transitions, likelihoods[: t + 1]), t) for t in steps]
    weights = path_weights(prior, transitions, likelihoods)
    smoothed = [marginal(weights, t) for t in steps]
    return np.array(filtered), np.array(smoothed), math.log(sum(weights.values()))


def in_logs(prior, transitions, log_likelihoods):
    """The same by the textbook recursions in logs, for sequences too long to list."""
    with np.errstate(divide="ignore"):
        logs = [np.log(T) for T in transitions]
        belief, forward, total = np.log(prior), [], 0.0
    for T, reading in zip(logs, log_likelihoods, strict=True):
        belief = np.logaddexp.reduce(belief[:, None] + T) + reading
        total += (scale := np.logaddexp.reduce(belief))
        forward.append(belief := belief - scale)
    later, both = np.zeros(len(prior)), []
    for T, reading, belief in list(zip(logs, log_likelihoods, forward, strict=True))[::-1]:
        both.append(belief + later)
        later = np.logaddexp.reduce(T + reading + later, axis=1)
        later -= later.max()
    both = np.array(both[::-1])
    return np.exp(forward), np.exp(both - logsumexp(both, axis=1, keepdims=True)), total


def forward(prior, transition, likelihoods):
    """The filter in three lines."""
    beliefs = [np.array(prior, float)]
    for likelihood in likelihoods:
        weights = beliefs[-1] @ np.array(transition) * likelihood
        beliefs.append(weights / weights.sum())
    return np.array(beliefs[1:])


@np.errstate(divide="ignore")
def best_weight(prior, transitions, logs):
    """The log-weight of the likeliest path, one step at a time."""
    best = np.log(prior @ transitions[0]) + logs[0]
    for T, reading in zip(transitions[1:], logs[1:], strict=True):
        best = (best[:, None] + np.log(T)).max(axis=0) + reading
    return best.max()


def path_weight(path, prior, transitions, logs):
    """Paths may tie, so tests compare their log-weights."""
    moves = [T[a, b] for T, a, b in zip(transitions[1:], path, path[1:], strict=False)]
    opening = (prior @ transitions[0])[path[0]]
    return np.log([opening, *moves]).sum() + logs[range(len(path)), path].sum()


@np.errstate(divide="ignore")
def best_weight_through(prior, transitions, logs, ends, path=None):
    """`best_weight` over moves of which only `ends` are steps. A `path` fixes those states."""
    logs = np.array(logs)
    if path is not None:
        logs[ends] += np.log(np.eye(len(prior))[path])
    best = np.log(prior)
    for at, (T, reading) in enumerate(zip(transitions, logs, strict=True)):
        combine = np.logaddexp if at <= ends[0] else np.maximum  # the start is summed out
        best = combine.reduce(best[:, None] + np.log(T)) + reading
    return best.max()


@np.errstate(divide="ignore")
def expected_moves(prior, transitions, logs):
    """The chance of each pair of states before and after each move: moves × states × states."""
    tables = [np.log(T) + reading for T, reading in zip(transitions, logs, strict=True)]
    before, after = [np.log(prior)], [np.zeros(len(prior))]
    for forward, backward in zip(tables[:-1], tables[:0:-1], strict=True):
        before.append(np.logaddexp.reduce(before[-1][:, None] + forward))
        after.insert(0, np.logaddexp.reduce(backward + after[0], axis=1))
    pairs = np.array(before)[:, :, None] + tables + np.array(after)[:, None]
    return np.exp(pairs - logsumexp(pairs, axis=(1, 2), keepdims=True))
