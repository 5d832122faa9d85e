import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.sparse import diags
from support import CONFIG

from bayes_filter import Categorical, Gaussian, Model, ModelError, load, save
from bayes_filter.model.sampling import sample

EXAMPLES = sorted(CONFIG.glob("*.yaml"))


def assert_same_beliefs(ours, theirs):
    data = next(sample(ours, 200, seed=1))[1]
    assert theirs.states == ours.states
    for mode in ["classify"] + ["smooth"] * (ours.transition is not None):
        assert getattr(theirs, mode)(data) == approx(getattr(ours, mode)(data), abs=1e-12)


def settings_of(model):
    channels = model.inputs.channels.items()
    return (
        (model.period, model.inputs.trigger),
        {n: (c.source, c.per_step, c.timeout, c.column) for n, c in channels},
        {name: sensor.weight for name, sensor in model.sensors.items()},
        {n: {**vars(d), "states": list(d.states)} for n, d in model.decisions.items()},
    )


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_every_example_comes_back(path, tmp_path):
    model = load(path)
    save(model, tmp_path / "saved.yaml")
    saved = load(tmp_path / "saved.yaml")
    assert_same_beliefs(model, saved)
    assert settings_of(saved) == settings_of(model)


@pytest.mark.parametrize(
    "path", [path for path in EXAMPLES if not load(path).variables], ids=lambda path: path.stem
)
def test_like_keeps_every_comment_and_setting(path, tmp_path):
    model = load(path)
    save(model, tmp_path / "saved.yaml", like=path)
    comments = [re.findall("#.*", each.read_text()) for each in (path, tmp_path / "saved.yaml")]
    assert comments[0] == comments[1]
    assert_same_beliefs(model, load(tmp_path / "saved.yaml"))
    assert settings_of(load(tmp_path / "saved.yaml")) == settings_of(model)


def test_comments_stay_by_their_keys_and_merged_sensors_part_ways(write, tmp_path):
    like = write(
        "like.yaml",
        """\
        states: [a, "b # c"]  # two
        sensors:
          # the first
          left: &side {topic: side, field: x, bins: [1]}  # shared
          right:
            <<: *side
            field: z  # its own
        # the end
        """,
    )
    kinds = {"left": Categorical(2, np.eye(2)), "right": Gaussian([0, 1], [1, 2])}
    save(Model(["a", "b # c"], kinds), tmp_path / "saved.yaml", like=like)
    text = (tmp_path / "saved.yaml").read_text()
    for pattern in r'"b # c"\] +# two\n', r"# the first\n  left: +# shared\n", "z +# its own\n":
        assert re.search(pattern, text)
    assert text.endswith("# the end\n")
    right = load(tmp_path / "saved.yaml").sensors["right"]
    assert (right.source.topic, right.source.path, right.kind.std[1]) == ("side", "z", 2)


def assert_names_survive(names, path):
    table = np.arange(1.0, len(names) ** 2 + 1).reshape(len(names), -1)
    table /= table.sum(axis=1, keepdims=True)
    save(Model(names, {names[0]: Categorical(names, table)}, transition=table), path)
    saved = load(path)
    assert saved.states == saved.sensors[names[0]].kind.values == names
    assert saved.transition == approx(table, abs=1e-15)


def test_awkward_names_stay_the_same_text(tmp_path):
    names = ["on", "1.0", "1", "true", "007", "=x", "a: b", "~", "null", "- x", "*a", "#", " 中 "]
    assert_names_survive([*names, "'", '"', "a\nb", "1/3", "..."], tmp_path / "model.yaml")


@settings(max_examples=40)
@given(st.lists(st.text(min_size=1, max_size=6), min_size=2, max_size=4, unique=True))
def test_any_names_stay_the_same_text(tmp_path, names):
    assert_names_survive(names, tmp_path / "model.yaml")


def test_a_large_sparse_transition_stays_small(tmp_path):
    ring = diags([0.9, 0.1, 0.1], [0, 1, -399], shape=(400, 400))
    model = Model(400, {"x": Gaussian(np.arange(400) / 7, np.ones(400))}, transition=ring)
    save(model, tmp_path / "ring.yaml")
    assert (tmp_path / "ring.yaml").stat().st_size < 50_000
    assert_same_beliefs(model, load(tmp_path / "ring.yaml"))


def test_a_file_that_would_not_load_is_not_written(umbrella, write):
    like = write("like.yaml", "decisions: {wet: {states: [snow], enter: 0.9, exit: 0.1}}")
    target = write("model.yaml", "precious")
    with pytest.raises(ModelError, match="snow"):
        save(umbrella, target, like=like)
    assert target.read_text() == "precious"


def test_a_clock_and_a_frame_come_back(write, tmp_path):
    path = write(
        "model.yaml",
        """\
        states: [a, b]
        sensors:
          near: {topic: scan, sector: [-1, 1], frame: base_link, stamp: arrival, bins: [1],
                 likelihood: [[1, 0], [0, 1]]}
        """,
    )
    save(load(path), tmp_path / "saved.yaml")
    source = load(tmp_path / "saved.yaml").sensors["near"].source
    assert (source.frame, source.stamp) == ("base_link", "arrival")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("box: {z: [0.1, .inf]}", {"box": {"z": (0.1, np.inf)}, "path": "count(x)"}),
        ("box: {x: [0, 1]}, sector: [0, 1]", {"path": "count(x)", "reduce": None}),
        ("box: {x: [0, 1]}, sector: [0, 1], field: ranges", {"path": "ranges", "reduce": "min"}),
        ("box: {x: [0, 1]}, sector: [0, 1], field: count(x)", {"path": "count(x)"}),
        ("field: max(z), frame: base", {"frame": "base"}),
        ("field: min(depth), roi: {rows: [-40, null]}", {"roi": {"rows": (-40, None)}}),
        ("where: {a: [b, 1], c: [d], e: f}", {"where": {"a": ("b", "1"), "c": ("d",), "e": "f"}}),
    ],
)
def test_regions_and_lists_come_back(write, tmp_path, keys, expected):
    sensor = f"{{topic: t, {keys}, bins: [1], likelihood: identity}}"
    model = load(write("model.yaml", f"states: [a, b]\nsensors: {{s: {sensor}}}"))
    save(model, tmp_path / "saved.yaml")
    source = load(tmp_path / "saved.yaml").sensors["s"].source
    assert source == model.sensors["s"].source
    assert {key: getattr(source, key) for key in expected} == expected
