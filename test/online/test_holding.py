"""Held readings, such as a bumper's: when they count, and what they outlive."""

import numpy as np
import pytest
from pytest import approx
from support import CONFIG
from support.oracles import forward
from support.tracking import Run, ns, replayed

import bayes_filter
from bayes_filter.inference.belief import Belief
from bayes_filter.offline.replay import replay

T = [[0.9, 0.1], [0.2, 0.8]]
PRESSED, FREE = [0.7, 0.1], [0.3, 0.9]
BUMPER = f"""
states: [blocked, clear]
period: 1
transition: {T}
sensors:
  bumper:
    topic: bumper
    field: temperature
    per_step: hold
    values: [1, 0]
    likelihood: [[0.7, 0.3], [0.1, 0.9]]
"""


def by_hand(*likelihoods):
    return forward([0.5, 0.5], T, likelihoods)[:, 0]


def drive(model, rate, pressed):
    """Six seconds of blocked_path.yaml's rangers seeing nothing. Gives each step's decision."""
    messages = [(100 + n / rate, "scan", "laser", np.inf) for n in range(6 * rate)]
    for side in "left", "right":
        messages += [(100 + n / 20, f"{side}_sensor", side, np.inf) for n in range(120)]
    messages += [(at, "bumper", "bumper", at == pressed[0]) for at in (100.01, *pressed)]
    run = Run(model)
    for at, topic, name, value in sorted(messages):
        run.tick(at)
        run.tracker.receive(topic, ns(at), ns(at), [(name, value)])
    return {round(end / 1e9, 1): answers[0] for end, (_, answers) in run.said.items()}


@pytest.mark.parametrize("rate", [5, 10, 40, 100])
def test_no_laser_outvotes_a_pressed_bumper(rate):
    model = bayes_filter.load(CONFIG / "blocked_path.yaml")
    said = drive(model, rate, pressed=(101.03, 105.03))
    assert (
        not said[101.0] and all(said[step / 10] for step in range(1011, 1051)) and not said[105.9]
    )
    said = drive(model, rate, pressed=(101.02, 101.07))
    assert (said[101.0], said[101.1], said[102.0]) == (False, True, False)


def test_a_symbol_that_comes_and_goes_takes_its_step(model_of):
    model, run = model_of(BUMPER), Run(model_of(BUMPER))
    pushes = [(100.1, 0), (101.1, 1), (101.2, 0), (103.1, 0), (103.2, 1), (104.1, 1), (104.2, 0)]
    messages = [("bumper", *each) for each in pushes]
    for message in messages:
        run.send(*message, now=message[1])
    expected = by_hand(FREE, PRESSED, FREE, PRESSED, FREE)
    assert run.tick(105) == approx(expected[-1])
    assert model.filter(replayed(model, messages).showing_all())[:, 0] == approx(expected)


def test_a_held_reading_outlives_a_reset_and_a_swap(model_of):
    run = Run(model_of(BUMPER))
    run.send("bumper", 100, 1)
    run.tracker.reset()
    assert run.tick(101) == approx(by_hand(PRESSED)[-1])
    run.tracker.reset()
    assert run.tick(102) == approx(by_hand(PRESSED)[-1])

    other = BUMPER.replace("[1, 0]", "[0, 1]").replace("blocked, clear", "x, y")
    for text, expected in (other, by_hand(FREE)[0]), (other.replace("c: bumper", "c: b"), 0.5):
        swapped = Run(model_of(text))
        swapped.tracker.take_over(run.tracker, same_states=False)
        assert swapped.tick(103) == approx(expected)


def test_a_swap_to_the_same_states_keeps_the_belief_and_what_waits(model_of):
    run, swapped = Run(model_of(BUMPER)), Run(model_of(BUMPER))
    run.send("bumper", 100, 1)
    run.tick(101)
    run.send("bumper", 101, 0)
    swapped.tracker.take_over(run.tracker, same_states=True)
    assert [swapped.belief, swapped.tick(102)] == approx(by_hand(PRESSED, FREE))


@pytest.mark.parametrize("stepping", ["period: 1", "trigger: tick"])
def test_a_latched_reading_counts_however_old(model_of, tmp_path, stepping):
    from support.bag_writer import temperature, write_bag

    from bayes_filter import recordings

    ticker = "  tick: {topic: tick, field: temperature, bins: [], likelihood: [[1], [1]]}\n"
    model = model_of(BUMPER.replace("period: 1", stepping) + ticker)
    messages = [("bumper", 5000.1, 7, 1), *(("tick", 5000.5 + n, 5000.5 + n, 0) for n in range(3))]
    run = Run(model, start=5000)
    for topic, received, stamp, value in messages:
        run.send(topic, stamp, value, now=received)
    assert run.tick(5003) == approx(by_hand(PRESSED, PRESSED, PRESSED)[-1])
    bag = [(f"/{topic}", at, temperature(value, stamp)) for topic, at, stamp, value in messages]
    (readings,) = recordings.read(write_bag(tmp_path / "bag", bag), model.inputs)
    assert model.filter(readings)[:, 0] == approx(by_hand(PRESSED, PRESSED, PRESSED))


def test_a_held_input_falls_back_to_its_empty_which_is_no_evidence(model_of):
    rest = "    timeout: 1.5\n    empty: 0\ndecisions:\n"
    model = model_of(
        BUMPER + rest + "  d: {states: blocked, enter: 0.7, exit: 0.5, when_stale: true}"
    )
    messages = [("bumper", 100.6, 1), ("bumper", 104.5, None)]
    run = Run(model)
    for message in messages:
        run.send(*message, now=message[1])
    expected = by_hand(PRESSED, PRESSED, FREE, FREE, FREE)
    assert run.tick(105) == approx(expected[-1]) and run.answers == [True]
    result = replay(model, replayed(model, messages))
    beliefs, answers = result.beliefs, result.decisions
    assert beliefs[:, 0] == approx(expected[[0, -1]]) and answers["d"].tolist() == [True, True]


def test_a_belief_set_before_the_clock_starts_is_kept(model_of):
    run = Run(model_of(BUMPER), start=0)
    run.tracker.set_belief(Belief(np.array([1.0, 0.0])))
    assert [run.tick(5000.2), run.tick(5001)] == approx([1, 0.9])
