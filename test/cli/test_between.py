"""`--between`, which shows a part of what the whole recording gives."""

import pytest
from support import CONFIG

import bayes_filter

UMBRELLA = CONFIG / "umbrella.yaml"
START = 1_700_000_000  # 2023-11-14 22:13:20 UTC


@pytest.fixture
def days(write):
    rows = [f"{START + 10 * at},{int(at % 3 > 0)}\n" for at in range(12)]
    return write("days.csv", "time,umbrella\n" + "".join(rows))


@pytest.mark.parametrize("command", ["replay", "extract"])
@pytest.mark.parametrize(
    "times",
    [
        (40, 70),
        (39.5, 79),
        (START + 40, START + 70),
        ("0:00:40", "0:01:10"),
        ("2023-11-14T22:14:00Z", "2023-11-14T22:14:30Z"),
    ],
)
def test_the_rows_are_those_of_the_whole_run(cli, days, command, times):
    header, *rows = cli(command, UMBRELLA, days).out.splitlines()
    assert cli(command, UMBRELLA, days, "--between", *times).out.splitlines() == [
        header,
        *rows[4:8],
    ]


def test_seconds_count_from_the_recordings_start_whatever_rows_are_read(cli, days):
    outcome = cli("replay", UMBRELLA, days, "--rows", "3:", "--between", 40, 50)
    assert outcome.numbers("time") == [START + 40, START + 50]


def test_in_python_and_with_no_times_where_it_counts_steps(days):
    assert list(bayes_filter.extract(UMBRELLA, days, between=(0, 10))["time"]) == [
        START,
        START + 10,
    ]
    rows = bayes_filter.replay(UMBRELLA, {"umbrella": [1, 1, 0, 1]}, between=(2, 3))
    assert rows[["time", "state"]].to_numpy().tolist() == [[2, "rain"], [3, "dry"]]


@pytest.mark.parametrize("name", ["part.png", "part.html"])
def test_a_part_with_no_step_has_a_header_and_a_plot(cli, days, name):
    outcome = cli("replay", UMBRELLA, days, "--between", 41, 42, "--plot", days.with_name(name))
    assert outcome == (0, "time,state,p_rain,p_dry\n", "") and days.with_name(name).exists()


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ((500, 600), "the recording runs from 0 to 110"),
        ((70, 40), "ends before it starts"),
        (("soon", "later"), "between soon and later"),
    ],
)
def test_times_that_show_nothing_are_refused(cli, days, times, cause):
    outcome = cli("replay", UMBRELLA, days, "--between", *times)
    assert outcome.status == 2 and cause in outcome.err
