"""A fitted model, with its history, on the robot."""

import pandas as pd
import pytest
from pytest import approx
from support.rides import ride

from bayes_filter import load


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
