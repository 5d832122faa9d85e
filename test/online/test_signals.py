"""Signals and values in the live tracker."""

import random

import numpy as np
import pytest
from pytest import approx
from support import CONFIG
from support.tracking import Run, ns, replayed

import bayes_filter
from bayes_filter.offline.replay import replay
from bayes_filter.online.contributions import explain

pytestmark = pytest.mark.filterwarnings("ignore::bayes_filter.SetAsideWarning")

TOPICS = ["x", "y", "z"]
TABLE = "likelihood: [[0.7, 0.3], [0.4, 0.6]]"
VALUES = [
    "x - y",
    "sqrt(x - 1) + z",
    "mean(last(x, 5))",
    "std(last(y, 7))",
    "5 * slope(last(x + z, 4))",
    "median(last(z, 6))",
    "count(last(y > 1, 3))",
    "y - last(y, 2)[0]",
    "max(last(mean(last(y, 2)), 3)) / x",
    "count(last(x, 4) > z)",
]


def random_model(draw):
    """Two signals, a sensor that values use too, and four values. Many results fall on an edge."""
    stepping = draw.choice(["period: 0.25", "period: 1", "trigger: x", "trigger: z"])
    text = f"states: [a, b]\ntransition: [[0.9, 0.1], [0.2, 0.8]]\n{stepping}\nsignals:\n"
    for topic in "x", "y":
        keys = {"topic": topic, "per_step": draw.choice(["latest", "hold", "hold", "mean", "max"])}
        if topic == "x" or draw.random() < 0.7:
            keys["timeout"] = draw.choice([0.7, 1.6, 4.1])
        if topic == "y" and draw.random() < 0.5:
            keys["empty"] = 0
        text += f"  {topic}: {keys}\n"
    gathering = f"per_step: {draw.choice(['all', 'hold'])}, weight: {draw.choice([0, 1])}"
    text += f"sensors:\n  z: {{topic: z, {gathering}, bins: [1], {TABLE}}}\n"
    for number, value in enumerate(draw.sample(VALUES, 4)):
        gaussian = "gaussian: [{mean: 0, std: 2}, {mean: 1, std: 2}]"
        kind = draw.choice([f"bins: [1], {TABLE}", f"bins: [0], {TABLE}", gaussian])
        text += f"  v{number}: {{value: '{value}', {kind}}}\n"
    return text + "decisions:\n  d: {states: a, enter: 0.71, exit: 0.43, when_stale: true}\n"


def random_messages(draw):
    """(topic, stamp, value), with gaps. Every topic is heard at the start and at the end."""
    messages, time = [], 100.0
    for number in range(200):
        time += draw.choice([0.013, 0.051, 0.11, 0.27, 0.02 + 5 * (draw.random() < 0.1)])
        topic = draw.choice(TOPICS) if 3 <= number < 197 else TOPICS[number % 3]
        messages.append((topic, time, draw.choice([0, 1, 1, 2, 3, 0.1, np.inf])))
    return messages


def deliver(model, arrivals):
    """`arrivals` are (seconds, message) in order. Gives the run once the last step has ended."""
    run = Run(model)
    for now, message in arrivals:
        while model.period and (due := run.tracker.next_tick()) <= ns(now):
            run.tracker.tick(due)
        run.send(*message, now=now)
    while model.period and run.tracker.edge <= ns(now):
        run.tracker.tick(run.tracker.next_tick())
    return run


@pytest.mark.parametrize("seed", range(40))
def test_the_tracker_and_replay_agree_on_every_belief_and_decision(model_of, seed):
    draw = random.Random(seed)
    model, messages = model_of(random_model(draw)), random_messages(draw)
    run = deliver(model, [(message[1], message) for message in messages])
    readings = replayed(model, messages)
    result = replay(model, readings)
    beliefs, answers = result.beliefs, result.decisions
    said = [run.said[end] for end in readings.where_shown(readings.ends).tolist()]
    assert np.array([belief for belief, _ in said]) == approx(beliefs, abs=1e-12, rel=0)
    assert [answer for _, (answer,) in said] == answers["d"].tolist()


@pytest.mark.parametrize("seed", range(40))
def test_late_and_shuffled_messages_correct_their_windows(model_of, seed):
    draw = random.Random(seed)
    model, messages = model_of(random_model(draw)), random_messages(draw)
    run = deliver(model, sorted((each[1] + draw.uniform(0, 1.2), each) for each in messages))
    assert not any(counts.late or counts.early for counts in run.tracker.health.topics.values())
    run.tracker.history.catch_up()
    beliefs = {step.end: step.belief.probabilities for step in run.tracker.history.steps}
    readings = replayed(model, messages)
    live = [beliefs[end] for end in readings.where_shown(readings.ends).tolist()]
    assert np.array(live) == approx(model.filter(readings), abs=1e-12, rel=0)


WINDOW = """
states: [a, b]
period: 1
transition: identity
signals:
  x: {topic: x}
sensors:
  v: {value: "sum(last(x, 3))", bins: [1.5], likelihood: [[0.2, 0.8], [0.8, 0.2]]}
"""


@pytest.mark.parametrize(
    ("change", "belief"),
    [
        (("0.8]", "0.8]"), 0.5),  # a sum of 1 and then of 2, which cancel
        (("x, 3", "x, 4"), 1 / 17),
        (("topic: x", "topic: x, per_step: max"), 1 / 17),
        (None, 0.2),
    ],
)
def test_a_window_outlasts_only_a_swap_that_keeps_its_meaning(model_of, change, belief):
    run = Run(model_of(WINDOW))
    run.send("x", 100.5, 1, now=100.5)
    assert run.tick(101) == approx(0.2)
    if change:
        old, run = run, Run(model_of(WINDOW.replace(*change)))
        run.tracker.take_over(old.tracker, same_states=True)
    else:
        run.tracker.reset()
    run.send("x", 101.5, 1, now=101.5)
    assert run.tick(102) == approx(belief)


def test_a_result_that_is_no_number_is_counted_once(model_of):
    run = Run(model_of(WINDOW.replace("sum(last(x, 3))", "sqrt(x)")))
    run.send("x", 100.5, -1, now=100.5)
    assert run.tick(101) == 0.5
    run.send("x", 100.2, 4, now=101.1)
    assert run.tick(102) == 0.5
    assert run.tracker.health.aside["v"] == 1 and "not a number" in run.logged[0]


@pytest.mark.parametrize("rate", [4, 50])
@pytest.mark.parametrize("asked", [(0.2, 0), (0, 0.5)])
def test_the_stuck_example(rate, asked):
    run = Run(bayes_filter.load(CONFIG / "stuck.yaml"))

    def drive(seconds, told, moves):
        """Each answer meanwhile."""
        answers = []
        for _ in range(round(seconds * rate)):
            now = run.tracker.now + ns(1 / rate)
            if told:
                command = list(zip(["asked_speed", "asked_turn"], asked, strict=True))
                run.tracker.receive("cmd_vel", 0, now, command)
            run.tracker.receive("odom", now, now, [("speed", asked[0] * moves)])
            run.tracker.receive("imu", now, now, [("turn", asked[1] * moves)])
            run.tracker.tick(now)
            answers += run.answers
        return answers

    assert not drive(2, told=False, moves=0)[-1]
    assert not any(drive(0.5, told=True, moves=0) + drive(3, told=True, moves=1))
    assert drive(2, told=True, moves=0)[-1] and all(drive(5, told=True, moves=0))
    assert not drive(3, told=False, moves=0)[-1]
    run.tick(run.tracker.now / 1e9 + 1.5)
    assert run.answers == [True]


def test_impossible_readings_are_found_among_sensors_that_are_scored_together(model_of):
    alike = "".join(f"  w{n}: {{value: x + {n}, bins: [99], {TABLE}}}\n" for n in range(4))
    never = "  never: {value: x > 0, values: [0, 1], likelihood: [[1, 0], [1, 0]]}\n"
    run = Run(model_of(WINDOW + alike + never))
    run.send("x", 100.5, 1, now=100.5)
    odds = 0.2 / 0.8 * (0.7 / 0.4) ** 4
    assert run.tick(101) == approx(odds / (1 + odds))
    assert run.tracker.health.aside == {"never": 1}
    supports = {part.name: part.support for part in explain(run.tracker.history)}
    assert supports == approx({"v": -2} | {f"w{n}": np.log2(0.7 / 0.4) for n in range(4)})


def test_a_classifier_judges_each_step_alone(model_of):
    plain = f"  w: {{value: 2 * x, bins: [1], {TABLE}}}\n"
    run = Run(model_of(WINDOW.replace("transition: identity", "prior: [0.2, 0.8]") + plain))
    for step, x in enumerate([0, 0, 1]):
        run.send("x", 100.5 + step, x, now=100.5 + step)
        run.tick(101 + step)
    assert run.estimates[-3:] == approx([14 / 46, 14 / 46, 6 / 54])
    (part,) = explain(run.tracker.history)
    assert (part.name, part.support) == ("w", approx(1))
