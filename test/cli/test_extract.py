"""`extract`, and labels that are given as spans of time."""

import json

import numpy as np
import pytest
from pytest import approx
from support.bag_writer import make, write_bag

import bayes_filter

START = 1_700_000_000
SKELETON = """
period: 1
signals:
  asked: {topic: asked, type: std_msgs/msg/Float64, per_step: hold}
sensors:
  level: {topic: level, type: std_msgs/msg/Float64, per_step: mean}
  shake: {topic: level, type: std_msgs/msg/Float64, per_step: std}
  bump: {topic: bump, type: std_msgs/msg/Bool}
  mode: {topic: mode, type: std_msgs/msg/String}
  slip: {value: asked - level}
  trend: {value: "mean(last(level, 3))"}
"""
LEVELS = np.random.default_rng(0).normal(np.arange(40)[:, None] // 10 % 2, 0.4, (40, 4))
SPANS = "start,end,label\n0,10,low\n10,20,high\n20,30,low\n32.25,40,high\n"
LABELS = ["low"] * 10 + ["high"] * 10 + ["low"] * 10 + [""] * 2 + ["high"] * 8


def messages():
    yield "/asked", START, make("std_msgs/Float64", 2.0)
    for second, levels in enumerate(LEVELS):
        for quarter, level in enumerate(levels):
            time = START + second + quarter / 4
            yield "/level", time, make("std_msgs/Float64", level)
            if quarter < second % 3:
                yield "/bump", time, make("std_msgs/Bool", bool(level > 0.5))
        if second % 2:
            yield "/mode", time, make("std_msgs/String", "=fast" if level > 0.5 else "slow, safe")


@pytest.fixture
def bag(tmp_path):
    write_bag(tmp_path / "bag", messages())
    return tmp_path / "bag"


@pytest.fixture
def skeleton(write):
    return write("skeleton.yaml", SKELETON)


def test_it_gives_each_steps_values(bag, skeleton, write):
    frame = bayes_filter.extract(skeleton, bag, labels=write("labels.csv", SPANS))
    assert list(frame) == "time asked level shake bump mode slip trend label".split()
    steps, means = frame.groupby("time").last(), LEVELS.mean(axis=1)
    assert steps.index.tolist() == list(range(START, START + 40))
    assert steps["level"].tolist() == approx(means)
    assert steps["shake"].tolist() == approx(LEVELS.std(axis=1))
    assert steps["slip"].tolist() == approx(2 - means)
    assert steps["trend"].tolist()[2:] == approx(np.convolve(means, np.ones(3) / 3, "valid"))
    assert steps["label"].fillna("").tolist() == LABELS
    bumps = [level > 0.5 for second in range(40) for level in LEVELS[second, : second % 3]]
    assert frame["bump"].dropna().tolist() == bumps


@pytest.mark.parametrize("timing", ["period: 1", "period: 0.8", "trigger: mode"])
def test_its_table_fits_and_replays_as_the_bag_does(cli, bag, write, tmp_path, timing):
    skeleton = write("skeleton.yaml", SKELETON.replace("period: 1", timing))
    labels, table, model = write("labels.csv", SPANS), tmp_path / "t.csv", tmp_path / "m.yaml"
    assert cli("extract", skeleton, bag, "--labels", labels, "-o", table).status == 0
    fit = "fit", "--from", skeleton, "--plain"
    assert cli(*fit, bag, "--labels", labels, "-o", model).status == 0
    assert cli(*fit, table, "--label", "label").out == model.read_text()
    if "period" in timing:
        assert cli(*fit, table, "--labels", labels).out == model.read_text()
    replayed = [cli("replay", model, data) for data in (bag, table)]
    assert replayed[0].column("time") == replayed[1].column("time")
    assert replayed[0].numbers("p_low") == approx(replayed[1].numbers("p_low"), abs=1e-12)
    assert cli("extract", model, bag, "--labels", labels).out == table.read_text()


def test_what_the_filter_ignores_is_shown_too(cli, write):
    model = """
    states: 2
    signals: {spare: {}}
    sensors:
      x: {values: [a, b], likelihood: identity}
      y: {values: [c, d], likelihood: identity, weight: 0}
    """
    data = write("d.csv", "x,y,spare\na,d,1.5\n")
    assert cli("extract", write("m.yaml", model), data).out == "time,spare,x,y\n1,1.5,a,d\n"


def test_an_svg_names_its_values_and_labels(cli, bag, skeleton, write, tmp_path):
    labels, model = write("labels.csv", SPANS), tmp_path / "m.yaml"
    cli("fit", bag, "--from", skeleton, "--labels", labels, "--plain", "-o", model)
    cli("extract", skeleton, bag, "--labels", labels, "--plot", tmp_path / "extract.svg")
    cli("replay", model, bag, "--plot", tmp_path / "replay.svg")
    for name in "extract.svg", "replay.svg":
        drawn = (tmp_path / name).read_text()
        assert all(f"<!-- {text} -->" in drawn for text in ("asked", "slip", "low", "high", "35"))


LEVEL = "{period: 1, sensors: {level: {per_step: mean}}}"
TABLE = "time,level\n" + "".join(f"{START + second},{second}\n" for second in range(40))


@pytest.fixture
def labelled(cli, write):
    return lambda spans, *options, table=TABLE, skeleton=LEVEL: cli(
        "extract",
        write("skeleton.yaml", skeleton),
        write("data.csv", table),
        "--labels",
        write("labels.csv", spans.encode()),
        *options,
    )


@pytest.mark.parametrize(
    "spans",
    [
        SPANS,
        SPANS.partition("\n")[2].replace(",", "\t"),
        "\ufeff" + SPANS.replace(",", ";").replace(".", ",").replace("\n", ";;\r\n") + ";;;;\r\n",
        "Monday\n\n" + SPANS.replace("start,end,label", "Start (s),End (s),Floor"),
        SPANS.replace("start,end", "t_start,t_end"),
        "label,to,from,note\nhigh,40,32.25,\nlow,30,20,\nhigh,20,10,?\nlow,8,0,\nlow,10,5,\n",
        "start,end,label\n0:00:00,0:00:10,low\n0:00:10,0:00:20,high\n0:00:20,0:00:30,low\n"
        "0:00:32.25,1:00:00,high",
        SPANS.replace("\n32.25,40", f"\n{START + 32.25},{START + 40}"),
    ],
)
def test_labels_as_people_save_them(labelled, spans):
    outcome = labelled(spans)
    assert (outcome.column("label"), outcome.err) == (LABELS, "")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("0,30,a\n1,2,a\n20,40,b", "overlap and disagree, 'a' on line 2 and 'b' on line 4"),
        ("50,60,a\n70,80,b", "every span misses the recording, which runs from 0 to 40 s"),
        ("0,5,a\n10,5,b", "labels.csv:3: this span ends before it starts"),
        ("0,5,a\n10,,b", "labels.csv:3: this span needs a start and an end"),
        ("0,5,a\n10,soon,b\n20,30,a", "labels.csv:3: this span needs a start and an end"),
        ("0,5,a\n10,15,", "labels.csv:3: this span has no label"),
        ("0:00,0:30,a", "could be minutes or hours"),
    ],
)
def test_what_is_wrong_with_labels_is_named(labelled, rows, cause):
    outcome = labelled(f"start,end,label\n{rows}\n")
    assert (outcome.status, outcome.out) == (2, "") and cause in outcome.err


def test_a_span_that_labels_nothing_is_said(labelled):
    assert "1 span(s) label no step, the first on line 6" in labelled(SPANS + "90,99,low\n").err


@pytest.mark.parametrize("table", [TABLE, TABLE.replace("time,", "other,")], ids=["timed", "not"])
def test_seconds_count_from_the_start_whatever_rows_are_read(labelled, table):
    assert labelled(SPANS, table=table).column("label") == LABELS
    for first in 15, -12:
        assert labelled(SPANS, f"--rows={first}:", table=table).column("label") == LABELS[first:]


@pytest.mark.parametrize("skeleton", [LEVEL, "sensors: {level: {}}"])
def test_seconds_go_on_after_a_restart(labelled, skeleton):
    table = "time,level\n" + "".join(f"{5 + second % 15},1\n" for second in range(40))
    assert labelled(SPANS, table=table, skeleton=skeleton).column("label")[:32] == LABELS[:32]


def test_seconds_count_from_a_bags_first_message_on_any_topic(tmp_path, skeleton):
    write_bag(tmp_path / "bag", [("/other", START - 5, make("std_msgs/Bool", True)), *messages()])
    frame = bayes_filter.extract(skeleton, tmp_path / "bag", labels=[(0, 7, "early")])
    assert frame["time"][frame["label"] == "early"].tolist() == [START, START + 1]


def test_labels_need_times(labelled):
    outcome = labelled(SPANS, table="level\n1\n2\n", skeleton="sensors: {level: {}}")
    assert outcome.status == 2 and "the data has no times" in outcome.err


def test_each_recording_has_its_own_file_of_labels(cli, write):
    model = write(
        "m.yaml", "{states: [low, high], sensors: {level: {bins: [20], likelihood: identity}}}"
    )
    data = write("data.csv", TABLE)
    files = write("a.csv", "0,20,low\n"), write("b.csv", "15,40,high\n")
    assert "once for each" in cli("eval", model, data, data, "--labels", files[0]).err
    outcome = cli("eval", model, data, data, "--labels", files[0], "--labels", files[1], "--json")
    assert json.loads(outcome.out)["classify"]["confusion"] == [[20, 0], [5, 20]]
