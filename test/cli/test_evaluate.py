import json
import math
from dataclasses import replace

import pandas as pd
import pytest
from pytest import approx
from support import CONFIG
from support.textbook import FILTERED, SMOOTHED

import bayes_filter

UMBRELLA = CONFIG / "umbrella.yaml"


@pytest.fixture
def week(write):
    rows = "0,true,rain", "10,true,rain", "20,false,rain", "30,true,dry", "40,true,rain"
    return write("week.csv", "\n".join(["time,umbrella,sky", *rows]))


def test_the_scores_follow_from_the_textbooks_beliefs(cli, week):
    report = json.loads(cli("eval", UMBRELLA, week, "--label", "sky", "--json").out)
    alone = [9 / 11, 9 / 11, 1 / 9, 9 / 11, 9 / 11]
    assert (report["states"], report["rows"], report["changes"]) == (["rain", "dry"], 5, 2)
    for mode, rain in ("classify", alone), ("filter", FILTERED), ("smooth", SMOOTHED):
        scores, given_to_truth = report[mode], [*rain[:3], 1 - rain[3], rain[4]]
        assert scores["log_loss"] == approx(-sum(map(math.log, given_to_truth)) / 5, abs=1e-5)
        assert (scores["accuracy"], scores["flips"]) == (0.6, 2)
        assert scores["confusion"] == [[3, 1], [1, 0]]
        assert scores["delay"] == {"steps": 0, "seconds": 0, "detected": 1, "missed": 1}
    assert report["classify"]["calibration"] == [
        {"confidence": approx((4 * 9 / 11 + 8 / 9) / 5), "accuracy": 0.6, "rows": 5}
    ]


def test_delay_counts_the_steps_of_a_gap_and_each_row_is_scored_by_its_step(cli, write):
    model = write(
        "m.yaml",
        "{states: [a, b], period: 2, transition: [[0.5, 0.5], [0.5, 0.5]],"
        " sensors: {x: {values: [a, b], likelihood: [[0.9, 0.1], [0.1, 0.9]]}}}",
    )
    data = write("d.csv", "time,x,y\n0,a,a\n1,,a\n2,a,b\n4,a,\n8,b,b\n10,a,a\n")
    report = json.loads(cli("eval", model, data, data, "--label", "y", "--json").out)
    assert (report["rows"], report["filter"]["accuracy"], report["filter"]["flips"]) == (10, 0.8, 4)
    assert report["filter"]["delay"] == {"steps": 1.5, "seconds": 3, "detected": 4, "missed": 0}


def test_the_table_says_when_filtering_does_not_help(cli, week, write):
    steady = write("steady.csv", "umbrella,sky\n" + "true,rain\n" * 5)
    erratic = write("erratic.csv", "umbrella,sky\n" + "true,rain\nfalse,dry\n" * 5)
    assert "does not help" not in cli("eval", UMBRELLA, steady, "--label", "sky").out
    assert "does not help" in cli("eval", UMBRELLA, erratic, "--label", "sky").out
    lines = [
        line.split() for line in cli("eval", UMBRELLA, week, "--label", "sky").out.splitlines()
    ]
    assert ["accuracy", "60.00%", "60.00%", "60.00%"] in lines


@pytest.mark.parametrize(("least", "status"), [(0.6, 0), (0.61, 1)])
def test_min_accuracy(cli, week, least, status):
    outcome = cli("eval", UMBRELLA, week, "--label", "sky", "--json", "--min-accuracy", least)
    assert (outcome.status, "below" in outcome.err) == (status, bool(status))
    assert json.loads(outcome.out)["filter"]["accuracy"] == 0.6


def test_a_classifier_that_is_sure_and_wrong_still_gives_json_and_a_plot(cli, write, tmp_path):
    model = write("m.yaml", "{states: ['$a$', b], sensors: {x: {likelihood: identity}}}")
    data, plot = write("d.csv", "x,y\nb,$a$\nb,b\n"), tmp_path / "scores.png"
    report = json.loads(cli("eval", model, data, "--label", "y", "--json", "--plot", plot).out)
    assert "filter" not in report
    assert report["classify"]["log_loss"] == approx(-math.log(1e-300) / 2)
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_a_label_that_is_no_state_is_an_error_until_it_is_grouped(cli, write):
    data = write("d.csv", "umbrella,sky\ntrue,storm\nfalse,dry\n")
    outcome = cli("eval", UMBRELLA, data, "--label", "sky")
    assert (outcome.status, "'storm'" in outcome.err, "--states" in outcome.err) == (2, True, True)
    grouped = cli("eval", UMBRELLA, data, "--label", "sky", "--json", "--states", "rain=storm")
    assert json.loads(grouped.out)["classify"]["accuracy"] == 1


ALARM = """
states: [fine, slow, stuck]
period: 60
transition: [[0.4, 0.3, 0.3], [0.4, 0.3, 0.3], [0.4, 0.3, 0.3]]
sensors: {seen: {values: [f, l, s], likelihood: identity}}
decisions: {help: {states: [slow, stuck], enter: 0.9, exit: 0.1}}
"""
#       an event caught late, a false alarm, a missed event, and one whose alarm came early
SEEN = "ffffssllffssffffffflsssfffffff"
TRUE = "ffsssllfffffffssffffsssffff..."


@pytest.mark.parametrize("timed", [True, False])
def test_recall_precision_and_a_decisions_events(cli, write, timed):
    metrics = pytest.importorskip("sklearn.metrics")
    names = {"f": "fine", "l": "slow", "s": "stuck", ".": ""}
    rows = [f"{60 * row},{SEEN[row]},{names[label]}\n" for row, label in enumerate(TRUE)]
    data = write("d.csv", f"{'time' if timed else 'other'},seen,truth\n" + "".join(rows))
    command = "eval", write("m.yaml", ALARM), data, "--label", "truth"
    report = json.loads(cli(*command, "--json").out)
    precision, recall, *_ = metrics.precision_recall_fscore_support(
        list(TRUE[:27]), list(SEEN[:27])
    )
    assert list(report["filter"]["recall"].values()) == approx(recall)
    assert list(report["filter"]["precision"].values()) == approx(precision)
    del report["decisions"]["help"]["thresholds"]
    assert report["decisions"]["help"] == {
        "enter": 0.9,
        "missed_at": [{"sequence": 1, "start": 14 * 60, "end": 16 * 60}],
        "false_alarms_at": [{"sequence": 1, "start": 10 * 60, "end": 12 * 60}],
        "events": 3,
        "caught": 2,
        "missed": 1,
        "false_alarms": 1,
        "false_alarms_per_hour": approx(60 / 27),
        "needlessly_true": approx(4 / 17),
        "delay": {"steps": 1, "seconds": 60, "worst_steps": 2, "worst_seconds": 120},
    }
    lines = [" ".join(line.split()) for line in cli(*command).out.splitlines()]
    assert {"events caught 2 of 3", "false alarms per hour 2.2", "stuck 50.0% 50.0% 50.0%"} <= {
        *lines
    }


def test_unlabelled_time_separates_events_and_holds_no_false_alarm(cli, write):
    data = write("d.csv", "seen\n" + "\n".join("sssffsffffffsffff"))
    labels = write("labels.csv", "0,180,stuck\n540,720,stuck\n840,1020,fine\n")
    report = json.loads(cli("eval", write("m.yaml", ALARM), data, "--labels", labels, "--json").out)
    scores = report["decisions"]["help"]
    assert (scores["caught"], scores["missed"], scores["false_alarms_per_hour"]) == (1, 1, 0)
    assert report["filter"]["recall"]["slow"] is None


def test_a_model_with_no_transition_has_its_decisions_scored_step_by_step(cli, write):
    model = """
        states: [ok, hot]
        sensors: {lamp: {values: [off, dim, lit], likelihood: [[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]]}}
        decisions: {cool: {states: [hot], enter: 0.8, exit: 0.2}}
    """
    data = write("d.csv", "lamp,y\noff,ok\nlit,hot\ndim,ok\noff,ok\ndim,hot\n")
    command = write("m.yaml", model), data
    assert cli("replay", *command).column("cool") == ["false", "true", "true", "false", "false"]
    scores = json.loads(cli("eval", *command, "--label", "y", "--json").out)["decisions"]["cool"]
    assert (scores["caught"], scores["missed"], scores["false_alarms"]) == (1, 1, 0)
    assert "can only classify" in cli("replay", *command, "--smooth").err


def test_each_row_of_the_threshold_table_is_what_a_model_with_that_enter_scores(cli, write):
    model, data = CONFIG / "obstacle.yaml", write("drive.csv", "")
    cli("simulate", model, "--steps", 3000, "--seed", 5, "-o", data)
    loaded = bayes_filter.load(model)
    ((name, decision),) = loaded.decisions.items()
    table = bayes_filter.evaluate(loaded, data, "state")["decisions"][name]["thresholds"]
    assert len({(row["caught"], row["false_alarms"]) for row in table}) > 3
    assert table[-1]["enter"] == 0.99  # the belief cannot get to 0.999
    for row in table:
        tuned = loaded.replace(decisions={name: replace(decision, enter=row["enter"])})
        answers = bayes_filter.replay(tuned, data)[name]
        due = pd.read_csv(data)["state"].isin([loaded.states[at] for at in decision.states])
        events = answers[due].groupby((due != due.shift()).cumsum()).any()
        alarms = due[answers].groupby((answers != answers.shift()).cumsum()).any()
        assert (row["caught"], row["false_alarms"]) == (events.sum(), (~alarms).sum())
    printed = cli("eval", model, data, "--label", "state").out
    assert f"{name}: enter" in printed and f"  {decision.enter} (now)" in printed


def test_mistakes_are_printed_in_seconds_from_the_start_of_their_own_recording(cli, write):
    rows = "f,fine", "s,fine", "f,fine", "f,stuck", "f,stuck", "s,slow", "f,fine", "f,slow"
    text = "".join(f"{1_800_000_000 + 60 * at},{row}\n" for at, row in enumerate(rows))
    quiet, data = write("q.csv", "time,seen,y\n0,f,fine\n"), write("d.csv", "time,seen,y\n" + text)
    model = write("m.yaml", ALARM)
    out = cli("eval", model, quiet, data, "--label", "y").out
    assert "help: missed, in seconds from the start\n  420 to 480 of sequence 2\n\n" in out
    assert "help: false alarms, in seconds from the start\n  60 to 120 of sequence 2\n\n" in out
    assert "  420 to 480\n" in cli("eval", model, data, "--label", "y", "--rows", "2:").out
