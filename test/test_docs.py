"""Run what the docs show. The tutorial and the `ros2` commands have tests of their own."""

import doctest
import os
import re
import shlex
import subprocess
import sys

import pytest
from support import CONFIG, ROOT, without_desk

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [
        pytest.param(found, id=page.name)
        for page in PAGES
        if page.name != "tutorial.md"
        and (found := re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S))
    ]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """A folder that looks like a clone, with the package's files installed."""
    for folder in CONFIG, ROOT / "examples":
        (tmp_path / folder.name).symlink_to(folder)
    (tmp_path / "share").mkdir()
    (tmp_path / "share" / "bayes_filter").symlink_to(ROOT)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)


@pytest.mark.parametrize("examples", blocks("pycon"))
def test_python(scratch, examples):
    test = doctest.DocTestParser().get_doctest("\n".join(examples), {}, "docs", None, 0)
    failures = []
    results = doctest.DocTestRunner().run(test, out=failures.append)
    without_desk.skip_if_advised("".join(failures))
    assert results.attempted and not results.failed, "".join(failures)


@pytest.mark.parametrize("examples", blocks("yaml"))
def test_models(cli, write, examples):
    for example in examples:
        assert cli("check", write("model.yaml", example)).status == 0


@pytest.mark.parametrize("examples", blocks("bash"))
def test_commands(scratch, cli, examples):
    for program, *arguments in map(shlex.split, "".join(examples).splitlines()):
        if program == "python":
            subprocess.run([sys.executable, *arguments], check=True)
        else:
            assert (program, cli(*arguments).status) == ("bayes-filter", 0)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in path.read_text().lower()
