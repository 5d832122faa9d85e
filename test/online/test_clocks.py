"""A sender's clock, or /clock, misbehaves: a healthy sensor recovers, and a sick one does not."""

import pytest
from support.tracking import Run

from bayes_filter.errors import ModelError

SENSOR = "topic: s, bins: [1], likelihood: [[0.8, 0.2], [0.1, 0.9]]"
STOP = """
states: [blocked, clear]
transition: [[0.95, 0.05], [0.05, 0.95]]
decisions: {stop: {states: blocked, enter: 0.8, exit: 0.2, when_stale: true}}
"""
LASER = STOP + f"sensors: {{s: {{{SENSOR}, timeout: 1}}}}\n"
BUMPER = f"""{STOP}
sensors:
  s: {{{SENSOR}, per_step: hold}}
  tick: {{topic: tick, bins: [], likelihood: [[1], [1]], timeout: 1}}
"""
NEAR, FAR = 0.3, 3.0


def stream(run, start, seconds, value=FAR, offset=0.0):
    """Ten messages a second, stamped on a clock that is `offset` ahead. Gives `stop` after each."""
    stops = []
    for step in range(round(10 * seconds)):
        now = start + step / 10
        run.tick(now)
        run.send("s", now + offset, value, now=now)
        stops += run.answers
    return stops


@pytest.mark.parametrize("stepping", ["", "period: 0.1"])
@pytest.mark.parametrize("back", [0.95, 1.5, 1.85])
def test_a_sensor_whose_clock_was_ahead_recovers_when_that_is_put_right(model_of, stepping, back):
    run = Run(model_of(LASER + stepping), simulated=False)
    stream(run, 100, 3, offset=back)
    stream(run, 103, 2.5)
    for step in range(20):
        run.tick(105.49 + step / 10)
        assert run.answers == [False]
        stream(run, 105.5 + step / 10, 0.1)


def test_stamps_that_step_back_behind_the_nodes_clock_are_taken_for_a_delay(model_of):
    run = Run(model_of(LASER), simulated=False)
    stream(run, 100, 3)
    assert all(stream(run, 103, 20, offset=-1.5)[10:])


@pytest.mark.parametrize("back", [1.5, 2.05, 2.15, 2.25, 2.35, 50])
def test_what_it_saw_before_its_clock_was_set_back_hides_no_obstacle_for_long(model_of, back):
    run = Run(model_of(LASER), simulated=False)
    stream(run, 100, 5, offset=back)
    assert all(stream(run, 105, 5, NEAR)[10:])
    assert not run.stale


def test_a_driver_that_goes_round_its_last_few_messages_is_stale(model_of):
    run = Run(model_of(LASER), simulated=False)
    stream(run, 100, 3)
    for step in range(100):
        run.send("s", 102.6 + step % 4 / 10, FAR, now=103 + step / 10)
        assert step < 10 or run.answers == [True]


def test_a_first_stamp_that_is_a_little_ahead_sets_no_standard(model_of):
    run = Run(model_of(LASER), simulated=False)
    run.send("s", 101.5, FAR, now=100)
    assert not any(stream(run, 100.1, 5)[20:])


@pytest.mark.parametrize("stepping", ["", "period: 0.1"])
@pytest.mark.parametrize(("leap", "ahead_of_clock"), [(1.5, 1), (30, 1), (30, 5), (0, 15)])
def test_readings_that_come_before_a_late_or_leaping_clock_do_not_age_the_rest(
    model_of, stepping, leap, ahead_of_clock
):
    run = Run(model_of(LASER + stepping))
    stream(run, 100, 3)
    for step in range(ahead_of_clock):
        run.send("s", 103 + leap + step / 10, FAR)
    assert not any(stream(run, 103 + leap + ahead_of_clock / 10, 3)[5:])


@pytest.mark.parametrize("stepping", ["period: 0.1", "trigger: tick"])
@pytest.mark.parametrize(
    ("released", "pressed"), [(100, 135), (130, 135), (50, 1), (100, 1)], ids=str
)
def test_a_bumper_is_heard_whatever_its_clock_does(model_of, stepping, released, pressed):
    """The stamps are of a clock that is ahead, or that starts again when its board reboots."""
    run = Run(model_of(BUMPER + stepping), simulated=False)
    for step in range(100):
        now = 100 + step / 10
        run.tick(now)
        run.send("tick", now, 0, now=now)
        if step in (0, 50):
            run.send("s", *((pressed, NEAR) if step else (released, FAR)))
        assert step != 49 or run.answers == [False]
        assert step < 55 or run.answers == [True]


def test_the_sensors_on_a_topic_must_take_their_time_from_the_same_place(model_of):
    sensors = f"sensors:\n  near: {{{SENSOR}}}\n  far: {{{SENSOR}, stamp: arrival}}\n"
    with pytest.raises(ModelError, match=r":7: 'near' and 'far' both read s, so give 'stamp: arr"):
        model_of(STOP + sensors)
