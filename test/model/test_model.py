"""`Model` takes what the file takes, and refuses what would mislead."""

import pytest
from pytest import approx

from bayes_filter import Actions, Filter, Model, ModelError, fit


def test_tables_may_be_mappings_as_in_the_file(umbrella):
    model = umbrella.replace(
        prior={"dry": 1},
        transition={"dry": {"dry": 0.7, "rain": 0.3}, "rain": [0.6, 0.4]},
        actions=Actions({"seed": {"rain": {"rain": 1}, "dry": {"rain": 1}}}),
    )
    assert model.prior.tolist() == [0, 1]
    assert model.transition.tolist() == [[0.6, 0.4], [0.3, 0.7]]
    assert Filter(model).step({"action": "seed"}) == approx([1, 0])


@pytest.mark.parametrize(
    ("table", "problem"),
    [({"rain": [1, 0]}, "'dry' has no entry"), ({"rain": {"dyr": 1}, "dry": [0, 1]}, "mean 'dry'")],
)
def test_a_slip_in_a_mapping_is_named(table, problem):
    with pytest.raises(ModelError, match=problem):
        Model(["rain", "dry"], {}, transition=table)


def test_predict_points_to_classify_where_the_rows_had_no_order_in_time():
    data = {"size": [*range(30), *range(40, 70)], "y": ["small"] * 30 + ["large"] * 30}
    model = fit(data, "y")
    for predict in lambda: model.predict({"size": [3]}), Filter(model).predict:
        with pytest.raises(ModelError, match="use 'classify'"):
            predict()
