"""Inputs of other shapes and sizes, to show what is out of line. Times are per step."""

import time

import numpy as np

from bayes_filter import Model, Sensor, evaluate, fit
from bayes_filter.messages.source import Source
from bayes_filter.model.readings import Column, Readings
from bayes_filter.online.tracker import tracker_for
from benchmarks.timing import SHAPES, duration, note, random_model, sampled, seconds

STEPS = 200_000


def time_long_gap():
    """Two rows a day apart, with a period of 0.1 s."""
    symbols = {"s0": Column(np.array([0, 1]))}
    readings = Readings(2, symbols, spans=np.array([1, 864_000]))
    for shape in SHAPES:
        for feature in "filter", "viterbi":
            model = random_model(1000, shape)
            started = time.perf_counter()
            getattr(model, feature)(readings)
            taken = duration(time.perf_counter() - started)
            note(f"{feature}, a day's gap, 1,000 states, {shape}", taken)


def time_sensors():
    for count in 1, 50:
        model = random_model(8, sensors=count)
        whole = sampled(model, STEPS)
        missing = np.random.default_rng(0).random((count, STEPS)) < 0.5
        half = {n: np.where(gone, np.nan, whole[n]) for n, gone in zip(whole, missing, strict=True)}
        for data, how in (whole, ""), (half, ", half missing"):
            taken = seconds(lambda model=model, data=data: model.filter(data))
            note(f"filter, 8 states, {count} sensors{how}", duration(taken / STEPS))


def time_late_readings():
    base = random_model(8)
    sensor = Sensor(base.sensors["s0"].kind, source=Source("s0"))
    model = Model(8, {"s0": sensor}, transition=base.transition, period=0.01)
    for late in 0, 1, 10, 100:

        def track(late=late):
            tracker = tracker_for(model, lambda _: None)
            for now in range(10**10, 2 * 10**10, 10**7):
                tracker.tick(now)
                tracker.receive("s0", now - late * 10**7, now, [("s0", 3)])

        note(f"live step, every reading {late} steps late", duration(seconds(track) / 1000))


def time_learning():
    for rows in 10_000, 100_000, 400_000:
        random = np.random.default_rng(0)
        labels, common = random.integers(4, size=rows // 20).repeat(20), random.normal(size=rows)
        data = {"label": labels} | {
            f"s{n}": abs(random.normal(size=rows) + common + 0.3 * ((labels + n) % 4)) ** 1.5
            for n in range(24)
        }
        started = time.perf_counter()
        model = fit(data, "label")
        fitted = time.perf_counter()
        evaluate(model, data, "label")
        note(f"fit, {rows:,} rows, 24 sensors, in all", duration(fitted - started))
        note("  eval", duration(time.perf_counter() - fitted))


def run():
    time_long_gap()
    time_sensors()
    time_late_readings()
    time_learning()
