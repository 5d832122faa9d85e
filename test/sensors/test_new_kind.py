"""A kind that the package has never heard of goes wherever its own kinds go."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import poisson

from bayes_filter import Filter, FilterBank, Model, ModelError, em, fit, load, save
from bayes_filter.model.sampling import sample
from bayes_filter.sensors import KINDS, Numeric, register


class Poisson(Numeric):
    def __init__(self, rates):
        self.rates, self.size = np.array(rates, float), len(rates)

    def score(self, readings):
        return poisson.logpmf(readings, self.rates[:, None])

    def sample(self, states, random):
        return random.poisson(self.rates[states])

    def fit(self, readings, weights):
        return Poisson(weights.means(readings, otherwise=self.rates))

    @classmethod
    def blank(cls, size):
        return cls(np.ones(size))

    @classmethod
    def from_entry(cls, entry, by_state):
        return cls(by_state.each(entry["poisson"], lambda rate: rate.number))

    def to_entry(self, states):
        return {"poisson": dict(zip(states, self.rates.tolist(), strict=True))}


@pytest.fixture(autouse=True)
def registered():
    register(Poisson)
    yield
    del KINDS["poisson"]


def geiger(rates=(1, 6)):
    sensors = {"clicks": Poisson(rates)}
    return Model(["safe", "hot"], sensors, transition=[[0.9, 0.1], [0.1, 0.9]])


@pytest.fixture
def recording():
    states, values = next(sample(geiger(), 4000, seed=0))
    return values | {"state": np.array(["safe", "hot"])[states]}


def test_it_filters():
    hot = 6**3 * np.exp(-6) / (6**3 * np.exp(-6) + np.exp(-1))
    assert geiger().filter({"clicks": [3]})[0, 1] == approx(hot)
    assert Filter(geiger()).step({"clicks": 3})[1] == approx(hot)
    assert FilterBank(geiger(), 2).step({"clicks": [3, None]})[:, 1] == approx([hot, 0.5])


def test_it_is_fitted_with_labels(recording, write):
    means = [recording["clicks"][recording["state"] == each].mean() for each in ("hot", "safe")]
    assert means == approx([6, 1], abs=0.15)
    skeleton = write("skeleton.yaml", "sensors: {clicks: {poisson: {}}}")
    for how in {"kinds": {"clicks": "poisson"}}, {"start": skeleton}:
        assert fit(recording, "state", **how).sensors["clicks"].kind.rates == approx(means)


def test_it_is_fitted_by_em(recording):
    model, history = em(geiger((2, 3)), {"clicks": recording["clicks"]})
    assert model.sensors["clicks"].kind.rates == approx([1, 6], abs=0.15)
    assert history == sorted(history)


def test_it_saves_loads_and_suits_the_commands(tmp_path, cli):
    save(geiger(), path := tmp_path / "geiger.yaml")
    assert "poisson: {safe: 1, hot: 6}" in path.read_text()
    assert load(path).sensors["clicks"].kind.rates.tolist() == [1, 6]
    assert "poisson" in cli("check", path).out
    clicks = cli("simulate", path, "--steps", 2000, "--seed", 0).numbers("clicks")
    assert np.mean(clicks) == approx(3.5, abs=0.5)


def test_a_kind_that_only_scores_says_what_it_lacks():
    class Slope(Numeric):
        size = 2

        def score(self, readings):
            return np.outer([0, 1], readings)

    model = Model(2, {"x": Slope()}, transition="identity")
    assert model.filter({"x": [np.log(3)]})[0] == approx([0.25, 0.75])
    with pytest.raises(ModelError, match="Slope sensor cannot be learned: it has no fit"):
        em(model, {"x": [1.0, 2.0]})
    with pytest.raises(ModelError, match="cannot be simulated"):
        next(sample(model, 1, seed=0))
