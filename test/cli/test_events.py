"""`replay --events`: when each decision was true, and why."""

import math

import pytest
from support import CONFIG, ROOT

import bayes_filter

OBSTACLE = CONFIG / "obstacle.yaml"  # each near reading is worth log2(0.8 / 0.1) bits
START = 1_700_000_000


@pytest.fixture
def drive(tmp_path):
    """drive(dropouts, obstacles) -> a minute's bag of scans at 10 Hz, from spans of ticks."""
    from support.bag_writer import header, scan, write_bag

    def messages(dropouts, obstacles):
        for tick in range(600):
            if not any(first <= tick < stop for first, stop in dropouts):
                near = any(first <= tick < stop for first, stop in obstacles)
                message = scan([0.4 if near else 3.0])
                message.header = header(START, "base_link")
                message.header.stamp.sec += tick // 10
                message.header.stamp.nanosec = tick % 10 * 10**8
                yield "/scan", START + tick / 10, message

    return lambda *spans: write_bag(tmp_path / "drive", messages(*spans))


def test_five_short_dropouts_and_two_obstacles_each_get_a_row_and_a_reason(drive):
    dropouts = [(first, first + 12) for first in (50, 150, 250, 350, 450)]
    events = bayes_filter.replay(OBSTACLE, drive(dropouts, [(100, 120), (400, 410)]), events=True)
    # The last scan before a dropout is a tick earlier, and lasts a second. A stop takes two near
    # scans to begin, and three far ones to end.
    expected = [((first + 9) / 10, stop / 10, "stale: laser") for first, stop in dropouts]
    pushed = f"laser +{math.log2(8):.1f} bits"
    expected += [(10.1, 12.2, pushed), (40.1, 41.2, pushed)]
    found = zip(
        *(round(events[name] - START, 3) for name in ("start", "end")),
        events["reason"],
        strict=True,
    )
    assert list(found) == sorted(expected) and set(events["decision"]) == {"stop"}


def test_the_page_on_why_it_stopped_shows_what_its_commands_give(cli, drive, monkeypatch):
    bag = drive([(110, 130)], [(200, 230)])
    monkeypatch.chdir(bag.parent)
    bag.with_name("obstacle.yaml").write_text(OBSTACLE.read_text())
    blocks = (ROOT / "docs" / "why.md").read_text().split("```console\n")[1:]
    for command, _, shown in (block.split("```")[0].partition("\n") for block in blocks):
        assert cli(*command.split()[2:]) == (0, shown, "")
    assert len(bag.with_name("stop.csv").read_text().splitlines()) == 1 + 71


def test_between_keeps_whole_the_events_that_it_touches_even_where_it_holds_no_step(cli, drive):
    bag = drive([(110, 130)], [(200, 230)])
    _, stale, pushed = cli("replay", OBSTACLE, bag, "--events").out.splitlines()
    for times, row in ((12.2, 12.4), stale), ((22, 50), pushed):
        assert cli("replay", OBSTACLE, bag, "--events", "--between", *times).out.splitlines()[
            1:
        ] == [row]


def test_a_bag_has_the_stop_that_falls_between_two_steps(cli, drive):
    from mcap.reader import make_reader

    bag = drive([(110, 130)], [])
    cli("replay", OBSTACLE, bag, "-o", bag.with_name("out.mcap"))
    with bag.with_name("out.mcap").open("rb") as file:
        records = list(make_reader(file).iter_messages(log_time_order=False))
    times = [record.log_time for *_, record in records]
    stops = [
        each.log_time for _, channel, each in records if "stop" in channel.topic and each.data[4]
    ]
    assert stops == [START * 10**9 + 11_900_000_001] and times == sorted(times)


@pytest.mark.parametrize("period", ["", "period: 0.5"])
def test_with_no_times_the_events_of_all_decisions_are_in_steps_and_in_order(cli, write, period):
    model = f"""
        states: [a, b]
        {period}
        transition: [[0.5, 0.5], [0.5, 0.5]]
        sensors:
          x: {{values: [p, q, r], likelihood: [[0.8, 0.1, 0.1], [0.05, 0.85, 0.1]], timeout: 9}}
        decisions:
          is_a: {{states: [a], enter: 0.8, exit: 0.2}}
          is_b: {{states: [b], enter: 0.8, exit: 0.2, when_stale: true}}
    """
    data = write("d.csv", "x\nr\np\np\nq\np\n")
    outcome = cli("replay", write("m.yaml", model), data, "--events")
    assert outcome.status == 0, outcome.err
    assert outcome.out.splitlines() == [
        "start,end,decision,reason",
        "1,2,is_b,undecided",
        "2,4,is_a,x +4.0 bits",
        "4,5,is_b,x +3.1 bits",
        "5,5,is_a,x +4.0 bits",
    ]


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        ("umbrella.yaml", ["--events"], "no 'decisions'"),
        ("obstacle.yaml", ["--events", "-o", "out.mcap"], "a bag holds the node's topics"),
        ("obstacle.yaml", ["--events", "--log-likelihood"], "whole sequences"),
        ("obstacle.yaml", ["--labels", "labels.csv"], "need --plot"),
    ],
)
def test_what_could_have_no_effect_is_refused(cli, write, model, options, cause):
    outcome = cli("replay", CONFIG / model, write("d.csv", "umbrella,laser\n1,2\n"), *options)
    assert (outcome.status, outcome.out) == (2, "") and cause in outcome.err
