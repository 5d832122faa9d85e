"""The figures that docs/learning.md gives. The plain ones are scikit-learn's."""

import json

import pytest
from pytest import approx
from support import DATA, needs_data

pytestmark = needs_data

ROOMS = [DATA / "room_occupancy/Occupancy_Estimation.csv", "--label", "Room_Occupancy_Count"]
ROOMS += ["--states", "empty=0", "occupied=1,2,3"]
WALL = [DATA / "wall_following/sensor_readings_24.data", "--label", "OUTPUT"]


def office(name):
    return [DATA / f"occupancy/{name}.txt", "--label", "Occupancy"]


def commands(part):
    return [*sorted(DATA.glob(f"text_commands/{part}/*.csv")), "--label", "scenario,intent"]


SPLITS = {
    "pirs": (
        [*ROOMS, "--rows", ":7090", "--sensors", "S6_PIR,S7_PIR"],
        [*ROOMS, "--rows", "7090:"],
    ),
    "rooms": ([*ROOMS, "--rows", ":7090"], [*ROOMS, "--rows", "7090:"]),
    "office": (office("datatraining"), office("datatest")),
    "office2": (office("datatraining"), office("datatest2")),
    "wall": ([*WALL, "--rows", ":3819"], [*WALL, "--rows", "3819:"]),
    "text": ([*commands("train"), "--sensors", "answer_from_anno"], commands("test")),
}


@pytest.fixture
def scores(cli, tmp_path):
    def scores(name, *options):
        (train, test), model = SPLITS[name], tmp_path / "model.yaml"
        assert cli("fit", *train, *options, "-o", model).status == 0
        return json.loads(cli("eval", model, *test, "--json").out)

    return scores


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("pirs", [], {"classify": "97.99 0.1397 58", "filter": "99.61 0.0187 6"}),
        ("office", [], {"classify": "97.75 0.424"}),
        ("office2", [], {"classify": "98.69 0.138"}),
        ("wall", [], {"classify": "52.35 2.386", "filter": "52.60 3.719"}),
        ("text", [], {"classify": "88.70 0.3342"}),
        ("text", ["--kind", "answer_from_anno=bernoulli"], {"classify": "87.83 0.4944"}),
    ],
)
def test_plain(scores, name, options, expected):
    report = scores(name, "--plain", *options)
    for mode, figures in expected.items():
        ours = 100 * report[mode]["accuracy"], report[mode]["log_loss"], report[mode]["flips"]
        for figure, own in zip(figures.split(), ours, strict=False):
            assert f"{own:.{len(figure.partition('.')[2])}f}" == figure


@pytest.mark.parametrize(
    ("name", "accuracy", "log_loss"),
    [
        ("wall", 0.97, 0.12),
        ("office", 0.96, 0.424 / 2),
        ("office2", 0.98, 0.138 / 2),
        ("text", 0.887, 0.3342),
        ("rooms", 0.93, 0.9385),
    ],
)
def test_the_default(scores, name, accuracy, log_loss):
    report = scores(name)
    assert report["classify"]["accuracy"] >= accuracy
    assert report["classify"]["log_loss"] <= log_loss
    assert report["filter"]["log_loss"] <= report["classify"]["log_loss"] + 1e-12


def test_the_default_keeps_the_filters_gain_with_two_motion_sensors(scores):
    report = scores("pirs")
    losses = [report[mode]["log_loss"] for mode in ("classify", "filter")]
    assert losses == approx([0.14, 0.02], abs=0.005)
