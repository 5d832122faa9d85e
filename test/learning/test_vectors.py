"""An array in a message, with a sensor for each element."""

import numpy as np
import pytest
from pytest import approx

from bayes_filter import load

pytest.importorskip("rosbags")
from support.bag_writer import make, write_bag

ARRAY = "std_msgs/msg/Float32MultiArray"
TABLE = "left,front,right,move\n1,4,7,turn\n3,6,9,turn\n11,24,37,go\n13,26,39,go\n"


def sonar_bag(path):
    layout = make("std_msgs/MultiArrayLayout", [], 0)
    messages = []
    for second, line in enumerate(TABLE.splitlines()[1:], 1):
        *ranges, label = line.split(",")
        array = make("std_msgs/Float32MultiArray", layout, np.array(ranges, np.float32))
        messages += [("/move", second, make("std_msgs/String", label))]
        messages += [("/sonar", second + 0.5, array)]
    return write_bag(path, messages)


def test_a_table_is_wired_to_an_array_and_then_runs_on_a_bag(cli, write, tmp_path):
    table, path = write("walls.csv", TABLE), tmp_path / "model.yaml"
    wiring = "--topic", "sonar", "--type", "std_msgs/Float32MultiArray"
    outcome = cli("fit", table, "--label", "move", "--plain", *wiring, "-o", path)
    assert "3 numbers: data[0] is left, data[1] is front, data[2] is right" in outcome.err
    assert load(path).sensors["front"].source.type == ARRAY
    on_bag = cli("replay", path, sonar_bag(tmp_path / "bag")).column("state")
    assert on_bag == ["turn", "turn", "go", "go"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--topic", "sonar"], "both --topic and --type"),
        (["--topic", "sonar", "--type", "std_msgs/Float32"], "not an array of numbers"),
        (["--topic", "scan", "--type", "sensor_msgs/LaserScan", "--field", "rangs"], "'ranges'"),
        (["--topic", "sonar", "--type", ARRAY, "--label", "left"], "move cannot be an element"),
    ],
)
def test_wiring_that_cannot_work_is_refused(cli, write, options, message):
    outcome = cli("fit", write("walls.csv", TABLE), "--label", "move", "--plain", *options)
    assert outcome.status == 2 and message in outcome.err


@pytest.mark.parametrize("source", ["bag", "table"])
def test_a_skeletons_array_becomes_a_sensor_for_each_element(cli, write, tmp_path, source):
    skeleton = write(
        "skeleton.yaml",
        f"""\
        trigger: ring
        sensors:
          # all the way round
          ring: {{topic: sonar, type: {ARRAY}, weight: 0.5, gaussian: {{}}}}
          nearest: {{topic: sonar, type: {ARRAY}, reduce: min}}
        """,
    )
    data, label = sonar_bag(tmp_path / "bag"), "/move"
    if source == "table":
        rows = [f"{line},{line.split(',')[0]}" for line in TABLE.splitlines()[1:]]
        data, label = (
            write("t.csv", "\n".join(["ring_0,ring_1,ring_2,move,nearest", *rows])),
            "move",
        )
    path = tmp_path / "model.yaml"
    outcome = cli("fit", data, "--label", label, "--from", skeleton, "--plain", "-o", path)
    assert outcome.status == 0, outcome.err
    model = load(path)
    assert list(model.sensors) == ["ring_0", "ring_1", "ring_2", "nearest"]
    last = model.sensors["ring_2"]
    assert (last.source.path, last.weight, last.kind.mean) == ("data[2]", 0.5, approx([38, 8]))
    assert model.trigger == "ring_0" and "# all the way round" in path.read_text()
