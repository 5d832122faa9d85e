"""The demo, and the `ros2` commands that the docs show."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
from support import ROOT
from support.textbook import FILTERED


def test_the_demo_shows_the_belief_and_a_classification():
    if not shutil.which("demo_detector"):
        pytest.skip("the demo is for scripts/run, which puts the detector on the PATH")
    demo = [sys.executable, ROOT / "examples" / "watch_demo.py"]
    shown = subprocess.run(demo, capture_output=True, text=True, timeout=120, check=True).stdout
    assert [float(p) for p in re.findall(r"P\(rain\) (\S+)", shown)[:6]] == [0.5, *FILTERED]
    assert "yellow: lemon" in shown


@pytest.mark.skipif(not shutil.which("ros2"), reason="the ros2 command is not installed")
def test_ros2_commands(robot):
    text = (ROOT / "README.md").read_text() + (ROOT / "docs" / "node.md").read_text()
    robot.run(*shlex.split(re.search(r"ros2 launch bayes_filter demo\S+", text)[0]))
    robot.until(lambda: robot.node.count_publishers("/bayes_filter/belief"))
    answers = {"topic": "most_likely", "service": "success=True", "param": "successful"}
    commands = re.findall(r"^\$ (ros2 (topic|service|param) .*)", text, re.M)
    assert {verb for _, verb in commands} == set(answers)
    for command, verb in commands:
        # A daemon would outlive the test. Fast DDS may find a node only by its next announcement,
        # which is 3 s later.
        words = shlex.split(command) + ["--no-daemon", "--spin-time", "4"] * (verb != "service")
        done = subprocess.run(words, capture_output=True, text=True, timeout=60, check=True)
        assert answers[verb] in done.stdout
