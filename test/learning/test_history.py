"""The default fit's use of time: history, T, and the two numbers that temper the filter."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support.rides import ride

from bayes_filter import Gaussian, Model, evaluate, fit, load, save
from bayes_filter.model.sampling import sample

pytest.importorskip("numba", reason="these fits take minutes without numba")


@pytest.fixture(scope="module")
def model():
    return fit(ride(0), "ground")


def added(model):
    return {name: each.value for name, each in model.sensors.items() if each.value}


def test_history_finds_what_no_single_row_shows(model):
    without = fit(ride(0), "ground", history=False)
    assert list(without.sensors) == list(model.sensors)[:2] == ["shake", "current"]
    assert added(model) == {"shake_history": "shake", "current_history": "current"}
    ours, theirs = (evaluate(each, ride(1), "ground") for each in (model, without))
    assert ours["classify"] == theirs["classify"]
    assert ours["filter"]["log_loss"] < theirs["filter"]["log_loss"] / 2
    assert ours["filter"]["flips"] < ours["classify"]["flips"] / 2


def test_the_filter_is_more_accurate_than_a_forest_on_single_rows(model):
    ensemble = pytest.importorskip("sklearn.ensemble")
    train, test = (pd.DataFrame(ride(seed)) for seed in (0, 1))
    forest = ensemble.RandomForestClassifier(20, min_samples_leaf=3, random_state=0)
    theirs = forest.fit(train.iloc[:, :2], train.ground).score(test.iloc[:, :2], test.ground)
    assert evaluate(model, test, "ground")["filter"]["accuracy"] > theirs + 0.15


def humming(random, states):
    phase = np.cumsum(2 * np.pi / np.array([120, 45, 15])[states])
    return np.sin(phase) + random.normal(0, 0.5, len(states))


def drifting(random, states):
    return np.cumsum(0.03 * (states - 1)) + random.normal(0, 0.3, len(states))


@pytest.mark.parametrize("signal", [humming, drifting])
def test_history_tells_states_that_differ_only_in_frequency_or_in_drift(signal):
    def made(seed):
        random = np.random.default_rng(seed)
        states = np.concatenate([random.permutation(3) for _ in range(8)]).repeat(300)
        return {"x": signal(random, states), "y": states}

    assert evaluate(fit(made(0), "y"), made(1), "y")["filter"]["accuracy"] > 0.85


def test_t_is_as_counted(model):
    labels = pd.Series(ride(0)["ground"])
    counts = pd.crosstab(labels.shift(), labels).to_numpy() + 1
    assert model.transition == approx(counts / counts.sum(axis=1, keepdims=True), rel=1e-3)


def test_a_true_hidden_markov_model_gets_no_history_and_no_tempering():
    truth = Model(2, {"x": Gaussian([0, 1], [1, 1])}, transition=[[0.98, 0.02], [0.02, 0.98]])
    states, values = next(sample(truth, 10_000, 0))
    fitted = fit({**values, "y": states}, "y")
    assert list(fitted.sensors) == ["x"]
    assert fitted.evidence_weight >= 0.85
    assert fitted.forget <= 0.01


def test_shuffled_rows_get_no_history():
    rows = pd.DataFrame(ride(0)).sample(frac=1, random_state=0)
    assert not added(fit(rows, "ground"))


def test_recordings_of_one_state_each_give_a_filter_that_changes_its_mind():
    model = fit([ride(seed, 1000, only=seed % 2) for seed in range(8)], "ground")
    assert model.transition.diagonal().min() > 0.999
    scores = evaluate(model, ride(9), "ground")["filter"]
    assert scores["delay"]["missed"] == 0
    assert scores["delay"]["steps"] < 25


def test_a_t_with_zeros_never_forgets():
    sensors = {name: Gaussian([0, 0], [1, 1]) for name in ("shake", "current")}
    start = Model(["rough", "smooth"], sensors, transition="identity")
    model = fit([ride(seed, 200, only=seed % 2) for seed in range(20)], "ground", start=start)
    assert (model.transition == np.eye(2)).all()
    assert model.forget == 0
    assert model.evidence_weight < 1


def test_odd_names_and_gaps_in_the_readings_survive_the_file(tmp_path):
    data = ride(0)
    data = {"Shake (m/s²)": data.pop("shake"), "Shake (m/s²)_history": data.pop("current")} | data
    data["Shake (m/s²)"][::7] = np.nan
    model = fit(data, "ground")
    assert added(model)["Shake (m/s²)_history_2"] == "`Shake (m/s²)`"
    save(model, tmp_path / "model.yaml")
    assert load(tmp_path / "model.yaml").filter(data) == approx(model.filter(data), abs=1e-12)


def test_a_refit_learns_the_history_afresh(model):
    again = fit(ride(2), "ground", start=model)
    assert added(again) == added(model)
    before, after = (evaluate(each, ride(1), "ground")["filter"] for each in (model, again))
    assert after["log_loss"] < 1.3 * before["log_loss"]
    assert not added(fit(ride(2), "ground", start=model, history=False))


def test_it_warns_of_a_decision_that_the_fitted_filter_can_never_make(write):
    skeleton = """
        sensors: {current: {bins: [0.5]}}
        decisions: {slow_down: {states: rough, enter: 0.999, exit: 0.5}}
    """
    with pytest.warns(UserWarning, match="slow_down cannot reach 'enter'"):
        model = fit(ride(0), "ground", start=write("skeleton.yaml", skeleton), history=False)
    assert model.filter({"current": np.full(1000, 9.0)})[:, 0].max() < 0.999


def test_a_skeleton_with_signals_and_values(cli, write, tmp_path):
    skeleton = write(
        "skeleton.yaml",
        """
        signals:
          shake: {}
        sensors:
          current: {}
          jolt: {value: abs(shake)}
          ground: {}
        """,
    )
    pd.DataFrame(ride(0)).to_csv(data := tmp_path / "ride.csv", index=False)
    arguments = "fit", data, "--label", "ground", "--from", skeleton, "-o", tmp_path / "model.yaml"
    assert "left out ground: it is the label" in cli(*arguments).err
    model = load(tmp_path / "model.yaml")
    assert (list(model.signals), list(model.sensors)[:2]) == (["shake"], ["current", "jolt"])
    assert "shake_history" in added(model)
    assert cli(*arguments, "--no-history").status == 0
    assert added(load(tmp_path / "model.yaml")) == {"jolt": "abs(shake)"}


@pytest.mark.parametrize("column", ["shake_history", "Shake History"])
@pytest.mark.parametrize("use", ["label", "sensor", "none"])
def test_history_never_takes_the_name_of_a_column(model, tmp_path, column, use):
    table, path = pd.DataFrame(ride(0)), tmp_path / "ride.csv"
    label = column if use == "label" else "ground"
    table[column] = table.pop("ground") if use == "label" else 99.5
    table.to_csv(path, index=False)
    sensors = ["shake", "current", *[column] * (use == "sensor")]
    fitted = fit(path, label, sensors=sensors)
    assert added(fitted)["shake_history_2"] == "shake"
    expected = evaluate(model, ride(0), "ground")["filter"]["log_loss"]
    assert evaluate(fitted, path, label)["filter"]["log_loss"] == approx(expected, rel=0.05)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("spell", [1, 5])
def test_noise_gets_no_history(seed, spell):
    def made(seed, rows):
        random = np.random.default_rng(seed)
        y = random.integers(2, size=rows // spell).repeat(spell)
        noise = {f"x{n}": random.normal(size=rows) for n in range(40)}
        return noise | {"clear": y + random.normal(size=rows), "y": y}

    model = fit(made(seed, 600), "y")
    scores = evaluate(model, made(9, 3000), "y")
    assert not added(model)
    assert scores["filter"]["log_loss"] < 1.02 * scores["classify"]["log_loss"]


def test_a_dead_sensor_costs_only_its_own_share(model):
    data = ride(1)
    dead = data | {"current": np.full(3000, np.nan)}
    others = {name: each for name, each in model.sensors.items() if name.startswith("shake")}
    assert model.filter(dead) == approx(model.replace(sensors=others).filter(data))
    assert evaluate(model, dead, "ground")["filter"]["log_loss"] < np.log(2) / 2


def test_a_ranger_that_sees_nothing_at_times_loses_little():
    def with_misses(seed):
        data = ride(seed)
        return data | {"shake": np.where(np.arange(3000) % 17, data["shake"], np.inf)}

    def accuracy(made):
        days = [evaluate(fit(made(n), "ground"), made(n + 1), "ground") for n in range(0, 10, 2)]
        return np.mean([each["filter"]["accuracy"] for each in days])

    assert accuracy(with_misses) > accuracy(ride) - 0.03


def test_it_says_when_held_out_steps_never_reach_a_decision(write):
    skeleton = """
        sensors: {shake: {}, current: {}}
        decisions: {slow_down: {states: rough, enter: 0.9999999, exit: 0.5}}
    """
    said = []
    with pytest.warns(UserWarning, match="slow_down cannot reach 'enter'"):
        model = fit(ride(0), "ground", start=write("skeleton.yaml", skeleton), report=said.append)
    assert added(model) and said[-1].startswith("slow_down never reached 'enter'")
