"""A detector's scores: no frame is certain."""

import numpy as np
import pytest
from pytest import approx

from bayes_filter import Filter, FilterBank, Model, ModelError, Scores, load, save

COLOURS = ["red", "amber", "green"]


def after_red(frame, **options):
    live = Filter(Model(COLOURS, {"light": Scores(COLOURS, **options)}, transition="identity"))
    for _ in range(100):
        live.step({"light": {"red": 0.9}})
    return live.step({"light": frame})


@pytest.mark.parametrize("frame", [{"green": 1.0}, {"green": 0.6, "amber": 0.45}])
def test_one_sure_frame_does_not_outweigh_a_hundred(frame):
    assert after_red(frame)[0] > 0.999
    assert after_red(frame, error_rate=0)[0] == 0


@pytest.mark.parametrize("scale", [1, 50])
def test_the_likelihood_is_a_mixture_with_an_answer_that_says_nothing(scale):
    model = Model(COLOURS, {"light": Scores(COLOURS, error_rate=0.3)})
    belief = model.classify({"light": [scale * np.array([1.0, 0, 0])]})[0]
    assert belief == approx([0.7 + 0.1, 0.1, 0.1])


@pytest.mark.parametrize("how", ["scores: [a, b]", "topic: t, field: 'x[*].score', key: name"])
def test_the_error_rate_is_loaded_and_saved(model_of, tmp_path, how):
    text = f"states: [a, b]\nsensors: {{s: {{{how}, error_rate: 0.25}}}}"
    for like in None, tmp_path / "model.yaml":
        save(model_of(text), tmp_path / "saved.yaml", like=like)
        assert load(tmp_path / "saved.yaml").sensors["s"].kind.error_rate == 0.25
    with pytest.raises(ModelError, match="'error_rate' must be from 0 to 1"):
        model_of(text.replace("0.25", "2"))


def test_a_bank_takes_none_for_one_filters_scores():
    model = Model(2, {"s": Scores(2, error_rate=0)}, transition="identity")
    assert FilterBank(model, 2).step({"s": [[0.9, 0.1], None]})[:, 0] == approx([0.9, 0.5])
