"""A model cannot be half changed."""

import copy
import pickle

import numpy as np
import pytest
from pytest import approx
from scipy.sparse import diags
from support import CONFIG

from bayes_filter import Categorical, Decision, Gaussian, Model, ModelError, load
from bayes_filter.model.sampling import sample

CHANGES = [
    "model.prior = [1, 0]",
    "model.prior[0] = 1",
    "del model.prior",
    "model.period = 2",
    "model.forget = 0.5",
    "model.transition = None",
    "model.transition[0, 0] = 0.5",
    "model.sensors['more'] = sensor",
    "model.sensors.clear()",
    "model.decisions.pop('any')",
    "model.decisions['any'].states[0] = 1",
    "model.actions.transitions['push'][0, 0] = 0.5",
    "model.actions.transitions['wait'] = model.transition",
    "sensor.weight = 2",
    "sensor.kind.likelihood[0, 0] = 0.5",
    "sensor.kind.likelihood = sensor.kind.likelihood.T",
]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("pickled", [False, True])
def test_a_change_is_refused(change, pickled):
    model = load(CONFIG / "door.yaml").replace(decisions={"any": Decision([0], 0.9, 0.1)})
    model = pickle.loads(pickle.dumps(model)) if pickled else model
    with pytest.raises(
        (AttributeError, TypeError, ValueError), match=r"read-only|cannot|can't|set"
    ):
        exec(change, {"model": model, "sensor": next(iter(model.sensors.values()))})


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("column", [0, 200], ids=["an entry", "a zero"])
def test_a_sparse_transition_is_refused_too(column):
    model = Model(400, {}, transition=diags([0.9, 0.1, 0.1], [0, 1, -399], shape=(400, 400)))
    with pytest.raises(ValueError, match=r"read-only"):
        model.transition[0, column] = 0.5


def test_the_arrays_that_it_was_made_from_stay_the_callers():
    prior, table, mean = np.array([0.5, 0.5]), np.array([[0.9, 0.1], [0.2, 0.8]]), np.arange(2.0)
    sensors = {"s": Categorical(2, table), "g": Gaussian(mean, [1, 1])}
    model, data = Model(2, sensors, prior=prior, transition=table), {"s": [0, 1], "g": [0.0, 1.0]}
    before = model.filter(data)
    prior[:], table[:], mean[:] = [1, 0], 0.5, 7
    sensors.clear()
    assert model.filter(data) == approx(before)


def test_replace_checks_the_new_model(umbrella):
    assert umbrella.replace(prior=[1, 0]).filter({"umbrella": [None]})[0] == approx([0.7, 0.3])
    assert umbrella.prior == approx([0.5, 0.5])
    with pytest.raises(ModelError, match="sums to 2"):
        umbrella.replace(prior=[1, 1])
    with pytest.raises(ModelError, match="decision 'wet': unknown state 'rian'; did you mean"):
        umbrella.replace(decisions={"wet": Decision(["rian"], 0.9, 0.1)})


@pytest.mark.parametrize("path", sorted(CONFIG.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_can_be_pickled_and_copied(path):
    model = load(path)
    data, method = next(sample(model, 20, seed=0))[1], "smooth"
    if model.transition is None:
        method = "classify"
    expected = getattr(model, method)(data)
    for twin in pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert getattr(twin, method)(data) == approx(expected, abs=1e-12)


def test_where_a_sensor_reads_cannot_be_changed(model_of):
    signals = "{s: {topic: t, sector: [0, 1], where: {a: 1}, qos: {depth: 1}}}"
    source = model_of(f"{{states: 2, signals: {signals}}}").signals["s"].source
    for part, key in (source.sector, 0), (source.where, "a"), (source.qos, "depth"):
        with pytest.raises(TypeError):
            part[key] = 2
