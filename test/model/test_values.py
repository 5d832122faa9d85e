"""Sensors whose readings are worked out from signals and from other sensors."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy.stats import norm

from bayes_filter import (
    Binned,
    DataError,
    Filter,
    FilterBank,
    Model,
    ModelError,
    SetAsideWarning,
    fit,
    load,
    save,
)
from bayes_filter.model.model import by_sensor
from bayes_filter.model.readings import Column, Readings
from bayes_filter.modelfile.loading import load_skeleton

STUCK = """\
states: [free, stuck]
period: 0.1
transition: [[0.9, 0.1], [0.2, 0.8]]
signals:
  asked: {topic: cmd_vel, field: linear.x, per_step: hold, timeout: 0.5, empty: 0}
  speed: {topic: odom, field: norm(twist.twist.linear), timeout: 1}  # measured
  lag: {value: abs(asked) - speed}
sensors:
  bump: {values: [false, true], likelihood: [[0.9, 0.1], [0.5, 0.5]]}
  slip: {value: lag + bump, bins: [0.1], likelihood: [[0.8, 0.2], [0.1, 0.9]]}
  shake:
    value: std(last(speed, 3))
    gaussian: [{mean: 0.3, std: 0.2}, {mean: 0.1, std: 0.1}]
decisions:
  stop: {states: stuck, enter: 0.9, exit: 0.1, when_stale: true}
"""


@pytest.fixture
def stuck(model_of):
    return model_of(STUCK)


def drive(seed, steps=40):
    random = np.random.default_rng(seed)
    data = {
        "asked": random.normal(size=steps),
        "speed": random.random(steps),
        "bump": random.integers(2, size=steps).astype(float),
    }
    for column in data.values():
        column[random.random(steps) < 0.2] = np.nan
    return data


def likelihoods_by_hand(data, *, with_shake=True):
    for step, (asked, speed, bump) in enumerate(zip(*data.values(), strict=True)):
        each = np.ones(2)
        if bump == bump:
            each *= [0.1, 0.5] if bump else [0.9, 0.5]
        if not np.isnan(slip := abs(asked) - speed + bump):
            each *= [0.2, 0.9] if slip >= 0.1 else [0.8, 0.1]
        window = data["speed"][max(step - 2, 0) : step + 1]
        if with_shake and speed == speed and np.isfinite(window).sum() > 1:
            each *= norm.pdf(np.nanstd(window), [0.3, 0.1], [0.2, 0.1])
        yield each


def filtered_by_hand(data):
    beliefs = [np.array([0.5, 0.5])]
    for likelihood in likelihoods_by_hand(data):
        belief = beliefs[-1] @ [[0.9, 0.1], [0.2, 0.8]] * likelihood
        beliefs.append(belief / belief.sum())
    return np.array(beliefs[1:])


def rows_of(data):
    return [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]


def test_a_sequence_and_its_steps_give_the_beliefs_worked_by_hand(stuck):
    data, live = drive(0), Filter(stuck)
    assert stuck.filter(data) == approx(filtered_by_hand(data))
    for _ in range(2):  # the second time shows that a reset empties the windows
        assert np.array(list(map(live.step, rows_of(data)))) == approx(filtered_by_hand(data))
        live.reset()


def test_each_filter_of_a_bank_has_its_own_past(stuck):
    drives, bank = [drive(seed) for seed in range(3)], FilterBank(stuck, 3)
    for step in range(40):
        if step == 38:
            bank.reset(only=[2])
        bank.step({name: [each[name][step] for each in drives] for name in drives[0]})
    drives[2] = {name: column[38:] for name, column in drives[2].items()}
    assert bank.belief == approx(np.array([filtered_by_hand(each)[-1] for each in drives]))


def test_a_bank_works_out_values_with_no_past_at_once(stuck):
    model = Model.of(stuck.spec.only(["bump", "slip"]))
    data = drive(1)
    expected = np.array(list(likelihoods_by_hand(data, with_shake=False))) * [0.55, 0.45]
    assert FilterBank(model, 40).step(data) == approx(expected / expected.sum(1, keepdims=True))


def test_classify_leaves_out_what_needs_a_past(stuck):
    data = drive(2)
    expected = np.array(list(likelihoods_by_hand(data, with_shake=False)))
    expected /= expected.sum(axis=1, keepdims=True)
    assert stuck.classify(data) == approx(expected)
    assert stuck.classify(data | {"shake": np.zeros(40)}) == approx(expected)
    for row, belief in zip(rows_of(data), expected, strict=True):
        assert stuck.classify({name: [value] for name, value in row.items()})[0] == approx(belief)


def test_a_request_has_slots_for_signals_and_plain_sensors(stuck):
    assert by_sensor(stuck, [1.0, 0.5, 0.0]) == {"asked": 1.0, "speed": 0.5, "bump": 0.0}
    with pytest.raises(DataError, match=r"expected 3 features \(asked, speed, bump\)"):
        by_sensor(stuck, [1.0] * 5)


def test_a_column_of_its_own_takes_the_place_of_a_value(stuck):
    given = {"asked": [1.0], "speed": [0.0], "bump": [False], "slip": [0.0]}
    expected = np.array([0.55 * 0.9 * 0.8, 0.45 * 0.5 * 0.1])
    assert stuck.filter(given)[0] == approx(expected / expected.sum())
    assert Filter(stuck).step(rows_of(given)[0]) == approx(expected / expected.sum())


def test_windows_count_the_steps_of_a_gap_and_take_the_latest_of_a_step(stuck):
    speed = Column(np.array([9.0, 1.0, 3.0, 5.0]), np.array([0, 0, 1, 2]))
    shake = stuck.readings(Readings(3, {"speed": speed}, spans=np.array([1, 2, 3]))).columns[
        "shake"
    ]
    assert (shake.values.tolist(), shake.steps.tolist()) == ([1.0], [1])


def test_a_result_that_is_not_a_number_is_set_aside(model_of):
    model = model_of(STUCK.replace("lag + bump", "sqrt(lag)"))
    with pytest.warns(SetAsideWarning, match="slip: 1 reading set aside"):
        assert model.filter({"asked": [0], "speed": [1]})[0] == approx([0.55, 0.45])
    live = Filter(model)
    with pytest.warns(SetAsideWarning, match="slip"):
        live.step({"asked": 0, "speed": 1})
    assert live.set_aside == {"slip": 1}


def test_a_misspelt_signal_is_caught(stuck):
    with pytest.raises(DataError, match="did you mean 'sped'"):
        stuck.filter({"asked": [0, 1], "sped": [1, 1], "bump": [0, 0]})
    with pytest.raises(DataError, match="did you mean 'speed'"):
        Filter(stuck).step({"sped": 1})


def test_a_sensor_with_no_weight_can_still_be_used(model_of):
    model = model_of(STUCK.replace("bump: {", "bump: {weight: 0, "))
    row = {"asked": [0, 0], "speed": [0, np.nan], "bump": [True, True]}
    assert model.classify(row)[0] == approx([2 / 11, 9 / 11])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("lag + bump", "lag + bumb", ":10: sensor 'slip': .*did you mean 'bump'"),
        ("std(last", "sdt(last", ":12: sensor 'shake': .*did you mean 'std'"),
        ("abs(asked) - speed", "slip", ":(7|10): .*circle"),
        ("abs(asked)", "abs(asked", ":7: signal 'lag'"),
        ("abs(asked) - speed", "max(asked, speed)", ":7: .*put the expression in quotes"),
        ("[false, true]", "[no, yes]", ":10: .*uses 'bump', but its value 'no' is not a number"),
        ("bins: [0.1]", "values: [a, b]", ":10: .*gives a number, but its value 'a'"),
        ("lag + bump", "lag, topic: t", ":10: .*takes no 'topic'"),
        ("lag + bump", "lag, timeout: 1", ":10: .*takes no 'timeout'"),
        ("  shake:", "  speed:", ":11: 'speed' is both a signal and a sensor"),
        ("empty: 0", "empty: still", ":5: signal 'asked': empty: 'still' is not a number"),
        ("empty: 0", "bins: [1]", ":5: in signals.asked, unknown key 'bins'"),
    ],
)
def test_errors_give_the_line(model_of, old, new, message):
    assert old in STUCK
    with pytest.raises(ModelError, match=message):
        model_of(STUCK.replace(old, new))


def test_signals_survive_saving_and_pickling(stuck, tmp_path):
    save(stuck, tmp_path / "bare.yaml")
    save(stuck, tmp_path / "like.yaml", like=tmp_path / "model.yaml")
    assert "# measured" in (tmp_path / "like.yaml").read_text()
    twins = load(tmp_path / "bare.yaml"), load(tmp_path / "like.yaml")
    for twin in *twins, pickle.loads(pickle.dumps(stuck)):
        assert twin.filter(drive(3)) == approx(filtered_by_hand(drive(3)))
        asked = twin.signals["asked"]
        assert (asked.per_step, asked.timeout, asked.source.path) == ("hold", 0.5, "linear.x")


def test_a_sensor_that_is_left_out_stays_as_a_signal_if_a_value_needs_it(write):
    skeleton = load_skeleton(write("model.yaml", STUCK))
    assert list(skeleton.only(["slip"]).signals) == ["asked", "speed", "lag", "bump"]
    assert list(skeleton.only(["shake"]).signals) == ["asked", "speed", "lag"]
    assert isinstance(skeleton.only(["slip"]).sensors["slip"].kind, Binned)


def test_check_and_simulate(write, cli):
    path = write("model.yaml", STUCK)
    summary = cli("check", path).out
    assert "= std(last(speed, 3))" in summary and "odom: norm(twist.twist.linear)" in summary
    assert cli("simulate", path).out.startswith("state,bump,slip,shake")


def test_a_table_gives_either_the_signals_or_the_values(write, cli):
    pytest.importorskip("pandas")
    by_row = STUCK.replace("period: 0.1", "trigger: speed").replace("per_step: hold, ", "")
    path, data = write("model.yaml", by_row), drive(4)
    lines = [",".join(data), *(",".join(map(str, row.values())) for row in rows_of(data))]
    replayed = cli("replay", path, write("signals.csv", "\n".join(lines)))
    assert replayed.numbers("p_stuck") == approx(filtered_by_hand(data)[:, 1], abs=1e-5)

    simulated = cli("simulate", path, "--seed", 0)
    columns = {name: simulated.column(name) for name in ("bump", "slip", "shake")}
    replayed = cli("replay", path, write("values.csv", simulated.out))
    assert replayed.numbers("p_stuck") == approx(load(path).filter(columns)[:, 1], abs=1e-5)

    misspelt = cli("replay", path, write("slip.csv", "asked,sped,bump\n1,1,0"))
    assert misspelt.status == 2 and "speed" in misspelt.err


def test_fit_learns_the_sensors_that_a_skeleton_works_out(write, tmp_path):
    skeleton = write(
        "skeleton.yaml",
        """\
        signals: {asked: {}, speed: {}}
        sensors: {slip: {value: asked - speed, gaussian: {}}}
        """,
    )
    data = {"asked": [1, 2, 5, 9], "speed": [1, 0, 1, 3], "y": ["free", "free", "stuck", "stuck"]}
    save(fit(data, "y", start=skeleton, plain=True), tmp_path / "model.yaml", like=skeleton)
    model = load(tmp_path / "model.yaml")
    assert (list(model.signals), model.sensors["slip"].kind.mean) == (
        ["asked", "speed"],
        approx([1, 5]),
    )
