"""A fitted model, with its history, on the robot."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support.rides import ride
from support.tracking import Run, deliver, ns, replayed

from bayes_filter import fit, load
from bayes_filter.online.contributions import explain


@pytest.fixture
def path(cli, tmp_path):
    pd.DataFrame(ride(0)).to_csv(data := tmp_path / "monday.csv", index=False)
    wiring = "--topic", "values", "--type", "std_msgs/msg/Float64MultiArray"
    outcome = cli("fit", data, "--label", "ground", *wiring, "-o", tmp_path / "model.yaml")
    assert outcome.status == 0, outcome.err
    return tmp_path / "model.yaml"


def test_the_node_gives_replays_beliefs(path, cli, robot, tmp_path):
    from std_msgs.msg import Float64MultiArray

    model = load(path)
    assert model.inputs.values.with_past
    assert model.forget > 0
    rows = pd.DataFrame(ride(1, rows=120, spell=30))[["shake", "current"]]
    rows.iloc[40:45, 0] = float("nan")
    rows.to_csv(tmp_path / "friday.csv", index=False)
    robot.start(path)
    values = robot.publisher("values", Float64MultiArray)
    live = [robot.step(values, Float64MultiArray(data=row))[0] for row in rows.to_numpy().tolist()]
    replayed = cli("replay", path, tmp_path / "friday.csv").numbers("p_rough")
    assert live == approx(replayed, abs=1e-9)


def heard(model, rows):
    """The tracker after each row, as the node would drive it."""
    run = Run(model)
    for step, row in enumerate(rows):
        run.tracker.receive("values", ns(100 + step), ns(100 + step), list(row.items()))
        yield run


def test_healthy_sensors_draw_no_warning_on_their_training_data(path):
    rows = pd.DataFrame(ride(0))[["shake", "current"]][:1000].to_dict("records")
    for run in heard(load(path), rows):
        run.tracker.poll(uptime=len(run.estimates))
    assert not run.logged


def test_the_evidence_is_what_each_sensor_really_added(path):
    model, rows = load(path), pd.DataFrame(ride(1, 100))[["shake", "current"]][:40]
    *_, run = heard(model, rows.to_dict("records"))
    best = int(run.belief < 0.5)
    readings = model.readings(rows).columns
    contributions = explain(run.tracker.history)
    assert {each.name for each in contributions} == set(model.sensors)
    for each in contributions:
        kind = model.sensors[each.name].kind
        logs = kind.score(readings[each.name].values[-1:])[:, 0]
        bits = (logs[best] - logs[1 - best]) / math.log(2)
        assert each.support == approx(model.evidence_weight * bits)


@pytest.mark.parametrize("per_step", ["all", "hold", "mean"])
def test_histories_agree_with_replay_at_uneven_rates_with_gaps_and_late_messages(write, per_step):
    skeleton = f"""
        period: 1
        sensors:
          shake: {{topic: shake, type: std_msgs/msg/Float64, per_step: {per_step}, timeout: 3}}
          current: {{topic: current, type: std_msgs/msg/Float64}}
    """
    model = fit(ride(0), "ground", start=write("skeleton.yaml", skeleton))
    assert "shake_history" in model.sensors
    random, data = np.random.default_rng(0), ride(1, rows=100, spell=20)
    messages = []
    for topic, gaps in ("shake", [0.3, 0.3, 1.1, 7]), ("current", [2.3]):
        stamps = 100.05 + random.choice(gaps, 60).cumsum()
        messages += [(topic, *each) for each in zip(stamps.tolist(), data[topic], strict=False)]
    late = [(topic, stamp + random.uniform(0, 1.2), stamp, x) for topic, stamp, x in messages]
    deliver(run := Run(model), sorted(late, key=lambda each: each[1]))
    run.tracker.history.catch_up()
    beliefs = {step.end: step.belief.probabilities for step in run.tracker.history.steps}
    readings = replayed(model, messages)
    live = [beliefs[end] for end in readings.where_shown(readings.ends).tolist()]
    assert np.array(live) == approx(model.filter(readings), abs=1e-9)
