"""What a new tracker takes from the file that an old one left."""

from pathlib import Path

import pytest
from pytest import approx
from support import CONFIG
from support.tracking import Run, ns

from bayes_filter.online.state_file import Checkpoint, fingerprint, read

OBSTACLE = (CONFIG / "obstacle.yaml").read_text().replace("topic: scan", "topic: laser")
LATCH = OBSTACLE.replace("exit: 0.2", "exit: 0")


def start(model, path, now):
    run = Run(model, start=now, simulated=False)
    run.checkpoint = Checkpoint(path, run.tracker, fingerprint(model))
    run.checkpoint.restore(run.logged.append)
    run.tracker.resume(ns(now))
    return run


def see(run, *distances):
    for metres in distances:
        now = run.tracker.now / 1e9 + 0.1
        run.send("laser", now, metres, now=now)
    return run.answers[0]


def test_a_file_of_the_first_format_opens_whole(model_of, write):
    """Release 0.2.0 wrote it, for obstacle.yaml."""
    path = write("state.npz", Path(__file__).with_name("state_file_format_1.npz").read_bytes())
    assert read(path).time == 1_700_000_000_500_000_000
    run = start(model_of(LATCH), path, 1_700_000_001)
    assert run.belief == approx(0.125) and not run.logged and not see(run, 3.0)


@pytest.mark.parametrize("states", ["blocked", "taken"])
def test_a_closed_latch_outlasts_restarts_until_a_reset(model_of, tmp_path, states):
    path, later = tmp_path / "state.npz", model_of(LATCH.replace("blocked", states))
    run = start(model_of(LATCH), path, 100)
    assert see(run, 0.3, 0.3, *[3.0] * 5) and run.belief < 0.1
    run.checkpoint.flush()
    for now in 200, 300:
        run = start(later, path, now)
        assert see(run, 3.0, 3.0) and not run.stale
    run.tracker.reset()
    run.checkpoint.flush()
    assert not see(start(later, path, 400), 3.0)


def test_a_latch_is_written_without_waiting_for_the_usual_second(model_of, tmp_path):
    run = start(model_of(LATCH), path := tmp_path / "state.npz", 100)
    see(run, 0.3, 0.3)
    run.checkpoint.poll()
    run.checkpoint._writer.join()
    assert read(path).latched == {"stop"}
