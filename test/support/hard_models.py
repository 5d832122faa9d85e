"""Random models and readings that strain the arithmetic, as plain arrays."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import norm

from bayes_filter import Actions, Categorical, Gaussian, Model
from bayes_filter.model.readings import Column, Readings
from support.oracles import random_rows

SHAPES = ["mixing", "zeros", "cycle", "identity", "absorbing", "left to right", "tiny", "hub"]


def transition(shape, size, random):
    stay, ring = np.eye(size), np.roll(np.eye(size), 1, axis=1)
    rows = random_rows(random, size, size, 0.0 if shape == "mixing" else 0.6)
    table = {
        "cycle": ring,
        "identity": stay,
        "absorbing": np.vstack([rows[:-1], stay[-1]]),
        "left to right": np.triu(0.9 * stay + 0.1 * ring),
        "tiny": stay + rows * 10.0 ** -random.choice([5, 120, 300], (size, size)),
        "hub": 0.7 * stay + 0.29 * ring + 0.01 * stay[0],
    }.get(shape, rows)
    return table / table.sum(axis=1, keepdims=True)


class Case(NamedTuple):
    model: Model
    readings: Readings
    transitions: list  # every single move, gaps written out
    logs: np.ndarray  # the log-likelihoods after each of those
    ends: np.ndarray  # the moves that end a step
    heard: np.ndarray  # the moves that end a step with a reading


def hard_case(shape, size, seed, steps=60, **options):
    """With gaps, runs of actions, missing readings, and readings that favour the wrong state."""
    random = np.random.default_rng([seed, size])
    idle, pushed = transition(shape, size, random), transition(random.choice(SHAPES), size, random)
    prior, table = random_rows(random, 1, size, 0.3)[0], random_rows(random, size, 4, 0.3)
    mean = random.choice([0.3, 3, 60]) * random.normal(size=size)
    model = Model(
        size,
        {"symbol": Categorical(4, table), "number": Gaussian(mean, np.ones(size))},
        prior=prior,
        transition=sparse.csr_matrix(idle),
        actions=Actions({"push": pushed}, values=["push", "wait"]),
        **options,
    )
    busy = seed % 2
    spans = random.choice([1] * 8 + [2, 11], steps) if busy else np.ones(steps, np.int64)
    taken = [random.integers(2, size=random.choice([0, 0, 0, 1, 2]) * busy) for _ in spans]
    moves = [
        [idle] * (span - bool(len(own))) + [(pushed, idle)[action] for action in own]
        for span, own in zip(spans, taken, strict=True)
    ]
    transitions = [move for own in moves for move in own]
    ends = np.cumsum([len(own) for own in moves]) - 1

    states = [random.choice(size, p=prior)]
    for move in transitions:
        states.append(random.choice(size, p=move[states[-1]]))
    states = np.array(states[1:])[ends]
    with_symbol, with_number = (np.flatnonzero(random.random(steps) < 0.7) for _ in range(2))
    symbols = np.array([random.choice(4, p=table[state]) for state in states[with_symbol]])
    seeming = np.where(random.random(steps) < 0.2, random.integers(size, size=steps), states)
    numbers = random.normal(mean[seeming[with_number]])

    logs = np.zeros((len(transitions), size))
    with np.errstate(divide="ignore"):
        logs[ends[with_symbol]] += np.log(table[:, symbols].T)
    logs[ends[with_number]] += norm.logpdf(numbers[:, None], mean)
    columns = {"symbol": Column(symbols, with_symbol), "number": Column(numbers, with_number)}
    if busy:
        at = np.arange(steps).repeat([len(own) for own in taken])
        columns["action"] = Column(np.concatenate(taken), at)
    readings = Readings(steps, columns, spans=spans if busy else None)
    return Case(
        model, readings, transitions, logs, ends, ends[np.union1d(with_symbol, with_number)]
    )
