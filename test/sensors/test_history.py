"""The history kind, against pandas's exponential means, and in every way of running a model."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from bayes_filter import Filter, FilterBank, Model, ModelError, Sensor, Signal, load, save
from bayes_filter.sensors.history import FEATURES, SPANS, History, features_of

WRITTEN = """
    states: [calm, rough]
    transition: {calm: [0.5, 0.5], rough: [0.5, 0.5]}
    signals: {x: {}}
    sensors:
      lately:
        value: x
        history:
          range: [-10, 10]
          bias: [0, -1]
          change4: {at: [0, 1, 3], low: [1, 0], high: [0, 4]}
"""


def random_model():
    random = np.random.default_rng(0)

    def history():
        knots = np.sort(random.uniform(0, 2, (3, len(FEATURES))), axis=0)
        terms = random.normal(0, 0.2, (2, len(FEATURES), 3))
        return History(3, [-2, 2], random.normal(size=3), knots, terms)

    sensors = {"a": Sensor(history(), value="x"), "b": Sensor(history(), value="x - y", weight=0.5)}
    signals = {"x": Signal(), "y": Signal()}
    return Model(3, sensors, signals=signals, transition=0.7 * np.eye(3) + 0.1, forget=0.1)


def recording(seed):
    random = np.random.default_rng(seed)
    x, y = np.where(random.random((2, 200)) < 0.2, np.nan, random.normal(size=(2, 200)))
    x[50], y[:7] = np.inf, np.nan
    return {"x": x, "y": y}


def features_by_pandas(values):
    x = pd.Series(values)
    means = {1: x} | {span: x.ewm(span=span).mean() for span in SPANS}
    trends = {span: means[span // 4] - means[span] for span in SPANS}
    bands = {"change": x.diff(), "fast": trends[4], "medium": trends[16], "slow": trends[64]}
    expected = {"now": x}
    for span in SPANS:
        expected |= {f"mean{span}": means[span], f"trend{span}": trends[span]}
        for name, band in bands.items():
            expected[f"{name}{span}"] = abs(band).fillna(0).ewm(span=span).mean()
    return pd.DataFrame(expected)[list(FEATURES)].to_numpy()


def test_the_features_are_exponential_means():
    x = np.random.default_rng(0).normal(5, 2, 600)
    assert features_of(x) == approx(features_by_pandas(x))


def test_each_sequence_has_features_of_its_own_though_some_are_empty():
    x, starts = np.random.default_rng(0).normal(5, 2, 600), [0, 0, 1, 7, 7, 400, 599, 600]
    expected = [features_by_pandas(each) for each in np.split(x, starts) if len(each)]
    assert features_of(x, starts) == approx(np.concatenate(expected), abs=1e-10)


def test_a_written_history_by_hand(write):
    # change4 is 0, and then 2 / 1.6 and (0.6 × 2 + 8) / 1.96. The last reading is out of range.
    model = load(write("m.yaml", WRITTEN))
    odds = np.exp([-1 - 1, -1 + 4 * 0.25 / 2, -1 + 4, 0])
    assert model.filter({"x": [0, 2, -6, 11]})[:, 1] == approx(odds / (1 + odds))
    assert model.classify({"x": [0, 2]}) == approx(np.full((2, 2), 0.5))


def test_a_filter_and_a_bank_give_the_whole_sequences_beliefs():
    model, data = random_model(), [recording(0), recording(1)]
    one, bank = Filter(model), FilterBank(model, 2)
    alone = [one.step({name: own[step] for name, own in data[0].items()}) for step in range(200)]
    both = [bank.step({n: [each[n][step] for each in data] for n in "xy"}) for step in range(200)]
    assert np.array(alone) == approx(model.filter(data[0]), abs=1e-12)
    assert np.swapaxes(both, 0, 1) == approx(np.array(list(map(model.filter, data))), abs=1e-12)


def test_it_survives_the_file_and_the_table_that_extract_writes(cli, tmp_path):
    model, data = random_model(), recording(0)
    save(model, path := tmp_path / "m.yaml")
    assert load(path).filter(data) == approx(model.filter(data), abs=1e-12)
    pd.DataFrame(data).to_csv(table := tmp_path / "d.csv", index_label="time")
    assert cli("extract", path, table, "-o", tmp_path / "e.csv").status == 0
    for each in table, tmp_path / "e.csv":
        assert cli("replay", path, each).numbers("p_0") == approx(
            model.filter(data)[:, 0], abs=1e-5
        )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("value: x", "weight: 1", "needs a 'value'"),
        ("change4", "change5", "did you mean 'change"),
        ("[0, 1, 3]", "[0, 3, 1]", "must be rising"),
        ("[0, 4]", "[4]", "expected 2 numbers"),
        ("[0, -1]", "[0, .inf]", "must be from"),
    ],
)
def test_a_mistake_in_the_file_is_named(write, old, new, cause):
    with pytest.raises(ModelError, match=rf"m.yaml:\d+.*{cause}"):
        load(write("m.yaml", WRITTEN.replace(old, new)))
