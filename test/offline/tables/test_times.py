"""A table's time: its column, its unit, its dates and its order."""

from datetime import datetime, timedelta, timezone

import pytest

MODEL = """
states: [a, b]
transition: [[0.9, 0.1], [0.2, 0.8]]
sensors: {x: {gaussian: [{mean: 1, std: 1}, {mean: 3, std: 2}]}}
"""
SECONDS = [20, 20.25, 21.5, 24, 24.75, 25]


@pytest.fixture
def replay(cli, write):
    """replay(header, times): each row's reading is its place in the file, unless `x` is given."""

    def replay(header, times, *options, period=1, timeout=None, x=None, name="data.csv"):
        rows = [f"{time},{value}" for time, value in zip(times, x or range(9999), strict=False)]
        text = MODEL.replace("{x: {", f"{{x: {{timeout: {timeout}, ") if timeout else MODEL
        model = write("model.yaml", text + f"period: {period}" * bool(period))
        return cli("replay", model, write(name, "\n".join([f"{header},x", *rows, ""])), *options)

    return replay


def scaled(factor, start=0):
    return [start * factor + round(time * factor) for time in SECONDS]


@pytest.mark.parametrize(
    ("name", "times"),
    [
        *((name, SECONDS) for name in "__time Timestamp stamp t elapsed_time seconds".split()),
        *((name, SECONDS) for name in ["Time (s)", "time [sec]", "/imu/header/stamp", "% time"]),
        *((name, scaled(10**3)) for name in ["millis", "millis()", "time_ms", "Time (mS)", "t/ms"]),
        *((name, scaled(10**6)) for name in ["TimeUS", "micros", "time (µs)", "timestamp_usec"]),
        *((name, scaled(10**9)) for name in ["%time", "#timestamp [ns]", "field.header.stamp"]),
        ("time", [f"{time} ms" for time in scaled(10**3)]),
        ("sec,nanosec", [f"{time // 10**9},{time % 10**9}" for time in scaled(10**9)]),
        ("stamp.nsecs,stamp.secs", [f"{time % 10**9},{time // 10**9}" for time in scaled(10**9)]),
        ("header.stamp,receive time", ["20,20", *(f",{time}" for time in SECONDS[1:])]),
        ("header.stamp,time", [f",{time}" for time in SECONDS]),
        ("time", [f"00:00:{time}" for time in SECONDS]),
        *((name, SECONDS) for name in ["Sample Time (s)", "X_Value"]),
        ("time_boot_ms", scaled(10**3)),
        *((name, [f"00:00:{t}" for t in SECONDS]) for name in ["Time (hh:mm:ss)", "Uhrzeit"]),
        ("time", [f"0 days 00:00:{time}" for time in SECONDS]),
        ("tv_sec,tv_usec", [f"{time // 10**6},{time % 10**6}" for time in scaled(10**6)]),
        ("time,ms", [f"00:00:{time // 1000},{time % 1000}" for time in scaled(1000)]),
        ("millis,seconds", [f"{time},{time // 1000}" for time in scaled(1000)]),
    ],
)
def test_the_header_names_the_time_and_its_unit(replay, name, times):
    expected = replay("time", SECONDS)
    assert expected.column("time") == ["21.0", "22.0", "25.0", "26.0"]
    assert replay(name, times) == expected


def test_a_row_of_units_names_it_too(replay):
    outcome = replay("time", ["ms", *scaled(1000)], x=["m", *range(6)])
    assert outcome.out == replay("time", SECONDS).out


@pytest.mark.parametrize("name", ["t", "cycle time", "minutes", "wait (s)", "time since bump"])
def test_with_no_time_column_rows_are_said_to_be_steps(replay, name):
    outcome = replay(name, [21, 20, 22, 19, 21, 20])
    assert outcome.column("time") == list("123456") and "rows are taken as steps" in outcome.err


@pytest.mark.parametrize(
    ("unit", "times", "start"),
    [
        ("ms", scaled(10**3), 0),
        ("us", scaled(10**6), 0),
        ("ns", scaled(10**9, 100), 100),
        ("ns", scaled(10**9, 1700), 1700),  # as large as milliseconds since 1970
    ],
)
def test_a_unit_is_not_guessed_from_a_size_that_leaves_doubt(replay, unit, times, start):
    outcome = replay("time", times)
    assert outcome.status == 2 and "--time-unit" in outcome.err
    expected = replay("time", [start + time for time in SECONDS])
    assert replay("time", times, "--time-unit", unit) == expected


@pytest.mark.parametrize(
    ("step", "period", "doubted"),
    [(250, None, True), (20, 5, True), (150.5, 1, True), (31, None, False), (100, 100, False)],
)
def test_what_may_well_be_ticks_is_taken_as_seconds_with_a_warning(replay, step, period, doubted):
    times = [row * step for row in range(6)]
    outcome, sure = (replay("time", times, *o, period=period) for o in ([], ["--time-unit", "s"]))
    assert (outcome.out, sure.err, "--time-unit" in outcome.err) == (sure.out, "", doubted)


@pytest.mark.parametrize(
    ("step", "pace"),
    [
        (2, {"period": 0.1}),
        (5, {"period": 1}),
        (10, {"period": 1}),
        (30, {"period": 5}),
        (10, {"period": None, "timeout": 0.5}),
    ],
)
def test_ticks_that_would_suit_the_model_as_milliseconds_are_refused(replay, step, pace):
    times = [round(row * step, 2) for row in range(300)]
    outcome = replay("time", times, **pace)
    assert outcome.status == 2 and "--time-unit" in outcome.err
    expected = replay("time", [f"{time / 1000:.5f}" for time in times], **pace)
    assert replay("time", times, "--time-unit", "ms", **pace) == expected


@pytest.mark.parametrize(("step", "period"), [(1, 1), (60, 60), (1, 10), (0.5, 0.1), (1.003, 0.1)])
def test_seconds_that_suit_the_model_need_no_unit(replay, step, period):
    outcome = replay("time", [round(row * step, 3) for row in range(300)], period=period)
    assert (outcome.status, outcome.err) == (0, "")


@pytest.mark.parametrize(("step", "period"), [(1, 0.5), (1, 0.1), (12.5, 0.1)])
def test_a_row_a_second_and_sparse_fractional_times_are_seconds(replay, step, period):
    times = [row * step for row in range(600)]
    outcome = replay("time", times, period=period)
    assert (outcome.status, outcome.out) == (0, replay("time (s)", times, period=period).out)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("duration (s)", SECONDS),
        ("exposure [ms]", SECONDS),
        ("total time", SECONDS),
        ("Zeit (s)", SECONDS),
        ("duration", [f"00:00:{time}" for time in SECONDS]),
        ("motor time", [*range(20), *[20] * 12, *range(21, 30)]),
    ],
)
def test_a_column_that_only_may_be_the_time_is_never_taken_for_it(replay, name, cells):
    for pace in {"period": 1}, {"period": None, "timeout": 1}:
        outcome = replay(name, cells, **pace)
        assert outcome.status == 2 and f"{name!r} only rises" in outcome.err
    assert replay(name, cells, period=None) == replay("other", [0] * len(cells), period=None)
    assert replay(name, cells, "--time", name).status == 0


def test_a_name_in_another_language_is_given_with_the_option(replay):
    assert "name it with --time" in replay("Zeit", SECONDS).err
    assert replay("Zeit", SECONDS, "--time", "Zeit") == replay("time", SECONDS)


def test_thousands_in_a_time_are_not_taken_for_decimals(cli, write):
    model = write("model.yaml", MODEL + "period: 1")
    command = "replay", model, write("data.csv", "time (ms);x\n750;1,5\n1.000;2,5\n2.250;0,5\n")
    assert "--decimal ," in cli(*command).err
    assert cli(*command, "--decimal", ",").column("time") == ["1.0", "2.0", "3.0"]


def test_a_spreadsheets_dates_are_read_once_said_to_be_days(replay):
    days = [f"{45352.5 + time / 86_400:.10f}" for time in SECONDS]
    assert "--time-unit days" in replay("time", days).err
    expected = replay("time", [f"2024-03-01 12:00:{time}" for time in SECONDS])
    assert replay("time", days, "--time-unit", "days") == expected


def test_microseconds_that_pass_for_a_date_are_doubted(replay):
    assert "--time-unit" in replay("timestamp", range(10**9, 10**9 + 24_000, 4000)).err


def test_a_gps_time_has_sixty_seconds_to_the_minute(replay):
    expected = replay("time", ["14:59:58.5", "14:59:59.5", "15:00:00.5", "15:00:01.5"])
    assert replay("time", [145958.5, 145959.5, 150000.5, 150001.5]) == expected
    assert replay("time", [14_010, 14_011, 14_012, 14_110]).column("time")[-1] == "14111.0"


def test_a_row_with_no_day_is_skipped(replay):
    header, rows = "year,month,day,hour,min,sec", [f"24,3,1,9,0,{second}" for second in range(4)]
    assert replay(header, [*rows, "24,3,,9,0,5"]).out == replay(header, rows).out != ""


def test_a_compact_date_is_no_count_of_seconds(replay):
    expected = replay("date", ["2024-02-28", "2024-03-01"], period=86_400)
    assert replay("date", [20240228, 20240301], period=86_400) == expected


def test_a_clock_that_overflows_goes_on(replay):
    ticks = [2**32 + row * 400_000 for row in range(-3, 4)]
    assert replay("micros", [each % 2**32 for each in ticks]) == replay("micros", ticks)
    expected = replay("time", [3598.5, 3599.5, 3600.5, 3601.5])
    assert replay("time", ["59:58.5", "59:59.5", "00:00.5", "00:01.5"]) == expected
    assert "1 restart" in replay("time", ["45:58.5", "45:59.5", "00:00.5", "00:01.5"]).err
    expected = replay("time", [86_399, 86_401])
    assert replay("hour,min,sec", ["23,59,59", "0,0,1"]) == expected


@pytest.mark.parametrize("digits", [0, 3, 6, 7, 9])
def test_times_since_1970_are_exact(replay, digits):
    times = [f"170000000{row}.{'987654321'[:digits] or 0}" for row in range(3)]
    assert replay("time", times, period=None).column("time") == times


def moments(first):
    start = datetime.fromisoformat(first).replace(tzinfo=timezone.utc)
    return [start + timedelta(minutes=minutes) for minutes in (0, 1, 45, 750, 1500)]


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("time", "%d/%m/%Y %H:%M:%S"),
        ("time", "%m/%d/%Y %H:%M"),
        ("time", "%m/%d/%y %I:%M:%S %p"),
        ("time", "%d.%m.%Y %H:%M:%S.%f"),
        ("time", "%d-%b-%Y %H:%M:%S"),
        ("time", '"%B %d, %Y %I:%M%p"'),
        ("time", "%Y-%m-%d %H:%M:%S UTC"),
        ("time", "%d/%m/%Y %H:%M:%S+00:00"),
        ("date", "%Y-%m-%d %H:%M:%S"),
        ("Date,Time", "%d/%m/%Y,%H:%M:%S"),
        ("Date,Time", "%Y%m%d,%H:%M:%S"),
        ("Time,Date", "%I:%M %p,%m-%d-%Y"),
        ("Datum,Time", "%d.%m.%Y,%H:%M:%S"),
        ("Date,Heure", "%d/%m/%Y,%H:%M:%S"),
        ("Fecha,Hora", "%Y-%m-%d,%H:%M:%S"),
        ("last_changed", "%Y-%m-%dT%H:%M:%SZ"),
        ("Time (UTC+0)", "%Y-%m-%d %H:%M:%S"),
        ("time", "%Y%m%d%H%M%S"),
        ("time", "%Y%m%d_%H%M%S"),
        ("year,month,day,hour,minute,second", "%Y,%m,%d,%H,%M,%S"),
    ],
)
def test_dates_that_settle_their_own_order(replay, header, form):
    times = moments("2025-03-12 11:30")
    expected = replay("time", [each.timestamp() for each in times], period=60)
    assert replay(header, [each.strftime(form) for each in times], period=60) == expected


@pytest.mark.parametrize(
    "form", ["21/03/2025 14:30:{}.{}", "3/21/25 2:30:{}:{} PM", '"21 Mar 2025 15:30:{},{}+01:00"']
)
def test_a_dates_seconds_are_exact(replay, form):
    seconds = [("00", "5"), ("07", "123456789"), ("59", "999999")]
    outcome = replay("time", [form.format(*each) for each in seconds], period=None)
    assert outcome.column("time") == ["1742567400.5", "1742567407.123456789", "1742567459.999999"]


@pytest.mark.parametrize(("order", "form"), [("dmy", "%d/%m/%Y,%X"), ("mdy", "%m/%d/%Y,%X")])
def test_other_dates_need_their_order_given(replay, order, form):
    times = moments("2025-03-04 11:30")
    cells = [each.strftime(form) for each in times]
    outcome = replay("date,time", cells, period=60)
    assert outcome.status == 2 and f"--date-order {order}" in outcome.err
    expected = replay("time", [each.timestamp() for each in times], period=60)
    assert replay("date,time", cells, "--date-order", order, period=60) == expected


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["45352.6041782407"], "a spreadsheet's date"),
        (["45352.60418", "45352.60419", "45352.60421"], "a spreadsheet's date"),
        (["1.71103E+12"] * 4, "a spreadsheet has rounded"),
        (["13/01/2024", "01/14/2024"], "in one way"),
        (["24/03/21", "24/03/22"], "may begin with the year"),
        (["dawn", "noon", "dusk"], "cannot read the time 'dawn'"),
        (["2025-03-12_11-30-00", "2025-03-12_11-31-00"], "cannot read the time"),
        (["12.03.2025 11.30.00", "13.03.2025 11.31.00"], "cannot read the time"),
        (["Wed Mar 12 11:30:00 2025"], "cannot read the time"),
        (["13 Mar 2025 11:30 EST"], "cannot read the time"),
    ],
)
def test_times_that_cannot_be_read_matter_only_with_a_period_or_a_timeout(replay, times, cause):
    for outcome in replay("time", times), replay("time", times, period=None, timeout=1):
        assert outcome.status == 2 and cause in outcome.err
    for name in "forwards.csv", "backwards.csv":
        outcome = replay("time", times, period=None, name=name)
        assert outcome.column("time")[0] == "1" and cause in outcome.err


@pytest.mark.parametrize("odd", ["", "2?.5", "9e9", "-900", "100000"])
def test_the_odd_row_with_a_broken_time_is_skipped(replay, odd):
    outcome = replay("time", [*SECONDS[:3], odd, *SECONDS[3:]], x=[0, 1, 2, 9, 3, 4, 5])
    assert outcome.out == replay("time", SECONDS).out and "skipped 1 row" in outcome.err


@pytest.mark.parametrize("period", [None, 1])
@pytest.mark.parametrize(
    "order", ["102345", "021345", "012354", "032145", "013452", "501234", "543210"]
)
def test_rows_out_of_order_are_sorted(replay, order, period):
    rows = list(map(int, order))
    times = [100 + row / 4 for row in range(6)]
    outcome = replay("time", [times[row] for row in rows], x=rows, period=period)
    assert outcome.out == replay("time", times, period=period).out and "warning" in outcome.err


def test_a_swap_in_a_slow_log_is_no_restart(replay):
    outcome = replay("time", [0, 600, 1800, 1200, 2400], x=[0, 1, 3, 2, 4], period=600)
    assert outcome.out == replay("time", range(0, 3000, 600), period=600).out


@pytest.mark.parametrize("period", [None, 1])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([0, 1, 2], [0, 1]),
        ([0.103, 0.203, 0.303, 0.403], [0.105, 0.205]),
        ([500, 501, 502, 503], [3]),
        (range(100, 120), range(110, 115)),
        (["13:00:00", "13:00:01", "13:00:02"], ["00:00:00", "00:00:01"]),
    ],
)
def test_a_restart_begins_a_new_sequence(replay, first, second, period):
    apart = [replay("time", times, x=[2] * 99, period=period) for times in (first, second)]
    outcome = replay("time", [*first, *second], x=[2] * 99, period=period)
    for name in "time", "p_a":
        assert outcome.column(name) == apart[0].column(name) + apart[1].column(name)
    assert "1 restart" in outcome.err


def test_below_a_repeated_header_any_step_back_is_a_restart(replay):
    outcome = replay("time", [5, 6, "time", 5.5, 7], x=[1, 1, "x", 1, 1], period=None)
    assert outcome.column("p_a")[:2] == outcome.column("p_a")[2:]


def test_hours_may_be_of_a_half_day_or_go_on_past_a_whole_one(replay):
    expected = replay("time (s)", [43_199, 43_200.5, 46_800])
    assert replay("time", ["11:59:59 am", '"12:00:00,5 PM"', "1:00 p.m."]) == expected
    expected = replay("time (s)", [86_399, 86_400, 360_001])
    assert replay("time", ["23:59:59", "24:00:00", "100:00:01"]) == expected


def test_midnight_rolls_over(replay):
    clock = ["23:59:58", "00:00:00.5", "23:59:59.5", "00:00:03"]
    seconds = [86_398, 86_400.5, 86_399.5, 86_403]
    assert replay("time", clock) == replay("time", seconds)
    expected = replay("time (s)", [79_200, 79_260, 90_000])
    assert replay("time", ["22:00", "22:01", "01:00"]) == expected
