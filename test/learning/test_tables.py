"""Tables that are fitted together."""

import re

import numpy as np
import pytest
from pytest import approx

from bayes_filter import Binned, Categorical, Gaussian, Model, Sensor, evaluate, fit

pytest.importorskip("numba", reason="these fits take minutes without numba")


def echoes(seed, rows=3000, states=3):
    """Four sensors that share most of their noise, so that counting them is far too sure."""
    random = np.random.default_rng(seed)
    y = random.choice(states, rows, p=np.arange(1, states + 1) / sum(range(states + 1)))
    shared = y + random.normal(size=rows)
    return {name: shared + 0.3 * random.normal(size=rows) for name in "abcd"} | {"y": y}


def loss(model, data):
    return evaluate(model, data, "y")["classify"]["log_loss"]


def test_it_comes_near_logistic_regression_where_that_is_the_true_model():
    linear_model = pytest.importorskip("sklearn.linear_model")
    train, test = echoes(0), echoes(1)
    rows, new = (np.column_stack([each[name] for name in "abcd"]) for each in (train, test))
    chances = linear_model.LogisticRegression().fit(rows, train["y"]).predict_proba(new)
    best = -np.log(chances[np.arange(len(new)), test["y"]]).mean()
    assert loss(fit(train, "y"), test) < 1.03 * best < loss(fit(train, "y", plain=True), test) / 1.3


def test_the_tables_still_say_how_common_each_bin_is():
    data = echoes(0)
    model = fit(data, "y")
    for name, sensor in model.sensors.items():
        seen = np.bincount(np.digitize(data[name], sensor.kind.bins)) / len(data[name])
        assert model.prior @ sensor.kind.likelihood == approx(seen, abs=0.02)


@pytest.mark.parametrize("dead", "abcd")
def test_a_dead_sensor_costs_little_where_others_say_the_same(dead):
    model, test = fit(echoes(0), "y"), echoes(1)
    assert loss(model, test | {dead: np.full(3000, np.nan)}) < 1.1 * loss(model, test)


def test_a_column_that_adds_nothing_keeps_its_place_with_weight_0():
    random, said = np.random.default_rng(5), []
    extra = {"noise": random.normal(size=3000), "coin": random.choice(["h", "t"], 3000)}
    data = {**extra, "flat": np.full(3000, 7.5), **echoes(0)}
    model = fit(data, "y", sensors=list(data)[:-1], report=said.append)
    assert list(model.sensors) == ["noise", "coin", "flat", *"abcd"]
    assert [each.weight for each in model.sensors.values()] == [0, 0, 0, 1, 1, 1, 1]
    assert any(re.fullmatch("  noise: .* bins, weight 0, as it adds nothing", n) for n in said)


def test_a_column_that_tells_nothing_alone_may_cancel_anothers_noise():
    def recording(seed):
        random = np.random.default_rng(seed)
        y, sunlight = random.integers(2, size=4000), random.normal(size=4000)
        return {"lux": y + sunlight + 0.2 * random.normal(size=4000), "sun": sunlight, "y": y}

    alone = fit(recording(0), "y", sensors=["lux"])
    test = recording(1)
    assert (
        loss(fit(recording(0), "y"), test) < loss(alone, {n: test[n] for n in ("lux", "y")}) / 1.5
    )


def test_a_sensor_that_drifts_is_trusted_less_than_one_that_follows_the_state():
    random = np.random.default_rng(0)
    y = np.tile([0, 1, 0, 0, 1, 0], 5).repeat(100)
    y[2000:] |= np.tile([1, 0], 5).repeat(100)  # by chance, state 1 is commoner late in the day
    day = {"warmth": np.linspace(20, 30, 3000) + 0.01 * random.normal(size=3000)}
    model = fit(
        day | {"x": 1.5 * y + random.normal(size=3000), "y": y}, "y", sensors=["warmth", "x"]
    )
    cold, warm = model.classify({"warmth": [20, 30], "x": [0.75, 0.75]})[:, 1]
    assert abs(warm - cold) < 0.2 < y[2000:].mean() - y[:2000].mean()


def test_missing_readings_symbols_and_text_beside_joint_tables():
    def recording(seed):
        random, data = np.random.default_rng(seed), echoes(seed, states=2)
        told = np.where(random.random((2, 3000)) < 0.8, data["y"], 1 - data["y"])
        data["a"][random.random(3000) < 0.5] = np.nan
        said = [f"it looks {('dry', 'wet')[each]} to me now" for each in told[1]]
        return data | {"colour": np.array(["red", "blue"])[told[0]], "said": said}

    model, test = fit(recording(0), "y"), recording(1)
    assert model.sensors["colour"].kind.values == ["blue", "red"]
    assert model.sensors["said"].weight == approx(1, abs=0.1)
    assert loss(model, test) < 0.75 * loss(fit(echoes(0, states=2), "y"), echoes(1, states=2))


def test_edges_kinds_and_weights_from_the_start_are_kept():
    even = [[0.5, 0.5]] * 3
    sensors = {
        "a": Binned([1.0], even),
        "b": Sensor(Binned([0.5], even), weight=0.25),
        "c": Gaussian([0, 0, 0], [1, 1, 1]),
        "d": Binned([], [[1]] * 3),
    }
    data = echoes(0)
    fitted = fit(data, "y", start=Model(3, sensors)).sensors
    assert (fitted["a"].kind.bins.tolist(), fitted["b"].weight) == ([1], 0.25)
    counted = [(data["b"][data["y"] == state] >= 0.5).mean() for state in range(3)]
    assert fitted["b"].kind.likelihood[:, 1] == approx(counted, abs=0.005)
    assert fitted["c"].kind.mean == approx([0, 1, 2], abs=0.1)
    assert len(fitted["d"].kind.bins) > 1


def test_a_sensor_that_seldom_reports_keeps_all_its_readings():
    data = echoes(0, rows=40_000, states=2)
    heard = np.arange(0, 40_000, 1000)
    data["tag"] = np.full(40_000, None)
    data["tag"][heard] = np.array(["in", "out"])[data["y"][heard]]
    tag, counts = fit(data, "y", history=False).sensors["tag"], np.bincount(data["y"][heard])
    assert tag.kind.likelihood.diagonal() == approx((counts + 1) / (counts + 2), abs=1e-3)
    assert tag.weight > 0.9


def test_many_symbols_and_many_states():
    random = np.random.default_rng(0)
    y = random.integers(120, size=900)
    model = fit(
        {"tag": [f"t{each}" for each in y], "x": y + random.normal(size=900), "y": y},
        "y",
        history=False,
    )
    assert [type(each.kind) for each in model.sensors.values()] == [Categorical, Binned]
    assert model.states[model.classify({"tag": ["t7"], "x": [7.2]}).argmax()] == "7"


@pytest.mark.parametrize("plain", [True, False])
def test_the_report_gives_the_bins_that_are_written(plain):
    data, said = echoes(0), []
    data["b"] = np.where(data["y"] == 2, np.inf, 1.0)  # it has room for two bins only
    data["c"] = data["c"].round()
    model = fit(data, "y", kinds=dict.fromkeys("abcd", "binned"), plain=plain, report=said.append)
    told = dict(re.findall(r"(\w): (\d+) bins", "\n".join(said)))
    assert told == {name: str(len(each.kind.bins) + 1) for name, each in model.sensors.items()}
    assert told["b"] == "2"


@pytest.mark.parametrize("faint", [0.0, 0.15])
def test_columns_too_faint_to_notice_are_kept_only_if_they_add_up(faint):
    def made(seed):
        random = np.random.default_rng(seed)
        y = random.integers(2, size=600)
        columns = {f"x{n}": faint * y + random.normal(size=600) for n in range(150)}
        return columns | {"clear": y + random.normal(size=600), "y": y}

    model = fit(made(0), "y")
    if faint:
        assert loss(model, made(1)) < 1.1 * loss(fit(made(0), "y", plain=True), made(1))
    else:
        assert sum(each.weight > 0 for each in model.sensors.values()) <= 4
