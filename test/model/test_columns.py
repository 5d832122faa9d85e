"""A long column of numbers takes short cuts, and must read as its values do one by one."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayes_filter import Categorical, Model

VALUES = [-1, 0, 1, 3, 0.5, 5000]
TABLE = np.random.default_rng(0).dirichlet(np.ones(len(VALUES)), 2)


@pytest.mark.parametrize(
    ("pool", "dtype"),
    [
        ([-1, 0, 1, 3], np.int8),
        ([1, 2, 3], np.uint64),
        ([1, 5000], np.int64),
        ([-1, 3, np.nan], float),
        ([0, 2, np.nan], np.float32),
        ([0, 0.5, 1, np.nan], float),
        ([-1, 1e-20, np.nan], float),
        ([1, np.inf, np.nan], float),
        ([np.nan], float),
    ],
)
def test_numbers_as_symbols(pool, dtype):
    column = np.random.default_rng(1).choice(pool, 200).astype(dtype)
    weights = np.array([TABLE[:, VALUES.index(v)] if v in VALUES else [1, 1] for v in column])
    unknown = sum(value == value and value not in VALUES for value in column)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        beliefs = Model(2, {"s": Categorical(VALUES, TABLE)}).classify({"s": column})
    assert_allclose(beliefs, weights / weights.sum(axis=1, keepdims=True))
    counted = [str(each.message).split(" reading")[0] for each in caught]
    assert counted == [f"s: {unknown}"] * bool(unknown)
