"""When numba is loaded, and what is said about it. Each case is a process of its own."""

import os
import shutil
import subprocess
import sys

import pytest
from support import CONFIG, ROOT

FILTER = """
import bayes_filter
model = bayes_filter.Model(2, {"s": bayes_filter.Categorical(2, [[.9, .1], [.2, .8]])},
                           transition=[[.7, .3], [.3, .7]])
def run(steps):
    assert model.filter({"s": [0] * steps})[0, 0].round(3) == 0.818
"""


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


def test_a_small_replay_does_not_load_numba(write):
    pytest.importorskip("pandas", minversion="2")
    arguments = ["replay", str(CONFIG / "umbrella.yaml"), str(write("d.csv", "umbrella\ntrue\n"))]
    code = f"import sys; from bayes_filter.cli import main; main({arguments})"
    assert "0.818" in python(f"{code}; assert 'numba' not in sys.modules").stdout


def test_without_numba_only_large_work_asks_for_it_and_only_once():
    absent = f"import sys; sys.modules['numba'] = None\n{FILTER}"
    said = python(f"{absent}run(100); print('large', file=sys.stderr); run(50_000); run(10)").stderr
    assert said.startswith("large")
    assert said.count("needs numba") == 1


def test_the_first_compilation_says_so_and_is_cached_though_the_install_is_read_only(tmp_path):
    pytest.importorskip("numba")
    package = tmp_path / "site" / "bayes_filter"
    shutil.copytree(ROOT / "bayes_filter", package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "inference" / "compiled" / "__pycache__").touch()  # not even root can write in it
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    env.pop("NUMBA_CACHE_DIR", None)
    first, second = (python(f"{FILTER}run(5)", cwd=package.parent, env=env) for _ in range(2))
    assert first.stderr.count("Compiling") == 1
    assert not second.stderr
    assert list((tmp_path / "cache").rglob("*.nbc"))


ONE_LOOP = """
from bayes_filter.inference.compiled.jit import loop
twice = loop(lambda x: 2 * x)
assert twice(21) == 42
print(len(twice.stats.cache_hits))
"""


@pytest.fixture
def loaded_from_cache(write, tmp_path, monkeypatch):
    """loaded_from_cache(first) runs that code and then a loop, in a new process."""
    pytest.importorskip("numba")
    write("one_loop.py", ONE_LOOP)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    return lambda first="": python(f"{first}\nimport one_loop", cwd=tmp_path).stdout == "1\n"


@pytest.mark.parametrize(("suffix", "kept"), [("nbi", 0), ("nbc", 100)])
def test_a_cut_off_cache_file_is_made_again(loaded_from_cache, tmp_path, suffix, kept):
    assert not loaded_from_cache()
    [path] = tmp_path.rglob(f"*.{suffix}")
    os.truncate(path, kept)
    assert not loaded_from_cache()
    assert loaded_from_cache()


def test_a_loop_runs_with_no_room_for_its_cache(loaded_from_cache, tmp_path):
    assert not loaded_from_cache("from resource import *; setrlimit(RLIMIT_FSIZE, (0, 0))")
    assert not list(tmp_path.rglob("*.nbc"))
