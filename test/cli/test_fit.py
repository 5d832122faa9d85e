import re

import numpy as np
import pytest
from pytest import approx
from support import CONFIG
from support.bag_writer import make, scan, temperature, write_bag

from bayes_filter import Binned, load

TABLE = "x,colour,y\n0,red,a\n2,red,a\n4,blue,b\n6,red,b\n"


@pytest.fixture
def fitted(cli, tmp_path):
    def fitted(*arguments):
        outcome = cli("fit", *arguments, "-o", tmp_path / "fitted.yaml")
        assert outcome.status == 0, outcome.err
        return load(tmp_path / "fitted.yaml")

    return fitted


def test_the_file_shows_where_topics_go_and_the_choices_are_told(cli, write):
    outcome = cli("fit", write("d.csv", TABLE), "--label", "y", "--sensors", "x", "--plain")
    assert "x: gaussian" in outcome.err
    filled = re.sub(r"# (?=topic:|type:|field:)", "", outcome.out).replace("TOPIC", "heat")
    model = load(write("m.yaml", filled.replace("PACKAGE/msg/TYPE", "std_msgs/msg/Float64")))
    assert model.inputs.topics == {"heat": ["x"]}
    assert model.classify({"x": [2]})[0, 0] == approx(0.982014, abs=1e-6)


def test_labels_stay_text_and_their_spellings_are_joined(fitted, write):
    labels = ["on", "007", "=x", "a: b", "1.50", "none"]
    rows = [f"{n}.25,{label}" for n, label in enumerate([*labels, " ON", "1.5", "NA", "'=x"])]
    model = fitted(write("d.csv", "\n".join(["x,y", *rows])), "--label", "y", "--plain")
    assert dict(zip(model.states, model.prior * 9, strict=True)) == approx(
        dict(zip(labels, [2, 1, 2, 1, 2, 1], strict=True))
    )


def test_several_files_and_label_columns(fitted, write):
    files = write("1.csv", "p;q;x\na;u;1,5\na;v;2,5\n"), write("2.csv", "x,q,p\n3.5,u,a\n4.5,u,b\n")
    model = fitted(*files, "--label", "p,q", "--plain")
    assert model.states == ["a_u", "a_v", "b_u"]
    assert model.sensors["x"].kind.mean == approx([2.5, 2.5, 4.5])


def test_from_a_model_keeps_all_but_its_numbers(cli, fitted, tmp_path):
    source, data = CONFIG / "blocked_path.yaml", tmp_path / "data.csv"
    cli("simulate", source, "--steps", 20_000, "--seed", 1, "-o", data)
    truth, model = load(source), fitted(data, "--label", "state", "--from", source)
    comments = [re.findall("#.*", each.read_text()) for each in (source, tmp_path / "fitted.yaml")]
    assert comments[0] == comments[1]
    assert (model.period, list(model.decisions)) == (0.1, ["blocked"])
    assert model.transition == approx(truth.transition, abs=0.01)
    for name, sensor in truth.sensors.items():
        own = model.sensors[name]
        assert (own.source, own.weight, own.per_step) == (
            sensor.source,
            sensor.weight,
            sensor.per_step,
        )
        assert own.kind.likelihood == approx(sensor.kind.likelihood, abs=0.04)
        assert (own.kind.likelihood != sensor.kind.likelihood).any()


def test_a_bag_with_a_skeleton_and_a_label_topic(fitted, write, tmp_path):
    messages = [("/truth", 2.5, make("std_msgs/String", "cold"))]
    for second in range(1, 11):
        hot = second > 6
        messages += [
            ("/heat", second + 0.1, temperature(30 * hot + second % 2, second + 0.1)),
            ("/heat", second + 0.2, temperature(30 * hot + 2, second + 0.2)),
            ("/scan", second + 0.3, scan([np.inf if hot else second])),
            ("/cmd", second + 0.4, make("std_msgs/Float64", float(second == 7))),
        ]
    messages.append(("/truth", 7.5, make("std_msgs/String", "hot")))
    skeleton = write(
        "skeleton.yaml",
        """
        period: 1
        sensors:
          heat: {topic: heat, field: temperature, per_step: mean}
          ahead: {topic: scan, field: "ranges[0]"}
          clipped: {topic: scan, field: "ranges[0]", gaussian: {}}
        actions: {topic: cmd, bins: [0.5], values: [idle, stoke]}
        """,
    )
    bag = write_bag(tmp_path / "bag", sorted(messages, key=lambda each: each[1]))
    model = fitted(bag, "--label", "/truth", "--from", skeleton, "--plain", "--smoothing", 0)
    assert model.prior == approx([5 / 9, 4 / 9])  # the first step comes before any label
    assert model.sensors["heat"].kind.mean == approx([1.2, 31.25])
    assert isinstance(model.sensors["ahead"].kind, Binned)
    assert model.sensors["clipped"].kind.mean == approx([4, 10])
    assert model.actions.transitions[model.actions.values[0]] == approx(np.eye(2))
    assert model.actions.transitions[model.actions.values[1]][0] == approx([0, 1])


def test_with_no_label_it_is_baum_welch(cli, fitted, write, tmp_path):
    source, data = (
        CONFIG / "umbrella.yaml",
        write("d.csv", "umbrella\n" + "1\n1\n1\n1\n0\n0\n0\n" * 9),
    )
    readings = {"umbrella": [1, 1, 1, 1, 0, 0, 0] * 9}
    once, often = (fitted(data, "--from", source, "--iterations", n) for n in (1, 50))
    likelihoods = [each.log_likelihood(readings) for each in (load(source), once, often)]
    assert likelihoods[0] < likelihoods[1] < likelihoods[2]
    assert "topic: umbrella" in (tmp_path / "fitted.yaml").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give --label"),
        (["--label", "why"], "unknown column 'why'"),
        (["--label", "y", "--sensors", "z"], "unknown column 'z'"),
        (["--label", "y", "--sensors", "y"], "is the label"),
        (["--label", "y", "--kind", "x=gauss"], "did you mean 'gaussian'"),
        (["--label", "y", "--kind", "colour=gaussian"], "colour"),
        (["--label", "y", "--states", "one=a"], "unknown label 'b'"),
        (["--label", "y", "--states", "one=a", "two=b", "three=c"], "no step is labelled 'three'"),
        (["--label", "y", "--states", "one=a", "two=a,b"], "'a' is listed twice"),
        (["--label", "y", "--smoothing", "0"], "smoothing"),
        (["--label", "y", "--weights", "1,10"], "2 weight(s) for 1 recording(s)"),
        (["--label", "y", "--weights", "0"], "must be above 0"),
        (["--label", "y", "--id", "track"], "unknown column 'track'"),
        (["--label", "y", "--period", "-1"], "period"),
        (["--label", "y", "--iterations", "3"], "Baum-Welch"),
        (["--label", "y", "--from", CONFIG / "door_and_person.yaml"], "variables"),
        (["--from", CONFIG / "umbrella.yaml", "--period", "1"], "no use for --period"),
        (["--from", CONFIG / "fruit.yaml"], "no 'transition'"),
    ],
)
def test_a_failed_fit_says_why_and_leaves_the_output_alone(cli, write, tmp_path, arguments, cause):
    data, target = write("d.csv", TABLE), write("model.yaml", "precious")
    outcome = cli("fit", data, *arguments, "-o", target)
    assert outcome.status == 2
    assert cause in outcome.err.splitlines()[-1]
    assert target.read_text() == "precious"
    assert len(list(tmp_path.iterdir())) == 2


def test_it_does_not_write_over_its_data(cli, write):
    data = write("d.csv", TABLE)
    assert cli("fit", data, "--label", "y", "-o", data).status == 2
    assert data.read_text() == TABLE


def test_a_bag_needs_a_skeleton(cli, tmp_path):
    bag = write_bag(tmp_path / "bag", [("/heat", 1, temperature(1))])
    assert "skeleton" in cli("fit", bag, "--label", "/truth").err


def test_a_file_of_spans_given_to_label_is_pointed_to_labels(cli, capsys, write):
    with pytest.raises(SystemExit):
        cli("fit", "bag", "--label", write("spans.csv", "start,end,label\n0,1,a"))
    assert "write --labels" in capsys.readouterr().err


def test_it_says_that_a_models_numbers_are_dropped_and_how_to_keep_them(cli, write):
    data = write("d.csv", TABLE)
    old = write("old.yaml", cli("fit", data, "--label", "y").out)
    said = cli("fit", data, "--label", "y", "--from", old).err
    assert "numbers are dropped" in said and "--weights" in said
    skeleton = write("skeleton.yaml", "sensors: {x: {bins: [3]}}")
    assert "dropped" not in cli("fit", data, "--label", "y", "--from", skeleton).err
