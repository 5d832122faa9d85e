"""What colcon and pip install, and what they are told that it needs."""

import ast
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import ROOT

MANIFEST = ElementTree.parse(ROOT / "package.xml")


def test_the_command_gives_the_version_of_the_changelogs_last_release():
    command = [sys.executable, "-m", "bayes_filter", "--version"]
    shown = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    released = re.search(r"^(\d+\.\d+\.\d+) \(", (ROOT / "CHANGELOG.rst").read_text(), re.M)[1]
    assert shown == f"bayes-filter {released}\n"


def test_the_installed_package_is_ours_and_the_generated_one_together(tmp_path):
    pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
    code = "import bayes_filter.msg, bayes_filter.srv; bayes_filter.load"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_the_recordings_module_needs_no_import_of_its_own():
    code = "import bayes_filter; bayes_filter.recordings.Options(); bayes_filter.recordings.read"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


def imported(path: Path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def test_the_manifest_names_all_that_the_ros_code_and_launch_files_import():
    files = [*ROOT.glob("bayes_filter/ros/**/*.py"), *ROOT.glob("launch/*.py")]
    needed = {name for path in files for name in imported(path)} - sys.stdlib_module_names
    keys = [each.text for tag in ("depend", "exec_depend") for each in MANIFEST.findall(tag)]
    assert needed - {key.removeprefix("python3-") for key in keys} == {"bayes_filter"}
