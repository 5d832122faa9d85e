"""States found with no labels, against the models that made the data."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import linear_sum_assignment
from support import CONFIG

from bayes_filter import (
    Actions,
    Categorical,
    DataError,
    Gaussian,
    LimitError,
    Model,
    ModelError,
    SetAsideWarning,
    load,
)
from bayes_filter.learning.clusters import cluster
from bayes_filter.model.sampling import sample
from bayes_filter.modelfile.saving import as_text


def sticky(states, stay=0.97):
    return stay * np.eye(states) + (1 - stay) / (states - 1) * (1 - np.eye(states))


def simulated(model, steps, seed=0):
    states, data = next(sample(model, steps, seed))
    assert len(states) == steps
    return states, dict(data)


def agreement(truth, found):
    """The share of steps that match under the best renaming; and each true state's new place."""
    pairs = np.zeros((max(truth.max(), found.max()) + 1,) * 2)
    np.add.at(pairs, (truth, found), 1)
    rows, places = linear_sum_assignment(-pairs)
    return pairs[rows, places].sum() / len(truth), places


@pytest.mark.parametrize("states", [2, 3, 6, 10])
def test_it_recovers_gaussians_in_any_units(states):
    random = np.random.default_rng(states)
    units = {"a": 1e-6, "b": 1.0, "c": 1e4}
    kinds = {
        name: Gaussian(
            unit * (500 + random.normal(0, 2, states)), unit * random.uniform(0.4, 1, states)
        )
        for name, unit in units.items()
    }
    truth = Model(states, kinds, transition=sticky(states))
    hidden, data = simulated(truth, 8000)
    model = cluster(data, states)
    share, places = agreement(hidden, model.viterbi(data))
    assert share > (truth.viterbi(data) == hidden).mean() - 0.005
    for name, unit in units.items():
        assert model.sensors[name].kind.mean[places] == approx(kinds[name].mean, abs=0.15 * unit)
        assert model.sensors[name].kind.std[places] == approx(kinds[name].std, rel=0.15)
    assert model.transition.diagonal() == approx(0.97, abs=0.025)
    assert list(model.states) == [f"state_{n}" for n in range(states)]
    assert (np.diff(model.prior) <= 1e-3).all()


THREE = {
    "spread alone": {"x": Gaussian([0, 0, 0], [0.1, 1, 6])},
    "symbols alone": {"x": Categorical("abc", 0.1 + 0.7 * np.eye(3))},
    "both": {
        "x": Gaussian([0, 0, 3], [1, 1, 1]),
        "y": Categorical([True, False], [[0.9, 0.1], [0.1, 0.9], [0.5, 0.5]]),
    },
}


@pytest.mark.parametrize("case", THREE)
def test_it_finds_states_by_whatever_sets_them_apart_with_readings_missing(case):
    truth = Model(3, THREE[case], transition=sticky(3, 0.99))
    hidden, data = simulated(truth, 6000)
    data["x"] = [None if step % 5 == 0 else value for step, value in enumerate(data["x"])]
    assert agreement(hidden, cluster(data, 3).viterbi(data))[0] > 0.96


def test_it_finds_a_rare_state_in_a_long_recording():
    x = np.random.default_rng(0).normal(np.tile([0, 4], 100).repeat(200))
    x[31_010:31_040] += 15
    assert sorted(cluster({"x": x}, 3).sensors["x"].kind.mean) == approx([0, 4, 19], abs=0.6)


def test_the_same_seed_gives_the_same_file():
    _, data = simulated(Model(3, THREE["both"], transition=sticky(3)), 3000)
    assert as_text(cluster(data, 5, seed=3)) == as_text(cluster(data, 5, seed=3))


def test_nothing_collapses_on_a_robot_that_stands_quite_still():
    speed = np.tile(np.repeat([0.0, 1.0], 100), 5) * np.random.default_rng(0).normal(
        0.3, 0.02, 1000
    )
    model = cluster({"speed": speed, "stuck": np.full(1000, 2.5)}, 4)
    assert model.sensors["speed"].kind.std.min() >= 0.0099 * speed.std()
    assert model.transition.min() > 1e-4
    assert np.ptp(model.sensors["stuck"].kind.std) == 0


def test_a_sensor_that_drifts_does_not_rule_out_a_state_on_another_day():
    def day(seed, warmth):
        random = np.random.default_rng(seed)
        moving = np.repeat([0, 1], 1500)
        wander = 0.002 * random.normal(size=3000).cumsum()
        temperature = warmth + wander + (moving / 300).cumsum()
        return moving, {"speed": random.normal(moving, 0.15), "temperature": temperature}

    model = cluster(day(0, warmth=20)[1], 2)
    moving, warmer = day(1, warmth=21.5)
    assert agreement(moving, model.viterbi(warmer))[0] > 0.99
    assert model.sensors["speed"].kind.std == approx(0.15, rel=0.1)


def test_a_quiet_sensor_that_seldom_jumps_keeps_its_own_spread():
    x = np.random.default_rng(0).normal(np.repeat([0, 1], 2000), 0.02)
    assert cluster({"x": x}, 2).sensors["x"].kind.std == approx(0.02, rel=0.05)


def test_each_state_is_described(write):
    random = np.random.default_rng(0)
    moving = np.tile(np.repeat([0, 1], [150, 50]), 10)
    rows = [
        f"{step / 10},{step},{random.normal(2 * now, 0.1)},{random.normal()},{'ab'[now]},{now}"
        for step, now in enumerate(moving)
    ]
    table, lines = write("d.csv", "\n".join(["time,seq,speed,noise,gear,label", *rows])), []
    model = cluster(table, 2, period=0.1, report=lines.append)
    assert list(model.sensors) == ["speed", "noise", "gear"]
    assert [line.split(":")[0] for line in lines[:2]] == ["left out label", "left out seq"]
    assert lines[2].startswith("state_0: 75% of the steps, lasts about 15 s; ")
    assert lines[3].startswith("state_1: 25% of the steps, lasts about 5.5 s; ")
    assert "speed high, " in lines[3] and "gear is b 100% (elsewhere 0%)" in lines[3]
    assert "noise" not in lines[3]


def test_a_skeleton_keeps_its_settings_and_infinities_get_a_bin(write):
    skeleton = write(
        "s.yaml",
        """
        format: 1
        sensors:
          shake: {bins: [0.5], weight: 0.5}
          range: {}
        """,
    )
    near = np.tile(np.repeat([True, False], [60, 40]), 10)
    random = np.random.default_rng(0)
    data = {"shake": random.normal(near, 0.4), "range": np.where(near, random.random(1000), np.inf)}
    model = cluster(data, 2, start=skeleton)
    assert (model.sensors["shake"].kind.bins.tolist(), model.sensors["shake"].weight) == (
        [0.5],
        0.5,
    )
    assert (model.viterbi(data) == ~near).all()


def test_each_action_gets_its_own_transition():
    flip = Actions({"flip": [[0.05, 0.95], [0.95, 0.05]]}, values=["flip", "wait"])
    truth = Model(2, {"x": Gaussian([0, 4], [1, 1])}, transition=sticky(2, 0.99), actions=flip)
    data = simulated(truth, 3000)[1]
    model = cluster(data, 2)
    stays = {action: T.diagonal() for action, T in model.actions.transitions.items()}
    assert stays == {"flip": approx(0.05, abs=0.02), "wait": approx(0.99, abs=0.02)}


@pytest.mark.parametrize(
    ("data", "count", "error", "message"),
    [
        ("never read.csv", 1, ModelError, "two clusters or more"),
        ("never read.csv", 10**6, LimitError, "clusters is over the limit"),
        ({"x": [1.5, 2.5, 3.1]}, 2, DataError, "too few"),
        ({"x": [1.5] * 50}, 2, DataError, "no sensor's numbers or symbols vary"),
    ],
)
def test_what_cannot_be_clustered_is_refused(data, count, error, message):
    with pytest.raises(error, match=message):
        cluster(data, count)


def test_decisions_on_states_yet_to_be_found_are_refused_before_any_data_is_read():
    with pytest.raises(ModelError, match="'decisions' would speak of states"):
        cluster("never read.csv", 2, start=CONFIG / "obstacle.yaml")


def two_levels(rows=1200):
    level = np.arange(rows) // 60 % 2
    return level, np.random.default_rng(0).normal(level, 0.2)


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(
    ("rows", "wild"),
    [([7, 300, 901], 65535), ([5], -1e30), (range(500, 512), -9999), ([3, 700], [40, -1e6])],
)
def test_a_few_wild_readings_are_set_aside(count, rows, wild):
    level, x = two_levels()
    x[list(rows)] = wild
    with pytest.warns(SetAsideWarning, match=f"x: {len(rows)} reading.* looks like a glitch"):
        model = cluster({"x": x}, count)
    assert abs(model.sensors["x"].kind.mean).max() < 1.5
    found = model.viterbi({"x": x})
    assert sum(np.bincount(level[found == each]).max() for each in set(found)) > 0.98 * len(x)


def test_glitches_on_a_constant_sensor_get_no_state():
    level, x = two_levels()
    volts = np.where(np.arange(1200) % 400 == 7, 65535, 12.5)
    with pytest.warns(SetAsideWarning, match="volts: 3 readings"):
        model = cluster({"x": x, "volts": volts}, 2)
    assert agreement(level, model.viterbi({"x": x, "volts": volts}))[0] > 0.99


def test_a_wild_reading_that_lasts_is_a_state_and_hides_no_other():
    level, x = two_levels()
    level[600:640], x[600:640] = 2, 65535
    kind = (model := cluster({"x": x}, 3)).sensors["x"].kind
    assert agreement(level, model.viterbi({"x": x}))[0] > 0.99
    assert sorted(kind.mean) == approx([0, 1, 65535], abs=0.05)
    assert kind.std[:2] == approx(0.2, rel=0.15)


@pytest.mark.parametrize(("absent", "said"), [(np.nan, "is silent"), (np.inf, "is inf 100%")])
def test_a_state_is_described_only_by_readings_that_it_has(absent, said):
    lost, x = two_levels()
    data = {"fix": np.array(["yes", "no"])[lost], "height": np.where(lost, absent, 100 + x)}
    lines = []
    cluster(data, 2, report=lines.append)
    (line,) = (each for each in lines if "fix is no" in each)
    assert f"height {said}" in line and "±" not in line


@pytest.mark.parametrize(
    ("empty", "values"), [(".inf", two_levels()[1]), ("clear", ["near", "far"] * 600)]
)
def test_an_empty_that_the_data_never_shows_can_still_be_read(write, empty, values):
    source = f"topic: scan, type: my_msgs/msg/Ahead, field: ahead, empty: {empty}"
    model = cluster({"x": values}, 2, start=write("s.yaml", f"sensors: {{x: {{{source}}}}}"))
    sensor = load(write("m.yaml", as_text(model))).sensors["x"]
    assert sensor.kind.encode(sensor.source.empty) is not None


def test_a_gaussian_that_is_asked_to_read_an_infinite_empty_is_refused_before_the_data(write):
    source = "topic: scan, type: my_msgs/msg/Ahead, field: ahead, empty: .inf, gaussian: {}"
    with pytest.raises(ModelError, match="x: a Gaussian cannot read its infinite 'empty'"):
        cluster({"x": []}, 2, start=write("s.yaml", f"sensors: {{x: {{{source}}}}}"))
