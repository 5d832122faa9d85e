"""Files of labels as tools write them: their columns, their times and their overlaps."""

import pytest
from support.bag_writer import make, write_bag

import bayes_filter
from bayes_filter.offline import labels, recordings
from bayes_filter.offline.options import Options

START = 1_700_000_000  # 22:13:20 UTC
SECONDS = [START + row for row in range(10)]
EXPECTED = ["wood"] * 4 + ["tile"] * 6


@pytest.fixture
def labelled(cli, write):
    def labelled(spans, *options, times=SECONDS, period=1):
        log = write("log.csv", "time,x\n" + "".join(f"{time},1\n" for time in times))
        skeleton = write("skeleton.yaml", f"{{period: {period}, sensors: {{x: {{}}}}}}")
        return cli("extract", skeleton, log, "--labels", write("l.txt", spans.encode()), *options)

    return labelled


def spans(*times):
    return "start,end,label\n{0},{1},wood\n{1},{2},tile\n".format(*times)


@pytest.mark.parametrize(
    "text",
    [
        *(spans(*((START + at) * 10**digits for at in (0, 4, 10))) for digits in (0, 3, 6, 9)),
        spans(0, 4000, 10_000).replace("start,end", "start_ms,End (ms)"),
        spans("0 s", "4 s", "10 s"),
        spans(*(f"2023-11-14T23:13:{at}+01:00" for at in (20, 24, 30))),
        spans(*(f"14/11/2023 10:13:{at} PM" for at in (20, 24, 30))),
        spans(*(f"20231114221{at}" for at in (320, 324, 330))),
        spans("00:00.0", "00:04.0", "00:10.0"),
        "0.0\t4.0\twood\n\\\t120.5\t3000.0\n4.0\t10.0\ttile\n\\\t100.0\t2000.0\n",
        "0,4,wood,4,sure\n4,10,tile,6,\n",
        "0,4.004,wood\n3.9,10,tile\n",
        "class,start,end,label\n1,0,4,wood\n2,4,10,tile\n",
    ],
)
def test_forms_that_leave_no_doubt(labelled, text):
    outcome = labelled(text)
    assert (outcome.column("label"), outcome.err) == (EXPECTED, "")


def test_an_overlap_that_holds_a_steps_middle_is_an_error(labelled):
    assert "'wood' on line 1 and 'tile' on line 2" in labelled("0,4.6,wood\n4.4,10,tile\n").err
    nested = "0,10,wood\n1,3,wood\n5,6,tile\n"
    assert "'wood' on line 1 and 'tile' on line 3" in labelled(nested).err


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("0,4,4,wood\n4,10,6,tile\n", "1,2,4"),
        ("1,0,4,wood\n2,4,10,tile\n", "2,3,4"),
        ("floor\t\t0:00:00\t0:00:04\twood\nfloor\t\t0:00:04\t0:00:10\ttile\n", "3,4,5"),
        ("Who;Doing;Start (s);Stop (s)\nr;wood;0;4\nr;tile;4;10\n", "start (s),Stop (s),Doing"),
        ("Who;Doing;Start (s);Stop (s)\nr;wood;0;4\nr;tile;4;10\n", "3,4,Doing"),
        ("Von,Bis,Boden\n0,4,wood\n4,10,tile\n", "1,2,3"),
        ("start,end,state,class\n0,4,ok,wood\n4,10,ok,tile\n", "start,end,class"),
    ],
)
def test_unclear_columns_are_named_by_the_option(labelled, text, columns):
    outcome = labelled(text)
    assert outcome.status == 2 and "--label-columns START,END,LABEL" in outcome.err
    assert labelled(text, "--label-columns", columns).column("label") == EXPECTED


@pytest.mark.parametrize(
    ("columns", "cause"),
    [("1,2", "three different"), ("1,1,3", "three different"), ("1,2,9", "unknown column '9'")],
)
def test_wrong_label_columns(labelled, columns, cause):
    assert cause in labelled(spans(0, 4, 10), "--label-columns", columns).err


@pytest.mark.parametrize("text", ["start,end,duration\n0,4,4\n", "0,4\n4,10\n"])
def test_a_file_with_no_labels_is_refused(labelled, text):
    assert "needs the columns start,end,label" in labelled(text).err


@pytest.mark.parametrize(
    "text", [spans(0, 4000, 10_000), "0,120,wood\n120,300,tile\n", "2,4000,wood\n"]
)
def test_milliseconds_or_frames_with_no_unit_are_refused(labelled, text):
    outcome = labelled(text)
    assert outcome.status == 2 and "as in start_ms" in outcome.err


def test_seconds_may_run_far_past_the_end(labelled):
    assert labelled(spans(0, 4, 99_999)).column("label") == EXPECTED
    assert labelled("0,99999,wood\n").column("label") == ["wood"] * 10
    named = spans(0, 4000, 10_000).replace("start,end", "start_s,end_s")
    assert labelled(named).column("label") == ["wood"] * 10
    assert labelled(spans(0, 4000, 10_000), "--rows", ":3").column("label") == ["wood"] * 3


@pytest.mark.parametrize(
    "form", ["2024-03-01 {:02}:00", "03/01/24 {}:00", "2024-03-01T{:02}:00+02:00"]
)
def test_a_date_with_no_zone_is_in_the_logs(labelled, form):
    times = [f"2024-03-01T{hour:02}:00:00+02:00" for hour in range(8, 18)]
    text = spans(*map(form.format, (8, 12, 18)))
    outcome = labelled(text, "--date-order", "mdy", times=times, period=3600)
    assert outcome.column("label") == EXPECTED


def test_labels_that_look_like_numbers_keep_their_spelling(labelled):
    assert labelled("0,4,007\n4,10,1.10\n").column("label") == ["007"] * 4 + ["1.10"] * 6


def test_a_length_is_no_label(labelled):
    assert "needs the columns" in labelled("start,end,length\n0,4,4\n4,10,6\n").err


def test_a_spreadsheets_dates_are_read_once_said_to_be_days(labelled):
    days = spans(*(f"{25_569 + (START + at) / 86_400:.10f}" for at in (0, 4, 10)))
    assert "start_days" in labelled(days).err
    assert labelled(days.replace("start,end", "start_days,end_days")).column("label") == EXPECTED


def hourly(first, form="{:02}:00:00"):
    return {"times": [form.format((first + row) % 24) for row in range(10)], "period": 3600}


@pytest.mark.parametrize(
    "form", ["{:02}:00:00", "2025-03-21 {:02}:00:00", "2025-03-21T{:02}:00:00-07:00"]
)
def test_hours_are_read_whichever_way_falls_within_the_log(labelled, form):
    elapsed = spans("0:00:00", "4:00:00", "10:00:00")
    for text in (
        elapsed,
        spans("12:00:00", "16:00:00", "22:00:00"),
        spans("12:00 PM", "4:00 PM", "10:00 PM"),
    ):
        outcome = labelled(text, **hourly(12, form))
        assert (outcome.column("label"), outcome.err) == (EXPECTED, "")

    both = labelled(elapsed, **hourly(2, form))
    assert both.status == 2 and "--label-times clock or elapsed" in both.err
    said = labelled(elapsed, "--label-times", "elapsed", **hourly(2, form))
    assert said.column("label") == EXPECTED
    said = labelled(elapsed, "--label-times", "clock", **hourly(2, form))
    assert said.column("label") == [*EXPECTED[2:], "", ""]


def test_a_way_that_fits_only_in_part_gives_way_with_a_warning(labelled):
    outcome = labelled(spans("8:00:00", "12:00:00", "18:00:00"), **hourly(8))
    assert outcome.column("label") == EXPECTED and "--label-times elapsed" in outcome.err


def test_a_log_from_midnight_leaves_nothing_to_ask(labelled):
    outcome = labelled(spans("0:00:00", "4:00:00", "10:00:00"), **hourly(0))
    assert (outcome.column("label"), outcome.err) == (EXPECTED, "")


def test_times_of_day_go_on_past_midnight(labelled):
    outcome = labelled(spans("22:00:00", "02:00:00", "08:00:00"), **hourly(22))
    assert outcome.column("label") == EXPECTED


def test_a_time_of_day_that_comes_twice_needs_its_date(labelled):
    times = [f"2025-03-{day} 13:00:00" for day in (21, 22, 23)]
    outcome = labelled(spans("1:00 PM", "2:00 PM", "3:00 PM"), times=times, period=3600)
    assert outcome.status == 2 and "more than one day" in outcome.err


def test_beside_times_since_1970_a_time_of_day_is_said_to_be_utc(labelled):
    outcome = labelled(spans("22:13:20", "22:13:24", "22:13:30"))
    assert outcome.column("label") == EXPECTED and "taken as UTC" in outcome.err


def test_a_log_that_counts_seconds_has_no_times_of_day(labelled):
    outcome = labelled(spans("0:00:00", "0:00:04", "0:00:10"), times=range(2, 12))
    assert (outcome.column("label"), outcome.err) == (EXPECTED, "")
    assert "has none" in labelled(spans("1:00 AM", "2:00 AM", "3:00 AM"), times=range(10)).err


@pytest.mark.parametrize(
    "times",
    [
        (2, 4.5),
        ("2", "0:00:04.5"),
        ("14:30:02", "14:30:04.5"),
        ("2025-03-21 14:30:02", 1742567404.5),
    ],
)
def test_any_span_can_be_had_in_seconds_from_the_start(write, umbrella, times):
    rows = "".join(f"2025-03-21 14:30:0{second},true\n" for second in range(9))
    sequences = recordings.read(write("log.csv", f"time,umbrella\n{rows}"), umbrella.inputs)
    assert labels.in_seconds([(*times, "a")], sequences, None, Options()) == [(2, 4.5, "a", "")]


def test_several_label_topics_are_joined(tmp_path, write):
    messages = [("/x", 1 + row, make("std_msgs/Float64", 1.0)) for row in range(3)]
    said = [("/floor", 1, "wood"), ("/load", 1, "full"), ("/load", 3, "empty")]
    messages += [(topic, at, make("std_msgs/String", text)) for topic, at, text in said]
    bag = write_bag(tmp_path / "bag", sorted(messages, key=lambda each: each[1]))
    skeleton = write("s.yaml", "{period: 1, sensors: {x: {topic: x}}}")
    frame = bayes_filter.extract(skeleton, bag, label=["/floor", "/load"])
    assert frame["label"].tolist() == ["wood_full", "wood_full", "wood_empty"]


def test_a_long_tables_label_column_and_label_rows_are_joined(cli, write):
    rows = "0,load,full,\n0,x,1,wood\n1,x,1,tile\n2,load,empty,\n2,x,1,tile\n"
    log, skeleton = (
        write("l.csv", f"time,name,value,floor\n{rows}"),
        write("s.yaml", "sensors: {x: {}}"),
    )
    outcome = cli("extract", skeleton, log, "--long", "name,value", "--label", "floor,load")
    assert outcome.column("label") == ["wood_full", "tile_full", "tile_empty"]
