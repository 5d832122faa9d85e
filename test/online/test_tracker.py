"""The rules of time, live and over a whole recording, with no ROS."""

import contextlib
import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support.oracles import forward
from support.textbook import FILTERED, STAMPED_UMBRELLA, UMBRELLAS
from support.tracking import Run, ns, replayed

from bayes_filter import BayesFilterError
from bayes_filter.inference.belief import Belief
from bayes_filter.offline.replay import replay
from bayes_filter.online import estimates, history
from bayes_filter.online.contributions import explain
from bayes_filter.online.health import ERROR, OK, WARN

T = [[0.9, 0.1], [0.3, 0.7]]
FUSION = f"""
states: [a, b]
prior: [0.2, 0.8]
transition: {T}
sensors:
  lead: {{topic: lead, bins: [0.5], likelihood: [[0.6, 0.4], [0.3, 0.7]], timeout: 1.3}}
  other:
    topic: other
    per_step: PER_STEP
    timeout: 0.9
    gaussian: [{{mean: 0.3, std: 0.8}}, {{mean: 0.6, std: 0.7}}]
actions:
  topic: action
  bins: [0.3, 0.6]
  timeout: 0.7
  per_step: ACTIONS
  transition: {{0: [[0.2, 0.8], [0, 1]], 2: [[1, 0], [0.6, 0.4]]}}
decisions:
  plain: {{states: a, enter: 0.7, exit: 0.5}}
  safe: {{states: a, enter: 0.7, exit: 0.5, when_stale: true, follow_silence: true}}
"""
STEPPINGS = ["period: 0.25", "trigger: lead"]
PER_STEPS = ["all", "latest", "hold", "mean", "std", "min", "max"]


def fusion(model_of, stepping, per_step="all", actions="hold"):
    return model_of(FUSION.replace("PER_STEP", per_step).replace("ACTIONS", actions) + stepping)


def random_messages(seed):
    """Distinct stamps in bursts and silences, ending with a trigger."""
    draw, stamp, messages = random.Random(seed), 100.0, []
    for _ in range(120):
        stamp += draw.choice([0.01, 0.03, 0.05, 0.25, 0.25, 3 * (draw.random() < 0.2) + 0.02])
        value = draw.random() if draw.random() < 0.9 else None
        messages.append((topic := draw.choice(["lead", "other", "other", "action"]), stamp, value))
        for _ in range(2 * (topic == "other")):  # enough for most steps to have a std
            messages.append((topic, stamp := stamp + 0.002, draw.random()))
    return [*messages, ("lead", stamp + 0.01, 0.2)]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("per_step", PER_STEPS)
@pytest.mark.parametrize("stepping", STEPPINGS)
def test_any_arrival_order_ends_as_stamp_order_does_and_as_replay_does(
    model_of, stepping, per_step, seed
):
    model = fusion(model_of, stepping, per_step, ["hold", "all"][seed % 2])
    messages, draw = random_messages(seed), random.Random(seed)
    readings = replayed(model, messages).showing_all()
    beliefs = model.filter(readings)
    for spread in 0, 0.9:
        run = Run(model, start=98)
        for arrival, message in sorted((m[1] + draw.uniform(-spread, spread), m) for m in messages):
            if draw.random() < 0.5:
                run.tick(arrival)
            run.send(*message, now=arrival)
        run.tick(messages[-1][1] + 1)

        run.tracker.update()
        live = {step.end: step for step in run.tracker.history.steps}
        ends = [(index, end) for index, end in enumerate(readings.ends.tolist()) if end in live]
        assert ends[-1][0] == readings.count - 1 and len(ends) > 15
        decided = replay(model, readings).decisions["plain"]
        for index, end in ends:
            assert live[end].belief.probabilities == approx(beliefs[index], abs=1e-12, rel=0)
            assert live[end].verdicts[0].value == decided[index]


@pytest.mark.parametrize("per_step", PER_STEPS)
def test_per_step_against_a_calculation_by_hand(model_of, per_step):
    model = fusion(model_of, "period: 0.25", per_step)
    first = [0.1, 0.9, 0.4]
    messages = [("other", 100.0 + 0.1 * n, value) for n, value in enumerate(first)]
    readings = replayed(model, [*messages, ("lead", 101.5, None)])

    def density(value):
        return np.exp(-(((value - np.array([0.3, 0.6])) / [0.8, 0.7]) ** 2) / 2) / [0.8, 0.7]

    single = {"latest": 0.4, "hold": 0.4, "mean": np.mean(first), "std": np.std(first)}
    single |= {"min": 0.1, "max": 0.9}
    counted = first if per_step == "all" else [single[per_step]]
    held = 3 * (per_step == "hold")  # to the step that ends at 101, since 100.2 + 0.9 < 101.25
    likelihoods = [
        np.prod([*map(density, counted)], axis=0),
        *[density(0.4)] * held,
        *[1] * (6 - held),
    ]
    assert readings.where_shown(readings.ends).tolist() == [ns(100.25), ns(101.75)]
    assert model.filter(readings) == approx(forward([0.2, 0.8], T, likelihoods)[[0, -1]], abs=1e-12)


def test_actions_replace_the_default_and_apply_in_order(model_of):
    model = fusion(model_of, "trigger: lead", actions="all")
    readings = replayed(model, [("action", 2, 0.9), ("action", 1, 0.1), ("lead", 2, None)])
    expected = np.array([0.2, 0.8]) @ [[0.2, 0.8], [0, 1]] @ [[1, 0], [0.6, 0.4]]
    assert model.filter(readings)[0] == approx(expected)


def test_equal_stamps_all_count_in_arrival_order(model_of):
    model = model_of(STAMPED_UMBRELLA)
    messages, run = [("umbrella", 5, seen) for seen in UMBRELLAS], Run(model)
    for message in messages:
        run.send(*message)
    assert run.estimates == approx(FILTERED, abs=1e-6)
    assert model.filter(replayed(model, messages))[:, 0] == approx(FILTERED, abs=1e-6)


def test_on_a_still_clock_unstamped_messages_keep_their_order(model_of):
    run = Run(
        model_of(FUSION.replace("PER_STEP", "all").replace("ACTIONS", "all") + "trigger: lead")
    )
    for topic, value in ("lead", None), ("action", 0.1), ("lead", None):
        run.send(topic, 0, value)
    assert run.estimates == approx([0.42, 0.42 * 0.2])


def test_a_late_trigger_splits_a_step_and_one_too_late_is_counted(model_of):
    run = Run(model_of(STAMPED_UMBRELLA))
    for stamp, seen in (12, False), (11, True), (9, True):
        run.send("umbrella", stamp, seen)
    assert run.estimates == approx([0.111111, 0.173804], abs=1e-6)
    status = run.status("umbrella")
    assert (status.level, status.values["late"]) == (WARN, "1")


@pytest.mark.parametrize("wild", [1, 90, 150, 2e9])
def test_a_lone_wild_trigger_stamp_costs_nothing_else(model_of, wild):
    model, messages = fusion(model_of, "trigger: lead"), random_messages(1)
    run = Run(model)
    for message in [*messages[:60], ("lead", wild, 0.9), *messages[60:]]:
        run.send(*message)
    assert run.belief == approx(model.filter(replayed(model, messages))[-1, 0], abs=1e-12)
    assert run.tracker.health.restarts == 0


@pytest.mark.parametrize("clock", ["wall", "simulated", "behind the stamps"])
@pytest.mark.parametrize("stepping", STEPPINGS)
def test_the_second_pass_of_a_looping_bag_equals_the_first(model_of, stepping, clock):
    if clock == "wall" and "period" in stepping:
        clock = "simulated"
    messages = random_messages(2)
    run, passes = Run(fusion(model_of, stepping), 99), []
    for _ in range(2):
        for number, message in enumerate(messages):
            if clock == "simulated" or (clock != "wall" and number > 20):
                run.tick(message[1])
            run.send(*message)
        run.tick(run.tracker.now / 1e9 + 0.5 * (clock != "wall"))
        passes.append(run.belief)
    assert passes[1] == approx(passes[0], abs=1e-12)
    assert run.tracker.health.restarts == 1


def test_the_first_step_holds_the_earliest_reading(model_of):
    run = Run(model_of(STAMPED_UMBRELLA + "period: 1\nprior: [1, 0]"))
    assert run.tick(105) == 1
    run.send("umbrella", 104.5, True)
    assert run.belief == approx(0.913043, abs=1e-6)


def test_a_leap_gives_one_estimate_and_a_step_back_holds_time(model_of):
    run = Run(model_of(STAMPED_UMBRELLA + "period: 1"), simulated=False)
    run.send("umbrella", 100, True)
    run.tick(101)
    run.tick(100.5)
    run.tick(101.5)
    run.tick(106)
    run.tick(1e9)
    assert run.estimates == approx([9 / 11, 0.5 + (9 / 11 - 0.5) * 0.4**5, 0.5], abs=1e-12)


def test_readings_wait_for_a_clock_that_has_not_begun(model_of):
    run = Run(model_of(STAMPED_UMBRELLA + "period: 1"), start=0)
    run.send("umbrella", 50.1, True)
    run.status("clock")
    assert "use_sim_time" in run.status("clock", uptime=2).message
    run.tick(50.2)
    run.tick(51)
    assert run.estimates == approx(FILTERED[:1], abs=1e-6)


@pytest.mark.parametrize("offset", [-1e9, -300, 300, 1e9])
@pytest.mark.parametrize("stepping", STEPPINGS)
def test_a_topic_on_another_clock_is_an_error_and_does_not_count(model_of, stepping, offset):
    model = fusion(model_of, stepping)
    run, alone = Run(model, 1.1e9), Run(model, 1.1e9)
    for now in 1.1e9 + np.arange(60) / 10:
        run.send("other", now + offset, 0.1, now)
        for each in run, alone:
            each.send("lead", now, 0.9, now)
            each.tick(now)
    assert run.estimates == alone.estimates
    status = run.status("other")
    assert status.level == ERROR and "use_sim_time" in status.message
    assert run.status("lead").level == OK
    assert sum("use_sim_time" in line for line in run.logged) == 1


def test_memory_stays_bounded(model_of, monkeypatch):
    monkeypatch.setattr(history, "MAX_WAITING", 100)
    run = Run(fusion(model_of, "trigger: lead"))
    for step in range(5000):
        run.send("lead", 100 + step / 10, 0.2)
    assert len(run.tracker.history.steps) < 1300
    assert sum(len(step.measurements) for step in run.tracker.history.steps) < 25
    for step in range(1000):  # the trigger has died
        run.send("other", 600 + step / 10, 0.2)
    assert int(run.status("other").values["lost"]) >= 900


def test_smoothing_back_into_a_gap_agrees_with_the_whole_sequence(model_of):
    model = fusion(model_of, "period: 0.25", actions="all")
    run = Run(model)
    messages = [("lead", 100.1, 0.1), ("action", 101.3, 0.9), ("lead", 101.4, 0.9)]
    for message in messages:
        run.send(*message, now=message[1])
    run.tick(101.5)
    whole = model.smooth({"lead": [0.1, *[None] * 4, 0.9], "action": [*[None] * 5, 0.9]})
    for back in range(6):
        end, belief = estimates.smoothing(run.tracker, back)()
        assert (end, belief) == (ns(101.5 - back / 4), approx(whole[-1 - back], abs=1e-12))


HELD = """
states: [blocked, clear]
period: 1
transition: [[0.7, 0.3], [0.01, 0.99]]
sensors:
  bumper: {topic: bumper, per_step: hold, values: [1, 0], likelihood: [[0.5, 0.5], [0.1, 0.9]]}
  laser: {topic: laser, weight: WEIGHT, values: [1, 0], likelihood: [[.999, .001], [.001, .999]]}
decisions:
  blocked: {states: blocked, enter: 0.6, exit: 0.1}
"""


@pytest.mark.parametrize(("weight", "at_last"), [(1, True), (0, False)])
def test_a_held_reading_changes_a_decision_only_if_all_sensors_hold(model_of, weight, at_last):
    model = model_of(HELD.replace("WEIGHT", str(weight)))
    messages = [("bumper", 100, 1), ("laser", 101.1, 1), ("bumper", 101.2, 0), ("laser", 130, None)]
    run = Run(model)
    for message in messages:
        run.send(*message, now=message[1])
    assert run.tick(131) < 0.1 and run.answers == [at_last]
    readings = replayed(model, messages).showing_all()
    assert replay(model, readings).decisions["blocked"][[0, -1]].tolist() == [1, at_last]


@pytest.mark.parametrize("stepping", STEPPINGS)
def test_the_tracker_asks_to_be_woken_as_a_sensor_turns_stale(model_of, stepping):
    run = Run(fusion(model_of, stepping))
    run.send("other", 100, 0.5)
    run.send("lead", 100, 0.5)
    run.tick(100.25)
    while not run.stale:
        run.tracker.tick(run.tracker.next_tick())
    assert (run.tracker.now, run.stale) == (ns(100.9) + 1, ["other"])


def test_each_sensor_is_judged_against_the_others(model_of):
    run = Run(model_of(HELD.replace("WEIGHT", "1")))
    run.send("bumper", 100, 0)
    run.send("laser", 100, 1)
    run.tick(101)
    laser, bumper = sorted(explain(run.tracker.history), reverse=True)
    assert (laser.support, bumper.support) == approx((math.log2(999), math.log2(5 / 9)))
    blocked = 0.355 * 0.5 / (0.355 * 0.5 + 0.645 * 0.9)
    assert laser.surprise == approx(-math.log2(blocked * 0.999 + (1 - blocked) * 0.001))


def test_readings_that_fit_the_model_raise_no_alarm(model_of):
    model = fusion(model_of, "trigger: lead")
    run, draw, state = Run(model), np.random.default_rng(0), 0
    for step in range(3000):
        state = int(draw.random() < T[state][1])
        run.send("other", 100 + step, draw.normal([0.3, 0.6][state], [0.8, 0.7][state]))
        run.send("lead", 100 + step, float(draw.random() < [0.4, 0.7][state]))
        run.tracker.poll(uptime=step)
    assert not run.logged


TIMES = st.sampled_from([0, 1e-9, 99, 100, 100.1, 100.3, 101, 103, 107, 1e4, 2e9]) | st.floats(
    97, 104
)
VALUES = st.floats() | st.sampled_from([None, "x", True, 0.2, 0.7])
CALLS = st.one_of(
    st.tuples(st.just("send"), st.sampled_from(["lead", "other", "action"]), TIMES, VALUES),
    st.tuples(st.just("tick"), TIMES),
    st.tuples(st.sampled_from(["predict", "smooth"]), st.sampled_from([0, 1, 2, 5, 10**9])),
    st.tuples(st.sampled_from(["reset", "set_belief", "look"])),
)


@pytest.mark.parametrize("per_step", ["all", "hold", "std"])
@pytest.mark.parametrize("stepping", STEPPINGS)
def test_every_belief_is_a_distribution_whatever_happens(model_of, stepping, per_step):
    model = fusion(model_of, stepping, per_step)

    @settings(max_examples=150)
    @given(st.lists(CALLS, min_size=10, max_size=50), st.booleans())
    def check(calls, simulated):
        run = Run(model, simulated=simulated)
        tracker = run.tracker
        does = {
            "send": run.send,
            "tick": run.tick,
            "predict": lambda ahead: estimates.prediction(tracker, ahead)()[1],
            "smooth": lambda back: estimates.smoothing(tracker, back)()[1],
            "reset": tracker.reset,
            "set_belief": lambda: tracker.set_belief(Belief(np.array([0.0, 1.0]))),
            "look": lambda: run.status("lead", tracker.health.faults.uptime + 1),
        }
        for name, *arguments in calls:
            with contextlib.suppress(BayesFilterError if name == "smooth" else ()):
                result = does[name](*arguments)
                assert not isinstance(result, np.ndarray) or result.sum() == approx(1)
            assert tracker.history.catch_up().belief.probabilities.sum() == approx(1)
            ends = [step.end for step in tracker.history.steps]
            assert ends == sorted(ends)

    check()
