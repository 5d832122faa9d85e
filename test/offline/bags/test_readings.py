"""Bags: every message, or a message that says why not."""

import hashlib
import re
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import yaml
from pytest import approx
from support import BAGS, CONFIG, needs_data, real_bags
from support.bag_writer import (
    DEFINITIONS,
    backwards,
    detections,
    header,
    make,
    scan,
    temperature,
    write_bag,
)
from support.oracles import forward
from support.textbook import FILTERED, STAMPED_UMBRELLA, UMBRELLAS

from bayes_filter import recordings
from bayes_filter.offline.bags.bag import open_bag

PUBLIC = sorted(path.name for path in BAGS.glob("*") if path.is_dir() and path.name != "empty_bag")


def contents(folder):
    return {path.name: hashlib.sha256(path.read_bytes()).digest() for path in folder.iterdir()}


@needs_data
@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_bag_yields_its_metadatas_counts_and_is_left_alone(name, tmp_path):
    folder = shutil.copytree(BAGS / name, tmp_path / "a bag #1?")
    folder.chmod(0o555)
    metadata = yaml.safe_load((folder / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    wanted = {
        topic["topic_metadata"]["name"]: topic["message_count"]
        for topic in metadata["topics_with_message_count"]
        if topic["message_count"]
        and not topic["topic_metadata"]["type"].startswith(("gazebo", "neato2", "rcl_interfaces"))
    }
    with open_bag(folder) as bag:
        topics = [topic for topic, *_ in bag.messages(wanted)]
    assert wanted and {topic: topics.count(topic) for topic in set(topics)} == wanted
    assert contents(folder) == contents(BAGS / name)
    folder.chmod(0o755)


@needs_data
@pytest.mark.parametrize(
    ("data", "steps", "last"),
    [("neato_person_follower", 181, 0.0147999928), ("turtlebot3_gazebo", 100, 0.9925406588)],
)
def test_real_scans(cli, write, data, steps, last):
    model = write("model.yaml", real_bags.FIRST_BEAM)
    for path in BAGS / data, next((BAGS / data).glob("*.db3")):
        blocked = cli("replay", model, path).numbers("p_blocked")
        assert (len(blocked), blocked[-1]) == (steps, approx(last, abs=1e-10))
    if steps == 181:
        assert cli("classify", model, BAGS / data).column("state").count("blocked") == 20


@needs_data
@pytest.mark.parametrize("bag", real_bags.PAIRS)
def test_two_real_sensors_at_every_step(cli, write, bag):
    outcome = cli("replay", write("model.yaml", real_bags.two_sensor_model(bag)), BAGS / bag)
    expected = real_bags.two_sensor_beliefs(bag)
    ends = [round(time * 10) * real_bags.PERIOD for time in outcome.numbers("time")]
    assert len(ends) > 150
    assert outcome.numbers("p_a") == approx([expected[end][0] for end in ends], abs=1e-12, rel=0)


@needs_data
def test_an_unstamped_topic_takes_the_bags_clock(cli, write):
    actions = "actions: {topic: cmd_vel, field: linear.x, bins: [0.01], transition: {1: identity}}"
    model = write("model.yaml", real_bags.FIRST_BEAM + "period: 1\n" + actions)
    outcome = cli("replay", model, BAGS / "turtlebot3_gazebo")
    assert max(outcome.numbers("time")) < 30 and not outcome.err


@needs_data
def test_a_topic_with_no_messages_is_a_silent_sensor(cli):
    remaps = [f"--remap={topic}:=remove_urdf_robot" for topic in ("scan", "bumper")]
    outcome = cli("replay", CONFIG / "blocked_path.yaml", BAGS / "webots_range", *remaps)
    assert outcome.column("blocked")[::100] == ["true", "true"]  # the laser is never heard
    assert "/remove_urdf_robot holds no messages" in outcome.err


@needs_data
@pytest.mark.parametrize(
    ("bag", "options", "cause"),
    [
        ("empty_bag", [], "is empty"),
        ("webots_range", [], "unknown topic 'scan'; choose from: /cmd_vel, "),
        ("webots_range", ["--remap", "scan:=left_sensor"], "is a sensor_msgs/msg/Range"),
        ("webots_range", ["--remap", "laser:=x"], "the topics read are scan"),
        ("neato_person_follower", ["--remap", "scan:=bump"], "is a neato2_interfaces/msg/Bump"),
        (".", [], "give one of the bags in it: cdr_test_mcap, "),
    ],
)
def test_errors(cli, bag, options, cause):
    outcome = cli("replay", CONFIG / "obstacle.yaml", BAGS / bag, *options)
    assert (outcome.status, outcome.out) == (2, "") and cause in outcome.err


@needs_data
def test_a_trigger_with_no_messages_is_an_error(cli, write):
    model = write("model.yaml", real_bags.FIRST_BEAM.replace("type:", "# type:"))
    outcome = cli("replay", model, BAGS / "webots_range", "--remap=scan:=remove_urdf_robot")
    assert outcome.status == 2 and "holds no messages" in outcome.err


def umbrellas(stamps, topic="/umbrella", start=0):
    seen = UMBRELLAS * len(stamps)
    return [(topic, start + at, temperature(seen[at], stamp)) for at, stamp in enumerate(stamps)]


@pytest.fixture
def replay(cli, write, tmp_path):
    def replay(messages, *options, model=STAMPED_UMBRELLA):
        bag = write_bag(tmp_path / "bag", sorted(messages, key=lambda message: message[1]))
        return cli("replay", write("model.yaml", model), bag, *options)

    return replay


def test_stamps_set_the_order_and_zero_is_the_receive_time(replay):
    messages = [
        ("/seen", 1, temperature(0, 2)),
        ("/seen", 1.5, temperature(1, 1)),
        ("/seen", 3, temperature(1)),
    ]
    outcome = replay(messages, "--remap", "/umbrella:=/seen")
    assert outcome.column("time") == ["1.0", "2.0", "3.0"]
    assert outcome.numbers("p_rain")[1] == approx(0.173804, abs=1e-6)


def test_a_recorded_loop_starts_again(replay):
    assert replay(umbrellas([10, 20, 30, 40, 50] * 2)).numbers("p_rain") == approx(
        FILTERED * 2, abs=1e-6
    )


def test_a_lone_wild_stamp_is_reported(replay):
    outcome = replay([*umbrellas(range(1, 6)), ("/umbrella", 1.5, temperature(0, 2e9))])
    assert outcome.numbers("p_rain") == approx(FILTERED, abs=1e-6)
    assert "/umbrella: 1 message(s) set aside for a wild stamp" in outcome.err


@pytest.mark.parametrize("offset", [30, 1e9])
def test_topics_on_different_clocks(replay, offset):
    model = STAMPED_UMBRELLA + "  other: {topic: other, field: variance, scores: [rain]}\nperiod: 1"
    messages = umbrellas(range(1, 100)) + umbrellas(offset + np.arange(1, 100), "/other")
    said = replay(messages, model=model).err
    assert "different clocks" in said and "the sensors on /other 'stamp: arrival'" in said


def test_stamps_can_be_ignored(replay):
    messages = [
        ("/umbrella", 100 + n, temperature(seen, 9 - n)) for n, seen in enumerate(UMBRELLAS)
    ]
    outcome = replay(
        messages, model=STAMPED_UMBRELLA.replace("field:", "stamp: arrival\n    field:")
    )
    assert outcome.numbers("time") == [100, 101, 102, 103, 104]
    assert outcome.numbers("p_rain") == approx(FILTERED, abs=1e-6)


def test_the_models_type_says_which_of_two_to_read(replay, cli, write, tmp_path):
    messages = [*umbrellas(range(1, 6)), ("/umbrella", 1.5, make("std_msgs/Bool", False))]
    assert replay(messages).numbers("p_rain") == approx(FILTERED, abs=1e-6)
    untyped = write("untyped.yaml", re.sub(r" *type: .*\n", "", STAMPED_UMBRELLA))
    assert "say which to read with 'type'" in cli("replay", untyped, tmp_path / "bag").err


def test_a_frozen_drivers_repeats_add_nothing(replay):
    frozen = [("/umbrella", 4 + n / 10, temperature(UMBRELLAS[-1], 5)) for n in range(1, 4)]
    outcome = replay([*umbrellas(range(1, 6)), *frozen])
    assert outcome.numbers("p_rain") == approx(FILTERED, abs=1e-6)
    assert "3 message(s) set aside for repeating" in outcome.err


SECTOR = """
states: [blocked, clear]
transition: [[0.5, 0.5], [0.5, 0.5]]
sensors:
  laser: {topic: scan, sector: [-0.2, 0.2], bins: [1], likelihood: [[0.8, 0.2], [0.2, 0.8]], %s}
"""


@pytest.mark.parametrize(
    ("frame", "topics", "options", "state"),
    [
        ("frame: base_link", ["/tf_static"], [], "blocked"),
        ("frame: base_link", ["/one/tf_static"], [], "blocked"),
        ("frame: base_link", ["/tf", "/tf"], [], "blocked"),
        (
            "frame: base_link",
            ["/a/tf_static", "/b/tf_static"],
            ["--remap=tf_static:=b/tf_static"],
            "blocked",
        ),
        ("", ["/tf_static"], [], "clear"),
    ],
)
def test_a_scanner_that_faces_backwards(replay, frame, topics, options, state):
    laser = scan([5, 0.5], increment=np.pi)
    laser.header = header(1, "laser")
    messages = [("/scan", 1, laser), *((topic, 2, backwards("laser")) for topic in topics)]
    outcome = replay(messages, *options, model=SECTOR % frame)
    assert outcome.column("state") == [state]
    assert ("add 'frame: base_link'" in outcome.err) == (not frame)


def test_signals_are_read_and_values_worked_out(replay):
    model = """
    states: [rain, dry]
    transition: [[0.7, 0.3], [0.3, 0.7]]
    trigger: heat
    signals:
      heat: {topic: umbrella, field: temperature}
    sensors:
      seen: {value: 1 - heat, bins: [0.5], likelihood: [[0.9, 0.1], [0.2, 0.8]]}
    """
    outcome = replay(umbrellas(range(1, 6)), model=model)
    assert outcome.numbers("p_rain") == approx(FILTERED, abs=1e-6) and not outcome.err


def test_the_origin_is_when_the_recorder_began_whatever_is_read(model_of, tmp_path):
    messages = [("/other", 97, temperature(0)), *umbrellas(range(11, 16), start=100)]
    bag = write_bag(tmp_path / "bag", messages)
    (readings,) = recordings.read(bag, model_of(STAMPED_UMBRELLA).inputs)
    assert readings.origin == 8 * 10**9


def test_a_person_detector_with_the_bags_definitions_or_the_users(cli, tmp_path):
    frames = [[{"person": 0.9}], [], [{"dog": 0.99}, {"person": 0.5, "cat": 0.2}]]
    messages = [("/detections", t, detections(*f, seconds=t)) for t, f in enumerate(frames, 1)]
    bag = write_bag(tmp_path / "bag", messages, "SQLITE3")
    likelihoods = [[0.5, 0.01], [0.25, 0.93], [0.25, 0.06]]
    expected = approx(forward([0.1, 0.9], [[0.98, 0.02], [0.01, 0.99]], likelihoods)[:, 0])
    assert cli("replay", CONFIG / "person.yaml", bag).numbers("p_present") == expected

    with closing(sqlite3.connect(next(bag.glob("*.db3")))) as database, database:
        database.execute("DELETE FROM message_definitions")
    for name, text in DEFINITIONS.items():
        (path := tmp_path / "src" / f"{name}.msg").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    outcome = cli("replay", CONFIG / "person.yaml", bag, "--types", tmp_path / "src")
    assert outcome.numbers("p_present") == expected


def test_terrain_from_vibration(cli, tmp_path):
    def imu(seconds, bounce):
        none, unknown = make("geometry_msgs/Vector3", 0.0, 0.0, 0.0), np.zeros(9)
        level = make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0)
        felt = make("geometry_msgs/Vector3", 0.0, 0.0, 9.81 + bounce)
        return make(
            "sensor_msgs/Imu", header(seconds), level, unknown, none, unknown, felt, unknown
        )

    bounces = np.repeat([0.1, 1.5, 0.4], 400) * np.resize([1, -1], 1200)
    messages = [("/imu", 1 + n / 200, imu(1 + n / 200, each)) for n, each in enumerate(bounces)]
    states = cli("replay", CONFIG / "terrain.yaml", write_bag(tmp_path / "bag", messages)).column(
        "state"
    )
    assert states[3::4] == ["carpet", "gravel", "tile"]
