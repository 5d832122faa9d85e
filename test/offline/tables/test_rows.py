"""Rows that are not data, and tables with a row per reading."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

MODEL = """
states: [a, b]
transition: [[0.9, 0.1], [0.2, 0.8]]
sensors:
  range: {gaussian: [{mean: 1, std: 1}, {mean: 3, std: 2}]}
  volts: {gaussian: [{mean: 12, std: 1}, {mean: 11, std: 2}]}
"""
HEADER = "time,range,volts\n"
ROWS = [f"{10 + row / 2},{1 + row % 3}.25,1{row % 2}.75\n" for row in range(8)]
TOP, BOTTOM = "".join(ROWS[:4]), "".join(ROWS[4:])
STRAYS = {
    "a status line": (TOP + "SD card full\n" + BOTTOM, "line 6: 'SD card full'"),
    "one word": (TOP + "ready\n" + BOTTOM, "line 6"),
    "a status line as wide as a row": (TOP + "Error: I2C,no reply,retry\n" + BOTTOM, "line 6"),
    "a wider one": (TOP + "Error: a, b, c, d\n" + BOTTOM, "line 6"),
    "a wide one first": ("Error: a, b, c, d\n" + TOP + BOTTOM, "line 2"),
    "many status lines": ("# tick\n".join(ROWS), "7 rows"),
    "units": ("s,m,V\n" + TOP + BOTTOM, "1 row of units"),
    "units in brackets": ("[s],[m],\n" + TOP + BOTTOM, "1 row of units"),
    "totals": (TOP + BOTTOM + "Total,17,90\nMittel,2.1,11.25\n", "2 rows of totals"),
    "two rows run together": (TOP + "11.7,1.11.9,2.25,10.75\n" + BOTTOM, "too many cells"),
    "a short row": (TOP + "11.7,1.\n" + BOTTOM, "too few cells"),
    "cut off between cells": (TOP + BOTTOM + "14,1.25", "cut off, line 10"),
    "cut off inside the last cell": (TOP + BOTTOM + "14,1.25,1", "cut off, line 10"),
    "cut off inside quotes": (TOP + BOTTOM + '14,1.25,"10', "cut off, line 10"),
    "padding": (TOP + BOTTOM + "\0" * 512, "512 NUL bytes"),
    "cut off, then padding": (TOP + BOTTOM + "14,1" + "\0" * 9, "cut off"),
    "padding between runs": (TOP + "11.7,1" + "\0" * 9 + BOTTOM, "too few cells"),
}


@pytest.fixture
def replay(cli, write):
    return lambda text, *options, more="": cli(
        "replay", write("model.yaml", MODEL + more), write("data.csv", text.encode()), *options
    )


@pytest.mark.parametrize("first_column", ["time", "other"])
@pytest.mark.parametrize("kind", STRAYS)
def test_stray_rows_are_skipped_and_said(replay, kind, first_column):
    header, (rows, said) = HEADER.replace("time", first_column), STRAYS[kind]
    clean, outcome = replay(header + TOP + BOTTOM), replay(header + rows)
    assert (clean.err, len(clean.column("state"))) == ("", 8)
    assert outcome.out == clean.out and said in outcome.err


def test_a_logger_that_boots_again_loses_no_run(replay):
    outcome = replay(f"Booting v1.2\n{HEADER}{TOP}" * 2)
    assert outcome.column("p_a") == 2 * replay(HEADER + TOP).column("p_a")


PLAIN = HEADER + TOP + BOTTOM
LABVIEW = "LabVIEW Measurement,\nSeparator,Comma\nTime,14:00:00\n***End_of_Header***,\n"
LOGGERS = {
    "LabVIEW": f"{LABVIEW}X_Value,range,volts,Comment\n{TOP}{BOTTOM}",
    "numpy": "# " + PLAIN.replace(",", " "),
    "a board that boots": f"mode:DIO,div:1,len:4\nload:0x3fff,len:4,ho:0\n{PLAIN}",
    "a serial monitor": "".join(f"14:00:00.000 -> {line}\n" for line in PLAIN.splitlines()),
    "phyphox": f'"Time (s)","Range (m)","volts [V]"\n{TOP}{BOTTOM}',
}


@pytest.mark.parametrize("logger", LOGGERS)
def test_a_loggers_header_is_found_with_or_without_a_model(replay, cli, tmp_path, logger):
    assert replay(PLAIN, more="period: 1") == replay(LOGGERS[logger], more="period: 1")
    assert "8 rows over 3.5 s" in cli("inspect", tmp_path / "data.csv").out


def test_a_name_in_two_units_needs_its_column_said(replay):
    assert "with 'column'" in replay("range (m),range (ft),volts\n1,3.3,12\n").err
    assert replay("range (ft),range,volts\n3.3,1,12\n") == replay("range,volts\n1,12\n")
    assert "unknown column 'range'" in replay("range[0],volts\n1,12\n").err


def test_inspect_leaves_out_the_rows_that_replay_does(cli, write):
    outcome = cli("inspect", write("data.csv", HEADER + TOP + "low,99,99\n" + BOTTOM))
    assert "8 rows" in outcome.out and "1.25 to 3.25" in outcome.out


def test_rows_above_the_header_are_said(replay):
    assert "4 row(s) of numbers above the header" in replay(TOP + HEADER + BOTTOM).err


@pytest.mark.parametrize(
    ("name", "cells", "cut"),
    [("time", "1700000001 1700000002 1700000003", "17000"), ("charge", "9% 10% 11%", "1")],
)
def test_a_last_cell_that_lacks_its_columns_form_is_cut_off(replay, name, cells, cut):
    whole = f"range,volts,{name}\n" + "".join(f"1,12,{cell}\n" for cell in cells.split())
    outcome = replay(f"{whole}2,11,{cut}")
    assert outcome.out == replay(whole).out and "cut off" in outcome.err


def test_a_whole_last_row_needs_no_line_end(replay):
    assert replay(HEADER + TOP + BOTTOM.rstrip()) == replay(HEADER + TOP + BOTTOM)


def test_a_file_cut_anywhere_gives_its_whole_rows(replay):
    text = HEADER + TOP + BOTTOM
    whole = replay(text).out.splitlines()
    for size in range(len(text) - 2 * len(ROWS[0]), len(text)):
        if not text[:size].endswith(".25,"):  # that is a whole row with no volts
            expected = whole[: text[: size + 1].count("\n")]
            assert replay(text[:size]).out.splitlines() == expected, text[:size]


def test_rows_that_often_leave_out_their_empty_cells_are_data(replay):
    assert replay("range,volts\n1,12\n2\n3\n1\n") == replay("range,volts\n1,12\n2,\n3,\n1,\n")


def test_a_remark_in_the_last_row_is_no_total(replay):
    outcome = replay("range,volts,note\n1,12,\n2,11,door\n3,12,total\n")
    assert outcome == replay("range,volts\n1,12\n2,11\n3,12\n")


def test_a_sensors_faults_are_no_stray_rows(replay):
    outcome = replay("range,volts\novf,ovf\n1,12\n2,11\nerr,err\n3,12\n")
    assert len(outcome.column("state")) == 5 and "skipped" not in outcome.err


WIDE = "time,range,volts\n1,1.5,12\n2,2.5,\n3,0.5,11\n"
READINGS = ["1,range,1.5", "1,volts,12", "1.5,mode,idle", "2,range,2.5", "3,volts,11", "3,range,.5"]


@pytest.mark.parametrize("more", ["", "period: 2"])
@pytest.mark.parametrize("order", [None, lambda row: row.split(",")[1]], ids=["time", "name"])
def test_a_row_per_reading_gives_the_wide_tables_result(replay, order, more):
    text = "time,sensor,value\n" + "\n".join(sorted(READINGS, key=order))
    assert replay(text, "--long", "sensor,value", more=more) == replay(WIDE, more=more)
    assert "give --long sensor,value" in replay(text, more=more).err


def test_with_no_time_a_repeated_name_begins_the_next_step(replay):
    text = "name,value\nrange,1.5\nvolts,12\nrange,0.5\nvolts,11\n"
    assert replay(text, "--long", "name,value") == replay("range,volts\n1.5,12\n0.5,11\n")


@pytest.mark.parametrize("label_has_rows", [False, True])
def test_fit_on_a_row_per_reading(cli, write, label_has_rows):
    wide, long = "time,a,b,floor\n", "time,name,value,label\n"
    for row in range(12):
        floor, a, b = "tile" if row // 4 % 2 else "wood", row * 7 % 5 + 0.5, row * 5 % 7 + 0.5
        wide += f"{row},{a},{b},{floor}\n"
        long += f"{row},floor,{floor},\n" * (label_has_rows and row % 4 == 0)
        long += f"{row},a,{a},{floor}\n{row},b,{b},{floor}\n"
    label = "floor" if label_has_rows else "label"
    command = "fit", write("long.csv", long), "--label", label, "--plain"
    expected = cli("fit", write("wide.csv", wide), "--label", "floor", "--plain").out
    assert cli(*command, "--long", "name,value").out == expected != ""
    assert "--long name,value" in cli(*command).err


PIECES = [*',,;\t \n\n\n"\0-:/.', "1", "25", "1e400", "nan", "m", "Total", HEADER, "2025-03-21 "]


@settings(max_examples=300)
@given(
    edits=st.lists(st.tuples(st.integers(0, 150), st.integers(0, 20), st.sampled_from(PIECES))),
    more=st.sampled_from(["", "period: 1"]),
    options=st.sampled_from([[], ["--columns", "time,range,volts"], ["--long", "volts,range"]]),
)
def test_any_damage_gives_a_result_or_a_clear_error(replay, edits, more, options):
    text = HEADER + TOP + BOTTOM
    for at, length, piece in edits:
        text = text[:at] + piece + text[at + length :]
    outcome = replay(text, *options, more=more)
    assert len(outcome.out.splitlines()) > 1 if outcome.status == 0 else "error: " in outcome.err
