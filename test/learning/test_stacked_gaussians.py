"""Gaussians that EM sees as one, against the same taken one at a time."""

import numpy as np
from scipy.stats import norm

from bayes_filter.learning.stacked_gaussians import StackedGaussians, sufficient_statistics
from bayes_filter.model.readings import Column
from bayes_filter.sensors import BeliefWeights, Gaussian


def test_fit_and_score_match_each_sensor_alone_with_missing_and_repeated_steps():
    random = np.random.default_rng(0)
    beliefs, weights = random.dirichlet([1, 1, 1], 40).T, np.array([1.0, 0.3])
    columns = [
        Column(random.normal(1e6, 5, 40)),
        Column(random.normal(0, 1e-3, 30), np.sort(random.integers(40, size=30))),
    ]
    rows = sufficient_statistics([(Gaussian.blank(3, c.values), c) for c in columns], 40)
    blank = StackedGaussians(np.zeros((3, 2)), np.ones((3, 2)), weights)
    found = blank.fit(rows, BeliefWeights(beliefs)).score(rows)

    expected = np.zeros((3, 40))
    for column, weight in zip(columns, weights, strict=True):
        for row, belief in zip(expected, beliefs[:, column.at()], strict=True):
            mean = np.average(column.values, weights=belief)
            std = np.average((column.values - mean) ** 2, weights=belief) ** 0.5
            np.add.at(row, column.at(), weight * norm.logpdf(column.values, mean, std))
    np.testing.assert_allclose(found - found[0], expected - expected[0], atol=1e-8)
