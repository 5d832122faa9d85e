"""The ways out to other tools: DataFrames, and an MCAP bag."""

import io
import re

import numpy as np
import pytest
from pytest import approx
from support import CONFIG, ROOT
from support.textbook import FILTERED, SMOOTHED

import bayes_filter

pd = pytest.importorskip("pandas", minversion="2")

UMBRELLA, OBSTACLE = CONFIG / "umbrella.yaml", CONFIG / "obstacle.yaml"


def table(outcome):
    return pd.read_csv(io.StringIO(outcome.out))


@pytest.fixture
def drive(tmp_path):
    readings = bayes_filter.simulate(OBSTACLE, 200, seed=2)
    readings.insert(0, "time", 1_700_000_000 + np.arange(200) / 8)
    readings.to_csv(tmp_path / "drive.csv", index=False)
    return tmp_path / "drive.csv"


def test_python_replays_a_model_or_its_path(umbrella):
    days = {"umbrella": [True, True, False, True, True]}
    assert list(bayes_filter.replay(UMBRELLA, days)["p_rain"]) == approx(FILTERED, abs=1e-6)
    smoothed = bayes_filter.replay(umbrella, pd.DataFrame(days), smooth=True)
    assert list(smoothed["p_rain"]) == approx(SMOOTHED, abs=1e-6)
    assert list(smoothed["time"]) == [1, 2, 3, 4, 5]
    with pytest.raises(bayes_filter.DataError, match="only one of"):
        bayes_filter.replay(umbrella, days, smooth=True, predict=2)


@pytest.mark.parametrize(
    ("options", "keywords"),
    [([], {}), (["--viterbi"], {"viterbi": True}), (["--predict", 3], {"predict": 3})],
)
def test_the_data_frame_is_the_commands_table(cli, drive, options, keywords):
    frame = bayes_filter.replay(OBSTACLE, [drive, drive], **keywords)
    assert frame["stop"].dtype == bool
    pd.testing.assert_frame_equal(frame, table(cli("replay", OBSTACLE, drive, drive, *options)))


@pytest.mark.parametrize("steps", [0, 50])
def test_python_simulates_as_the_command_does(cli, steps):
    written = table(cli("simulate", OBSTACLE, "--steps", steps, "--seed", 7))
    frame = bayes_filter.simulate(OBSTACLE, steps, seed=7)
    assert len(frame) == steps
    pd.testing.assert_frame_equal(frame, written, check_dtype=False)


@pytest.mark.parametrize(
    ("command", "name", "written"),
    [
        ("replay MODEL DATA", "out.XLSX", ".csv or .mcap"),
        ("replay MODEL DATA", "out.csv.gz", ".csv or .mcap"),
        ("extract MODEL DATA", "out.mcap", ".csv"),
        ("simulate MODEL", "out.parquet", ".csv"),
        ("fit DATA --label state", "out.pkl", ".yaml or .yml"),
        ("eval MODEL DATA --label state", "out.html", ".txt or .json"),
    ],
)
def test_an_output_named_for_another_format_is_refused(cli, drive, command, name, written):
    words = [{"MODEL": OBSTACLE, "DATA": drive}.get(word, word) for word in command.split()]
    outcome = cli(*words, "-o", drive.with_name(name))
    assert outcome.status == 2 and outcome.err.endswith(f"this command writes {written}\n")
    assert list(drive.parent.iterdir()) == [drive]


def test_any_other_name_gets_text_and_evals_json_needs_no_flag(cli, drive):
    assert cli("replay", OBSTACLE, drive, "-o", drive.with_name("run.2")).status == 0
    assert drive.with_name("run.2").read_text().startswith("time,state")
    cli("eval", OBSTACLE, drive, "--label", "state", "-o", drive.with_name("scores.json"))
    assert drive.with_name("scores.json").read_text().startswith('{"states"')


def read_mcap(path):
    """Each topic's (log time, message), decoded by the definitions in the file alone."""
    from mcap.reader import make_reader
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store, topics = get_typestore(Stores.EMPTY), {}
    with path.open("rb") as file:
        for schema, channel, record in make_reader(file, validate_crcs=True).iter_messages():
            if channel.topic not in topics:
                store.register(get_types_from_msg(schema.data.decode(), schema.name))
            message = store.deserialize_cdr(record.data, schema.name)
            topics.setdefault(channel.topic, []).append((record.log_time, message))
    return {name.removeprefix("/bayes_filter/"): own for name, own in topics.items()}


def stamp(message):
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def test_the_bag_has_the_tables_numbers(cli, drive):
    bag, rows = drive.with_suffix(".mcap"), table(cli("replay", OBSTACLE, drive))
    assert cli("replay", OBSTACLE, drive, "-o", bag) == (0, "", "")
    topics, beliefs = read_mcap(bag), rows.filter(like="p_").to_numpy()
    assert set(topics) == {"belief", "probabilities", "state", "decisions/stop"}
    times, messages = zip(*topics["belief"], strict=True)
    assert list(map(stamp, messages)) == approx(list(rows["time"]), abs=1e-6)
    assert [time / 1e9 for time in times] == approx(list(rows["time"]), abs=1e-6)
    assert np.array([each.probabilities for each in messages]) == approx(beliefs, rel=1e-12)
    assert [each.entropy for each in messages] == approx(-(beliefs * np.log2(beliefs)).sum(axis=1))
    assert [each.most_likely for each in messages] == list(rows["state"])
    assert [f"p_{state}" for state in messages[0].states] == list(rows.filter(like="p_"))
    assert np.array([each.data for _, each in topics["probabilities"]]) == approx(
        beliefs, rel=1e-12
    )
    assert [each.data for _, each in topics["state"]] == list(rows["state"])
    assert [each.data for _, each in topics["decisions/stop"]] == list(rows["stop"])
    assert re.search(r"/bayes_filter/belief\b.*200", cli("inspect", bag).out)


def test_a_bag_plays_on_where_the_recordings_clock_starts_again(cli, write):
    times = [-2, -1, 0, 1, 2, 3, 4, -30, -29, -28, -27, -26, -25, -24]
    data = write("d.csv", "time,umbrella\n" + "".join(f"{time},1\n" for time in times))
    assert cli("replay", UMBRELLA, data, data, "-o", data.with_suffix(".mcap")).status == 0
    logged, messages = zip(*read_mcap(data.with_suffix(".mcap"))["belief"], strict=True)
    assert list(map(stamp, messages)) == times * 2 and len(set(logged)) == len(logged)


def test_a_bag_has_each_variables_marginal(cli, write):
    model, data = CONFIG / "door_and_person.yaml", write("d.csv", "motion,latch\n,open\n")
    cli("replay", model, data, "-o", data.with_suffix(".mcap"))
    ((_, door),) = read_mcap(data.with_suffix(".mcap"))["marginals/door"]
    assert (door.states, list(door.probabilities)) == (["open", "closed"], approx([1, 0]))


def test_ros_reads_the_bags_beliefs(cli, write):
    messages = pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
    from mcap.reader import make_reader
    from rclpy.serialization import deserialize_message

    data = write("d.csv", "time,umbrella\n7.25,1\n")
    cli("replay", UMBRELLA, data, "-o", data.with_suffix(".mcap"))
    with data.with_suffix(".mcap").open("rb") as file:
        ((*_, record),) = make_reader(file).iter_messages(["/bayes_filter/belief"])
    belief = deserialize_message(record.data, messages.Belief)
    assert (belief.header.stamp.nanosec, belief.most_likely) == (250_000_000, "rain")
    assert list(belief.probabilities) == approx([9 / 11, 2 / 11])


def test_the_bags_definitions_are_the_packages():
    from rosbags.typesys import get_types_from_msg

    from bayes_filter.cli.bag_output import DEFINITIONS

    for name, text in DEFINITIONS.items():
        own = (ROOT / "msg" / f"{name.rpartition('/')[2]}.msg").read_text()
        assert get_types_from_msg(text, name) == get_types_from_msg(own, name)
