import itertools

import pytest
from pytest import approx

from bayes_filter import DataError, Hypotheses, ModelError


def test_a_positive_lab_test():
    belief = Hypotheses({"ill": 0.008, "well": 0.992}).update({"ill": 0.98, "well": 0.03})
    assert belief.posterior["ill"] == approx(0.208511, abs=1e-6)
    assert (belief.map, belief.maximum_likelihood) == ("well", "ill")


def test_the_bayes_optimal_class_need_not_be_the_map_hypothesis_own():
    belief, says = Hypotheses({"a": 0.4, "b": 0.3, "c": 0.3}), {"a": "+", "b": "-", "c": "-"}
    assert says[belief.map] == "+"
    assert belief.classify(says) == "-"
    assert belief.predict(says) == approx({"+": 0.4, "-": 0.6})


def test_hypotheses_that_give_probabilities():
    coin = Hypotheses([0.25, 0.5, 1.0]).update(lambda heads: heads)
    tosses = coin.predict(lambda heads: {"heads": heads, "tails": 1 - heads})
    assert tosses["heads"] == approx((0.25**2 + 0.5**2 + 1) / 1.75)


def test_consistent_concepts_share_the_belief_equally():
    bounds = itertools.combinations(range(8), 2)
    concepts = {(lambda x, a=a, b=b: a <= x < b): (a, b) for a, b in bounds}
    belief = Hypotheses(list(concepts)).learn([(3, True), (4, True), (1, False)])
    consistent = set(itertools.product([2, 3], [5, 6, 7]))
    for concept, probability in belief.posterior.items():
        assert probability == (approx(1 / 6) if concepts[concept] in consistent else 0)
    assert belief.predict(lambda concept: concept(5))[True] == approx(4 / 6)


def test_noise_forgives_a_wrong_label():
    always, never = (lambda _: True), (lambda _: False)
    belief = Hypotheses([always, never]).learn([(0, True), (1, True), (2, False)], noise=0.1)
    assert belief.posterior[always] == approx(0.9)


def test_a_hypothesis_comes_back_from_far_below_any_float():
    belief = Hypotheses("ab")
    for likelihood in [{"a": 1e-200, "b": 1}] * 3 + [{"a": 1, "b": 1e-200}] * 3:
        belief.update(likelihood)
    assert belief.posterior == approx({"a": 0.5, "b": 0.5})


@pytest.mark.parametrize(
    ("likelihood", "cause"),
    [({"a": 0, "b": 0}, "allows"), ({"a": 1}, "'b'"), ({"a": -1, "b": 1}, "0 or more")],
)
def test_a_bad_observation_changes_nothing(likelihood, cause):
    belief = Hypotheses({"a": 1, "b": 3})
    with pytest.raises(DataError, match=cause):
        belief.update(likelihood)
    assert belief.posterior == approx({"a": 0.25, "b": 0.75})


def test_there_has_to_be_a_hypothesis():
    with pytest.raises(ModelError):
        Hypotheses([])
