"""check, replay, classify and simulate, as a user runs them."""

import io
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import CONFIG, ROOT
from support.textbook import CLASSIFIER_CASES, FILTERED, SMOOTHED

from bayes_filter import Gaussian, Model, Sensor, replay, simulate
from bayes_filter.cli import interruptible
from bayes_filter.sensors.history import FEATURES, History

UMBRELLA = CONFIG / "umbrella.yaml"
COMMAND = [sys.executable, "-m", "bayes_filter"]


@pytest.fixture
def days(write):
    return write("days.csv", "umbrella\ntrue\ntrue\nfalse\ntrue\ntrue\n")


def test_the_umbrella(cli, days):
    outcome = cli("replay", UMBRELLA, days, days)
    assert outcome.out.startswith("time,state,p_rain,p_dry\n1,rain,0.81818181818181")
    assert outcome.numbers("p_rain") == approx(FILTERED * 2, abs=1e-6)
    assert cli("replay", UMBRELLA, days, "--smooth").numbers("p_rain") == approx(SMOOTHED, abs=1e-6)
    assert float(cli("replay", UMBRELLA, days, "--log-likelihood").out) == approx(-3.372502)
    assert cli("replay", UMBRELLA, days, "--predict", 1).numbers("p_rain")[1] == approx(0.653343)
    assert cli("replay", UMBRELLA, days, "--rows", "2:3").numbers("p_rain") == approx([1 / 9])


def test_times_come_out_as_they_went_in(cli, write):
    times = ["-10.0", "-0.25", "0.0", "0.000000001", "20.5", "1700000000.123456789"]
    data = write("d.csv", "time,umbrella\n" + "".join(f"{each},1\n" for each in times))
    assert cli("replay", UMBRELLA, data).column("time") == times


def test_viterbi_is_not_the_smoothed_best(cli, write):
    outcome = cli("replay", UMBRELLA, write("d.csv", "umbrella\n1\n0\n1\n0\n1\n"), "--viterbi")
    assert outcome.column("state") == ["rain", "dry", "dry", "dry", "rain"]


def test_thruns_door(cli, write):
    data = write("d.csv", "action,camera\n,open\npush,open\n,ajar\n")
    outcome = cli("replay", CONFIG / "door.yaml", data)
    assert outcome.numbers("p_open") == approx([0.75, 0.982759, 0.982759], abs=1e-6)
    assert "camera: 1 reading set aside: 'ajar'" in outcome.err


@pytest.mark.parametrize(("text", "row", "state", "probability", "best"), CLASSIFIER_CASES)
def test_classifiers(cli, write, text, row, state, probability, best):
    data = write("d.csv", f"{','.join(row)}\n{','.join(row.values())}\n")
    outcome = cli("classify", write("m.yaml", text), data)
    assert outcome.numbers(f"p_{state}") == approx([probability], abs=1e-6)
    assert outcome.column("state") == [best]


def test_decisions_have_hysteresis_outlast_silence_and_know_when_stale(cli, write):
    model = """
        states: [a, b]
        period: 1
        transition: [[0.1, 0.9], [0.1, 0.9]]
        sensors: {s: {scores: [a], timeout: 2}}
        decisions:
          plain: {states: a, enter: 0.8, exit: 0.3}
          follows: {states: a, enter: 0.8, exit: 0.3, follow_silence: true}
          safe: {states: a, enter: 0.8, exit: 0.3, when_stale: false}
    """  # a score of 0.9 gives P(a) = 0.5
    data = write("d.csv", "time,s\n0,0.9\n1,1\n2,0.9\n3,\n4,\n5,0.9\n6,0\n")
    outcome = cli("replay", write("m.yaml", model), data)
    turns = {n: "".join(c[0] for c in outcome.column(n)) for n in ("plain", "follows", "safe")}
    assert turns == {"plain": "ftttttf", "follows": "fttffff", "safe": "ftttftf"}


@pytest.mark.parametrize("name", ["time", "state", "p_a"])
def test_a_decision_with_another_columns_name_is_refused(cli, write, name):
    model = f"""
        states: [a, b]
        transition: identity
        sensors: {{s: {{scores: [a]}}}}
        decisions: {{{name}: {{states: a, enter: 0.8, exit: 0.3}}}}
    """
    outcome = cli("replay", write("m.yaml", model), write("d.csv", "s\n0.9\n"))
    assert outcome.status and not outcome.out
    assert f"called '{name}'; give the decision another name" in outcome.err


def test_variables_are_written_as_marginals(cli, write):
    outcome = cli(
        "replay", CONFIG / "door_and_person.yaml", write("d.csv", "motion,latch\n,open\n")
    )
    assert outcome.out.startswith(
        "time,state,p_door.open,p_door.closed,p_person.present,p_person.absent,occupied\n1,open/absent,1.0,"
    )


def test_check_sums_up_a_model(cli, write):
    text = UMBRELLA.read_text().replace("{rain: 0.7, dry: 0.3}", "[0.9, 0.1]")
    out = cli(
        "check",
        write(
            "m.yaml", text.replace("[0.9, 0.1]\n      dry: [0.2, 0.8]", "[1, 0]\n      dry: [0, 1]")
        ),
    ).out
    rows = [line.split() for line in out.splitlines()]
    assert ["rain", "0.5", "0.75", "10", "steps"] in rows
    assert "0.81 of 0.81 bits" in out and "umbrella has 2 zero(s)" in out


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("field: data", "field: dta", "m.yaml:16: umbrella: "),
        ("msg/Bool", "msg/Bol", "message type"),
    ],
)
def test_check_tries_fields_on_their_types(cli, write, old, new, cause):
    pytest.importorskip("rosbags")
    outcome = cli("check", write("m.yaml", UMBRELLA.read_text().replace(old, new)))
    assert outcome.status == 2 and cause in outcome.err and "did you mean" in outcome.err


@pytest.mark.parametrize("example", sorted(path.name for path in CONFIG.glob("*.yaml")))
def test_every_example_checks_simulates_and_replays_its_own_data(cli, tmp_path, example):
    model, data, figure = CONFIG / example, tmp_path / "d.csv", tmp_path / "f.png"
    assert cli("check", model).status == 0
    assert cli("simulate", model, "--steps", 400, "--seed", 3, "-o", data) == (0, "", "")
    if example == "fruit.yaml":
        outcome = cli("classify", model, data)
    else:
        outcome = cli("replay", model, data, "--smooth", "--plot", figure)
        assert figure.read_bytes().startswith(b"\x89PNG")
    assert not outcome.err or "rows are taken as steps" in outcome.err
    truth, guess = pd.read_csv(data), pd.read_csv(io.StringIO(outcome.out))
    if "id" in truth:  # an object's rows go on until it expires
        guess = guess[guess.groupby("id").cumcount() < guess["id"].map(truth["id"].value_counts())]
        truth, guess = (each.sort_values("id", kind="stable") for each in (truth, guess))
    assert (guess["state"].to_numpy() == truth["state"]).mean() > 0.6


def test_simulation_follows_the_model_and_its_seed(cli, write):
    model = write("m.yaml", UMBRELLA.read_text().replace("{rain: 0.7, dry: 0.3}", "[0.9, 0.1]"))
    outcome = cli("simulate", model, "--steps", 60_000, "--seed", 1)
    assert outcome == cli("simulate", model, "--steps", 60_000, "--seed", 1)
    rain, seen = (
        np.array(outcome.column("state")) == "rain",
        np.array(outcome.column("umbrella")) == "true",
    )
    shares = [rain[1:][rain[:-1]], rain[1:][~rain[:-1]], seen[rain], seen[~rain]]
    assert [share.mean() for share in shares] == approx([0.9, 0.3, 0.9, 0.2], abs=0.015)


def test_an_input_is_never_the_output(cli, days):
    before = days.read_text()
    assert "is an input" in cli("replay", UMBRELLA, days, "-o", days).err
    assert "is an input" in cli("inspect", days, "--skeleton", days).err
    assert days.read_text() == before


@pytest.mark.parametrize(
    "command",
    [
        *(f"{name} MODEL DATA" for name in ("replay", "classify", "extract")),
        "eval MODEL DATA --label state",
        "fit DATA --from MODEL",
        "simulate MODEL",
    ],
)
def test_a_model_given_by_its_url_is_never_the_output(cli, write, days, command):
    model = write("model.yaml", UMBRELLA.read_text())
    words = ({"MODEL": f"file://{model}", "DATA": days}.get(word, word) for word in command.split())
    assert "is an input" in cli(*words, "-o", model).err
    assert model.read_text() == UMBRELLA.read_text()


def test_baum_welch_refuses_an_option_that_it_would_ignore(cli, days):
    assert "no use for --plain" in cli("fit", days, "--from", UMBRELLA, "--plain").err


def simulating(*options, **how):
    command = [*COMMAND, "simulate", UMBRELLA, "--steps", "50000000", *options]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=ROOT, **how)


def test_a_closed_pipe_is_no_error():
    with simulating(stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


def test_a_full_disk(write, tmp_path):
    with open("/dev/full", "w") as full, simulating(stdout=full) as process:  # noqa: PTH123
        assert process.stderr.read().endswith("standard output: No space left on device\n")
        assert process.wait() == 2

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    good = write("out.csv", "good")
    with simulating("-o", good, preexec_fn=limit_file_size) as process:
        assert f"{good}: File too large" in process.stderr.read() and process.wait() == 2
    assert (good.read_text(), [*tmp_path.iterdir()]) == ("good", [good])


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_the_old_file(write, tmp_path, how):
    good = write("out.csv", "good")
    with simulating(
        "-o", good, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while sum(each.stat().st_size for each in tmp_path.iterdir()) < 100:
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(how)
        assert (process.stderr.read(), process.wait()) == ("", 130)
    assert (good.read_text(), [*tmp_path.iterdir()]) == ("good", [good])


def test_an_interruption_that_a_library_swallows_comes_again():
    with pytest.raises(KeyboardInterrupt), interruptible():
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        for _ in range(3000):
            time.sleep(0.01)


def test_heavy_libraries_load_only_where_they_are_used():
    script = (
        f"import sys, bayes_filter.cli; bayes_filter.load({str(UMBRELLA)!r}); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT).split()
    assert not {"pandas", "scipy", "matplotlib", "rosbags", "rclpy"} & set(loaded)


def test_check_points_out_numbers_that_act_as_zeros(cli, write):
    text = """
        states: [a, b]
        transition: [[1, 1e-40], [0.5, 0.5]]
        sensors:
          table: {values: 2, likelihood: [[1, 1e-40], [0.5, 0.5]]}
          bell: {gaussian: [{mean: 0, std: 1e-40}, {mean: 1, std: 1}]}
    """
    notes = (
        "transition has 1 chance(s)",
        "table has 1 zero(s) or entries",
        "bell has a std of 1e-40",
    )
    sharp = cli("check", write("model.yaml", text)).out
    blunt = cli("check", write("model.yaml", text.replace("1e-40", "0.005"))).out
    assert all(note in sharp for note in notes)
    assert "zero" not in blunt and "has a std" not in blunt


def test_a_history_is_not_simulated_but_worked_out_from_what_is():
    count = len(FEATURES)
    knots, terms = np.outer([-1, 0, 1], np.ones(count)), np.zeros((2, count, 2))
    past = Sensor(History(2, [-9, 9], [np.log(3), 0], knots, terms), value="x")
    sensors = {"x": Gaussian(mean=[0, 0], std=[1, 1]), "past": past}
    model = Model(2, sensors, transition=[[0.5, 0.5], [0.5, 0.5]])
    made = simulate(model, 5, seed=0)
    assert list(made) == ["state", "x"]
    assert list(replay(model, made)["p_0"]) == approx([0.75] * 5)
