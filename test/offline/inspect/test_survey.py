"""What `inspect` finds in recordings made for it, and that its skeleton fits as it is."""

import math

import numpy as np
import pytest
import yaml
from pytest import approx
from support import BAGS, needs_data
from support.bag_writer import (
    backwards,
    cloud,
    detections,
    header,
    image,
    make,
    scan,
    temperature,
    write_bag,
    write_mcap,
)

pytest.importorskip("mcap")
pytest.importorskip("pandas", minversion="2")
import bayes_filter
from bayes_filter.offline.inspect import bags, inspect


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """20 s, in which a wall comes and goes ahead of a robot whose laser faces its back."""
    random, messages = np.random.default_rng(0), [("/tf_static", 100, backwards("laser"))]
    for tick in range(200):
        now, near = 100 + tick / 10, tick // 50 % 2
        ranges = np.full(36, 4.0)
        ranges[18], ranges[9] = 0.5 if near else 3 + random.random(), math.nan
        laser = scan(ranges, increment=math.tau / 36)
        laser.header = header(now, "laser")
        efforts, none = np.array([random.random(), 1.0]), np.zeros(0)
        joints = make("sensor_msgs/JointState", header(now), ["arm", "grip"], none, none, efforts)
        layout = make("std_msgs/MultiArrayLayout", [], 0)
        sonars = np.array([7, random.random()], np.float32)
        messages += [
            ("/scan", now, laser),
            ("/heat", now, temperature(20 + tick % 7 * 1.5, 5 + tick / 10)),
            ("/joints", now, joints),
            ("/sonars", now, make("std_msgs/Float32MultiArray", layout, sonars)),
            ("/people", now, detections(*[{"person": random.random()}] * near, seconds=now)),
            ("/ticks", now, make("std_msgs/Int32", tick)),
        ]
        if tick % 50 == 0:
            messages.append(("/way", now, make("std_msgs/String", ["free", "wall"][near])))
    return write_bag(tmp_path_factory.mktemp("drive") / "bag", messages)


def fields(topic):
    return {field.name: field for field in topic.fields}


def test_counts_rates_clocks_and_fields(drive):
    survey = inspect(drive)
    topics = {topic.name: topic for topic in survey.topics}
    assert (survey.start, survey.duration, survey.sample) == (100, approx(19.9), None)
    assert (topics["/heat"].count, topics["/heat"].rate) == (200, approx(10))
    clocks = [topics[name].clock for name in ("/scan", "/heat", "/way")]
    assert clocks == ["recorder", "other", "unstamped"]
    assert "95.0 s behind the recorder" in topics["/heat"].notes[0]
    assert "turned by 180°" in topics["/scan"].notes[0]

    assert fields(topics["/heat"])["temperature"].range == (20, 29)
    assert fields(topics["/way"])["data"].values == {"free": 2, "wall": 2}
    assert fields(topics["/scan"])["ranges, front"].range == (0.5, approx(4, abs=0.05))
    assert fields(topics["/people"])["count of detections"].values == {"0": 100, "1": 100}
    assert "counter" in fields(topics["/ticks"])["data"].unfit


def test_a_bags_skeleton_holds_what_varies_and_fits(drive, write):
    text = inspect(drive).skeleton()
    sensors = yaml.safe_load(text)["sensors"]
    assert list(sensors) == [
        "heat_temperature",
        "joints_effort_arm",
        "people_count_detections",
        "people_max_detections_results_hypothesis_score",
        "scan_front",
        "sonars_1",
        "way",
    ]
    assert sensors["heat_temperature"]["stamp"] == "arrival"
    assert sensors["scan_front"]["frame"] == "base_link" and "empty" not in sensors["scan_front"]
    model = bayes_filter.fit(drive, "/way", start=write("skeleton.yaml", text))
    assert "way" not in model.sensors  # It is the label.
    assert bayes_filter.evaluate(model, drive, "/way")["filter"]["accuracy"] > 0.95


def test_clouds_and_images_are_described_and_offer_what_is_ahead(tmp_path, write):
    messages = [("/tf_static", 1, backwards("lidar"))]
    for tick in range(80):
        now, near = 1 + tick / 10, tick // 20 % 2
        points = [[-0.5 if near else -3, 0, 1]] * (30 + tick % 3) + [[2, -1, 0]]
        depths = np.full((10, 20), (500 if near else 3000) + tick % 3, "u2")
        messages += [
            ("/points", now, cloud(points, "lidar", now)),
            ("/depth", now, image(depths, "16UC1", now)),
            ("/grey", now, image(np.full((2, 2), 51 + tick % 5, "u1"), "mono8", now)),
            ("/odd", now, image(np.zeros((2, 2), "u1"), "nv21", now)),
            ("/way", now, make("std_msgs/String", ["free", "wall"][near])),
        ]
    survey = inspect(bag := write_bag(tmp_path / "bag", messages))
    notes = {topic.name: " ".join(topic.notes) for topic in survey.topics}
    assert "points with x, y, z, in base_link: x from -2 to 3, y from" in notes["/points"]
    assert "10 rows by 20 columns of 16UC1: depth from 3 to 3" in notes["/depth"]
    assert "brightness from 0.2" in notes["/grey"] and "'nv21' is not read" in notes["/odd"]

    sensors = yaml.safe_load(text := survey.skeleton())["sensors"]
    assert list(sensors) == ["depth_ahead", "grey_mean_brightness", "points_count_ahead", "way"]
    assert sensors["depth_ahead"]["roi"] == {"rows": [4, 6], "columns": [8, 12]}
    assert sensors["points_count_ahead"]["frame"] == "base_link"
    model = bayes_filter.fit(bag, "/way", start=write("skeleton.yaml", text))
    assert bayes_filter.evaluate(model, bag, "/way")["filter"]["accuracy"] > 0.95


def test_a_large_bag_is_sampled_but_its_rare_topics_are_read_whole(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(bags, "SAMPLED_MESSAGES", 500)
    messages = [("/heat", n / 100, temperature(n % 3000 / 10)) for n in range(6000)]
    messages.insert(4321, ("/alarm", 43.21, make("std_msgs/Bool", True)))
    path = write_mcap(tmp_path / "a.mcap", messages, chunk_size=2000)
    survey = inspect(path)
    alarm, heat = survey.topics
    assert 300 < survey.sample < 700 and f"a sample of {survey.sample}" in cli("inspect", path).out
    assert (heat.count, heat.rate) == (6000, approx(100, rel=0.01))
    assert fields(heat)["temperature"].range == approx((0, 300), abs=30)
    assert fields(alarm)["data"].values == {"true": 1}


def test_a_topic_that_cannot_be_read_is_listed_with_the_reason(cli, tmp_path):
    schemas = {"/odd": ("tank/msg/Level", "unknown", "")}
    messages = [("/odd", 1, b"\0\1\0\0"), ("/say", 1, make("std_msgs/String", "\x1b[2J"))]
    path = write_mcap(tmp_path / "a.mcap", messages, schemas)
    outcome = cli("inspect", path, "--skeleton", tmp_path / "s.yaml")
    assert "no definition of tank/msg/Level" in outcome.out and "\x1b" not in outcome.out
    assert outcome.status == 2 and "no field varies" in outcome.err


def test_a_table(cli, write, tmp_path):
    rows = [
        f"{n * 500};{n};{n % 7},5 m;{'on' if n % 7 > 3 else 'off'};1;{n % 2 or ''}"
        for n in range(70)
    ]
    table = write("log.csv", "\n".join(["Time (ms);seq;Gap: left;pump;unit;spare", *rows, ""]))
    (found,) = inspect(table).topics
    assert (found.count, found.rate, found.clock) == (70, 2, "Time (ms)")
    assert fields(found)["Gap: left"].range == (0.5, 6.5)
    assert fields(found)["pump"].values == {"off": 40, "on": 30}
    assert fields(found)["spare"].count == 35

    skeleton = tmp_path / "skeleton.yaml"
    assert "off 57%, on 43%" in cli("inspect", table, "--skeleton", skeleton).out
    model = bayes_filter.fit(table, "pump", start=skeleton)
    assert list(model.sensors) == ["Gap: left"]
    assert "is an input" in cli("inspect", table, "--skeleton", table).err
    written = skeleton.read_text()
    assert "may hold your edits" in cli("inspect", table, "--skeleton", skeleton).err
    assert skeleton.read_text() == written


@needs_data
@pytest.mark.parametrize("name", ["neato_person_follower", "turtlebot3_gazebo", "webots_range"])
def test_a_real_bags_skeleton_reads_it(cli, tmp_path, name):
    outcome = cli("inspect", BAGS / name, "--skeleton", tmp_path / "skeleton.yaml")
    assert outcome.status == 0 and "another clock" not in outcome.out
    assert ("turned by 180°" in outcome.out) == (name == "neato_person_follower")
    fitted = cli("fit", BAGS / name, "--from", tmp_path / "skeleton.yaml", "--clusters", 2)
    assert fitted.status == 0, fitted.err
