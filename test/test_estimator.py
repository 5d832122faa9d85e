import numpy as np
import pandas as pd
import pytest
from pytest import approx

pytest.importorskip("sklearn", "1.6")
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayes_filter
from bayes_filter.estimator import BayesClassifier


@parametrize_with_checks([BayesClassifier()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_and_in_cross_validation():
    pipeline = make_pipeline(StandardScaler(), BayesClassifier())
    assert cross_val_score(pipeline, *load_iris(return_X_y=True), cv=3).mean() > 0.9


def test_a_plain_fit_of_symbols_has_the_likelihoods_of_categorical_naive_bayes():
    random = np.random.default_rng(0)
    y = np.arange(90) % 3
    X = (y[:, None] + random.integers(2, size=(90, 2))) % 3
    ours = BayesClassifier(plain=True, kinds={"x0": "categorical", "x1": "categorical"}).fit(X, y)
    assert ours.predict_proba(X) == approx(CategoricalNB().fit(X, y).predict_proba(X))


def test_a_data_frame_of_mixed_columns_gives_a_model_that_can_be_saved(tmp_path):
    X = pd.DataFrame(
        {
            "colour": ["red", "red", None, "yellow", "yellow", "yellow"] * 3,
            "time": [7.1, np.nan, 6.9, 18.5, 21.2, 19.4] * 3,
        }
    )
    y = (["apple"] * 3 + ["banana"] * 3) * 3
    classifier = BayesClassifier().fit(X, y)
    assert classifier.predict(X).tolist() == y
    bayes_filter.save(classifier.model_, tmp_path / "fruit.yaml")
    model = bayes_filter.load(tmp_path / "fruit.yaml")
    assert (model.states, list(model.sensors)) == (["apple", "banana"], ["colour", "time"])
    assert model.classify(X) == approx(classifier.predict_proba(X))


@pytest.mark.parametrize("classes", [["a", "A"], ["", "nan"], ["1", "1.0"], [False, True]])
def test_labels_that_a_table_would_confuse_stay_apart(classes):
    X, y = np.array([["p"], ["q"]] * 4), classes * 4
    assert BayesClassifier().fit(X, y).predict(X).tolist() == y
