"""The skeleton that `inspect` writes for a bag: its sensors, their clocks and their timeouts."""

import math

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support.bag_writer import (
    STORE,
    detections,
    header,
    make,
    scan,
    temperature,
    write_bag,
    write_mcap,
)

pytest.importorskip("mcap")
pytest.importorskip("pandas", minversion="2")
from rosbags.typesys import get_types_from_msg

import bayes_filter
from bayes_filter.offline.inspect import bags, inspect

START = 1_700_000_000
for name, text in {
    "arm/msg/State": "string[] joint_names\ntrajectory_msgs/JointTrajectoryPoint actual",
    "arm/msg/Cell": "string name\nfloat32 volts",
    "arm/msg/Motor": "uint8 id\nfloat32 volts",
    "arm/msg/Links": "string[] name\ngeometry_msgs/Point[] position",
}.items():
    STORE.register(get_types_from_msg(text, name))


def sonar(value, seconds, frame=""):
    return make("sensor_msgs/Range", header(seconds, frame), 0, 0.1, 0.02, 4.0, value, 0.0)


def diagnostics(seconds, **levels):
    def status(name, level):
        values = [make("diagnostic_msgs/KeyValue", "Heat (C)", f"{40 + level + seconds % 7:.2f}")]
        return make("diagnostic_msgs/DiagnosticStatus", level, name, "", "", values)

    statuses = [status(*each) for each in levels.items()]
    return make("diagnostic_msgs/DiagnosticArray", header(seconds), statuses)


def arm_state(names, positions):
    none, duration = np.zeros(0), make("builtin_interfaces/Duration", 0, 0)
    point = make("trajectory_msgs/JointTrajectoryPoint", np.array(positions), *[none] * 3, duration)
    return make("arm/State", names, point)


def ticks(rate, seconds=20):
    """Each message's number, time and a value that varies."""
    return [(n, START + n / rate, 1 + n * 7 % 11 / 4) for n in range(round(seconds * rate))]


@pytest.fixture
def recorded(tmp_path):
    def recorded(messages):
        """The bag, its skeleton's path, and the skeleton's sensors."""
        bag = write_bag(tmp_path / "bag", sorted(messages, key=lambda each: each[1]))
        (skeleton := tmp_path / "skeleton.yaml").write_text(inspect(bag).skeleton())
        return bag, skeleton, yaml.safe_load(skeleton.read_text())["sensors"]

    return recorded


def test_each_sender_on_a_topic_gets_its_own_sensors(recorded):
    messages = []
    for n, now, value in ticks(5):
        laser = scan([value + n % 2 * 5, 0.0])
        laser.header = header(now, ["top", "low"][n % 2])
        messages += [
            ("/sonar", now, sonar(value, now, "left")),
            ("/sonar", now + 0.01, sonar(value / 10, now + 0.01, "right")),
            ("/scan", now, laser),
        ]
    bag, skeleton, sensors = recorded(messages)
    assert sensors["sonar_left_range"]["where"] == {"header.frame_id": "left"}
    frame = bayes_filter.extract(skeleton, bag)
    assert frame["sonar_left_range"].min() >= 1 and frame["sonar_right_range"].max() < 0.4
    assert frame["scan_top_front"].max() < 4 and frame["scan_low_front"].min() >= 6
    assert np.isfinite(frame["scan_low_front"].dropna()).all()


@pytest.mark.parametrize(
    ("kind", "key", "names"), [("Cell", "name", "ab"), ("Motor", "id", [0, 7])]
)
def test_names_or_ids_that_take_turns_are_senders(recorded, kind, key, names):
    messages = [
        (topic, now, make(f"arm/{kind}", names[turn], value + 10 * turn))
        for n, now, value in ticks(20)
        for topic, turn in [("/shared", n % 2), ("/mode", n // 50 % 2)]
    ]
    bag, skeleton, sensors = recorded(messages)
    frame = bayes_filter.extract(skeleton, bag)
    low, high = (frame[f"shared_{name}_volts"].dropna() for name in names)
    assert low.max() < 4 and high.min() > 10
    assert {f"mode_{key}", "mode_volts"} < sensors.keys()


def test_only_a_side_that_was_seen_open_reads_no_return_as_open_space(recorded):
    messages = []
    for n, now, value in ticks(10):
        ranges = np.full(36, value)
        ranges[0] = 0  # a dropped beam, in front
        ranges[6:13] *= n % 2  # nothing in range, on the left
        messages.append(("/scan", now, scan(ranges * (n != 50), increment=np.pi / 18)))
    _, skeleton, sensors = recorded(messages)
    assert [name for name, entry in sensors.items() if "empty" in entry] == ["scan_left"]
    assert "covered scanner" in skeleton.read_text()


def test_a_switch_that_chatters_at_times_is_held_so_that_no_press_is_lost(recorded):
    messages = [("/s", now, sonar(x, now)) for _, now, x in ticks(10)]
    presses = [now for n, now, _ in ticks(10) if n // 25 % 2]
    for delay, is_pressed in (0.02, True), (0.04, False):
        messages += [("/bump", now + delay, make("std_msgs/Bool", is_pressed)) for now in presses]
    bag, skeleton, _ = recorded(messages)
    pressed = bayes_filter.extract(skeleton, bag)["bump"].astype(str).str.lower() == "true"
    assert pressed.sum() == len(presses)


def test_a_frame_that_names_each_message_is_no_sender(recorded):
    *_, sensors = recorded([("/s", now, sonar(x, now, f"ping {n}")) for n, now, x in ticks(5)])
    assert list(sensors) == ["s_range"]


def test_diagnostics_are_told_apart_by_name_however_late_they_begin(recorded):
    messages = [("/diagnostics", now, diagnostics(now, camera=2)) for _, now, _ in ticks(5)]
    messages += [
        ("/diagnostics", now, diagnostics(now, fan=0, motor=n % 2)) for n, now, _ in ticks(1)[5:]
    ]
    bag, skeleton, sensors = recorded(messages)
    assert sensors["diagnostics_status_motor_level"]["where"] == {"name": "motor"}
    assert sensors["diagnostics_status_fan_Heat_C"]["where"] == {"name": "fan", "key": "Heat (C)"}
    assert "diagnostics_status_camera_level" not in sensors
    frame = bayes_filter.extract(skeleton, bag)
    assert frame["diagnostics_status_motor_level"].dropna().tolist() == [1, 0] * 7 + [1]


def test_diagnostics_are_held_and_do_not_lengthen_the_step(recorded):
    messages = [("/diagnostics", now, diagnostics(now, motor=n % 2)) for n, now, _ in ticks(1)]
    messages += [("/heat", now, temperature(x, now)) for _, now, x in ticks(10)]
    _, skeleton, sensors = recorded(messages)
    assert yaml.safe_load(skeleton.read_text())["period"] == 0.1
    assert sensors["diagnostics_status_motor_level"]["per_step"] == "hold"


def test_elements_take_the_names_of_an_array_further_out(recorded):
    messages = []
    for _, now, value in ticks(5):
        points = [make("geometry_msgs/Point", x, 0.0, 0.0) for x in (0.0, value)]
        messages += [
            ("/arm", now, arm_state(["hip", "knee"], [0.0, value])),
            ("/links", now, make("arm/Links", ["floor", "robot"], points)),
        ]
    *_, sensors = recorded(messages)
    assert {name: each["field"] for name, each in sensors.items()} == {
        "arm_actual_positions_knee": "actual.positions[1]",
        "links_position_robot_x": "position[1].x",
    }


def test_an_array_whose_elements_have_ids_is_pointed_out(tmp_path):
    tracks = [detections(*[{"car": 0.5}] * (n // 15), seconds=now) for n, now, _ in ticks(2)]
    nameless = detections({"car": 0.5})
    nameless.detections[0].id = ""
    messages = [*(("/tracks", n, each) for n, each in enumerate(tracks)), ("/boxes", 99, nameless)]
    boxes, tracks = inspect(write_bag(tmp_path / "bag", messages)).topics
    assert "'each: detections', 'id: id'" in tracks.notes[0] and "'objects:" in tracks.notes[0]
    assert not any("each:" in note for note in boxes.notes)


def test_empty_topics_take_one_line(cli, tmp_path):
    from rosbags.rosbag2 import Writer

    with Writer(tmp_path / "bag", version=9) as writer:
        for topic in "/a", "/b", "/c":
            connection = writer.add_connection(topic, "std_msgs/msg/Bool", typestore=STORE)
        writer.write(connection, 1, b"\0\1\0\0\1")
    out = cli("inspect", tmp_path / "bag").out
    assert out.endswith("\nNo messages on 2 topic(s): /a, /b\n") and out.count("/a") == 1


CLOCKS = {
    "recorder": lambda now: now - 0.02,
    "none": lambda now: 0,
    "simulation": lambda now: (now - START) / 2 + 30,
    "boot": lambda now: now - START + 5000,
    "frozen": lambda now: 77,
    "set late": lambda now: now if now > START + 4 else now - START + 9,
}


@pytest.mark.parametrize(
    ("clocks", "by_arrival"),
    [
        (["recorder", "none"], []),
        (["simulation", "simulation"], []),
        (["boot"], []),
        (["simulation", "none"], [0]),
        (["recorder", "boot"], [1]),
        (["simulation", "boot"], [0, 1]),
        (["frozen"], [0]),
        (["recorder", "set late"], [1]),
    ],
)
def test_arrival_is_asked_for_only_where_replay_needs_it(cli, recorded, clocks, by_arrival):
    bag, skeleton, sensors = recorded(
        (f"/t{place}", now, temperature(value, CLOCKS[clock](now)))
        for place, clock in enumerate(clocks)
        for _, now, value in ticks(10)
    )
    assert [at for at, each in enumerate(sensors.values()) if "stamp" in each] == by_arrival
    assert cli("inspect", bag).out.count("stamp: arrival") == len(by_arrival)
    outcome = cli("extract", skeleton, bag)
    times = outcome.numbers("time")
    assert outcome.err == "" and 9 < times[-1] - times[0] < 21


def test_a_steady_topic_gets_a_timeout_that_fit_keeps(recorded):
    random = np.random.default_rng(0)
    messages = [("/fast", now, temperature(x, now)) for _, now, x in ticks(50, 40)]
    messages += [("/slow", now, temperature(x, now)) for _, now, x in ticks(0.5, 40)]
    messages += [("/late", now + 1.5, temperature(x, now)) for _, now, x in ticks(10, 40)]
    messages += [("/gap", now, temperature(x, now)) for n, now, x in ticks(10, 40) if n // 30 != 4]
    messages += [("/burst", now, temperature(x, now)) for _, now, x in ticks(10, 40)[100:150]]
    events = START + np.sort(random.uniform(0, 40, 60))
    messages += [("/events", now, temperature(random.random(), now)) for now in events]
    bag, skeleton, sensors = recorded(messages)
    timeouts = {each["topic"]: each.get("timeout") for each in sensors.values()}
    assert timeouts == {"fast": 2, "slow": 10, "late": 2, "gap": 2, "burst": None, "events": None}
    model = bayes_filter.fit(bag, labels=[(0, 20, "a"), (20, 40, "b")], start=skeleton)
    assert {name: model.inputs.channels[name].timeout for name in sensors} == {
        name: each.get("timeout") for name, each in sensors.items()
    }


def test_a_sampled_topic_is_still_seen_to_be_steady(tmp_path, monkeypatch):
    monkeypatch.setattr(bags, "SAMPLED_MESSAGES", 300)
    messages = [("/heat", now, temperature(x, now)) for _, now, x in ticks(20, 150)]
    survey = inspect(write_mcap(tmp_path / "a.mcap", messages, chunk_size=2000))
    assert survey.sample < 400
    assert yaml.safe_load(survey.skeleton())["sensors"]["heat_temperature"]["timeout"] == 0.5


def laser(value, now, frame, random):
    ranges = np.full(24, abs(value) + 0.2)
    ranges[random.random(24) < 0.6] = random.choice([0, math.nan, math.inf, 20])
    message = scan(ranges, increment=math.tau / 24)
    message.header = header(now, frame)
    return message


def joints(value, now, frame, random):
    names = list(random.permutation(["hip", "knöchel 2", "a: b", "1"])[: random.integers(5)])
    values, none = value + np.arange(len(names), dtype=float), np.zeros(0)
    return make("sensor_msgs/JointState", header(now, frame), names, values, none, none)


def numbers(value, now, frame, random):
    values = np.full(random.integers(3), value, np.float32)
    return make("std_msgs/Float32MultiArray", make("std_msgs/MultiArrayLayout", [], 0), values)


def level(value):
    return int(np.nan_to_num(value, posinf=2, neginf=0).clip(0, 2))


MAKERS = [
    laser,
    joints,
    numbers,
    lambda value, now, frame, _: sonar(value, now, frame),
    lambda value, now, *_: temperature(value, now),
    lambda value, now, *_: diagnostics(now, motor=level(value), fan=0),
    lambda value, now, *_: detections(*[{"car": value}] * level(value), seconds=now),
    lambda value, *_: make("std_msgs/Float64", value),
    lambda value, *_: make("std_msgs/Bool", bool(value > 1.5)),
    lambda value, *_: make("std_msgs/UInt64", [0, 7, 2**63][level(value)]),
    lambda value, *_: make("std_msgs/String", ["", "=on, off", "none"][level(value)]),
    lambda value, *_: make("std_msgs/String", f"the load is {value:.1f} kg today"),
]
TOPICS = st.fixed_dictionaries(
    {
        "maker": st.sampled_from(MAKERS),
        "rate": st.sampled_from([0.15, 0.5, 2, 7]),
        "clock": st.sampled_from(sorted(CLOCKS)),
        "frames": st.sampled_from([["a"], ["a", "b"], ["", "b"]]),
        "odd": st.sampled_from([1.0, math.nan, math.inf, -math.inf, 1e30]),
        "lasts": st.sampled_from([8, 20]),
    }
)


@settings(max_examples=12)
@given(
    st.dictionaries(st.sampled_from(["/a", "/a/b", "/a_b", "/time", "/label"]), TOPICS, min_size=2)
)
def test_the_skeleton_of_any_bag_works_with_extract_fit_and_clusters(cli, tmp_path_factory, topics):
    folder, random = tmp_path_factory.mktemp("bag"), np.random.default_rng(0)
    messages = [("/base", now, make("std_msgs/Float64", x)) for _, now, x in ticks(2)]
    for topic, own in topics.items():
        for n, now, _ in ticks(own["rate"], own["lasts"]):
            value = own["odd"] if n % 9 == 2 else random.normal(1 + (now - START) // 5 % 2, 0.3)
            stamp, frame = CLOCKS[own["clock"]](now), own["frames"][n % len(own["frames"])]
            messages.append((topic, now, own["maker"](value, stamp, frame, random)))
    bag = write_bag(folder / "bag", sorted(messages, key=lambda each: each[1]))
    skeleton, labels, model = folder / "s.yaml", folder / "labels.csv", folder / "m.yaml"
    labels.write_text("0,5,a\n5,10,b\n10,15,a\n15,20,b\n")
    for command in (
        ("inspect", bag, "--skeleton", skeleton),
        ("extract", skeleton, bag),
        ("fit", bag, "--from", skeleton, "--labels", labels, "-o", model),
        ("replay", model, bag),
        ("fit", bag, "--from", skeleton, "--clusters", 2, "-o", model),
        ("replay", model, bag),
    ):
        outcome = cli(*command)
        assert outcome.status == 0, f"{command[0]}: {outcome.err}\n{skeleton.read_text()}"
