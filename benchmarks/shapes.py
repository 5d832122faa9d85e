"""Inputs of other shapes and sizes, to show what is out of line. Times are per step."""

import time

import numpy as np

from bayes_filter import Model, Sensor, evaluate, fit
from bayes_filter.signals.fields import Source
from bayes_filter.tracking.periodic import PeriodicTracker
from benchmarks.sequences import FEATURES, time_one
from benchmarks.timing import (
    agree,
    compare,
    duration,
    in_hmmlearn,
    note,
    random_model,
    sampled,
    seconds,
)

STEPS = 200_000


def time_short():
    for steps in 10, 1000:
        for name, feature in FEATURES.items():
            time_one(feature, f"{name}, 8 states, {steps:,} steps", random_model(8), steps)


def time_transitions():
    """Beside hmmlearn in logs, since scaled arithmetic loses states where T has zeros."""
    for shape, steps in (
        ("sticky", 500_000),
        ("sticky", 50_000),
        ("left-to-right", 50_000),
        ("identity", 50_000),
    ):
        for states in 2, 8, 32:
            model = random_model(states, shape)
            data = sampled(model, steps)
            column = data["s0"][:, None]
            peer = in_hmmlearn(model, "scaling" if shape == "sticky" else "log")
            agree(model.smooth(data), peer.predict_proba(column), 1e-6)
            for ours, theirs in (model.smooth, peer.predict_proba), (model.viterbi, peer.predict):
                compare(
                    f"{ours.__name__}, {shape}, {states} states, {steps:,} steps",
                    seconds(lambda ours=ours, data=data: ours(data)) / len(column),
                    {"hmmlearn": seconds(lambda f=theirs, x=column: f(x)) / len(column)},
                )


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
            tracker = PeriodicTracker(model, lambda _: None)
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
    time_short()
    time_transitions()
    time_sensors()
    time_late_readings()
    time_learning()
