"""Tables as people really save them."""

import math
import zipfile

import pytest
from pytest import approx
from support import DATA, needs_data
from support.oracles import forward

import bayes_filter

MODEL = """
states: [a, b]
transition: [[0.9, 0.1], [0.2, 0.8]]
sensors:
  front_range: {gaussian: [{mean: 1, std: 900}, {mean: 3, std: 2}]}
  seen: {values: [true, false], likelihood: [[0.9, 0.1], [0.2, 0.8]]}
"""
CLEAN = "front_range,seen\n1.5,true\n,false\n2.25,\n1234.5,true\n"
SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "quoted decimal commas": 'front_range,seen\n"1,5",true\n,false\n"2,25",\n"1.234,5",true\n',
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "Excel": "\ufeffsep=,\r\n" + CLEAN.upper().replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "loose headers": CLEAN.replace("front_range,seen", " Front Range , SEEN "),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,\n  \n"),
    "a title": "Run 3, what was seen\nseen\n\n" + CLEAN,
    "a comment mark": "# " + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",\n").replace("seen,", "seen"),
    "R": '"front_range","seen"\n"1",1.5,TRUE\n"2",NA,FALSE\n"3",2.25,NA\n"4",1234.5,TRUE\n',
    "pandas": ",front_range,seen\n0,1.5,1.0\n1,,0.0\n2,2.25,\n3,1234.5,1.0\n",
    "units": CLEAN.replace("5,", "5 m,"),
    "units and decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("5;", "5°C;"),
    "a unit with a power": CLEAN.replace("5,", "5m/s^2,"),
    "joined": CLEAN.replace("2.25", "front_range,seen\n2.25"),
}


@pytest.fixture
def replay(cli, write):
    return lambda text, *options, more="": cli(
        "replay", write("model.yaml", MODEL + more), write("data.csv", text), *options
    )


@pytest.mark.parametrize("form", SAVED)
def test_gives_the_clean_files_result(replay, form):
    clean = replay(CLEAN)
    assert clean.column("time") == ["1", "2", "3", "4"]
    assert replay(SAVED[form].encode()) == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("front_range,seen\n", "has no rows"),
        ("front,seen\n1,true\n", "unknown column 'front_range'"),
        ("seen,front_range,seen\n1,1,1\n", "2 columns called 'seen'"),
        ("front_range,seen\n1,5,true\n1,7,false\n", "data.csv:2: more cells than the header"),
        ('front_range,seen\n1,true\n1,"true\n1,true\n', "string starting at line 3"),
        (
            'front_range,seen\n"1,234",true\n',
            "data.csv:2: in column 'front_range', '1,234' could be",
        ),
        ("front_range;seen\n1,5;true\n1.234;true\n", "'1.234' could be"),
        ("front_range,seen\nfar,maybe\n", "no usable reading"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding utf-16-le"),
        ("front_range,seen\n1.5 m,1\n2.5 m,1\n30 cm,1\n40 cm,1\n", "different units ('m', 'cm')"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(replay, text, cause):
    outcome = replay(text)
    assert (outcome.status, outcome.out) == (2, "") and cause in outcome.err


def test_options_settle_what_is_ambiguous(replay):
    doubtful = 'front_range,seen\n"1,234",true\n'
    for mark, number in (",", "1.234"), (".", "1234"):
        assert replay(doubtful, "--decimal", mark) == replay(f"front_range,seen\n{number},true\n")
    assert replay(CLEAN.encode("utf-16"), "--encoding", "utf-16") == replay(CLEAN)


@pytest.mark.parametrize("separator", ",; \t")
def test_one_column_with_rs_row_names(cli, write, separator):
    model = write("m.yaml", "{states: 2, sensors: {x: {bins: [2], likelihood: identity}}}")
    table = write("d.csv", '"x"\n"1" 3\n"2" 1\n"3" 4\n'.replace(" ", separator))
    assert cli("classify", model, table).column("state") == list("101")


def test_one_column_of_decimal_commas(cli, write):
    model = write("m.yaml", "{states: 2, sensors: {x: {bins: [2], likelihood: identity}}}")
    assert cli("classify", model, write("d.csv", "x\n1,5\n2,5\n3,1\n")).column("state") == list(
        "011"
    )


@pytest.mark.parametrize(
    "times",
    [
        ["1709303400.3", "1709303400.39", "1709303400.7"],
        ["1709303400300", "1709303400390", "1709303400700"],
        ["1709303400300000000", "1709303400399999999", "1709303400700000000"],
        ['"1709303400,3"', '"1709303400,39"', '"1709303400,7"'],
        ["2024-03-01T14:30:00.3Z", "2024-03-01T15:30:00.39+01:00", "2024-03-01 14:30:00.700Z"],
        ["2024/03/01 14:30:00.3", "2024/03/01 14:30:00.39", "2024/03/01 14:30:00.7"],
    ],
)
def test_rows_are_placed_by_time(replay, times):
    rows = "".join(f"{time},,{seen}\n" for time, seen in zip(times, "110", strict=True))
    outcome = replay("Time,front_range,seen\n" + rows, more="period: 0.1")
    assert outcome.column("time") == ["1709303400.4", "1709303400.8"]
    likelihoods = [[0.81, 0.04], 1, 1, 1, [0.1, 0.8]]
    expected = forward([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], likelihoods)[[0, -1], 0]
    assert outcome.numbers("p_a") == approx(expected, abs=1e-12)


def test_the_odd_cell_in_another_unit_or_in_none_is_set_aside(replay):
    rows = "front_range,seen\n" + "1.5 m,1\n" * 5 + "30 cm,0\novf,0\n"
    outcome = replay(rows)
    assert outcome.out == replay("front_range,seen\n" + "1.5,1\n" * 5 + ",0\n,0\n").out
    assert "2 readings set aside" in outcome.err
    assert "'50cm' is not a number" in replay(CLEAN + "50cm,true\n").err


@pytest.mark.parametrize("more", [0, 200])
@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize(
    ("word", "meant"), [("NA", ""), ("ovf", ""), ("+3", "3"), ("1 000", "1000"), ("TRUE", "1")]
)
def test_one_odd_cell_changes_no_other_number(replay, more, mark, word, meant):
    numbers = ["0.1", "-2.675", "1e-3", "1.5E+2", "7", "0.30000000000000004", "1.234"]
    numbers += [row / 7 for row in range(more)]
    rows = "front_range;seen\n" + "".join(f"{number};1\n" for number in numbers)
    outcome = replay(rows.replace(".", mark) + f"{word};0\n")
    assert outcome.out == replay(rows + f"{meant};0\n").out != ""
    assert ("set aside" in outcome.err) == (word == "ovf")


@pytest.mark.parametrize("separator", ",;\t ")
def test_a_table_with_no_header_needs_its_columns_named(replay, separator):
    text = "1.5,true\n2.25,false\n3,true\n"
    clean, text = replay("front_range,seen\n" + text), text.replace(",", separator)
    assert replay(text, "--columns", "front_range,seen") == clean
    assert replay("Booting\n" + text, "--columns", "front_range,seen").out == clean.out
    for title in "", "Booting\n":
        assert "its 2 columns with --columns" in replay(title + text).err
    assert "2 columns, but --columns names 3" in replay(text, "--columns", "a,b,c").err


def test_names_that_look_like_formulas_stay_text_and_come_back(cli, write, tmp_path):
    model = write(
        "m.yaml",
        """
        states: ["=1+1", "-1", "a,b"]
        sensors: {"@s": {values: ["=x", "+y", z], likelihood: identity}}
        """,
    )
    cli("simulate", model, "--seed", 1, "-o", tmp_path / "d.csv")
    header, *rows = (tmp_path / "d.csv").read_text().splitlines()
    assert (header, set(rows)) == ("state,'@s", {"'=1+1,'=x", "-1,'+y", '"a,b",z'})
    states = cli("classify", model, tmp_path / "d.csv").column("state")
    assert states == [row.rpartition(",")[0].strip('"') for row in rows]


@needs_data
def test_real_tables(cli, write):
    light = (
        "{states: 2, transition: identity, sensors: {NAME: {bins: [300], likelihood: identity}}}"
    )
    outcome = cli(
        "classify",
        write("m.yaml", light.replace("NAME", "light")),
        DATA / "occupancy/datatest2.txt",
    )
    lines = (DATA / "occupancy/datatest2.txt").read_text().splitlines()[1:]
    assert outcome.column("state") == [str(int(float(line.split(",")[4]) >= 300)) for line in lines]

    model = write(
        "m.yaml", light.replace("NAME", "S1_Light").replace("states:", "period: 1, states:")
    )
    rooms = DATA / "room_occupancy/Occupancy_Estimation.csv"
    times = cli("replay", model, rooms, "--time", "Date,Time").numbers("time")
    assert (len(times), times[0]) == (10_129, 1513939782)


SIGNALS = """
states: [a, b]
period: 0.5
transition: [[0.9, 0.1], [0.2, 0.8]]
signals: {asked: {per_step: hold, timeout: 1.2}, speed: {}}
sensors:
  slip: {value: asked - speed, gaussian: [{mean: 0, std: 1}, {mean: 1, std: 1}]}
  shake: {per_step: std, gaussian: [{mean: 0, std: 1}, {mean: 1, std: 1}]}
"""


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize(
    "rows",
    [
        ["asked,speed,shake", "2,1,0.5", ",2,0.25", ",1,1", "0,1,2"],
        ["slip,shake", "1,0.5", "0,0.25", ",1", "-1,2"],
        ["slip,asked,speed,shake", "1,9,1,0.5", "0,9,1,0.25", ",9,1,1", "-1,9,1,2"],
    ],
    ids=["worked out", "given", "both"],
)
def test_final_values_give_one_result_with_or_without_times(cli, write, rows, timed):
    if timed:
        rows = [f"{time},{row}" for time, row in zip(["time", 0, 0.5, 1, 1.5], rows, strict=True)]
    outcome = cli("replay", write("m.yaml", SIGNALS), write("d.csv", "\n".join(rows)))
    # With means of 0 and 1, each reading multiplies the odds on b by exp(reading - 0.5).
    readings = [[1, 0.5], [0, 0.25], [1], [-1, 2]]
    likelihoods = [[1, math.exp(sum(own) - len(own) / 2)] for own in readings]
    expected = forward([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], likelihoods)[:, 0]
    assert outcome.numbers("p_a") == approx(expected, abs=1e-12)


def test_a_signal_that_a_sensor_needs_must_be_there(cli, write):
    outcome = cli("replay", write("m.yaml", SIGNALS), write("d.csv", "asked,sped,shake\n1,1,1\n"))
    assert outcome.status == 2 and "unknown column 'speed'; did you mean 'sped'?" in outcome.err


def test_an_archive_is_not_said_to_need_an_encoding(cli, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "run.xlsx", "w") as archive:
        archive.writestr("sheet", bytes(range(256)))
    assert "save a spreadsheet as CSV" in cli("inspect", path).err


def test_a_long_table_may_spell_a_name_in_several_ways(cli, write):
    model = write("model.yaml", MODEL.replace("seen", "v"))
    rows = "0,front_range,1\n0,V,12\n0,v,true\n1,Front Range,3\n2,FRONT_RANGE,2\n2,v,false\n"
    long = cli("replay", model, write("l.csv", f"time,name,value\n{rows}"), "--long", "name,value")
    wide = cli("replay", model, write("w.csv", "time,front_range,v\n0,1,true\n1,3,\n2,2,false\n"))
    assert (long.status, long.out, long.err) == (0, wide.out, "")


def test_symbols_that_look_like_numbers_keep_their_spelling(write):
    log = write("log.csv", "firmware,kind\n" + "1.10,007\n" * 5 + "2.0,010\n" * 5)
    model = bayes_filter.fit(log, "kind", kinds={"firmware": "categorical"}, plain=True)
    assert model.states == ["007", "010"]
    assert model.sensors["firmware"].kind.values == ["1.10", "2.0"]

    sensor = bayes_filter.Categorical(["1.1", "1.10"], [[0.9, 0.1], [0.2, 0.8]])
    model = bayes_filter.Model(["old", "new"], {"firmware": sensor})
    rows = bayes_filter.replay(model, write("versions.csv", "firmware\n1.1\n1.10\n"))
    assert list(rows["state"]) == ["old", "new"]


def test_one_column_with_row_names_and_tabs(write, umbrella):
    rows = bayes_filter.replay(umbrella, write("r.tsv", "umbrella\n1\tTRUE\n2\tTRUE\n3\tFALSE\n"))
    assert list(rows["p_rain"]) == approx([0.818, 0.883, 0.191], abs=1e-3)


def test_options_take_text_as_the_command_line_does(write, umbrella):
    options = bayes_filter.recordings.Options(columns="when,umbrella", time="when", types="my.msg")
    rows = bayes_filter.replay(umbrella, write("log.csv", "5,true\n7,false\n"), options=options)
    assert list(rows["time"]) == [5, 7] and options.types[0].suffix == ".msg"
