"""The default fit on public recordings. The plain figures are scikit-learn's."""

import json
import statistics

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import DATA, needs_data

from bayes_filter import evaluate, fit

pytest.importorskip("numba", reason="these fits take minutes without numba")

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


def test_the_default_on_text(scores):
    report = scores("text")["classify"]
    assert report["accuracy"] >= 0.917
    assert report["log_loss"] <= 0.29


@pytest.mark.parametrize(("options", "gain"), [([], 2), (["--no-history"], 3)])
def test_the_default_keeps_the_filters_gain_with_two_motion_sensors(scores, options, gain):
    report = scores("pirs", *options)
    assert report["filter"]["log_loss"] < report["classify"]["log_loss"] / gain


def fitted_to(group):
    """For each set of a group: the default model, and its training and test files."""
    sets = {}
    for folder in sorted(path for path in DATA.glob(f"{group}/*") if path.is_dir()):
        train, test = (sorted(folder.glob(f"{part}*.csv")) for part in ("train", "test"))
        sets[folder.name] = fit(train, "label"), train, test
    return sets


@pytest.fixture(scope="module")
def fitted():
    return fitted_to("labelled")


def mean_scores(sets, mode="filter"):
    """The mean accuracy, and the geometric mean of the log-loss."""
    reports = [evaluate(model, test, "label")[mode] for model, _, test in sets.values()]
    return (
        statistics.mean(each["accuracy"] for each in reports),
        statistics.geometric_mean(each["log_loss"] for each in reports),
    )


def test_the_mean_scores_on_the_labelled_sets(fitted):
    accuracy, log_loss = mean_scores(fitted)
    assert accuracy >= 0.87 and log_loss <= 0.185
    assert log_loss < mean_scores(fitted, "classify")[1] <= 0.19


def test_the_mean_scores_at_sensors_own_rates():
    accuracy, log_loss = mean_scores(fitted_to("raw_rate"))
    assert accuracy >= 0.875 and log_loss <= 0.30


def test_t_is_as_counted_and_every_column_keeps_its_place(fitted):
    for model, train, _ in fitted.values():
        tables = list(map(pd.read_csv, train))
        before, after = (pd.concat([t.label.shift(n) for t in tables]).to_numpy() for n in (1, 0))
        counts = pd.crosstab(before, after).loc[list(model.states), list(model.states)] + 1
        assert model.transition == approx(counts.div(counts.sum(axis=1), axis=0).to_numpy(), 1e-3)
        columns = [name for name, each in model.sensors.items() if not each.value]
        assert columns == list(tables[0].columns[1:-1])


def test_with_any_one_sensor_dead_the_filter_is_at_worst_about_as_good_as_the_prior(fitted):
    for name, (model, _, test) in fitted.items():
        tables = [pd.read_csv(path).drop(columns="time") for path in test]
        truth = [model.states.index(label) for table in tables for label in table.label]
        blind = -np.log(model.prior[truth]).mean()
        losses = [
            evaluate(model, [table.assign(**{dead: np.nan}) for table in tables], "label")
            for dead in tables[0].columns[:-1]
        ]
        worst = max(each["filter"]["log_loss"] for each in losses)
        assert worst < 1.1 * blind, name
