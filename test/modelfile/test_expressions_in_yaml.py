"""Signals and expressions, as people type them in a model file."""

import pickle

import pytest
from pytest import approx

import bayes_filter
from bayes_filter import DataError, Filter, FilterBank, ModelError, SetAsideWarning

HEAD = "states: [a, b]\ntransition: identity\nsignals:\n  x:\n  on: {}\nsensors:\n"
TABLE = "bins: [0.5], likelihood: [[0.6, 0.4], [0.1, 0.9]]"


@pytest.mark.parametrize(
    "sensor",
    [
        f"{{value: std(last(x, 20)), {TABLE}}}",
        f"{{value: max(x, weight, 2), {TABLE}}}",
        f"{{value: max(x, 1) + max(x, 1) + max(x, 1), {TABLE}}}",
        f"{{value: x - last(x, 2)[0], {TABLE}}}",
        f"{{topic: t, field: data[0], {TABLE}}}",
        f"{{topic: t, field: poses[*].x, {TABLE}}}",
        "{value: `x` * 2}",
    ],
)
def test_an_expression_that_needs_quotes_is_told_so(model_of, sensor):
    with pytest.raises(ModelError, match=r"yaml:7: .*put the expression in quotes"):
        model_of(f"{HEAD}  s: {sensor}")


def test_a_sound_expression_is_not_blamed_for_another_slip(model_of):
    with pytest.raises(ModelError, match="not YAML") as caught:
        model_of(f"{HEAD}  s: {{value: abs(x), {TABLE}]")
    assert "quotes" not in str(caught.value)


def test_a_pasted_dash_is_named(model_of):
    with pytest.raises(ModelError, match="type a plain -"):
        model_of(f"{HEAD}  s: {{value: x \N{EN DASH} 1, {TABLE}}}")


def test_a_signal_with_no_keys_is_saved_and_loaded(model_of, tmp_path):
    model, path = model_of(f"{HEAD}  s: {{value: x + on, {TABLE}}}"), tmp_path / "saved.yaml"
    for like in tmp_path / "model.yaml", None:
        bayes_filter.save(model, path, like=like)
        belief = bayes_filter.load(path).classify({"x": [0.3], "on": [0.3]})
        assert belief[0] == approx([0.4 / 1.3, 0.9 / 1.3])
    path.write_text(path.read_text().replace("# topic: TOPIC", "topic: t"))
    assert bayes_filter.load(path).signals["x"].source.topic == "t"


def test_a_bank_suggests_a_signal_s_name(model_of):
    with pytest.raises(DataError, match="did you mean 'on'"):
        FilterBank(model_of(f"{HEAD}  s: {{value: x + on, {TABLE}}}"), 1).step({"onn": [1]})


def test_a_number_too_large_for_a_float_is_set_aside(model_of):
    with pytest.warns(SetAsideWarning, match="too large"):
        belief = Filter(model_of(f"{HEAD}  s: {{value: x, {TABLE}}}")).step({"x": 10**400})
    assert belief == approx([0.5, 0.5])


def test_a_filter_can_be_pickled_with_its_windows(model_of):
    bells = "gaussian: {a: {mean: 0, std: 1}, b: {mean: 1, std: 1}}"
    live = Filter(model_of(f"{HEAD}  s: {{value: 'mean(last(x, 3))', {bells}}}"))
    live.step({"x": 2})
    assert pickle.loads(pickle.dumps(live)).step({"x": 0}) == approx(live.step({"x": 0}))


def test_a_skeleton_is_told_what_comes_next(model_of):
    with pytest.raises(ModelError, match=r"skeleton.*fit DATA --from"):
        model_of("sensors:\n  x:\n")
