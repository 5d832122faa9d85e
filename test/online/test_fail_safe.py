"""Situations in which the filter cannot know, so `stop` is true; and healthy ones like them."""

import random

import numpy as np
import pytest
from support.tracking import Run, deliver, ns, replayed

from bayes_filter.inference.belief import Belief
from bayes_filter.offline.replay import replay
from bayes_filter.online.clocks import HoldUps
from bayes_filter.online.health import ERROR, OK

NEAR, FAR = 0.3, 3.0
HEAD = "states: [blocked, clear]\ntransition: [[0.95, 0.05], [0.05, 0.95]]\n"
TABLE = "bins: [1], likelihood: [[0.8, 0.2], [0.1, 0.9]]"
STOP = "decisions: {stop: {states: blocked, enter: 0.8, exit: 0.2, when_stale: true}}\n"
SENSOR = f"sensors:\n  laser: {{topic: laser, {TABLE}, timeout: 1}}\n"
LASER = HEAD + STOP + SENSOR
LATCH = LASER.replace("exit: 0.2", "exit: 0")
NOON = 1.7e9
STEPPINGS = ["", "period: 0.1\n"]


def stream(run, start, seconds, value=FAR, behind=0.0, rate=10):
    """Messages whose stamps are `behind` the node's clock. Gives `stop` after each."""
    stops = []
    for step in range(round(rate * seconds)):
        now = start + step / rate
        run.tick(now)
        run.send("laser", now - behind, value, now=now)
        stops += run.answers
    return stops


def on_a_robot(model):
    return Run(model, start=NOON, simulated=False)


def both(model, messages):
    """`stop` at the end of each step that has a message, which the node and `replay` agree on."""
    run = Run(model)
    deliver(run, [(topic, stamp, stamp, value) for topic, stamp, value in messages])
    result = replay(model, replayed(model, messages))
    ends = result.readings.where_shown(result.readings.ends).tolist()
    assert [run.said[end][1][0] for end in ends] == result.decisions["stop"].tolist()
    return {round(end / 1e9, 3): run.said[end][1][0] for end in ends}


# Age


@pytest.mark.parametrize("per_step", ["all", "hold"])
@pytest.mark.parametrize("stepping", STEPPINGS)
@pytest.mark.parametrize("delay", [1.5, 3, 30])
def test_a_delay_that_is_there_from_the_first_message_is_stale(model_of, delay, stepping, per_step):
    run = on_a_robot(
        model_of(stepping + LASER.replace("timeout", f"per_step: {per_step}, timeout"))
    )
    assert all(stream(run, NOON, 3, behind=delay))
    status = run.status("laser")
    assert status.level == ERROR
    assert all(part in status.message for part in (f"{delay} s old", "clocks", "stamp: arrival"))


@pytest.mark.parametrize("offset", [0, -40, 1e6])
def test_a_delay_past_the_timeout_never_wears_off(model_of, offset):
    run = on_a_robot(model_of(LASER))
    assert not stream(run, NOON, 1, behind=offset)[-1]
    assert all(stream(run, NOON + 3, 4000, behind=offset + 2, rate=0.5))


@pytest.mark.parametrize("count", [1, 10])
def test_old_latched_messages_clear_nothing(model_of, count):
    run = on_a_robot(model_of(LASER))
    for number in range(count):
        run.send("laser", NOON - 3600 + number / 10, FAR, now=NOON + number / 1000)
        assert run.answers == [True]
    assert run.belief < 0.2  # they did count


def test_an_old_latched_message_excuses_no_delay_in_those_that_follow(model_of):
    run = on_a_robot(model_of(LASER))
    run.send("laser", NOON - 3600, FAR)
    assert all(stream(run, NOON + 0.1, 2, behind=3))


@pytest.mark.parametrize("behind", [61, 1e8, -0.01, -5, -1e8])
def test_a_steady_sender_on_another_clock_is_fresh_from_its_second_message(model_of, behind):
    run = on_a_robot(model_of(LASER))
    assert not any(stream(run, NOON, 3, behind=behind)[1:])
    assert run.status("laser").level == OK


@pytest.mark.parametrize("stepping", STEPPINGS)
@pytest.mark.parametrize("offset", [0, 0.05, -0.3])
def test_ordinary_latency_and_jitter_never_turn_a_sensor_stale(model_of, stepping, offset):
    draw, run = random.Random(0), on_a_robot(model_of(stepping + LASER))
    made = [NOON + step / 10 for step in range(1500)]
    messages = [("laser", at + draw.uniform(0.02, 0.4), at - offset, FAR) for at in made]
    deliver(run, sorted(messages))
    assert [change.answer for change in run.changes] == [True, False] and not run.logged


def test_with_no_clock_a_stale_sensor_says_why(model_of):
    run = Run(model_of(LASER), start=0)
    run.send("laser", 5, FAR)
    run.status("laser")
    status = run.status("laser", uptime=2)
    assert run.answers == [True] and status.level == ERROR and "/clock" in status.message


# A node that was held up


def test_what_is_taken_just_after_a_gap_is_as_old_as_the_gap_allows():
    hold_ups = HoldUps(shortest=ns(0.4), now=0)
    assert hold_ups.waited(ns(0.3), known=5) == 5
    hold_ups.note_running(ns(3.3))
    assert hold_ups.waited(ns(3.5), known=0) == ns(3.2)
    assert hold_ups.waited(ns(3.6), known=ns(3.5)) == ns(3.5)
    for now in 3.9, 4.2:
        hold_ups.note_running(ns(now))
    assert hold_ups.waited(ns(4.5), known=0) == 0
    assert hold_ups.waited(ns(4.6), known=ns(1)) == ns(4.3)  # it spent the time since in a backlog


@pytest.mark.parametrize(("stamp", "stop"), [(0, True), (NOON - 3, True), (NOON - 0.1, False)])
def test_only_a_stamp_can_show_a_message_to_be_newer_than_its_wait(model_of, stamp, stop):
    run = on_a_robot(model_of(LASER))
    run.tracker.receive("laser", ns(stamp), ns(NOON), [("laser", FAR)], waited=ns(3))
    assert run.answers == [stop]


# Latches


def closed_latch(model, behind=0.0, simulated=False):
    """It has seen an obstacle, and then a clear way, until 3 s past noon."""
    run = Run(model, start=NOON, simulated=simulated)
    assert not stream(run, NOON, 1, behind=behind)[-1]
    assert stream(run, NOON + 1, 1, NEAR, behind)[-1] and all(stream(run, NOON + 2, 1, FAR, behind))
    return run


@pytest.mark.parametrize("simulated", [False, True])
@pytest.mark.parametrize(("before", "after"), [(0, NOON - 1), (0, 5), (-5, 0), (1000, 1005)])
def test_a_latch_outlasts_a_sensors_clock_going_back(model_of, before, after, simulated):
    run = closed_latch(model_of(LATCH), before, simulated)
    assert all(stream(run, NOON + 3, 3, behind=after)) and run.tracker.health.restarts == 1


@pytest.mark.parametrize("is_a_new_run", [False, True])
def test_so_does_it_in_a_bag_unless_its_clock_went_back_too(cli, write, tmp_path, is_a_new_run):
    from support.bag_writer import make, temperature, write_bag

    stamps = [100 + n / 10 for n in range(10)] + [1 + n / 10 for n in range(10)]
    messages = []
    for number, stamp in enumerate(stamps):
        received, metres = 500 + number / 10, NEAR if number < 3 else FAR
        time = make(
            "builtin_interfaces/Time", *divmod(ns(stamp if is_a_new_run else received), 10**9)
        )
        messages.append(("/clock", received - 0.01, make("rosgraph_msgs/Clock", time)))
        messages.append(("/laser", received, temperature(metres, stamp)))
    model = write("latch.yaml", LATCH.replace("topic: laser", "topic: laser, field: temperature"))
    stops = cli("replay", model, write_bag(tmp_path / "bag", messages)).column("stop")
    assert stops == ["true"] * 10 + ["false" if is_a_new_run else "true"] * 10


def test_a_latch_outlasts_the_wall_clock_going_back(model_of):
    run = closed_latch(model_of("period: 0.1\n" + LATCH))
    assert all(stream(run, NOON - 50, 2)) and run.tracker.health.restarts == 1 and not run.stale


@pytest.mark.parametrize("stepping", STEPPINGS)
def test_a_reset_opens_a_latch_and_so_does_simulation_time_going_back(model_of, stepping):
    run = closed_latch(model_of(stepping + LATCH), simulated=True)
    assert not stream(run, NOON, 1)[-1]
    run = closed_latch(model_of(stepping + LATCH))
    run.tracker.reset()
    assert not stream(run, NOON + 3, 1)[-1]


@pytest.mark.parametrize("same_states", [True, False])
def test_a_swap_keeps_a_latch_by_name(model_of, same_states):
    other = LATCH.replace("blocked", "taken").replace("{stop", "{halt")
    run = closed_latch(model_of(LATCH))
    for number, (text, stop) in enumerate([(other, False), (other.replace("halt", "stop"), True)]):
        old, run = run, on_a_robot(model_of(text))
        run.tracker.take_over(old.tracker, same_states=same_states)
        assert stream(run, NOON + 3 + number, 1)[-1] == stop
    assert run.tracker.latched == {"stop"}


def test_a_latch_that_is_a_permission_is_withdrawn_by_any_new_start(model_of):
    text = LATCH.replace("states: blocked", "states: clear").replace("stale: true", "stale: false")
    run = on_a_robot(model_of(text))
    assert stream(run, NOON, 1)[-1] and stream(run, NOON + 1, 1, NEAR)[-1]
    assert not run.tracker.latched
    assert not any(stream(run, NOON + 2, 2, NEAR, behind=1000)[3:])
    assert stream(run, NOON + 4, 1, FAR, behind=1000)[-1]
    run.tracker.resume(ns(NOON + 5))
    assert not any(stream(run, NOON + 5, 1, NEAR, behind=1000))


# Danger settles nothing as safe

STEADY = LASER.replace("[[0.95, 0.05], [0.05, 0.95]]", "[[0.999, 0.001], [0.001, 0.999]]")
PERMISSION = (
    "states: blocked, enter: 0.8, exit: 0.2, when_stale: true",
    "states: clear, enter: 0.8, exit: 0.2, when_stale: false",
)


@pytest.mark.parametrize("stepping", STEPPINGS)
def test_an_old_belief_does_not_clear_a_way_that_every_reading_calls_blocked(model_of, stepping):
    run = on_a_robot(model_of(stepping + STEADY))
    run.tracker.restore(Belief(np.array([1e-6, 1 - 1e-6])), ns(NOON - 30 * 86400))
    assert all(stream(run, NOON, 2, NEAR))
    assert not stream(run, NOON + 2, 2)[-1]


@pytest.mark.parametrize("exit", ["exit: 0.2", "exit: 0"])
@pytest.mark.parametrize("is_permission", [False, True])
def test_nor_does_a_hopeful_prior(model_of, is_permission, exit):
    text = STEADY.replace(*PERMISSION) if is_permission else STEADY
    model = model_of(text.replace("exit: 0.2", exit) + "prior: [0.0001, 0.9999]")
    for value in NEAR, FAR:
        said = both(model, [("laser", 100 + n / 10, value) for n in range(10)])
        assert set(said.values()) == {(value == NEAR) != is_permission}


def test_a_belief_with_no_room_to_move_is_settled_by_the_way_the_readings_point(model_of):
    text = LASER.replace("[[0.95, 0.05], [0.05, 0.95]]", "identity") + "prior: [1.0e-320, 1]"
    said = both(model_of(text), [("laser", 100, NEAR), ("laser", 100.1, FAR)])
    assert list(said.values()) == [True, False]


def test_a_steps_readings_are_taken_together(model_of):
    """A near one is worth 3 bits, and a far one -2.2."""
    model = model_of(STEADY + "prior: [0.0001, 0.9999]\nperiod: 1")
    steps = [NEAR, FAR], [NEAR, FAR, FAR]
    messages = [("laser", 100 + s + n / 10, v) for s in (0, 1) for n, v in enumerate(steps[s])]
    assert both(model, messages) == {101: True, 102: False}


# No evidence is staleness

RESTING = "per_step: hold, timeout: 2, empty: 3"
OTHERS = {
    "weightless": f"  other: {{topic: other, {TABLE}, weight: 0, timeout: 2}}\n",
    "signal with empty": f"signals: {{other: {{topic: other, {RESTING}}}}}\n",
    "sensor with empty": f"  other: {{topic: other, {TABLE}, {RESTING}}}\n",
}
UNTIMED = "period: 0.5\n" + LASER.replace(", timeout: 1", "")


def ticking(topic, first, last, interval, value=FAR):
    return [(topic, at, value) for at in np.arange(first, last + 1e-6, interval).round(3).tolist()]


def in_order(*topics):
    return sorted((each for messages in topics for each in messages), key=lambda each: each[1])


@pytest.mark.parametrize("other", OTHERS)
def test_the_death_of_the_sensor_that_matters_is_noticed_without_its_own_timeout(model_of, other):
    # An unusable reading shows the step in `replay`, and is no evidence.
    others = ticking("other", 100.05, 110.05, 0.5, None if other == "sensor with empty" else FAR)
    said = both(
        model_of(UNTIMED + OTHERS[other]), in_order(ticking("laser", 100, 103.1, 0.1), others)
    )
    assert said == {end: end > 103.1 + 2 for end in said} and len(said) > 20


def test_a_held_reading_with_no_timeout_is_evidence_for_ever(model_of):
    model = model_of(UNTIMED.replace(TABLE, f"{TABLE}, per_step: hold") + OTHERS["weightless"])
    assert not any(
        both(model, in_order([("laser", 100, FAR)], ticking("other", 100, 120, 1))).values()
    )


def test_a_slow_sensor_counts_for_ten_of_its_intervals(model_of):
    model = model_of(UNTIMED + OTHERS["weightless"])
    said = both(model, in_order(ticking("laser", 100, 125, 5), ticking("other", 100.25, 180, 1)))
    # It takes two intervals to know the usual one, since the first may be an outage.
    stale = [end for end in said if 102 < end <= 105 or 107 < end <= 110 or end > 125 + 50]
    assert [end for end in said if said[end]] == stale


@pytest.mark.parametrize(("last_real", "stale_after"), [(110, 112), (103, 105)])
def test_a_value_counts_while_any_input_is_a_real_reading(model_of, last_real, stale_after):
    text = f"period: 0.5\n{HEAD}{STOP}sensors: {{both: {{value: 'min(a, b)', {TABLE}}}}}\n"
    text += f"signals: {{a: {{topic: a, {RESTING}}}, b: {{topic: b, {RESTING}}}}}\n"
    real, unusable = ticking("a", 100, last_real, 0.5), ticking("b", 100, 115, 0.5, None)
    said = both(model_of(text), in_order([(t, at + 0.1, v) for t, at, v in real], unusable))
    assert said == {end: end > stale_after + 0.1 for end in said}


def test_a_sensor_that_is_stale_for_want_of_evidence_says_so(model_of):
    run = Run(model_of(UNTIMED + OTHERS["signal with empty"]))
    stream(run, 100, 1)
    run.tick(104)
    assert run.changes[-1].reason == "stale: laser"
    assert "silent, so stale" in run.status("laser").message


@pytest.mark.parametrize(
    ("keys", "is_warned"), [("weight: 1", True), ("weight: 0", False), ("per_step: hold", False)]
)
def test_check_names_a_sensor_whose_death_another_would_hide(cli, write, keys, is_warned):
    text = f"period: 0.5\n{LASER}  sonar: {{topic: sonar, {TABLE}, {keys}}}\n"
    assert ("give sonar a 'timeout'" in cli("check", write("two.yaml", text)).out) == is_warned


# A threshold that is out of reach

FORGETFUL = LASER.replace("enter: 0.8", "enter: 0.95") + "forget: 0.9\n"


def test_a_decision_that_cannot_reach_enter_is_always_true_and_says_why(model_of):
    model = model_of(FORGETFUL)
    run = Run(model)
    assert all(stream(run, 100, 1) + stream(run, 101, 5, NEAR)) and run.belief < 0.95
    status = run.status("model")
    assert status.level == ERROR and "cannot reach 'enter'" in status.message
    assert [change.reason for change in run.changes] == ["enter is out of reach"]
    with pytest.warns(UserWarning, match="always true"):
        assert (
            replay(model, replayed(model, ticking("laser", 100, 101, 0.1))).decisions["stop"].all()
        )

    run.tracker.tune(model_of(LASER).decisions)
    assert not stream(run, 106, 1)[-1]


def test_a_permission_that_cannot_reach_exit_is_never_given(model_of):
    text = LASER.replace(*PERMISSION).replace("exit: 0.2", "exit: 0.05") + "forget: 0.9\n"
    assert not any(stream(Run(model_of(text)), 100, 2))


def test_where_a_step_may_hold_many_readings_it_is_only_a_warning(model_of, cli, write):
    run = Run(model_of(FORGETFUL + "period: 0.5"))
    assert not stream(run, 100, 2)[-1] and stream(run, 102, 2, NEAR)[-1]
    for stepping, is_certain in ("period: 0.5", False), ("", True):
        out = cli("check", write("forgetful.yaml", FORGETFUL + stepping)).out
        assert "stop cannot reach 'enter'" in out and ("always true" in out) == is_certain
