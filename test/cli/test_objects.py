"""Every command, on a model with objects."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import bayes_filter

# With T the identity, each reading multiplies or divides an object's odds of being a person by 4.
MODEL = """
states: [person, post]
transition: identity
objects: {expire: 1.5}
sensors:
  seen:
    topic: tracks
    type: vision_msgs/msg/Detection2DArray
    each: detections
    id: id
    field: results[0].hypothesis.class_id
    values: [p, q]
    likelihood: [[0.8, 0.2], [0.2, 0.8]]
    timeout: 1.5
decisions:
  person: {states: [person], enter: 0.9, exit: 0.3, when_stale: true}
"""
FRAMES = [
    {"007": "q"},
    {"007": "q", "7": "p"},
    {"7": "p"},
    {"7": "p", "=a,b": "q"},
    {"007": "p", "=a,b": "q"},  # 007 has expired, and starts afresh
    {"=a,b": "q"},
]
# Each row's time, id and power of 4.
EXPECTED = [
    (0, "007", -1),
    *[(1, "007", -2), (1, "7", 1)],
    *[(2, "007", -2), (2, "7", 2)],
    *[(3, "7", 3), (3, "=a,b", -1)],
    *[(4, "007", 1), (4, "7", 3), (4, "=a,b", -2)],
    *[(5, "007", 1), (5, "=a,b", -3)],
]
TRUTH = {"007": "post", "7": "person", "=a,b": "post"}
START = 1_700_000_000


@pytest.fixture
def model(write):
    return write("model.yaml", MODEL)


@pytest.fixture
def frame():
    rows = [(START + at, *pair) for at, own in enumerate(FRAMES) for pair in own.items()]
    return pd.DataFrame(rows, columns=["time", "id", "seen"])


@pytest.fixture
def table(frame, tmp_path):
    frame.assign(truth=frame["id"].map(TRUTH)).to_csv(tmp_path / "tracks.csv", index=False)
    return tmp_path / "tracks.csv"


def write_tracks(path, frames):
    from support.bag_writer import detections, write_bag

    def message(at, own):
        found = detections(*({seen: 1.0} for seen in own.values()), seconds=START + at)
        for detection, id_ in zip(found.detections, own, strict=True):
            detection.id = id_
        return "/tracks", START + at, found

    return write_bag(path, [message(*each) for each in enumerate(frames)])


@pytest.fixture
def bag(tmp_path):
    return write_tracks(tmp_path / "tracks", FRAMES)


def read(outcome):
    assert outcome.status == 0, outcome.err
    rows = pd.read_csv(io.StringIO(outcome.out), dtype={"id": str})
    return rows.assign(id=rows["id"].str.removeprefix("'"))


def assert_is_expected(rows, expected=EXPECTED):
    times, ids, powers = zip(*expected, strict=True)
    assert (list(rows["time"] - START), list(rows["id"])) == (list(times), list(ids))
    assert list(rows["p_person"]) == approx([1 / (1 + 4.0**-power) for power in powers])


@pytest.mark.parametrize("source", ["table", "bag"])
def test_replay_has_a_row_for_each_live_object_in_each_step(cli, model, request, source):
    outcome = cli("replay", model, request.getfixturevalue(source))
    assert outcome.out.startswith("time,id,state,p_person,p_post,person\n")
    assert_is_expected(rows := read(outcome))
    assert '"\'=a,b"' in outcome.out
    # An undecided object says true only while it is seen.
    assert "".join("ft"[each] for each in rows["person"]) == "fftfttfttfff"


def test_python_takes_a_data_frame_in_any_order(model, frame):
    rows = bayes_filter.replay(model, frame[::-1])
    assert_is_expected(rows.sort_values(["time", "id"]))
    assert rows["person"].dtype == bool and rows["time"].is_monotonic_increasing


def test_smoothing_the_path_and_the_likelihood_keep_the_objects_apart(cli, model, table):
    finals = [-2, -2, 3, -2, 3, 3, -3, 1, 3, -3, 1, -3]
    expected = [(*row[:2], final) for row, final in zip(EXPECTED, finals, strict=True)]
    rows = read(cli("replay", model, table, "--viterbi"))
    assert_is_expected(rows, expected)
    assert list(rows["state"]) == ["person" if final > 0 else "post" for final in finals]
    each = [np.log((0.8**count + 0.2**count) / 2) for count in (2, 3, 3, 1)]
    assert float(cli("replay", model, table, "--log-likelihood").out) == approx(sum(each))


def test_between(cli, model, bag):
    assert_is_expected(read(cli("replay", model, bag, "--between", 2, 3)), EXPECTED[3:7])
    assert list(read(cli("extract", model, bag, "--between", 3, 3.5))["id"]) == ["7", "=a,b"]


def test_events_are_about_the_scene(model, bag, write):
    ((start, end, decision, reason),) = bayes_filter.replay(model, bag, events=True).to_numpy()
    assert (start - START, end - START, decision) == (1, 5, "person") and "undecided" in reason
    trusting = write("trusting.yaml", MODEL.replace(", when_stale: true", ""))
    ((start, end, _, reason),) = bayes_filter.replay(trusting, bag, events=True).to_numpy()
    assert (start - START, end - START) == (2, 5) and reason == "object 7: seen +2.0 bits"


def test_classify_judges_each_detection_alone(cli, model, table, frame):
    rows = read(cli("classify", model, table))
    assert list(rows["id"]) == list(frame["id"])
    assert list(rows["p_person"]) == approx(list(frame["seen"].map({"p": 0.8, "q": 0.2})))


VALUES = """
states: [a, b]
transition: [[0.9, 0.1], [0.2, 0.8]]
period: 1
objects: {expire: 2, column: track}
signals: {speed: {}}
sensors:
  fast: {value: "mean(last(speed, 3))", bins: [0], likelihood: [[0.7, 0.3], [0.2, 0.8]]}
  tag: {per_step: hold, values: [0, 1], likelihood: [[0.6, 0.4], [0.3, 0.7]]}
"""


def test_the_extracted_table_replays_to_the_same_beliefs(cli, model, bag, write, tmp_path):
    assert cli("extract", model, bag, "-o", tmp_path / "values.csv").status == 0
    assert_is_expected(
        read(cli("replay", model, tmp_path / "values.csv")).sort_values(["time", "id"])
    )

    random, model = np.random.default_rng(0), write("values.yaml", VALUES)
    data = pd.DataFrame({"time": np.arange(80) / 2, "track": random.choice(list("uvw"), 80)})
    data["speed"], data["tag"] = random.normal(size=80), random.choice([0, 1, np.nan, np.nan], 80)
    again = bayes_filter.replay(model, bayes_filter.extract(model, data))
    pd.testing.assert_frame_equal(again, bayes_filter.replay(model, data), check_like=True)


@pytest.mark.parametrize("how", ["column", "ids", "spans"])
def test_eval_scores_the_seen_rows_and_each_objects_events(cli, model, table, write, how):
    lines = {
        "ids": "id,label\n" + "".join(f'"{id_}",{label}\n' for id_, label in TRUTH.items()),
        "spans": "start,end,id,label\n" + "".join(f'0,9,"{i}",{t}\n' for i, t in TRUTH.items()),
    }
    given = ["--labels", write("labels.csv", lines[how])] if how in lines else ["--label", "truth"]
    report = json.loads(cli("eval", model, table, *given, "--json").out)
    assert (report["rows"], report["changes"], report["filter"]["flips"]) == (9, 0, 0)
    assert report["filter"]["confusion"] == [[3, 0], [1, 5]]
    scores = report["decisions"]["person"]
    assert (scores["events"], scores["caught"], scores["delay"]["steps"]) == (1, 1, 0)
    assert scores["false_alarms_at"] == [{"sequence": 1, "start": 4, "end": 4, "id": "007"}]
    assert "  4 to 4, id 007\n" in cli("eval", model, table, *given).out


def test_simulated_objects_come_and_go_and_keep_their_state(cli, model, tmp_path):
    cli("simulate", model, "--steps", 3000, "--seed", 1, "-o", tmp_path / "made.csv")
    made = pd.read_csv(tmp_path / "made.csv")
    assert list(made) == ["time", "id", "state", "seen"] and len(made) == 3 * 3000
    states = made.groupby("id")["state"]
    assert states.nunique().max() == 1 and 250 < states.ngroups < 350
    assert (states.first() == "person").mean() == approx(0.5, abs=0.1)
    report = bayes_filter.evaluate(model, tmp_path / "made.csv", "state")
    assert report["classify"]["accuracy"] == approx(0.8, abs=0.02)
    assert report["smooth"]["accuracy"] > 0.99


def test_the_bag_has_the_objects_and_the_scenes_decision(cli, model, bag, tmp_path):
    from mcap.reader import make_reader
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    assert cli("replay", model, bag, "-o", tmp_path / "out.mcap") == (0, "", "")
    store, topics = get_typestore(Stores.EMPTY), {}
    with (tmp_path / "out.mcap").open("rb") as file:
        for schema, channel, record in make_reader(file).iter_messages():
            store.register(get_types_from_msg(schema.data.decode(), schema.name))
            message = store.deserialize_cdr(record.data, schema.name)
            topics.setdefault(channel.topic.removeprefix("/bayes_filter/"), []).append(message)
    assert [each.data for each in topics.pop("decisions/person")] == [0, 1, 1, 1, 1, 0]
    (messages,) = topics.values()
    assert (messages[0].states, messages[0].decisions) == (["person", "post"], ["person"])
    rows = [
        (message.header.stamp.sec, each.id, each.probabilities[0], *each.decisions)
        for message in messages
        for each in message.objects
    ]
    assert_is_expected(rows := pd.DataFrame(rows, columns=["time", "id", "p_person", "person"]))
    assert list(rows["person"]) == list(read(cli("replay", model, bag))["person"])


@pytest.mark.parametrize("frames", [FRAMES, [{}, {}]], ids=["objects", "none"])
@pytest.mark.parametrize(
    "words",
    [
        "replay --plot f.png --viterbi",
        "replay --plot f.html -o f.mcap --predict 2",
        "replay --events",
        "replay --log-likelihood",
        "extract --plot f.png",
        "classify",
    ],
)
def test_each_output_is_written_even_if_no_object_comes(cli, model, monkeypatch, frames, words):
    monkeypatch.chdir(model.parent)
    command, *options = words.split()
    outcome = cli(command, model, write_tracks(model.with_name("tracks"), frames), *options)
    assert (outcome.status, outcome.err) == (0, "")
    assert all(model.with_name(name).stat().st_size for name in options if name.startswith("f."))


def test_inspects_advice_on_ids_leads_to_a_model_of_each_object(cli, bag, write):
    advice = " ".join(cli("inspect", bag).out.split())
    objects, each, id_ = re.findall(r"'((?:objects|each|id): [^']*)'", advice)
    field = "field: 'results[0].hypothesis.class_id'"
    numbers = "values: [p, q], likelihood: [[0.8, 0.2], [0.2, 0.8]]"
    model = f"""
        states: [person, post]
        transition: identity
        {objects}
        sensors: {{seen: {{topic: tracks, {each}, {id_}, {field}, {numbers}}}}}
    """
    rows = read(cli("replay", write("advised.yaml", model), bag))
    assert dict(rows.groupby("id")["state"].first()) == TRUTH


@pytest.mark.parametrize(
    "ids",
    [("007", "7", "7.0"), (str(2**64 - 1), str(2**64 - 2), "1"), ("1", "2", "cart 2")],
    ids=["spelling", "too long for a float", "one word among numbers"],
)
def test_ids_that_look_like_numbers_stay_text_in_tables_and_labels(cli, model, write, ids):
    data = write("d.csv", "time,id,seen\n" + "".join(f"0,{id_},p\n" for id_ in ids))
    pairs = list(zip(ids, ["post", "person", "cart"], strict=True))
    labels = write("labels.csv", "id,label\n" + "".join(f"{a},{b}\n" for a, b in pairs))
    outcome = cli("extract", model, data, "--labels", labels)
    assert list(zip(outcome.column("id"), outcome.column("label"), strict=True)) == pairs


@pytest.mark.parametrize("column", ["time", "state", "person"])
def test_the_ids_column_needs_a_name_of_its_own(cli, write, column):
    clashing = write("clashing.yaml", MODEL.replace("{expire:", f"{{column: {column}, expire:"))
    outcome = cli("check", clashing)
    assert outcome.status == 2 and f"both be called '{column}'" in outcome.err


def test_frames_that_are_not_taken_for_the_time_are_pointed_out(cli, model, frame, tmp_path):
    frame.rename(columns={"time": "frame"}).to_csv(table := tmp_path / "frames.csv", index=False)
    assert "name it with --time" in cli("replay", model, table).err
    assert_is_expected(read(cli("replay", model, table, "--time", "frame")))
    with pytest.warns(UserWarning, match="call it 'time'"):
        bayes_filter.replay(model, frame.set_index("time"))


def test_a_short_name_is_the_time_if_it_rises_within_each_id(cli, model, write):
    rows = [(at, id_, "p") for id_ in range(30) for at in range(2)]
    text = "".join(f"{at},{id_},{seen}\n" for at, id_, seen in rows)
    beliefs = read(cli("replay", model, write("sorted.csv", "t,id,seen\n" + text)))
    assert list(beliefs["time"]) == [0] * 30 + [1] * 30
    assert list(beliefs["p_person"]) == approx([4 / 5] * 30 + [16 / 17] * 30)


@pytest.mark.parametrize("clock", ["t", "frame"])
def test_fit_leaves_out_a_clock_that_starts_again_with_each_id(cli, write, tmp_path, clock):
    rows = "".join(
        f"{at},{id_},{'pq'[id_ % 2]},{id_ % 2}\n" for id_ in range(30) for at in range(3)
    )
    table = write("short.csv", f"{clock},id,seen,truth\n{rows}")
    assert not cli("fit", table, "--id", "id", "--label", "truth", "-o", tmp_path / "m.yaml").status
    assert list(bayes_filter.load(tmp_path / "m.yaml").sensors) == ["seen"]


def test_errors_about_ids_say_what_to_write(cli, model, table, write):
    assert "objects.column" in cli("replay", model, write("t.csv", "track,seen\n1,p\n")).err
    outcome = cli("eval", model, table, "--labels", write("l.csv", "id,label\n07,post\n"))
    assert outcome.status == 2 and "its ids are written like '007'" in outcome.err


def test_spaces_around_an_id_are_not_part_of_it(model, write):
    padded = write("padded.csv", "time,id,seen\n0, 7 ,p\n1,7,p\n")
    assert list(bayes_filter.replay(model, padded)["id"]) == ["7", "7"]


def test_a_labels_files_ids_are_never_passed_over(cli, model, table, frame, write):
    spans = write("spans.csv", "start,end,track_id,label\n0,9,7,person\n")
    outcome = cli("extract", model, table, "--labels", spans)
    assert outcome.status == 2 and "'track_id' names the objects, call it 'id'" in outcome.err

    renamed = write("renamed.yaml", MODEL.replace("{expire:", "{column: track, expire:"))
    table = write("renamed.csv", frame.rename(columns={"id": "track"}).to_csv(index=False))
    spans = write("spans.csv", "start,end,id,label\n0,9,7,person\n")
    rows = bayes_filter.extract(renamed, table, labels=spans)
    assert set(rows.dropna(subset="label")["track"]) == {"7"}
