"""Viterbi's short cuts, against max-product written out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import norm
from support.oracles import best_weight, path_weight, random_rows

from bayes_filter import Gaussian, Model
from bayes_filter.inference.transitions import Dense


@pytest.mark.parametrize("depth", [1, 100, 1e6])
@pytest.mark.parametrize("zeros", [0, 0.6, 0.9])
@pytest.mark.parametrize("size", [5, 16, 70])
def test_max_product_is_exact_at_any_depth(size, zeros, depth):
    random = np.random.default_rng(size)
    T = random_rows(random, size, size, zeros)
    T[random.random(T.shape) < 0.2] *= 1e-200
    logs = -depth * random.exponential(size=(size, 900))
    logs[random.random(logs.shape) < zeros] = -np.inf
    with np.errstate(divide="ignore"):
        expected = (logs[:, None] + np.log(T)[:, :, None]).max(axis=0)
    assert_allclose(Dense(T).forward_max(logs), expected, rtol=1e-15, atol=2e-13)


@pytest.mark.parametrize("wild", [0, 1e14])
@pytest.mark.parametrize(("size", "steps"), [(1, 5), (4, 6), (6, 17_000), (300, 500)])
def test_paths_that_only_go_onward(size, steps, wild):
    random = np.random.default_rng(size)
    T = np.eye(size) + 0.01 * np.triu(np.tril(random.random((size, size)), 2), 1)
    T /= T.sum(axis=1, keepdims=True)
    prior, mean = np.eye(size)[size // 4], random.normal(size=size)
    mean[[size // 4, 0]] = 3, 30  # a wild reading favours a state out of reach, and then the first
    model = Model(
        size, {"x": Gaussian(mean, np.ones(size))}, prior=prior, transition=sparse.csr_matrix(T)
    )
    x = random.normal(mean[np.sort(random.integers(size // 4, size, steps))])
    x[1] += wild
    logs = norm.logpdf(x[:, None], mean)
    logs[1] -= logs[1, prior @ T @ T > 0].max()
    weight = path_weight(model.viterbi({"x": x}), prior, [T] * steps, logs)
    assert weight == pytest.approx(best_weight(prior, [T] * steps, logs), rel=1e-12)
