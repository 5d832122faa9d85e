"""Each change of a decision has a reason, which is the same in the node and in `replay`."""

import math
import random

import numpy as np
import pytest
from support.tracking import Run, deliver, ns, replayed

from bayes_filter.inference.belief import Belief
from bayes_filter.model import decisions
from bayes_filter.offline.decisions import Decisions, Staleness

NEAR, FAR = 0.3, 3.0
MODEL = """
states: [blocked, clear]
transition: [[0.95, 0.05], [0.05, 0.95]]
decisions: {stop: {states: blocked, enter: 0.8, exit: 0.2, when_stale: true}}
sensors:
  sonar: {topic: sonar, bins: [1], likelihood: [[0.8, 0.2], [0.1, 0.9]], timeout: 1}
"""
LASER = "  laser: {topic: laser, bins: [1], likelihood: [[0.96, 0.04], [0.06, 0.94]], timeout: 2}\n"


def decided(model, messages, latched=()):
    readings = model.screened(model.readings(replayed(model, messages))).showing_all()
    return Decisions(model, readings, model.filter(readings), latched)


def live(model, messages):
    """The node's changes, bar each decision's first answer, which comes before any step."""
    run = Run(model)
    deliver(run, [(topic, stamp, stamp, value) for topic, stamp, value in messages])
    return run.changes[len(model.decisions) :]


def test_a_dropout_between_two_steps_and_an_obstacle(model_of):
    model = model_of(MODEL)
    messages = [("sonar", at, FAR) for at in (100, 100.5, 103)]
    messages += [("sonar", at, NEAR) for at in (103.5, 104, 104.5)]
    expected = [
        (ns(100), "stop", False, f"sonar +{math.log2(0.9 / 0.2):.1f} bits"),
        (ns(101.5) + 1, "stop", True, "stale: sonar"),
        (ns(103), "stop", False, "fresh again"),
        (ns(104), "stop", True, "sonar +3.0 bits"),
    ]
    assert live(model, messages) == expected == decided(model, messages).changes()
    assert Staleness(model, replayed(model, messages)).spans() == [
        (ns(101.5) + 1, ns(103), "sonar")
    ]


def test_the_sensors_that_pushed_are_named_strongest_first(model_of):
    model = model_of(MODEL + LASER + "period: 1")
    steps = [(FAR, FAR), (NEAR, NEAR), (NEAR, NEAR), *[(NEAR, FAR)] * 5]
    messages = [
        (topic, 100.5 + step, value)
        for step, values in enumerate(steps)
        for topic, value in zip(["sonar", "laser"], values, strict=True)
    ]
    assert live(model, messages) == decided(model, messages).changes()
    assert [change.reason for change in live(model, messages)] == [
        "laser +4.6 bits, sonar +2.2 bits",
        "laser +4.0 bits, sonar +3.0 bits",
        "laser +4.6 bits",
    ]


@pytest.mark.parametrize("stepping", ["period: 0.5", "trigger: laser"])
def test_a_dropout_is_seen_though_the_next_step_combines_its_readings(model_of, stepping):
    model = model_of(MODEL.replace("timeout: 1", "timeout: 1, per_step: min") + LASER + stepping)
    times = [100, 100.2, 101.3, 101.4]
    messages = sorted(
        [("sonar", at, FAR) for at in times] + [("laser", 100.3, FAR), ("laser", 101.45, FAR)],
        key=lambda each: each[1],
    )
    dropout = (ns(101.2) + 1, "stop", True, "stale: sonar")
    assert live(model, messages)[1] == dropout == decided(model, messages).changes()[1]


def test_bits_are_what_the_odds_of_several_states_really_gain(model_of):
    model = model_of("""
        states: 4
        prior: [0.1, 0.2, 0.3, 0.4]
        sensors: {s: {values: 2, likelihood: [[0.9, 0.1], [0.6, 0.4], [0.3, 0.7], [0.05, 0.95]]}}
        decisions: {d: {states: [0, 2], enter: 0.5, exit: 0.5}}
    """)
    after = model.classify({"s": [0]})[0][[0, 2]].sum()
    logs = np.log([0.9, 0.6, 0.3, 0.05])
    bits = decisions.support(model.decisions["d"], model.prior, logs)
    assert bits == pytest.approx(math.log2(after / (1 - after) / (0.4 / 0.6)))


def test_the_reasons_that_no_reading_gives(model_of):
    run = Run(model_of(MODEL.replace("true}", "true, follow_silence: true}") + "period: 0.1"))
    run.tracker.restore(Belief(np.array([0.0, 1.0])), ns(100))
    run.send("sonar", 100, FAR)
    run.tick(100.1)
    run.tracker.set_belief(Belief(np.array([1.0, 0.0])))
    assert run.changes[-1][2:] == (True, "set_belief")

    drifting = MODEL.replace("enter: 0.8", "enter: 0.3").replace("when_stale", "follow_silence")
    messages = [("sonar", 100, FAR), *(("sonar", 100 + n / 10, None) for n in range(1, 20))]
    changes = decided(model_of(drifting), messages).changes()
    assert changes[-1].reason == "transition" and changes[-1:] == live(model_of(drifting), messages)

    doubtful = model_of(MODEL.replace("enter: 0.8", "enter: 0.95"))
    assert decided(doubtful, [("sonar", 100, NEAR)]).changes()[0].reason == "undecided"
    latch = model_of(MODEL.replace("exit: 0.2", "exit: 0"))
    assert decided(latch, messages, {"stop"}).changes() == [(ns(100), "stop", True, "latched")]


def test_a_late_reading_gets_the_credit_for_what_it_changed(model_of):
    run = Run(model_of(MODEL + LASER + "trigger: sonar"))
    run.send("laser", 100, FAR)
    for stamp, value in (100, FAR), (100.1, NEAR), (100.2, None):
        run.send("sonar", stamp, value, now=stamp)
    run.send("laser", 100.05, NEAR)
    assert run.answers == [True] and run.changes[-1].reason == "laser +4.0 bits, sonar +3.0 bits"


def test_no_reason_is_worked_out_while_nothing_changes(model_of, monkeypatch):
    run = Run(model_of(MODEL))
    run.send("sonar", 100, FAR)
    for name in "reason", "support":
        monkeypatch.delattr(decisions, name)
    deliver(run, [("sonar", 100 + n / 10, 100 + n / 10, FAR) for n in range(1, 20)])
    assert run.answers == [False]


@pytest.mark.parametrize("seed", range(20))
def test_the_node_and_replay_give_the_same_changes_and_reasons(model_of, seed):
    draw = random.Random(seed)
    rows = np.random.default_rng(seed).dirichlet([1, 1, 1], 3) * 0.3 + 0.7 * np.eye(3)
    table = "bins: [1], likelihood: [[0.9, 0.1], [0.6, 0.4], [0.1, 0.9]]"
    model = model_of(f"""
        states: 3
        transition: {rows.tolist()}
        forget: {draw.choice([0, 0.02])}
        actions: {{topic: action, bins: [1], per_step: all, transition: {{0: identity}}}}
        sensors:
          s: {{topic: s, {table}, timeout: 0.9}}
          v: {{value: 'mean(last(s, 2))', {table}, weight: 0.5}}
        decisions:
          stop: {{states: [0, 1], enter: 0.7, exit: 0.45, when_stale: true}}
          go: {{states: 2, enter: 0.6, exit: 0.5, when_stale: false}}
          plain: {{states: 0, enter: 0.5, exit: 0.3}}
    """)
    messages, time = [], 100.0
    for _ in range(100):
        time += draw.choice([0.1, 0.1, 0.2, 0.3, 2.5])
        messages += [("action", time - 0.05, NEAR)] * (draw.random() < 0.2)
        messages.append(("s", time, draw.choice([NEAR, FAR])))
    first = ns(next(stamp for topic, stamp, _ in messages if topic == "s"))
    node, recorded = (
        [change for change in changes if change.time > first]
        for changes in (live(model, messages), decided(model, messages).changes())
    )
    assert node == recorded and len(node) > 30
