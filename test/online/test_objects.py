"""Each object is a lone filter that is given only its readings, live and in a recording."""

import numpy as np
import pytest
from pytest import approx
from support.tracking import Run, ns

from bayes_filter.model.objects import encode_detections
from bayes_filter.model.readings import Column, encode_column
from bayes_filter.offline.decisions import Decisions
from bayes_filter.offline.objects import from_messages, place_objects
from bayes_filter.offline.steps import TimeSeries

pytestmark = pytest.mark.filterwarnings("ignore::bayes_filter.SetAsideWarning")

MODEL = """
states: [a, b, c]
prior: [0.5, 0.3, 0.2]
transition: {transition}
forget: {forget}
{time}
{objects}
sensors:
  x: {{topic: x, {id} bins: [1, 2], timeout: 1,
      likelihood: [[0.7, 0.2, 0.1], [0.2, 0.6, 0.2], [0.0, 0.3, 0.7]]}}
  y: {{topic: y, {id} per_step: {per_step}, values: [0, 1, 2], likelihood: {table}}}
  light: {{topic: light, gaussian: [{{mean: 0, std: 2}}, {{mean: 1, std: 2}}, {{mean: 2, std: 2}}]}}
  {window}
actions: {{topic: action, values: [0, 1, 2], transition: {{1: [[0, 1, 0], [0, 0, 1], [1, 0, 0]]}}}}
decisions:
  some: {{states: [b], enter: 0.6, exit: 0.3, when_stale: true}}
  every: {{states: [a, b], enter: 0.7, exit: 0.4, when_stale: false {over}}}
"""
WINDOW = """w: {value: 'mean(last(x, 3)) - light', bins: [0],
    likelihood: [[0.6, 0.4], [0.3, 0.7], [0.5, 0.5]]}"""
EXPIRE = 0.75


def models(model_of, random):
    """One with objects, and the lone filter that each object should equal."""
    choices = {
        "transition": ["identity", "[[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.3, 0, 0.7]]"],
        "forget": [0, 0.05],
        "time": ["trigger: x", "period: 0.25"],
        "per_step": ["all", "all", "latest", "max", "hold"],
        "table": ["identity", "[[0.6, 0.2, 0.2], [0.2, 0.6, 0.2], [0.2, 0.2, 0.6]]"],
        "window": ["", "", WINDOW],
    }
    chosen = {key: own[random.integers(len(own))] for key, own in choices.items()}
    objects = f"objects: {{expire: {EXPIRE}}}"
    many = MODEL.format(objects=objects, id="each: e, id: id,", over=", over: all", **chosen)
    return model_of(many), model_of(MODEL.format(objects="", id="", over="", **chosen))


def traffic(random):
    """(topic, stamp, value), in order. The tracker on `x` has the first word and the last."""
    stamps = 100.001 + np.cumsum(
        random.choice([0.013, 0.05, 0.11, 1.3], 70, p=[0.4, 0.3, 0.26, 0.04])
    )
    topics = ["x", *random.choice(["x", "x", "y", "light", "action"], len(stamps) - 2), "x"]
    messages = []
    for topic, stamp in zip(topics, stamps.round(3).tolist(), strict=True):
        ids = random.permutation(list("pqrst"))[: random.integers(4)].tolist()
        value = (ids, random.integers(3, size=len(ids)).tolist())
        messages.append((str(topic), stamp, value if topic in "xy" else int(random.integers(3))))
    return messages


def recorded(model, messages):
    all_series, detected, ids = {}, {}, {}
    for topic in model.inputs.topics:
        own = [(ns(stamp), value) for name, stamp, value in messages if name == topic]
        channel, values = model.inputs.channels[topic], [value for _, value in own]
        if topic in model.inputs.of_objects:
            encoded = [encode_detections(topic, channel, each, print) for each in values]
            detected[topic], column = (
                from_messages(encoded, ids),
                Column(*[np.arange(len(own))] * 2),
            )
        else:
            column = encode_column(topic, channel.input_type, values)
        all_series[topic] = TimeSeries(
            np.array([stamp for stamp, _ in own], np.int64), {topic: column}
        )
    trigger = all_series.get(model.inputs.trigger_topic())
    return place_objects(
        model.inputs, [*all_series.values()], trigger, detected, np.array([*ids], object)
    )


def lone_results(lone, messages):
    """{(id, a step's end): its belief and verdicts}, from a lone filter for each object."""
    stamps = [ns(stamp) for _, stamp, _ in messages]
    if period := lone.inputs.period:
        ends = list(range(stamps[0] // period * period + period, stamps[-1] + period + 1, period))
    else:
        ends = [stamp for stamp, each in zip(stamps, messages, strict=True) if each[0] == "x"]
    in_step = np.array(ends)[np.searchsorted(ends, stamps, "right" if period else "left")]
    found = {}
    for id_ in "pqrst":
        run, last_seen = None, 0
        for end in ends:
            own = [messages[at] for at in np.flatnonzero(in_step == end)]
            own = [
                (t, s, dict(zip(*v, strict=True)).get(id_) if t in "xy" else v) for t, s, v in own
            ]
            run = run if end - last_seen <= ns(EXPIRE) else None
            if any(topic in "xy" and value is not None for topic, _, value in own):
                run, last_seen = run or Run(lone, start=own[0][1]), end
            if run:
                for topic, stamp, value in own:
                    run.send(topic, stamp, value, now=stamp)
                run.tracker.tick(end)
                found[id_, end] = run.tracker.step.belief.probabilities, run.tracker.step.verdicts
    return found


@pytest.mark.parametrize("seed", range(40))
def test_each_object_equals_a_lone_filter_live_and_in_a_recording(model_of, seed):
    random = np.random.default_rng(seed)
    (model, lone), messages = models(model_of, random), traffic(random)
    expected = lone_results(lone, messages)

    scene = recorded(model, messages)
    tracks, trellis = scene.tracks, model.trellis(scene.tracks.readings)
    keys = list(zip(tracks.names[tracks.ids], tracks.readings.ends.tolist(), strict=True))
    assert sorted(keys) == sorted(expected)
    assert trellis.filter() == approx(np.array([expected[key][0] for key in keys]), abs=1e-12)

    # Late messages change the past, so each step is read once all have come.
    run = Run(model)
    run.tracker.max_delay = ns(100)
    arrivals = [stamp for _, stamp, _ in messages] + random.uniform(0, 0.4, len(messages))
    for at in arrivals.argsort():
        run.tick(arrivals[at])
        run.send(*messages[at])
    run.tick(arrivals.max() + 0.25)
    steps = [step for step in run.tracker.history.steps if step.end <= scene.ends[-1]]
    live = {
        (id_, step.end): (step, at) for step in steps for id_, at in step.objects.places.items()
    }
    assert live.keys() == expected.keys()
    for key, (step, at) in live.items():
        assert step.objects.belief.probabilities[:, at] == approx(expected[key][0], abs=1e-12)
        assert [(v[at], d[at]) for v, d in step.objects.verdicts.values()] == expected[key][1]


@pytest.mark.parametrize("seed", range(40, 70))
def test_the_node_and_a_recording_give_the_same_answers_and_reasons(model_of, seed):
    random = np.random.default_rng(seed)
    (model, _), messages = models(model_of, random), traffic(random)
    run, own = Run(model, start=messages[0][1]), {}

    def note(step):
        objects, said = step.objects.places, run.tracker.object_answers()
        own.update({(id_, step.end): [each[at] for each in said] for id_, at in objects.items()})
        run.said[step.end] = run.tracker.answers

    run.tracker._on_estimate = note
    for topic, stamp, value in [*messages, (None, messages[-1][1] + 0.25, None)]:
        while (due := run.tracker.next_tick()) <= ns(stamp):
            run.tracker.tick(due)
        if topic:
            run.send(topic, stamp, value, now=stamp)

    scene = recorded(model, messages)
    trellis = model.trellis(scene.tracks.readings)
    beliefs = trellis.filter()
    decided, tracks = Decisions(model, scene.with_rows(trellis.readings), beliefs), scene.tracks
    said = np.transpose(list(decided.step_answers.values())).tolist()
    assert said == [run.said[end] for end in scene.ends.tolist()]
    keys = zip(tracks.names[tracks.ids], tracks.readings.ends.tolist(), strict=True)
    assert np.transpose(list(decided.object_answers.values())).tolist() == [
        own[key] for key in keys
    ]
    later = [each for each in decided.changes() if each.time > scene.ends[0]]
    assert later and set(later) <= set(run.changes)


PEOPLE = """
states: [person, car]
transition: identity
objects: {expire: 1, most: 3}
sensors:
  tracks: {topic: tracks, each: e, id: id, bins: [0.5], timeout: 0.5,
           likelihood: [[0.01, 0.99], [0.99, 0.01]]}
decisions:
  person: {states: [person], enter: 0.9, exit: 0.2, when_stale: true}
  ever: {states: [person], enter: 0.9, exit: 0}
"""


@pytest.fixture
def people(model_of):
    run = Run(model_of(PEOPLE))
    run.frame = lambda ids, values: run.send(
        "tracks", (now := run.tracker.now / 1e9 + 0.1), (list(ids), values), now=now
    )
    run.counts = lambda: {key: int(n) for key, n in run.status("objects").values.items()}
    return run


def test_an_object_that_leaves_raises_nothing_and_opens_no_latch(people):
    people.frame("p", [1])
    assert people.answers == [True, True]
    assert people.changes[-1].reason == "object p: tracks +6.6 bits"
    for _ in range(11):
        people.frame("", [])
    assert (people.answers, people.stale) == ([False, True], [])
    assert people.changes[-1].reason == "no such object"
    people.tick(people.tracker.now / 1e9 + 0.6)
    assert (people.answers, people.stale) == ([True, True], ["tracks"])


@pytest.mark.parametrize(("ids", "values"), [(["", ""], [0, 0]), ("p", [np.nan]), ("p", ["?!"])])
def test_a_tracker_that_sends_nothing_usable_is_no_empty_scene(people, ids, values):
    people.frame("", [])
    assert people.answers[0] is False
    for _ in range(6):
        people.frame(ids, values)
    assert people.answers[0] is True


def test_repeated_and_empty_ids_are_counted(people):
    people.frame(["p", "", "p", "=q"], [1, 1, 1, 0])
    objects = people.tracker.step.objects
    assert list(objects.places) == ["p", "=q"]
    assert objects.belief.probabilities[0, 0] == approx(0.99**2 / (0.99**2 + 0.01**2))
    assert (people.counts()["repeated ids"], people.counts()["empty ids"]) == (1, 1)


def test_before_any_message_there_are_not_too_many(people):
    people.tick(100)
    assert people.stale == ["tracks"]


def test_past_the_most_the_newcomers_are_counted_and_decisions_fail_safe(people):
    people.frame(map(str, range(10_000)), [0] * 10_000)
    assert (people.answers[0], people.stale) == (True, ["too many objects"])
    assert (people.counts()["alive"], people.counts()["refused"]) == (3, 9997)
    for _ in range(11):
        people.frame("012", [0, 0, 0])
    assert people.answers[0] is False


def test_ids_that_never_repeat_are_pointed_out_and_leave_nothing_behind(model_of):
    run = Run(model_of(PEOPLE.replace("most: 3", "most: 1000")))
    for frame in range(1, 400):
        run.send("tracks", 100 + frame / 10, ([f"id{frame}"], [0]), now=100 + frame / 10)
    status = run.status("objects")
    assert (status.values["alive"], status.values["seen once"]) == ("11", "388")
    assert "only once" in status.message and len(run.tracker.history.steps) < 40


def test_a_new_model_with_the_same_states_keeps_the_objects(people, model_of):
    people.frame("p", [1])
    new = Run(model_of(PEOPLE.replace("0.9,", "0.8,")))
    new.tracker.take_over(people.tracker, same_states=True)
    new.send("tracks", 100.2, ([], []), now=100.2)
    assert new.answers[0] and new.tracker.step.objects.belief.probabilities[0] == approx([0.99])
