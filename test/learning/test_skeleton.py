"""`fit` learns from no clock or counter, and takes no numbers for text."""

import numpy as np
import pytest

import bayes_filter

ROWS = np.arange(300)
RANDOM = np.random.default_rng(0)
FLOOR = np.where(ROWS < 150, "wood", "tile")
SHAKE = RANDOM.normal(ROWS < 150, 0.5).round(3)
CLOCKS = {
    "%time": 17 * 10**17 + ROWS * 10**8 + RANDOM.integers(0, 10**6, 300),
    "millis": ROWS * 20 + RANDOM.integers(0, 15, 300),
    "sec": 1_700_000_000 + ROWS // 100,
    "nanosec": RANDOM.integers(0, 10**9, 300),
    "hour": (22 + ROWS // 60) % 24,
    "field.header.seq": np.delete(np.arange(302), [7, 90]),
    "wraps": ROWS % 64,
    "restarts": ROWS % 110 * 0.05,
    "remaining": 300 - ROWS,
    "odometer": RANDOM.integers(0, 9, 300).cumsum(),
    "written": [f"Mar {1 + row // 24}, 2025 {row % 24}:00" for row in ROWS],
    "image": [f"frame_{row:04}.png" for row in ROWS],
    "with a gap": ["ovf" if row == 9 else str(row) for row in ROWS],
}
SENSORS = {
    "battery": (12.6 - ROWS / 300 + RANDOM.normal(0, 0.01, 300)).round(2),
    "T": (20 + ROWS / 30 + RANDOM.normal(0, 0.1, 300)).round(1),
    "cycle_time": RANDOM.uniform(1, 2, 300),
    "phase": ROWS % 4,
    "count": RANDOM.integers(0, 4, 300),
}


def fitted(name, values):
    said, data = [], {name: values, "shake": SHAKE, "floor": FLOOR}
    return bayes_filter.fit(data, "floor", plain=True, report=said.append), "\n".join(said)


@pytest.mark.parametrize("name", CLOCKS)
def test_clocks_and_counters_are_left_out(name):
    model, said = fitted(name, CLOCKS[name])
    assert list(model.sensors) == ["shake"] and f"left out {name}" in said


@pytest.mark.parametrize("name", SENSORS)
def test_sensors_that_drift_or_cycle_are_kept(name):
    assert list(fitted(name, SENSORS[name])[0].sensors) == [name, "shake"]


@pytest.mark.parametrize("form", ["[{}]", "d={}", "Distance: {} cm"])
def test_numbers_within_text_are_not_fitted_as_text(form):
    model, said = fitted("wrapped", [form.format(value) for value in SHAKE])
    assert list(model.sensors) == ["shake"] and "numbers within text" in said


def test_the_time_places_the_rows_though_it_is_no_sensor(cli, write):
    rows = "".join(f"{100 * row},{SHAKE[row]},{FLOOR[row]}\n" for row in ROWS)
    data = write("data.csv", "millis,shake,floor\n" + rows)
    said = cli("fit", data, "--label", "floor", "--period", 1, "--plain").err
    assert "30 labelled steps" in said and "left out millis" in said


@pytest.mark.parametrize("unit", ["", " m/s²", "%"])
def test_numbers_among_many_faults_are_still_numbers(cli, write, unit):
    def fit(fault, unit):
        cells = (f"{SHAKE[row]}{unit}" if row % 3 else fault for row in ROWS)
        rows = "".join(f"{cell},{floor}\n" for cell, floor in zip(cells, FLOOR, strict=True))
        return cli("fit", write("data.csv", "shake,floor\n" + rows), "--label", "floor", "--plain")

    outcome = fit("ovf", unit)
    assert outcome.out == fit("", "").out and "gaussian" in outcome.out
    assert "100 readings set aside" in outcome.err


def test_true_and_false_stay_so_beside_an_empty_cell(cli, write):
    data = write("data.csv", "seen,floor\nTRUE,a\n,a\nFALSE,b\nNA,b\n")
    assert "values: [false, true]" in cli("fit", data, "--label", "floor", "--plain").out
