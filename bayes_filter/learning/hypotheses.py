"""Bayesian learning over an explicit set of hypotheses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import DataError, ModelError, quote
from bayes_filter.inference.belief import Belief, Likelihood
from bayes_filter.inference.numerics import log

H = TypeVar("H", bound=Hashable)


class Hypotheses(Generic[H]):
    """A belief about which hypothesis is true. A hypothesis is any hashable value."""

    def __init__(self, prior: Mapping[H, float] | Iterable[H]) -> None:
        """Hypotheses that start equally likely, or a mapping to weights in any scale."""
        weights = prior if isinstance(prior, Mapping) else dict.fromkeys(prior, 1.0)
        self._hypotheses: list[H] = list(weights)
        logs = self._logs(weights)
        if not (logs > -np.inf).any():
            raise ModelError("at least one hypothesis needs a prior above 0")
        self._belief = Belief.from_logs(logs)
        self._log_likelihoods = np.zeros(len(logs))

    @property
    def posterior(self) -> dict[H, float]:
        return dict(zip(self._hypotheses, self._belief.probabilities.tolist(), strict=True))

    @property
    def map(self) -> H:
        """The most probable hypothesis."""
        return self._hypotheses[int(self._belief.logs.argmax())]

    @property
    def maximum_likelihood(self) -> H:
        """The hypothesis under which the data is likeliest, whatever its prior."""
        return self._hypotheses[int(self._log_likelihoods.argmax())]

    def update(self, likelihood: Mapping[H, float] | Callable[[H], float]) -> Hypotheses[H]:
        """Take in one observation, given its probability under each hypothesis."""
        logs = self._logs(likelihood)
        belief, set_aside = self._belief.update([Likelihood(logs)])
        if set_aside is not None:
            raise DataError("no hypothesis that is still possible allows this observation")
        self._belief = belief
        self._log_likelihoods += logs
        return self

    def learn(
        self: Hypotheses[Any], examples: Iterable[tuple[Any, Any]], *, noise: float = 0.0
    ) -> Hypotheses[H]:
        """Concept learning, from (instance, label) pairs, where hypotheses are functions.

        `noise` is the chance that a yes-or-no label is wrong.
        """
        if not 0 <= noise <= 1:
            raise ModelError(f"the noise must be from 0 to 1, not {noise:g}")
        for instance, label in examples:
            self.update({h: 1 - noise if h(instance) == label else noise for h in self._hypotheses})
        return self

    def predict(self, answer: Mapping[H, Any] | Callable[[H], Any]) -> dict[Any, float]:
        """Each class's probability. A hypothesis answers with a class, or {class: probability}."""
        totals: dict[Any, float] = defaultdict(float)
        for said, weight in zip(self._ask(answer), self.posterior.values(), strict=True):
            for label, share in said.items() if isinstance(said, Mapping) else [(said, 1.0)]:
                totals[label] += weight * share
        return dict(totals)

    def classify(self, answer: Mapping[H, Any] | Callable[[H], Any]) -> Any:
        """The Bayes-optimal class: the likeliest in `predict`."""
        totals = self.predict(answer)
        return max(totals, key=totals.__getitem__)

    def _ask(self, source: Mapping[H, Any] | Callable[[H], Any]) -> list[Any]:
        if not isinstance(source, Mapping):
            return [source(each) for each in self._hypotheses]
        if missing := [each for each in self._hypotheses if each not in source]:
            raise DataError(f"nothing is given for the hypothesis {quote(missing[0])}")
        return [source[each] for each in self._hypotheses]

    def _logs(self, source: Mapping[H, float] | Callable[[H], float]) -> Floats:
        values = np.array(self._ask(source), float)
        if not (np.isfinite(values) & (values >= 0)).all():
            raise DataError(f"expected finite numbers, 0 or more, not {quote(values.tolist())}")
        return log(values)
