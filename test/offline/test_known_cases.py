"""Recordings with known answers. Each folder holds a `cmd`, its files and what should come out."""

import csv
import re
import shlex
import shutil

import pytest
from support import DATA

CASES = DATA.parent / "cases"
NAMES = sorted(path.parent.name for path in CASES.glob("*/cmd"))

pytestmark = pytest.mark.skipif(not NAMES, reason="the cases are not in ../shared/cases")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", NAMES)
def test_a_case_gives_its_known_answer(cli, tmp_path, monkeypatch, name):
    folder = shutil.copytree(CASES / name, tmp_path / name, copy_function=shutil.copyfile)
    folder.chmod(0o700)  # The original may be read-only.
    monkeypatch.chdir(folder)
    before = contents(folder)
    for command in (folder / "cmd").read_text().split("&&"):
        outcome = cli(*shlex.split(command)[1:])
        assert outcome.status == 0, outcome.err
    if (expected := folder / "expected.csv").exists():
        rows = csv.DictReader(expected.read_text().splitlines())
        right = [float(row["p_blocked"]) for row in rows]
        assert outcome.numbers("p_blocked") == pytest.approx(right, abs=1e-9)
        assert contents(folder) == before
    else:  # It fits a model, and scores that on the next recording.
        accuracies = re.findall(r"([\d.]+)%", re.search("accuracy.*", outcome.out)[0])
        assert min(map(float, accuracies)) >= 94
