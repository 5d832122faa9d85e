"""Columns take short cuts, and must read as their values do one by one."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayes_filter import (
    Binned,
    Categorical,
    Filter,
    Gaussian,
    Model,
    Scores,
    Sensor,
    SetAsideWarning,
    Text,
)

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


@pytest.mark.parametrize("stray", [-1, 3])
def test_whole_numbers_that_are_their_own_places_are_still_checked(stray):
    model = Model(3, {"s": Categorical(3, np.eye(3))})
    with pytest.warns(SetAsideWarning, match="1 reading"):
        beliefs = model.classify({"s": np.array([2] * 99 + [stray])})
    assert_allclose(beliefs[-2:], [[0, 0, 1], [1 / 3] * 3])


@pytest.mark.parametrize("rows", [1, 2])
def test_a_column_is_found_by_the_sensors_column_before_its_name(rows):
    kind = Categorical(2, [[0.9, 0.1], [0.2, 0.8]])
    model = Model(2, {"a": Sensor(kind, column="b"), "b": Sensor(kind, column="a", weight=0)})
    assert_allclose(model.classify({"a": [0] * rows, "b": [1] * rows})[0], [1 / 9, 8 / 9])


KINDS = [
    Categorical(2, [[0.9, 0.1], [0.2, 0.8]]),
    Binned([0], [[0.9, 0.1], [0.2, 0.8]]),
    Gaussian([0, 1], [1, 1]),
    Scores(2, [0]),
    Text(["na", "nat", "nan"], [[9, 9, 9], [0, 1, 0]], documents=[9, 9]),
]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_every_way_of_missing_is_no_reading(kind):
    pandas = pytest.importorskip("pandas")
    missing = [None, np.nan, np.float32("nan"), pandas.NA, pandas.NaT, np.datetime64("NaT"), " "]
    model = Model(2, {"s": kind}, transition="identity")
    columns = missing, pandas.Series(missing, dtype=object), pandas.array([None] * 2, "string")
    for column in *columns, *([each] for each in missing):
        assert_allclose(model.classify({"s": column}), 0.5)
    for value in missing:
        assert_allclose(Filter(model).step({"s": value}), 0.5)


def test_many_binned_sensors_read_in_a_step_as_they_do_in_a_column():
    random = np.random.default_rng(2)
    sensors = {
        f"s{n}": Sensor(Binned(range(n), random.dirichlet([1] * (n + 1), 3)), weight=n / 4)
        for n in range(9)
    }
    pool = [-np.inf, -1, 0, 0.5, 1, 3, 7, 100, np.inf, np.nan]
    data = {name: random.choice(pool, 50) for name in sensors}
    model = Model(3, sensors, transition="identity")
    live = Filter(model)
    stepped = [live.step({name: each[row] for name, each in data.items()}) for row in range(50)]
    assert_allclose(stepped, model.filter(data))
