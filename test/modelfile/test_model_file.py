"""Reading the model file."""

import json
import re
import subprocess
import sys
import zipfile

import jsonschema
import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse
from support import CONFIG, ROOT

import bayes_filter
from bayes_filter import BayesFilterError, LimitError, ModelError

UMBRELLA = """\
states: [rain, dry]
transition:
  rain: [0.7, 0.3]
  dry: [0.3, 0.7]
sensors:
  umbrella:
    topic: umbrella
    values: [true, false]
    likelihood:
      rain: [0.9, 0.1]
      dry: [0.2, 0.8]
"""
EXAMPLES = sorted(CONFIG.glob("*.yaml"))


def test_labels_and_numbers_are_read_as_written(model_of):
    model = model_of("""
        states: [on, off, 01, 1.50, null]
        prior: {on: 1e-3, off: 999/1000}
        sensors:
          s: {values: [y, n], likelihood: [[1, 0.0], {n: 1}, [1/3, 2/3], [.33, .66], [0, 1]]}
    """)
    assert model.states == ["on", "off", "01", "1.50", "null"]
    assert model.prior.tolist() == [0.001, 0.999, 0, 0, 0]
    assert model.sensors["s"].kind.likelihood[:, 0] == approx([1, 0, 1 / 3, 1 / 3, 0])
    assert model.classify({"s": ["y", "N"]})[:, 0].tolist() == [1, 0]


def test_data_matches_the_value_it_plainly_means(model_of):
    model = model_of("{states: 4, sensors: {s: {values: [1, 0.1, NA, Go], likelihood: identity}}}")
    cells = [1, 1.0, "1.0", "TRUE", True, np.float32(0.1).item(), "NA", " go "]
    assert model.classify({"s": cells}).argmax(axis=1).tolist() == [0, 0, 0, 0, 0, 1, 2, 3]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[0.3, 0.7]", "[0.4, 0.7]", ":4: row 'dry' sums to 1.1, not 1$"),
        ("[0.9, 0.1]\n      dry: [0.2,", "[0.9, 0.2]\n      dry: [0.1,", ":10: .*transposed"),
        ("[0.9, 0.1]", "[1.1, -0.1]", ":10: row 'rain' holds 1.1"),
        ("[0.9, 0.1]", "[0.9, high]", ":10: expected a number, but got 'high'"),
        ("[0.9, 0.1]", "[0,9, 0,1]", ":10: expected 2 entries, one for each value"),
        ("  dry: [0.3, 0.7]\n", "", ":2: the state 'dry' has no entry"),
        ("  dry: [0.3, 0.7]", "  dyr: [0.3, 0.7]", ":4: unknown state 'dyr'; did you mean 'dry'"),
        ("  dry: [0.3, 0.7]", "  rain: [0.3, 0.7]", ":4: the key 'rain' is repeated"),
        ("  dry: [0.3, 0.7]", "\tdry: [0.3, 0.7]", ":4: not YAML.*tabs"),
        ("transition:\n  rain: [", "transition:\n  rain:\xa0[", "line 3 has a no-break space"),
        ("states:", "```yaml\nstates:", ":1: not YAML.*Markdown fence"),
        ("[rain, dry]", "[rain, rain]", ":1: 'rain' is listed twice"),
        ("topic:", "topik:", ":7: in sensors.umbrella, unknown key 'topik'; did you mean 'topic'"),
        ("topic: umbrella", "field: data", ":7: .*'field' needs a 'topic'"),
        ("topic: umbrella", "topic: u\n    field: a+", ":8: .*'a\\+'"),
        ("topic: umbrella", "topic: u\n    empty: 3", ":8: .*empty: '3' is not one of its values"),
        ("topic: umbrella", "topic: u\n    sector: [-30, 30]", ":8: .*radians"),
        ("topic: umbrella", "topic: u\n    box: {x: [1, 0]}", ":8: .*lesser first"),
        ("topic: umbrella", "topic: u\n    box: {x: [1]}", r":8: .*\[from, to\]"),
        ("topic: umbrella", "topic: u\n    box: {w: [0, 1]}", ":8: .*unknown key 'w'"),
        ("topic: umbrella", "topic: u\n    box: {x: [0, 1]}\n    reduce: min", ":9: .*'field'"),
        ("topic: umbrella", "topic: u\n    frame: base", ":8: .*needs one"),
        ("topic: umbrella", "topic: u\n    roi: {rows: [0, 1]}", r":8: .*min\(depth\)"),
        ("topic: umbrella", "topic: u\n    field: a\n    roi: {rows: [0.5, 1]}", ":9: .*whole"),
        ("topic: umbrella", "topic: u\n    field: a\n    roi: {rows: [9, 2]}", ":9: .*no pixels"),
        ("topic: umbrella", "weight: -1", ":7: .*weight must be"),
        ("topic: umbrella", "per_step: mean", ":7: .*needs 'bins' or 'gaussian'"),
        ("topic: umbrella", "bins: [1]", "exactly one of.*not values and bins"),
        ("values: [true, false]", "bins: [.inf]", ":8: .*finite and rising"),
        ("states:", "format: 2\nnew: 1\nstates:", ":1: unknown format 2"),
        ("states:", "period: 0\nstates:", ":1: 'period' must be"),
        ("states:", "period: 1\ntrigger: umbrella\nstates:", ":2: .*not both"),
        ("states:", "trigger: rain\nstates:", ":1: unknown sensor 'rain'"),
        ("states:", "dwell: [1, 2]\nstates:", ":1: 'dwell' needs a 'period'"),
        ("states:", "prior: [1, 1]\nstates:", ":1: the prior sums to 2"),
        (
            "states:",
            "decisions: {a: {states: rain, enter: 0.1, exit: 0.9}}\nstates:",
            "exit <= enter",
        ),
        ("states:", "decisions: {a b: {states: rain, enter: 1, exit: 0}}\nstates:", "topic name"),
        ("sensors:", "sensors:\n  b: {topic: b, scores: [rain]}", "'period: .*'trigger: "),
        (UMBRELLA, "", "an empty file"),
        (UMBRELLA, "[1, 2]", "must be a mapping"),
    ],
)
def test_errors_give_file_line_and_cause(model_of, old, new, message):
    assert old in UMBRELLA
    with pytest.raises(ModelError, match=message) as caught:
        model_of(UMBRELLA.replace(old, new))
    assert str(caught.value).count("model.yaml:") == 1


def test_a_word_in_quotes_is_a_name(model_of, tmp_path):
    text = UMBRELLA.replace("topic: umbrella", 'topic: "true"\n    column: "null"')
    bayes_filter.save(model_of(text), tmp_path / "saved.yaml", like=tmp_path / "model.yaml")
    sensor = bayes_filter.load(tmp_path / "saved.yaml").sensors["umbrella"]
    assert (sensor.column, sensor.source.topic) == ("null", "true")


def test_a_transposed_table_that_is_not_square(model_of):
    text = (
        "{states: 2, sensors: {s: {values: 3, likelihood: [[0.1, 0.2], [0.3, 0.3], [0.6, 0.5]]}}}"
    )
    with pytest.raises(ModelError, match="transposed"):
        model_of(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows(model_of, encoding):
    assert model_of(UMBRELLA.replace("\n", "\r\n").encode(encoding)).states == ["rain", "dry"]


@pytest.mark.parametrize("period", [0.01, 1, 50])
def test_dwell_holds_at_any_period(model_of, period):
    model = model_of(f"{{states: [a, b], period: {period}, dwell: {{a: 2, b: 8}}}}")
    settled = 1 - np.exp(-(1 / 2 + 1 / 8) * period)  # the two-state chain's closed form
    assert model.transition[:, 1] == approx([0.8 * settled, 1 - 0.2 * settled], abs=1e-12)


def test_the_schema_file_is_current_and_accepts_the_examples(cli):
    schema = json.loads((ROOT / "resource" / "model.schema.json").read_text())
    assert schema == json.loads(cli("schema").out), "run: bayes-filter schema > that file"
    for example in EXAMPLES:
        jsonschema.validate(yaml.safe_load(example.read_text()), schema)


def test_tables_in_npz_files(model_of, tmp_path):
    ring = sparse.csr_matrix(np.roll(np.eye(300), 1, axis=1))
    sparse.save_npz(tmp_path / "ring.npz", ring)
    np.savez(tmp_path / "t.npz", prior=np.eye(300)[7], seen=np.full((300, 2), 0.5))
    model = model_of("""
        states: 300
        prior: t.npz:prior
        transition: ring.npz
        sensors: {s: {values: 2, likelihood: "t.npz:seen"}}
    """)
    assert model.viterbi({"s": [0, 1]}).tolist() == [8, 9]

    np.savez(tmp_path / "pickled.npz", np.array([{"a": 1}]))
    ring.indices[0] = 10**6
    sparse.save_npz(tmp_path / "stray.npz", ring)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "t.npz").read_bytes()[:200])
    for name, cause in {
        "pickled.npz": "allow_pickle",
        "stray.npz": "must be < 300",
        "cut.npz": "not a whole .npz",
        "t.npz": "one of: prior, seen",
        "none.npz": "No such file",
    }.items():
        with pytest.raises(ModelError, match=cause):
            model_of(f"{{states: 300, transition: {name}}}")


def binary_variables(count):
    return "variables:\n" + "".join(
        f"  v{n}: {{states: 2, transition: [[0.5, 0.5], [0.5, 0.5]]}}\n" for n in range(count)
    )


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(35))
OVERSIZED = {
    "joint states": binary_variables(40),
    "non-zero entries": binary_variables(20),
    "states": "states: 1000000000",
    "entries in a table": "{states: 1e6, sensors: {s: {values: 1e6, likelihood: identity}}}",
    "aliases": BOMB,
    "nesting": "states: " + "[" * 100,
    "bytes": "#" * 33_000_000,
}


@pytest.mark.parametrize("what", OVERSIZED)
def test_a_model_past_a_limit_is_refused_under_a_memory_cap(write, what):
    check = 'ulimit -v 1500000; OPENBLAS_NUM_THREADS=1 "$0" -m bayes_filter check "$1"'
    command = ["bash", "-c", check, sys.executable, write("model.yaml", OVERSIZED[what])]
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False)
    assert result.returncode == 2
    assert what in result.stderr and "over the limit of" in result.stderr


def test_endless_nesting_is_refused(model_of):
    with pytest.raises(BayesFilterError, match="nesting"):  # by us, or by a newer libyaml
        model_of("states: " + "[" * 100_000)


def test_an_npz_bomb_is_refused_before_it_is_unpacked(model_of, tmp_path):
    with zipfile.ZipFile(tmp_path / "big.npz", "w") as archive:
        archive.writestr("table.npy", b"never unpacked")
        archive.getinfo("table.npy").file_size = 808_000_000  # as the archive's index will say
    with pytest.raises(LimitError, match="unpacked bytes"):
        model_of("{states: 2, transition: big.npz}")


WORDS = """
    states prior transition dwell period trigger sensors actions decisions variables
    values bins gaussian text scores key given likelihood mean std identity x.npz
    rain door open action true null 0 1 -1 2.5 1e999 1e-999 1/0 .nan .inf 1e300
    [] {} [[]] [1] {a:1} [{}] '' *a &a << !!x "\\0"
""".split()


@settings(max_examples=1500)
@given(st.data())
def test_any_damaged_file_gives_a_model_or_a_clear_error(tmp_path_factory, data):
    text = data.draw(st.sampled_from(EXAMPLES)).read_text()
    pieces = re.split(r"([\w./]+|\[[^][]*\]|\{[^{}]*\})", re.sub("#.*", "", text))
    for _ in range(data.draw(st.integers(1, 3))):
        place = data.draw(st.integers(0, len(pieces) // 2 - 1)) * 2 + 1
        pieces[place] = data.draw(st.sampled_from(WORDS) | st.text(max_size=4))
    path = tmp_path_factory.getbasetemp() / "damaged.yaml"
    path.write_text("".join(pieces))
    try:
        assert bayes_filter.load(path).prior.sum() == approx(1)
    except BayesFilterError as error:
        assert str(error).startswith(str(path))
