"""Decisions fail safe, and are the same live and in replay."""

import random

import numpy as np
import pytest
from pytest import approx
from support import CONFIG
from support.tracking import Run, deliver, ns, replayed

import bayes_filter
from bayes_filter.inference.belief import Belief
from bayes_filter.offline.replay import replay
from bayes_filter.online.health import ERROR

TOPICS = ["s0", "s1", "s2"]
IMPOSSIBLE, UNKNOWN = 2, 7  # symbols: one that no state gives, and one that is not listed
DECISIONS = """
decisions:
  safe: {states: a, enter: 0.7, exit: 0.45, when_stale: true}
  go: {states: b, enter: 0.6, exit: 0.5, when_stale: false, follow_silence: FOLLOW}
  plain: {states: a, enter: 0.62, exit: 0.41, follow_silence: FOLLOW}
  latch: {states: a, enter: 0.93, exit: 0, when_stale: true}
"""


def random_model(draw, *, resting=True):
    """Three sensors of the symbols 0, 1 and 2, of which at least the first has a timeout."""
    rows = draw.choice(
        ["[[0.9, 0.1], [0.3, 0.7]]", "[[0.1, 0.9], [0.8, 0.2]]", "[[1, 0], [0.1, 0.9]]"]
    )
    stepping = draw.choice(["period: 0.25", "period: 1", "trigger: s0", "trigger: s1"])
    text = f"states: [a, b]\ntransition: {rows}\n{stepping}\nsensors:\n"
    for topic in TOPICS:
        keys = {
            "topic": topic,
            "field": "temperature",
            "values": [0, 1, 2],
            "likelihood": draw.choice(
                [[[0.83, 0.17, 0], [0.11, 0.89, 0]], [[0.6, 0.4, 0], [0, 1, 0]]]
            ),
            "per_step": draw.choice(["all", "all", "latest", "hold", "hold", "max"]),
            "weight": draw.choice([1, 1, 1, 0.5, 0]),
        }
        if topic == "s0" or draw.random() < 0.5:
            keys["timeout"] = draw.choice([0.7, 1.6, 4.1])
        if resting and topic != "s0" and draw.random() < 0.3:
            keys["empty"] = 1
        text += f"  {topic}: {keys}\n"
    if draw.random() < 0.3:  # with no number where s0 reads 0
        text += "  v: {value: 0 / s0, bins: [1], likelihood: [[0.4, 0.6], [0.6, 0.4]]}\n"
    return text + DECISIONS.replace("FOLLOW", draw.choice(["true", "false"]))


def random_recording(draw):
    """(topic, received, stamp, value), with gaps and frozen drivers."""
    messages, last, time = [], {}, 100.0
    for number in range(150):
        time += draw.choice([0.013, 0.051, 0.11, 0.11, 0.27, 0.02 + 5 * (draw.random() < 0.15)])
        topic = TOPICS[number % 3] if number < 9 else draw.choice(TOPICS)
        if number > 9 and draw.random() < 0.15:
            messages.append((topic, time, *last[topic]))
            continue
        last[topic] = time, draw.choice([0, 0, 0, 1, 1, 1, 1, IMPOSSIBLE, UNKNOWN])
        messages.append((topic, time, *last[topic]))
    ending = [(TOPICS[n % 3], time + n / 10) for n in range(1, 7)]
    return messages + [(topic, at, at, 1) for topic, at in ending]


@pytest.mark.filterwarnings("ignore::bayes_filter.SetAsideWarning")
@pytest.mark.filterwarnings("ignore:.*cannot reach")
@pytest.mark.parametrize("seed", range(60))
def test_the_tracker_and_a_bags_replay_agree_on_every_belief_and_decision(model_of, tmp_path, seed):
    from support.bag_writer import temperature, write_bag

    from bayes_filter import recordings

    draw = random.Random(seed)
    model, messages = model_of(random_model(draw)), random_recording(draw)
    run = Run(model)
    deliver(run, messages)

    bag = [(f"/{topic}", at, temperature(value, stamp)) for topic, at, stamp, value in messages]
    (readings,) = recordings.read(write_bag(tmp_path / "bag", bag), model.inputs)
    result = replay(model, readings)
    beliefs, answers = result.beliefs, result.decisions
    ends = readings.where_shown(readings.ends).tolist()
    assert len(ends) > 10 and (model.period or ends == list(run.said))
    assert np.array([run.said[end][0] for end in ends]) == approx(beliefs, abs=1e-12, rel=0)
    assert [run.said[end][1] for end in ends] == np.transpose(list(answers.values())).tolist()


def test_a_safe_decision_is_false_only_while_every_timed_sensor_is_fresh(model_of):
    times_false = 0
    for seed in range(150):
        draw = random.Random(seed)
        texts = [random_model(draw, resting=False) for _ in range(2)]
        models, now, lag = [model_of(text) for text in texts], 100.0, 0.0
        run = Run(models[0], simulated=draw.random() < 0.5)
        sent, good = {}, {}  # each topic's last message; when its last that could count was made
        for _ in range(400):
            now += draw.choice([0.01, 0.02, 0.05])
            if (chance := draw.random()) < 0.94:
                topic, value = draw.choice(TOPICS), draw.choice([1] * 9 + [0, IMPOSSIBLE, UNKNOWN])
                if topic not in sent or draw.random() < 0.9:
                    own_lag = lag * (topic in good)  # a first message cannot show its lag
                    sent[topic] = now - own_lag, value
                    unscored = any(not each.sensors[topic].weight for each in models)
                    if value in (0, 1) or (value == IMPOSSIBLE and unscored):
                        good[topic] = max(now - own_lag, good.get(topic, 0))
                run.send(topic, *sent[topic], now=now)
            elif chance < 0.95:
                run.tracker.reset()
            elif chance < 0.955:
                old, run = run, Run(draw.choice(models))
                run.tracker.take_over(old.tracker, same_states=True)
            elif chance < 0.96:
                run.tracker.resume(ns(now))
            elif chance < 0.965:
                run.tracker.set_belief(Belief(np.array([0.0, 1.0])))
            elif chance < 0.97:
                now, good, lag = now - draw.choice([-0.2, 0.5, 20]) if now > 50 else now, {}, 0.0
                run.tracker.clock_jumped()
            elif chance < 0.98:
                now += draw.choice([1, 5, 20])
            elif len(good) == 3:
                lag = draw.choice([0, 0, 0, 1.2])
            run.tick(now)
            if not run.answers[0]:
                times_false += 1
                for name, sensor in run.tracker.model.sensors.items():
                    if sensor.timeout:  # with a thousandth for clocks that drift
                        assert now - good[name] <= sensor.timeout + now / 1000, (seed, name)
    assert times_false > 5000


@pytest.fixture
def obstacle():
    """The shipped example, having seen a clear way for half a second."""
    run = Run(bayes_filter.load(CONFIG / "obstacle.yaml"))
    for step in range(6):
        assert step > 0 or stops(run)
        scan(run, 100 + step / 10, 3.0)
    assert not stops(run)
    return run


def scan(run, stamp, metres, now=None):
    run.tracker.receive("scan", ns(stamp), ns(now or stamp), [("laser", metres)])


def stops(run):
    return run.answers[0]


def test_a_frozen_driver_goes_stale_and_adds_no_evidence(obstacle):
    belief = obstacle.belief
    for step in range(1, 15):
        scan(obstacle, 100.5, 3.0, now=100.5 + step / 10)
        assert stops(obstacle) == (step > 10)
    status = obstacle.status("laser")
    assert (obstacle.belief, len(obstacle.estimates)) == (belief, 6)
    assert (status.level, status.values["repeats"]) == (ERROR, "14")


def test_scans_that_fall_behind_are_stale_though_they_keep_coming(obstacle):
    for step in range(1, 40):
        scan(obstacle, 100.5 + step / 20, 3.0, now=100.5 + step / 10)
        assert stops(obstacle) == (step > 20)
    assert "behind" in obstacle.status("laser").message


def test_an_old_bag_plays_and_a_slow_clock_never_ages_it(obstacle):
    run = Run(obstacle.tracker.model, start=1e9, simulated=False)
    for step in range(40_000):  # its clock loses 100 parts in a million, 2 s in all
        scan(run, 5 + step / 2 * 0.9999, 3.0, now=1e9 + step / 2)
    assert not any(answers[0] for _, answers in list(run.said.values())[1:])


@pytest.mark.parametrize("ahead", [3, 30, 3000])
def test_a_stamp_from_the_future_is_taken_out_again(obstacle, ahead):
    clean = Run(obstacle.tracker.model)
    for step in range(6):
        scan(clean, 100 + step / 10, 3.0)
    for step in range(6, 20):
        if step == 12:
            scan(obstacle, 101.15 + ahead, 0.3, now=101.15)
        for run in obstacle, clean:
            scan(run, 100 + step / 10, 0.3)
        assert (obstacle.belief, stops(obstacle)) == (approx(clean.belief), stops(clean))
    assert stops(obstacle) and obstacle.status("laser").values["early"] == "1"


def test_after_a_reset_a_reading_that_settles_nothing_leaves_the_safe_answer(model_of):
    text = (CONFIG / "obstacle.yaml").read_text().replace("enter: 0.8", "enter: 0.99")
    run = Run(model_of(text))
    for step in range(10):
        if step % 2:
            run.tracker.reset()
        scan(run, 100 + step / 10, 0.3)
        assert stops(run) and run.belief < 0.99 and not run.stale


def test_a_timeout_shorter_than_the_period_does_not_flap(model_of):
    run = Run(model_of((CONFIG / "obstacle.yaml").read_text() + "period: 5"))
    for step in range(200):
        scan(run, 100 + step / 10, 3.0)
        run.tick(100 + step / 10)
        assert stops(run) == (step < 50)
    run.tick(120.95)
    assert stops(run)


def test_readings_that_wait_for_a_dead_trigger_refresh_nothing(model_of):
    run = Run(
        model_of("""
        states: [a, b]
        transition: identity
        trigger: lead
        sensors:
          lead: {topic: lead, bins: [1], likelihood: [[0.9, 0.1], [0.1, 0.9]]}
          other: {topic: other, bins: [1], likelihood: [[0.9, 0.1], [0.1, 0.9]], timeout: 1}
        decisions: {stop: {states: a, enter: 0.8, exit: 0.2, when_stale: true}}
    """)
    )
    run.send("other", 100, 2)
    run.send("lead", 100, 2)
    for step in range(1, 30):
        run.send("other", 100 + step / 10, 0, now=100 + step / 10)
        assert stops(run) == (step > 10)


@pytest.mark.parametrize("keys", ["timeout: 5", "topic: spare, weight: 0, timeout: 5"])
def test_any_sensor_with_a_timeout_must_be_heard(model_of, keys):
    text = (CONFIG / "obstacle.yaml").read_text()
    spare = f"trigger: laser\nsensors:\n  spare: {{bins: [], likelihood: [[1], [1]], {keys}}}\n"
    model = model_of(text.replace("sensors:\n", spare).replace("topic: scan", "topic: laser"))
    messages = [("laser", 100 + step / 10, 3.0) for step in range(5)]
    if "topic" in keys:
        messages.insert(3, ("spare", 100.25, 1.0))
    run = Run(model)
    for message in messages:
        run.send(*message, now=message[1])
    expected = [True] * 3 + ["topic" not in keys] * 2
    assert [answers[0] for _, answers in run.said.values()] == expected
    assert replay(model, replayed(model, messages)).decisions["stop"].tolist() == expected


def test_a_threshold_crossed_inside_a_gap_counts(model_of):
    model = model_of("""
        states: [a, b]
        period: 1
        transition: [[0.5, 0.5], [0.5, 0.5]]
        sensors: {s: {topic: s, bins: [1], likelihood: [[0.1, 0.9], [0.3, 0.7]]}}
        decisions: {e: {states: a, enter: 0.5, exit: 0.2, follow_silence: true}}
    """)
    messages = [("s", 100.5, 0), ("s", 110.5, 0)]  # each leaves a at 0.25; between them it is 0.5
    assert replay(model, replayed(model, messages)).decisions["e"].tolist() == [False, True]


@pytest.mark.parametrize("stepping", ["", "period: 1"])
def test_no_late_reading_opens_a_latch(model_of, stepping):
    text = """
states: [a, b]
transition: identity
sensors: {s: {topic: s, values: [1, 0], likelihood: [[0.9, 0.1], [0.1, 0.9]]}}
decisions:
  latch: {states: a, enter: 0.8, exit: 0}
  plain: {states: a, enter: 0.8, exit: 0.2}
"""
    run = Run(model_of(text + stepping))
    run.send("s", 100.9, 1, now=100.9)
    run.tick(101)
    assert run.answers == [True, True]
    for stamp in 100.5, 99.9:
        run.send("s", stamp, 0)
        assert run.answers == [True, False]
    run.tracker.reset()
    assert run.answers == [False, False]


def test_a_long_dead_trigger_does_not_slow_the_answers(model_of, monkeypatch):
    sensor = "bins: [1], likelihood: [[0.9, 0.1], [0.1, 0.9]], timeout: 1"
    run = Run(
        model_of(f"""
        states: [a, b]
        transition: identity
        trigger: lead
        sensors: {{lead: {{topic: lead, {sensor}}}, other: {{topic: other, {sensor}}}}}
    """)
    )
    run.send("other", 100, 2)
    run.send("lead", 100, 2)
    for step in range(1, 5000):
        run.send("other", 100 + step / 10, 2, now=100 + step / 10)
    history, sizes = run.tracker.history, []
    work_out = history.work_out
    monkeypatch.setattr(
        history, "work_out", lambda a, b: sizes.append(len(b.measurements)) or work_out(a, b)
    )
    assert run.stale == ["lead"] and max(sizes) < 50


@pytest.mark.parametrize("stepping", ["", "period: 0.1"])
def test_a_value_that_is_always_set_aside_goes_stale_though_its_signal_is_fresh(model_of, stepping):
    text = """
states: [a, b]
transition: identity
signals: {x: {topic: x, timeout: 0.95}}
sensors: {root: {value: sqrt(x), bins: [1], likelihood: [[0.9, 0.1], [0.1, 0.9]]}}
decisions: {stop: {states: a, enter: 0.8, exit: 0.2, when_stale: true}}
"""
    model = model_of(text + stepping)
    run = Run(model)
    messages = [("x", 100 + n / 10, -1 if 5 <= n < 35 else 4) for n in range(40)]
    for number, message in enumerate(messages):
        run.send(*message, now=message[1])
        run.tick(message[1] + 0.1)
        assert (run.status("root", uptime=number).level == ERROR) == (24 <= number < 35)
    expected = [False] * 14 + [True] * 21 + [False] * 5
    assert [answers[0] for _, answers in run.said.values()] == expected
    with pytest.warns(bayes_filter.SetAsideWarning):
        assert replay(model, replayed(model, messages)).decisions["stop"].tolist() == expected
