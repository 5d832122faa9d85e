import csv
import io
import os
import sys
import textwrap
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest

# Humble's pytest has no `pythonpath` setting.
sys.path[:0] = [str(Path(__file__).parents[1]), str(Path(__file__).parent)]

from support import CONFIG, without_desk

import bayes_filter
from bayes_filter.cli import main

# However the tests are started, their DDS traffic stays on this machine.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
worker = os.environ.get("PYTEST_XDIST_WORKER")  # gw0, gw1 and so on, each in a domain of its own
number = os.getppid() + int(worker.removeprefix("gw")) if worker else os.getpid()
os.environ["ROS_DOMAIN_ID"] = str(30 + number % 60)
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
for name in "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER":
    os.environ.pop(name, None)

if find_spec("hypothesis"):
    from hypothesis import HealthCheck, settings

    settings.register_profile(
        "seeded",
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")


def pytest_configure(config):
    config.pluginmanager.register(without_desk)
    config.addinivalue_line("filterwarnings", "error::bayes_filter.SetAsideWarning")


@pytest.fixture
def umbrella():
    return bayes_filter.load(CONFIG / "umbrella.yaml")


@pytest.fixture
def write(tmp_path):
    """write(name, text) -> the path of a new file."""

    def write(name, text):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    return write


@pytest.fixture
def model_of(write):
    """model_of(text) -> the model that this file holds."""
    return lambda text: bayes_filter.load(write("model.yaml", text))


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def column(self, name):
        assert self.status == 0, self.err
        return [row[name] for row in csv.DictReader(io.StringIO(self.out))]

    def numbers(self, name):
        return [float(cell) for cell in self.column(name)]


@pytest.fixture
def cli(capsys):
    """cli(*arguments) -> what `bayes-filter` did."""

    def cli(*arguments):
        outcome = Outcome(main([str(each) for each in arguments]), *capsys.readouterr())
        if outcome.status:
            without_desk.skip_if_advised(outcome.err)
        return outcome

    return cli


@pytest.fixture
def robot(tmp_path):
    pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
    from support.live import Robot

    robot = Robot(tmp_path)
    yield robot
    robot.close()
