"""Follow docs/tutorial.md, on simulated recordings that have no labels."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from support import ROOT
from support.bag_writer import header, make, write_bag

BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.S)
NODE = shlex.split(BLOCKS[-1][1])
SHAKING = {"carpet": 0.15, "tile": 0.3, "gravel": 1.2}  # m/s²
DAYS = {
    "monday": "carpet tile gravel tile carpet gravel".split(),
    "tuesday": "tile gravel carpet gravel tile carpet".split(),
}
STRETCH = 20  # seconds on each ground


def drive(grounds, seed):
    """The IMU at 20 Hz."""
    random, still = np.random.default_rng(seed), make("geometry_msgs/Vector3", 0.0, 0.0, 0.0)
    level, unknown = make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0), np.zeros(9)
    for tick, ground in enumerate(np.repeat(grounds, 20 * STRETCH)):
        time = 1_700_000_000 + tick / 20
        force = make("geometry_msgs/Vector3", 0.0, 0.0, random.normal(9.81, SHAKING[ground]))
        parts = header(time), level, unknown, still, unknown, force, unknown
        yield "/imu", time, make("sensor_msgs/Imu", *parts)


@pytest.fixture
def outcomes(cli, tmp_path, monkeypatch):
    """What each command did, by its name; of those that are run twice, the later."""
    monkeypatch.chdir(tmp_path)
    for seed, (day, grounds) in enumerate(DAYS.items()):
        write_bag(tmp_path / day, drive(grounds, seed))
    spans = enumerate(DAYS["tuesday"])
    rows = (f"{n * STRETCH},{(n + 1) * STRETCH},{ground}\n" for n, ground in spans)
    Path("tuesday_labels.csv").write_text("start,end,label\n" + "".join(rows))

    outcomes = {}
    for language, text in BLOCKS[:-1]:
        if language == "csv":
            Path("monday_labels.csv").write_text(text)
        elif text.startswith("decisions"):
            Path("ground.yaml").write_text(Path("ground.yaml").read_text() + text)
        elif language == "yaml":
            assert "field: linear_acceleration.z" in Path("skeleton.yaml").read_text()
            Path("skeleton.yaml").write_text(text)
        else:
            for program, *arguments in map(shlex.split, text.splitlines()):
                outcome = outcomes[arguments[0]] = cli(*arguments)
                assert (program, outcome.status) == ("bayes-filter", 0), outcome.err
                assert "warning" not in outcome.err
    return outcomes


def test_labels_and_clusters_both_lead_to_a_good_model(outcomes):
    scores = outcomes["eval"].out
    classify, filtered, _ = re.search("flips +(.*)", scores)[1].split()
    assert int(filtered) <= int(classify) and re.search("events caught +2 of 2", scores)
    assert "# seconds in a step" in Path("ground.yaml").read_text()
    assert len(list(Path().glob("*.html"))) == 2

    found = [row.split(",")[1] for row in Path("beliefs.csv").read_text().splitlines()[1:]]
    middles = found[STRETCH :: 2 * STRETCH]
    assert len(set(middles)) == len(set(zip(middles, DAYS["monday"], strict=True))) == 3


def test_the_node_runs_it(outcomes, robot):
    from sensor_msgs.msg import Imu
    from std_msgs.msg import Bool, String

    assert NODE[:2] == ["bayes_filter_node", "--ros-args"]
    robot.launch(*NODE[2:])
    states, imu = robot.listen("bayes_filter/state", String), robot.publisher("imu", Imu)
    answers = robot.listen("bayes_filter/decisions/slow_down", Bool)
    random, message = np.random.default_rng(0), Imu()
    for ground in "carpet", "gravel":

        def shake(spread=SHAKING[ground]):
            message.linear_acceleration.z = random.normal(9.81, spread)
            imu.publish(message)

        def noticed(ground=ground):
            latest = [each[-1].data for each in (states, answers) if each]
            return latest == [ground, ground == "gravel"]

        robot.until(noticed, shake)
