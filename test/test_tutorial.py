"""Follow docs/tutorial.md, on simulated recordings."""

import re
import shlex

import numpy as np
import pytest
from support import ROOT
from support.bag_writer import header, make, write_bag

PAGE = (ROOT / "docs" / "tutorial.md").read_text()
*OFFLINE, NODE = map(
    shlex.split, "".join(re.findall(r"```bash\n(.*?)```", PAGE, re.S)).splitlines()
)
SHAKING = {"carpet": 0.2, "tile": 0.3, "gravel": 1.2}  # m/s²


def drive(seed):
    """Twelve stretches of ten seconds, with the IMU at 20 Hz."""
    random, still = np.random.default_rng(seed), make("geometry_msgs/Vector3", 0.0, 0.0, 0.0)
    level, unknown = make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0), np.zeros(9)
    for stretch, ground in enumerate([*SHAKING] * 4, 1):
        yield "/ground", 10 * stretch, make("std_msgs/String", ground)
        for time in 10 * stretch + np.arange(200) / 20:
            force = make("geometry_msgs/Vector3", 0.0, 0.0, random.normal(9.81, SHAKING[ground]))
            parts = header(time), level, unknown, still, unknown, force, unknown
            yield "/imu", time, make("sensor_msgs/Imu", *parts)


@pytest.fixture
def outcomes(cli, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, day in enumerate(["monday", "tuesday"]):
        write_bag(tmp_path / day, drive(seed))
    write("skeleton.yaml", re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1])
    assert {command[0] for command in OFFLINE} == {"bayes-filter"}
    return {command[1]: cli(*command[1:]) for command in OFFLINE}


def test_the_fitted_filter_passes_its_check_and_helps(outcomes, tmp_path):
    assert {name: each.status for name, each in outcomes.items()} == {
        "fit": 0,
        "check": 0,
        "eval": 0,
    }
    for figure in "log-loss", "flips":
        classify, filtered, _ = re.search(f"{figure} +(.*)", outcomes["eval"].out)[1].split()
        assert float(filtered) < float(classify)
    assert "# seconds in a step" in (tmp_path / "ground.yaml").read_text()
    assert (tmp_path / "scores.png").exists()


def test_the_node_runs_it(outcomes, robot):
    from sensor_msgs.msg import Imu
    from std_msgs.msg import String

    assert NODE[:2] == ["bayes_filter_node", "--ros-args"]
    robot.launch(*NODE[2:])
    states, imu = robot.listen("bayes_filter/state", String), robot.publisher("imu", Imu)
    random, message = np.random.default_rng(0), Imu()
    for ground in "gravel", "carpet":

        def shake(spread=SHAKING[ground]):
            message.linear_acceleration.z = random.normal(9.81, spread)
            imu.publish(message)

        states.clear()
        robot.until(lambda wanted=ground: wanted in [state.data for state in states], shake)
